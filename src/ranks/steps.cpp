#include "ranks/steps.h"

#include <algorithm>
#include <utility>

#include "ir/outline.h"

namespace tegula::ranks {
namespace {

using namespace ir;

/// A loop inside another with up to this many turns, such as one over colours, is part of one time step.
constexpr std::int64_t most_rounds = 4;
/// A rank computes up to this share of an array, and these cells, beyond its own; more than that, it is sent.
constexpr std::int64_t spare_share = 4;
constexpr std::int64_t spare_cells = 16;

using Totals = std::vector<Total>;

bool only_renames(const Piece::Item& item) {
    return item.opened.empty() && (as<Declare>(*item.stmt) != nullptr || as<Copy>(*item.stmt) != nullptr);
}

class Divider {
public:
    /// The loop with the counter `resumed`, if any, is a step of its own.
    Divider(Division& division, std::int64_t halo, VarId resumed)
        : division_(division), survey_(*division.survey), kernel_(survey_.kernel()), halo_(halo), resumed_(resumed) {}

    /// The `held` totals are open throughout. `depth` counts the loops around.
    Steps divide(const Block& block, const VarSet& live_after, const VarSet& live_at_break, const Totals& held,
                 int depth) {
        std::vector<const Stmt*> stmts;
        for (const Stmt& stmt : block) stmts.push_back(&stmt);
        return divide(stmts, live_after, live_at_break, held, depth);
    }

    Steps divide(const std::vector<const Stmt*>& block, const VarSet& live_after, const VarSet& live_at_break,
                 const Totals& held, int depth) {
        std::vector<VarSet> live(block.size() + 1, live_after);
        for (std::size_t i = block.size(); i-- > 0;)
            live[i] = live_before(kernel_, {*block[i]}, live[i + 1], live_at_break);

        Steps steps;
        Run run;
        Totals open;
        const auto join = [&](const VarSet& now_live) {
            flush(run, steps);
            std::erase_if(open, [&](const Total& total) { return !now_live.contains(total.var); });
            if (!open.empty()) steps.push_back({Step::Join{std::exchange(open, {})}, now_live});
        };
        for (std::size_t i = 0; i < block.size(); ++i) {
            const Stmt& stmt = *block[i];
            const Totals kept = lasting_totals(stmt, live[i]);
            const Usage usage = usage_of(stmt);
            const auto is_needed = [&](const Total& total) {
                return usage.vars.contains(total.var) && !has(kept, total);
            };
            if (std::ranges::any_of(open, is_needed) || (!open.empty() && usage.breaks)) join(live[i]);

            Piece::Item item{.stmt = &stmt};
            for (const Total& total : kept) {
                if (!has(open, total) && !has(held, total)) item.opened.push_back(open.emplace_back(total));
            }
            Totals inner = held;
            inner.insert(inner.end(), kept.begin(), kept.end());
            if (steps_within(stmt, inner, depth) && !usage.breaks) {
                run.push_back({std::move(item), &live[i], &live[i + 1]});
                continue;
            }
            if (!item.opened.empty()) run.push_back({{item.opened}, &live[i], &live[i]});
            flush(run, steps);
            steps.push_back(control(stmt, live[i], live[i + 1], live_at_break, inner, depth));
            steps.back().open = open;
        }
        join(live_after);
        return steps;
    }

private:
    struct Waiting {
        Piece::Item item;
        const VarSet* live_before;
        const VarSet* live_after;
    };
    using Run = std::vector<Waiting>;

    struct Usage {
        VarSet vars;  ///< All that it reads or writes.
        Totals totals;
        VarSet plain;  ///< What it uses other than as those totals.
        bool breaks = false;
        bool is_wary = false;
        std::vector<const Stage*> stages;
        VarSet writes;
    };

    static bool has(const Totals& totals, const Total& total) { return std::ranges::count(totals, total) > 0; }

    void add_usage(const Stmt& stmt, Usage& usage) const {
        if (const Stage* stage = survey_.stage_at(stmt)) {
            VarSet set = stage->writes;
            for (const Total& total : division_.totals_of(*stage)) {
                set.erase(total.var);
                if (has(usage.totals, total)) continue;
                if (std::ranges::count(usage.totals, total.var, &Total::var) > 0) usage.plain.insert(total.var);
                usage.totals.push_back(total);
            }
            usage.plain.merge(set);
            usage.plain.insert(stage->reads.begin(), stage->reads.end());
            usage.writes.insert(stage->writes.begin(), stage->writes.end());
            usage.is_wary = usage.is_wary || stage->is_wary;
            return usage.stages.push_back(stage);
        }
        if (const auto* declare = as<Declare>(stmt)) usage.plain.insert(*usage.writes.insert(declare->var).first);
        if (const auto* copy = as<Copy>(stmt)) usage.plain.insert({*usage.writes.insert(copy->to).first, copy->from});
        for (const ExprId expr : exprs_of(stmt)) usage.plain.merge(reads_of(kernel_, expr));
        for (const Block* inner : blocks_of(stmt)) {
            for (const Stmt& part : *inner) add_usage(part, usage);
        }
    }

