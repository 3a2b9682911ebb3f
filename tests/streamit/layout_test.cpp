// Counts that show that each optimisation happened.

#include <fmt/core.h>

#include "streamit/harness.h"

namespace tegula::test {
namespace {

streamit::Compiled example(const std::string& name, const streamit::LayoutOptions& options = {}) {
    return program_of(file_text("examples/streamit/" + name + ".str")).compile("", options);
}

std::int64_t operations(const ir::Kernel& kernel, ir::Op op) {
    return std::ranges::count_if(ir::all_exprs(kernel, kernel.body),
                                 [&](ir::ExprId id) { return kernel[id].op == op && is_float(kernel[id].type); });
}

const char* const echo = R"(
    int->int pipeline Top { add Window; add Running; add Window; }
    int->int filter Window { work pop 1 peek 3 push 1 { push(peek(2) - pop()); } }
    int->int filter Running { int sum; work pop 1 push 1 { push(sum += pop()); } })";

TEST(StreamItLayout, BlockFiltersNeedNoTapeButTheInputAndTheOutput) {
    for (const char* name :
         {"dct", "fft", "matrix_product", "bitonic_sort", "merge_sort", "histogram", "black_scholes"}) {
        const streamit::Compiled graph = example(name);
        EXPECT_EQ(graph.layout.regions.size(), 1) << name;
        EXPECT_EQ(graph.layout.tapes.size(), 2) << name;
    }
    EXPECT_EQ(example("dct", {.fuses = false}).layout.regions.size(), 2);
}

TEST(StreamItLayout, DecimationAndExpansionSkipTheirProducts) {
    EXPECT_LE(operations(example("filter_bank").parts[0], ir::Op::Mul), 8 * (32 + 32));
}

TEST(StreamItLayout, AlikeBranchesShareTheirCode) {
    const auto products = [](int branches) {
        const std::string source = fmt::format(
                                       "float->float splitjoin Top {{ split duplicate; for (int i = 0; i < {}; i++) "
                                       "add Fir(i); join roundrobin; }}",
                                       branches) +
                                   R"(
            float->float filter Fir(float pitch) {
                float[32] taps;
                init { for (int k = 0; k < 32; k++) taps[k] = sin(1 + pitch * k); }
                work pop 1 peek 32 push 1 { float sum; for (int k = 0; k < 32; k++) sum += taps[k] * peek(k); push(sum); pop(); }
            })";
        return operations(program_of(source).compile("", {}).parts[0], ir::Op::Mul);
    };
    EXPECT_EQ(products(40), 32);
    EXPECT_EQ(products(120), 32);
}

TEST(StreamItLayout, AFieldThatIsSetBeforeItIsReadIsNoState) {
    const auto is_serial = [](const std::string& work) {
        return program_of("int->int filter F { int a; work pop 1 push 1 { " + work + " } }")
            .compile("", {})
            .layout.regions[0]
            .serial;
    };
    EXPECT_FALSE(is_serial("a = pop(); push(a * a);"));
    EXPECT_TRUE(is_serial("if (peek(0) > 0) a = peek(0); push(a * pop());"));
}

TEST(StreamItLayout, StateRunsOnTheHostBesideAGpu) {
    const streamit::Layout layout = program_of(echo).compile("", {.gpu = true}).layout;
    ASSERT_EQ(layout.parts.size(), 3);
    EXPECT_TRUE(!layout.parts[0].on_host && layout.parts[1].on_host && !layout.parts[2].on_host);
}

TEST(StreamItLayout, HistoryAndStateCrossChunksAndBatches) {
    const Words input = noise(1'300'003, -9, 9);
    Words sums = {0};
    for (std::size_t i = 2; i < input.size(); ++i) sums.push_back(sums.back() + input[i] - input[i - 2]);
    Words wanted;
    for (std::size_t i = 3; i < sums.size(); ++i) wanted.push_back(sums[i] - sums[i - 2]);
    for (const driver::Target target : targets(true)) {
        if (target != driver::Target::Interp)
            expect_words(run(echo, input, {.target = target, .limits = {.batch_items = 500'000}}).output, wanted);
    }
}

}  // namespace
}  // namespace tegula::test
