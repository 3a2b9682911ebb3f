#include "prepare/widths.h"

#include <algorithm>

namespace tegula::prepare {
namespace {

using namespace ir;

/// Counts and increments beyond this give no bounds worth having, and their products could overflow.
constexpr Wide too_many = Wide{1} << 40;

/// Takes the stores in order. A variable has its type's whole range until its last store has been seen, so what is
/// worked out on the way holds in every round of a loop.
class VariableBounds {
public:
    VariableBounds(const Kernel& kernel, Intervals& intervals, Widths& widths)
        : kernel_(kernel), intervals_(intervals), widths_(widths) {
        walk(kernel.body, [&](const Stmt& stmt) {
            if (const auto* copy = as<Copy>(stmt)) kept_.insert({copy->to, copy->from});
            const auto* store = as<Store>(stmt);
            if (store == nullptr) return;
            last_stores_[store->var] = store;
            if (store->update != Update::Set) kept_.insert(store->var);
        });
        for (const Result& result : kernel.results) kept_.insert(result.var);
        for (const ExprId id : all_exprs(kernel, kernel.body)) {
            const Expr& load = kernel[id];
            if (load.op != Op::Load) continue;
            for (std::size_t i = load.borders.size(); i < load.args.size(); ++i) fills_.emplace(load.var, load.args[i]);
        }
        visit(kernel.body);
    }

    std::map<VarId, Type> narrower;

private:
    struct Found {
        std::size_t outer_loops = 0;  ///< Around its Declare.
        Interval set;
        Interval added;  ///< To its own earlier values, by all stores together.
        bool of_this_call = false;
        int least_bytes = 1;
    };

    void visit(const Block& block) {
        for (const Stmt& stmt : block) {
            const auto* let = as<Let>(stmt);
            const auto* declare = as<Declare>(stmt);
            const auto* store = as<Store>(stmt);
            const auto* loop = as<For>(stmt);
            if (let != nullptr && in_stage_) {
                widths_.define(*let);
                lets_[let->var] = let->value;
            }
            if (declare != nullptr && is_integer(kernel_[declare->var].type) && !kept_.contains(declare->var) &&
                (in_stage_ || !kernel_[declare->var].shape.empty())) {
                found_[declare->var] = {loops_.size()};
            }
            if (store != nullptr && found_.contains(store->var)) note(*store);
            if (loop != nullptr) loops_.push_back(loop->range);
            if (as<Each>(stmt) != nullptr) {
                in_stage_ = true;
                in_time_loop_ = !loops_.empty();
            }
            for (const Block* inner : blocks_of(stmt)) visit(*inner);
            if (as<Each>(stmt) != nullptr) in_stage_ = in_time_loop_ = false;
            if (loop != nullptr) loops_.pop_back();
        }
    }

    Interval bounds_of(ExprId value, Found& found) {
        found.of_this_call = found.of_this_call || widths_.depends_on_call(value);
        return intervals_.sure().of(value);
    }

    /// By how much an expression exceeds some earlier value of a scalar, if it is a sum that starts from one.
    std::optional<Interval> increment(ExprId id, VarId var, Found& found) {
        const auto [entry, is_new] = increments_.try_emplace({id, var});
        if (!is_new) return entry->second;
        const Expr& node = kernel_[id];
        std::optional<Interval> result;
        if (node.op == Op::Read && node.var == var) {
            result = Interval{};
        } else if (node.op == Op::Read && lets_.contains(node.var)) {
            result = increment(lets_.at(node.var), var, found);
        } else if (node.op == Op::Select) {
            const auto chosen = increment(node.args[1], var, found);
            const auto otherwise = increment(node.args[2], var, found);
            if (chosen && otherwise) result = hull(*chosen, *otherwise);
        } else if (node.op == Op::Add || node.op == Op::Sub) {
            for (std::size_t side = 0; side < (node.op == Op::Add ? 2U : 1U) && !result; ++side) {
                const auto earlier = increment(node.args[side], var, found);
                if (!earlier) continue;
                const Interval term = bounds_of(node.args[1 - side], found);
                result = node.op == Op::Add ? Interval{earlier->lo + term.lo, earlier->hi + term.hi}
                                            : Interval{earlier->lo - term.hi, earlier->hi - term.lo};
            }
        }
        return entry->second = result && result->within({-too_many, too_many}) ? result : std::nullopt;
    }

    void note(const Store& store) {
        Found& found = found_.at(store.var);
        const bool is_array = !store.subscripts.empty();
        if (const auto step = is_array ? std::nullopt : increment(store.value, store.var, found)) {
            Wide times = 1;
            for (std::size_t i = found.outer_loops; i < loops_.size(); ++i) {
                times = std::min(too_many, times * intervals_.sure().most_iterations(loops_[i]));
                found.of_this_call = found.of_this_call || widths_.depends_on_call(loops_[i].begin) ||
                                     widths_.depends_on_call(loops_[i].end);
            }
            found.added = {found.added.lo + times * std::min<Wide>(step->lo, 0),
                           found.added.hi + times * std::max<Wide>(step->hi, 0)};
        } else {
            found.set = hull(found.set, bounds_of(store.value, found));
        }
        // A narrower layer would keep the rows of a time tile out of strips.
        if (is_array && in_time_loop_) found.least_bytes = 4;
        if (last_stores_.at(store.var) == &store) settle(store.var, found);
    }

