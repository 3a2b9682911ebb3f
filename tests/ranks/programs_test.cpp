// Each kernel of programs/ and each example gives on ranks what the interpreter does, or is refused as its comment
// says.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <fstream>

#include "exhaustive.h"
#include "harness/mismatch.h"
#include "harness/seeded.h"
#include "interp/interp.h"
#include "ranks/gathered.h"

namespace tegula::ranks {
namespace {

/// A kernel with the comment lines before it:
///   # try: WORDS          its sizes and scalars; there may be several
///   # axes: NAMES         along which it is cut
///   # refused: TEXT       or what the refusal says
struct Case {
    std::string name;
    std::string source;
    std::vector<std::string> tries;
    std::string axes;
    std::string refusal;
};

void PrintTo(const Case& one, std::ostream* stream) { *stream << one.name; }

/// A line of `# ----` separates the programs of a file.
std::vector<Case> all_cases() {
    std::vector<Case> cases;
    for (const char* file : {"stencils", "points", "pictures", "maps", "refused"}) {
        std::ifstream in(fmt::format("{}/tests/ranks/programs/{}.txt", TEGULA_SOURCE_DIR, file));
        cases.emplace_back();
        for (std::string line; std::getline(in, line);) {
            if (line == "# ----") cases.emplace_back();
            Case& one = cases.back();
            if (line != "# ----") one.source += line + "\n";
            if (line.starts_with("kernel ")) one.name = line.substr(7, line.find('(') - 7);
            if (line.starts_with("# try: ")) one.tries.push_back(line.substr(7));
            if (line.starts_with("# axes: ")) one.axes = line.substr(8);
            if (line.starts_with("# refused: ")) one.refusal = line.substr(11);
        }
    }
    return cases;
}

/// Integers are from 0 to 99, so a program can make positions of them.
Array noise(const std::string& name, const Array& outline) {
    if (!is_integer(outline.type)) return harness::unit_noise(name, outline);
    Array array = Array::zeros(outline.type, outline.shape);
    std::mt19937_64 random = harness::generator_for(name, 1);
    for (std::int64_t i = 0; i < array.size(); ++i)
        array.set(i, Scalar::integer(array.type, static_cast<std::int64_t>(random() % 100)));
    return array;
}

/// Each axis alone, and all at once.
std::vector<Choice> choices_for(const Split& split) {
    std::vector<Choice> choices;
    for (std::size_t axis = 0; axis < split.axes().size(); ++axis) {
        choices.push_back({std::vector<std::int64_t>(split.axes().size(), 1), axis == 0 ? 3 : 1, true});
        choices.back().grid[axis] = axis == 0 ? 3 : 4;
    }
    choices.push_back({std::vector<std::int64_t>(split.axes().size(), 2), 4, split.axes().size() == 2});
    if (exhaustive()) choices.push_back({std::vector<std::int64_t>(split.axes().size(), 3), 50, false});
    return choices;
}

void expect_agreement(const ir::Call& call, const Split& split, const driver::Options& options) {
    const NamedArrays expected = interp::run(call);
    for (const Choice& choice : choices_for(split)) {
        const auto fault = harness::mismatch(expected, run_on_ranks(split, call, choice, options).results, 2e-5);
        EXPECT_FALSE(fault) << fmt::format("ranks={} halo={}\n{}", fmt::join(choice.grid, "x"), choice.halo, *fault);
        if (options.target != driver::Target::Interp && !exhaustive()) break;
    }
}

class Programs : public testing::TestWithParam<Case> {};

TEST_P(Programs, AreSplitOrRefused) {
    const Case& one = GetParam();
    const auto program = syntax::Program::parse(one.source, one.name + ".teg");
    ASSERT_FALSE(one.tries.empty());
    for (const std::string& words : one.tries) {
        SCOPED_TRACE(words);
        const ir::Call call = harness::seeded_call(program, words, noise);
        if (!one.refusal.empty()) {
            EXPECT_THAT([&] { Split{call}; }, testing::ThrowsMessage<Error>(testing::ContainsRegex(one.refusal)));
            continue;
        }
        const Split split(call);
        std::vector<std::string> names;
        for (const Axis& axis : split.axes()) names.push_back(axis.name);
        if (&words == &one.tries.front()) {
            EXPECT_EQ(fmt::format("{}", fmt::join(names, " ")), one.axes);
            for (const Phase& phase : split.workload(choices_for(split).front()).phases) {
                if (phase.call) driver::generated_source(*phase.call, {.target = driver::Target::Cpu});
            }
        }
        expect_agreement(call, split, {.target = driver::Target::Interp});
    }
}

TEST_P(Programs, AreRightWhenCompiled) {
    const Case& one = GetParam();
    if (!one.refusal.empty()) GTEST_SKIP() << "it is refused";
    if (!exhaustive()) GTEST_SKIP() << "only with TEGULA_TEST_ALL=1";
    const ir::Call call =
        harness::seeded_call(syntax::Program::parse(one.source, one.name + ".teg"), one.tries.front(), noise);
    expect_agreement(call, Split(call), {.target = driver::Target::Cpu, .threads = 1});
}

INSTANTIATE_TEST_SUITE_P(, Programs, testing::ValuesIn(all_cases()), testing::PrintToStringParamName());

TEST(Examples, AreAllSplit) {
    for (const harness::Example& example : harness::examples_in(TEGULA_SOURCE_DIR "/examples")) {
        SCOPED_TRACE(example.path);
        const ir::Call call = harness::seeded_call(syntax::Program::load(example.path), example.words);
        const Split split(call);
        Choice choice{std::vector<std::int64_t>(split.axes().size(), 2), 3, true};
        EXPECT_EQ(harness::mismatch(interp::run(call), run_on_ranks(split, call, choice).results, 2e-5), std::nullopt);
    }
}

}  // namespace
}  // namespace tegula::ranks
