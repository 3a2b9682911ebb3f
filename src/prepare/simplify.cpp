#include <algorithm>
#include <utility>

#include "ir/fold.h"
#include "prepare/accesses.h"
#include "prepare/bounds.h"
#include "prepare/passes.h"

namespace tegula::prepare {
namespace {

using namespace ir;

/// A loop is unrolled if that gives no more operations than this; the C++ compiler takes about a second for 2000.
constexpr double most_unrolled_operations = 1200;
/// That is only an estimate, so inner loops stay as they are once a nest has really given this many statements.
constexpr std::int64_t most_unrolled_statements = 1200;
/// Loops whose counts are unknown cost the compiler far more than their operations, so a cell gets few copies of them.
constexpr double most_copied_loops = 40;
/// A loop over stages inside a time loop, such as one over colours, is unrolled up to this many rounds.
constexpr std::int64_t most_unrolled_rounds = 4;
/// The rows of a cell's matrix stay a loop, which threads can share, if it has more elements and no shorter side.
constexpr double largest_unrolled_matrix = 100;
constexpr std::int64_t shortest_side = 6;
/// Taller expressions are cut by Lets, so that no pass runs out of stack.
constexpr int tallest_expression = 128;

using Values = std::unordered_map<VarId, ExprId>;

class Simplifier {
public:
    Simplifier(Call& call, Intervals& intervals)
        : kernel_(call.kernel), build_(kernel_), intervals_(intervals), bounds_(kernel_, intervals) {
        bounds_.call = &call;
    }

    Block run(const Block& body) {
        block(body);
        for (const Result& result : kernel_.results) {
            if (kernel_[result.var].shape.empty()) flush(result.var);
        }
        return std::move(out_);
    }

private:
    using Memo = std::unordered_map<ExprId, ExprId>;

    ExprId bind(ExprId value, const std::string& name) {
        const Let let{kernel_.add(Var{name, kernel_[value].type, {}, Role::Value}), value};
        intervals_.define(let);
        out_.emplace_back(let);
        return build_.read(let.var);
    }

    /// Whether the variable's memory stays as it is for as long as an expression that reads it here can live.
    bool is_steady(VarId var) const {
        return kernel_[var].role != Role::Mutable || finished_.contains(var) ||
               (in_stage_ && !cell_vars_.contains(var));
    }

    ExprId rewrite(ExprId expr) {
        bounds_.first_select = bounds_.path.size();
        Memo memo;
        return rewrite(expr, memo);
    }

    ExprId rewrite(ExprId id, Memo& memo) {
        Expr node = kernel_[id];
        if (node.op == Op::Const) return id;
        if (node.op == Op::Read) return values_.contains(node.var) ? values_.at(node.var) : id;
        if (const auto done = memo.find(id); done != memo.end()) return done->second;
        ExprId result;
        if (node.op == Op::Select) {
            result = select(node, memo);
        } else {
            for (ExprId& arg : node.args) arg = rewrite(arg, memo);
            result = node.op == Op::Load ? load(std::move(node)) : build_.make(std::move(node));
        }
        if (kernel_.height(result) > tallest_expression) result = bind(result, "part");
        return memo[id] = result;
    }

    ExprId load(Expr node) {
        node.latest = node.latest && in_stage_ && !cell_vars_.contains(node.var);
        const bool steady = is_steady(node.var) && !node.latest;
        const std::string& name = kernel_[node.var].name;
        const ExprId value = bounds_.load(std::move(node), out_);
        return steady ? value : bind(value, name);
    }

    ExprId select(const Expr& node, Memo& memo) {
        const ExprId condition = rewrite(node.args[0], memo);
        if (const auto known = integer_of(kernel_, condition)) return rewrite(node.args[*known != 0 ? 1 : 2], memo);
        const auto operand = [&](ExprId expr, ExprId guard) {
            if (!kernel_.can_fail(expr)) return rewrite(expr, memo);
            bounds_.path.push_back(guard);
            Memo guarded;
            const ExprId result = rewrite(expr, guarded);
            bounds_.path.pop_back();
            return result;
        };
        const ExprId chosen = operand(node.args[1], condition);
        return build_.select(condition, chosen, operand(node.args[2], build_.unary(Op::Not, condition)));
    }

