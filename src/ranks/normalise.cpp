#include "ranks/normalise.h"

#include <algorithm>
#include <utility>

#include "ir/fold.h"
#include "prepare/bounds.h"
#include "prepare/passes.h"
#include "prepare/sums.h"

namespace tegula::ranks {
namespace {

using namespace ir;

/// As many terms as `prepare` specialises a cell for.
constexpr std::int64_t longest_short_row = 64;

VarSet uses_of(const Kernel& kernel, const Stmt& stmt) {
    VarSet used;
    for (const ExprId expr : exprs_of(stmt)) used.merge(reads_of(kernel, expr));
    for (const Block* inner : blocks_of(stmt)) {
        used.merge(reads_of(kernel, *inner));
        used.merge(writes_of(*inner));
    }
    if (const auto* store = as<Store>(stmt)) used.insert(store->var);
    if (const auto* copy = as<Copy>(stmt)) used.insert({copy->to, copy->from});
    return used;
}

/// Makes a Let of each scalar that is set once before any use, as a function's result often is.
void name_values(Kernel& kernel, Block& block, const std::map<VarId, int>& writes) {
    VarSet unused;
    VarSet named;
    for (Stmt& stmt : block) {
        for (Block* inner : blocks_of(stmt)) name_values(kernel, *inner, writes);
        const auto* declare = as<Declare>(stmt);
        if (declare != nullptr && kernel[declare->var].shape.empty() && writes.contains(declare->var) &&
            writes.at(declare->var) == 1 && is_integer(kernel[declare->var].type))
            unused.insert(declare->var);
        if (unused.empty()) continue;
        const auto* store = as<Store>(stmt);
        if (store != nullptr && store->update == Update::Set && unused.contains(store->var) &&
            !reads_of(kernel, store->value).contains(store->var)) {
            named.insert(store->var);
            kernel[store->var].role = Role::Value;
            stmt = Let{store->var, store->value};
        }
        for (const VarId var : uses_of(kernel, stmt)) unused.erase(var);
    }
    std::erase_if(block, [&](const Stmt& stmt) { return as<Declare>(stmt) && named.contains(as<Declare>(stmt)->var); });
}

void name_values(Kernel& kernel) {
    std::map<VarId, int> writes;
    walk(kernel.body, [&](const Stmt& stmt) {
        if (const auto* store = as<Store>(stmt)) ++writes[store->var];
    });
    // The outermost variables stay as they are, since a caller may ask for them.
    for (Stmt& stmt : kernel.body) {
        for (Block* inner : blocks_of(stmt)) name_values(kernel, *inner, writes);
    }
}

/// Shapes the statements outside cells.
class Arranger {
public:
    Arranger(Kernel& kernel, prepare::Intervals& intervals, bool frees_sums)
        : kernel_(kernel), intervals_(intervals), frees_sums_(frees_sums) {}

    Block arrange(Block block) {
        Block out;
        for (Stmt& stmt : block) {
            const bool has_control = as<Each>(stmt) != nullptr || holds_stages(stmt);
            for (ExprId* control : has_control ? exprs_of(stmt) : std::vector<ExprId*>{})
                *control = without_loads(*control, out);
            define(intervals_, stmt);
            if (auto* each = as<Each>(stmt)) {
                while (absorb_inner(*each)) define(intervals_, stmt);
                for (Block sweep; !(sweep = take_sum(*each)).empty();)
                    std::ranges::move(arrange(std::move(sweep)), std::back_inserter(out));
            } else {
                for (Block* inner : blocks_of(stmt)) *inner = arrange(std::move(*inner));
            }
            out.push_back(std::move(stmt));
        }
        return out;
    }

private:
    static bool holds_stages(const Stmt& stmt) {
        return std::ranges::any_of(blocks_of(stmt), [](const Block* inner) {
            return contains<Each>(*inner) || contains<Copy>(*inner) || contains<Break>(*inner);
        });
    }