    Usage usage_of(const Stmt& stmt) const {
        Usage usage;
        add_usage(stmt, usage);
        usage.vars = usage.plain;
        for (const Total& total : usage.totals) usage.vars.insert(total.var);
        const auto* branch = as<If>(stmt);
        usage.breaks = as<Break>(stmt) != nullptr ||
                       (branch != nullptr && (breaks_out(branch->then) || breaks_out(branch->otherwise)));
        return usage;
    }

    /// The totals that can stay open from before the statement until after it.
    Totals lasting_totals(const Stmt& stmt, const VarSet& live) const {
        Usage usage = usage_of(stmt);
        std::erase_if(usage.totals, [&](const Total& total) {
            return usage.breaks || usage.plain.contains(total.var) || !live.contains(total.var);
        });
        return usage.totals;
    }

    /// Whether each turn of the loop needs more cells than the next.
    bool spreads(const Usage& loop) const {
        for (const Stage* stage : loop.stages) {
            for (const std::size_t dimension : division_.cut) {
                for (const Footprint& footprint : stage->along[dimension].footprints) {
                    const Access& access = stage->accesses[footprint.access];
                    const bool stays = footprint.kind == Footprint::Kind::Offset && footprint.cells == Span{0, 1};
                    const bool is_injection = !access.load && footprint.kind == Footprint::Kind::Fixed;
                    if (!stays && !is_injection && loop.writes.contains(access.array)) return true;
                }
            }
        }
        return false;
    }

    /// The time steps that a statement takes, if it can run with no messages; 0 if its halos do not grow with any loop.
    std::optional<std::int64_t> steps_within(const Stmt& stmt, const Totals& open, int depth) const {
        const Usage usage = usage_of(stmt);
        if (!std::ranges::all_of(usage.totals, [&](const Total& total) { return has(open, total); }))
            return std::nullopt;
        if (survey_.stage_at(stmt) != nullptr) return 0;
        const auto* loop = as<For>(stmt);
        std::int64_t steps = 0;
        for (const Block* inner : blocks_of(stmt)) {
            const auto more = steps_within(*inner, open, depth + (loop != nullptr ? 1 : 0));
            if (!more) return std::nullopt;
            steps += *more;
        }
        if (loop == nullptr) return steps;
        if (loop->range.var == resumed_) return std::nullopt;
        // An outermost loop is the runner's, so that it can pause between turns.
        if (depth == 0 && !breaks_out(loop->body) && is_long(*loop, usage)) return std::nullopt;
        if (!spreads(usage)) return steps;
        if (!is_fixed(*loop) || breaks_out(loop->body) || usage.is_wary) return std::nullopt;
        const std::int64_t turns = survey_.turns.at(loop);
        if (depth > 0 && turns <= most_rounds && steps == 0) return 0;
        steps = std::max<std::int64_t>(1, steps);
        return turns <= halo_ / steps ? std::optional(turns * steps) : std::nullopt;
    }

    std::optional<std::int64_t> steps_within(const Block& block, const Totals& open, int depth) const {
        std::int64_t steps = 0;
        for (const Stmt& stmt : block) {
            const auto more = steps_within(stmt, open, depth);
            if (!more) return std::nullopt;
            steps += *more;
        }
        return steps;
    }

    bool is_fixed(const For& loop) const {
        return integer_of(kernel_, loop.range.begin) && integer_of(kernel_, loop.range.end);
    }

    bool is_long(const For& loop, const Usage& usage) const {
        return (!is_fixed(loop) || survey_.turns.at(&loop) > most_rounds) &&
               std::ranges::any_of(usage.writes, [&](VarId var) { return survey_.is_cut(var); });
    }

