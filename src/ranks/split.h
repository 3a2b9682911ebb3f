#pragma once

// A call, cut between ranks. Nothing here needs data, a device or a network.

#include <memory>
#include <string>
#include <vector>

#include "ir/call.h"

namespace tegula::ranks {

/// An axis along which the call can be cut.
struct Axis {
    std::string name;         ///< Of the size, such as "H", or else of an index.
    std::int64_t extent = 0;  ///< Of its longest array.
    std::int64_t reach = 0;   ///< The cells by which a halo grows, on its deeper side, for each time step.
};

struct Choice {
    /// The parts along each Axis. Their product is the number of ranks, and the last axis varies fastest with the rank.
    std::vector<std::int64_t> grid;
    /// The time steps between exchanges. A loop that joins totals or can break exchanges at every step all the same.
    std::int64_t halo = 1;
    /// Whether a rank first works out the cells that others wait for, so that they travel while it does the rest. It
    /// then computes those cells, and all that they depend on, twice.
    bool overlaps = false;
};

/// Something that a rank does, in this order: it exchanges halos, joins totals, and runs `call`.
struct Phase {
    double runs = 1;  ///< A loop that can break counts as a plan's does.

    std::int64_t messages = 0;       ///< One to each neighbour, all at once. As many arrive.
    std::int64_t message_bytes = 0;  ///< In all of those. Each is copied once before it is sent, and once after.
    /// The messages travel while `call` runs, rather than before it.
    bool overlapped = false;

    /// Messages that join totals or agree on a branch, one after another, and the bytes of each.
    std::int64_t join_rounds = 0;
    std::int64_t join_bytes = 0;

    std::int64_t copied_bytes = 0;  ///< Within the rank, for the call's arguments.
    /// For `driver::explain`; null if there is none, or it only sets a few scalars.
    std::shared_ptr<const ir::Call> call;
};

struct Workload {
    std::vector<Phase> phases;
    std::int64_t bytes = 0;  ///< Of the rank's parts of the parameters and results, with their halos.
};

struct Survey;

class Split {
public:
    /// Throws an Error that names the statement, if no axis can be cut. The call's arrays need no data.
    explicit Split(const ir::Call& call);

    /// The outermost first: from one to three.
    const std::vector<Axis>& axes() const { return axes_; }
    /// The most time steps that any loop could take between two exchanges; 1 if a deeper halo would change nothing.
    std::int64_t deepest_halo() const { return deepest_halo_; }

    /// What a rank in the middle of the grid does. It takes no longer for many ranks than for a few.
    Workload workload(const Choice& choice) const;

    const std::shared_ptr<const Survey>& survey() const { return survey_; }

private:
    std::shared_ptr<const Survey> survey_;
    std::vector<Axis> axes_;
    std::int64_t deepest_halo_ = 1;
};

}  // namespace tegula::ranks