    bool loads(ExprId expr) const {
        return std::ranges::any_of(reads_of(kernel_, expr), [&](VarId var) { return !kernel_[var].shape.empty(); });
    }

    ExprId without_loads(ExprId expr, Block& out) {
        if (!loads(expr)) return expr;
        const Let let{kernel_.add(Var{"control", kernel_[expr].type, {}, Role::Value}), expr};
        intervals_.define(let);
        out.emplace_back(let);
        return Builder(kernel_).read(let.var);
    }

    /// The statements that must come before `each`, if its first reduction is to be a stage of its own.
    Block take_sum(Each& each) {
        const auto first = std::ranges::find_if(each.body, [](const Stmt& stmt) { return as<Each>(stmt) != nullptr; });
        if (first == each.body.end()) return {};
        const Each& reduction = *as<Each>(*first);
        const auto is_index_of = [&](const Each& of, ExprId subscript) {
            return kernel_[subscript].op == Op::Read &&
                   std::ranges::count(of.ranges, kernel_[subscript].var, &Range::var) > 0;
        };
        bool crosses_rows = false;
        bool crosses_own_rows = false;
        for (const ExprId id : all_exprs(kernel_, reduction.body)) {
            const Expr& load = kernel_[id];
            if (load.op != Op::Load || !is_index_of(reduction, load.args.front())) continue;
            crosses_rows = true;
            crosses_own_rows =
                crosses_own_rows || std::ranges::any_of(load.args, [&](ExprId arg) { return is_index_of(each, arg); });
        }
        // A plan keeps a short sum within the cell's own rows in the cell.
        const auto is_short = [&](const Range& range) {
            return intervals_.most_iterations(range) <= longest_short_row;
        };
        const auto cells_of = [&](const Each& of) {
            double cells = 1;
            for (const Range& range : of.ranges) cells *= static_cast<double>(intervals_.most_iterations(range));
            return cells;
        };
        const bool is_freed =
            frees_sums_ && (crosses_own_rows || (crosses_rows && cells_of(reduction) > cells_of(each)));
        if (!is_freed && !crosses_own_rows && std::ranges::all_of(reduction.ranges, is_short)) return {};
        return prepare::take_projection(kernel_, intervals_, each, !is_freed);
    }

    /// Joins an Each whose only statement is an Each over sizes with that one.
    bool absorb_inner(Each& each) {
        auto* inner = each.body.size() == 1 ? as<Each>(each.body.front()) : nullptr;
        if (inner == nullptr) return false;
        const auto is_size = [&](VarId var) { return kernel_[var].role == Role::Input && kernel_[var].shape.empty(); };
        VarSet read;
        for (const ExprId* bound : exprs_of(each.body.front())) read.merge(reads_of(kernel_, *bound));
        if (read.empty() || !std::ranges::all_of(read, is_size)) return false;
        Each absorbed = std::move(*inner);
        each.body = std::move(absorbed.body);
        std::ranges::copy(absorbed.ranges, std::back_inserter(each.ranges));
        return true;
    }

    Kernel& kernel_;
    prepare::Intervals& intervals_;
    bool frees_sums_;
};

class CheckWriter {
public:
    CheckWriter(Normalised& normalised, prepare::Intervals& intervals)
        : normalised_(normalised),
          kernel_(normalised.call.kernel),
          build_(kernel_),
          intervals_(intervals),
          bounds_(kernel_, intervals) {}

    Block write(Block block) {
        Block out;
        for (Stmt& stmt : block) {
            for (ExprId* expr : exprs_of(stmt)) {
                bounds_.first_select = bounds_.path.size();
                Memo memo;
                *expr = rewrite(*expr, memo, out);
            }
            define(intervals_, stmt);
            bounds_.first_select = bounds_.path.size();
            if (auto* store = as<Store>(stmt)) {
                bounds_.store(std::move(*store), out);
                continue;
            }
            if (auto* branch = as<If>(stmt)) {
                branch->then = write_under(branch->condition, std::move(branch->then));
                branch->otherwise = write_under(build_.unary(Op::Not, branch->condition), std::move(branch->otherwise));
            } else {
                for (Block* inner : blocks_of(stmt)) *inner = write(std::move(*inner));
            }
            out.push_back(std::move(stmt));
        }
        return out;
    }

private:
    using Memo = std::unordered_map<ExprId, ExprId>;

