#pragma once

// The little that Tegula asks of MPI, in types that are the same for every implementation of it.

#include <cstdint>

namespace tegula::network::mpi {

/// A communicator, a request or a file.
using Handle = std::uint64_t;
/// 0, or one of MPI's error codes.
using Status = int;

constexpr int any_rank = -1;

enum class Progress : std::uint8_t { UnderWay, Done, Cancelled };

struct Plugin {
    /// Starts MPI, and gives the communicator of all ranks.
    Status (*start)(Handle* world);
    void (*finish)();
    /// Keeps this rank from reporting an abort, its own or another's. False if this MPI has no such switch.
    bool (*silence)();
    /// Ends all ranks with `status`.
    void (*abort_all)(int status);
    /// Whether MPI has been started and not finished.
    bool (*is_running)();
    Handle (*from_fortran)(int communicator);
    /// Fills 512 bytes at most.
    void (*describe)(Status status, char* text);

    /// The copy returns its errors.
    Status (*duplicate)(Handle communicator, Handle* copy, int* rank, int* size);
    void (*release)(Handle communicator);
    Status (*send)(Handle communicator, int to, int tag, const void* data, int bytes, Handle* request);
    Status (*receive)(Handle communicator, int from, int tag, void* data, int bytes, Handle* request);
    /// The request is gone once it is not under way.
    Status (*test)(Handle request, Progress* progress);
    Status (*cancel)(Handle request);
    /// Describes a message that no receive has matched; `from` is any_rank if there is none.
    Status (*probe)(Handle communicator, int* from, int* tag, int* bytes);
    Status (*sum)(Handle communicator, std::int64_t* value);

    /// For this rank alone. The file must exist.
    Status (*open)(const char* path, bool writes, Handle* file);
    Status (*read_at)(Handle file, std::int64_t position, void* data, int bytes, int* done);
    Status (*write_at)(Handle file, std::int64_t position, const void* data, int bytes, int* done);
    Status (*sync)(Handle file);
    Status (*close)(Handle file);
};

/// The plug-in's one symbol, a Plugin. Its number changes whenever the table does.
constexpr const char* plugin_symbol = "tegula_mpi_1";

}  // namespace tegula::network::mpi
