// Arguments, results and wrong calls.

#include "cli/process.h"

namespace tegula::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

using RunCommand = Command;
using Usage = Command;
using Check = Command;

TEST_F(RunCommand, PrintsScalarsAndSummarisesArraysThatNoFileTakes) {
    EXPECT_EQ(interpret({"kernels.teg:scale", "a=[1,2,4.5]", "-o", "c=c.csv"}),
              "b: f32[3], min 2, mean 5, max 9\ntotal = 7.5\n");
    EXPECT_EQ(scratch.read("c.csv"), "-1\n-2\n-4.5\n");
    EXPECT_EQ(interpret({"kernels.teg:stats", "z=1+2j", "n=18446744073709551615", "flag=true"}),
              "w = 1-2j\nm = 18446744073709551615\nother = false\nx = -inf\n");
    EXPECT_EQ(interpret({"kernels.teg:copy", "a=[[1,nan,3]]"}),
              "a: f32[1, 3], min 1, mean 2, max 3, and 1 nan or inf\n");
    EXPECT_EQ(interpret({"kernels.teg:copy", "a=[]"}), "a: f32[0, 0]\n");
}

TEST_F(RunCommand, GivesTheSameOnEveryTargetAndSchedule) {
    for (const Words& options : {Words{}, Words{"--target", "interp"}, Words{"--target", "cpu", "--threads", "3"},
                                 Words{"--target", "cpu", "--schedule", "tiling=none", "--quiet"}}) {
        EXPECT_EQ(output(Words{"run"} + small_heat + options), small_heat_summary);
    }
}

TEST_F(RunCommand, RunsAGpuPlanOnOpenCl) {
    if (output({"devices"}).find("opencl 0") == std::string::npos) GTEST_SKIP() << "there is no OpenCL device";
    const Words call = Words{"run", "--target", "opencl", "--device", "h100"} + small_heat;
    EXPECT_EQ(output(call + Words{"--gpu", "0"}), small_heat_summary);
    expect_refusal(call + Words{"--gpu", "99"}, 1, "device 99");
}

TEST_F(RunCommand, AMissingTargetIsAnError) {
    if (output({"devices"}).find("cuda 0") != std::string::npos) GTEST_SKIP() << "there is a CUDA device";
    expect_refusal(Words{"run", "--target", "cuda"} + small_heat, 1, "NVIDIA");
}

TEST_F(RunCommand, TakesBorderModes) {
    const Words call = {"kernels.teg:edge", "a=[1,2,3,4,5]"};
    EXPECT_EQ(interpret(call), "b = 1\n");
    EXPECT_EQ(interpret(call + Words{"mode=wrap"}), "b = 4\n");
    EXPECT_EQ(interpret(call + Words{"mode=reflect"}), "b = 2\n");
    EXPECT_EQ(interpret(call + Words{"mode=mirror"}), "b = 3\n");
    EXPECT_EQ(interpret(call + Words{"mode=constant"}), "b = 0\n");
    EXPECT_EQ(interpret(call + Words{"mode=constant(-7)"}), "b = -7\n");
    expect_refusal(Words{"run"} + call + Words{"mode=clamp"}, 2, "must be nearest, wrap, reflect, mirror or constant");
}

TEST_F(RunCommand, FillsFlatFilesFromWhateverGivesTheSizes) {
    scratch.write("flat", "1\n2\n3\n4\n5\n6\n");
    scratch.write("pair.teg", "kernel k(a: f32[H, W + 1], b: f32[H, W], c: f32[H, W]) -> (a, c) { }");
    EXPECT_EQ(interpret({"kernels.teg:copy", "a=flat", "H=2", "W=3", "-o", "-"}), "1 2 3\n4 5 6\n");
    scratch.write("four.u8", "\1\2\3\4");
    EXPECT_EQ(interpret({"pair.teg", "a=flat", "b=[[0,0],[0,0]]", "c=four.u8", "-o", "a=-", "-o", "c=csv:-"}),
              "1 2 3\n4 5 6\n1,2\n3,4\n");
}

