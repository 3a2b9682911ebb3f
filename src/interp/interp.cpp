#include "interp/interp.h"

#include <algorithm>
#include <array>

#include "interp/variable.h"
#include "ir/failure.h"
#include "ir/fold.h"
#include "ir/walk.h"

namespace tegula::interp {
namespace {

using namespace ir;

constexpr std::uint64_t iterations_per_report = 1 << 14;

/// The values of a range, counted without signs so that no bounds overflow.
struct Steps {
    std::uint64_t first = 0;
    std::uint64_t step = 1;
    std::uint64_t count = 0;

    Steps(std::int64_t begin, std::int64_t end, std::int64_t by) : first(begin), step(by) {
        const auto last = static_cast<std::uint64_t>(end);
        if (by > 0 && begin < end) count = (last - first - 1) / step + 1;
        if (by < 0 && begin > end) count = (first - last - 1) / (0 - step) + 1;
    }
    Scalar operator[](std::uint64_t n) const { return {Type::I64, first + n * step}; }
};

/// Where an access lands: an element, or outside the array on some Constant axis.
struct Landing {
    std::int64_t index = 0;
    int fill = -1;  ///< Which of the Constant axes was the last to be outside.
};

enum class Flow : std::uint8_t { Next, Break };

class Interpreter {
public:
    Interpreter(const Call& call, const std::function<void(double)>& progress)
        : call_(call),
          kernel_(call.kernel),
          progress_(progress),
          scalars_(kernel_.var_count()),
          arrays_(kernel_.var_count()) {
        for (ExprId id{0}; id.index < kernel_.expr_count(); ++id.index) nodes_.push_back({&kernel_[id]});
        for (const VarId input : kernel_.inputs) bind(input, call.arguments.at(kernel_[input].name));
        for (VarId var{0}; var.index < kernel_.var_count(); ++var.index) {
            if (kernel_[var].role == Role::Table) bind(var, table(var));
        }
    }

    NamedArrays run() {
        const auto has_blocks = [](const Stmt& stmt) { return !blocks_of(stmt).empty(); };
        share_ = 1.0 / std::max(1.0, static_cast<double>(std::ranges::count_if(kernel_.body, has_blocks)));
        for (const Stmt& stmt : kernel_.body) {
            execute(stmt);
            if (has_blocks(stmt)) finished_ += share_;
        }
        NamedArrays results;
        for (const Result& result : kernel_.results) results[result.name] = user_value(result.var);
        return results;
    }

private:
    // Variables.

    bool is_scalar(VarId var) const { return kernel_[var].shape.empty(); }

    Array table(VarId var) const {
        Array array = Array::zeros(kernel_[var].type, shape_of(kernel_, call_.arguments, var));
        std::int64_t index = 0;
        for (const Scalar value : kernel_[var].data) array.set(index++, value);
        return array;
    }

    void bind(VarId var, const Array& value) {
        if (!value.data && value.size() > 0) throw UsageError("'" + kernel_[var].name + "' has sizes but no values");
        if (is_scalar(var)) {
            scalars_[var.index].assign(value.at(0));
        } else {
            create_array(var, value.data);
        }
    }

    void create_array(VarId var, std::shared_ptr<std::byte> data) {
        Array array{kernel_[var].type, shape_of(kernel_, call_.arguments, var), std::move(data)};
        std::string purpose = "'" + kernel_[var].name + "'";
        checked_bytes(array.type, array.shape, purpose);
        arrays_[var.index] = {std::move(array), std::move(purpose)};
    }

    Array user_value(VarId var) {
        if (is_scalar(var)) return Array::of(scalars_[var.index].read(false));
        Array array = outline_of(kernel_, call_.arguments, var);
        array.data = arrays_[var.index].own().data;
        return array;
    }

    // Expressions.

    /// The value of an expression, given what the variables hold now.
    Scalar evaluate(ExprId id) {
        ++moment_;
        return value(id);
    }

    /// An expression that several others share is computed once in each moment.
    Scalar value(ExprId id) {
        Node& node = nodes_[id.index];
        const Expr& expr = *node.expr;
        if (expr.op == Op::Const) return expr.value;
        if (expr.op == Op::Read) return scalars_[expr.var.index].read(expr.latest);
        if (node.moment != moment_) {
            node.value = compute(expr);
            node.moment = moment_;
        }
        return node.value;
    }