    void settle(VarId var, Found& found) {
        Interval bounds{found.set.lo + found.added.lo, found.set.hi + found.added.hi};
        for (auto [fill, end] = fills_.equal_range(var); fill != end; ++fill)
            bounds = hull(bounds, bounds_of(fill->second, found));
        const Type type = widths_.holding(bounds, found.of_this_call ? 4 : found.least_bytes);
        if (byte_size(type) >= byte_size(kernel_[var].type) || !bounds.within(Interval::of_type(kernel_[var].type)))
            return;
        narrower[var] = type;
        widths_.limit(var, bounds, found.of_this_call);
    }

    const Kernel& kernel_;
    Intervals& intervals_;
    Widths& widths_;
    VarSet kept_;
    std::map<VarId, const Store*> last_stores_;
    std::multimap<VarId, ExprId> fills_;
    std::map<VarId, ExprId> lets_;
    std::map<VarId, Found> found_;
    std::map<std::pair<ExprId, VarId>, std::optional<Interval>> increments_;
    std::vector<Range> loops_;
    bool in_stage_ = false;
    bool in_time_loop_ = false;
};

}  // namespace

bool Widths::depends_on_call(ExprId id) {
    if (const auto known = depends_.find(id); known != depends_.end()) return known->second;
    const Expr& node = kernel_[id];
    if (node.type == Type::Bool || is_float(node.type)) return false;
    const auto var = vars_.find(node.var);
    return depends_[id] = (var != vars_.end() ? var->second : node.op == Op::Read) ||
                          std::any_of(node.args.begin() + std::ssize(node.borders), node.args.end(),
                                      [&](ExprId arg) { return depends_on_call(arg); });
}

void Widths::define(const Let& let) {
    intervals_.define(let);
    const bool depends = depends_on_call(let.value);
    const auto [entry, is_new] = vars_.try_emplace(let.var, depends);
    if (!is_new && entry->second != depends) depends_ = {};
    entry->second = depends;
}

void Widths::limit(VarId var, Interval bounds, bool of_this_call) {
    intervals_.limit(var, bounds);
    vars_[var] = of_this_call;
    depends_ = {};
}

Widths::Widths(const Kernel& kernel, Intervals& intervals) : kernel_(kernel), intervals_(intervals) {
    for (VarId var{0}; var.index < kernel.var_count(); ++var.index) {
        if (!kernel[var].shape.empty() && byte_size(kernel[var].type) < 4) least_useful_bytes_ = 1;
    }
}

Type Widths::holding(const std::vector<ExprId>& values, int least_bytes) {
    Interval bounds;
    for (const ExprId id : values) {
        if (!is_integer(kernel_[id].type)) return Type::I64;
        bounds = hull(bounds, intervals_.estimate.of(id));
        if (depends_on_call(id)) least_bytes = 4;
    }
    const Type type = holding(bounds, least_bytes);
    const auto fits = [&](ExprId id) {
        // A type that is no narrower than the value's own is of no use, and so worth no guard.
        const bool narrows = byte_size(type) < byte_size(kernel_[id].type);
        return intervals_.within(id, Interval::of_type(type), narrows ? Basis::Widths : Basis::Proof);
    };
    return type == Type::I64 || std::ranges::all_of(values, fits) ? type : Type::I64;
}

Type Widths::holding(Interval bounds, int least_bytes) const {
    least_bytes = std::max(least_bytes, least_useful_bytes_);
    for (const Type type : {Type::U8, Type::I16, Type::U16, Type::I32}) {
        if (byte_size(type) >= least_bytes && bounds.within(Interval::of_type(type))) return type;
    }
    return Type::I64;
}

void narrow_variables(Kernel& kernel, Intervals& intervals, Widths& widths) {
    const std::map<VarId, Type> types = VariableBounds(kernel, intervals, widths).narrower;
    if (types.empty()) return;
    Builder build(kernel);
    for (const auto& [var, type] : types) kernel[var].type = type;
    kernel.body = Rewriter(kernel, [&](Expr node) {
        if (!types.contains(node.var)) return ExprId{};
        const Type wide = node.type;
        node.type = types.at(node.var);
        for (std::size_t i = node.borders.size(); i < node.args.size(); ++i)
            node.args[i] = build.convert(node.type, node.args[i]);
        return build.convert(wide, build.make(std::move(node)));
    })(std::move(kernel.body));
    edit(kernel.body, [&](Stmt& stmt) {
        auto* store = as<Store>(stmt);
        if (store != nullptr && types.contains(store->var))
            store->value = build.convert(types.at(store->var), store->value);
    });
}

}  // namespace tegula::prepare
