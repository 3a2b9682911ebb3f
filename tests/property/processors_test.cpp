// The forms of CPU code that small grids on this machine would not take: strips, streaming, and other vector widths.

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>

#include "agreement.h"
#include "environment.h"
#include "generate/trial.h"
#include "guard.h"
#include "harness/seeded.h"

namespace tegula::property {
namespace {

/// Every border that strips can hold, a rim, a row and a column of their own, a point, a per-step input, a coefficient
/// array, a renamed field and a staggered one.
constexpr const char* clipped = R"(
kernel clipped(a: i32[H, W], k: i32[H, W], drive: i32[T]) -> (n: i32[H, W], r: i32[H, W], c: i32[H, W], s: i32[H, W + 1]) {
    n = a; r = a; c = a
    let before = k
    border nearest on n, k
    border mirror, reflect on r
    border constant(9) on c
    for t: T {
        let next[y: H, x: W] = before[y, x] + 2 * n[y - 1, x + 2] + 4 * n[y + 2, x - 1] + k[y, x - 1] + k[y, x + 1]
        before = n
        n = next
        r[y: H, x: W] += 2 * r[y - 1, x + 3] + 4 * r[y + 1, x - 2] + r[y, x - 1] + drive[t]
        s[y: 1..H, x: 1..W] += n[y, x] - n[y - 1, x - 1] + s[y, x + 1]
        s[y: H, W] = s[y, W - 1]
        s[0, x: W + 1] += 3
        c[y: H, x: W] += 2 * c[y - 1, x + 1] + 4 * c[y + 1, x - 3] + c[y, x + 1]
        c[H // 2, W // 2] += drive[t]
    }
})";

constexpr const char* paired_torus = R"(
kernel paired_torus(u: f64[D, H, W, 2], T: i32) -> (u) {
    border wrap
    for t: T { u[z: D, y: H, x: W, c: 2] = 0.2 * (u[z - 1, y, x + 1, c] + u[z, y + 1, x - 2, 1 - c] + u[z, y, x - 1, c] + u[z, y, x, c]) }
})";

constexpr const char* float_rod = R"(
kernel float_rod(u: f32[N], T: i32) -> (u) {
    for t: T {
        u[x: 2..N-1] = 0.25 * (u[x - 2] + u[x - 1] + u[x] + u[x + 1])
        u[0] = u[1]
    }
})";

/// Plain vector code with conversions, masks, edges, gathers and float functions.
constexpr const char* assorted = R"(
kernel assorted(a: u8[H, W], b: f32[H, W], flags: bool[H, W]) -> (p: u8[H, W], q: f32[H, W], r: f64[H, W], total: f32) {
    border reflect on a
    border constant(2) on b
    p[y: H, x: W] = u8((a[y, x - 2] + a[y - 1, x + 1]) // 3)
    q[y: H, x: W] = where(flags[y, x], sqrt(abs(b[y + 1, x - 1])), exp(b[y, x + 3]) + floor(3 * b[y, a[y, x]])) + u8(b[y, x] * 300)
    r[y: H, x: W] = tanh(f64(b[y, x + 1])) + x % 7
    total = sum[y: H, x: W](q[y, x])
})";

ir::Call call_of(const char* source, const std::string& words) {
    return harness::seeded_call(syntax::Program::parse(source, "case.teg"), words,
                                [](const std::string& name, const Array& outline) {
                                    return guarded(random_array(name, outline, 1), Guard::After);
                                });
}

driver::Options options_of(int vector_bytes, const std::string& schedule) {
    driver::Options options = options_for(driver::Target::Cpu, schedule);
    options.device = odd_processor(vector_bytes);
    return options;
}

class Processors : public testing::TestWithParam<int> {
protected:
    static void expect_strips_agree(const char* source, const std::vector<std::string>& sizes,
                                    const std::vector<std::string>& schedules) {
        for (const std::string& words : sizes) {
            const ir::Call call = call_of(source, words);
            const Outcome expected = interpret(call);
            ASSERT_FALSE(expected.error) << expected.error->what();
            for (const std::string& schedule : schedules) {
                const driver::Options options = options_of(GetParam(), "tiling=ghost " + schedule);
                EXPECT_NE(driver::generated_source(call, options).find("to_strips<"), std::string::npos);
                EXPECT_EQ(disagreement(expected, call, options, 1e-5), "") << words << ", " << schedule;
            }
        }
    }
};

