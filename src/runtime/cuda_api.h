#pragma once

// The parts of the CUDA driver API and of NVRTC that Tegula calls, declared here so that building needs no toolkit.
// Enumerations are ints and handles are pointers. A test holds these declarations against the toolkit's headers.

#include <cstddef>

namespace tegula::runtime::cuda {

using Address = unsigned long long;

enum Status : int {
    Success = 0,
    OutOfMemory = 2,
    StubLibrary = 34,
    NoDevice = 100,
};

enum Attribute : int {
    MaxThreadsPerBlock = 1,
    MaxBlocksAlongX = 5,
    WarpSize = 10,
    ClockKilohertz = 13,
    Multiprocessors = 16,
    MemoryClockKilohertz = 36,
    MemoryBusBits = 37,
    L2Bytes = 38,
    MaxThreadsPerMultiprocessor = 39,
    CapabilityMajor = 75,
    CapabilityMinor = 76,
    SharedBytesPerMultiprocessor = 81,
    RegistersPerMultiprocessor = 82,
    SingleToDoubleRatio = 87,
    MaxSharedBytesPerBlock = 97,  ///< For a kernel that opts in.
    MaxBlocksPerMultiprocessor = 106,
};

enum FunctionAttribute : int { MaxDynamicSharedBytes = 8 };

/// CUDA_KERNEL_NODE_PARAMS_v1.
struct KernelNode {
    void* function;
    unsigned grid_x, grid_y, grid_z;
    unsigned block_x, block_y, block_z;
    unsigned shared_bytes;
    void** arguments;
    void** extra;
};

/// One end of a CUDA_MEMCPY2D.
struct RowsEnd {
    enum Kind : int { Host = 1, Device = 2 };
    std::size_t first_byte, first_row;
    Kind kind;
    void* host;
    Address device;
    void* array;
    std::size_t pitch;
};

/// CUDA_MEMCPY2D_v2.
struct RowsCopy {
    RowsEnd from, to;
    std::size_t bytes, count;
};

// Each is X(exported symbol, parameters), and returns a status.

#define TEGULA_CUDA_DRIVER_FUNCTIONS(X)                                                                       \
    X(cuInit, (unsigned flags))                                                                               \
    X(cuDriverGetVersion, (int* version))                                                                     \
    X(cuGetErrorString, (int status, const char** text))                                                      \
    X(cuDeviceGetCount, (int* count))                                                                         \
    X(cuDeviceGet, (int* device, int number))                                                                 \
    X(cuDeviceGetName, (char* name, int length, int device))                                                  \
    X(cuDeviceGetAttribute, (int* value, int attribute, int device))                                          \
    X(cuDeviceTotalMem_v2, (std::size_t * bytes, int device))                                                 \
    X(cuDevicePrimaryCtxRetain, (void** context, int device))                                                 \
    X(cuDevicePrimaryCtxRelease_v2, (int device))                                                             \
    X(cuCtxGetCurrent, (void** context))                                                                      \
    X(cuCtxSetCurrent, (void* context))                                                                       \
    X(cuCtxSynchronize, ())                                                                                   \
    X(cuMemGetInfo_v2, (std::size_t * free, std::size_t * total))                                             \
    X(cuMemAlloc_v2, (Address * address, std::size_t bytes))                                                  \
    X(cuMemFree_v2, (Address address))                                                                        \
    X(cuMemcpyHtoD_v2, (Address to, const void* from, std::size_t bytes))                                     \
    X(cuMemcpyDtoH_v2, (void* to, Address from, std::size_t bytes))                                           \
    X(cuMemcpyDtoD_v2, (Address to, Address from, std::size_t bytes))                                         \
    X(cuMemcpy2DUnaligned_v2, (const RowsCopy* copy))                                                         \
    X(cuMemcpyHtoDAsync_v2, (Address to, const void* from, std::size_t bytes, void* stream))                  \
    X(cuStreamCreate, (void** stream, unsigned flags))                                                        \
    X(cuStreamSynchronize, (void* stream))                                                                    \
    X(cuStreamDestroy_v2, (void* stream))                                                                     \
    X(cuMemsetD8_v2, (Address to, unsigned char value, std::size_t bytes))                                    \
    X(cuModuleLoadData, (void** module, const void* image))                                                   \
    X(cuModuleUnload, (void* module))                                                                         \
    X(cuModuleGetFunction, (void** function, void* module, const char* name))                                 \
    X(cuModuleGetGlobal_v2, (Address * address, std::size_t * bytes, void* module, const char* name))         \
    X(cuFuncSetAttribute, (void* function, int attribute, int value))                                         \
    X(cuLaunchKernel,                                                                                         \
      (void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y, \
       unsigned block_z, unsigned shared_bytes, void* stream, void** arguments, void** extra))

// A driver before 11.4 lacks some of these.
#define TEGULA_CUDA_GRAPH_FUNCTIONS(X)                                                             \
    X(cuGraphCreate, (void** graph, unsigned flags))                                               \
    X(cuGraphDestroy, (void* graph))                                                               \
    X(cuGraphAddKernelNode,                                                                        \
      (void** node, void* graph, void* const* after, std::size_t count, const KernelNode* kernel)) \
    X(cuGraphInstantiateWithFlags, (void** executable, void* graph, unsigned long long flags))     \
    X(cuGraphExecKernelNodeSetParams, (void* executable, void* node, const KernelNode* kernel))    \
    X(cuGraphLaunch, (void* executable, void* stream))                                             \
    X(cuGraphExecDestroy, (void* executable))

#define TEGULA_NVRTC_FUNCTIONS(X)                                                             \
    X(nvrtcVersion, (int* major, int* minor))                                                 \
    X(nvrtcGetNumSupportedArchs, (int* count))                                                \
    X(nvrtcGetSupportedArchs, (int* architectures))                                           \
    X(nvrtcCreateProgram, (void** program, const char* source, const char* name, int headers, \
                           const char* const* header_texts, const char* const* header_names)) \
    X(nvrtcDestroyProgram, (void** program))                                                  \
    X(nvrtcCompileProgram, (void* program, int count, const char* const* options))            \
    X(nvrtcGetProgramLogSize, (void* program, std::size_t* bytes))                            \
    X(nvrtcGetProgramLog, (void* program, char* log))                                         \
    X(nvrtcGetCUBINSize, (void* program, std::size_t* bytes))                                 \
    X(nvrtcGetCUBIN, (void* program, char* image))                                            \
    X(nvrtcGetPTXSize, (void* program, std::size_t* bytes))                                   \
    X(nvrtcGetPTX, (void* program, char* text))

// NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator
#define TEGULA_DECLARE_POINTER(name, parameters) int(*name) parameters = nullptr;
struct DriverApi {
    TEGULA_CUDA_DRIVER_FUNCTIONS(TEGULA_DECLARE_POINTER)
    bool has_graphs = true;
    TEGULA_CUDA_GRAPH_FUNCTIONS(TEGULA_DECLARE_POINTER)
};
struct NvrtcApi {
    TEGULA_NVRTC_FUNCTIONS(TEGULA_DECLARE_POINTER)
};
#undef TEGULA_DECLARE_POINTER

}  // namespace tegula::runtime::cuda
