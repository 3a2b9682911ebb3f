// Finding the stages of a call, and their accesses.

#include "ranks/survey.h"

#include <algorithm>
#include <utility>

namespace tegula::ranks {
namespace {

using namespace ir;

/// A Let is written out where it is used only up to this height, so that no pass runs out of stack.
constexpr int tallest_closed = 48;
/// A loop of more turns than this could run for hours on a stale value.
constexpr std::int64_t longest_harmless_loop = 1 << 12;
/// A loop that can break, and has a limit over the first, is expected to take the second, as in a plan.
constexpr std::int64_t most_turns_before_break = 10000;
constexpr std::int64_t turns_before_break = 64;

/// Bounds the integer variables that are only ever set, by all that they are set to. A shift that a search has found
/// then needs no more of a halo than the search's radius.
void limit_integers(const Kernel& kernel, prepare::Intervals& intervals) {
    // Each round can follow a value through one more variable.
    constexpr int rounds = 3;
    for (int round = 0; round < rounds; ++round) {
        std::map<VarId, prepare::Interval> held;
        std::vector<Copy> copies;
        walk(kernel.body, [&](const Stmt& stmt) {
            define(intervals, stmt);
            if (const auto* copy = as<Copy>(stmt); copy != nullptr && is_integer(kernel[copy->to].type))
                copies.push_back(*copy);
            const auto* store = as<Store>(stmt);
            if (store == nullptr || !is_integer(kernel[store->var].type)) return;
            const prepare::Interval any = prepare::Interval::of_type(kernel[store->var].type);
            held[store->var] = hull(held[store->var], store->update == Update::Set ? intervals.of(store->value) : any);
        });
        for (bool grew = true; std::exchange(grew, false);) {
            for (const Copy& copy : copies) {
                const Var& from = kernel[copy.from];
                const prepare::Interval wider =
                    hull(held[copy.to],
                         from.role == Role::Mutable ? held[copy.from] : prepare::Interval::of_type(from.type));
                grew = std::exchange(held[copy.to], wider) != wider || grew;
            }
        }
        for (const auto& [var, interval] : held) intervals.limit(var, interval);
    }
}

class Surveyor {
public:
    explicit Surveyor(Survey& survey) : survey_(survey), kernel_(survey.call.kernel), intervals_(survey.intervals) {
        walk(kernel_.body, [&](const Stmt& stmt) {
            if (const auto* store = as<Store>(stmt)) ++writes_[store->var];
            if (const auto* copy = as<Copy>(stmt)) ++writes_[copy->to];
        });
    }

    void visit(const Block& block, double runs, bool in_loop) {
        VarSet just_declared;
        for (const Stmt& stmt : block) {
            if (const auto* declare = as<Declare>(stmt)) {
                just_declared.insert(declare->var);
                continue;
            }
            if (is_stage(stmt)) {
                add_stage(stmt, runs);
                survey_.stages.back().is_in_loop = in_loop;
                note_formulas(survey_.stages.back(), just_declared);
            } else if (const auto* loop = as<For>(stmt)) {
                intervals_.define(loop->range);
                survey_.counters[loop] = intervals_.of(Builder(kernel_).read(loop->range.var));
                visit(loop->body, runs * static_cast<double>(std::max<std::int64_t>(1, expect_turns(*loop))), true);
            } else {
                for (const Block* inner : blocks_of(stmt)) visit(*inner, runs, in_loop);
            }
            just_declared.clear();
        }
    }

private:
    /// An integer array whose every element is a function of its subscripts, such as the source row of each new row.
    struct Formula {
        std::vector<VarId> indices;
        ExprId value;
    };

    static bool is_stage(const Stmt& stmt) {
        if (as<Copy>(stmt) != nullptr || as<Break>(stmt) != nullptr) return false;
        const bool is_branch = as<If>(stmt) != nullptr;
        return as<Each>(stmt) != nullptr || std::ranges::none_of(blocks_of(stmt), [&](const Block* inner) {
                   return contains<Each>(*inner) || contains<Copy>(*inner) || (is_branch && breaks_out(*inner));
               });
    }

