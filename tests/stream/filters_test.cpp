// A CPU's window sums, against the interpreter.

#include <fmt/core.h>

#include <cmath>

#include "harness/mismatch.h"
#include "harness/seeded.h"
#include "interp/interp.h"
#include "stream/pieces.h"

namespace tegula::test {
namespace {

using testing::HasSubstr;

struct FilterCase {
    const char* source;
    const char* words;
};

const std::vector<FilterCase> filter_cases = {
    {R"(kernel k(iq: c64[N], a: f32[K], b: f32[L]) -> (y: f32[(N + 14) // 15]) {
        border constant(0) on iq
        let z[n: (N + 4) // 5] = sum[k: K](a[k] * iq[5 * n - k])
        border nearest on z
        let swing[n: (N + 4) // 5] = real(z[n] * conj(z[n - 1]))
        border constant(1) on swing
        y[n: (N + 14) // 15] = sum[k: L](b[k] * swing[3 * n - k + 7]) })",
     "K=33 L=70"},
    {R"(kernel k(x: f32[N], taps: f32[K]) -> (y: f32[N]) {
        border reflect on x
        y[n: N] = sum[k: K](taps[k] * x[n + k - K // 2]) })",
     "K=1061"},
    {R"(kernel k(x: i16[N], taps: f64[P, 3]) -> (y: f64[3 * N // 2]) {
        border wrap on x
        y[n: 3 * N // 2] = sum[k: P](taps[k, 2 * n % 3] * x[2 * n // 3 - k]) })",
     "P=21"},
    {R"(kernel k(x: f32[N], taps: f32[P, 40], down: i32) -> (y: f32[40 * N // down]) {
        border mirror on x
        y[n: 40 * N // down] = sum[k: P](taps[k, down * n % 40] * x[down * n // 40 - k]) })",
     "P=70 down=67"},
    {R"(kernel k(x: f32[N], bands: f32[B, K]) -> (y: f32[N], peak: f32) {
        border constant(0) on x
        y[n: N] = sum[b: B](sqrt(sum[k: K](bands[b, k] * x[n - k])))
        peak = max[n: N](y[n]) })",
     "B=9 K=64"},
    {R"(kernel k(x: c128[N], taps: c128[K]) -> (x) { border nearest on x  x[n: 3..N - 2] = x[n] + sum[k: K](taps[k] * x[n - 3 * k]) })",
     "K=65"},
    {R"(kernel k(x: c64[N], taps: c64[K]) -> (y: c64[N]) { border nearest on x  y[n: N] = sum[k: K](conj(taps[k]) * x[n + k]) })",
     "K=40"},
    {R"(kernel k(x: f32[N, 3], taps: f32[K]) -> (y: f32[(N - K) // 2, 3]) {
        y[n: (N - K) // 2, c: 3] = sum[k: K](taps[k] * x[2 * n + k, c]) })",
     "K=67"},
    {R"(kernel k(x: f32[N], bands: f32[B, K]) -> (y: f32[B, N]) {
        border nearest on x
        each n: N { for b: B { y[b, n] = sum[k: K](bands[b, k] * x[n - k]) } } })",
     "B=9 K=64"},
    {R"(kernel k(x: f32[N]) -> (y: f32[N]) { border constant(2)  y[n: N] = sum[k: -150..=150](x[n + k]) / 301 })", ""},
};

ir::Call call_of(const FilterCase& one, std::int64_t length) {
    return harness::seeded_call(syntax::Program::parse(one.source, "case.teg"),
                                fmt::format("N={} {}", length, one.words));
}

driver::Options on_cpu(const std::string& schedule = "") {
    return {.target = driver::Target::Cpu, .schedule = plan::parse_schedule(schedule)};
}

std::string disagreement(const ir::Call& call, const driver::Options& options) {
    const auto job = driver::Job::prepare(call, options);
    job->run();
    return harness::mismatch(interp::run(call), job->results(), 1e-4).value_or("");
}

TEST(Filters, TakeTheirSumsInBlocks) {
    for (const FilterCase& one : filter_cases)
        EXPECT_THAT(driver::generated_source(call_of(one, 100000), on_cpu()), HasSubstr("    correlate<"))
            << one.source;
}

TEST(Filters, ShareATileWithTheStagesThatFeedThem) {
    EXPECT_EQ(driver::explain(call_of(filter_cases[0], 100000), on_cpu("fuse=all")).kernels.size(), 1);
}

TEST(Filters, HaveTheSameCodeForAnyLargeTapCount) {
    EXPECT_EQ(driver::generated_source(call_of({filter_cases[1].source, "K=200"}, 50000), on_cpu()),
              driver::generated_source(call_of({filter_cases[1].source, "K=333"}, 70001), on_cpu()));
}

TEST(Filters, AgreeWithTheInterpreter) {
    for (std::size_t i = 0; i < (exhaustive() ? filter_cases.size() : 2); ++i) {
        for (const auto& [length, schedule] :
             {std::pair(1009, "fuse=all tile=7"), {2003, "fuse=all tile=333"}, {1500, "fuse=all"}})
            EXPECT_EQ(disagreement(call_of(filter_cases[i], length), on_cpu(schedule)), "")
                << filter_cases[i].source << schedule;
    }
}

TEST(Filters, AgreeOnShortSignalsAndInStreams) {
    if (!exhaustive()) GTEST_SKIP() << "it compiles many programs; set TEGULA_TEST_ALL=1";
    for (const FilterCase& one : filter_cases) {
        for (const std::int64_t length : {0, 1, 67, 211})
            EXPECT_EQ(disagreement(call_of(one, length), on_cpu()), "") << one.source << length;
    }
    for (const int i : {0, 1, 4, 7})
        EXPECT_EQ(departure({filter_cases[i].source, filter_cases[i].words, 5003, 1500, on_cpu()}), "");
}

TEST(Recurrences, AgreeWithTheInterpreterOnFewChannelsAndOnMany) {
    const char* source = R"(kernel k(x: f32[N, C], v: f64[N, 2]) -> (y: f32[N, C], v, z: i32[N, C]) {
        border constant(3)
        for n: N { y[n, c: C] = x[n - 1, c] + 0.5 * y[n - 1, c] - 0.25 * y[n - 3, c] }
        for n: 2..N { v[n, c: 2] = 0.5 * v[n - 2, 1 - c] - 0.25 * v[n - 1, c] + v[n + 1, c] }
        for n: 1..N { for c: C { z[n, c] = z[n - 1, c - 1] + n } } })";
    for (const char* words : {"C=3", "C=19"}) {
        for (const std::int64_t length : {37, 2, 1, 0}) {
            EXPECT_EQ(disagreement(call_of({source, words}, length), on_cpu()), "") << words << " N=" << length;
            if (!exhaustive()) break;
        }
    }
}

/// With vectors of 64 bytes, sums move between taps while all taps start in a row's first vector: up to 80 and 24 here.
TEST(Filters, DecimateWithWideVectors) {
    driver::Options options = on_cpu();
    options.device = TEGULA_SOURCE_DIR "/tests/stream/wide.json";
    constexpr const char* complex = R"(kernel k(x: c64[N], w: f32[K]) -> (y: c64[N // 5]) {
        border constant(0)  y[n: N // 5] = sum[k: K](w[k] * x[5 * n - k]) })";
    constexpr const char* twice = R"(kernel k(x: f64[N], w: f64[K]) -> (y: f64[N // 3]) {
        border mirror  y[n: N // 3] = sum[k: K](w[k] * x[3 * n + k - 4]) })";
    for (const FilterCase& one : {FilterCase{complex, "K=80"}, {complex, "K=81"}, {complex, "K=66"}, {twice, "K=23"}}) {
        const ir::Call call = call_of(one, 24005);
        if (one.source == twice) call.arguments.at("x").set(700, Scalar::real(Type::F64, NAN));
        EXPECT_THAT(driver::generated_source(call, options), HasSubstr("    correlate<")) << one.words;
        EXPECT_EQ(disagreement(call, options), "") << one.words;
    }
}

TEST(Filters, KeepANanWithinItsWindow) {
    const ir::Call call = call_of(filter_cases[1], 2003);
    call.arguments.at("x").set(700, Scalar::real(Type::F32, NAN));
    EXPECT_EQ(disagreement(call, on_cpu()), "");
}

}  // namespace
}  // namespace tegula::test
