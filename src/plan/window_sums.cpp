#include "plan/window_sums.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "prepare/accesses.h"

namespace tegula::plan {
namespace {

using namespace ir;

/// A shorter sum that is written out is no faster this way.
constexpr std::size_t fewest_terms = 6;
constexpr std::int64_t longest_period = 1024;
constexpr std::int64_t most_window_rows = 4096;
constexpr std::int64_t widest_entry = 64;
constexpr std::int64_t most_variants = 256;
constexpr std::int64_t longest_reach = 1 << 22;
/// Each run is a call in the generated code.
constexpr std::size_t most_runs = 128;

/// How a stage's subscripts move with its one counter.
class Pace {
public:
    Pace(prepare::Program& program, VarId counter)
        : kernel_(program.call.kernel), intervals_(program.intervals), counter_(counter) {}

    /// By how much an expression grows when the counter does by `period`; nothing unless that is fixed.
    std::optional<std::int64_t> growth(ExprId id, std::int64_t period) {
        if (const auto known = known_.find({id, period}); known != known_.end()) return known->second;
        const std::optional<std::int64_t> found = follow(kernel_[id], period);
        return known_[{id, period}] = found && std::abs(*found) <= longest_reach ? found : std::nullopt;
    }

    /// The least period in which all the divisions in a block come out even, as far as some period does.
    std::int64_t period_of(const Block& body) {
        std::int64_t period = 1;
        std::vector<ExprId> subscripts;
        for (const ExprId id : all_exprs(kernel_, body)) {
            if (kernel_[id].op == Op::Load) std::ranges::copy(kernel_[id].args, std::back_inserter(subscripts));
        }
        for (const ExprId id : all_exprs(kernel_, subscripts)) {
            const Expr& expr = kernel_[id];
            if ((expr.op != Op::FloorDiv && expr.op != Op::Mod) || expr.type != Type::I64) continue;
            const auto grown = growth(expr.args[0], period);
            const std::int64_t divisor = factor(expr.args[1]).value_or(0);
            if (!grown || divisor <= 0) continue;
            const std::int64_t longer = period * (divisor / std::gcd(divisor, *grown));
            if (longer <= longest_period) period = longer;
        }
        return period;
    }

private:
    std::optional<std::int64_t> factor(ExprId id) {
        const auto value = intervals_.estimate.value(id);
        return value && *value >= -longest_reach && *value <= longest_reach && growth(id, 1) == 0 ? value
                                                                                                  : std::nullopt;
    }

    std::optional<std::int64_t> follow(const Expr& expr, std::int64_t period) {
        if (expr.var == counter_) return period;
        std::vector<std::int64_t> grown;
        for (const ExprId arg : expr.args) {
            const auto one = growth(arg, period);
            if (!one) return std::nullopt;
            grown.push_back(*one);
        }
        if (std::ranges::count(grown, 0) == std::ssize(grown)) return 0;
        if (expr.type != Type::I64 || expr.op == Op::Load || grown.size() != 2) return std::nullopt;
        if (expr.op == Op::Add || expr.op == Op::Sub)
            return expr.op == Op::Add ? grown[0] + grown[1] : grown[0] - grown[1];
        const std::size_t moving = expr.op == Op::Mul && grown[0] == 0 ? 1 : 0;
        const auto by = factor(expr.args[1 - moving]);
        const bool divides = by > 0 && grown[0] % *by == 0 && (expr.op == Op::FloorDiv || expr.op == Op::Mod);
        if (!by || (!divides && expr.op != Op::Mul) || !intervals_.value(expr.args[1 - moving])) return std::nullopt;
        return expr.op == Op::Mul ? grown[moving] * *by : expr.op == Op::Mod ? 0 : grown[0] / *by;
    }

    const Kernel& kernel_;
    prepare::Intervals& intervals_;
    VarId counter_;
    std::map<std::pair<ExprId, std::int64_t>, std::optional<std::int64_t>> known_;
};

/// What a subscript covers in turn 0, given its value there.
std::optional<Reach> reach_of(prepare::Intervals& intervals, std::optional<std::int64_t> stride, ExprId at_start) {
    if (stride <= 0) return std::nullopt;
    const prepare::Interval bounds = intervals.of(at_start);
    if (!bounds.within({-longest_reach, longest_reach})) return std::nullopt;
    return Reach{*stride, static_cast<std::int64_t>(bounds.lo), static_cast<std::int64_t>(bounds.hi)};
}

void widen(Reach& reach, const Reach& more) {
    reach.first = std::min(reach.first, more.first);
    reach.last = std::max(reach.last, more.last);
}

class SumFinder {
public:
    SumFinder(prepare::Program& program, const prepare::Stage& stage)
        : kernel_(program.call.kernel),
          intervals_(program.intervals),
          build_(kernel_),
          range_(stage.ranges.front()),
          pace_(program, range_.var),
          locals_(locals_of(stage.body)),
          member_{.rest = stage,
                  .period = pace_.period_of(stage.body),
                  .phase = kernel_.add(Var{"phase", Type::I64, {}, Role::Index})},
          at_start_(substitution(kernel_,
                                 {{range_.var, member_.period == 1 ? build_.index(0) : build_.read(member_.phase)}})) {
        intervals_.define(Range{member_.phase, build_.index(0), build_.index(member_.period)});
        for (const ExprId id : all_exprs(kernel_, stage.body)) {
            if (kernel_[id].op == Op::Load && kernel_[id].borders[0] != Border::Inside)
                bordered_.emplace(kernel_[id].var, id);
        }
    }

