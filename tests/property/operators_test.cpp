// The forms that image operators take: narrow integers, split windows, shared selections, tables, gathers and private
// copies. Each is compared with the interpreter.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "agreement.h"
#include "environment.h"
#include "generate/trial.h"
#include "guard.h"
#include "harness/seeded.h"

namespace tegula::property {
namespace {

using driver::Target;

struct Operator {
    const char* name;
    const char* source;
    std::vector<const char*> arguments;
    /// Where its first arguments run every day. TEGULA_TEST_ALL runs all of them on every target.
    std::vector<Target> everyday{Target::Cpu};
};

void PrintTo(const Operator& one, std::ostream* stream) { *stream << one.name; }

const std::vector<Operator> operators = {
    {"NarrowArithmetic",
     R"(kernel k(a: u8[H, W], b: u8[H, W], c: i16[H, W]) -> (blur: u8[H, W], mix: i32[H, W], low: u8[H, W]) {
        let taps = [1, 4, 6, 4, 1]
        border mirror
        let across[y: H, x: W] = sum[k: 5](taps[k] * a[y, x + k - 2])
        blur[y: H, x: W] = u8((sum[k: 5](taps[k] * across[y + k - 2, x]) + 128) >> 8)
        let slope[y: H, x: W] = a[y, x + 1] - a[y, x - 1]
        border constant(-70000) on slope
        mix[y: H, x: W] = slope[y - 1, x] + 3 * u8(a[y, x] + b[y, x]) + 5 * u8(a[y, x] - b[y, x])
            + 7 * abs(a[y, x] - b[y, x]) + ((c[y, x] * a[y, x] - x) & 1023) + where(a[y, x] > 200, 255 - b[y, x], 9)
        low[y: H, x: W] = u8((a[y, x] - 3 * b[y, x] + c[y, x]) & 255) })",
     {"H=9 W=71", "H=1 W=1", "H=3 W=200", "H=0 W=4"}},
    {"CountersInLongLoops",
     R"(kernel k(a: u8[H, W], n: i32) -> (count: i64[H, W], total: i64[H, W]) {
        border wrap
        each y: H, x: W {
            let above = 0
            let balance = i64(-5)
            for i: 255 { if a[y + i, x - i] >= a[y, x] { above += 1 } else { balance -= a[y + i, x] } }
            for j: n { balance += a[y, x] }
            count[y, x] = above
            total[y, x] = balance } })",
     {"H=3 W=37 n=70", "H=2 W=5 n=0"}},
    {"BoxesUnderEveryBorder",
     R"(kernel k(a: u8[H, W], b: i16[H, W]) -> (p: u8[H, W], q: i64[H, W], r: i64[H, W], s: i16[H, W]) {
        border constant(200)
        p[y: H, x: W] = min[i: -2..=2, j: -3..=1](a[y + i, x + j])
        q[y: H, x: W] = sum[j: -2..=2, i: 0..=4](a[y - i, x + j] * b[y - i, x + j + 1])
        border constant(1), constant(2)
        r[y: H, x: W] = sum[i: -2..=2, j: -2..=2](a[y + i, x + j])
        border reflect, wrap
        s[y: H, x: W] = max[i: -2..=2, j: -2..=2](b[y + i, x + j]) })",
     {"H=11 W=41", "H=1 W=1", "H=2 W=70", "H=40 W=3"},
     {}},
    {"BoxesInsideAVolume",
     R"(kernel k(a: f32[D, H, W]) -> (p: f32[D, H, W], q: f32[D, H, W]) {
        p[z: 2..D - 2, y: 2..H - 2, x: 2..W - 2] = sum[i: -2..=2, j: -2..=2, l: -2..=2](a[z + i, y + j, x + l])
        border nearest
        q[z: D, y: H, x: W] = max[j: -2..=2, l: -2..=2](a[z, y + j, x + l] - a[z, y, x])
            + sum[l: 19](l * a[z, y, x + l]) })",
     {"D=9 H=8 W=19", "D=1 H=5 W=5"}},
    {"NanSpoilsOnlyItsWindows",
     R"(kernel k(a: f32[H, W]) -> (box: f32[H, W], least: f32[H, W], middle: f32[H, W]) {
        let b[y: H, x: W] = where((y * W + x) % 97 == 40, nan, a[y, x])
        border reflect
        box[y: H, x: W] = sum[i: -2..=2, j: -2..=2](b[y + i, x + j])
        least[y: H, x: W] = min[i: -2..=2, j: -2..=2](b[y + i, x + j])
        middle[y: H, x: W] = median[i: -1..=1, j: -2..=2](b[y + i, x + j]) })",
     {"H=19 W=43", "H=2 W=30"},
     {Target::Cpu, Target::OpenCl}},
    {"FullScalePixels",
     R"(kernel k(a: bool[H, W]) -> (blur: u16[H, W], slope: i32[H, W]) {
        let white[y: H, x: W] = u16(where(a[y, x] or x < W // 2, 65535, 0))
        let step[y: H, x: W] = u8(where(x < W // 2, 0, 255))
        border nearest
        blur[y: H, x: W] = u16(sum[i: -2..=2, j: -2..=2](white[y + i, x + j]) // 25)
        slope[y: H, x: W] = sum[i: -1..=1]((2 - abs(i)) * (step[y + i, x + 1] - step[y + i, x - 1])) })",
     {"H=7 W=45"},
     {Target::Cpu, Target::OpenCl}},
    {"MediansOfNeighbouringRows",
     R"(kernel k(a: u16[H, W], r: i32, c: i32) -> (out: u16[H, W]) {
        border reflect
        out[y: H, x: W] = median[i: -r..=r, j: -c..=c](a[y + i, x + j]) })",
     {"H=19 W=53 r=2 c=2", "H=13 W=37 r=1 c=1", "H=17 W=40 r=3 c=1", "H=3 W=5 r=2 c=2", "H=15 W=40 r=3 c=3"}},
    {"LargeMediansAgainstThoseOfWiderTypes",
     R"(kernel k(a: u8[H, W], b: i16[H, W]) -> (p: u8[H, W], q: i16[H, W]) {
        border wrap
        each y: H, x: W {
            let small = median[i: 11, j: 13](a[y + i, x + j])
            let signed = median[i: 3, j: 41](b[y + i, x + j])
            assert small == median[i: 11, j: 13](i32(a[y + i, x + j]))
            assert signed == median[i: 3, j: 41](i32(b[y + i, x + j]))
            p[y, x] = small
            q[y, x] = signed } })",
     {"H=5 W=47"},
     {}},
    {"ExponentialsInStep",
     R"(kernel k(a: f32[H, W], r: i32, s: f32 = 1.5) -> (out: f32[H, W]) {
        border nearest
        each y: H, x: W {
            let total = 0.0
            let weights = 0.0
            for i: -r..=r { for j: -r..=r {
                let w = exp(-(i * i + j * j) / (s * s)) * exp(-0.5 * ((a[y + i, x + j] - a[y, x]) / s) ** 2)
                total += w * a[y + i, x + j]
                weights += w } }
            out[y, x] = total / weights + exp(exp(0.1 * a[y, x]) - exp(a[y - 1, x] / 9)) } })",
     {"H=5 W=529 r=1", "H=1 W=1 r=2", "H=20 W=1700 r=6"}},
    {"TermsThatLaterRowsUseAgain",
     R"(kernel k(a: f32[H, W], b: u8[H, W]) -> (p: f32[H, W], q: f32[H, W]) {
        border mirror, wrap
        each y: H, x: W {
            p[y, x] = sum[i: -2..=1, j: -1..=2]((i + 3) * tanh(a[y + i, x + 2 * j] - a[y, x]))
            q[y, x] = sum[i: -1..=1, j: -1..=1](exp(-abs(1.0 * b[y + i, x - j] - b[y, x]) / 99) * a[y + i, x + j]) } })",
     {"H=7 W=531", "H=1 W=1", "H=2 W=9", "H=70 W=1100"},
     {}},
    {"ScansDownColumns",
     R"(kernel k(a: u8[H, W], u: i32[H, W], v: i32[H, W]) -> (table: i64[H, W], u, v) {
        table[y: H, x: W] = a[y, x]
        for y: 1..H { table[y, x: W] += table[y - 1, x] }
        border nearest
        for y: H - 1..-1 by -1 {
            u[y, x: W] = 3 * u[y + 1, x] + v[y + 2, x] - u[y - 1, x] + a[y, x + 1]
            v[y, x: W] = u[y, x] ^ v[y, x]
        }
        for y: 1..H { v[y, x: W] += v[y - 1, x - 1] } })",
     {"H=5 W=1031", "H=1 W=2000", "H=0 W=1500"}},
    {"TablesOfAByteAndOfAColumn",
     R"(kernel k(a: u8[H, W], t: i32[256], n: i32, g: f32 = 0.4) -> (p: u8[H, W], q: f32[H, W]) {
        p[y: H, x: W] = u8(t[a[y, x]] // n & 255)
        q[y: 1..H, x: 2..W] = (a[y, x] / 255) ** g + sin(g * x / W) * a[y, (2 * x + 1) * n // (2 * n + 5)] })",
     {"H=131 W=263 n=77", "H=3 W=40 n=0"}},
    {"GathersFarOutside",
     R"(kernel k(a: i32[H, W], wild: f32[H, W], d: i8[H, W]) -> (p: i32[H, W], q: f32[H, W]) {
        each y: H, x: W {
            let top = i32(wild[y, x])
            border constant(3), constant(4) on a
            let corner = a[top + 1, x + d[y, x] // 8] + a[top - 1, i32(wild[H - 1 - y, x]) + 2]
            border nearest on a
            p[y, x] = corner + a[y - d[y, x], top + 1] + d[y, (d[y, x] & 127) % W]
            q[y, x] = f32(top + i64(2)) - f32(top - i64(1)) } })",
     {"H=9 W=43", "H=1 W=1", "H=2 W=5"}},
    {"GatherThatFails",
     R"(kernel k(a: i32[N], at: i8[M]) -> (out: i32[M]) { out[i: M] = a[at[i] + i64(128)] })",
     {"N=200 M=99", "N=255 M=3"}},
    {"HistogramsAndScatteredSums",
     R"(kernel k(a: u8[H, W], v: f32[H, W], total: f64[B, 3]) -> (counts: i64[256], signs: i32[2], total) {
        border wrap
        each y: H, x: W {
            counts[a[y, x]] += 1
            if v[y, x] != 0 { signs[a[y, x] & 1] -= a[y, x] }
            total[a[y, x] + x, y] += v[y, x] + total[0, 0] } })",
     {"H=211 W=257 B=11", "H=150 W=401 B=2500", "H=1 W=1 B=1", "H=0 W=3 B=2"},
     {Target::Cpu, Target::OpenCl}},
};