    /// Puts a scalar's value in its memory.
    void flush(VarId var) {
        const ExprId value = values_.at(var);
        if (std::exchange(stored_[var], value) != value) out_.emplace_back(Builder::store(var, {}, value));
    }

    /// Takes a scalar's value from its memory.
    void reload(VarId var) {
        const ExprId now = build_.read(var);
        stored_[var] = values_[var] = finished_.contains(var) ? now : bind(now, kernel_[var].name);
    }

    /// The scalars declared outside the blocks whose values, as reads see them, the blocks may change.
    std::vector<VarId> scalars_written(std::initializer_list<const Block*> blocks) const {
        VarSet vars;
        for (const Block* block : blocks) {
            vars.merge(writes_of(*block));
            for (const VarId local : locals_of(*block)) vars.erase(local);
        }
        std::erase_if(vars, [&](VarId var) { return !kernel_[var].shape.empty() || accumulates(var); });
        return {vars.begin(), vars.end()};
    }

    bool accumulates(VarId var) const { return in_stage_ && !cell_vars_.contains(var); }

    void block(const Block& body) {
        std::unordered_map<VarId, std::size_t> last_write;
        for (std::size_t i = 0; i < body.size(); ++i) {
            if (const auto* declare = as<Declare>(body[i])) last_write[declare->var] = i;
            for (const VarId var : written_by(body[i])) {
                if (last_write.contains(var)) last_write[var] = i;
            }
        }
        for (std::size_t i = 0; i < body.size() && !ends_in_break(); ++i) {
            changed_.clear();
            std::visit([&](const auto& node) { statement(node); }, body[i].node());
            for (const VarId var : written_by(body[i])) {
                const auto last = last_write.find(var);
                if (last != last_write.end() && last->second == i) finished_.insert(var);
            }
            std::ranges::for_each(std::exchange(changed_, {}), [&](VarId var) { reload(var); });
        }
    }

    static VarSet written_by(const Stmt& stmt) {
        if (const auto* store = as<Store>(stmt)) return {store->var};
        if (const auto* copy = as<Copy>(stmt)) return {copy->to};
        VarSet vars;
        for (const Block* inner : blocks_of(stmt)) vars.merge(writes_of(*inner));
        return vars;
    }

    bool ends_in_break() const { return !out_.empty() && as<Break>(out_.back()) != nullptr; }

    /// What `fill` writes, as a block of its own.
    template <class Fill>
    Block nested(Fill fill) {
        Block outer = std::exchange(out_, {});
        fill();
        return std::exchange(out_, std::move(outer));
    }

    void statement(const Let& let) { values_[let.var] = rewrite(let.value); }
    void statement(const Copy& copy) { out_.emplace_back(copy); }
    void statement(const Hint& hint) { out_.emplace_back(hint); }

    void statement(const Declare& declare) {
        out_.emplace_back(declare);
        if (in_stage_) cell_vars_.insert(declare.var);
        if (kernel_[declare.var].shape.empty()) {
            stored_[declare.var] = values_[declare.var] = build_.zero(kernel_[declare.var].type);
        }
    }

    void statement(Store store) {
        for (ExprId& subscript : store.subscripts) subscript = rewrite(subscript);
        store.value = rewrite(store.value);
        if (!store.subscripts.empty() || accumulates(store.var)) return bounds_.store(std::move(store), out_);
        ExprId& value = values_.at(store.var);
        const Type type = kernel_[value].type;
        const bool starts_sum =
            store.update == Update::Add && is_float(type) && constant_of(kernel_, value) == Scalar::real(type, -0.0);
        value = store.update == Update::Set || starts_sum
                    ? store.value
                    : build_.binary(operation_of(store.update), value, store.value);
        if (kernel_.height(value) > tallest_expression) value = bind(value, kernel_[store.var].name);
    }

