// The real CUDA toolkit, where there is one. None of this needs a GPU.

#include <dlfcn.h>
#include <sys/auxv.h>

#include "runtime/cuda_api.h"
#include "runtime/cuda_source.h"
#include "runtime/fixture.h"

#if __has_include(<nvrtc.h>) && __has_include(<cuda.h>)
#include <cuda.h>
#include <nvrtc.h>
#define HAVE_TOOLKIT
#endif

namespace tegula::runtime {
namespace {

using testing::HasSubstr;

#ifdef HAVE_TOOLKIT
/// A type as cuda_api.h writes it: enumerations are ints, and handles point to void.
template <class T>
struct Plain {
    using Type = std::conditional_t<std::is_enum_v<T>, int, std::conditional_t<std::is_class_v<T>, void, T>>;
};
template <class T>
struct Plain<T*> {
    using Type = typename Plain<T>::Type*;
};
template <>
struct Plain<const CUDA_KERNEL_NODE_PARAMS> {
    using Type = const cuda::KernelNode;
};
template <>
struct Plain<const CUDA_MEMCPY2D> {
    using Type = const cuda::RowsCopy;
};
template <class T>
struct Plain<T* const> {
    using Type = typename Plain<T>::Type* const;
};
template <class Result, class... Parameters>
struct Plain<Result(Parameters...)> {
    using Type = typename Plain<Result>::Type(typename Plain<Parameters>::Type...);
};

TEST(CudaDeclarations, MatchTheToolkit) {
    using cuda::Address;
    using cuda::KernelNode;
    using cuda::RowsCopy;
// NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator
#define COMPARE(name, parameters) EXPECT_TRUE((std::is_same_v<Plain<decltype(name)>::Type, int parameters>)) << #name;
    TEGULA_CUDA_DRIVER_FUNCTIONS(COMPARE)
    TEGULA_CUDA_GRAPH_FUNCTIONS(COMPARE)
    TEGULA_NVRTC_FUNCTIONS(COMPARE)
#if CUDA_VERSION >= 12000
    // The names without a suffix, which every driver exports, take the first version of a node.
    EXPECT_EQ(sizeof(KernelNode), sizeof(CUDA_KERNEL_NODE_PARAMS_v1));
    EXPECT_EQ(offsetof(KernelNode, block_x), offsetof(CUDA_KERNEL_NODE_PARAMS_v1, blockDimX));
    EXPECT_EQ(offsetof(KernelNode, shared_bytes), offsetof(CUDA_KERNEL_NODE_PARAMS_v1, sharedMemBytes));
    EXPECT_EQ(offsetof(KernelNode, arguments), offsetof(CUDA_KERNEL_NODE_PARAMS_v1, kernelParams));
#endif
    EXPECT_EQ(sizeof(RowsCopy), sizeof(CUDA_MEMCPY2D));
    EXPECT_EQ(offsetof(RowsCopy, from.kind), offsetof(CUDA_MEMCPY2D, srcMemoryType));
    EXPECT_EQ(offsetof(RowsCopy, from.host), offsetof(CUDA_MEMCPY2D, srcHost));
    EXPECT_EQ(offsetof(RowsCopy, to.device), offsetof(CUDA_MEMCPY2D, dstDevice));
    EXPECT_EQ(offsetof(RowsCopy, to.pitch), offsetof(CUDA_MEMCPY2D, dstPitch));
    EXPECT_EQ(offsetof(RowsCopy, bytes), offsetof(CUDA_MEMCPY2D, WidthInBytes));
    const std::vector<std::pair<int, int>> constants = {
        {cuda::RowsEnd::Host, CU_MEMORYTYPE_HOST},
        {cuda::RowsEnd::Device, CU_MEMORYTYPE_DEVICE},
        {cuda::OutOfMemory, CUDA_ERROR_OUT_OF_MEMORY},
        {cuda::StubLibrary, CUDA_ERROR_STUB_LIBRARY},
        {cuda::NoDevice, CUDA_ERROR_NO_DEVICE},
        {cuda::MaxThreadsPerBlock, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK},
        {cuda::MaxBlocksAlongX, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X},
        {cuda::WarpSize, CU_DEVICE_ATTRIBUTE_WARP_SIZE},
        {cuda::ClockKilohertz, CU_DEVICE_ATTRIBUTE_CLOCK_RATE},
        {cuda::Multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
        {cuda::MemoryClockKilohertz, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE},
        {cuda::MemoryBusBits, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH},
        {cuda::L2Bytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE},
        {cuda::MaxThreadsPerMultiprocessor, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR},
        {cuda::CapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
        {cuda::CapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
        {cuda::SharedBytesPerMultiprocessor, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR},
        {cuda::RegistersPerMultiprocessor, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR},
        {cuda::SingleToDoubleRatio, CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO},
        {cuda::MaxSharedBytesPerBlock, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN},
        {cuda::MaxBlocksPerMultiprocessor, CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR},
        {cuda::MaxDynamicSharedBytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES}};
    for (const auto& [ours, theirs] : constants) EXPECT_EQ(ours, theirs);
}
#else
TEST(CudaDeclarations, MatchTheToolkit) { GTEST_SKIP() << "the CUDA toolkit's headers are not installed"; }
#endif

TEST(CudaDriver, ItsAbsenceIsExplained) {
    if (dlopen("libcuda.so.1", RTLD_LAZY) != nullptr) GTEST_SKIP() << "an NVIDIA driver is installed";
    EXPECT_THAT(cuda_devices().why_none, HasSubstr("no NVIDIA driver is installed"));
    EXPECT_THAT([] { open_cuda(0); }, fails_with("no NVIDIA driver is installed"));
}

class RealNvrtc : public testing::Test {
    void SetUp() override {
        if (!nvrtc_available()) GTEST_SKIP() << "NVRTC is not installed";
    }
};

TEST_F(RealNvrtc, MakesACubinAndCountsRegistersAndSpills) {
    const std::string greedy = R"(
        extern "C" __global__ void __launch_bounds__(1024, 2) greedy(float* data, long long steps) {
            float cells[48];
            for (int i = 0; i < 48; ++i) cells[i] = data[i * blockDim.x + threadIdx.x];
            for (long long t = 0; t < steps; ++t) {
                #pragma unroll
                for (int i = 0; i < 48; ++i) cells[i] *= cells[(i + 7) % 48];
            }
            for (int i = 0; i < 48; ++i) data[i * blockDim.x + threadIdx.x] = cells[i];
        })";
    const CudaBinary binary = compile_cuda(cuda_source + greedy, "sm_80");
    EXPECT_TRUE(binary.image.starts_with("\177ELF"));
    std::vector<std::string> names;
    for (const CudaBinary::Usage& usage : binary.usage) {
        names.push_back(usage.kernel);
        EXPECT_TRUE(usage.registers > 0 && usage.registers <= 32) << usage.kernel << " " << usage.registers;
        EXPECT_EQ(usage.spilled_bytes > 0, usage.kernel == "greedy") << usage.kernel;
    }
    EXPECT_THAT(names, testing::UnorderedElementsAre("reverse", "total", "diverge", "greedy"));
}

TEST_F(RealNvrtc, MakesPtxForAnArchitectureOfTheFuture) {
    EXPECT_THAT(compile_cuda(cuda_source, "sm_990").image, HasSubstr(".entry reverse"));
}

TEST_F(RealNvrtc, WorksFromAFolderThatTheLoaderDoesNotSearch) {
    if (!std::filesystem::exists("/usr/local/cuda/lib64/libnvrtc.so")) GTEST_SKIP() << "no toolkit in /usr/local/cuda";
    Dl_info loader{};
    ASSERT_NE(dladdr(reinterpret_cast<void*>(getauxval(AT_BASE)), &loader), 0);
    const Outcome outcome =
        run_program({loader.dli_fname, "--inhibit-cache", std::filesystem::canonical("/proc/self/exe"),
                     "--gtest_filter=RealNvrtc.MakesPtx*"},
                    {"LD_LIBRARY_PATH=", "TEGULA_NVRTC="});
    EXPECT_THAT(outcome.output, HasSubstr("OK ] RealNvrtc.MakesPtx"));
}

TEST_F(RealNvrtc, SaysWhyItRefuses) {
    EXPECT_THAT([] { compile_cuda("__global__ void f() { absent(); }", "sm_80"); },
                fails_with("\"absent\" is undefined"));
    EXPECT_THAT([] { compile_cuda("", "gfx90a"); }, fails_with("cannot compile for the architecture 'gfx90a'"));
    EXPECT_THAT([] { compile_cuda("", "sm_20"); }, fails_with("no longer compiles for sm_20"));
}

}  // namespace
}  // namespace tegula::runtime
