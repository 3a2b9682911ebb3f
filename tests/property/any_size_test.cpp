// Code that is planned once: which variant a call takes, and that each is right wherever it is taken.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "driver/repertoire.h"
#include "environment.h"
#include "harness/seeded.h"
#include "variants.h"

namespace tegula::property {
namespace {

using driver::Target;

syntax::Program parsed(const std::string& source) { return syntax::Program::parse(source, "sizes.teg"); }

ir::Call outline_call(const syntax::Program& program, const std::string& words) {
    return harness::seeded_call(program, words, [](const std::string&, const Array& outline) { return outline; });
}

std::vector<driver::Variant> variants_of(const ir::Call& call, Target target) {
    return driver::plan_for_any_size(call, target, target == Target::Cpu ? device::host_cpu() : device::find("h100"),
                                     {});
}

/// The call at which each of the kernel's sizes takes the next of some values.
ir::Call sized_call(const syntax::Program& program, const std::vector<std::int64_t>& extents, int steps) {
    const syntax::Signature signature = program.signature("");
    syntax::Arguments arguments;
    for (std::size_t i = 0; i < signature.sizes.size(); ++i)
        arguments.sizes[signature.sizes[i]] = extents[std::min(i, extents.size() - 1)];
    for (const syntax::Parameter& parameter : signature.parameters) {
        if (!parameter.axes.empty() || parameter.is_border) continue;
        if (parameter.name == "steps" || (!parameter.has_default && is_integer(parameter.type)))
            arguments.values[parameter.name] = Array::of(Scalar::integer(parameter.type, steps));
        if (!parameter.has_default && is_float(parameter.type))
            arguments.values[parameter.name] = Array::of(Scalar::real(parameter.type, 0.5));
    }
    return program.bind("", arguments);
}

TEST(AnySize, ExamplesKeepTheirTunedPlansAtOtherSizes) {
    for (const harness::Example& example : harness::examples_in(TEGULA_SOURCE_DIR "/examples")) {
        const auto program = syntax::Program::load(example.path);
        const std::vector<std::string> sizes = program.signature("").sizes;
        const bool is_volume = std::ranges::count(sizes, "D") > 0;
        const ir::Call steering = sized_call(program,
                                             sizes.size() == 1 ? std::vector<std::int64_t>{1 << 22}
                                             : is_volume       ? std::vector<std::int64_t>{256}
                                                               : std::vector<std::int64_t>{4096, 4096, 100},
                                             100);
        for (const Target target : {Target::Cpu, Target::Cuda}) {
            if (target == Target::Cuda && !exhaustive() && example.path.stem() != "heat2d") continue;
            const std::vector<driver::Variant> variants = variants_of(steering, target);
            // On a GPU, rows of whole 16-byte words have a variant of their own.
            const std::size_t tuned = target == Target::Cuda && variants.size() == 3 ? 1 : 0;
            for (const auto& extents : {std::vector<std::int64_t>{1000, 3001, 37}, {97, 64, 500}, {8191, 77, 1}}) {
                const auto taken = first_to_admit(variants, sized_call(program, extents, 37));
                EXPECT_LE(taken.value_or(variants.size()), tuned) << example.path << " at " << extents.front();
            }
            for (const std::int64_t extent : {0, 1, 1 << 20})
                EXPECT_TRUE(first_to_admit(variants, sized_call(program, {extent}, 0))) << example.path;
        }
    }
}

TEST(AnySize, GridsOver2To31CellsGetWideAddressesOnAGpu) {
    const auto program = parsed("kernel k(a: f32[H, W]) -> (b: f32[H, W]) { b[y: H, x: W] = a[H - 1 - y, x] }");
    const std::vector<driver::Variant> variants = variants_of(outline_call(program, "H=512 W=512"), Target::Cuda);
    EXPECT_EQ(first_to_admit(variants, outline_call(program, "H=40000 W=50000")), 0);
    EXPECT_GT(first_to_admit(variants, outline_call(program, "H=50000 W=50000")), 0);
    EXPECT_NE(variants.front().source.text, variants.back().source.text);
}

struct Refusal {
    std::string source;
    std::string steering;
    std::string other;
    bool is_refused = false;
};

TEST(AnySize, RefusesOnlyWindowsMatrixOrdersAndConstants) {
    const std::vector<Refusal> cases{
        {"kernel k(x: f32[N], w: f32[K]) -> (y: f32[N - K + 1]) { y[i: N - K + 1] = sum[j: K](w[j] * x[i + j]) }",
         "N=999 K=5", "N=999 K=6", true},
        {"kernel k(a: f32[E, N, N]) -> (t: f32[E]) { t[e: E] = sum[i: N](a[e, i, i]) }", "E=999 N=4", "E=999 N=5",
         true},
        {"kernel k(a: f32[N], s: i32) -> (a) { a[i: 0..N by s] = 1 }", "N=999 s=2", "N=999 s=3", true},
        {"kernel k(a: f32[N], s: i32) -> (a) { a[i: 0..N by s] = 1 }", "N=999 s=2", "N=7 s=2"},
        {"kernel k(a: f32[N], by: i32) -> (a) { border wrap\n a[i: N] = a[i + by] }", "N=999 by=3", "N=999 by=-70"},
        {"kernel k(a: f32[M, N], x: f32[N]) -> (y: f32[M]) { y[i: M] = sum[j: N](a[i, j] * x[j]) }", "M=999 N=8",
         "M=999 N=5000"},
        {"kernel k(a: f32[N], b: f32[N]) -> (c: f32[N]) { border wrap\n c[i: N] = sum[j: N](a[j] * b[i - j]) }", "N=40",
         "N=41"},
        {"kernel k(x: f32[N], at: i32[N, K]) -> (y: f32[N]) { y[i: N] = sum[j: K](x[at[i, j]]) }", "N=999 K=7",
         "N=999 K=9"},
    };
    for (const Refusal& one : cases) {
        const auto program = parsed(one.source);
        const std::vector<driver::Variant> variants = variants_of(outline_call(program, one.steering), Target::Cpu);
        EXPECT_EQ(first_to_admit(variants, outline_call(program, one.steering)), 0) << one.source;
        EXPECT_EQ(!first_to_admit(variants, outline_call(program, one.other)), one.is_refused) << one.source;
    }
}

struct Sweep {
    std::string name;
    std::string source;
    std::string schedule;
    std::vector<std::string> calls;  ///< The first steers.
};

void PrintTo(const Sweep& sweep, std::ostream* stream) { *stream << sweep.name; }

const std::vector<Sweep> sweeps{
    {"UnrelatedArrays",
     R"(kernel k(a: f32[H, W], b: f32[M, N], dy: i32, dx: i64) -> (c: f32[H, W]) {
            border constant(2), mirror on b
            c[y: H, x: W] = b[y + dy, x] + a[y, x + dx]
        })",
     "",
     {"H=40 W=70 M=50 N=80 dy=3 dx=0", "H=9 W=300 M=2 N=1 dy=-1 dx=0", "H=3 W=5 M=0 N=4 dy=0 dx=0",
      "H=3 W=5 M=4 N=0 dy=3 dx=0", "H=0 W=5 M=0 N=0 dy=3 dx=9", "H=3 W=5 M=4 N=4 dy=3 dx=1"}},
    {"ExtentsThatBoundsCannotSettle",
     R"(kernel k(x: f32[N], d: i32) -> (y: f32[where(d > 2, N | d, N - 2)]) {
            border nearest
            let count = where(d > 2, N | d, N - 2)
            let t[i: count] = x[i] + x[i + 1]
            y[i: count] = t[i - 1] + t[i + 1]
        })",
     "",
     {"N=1001 d=6", "N=1001 d=0", "N=40 d=3", "N=1 d=1"}},
    {"SourcesAndReceivers",
     R"(kernel k(u: f32[H, W], w: f32[T], at: i32[S, 2], steps: i32) -> (u, heard: f32[steps, S]) {
            for t: steps {
                u[y: 1..H-1, x: 1..W-1] = 0.25 * (u[y-1, x] + u[y+1, x] + u[y, x-1] + u[y, x+1])
                each s: S { u[(H - 1) * at[s, 0], s * 7 % W] += w[t] }
                heard[t, s: S] = u[H // 2, (W - 1) * at[s, 1]]
            }
        })",
     "tiling=ghost depth=4 tile=16x64",
     {"H=20 W=60 T=3 S=12 steps=3", "H=90 W=333 T=11 S=40 steps=11", "H=2 W=1 T=5 S=3 steps=5",
      "H=20 W=60 T=3 S=0 steps=2", "H=20 W=60 T=3 S=12 steps=4", "H=0 W=9 T=3 S=1 steps=0"}},
    {"RowAndColumnSums",
     R"(kernel k(a: f32[M, N]) -> (rows: f32[M], columns: f32[N]) {
            rows[i: M] = sum[j: N](a[i, j])
            columns[j: N] = sum[i: M](a[i, j])
        })",
     "",
     {"M=100 N=130", "M=701 N=99", "M=3 N=9000", "M=1 N=1", "M=0 N=7"}},
    {"RoundedSizes",
     R"(kernel k(a: f32[N]) -> (b: f32[i64(ceil(0.3 * N))]) { b[i: i64(ceil(0.3 * N))] = a[3 * i] })",
     "",
     {"N=1000", "N=1", "N=0", "N=3337"}},
};

