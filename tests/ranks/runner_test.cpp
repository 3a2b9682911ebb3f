// What ranks send, hold and say.

#include <gmock/gmock.h>

#include "harness/mismatch.h"
#include "harness/seeded.h"
#include "interp/interp.h"
#include "ranks/gathered.h"

namespace tegula::ranks {
namespace {

constexpr driver::Target interpreted = driver::Target::Interp;

constexpr const char* heat_source = R"(
kernel heat(u: f32[H, W], steps: i32) -> (u) {
    for t: steps { u[y: 1..H-1, x: 1..W-1] = 0.25 * (u[y-1, x] + u[y+1, x] + u[y, x-1] + u[y, x+1]) }
})";

constexpr const char* shot_source = R"(
kernel shot(speed: f32[H, W], wavelet: f32[T], at: i32[R, 2]) -> (u: f32[H, W], traces: f32[T, R], line: f32[T, W]) {
    let gain = 0.2 * speed
    let before = u
    border constant(0) on u, gain
    for t: T {
        let next[y: H, x: W] = 2 * u[y, x] - before[y, x] + gain[y + 1, x] * (u[y-2, x] + u[y+2, x] + u[y, x-2] + u[y, x+2])
        before = u
        u = next
        each r: R { u[at[r, 0], at[r, 1]] += wavelet[t] * gain[at[r, 0], at[r, 1]] }
        traces[t, r: R] = u[at[r, 1], at[r, 0]] - u[at[r, 1] + 1, at[r, 0]]
        line[t, x: W] = u[3, x]
    }
})";

ir::Call call_from(const std::string& source, const std::string& words) {
    return harness::seeded_call(syntax::Program::parse(source, "test.teg"), words);
}

/// With no data.
ir::Call outline_from(const std::string& source, const std::string& words) {
    return harness::seeded_call(syntax::Program::parse(source, "test.teg"), words,
                                [](const std::string&, const Array& outline) { return outline; });
}

double predicted_messages(const Workload& workload) {
    double messages = 0;
    for (const Phase& phase : workload.phases) messages += phase.runs * static_cast<double>(phase.messages);
    return messages;
}

TEST(Messages, FallWithTheDepthOfTheHalo) {
    const ir::Call call = call_from(heat_source, "H=36 W=5 steps=24");
    const Split split(call);
    for (const std::int64_t halo : {1, 2, 3, 8}) {
        for (const bool overlaps : {false, true}) {
            const Choice choice{{3, 1}, halo, overlaps};
            const network::Traffic middle = run_on_ranks(split, call, choice).traffic[1];
            // The first halo comes with the parameter.
            EXPECT_EQ(middle.messages, 2 * (24 / halo - 1));
            EXPECT_EQ(middle.bytes, 2 * (24 - halo) * 5 * 4);
            EXPECT_EQ(predicted_messages(split.workload(choice)), middle.messages);
        }
    }
}

TEST(Messages, ReachAsManyRanksAsADeepHaloCovers) {
    const ir::Call call = call_from(heat_source, "H=12 W=12 steps=10");
    const Split split(call);
    EXPECT_EQ(run_on_ranks(split, call, {{6, 1}, 5}).traffic[2].messages, 5);
    EXPECT_EQ(run_on_ranks(split, call, {{3, 3}, 5}).traffic[4].messages, 8);
}

TEST(Messages, AreOneForEachChunkAndEachRecordOfAShot) {
    const ir::Call call = call_from(shot_source, "H=40 W=8 T=12 R=3");
    const Split split(call);
    const Gathered gathered = run_on_ranks(split, call, {{2, 1}, 4});
    EXPECT_EQ(harness::mismatch(interp::run(call), gathered.results, 1e-6), std::nullopt);
    EXPECT_EQ(gathered.traffic[1].messages, 12 / 4 + 1);
}

