// --stream, sounds and raw samples, through the command.

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "cli/process.h"

namespace tegula::test {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;

class Streams : public Command {
protected:
    Streams() {
        scratch.write("s.teg", R"(
kernel smooth(x: f32[N]) -> (y: f32[N]) { border constant(0)  y[n: N] = 0.5 * (x[n] + x[n - 1]) }
kernel half(x: f32[N]) -> (y: f32[N // 2]) { y[n: N // 2] = x[2 * n] }
kernel radio(z: c64[N]) -> (z) { }
kernel channels(x: f32[N, C]) -> (x) { }
kernel stored(x: i16[N]) -> (x) { }
kernel dot(a: f32[N], b: f32[N]) -> (total: f32) { total = sum[n: N](a[n] * b[n]) }
kernel blur(p: u8[H, W]) -> (q: u8[H, W]) { border mirror  q[y: H, x: W] = u8((p[y - 1, x] + p[y + 2, x]) // 2) }
kernel ramp(n: i64) -> (p: u8[n, 5]) { p[y: n, x: 5] = u8((y * y + 31 * x) % 256) }
kernel normalise(x: f32[N]) -> (x) { let peak = max[n: N](x[n])
    x[n: N] = x[n] / peak })");
    }

    static Words run(const Words& words) { return Words{"run", "--target", "interp"} + words; }

    /// Standard input is then a pipe that has held these bytes.
    static Conditions piped(const std::string& bytes) {
        return {.prepare = [bytes] {
            std::array<int, 2> ends{};
            if (pipe(ends.data()) != 0 || write(ends[1], bytes.data(), bytes.size()) < 0) _exit(126);
            close(ends[1]);
            dup2(ends[0], STDIN_FILENO);
        }};
    }
};

TEST_F(Streams, EveryFormatGivesWhatOnePieceGives) {
    interpret({"s.teg:ramp", "n=23", "-o", "p.npy"});
    const std::string expected = interpret({"s.teg:blur", "p=p.npy", "-o", "-"});
    for (const std::string format : {"npy", "csv", "u8", "png", "pgm", "tif", "nii"}) {
        SCOPED_TRACE(format);
        if (tegula(run({"s.teg:ramp", "n=23", "-o", "p." + format})).err.find("this build lacks") != std::string::npos)
            continue;
        const Words blur = {"s.teg:blur", "W=5", "--stream", "4"};
        EXPECT_EQ(interpret(blur + Words{"p=p." + format, "-o", "-"}), expected);
        EXPECT_EQ(interpret(blur + Words{"p=" + format + ":-", "-o", "-"}, piped(scratch.read("p." + format))),
                  expected);

        interpret({"s.teg:blur", "p=p.npy", "-o", "whole." + format});
        interpret(blur + Words{"p=p.npy", "-o", "known." + format});
        interpret(blur + Words{"p=u8:-", "-o", "unknown." + format}, piped(scratch.read("p.npy").substr(128)));
        for (const std::string name : {"known.", "unknown."})
            EXPECT_EQ(scratch.read(name + format), scratch.read("whole." + format));
    }
}

TEST_F(Streams, AColormapSpansAllPieces) {
    interpret({"s.teg:ramp", "n=23", "-o", "p.npy"});
    const Words blur = {"s.teg:blur", "p=p.npy", "--colormap", "magma", "-o", "ppm:-"};
    EXPECT_EQ(interpret(blur + Words{"--stream", "3"}), interpret(blur));
}

TEST_F(Streams, ReportsResultsThatNoFileTakes) {
    EXPECT_EQ(interpret({"s.teg:smooth", "x=-", "--stream", "2"}, piped("volts\n2\n4\n\n6\n8\n10")),
              "y: f32[5], min 1, mean 5, max 9\n");
    EXPECT_EQ(interpret({"s.teg:dot", "a=[1,2,3]", "b=-", "--stream", "2"}, piped("1\n1\n2\n")), "total = 9\n");
    EXPECT_EQ(interpret({"s.teg:smooth", "x=f32:-", "--stream", "2"}, piped("")), "y: f32[0]\n");
}

TEST_F(Streams, RefusesBadInputAndLeavesNoFile) {
    expect_refusal(run({"s.teg:dot", "a=[1,2,3]", "b=-", "--stream", "2"}), 1,
                   "'b' ends after 2 entries, but 'a' goes on", piped("1\n1\n"));
    expect_refusal(run({"s.teg:smooth", "x=-", "--stream", "1", "-o", "y.npy"}), 1, "line 4: 'x' is not a number",
                   piped("1\n2\n3\nx\n"));
    expect_refusal(run({"s.teg:channels", "x=f32:-", "--stream", "2"}), 1, "C=...", piped("abcd"));
    expect_refusal(run({"s.teg:ramp", "n=2", "--stream", "2"}), 1, "cannot be streamed");
    expect_refusal(run({"s.teg:smooth", "x=[1]", "--stream", "0"}), 2, "--stream takes a whole number");
    const Outcome refused = tegula(run({"s.teg:normalise", "x=[1,2]", "--stream", "1"}));
    EXPECT_EQ(refused.status, 1);
    EXPECT_THAT(refused.err, testing::StartsWith("s.teg:11:5: error: this cannot be streamed"));
}

TEST_F(Streams, ReportsALastPartialSample) {
    const std::string bytes = "\xFF\x00\x00\xFF\x80"s;
    scratch.write("a.cu8", bytes);
    for (const Words& words :
         {Words{"z=cu8:-", "--stream", "1"}, Words{"z=a.cu8", "--stream", "9"}, Words{"z=a.cu8"}}) {
        const Outcome outcome = tegula(run(Words{"s.teg:radio", "-o", "-"} + words), piped(bytes));
        EXPECT_EQ(outcome.status, 0);
        EXPECT_EQ(outcome.out, "1-1j\n-1+1j\n");
        EXPECT_THAT(outcome.err, HasSubstr("ends with a partial sample of 1 byte"));
    }
}

TEST_F(Streams, ScalesSamples) {
    const auto bytes_of = [&](const std::string& format) {
        return interpret({"s.teg:radio", "z=[0.5-1j,1]", "-o", format + ":-"});
    };
    EXPECT_EQ(bytes_of("cu8"), "\xBF\x00\xFF\x80"s);
    EXPECT_EQ(bytes_of("cs8"), "\x40\x80\x7F\x00"s);
    EXPECT_EQ(bytes_of("cs16"), "\x00\x40\x00\x80\xFF\x7F\x00\x00"s);
    EXPECT_EQ(interpret({"s.teg:radio", "z=cf32:-", "-o", "-"}, piped(bytes_of("cf32"))), "0.5-1j\n1+0j\n");
    EXPECT_EQ(interpret({"s.teg:channels", "x=cs8:-", "-o", "-"}, piped("\x40\x80")), "0.5 -1\n");
    EXPECT_EQ(interpret({"s.teg:half", "x=pcm16:-", "-o", "-"}, piped("\x00\xC0\x00\x00"s)), "-0.5\n");
    EXPECT_EQ(interpret({"s.teg:stored", "x=pcm16:-", "-o", "-"}, piped("\x00\xC0"s)), "-16384\n");
    expect_refusal(run({"s.teg:smooth", "x=cu8:-"}), 1, "need a complex type or a last axis of 2", piped("ab"));
}

TEST_F(Streams, SoundsKeepTheirRate) {
    const Outcome made = tegula(run({"s.teg:stored", "x=[16384,-32768,0,8192]", "--rate", "8000", "-o", "a.wav"}));
    if (made.err.find("this build lacks") != std::string::npos) GTEST_SKIP() << made.err;
    const std::string rate = "\x40\x1F\x00\x00"s;
    EXPECT_EQ(scratch.read("a.wav").substr(22, 6), "\x01\x00"s + rate);
    EXPECT_EQ(interpret({"s.teg:stored", "x=a.wav", "-o", "-"}), "16384\n-32768\n0\n8192\n");

    // Through a pipe, whose header cannot know the length, and from there into a file, whose header does.
    const std::string endless =
        interpret({"s.teg:smooth", "x=wav:-", "--stream", "3", "-o", "wav:-"}, piped(scratch.read("a.wav")));
    EXPECT_EQ(endless.substr(40, 4), "\xFF\xFF\xFF\xFF");
    interpret({"s.teg:channels", "x=-", "--stream", "3", "-o", "b.wav"}, piped(endless));
    EXPECT_THAT(scratch.read("b.wav"), HasSubstr(rate));
    EXPECT_EQ(interpret({"s.teg:channels", "x=b.wav", "-o", "-"}), "0.25\n-0.25\n-0.5\n0.125\n");

    expect_refusal(run({"s.teg:half", "x=a.wav", "-o", "c.wav"}), 1, "give one with --rate");
    interpret({"s.teg:channels", "x=[[1,2]]", "--rate", "1", "-o", "stereo.wav"});
    expect_refusal(run({"s.teg:smooth", "x=stereo.wav"}), 1, "a sound of 2 channels");
    scratch.write("cut.wav", scratch.read("a.wav").substr(0, 49));
    EXPECT_THAT(tegula(run({"s.teg:smooth", "x=cut.wav"})).err, HasSubstr("it has 2 of the 4 samples"));
    scratch.write("cut.wav", scratch.read("a.wav").substr(0, 30));
    expect_refusal(run({"s.teg:smooth", "x=cut.wav"}), 1, "truncated");
}

TEST_F(Streams, AnswersAsInputComesAndKeepsItAtCtrlC) {
    ASSERT_EQ(mkfifo(scratch.path("in").c_str(), 0600), 0);
    ASSERT_EQ(mkfifo(scratch.path("out").c_str(), 0600), 0);
    const int in = open(scratch.path("in").c_str(), O_RDWR | O_CLOEXEC);
    const int out = open(scratch.path("out").c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC);
    Process process = start(run({"s.teg:smooth", "x=u8:in", "--stream", "2", "-o", "u8:out", "-o", "y.txt"}));
    ASSERT_EQ(write(in, "\2\4\6", 3), 3);
    std::array<char, 8> answer{};
    EXPECT_TRUE(eventually([&] { return read(out, answer.data(), answer.size()) == 2; }));
    process.send(SIGINT);
    EXPECT_EQ(process.wait().status, 0);
    EXPECT_THAT(scratch.read("y.txt"), testing::AnyOf("1\n3\n5\n", "1\n3\n"));
    close(in);
    close(out);
}

TEST_F(Streams, AClosedPipeEndsAnEndlessRunQuietly) {
    const auto close_output = [] {
        std::array<int, 2> ends{};
        if (pipe(ends.data()) != 0) _exit(126);
        close(ends[0]);
        dup2(ends[1], STDOUT_FILENO);
    };
    const Outcome outcome =
        tegula(run({"s.teg:smooth", "x=f32:/dev/zero", "--stream", "64", "-o", "f32:-"}), {.prepare = close_output});
    EXPECT_EQ(outcome.status, -SIGPIPE);
    EXPECT_EQ(outcome.err, "");
}

TEST_F(Streams, MemoryDoesNotGrowAndCodeIsCompiledOnce) {
    const Scratch cache;
    const Conditions setup{.environment = {{"TEGULA_CACHE", cache.path()}}};
    std::filesystem::resize_file(scratch.write("long.f32", ""), (256 << 20) + 12);
    const Words half = {"run", "s.teg:half", "--target", "cpu", "--stream", "65536", "-o", "f32:/dev/null"};
    output(half + Words{"x=f32:-"}, {.environment = setup.environment, .prepare = [&] {
                                         std::array<int, 2> ends{};
                                         if (pipe(ends.data()) != 0) _exit(126);
                                         if (fork() == 0) {
                                             dup2(ends[1], STDOUT_FILENO);
                                             close(ends[0]);
                                             execlp("head", "head", "-c", "1000004", "/dev/zero", nullptr);
                                         }
                                         close(ends[1]);
                                         dup2(ends[0], STDIN_FILENO);
                                     }});
    const auto is_code = [](const auto& entry) { return entry.path().extension() == ".so"; };
    EXPECT_EQ(std::ranges::count_if(std::filesystem::recursive_directory_iterator(cache.path()), is_code), 1);
    const Outcome outcome = tegula(half + Words{"x=long.f32"}, setup);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_LT(outcome.peak_bytes, 64 << 20);
}

}  // namespace
}  // namespace tegula::test
