#include "cluster/cut.h"

#include <gmock/gmock.h>

#include "cluster/grids.h"
#include "plan/fixture.h"

namespace tegula::cluster {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

Forecast heat_on(std::int64_t count, const std::string& network, const std::string& schedule = "",
                 const std::string& sizes = "H=1024 W=1024 steps=256") {
    return forecast(test::outline(test::heat, sizes), count, network::parse_link(network),
                    test::on(test::cpu, schedule));
}

auto drops(const std::string& pin, const std::string& reason) {
    return Contains(AllOf(Field(&plan::DroppedPin::pin, pin), Field(&plan::DroppedPin::reason, HasSubstr(reason))));
}

TEST(Cut, SlowMessagesMeanADeepHalo) {
    const Forecast fast = heat_on(2, "node");
    for (const char* slow : {"node latency=1ms", "node overhead=1ms"}) {
        const Forecast chosen = heat_on(2, slow);
        EXPECT_GE(chosen.cut.chosen().choice.halo, 32) << slow;
        EXPECT_GT(chosen.cut.chosen().choice.halo, fast.cut.chosen().choice.halo) << slow;
        EXPECT_GT(heat_on(2, slow, "halo=1").report.predicted_seconds, 3 * chosen.report.predicted_seconds) << slow;
    }
}

TEST(Cut, WorkHidesOnlyWhatTravelsByItself) {
    const std::string large = "H=16384 W=16384 steps=256";
    const Forecast travels = heat_on(4, "latency=20ms bandwidth=1GB/s", "halo=16", large);
    EXPECT_TRUE(travels.cut.chosen().choice.overlaps);
    EXPECT_GT(travels.cut.chosen().cost.hidden_seconds, 0);
    EXPECT_FALSE(heat_on(4, "node overhead=20ms", "halo=16", large).cut.chosen().choice.overlaps);
}

TEST(Cut, HalosDoNotSwallowTheGrid) {
    const std::string sizes = "H=8192 W=8192 steps=100000";
    const Forecast crawling = heat_on(4, "latency=100s bandwidth=1GB/s", "", sizes);
    EXPECT_LT(crawling.cut.chosen().bytes, 2 * heat_on(4, "node", "halo=1", sizes).cut.chosen().bytes);
}

TEST(Cut, GridsFollowTheShape) {
    const auto best = [](std::int64_t rows, std::int64_t columns, std::int64_t count) {
        return promising_grids({{"H", rows, 1}, {"W", columns, 1}}, count).front();
    };
    EXPECT_THAT(best(4096, 4096, 2), ElementsAre(2, 1));
    EXPECT_THAT(best(3, 100000, 4), ElementsAre(1, 4));
    EXPECT_THAT(best(65536, 65536, 1024), testing::AnyOf(ElementsAre(32, 32), ElementsAre(64, 16)));
    EXPECT_THAT(best(0, 0, 7), testing::UnorderedElementsAre(7, 1));
}

TEST(Cut, EfficiencyFallsAsPartsShrink) {
    const std::string sizes = "H=100000 W=100000 steps=1000";
    const Forecast few = heat_on(16, "ethernet", "", sizes);
    const Forecast many = heat_on(1'000'000, "ethernet", "", sizes);
    EXPECT_GT(few.efficiency(), 0.8);
    EXPECT_LT(many.efficiency(), few.efficiency());
    EXPECT_LT(many.report.predicted_seconds, few.report.predicted_seconds);
    EXPECT_EQ(many.cut.chosen().choice.grid[0] * many.cut.chosen().choice.grid[1], 1'000'000);
    EXPECT_EQ(heat_on(1, "ethernet").efficiency(), 1);
}

TEST(Cut, KeepsPinsOrSaysWhyNot) {
    const Forecast pinned = heat_on(4, "node", "ranks=1x4 halo=7 overlap=on");
    EXPECT_EQ(pinned.report.schedule, "ranks=1x4 halo=7 overlap=on");
    EXPECT_THAT(pinned.report.dropped_pins, IsEmpty());
    EXPECT_THAT(heat_on(4, "node", "ranks=4").cut.chosen().choice.grid, ElementsAre(4, 1));
    EXPECT_THAT(heat_on(4, "node", "ranks=3x2").report.dropped_pins,
                drops("ranks=3x2", "takes 6 ranks, and there are 4"));
    EXPECT_THAT(heat_on(4, "node", "ranks=1x2x2").report.dropped_pins, drops("ranks=1x2x2", "only H, W can be cut"));
    EXPECT_THAT(heat_on(4, "node", "halo=999").report.dropped_pins, drops("halo=999", "more than 256 steps"));
    EXPECT_THAT(heat_on(1, "node", "halo=2").report.dropped_pins, drops("halo=2", "one process"));
}

}  // namespace
}  // namespace tegula::cluster