    FilterMember run() {
        member_.rest.body = block(std::move(member_.rest.body));
        return std::move(member_);
    }

private:
    struct Term {
        ExprId weight;
        Signal signal;
        ExprId sample;  ///< Counted from the start of the array, in turn 0.
    };

    /// A sum of terms, which starts from zero or from some other value.
    struct Chain {
        std::vector<Term> terms;
        std::vector<ExprId> others;
    };

    /// Whether it needs nothing of the cell but the counters of the loops around it.
    bool is_outside_cell(ExprId id) const {
        return std::ranges::all_of(all_exprs(kernel_, std::vector{id}), [&](ExprId part) {
            const VarId var = kernel_[part].var;
            return !kernel_[part].latest &&
                   (!locals_.contains(var) || std::ranges::count(loops_, var, &Range::var) > 0);
        });
    }

    bool is_weight(ExprId id) { return pace_.growth(id, member_.period) == 0 && is_outside_cell(id); }

    std::optional<Term> sample_of(ExprId id, ExprId weight) {
        const Type type = kernel_[id].type;
        const Expr& load = kernel_[id].op == Op::Convert ? kernel_[kernel_[id].args[0]] : kernel_[id];
        if (load.op != Op::Load || load.type == Type::Bool || !is_outside_cell(id)) return std::nullopt;
        const std::vector<ExprId>& shape = kernel_[load.var].shape;
        const auto reach = reach_of(intervals_, pace_.growth(load.args[0], member_.period), at_start_(load.args[0]));
        if (!reach) return std::nullopt;
        // A tap that never leaves the array joins those that do.
        const Expr& bordered =
            load.borders[0] == Border::Inside && bordered_.contains(load.var) ? kernel_[bordered_.at(load.var)] : load;
        const Border border = bordered.borders[0] == Border::Inside ? Border::Nearest : bordered.borders[0];
        Term term{at_start_(weight), {load.var, type, border, {}, 1, *reach}, at_start_(load.args[0])};
        if (border == Border::Constant) term.signal.fill = bordered.args[shape.size()];
        if (term.signal.fill && kernel_[term.signal.fill].op != Op::Const) return std::nullopt;
        for (std::size_t axis = 1; axis < shape.size(); ++axis) {
            const std::int64_t extent = integer_of(kernel_, shape[axis]).value_or(widest_entry + 1);
            if (extent > widest_entry || load.borders[axis] != Border::Inside || !is_weight(load.args[axis]))
                return std::nullopt;
            term.signal.width *= extent;
            term.sample = build_.add(build_.mul(term.sample, shape[axis]), at_start_(load.args[axis]));
        }
        const bool fits =
            term.signal.width > 0 && term.signal.width <= widest_entry && term.signal.rows() <= most_window_rows;
        return fits && intervals_.has_cells(load.var, 0) ? std::optional(term) : std::nullopt;
    }

    std::optional<Term> term_of(ExprId id) {
        const Expr& expr = kernel_[id];
        if (expr.op != Op::Mul) return sample_of(id, build_.constant(Scalar::real(expr.type, 1)));
        if (is_weight(expr.args[0])) return sample_of(expr.args[1], expr.args[0]);
        return is_weight(expr.args[1]) ? sample_of(expr.args[0], expr.args[1]) : std::nullopt;
    }

    /// False if the expression takes away something that is no term, or is too large.
    bool collect(ExprId id, bool negated, Chain& chain) {
        constexpr std::size_t most_terms = 4096;
        const Expr& expr = kernel_[id];
        if (chain.terms.size() + chain.others.size() > most_terms) return false;
        if (expr.op == Op::Add || expr.op == Op::Sub)
            return collect(expr.args[0], negated, chain) &&
                   collect(expr.args[1], negated != (expr.op == Op::Sub), chain);
        if (std::optional<Term> term = term_of(id)) {
            if (negated) term->weight = build_.unary(Op::Neg, term->weight);
            chain.terms.push_back(*term);
            return true;
        }
        chain.others.push_back(id);
        return !negated;
    }

