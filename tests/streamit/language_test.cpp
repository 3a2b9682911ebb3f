#include <fmt/core.h>

#include <sstream>

#include "streamit/harness.h"

namespace tegula::test {
namespace {

using testing::HasSubstr;

/// The text after each "//> ". "again" repeats all before it.
std::string expected_output(const std::string& source) {
    std::istringstream lines(source);
    std::string text;
    for (std::string line; std::getline(lines, line);) {
        const std::size_t mark = line.find("//> ");
        if (mark != std::string::npos) text += line.ends_with("again") ? text : line.substr(mark + 4) + "\n";
    }
    return text;
}

std::string printed(const std::string& source, std::int64_t outputs) {
    return run(source, {}, {.limits = {.outputs = outputs}}).printed;
}

TEST(StreamItLanguage, ProgramsPrintWhatTheySay) {
    for (const char* name : {"control", "numbers"}) {
        const std::string source = file_text(fmt::format("tests/streamit/programs/{}.str", name));
        for (const driver::Target target : targets(true))
            EXPECT_EQ(run(source, {}, {.target = target, .limits = {.iterations = 1}}).printed, expected_output(source))
                << name;
    }
}

TEST(StreamItLanguage, ALoopWithNoInputRunsOnWhatIsEnqueued) {
    EXPECT_EQ(printed(R"(void->void pipeline Top {
                             add feedbackloop {
                                 join roundrobin(0, 1);
                                 body int->int filter { work pop 1 peek 2 push 1 { push(peek(1) + pop()); } }
                                 split duplicate;
                                 enqueue 0;
                                 enqueue 1;
                             }
                             add int->void filter { init { print("F"); } work pop 1 { print(" " + pop()); } }
                         })",
                      7),
              "F 1 2 3 5 8 13 21");
}

TEST(StreamItLanguage, PrintersTakeTurnsBySteadyState) {
    EXPECT_EQ(printed(R"(void->void pipeline Top {
                             add void->int filter { work push 1 { push(iter()); } }
                             add splitjoin {
                                 split roundrobin(2, 1);
                                 add Say(1);
                                 add Say(-1);
                                 join roundrobin(0);
                             }
                         }
                         int->void filter Say(int sign) { work pop 1 { print(sign * pop() + ","); } })",
                      7),
              "0,1,-2,3,4,-5,6,");
}

TEST(StreamItLanguage, BranchesMayDifferInTheLengthsOfTheirArrays) {
    const std::string source = R"(
        int->int splitjoin Top { split duplicate; for (int n = 1; n <= 3; n++) add Wrap(n); join roundrobin; }
        int->int filter Wrap(int n) { work pop 1 push 1 { int[n] row; row[pop() % n] = 1; push(row[0]); } })";
    expect_words(run(source, {0, 2, 3}).output, {1, 1, 1, 1, 1, 0, 1, 0, 1});
}

TEST(StreamItLanguage, ItemsThatAreNeverPoppedStay) {
    EXPECT_EQ(printed(R"(void->void pipeline Top {
                             add void->int filter { prework push 1 { push(7); } work {} }
                             add int->void filter { work peek 1 { print(peek(0)); } }
                         })",
                      3),
              "777");
}

TEST(StreamItLanguage, AnOperandKeepsTheValueThatItHad) {
    EXPECT_EQ(printed(R"(void->void filter Top {
                             int[2] row = {1, 2};
                             float2 point;
                             int spoil() { row[0] = 9; point.x += 10; return 0; }
                             int first(int[2] items, int unused) { return items[0]; }
                             work {
                                 row = {row[1], row[0]};
                                 print(row[1] + " " + first(row, spoil()) + " " + (point + spoil()).x);
                                 point += spoil();
                                 print(" " + (point++).x + " " + point.x);
                             }
                         })",
                      2),
              "1 2 10.0 20.0 21.0");
}

TEST(StreamItLanguage, HelpersOfOneNameAreChosenByType) {
    EXPECT_EQ(printed(R"(void->void filter Top {
                             int kind(int a) { return 1; }
                             int kind(float a) { return 2; }
                             int kind(complex a) { return 3; }
                             int kind(int[2] a) { return 4; }
                             int half(int a) { return a / 2; }
                             float half(float a) { return a / 2; }
                             work {
                                 int[2] row;
                                 bit one = 1;
                                 print("" + kind(iter()) + kind(0.5) + kind(1i) + kind(row) + kind(one) + kind(half(3)));
                             }
                         })",
                      1),
              "123411");
}

TEST(StreamItLanguage, InitPrintsHoweverShortTheInputIs) {
    EXPECT_EQ(run("int->void filter Top { init { print(7); } work pop 1 peek 9 { pop(); } }", {1, 2}).printed, "7");
}

TEST(StreamItLanguage, LargeItemsAndRatesStayInLoops) {
    const std::string source = R"(
        int->int pipeline Top {
            add int->int[700] filter { work pop 700 push 1 { int[700] row; for (int i = 0; i < 700; i++) row[699 - i] = pop(); push(row); } }
            add int[700]->int filter { work pop 1 push 700 { int[700] row = pop(); for (int i = 0; i < 700; i++) push(row[i]); } }
            add splitjoin { split roundrobin(350); add Identity<int>; add Negate; join roundrobin(350); }
            add Negate;
        }
        int->int filter Negate { work pop 1 push 1 { push(-pop()); } })";
    const Words input = noise(2100, -99, 99);
    Words wanted;
    for (std::size_t i = 0; i < input.size(); ++i)
        wanted.push_back((i % 700 < 350 ? -1 : 1) * input[i / 700 * 700 + 699 - i % 700]);
    for (const driver::Target target : targets(false)) expect_words(run(source, input, {target}).output, wanted);
}

