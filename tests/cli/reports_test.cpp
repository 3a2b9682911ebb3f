// What explain, bench and devices print, and the JSON of every command.

#include <nlohmann/json.hpp>
#include <set>

#include "cli/process.h"

namespace tegula::test {
namespace {

using Json = nlohmann::json;
using testing::AllOf;
using testing::AnyOf;
using testing::ContainsRegex;
using testing::HasSubstr;

class Reports : public Command {
protected:
    Json json(const Words& words) const { return Json::parse(output(words + Words{"--json"})); }

    const Words big_heat = {"explain", "heat.teg", "H=8192", "W=8192", "steps=64"};
};

TEST_F(Reports, RunJson) {
    const Json scaled = json({"run", "kernels.teg:scale", "a=[1,2]", "--target", "interp", "-o", "b=b.npy"});
    EXPECT_GT(scaled.at("seconds"), 0);
    EXPECT_EQ(scaled.at("compiled"), false);
    EXPECT_EQ(scaled.at("target"), "interp");
    EXPECT_EQ(scaled.at("results").dump(),
              R"({"b":{"dtype":"f32","shape":[2]},"c":{"dtype":"f32","shape":[2]},"total":3.0})");

    const Json stats =
        json({"run", "kernels.teg:stats", "z=nan+2j", "n=18446744073709551615", "flag=false", "--target", "interp"});
    EXPECT_EQ(stats.at("results").dump(), R"({"m":18446744073709551615,"other":true,"w":["nan",-2.0],"x":"-inf"})");
}

TEST_F(Reports, ExplainJson) {
    const Json plan = json(big_heat + Words{"--target", "cpu", "--schedule", "tiling=ghost depth=4"});
    EXPECT_NE(plan.at("device").get<std::string>(), "");
    EXPECT_GT(plan.at("plan_seconds"), 0);
    EXPECT_GT(plan.at("predicted_seconds"), 0);
    EXPECT_GT(plan.at("plain_seconds"), 0);
    EXPECT_THAT(plan.at("schedule").get<std::string>(), HasSubstr("depth=4"));
    EXPECT_EQ(plan.at("dropped_pins"), Json::array());

    ASSERT_EQ(plan.at("kernels").size(), 1);
    const Json& kernel = plan.at("kernels")[0];
    EXPECT_EQ(kernel.at("stages").dump(), R"(["u"])");
    EXPECT_EQ(kernel.at("tiling"), "ghost");
    EXPECT_EQ(kernel.at("depth"), 4);
    EXPECT_GT(kernel.at("tile").back(), 0);
    EXPECT_EQ(kernel.at("launches"), 16);
    EXPECT_GT(kernel.at("predicted_seconds"), 0);
    EXPECT_THAT(kernel.at("bound").get<std::string>(), AnyOf("memory", "compute", "latency"));
    EXPECT_GE(kernel.at("global_bytes"), 16.0 * 2 * 8190 * 8190 * 4);
    EXPECT_GE(kernel.at("redundancy"), 1);
    EXPECT_FALSE(kernel.contains("block"));
}

TEST_F(Reports, CandidatesAreSortedSchedulesThatCanBePinned) {
    const Json candidates = json(big_heat).at("candidates");
    ASSERT_GE(candidates.size(), 20);
    for (std::size_t i = 1; i < candidates.size(); ++i) {
        EXPECT_LE(candidates[i - 1].at("predicted_seconds"), candidates[i].at("predicted_seconds"));
    }
    const Json pinned = json(big_heat + Words{"--schedule", candidates[7].at("schedule")});
    EXPECT_EQ(pinned.at("predicted_seconds"), candidates[7].at("predicted_seconds"));
}

TEST_F(Reports, ExplainPlansForAGpuThatIsNotHere) {
    const Json plan = json(big_heat + Words{"--device", "h100"});
    const Json& kernel = plan.at("kernels").at(0);
    EXPECT_GT(kernel.at("block").at(0), 0);
    EXPECT_GE(kernel.at("coarsen"), 1);
    EXPECT_THAT(kernel.at("memory").get<std::string>(), AnyOf("global", "readonly", "shared", "registers"));
    EXPECT_GE(kernel.at("shared_bytes"), 0);
    EXPECT_GT(kernel.at("registers"), 0);
    EXPECT_THAT(output(big_heat + Words{"--device", "h100"}),
                ContainsRegex("block +coarsen +memory +shared +registers"));

    scratch.write("mine.json", output({"devices", "--device", "h100"}));
    EXPECT_EQ(json(big_heat + Words{"--device", "mine.json"}).at("kernels"), plan.at("kernels"));
}

TEST_F(Reports, ExplainSaysWhyAPinIsDropped) {
    const Words pins = {"--target", "cpu", "--schedule", "block=32x8"};
    const Json dropped = json(big_heat + pins).at("dropped_pins").at(0);
    EXPECT_EQ(dropped.at("pin"), "block=32x8");
    EXPECT_NE(dropped.at("where").get<std::string>(), "");
    const std::string reason = dropped.at("reason");
    EXPECT_THAT(output(big_heat + pins), AllOf(HasSubstr("Dropped pins:\n  block=32x8"), HasSubstr(reason)));
    EXPECT_THAT(tegula(Words{"run"} + small_heat + pins).err,
                AllOf(HasSubstr("note: block=32x8 is dropped"), HasSubstr(reason)));
}

TEST_F(Reports, ExplainIsAShortTable) {
    const std::string text = output(big_heat + Words{"--target", "cpu"});
    EXPECT_THAT(
        text,
        ContainsRegex("tiling +depth +tile +launches +bound +traffic +redundancy +predicted +vectors +fused stages"));
    EXPECT_THAT(text, AllOf(HasSubstr("Plan for heat on "), HasSubstr("a speed-up of "), HasSubstr("Runners-up:")));
    EXPECT_LT(std::count(text.begin(), text.end(), '\n'), 24);
}

TEST_F(Reports, ExplainPrintsTheSource) {
    const std::string source = output(big_heat + Words{"--source", "--target", "cpu"});
    EXPECT_THAT(source, HasSubstr("extern \"C\""));
    EXPECT_EQ(json(big_heat + Words{"--source", "--target", "cpu"}).at("source"), source);
    EXPECT_THAT(output(big_heat + Words{"--source", "--target", "cuda", "--device", "h100"}), HasSubstr("__global__"));
}

TEST_F(Reports, ExplainReadsOnlyTheShapeOfAFile) {
    // A file with holes takes no room on the disk.
    std::filesystem::resize_file(scratch.write("huge.f32", ""), std::int64_t{4} << 30);
    const Outcome outcome = tegula({"explain", "heat.teg", "u=huge.f32", "W=32768", "steps=8", "--target", "cpu"});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_LT(outcome.peak_bytes, 64 << 20);
}

TEST_F(Reports, ExplainNeedsIntegersButNoFloats) {
    expect_refusal({"explain", "heat.teg", "H=4", "W=4"}, 2, "needs a value for 'steps'; give it");
}

TEST_F(Reports, Bench) {
    const Words call = Words{"bench", "--target", "cpu"} + small_heat;
    const Json timing = json(call + Words{"--runs", "5"});
    EXPECT_GT(timing.at("best_seconds"), 0);
    EXPECT_GE(timing.at("seconds"), timing.at("best_seconds"));
    EXPECT_EQ(timing.at("runs"), 5);
    EXPECT_EQ(timing.at("target"), "cpu");
    const Json plan = json(Words{"explain", "--target", "cpu"} + small_heat);
    EXPECT_EQ(timing.at("predicted_seconds"), plan.at("predicted_seconds"));
    EXPECT_EQ(timing.at("schedule"), plan.at("schedule"));
    EXPECT_GE(json(call).at("runs"), 3);
    EXPECT_THAT(output(call), AllOf(HasSubstr("median"), HasSubstr("best"), HasSubstr("predicted")));
}

TEST_F(Reports, SweepSpansTheCandidates) {
    const Words call = {"heat.teg", "H=96", "W=200", "steps=24", "alpha=0.2", "--target", "cpu"};
    const Json plan = json(Words{"explain"} + call);
    const Json timing = json(Words{"bench"} + call + Words{"--sweep", "8", "--runs", "2"});
    const Json& sweep = timing.at("sweep");
    ASSERT_EQ(sweep.size(), 8);
    EXPECT_EQ(sweep[0].at("schedule"), plan.at("schedule"));
    EXPECT_EQ(sweep[0].at("seconds"), timing.at("seconds"));

    std::map<std::string, double> predictions;
    std::set<std::string> tilings;
    const auto tiling_of = [](const std::string& schedule) { return schedule.substr(schedule.find("tiling="), 10); };
    for (const Json& candidate : plan.at("candidates")) {
        predictions[candidate.at("schedule")] = candidate.at("predicted_seconds");
        tilings.insert(tiling_of(candidate.at("schedule")));
    }
    for (const Json& entry : sweep) {
        const std::string schedule = entry.at("schedule");
        EXPECT_NEAR(entry.at("predicted_seconds").get<double>() / predictions.at(schedule), 1, 1e-6) << schedule;
        EXPECT_GT(entry.at("best_seconds"), 0);
        EXPECT_GE(entry.at("seconds"), entry.at("best_seconds"));
        EXPECT_EQ(entry.at("runs"), 2);
        predictions.erase(schedule);
        tilings.erase(tiling_of(schedule));
    }
    EXPECT_THAT(tilings, testing::IsEmpty());
}

TEST_F(Reports, SweepTakesAsManyCandidatesAsThereAre) {
    const Words call = {"bench", "kernels.teg:scale", "a=[1,2]", "--runs", "1", "--sweep"};
    EXPECT_THAT(output(call + Words{"1000", "--target", "cpu"}), HasSubstr("% of the best speed measured"));
    expect_refusal(call + Words{"0"}, 2, "--sweep takes a whole number from 1");
    expect_refusal(call + Words{"3", "--target", "interp"}, 2, "no candidates");
}

TEST_F(Reports, BenchFillsArraysFromSizes) {
    scratch.write("fill.teg", R"(kernel k(a: f32[N], b: f64[N], c: i16[N], z: c64[N]) -> (s: i64) {
        each i: N { assert a[i] >= 0 and a[i] < 1 and b[i] >= 0 and b[i] < 1 and (c[i] == 0 or c[i] == 1) }
        let means = [sum[i: N](f64(a[i])), sum[i: N](b[i]), sum[i: N](f64(c[i])), sum[i: N](f64(imag(z[i])))]
        for j: 4 { assert abs(means[j] / N - 0.5) < 0.05 }
    })");
    EXPECT_TRUE(
        json({"bench", "fill.teg", "N=2000", "--target", "interp", "--runs", "1"}).at("predicted_seconds").is_null());
    expect_refusal({"bench", "fill.teg"}, 2, "'N'");
}

TEST_F(Reports, CheckJson) {
    EXPECT_EQ(json({"check", "heat.teg"}).dump(), R"({"files":[{"kernels":["heat"],"path":"heat.teg"}]})");
}

TEST_F(Reports, Devices) {
    const Json devices = json({"devices"});
    const std::string text = output({"devices"});
    EXPECT_EQ(devices.at("cpu"), Json::parse(output({"devices", "--device", "cpu"})));
    for (const std::string name : {"h100", "h200", "a100", "v100", "t4", "rtx4090", "mi250x"}) {
        EXPECT_EQ(devices.at("built_in").at(name), Json::parse(output({"devices", "--device", name})));
        EXPECT_THAT(text, HasSubstr("\n  " + name + " "));
    }
    for (const char* target : {"cuda", "opencl"}) {
        const Json& kind = devices.at(target);
        const bool none = kind.at("devices").empty();
        EXPECT_THAT(text,
                    HasSubstr((none ? kind.at("why_none") : kind.at("devices")[0].at("name")).get<std::string>()));
    }
}

}  // namespace
}  // namespace tegula::test
