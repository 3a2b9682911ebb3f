#include "ranks/split.h"

#include <algorithm>

#include "ranks/join.h"
#include "ranks/local.h"

namespace tegula::ranks {
namespace {

using namespace ir;

/// Follows a division's steps as one rank would, and notes what each costs.
class Accountant {
public:
    Accountant(const Layout& layout, bool overlaps)
        : layout_(layout), division_(layout.division()), survey_(*division_.survey), overlaps_(overlaps) {}

    /// In a loop, only the halos of what is `changing` are filled more than once.
    void follow(const Steps& steps, double runs, const VarSet* changing) {
        for (const Step& step : steps) {
            if (const auto* run = std::get_if<Step::Run>(&step.node)) add_piece(run->piece, runs, changing);
            if (const auto* join = std::get_if<Step::Join>(&step.node)) add_join(join->totals, runs);
            if (const auto* loop = std::get_if<Step::Loop>(&step.node)) {
                const VarSet written = writes_of(loop->loop->body);
                follow(loop->body, runs * static_cast<double>(survey_.turns.at(loop->loop)), &written);
            }
            if (const auto* branch = std::get_if<Step::Branch>(&step.node)) {
                if (!division_.is_agreed(branch->condition))
                    phases.push_back({.runs = runs, .join_rounds = join_rounds(ranks(division_.cut)), .join_bytes = 1});
                const auto known = known_value(survey_.kernel(), survey_.call.arguments, branch->condition);
                const double taken = known ? known->as_double() : 0.5;
                follow(branch->then, runs * taken, changing);
                follow(branch->otherwise, runs * (1 - taken), changing);
            }
        }
    }

    std::vector<Phase> phases;

private:
    std::int64_t ranks(const std::vector<std::size_t>& dimensions) const {
        std::int64_t count = 1;
        for (const std::size_t dimension : dimensions) count *= division_.grid[dimension];
        return count;
    }

    void add_join(const std::vector<Total>& totals, double runs) {
        Phase phase{.runs = runs};
        for (const Total& total : totals) {
            phase.join_rounds = std::max(phase.join_rounds, join_rounds(ranks(total.dimensions)));
            phase.join_bytes += layout_.bytes_of(total.var, layout_.window(total.var));
        }
        if (runs > 0) phases.push_back(phase);
    }

    static std::shared_ptr<const Call> worth_planning(LocalCall local) {
        return local.has_arrays ? std::make_shared<Call>(std::move(local.call)) : nullptr;
    }

    /// The messages for those arrays that `is_sent` picks.
    Phase exchange(std::size_t piece, const std::function<bool(VarId)>& is_sent) const {
        Phase phase;
        for (const Letter& letter : layout_.arrivals(piece)) {
            const std::int64_t before = phase.message_bytes;
            for (const auto& [array, region] : letter.regions)
                phase.message_bytes += is_sent(array) ? layout_.bytes_of(array, region) : 0;
            phase.messages += phase.message_bytes > before ? 1 : 0;
        }
        return phase;
    }

    void add_piece(std::size_t number, double runs, const VarSet* changing) {
        const Piece& piece = division_.pieces[number];
        if (piece.renames() || runs <= 0) return;
        std::map<std::int64_t, std::shared_ptr<const Call>> calls;
        const auto add = [&](Phase phase, std::int64_t times, std::int64_t turns) {
            if (times <= 0) return;
            if (!calls.contains(turns))
                calls[turns] = worth_planning(local_call(layout_, piece, turns, piece.live_after));
            phase.runs = runs * static_cast<double>(times);
            phase.call = calls.at(turns);
            phases.push_back(std::move(phase));
        };
        const Phase first = exchange(number, [&](VarId array) {
            return changing != nullptr ? changing->contains(array) : !piece.starts_whole.contains(array);
        });
        if (piece.loop == nullptr) return add(first, 1, 0);
        const std::int64_t turns = survey_.turns.at(piece.loop);
        if (turns <= piece.turns) return add(first, turns > 0 ? 1 : 0, turns);

        Phase later = exchange(number, [&](VarId array) { return piece.writes.contains(array); });
        const std::int64_t later_chunks = (turns - 1) / piece.turns;
        const std::int64_t last_turns = turns - later_chunks * piece.turns;
        if (overlaps_ && later.messages > 0) {
            // The first exchange has nothing to hide behind, and the last chunk has none beside it.
            add(first, 1, last_turns);
            add_edges(number, runs * static_cast<double>(later_chunks));
            later.overlapped = true;
            return add(later, later_chunks, piece.turns);
        }
        add(first, 1, piece.turns);
        add(later, later_chunks - 1, piece.turns);
        add(later, 1, last_turns);
    }

