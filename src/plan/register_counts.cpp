#include "plan/register_counts.h"

#include <algorithm>
#include <numeric>

#include "plan/arithmetic.h"

namespace tegula::plan {
namespace {

constexpr double guard_operations = 3;    ///< Per cell of a member that tests where it is.
constexpr double address_operations = 3;  ///< Per load that no layer serves.
constexpr double guard_size = 16;         ///< A branch weighs on the compiler as much as this many expressions.
constexpr double call_words = 8;          ///< For the slow path of a division or a function.
constexpr double ring_early_loads = 16;   ///< The most words that a compiler loads long before their use.
constexpr double early_loads_in_loops = 64;
constexpr double early_fetches = 24;
constexpr double map_words = 4;       ///< For the addresses of several rounds, which then overlap.
constexpr double position_words = 3;  ///< And two for each cell, if a member computes with its indices.

}  // namespace

RoundCounter::RoundCounter(prepare::Program& program, const GroupCounts& counts)
    : footprints(std::make_shared<const std::vector<Footprint>>(footprints_of(program, *counts.group))),
      counts_(counts) {
    for (const Member& member : counts.group->members) {
        requests.push_back(requests_of(program, member));
        pressures_.push_back(pressure_of(program, *counts.group, member));
    }
}

const RoundCounter::RingCounts& RoundCounter::count(const Flow::Ring& ring, const Extents& patch) {
    const auto [entry, is_new] = rings_[patch].try_emplace(ring.taps);
    RingCounts& counts = entry->second;
    if (!is_new) return counts;
    std::map<std::pair<Extents, std::int64_t>, bool> only_sideways;
    for (const Column& column : columns_of(ring.taps, patch, 0)) {
        counts.held += real(column.last_age - column.first_age);
        counts.period = std::max(counts.period, static_cast<int>(column.last_age - column.first_age) + 1);
        if (column.is_own()) continue;
        ++(column.is_sideways() ? counts.sideways_fetches : counts.other_fetches);
        bool& only = only_sideways.try_emplace({column.owners_cell, column.first_age}, true).first->second;
        only = only && column.is_sideways();
    }
    for (const auto& [slot, only] : only_sideways) ++(only ? counts.sideways_offers : counts.other_offers);
    return counts;
}

RoundCounts RoundCounter::count(const Flow& flow, const Extents& patch) {
    const Group& group = *counts_.group;
    const bool marches = group.rank() > 1;
    double cells = 1;
    for (const std::int64_t extent : patch) cells *= real(extent);

    RoundCounts round{.exchanges = marches ? 1.0 : 0.0};
    std::vector<double> made(group.members.size());
    double most_fetched = 0;
    double most_held = 0;
    for (const Flow::Ring& ring : flow.rings) {
        const Layer& layer = group.layers[ring.layer];
        const RingCounts& counts = count(ring, patch);
        const double words = std::max(1, byte_size(layer.type) / 4);
        round.held_words += words * counts.held;
        if (ring.input != nullptr) round.loaded_words += words * cells;
        if (marches && ring.input == nullptr && counts.held > 0) round.newest_words += words * cells;
        round.sideways_fetches += words * counts.sideways_fetches;
        round.other_fetches += words * counts.other_fetches;
        round.sideways_offers += words * counts.sideways_offers;
        round.other_offers += words * counts.other_offers;
        if (!marches && counts.sideways_fetches > 0) ++round.exchanges;
        most_fetched = std::max(most_fetched, words * (counts.sideways_fetches + counts.other_fetches));
        if (ring.input == nullptr && ring.step == flow.depth - 1) made[*layer.member] += words * cells;
        if (counts.held > most_held && (ring.input == nullptr || flow.depth == 1)) {
            most_held = counts.held;
            round.period = counts.period;
        }
    }
    // The compiler fetches early only so much, and a pass that fetches nothing lets each cell go as it is made.
    if (most_fetched > 0)
        round.row_words = (marches ? std::min(most_fetched, early_fetches) : most_fetched) + std::ranges::max(made);
    if (most_fetched == 0 && marches)
        round.row_words = (round.loaded_words > 0 ? map_words : 0) + std::ranges::max(made) / 2;
    // A row that does not march holds its inputs, and then each step's results in their place.
    if (!marches) {
        const double results = std::accumulate(made.begin(), made.end(), 0.0);
        round.held_words = std::max(round.loaded_words, results);
    }
    double hoisted = 0;
    double positions = 0;
    for (const Pressure& pressure : pressures_) {
        if (pressure.positions) positions = position_words + 2 * cells;
        hoisted += pressure.hoisted + (marches ? (flow.depth - 1) * pressure.per_step : 0);
        round.own_words =
            std::max(round.own_words,
                     pressure.live + (pressure.calls ? call_words : 0) +
                         std::min(cells * pressure.loaded, pressure.loops ? early_loads_in_loops : ring_early_loads));
    }
    round.own_words += hoisted + positions;
    for (const Flow::Turn& turn : flow.turns) {
        const Work& work = counts_.members[turn.member].work;
        const Footprint& footprint = (*footprints)[turn.member];
        const Requests& direct = requests[turn.member];
        const double operations = work.operations + work.scalar_operations + (1 + address_operations) * direct.loads +
                                  (footprint.guarded ? guard_operations : 0);
        (footprint.narrow ? round.selections : round.operations) += cells * operations;
        round.selections += cells * footprint.selections;
        round.size += static_cast<int>(cells * (std::max<double>(work.size, std::min(operations, 4.0 * work.size)) +
                                                footprint.selections + (footprint.guarded ? guard_size : 0)));
        if (footprint.narrow) continue;
        round.double_operations += cells * work.double_operations;
        round.direct_words += cells * std::max(direct.loads, direct.loaded_bytes / 4);
    }
    return round;
}

}  // namespace tegula::plan