class Operators : public testing::TestWithParam<Operator> {};

TEST_P(Operators, AgreeWithTheInterpreter) {
    if (GetParam().everyday.empty() && !exhaustive()) GTEST_SKIP() << "slow; set TEGULA_TEST_ALL=1";
    const auto fill = [](const std::string& name, const Array& outline) {
        return guarded(random_array(name, outline, 1), Guard::After);
    };
    const auto program = syntax::Program::parse(GetParam().source, "operator.teg");
    for (const char* arguments : GetParam().arguments) {
        const ir::Call call = harness::seeded_call(program, arguments, fill);
        const Outcome expected = interpret(call);
        ASSERT_TRUE(!expected.error || std::string_view(GetParam().name).ends_with("Fails")) << expected.error->what();
        note_for_crash(std::string(GetParam().source) + "\n" + arguments);
        for (const Target target : {Target::Cpu, Target::OpenCl, Target::Cuda}) {
            const bool everyday = std::ranges::count(GetParam().everyday, target) > 0;
            if (!why_missing(target).empty() || !(everyday || exhaustive())) continue;
            auto options = options_for(target);
            options.threads = 3;
            EXPECT_EQ(disagreement(expected, call, options, 1e-5), "") << name_of(target) << ", " << arguments;
        }
        if (!exhaustive()) break;
    }
}