    Block write_under(ExprId condition, Block block) {
        const bool lasts = std::ranges::none_of(reads_of(kernel_, condition),
                                                [&](VarId var) { return kernel_[var].role == Role::Mutable; });
        bounds_.path.push_back(lasts ? condition : build_.boolean(true));
        block = write(std::move(block));
        bounds_.path.pop_back();
        return block;
    }

    ExprId rewrite(ExprId id, Memo& memo, Block& out) {
        Expr node = kernel_[id];
        if (!kernel_.can_fail(id)) return id;
        if (const auto done = memo.find(id); done != memo.end()) return done->second;
        if (node.op == Op::Select) {
            const ExprId condition = rewrite(node.args[0], memo, out);
            const ExprId chosen = rewrite_under(condition, node.args[1], out);
            return memo[id] = build_.select(condition, chosen,
                                            rewrite_under(build_.unary(Op::Not, condition), node.args[2], out));
        }
        for (ExprId& arg : node.args) arg = rewrite(arg, memo, out);
        if (!node.site) return memo[id] = build_.make(std::move(node));
        if (std::ranges::any_of(node.borders, remaps)) normalised_.bordered.insert(node.var);
        const Place& place = kernel_[node.site].place;
        const ExprId load = bounds_.load(std::move(node), out);
        normalised_.places.try_emplace(load, place);
        return memo[id] = load;
    }

    ExprId rewrite_under(ExprId condition, ExprId id, Block& out) {
        bounds_.path.push_back(condition);
        Memo memo;
        const ExprId result = rewrite(id, memo, out);
        bounds_.path.pop_back();
        return result;
    }

    Normalised& normalised_;
    Kernel& kernel_;
    Builder build_;
    prepare::Intervals& intervals_;
    prepare::Bounds bounds_;
};

void sink_declarations(const Kernel& kernel, Block& block) {
    Block out;
    VarSet waiting;
    for (Stmt& stmt : block) {
        if (const auto* declare = as<Declare>(stmt)) {
            waiting.insert(declare->var);
            continue;
        }
        if (as<Each>(stmt) == nullptr) {
            for (Block* inner : blocks_of(stmt)) sink_declarations(kernel, *inner);
        }
        for (const VarId var : waiting.empty() ? VarSet{} : uses_of(kernel, stmt)) {
            if (waiting.erase(var) > 0) out.emplace_back(Declare{var});
        }
        out.push_back(std::move(stmt));
    }
    for (const VarId var : waiting) out.emplace_back(Declare{var});
    block = std::move(out);
}

}  // namespace

void define(prepare::Intervals& intervals, const Stmt& stmt) {
    if (const auto* let = as<Let>(stmt)) intervals.define(*let);
    if (const auto* loop = as<For>(stmt)) intervals.define(loop->range);
    if (const auto* each = as<Each>(stmt)) {
        for (const Range& range : each->ranges) intervals.define(range);
    }
}

Normalised normalise(const Call& call, bool frees_sums) {
    Normalised out{call};
    Kernel& kernel = out.call.kernel;
    name_values(kernel);
    prepare::inline_indices(kernel);
    prepare::name_rounded_sizes(out.call);
    prepare::Intervals intervals(out.call);
    kernel.body = Arranger(kernel, intervals, frees_sums).arrange(std::move(kernel.body));
    kernel.body = CheckWriter(out, intervals).write(std::move(kernel.body));
    prepare::prune(kernel);
    sink_declarations(kernel, kernel.body);
    return out;
}

}  // namespace tegula::ranks
