// That the forms of image operators are really taken. tests/property checks their results.

#include <gtest/gtest.h>

#include "fixture.h"

namespace tegula::test {
namespace {

/// The kernels' text, without the support code.
std::string code_of(const std::string& source, const std::string& words, const std::string& device = cpu) {
    const std::string text = driver::generated_source(outline(source, words), on(device));
    return text.substr(text.find(" tegula_0_"));
}

bool has(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

TEST(Operators, ABlurOfBytesStaysIn16Bits) {
    const std::string code = code_of(R"(kernel k(a: u8[H, W]) -> (out: u8[H, W]) {
        let taps = [1, 4, 6, 4, 1]
        border mirror
        let rows[y: H, x: W] = sum[k: 5](taps[k] * a[y, x + k - 2])
        out[y: H, x: W] = u8((sum[k: 5](taps[k] * rows[y + k - 2, x]) + 128) >> 8) })",
                                     "H=999 W=999");
    EXPECT_TRUE(has(code, "i16x"));
    EXPECT_FALSE(has(code, "i32x") || has(code, "i64x"));
}

TEST(Operators, ABoxIsSplitByAxis) {
    const auto call = outline(R"(kernel k(a: u8[D, H, W]) -> (out: u8[D, H, W]) {
        border nearest
        out[z: D, y: H, x: W] = min[i: -2..=2, j: -2..=2, l: -2..=2](a[z + i, y + j, x + l]) })",
                              "D=99 H=99 W=99");
    EXPECT_EQ(driver::explain(call, on(cpu, "fuse=none")).kernels.size(), 3U);
}

TEST(Operators, APowerOfAByteIsLookedUp) {
    const std::string code = code_of(
        "kernel k(a: u8[H, W], g: f32 = 0.4) -> (out: u8[H, W]) { out = u8(255 * (a / 255) ** g) }", "H=999 W=999");
    EXPECT_FALSE(has(code.substr(code.find(" tegula_1_")), "pow"));
}

TEST(Operators, ALongLoopRoundASumOfUnknownLengthStaysALoop) {
    const std::string code = code_of(R"(kernel k(x: f32[N], h: f32[100, K]) -> (y: f32[100, N]) {
        border constant(0)
        each i: N { for c: 100 { y[c, i] = sum[j: K](h[c, j] * x[i - j]) } } })",
                                     "N=5003 K=70");
    EXPECT_LT(code.size(), 20000U);
}

TEST(Operators, ProductsOfLargeElementsAreOneKernel) {
    const auto call = outline(R"(kernel k(P: f32[E, N, N], Q: f32[E, N, N]) -> (R: f32[E, N, N]) {
        let half[e: E, i: N, j: N] = sum[k: N](P[e, i, k] * Q[e, k, j])
        R[e: E, i: N, j: N] = sum[k: N](half[e, i, k] * P[e, j, k]) })",
                              "E=65536 N=16");
    EXPECT_EQ(driver::explain(call, on(cpu)).kernels.size(), 1U);
}

TEST(Operators, AHistogramHasPrivateCopies) {
    const std::string source = "kernel k(a: u8[H, W]) -> (n: i64[256]) { each y: H, x: W { n[a[y, x]] += 1 } }";
    EXPECT_TRUE(has(code_of(source, "H=999 W=999"), "_n_total"));
    EXPECT_FALSE(has(code_of(source, "H=9 W=9"), "_n_total"));
    EXPECT_TRUE(has(code_of(source, "H=999 W=999", gpu), "add_shared_u32"));
}

TEST(Operators, AScanDownColumnsIsOneLaunch) {
    const auto call =
        outline("kernel k(a: i32[H, W]) -> (a) { for y: 1..H { a[y, x: W] += a[y - 1, x] } }", "H=4000 W=4000");
    for (const std::string& device : {cpu, gpu}) EXPECT_EQ(driver::explain(call, on(device)).kernels.at(0).launches, 1);
}

TEST(Operators, AScanThatReadsOtherColumnsIsALaunchForEachRow) {
    const auto call =
        outline("kernel k(a: i32[H, W]) -> (a) { for y: 1..H { a[y, x: 1..W] += a[y - 1, x - 1] } }", "H=50 W=4000");
    EXPECT_EQ(driver::explain(call, on(gpu)).kernels.at(0).launches, 49);
}

TEST(Operators, AGpuGetsFunctionsOfParametersFromTheHost) {
    EXPECT_FALSE(has(code_of("kernel k(a: f32[N], turn: f32 = 1) -> (a) { a *= cos(turn) }", "N=99999", gpu), "(cos)"));
}

}  // namespace
}  // namespace tegula::test
