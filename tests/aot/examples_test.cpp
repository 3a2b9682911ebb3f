// Every example, tuned for large arrays and run on small ones. It takes minutes, so only `make test-all` runs it.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <random>

#include "built.h"
#include "exhaustive.h"
#include "runtime/backend.h"
#include "runtime/system.h"

namespace tegula::test {
namespace {

struct ExampleKernel {
    std::filesystem::path path;
    std::string kernel;
};

void PrintTo(const ExampleKernel& example, std::ostream* stream) {
    *stream << example.path.stem().string() << '_' << example.kernel;
}

/// TEGULA_TEST_PROGRAMS names another folder to take them from.
std::vector<ExampleKernel> example_kernels() {
    const std::string other = runtime::environment("TEGULA_TEST_PROGRAMS");
    std::set<std::filesystem::path> paths;
    for (const auto& entry :
         std::filesystem::recursive_directory_iterator(other.empty() ? TEGULA_SOURCE_DIR "/examples" : other)) {
        if (entry.path().extension() == ".teg") paths.insert(entry.path());
    }
    std::vector<ExampleKernel> kernels;
    for (const std::filesystem::path& path : paths) {
        for (const std::string& kernel : syntax::Program::load(path).kernels()) kernels.push_back({path, kernel});
    }
    return kernels;
}

/// The values that an example's "# try:" line gives in place of defaults, which may be large.
std::string tried_defaults(const std::filesystem::path& path, const syntax::Signature& signature) {
    const std::string text = contents_of(path);
    const std::size_t at = text.find("# try:");
    std::istringstream line(at == std::string::npos ? "" : text.substr(at, text.find('\n', at) - at));
    std::string words;
    for (std::string word; line >> word;) {
        for (const syntax::Parameter& parameter : signature.parameters) {
            if (parameter.has_default && word.starts_with(parameter.name + "=")) words += word + " ";
        }
    }
    return words;
}

/// Sizes of up to `most`, and small values for the scalars that have no default.
std::string small_words(const syntax::Signature& signature, std::int64_t most, std::mt19937& random) {
    std::string words;
    for (const std::string& size : signature.sizes)
        words += fmt::format("{}={} ", size, most - random() % (most / 2 + 2));
    for (const syntax::Parameter& parameter : signature.parameters) {
        if (parameter.has_default || parameter.is_border || !parameter.axes.empty()) continue;
        words +=
            fmt::format("{}={} ", parameter.name, is_float(parameter.type) ? "0.125" : std::to_string(random() % 8));
    }
    return words;
}

bool has_only_empty_arrays(const ir::Call& call) {
    const auto is_buffer = [](const auto& named) { return !named.second.shape.empty() && named.second.size() > 0; };
    const auto is_filled = [&](const ir::Result& result) {
        return ir::outline_of(call.kernel, call.arguments, result.var).size() > 0;
    };
    return std::ranges::none_of(call.arguments, is_buffer) && std::ranges::none_of(call.kernel.results, is_filled);
}

class Examples : public testing::TestWithParam<ExampleKernel> {
protected:
    static void sweep(const driver::Options& options, const Words& compiler) {
        const syntax::Program program = syntax::Program::load(GetParam().path);
        const syntax::Signature signature = program.signature(GetParam().kernel);
        const std::string tried = tried_defaults(GetParam().path, signature);
        const Built built(program, signature.name, tried, options, compiler);
        std::mt19937 random(1);
        const std::int64_t largest = signature.sizes.size() == 1 ? 3001 : signature.sizes.size() == 2 ? 75 : 19;
        int compared = 0;
        for (const std::int64_t most : {std::int64_t{1}, std::int64_t{3}, std::int64_t{9}, largest / 2, largest}) {
            const std::string words = tried + small_words(signature, most, random);
            std::optional<ir::Call> call;
            try {
                call = built.seeded(words);
            } catch (const Error&) {
                continue;  // The shapes do not suit the kernel.
            }
            // With no buffer there is no context, and so no check is made: see docs/c.md.
            if (options.target == driver::Target::OpenCl && has_only_empty_arrays(*call)) continue;
            EXPECT_EQ(built.disagreement(*call, 1e-3), "") << words;
            ++compared;
        }
        EXPECT_GT(compared, 0);
    }

    void SetUp() override {
        if (!exhaustive()) GTEST_SKIP() << "slow; 'make test-all' runs it";
        if (GetParam().kernel == "conjugate_gradients") GTEST_SKIP() << "it diverges on a random matrix";
        if (GetParam().kernel == "options") GTEST_SKIP() << "its million paths take the interpreter too long";
    }
};

TEST_P(Examples, AgreeWithGcc) { sweep({.target = driver::Target::Cpu}, {"g++", "-O2"}); }

TEST_P(Examples, AgreeWithClang) {
    if (!has_tool("clang++")) GTEST_SKIP() << "clang++ is not installed";
    sweep({.target = driver::Target::Cpu}, {"clang++", "-O2"});
}

TEST_P(Examples, AgreeOnOpenCl) {
    if (runtime::opencl_devices().devices.empty()) GTEST_SKIP() << "there is no OpenCL device";
    sweep({.target = driver::Target::OpenCl, .device = "h100"}, {"g++"});
}

TEST_P(Examples, AgreeOnTheCudaStandIn) { sweep({.target = driver::Target::Cuda, .device = "h100"}, {"g++", "-O1"}); }

INSTANTIATE_TEST_SUITE_P(, Examples, testing::ValuesIn(example_kernels()), testing::PrintToStringParamName());

}  // namespace
}  // namespace tegula::test