    void statement(Assert check) {
        check.condition = rewrite(check.condition);
        const Expr& test = kernel_[check.condition];
        const bool settled = test.op == Op::InRange && intervals_.estimate.of(test.args[0]).lo >= 0 &&
                             intervals_.at_most(test.args[0], test.args[1], -1) &&
                             intervals_.within(test.args[0], {0, Interval::of_type(Type::I64).hi});
        if (settled || integer_of(kernel_, check.condition) == 1) return;
        for (ExprId& detail : check.details) detail = rewrite(detail);
        out_.emplace_back(std::move(check));
    }

    void statement(Break) {
        std::ranges::for_each(carried_, [&](VarId var) { flush(var); });
        out_.emplace_back(Break{});
    }

    struct Arm {
        ExprId condition;
        Block body;
        Values values;
        Values stored;
    };

    /// Runs one arm of an If, and then puts back what is known of the scalars.
    Arm run_arm(const Block& body, ExprId condition, const std::vector<VarId>& scalars) {
        Arm arm{condition};
        for (const VarId var : scalars) {
            arm.values[var] = values_.at(var);
            arm.stored[var] = stored_.at(var);
        }
        // A Break flushes scalars that the arm does not write.
        for (const VarId var : carried_) arm.stored[var] = stored_.at(var);
        bounds_.path.push_back(condition);
        arm.body = nested([&] { block(body); });
        bounds_.path.pop_back();
        for (auto& [var, value] : arm.values) std::swap(value, values_.at(var));
        for (auto& [var, value] : arm.stored) std::swap(value, stored_.at(var));
        return arm;
    }

    bool only_computes(const Block& body) const {
        return std::ranges::all_of(body, [&](const Stmt& stmt) {
            const auto* declare = as<Declare>(stmt);
            return as<Let>(stmt) != nullptr || as<Assert>(stmt) != nullptr ||
                   (declare != nullptr && kernel_[declare->var].shape.empty());
        });
    }

    void statement(const If& branch) {
        const ExprId condition = rewrite(branch.condition);
        if (const auto known = integer_of(kernel_, condition))
            return block(*known != 0 ? branch.then : branch.otherwise);
        const std::vector<VarId> scalars = scalars_written({&branch.then, &branch.otherwise});
        Arm then = run_arm(branch.then, condition, scalars);
        Arm otherwise = run_arm(branch.otherwise, build_.unary(Op::Not, condition), scalars);
        if (only_computes(then.body) && only_computes(otherwise.body)) {
            for (Arm* arm : {&then, &otherwise}) splice(*arm);
            for (const VarId var : scalars) {
                ExprId& value = values_.at(var) = build_.select(condition, then.values[var], otherwise.values[var]);
                if (kernel_.height(value) > tallest_expression) value = bind(value, kernel_[var].name);
            }
            return;
        }
        for (Arm* arm : {&then, &otherwise}) {
            if (!arm->body.empty() && as<Break>(arm->body.back()) != nullptr) continue;
            for (const VarId var : scalars) {
                if (arm->values[var] != arm->stored[var])
                    arm->body.emplace_back(Builder::store(var, {}, arm->values[var]));
            }
        }
        out_.emplace_back(If{condition, std::move(then.body), std::move(otherwise.body)});
        changed_ = scalars;
    }

    void splice(Arm& arm) {
        for (Stmt& stmt : arm.body) {
            if (auto* check = as<Assert>(stmt)) {
                check->condition = build_.binary(Op::Or, build_.unary(Op::Not, arm.condition), check->condition);
            }
            out_.push_back(std::move(stmt));
        }
    }

    struct Size {
        double operations = 0;
        double loops = 0;
    };