INSTANTIATE_TEST_SUITE_P(, Operators, testing::ValuesIn(operators), testing::PrintToStringParamName());

TEST(Exponential, IsWithinThreeUlpAndRightAtTheExtremes) {
    const auto program = syntax::Program::parse(
        "kernel k(x: f32[N]) -> (any: f32[N], falling: f32[N]) { any = exp(x); falling = exp(-0.5 * abs(x + x)) }",
        "exp.teg");
    const std::vector<double> extremes{NAN, INFINITY, -INFINITY, 0, 88.7228, 88.7229, -87.33, -104, 1e30, -1e30};
    const auto fill = [&](const std::string& name, const Array& outline) {
        Array x = Array::zeros(outline.type, outline.shape, name);
        for (std::int64_t i = 0; i < x.shape[0]; ++i) {
            const double swept = 200.0 * static_cast<double>(i) / static_cast<double>(x.shape[0]) - 105;
            x.set(i, Scalar::real(Type::F32, i < std::ssize(extremes) ? extremes[i] : swept));
        }
        return x;
    };
    const ir::Call call = harness::seeded_call(program, "N=400000", fill);
    const auto job = driver::Job::prepare(call, options_for(Target::Cpu));
    job->run();
    for (const auto& [name, result] : job->results()) {
        for (std::int64_t i = 0; i < result.shape[0]; ++i) {
            const double x = call.arguments.at("x").at(i).as_double();
            const double exact = std::exp(name == "any" ? x : -std::abs(x));
            const double found = result.at(i).as_double();
            const bool is_right = std::isnan(x)      ? std::isnan(found)
                                  : exact >= 0x1p128 ? found == INFINITY
                                  : exact < 0x1p-126 ? found == 0 || std::abs(found - exact) < 0x1p-147
                                                     : std::abs(found - exact) <= std::ldexp(3, std::ilogb(exact) - 23);
            ASSERT_TRUE(is_right) << name << " at " << x << " is " << found << ", not " << exact;
        }
    }
}

