// The forms that image operators take: narrow integers, split windows, shared selections, tables, gathers and private
// copies. Each is compared with the interpreter.

#include <gtest/gtest.h>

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
    /// The first runs every day on the CPU; the rest, and all on GPU plans unless `on_gpu`, with TEGULA_TEST_ALL.
    std::vector<const char*> arguments;
    bool on_gpu = false;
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
     {"H=11 W=41", "H=1 W=1", "H=2 W=70", "H=40 W=3"}},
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
     true},
    {"FullScalePixels",
     R"(kernel k(a: bool[H, W]) -> (blur: u16[H, W], slope: i32[H, W]) {
        let white[y: H, x: W] = u16(where(a[y, x] or x < W // 2, 65535, 0))
        let step[y: H, x: W] = u8(where(x < W // 2, 0, 255))
        border nearest
        blur[y: H, x: W] = u16(sum[i: -2..=2, j: -2..=2](white[y + i, x + j]) // 25)
        slope[y: H, x: W] = sum[i: -1..=1]((2 - abs(i)) * (step[y + i, x + 1] - step[y + i, x - 1])) })",
     {"H=7 W=45"},
     true},
};

class Operators : public testing::TestWithParam<Operator> {};

TEST_P(Operators, AgreeWithTheInterpreter) {
    const auto fill = [](const std::string& name, const Array& outline) {
        return guarded(random_array(name, outline, 1), Guard::After);
    };
    const auto program = syntax::Program::parse(GetParam().source, "operator.teg");
    for (const char* arguments : GetParam().arguments) {
        const ir::Call call = harness::seeded_call(program, arguments, fill);
        const Outcome expected = interpret(call);
        note_for_crash(std::string(GetParam().source) + "\n" + arguments);
        for (const Target target : {Target::Cpu, Target::OpenCl, Target::Cuda}) {
            const bool everyday = target == Target::Cpu || (target == Target::OpenCl && GetParam().on_gpu);
            if (!why_missing(target).empty() || !(everyday || exhaustive())) continue;
            auto options = options_for(target);
            options.threads = 3;
            EXPECT_EQ(disagreement(expected, call, options, 1e-5), "") << name_of(target) << ", " << arguments;
        }
        if (!exhaustive()) break;
    }
}

INSTANTIATE_TEST_SUITE_P(, Operators, testing::ValuesIn(operators), testing::PrintToStringParamName());

}  // namespace
}  // namespace tegula::property