    /// About how large the block is once its constant loops are unrolled, with each counter at its middle.
    Size unrolled_size(const Block& body, std::map<VarId, Scalar>& counters) const {
        const auto value_of = [&](ExprId expr) {
            return evaluate(kernel_, expr, [&](const Expr& leaf, std::span<const Scalar>) -> std::optional<Scalar> {
                if (counters.contains(leaf.var)) return counters.at(leaf.var);
                return values_.contains(leaf.var) ? constant_of(kernel_, values_.at(leaf.var)) : std::nullopt;
            });
        };
        Size size;
        for (const Stmt& stmt : body) {
            for (const ExprId id : all_exprs(kernel_, exprs_of(stmt))) {
                size.operations += kernel_[id].args.empty() || kernel_[id].type == Type::I64 ? 0 : 1;
            }
            double rounds = 1;
            if (const auto* loop = as<For>(stmt)) {
                const auto begin = value_of(loop->range.begin);
                const auto end = value_of(loop->range.end);
                if (begin && end) {
                    rounds =
                        std::max(1.0, (end->as_double() - begin->as_double()) / static_cast<double>(loop->range.step));
                    counters[loop->range.var] = Scalar::integer(Type::I64, begin->as_int() / 2 + end->as_int() / 2);
                } else {
                    ++size.loops;
                }
            }
            for (const Block* inner : blocks_of(stmt)) {
                const Size turn = unrolled_size(*inner, counters);
                size.operations += rounds * turn.operations;
                size.loops += rounds * turn.loops;
            }
            ++size.operations;
        }
        return size;
    }

    bool worth_unrolling(const For& loop, const Range& range, std::int64_t count) const {
        if (count == 0) return true;
        if (breaks_out(loop.body)) return false;
        if (count == 1) return true;
        if (kernel_[range.var].rolled) return false;
        if (unrolled_statements_ > most_unrolled_statements) return false;
        if (contains<Each>(loop.body) || contains<Copy>(loop.body)) {
            return loop_depth_ > 0 && count <= most_unrolled_rounds && !holds_loop_over_stages(loop.body);
        }
        if (in_stage_ && sets_large_matrix(loop, count)) return false;
        const std::int64_t middle = kernel_[range.begin].value.as_int() + count / 2 * range.step;
        std::map<VarId, Scalar> counters{{range.var, Scalar::integer(Type::I64, middle)}};
        const Size turn = unrolled_size(loop.body, counters);
        if (in_stage_ && static_cast<double>(count) * turn.loops > most_copied_loops) return false;
        return static_cast<double>(count) * (1 + turn.operations) <= most_unrolled_operations;
    }

    /// Whether each turn sets a row of a matrix that has too many elements for registers.
    bool sets_large_matrix(const For& loop, std::int64_t rows) const {
        const auto follows = [&](const Store& store, VarId counter) {
            return std::ranges::any_of(
                store.subscripts, [&](ExprId id) { return kernel_[id].op == Op::Read && kernel_[id].var == counter; });
        };
        std::map<VarId, std::int64_t> stores;
        return std::ranges::any_of(loop.body, [&](const Stmt& stmt) {
            const auto* row = as<For>(stmt);
            std::int64_t length = row != nullptr ? constant_count(kernel_, row->range).value_or(0) : 0;
            // An earlier pass may have unrolled the row.
            const auto* entry = as<Store>(stmt);
            if (entry != nullptr && follows(*entry, loop.range.var)) length = ++stores[entry->var];
            if (std::min(rows, length) < shortest_side ||
                static_cast<double>(rows) * static_cast<double>(length) <= largest_unrolled_matrix)
                return false;
            return row == nullptr || std::ranges::any_of(row->body, [&](const Stmt& inner) {
                       const auto* store = as<Store>(inner);
                       return store != nullptr && follows(*store, loop.range.var) && follows(*store, row->range.var);
                   });
        });
    }

    static bool holds_loop_over_stages(const Block& body) {
        bool found = false;
        walk(body, [&](const Stmt& stmt) { found = found || (as<For>(stmt) && contains<Each>(as<For>(stmt)->body)); });
        return found;
    }

    Range rewrite(Range range) {
        range.begin = rewrite(range.begin);
        range.end = rewrite(range.end);
        return range;
    }

    /// A range whose counter could step past the end of its type becomes one that counts the rounds.
    Range count_rounds(const Range& range) {
        if (range.step == 1 || range.step == -1) return range;
        const VarId round = kernel_.add(Var(kernel_[range.var]));
        values_[range.var] = build_.add(range.begin, build_.mul(build_.read(round), build_.index(range.step)));
        return {round, build_.index(0), build_.count(range)};
    }