TEST(Messages, AreNoneForAPipeline) {
    const ir::Call call = call_from(R"(
        import image
        kernel corners(img: f32[H, W]) = image.pyramid_down(image.harris(img)))",
                                    "H=40 W=6");
    for (const network::Traffic& traffic : run_on_ranks(Split(call), call, {{2, 2}}).traffic)
        EXPECT_EQ(traffic.messages, 0);
}

TEST(Parts, AreAShareAndItsHalos) {
    const ir::Call call = outline_from(R"(
        kernel drift(u: f32[3, H, W], steps: i32) -> (u) {
            border wrap
            for t: steps { u[c: 3, y: H, x: W] = u[c, y - 1, x] + u[c, y + 2, x] }
        })",
                                       "H=400 W=10 steps=9");
    const Split split(call);
    EXPECT_EQ(split.axes().front().reach, 2);
    EXPECT_EQ(split.deepest_halo(), 9);
    std::vector<std::vector<Span>> rows(4);
    network::run_on_threads(4, [&](network::Communicator& network) {
        Runner runner(split, {{4, 1}, 5}, network, {.target = interpreted});
        rows[network.rank()] = runner.parameter("u").region[1].spans();
    });
    EXPECT_THAT(rows[0], testing::ElementsAre(Span{0, 110}, Span{395, 400}));
    EXPECT_THAT(rows[1], testing::ElementsAre(Span{95, 210}));
    EXPECT_THAT(rows[3], testing::ElementsAre(Span{0, 10}, Span{295, 400}));
}

TEST(Parts, StaySmallUnderADeepPyramid) {
    const Split split(outline_from(R"(
        import image
        fn boost(fine: f32[H, W], scales: i32) -> (fine) {
            if scales > 0 { fine += image.pyramid_up(boost(image.pyramid_down(fine), scales - 1), H, W) }
        }
        kernel pyramid(img: f32[H, W]) = boost(img, 10))",
                                   "H=4096 W=100"));
    EXPECT_LT(split.workload({{8, 1}}).bytes, 1.3 * 2 * 512 * 100 * 4);
}

TEST(Axes, AreThoseOfTheHeaviestWork) {
    const Split split(outline_from(R"(
        kernel string(u: f32[N], at: i32[R], T: i32) -> (traces: f32[T, R]) {
            for t: T {
                u[i: 1..N-1] = u[i-1] + u[i+1]
                traces[t, r: R] = u[at[r]]
            }
            traces /= 2
        })",
                                   "N=100000 R=10 T=1000"));
    EXPECT_THAT(split.axes(), testing::ElementsAre(testing::Field(&Axis::name, "N")));
}

TEST(Workloads, AreKnownForAMillionRanks) {
    const Split split(outline_from(heat_source, "H=1000000 W=1000000 steps=100"));
    const Workload workload = split.workload({{1000, 1000}, 10, true});
    EXPECT_EQ(workload.bytes, 2 * 1020 * 1024 * 4);
    EXPECT_EQ(predicted_messages(workload), 8 * 9);
}

TEST(LocalCalls, AreTiledInTimeAndNeedNoCodeOfTheirOwn) {
    const driver::Options options{.target = driver::Target::Cuda, .device = "h100"};
    const auto loop_of = [](const char* source, const std::string& words, const Choice& choice) {
        const Workload workload = Split(outline_from(source, words)).workload(choice);
        return std::ranges::max_element(workload.phases, {}, &Phase::runs)->call;
    };
    const auto heat = loop_of(heat_source, "H=8000 W=8000 steps=256", {{3, 3}, 16});
    EXPECT_GT(driver::explain(*heat, options).kernels.at(0).depth, 1);
    const auto other = loop_of(heat_source, "H=8000 W=8000 steps=100", {{3, 3}, 25});
    EXPECT_TRUE(driver::generated_source(*heat, options) == driver::generated_source(*other, options));
    const plan::Report shot =
        driver::explain(*loop_of(shot_source, "H=8000 W=8000 T=64 R=100", {{3, 1}, 16}),
                        {.target = driver::Target::Cpu, .schedule = plan::parse_schedule("depth=8")});
    EXPECT_THAT(shot.dropped_pins, testing::IsEmpty());
}