TEST_P(Processors, StripsUnderClippedBorders) {
    expect_strips_agree(clipped, {"H=19 W=523 T=7", "H=2 W=512 T=3"},
                        {"depth=1", "depth=3 tile=8x150", "depth=7 tile=5x1", "depth=16"});
}

TEST_P(Processors, StripsOnATorus) {
    expect_strips_agree(paired_torus, {"D=5 H=7 W=259 T=5", "D=1 H=1 W=256 T=3"}, {"depth=2 tile=3x4x100", "depth=5"});
}

TEST_P(Processors, StripsInOneDimension) {
    expect_strips_agree(float_rod, {"N=5003 T=21", "N=600 T=4"}, {"depth=8 tile=1000", "depth=3 tile=37", "depth=64"});
}

TEST_P(Processors, ACellThatUsesItsColumnAndTheTime) {
    const ir::Call call = call_of(R"(kernel pick(u: i32[N], T: i32) -> (u) {
        border nearest
        for t: T { u[x: N] += 2 * where((t + x) % 2 == 0, u[x + 1], u[x]) } })",
                                  "N=1031 T=5");
    EXPECT_EQ(disagreement(interpret(call), call, options_of(GetParam(), "tiling=ghost depth=4"), 0), "");
}

TEST_P(Processors, PlainVectors) {
    driver::Options options = options_of(GetParam(), "fuse=none");
    for (const char* words : {"H=5 W=203", "H=4 W=64", "H=3 W=3"}) {
        const ir::Call call = call_of(assorted, words);
        EXPECT_EQ(disagreement(interpret(call), call, options, 1e-5), "") << words;
    }
}

/// Each type of the given width is made from every type that is no wider, and back, in rows with ragged ends.
std::string conversions_of(const std::string& wide, const std::vector<std::string>& narrow) {
    std::string parameters, results, body;
    for (const std::string& type : narrow) {
        parameters += fmt::format(", {0}s: {0}[N]", type);
        results += fmt::format(", up_{0}: {1}[N], down_{0}: {0}[N], edge_{0}: {0}[N]", type, wide);
        body += fmt::format(
            "up_{0}[i] = {1}({0}s[i])\n down_{0}[i] = {0}(wide[i] * 77 * {1}({0}s[i]))\n"
            "edge_{0}[i] = max({0}s[i - 16], min({0}s[i + 3], {0}s[i + 17]))\n",
            type, wide);
    }
    return fmt::format(
        "kernel k(wide: {0}[N]{1}) -> (same: {0}[N]{2}) {{ border constant(5)\n each i: N {{\n"
        "same[i] = wide[i]\n {3} }} }}",
        wide, parameters, results, body);
}

TEST_P(Processors, ConvertBetweenAllWidths) {
    const std::vector<std::pair<std::string, std::vector<std::string>>> cases{{"u8", {"i8"}},
                                                                              {"i16", {"u8", "i8"}},
                                                                              {"i32", {"u8", "i8", "u16", "i16"}},
                                                                              {"f32", {"u8", "i16"}},
                                                                              {"i64", {"u8", "i16", "u32", "i32"}},
                                                                              {"f64", {"i8", "u16", "f32"}}};
    for (const auto& [wide, narrow] : cases) {
        for (const char* words : {"N=203", "N=129", "N=3"}) {
            const ir::Call call = call_of(conversions_of(wide, narrow).c_str(), words);
            EXPECT_EQ(disagreement(interpret(call), call, options_of(GetParam(), ""), 1e-6), "")
                << wide << " " << words;
        }
    }
}

TEST_P(Processors, SaturateAndRoundAtTheLimits) {
    const ir::Call call = call_of(R"(kernel k(a: i32[N]) -> (p: u8[N], q: i8[N], r: u16[N], s: i16[N], t: f32[N]) {
        let odd = [nan, inf, -inf, -0.0, 0.5, -0.9, 1.5, 2.5, 127.9, -128.9, 255.5, 256, -32768.5, 32767.5, 65535.9, 3e9, -3e9]
        let v[i: N] = f32(odd[a[i] % 17])
        each i: N {
            p[i] = u8(v[i]); q[i] = i8(v[i]); r[i] = u16(v[i]); s[i] = i16(v[i])
            t[i] = min(floor(v[i]), 3) + max(ceil(v[i]), -2) * round(v[i]) + sqrt(abs(v[i]))
        } })",
                                  "N=333");
    EXPECT_EQ(disagreement(interpret(call), call, options_of(GetParam(), "fuse=none"), 1e-6), "");
}