std::string error_of(const std::string& source, const Words& input = {}) {
    try {
        run(source, input, {.limits = {.iterations = 2}});
    } catch (const Error& error) {
        return error.what();
    }
    return "no error";
}

std::string filter(const std::string& body) { return "int->int filter F {\n" + body + " }"; }
std::string composite(const std::string& kind, const std::string& body) {
    return "int->int " + kind + " Top {\n" + body +
           " }\nint->int filter Take(int n) { work pop n push 1 { push(pop()); for (int i = 1; i < n; i++) pop(); } }";
}
std::string repeated(const std::string& text, int count) {
    std::string all;
    for (; count > 0; --count) all += text;
    return all;
}

TEST(StreamItErrors, NameThePlaceAndTheCause) {
    const std::vector<std::array<std::string, 3>> cases = {
        {filter("work pop 1 push 1 { push(pop()) }"), "2:33", "expected ';', but found '}'"},
        {filter("/* work"), "2:1", "this comment never ends"},
        {filter("work pop 1 push * { }"), "2:17", "dynamic rates are not supported"},
        {composite("pipeline", "portal<Take> p;"), "2:1", "teleport messages"},
        {filter("int total; work pop 1 push 1 { push(totl + pop()); }"), "2:37", "did you mean 'total'?"},
        {filter("work pop 1 push 1 { push(0.5 * pop()); }"), "2:26", "int is needed here, but this is float"},
        {filter("work pop 2 push 1 { push(pop()); }"), "2:1", "'F' pops 1 item in a firing, but declares 2"},
        {filter("work pop 1 push 1 { push(pop()); push(0); }"), "2:34", "'F' pushes more than the 1"},
        {filter("work pop 1 peek 2 push 1 { pop(); push(peek(1)); }"), "2:40", "'F' peeks outside its window of 2"},
        {filter("int[2] a; init { a[2] = 1; } work { }"), "2:18", "the subscript 2 lies outside 'a'"},
        {filter("init { pop(); } work { }"), "2:8", "can only be used in a filter's 'work'"},
        {filter("work pop 2000000000 { }"), "2:10", "over the limit"},
        {filter("int[65536][65536] a; work { }"), "2:5", "more than the limit"},
        {filter("int f(int n) { return n > 0 ? f(n - 1) : 0; } work pop 1 push 1 { push(f(pop())); }"),
         "2:", "a recursion must end"},
        {filter("void f(int a, float b) {} void f(float a, int b) {} work pop 1 push 1 { f(1, 1); }"), "2:73",
         "no function 'f' fits"},
        {filter("work { int a = " + repeated("(", 5000) + "; }"), "2:", "nested more than 200"},
        {filter("work { int a = 1" + repeated("+1", 5000) + "; }"), "2:", "chains more than"},
        {"static { int a; }" + filter("work pop 1 push 1 { a = pop(); }"), "2:", "'a' cannot be changed"},
        {"struct S { S inner; }" + filter("work { }"), "1:8", "holds itself"},
        {composite("pipeline", "add Top;"), "1:", "a recursion must end"},
        {composite("pipeline", "add Tak(1);"), "2:5", "did you mean 'Take'?"},
        {composite("pipeline", "add Take(1); add Identity<float>;"), "2:18", "takes float, but is given int"},
        {composite("pipeline", "for (int i = 0; i < 9; i++) add Take(97);"), "2:33", "need more than the limit"},
        {composite("splitjoin", "split duplicate; add Take(1); add Take(2); join roundrobin;"),
         "2:", "cannot balance: 'Take("},
        {composite("splitjoin", "split roundrobin(1, 2, 3); add Take(1); join roundrobin;"), "2:1",
         "3 weights, but 'Top' has 1 branch"},
        {composite("feedbackloop", "join roundrobin; body Take(2); split duplicate;"), "2:23",
         "deadlocks: 'Take(2)' waits"},
        {composite("feedbackloop", "join roundrobin(2, 2); body Take(2); split duplicate; enqueue 1;"), "2:29",
         "deadlocks"},
    };
    for (const auto& [source, place, cause] : cases) {
        EXPECT_THAT(error_of(source), testing::AllOf(testing::StartsWith("test.str:" + place), HasSubstr(cause)))
            << source.substr(0, 200);
    }
}

TEST(StreamItErrors, AnEndlessConstructionEnds) {
    EXPECT_THAT([] { program_of(composite("pipeline", "while (true) {}")).compile("", {}, 10'000); },
                testing::ThrowsMessage<Error>(HasSubstr("too many steps")));
}

TEST(StreamItErrors, WhatDependsOnItemsIsCheckedAsItRuns) {
    const std::string sieve = filter("work pop 1 push 1 { int item = pop(); if (item > 0) push(item); }");
    EXPECT_EQ(error_of(sieve, {1, 2}), "no error");
    EXPECT_THAT(error_of(sieve, {1, 0}), HasSubstr("'F' pushes other than the 1 that it declares"));
    EXPECT_THAT(error_of(filter("work pop 1 push 1 { push(peek(peek(0))); pop(); }"), {0, 1}),
                HasSubstr("'F' peeks outside"));
    EXPECT_THAT(error_of(filter("work pop 1 push 1 { push(1 / pop()); }"), {1, 0}),
                HasSubstr("divides an int by zero"));
    const std::string partial = filter("int f(int a) { if (a > 0) return a; } work pop 1 push 1 { push(f(pop())); }");
    EXPECT_EQ(error_of(partial, {1, 2}), "no error");
    EXPECT_THAT(error_of(partial, {1, 0}), HasSubstr("'f' ends without returning a value"));
}

}  // namespace
}  // namespace tegula::test
