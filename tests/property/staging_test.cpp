// Maps and filters whose windows pass through a GPU's shared memory, against the interpreter.

#include <gmock/gmock.h>

#include <filesystem>

#include "agreement.h"
#include "environment.h"
#include "generate/trial.h"
#include "harness/seeded.h"
#include "runtime/system.h"

namespace tegula::property {
namespace {

using driver::Target;
using testing::HasSubstr;

/// Rows in registers, a transposed read through shared memory, a scalar between phases, and a total.
constexpr const char* products = R"(
kernel products(p: i32[E, N, N], q: i32[E, N, N], s: i32[E]) -> (r: i32[E, N, N], total: i32) {
    let pq[e: E, i: N, j: N] = sum[k: N](p[e, i, k] * q[e, k, j])
    let corner[e: E] = pq[e, 0, 1] + s[e]
    r[e: E, i: N, j: N] = sum[k: N](pq[e, k, i] * p[e, j, k]) + corner[e]
    total = sum[e: E](corner[e])
})";

/// Shared loops of shrinking length inside a serial one, on an array that starts as zeros.
constexpr const char* triangle = R"(
kernel triangle(a: i64[E, N, N]) -> (x: i64[E, N]) {
    each e: E {
        let l: i64[N, N]
        for j: N {
            l[j, j] = a[e, j, j] - sum[k: j](l[j, k] * l[j, k])
            for i: j+1..N { l[i, j] = (a[e, i, j] - sum[k: j](l[i, k] * l[j, k])) ^ l[j, j] }
        }
        x[e, i: N] = sum[k: N](l[i, k] + 3 * l[k, i])
    }
})";

/// Small elements, changed in place and only in part, after a loop whose count depends on them.
constexpr const char* in_part = R"(
kernel part(a: u8[E, 6], b: bool[E, 2]) -> (a) {
    each e: E {
        let n = a[e, 5]
        for k: 200 {
            if n < 9 { break }
            n -= 7
        }
        if b[e, 1] { a[e, n % 5] += n }
    }
})";

