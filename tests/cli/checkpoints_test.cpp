// `run --checkpoint`, killed and signalled.

#include <csignal>
#include <nlohmann/json.hpp>
#include <random>
#include <thread>

#include "cli/process.h"

namespace tegula::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// Every cell and every step counts towards the results, which are exact.
constexpr const char* stirring_source = R"(
kernel stir(n: i64, steps: i64) -> (u: u32[n, n], traces: u32[64], total: u32) {
    u[y: n, x: n] = u32(y * n + x)
    let before = u
    border constant(1) on u
    for t: steps {
        let next[y: n, x: n] = before[y, x] + 3 * u[y-1, x] + 5 * u[y+1, x] + 7 * u[y, x-1] + (u[y, x+1] >> 1) + u32(t)
        before = u
        u = next
    }
    for k: 64 { traces[k] = u[k % n, 0]; total = 3 * total + traces[k] }
})";

class Checkpoints : public Command {
protected:
    Checkpoints() { scratch.write("stir.teg", stirring_source); }

    /// The turn that the checkpoint has reached, or -1 if there is none.
    std::int64_t saved_turn() const {
        const std::string text = scratch.read(file);
        const std::size_t at = text.find("\"next\":");
        return at == std::string::npos ? -1 : std::stoll(text.substr(at + 7, 20));
    }

    const std::string file = "tegula.checkpoint";
    const Words here = {"--checkpoint", "."};
    const Words endless = {"run", "stir.teg", "n=8", "steps=1000000000000", "--target", "interp", "-o", "u=u.npy"};
};