TEST(Failures, AreWordedAsWithoutRanks) {
    const auto message_of = [](const std::function<void()>& work) -> std::string {
        try {
            work();
        } catch (const Error& error) {
            return error.what();
        }
        return "";
    };
    for (const char* statement :
         {"u[y: H, x: W] = u[y + 1, x]", "u[y: H, x: W] = u[y, x - 1]", "u[y: 1..H + 1, x: W] = 1", "u[H, 0] = 1",
          "u[y: H, x: W] = where(y + x == H + W - 4, u[y + 3, x], 0)", "each r: 2 { u[at[r] + 40 * r, 2] += 1 }",
          "got[r: 2] = u[3, i64(at[r] > 5) - 9 * r]", "u[y: H, x: W] = u[y, x] + got[t // 3]",
          "each y: H, x: W { assert y != 17 or t < 5, \"too late\" }"}) {
        const ir::Call call = call_from(std::string(R"(
            kernel fails(u: f32[H, W], at: i32[2], steps: i32) -> (u, got: f32[2]) {
                for t: steps {
                    u[y: 1..H-1, x: 1..W-1] = u[y-1, x] + u[y+1, x+1]
                    )") + statement + "}}",
                                        "H=20 W=9 steps=8");
        const std::string expected = message_of([&] { interp::run(call); });
        ASSERT_NE(expected, "") << statement;
        const Split split(call);
        for (const Choice& choice : {Choice{{3, 1}, 1}, Choice{{2, 2}, 3, true}})
            EXPECT_EQ(message_of([&] { run_on_ranks(split, call, choice); }), expected);
    }
}

TEST(Pauses, GiveTheStateOfAShorterRun) {
    const ir::Call call = call_from(shot_source, "H=12 W=8 T=7 R=3");
    const Split split(call);
    Gatherer state;
    std::vector<std::vector<std::int64_t>> turns(4);
    network::run_on_threads(4, [&](network::Communicator& network) {
        Runner(split, {{2, 2}, 3, true}, network, {.target = interpreted})
            .run({}, false,
                 [&](ir::VarId, std::int64_t next, std::int64_t, const std::function<Part(ir::VarId)>& part_of) {
                     turns[network.rank()].push_back(next);
                     for (const ir::Result& result : call.kernel.results) {
                         if (next == 6) state.add(result.name, part_of(result.var));
                     }
                 });
    });
    EXPECT_THAT(turns, testing::Each(testing::ElementsAre(3, 6)));
    std::string shorter = shot_source;
    shorter.replace(shorter.find("for t: T"), 8, "for t: 6");
    EXPECT_EQ(harness::mismatch(interp::run(call_from(shorter, "H=12 W=8 T=7 R=3")), state.arrays(), 1e-6),
              std::nullopt);
}

TEST(Progress, RisesToItsEnd) {
    const ir::Call call = call_from(heat_source, "H=12 W=8 steps=20");
    const Split split(call);
    std::vector<double> heard;
    network::run_on_threads(2, [&](network::Communicator& network) {
        Runner runner(split, {{2, 1}, 2}, network, {.target = interpreted});
        runner.run(network.rank() == 0 ? [&](double done) { heard.push_back(done); } : driver::Progress{});
    });
    EXPECT_TRUE(std::ranges::is_sorted(heard));
    EXPECT_THAT(heard.back(), testing::AllOf(testing::Gt(0.85), testing::Le(1)));
}

TEST(Cpus, RunAgainFromTheSameParameters) {
    const ir::Call call = call_from(heat_source, "H=150 W=70 steps=12");
    const Gathered gathered =
        run_on_ranks(Split(call), call, {{2, 1}, 4, true}, {.target = driver::Target::Cpu, .threads = 1}, 3);
    EXPECT_EQ(harness::mismatch(interp::run(call), gathered.results, 1e-6), std::nullopt);
}

}  // namespace
}  // namespace tegula::ranks
