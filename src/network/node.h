#pragma once

// How the ranks on one node share it.

#include <optional>
#include <string>
#include <vector>

#include "network/communicator.h"

namespace tegula::network {

struct Placement {
    int nodes = 1;
    int local_rank = 0;  ///< Among the ranks on this node.
    int local_ranks = 1;
    int cores = 1;             ///< This rank's share, and at least 1.
    double on_last_cache = 1;  ///< The ranks that work in each last cache that this one uses.
};

/// Where one rank may run.
struct Seat {
    std::string node;
    std::vector<int> cpus;
};

/// A core counts in equal parts for the ranks that may use it. So does a control group's `quota` of cores.
/// `cache_cpus` share the last cache with the rank's first; if they are unknown, it has that to itself.
Placement place(const std::vector<Seat>& seats, int rank, std::optional<double> quota,
                const std::vector<int>& cache_cpus = {});

/// All ranks call it together.
Placement find_placement(Communicator& communicator);

}  // namespace tegula::network
