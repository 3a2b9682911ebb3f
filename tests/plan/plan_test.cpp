// What the planner chooses, what it says of it, and what the generated code depends on.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "fixture.h"

namespace tegula::test {
namespace {

using driver::explain;
using driver::generated_source;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const std::string large = "H=8192 W=8192 steps=64";
constexpr double large_bytes = 4.0 * 8192 * 8192;

const std::string blur = R"(kernel blur(img: f32[H, W], radius: i32 = 2) -> (out: f32[H, W]) {
    border nearest
    let across[y: H, x: W] = sum[k: -radius..=radius](img[y, x+k])
    out[y: H, x: W] = sum[k: -radius..=radius](across[y+k, x]) })";

class OnEachDevice : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Plans, OnEachDevice, testing::Values(cpu, gpu),
                         [](const auto& info) { return info.param == cpu ? "cpu" : "gpu"; });

TEST_P(OnEachDevice, TileALargeStencilInTimeAndSoMoveFewerBytes) {
    const plan::Report plain = explain(outline(heat, large), on(GetParam(), "tiling=none memory=readonly"));
    const plan::Report tiled = explain(outline(heat, large), on(GetParam()));
    ASSERT_EQ(tiled.kernels.size(), 1);
    EXPECT_EQ(plain.kernels[0].launches, 64);
    EXPECT_EQ(plain.kernels[0].bound, "memory");
    // A GPU's bytes are those that its loads and stores request: five and one for each cell.
    EXPECT_NEAR(plain.kernels[0].global_bytes / (64 * large_bytes), GetParam() == cpu ? 2 : 6, 0.05);
    EXPECT_EQ(tiled.kernels[0].tiling, "ghost");
    EXPECT_LT(tiled.kernels[0].global_bytes, plain.kernels[0].global_bytes / 2);
    EXPECT_LT(tiled.predicted_seconds, plain.predicted_seconds);
}

TEST_P(OnEachDevice, CountTheGhostZone) {
    const plan::KernelReport kernel =
        explain(outline(heat, large), on(GetParam(), "tiling=ghost depth=7 tile=32x64 memory=shared")).kernels.at(0);
    EXPECT_EQ(kernel.launches, 10);
    EXPECT_THAT(kernel.tile, ElementsAre(32, 64));
    // The mean step computes three cells past each side.
    EXPECT_NEAR(kernel.redundancy, 38.0 * 70 / (32 * 64), 0.02);
}

TEST_P(OnEachDevice, ListCandidatesThatCanBePinned) {
    const ir::Call call = outline(heat, large);
    const plan::Report report = explain(call, on(GetParam()));
    ASSERT_GE(report.candidates.size(), 20);
    EXPECT_EQ(report.candidates[0].schedule, report.schedule);
    EXPECT_TRUE(std::ranges::is_sorted(report.candidates, {}, &plan::Candidate::predicted_seconds));
    for (const plan::Candidate& candidate : report.candidates) {
        const plan::Report pinned = explain(call, on(GetParam(), candidate.schedule));
        EXPECT_NEAR(pinned.predicted_seconds / candidate.predicted_seconds, 1, 1e-9) << candidate.schedule;
        EXPECT_TRUE(pinned.dropped_pins.empty()) << candidate.schedule;
    }
}

TEST_P(OnEachDevice, FuseAPipelineUnlessToldNotTo) {
    const ir::Call call = outline(blur, "H=4096 W=4096");
    EXPECT_THAT(explain(call, on(GetParam(), "fuse=all")).kernels.at(0).stages, ElementsAre("across", "out"));
    EXPECT_EQ(explain(call, on(GetParam())).kernels.size(), 1);
    EXPECT_EQ(explain(call, on(GetParam(), "fuse=none")).kernels.size(), 2);
}

