// Each way in which a GPU keeps its neighbours, on shapes of block that take each path of the exchange.

#include <gmock/gmock.h>

#include <cmath>
#include <filesystem>
#include <iostream>
#include <regex>
#include <utility>

#include "agreement.h"
#include "environment.h"
#include "generate/trial.h"
#include "harness/seeded.h"
#include "runtime/system.h"

namespace tegula::property {
namespace {

using driver::Target;
using testing::HasSubstr;

/// A box with a lopsided reach, under a different border on each field, and an input for each step.
constexpr const char* plate = R"(
kernel plate(a: i32[H, W], b: f64[H, W], drive: i32[T]) -> (a, b) {
    border reflect on a
    border constant(3) on b
    for t: T {
        a[y: H, x: W] = a[y-1, x-2] + 3 * a[y+1, x+1] - a[y, x-1] + 5 * a[y-1, x+1]
        a[0, x: 1..W] += drive[t]
        b[y: 1..H, x: W] = 0.25 * (b[y+1, x] + b[y-1, x+1] + b[y, x-1]) + (a[y, x+1] & 7)
    }
})";

/// Second order in time, on a torus, with a coefficient and a corner.
constexpr const char* volume = R"(
kernel volume(u: i32[D, H, W], c: u8[D, H, W], steps: i32) -> (u) {
    border wrap
    let before = u
    for t: steps {
        let next[z: D, y: H, x: W] = c[z, y, x] * u[z-1, y, x] + 3 * u[z, y+1, x] + u[z, y, x-2] + u[z+1, y-1, x+1] - before[z, y, x]
        before = u
        u = next
    }
})";

constexpr const char* rod = R"(
kernel rod(u: i32[N], steps: i32) -> (u) {
    border mirror
    for t: steps { u[x: 1..N] = u[x - 3] + 3 * u[x] + u[x + 1] }
})";

/// The subscript is out of range wherever a block computes on cells that it never loaded.
constexpr const char* lookup = R"(
kernel lookup(a: u8[H, W], steps: i32) -> (u: i32[H, W]) {
    let table = [2, 1, 2]
    u[y: H, x: W] = 1 + (a[y, x] & 1)
    border nearest on u
    for t: steps { u[y: H, x: W] = table[u[y-1, x+1] + u[y+1, x-1] - 2] }
})";

/// The row's number is read from memory, which only the steps that the loop takes may do.
constexpr const char* moving_row = R"(
kernel row(u: i32[H, W], rows: i64[T]) -> (u) {
    border nearest on u
    for t: T {
        u[y: H, x: W] = u[y-1, x] + u[y, x+1]
        u[rows[t] % H, x: W] = 1
    }
})";

constexpr const char* filled_zeros = R"(
kernel zeros(u: i32[H, W], steps: i32) -> (u) {
    for t: steps {
        let z: i32[H, W]
        border constant(5)
        u[y: H, x: W] += z[y, x+3] + z[y-2, x-3]
    }
})";

struct Variant {
    const char* source;
    std::string words;
    std::string pins;
    bool everyday = false;
};

std::vector<Variant> variants() {
    const std::string registers = "memory=registers tiling=ghost ";
    const std::vector<Variant> all = {
        {plate, "H=13 W=140 T=5", registers + "depth=2 block=64 coarsen=2", true},
        {volume, "D=5 H=13 W=28 steps=3", registers + "depth=2 block=8x8 coarsen=4", true},
        {rod, "N=300 steps=5", registers + "depth=3 block=64 coarsen=2", true},
        {lookup, "H=9 W=70 steps=4", registers + "depth=2 block=32 coarsen=1"},
        {plate, "H=13 W=140 T=5", registers + "depth=3 block=32 coarsen=4 tile=5x64"},
        {plate, "H=13 W=141 T=4", registers + "depth=2 block=7x3 coarsen=3"},
        {moving_row, "H=20 W=12 T=102", registers + "depth=10"},
        {filled_zeros, "H=30 W=64 steps=4", registers + "depth=2"},
        {plate, "H=2 W=1 T=3", registers + "depth=2"},
        {volume, "D=1 H=2 W=3 steps=3", registers + "depth=2"},
        {volume, "D=9 H=11 W=71 steps=2", registers + "depth=1 block=64x4 coarsen=1"},
        {rod, "N=301 steps=5", registers + "depth=2 block=32 coarsen=1"},
        {plate, "H=13 W=140 T=5", "memory=shared tiling=ghost depth=2 block=16x4 coarsen=2"},
        {volume, "D=5 H=13 W=28 steps=3", "memory=shared tiling=none"},
        {plate, "H=13 W=70 T=5", "tiling=hex depth=4 block=16x4 coarsen=2", true},
        {rod, "N=300 steps=5", "tiling=hex depth=3 block=32 tile=20"},
        {plate, "H=13 W=140 T=2", "memory=global coarsen=3"},
        {rod, "N=300 steps=2", "memory=readonly block=16x4"},
    };
    std::vector<Variant> chosen;
    std::ranges::copy_if(all, std::back_inserter(chosen),
                         [](const Variant& one) { return one.everyday || exhaustive(); });
    return chosen;
}

