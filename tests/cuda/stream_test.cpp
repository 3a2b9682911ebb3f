// Streams on CUDA.

#include "stream/stream.h"

#include "cuda/calls.h"

namespace tegula::driver {
namespace {

using CudaStreams = runtime::Sandbox;

TEST_F(CudaStreams, UploadTheNextWindowBesideTheKernels) {
    const auto bind = [](std::int64_t length) {
        return call_of(R"(kernel k(x: f32[N], taps: f32[K]) -> (y: f32[N], peak: f32) {
            border nearest on x
            y[n: N] = sum[k: K](taps[k] * x[n - k + 2])
            peak = max[n: N](y[n]) })",
                       "K=9 N=" + std::to_string(length));
    };
    const ir::Call whole = bind(1003);
    stream::Stream stream({"N", bind, 1003}, 100, options_for(Target::Cuda));
    void* library = dlopen("libcuda.so.1", RTLD_NOW);
    stand_in::Counts& counts = *reinterpret_cast<stand_in::Counts* (*)()>(dlsym(library, "stand_in_counts"))();
    counts = {};
    const NamedArrays results = stream.flush({{"x", whole.arguments.at("x")}});
    EXPECT_EQ(harness::mismatch(interp::run(whole), results, 1e-5).value_or(""), "");
    // All of the ten windows but the first and the last.
    EXPECT_EQ(counts.uploads_on_other_streams, 8);
}

}  // namespace
}  // namespace tegula::driver
