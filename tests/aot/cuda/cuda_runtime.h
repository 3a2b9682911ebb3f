// As much of the CUDA runtime as generated files use, for a host compiler. The device's memory is the host's, and all
// work is done at once, by the stand-in's blocks.
#pragma once

#include <stdlib.h>
#include <string.h>

// clang-format off
#include "../../cuda/stand_in/machine.h"
#include "../../cuda/stand_in/shim.cuh"
// clang-format on

extern "C" bool stand_in_run_block(stand_in::Machine& machine, void (*entry)(void**), void** arguments);

enum cudaError_t { cudaSuccess, cudaErrorInvalidValue, cudaErrorMemoryAllocation, cudaErrorLaunchFailure };
enum cudaMemcpyKind { cudaMemcpyDeviceToDevice, cudaMemcpyDefault };
enum { cudaEventDisableTiming, cudaFuncAttributeMaxDynamicSharedMemorySize };
using cudaEvent_t = struct CUevent_st*;
using cudaStream_t = struct CUstream_st*;

struct dim3 : stand_in::Index {
    dim3(unsigned x, unsigned y = 1) : Index{x, y, 1} {}
};

inline cudaError_t cudaGetDevice(int* device) { return *device = 0, cudaSuccess; }
inline cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, int) {
    return *event = (cudaEvent_t)event, cudaSuccess;
}
inline cudaError_t cudaEventRecord(cudaEvent_t, cudaStream_t) { return cudaSuccess; }
inline cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, int) { return cudaSuccess; }
inline cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }
inline cudaError_t cudaFree(void* memory) { return free(memory), cudaSuccess; }

inline cudaError_t cudaMalloc(void** memory, size_t bytes) {
    if (bytes > 1 << 30 || posix_memalign(memory, 256, bytes) != 0) return cudaErrorMemoryAllocation;
    return memset(*memory, 0xCD, bytes), cudaSuccess;
}

inline cudaError_t cudaMemsetAsync(void* memory, int value, size_t bytes, cudaStream_t) {
    return memset(memory, value, bytes), cudaSuccess;
}

inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind, cudaStream_t) {
    const bool overlaps = (char*)to < (const char*)from + bytes && (const char*)from < (char*)to + bytes;
    return overlaps ? cudaErrorInvalidValue : (memcpy(to, from, bytes), cudaSuccess);
}

inline cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t bytes, size_t offset,
                                           cudaMemcpyKind kind, cudaStream_t stream) {
    return cudaMemcpyAsync((char*)symbol + offset, from, bytes, kind, stream);
}

namespace stand_in {

/// What the latest kernel to ask may use.
static const void* privileged = nullptr;
static size_t privileged_bytes = 0;

}  // namespace stand_in

template <class Kernel>
cudaError_t cudaFuncSetAttribute(Kernel* kernel, int, int bytes) {
    stand_in::privileged = (const void*)kernel;
    stand_in::privileged_bytes = bytes;
    return stand_in::privileged_bytes <= stand_in::max_shared_bytes ? cudaSuccess : cudaErrorInvalidValue;
}

template <class Kernel>
cudaError_t cudaLaunchKernel(Kernel* kernel, dim3 grid, dim3 block, void** arguments, size_t shared_bytes,
                             cudaStream_t) {
    const size_t allowed = stand_in::privileged == (const void*)kernel ? stand_in::privileged_bytes : 48 << 10;
    if (grid.x == 0 || block.x * block.y > 1024 || shared_bytes > allowed) return cudaErrorInvalidValue;
    static Kernel* running;
    running = kernel;
    stand_in_machine.grid_size = grid;
    stand_in_machine.block_size = block;
    for (unsigned number = 0; number < grid.x; ++number) {
        stand_in_machine.block = {number, 0, 0};
        memset(scratch, 0xCD, shared_bytes);
        if (!stand_in_run_block(
                stand_in_machine, [](void** all) { stand_in::call(running, all); }, arguments))
            return cudaErrorLaunchFailure;
    }
    return cudaSuccess;
}