TEST_P(Processors, ShortStridesAndTables) {
    const ir::Call call = call_of(R"(kernel k(a: f32[N, 3], b: i32[N, 4], c: f64[N, 2], d: u8[N], table: u8[256])
            -> (p: f32[N, 4], q: i32[N, 3], r: f64[N, 2], s: u8[N], t: f32[N]) {
        each i: N { for j: 4 { p[i, j] = a[i, j % 3] + j * a[N - 1 - i, 1] } }
        each i: N { for j: 3 { q[i, j] = b[i, j] - b[i, 3] } }
        each i: N { r[N - 1 - i, 0] = c[i, 1]; r[N - 1 - i, 1] = c[i, 0] }
        s[i: N] = table[d[i]]
        t[i: N] = a[d[i] % 100, 0] })",
                                  "N=299");
    EXPECT_EQ(disagreement(interpret(call), call, options_of(GetParam(), "fuse=none"), 1e-6), "");
}

TEST_P(Processors, UpsampleUnderEveryBorder) {
    const char* source = R"(kernel k(a: i32[H, W], b: i32[H, W], c: i32[H, W]) -> (up: i32[H, 3 * W]) {
        border reflect on a
        border constant(7) on b
        border wrap on c
        up[y: H, x: 3 * W] = a[y, (x + 1) // 2] + 3 * b[y - 1, (x - 4) // 3 + 2] + 5 * c[y, 2 * x // 5 - 1] })";
    for (const char* words : {"H=3 W=97", "H=2 W=32", "H=1 W=1"}) {
        const ir::Call call = call_of(source, words);
        EXPECT_EQ(disagreement(interpret(call), call, options_of(GetParam(), "fuse=none"), 0), "") << words;
    }
    EXPECT_THAT(driver::generated_source(call_of(source, "H=3 W=97"), options_of(GetParam(), "fuse=none")),
                testing::AllOf(testing::ContainsRegex("load_repeating<i32x[0-9]+, 1, 3>"),
                               testing::ContainsRegex("load_repeating<i32x[0-9]+, 2, 5>")));
}

INSTANTIATE_TEST_SUITE_P(, Processors, testing::Values(16, 32, 64), testing::PrintToStringParamName());

struct Toolchain {
    const char* name;
    const char* command;
    int vector_bytes;
};

class OtherToolchains : public testing::TestWithParam<Toolchain> {};

/// Compiled and not run, since this machine need not have the instructions.
TEST_P(OtherToolchains, AcceptTheGeneratedCode) {
    const std::string file = fmt::format("{}toolchain-{}-{}.cpp", testing::TempDir(), GetParam().name, getpid());
    const auto compiles = [&](const std::string& source) {
        std::ofstream(file) << source;
        const std::string command = fmt::format("{} -std=c++17 -O1 -w -S -o /dev/null '{}'", GetParam().command, file);
        const bool succeeded = std::system(command.c_str()) == 0;
        std::remove(file.c_str());
        return succeeded;
    };
    if (!compiles("")) GTEST_SKIP() << "this machine lacks " << GetParam().command;
    EXPECT_TRUE(compiles(
        driver::generated_source(call_of(float_rod, "N=5003 T=2"), options_of(GetParam().vector_bytes, "depth=2"))));
    EXPECT_TRUE(compiles(
        driver::generated_source(call_of(assorted, "H=5 W=203"), options_of(GetParam().vector_bytes, "fuse=none"))));
}

INSTANTIATE_TEST_SUITE_P(
    , OtherToolchains,
    testing::Values(Toolchain{"gcc_avx512", "g++ -march=skylake-avx512", 64},
                    Toolchain{"gcc_sse2", "g++ -march=x86-64", 16},
                    Toolchain{"clang_avx2", "clang++ --target=x86_64-linux-gnu -march=haswell", 32},
                    Toolchain{"clang_avx512", "clang++ --target=x86_64-linux-gnu -march=skylake-avx512", 64},
                    Toolchain{"clang_neon", "clang++ --target=aarch64-linux-gnu", 16}),
    [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace tegula::property
