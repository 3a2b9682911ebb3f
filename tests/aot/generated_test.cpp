// What `tegula compile` writes, built and run.

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cfenv>
#include <climits>
#include <cstring>
#include <thread>

#include "built.h"
#include "exhaustive.h"
#include "harness/mismatch.h"
#include "interp/interp.h"
#include "runtime/backend.h"

namespace tegula::test {
namespace {

using driver::Target;
using testing::HasSubstr;

const char* const heat_source = R"(
kernel heat(u: f32[H, W], steps: i32 = 100, alpha: f32 = 0.2) -> (u) {
    for t: steps {
        u[y: 1..H-1, x: 1..W-1] = u[y, x] + alpha * (u[y-1, x] + u[y+1, x] + u[y, x-1] + u[y, x+1] - 4 * u[y, x])
    }
})";

/// Every kind of host step, results that change places, arithmetic that wraps, and names that C has a use for.
const char* const medley_source = R"(
kernel medley(new: f32[int], call: f32[int], taps: f32[K], at: i32, seed: i64 = 7, EOF: f32 = 0.001)
    -> (new, call, half: u8[(int + 1) // 2], rounds: i32, grew: bool, picked: f32) {
    let before = new
    new = call
    call = before
    let table = [3, 1, 4, 1, 5]
    half[i: (int + 1) // 2] = u8(table[i % 5] + at)
    grew = seed + 1 > seed
    assert at != 13, "unlucky 'at'??!"
    if int > 0 { picked = call[at] }
    for turn: 40 {
        border nearest
        let was = new
        new[i: int] = 0.1 * sum[k: K](taps[k] * new[i + k])
        rounds += 1
        if max[i: int](abs(new[i] - was[i])) < EOF { break }
    }
})";

const Built& built_heat() {
    static const Built built(syntax::Program::parse(heat_source, "heat.teg"), "", "H=1024 W=1024 steps=20",
                             {.target = Target::Cpu}, {"g++", "-O2"});
    return built;
}
using Heat = int(std::int64_t, std::int64_t, const float*, std::int32_t, float, float*);

TEST(Generated, IsRightAtOtherSizes) {
    for (const char* words :
         {"H=0 W=0", "H=0 W=5", "H=1 W=1", "H=3 W=3 steps=1", "H=2 W=41 steps=3", "H=37 W=5 steps=0",
          "H=5 W=7 steps=-2", "H=13 W=17 steps=45", "H=6 W=1103 steps=3", "H=1103 W=6 steps=2"})
        EXPECT_EQ(built_heat().disagreement(built_heat().seeded(words)), "") << words;
}

TEST(Generated, GivesAStatusForBadArguments) {
    Heat* const heat = built_heat().function<Heat>();
    float cell = 0;
    EXPECT_EQ(heat(-1, 1, &cell, 1, 0, &cell), 1);
    EXPECT_EQ(heat(INT64_MAX, 0, &cell, 1, 0, &cell), 1);
    EXPECT_EQ(heat(1LL << 40, 1LL << 40, &cell, 1, 0, &cell), 1);
    EXPECT_EQ(heat(1, 1, nullptr, 1, 0, &cell), 2);
    EXPECT_EQ(heat(1, 1, &cell, 1, 0, nullptr), 2);
    // In place it needs a temporary before it touches an array.
    EXPECT_EQ(heat(1LL << 22, 1LL << 22, &cell, 1, 0, &cell), 4);
    EXPECT_EQ(heat(1, 1, &cell, 1, 0, &cell), 0);
}

TEST(Generated, LeavesTheFloatingPointEnvironment) {
    const ir::Call call = built_heat().seeded("H=20 W=30 steps=3");
    const Array& u = call.arguments.at("u");
    std::vector<float> nearest(u.size());
    std::vector<float> upward(u.size());
    Heat* const heat = built_heat().function<Heat>();
    heat(20, 30, u.as<float>(), 3, 0.2F, nearest.data());
    std::fesetround(FE_UPWARD);
    std::feclearexcept(FE_ALL_EXCEPT);
    heat(20, 30, u.as<float>(), 3, 0.2F, upward.data());
    const int raised = std::fetestexcept(FE_ALL_EXCEPT);
    const volatile float one = 1;
    const volatile float rounded = one + 1e-30F;
    const volatile float subnormal = one * 1e-40F;
    std::fesetround(FE_TONEAREST);
    EXPECT_EQ(raised, 0);
    EXPECT_GT(rounded, 1);
    EXPECT_NE(std::bit_cast<std::uint32_t>(float{subnormal}), 0U);
    EXPECT_EQ(upward, nearest);
}

TEST(Generated, ServesSeveralThreadsAndAForkedChild) {
    const ir::Call call = built_heat().seeded("H=1100 W=1100 steps=2");
    const Array& u = call.arguments.at("u");
    const auto result = [&] {
        std::vector<float> cells(u.as<float>(), u.as<float>() + u.size());
        return built_heat().function<Heat>()(1100, 1100, cells.data(), 2, 0.2F, cells.data()) == 0
                   ? cells
                   : std::vector<float>{};
    };
    const std::vector<float> expected = result();
    ASSERT_FALSE(expected.empty());
    std::atomic<int> wrong = 0;
    std::vector<std::thread> threads(8);
    for (std::thread& thread : threads) {
        thread = std::thread([&] {
            for (int turn = 0; turn < 3; ++turn) wrong += result() == expected ? 0 : 1;
        });
    }
    const pid_t child = fork();
    if (child == 0) {
        alarm(60);
        _exit(result() == expected ? 0 : 1);
    }
    for (std::thread& thread : threads) thread.join();
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    EXPECT_EQ(wrong, 0);
}

void check_medley(const driver::Options& options, const Words& compiler) {
    const Built built(syntax::Program::parse(medley_source, "/some/folder/medley.teg"), "", "int=100000 K=3 at=200",
                      options, compiler);
    for (const char* words :
         {"int=0 K=3 at=0", "int=1 K=3 at=0 seed=9223372036854775807", "int=7 K=3 at=6", "int=301 K=3 at=300"})
        EXPECT_EQ(built.disagreement(built.seeded(words)), "") << words;
    EXPECT_EQ(built.run(built.seeded("int=7 K=3 at=7")).message, "medley.teg:11:27: a read outside 'call'");
    EXPECT_EQ(built.run(built.seeded("int=20 K=3 at=13")).message,
              "medley.teg:10:12: assertion failed: unlucky 'at'?\?!");
    EXPECT_EQ(built.run(built.seeded("int=7 K=4 at=0")).message, "the code is specialised for K=3");
    EXPECT_EQ(built.disagreement(built.seeded("int=9 K=3 at=1")), "");
}

TEST(Medley, RunsWithClang) {
    if (!has_tool("clang++")) GTEST_SKIP() << "clang++ is not installed";
    check_medley({.target = Target::Cpu}, {"clang++", "-O2"});
}

TEST(Generated, CallsVectorMathWithClang) {
    if (!has_tool("clang++")) GTEST_SKIP() << "clang++ is not installed";
    const char* source =
        "kernel waves(a: f32[N], b: f64[N]) -> (a, b) { a = hypot(sin(a), a ** a); b = atan2(log(b + 1), b) }";
    const Built built(syntax::Program::parse(source, "waves.teg"), "", "", {.target = Target::Cpu}, {"clang++", "-O2"});
    EXPECT_EQ(built.disagreement(built.seeded("N=37")), "");
}

TEST(Medley, RunsWithOtherFlags) {
    check_medley({.target = Target::Cpu}, {"g++", "-O0", "-DTEGULA_PORTABLE", "-DTEGULA_KEEP_NO_MEMORY"});
    if (exhaustive()) check_medley({.target = Target::Cpu}, {"g++", "-O3", "-march=native", "-std=c++20"});
}

TEST(Medley, RunsOnTheCudaStandIn) { check_medley({.target = Target::Cuda, .device = "h100"}, {"g++"}); }

TEST(Medley, RunsOnOpenCl) {
    if (runtime::opencl_devices().devices.empty()) GTEST_SKIP() << "there is no OpenCL device";
    check_medley({.target = Target::OpenCl, .device = "h100"}, {"g++"});
}

TEST(Medley, BuildsWithNvcc) {
    if (!has_tool("nvcc")) GTEST_SKIP() << "nvcc is not installed";
    const Scratch folder;
    const aot::Sources sources = aot::compile(syntax::Program::parse(medley_source, "medley.teg"), "", {},
                                              {{.target = Target::Cuda, .device = "h100"}});
    for (const aot::File& file : sources.files) folder.write(file.name, file.text);
    EXPECT_EQ(run_tool({"nvcc", "-arch=sm_90", "-Werror", "all-warnings", "-Xcompiler", "-Wall,-Wextra,-Werror", "-c",
                        folder.path("medley.cu"), "-o", folder.path("medley.o")}),
              "");
}

TEST(Generated, TwoFilesLinkIntoOneCProgram) {
    const Scratch folder;
    const syntax::Program program = syntax::Program::parse(R"(
        kernel add(a: f32[N], b: f32[M]) -> (c: f32[N]) { c = a + b }
        kernel store(a: f32[N], scale: f32 = a[0]) -> (total: f32) { total = sum[i: N](scale * exp(a[i])) })",
                                                           "two.teg");
    Words link = {"gcc",
                  "-std=c99",
                  "-pedantic",
                  "-Wall",
                  "-Wextra",
                  "-Werror",
                  "-o",
                  folder.path("main"),
                  folder.write("main.c", R"(
        #include <stdio.h>
        #include "add.h"
        #include "store.h"
        int main(void) {
            float a[] = {-1, 0, 1}, b[] = {1, 0, -1}, total = 0;
            const int status = add(3, 3, a, b, a) + store(3, a, 2, &total);
            printf("%d %g\n%s\n", status, total, add_message(add(3, 2, a, b, a)));
            return 0;
        })")};
    for (const std::string kernel : {"add", "store"}) {
        for (const aot::File& file : aot::compile(program, kernel, {}, {{.target = Target::Cpu}}).files)
            folder.write(file.name, file.text);
        run_tool({"g++", "-Wall", "-Wextra", "-Werror", "-c", folder.path(kernel + ".cpp"), "-o",
                  link.emplace_back(folder.path(kernel + ".o"))});
    }
    link.insert(link.end(), {"-lm", "-pthread"});
    run_tool(link);
    EXPECT_THAT(run_tool({folder.path("main")}), testing::StartsWith("0 6\ntwo.teg:2:"));
}

TEST(Generated, HoldsOnlyTheSupportCodeThatItUses) {
    const std::string& text = built_heat().sources().files[1].text;
    EXPECT_THAT(text, HasSubstr("// Plan 1: tiling="));
    EXPECT_THAT(text, HasSubstr("H=1024 W=1024 steps=20"));
    for (const char* unused : {"vector_exp", "floor_div_f64", "TG_INLINE i64 mirror", "Use duplicates", "NOLINT"})
        EXPECT_THAT(text, testing::Not(HasSubstr(unused)));
}

}  // namespace
}  // namespace tegula::test