    void add_edges(std::size_t number, double runs) {
        const Piece& piece = division_.pieces[number];
        for (const auto& letters : by_dimension(layout_.departures(number, false), piece.writes)) {
            const Layout edge(layout_, number, letters);
            LocalCall local = local_call(edge, piece, piece.turns, arrays_in(letters));
            Phase phase{.runs = runs};
            for (const auto& [var, name] : local.arguments) {
                if (piece.writes.contains(var)) phase.copied_bytes += edge.bytes_of(var, edge.window(var));
            }
            phase.call = worth_planning(std::move(local));
            phases.push_back(std::move(phase));
        }
    }

    const Layout& layout_;
    const Division& division_;
    const Survey& survey_;
    bool overlaps_;
};

/// How far the halo of one turn reaches from a single cell in the middle of the dimension.
std::int64_t reach_of(const Division& division, const Piece& piece, std::size_t dimension, std::int64_t extent) {
    const Survey& survey = *division.survey;
    Demand demand(survey, dimension, {&survey.dimensions[dimension], std::max<std::int64_t>(1, extent), extent / 2});
    const Needs own = demand.own_cells(piece.live_after);
    Needs needs = own;
    demand.pass_back(*piece.loop, 1, needs);
    std::int64_t reach = 0;
    for (const auto& [array, cells] : own) {
        if (cells.empty() || !piece.writes.contains(array)) continue;
        // Cells far away are fixed ones, which no halo grows towards.
        const Span cell = cells.hull();
        const std::int64_t around = extent / 4 + 8;
        const Span halo = (needs[array] & Span{cell.begin - around, cell.end + around}).hull();
        reach = std::max({reach, cell.begin - halo.begin, halo.end - cell.end});
    }
    return reach;
}

}  // namespace

Split::Split(const Call& call) : survey_(survey_of(call)) {
    const Division division(survey_, {std::vector<std::int64_t>(survey_->dimensions.size(), 2)});
    for (const Dimension& dimension : survey_->dimensions) {
        Axis& axis = axes_.emplace_back(Axis{dimension.name});
        for (const Span level : dimension.levels) axis.extent = std::max(axis.extent, level.size());
        for (const Piece& piece : division.pieces) {
            if (piece.loop == nullptr || piece.steps_per_turn == 0) continue;
            axis.reach = std::max(axis.reach, reach_of(division, piece, axes_.size() - 1, axis.extent));
            const prepare::Wide steps = prepare::Wide{survey_->turns.at(piece.loop)} * piece.steps_per_turn;
            deepest_halo_ = static_cast<std::int64_t>(std::clamp<prepare::Wide>(steps, deepest_halo_, far_away));
        }
    }
}

Workload Split::workload(const Choice& choice) const {
    const Division division(survey_, choice);
    std::vector<std::int64_t> middle = choice.grid;
    for (std::int64_t& part : middle) part /= 2;
    const Layout layout(division, division.rank_of(middle));
    Accountant accountant(layout, choice.overlaps);
    accountant.follow(division.steps, 1, nullptr);
    Workload workload{std::move(accountant.phases)};
    std::vector<VarId> held = survey_->kernel().inputs;
    for (const Result& result : survey_->kernel().results) held.push_back(result.var);
    std::erase_if(held, [&](VarId var) { return survey_->kernel()[var].shape.empty(); });
    for (const VarId var : held) workload.bytes += layout.bytes_of(var, layout.window(var));
    return workload;
}

}  // namespace tegula::ranks