TEST_F(RunCommand, ReadsAndWritesStandardStreams) {
    const std::string npy = interpret({"kernels.teg:copy", "a=-", "-o", "npy:-"}, {.input = "1 2\n3 4\n"});
    EXPECT_THAT(npy, StartsWith("\x93NUMPY"));
    EXPECT_EQ(interpret({"kernels.teg:copy", "a=npy:-", "-o", "u8:-"}, {.input = npy}), "\1\2\3\4");

    const Outcome mixed =
        tegula({"run", "kernels.teg:scale", "a=[1]", "--target", "interp", "-o", "b=-", "-o", "c=/dev/null"});
    EXPECT_EQ(mixed.out, "2\n");
    EXPECT_EQ(mixed.err, "total = 1\n");
}

TEST_F(RunCommand, ReadsFromPipes) {
    const std::string command = "\"$0\" run kernels.teg:copy --target interp a=";
    const std::string pipeline = command + "[[1,2]] -o png:- | " + command + "png:- -o npy:- | " + command +
                                 "npy:- -o f32:- | " + command + "f32:- W=1 -o - | " + command + "- H=1 W=2 -o -";
    const Outcome outcome =
        Process({"sh", "-fc", pipeline, TEGULA_BINARY_DIR "/bin/tegula"}, scratch.path(), {}).wait();
    EXPECT_EQ(outcome.out + outcome.err, "1 2\n");
}

TEST_F(RunCommand, PaintsPicturesAndQuietKeepsOnlyWarnings) {
    interpret({"kernels.teg:copy", "a=[[0.1,0.3]]", "--colormap", "gray", "-o", "grey.png"});
    EXPECT_EQ(interpret({"kernels.teg:copy", "a=grey.png", "-o", "-"}), "0 255\n");

    interpret({"kernels.teg:copy", "a=[[0.1,0.3]]", "--colormap", "viridis", "-o", "colour.png"});
    const Words call = {"run", "--target", "interp", "kernels.teg:copy"};
    EXPECT_EQ(tegula(call + Words{"a=colour.png"}).err, "note: 'colour.png' is adapted to 'a': colour becomes luma\n");
    EXPECT_EQ(tegula(call + Words{"a=colour.png", "--quiet"}).err, "");
    EXPECT_EQ(tegula(call + Words{"a=[[1,256]]", "--quiet", "-o", "a.png"}).err,
              "warning: 1 of 2 values were clipped to 0..255 in 'a.png'\n");
    EXPECT_THAT(tegula(call + Words{"a=[[1]]", "--colormap", "magma"}).err,
                StartsWith("warning: --colormap has no effect"));
}

TEST_F(RunCommand, AnOutputMayBeItsOwnInput) {
    scratch.write("a.txt", "1\n2\n");
    interpret({"kernels.teg:scale", "a=a.txt", "-o", "b=a.txt"});
    EXPECT_EQ(scratch.read("a.txt"), "2\n4\n");
}

TEST_F(RunCommand, AFailedCallShowsItsPlaceAndWritesNothing) {
    scratch.write("bad.teg", "kernel k(a: f32[N]) -> (a) {\n    assert a[0] > 5, \"too small\"\n}");
    scratch.write("old.txt", "old");
    const Outcome outcome = tegula({"run", "bad.teg", "a=[1]", "--target", "interp", "--json", "-o", "old.txt"});
    EXPECT_EQ(outcome.status, 1);
    EXPECT_EQ(outcome.out, "");
    EXPECT_THAT(outcome.err, AllOf(StartsWith("bad.teg:2:"), HasSubstr("too small"), HasSubstr("^")));
    EXPECT_EQ(scratch.read("old.txt"), "old");
}

TEST_F(RunCommand, BadOutputsAreReportedBeforeTheWork) {
    scratch.write("never.teg", "kernel k(a: f32[N]) -> (a) { assert a[0] > 5 }");
    const Words call = {"run", "never.teg", "a=[1]", "-o"};
    expect_refusal(call + Words{"none/a.npy"}, 1, "cannot write 'none/a.npy': its folder does not exist");
    expect_refusal(call + Words{"a.npz"}, 1, "the format 'npz' is not supported");
    expect_refusal(call + Words{"a.png"}, 1, "'a' is f32[1], and a picture is [H, W]");
}