    Step control(const Stmt& stmt, const VarSet& before, const VarSet& after, const VarSet& at_break,
                 const Totals& open, int depth) {
        if (const auto* branch = as<If>(stmt)) {
            return {Step::Branch{branch->condition, divide(branch->then, after, at_break, open, depth),
                                 divide(branch->otherwise, after, at_break, open, depth)},
                    after};
        }
        const auto* loop = as<For>(stmt);
        if (loop == nullptr) return {Break{}, at_break};
        const Usage usage = usage_of(stmt);
        const auto steps = steps_within(loop->body, open, depth + 1);
        if (steps && !breaks_out(loop->body) && !would_be_cut(loop->body, before)) {
            Piece piece{.loop = loop,
                        .turns = far_away,
                        .steps_per_turn = 0,
                        .writes = usage.writes,
                        .live_before = before,
                        .live_after = before};
            if (spreads(usage)) {
                piece.steps_per_turn = std::max<std::int64_t>(1, *steps);
                piece.turns = usage.is_wary ? 1 : std::max<std::int64_t>(1, halo_ / piece.steps_per_turn);
                if (is_known(loop->range.begin) && is_known(loop->range.end))
                    piece.turns = std::clamp<std::int64_t>(survey_.turns.at(loop), 1, piece.turns);
            }
            return {add(std::move(piece)), after};
        }
        return {Step::Loop{loop, divide(loop->body, before, after, open, depth + 1)}, after};
    }

    bool is_known(ExprId expr) const { return known_value(kernel_, survey_.call.arguments, expr).has_value(); }

    Step::Run add(Piece piece) {
        division_.pieces.push_back(std::move(piece));
        return {division_.pieces.size() - 1};
    }

    /// Where pieces must start, from the last, so that a rank in the middle repeats little of its neighbours' work.
    std::vector<std::size_t> find_cuts(const std::vector<const Stmt*>& stmts,
                                       const std::function<const VarSet&(std::size_t)>& live_after) const {
        std::vector<std::size_t> cuts;
        std::vector<std::pair<Demand, Needs>> middle;
        for (const std::size_t dimension : division_.cut)
            middle.emplace_back(Demand(survey_, dimension, division_.share(dimension, division_.grid[dimension] / 2)),
                                Needs{});
        for (std::size_t i = stmts.size(); i-- > 0;) {
            const Usage usage = usage_of(*stmts[i]);
            const auto is_wasteful = [&](const std::pair<Demand, Needs>& along) {
                return std::ranges::any_of(along.second, [&](const auto& need) {
                    const std::int64_t own = along.first.share().own(need.first).size();
                    return usage.writes.contains(need.first) &&
                           need.second.size() > own + own / spare_share + spare_cells;
                });
            };
            const bool ends_piece = !usage.stages.empty() && std::ranges::any_of(middle, is_wasteful);
            if (ends_piece) cuts.push_back(i + 1);
            for (auto& [demand, needs] : middle) {
                if (ends_piece || i + 1 == stmts.size()) needs = demand.own_cells(live_after(i));
                demand.pass_back(*stmts[i], needs);
            }
        }
        return cuts;
    }

    bool would_be_cut(const Block& body, const VarSet& live) const {
        std::vector<const Stmt*> stmts;
        for (const Stmt& stmt : body) stmts.push_back(&stmt);
        const std::vector<std::size_t> cuts = find_cuts(stmts, [&](std::size_t) -> const VarSet& { return live; });
        return !cuts.empty();
    }

    void flush(Run& run, Steps& steps) {
        std::vector<const Stmt*> stmts;
        for (const Waiting& waiting : run) {
            if (waiting.item.stmt != nullptr) stmts.push_back(waiting.item.stmt);
        }
        const std::vector<std::size_t> cuts =
            find_cuts(stmts, [&](std::size_t i) -> const VarSet& { return *run[i].live_after; });
        std::set<std::size_t> ends(cuts.begin(), cuts.end());
        // What a run ends by copying shares memory with its source, which a job's result cannot.
        std::size_t last = run.size();
        for (ends.insert(last); last > 0 && only_renames(run[last - 1].item);) --last;
        ends.insert(last);
        Piece piece;
        for (std::size_t i = 0; i < run.size(); ++i) {
            if (piece.items.empty()) piece.live_before = *run[i].live_before;
            if (run[i].item.stmt != nullptr) piece.writes.merge(usage_of(*run[i].item.stmt).writes);
            for (const Total& total : run[i].item.opened) piece.writes.insert(total.var);
            piece.items.push_back(std::move(run[i].item));
            if (!ends.contains(i + 1)) continue;
            piece.live_after = *run[i].live_after;
            steps.push_back({add(std::exchange(piece, {})), *run[i].live_after});
        }
        run.clear();
    }

