// It needs nothing else of Tegula's, so any MPI can build it: mpicxx -std=c++17 -shared -fPIC plugin.cpp -o
// tegula-mpi.so

#include "plugin.h"

#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <dlfcn.h>
#include <mpi.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <type_traits>

namespace tegula::network::mpi {
namespace {

// MPI's handles are pointers in some implementations, and integers in others.

template <class Native>
Handle wrap(Native native) {
    if constexpr (std::is_pointer_v<Native>) {
        return reinterpret_cast<std::uintptr_t>(native);
    } else {
        return static_cast<Handle>(native);
    }
}

template <class Native>
Native unwrap(Handle handle) {
    if constexpr (std::is_pointer_v<Native>) {
        return reinterpret_cast<Native>(static_cast<std::uintptr_t>(handle));  // NOLINT(performance-no-int-to-ptr)
    } else {
        return static_cast<Native>(handle);
    }
}

Status start(Handle* world) {
    // Open MPI's shared file pointers, which are not used here, leave lock files beside the data if a run is killed.
    // This kind does nothing until a file asks for it.
    setenv("OMPI_MCA_sharedfp", "individual", 0);
    // It warns of any child process, but the compiler's is spawned without a copy of this one's memory.
    setenv("OMPI_MCA_mpi_warn_on_fork", "0", 0);
    int provided = 0;
    *world = wrap(MPI_COMM_WORLD);
    return MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
}

void finish() { MPI_Finalize(); }

bool silence() {
    // Open MPI 4 follows any status but 0 with two banners and a pause, except after an abort under this switch.
    auto* quiet = static_cast<bool*>(dlsym(RTLD_DEFAULT, "orte_execute_quiet"));
    if (quiet != nullptr) *quiet = true;
    return quiet != nullptr;
}

void abort_all(int status) { MPI_Abort(MPI_COMM_WORLD, status); }

bool is_running() {
    int started = 0;
    int finished = 0;
    MPI_Initialized(&started);
    MPI_Finalized(&finished);
    return started != 0 && finished == 0;
}

Handle from_fortran(int communicator) { return wrap(MPI_Comm_f2c(communicator)); }

void describe(Status status, char* text) {
    constexpr int room = 512;
    std::array<char, MPI_MAX_ERROR_STRING> whole{};
    int length = 0;
    MPI_Error_string(status, whole.data(), &length);
    std::snprintf(text, room, "%.*s", room - 1, whole.data());
}

Status duplicate(Handle communicator, Handle* copy, int* rank, int* size) {
    MPI_Comm made = MPI_COMM_NULL;
    if (const Status status = MPI_Comm_dup(unwrap<MPI_Comm>(communicator), &made)) return status;
    MPI_Comm_set_errhandler(made, MPI_ERRORS_RETURN);
    MPI_Comm_rank(made, rank);
    *copy = wrap(made);
    return MPI_Comm_size(made, size);
}

void release(Handle communicator) {
    auto native = unwrap<MPI_Comm>(communicator);
    MPI_Comm_free(&native);
}

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): the caller tests each request.
Status send(Handle communicator, int to, int tag, const void* data, int bytes, Handle* request) {
    MPI_Request made = MPI_REQUEST_NULL;
    const Status status = MPI_Isend(data, bytes, MPI_BYTE, to, tag, unwrap<MPI_Comm>(communicator), &made);
    *request = wrap(made);
    return status;
}

Status receive(Handle communicator, int from, int tag, void* data, int bytes, Handle* request) {
    MPI_Request made = MPI_REQUEST_NULL;
    const Status status = MPI_Irecv(data, bytes, MPI_BYTE, from == any_rank ? MPI_ANY_SOURCE : from, tag,
                                    unwrap<MPI_Comm>(communicator), &made);
    *request = wrap(made);
    return status;
}
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

Status test(Handle request, Progress* progress) {
    auto native = unwrap<MPI_Request>(request);
    MPI_Status outcome{};
    int over = 0;
    int cancelled = 0;
    const Status status = MPI_Test(&native, &over, &outcome);
    if (over != 0) MPI_Test_cancelled(&outcome, &cancelled);
    *progress = over == 0 ? Progress::UnderWay : cancelled != 0 ? Progress::Cancelled : Progress::Done;
    return status;
}

Status cancel(Handle request) {
    auto native = unwrap<MPI_Request>(request);
    return MPI_Cancel(&native);
}

Status probe(Handle communicator, int* from, int* tag, int* bytes) {
    MPI_Status message{};
    int found = 0;
    const Status status = MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, unwrap<MPI_Comm>(communicator), &found, &message);
    *from = found != 0 ? message.MPI_SOURCE : any_rank;
    *tag = message.MPI_TAG;
    return found != 0 ? MPI_Get_count(&message, MPI_BYTE, bytes) : status;
}

Status sum(Handle communicator, std::int64_t* value) {
    return MPI_Allreduce(MPI_IN_PLACE, value, 1, MPI_INT64_T, MPI_SUM, unwrap<MPI_Comm>(communicator));
}

Status open(const char* path, bool writes, Handle* file) {
    MPI_File made = MPI_FILE_NULL;
    const Status status =
        MPI_File_open(MPI_COMM_SELF, path, writes ? MPI_MODE_WRONLY : MPI_MODE_RDONLY, MPI_INFO_NULL, &made);
    *file = wrap(made);
    return status;
}

Status read_at(Handle file, std::int64_t position, void* data, int bytes, int* done) {
    MPI_Status outcome{};
    const Status status = MPI_File_read_at(unwrap<MPI_File>(file), position, data, bytes, MPI_BYTE, &outcome);
    return status != MPI_SUCCESS ? status : MPI_Get_count(&outcome, MPI_BYTE, done);
}

Status write_at(Handle file, std::int64_t position, const void* data, int bytes, int* done) {
    MPI_Status outcome{};
    const Status status = MPI_File_write_at(unwrap<MPI_File>(file), position, data, bytes, MPI_BYTE, &outcome);
    return status != MPI_SUCCESS ? status : MPI_Get_count(&outcome, MPI_BYTE, done);
}

Status sync(Handle file) { return MPI_File_sync(unwrap<MPI_File>(file)); }

Status close(Handle file) {
    auto native = unwrap<MPI_File>(file);
    return MPI_File_close(&native);
}

}  // namespace

extern "C" const Plugin tegula_mpi_1 = {start,     finish,  silence, abort_all, is_running, from_fortran, describe,
                                        duplicate, release, send,    receive,   test,       cancel,       probe,
                                        sum,       open,    read_at, write_at,  sync,       close};

}  // namespace tegula::network::mpi