    /// Names the values that a loop reads from before it, which would otherwise be worked out in every turn.
    void compute_before(const Block& body) {
        const VarSet changed = writes_of(body);
        for (const VarId var : reads_of(kernel_, body)) {
            const auto known = values_.find(var);
            if (known == values_.end() || changed.contains(var) || kernel_[var].type == Type::I64) continue;
            if (!kernel_[known->second].args.empty()) known->second = bind(known->second, kernel_[var].name);
        }
    }

    void statement(const For& loop) {
        Range range = rewrite(loop.range);
        const auto count = constant_count(kernel_, range);
        if (count && worth_unrolling(loop, range, *count)) {
            ++unroll_depth_;
            for (std::int64_t round = 0; round < *count; ++round) {
                unrolled_statements_ += std::ssize(loop.body);
                values_[range.var] = build_.index(kernel_[range.begin].value.as_int() + round * range.step);
                block(with_fresh_locals(kernel_, loop.body));
            }
            if (--unroll_depth_ == 0) unrolled_statements_ = 0;
            return;
        }
        const Interval end = intervals_.sure().of(range.end);
        if (!Interval{end.lo + range.step + 1, end.hi + range.step - 1}.within(Interval::of_type(Type::I64)))
            range = count_rounds(range);
        intervals_.define(range);
        if (kernel_[range.var].rolled) compute_before(loop.body);
        const std::vector<VarId> outer = std::exchange(carried_, scalars_written({&loop.body}));
        std::ranges::for_each(carried_, [&](VarId var) { flush(var); });
        ++loop_depth_;
        if (in_stage_) bounds_.loops.push_back(range);
        Block body = nested([&] {
            std::ranges::for_each(carried_, [&](VarId var) { reload(var); });
            block(loop.body);
            if (!ends_in_break()) std::ranges::for_each(carried_, [&](VarId var) { flush(var); });
        });
        --loop_depth_;
        if (in_stage_) bounds_.loops.pop_back();
        out_.emplace_back(For{range, std::move(body)});
        changed_ = std::exchange(carried_, outer);
    }

    void statement(const Each& each) {
        Each stage{{}, {}, each.place};
        bool has_cells = true;
        for (const Range& range : each.ranges) {
            stage.ranges.push_back(rewrite(range));
            intervals_.define(stage.ranges.back());
            has_cells = has_cells && intervals_.sure().most_iterations(stage.ranges.back()) > 0;
        }
        const std::vector<VarId> reduced = scalars_written({&each.body});
        std::ranges::for_each(reduced, [&](VarId var) { flush(var); });
        const std::vector<VarId> outer = std::exchange(carried_, {});
        in_stage_ = true;
        bounds_.unreachable = !has_cells;
        bounds_.cells = stage.ranges;
        stage.body = nested([&] { block(each.body); });
        in_stage_ = bounds_.unreachable = false;
        bounds_.cells.clear();
        carried_ = outer;
        out_.emplace_back(std::move(stage));
        changed_ = reduced;
    }

    Kernel& kernel_;
    Builder build_;
    Intervals& intervals_;
    Bounds bounds_;
    Block out_;

    Values values_;               ///< Of the scalars, in terms of what never changes.
    Values stored_;               ///< What each Mutable scalar's memory holds, which may lag behind its value.
    std::vector<VarId> carried_;  ///< The scalars that the nearest loop writes.
    std::vector<VarId> changed_;  ///< The scalars that the statement just run left in memory.
    VarSet finished_;             ///< The Mutables that are not written again.
    VarSet cell_vars_;
    bool in_stage_ = false;
    int loop_depth_ = 0;
    int unroll_depth_ = 0;
    std::int64_t unrolled_statements_ = 0;  ///< So far in the outermost loop being unrolled.
};

}  // namespace

void simplify(Call& call, Intervals& intervals) {
    call.kernel.body = Simplifier(call, intervals).run(call.kernel.body);
}

}  // namespace tegula::prepare