    std::size_t signal_for(const Signal& used) {
        const auto same = std::ranges::find_if(member_.signals, [&](const Signal& other) {
            return std::tie(other.array, other.type, other.border, other.fill, other.reach.stride) ==
                   std::tie(used.array, used.type, used.border, used.fill, used.reach.stride);
        });
        if (same != member_.signals.end()) {
            widen(same->reach, used.reach);
            return same - member_.signals.begin();
        }
        member_.signals.push_back(used);
        return member_.signals.size() - 1;
    }

    /// Gives the load that stands for the sum.
    ExprId add_sum(Type type, std::vector<TapRun> runs) {
        WindowSum sum{.loops = loops_, .runs = std::move(runs)};
        ExprId variant = build_.index(0);
        for (const Range& loop : loops_) {
            const std::int64_t count = prepare::constant_count(kernel_, loop).value();
            variant =
                build_.add(build_.mul(variant, build_.index(count)), build_.sub(build_.read(loop.var), loop.begin));
            sum.variants *= count;
        }
        sum.variant = variant;
        runs_ += sum.runs.size();
        sum.result = kernel_.add(Var{"sums", type, {build_.index(sum.variants), build_.index(0)}});
        member_.sums.push_back(sum);
        return build_.load(sum.result, {variant, build_.read(range_.var)});
    }

    /// Terms that are written out, as runs with even gaps.
    std::vector<TapRun> runs_of(const std::vector<Term>& terms) {
        std::map<std::pair<std::size_t, ExprId>, std::multimap<std::int64_t, ExprId>> by_start;
        for (const Term& term : terms) {
            Affine sample = affine(kernel_, term.sample);
            const std::int64_t offset = std::exchange(sample.constant, 0);
            by_start[{signal_for(term.signal), build_.make(sample)}].emplace(offset, term.weight);
        }
        std::vector<TapRun> runs;
        for (auto& [start, taps] : by_start) {
            while (!taps.empty()) {
                std::int64_t offset = taps.begin()->first;
                const auto next = taps.upper_bound(offset);
                TapRun run{start.first, build_.add(start.second, build_.index(offset)),
                           next == taps.end() ? 1 : next->first - offset};
                for (auto tap = taps.begin(); tap != taps.end(); tap = taps.find(offset += run.gap)) {
                    run.weights.push_back(tap->second);
                    taps.erase(tap);
                }
                run.most_taps = std::ssize(run.weights);
                runs.push_back(std::move(run));
            }
        }
        return runs;
    }

    /// A sum starts from zero, or from a part of itself that was named because it had grown long.
    bool starts_sum(ExprId id) const {
        return constant_of(kernel_, id) == Scalar::real(kernel_[id].type, 0) || parts_.contains(kernel_[id].var);
    }

    ExprId without_sums(ExprId id) {
        if (const auto done = done_.find(id); done != done_.end()) return done->second;
        Expr node = kernel_[id];
        Chain chain;
        if (is_float(node.type) && (node.op == Op::Add || node.op == Op::Sub) && runs_ < most_runs &&
            collect(id, false, chain) && chain.terms.size() >= fewest_terms && chain.others.size() == 1 &&
            starts_sum(chain.others[0])) {
            const ExprId sum = add_sum(node.type, runs_of(chain.terms));
            return done_[id] = kernel_[chain.others[0]].op == Op::Const ? sum : build_.add(chain.others[0], sum);
        }
        for (ExprId& arg : node.args) arg = without_sums(arg);
        return done_[id] = node.args == kernel_[id].args ? id : build_.make(std::move(node));
    }

    std::optional<TapRun> run_over(const Range& loop, const Term& term) {
        Affine sample = affine(kernel_, term.sample);
        const ExprId counter = build_.read(loop.var);
        const std::int64_t gap = sample.coefficient(counter);
        std::erase_if(sample.terms, [&](const auto& part) { return part.first == counter; });
        const ExprId base = build_.make(sample);
        if (gap == 0 || std::abs(gap) > longest_reach || reads_of(kernel_, base).contains(loop.var))
            return std::nullopt;
        const ExprId first = gap > 0 ? loop.begin : build_.sub(loop.end, build_.index(1));
        return TapRun{0,
                      build_.add(base, build_.mul(first, build_.index(gap))),
                      std::abs(gap),
                      {term.weight},
                      loop,
                      gap < 0,
                      intervals_.most_iterations(loop)};
    }

