// Preloaded into a rank, this holds up each message for $DELAY_MICROSECONDS before it is sent. With $MESSAGE_LOG, it
// also appends each one's tag and bytes to the file of that name and the rank's number.

#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <mpi.h>

#include <chrono>
#include <cstdlib>
#include <fstream>
#include <string>

namespace {

std::ofstream open_log() {
    const char* name = std::getenv("MESSAGE_LOG");
    int rank = 0;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return name != nullptr ? std::ofstream(name + std::to_string(rank), std::ios::app) : std::ofstream();
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming,readability-inconsistent-declaration-parameter-name): it is MPI's
extern "C" int MPI_Isend(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm communicator,
                         MPI_Request* request) {
    static const char* const setting = std::getenv("DELAY_MICROSECONDS");
    static const std::chrono::microseconds delay(setting != nullptr ? std::strtol(setting, nullptr, 10) : 0);
    static std::ofstream log = open_log();
    if (log.is_open()) log << tag << ' ' << count << '\n';
    // A sleep would last longer than it was asked to.
    for (const auto end = std::chrono::steady_clock::now() + delay; std::chrono::steady_clock::now() < end;) continue;
    return PMPI_Isend(data, count, type, to, tag, communicator, request);
}