    Scalar compute(const Expr& expr) {
        if (expr.op == Op::Load) return load(expr);
        const Scalar first = value(expr.args[0]);
        if (expr.op == Op::Select) return value(expr.args[first.bits != 0 ? 1 : 2]);
        if (expr.args.size() == 1) return fold(expr.op, expr.type, std::array{first});
        const Scalar second = value(expr.args[1]);
        if (expr.op == Op::Remap) {
            return Scalar::integer(Type::I64, remap(expr.borders[0], first.as_int(), second.as_int()));
        }
        return fold(expr.op, expr.type, std::array{first, second});
    }

    Scalar load(const Expr& expr) {
        const Landing landing = locate(expr.var, expr.args, expr.borders, expr.site);
        if (landing.fill >= 0) return value(expr.args[expr.borders.size() + landing.fill]);
        return arrays_[expr.var.index].read(landing.index, expr.latest);
    }

    Landing locate(VarId var, const std::vector<ExprId>& subscripts, const std::vector<Border>& borders, SiteId site) {
        const Shape& shape = arrays_[var.index].shape();
        if (shape.size() != borders.size()) internal_error("an access does not match its array");
        std::uint64_t index = 0;
        int fill = -1;
        int constant_axes = 0;
        for (std::size_t axis = 0; axis < shape.size(); ++axis) {
            std::int64_t subscript = value(subscripts[axis]).as_int();
            if (subscript < 0 || subscript >= shape[axis]) {
                if (borders[axis] == Border::Constant) {
                    fill = constant_axes;
                } else if (remaps(borders[axis]) && shape[axis] > 0) {
                    subscript = remap(borders[axis], subscript, shape[axis]);
                } else if (site && borders[axis] != Border::Inside) {
                    throw failure(kernel_, site, static_cast<int>(axis), subscript, shape[axis]);
                } else {
                    internal_error("a subscript of '" + kernel_[var].name + "' was wrongly taken to be in range");
                }
            }
            if (borders[axis] == Border::Constant) ++constant_axes;
            index = index * shape[axis] + subscript;
        }
        return {static_cast<std::int64_t>(index), fill};
    }

    // Statements.

    Flow execute(const Block& block) {
        for (const Stmt& stmt : block) {
            if (execute(stmt) == Flow::Break) return Flow::Break;
        }
        return Flow::Next;
    }

    Flow execute(const Stmt& stmt) {
        return std::visit([this](const auto& node) { return this->perform(node); }, stmt.node());
    }

    Flow perform(const Let& let) {
        scalars_[let.var.index].assign(evaluate(let.value));
        return Flow::Next;
    }

    Flow perform(const Declare& declare) {
        const VarId var = declare.var;
        if (is_scalar(var)) {
            scalars_[var.index].assign(Scalar::integer(kernel_[var].type, 0));
        } else if (arrays_[var.index].shape().empty()) {
            create_array(var, nullptr);
        } else {
            arrays_[var.index].clear();
        }
        return Flow::Next;
    }

    Flow perform(const Store& store) {
        const Scalar stored = evaluate(store.value);
        if (store.subscripts.empty()) {
            scalars_[store.var.index].write(store.update, stored);
        } else if (const Landing landing = locate(store.var, store.subscripts, store.borders, store.site);
                   landing.fill < 0) {
            arrays_[store.var.index].write(landing.index, store.update, stored);
        }
        return Flow::Next;
    }

    Flow perform(const Copy& copy) {
        arrays_[copy.to.index].assign(arrays_[copy.from.index]);
        return Flow::Next;
    }

    Flow perform(const For& loop) {
        repeat(loop.range.var, steps_of(loop.range), [&] { return execute(loop.body); });
        return Flow::Next;
    }

    Flow perform(const Each& each) {
        const std::size_t first_range = open_ranges_.size();
        bool empty = false;
        for (const Range& range : each.ranges) empty = open_ranges_.emplace_back(steps_of(range)).count == 0 || empty;
        if (!empty) {
            const std::size_t first_held = held_.size();
            hold_variables(each);
            visit_cells(each, 0, first_range);
            release_variables(first_held);
        }
        open_ranges_.erase(open_ranges_.begin() + static_cast<std::ptrdiff_t>(first_range), open_ranges_.end());
        return Flow::Next;
    }

    Flow perform(const If& branch) {
        return execute(evaluate(branch.condition).bits != 0 ? branch.then : branch.otherwise);
    }

    static Flow perform(const Break&) { return Flow::Break; }
    static Flow perform(const Hint&) { return Flow::Next; }

    Flow perform(const Assert& check) {
        if (evaluate(check.condition).bits != 0) return Flow::Next;
        if (check.details.empty()) throw failure(kernel_, check.site);
        const auto detail = [&](int which) { return value(check.details[which]).as_int(); };
        throw failure(kernel_, check.site, static_cast<int>(detail(0)), detail(1), detail(2));
    }

