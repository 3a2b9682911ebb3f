// Bad data, and machines that are not as one would like.

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <memory>

#include "cli/process.h"

namespace tegula::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class Faults : public Command {
protected:
    Faults() { scratch.write("old.npy", "what was there"); }

    bool compiles(const Words& arguments, const Conditions& setup) const {
        const std::string report = output(Words{"run", "heat.teg", "--target", "cpu", "--json"} + arguments, setup);
        EXPECT_THAT(report, HasSubstr("\"compiled\": "));
        return report.find("\"compiled\": true") != std::string::npos;
    }

    /// A file of zeros that takes no room on the disk.
    void write_zeros(const std::string& name, std::int64_t bytes) const {
        fs::resize_file(scratch.write(name, ""), bytes);
    }

    const Words heat = Words{"run", "--target", "cpu"} + small_heat;
    Scratch elsewhere;
};

Conditions limited(decltype(RLIMIT_AS) resource, rlim_t most) {
    return {.prepare = [=] {
        const rlimit limit{most, most};
        setrlimit(resource, &limit);
    }};
}

TEST_F(Faults, BadArgumentsLeaveTheOutputAsItWas) {
    interpret({"kernels.teg:scale", "a=[1,2.5]", "-o", "b=line.npy", "-o", "c=minus.npy"});
    interpret({"kernels.teg:make", "n=4", "-o", "grid.npy"});
    scratch.write("cut.npy", scratch.read("grid.npy").substr(0, 150));
    const Words call = {"run", "heat.teg", "alpha=0.1", "-o", "old.npy"};
    expect_refusal(call + Words{"u=line.npy", "steps=1"}, 1, "'u' is f32[H, W], but 'line.npy' holds 2 values");
    expect_refusal(call + Words{"u=grid.npy", "steps=1", "H=5"}, 1, "H");
    expect_refusal(call + Words{"u=grid.npy", "steps=1.5"}, 1, "1.5 does not fit 'steps', whose type i32");
    expect_refusal(call + Words{"u=grid.npy", "steps=ten"}, 1, "'ten' is neither a number nor a file");
    expect_refusal({"run", "kernels.teg:edge", "a=minus.npy", "-o", "old.npy"}, 1, "-2.5 at [1] does not fit 'a'");
    expect_refusal(call, 2, "kernel 'heat' needs a value for 'u', 'steps'");
    expect_refusal(call + Words{"H=4", "W=4", "steps=1"}, 2, "needs a value for 'u'");
    expect_refusal(call + Words{"u=cut.npy", "steps=1"}, 1, "cannot read 'cut.npy': it is truncated");
    expect_refusal(call + Words{"u=none.npy", "steps=1"}, 1, "cannot read 'none.npy': No such file");
}

TEST_F(Faults, AFullDiskLeavesEveryOutputAsItWas) {
    const Words call = {"run", "kernels.teg:make", "n=300", "--target", "interp", "-o"};
    for (const std::string format : {"npy", "txt", "png", "f64"}) {
        expect_refusal(call + Words{format + ":old.npy"}, 1, "cannot write 'old.npy': File too large",
                       limited(RLIMIT_FSIZE, 200));
    }
    expect_refusal(call + Words{"old.npy", "-o", "npy:/dev/full"}, 1,
                   "cannot write '/dev/full': No space left on device");
}

TEST_F(Faults, AResultTooLargeForMemoryIsOneLine) {
    for (const char* target : {"cpu", "interp"}) {
        const Words call = {"run", "kernels.teg:make", "--target", target, "-o", "old.npy"};
        expect_refusal(call + Words{"n=4000000"}, 1, "not enough memory for");
        expect_refusal(call + Words{"n=4000000000000"}, 1, "not enough memory for");
        expect_refusal(call + Words{"n=20000"}, 1, "not enough memory for", limited(RLIMIT_AS, 1 << 30));
    }
}

