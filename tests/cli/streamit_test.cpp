#include <unistd.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "cli/process.h"

namespace tegula::test {
namespace {

using testing::HasSubstr;

class StreamItCommand : public Command {
protected:
    StreamItCommand() {
        scratch.write("count.str",
                      "void->void pipeline Count { add Source; add int->void filter { work pop 2 { println(pop() + "
                      "pop()); } } }");
        scratch.write("source.str", "void->int filter Source { int n; work push 1 { push(n++); } }");
        scratch.write("pairs.str", "int->int filter Pairs { work pop 2 push 1 { push(pop() * pop()); } }");
    }
};

TEST_F(StreamItCommand, LimitsEndAnEndlessProgram) {
    EXPECT_EQ(interpret({"count.str", "source.str", "--iterations", "3"}), "1\n5\n9\n");
    EXPECT_EQ(interpret({"count.str", "source.str", "--outputs", "2"}), "1\n5\n");
    EXPECT_EQ(output({"check", "count.str", "source.str"}), "");
}

TEST_F(StreamItCommand, AClosedPipeEndsItQuietly) {
    const auto close_reader = [] {
        std::array<int, 2> ends{};
        if (pipe(ends.data()) != 0) _exit(99);
        dup2(ends[1], STDOUT_FILENO);
        close(ends[0]);
    };
    const Outcome outcome = tegula({"run", "count.str", "source.str", "--target", "interp"}, {.prepare = close_reader});
    EXPECT_EQ(outcome.status, -SIGPIPE);
    EXPECT_EQ(outcome.err, "");
}

TEST_F(StreamItCommand, InputComesFromAPipeAndLeftoversAreNoted) {
    const Outcome outcome =
        tegula({"run", "pairs.str", "input=txt:-", "-o", "txt:-", "--target", "interp"}, {.input = "2\n3\n4\n5\n6\n"});
    EXPECT_EQ(outcome.out, "6\n20\n");
    EXPECT_THAT(outcome.err, HasSubstr("leaves out the last 1 item"));
}

TEST_F(StreamItCommand, FilesPackTheirBits) {
    scratch.write("in.bin", "\xA5\x0F");
    scratch.write("bits.str", R"(void->void pipeline Bits {
        add FileReader<bit>("in.bin");
        add bit->bit filter { work pop 4 push 3 { for (int i = 0; i < 3; i++) push(pop()); pop(); } }
        add FileWriter<bit>("out.bin");
    })");
    EXPECT_EQ(interpret({"bits.str"}), "");
    EXPECT_EQ(scratch.read("out.bin"), "\xA8\x70");
}

TEST_F(StreamItCommand, AFileHoldsAnArrayAsItsElements) {
    scratch.write("in.bin", "\xA5\x0F");
    scratch.write("rows.str", R"(void->void pipeline Rows {
        add FileReader<bit[4]>("in.bin");
        add bit[4]->double[1] filter { work pop 1 push 1 { double[1] last = {pop()[3]}; print(last[0]); push(last); } }
        add FileWriter<double[1]>("out.bin");
    })");
    EXPECT_EQ(interpret({"rows.str"}), "0.01.00.01.0");
    EXPECT_EQ(scratch.read("out.bin").size(), 4 * sizeof(double));
}

TEST_F(StreamItCommand, ExplainShowsRatesAndPlaces) {
    const auto report =
        nlohmann::json::parse(output({"explain", "count.str", "source.str", "--device", "h100", "--json"}));
    EXPECT_EQ(report["graph"][1]["name"], "Source");
    EXPECT_EQ(report["graph"][1]["steady"], 2);
    EXPECT_EQ(report["graph"][1]["place"], "host");
    EXPECT_EQ(report["graph"][2]["place"], "cuda");
    EXPECT_THAT(output({"explain", "pairs.str", "N=100"}), HasSubstr("Plan for 50 steady states of Pairs"));
    EXPECT_THAT(output({"bench", "pairs.str", "N=100", "--runs", "1", "--target", "interp"}), HasSubstr("median"));
}

TEST_F(StreamItCommand, WrongCallsAreRefused) {
    expect_refusal({"run", "pairs.str"}, 2, "give them as input=FILE");
    expect_refusal({"run", "pairs.str", "x=1"}, 2, "has no parameter 'x'");
    expect_refusal({"run", "count.str", "source.str", "-o", "a.npy"}, 2, "nothing for -o to write");
    expect_refusal({"run", "heat.teg", "--iterations", "1"}, 2, "are for a StreamIt program");
    expect_refusal({"explain", "pairs.str", "N=1"}, 1, "too short for one steady state");
}

}  // namespace
}  // namespace tegula::test