    // Loops.

    Steps steps_of(const Range& range) {
        const std::int64_t begin = evaluate(range.begin).as_int();
        return {begin, evaluate(range.end).as_int(), range.step};
    }

    template <class Body>
    void repeat(VarId counter, Steps steps, const Body& body) {
        const bool outermost = loop_depth_++ == 0;
        for (std::uint64_t n = 0; n < steps.count; ++n) {
            if (outermost) {
                const double part = static_cast<double>(n) / static_cast<double>(steps.count);
                fraction_ = std::max(fraction_, finished_ + share_ * part);
            }
            if (++iterations_ % iterations_per_report == 0 && progress_) progress_(fraction_);
            scalars_[counter.index].assign(steps[n]);
            if (body() == Flow::Break) break;
        }
        --loop_depth_;
    }

    Flow visit_cells(const Each& each, std::size_t axis, std::size_t first_range) {
        if (axis == each.ranges.size()) return execute(each.body);
        repeat(each.ranges[axis].var, open_ranges_[first_range + axis],
               [&] { return visit_cells(each, axis + 1, first_range); });
        return Flow::Next;
    }

    /// Finds the variables in which several cells may add floats to one element.
    void find_totals(const Block& body, const VarSet& indices, VarSet& totals) const {
        for (const Stmt& stmt : body) {
            const auto* store = as<Store>(stmt);
            if (store != nullptr && store->update == Update::Add && is_float(kernel_[store->var].type)) {
                VarSet free = indices;
                for (const ExprId subscript : store->subscripts) {
                    if (kernel_[subscript].op == Op::Read) free.erase(kernel_[subscript].var);
                }
                if (!free.empty()) totals.insert(store->var);
            }
            for (const Block* inner : blocks_of(stmt)) {
                const auto* each = as<Each>(stmt);
                find_totals(*inner, each != nullptr ? with_indices(indices, *each) : indices, totals);
            }
        }
    }

    static VarSet with_indices(VarSet indices, const Each& each) {
        for (const Range& range : each.ranges) indices.insert(range.var);
        return indices;
    }

    struct Hold {
        VarId var;
        bool is_total = false;
    };

    /// The outer variables that an Each writes, but for arrays that it never reads and that are not float totals: those
    /// can take their writes at once.
    const std::vector<Hold>& variables_to_hold(const Each& each) {
        const auto [entry, is_new] = to_hold_.try_emplace(&each);
        if (is_new) {
            const VarSet locals = locals_of(each.body);
            const VarSet reads = reads_of(kernel_, each.body);
            VarSet totals;
            find_totals(each.body, with_indices({}, each), totals);
            for (const VarId var : writes_of(each.body)) {
                if (!locals.contains(var) && (is_scalar(var) || reads.contains(var) || totals.contains(var)))
                    entry->second.push_back({var, totals.contains(var)});
            }
        }
        return entry->second;
    }

    void hold_variables(const Each& each) {
        for (const auto [var, is_total] : variables_to_hold(each)) {
            if (is_scalar(var) ? scalars_[var.index].hold() : arrays_[var.index].hold(is_total)) held_.push_back(var);
        }
    }

    void release_variables(std::size_t keep) {
        for (; held_.size() > keep; held_.pop_back()) {
            const VarId var = held_.back();
            is_scalar(var) ? scalars_[var.index].release() : arrays_[var.index].release();
        }
    }

    struct Node {
        const Expr* expr = nullptr;
        std::uint64_t moment = 0;  ///< When `value` was computed.
        Scalar value;
    };

    const Call& call_;
    const Kernel& kernel_;
    const std::function<void(double)>& progress_;

    std::vector<ScalarVariable> scalars_;
    std::vector<ArrayVariable> arrays_;
    std::vector<Node> nodes_;
    std::uint64_t moment_ = 0;

    std::unordered_map<const Each*, std::vector<Hold>> to_hold_;
    std::vector<Steps> open_ranges_;  ///< Of every Each that is running, outermost first.
    std::vector<VarId> held_;         ///< Likewise.

    // Each compound statement of the body counts for an equal share of the progress.
    double share_ = 1;
    double finished_ = 0;
    double fraction_ = 0;
    int loop_depth_ = 0;
    std::uint64_t iterations_ = 0;
};

}  // namespace

NamedArrays run(const ir::Call& call, const std::function<void(double)>& progress) {
    ir::check_shapes(call);
    return Interpreter(call, progress).run();
}

}  // namespace tegula::interp