TEST_F(Checkpoints, ARunKilledAtRandomMomentsGivesTheResultOfAnUnbrokenOne) {
    const Words call = {"run", "stir.teg", "n=150", "steps=80000", "--threads", "1", "-o", "u=u.npy", "-q"};
    const std::string scalars = output(call);
    const std::string cells = scratch.read("u.npy");
    std::filesystem::remove(scratch.path("u.npy"));

    std::mt19937 random(std::random_device{}());
    int kills = 0;
    for (; kills < 6; ++kills) {
        // A save follows each few steps, so many a kill falls in the middle of one.
        const std::int64_t before = saved_turn();
        Process run = start(call + here + Words{"--checkpoint-every", "0.001"});
        ASSERT_TRUE(eventually([&] { return saved_turn() != before || !scratch.read("u.npy").empty(); }));
        std::this_thread::sleep_for(std::chrono::microseconds(random() % 20'000));
        run.send(SIGKILL);
        const Outcome outcome = run.wait();
        EXPECT_EQ(outcome.err, "");
        if (outcome.status != -SIGKILL || !scratch.read("u.npy").empty()) break;
    }
    EXPECT_GT(kills, 0);
    EXPECT_EQ(output(call + here), scalars);
    EXPECT_TRUE(scratch.read("u.npy") == cells);
    for (const std::string& name : scratch.names()) EXPECT_THAT(name, testing::Not(HasSubstr(file)));
}

TEST_F(Checkpoints, ASignalSavesAndStops) {
    scratch.write("tegula.checkpoint.draft-notes", "mine");
    std::int64_t reached = 0;
    for (const int signal : {SIGTERM, SIGINT, SIGUSR1}) {
        // The first save shows that it is running. The rest take no time from the test.
        scratch.write("tegula.checkpoint.draft-0123456789abcdef", "left by a killed run");
        Process run = start(endless + here + Words{"--checkpoint-every", "0.02"});
        ASSERT_TRUE(eventually([&] { return saved_turn() > reached; }));
        run.send(signal);
        run.send(signal == SIGINT ? 0 : signal);
        const Outcome outcome = run.wait();
        EXPECT_EQ(outcome.status, -signal);
        if (reached > 0) {
            EXPECT_THAT(outcome.err,
                        HasSubstr("resuming from './tegula.checkpoint' at t = " + std::to_string(reached)));
        }
        reached = saved_turn();
        EXPECT_THAT(outcome.err, HasSubstr("stopped at t = " + std::to_string(reached) + ", with the state in"));
        EXPECT_THAT(scratch.names(),
                    ElementsAre("heat.teg", "kernels.teg", "stir.teg", file, "tegula.checkpoint.draft-notes"));
    }

    expect_refusal({"run", "stir.teg", "n=9", "steps=1000000000000", "--checkpoint", "."}, 1,
                   "other inputs: 'n' was 8, not 9");
    expect_refusal(Words{"run"} + small_heat + here, 1, "another program: its kernel was 'stir', not 'heat'");
    std::string edited = stirring_source;
    scratch.write("stir.teg", edited.replace(edited.find("5 *"), 1, "9"));
    expect_refusal(endless + here, 1, "another program: the source of 'stir' was not the same");
}

TEST_F(Checkpoints, AnotherRunInTheFolderIsRefused) {
    const Process first = start(endless + here + Words{"--checkpoint-every", "0.2"});
    ASSERT_TRUE(eventually([&] { return saved_turn() > 0; }));
    const Outcome second = tegula(endless + here);
    EXPECT_EQ(second.status, 1);
    EXPECT_THAT(second.err, HasSubstr("another run is keeping its checkpoint in '.'"));
    const std::int64_t reached = saved_turn();
    EXPECT_TRUE(eventually([&] { return saved_turn() > reached; }));
}

TEST_F(Checkpoints, Format1StillResumes) {
    const std::string folder = TEGULA_SOURCE_DIR "/tests/checkpoint/format-1/";
    scratch.write(file, contents_of(folder + file));
    // Neither the file's name nor its comments and layout matter.
    scratch.write("moved.teg", "# Another comment.\n\n" + contents_of(folder + "two_loops.teg"));
    const Words call = {"run", "moved.teg", "u=[1,2,3,4,5]", "steps=6", "rounds=40", "--target", "interp"};
    expect_refusal(call + here + Words{"edge=mirror"}, 1, "'edge' was wrap, not mirror");
    const Outcome outcome = tegula(call + here + Words{"edge=wrap"});
    EXPECT_THAT(outcome.err, HasSubstr("at t#2 = "));
    EXPECT_EQ(outcome.out, output(call + Words{"edge=wrap"}));
}

TEST_F(Checkpoints, ANewStepCountCompilesNothing) {
    scratch.write("record.teg",
                  "kernel record(n: i64, steps: i64) -> (u: f32[n], traces: f32[steps]) {"
                  "for t: steps { u[i: 1..n] = u[i-1] + 1; traces[t] = u[3] } }");
    const Words call = Words{"run", "record.teg", "n=1000", "--target", "cpu", "--json"} + here;
    output(call + Words{"steps=50"});
    for (const char* steps : {"steps=7", "steps=3001"})
        EXPECT_EQ(nlohmann::json::parse(output(call + Words{steps})).at("compiled"), false) << steps;
}

TEST_F(Checkpoints, WrongCalls) {
    const Words heat = Words{"run", "--target", "interp"} + small_heat;
    expect_refusal(heat + Words{"--checkpoint-every", "5"}, 2, "requires --checkpoint");
    expect_refusal(heat + here + Words{"--checkpoint-every", "nan"}, 2, "takes seconds, 0 or more");
    expect_refusal(heat + here + Words{"--stream", "4"}, 2, "excludes");
    expect_refusal(heat + Words{"--checkpoint", ""}, 2, "--checkpoint");
    expect_refusal(heat + Words{"--checkpoint", "stir.teg"}, 1, "cannot make the folder 'stir.teg'");
    expect_refusal(Words{"run", TEGULA_SOURCE_DIR "/examples/streamit/fft.str"} + here, 2,
                   "not for a StreamIt program");

    const Outcome flat = tegula({"run", "kernels.teg:scale", "a=[1]", "--target", "interp", "--checkpoint", "saves"});
    EXPECT_EQ(flat.status, 0);
    EXPECT_THAT(flat.err, HasSubstr("has no outer time loop"));
}

}  // namespace
}  // namespace tegula::test
