// Saving and resuming, as a library. tests/cli kills the real command.

#include <gmock/gmock.h>

#include <cmath>

#include "checkpoint/chunks.h"
#include "checkpoint/on_ranks.h"
#include "checkpoint/pieces.h"
#include "cluster/whole.h"
#include "exhaustive.h"
#include "interp/interp.h"
#include "io/scratch.h"
#include "network/threads.h"
#include "syntax/program.h"

namespace tegula::checkpoint {
namespace {

using driver::Target;
using testing::HasSubstr;

const std::string folder = TEGULA_SOURCE_DIR "/tests/checkpoint/";

Array plate(std::int64_t height, std::int64_t width) {
    Array u = Array::zeros(Type::F32, {height, width});
    for (std::int64_t i = 0; i < u.size(); ++i) u.as<float>()[i] = static_cast<float>(i * 37 % 101) / 128;
    return u;
}

ir::Call call_of(const std::string& kernel, const Array& u = plate(5, 7)) {
    return syntax::Program::load(folder + "programs/loops.teg").bind(kernel, {{{"u", u}}});
}

void expect_same(const NamedArrays& got, const NamedArrays& wanted) {
    ASSERT_EQ(got.size(), wanted.size());
    for (const auto& [name, array] : wanted) {
        ASSERT_EQ(format_type(got.at(name).type, got.at(name).shape), format_type(array.type, array.shape)) << name;
        for (std::int64_t i = 0; i < array.size() * (is_complex(array.type) ? 2 : 1); ++i) {
            const double value = array.at(i).as_double();
            ASSERT_NEAR(got.at(name).at(i).as_double(), value, 1e-5 * std::max(1.0, std::abs(value)))
                << name << " at " << i;
        }
    }
}

class Checkpoint : public testing::Test {
protected:
    static void SetUpTestSuite() { setenv("TEGULA_CACHE", TEGULA_BINARY_DIR "/checkpoint-cache", 0); }

    /// It saves after every turn, and stops at its pause with that number.
    Settings settings(int last_pause = 0) const {
        return {.folder = scratch.path("saves"),
                .seconds = 0,
                .is_stopping = [last_pause, pauses = 0]() mutable { return ++pauses == last_pause; },
                .source = "words"};
    }

    /// Nothing if it was stopped.
    static std::optional<NamedArrays> attempt(const ir::Call& call, const Settings& how,
                                              Target target = Target::Interp) {
        Keeper keeper(timeline_of(call), how);
        try {
            NamedArrays results =
                ChunkedRun(keeper, {.target = target, .device = target == Target::OpenCl ? "h100" : ""}).run();
            keeper.finish();
            return results;
        } catch (const Stopped&) {
            return std::nullopt;
        }
    }

    /// The same on a grid of ranks, whose results are gathered.
    static std::optional<NamedArrays> attempt_on_ranks(const ir::Call& call, const Settings& how, int count,
                                                       std::int64_t halo) {
        NamedArrays results;
        const auto work = [&](network::Communicator& network) {
            Settings own = how;
            own.network = &network;
            // A signal may reach only one of them.
            if (network.rank() != count - 1) own.is_stopping = nullptr;
            Keeper keeper(timeline_of(call), own);
            const auto [rest, split, resumption] = split_call(keeper);
            ranks::Choice choice{std::vector<std::int64_t>(split.axes().size(), 1), halo};
            choice.grid.front() = count == 4 ? 2 : count;
            choice.grid.back() *= count == 4 ? 2 : 1;
            ranks::Runner runner(split, choice, network, {.target = Target::Interp}, resumption);
            for (const auto& [name, argument] : rest.arguments) {
                if (keeper.is_saved(name) && !argument.data) keeper.read_saved(name, runner.parameter(name));
            }
            run_on_ranks(runner, keeper);
            for (const ir::Result& result : call.kernel.results) {
                const Array whole = cluster::gather(network, runner.result(result.name), result.name);
                if (network.rank() == 0) results[result.name] = whole;
            }
            keeper.finish();
        };
        try {
            network::run_on_threads(count, work);
            return results;
        } catch (const Error& error) {
            if (std::string(error.what()).find("stopped at") == std::string::npos) throw;
            return std::nullopt;
        }
    }