TEST_F(Faults, StandardOutputThatFailsIsAnError) {
    const Words call = Words{"run", "--target", "interp"} + small_heat;
    expect_refusal(call, 1, "cannot write standard output: No space left",
                   {.prepare = [] { dup2(open("/dev/full", O_WRONLY), STDOUT_FILENO); }});
    expect_refusal(call, 1, "cannot write standard output: Bad file descriptor",
                   {.prepare = [] { close(STDOUT_FILENO); }});
}

TEST_F(Faults, AReaderThatHasGoneEndsTheRunInSilence) {
    const auto close_reader = [] {
        std::array<int, 2> ends{};
        if (pipe(ends.data()) == 0 && close(ends[0]) == 0) dup2(ends[1], STDOUT_FILENO);
    };
    const std::vector<std::string> before = scratch.names();
    const Outcome outcome =
        tegula(Words{"run", "--target", "interp", "-o", "old.npy", "-o", "-"} + small_heat, {.prepare = close_reader});
    EXPECT_EQ(outcome.status, -SIGPIPE);
    EXPECT_EQ(outcome.err, "");
    EXPECT_EQ(scratch.names(), before);
    EXPECT_EQ(scratch.read("old.npy"), "what was there");
}

TEST_F(Faults, ADecimalCommaLocaleChangesNothing) {
    const Outcome made =
        Process({"localedef", "-i", "de_DE", "-f", "ISO-8859-1", "./de_DE"}, elsewhere.path(), {}).wait();
    if (made.status != 0) GTEST_SKIP() << "localedef cannot make a German locale; install the package 'locales'";
    const Conditions german{.environment = {{"LOCPATH", elsewhere.path()}, {"LC_ALL", "de_DE"}}};
    ASSERT_EQ(Process({"locale", "decimal_point"}, elsewhere.path(), german).wait().out, ",\n");

    scratch.write("a.txt", "1.5\n1000.25\n");
    scratch.write("half.teg", "kernel k(a: f32[N], c: f32) -> (b: f32[N]) { b = a * 0.5 + c }");
    const Words call = {"half.teg", "a=a.txt", "c=0.125", "--target", "cpu"};
    EXPECT_EQ(output(Words{"run", "-o", "-"} + call, german), "0.875\n500.25\n");
    EXPECT_EQ(output(Words{"explain", "--source"} + call, german), output(Words{"explain", "--source"} + call));
}

TEST_F(Faults, NamesReachNeitherAShellNorTheGeneratedCode) {
    const std::string odd = "it's a \"file\"; $(touch x) `touch y` \\ *\n";
    fs::create_directory(elsewhere.path(odd));
    scratch.write(odd + ".teg",
                  "kernel main(int: f32[float]) -> (threadIdx: f32[float]) {\n"
                  "    assert int[0] > 0, \"*/ #error\"\n"
                  "    threadIdx[void: float] = 2 * int[void] }");
    scratch.write(odd + ".txt", "1 4");
    const Conditions setup{.environment = {{"TEGULA_CACHE", elsewhere.path(odd)}, {"TMPDIR", elsewhere.path(odd)}}};
    const Words call = {"run", odd + ".teg:main", "int=" + odd + ".txt", "-o", "threadIdx=" + odd + ".csv"};
    const std::size_t files_before = scratch.names().size();
    output(call + Words{"--target", "cpu"}, setup);
    EXPECT_EQ(scratch.read(odd + ".csv"), "2\n8\n");
    EXPECT_EQ(scratch.names().size(), files_before + 1);
}

TEST_F(Faults, NoCompilerIsAClearMessage) {
    const Conditions bare{
        .environment = {
            {"PATH", elsewhere.path()}, {"CXX", ""}, {"TEGULA_CXX", ""}, {"TEGULA_CACHE", elsewhere.path()}}};
    expect_refusal(heat + Words{"-o", "old.npy"}, 1, "no C++ compiler on the PATH", bare);
    EXPECT_EQ(interpret(small_heat, bare), small_heat_summary);
}

