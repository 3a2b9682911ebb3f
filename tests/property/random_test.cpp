// The property: on any program, sizes and schedule, a compiled target does what the interpreter does.

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>
#include <rapidcheck/detail/TestListenerAdapter.h>

#include <chrono>

#include "environment.h"
#include "random_case.h"
#include "runtime/backend.h"

namespace tegula::property {

/// A recipe, and how many of its simplifications have been tried in vain.
struct Attempt {
    Recipe recipe;
    std::size_t tried = 0;
};

namespace {

using Clock = std::chrono::steady_clock;
using driver::Target;

struct Campaign {
    Family family;
    Route route;
    int programs = 0;  ///< In the everyday run.
};

constexpr int exhaustive_factor = 40;

std::vector<Campaign> campaigns() {
    const Route cpu{"cpu", Target::Cpu, false, 4};
    const Route opencl{"opencl", Target::OpenCl, false, 2};
    const Route cuda{"cuda", Target::Cuda, false, 4};
    const Route nvrtc{"nvrtc", Target::Cuda, true, 1};
    const Route cpu_sizes{"cpu_sizes", Target::Cpu, false, 12, true};
    const Route opencl_sizes{"opencl_sizes", Target::OpenCl, false, 12, true};
    const Route cuda_sizes{"cuda_sizes", Target::Cuda, false, 12, true};
    std::vector<Campaign> all;
    for (const Family& family : families()) {
        const int weight = family.name == "stencil" ? 2 : 1;
        all.insert(
            all.end(),
            {{family, cpu, 2 * weight}, {family, opencl, weight}, {family, cuda, 2 * weight}, {family, nvrtc, weight}});
        all.insert(all.end(), {{family, cpu_sizes, 1}, {family, opencl_sizes, 1}, {family, cuda_sizes, 1}});
    }
    return all;
}

void PrintTo(const Campaign& campaign, std::ostream* stream) {
    *stream << campaign.family.name << "_" << campaign.route.name;
}

/// Each candidate makes one more decision plain. Trying one costs a compilation, so they stop at the deadline.
rc::Seq<Attempt> simpler(const Campaign& campaign, const Attempt& attempt, Clock::time_point deadline) {
    const auto ids = make_case(campaign.family, campaign.route, attempt.recipe).simplifiable;
    auto positions = rc::seq::takeWhile(rc::seq::range(std::min(attempt.tried, ids.size()), ids.size()),
                                        [=](std::size_t) { return Clock::now() < deadline; });
    return rc::seq::map(std::move(positions), [=](std::size_t position) {
        Attempt next{attempt.recipe, position};
        next.recipe.plain.insert(ids[position]);
        return next;
    });
}

/// Checks the program of one seed. If it fails, RapidCheck shrinks it, and the smallest failure is reported.
std::string check_seed(const Campaign& campaign, std::uint64_t seed) {
    const auto deadline = Clock::now() + std::chrono::seconds(number_setting("TEGULA_TEST_SHRINK_SECONDS", 30));
    const rc::Gen<Attempt> attempts = rc::gen::shrink(
        rc::gen::just(Attempt{{seed}}), [&](const Attempt& attempt) { return simpler(campaign, attempt, deadline); });
    const std::string folder = fmt::format("{}/property-failures/{}-{}-{}", TEGULA_BINARY_DIR, campaign.family.name,
                                           campaign.route.name, seed);
    std::string report;
    std::optional<Trial> failing;
    const auto property = [&] {
        RandomCase random = make_case(campaign.family, campaign.route, (*attempts).recipe);
        // While shrinking, the other trials would only cost time.
        if (failing) random.trials = {random.trials[failing->number]};
        const auto fault = first_fault(random, campaign.route);
        if (fault) {
            failing = fault->trial;
            report = save_reproducer(random, *fault, folder);
        }
        RC_ASSERT(!fault.has_value());
    };
    rc::detail::TestListenerAdapter quiet;
    const rc::detail::TestParams once{.seed = seed, .maxSuccess = 1};
    const rc::detail::TestResult result = rc::detail::checkTestable(property, rc::detail::TestMetadata{}, once, quiet);
    if (result.is<rc::detail::SuccessResult>()) return "";
    if (!report.empty()) return report;
    std::ostringstream message;
    printResultMessage(result, message);
    return message.str();
}

class RandomPrograms : public testing::TestWithParam<Campaign> {};

TEST_P(RandomPrograms, AgreeWithTheInterpreter) {
    const Campaign& campaign = GetParam();
    const Route& route = campaign.route;
    if (setting("TEGULA_TEST_FAMILY", campaign.family.name) != campaign.family.name ||
        setting("TEGULA_TEST_TARGET", route.name) != route.name) {
        GTEST_SKIP() << "not selected";
    }
    if (route.name == "opencl_sizes" && !exhaustive() && setting("TEGULA_TEST_TARGET").empty())
        GTEST_SKIP() << "slow to compile; 'make test-all' runs it";
    if (route.compile_only && !runtime::nvrtc_available()) GTEST_SKIP() << "NVRTC is not installed";
    if (!route.compile_only && !why_missing(route.target).empty()) GTEST_SKIP() << why_missing(route.target);

    const std::int64_t first = number_setting("TEGULA_TEST_SEED", 1);
    const std::int64_t count =
        number_setting("TEGULA_TEST_CASES", campaign.programs * (exhaustive() ? exhaustive_factor : 1));
    std::int64_t failures_left = number_setting("TEGULA_TEST_MAX_FAILURES", 1);
    for (std::int64_t seed = first; seed < first + count && failures_left > 0; ++seed) {
        const std::string report = check_seed(campaign, seed);
        if (report.empty()) continue;
        --failures_left;
        ADD_FAILURE() << report
                      << fmt::format(
                             "To test it again: TEGULA_TEST_FAMILY={} TEGULA_TEST_TARGET={} TEGULA_TEST_SEED={} "
                             "TEGULA_TEST_CASES=1 test_property --gtest_filter='Random*'",
                             campaign.family.name, route.name, seed);
    }
}

INSTANTIATE_TEST_SUITE_P(, RandomPrograms, testing::ValuesIn(campaigns()), testing::PrintToStringParamName());

}  // namespace
}  // namespace tegula::property