    /// Stops and resumes until the end, on each target in turn, and gives how often.
    int expect_resumption(const std::string& kernel, const std::vector<Target>& targets, int pauses) const {
        SCOPED_TRACE(kernel);
        const ir::Call call = call_of(kernel);
        std::optional<NamedArrays> results;
        int stops = 0;
        while (!(results = attempt(call, settings(pauses), targets[stops % targets.size()])) && stops < 100) ++stops;
        expect_same(results.value(), interp::run(call_of(kernel)));
        expect_same({{"u", call.arguments.at("u")}}, {{"u", plate(5, 7)}});
        return stops;
    }

    std::string refusal(const ir::Call& call, const Settings& how) const {
        const std::string before = scratch.read(file);
        try {
            attempt(call, how);
        } catch (const Error& error) {
            EXPECT_EQ(scratch.read(file), before);
            return error.what();
        }
        return "none";
    }

    test::Scratch scratch;
    const std::string file = "saves/tegula.checkpoint";
    const std::map<std::string, int> turns = {{"swaps", 7},     {"records", 9},   {"breaks", 4},
                                              {"sequence", 10}, {"backwards", 5}, {"scan", 10}};
};

TEST_F(Checkpoint, ResumesFromEveryTurn) {
    for (const auto& [kernel, count] : turns) {
        EXPECT_EQ(expect_resumption(kernel, {Target::Interp}, 1), count) << kernel;
        EXPECT_EQ(expect_resumption(kernel, {Target::Interp}, 3), count / 3) << kernel;
    }
}

TEST_F(Checkpoint, ResumesOnAnotherTarget) {
    EXPECT_EQ(expect_resumption("swaps", {Target::Interp, Target::Cpu}, 3), 2);
}

TEST_F(Checkpoint, ResumesEveryLoopCompiled) {
    for (const auto& [kernel, count] : turns) expect_resumption(kernel, {Target::Cpu}, 3);
}

TEST_F(Checkpoint, ResumesEveryLoopOnOpenCl) {
    if (!exhaustive()) GTEST_SKIP() << "OpenCL compiles slowly; TEGULA_TEST_ALL=1 runs this";
    for (const auto& [kernel, count] : turns) expect_resumption(kernel, {Target::OpenCl}, 3);
}

TEST_F(Checkpoint, ResumesOnAnyNumberOfRanks) {
    for (const std::string kernel : {"swaps", "records", "breaks", "sequence", "backwards", "upwind", "search"}) {
        for (const std::int64_t halo : {1, 2}) {
            SCOPED_TRACE(kernel + ", halo " + std::to_string(halo));
            const ir::Call call = call_of(kernel, plate(9, 7));
            // 0 is one process with no ranks.
            const std::array counts = {0, 4, 3, 2};
            std::optional<NamedArrays> results;
            int runs = 0;
            for (; !results && runs < 100; ++runs) {
                const int count = counts[runs % counts.size()];
                results = count == 0 ? attempt(call, settings(1)) : attempt_on_ranks(call, settings(1), count, halo);
            }
            // A short loop that needs no exchange has no pause on ranks.
            EXPECT_GT(runs, kernel == "backwards" ? 1 : 2);
            expect_same(results.value(), interp::run(call));
        }
    }
}

TEST_F(Checkpoint, WhatRanksSaveTheyResume) {
    for (const std::string kernel : {"swaps", "records", "breaks", "sequence", "offsets", "upwind", "search"}) {
        SCOPED_TRACE(kernel);
        const ir::Call call = call_of(kernel, plate(9, 7));
        std::optional<NamedArrays> results;
        int stops = 0;
        while (!(results = attempt_on_ranks(call, settings(1), 4, 1)) && stops < 100) ++stops;
        EXPECT_GE(stops, 3);
        expect_same(results.value(), interp::run(call));
    }
}

TEST_F(Checkpoint, WarnsOfLoopsInWhichRanksNeverPause) {
    const auto unbroken = [&](const std::string& kernel, std::int64_t halo) {
        std::string names;
        Settings how = settings();
        how.warn = [&](const std::string& message) {
            EXPECT_THAT(message, HasSubstr("never pauses"));
            names += message.substr(message.find('\''), message.rfind('\'') - message.find('\'') + 1);
        };
        EXPECT_TRUE(attempt_on_ranks(call_of(kernel, plate(9, 7)), how, 2, halo));
        return names;
    };
    EXPECT_EQ(unbroken("swaps", 2), "");
    EXPECT_EQ(unbroken("breaks", 2), "");
    EXPECT_EQ(unbroken("swaps", 7), "'t'");
    EXPECT_EQ(unbroken("backwards", 1), "'t'");
    EXPECT_EQ(unbroken("offsets", 1), "'k'");
    EXPECT_EQ(unbroken("unbroken", 1), "'few''until''scalar'");
}

TEST_F(Checkpoint, SavesOnlyWhatLoopsHaveAHandIn) {
    const auto names = [](const std::string& kernel) {
        std::string text;
        for (const OuterLoop& loop : timeline_of(call_of(kernel)).loops) {
            text += loop.name + ":";
            for (const auto& [name, var] : loop.state) text += " " + name;
            text += ";";
        }
        return text;
    };
    EXPECT_EQ(names("swaps"), "t: before u;");
    EXPECT_EQ(names("sequence"), "t: count u;t#2: count shift v weight;");

    // Neither the first loop nor its argument is needed again.
    const Timeline timeline = timeline_of(call_of("sequence"));
    const ir::Call rest = remainder(timeline, timeline.loops[1], 2, 6);
    EXPECT_EQ(timeline_of(rest).loops.size(), 1);
    EXPECT_FALSE(rest.arguments.contains("u"));
}

TEST_F(Checkpoint, ChunksAreTiledInTime) {
    for (const char* kernel : {"swaps", "records"}) {
        const Timeline timeline = timeline_of(
            syntax::Program::load(folder + "programs/loops.teg")
                .bind(kernel, {{{"steps", Array::of(Scalar::integer(Type::I32, 1000))}}, {{"H", 2000}, {"W", 2000}}}));
        const Pieces pieces(timeline.call, timeline.loops);
        const plan::Report report = driver::explain(pieces.turns(pieces.list().at(1), 64, 0, 936).outlined.call,
                                                    {.target = Target::Cpu, .schedule = {.depth = 8}});
        EXPECT_THAT(report.dropped_pins, testing::IsEmpty()) << kernel;
        EXPECT_EQ(std::ranges::max(report.kernels, {}, &plan::KernelReport::predicted_seconds).depth, 8) << kernel;
    }
}

TEST_F(Checkpoint, FailsAsAnUnbrokenRunDoes) {
    ASSERT_FALSE(attempt(call_of("fails"), settings(5)));
    const std::string message = refusal(call_of("fails"), settings());
    EXPECT_THAT([] { interp::run(call_of("fails")); }, testing::ThrowsMessage<Error>(message));
}

TEST_F(Checkpoint, RefusesThatOfAnotherRun) {
    ASSERT_FALSE(attempt(call_of("swaps"), settings(2)));
    EXPECT_THAT(refusal(call_of("records"), settings()),
                HasSubstr("another program: its kernel was 'swaps', not 'records'"));
    Settings edited = settings();
    edited.source = "other words";
    EXPECT_THAT(refusal(call_of("swaps"), edited), HasSubstr("another program: the source of 'swaps'"));

    const Array u = plate(5, 7);
    std::swap(u.as<float>()[3], u.as<float>()[4]);
    EXPECT_THAT(refusal(call_of("swaps", u), settings()), HasSubstr("other inputs: 'u' had other values;"));
    EXPECT_THAT(refusal(call_of("swaps", plate(7, 5)), settings()), HasSubstr("'u' was f32[5, 7], not f32[7, 5]"));
    ir::Call longer = call_of("swaps");
    longer.arguments["steps"] = Array::of(Scalar::integer(Type::I32, 8));
    EXPECT_THAT(refusal(longer, settings()), HasSubstr("other inputs: 'steps' was 7, not 8;"));
    Settings bordered = settings();
    bordered.borders["edge"] = "wrap";
    EXPECT_THAT(refusal(call_of("swaps"), bordered), HasSubstr("'edge' was left out, not wrap"));
}

TEST_F(Checkpoint, NeverUsesADamagedOne) {
    const ir::Call call = call_of("swaps");
    ASSERT_FALSE(attempt(call, settings(2)));
    const std::string good = scratch.read(file);
    const std::size_t header = good.find('\0');
    for (const std::size_t length :
         {std::size_t{0}, std::size_t{9}, std::size_t{20}, header - 1, header, good.size() - 1, good.size() + 1}) {
        scratch.write(file, (good + "x").substr(0, length));
        EXPECT_THAT(refusal(call, settings()), HasSubstr("is damaged")) << length;
    }
    for (std::size_t at = 0; at < good.size(); at += at < header ? 3 : 17) {
        const bool is_padding = at >= header && (at < 4096 || at % 4096 >= 5 * 7 * 4);
        if (is_padding) continue;
        std::string bad = good;
        bad[at] ^= 4;
        scratch.write(file, bad);
        EXPECT_THAT(refusal(call, settings()), testing::ContainsRegex("is damaged|is not a checkpoint|has format 5"))
            << at;
    }
    scratch.write(file, "tegula checkpoint 2\nwho knows\n");
    EXPECT_THAT(refusal(call, settings()), HasSubstr("has format 2, and this release of Tegula reads only format 1"));
    scratch.write(file, "my own notes\n");
    EXPECT_THAT(refusal(call, settings()), HasSubstr("is not a checkpoint"));
}

/// Each of three ranks holds some columns. None has the argument whole.
TEST_F(Checkpoint, IsTheSameFileFromAnyNumberOfRanks) {
    const ir::Call call = call_of("scan");
    const Array u = call.arguments.at("u");
    const auto copy = [&](const ranks::Part& part) {
        std::int64_t at = 0;
        for (std::int64_t y = part.region[0].hull().begin; y < part.region[0].hull().end; ++y) {
            for (std::int64_t x = part.region[1].hull().begin; x < part.region[1].hull().end; ++x)
                part.values.set(at++, u.at(7 * y + x));
        }
    };
    const auto save = [&](network::Communicator* network) {
        ir::Call own = call;
        if (network != nullptr) own.arguments.at("u").data.reset();
        Settings how = settings();
        how.network = network;
        how.read_argument = [&](const std::string&, const ranks::Part& part) { copy(part); };
        Keeper keeper(timeline_of(own), how);
        const std::int64_t rank = network != nullptr ? network->rank() : 0;
        ranks::Part part{
            u.shape,
            {ranks::Span{0, 5},
             network != nullptr ? ranks::Span{4 * rank, std::min<std::int64_t>(4 * rank + 4, 7)} : ranks::Span{0, 7}}};
        part.values = Array::zeros(u.type, ranks::shape_of(part.region));
        copy(part);
        keeper.pause(keeper.loops().front().counter, 1, 5, [&](ir::VarId) { return part; });
    };
    save(nullptr);
    const std::string alone = scratch.read(file);
    std::filesystem::remove(scratch.path(file));
    network::run_on_threads(3, [&](network::Communicator& network) { save(&network); });
    EXPECT_EQ(scratch.read(file), alone);
    expect_same(attempt(call, settings()).value(), interp::run(call));
}

TEST_F(Checkpoint, DigestsALargeArrayInSlabs) {
    for (const Shape& shape : {Shape{3, 700'001}, Shape{2, 1'100'000}, Shape{1'000'003, 2}}) {
        const Array whole = plate(shape[0], shape[1]);
        const Fill fill = [&](const ranks::Part& part) {
            EXPECT_LE(part.values.bytes(), 4 << 20);
            const std::int64_t first = part.region[0].hull().begin * shape[1] + part.region[1].hull().begin;
            std::copy_n(whole.as<float>() + first, part.values.size(), part.values.as<float>());
        };
        const Array outline{whole.type, shape};
        EXPECT_EQ(digest_of_slabs(outline, fill, 0, 2) + digest_of_slabs(outline, fill, 1, 2),
                  digest_of(as_part(whole)));
    }
}

}  // namespace
}  // namespace tegula::checkpoint