    std::int64_t expect_turns(const For& loop) {
        const std::int64_t most = intervals_.most_iterations(loop.range);
        const bool is_known = intervals_.value(loop.range.begin) && intervals_.value(loop.range.end);
        const bool ends_early = !is_known || breaks_out(loop.body);
        return survey_.turns[&loop] = ends_early && most > most_turns_before_break ? turns_before_break : most;
    }

    ExprId written_out(const Expr& node) {
        if (const auto value = values_.find(node.var); value != values_.end()) return value->second;
        const auto formula = formulas_.find(node.var);
        if (formula == formulas_.end() || std::ranges::count(node.borders, Border::Inside) < std::ssize(node.borders))
            return {};
        std::map<VarId, ExprId> subscripts;
        for (std::size_t axis = 0; axis < node.args.size(); ++axis)
            subscripts[formula->second.indices[axis]] = node.args[axis];
        return substitution(kernel_, std::move(subscripts))(formula->second.value);
    }

    Rewriter closer() {
        return {kernel_, [this](const Expr& node) { return written_out(node); }};
    }

    /// Notes the Let's value if that stays the same for as long as `is_steady` variables do.
    void note_value(const Let& let, Rewriter& close, const std::function<bool(VarId)>& is_steady) {
        if (kernel_.height(let.value) > tallest_closed) return;
        const ExprId value = close(let.value);
        const auto is_lasting = [&](ExprId id) {
            const VarId var = kernel_[id].var;
            const bool may_change = var && (kernel_[var].role == Role::Mutable || kernel_[var].role == Role::Value);
            return !may_change || (is_steady(var) && !kernel_[id].latest);
        };
        if (kernel_.height(value) <= tallest_closed &&
            std::ranges::all_of(all_exprs(kernel_, std::vector{value}), is_lasting))
            values_[let.var] = value;
    }

    void add_stage(const Stmt& stmt, double runs) {
        survey_.stage_numbers[&stmt] = survey_.stages.size();
        Stage& stage = survey_.stages.emplace_back(Stage{.stmt = &stmt, .cells = runs});
        const Block block{stmt};
        const auto* own_let = as<Let>(stmt);
        if (own_let == nullptr) stage.locals = locals_of(block);
        const auto is_local = [&](VarId var) { return stage.locals.contains(var); };
        std::erase_if(stage.reads = reads_of(kernel_, block), is_local);
        std::erase_if(stage.writes = writes_of(block), is_local);
        if (own_let != nullptr) stage.writes.insert(own_let->var);
        const auto* each = as<Each>(stmt);
        if (each != nullptr) {
            stage.place = each->place;
            stage.ranges = each->ranges;
        }
        const auto is_steady = [&](VarId var) {
            if (is_local(var)) return kernel_[var].role == Role::Value;
            return own_let == nullptr && (each != nullptr || !stage.writes.contains(var));
        };
        Rewriter close = closer();
        walk(block, [&](const Stmt& inner) {
            if (const auto* let = as<Let>(inner)) {
                intervals_.define(*let);
                note_value(*let, close, is_steady);
            }
            note_statement(stage, inner);
        });
        for (const ExprId id : all_exprs(kernel_, block)) {
            const Expr& load = kernel_[id];
            if (load.op != Op::Load || is_local(load.var) || kernel_[load.var].role == Role::Table) continue;
            stage.accesses.push_back(
                {load.var, id, {load.args.begin(), load.args.begin() + std::ssize(load.borders)}, {}, load.borders});
            if (!stage.place.file && survey_.places.contains(id)) stage.place = survey_.places.at(id);
        }
        for (Access& access : stage.accesses) {
            for (const ExprId subscript : access.subscripts) {
                access.closed.push_back(close(subscript));
                survey_.images.learn(access.closed.back(), intervals_);
            }
        }
        for (const Range& range : stage.ranges)
            stage.cells *= static_cast<double>(std::max<std::int64_t>(1, intervals_.most_iterations(range)));
    }

