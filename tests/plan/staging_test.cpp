// Maps and filters on a GPU: the variants that the model picks, and the addresses that their warps ask for.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "addresses.h"
#include "exhaustive.h"
#include "fixture.h"
#include "streamit/program.h"

namespace tegula::test {
namespace {

using driver::explain;
using testing::ElementsAre;
using testing::IsEmpty;

const std::string matmul =
    "fn matmul(a: T[M, K], b: T[K, N]) -> (c: T[M, N]) { c[i: M, j: N] = sum[k: K](a[i, k] * b[k, j]) }\n";

const std::string chain = matmul + R"(
kernel chain(A: f32[E, 3, 3], B: f32[E, 3, 3], v: f32[E, 3], C: f32[E, 5, 5], D: f32[E, 5, 5]) -> (F: f32[E, 5, 5]) {
    let AB[e: E] = matmul(A[e], B[e])
    let w[e: E, i: 3] = sum[j: 3](AB[e, i, j] * v[e, j])
    let scale[e: E] = sqrt(sum[i: 3](w[e, i] * w[e, i]))
    let CD[e: E] = matmul(C[e], D[e])
    let total[e: E] = CD[e] + C[e]
    F[e: E] = scale[e] * total[e]
})";

const std::string sandwich = matmul + R"(
kernel sandwich(P: f32[E, N, N], Q: f32[E, N, N]) -> (R: f32[E, N, N]) {
    let PQ[e: E] = matmul(P[e], Q[e])
    R[e: E, i: N, j: N] = sum[k: N](PQ[e, i, k] * P[e, j, k])
})";