TEST_P(OnEachDevice, SayWhyAPinIsDropped) {
    const ir::Call call = outline(stepping("u[y: H, x: W] = u[H-1-y, x]"), large);
    const plan::Report report = explain(call, on(GetParam(), "depth=4"));
    ASSERT_EQ(report.dropped_pins.size(), 1);
    EXPECT_EQ(report.dropped_pins[0].pin, "depth=4");
    EXPECT_THAT(report.dropped_pins[0].reason, HasSubstr("reads 'u' at other than a fixed distance"));
}

TEST_P(OnEachDevice, SayThatThereIsNoTimeLoopToTile) {
    const plan::Report report = explain(outline(blur, "H=500 W=500"), on(GetParam(), "depth=3"));
    ASSERT_EQ(report.dropped_pins.size(), 1);
    EXPECT_THAT(report.dropped_pins[0].reason, HasSubstr("no loop"));
}

TEST_P(OnEachDevice, DropOnlyThePinThatDoesNotFit) {
    const std::string depth = GetParam() == cpu ? "depth=2000" : "depth=4";
    const plan::Report report =
        explain(outline(heat, "H=90000 W=90000 steps=2000"), on(GetParam(), depth + " tiling=ghost tile=90000x90000"));
    ASSERT_EQ(report.dropped_pins.size(), 1);
    EXPECT_EQ(report.dropped_pins[0].pin, "tile=90000x90000");
    EXPECT_EQ(report.kernels.at(0).tiling, "ghost");
}

TEST_P(OnEachDevice, KeepPinsThatOnlyLookTooLarge) {
    const std::string torus = stepping("u[y: H, x: W] = u[y-1, x] + u[y, x+1]", "border wrap");
    for (const char* pins : {"tile=2000000000x2000000000 depth=2", "depth=2147483647 tile=16x16"}) {
        EXPECT_TRUE(explain(outline(torus, "H=32 W=32 steps=4"), on(GetParam(), pins)).dropped_pins.empty()) << pins;
    }
    const plan::Report report =
        explain(outline(torus, "H=32 W=32 steps=2000000"), on(GetParam(), "depth=2000000 tile=16x16"));
    ASSERT_EQ(report.dropped_pins.size(), 1);
    EXPECT_EQ(report.dropped_pins[0].pin, "depth=2000000");
}

TEST_P(OnEachDevice, LetOneThreadScatterRowsThatCouldCollide) {
    const auto tile_of = [](const std::string& target) {
        const std::string source =
            "kernel k(a: f32[N, 3], to: u8[N]) -> (b: f32[2 * N, 3]) { each i: N { " + target + " = a[i] } }";
        return explain(outline(source, "N=1000000"), on(GetParam())).kernels.at(0).tile.at(0);
    };
    EXPECT_EQ(tile_of("b[to[i]]"), 1000000);
    EXPECT_LT(tile_of("b[2 * i]"), 1000000);
}

TEST(Plans, StaySmallForNestsThatWouldExplode) {
    std::string breaks = "s += 1";
    for (int level = 0; level < 40; ++level) {
        breaks = "for i" + std::to_string(level) + ": n { " + breaks + "; if s > 5 { break } }";
    }
    const std::vector<std::string> bodies = {breaks,
                                             "let dims = [60, 60, 60]\nfor l: 3 { for i: dims[l] { for j: dims[l] { "
                                             "for k: dims[l] { s = 3 * s + a[(i + j + k) % N] } } } }",
                                             "let p = a[0] > 0; let q = a[1] > 0\nfor i: 60 { let r = p or q or n == "
                                             "i; p = q; q = r }\nif not q { s = a[a[2]] }"};
    for (const std::string& body : bodies) {
        const std::string source = "kernel k(a: i32[N], n: i32) -> (s: i32) {\n" + body + "\n}";
        EXPECT_LT(std::ranges::count(generated_source(outline(source, "N=100 n=1"), on(cpu)), '\n'), 4000) << body;
    }
}