ir::Call call_of(const Variant& variant) {
    return harness::seeded_call(
        syntax::Program::parse(variant.source, "variant.teg"), variant.words,
        [](const std::string& name, const Array& outline) { return random_array(name, outline, 1); });
}

void expect_agreement(Target target) {
    if (!why_missing(target).empty()) GTEST_SKIP() << why_missing(target);
    for (const Variant& variant : variants()) {
        const ir::Call call = call_of(variant);
        const driver::Options options = options_for(target, variant.pins);
        const Outcome expected = interpret(call);
        ASSERT_FALSE(expected.error);
        const plan::Report report = driver::explain(call, options);
        EXPECT_THAT(report.dropped_pins, testing::IsEmpty()) << variant.pins;
        EXPECT_EQ(disagreement(expected, call, options, 1e-9), "") << variant.words << " " << variant.pins;
        double bytes = 0;
        for (const plan::KernelReport& kernel : report.kernels) bytes += kernel.global_bytes;
        std::cout << "planned bytes: " << std::llround(bytes) << std::endl;
    }
}

TEST(GpuVariants, AgreeOnCuda) { expect_agreement(Target::Cuda); }
TEST(GpuVariants, AgreeOnOpenCl) { expect_agreement(Target::OpenCl); }

/// The thread that fails must still take part in its warp's shuffles.
TEST(GpuVariants, AgreeOnCudaAboutAFailure) {
    if (!why_missing(Target::Cuda).empty()) GTEST_SKIP() << why_missing(Target::Cuda);
    const ir::Call call = call_of(
        {"kernel k(u: i32[H, W], steps: i32) -> (u) { for t: steps { u[y: H, x: 1..W] = u[y, x-1] + u[y, x+1] } }",
         "H=3 W=20 steps=2"});
    const Outcome expected = interpret(call);
    ASSERT_TRUE(expected.error);
    EXPECT_EQ(disagreement(expected, call, options_for(Target::Cuda, "memory=registers depth=2 block=32"), 0), "");
}

TEST(GpuVariants, AgreeOnCudaToLeaveALoopThatHasFailed) {
    if (!why_missing(Target::Cuda).empty()) GTEST_SKIP() << why_missing(Target::Cuda);
    const ir::Call call = call_of(
        {"kernel k(a: i32[N], n: i64) -> (u: i64) { u = sum[i: N](sum[j: n](a[j] * i)) }", "N=8 n=1000000000000"});
    EXPECT_EQ(disagreement(interpret(call), call, options_for(Target::Cuda), 0), "");
}

TEST(GpuVariants, AgreeOnTheStandInForCuda) {
    const auto outcome = runtime::run_program({this_program(), "--gtest_filter=GpuVariants.AgreeOnCuda*"},
                                              {"LD_LIBRARY_PATH=" TEGULA_BINARY_DIR "/cuda-stand-in", "TEGULA_NVRTC="});
    EXPECT_TRUE(outcome.succeeded) << outcome.output;
    EXPECT_THAT(outcome.output, HasSubstr("[       OK ]"));
}

TEST(GpuVariants, HaveNoRaceAndMoveTheBytesThatTheirPlansSay) {
    const auto oclgrind = runtime::find_program("oclgrind");
    if (!oclgrind) GTEST_SKIP() << "Oclgrind is not installed";
    const auto outcome = runtime::run_program({*oclgrind, "--data-races", "--inst-counts", "--local-mem-size", "262144",
                                               this_program(), "--gtest_filter=GpuVariants.AgreeOnOpenCl"});
    ASSERT_THAT(outcome.output, HasSubstr("[       OK ]"));
    for (const char* sign : {"Invalid ", "data race", "divergence", "OCLGRIND FATAL"})
        EXPECT_EQ(outcome.output.find(sign), std::string::npos) << sign;

    // Each variant ends with a line of its own, after the three runs of `disagreement`.
    const std::regex line(R"((?:load|store) global \(([\d,]+) bytes|planned bytes: (\d+))");
    double counted = 0;
    std::size_t compared = 0;
    for (std::sregex_iterator match(outcome.output.begin(), outcome.output.end(), line), end; match != end; ++match) {
        std::string digits = match->str(1);
        std::erase(digits, ',');
        if (!digits.empty()) counted += std::stod(digits) / 3;
        if (!(*match)[2].matched) continue;
        const Variant variant = variants().at(compared++);
        EXPECT_NEAR(std::stod(match->str(2)) / std::exchange(counted, 0), 1, 0.1)
            << variant.words << " " << variant.pins;
    }
    EXPECT_EQ(compared, variants().size());
}

}  // namespace
}  // namespace tegula::property