const std::string decimate = R"(
kernel decimate(x: f32[N], taps: f32[K], factor: i32) -> (y: f32[N // factor]) {
    border constant(0) on x
    y[n: N // factor] = sum[k: K](taps[k] * x[factor * n - k])
})";

plan::GpuReport only_kernel(const ir::Call& call, const std::string& schedule = "") {
    const plan::Report report = explain(call, on(gpu, schedule));
    EXPECT_THAT(report.dropped_pins, IsEmpty()) << schedule;
    EXPECT_EQ(report.kernels.size(), 1);
    return report.kernels.at(0).gpu.value();
}

void expect_smooth(const Addresses& found) {
    EXPECT_GT(found.global_requests, 0);
    EXPECT_LE(found.extra_sectors, 1);
    EXPECT_LE(found.bank_ways, 1);
}

TEST(Staging, MovesOnlyAChainsInputsAndOutputs) {
    const ir::Call call = outline(chain, "E=4000000");
    constexpr double element_bytes = 4 * (9 + 9 + 3 + 25 + 25 + 25);
    const plan::Report report = explain(call, on(gpu));
    ASSERT_EQ(report.kernels.size(), 1);
    EXPECT_NEAR(report.kernels[0].global_bytes / 4e6 / element_bytes, 1, 0.1);
    const Addresses found = addresses_of(call);
    expect_smooth(found);
    EXPECT_NEAR(found.bytes / found.cells / element_bytes, 1, 0.1);
    // The result takes the place of an input.
    EXPECT_LT(static_cast<double>(report.kernels[0].gpu.value().shared_bytes), 0.8 * element_bytes * found.cells);
}

TEST(Staging, LeavesThePlainFormUncoalesced) {
    const Addresses found = addresses_of(outline(chain, "E=4000000"), "fuse=none memory=global coarsen=1");
    EXPECT_EQ(found.shared_requests, 0);
    EXPECT_GT(found.extra_sectors, 20);
}

TEST(Staging, SharesALargeElementAmongThreadsAndSpillsNothing) {
    for (const int order : {16, 32}) {
        const ir::Call call = outline(sandwich, fmt::format("E=200000 N={}", order));
        EXPECT_GE(only_kernel(call).team, 16);
        if (exhaustive()) expect_smooth(addresses_of(call));
        if (!runtime::nvrtc_available()) GTEST_SKIP() << "NVRTC is not installed";
        for (const auto& usage : runtime::compile_cuda(driver::generated_source(call, on(gpu)), "sm_90").usage)
            EXPECT_EQ(usage.spilled_bytes, 0) << order;
    }
}

TEST(Staging, MeetsNoBankTwiceWhateverTheElementsSize) {
    for (const char* type : {"u8", "f32", "f64"}) {
        for (const int size : {2, 3, 6, 12, 32, 40}) {
            if (!exhaustive() && size > 6) continue;
            SCOPED_TRACE(fmt::format("{} x {}", size, type));
            const std::string source = fmt::format(
                "kernel k(x: {0}[E, {1}]) -> (y: {0}[E, {1}]) {{ y[e: E, i: {1}] = x[e, {1} - 1 - i] }}", type, size);
            const Addresses found = addresses_of(outline(source, "E=1000000"), "team=1");
            expect_smooth(found);
            EXPECT_GT(found.shared_requests, 0);
        }
    }
}

TEST(Staging, TakesOverlappingWindowsAndLeavesOtherReadsDirect) {
    for (const char* words : {"K=16 factor=4", "K=16 factor=6", "K=100 factor=2"}) {
        SCOPED_TRACE(words);
        const ir::Call call = outline(decimate, std::string("N=100000000 ") + words);
        EXPECT_THAT(only_kernel(call).staged, testing::Contains("x"));
        expect_smooth(addresses_of(call, "block=64"));
    }
    EXPECT_THAT(only_kernel(outline(decimate, "N=100000000 K=1 factor=1")).staged, IsEmpty());
    EXPECT_THAT(only_kernel(outline(decimate, "N=100000000 K=2 factor=500")).staged, IsEmpty());
}

TEST(Staging, AddsThreadsThatOnlyCopyWhenFewCellsFit) {
    const std::string source =
        "kernel k(x: f32[E, 900]) -> (y: f32[E]) { y[e: E] = max[i: 900](x[e, i // 2] * x[e, 899 - i]) }";
    const plan::GpuReport report = only_kernel(outline(source, "E=1000000"), "team=1");
    EXPECT_THAT(report.staged, ElementsAre("x"));
    EXPECT_GT(report.copiers, 0);
}

TEST(Staging, HonoursATeamOrSaysWhyNot) {
    EXPECT_EQ(only_kernel(outline(sandwich, "E=1000 N=16"), "team=8 fuse=all").team, 8);
    const plan::Report report = explain(outline(decimate, "N=1000 K=4 factor=2"), on(gpu, "team=8"));
    ASSERT_EQ(report.dropped_pins.size(), 1);
    EXPECT_EQ(report.dropped_pins[0].pin, "team=8");
}

TEST(Staging, KeepsSerialWorkApartFromATeams) {
    std::ostringstream source;
    source << std::ifstream(TEGULA_SOURCE_DIR "/examples/linalg/adaptive_covariance.teg").rdbuf();
    const plan::Report report = explain(outline(source.str(), "E=100000 N=32"), on(gpu));
    ASSERT_EQ(report.kernels.size(), 2);
    EXPECT_EQ(report.kernels[0].gpu.value().team, 1);
    EXPECT_EQ(report.kernels[1].gpu.value().team, 32);
    EXPECT_EQ(report.fused.kernels, 1);
    EXPECT_GT(report.fused.predicted_seconds, 1.5 * report.predicted_seconds);
    EXPECT_GT(report.unfused.predicted_seconds, report.predicted_seconds);
}

TEST(Staging, CoalescesEveryAccessOfTheStreamItExamples) {
    const std::vector<std::string> all = {"dct",      "black_scholes", "bitonic_sort",   "fft",       "filter_bank",
                                          "fm_radio", "histogram",     "matrix_product", "merge_sort"};
    for (const std::string& name : std::span(all).first(exhaustive() ? all.size() : 2)) {
        SCOPED_TRACE(name);
        const streamit::Compiled graph =
            streamit::Program::load({TEGULA_SOURCE_DIR "/examples/streamit/" + name + ".str"})
                .compile("", {.gpu = true});
        ASSERT_EQ(graph.parts.size(), 1);
        expect_smooth(addresses_of(graph.call(0, 1 << 20)));
    }
}

}  // namespace
}  // namespace tegula::test
