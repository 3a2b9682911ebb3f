#pragma once

// The choice of a process grid and a halo depth. It needs no MPI and no data.

#include "cluster/cost.h"
#include "driver/driver.h"

namespace tegula::cluster {

struct Estimate {
    ranks::Choice choice;
    Cost cost;
    std::int64_t bytes = 0;  ///< Of one rank's parts, with their halos.
    /// The call in which a rank spends most of its time; null if there is none.
    std::shared_ptr<const ir::Call> main_call;
};

struct Cut {
    std::vector<Estimate> estimates;  ///< The chosen one, and then the others that were costed, best first.
    std::vector<plan::DroppedPin> dropped_pins;

    const Estimate& chosen() const { return estimates.front(); }
};

/// The cheapest cut between `count` ranks that the model finds within the pins. Each rank is one `device`.
Cut choose_cut(const ranks::Split& split, std::int64_t count, const device::Device& device, const network::Link& link,
               const plan::Schedule& pins);

/// Such as "ranks=2x2 halo=8 overlap=off".
std::string schedule_of(const ranks::Choice& choice);

/// The options for the plans within a rank: without the pins of the cut.
driver::Options within_rank(driver::Options options);

/// The description that a rank plans for. The interpreter is taken for the CPU.
device::Device device_of_rank(const driver::Options& options);

/// What `explain` tells of a cut.
struct Forecast {
    std::int64_t count = 0;
    std::vector<ranks::Axis> axes;
    network::Link link;
    Cut cut;
    double one_rank_seconds = 0;
    /// The plan of the cut's main call, with the whole call's time, schedule, candidates and dropped pins.
    plan::Report report;

    /// The time on one rank, over that on all times their number.
    double efficiency() const;
};

/// The same report for a cut that is already chosen.
plan::Report report_of(const Cut& cut, const driver::Options& options);

/// Throws an Error that names the statement, if the call cannot be split.
Forecast forecast(const ir::Call& call, std::int64_t count, const network::Link& link, const driver::Options& options);

}  // namespace tegula::cluster