class Sweeps : public testing::TestWithParam<Sweep> {};

TEST_P(Sweeps, AgreeWithTheInterpreterInEveryVariant) {
    const Sweep& sweep = GetParam();
    const auto program = parsed(sweep.source);
    for (const Target target : {Target::Cpu, Target::Cuda}) {
        if (!why_missing(target).empty() || (target == Target::Cuda && !exhaustive())) continue;
        Variants variants(outline_call(program, sweep.calls.front()), options_for(target, sweep.schedule));
        for (const std::string& words : sweep.calls) {
            const ir::Call call = harness::seeded_call(program, words);
            EXPECT_TRUE(first_to_admit(variants.list, call)) << words;
            EXPECT_EQ(variants.disagreement(call, 1e-4), "") << words;
        }
    }
}

INSTANTIATE_TEST_SUITE_P(AnySize, Sweeps, testing::ValuesIn(sweeps), testing::PrintToStringParamName());

TEST(NewShapes, ShareCodeWhateverTheirParity) {
    const auto program = parsed(R"(
        import image
        kernel k(a: f32[H, W]) = image.pyramid_down(image.pyramid_down(a)))");
    std::set<std::string> texts;
    for (const char* words : {"H=1000 W=1000", "H=1001 W=1000", "H=1002 W=1003", "H=1003 W=1001", "H=1000 W=1002"})
        texts.insert(driver::generated_source(outline_call(program, words), {.target = Target::Cpu}));
    EXPECT_EQ(texts.size(), 1);
}