TEST_P(OnEachDevice, KeepTheirCodeForOtherStepCountsSizesAndFloats) {
    const auto source = [](const std::string& words) { return generated_source(outline(heat, words), on(GetParam())); };
    const std::string usual = source(large);
    for (const char* words :
         {"H=8192 W=8192 steps=0", "H=8192 W=8192 steps=1", "H=8192 W=8192 steps=100003 rate=0.1"}) {
        EXPECT_TRUE(source(words) == usual) << words;
    }
    // A GPU's wide loads need rows that they divide, and its best block depends on how the tiles fill the device.
    EXPECT_TRUE(source(GetParam() == cpu ? "H=5001 W=7003 steps=7" : "H=8001 W=8100 steps=7") == usual);
}

TEST_P(OnEachDevice, SpecialiseOnAWindow) {
    const auto source = [](const std::string& words) { return generated_source(outline(blur, words), on(GetParam())); };
    EXPECT_TRUE(source("H=4096 W=4096 radius=1") != source("H=4096 W=4096 radius=2"));
}

TEST_P(OnEachDevice, CheckOnlyWhatRangesCannotSettle) {
    const auto kernels = [](const std::string& body) {
        const std::string source = generated_source(outline(stepping(body), large), on(GetParam()));
        return source.substr(source.find("tegula_0_"));
    };
    EXPECT_THAT(kernels("u[y: 1..H, x: W] = u[y-1, x]"), Not(HasSubstr("fail(")));
    EXPECT_THAT(kernels("u[y: H, x: W] = where(x > 0, u[y, x-1], 0)"), Not(HasSubstr("fail(")));
    EXPECT_THAT(kernels("u[y: H, x: W] = c[y, u8(u[y, x])]"), Not(HasSubstr("fail(")));
    EXPECT_THAT(kernels("u[y: H, x: W] = c[y, i32(u[y, x])]"), HasSubstr("fail("));
}

TEST(CpuPlans, KeepSmallIntegersInNarrowLanes) {
    const std::string source = generated_source(outline(R"(kernel k(a: u8[H, W]) -> (a) {
        border wrap
        a[y: H, x: W] = u8(sum[i: -1..=1, j: -1..=1](a[y+i, x+j]) // 9) })",
                                                        "H=2000 W=2000"),
                                                on(cpu));
    EXPECT_THAT(source, HasSubstr("i16x16"));
    EXPECT_THAT(source, Not(HasSubstr("using i64x")));
}

TEST(CpuPlans, DropWhatIsForAGpu) {
    const plan::Report report = explain(outline(heat, large), on(cpu, "block=32x8 depth=3"));
    ASSERT_EQ(report.dropped_pins.size(), 1);
    EXPECT_EQ(report.dropped_pins[0].pin, "block=32x8");
    EXPECT_EQ(report.kernels.at(0).depth, 3);
}

TEST(Plans, RunARecurrenceAsOneLaunch) {
    const std::string source = "kernel k(a: f32[N, C]) -> (a) { for n: 1..N { a[n, c: C] += a[n-1, c] } }";
    EXPECT_EQ(explain(outline(source, "N=100000 C=5"), on(gpu)).kernels.at(0).launches, 1);
    EXPECT_EQ(explain(outline(source, "N=50 C=100000"), on(gpu)).kernels.at(0).launches, 1);
}

TEST(Schedules, ReadBackAndRefuseNonsense) {
    const std::string all = "fuse=all tiling=ghost depth=3 tile=4x8x32 block=32x8 coarsen=2 memory=shared";
    EXPECT_EQ(to_string(plan::parse_schedule(all)), all);
    const std::vector<std::pair<std::string, std::string>> faults = {
        {"dept=3", "did you mean 'depth'"}, {"tiling=gost", "did you mean 'ghost'"},
        {"depth", "needs a value"},         {"depth=0", "not '0'"},
        {"depth=2x2", "not '2x2'"},         {"tile=8x", "not '8x'"},
        {"block=1x2x3", "up to 2"},         {"depth=99999999999", "2147483647"}};
    for (const auto& fault : faults) {
        EXPECT_THAT([&] { plan::parse_schedule(fault.first); },
                    testing::ThrowsMessage<UsageError>(HasSubstr(fault.second)));
    }
}

}  // namespace
}  // namespace tegula::test
