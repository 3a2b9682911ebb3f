// Where hexagons are legal, how they lean, and how few buffers they take.

#include "plan/hexagons.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "fixture.h"

namespace tegula::test {
namespace {

using driver::explain;
using testing::ElementsAre;
using testing::HasSubstr;

const std::string hex_large = "H=4096 W=4096 steps=64";

plan::Hexagons hexagons_of(const std::string& source) {
    const auto program = prepare::prepare(outline(source, "H=100 W=200 steps=10"));
    const auto loop = std::ranges::find_if(
        program->steps, [](const prepare::Step& step) { return std::holds_alternative<prepare::Loop>(step.node); });
    const plan::Grouping grouping = plan::group_loop(*program, program->steps.at(loop - program->steps.begin()));
    return std::get<plan::Hexagons>(plan::find_hexagons(*program, std::get<plan::Group>(grouping)));
}

TEST(Hexagons, KeepAJacobiFieldInTwoBuffersAndCopyItsRimTwice) {
    const plan::Hexagons hexagons = hexagons_of(heat);
    EXPECT_EQ(hexagons.donors.size(), 2);
    EXPECT_EQ(hexagons.homes.at(0).rim_steps, 2);
    EXPECT_EQ(hexagons.before.per_step, 1);
}

TEST(Hexagons, WriteAWaveOverItsPast) {
    const plan::Hexagons hexagons = hexagons_of(stepping(
        "let next[y: H, x: W] = u[y-4, x] + u[y+4, x+2] - v[y, x] * c[y, x]\nv = u\nu = next", "border nearest"));
    EXPECT_EQ(hexagons.donors.size(), 2);
    EXPECT_EQ(hexagons.after.at(0).value().per_step, 4);
    EXPECT_EQ(hexagons.after.at(1).value().per_step, 2);
}

TEST(Hexagons, UpdateAStaggeredPairInPlaceAndLeanByOneCell) {
    const plan::Hexagons hexagons = hexagons_of(
        stepping("u[0, x: W] = t\nu[y: 1..H, x: W] -= v[y, x] - v[y-1, x]\nv[y: H-1, x: W] -= u[y+1, x] - u[y, x]"));
    EXPECT_EQ(hexagons.donors.size(), 2);
    EXPECT_EQ(hexagons.before.per_step, 1);
    EXPECT_EQ(hexagons.after.at(0).value().per_step, 1);
    EXPECT_EQ(hexagons.after.at(1).value().per_step, 0);
}

TEST(Hexagons, LetAChainOfStagesShareTwoBuffers) {
    const std::string chain =
        "let a[y: H, x: W] = u[y-1, x] + u[y, x]\nlet b[y: H, x: W] = a[y+1, x] * a[y, x]\n"
        "let d[y: H, x: W] = b[y, x-1] - b[y, x]\nu[y: H, x: W] = d[y, x+1] + d[y, x]";
    EXPECT_EQ(hexagons_of(stepping(chain, "border nearest")).donors.size(), 2);
}

class HexagonPins : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Plans, HexagonPins, testing::Values(cpu, gpu),
                         [](const auto& info) { return info.param == cpu ? "cpu" : "gpu"; });

TEST_P(HexagonPins, HoldForAnyDepthAndTile) {
    for (const auto& [depth, launches] : {std::pair{1, 128}, {4, 33}, {7, 20}, {2147483647, 2}}) {
        const plan::Report report =
            explain(outline(heat, hex_large), on(GetParam(), "tiling=hex tile=1x32 depth=" + std::to_string(depth)));
        EXPECT_TRUE(report.dropped_pins.empty());
        EXPECT_EQ(report.kernels.at(0).tiling, "hex");
        EXPECT_EQ(report.kernels.at(0).launches, launches);
        EXPECT_EQ(report.kernels.at(0).redundancy, 1);
        EXPECT_THAT(report.kernels.at(0).tile, ElementsAre(1, 32));
    }
}

TEST_P(HexagonPins, GiveWayToGhostZonesWhereTheOuterAxisWraps) {
    const std::string torus = stepping("u[y: H, x: W] = u[y-1, x] + u[y, x+1]", "border wrap");
    const plan::Report report = explain(outline(torus, hex_large), on(GetParam(), "tiling=hex depth=4"));
    ASSERT_EQ(report.dropped_pins.size(), 1);
    EXPECT_EQ(report.dropped_pins[0].pin, "tiling=hex");
    EXPECT_THAT(report.dropped_pins[0].reason, HasSubstr("'u' wraps around"));
    EXPECT_EQ(report.kernels.at(0).tiling, "ghost");
}

TEST_P(HexagonPins, LeaveAnInnerAxisThatWrapsWhole) {
    const std::string tube = stepping("u[y: 1..H, x: W] = u[y-1, x] + u[y, x+1]", "border wrap");
    const plan::Report report = explain(outline(tube, hex_large), on(GetParam(), "tiling=hex tile=8x32"));
    EXPECT_THAT(report.kernels.at(0).tile, ElementsAre(8, 4096));
    ASSERT_EQ(report.dropped_pins.size(), 1);
    EXPECT_THAT(report.dropped_pins[0].reason, HasSubstr("axis 1 wraps"));
}

TEST_P(HexagonPins, ChangeNoCode) {
    const auto source = [](const std::string& words, const std::string& pins) {
        return driver::generated_source(outline(heat, words), on(GetParam(), "tiling=hex " + pins));
    };
    EXPECT_TRUE(source(hex_large, "") == source("H=3000 W=5001 steps=1", "depth=3 tile=7x40"));
}

TEST(Hexagons, WinInAVolumeWhateverTheStepCount) {
    const std::string volume = R"(kernel k(u: f32[D, H, W], steps: i32) -> (u) { for t: steps {
        u[z: 1..D-1, y: 1..H-1, x: 1..W-1] += u[z-1, y, x] + u[z+1, y, x] + u[z, y-1, x] + u[z, y+1, x] + u[z, y, x-1] + u[z, y, x+1] } })";
    for (const char* steps : {"steps=1", "steps=64", "steps=1001"})
        EXPECT_EQ(explain(outline(volume, std::string("D=400 H=400 W=400 ") + steps), on(cpu)).kernels.at(0).tiling,
                  "hex")
            << steps;
}

TEST_P(HexagonPins, AreAmongCandidatesThatSpanTheSpace) {
    std::string all;
    for (const plan::Candidate& candidate : explain(outline(heat, hex_large), on(GetParam())).candidates)
        all += candidate.schedule + "\n";
    for (const char* pins : {"tiling=none", "ghost depth=1 ", "ghost depth=8 ", "hex depth=1 ", "hex depth=128 "})
        EXPECT_THAT(all, HasSubstr(pins));
}

}  // namespace
}  // namespace tegula::test