TEST(NewShapes, SharePlansOnceSeveralHaveNeededTheirOwnCode) {
    // Each small offset is a constant in a run's own code.
    const auto program =
        parsed("kernel k(a: f32[H, W], by: i32) -> (a) { border wrap\n a[y: H, x: W] = a[y, x + by] }");
    const auto machine = driver::Machine::open({.target = Target::Cpu});
    driver::Repertoire repertoire;
    for (int turn = 0; turn < 30; ++turn) {
        const ir::Call call =
            harness::seeded_call(program, fmt::format("H={} W={} by={}", 1 + 7 * turn % 23, 90 - 3 * turn, 31 + turn));
        const auto job = repertoire.prepare(*machine, call, {});
        const auto run = [&] {
            job->run();
            return job->results();
        };
        EXPECT_EQ(run_disagreement(interpret(call), 0, run), "") << turn;
    }
    EXPECT_LE(machine->loads(), 5);

    // Another kernel of the same name is not mistaken for it.
    const ir::Call other = harness::seeded_call(
        parsed("kernel k(a: f32[H, W], by: i32) -> (a) { border mirror\n a[y: H, x: W] = a[y, x + by] }"),
        "H=5 W=50 by=40");
    const auto job = repertoire.prepare(*machine, other, {});
    job->run();
    EXPECT_EQ(run_disagreement(interpret(other), 0, [&] { return job->results(); }), "");
}

}  // namespace
}  // namespace tegula::property
