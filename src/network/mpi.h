#pragma once

// MPI, through a plug-in that is loaded only when it is asked for.

#include <memory>

#include "network/communicator.h"

namespace tegula::network {

/// Starts MPI, and gives the communicator of all ranks. Throws an Error if there is no plug-in, or it does not load.
std::unique_ptr<Communicator> start_mpi();

/// All ranks call it, once their communicators are gone.
void finish_mpi();

/// Keeps this rank from reporting an abort, its own or another's. False if this MPI has no such switch.
bool silence_mpi();

/// Ends all ranks with `status`. If all were silenced, the launcher says nothing.
void abort_mpi(int status);

/// A copy of a communicator of the caller's, who has started MPI. It is named as in Fortran, by MPI_Comm_c2f or by
/// mpi4py's `py2f`. All its ranks call this together.
std::unique_ptr<Communicator> adopt_mpi(int fortran_handle);

}  // namespace tegula::network