TEST_F(Faults, ACacheOrHomeThatCannotBeWrittenDoesNoHarm) {
    // Permissions would not stop root, but no one can make a folder inside a file.
    const std::string blocked = scratch.path("old.npy/below");
    Conditions setup{
        .environment = {
            {"TEGULA_CACHE", blocked}, {"XDG_CACHE_HOME", ""}, {"HOME", blocked}, {"TMPDIR", elsewhere.path()}}};
    EXPECT_EQ(output(heat, setup), small_heat_summary);
    setup.environment["TEGULA_CACHE"] = "";
    EXPECT_EQ(output(heat, setup), small_heat_summary);
}

TEST_F(Faults, EightProcessesFillOneCacheEntry) {
    const Conditions setup{.environment = {{"TEGULA_CACHE", ""}, {"XDG_CACHE_HOME", elsewhere.path()}}};
    const Words call = {"run", "kernels.teg:edge", "a=[1,2,3]", "mode=wrap", "--target", "cpu"};
    std::array<std::unique_ptr<Process>, 8> processes;
    for (auto& process : processes) process.reset(new Process(start(call, setup)));
    for (const auto& process : processes) {
        const Outcome outcome = process->wait();
        EXPECT_EQ(outcome.out + outcome.err, "b = 2\n");
    }
    const std::vector<fs::path> entries(fs::directory_iterator(elsewhere.path("tegula")), {});
    ASSERT_EQ(entries.size(), 1);
    EXPECT_THAT(output(call + Words{"--json"}, setup), HasSubstr("\"compiled\": false"));

    fs::resize_file(entries[0], fs::file_size(entries[0]) / 2);
    EXPECT_EQ(output(call, setup), "b = 2\n") << "a truncated entry is compiled again";
}

TEST_F(Faults, NewDataStepCountsAndFloatsDoNotRecompile) {
    const Conditions setup{.environment = {{"TEGULA_CACHE", elsewhere.path()}}};
    write_zeros("zeros.f32", 1024 * 1024 * 4);
    interpret({"kernels.teg:make", "n=1024", "-o", "ramp.npy"});
    EXPECT_TRUE(compiles({"u=zeros.f32", "W=1024", "steps=64", "alpha=0.2"}, setup));
    EXPECT_FALSE(compiles({"u=ramp.npy", "steps=64", "alpha=0.2"}, setup));
    EXPECT_FALSE(compiles({"u=ramp.npy", "steps=64", "alpha=0.1"}, setup));
    for (const char* steps : {"steps=0", "steps=1", "steps=7", "steps=101"}) {
        EXPECT_FALSE(compiles({"u=ramp.npy", steps, "alpha=0.2"}, setup)) << steps;
    }
}

TEST_F(Faults, PeakMemoryIsTheArraysAndLittleMore) {
    constexpr std::int64_t array_bytes = std::int64_t{6144} * 6144 * 4;
    write_zeros("zeros.f64", 2 * array_bytes);
    const Outcome outcome = tegula({"run", "heat.teg", "u=zeros.f64", "W=6144", "steps=50", "alpha=0.2", "--target",
                                    "cpu", "-o", "npy:/dev/null"});
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_GT(outcome.peak_bytes, array_bytes);
    // The argument, the result, and two copies of what the loop carries.
    EXPECT_LE(outcome.peak_bytes, 4 * array_bytes + (64 << 20));
}

TEST_F(Faults, PeakMemoryOfAFusedPipelineIsItsInputAndItsOutput) {
    constexpr std::int64_t array_bytes = std::int64_t{6144} * 6144 * 4;
    write_zeros("zeros.f32", array_bytes);
    const std::string harris = TEGULA_SOURCE_DIR "/bench/programs/harris.teg";
    const Outcome outcome =
        tegula({"run", harris, "img=zeros.f32", "W=6144", "--target", "cpu", "-o", "npy:/dev/null"});
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_GT(outcome.peak_bytes, array_bytes);
    EXPECT_LE(outcome.peak_bytes, 2 * array_bytes + (64 << 20));
}

}  // namespace
}  // namespace tegula::test