    Division& division_;
    const Survey& survey_;
    const Kernel& kernel_;
    std::int64_t halo_;
    VarId resumed_;
};

void add_writes(const Division& division, const Steps& steps, VarSet& writes) {
    for (const Step& step : steps) {
        if (const auto* run = std::get_if<Step::Run>(&step.node))
            writes.merge(VarSet(division.pieces[run->piece].writes));
        if (const auto* loop = std::get_if<Step::Loop>(&step.node)) add_writes(division, loop->body, writes);
        if (const auto* branch = std::get_if<Step::Branch>(&step.node)) {
            add_writes(division, branch->then, writes);
            add_writes(division, branch->otherwise, writes);
        }
    }
}

void find_whole_arrays(Division& division) {
    const Kernel& kernel = division.survey->kernel();
    VarSet whole(kernel.inputs.begin(), kernel.inputs.end());
    const auto drop = [&](const VarSet& written) {
        std::erase_if(whole, [&](VarId var) { return written.contains(var); });
    };
    for (const Step& step : division.steps) {
        if (&step == &division.steps[division.earlier_steps]) drop(division.restored);
        const auto* run = std::get_if<Step::Run>(&step.node);
        if (run != nullptr) division.pieces[run->piece].starts_whole = whole;
        if (run == nullptr || division.pieces[run->piece].loop != nullptr) {
            VarSet written;
            add_writes(division, {step}, written);
            drop(written);
            continue;
        }
        for (const Piece::Item& item : division.pieces[run->piece].items) {
            if (item.stmt == nullptr) continue;
            const auto* copy = as<Copy>(*item.stmt);
            if (copy != nullptr && whole.contains(copy->from)) {
                whole.insert(copy->to);
            } else if (const auto* declare = as<Declare>(*item.stmt)) {
                whole.insert(declare->var);
            } else {
                drop(writes_of({*item.stmt}));
            }
        }
    }
}

}  // namespace

bool Piece::renames() const { return loop == nullptr && std::ranges::all_of(items, only_renames); }

Division::Division(std::shared_ptr<const Survey> surveyed, const Choice& choice,
                   const std::optional<Resumption>& resumption)
    : survey(std::move(surveyed)), grid(choice.grid) {
    if (grid.size() != survey->dimensions.size() || choice.halo < 1 || std::ranges::min(grid) < 1)
        internal_error("a grid of ranks does not match the axes of its call");
    for (std::size_t dimension = 0; dimension < grid.size(); ++dimension) {
        if (grid[dimension] > 1) cut.push_back(dimension);
    }
    VarSet results;
    for (const Result& result : survey->kernel().results) results.insert(result.var);
    Divider divider(*this, choice.halo, resumption ? resumption->counter : VarId{});
    if (resumption) {
        Remainder rest = remainder_of(*survey, *resumption, results);
        steps = divider.divide(rest.earlier, rest.kept, {}, {}, 0);
        earlier_steps = steps.size();
        std::ranges::move(divider.divide(rest.later, results, {}, {}, 0), std::back_inserter(steps));
        kept = std::move(rest.kept);
        restored = std::move(rest.restored);
    } else {
        steps = divider.divide(survey->kernel().body, results, {}, {}, 0);
    }
    find_whole_arrays(*this);
}

std::vector<std::int64_t> Division::parts_of(std::int64_t rank) const {
    std::vector<std::int64_t> parts(grid.size());
    for (std::size_t i = grid.size(); i-- > 0; rank /= grid[i]) parts[i] = rank % grid[i];
    return parts;
}

std::int64_t Division::rank_of(const std::vector<std::int64_t>& parts) const {
    std::int64_t rank = 0;
    for (std::size_t i = 0; i < grid.size(); ++i) rank = rank * grid[i] + parts[i];
    return rank;
}

Share Division::share(std::size_t dimension, std::int64_t part) const {
    return {&survey->dimensions[dimension], grid[dimension], part};
}

bool Division::is_cut(VarId var) const {
    return std::ranges::any_of(cut, [&](std::size_t i) { return survey->dimensions[i].arrays.contains(var); });
}

std::vector<Total> Division::totals_of(const Stage& stage) const {
    std::map<VarId, Total> totals;
    for (const std::size_t dimension : cut) {
        for (const auto& [var, update] : stage.along[dimension].totals)
            totals.try_emplace(var, Total{var, update}).first->second.dimensions.push_back(dimension);
    }
    std::vector<Total> all;
    for (auto& [var, total] : totals) all.push_back(std::move(total));
    return all;
}

Needs Division::needs_of(const Piece& piece, Demand& demand, Needs after) {
    demand.hold(after);
    if (piece.loop != nullptr) demand.pass_back(*piece.loop, piece.turns, after);
    for (auto item = piece.items.rbegin(); item != piece.items.rend(); ++item) {
        if (item->stmt != nullptr) demand.pass_back(*item->stmt, after);
    }
    return after;
}

bool Division::is_agreed(ExprId expr) const {
    return std::ranges::all_of(reads_of(survey->kernel(), expr), [&](VarId var) {
        return survey->kernel()[var].role == Role::Input || survey->kernel()[var].role == Role::Index;
    });
}

}  // namespace tegula::ranks
