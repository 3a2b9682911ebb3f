#pragma once

namespace stand_in {

/// What the host has asked of the driver so far. The library's function `stand_in_counts` gives its address.
struct Counts {
    long waits = 0;     ///< Synchronisations, and copies to the host.
    long launches = 0;  ///< Of single kernels.
    long graphs_built = 0;
    long graph_launches = 0;
    long node_updates = 0;
    long uploads_on_other_streams = 0;
};

}  // namespace stand_in
