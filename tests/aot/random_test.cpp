// The property tests' programs, as generated files. It takes minutes, so only `make test-all` runs it.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <array>

#include "aot/text.h"
#include "built.h"
#include "exhaustive.h"
#include "generate/trial.h"
#include "harness/seeded.h"
#include "runtime/system.h"

namespace tegula::test {
namespace {

using driver::Target;

constexpr std::int64_t most_updates = 20'000;

int number_from(const char* variable, int otherwise) {
    const std::string text = runtime::environment(variable);
    return text.empty() ? otherwise : std::stoi(text);
}

void check_program(std::uint64_t seed) {
    const std::array families = {property::stencil_program, property::general_program, property::pipeline_program,
                                 property::maps_program, property::pyramid_program};
    property::Choices choices({seed});
    const property::Sample sample = families[seed % families.size()](choices);
    const Target target = choices.chance(25) ? Target::Cuda : Target::Cpu;
    const std::string schedule = property::random_schedule(choices, target == Target::Cuda);
    const std::string width = choices.word({"32", "32", "16"});
    const driver::Options options{
        target,
        target == Target::Cuda ? "h100" : TEGULA_SOURCE_DIR "/tests/property/processors/vectors-" + width + ".json", 0,
        0, plan::parse_schedule(schedule)};
    const Words compiler = {target == Target::Cpu && has_tool("clang++") && choices.chance(50) ? "clang++" : "g++",
                            target == Target::Cuda ? "-O0" : choices.word({"-O2", "-O2", "-O3", "-O0"})};
    const std::string steering = property::random_arguments(choices, sample, true, most_updates);
    SCOPED_TRACE(fmt::format("seed {}\n{}for {} on {} with '{}', by {}", seed, sample.source, steering, options.device,
                             schedule, fmt::join(compiler, " ")));

    const syntax::Program program =
        syntax::Program::parse(aot::replaced(sample.source, "kernel random", "kernel sample"), "random.teg");
    const Built built(program, "", steering, options, compiler);
    for (int trial = 0; trial < 6; ++trial) {
        const std::string words =
            trial == 0 ? steering : property::random_arguments(choices, sample, trial % 2 == 0, most_updates);
        const ir::Call call = harness::seeded_call(program, words, [&](const std::string& name, const Array& outline) {
            return property::random_array(name, outline, seed);
        });
        const bool is_refused = trial > 0 && !built.sources().specialised.empty() && built.run(call).status == 3;
        EXPECT_EQ(is_refused ? "" : built.disagreement(call, sample.tolerance), "") << words;
    }
}

TEST(GeneratedRandomPrograms, AgreeWithTheInterpreter) {
    if (!exhaustive()) GTEST_SKIP() << "slow; 'make test-all' runs it";
    const int first = number_from("TEGULA_TEST_SEED", 1);
    for (int seed = first; seed < first + number_from("TEGULA_TEST_CASES", 40); ++seed)
        EXPECT_NO_THROW(check_program(seed)) << "seed " << seed;
}

}  // namespace
}  // namespace tegula::test