TEST(Atan2, IsWithinThreeUlpAndRightAtTheExtremes) {
    const auto program =
        syntax::Program::parse("kernel k(y: f32[N], x: f32[N]) -> (a: f32[N]) { a = atan2(y, x) }", "a.teg");
    const std::vector<double> extremes{NAN, INFINITY, -INFINITY, 0, -0.0, 1, -1, 3e38, -3e38, 1e-10};
    const auto fill = [&](const std::string& name, const Array& outline) {
        Array values = Array::zeros(outline.type, outline.shape, name);
        for (std::int64_t i = 0; i < values.shape[0]; ++i) {
            const auto turn = static_cast<double>(i);
            const double swept =
                std::exp2(static_cast<double>(i % 61) - 30) * (name == "y" ? std::sin(turn) : std::cos(turn));
            values.set(i, Scalar::real(Type::F32, i < 100 ? extremes[name == "y" ? i / 10 : i % 10] : swept));
        }
        return values;
    };
    const ir::Call call = harness::seeded_call(program, "N=400000", fill);
    const auto job = driver::Job::prepare(call, options_for(Target::Cpu));
    job->run();
    for (const auto& [name, result] : job->results()) {
        for (std::int64_t i = 0; i < result.shape[0]; ++i) {
            const double y = call.arguments.at("y").at(i).as_double();
            const double x = call.arguments.at("x").at(i).as_double();
            const double exact = std::atan2(y, x);
            const double found = result.at(i).as_double();
            const double allowed = std::abs(exact) < 0x1p-126 ? 0x1p-126 : std::ldexp(3, std::ilogb(exact) - 23);
            const bool is_right =
                std::isnan(exact) ? std::isnan(found)
                                  : std::abs(found - exact) <= allowed && std::signbit(found) == std::signbit(exact);
            ASSERT_TRUE(is_right) << "atan2(" << y << ", " << x << ") is " << found << ", not " << exact;
        }
    }
}

}  // namespace
}  // namespace tegula::property
