// Valid programs of shapes that the random generator does not draw.

#include <gtest/gtest.h>

#include "agreement.h"
#include "environment.h"
#include "generate/trial.h"
#include "guard.h"
#include "harness/seeded.h"

namespace tegula::property {
namespace {

struct Corner {
    const char* name;
    const char* source;
    std::vector<const char*> arguments;
    const char* schedule = "";
};

void PrintTo(const Corner& corner, std::ostream* stream) { *stream << corner.name; }

const std::vector<Corner> corners = {
    {"RangeThatTheLoopReadsFromAnArray",
     R"(kernel k(u: i32[N], w: i32[7], n: i32) -> (u) { for t: n {
        border nearest on u
        u[i: N] = u[i - 1] + u[i + 1]
        u[i: 0..(w[t % 7] & 63)] += 1 } })",
     {"N=70 n=9"},
     "depth=3"},
    {"RimsThatTwoResultsOfOneStatementExchange",
     R"(kernel k(u: i32[N], v: i32[N], n: i32) -> (u, v) { for t: n {
        each i: 1..N - 1 { let a = u[i]; u[i] = a + v[i]; v[i] = a }
        let s = u; u = v; v = s } })",
     {"N=70 n=5"},
     "tiling=ghost depth=3"},
    {"CoefficientsLongerThanTheGrid",
     R"(kernel k(u: i32[N], c: i32[N + 1], steps: i32) -> (u) {
        for t: steps { u[x: 1..N] = u[x - 1] * c[x] + u[x] * c[x + 1] } })",
     {"N=256 steps=3", "N=255 steps=3"},
     "tiling=ghost"},
    {"CoefficientsMuchLongerThanTheGrid",
     R"(kernel k(u: i32[H, W], c: i32[H + 90, W + 900], steps: i32) -> (u) {
        for t: steps { u[y: H - 1, x: W - 1] += u[y + 1, x + 1] * c[y + 2, x + 3] } })",
     {"H=9 W=64 steps=200"},
     "depth=200"},
    {"ZerosOfAnotherLengthBesideAWrap",
     R"(kernel k(a: i32[N], b: i32[N + 5000]) -> (u: i32[N], z: i32[N + 5000]) {
        border wrap on a
        let p[x: N] = a[x - 1] + a[x + 1]
        let q: i32[N + 5000]
        border nearest on p
        u[x: N] = p[x - 1] + p[x + 1] * p[x]
        each i: N + 5000 { q[i // 2] += b[i] }
        z = q })",
     {"N=100"},
     "fuse=all"},
    {"SliceAtAPlaceThatTheLoopComputes",
     R"(kernel k(u: i32[H, W], v: i32[H, W], steps: i32) -> (u) { for t: steps {
        v[y: H, x: W] += u[y, x] + 1
        u[v[0, 0] % H, x: W] = t + 1 } })",
     {"H=20 W=70 steps=5"},
     "depth=4"},
    {"SliceAtAPlaceThatAFusedStageComputes",
     R"(kernel k(u: i32[H, W]) -> (u) {
        let v[y: H, x: W] = 3 * u[y, x] + 1
        u[y: H, x: W] += v[y, x]
        u[v[0, 0] % H, x: W] = 5 })",
     {"H=20 W=70"},
     "fuse=all"},
    {"OnePlaceUnderTwoConstants",
     R"(kernel k(u: i32[N], steps: i32) -> (u) { for t: steps { each x: N {
        border constant(0)
        let a = u[x - 1]
        border constant(100)
        u[x] += 2 * a + 4 * u[x - 1] } } })",
     {"N=300 steps=3"},
     "tiling=ghost"},
    {"CellsThatAStrideSkipsDoNotLoop",
     R"(kernel k(u: i32[N], steps: i32) -> (u) { for t: steps { each x: 0..N by 2 {
        let s = u[x]
        for j: (x % 2 << 60) + 2 { s = s * s + 1 }
        u[x] = s } } })",
     {"N=301 steps=4"},
     "tiling=ghost"},
    {"DeepestDepth",
     R"(kernel k(u: i32[H, W], p: i32[H, W], steps: i32) -> (u) { for t: steps {
        let old = u
        u[y: 1..H-1, x: W] = u[y - 1, x] + u[y + 1, x] - p[y, x]
        p = old } })",
     {"H=20 W=70 steps=3"},
     "depth=2147483647"},
    {"RangesAtTheEndsOfTheirType",
     R"(kernel k(u: i32[N], low: i64, high: i64) -> (u, s: i64, r: i64) {
        u[x: 0..N by 9223372036854775807] = 7
        s = sum[i: low..high by 4611686018427387904](1)
        for i: low..high by 4611686018427387904 { r += 1 }
        let gain = 1
        for t: high..low { gain *= 3; u += gain } })",
     {"N=100 low=0 high=9223372036854775807", "N=100 low=-9223372036854775807 high=9223372036854775806"}},
    {"CopyOfAConstantTable",
     R"(fn ramp() -> (r: i32[64]) { r[i: 64] = i * i }
        kernel k(n: i32) -> (whole: i32[64], edited: i32[64]) { whole = ramp(); edited = ramp(); edited[0] = n })",
     {"n=7"}},
    {"EmptyRangeBesideAWildSubscript",
     "kernel k(u: i32[H, 1], n: i32, c: i64) -> (u) { u[y: 1..n, c] = u[y * y, c] + 1 }",
     {"H=3 n=0 c=100000000000", "H=3 n=0 c=1"}},
    {"StoreThatMayMeetOneOfSeveralHeldElements",
     R"(kernel k(a: i32[N, 2, 3], b: i32[N], q: i32[1]) -> (o: i32[N]) {
        let k = clamp((q[0] | 1) * (q[0] | 1) % 4, 0, 2)  # 1, as for every odd square
        a[i: N, 1, 2] = b[i]
        a[i: N, 0, k] = b[i] * 2
        a[i: N, 0, 1] = b[i] * 3
        o[i: N] = a[i, 0, k] })",
     {"N=37"},
     "fuse=all"},
    {"LanesThatComeDownToComparisons",
     R"(kernel k(a: i32[N], b: i64[N], u: u32[N]) -> (p: i32[N], q: i64[N], r: u32[N], s: i32[N]) {
        p[i: N] = a[i] // a[i]
        q[i: N] = b[i] // b[i]
        r[i: N] = 1 // (u[i] >> 1 & u[i] & 3)
        s[i: N] = 1 ** a[i] })",
     {"N=100"},
     "fuse=none"},
};

class Corners : public testing::TestWithParam<Corner> {
protected:
    static void expect_agreement(driver::Target target) {
        if (!why_missing(target).empty()) GTEST_SKIP() << why_missing(target);
        const auto program = syntax::Program::parse(GetParam().source, "corner.teg");
        for (const char* words : GetParam().arguments) {
            const ir::Call call =
                harness::seeded_call(program, words, [](const std::string& name, const Array& outline) {
                    return guarded(random_array(name, outline, 1), Guard::After);
                });
            const Outcome expected = interpret(call);
            ASSERT_FALSE(expected.error) << expected.error->what();
            EXPECT_EQ(disagreement(expected, call, options_for(target, GetParam().schedule), 0), "") << words;
        }
    }
};

TEST_P(Corners, AgreeOnCpu) { expect_agreement(driver::Target::Cpu); }

TEST_P(Corners, AgreeOnOpenCl) {
    if (!exhaustive()) GTEST_SKIP() << "slow to compile; 'make test-all' runs it";
    expect_agreement(driver::Target::OpenCl);
}

INSTANTIATE_TEST_SUITE_P(, Corners, testing::ValuesIn(corners), testing::PrintToStringParamName());

}  // namespace
}  // namespace tegula::property