TEST_F(Usage, HelpAndVersion) {
    EXPECT_THAT(output({"--help"}), AllOf(HasSubstr("run"), HasSubstr("explain"), HasSubstr("devices")));
    EXPECT_THAT(output({"run", "--help"}), AllOf(HasSubstr("--colormap"), HasSubstr("--schedule")));
    EXPECT_THAT(output({"--version"}), testing::MatchesRegex("tegula [0-9]+\\.[0-9]+\\.[0-9]+\n"));
}

TEST_F(Usage, WrongCommandsAndOptions) {
    const Words call = Words{"run"} + small_heat;
    expect_refusal({}, 2, "a command is required");
    expect_refusal({"explian", "heat.teg"}, 2, "unknown command 'explian'; did you mean 'explain'?");
    expect_refusal({"run"}, 2, "PROGRAM is required");
    expect_refusal(Words{"--json"} + call, 2, "'--json' must come after the command");
    expect_refusal(call + Words{"--thread=2"}, 2, "unknown option '--thread'; did you mean '--threads'?");
    expect_refusal(call + Words{"--threads", "0"}, 2, "--threads takes a whole number from 1 to 4096, not '0'");
    expect_refusal(call + Words{"--target", "gpu"}, 2, "unknown target 'gpu'");
    expect_refusal(call + Words{"--device", "h101"}, 2, "unknown device 'h101'");
    expect_refusal(call + Words{"--schedule", "dept=2"}, 2, "dept");
    expect_refusal(call + Words{"--schedule", "tiling=diamond"}, 2, "diamond");
    expect_refusal(call + Words{"--colormap", "jet"}, 2, "unknown colormap 'jet'");
}

TEST_F(Usage, WrongArgumentsAndOutputs) {
    const Words call = {"run", "kernels.teg:scale", "a=[1]"};
    expect_refusal({"run", "kernels.teg"}, 2, "scale");
    expect_refusal({"run", "kernels.teg:scael"}, 2, "scale");
    expect_refusal(call + Words{"bye=1"}, 2, "has no parameter 'bye'; did you mean 'by'?");
    expect_refusal(call + Words{"a.npy"}, 2, "an argument is NAME=VALUE, not 'a.npy'");
    expect_refusal(call + Words{"a=[2]"}, 2, "'a' is given twice");
    expect_refusal(call + Words{"by="}, 2, "'by=' has no value");
    expect_refusal(call + Words{"N=-1"}, 2, "the size 'N' must be a whole number");
    expect_refusal({"run", "kernels.teg:scale", "a=-", "by=f32:-"}, 2,
                   "only one argument can come from standard input");
    expect_refusal(call + Words{"-o", "x.npy"}, 2, "has the results b, c; say which");
    expect_refusal(call + Words{"-o", "totl=x.npy"}, 2, "has no result 'totl'; did you mean 'total'?");
    expect_refusal(call + Words{"-o", "b=-", "--json"}, 2, "cannot share standard output");
    expect_refusal({"run", "none.teg"}, 1, "none.teg");
}

TEST_F(Check, IsSilentOnSoundFilesAndReportsEveryOther) {
    EXPECT_EQ(output({"check", "heat.teg", "kernels.teg"}), "");
    scratch.write("one.teg", "kernel k(smooth: f32) -> (b: f32) {\n    b = smoth\n}");
    scratch.write("two.teg", "kernel k(");
    const Outcome outcome = tegula({"check", "one.teg", "heat.teg", "two.teg", "--json"});
    EXPECT_EQ(outcome.status, 1);
    EXPECT_EQ(outcome.out, "");
    EXPECT_THAT(outcome.err,
                AllOf(StartsWith("one.teg:2:9: error: "), HasSubstr("'smooth'"), HasSubstr("\ntwo.teg:1:")));
}

}  // namespace
}  // namespace tegula::test
