// The property: on any grid of ranks and with any halo, a program that is not refused gives what the interpreter does.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "agreement.h"
#include "environment.h"
#include "harness/mismatch.h"
#include "harness/seeded.h"
#include "random_case.h"
#include "ranks/gathered.h"

namespace tegula::property {
namespace {

using driver::Target;

struct SplitCampaign {
    Family family;
    Route route;
    int programs = 0;  ///< In the everyday run.
};

void PrintTo(const SplitCampaign& campaign, std::ostream* stream) {
    *stream << campaign.family.name << "_" << campaign.route.name;
}

std::vector<SplitCampaign> split_campaigns() {
    std::vector<SplitCampaign> all;
    for (const Family& family : families()) {
        const bool is_stencil = family.name == "stencil";
        all.insert(all.end(), {{family, {"interp", Target::Interp, false, 2}, is_stencil ? 6 : 2},
                               {family, {"cpu", Target::Cpu, false, 1}, 0},
                               {family, {"opencl", Target::OpenCl, false, 1}, 0}});
    }
    return all;
}

ranks::Choice random_choice(const ranks::Split& split, std::mt19937_64& random, int most_ranks) {
    ranks::Choice choice{std::vector<std::int64_t>(split.axes().size(), 1)};
    for (std::uint64_t cuts = 1 + random() % 3; cuts > 0; --cuts) {
        const auto parts = static_cast<int>(2 + random() % 4);
        if (ranks_in(choice) * parts <= most_ranks) choice.grid[random() % choice.grid.size()] *= parts;
    }
    if (ranks_in(choice) == 1) choice.grid[random() % choice.grid.size()] = 2;
    choice.halo = std::array{1, 2, 3, 5, 40}[random() % 5];
    choice.overlaps = random() % 2 == 0;
    return choice;
}

std::string split_disagreement(const Outcome& expected, const ir::Call& call, const ranks::Split& split,
                               const ranks::Choice& choice, const driver::Options& options, double tolerance) {
    try {
        // What the interpreter runs here must suit the planner too.
        const driver::Options planned{.target = choice.overlaps ? Target::Cuda : Target::Cpu,
                                      .device = choice.overlaps ? "h100" : ""};
        for (const ranks::Phase& phase : split.workload(choice).phases) {
            if (phase.call && choice.halo % 2 == 1) driver::generated_source(*phase.call, planned);
        }
        const NamedArrays results = run_on_ranks(split, call, choice, options, choice.halo == 2 ? 2 : 1).results;
        if (expected.error)
            return std::string("it ran to the end, but the interpreter failed:\n") + expected.error->what();
        return harness::mismatch(expected.results, results, tolerance).value_or("");
    } catch (const Error& error) {
        const bool is_check =
            testing::Matches(testing::ContainsRegex("assertion failed|(reads|writes) index "))(error.message());
        return expected.error && is_check ? "" : std::string("it failed, unlike the interpreter:\n") + error.what();
    }
}

class RandomSplits : public testing::TestWithParam<SplitCampaign> {};

TEST_P(RandomSplits, AgreeWithTheInterpreter) {
    const auto& [family, route, programs] = GetParam();
    if (setting("TEGULA_TEST_FAMILY", family.name) != family.name ||
        setting("TEGULA_TEST_TARGET", route.name) != route.name)
        GTEST_SKIP() << "not selected";
    const std::int64_t first = number_setting("TEGULA_TEST_SEED", 1);
    const std::int64_t count = number_setting("TEGULA_TEST_CASES", exhaustive() ? 20 * programs + 5 : programs);
    if (count == 0) GTEST_SKIP() << "only with TEGULA_TEST_ALL=1";
    if (!why_missing(route.target).empty()) GTEST_SKIP() << why_missing(route.target);

    const bool verbose = number_setting("TEGULA_TEST_VERBOSE", 0) != 0;
    std::int64_t failures_left = number_setting("TEGULA_TEST_MAX_FAILURES", 1);
    int tried = 0;
    int refused = 0;
    for (std::int64_t seed = first; seed < first + count && failures_left > 0; ++seed) {
        const RandomCase random = make_case(family, route, {static_cast<std::uint64_t>(seed)}, 8000);
        std::mt19937_64 numbers = harness::generator_for("ranks", seed);
        for (const Trial& trial : random.trials) {
            const std::string text = fmt::format("seed {}\n{}arguments: {}\n", seed, random.sample.source, trial.words);
            note_for_crash(text);
            const ir::Call call = call_of(random, trial);
            std::optional<ranks::Split> split;
            ++tried;
            try {
                split.emplace(call);
            } catch (const Error& error) {
                ASSERT_THAT(error.message(), testing::HasSubstr("cannot be split between ranks")) << text;
                if (verbose) fmt::print(stderr, "seed {}: {}\n", seed, error.what());
                ++refused;
                continue;
            }
            const Outcome expected = interpret(call);
            const bool compiles = route.target != Target::Interp;
            for (int round = 0; round < (compiles ? 1 : 2) && failures_left > 0; ++round) {
                const ranks::Choice choice = random_choice(*split, numbers, compiles ? 4 : 12);
                const std::string fault =
                    split_disagreement(expected, call, *split, choice, trial.options, random.sample.tolerance);
                if (fault.empty()) continue;
                --failures_left;
                ADD_FAILURE() << fmt::format("{}options: {}\nranks={} halo={}{}\n{}", text, flags_of(trial.options),
                                             fmt::join(choice.grid, "x"), choice.halo,
                                             choice.overlaps ? ", overlapped" : "", fault);
            }
        }
    }
    if (verbose) fmt::print(stderr, "{} of {} calls were refused\n", refused, tried);
    if (family.name == "stencil" && count >= 6) {
        EXPECT_LT(4 * refused, tried);
    }
}

INSTANTIATE_TEST_SUITE_P(, RandomSplits, testing::ValuesIn(split_campaigns()), testing::PrintToStringParamName());

}  // namespace
}  // namespace tegula::property