    void note_statement(Stage& stage, const Stmt& stmt) {
        const auto note_range = [&](const Range& range, bool breaks) {
            intervals_.define(range);
            VarSet read = reads_of(kernel_, range.begin);
            read.merge(reads_of(kernel_, range.end));
            const auto is_data = [&](VarId var) {
                return !kernel_[var].shape.empty() || (stage.locals.contains(var) && kernel_[var].role != Role::Index);
            };
            if ((breaks || std::ranges::any_of(read, is_data)) &&
                intervals_.most_iterations(range) > longest_harmless_loop)
                stage.is_wary = true;
        };
        if (const auto* loop = as<For>(stmt)) note_range(loop->range, breaks_out(loop->body));
        if (const auto* each = as<Each>(stmt)) {
            for (const Range& range : each->ranges) note_range(range, false);
        }
        if (const auto* copy = as<Copy>(stmt)) {
            for (const VarId var : {copy->from, copy->to}) {
                if (!stage.locals.contains(var)) stage.copied.insert(var);
            }
        }
        const auto* store = as<Store>(stmt);
        if (store != nullptr && !store->subscripts.empty() && !stage.locals.contains(store->var))
            stage.accesses.push_back({store->var, {}, store->subscripts, {}, store->borders});
        stage.checks = stage.checks || as<Assert>(stmt) != nullptr;
    }

    void note_formulas(const Stage& stage, const VarSet& just_declared) {
        const auto* each = as<Each>(*stage.stmt);
        if (each == nullptr) return;
        for (const Stmt& stmt : each->body) {
            const auto* store = as<Store>(stmt);
            if (store == nullptr || !just_declared.contains(store->var) || writes_[store->var] != 1 ||
                store->update != Update::Set || !is_integer(kernel_[store->var].type) ||
                store->subscripts.size() != each->ranges.size())
                continue;
            Formula formula{{}, closer()(store->value)};
            for (std::size_t axis = 0; axis < each->ranges.size(); ++axis) {
                const Range& range = each->ranges[axis];
                if (kernel_[store->subscripts[axis]].var == range.var && range.step == 1 &&
                    intervals_.value(range.begin) == 0 &&
                    intervals_.value(range.end) == intervals_.extent(store->var, axis))
                    formula.indices.push_back(range.var);
            }
            const auto is_fixed = [&](VarId var) {
                return std::ranges::count(formula.indices, var) > 0 || kernel_[var].role == Role::Table ||
                       (kernel_[var].role == Role::Input && kernel_[var].shape.empty());
            };
            if (formula.indices.size() == each->ranges.size() && kernel_.height(formula.value) <= tallest_closed &&
                std::ranges::all_of(reads_of(kernel_, formula.value), is_fixed))
                formulas_[store->var] = std::move(formula);
        }
    }

    Survey& survey_;
    Kernel& kernel_;
    prepare::Intervals& intervals_;
    std::map<VarId, int> writes_;  ///< How many statements write each variable.
    std::map<VarId, ExprId> values_;
    std::map<VarId, Formula> formulas_;
};

}  // namespace

Survey::Survey(Normalised normalised) : Normalised(std::move(normalised)) {
    limit_integers(call.kernel, intervals);
    Surveyor(*this).visit(call.kernel.body, 1, false);
}

const Stage* Survey::stage_at(const Stmt& stmt) const {
    const auto found = stage_numbers.find(&stmt);
    return found == stage_numbers.end() ? nullptr : &stages[found->second];
}

bool Survey::is_cut(VarId array) const {
    return std::ranges::any_of(dimensions,
                               [&](const Dimension& dimension) { return dimension.arrays.contains(array); });
}

}  // namespace tegula::ranks