    /// What stands for a loop that does nothing but add terms to scalars.
    std::optional<Block> summed(const For& loop) {
        const auto is_fixed = [&](ExprId bound) {
            return is_outside_cell(bound) && !reads_of(kernel_, bound).contains(range_.var);
        };
        if (loop.range.step != 1 || !is_fixed(loop.range.begin) || !is_fixed(loop.range.end) || runs_ >= most_runs)
            return std::nullopt;
        std::map<VarId, ExprId> before;
        std::map<VarId, Chain> chains;
        loops_.push_back(loop.range);
        const bool only_sums = std::ranges::all_of(loop.body, [&](const Stmt& stmt) {
            if (const auto* let = as<Let>(stmt)) {
                return chains.empty() && kernel_[let->value].op == Op::Read &&
                       before.emplace(kernel_[let->value].var, build_.read(let->var)).second;
            }
            const auto* store = as<Store>(stmt);
            if (store == nullptr || store->update != Update::Set || !before.contains(store->var) ||
                chains.contains(store->var) || !is_float(kernel_[store->var].type) || !locals_.contains(store->var))
                return false;
            Chain& chain = chains[store->var];
            return collect(store->value, false, chain) && !chain.terms.empty() &&
                   chain.others == std::vector{before.at(store->var)} &&
                   std::ranges::all_of(chain.terms,
                                       [&](const Term& term) { return run_over(loop.range, term).has_value(); });
        });
        loops_.pop_back();
        if (!only_sums) return std::nullopt;
        Block stores;
        for (const auto& [var, chain] : chains) {
            std::vector<TapRun> runs;
            for (const Term& term : chain.terms) {
                runs.push_back(run_over(loop.range, term).value());
                runs.back().signal = signal_for(term.signal);
            }
            stores.emplace_back(Builder::store(var, {}, add_sum(kernel_[var].type, std::move(runs)), Update::Add));
        }
        return stores;
    }

    void enter(For& loop) {
        std::int64_t variants = prepare::constant_count(kernel_, loop.range).value_or(0);
        for (const Range& outer : loops_)
            variants = std::min(variants, most_variants + 1) * prepare::constant_count(kernel_, outer).value();
        if (loop.range.step != 1 || variants == 0 || variants > most_variants) return;
        const auto outer = std::exchange(done_, {});
        loops_.push_back(loop.range);
        loop.body = block(std::move(loop.body));
        loops_.pop_back();
        done_ = outer;
    }

    Block block(Block body) {
        Block out;
        for (Stmt& stmt : body) {
            auto* loop = as<For>(stmt);
            if (std::optional<Block> stores = loop != nullptr ? summed(*loop) : std::nullopt) {
                std::ranges::move(*stores, std::back_inserter(out));
                continue;
            }
            const std::size_t sums = member_.sums.size();
            for (ExprId* expr : exprs_of(stmt)) *expr = without_sums(*expr);
            if (const auto* let = as<Let>(stmt); let != nullptr && member_.sums.size() > sums) parts_.insert(let->var);
            if (loop != nullptr) enter(*loop);
            if (as<If>(stmt) != nullptr) {
                for (Block* arm : blocks_of(stmt)) *arm = block(std::move(*arm));
            }
            out.push_back(std::move(stmt));
        }
        return out;
    }

    Kernel& kernel_;
    prepare::Intervals& intervals_;
    Builder build_;
    Range range_;
    Pace pace_;
    VarSet locals_;
    FilterMember member_;
    Rewriter at_start_;
    std::vector<Range> loops_;
    std::map<ExprId, ExprId> done_;
    std::map<VarId, ExprId> bordered_;  ///< Some load of each array that may leave its first axis.
    VarSet parts_;
    std::size_t runs_ = 0;
};

}  // namespace

FilterMember find_window_sums(prepare::Program& program, const prepare::Stage& stage) {
    return SumFinder(program, stage).run();
}

std::optional<Reach> reach_into(prepare::Program& program, const prepare::Stage& stage, const FilterMember& member,
                                VarId array) {
    Kernel& kernel = program.call.kernel;
    const VarId counter = stage.ranges.front().var;
    Pace pace(program, counter);
    Rewriter at_start = substitution(kernel, {{counter, Builder(kernel).read(member.phase)}});
    std::optional<Reach> all;
    for (const ExprId id : all_exprs(kernel, stage.body)) {
        const Expr& load = kernel[id];
        if (load.var != array) continue;
        const Border border = load.borders[0];
        const auto reach =
            reach_of(program.intervals, pace.growth(load.args[0], member.period), at_start(load.args[0]));
        if (!reach || (all && all->stride != reach->stride) ||
            (border != Border::Inside && border != Border::Nearest && border != Border::Constant))
            return std::nullopt;
        widen(all ? *all : all.emplace(*reach), *reach);
    }
    // Rows are filled a whole turn at a time.
    for (const Signal& signal : member.signals) {
        if (signal.array != array || !all) continue;
        widen(*all, {1, signal.reach.first, signal.reach.first + (signal.overhang() + 1) * signal.reach.stride - 1});
    }
    return all;
}

}  // namespace tegula::plan
