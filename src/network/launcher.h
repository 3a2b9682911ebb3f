#pragma once

// What a launcher such as mpirun or srun tells a process before MPI starts.

#include <optional>

namespace tegula::network {

struct Launch {
    int rank = 0;
    int size = 0;  ///< 0 if only MPI knows.
};

/// Nothing if no launcher started this process, or TEGULA_MPI is "off".
std::optional<Launch> find_launch();

/// Whether Open MPI's launcher is this process's parent, with no script between that would go on after it.
bool is_launchers_child();

/// Open MPI binds each rank to one core or one socket unless it is told how to bind, which may leave most of a node
/// idle. This replaces such a binding with the rank's share of all the launcher's cores. Call it before threads start.
void widen_default_binding();

}  // namespace tegula::network