constexpr const char* decimate = R"(
kernel decimate(x: i32[N, 2], taps: i32[K], factor: i32) -> (y: i32[(N + factor - 1) // factor, 2], peak: i32) {
    border constant(3) on x
    y[n: (N + factor - 1) // factor, c: 2] = sum[k: K](taps[k] * x[factor * n - k + 1, 1 - c])
    peak = max[n: (N + factor - 1) // factor](y[n, 0])
})";

constexpr const char* resample = R"(
kernel resample(x: i16[N], taps: i32[P, 3]) -> (y: i32[3 * N // 2]) {
    border mirror on x
    y[n: 3 * N // 2] = sum[k: P](taps[k, 2 * n % 3] * x[2 * n // 3 - k]) + i32(n)
})";

/// Backwards along each row, from its second cell on, with flat results.
constexpr const char* backwards = R"(
kernel backwards(x: f64[H, W]) -> (y: f64[H, 3 * W]) {
    border wrap on x
    each h: H, n: 1..W {
        for k: 3 { y[h, 3 * n + k] = x[h, W - 2 * n + k] - x[h, W - 2 * n - 3] }
    }
})";

/// Bins and a total beside staged elements: private copies of the bins would lie over the windows.
constexpr const char* binned = R"(
kernel binned(a: i32[E, 8], b: u8[E]) -> (bins: i32[256], total: i32, turned: i32[E, 8]) {
    each e: E {
        bins[b[e]] += a[e, 3]
        total += a[e, 1]
        for j: 8 { turned[e, j] = a[e, 7 - j] }
    }
})";

struct Staged {
    const char* source;
    std::string words;
    std::string pins;
    bool everyday = false;
};

std::vector<Staged> staged_variants() {
    const std::vector<Staged> all = {
        {products, "E=13 N=12", "fuse=all team=12 block=64", true},
        {decimate, "N=1009 K=70 factor=2", "fuse=all team=1 coarsen=4 block=32", true},
        {in_part, "E=131", "team=1 block=64 tile=24", true},
        {binned, "E=2003", "team=1"},
        {products, "E=1 N=12", "fuse=all team=32"},
        {products, "E=7 N=17", "fuse=all team=5 block=8x4"},
        {products, "E=0 N=12", "fuse=all"},
        {products, "E=131 N=3", "fuse=all team=1"},
        {triangle, "E=11 N=20", "team=16"},
        {triangle, "E=37 N=20", "team=1 block=32"},
        {in_part, "E=1", "team=1"},
        {decimate, "N=1 K=5 factor=3", "team=1 coarsen=2"},
        {decimate, "N=0 K=5 factor=3", ""},
        {decimate, "N=2003 K=9 factor=6", "team=1 coarsen=1 block=96"},
        {resample, "N=523 P=5", "team=1 coarsen=6 block=32"},
        {resample, "N=523 P=67", "team=1 coarsen=2 block=48"},
        {resample, "N=2 P=5", "team=1 coarsen=3"},
        {backwards, "H=3 W=211", "team=1 coarsen=1 block=32"},
        {backwards, "H=2 W=211", "team=1 coarsen=2 block=32"},
    };
    std::vector<Staged> chosen;
    std::ranges::copy_if(all, std::back_inserter(chosen),
                         [](const Staged& one) { return one.everyday || exhaustive(); });
    return chosen;
}

void expect_staged_agreement(Target target) {
    if (!why_missing(target).empty()) GTEST_SKIP() << why_missing(target);
    for (const Staged& variant : staged_variants()) {
        SCOPED_TRACE(variant.words + " " + variant.pins);
        const ir::Call call = harness::seeded_call(
            syntax::Program::parse(variant.source, "variant.teg"), variant.words,
            [](const std::string& name, const Array& outline) { return random_array(name, outline, 1); });
        const driver::Options options = options_for(target, variant.pins);
        const auto is_staged = [](const plan::KernelReport& kernel) { return !kernel.gpu.value().staged.empty(); };
        EXPECT_EQ(std::ranges::any_of(driver::explain(call, options).kernels, is_staged),
                  options.schedule.team.has_value());
        const Outcome expected = interpret(call);
        ASSERT_FALSE(expected.error);
        EXPECT_EQ(disagreement(expected, call, options, 1e-12), "");
    }
}

TEST(Staging, AgreesOnCuda) { expect_staged_agreement(Target::Cuda); }
TEST(Staging, AgreesOnOpenCl) { expect_staged_agreement(Target::OpenCl); }

TEST(Staging, AgreesOnTheStandInForCuda) {
    if (!exhaustive()) GTEST_SKIP() << "it is slow; set TEGULA_TEST_ALL=1";
    const auto outcome = runtime::run_program({this_program(), "--gtest_filter=Staging.AgreesOnCuda"},
                                              {"LD_LIBRARY_PATH=" TEGULA_BINARY_DIR "/cuda-stand-in", "TEGULA_NVRTC="});
    EXPECT_TRUE(outcome.succeeded) << outcome.output;
    EXPECT_THAT(outcome.output, HasSubstr("[       OK ]"));
}

TEST(Staging, HasNoRace) {
    const auto oclgrind = runtime::find_program("oclgrind");
    if (!oclgrind) GTEST_SKIP() << "Oclgrind is not installed";
    const auto outcome = runtime::run_program({*oclgrind, "--data-races", "--local-mem-size", "262144", this_program(),
                                               "--gtest_filter=Staging.AgreesOnOpenCl"});
    ASSERT_THAT(outcome.output, HasSubstr("[       OK ]"));
    for (const char* sign : {"Invalid ", "data race", "divergence", "OCLGRIND FATAL"})
        EXPECT_EQ(outcome.output.find(sign), std::string::npos) << outcome.output.substr(0, 2000);
}

}  // namespace
}  // namespace tegula::property
