// Runs the `.teg` files of this folder; case_file.h has their format.

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "driver/driver.h"
#include "exhaustive.h"
#include "interp/interp.h"
#include "language/case_file.h"

namespace tegula::language {
namespace {

namespace fs = std::filesystem;
using driver::Target;

const fs::path folder = TEGULA_SOURCE_DIR "/tests/language";

std::vector<std::string> files_in(const std::vector<std::string>& subfolders) {
    std::vector<std::string> names;
    for (const std::string& subfolder : subfolders) {
        for (const auto& entry : fs::directory_iterator(folder / subfolder))
            names.push_back(subfolder + "/" + entry.path().filename().string());
    }
    std::ranges::sort(names);
    return names;
}

bool agree(Scalar got, Scalar wanted) {
    if (!is_float(got.type)) return got == wanted;
    const double a = got.as_double();
    const double b = wanted.as_double();
    if (!std::isfinite(b)) return a == b || (std::isnan(a) && std::isnan(b));
    return std::abs(a - b) <= (got.type == Type::F32 ? 2e-6 : 1e-14) * std::max(1.0, std::abs(b));
}

void expect_results(const NamedArrays& results, const Case& test) {
    EXPECT_EQ(results.size(), test.results.size());
    for (const auto& [name, wanted] : test.results) {
        ASSERT_TRUE(results.contains(name)) << name;
        const Array& got = results.at(name);
        ASSERT_EQ(format_type(got.type, got.shape), format_type(wanted.type, wanted.shape)) << name;
        for (std::int64_t i = 0; i < got.size() * (is_complex(got.type) ? 2 : 1); ++i) {
            EXPECT_TRUE(agree(got.at(i), wanted.at(i)))
                << name << " at " << i << " is " << to_string(got.at(i)) << ", not " << to_string(wanted.at(i));
        }
    }
}

void expect_messages(const std::string& report, const Case& test) {
    EXPECT_FALSE(test.messages.empty()) << report;
    for (const ExpectedMessage& message : test.messages) {
        const std::size_t start = report.find(message.head);
        ASSERT_NE(start, std::string::npos) << "wanted " << message.head << " in:\n" << report;
        EXPECT_THAT(report.substr(start, report.find('\n', start) - start), testing::HasSubstr(message.text));
    }
}

NamedArrays run(const ir::Call& call, Target target) {
    if (target == Target::Interp) return interp::run(call);
    const auto job = driver::Job::prepare(call, {.target = target, .device = target == Target::OpenCl ? "h100" : ""});
    job->run();
    return job->results();
}

void try_case(const Case& test, Target target) {
    SCOPED_TRACE(test.path + ":" + std::to_string(test.line));
    try {
        if (!test.runs || test.messages.empty()) syntax::Program::parse(test.source, test.path).check();
        const NamedArrays results = test.runs ? run(test.bind(), target) : NamedArrays{};
        ASSERT_TRUE(test.messages.empty()) << "there was no error";
        expect_results(results, test);
    } catch (const Error& error) {
        expect_messages(error.what(), test);
    }
}

class Language : public testing::TestWithParam<std::string> {
protected:
    static void SetUpTestSuite() { setenv("TEGULA_CACHE", TEGULA_BINARY_DIR "/language-cache", 0); }

    static void try_file(Target target) {
        for (const Case& test : read_cases(folder / GetParam())) {
            if (test.runs || target == Target::Interp) try_case(test, target);
        }
    }
};
class Compiled : public Language {};

TEST_P(Language, OnTheInterpreter) { try_file(Target::Interp); }

TEST_P(Compiled, OnTheCpu) { try_file(Target::Cpu); }

TEST_P(Compiled, OnOpenCl) {
    if (!exhaustive()) GTEST_SKIP() << "OpenCL compiles slowly; TEGULA_TEST_ALL=1 runs this";
    try_file(Target::OpenCl);
}

std::string name_of(const testing::TestParamInfo<std::string>& info) {
    std::string name = fs::path(info.param).replace_extension().string();
    std::ranges::replace(name, '/', '_');
    return name;
}

INSTANTIATE_TEST_SUITE_P(Files, Language, testing::ValuesIn(files_in({"valid", "failing", "errors"})), name_of);
INSTANTIATE_TEST_SUITE_P(Files, Compiled, testing::ValuesIn(files_in({"valid", "failing"})), name_of);

}  // namespace
}  // namespace tegula::language
