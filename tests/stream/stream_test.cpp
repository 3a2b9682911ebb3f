#include <fmt/core.h>

#include "runtime/backend.h"
#include "stream/entries.h"
#include "stream/pieces.h"

namespace tegula::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

struct Case {
    const char* name;
    const char* source;
    const char* words = "";
};

const std::vector<Case> cases = {
    {"decimation", R"(kernel k(x: c64[N], taps: f32[K], f: i32) -> (y: c64[(N + f - 1) // f]) {
        border constant(0)
        y[n: (N + f - 1) // f] = sum[k: K](taps[k] * x[f * n - k]) })",
     "K=9 f=5"},
    {"resampling", R"(kernel k(x: f32[N], taps: f32[P, 3]) -> (y: f32[3 * N // 2]) {
        border constant(0) on x
        y[n: 3 * N // 2] = sum[k: P](taps[k, 2 * n % 3] * x[2 * n // 3 - k]) })",
     "P=4"},
    {"recurrence", R"(kernel k(x: f32[N, C]) -> (y: f32[N, C]) {
        border constant(0)
        for n: N { y[n, c: C] = x[n + 1, c] + 0.5 * y[n - 1, c] - 0.25 * y[n - 2, c] } })",
     "C=3"},
    {"totals", R"(kernel k(x: f32[N], b: u8[N]) -> (mean: f32, low: f32, bins: i32[5], last: f32) {
        border mirror
        mean = sum[n: N](x[n] * x[n + 2]) / max(N, 1)
        low = min[n: 1..N by 3](x[n])
        each n: N { bins[b[n]] += 1 }
        each n: N // 2 { bins[b[2 * n]] += 2 }
        if N > 0 { last = x[N - 1] + x[N + 1] } })"},
    {"time_loop", R"(kernel k(u: f32[N, W], steps: i32) -> (u) {
        for t: steps { u[y: 1..N-1, x: 1..W-1] = 0.25 * (u[y-1, x] + u[y+1, x] + u[y, x-1] + u[y, x+1]) } })",
     "W=5 steps=4"},
    {"edges_in_time", R"(kernel k(u: f32[N, W]) -> (u) {
        for t: 3 {
            u[y: 1..N-1, x: W] = 0.5 * (u[y-1, x] + u[y+1, x])
            u[0, x: W] = u[1, x]
            u[N-1, x: W] = u[N-2, x] } })",
     "W=2"},
    {"first_value", R"(kernel k(x: f32[N]) -> (y: f32[N], z: f32[N]) {
        y[0] = x[0]
        for n: 1..N { y[n] = 0.5 * y[n - 1] + x[n] }
        z[n: N] = y[n] - y[2] })"},
    {"cascade", R"(kernel k(x: f32[N], a: f32[S]) -> (y: f32[N]) {
        border nearest
        y = x
        for s: S {
            let v = y
            let state = 0.0
            for n: N { state = a[s] * state + v[n + s] - 0.1 * y[n - 1]  y[n] = state } } })",
     "S=3"},
    {"channels", R"(kernel k(x: f32[N, C]) -> (y: f32[N, C], power: f32[C]) {
        each c: C {
            let state: f32[2]
            for n: N { state[1] = state[0]  state[0] = x[n, c] + 0.5 * state[1]  y[n, c] = state[0] } }
        power[c: C] = sqrt(sum[n: N](y[n, c] ** 2)) })",
     "C=40"},
    {"channels_apart",
     R"(fn smooth(v: f32[M]) -> (w: f32[M]) { border reflect  for n: M { w[n] = v[n + 1] + 0.5 * w[n - 1] } }
        kernel k(x: f32[N, C]) -> (y: f32[N, C]) {
        let rows[c: C, n: N] = x[n, c]
        each c: C { rows[c] = smooth(rows[c]) }
        y[n: N, c: C] = rows[c, n] })",
     "C=2"},
    {"search", R"(kernel k(x: f32[N]) -> (at: i64, y: f32[N]) {
        at = -1
        for n: N { y[n] = x[n]  if x[n] > 0.97 { at = n  break } } })"},
    {"index_as_data", R"(kernel k(x: f32[N], step: u32) -> (y: f32[N], z: i64[N]) {
        y[n: N] = x[n] * f32(u64(n) * step % 1000) + n % 7 + n // 5
        z[n: N] = n * n })",
     "step=2654435761"},
    {"clamps", R"(kernel k(x: f32[N]) -> (y: f32[N]) {
        y[n: N] = x[max(n - 2, 0)] + x[min(n + 3, N - 1)] + where(n < N - 1, x[n + 1], 9) + where(n > 0, x[n - 1], 7)
            + sum[k: max(0, n - 3)..n + 1](x[k]) })"},
    {"delays", R"(kernel k(x: f32[N], wobble: u8[N], echoes: i32[E]) -> (y: f32[N]) {
        border constant(0) on x
        y[n: N] = x[n - min(wobble[n], 6)] + sum[e: E](x[n - 3 * echoes[e]]) })",
     "E=3"},
    {"frames", R"(kernel k(x: f32[N]) -> (y: f32[N], rows: f32[(N - 8) // 4 + 1, 8]) {
        rows[f: (N - 8) // 4 + 1, k: 8] = x[4 * f + k]
        each f: (N - 8) // 4 + 1, k: 8 { y[4 * f + k] += rows[f, 7 - k] } })"},
    {"overlap_in_order", R"(kernel k(x: f32[N]) -> (y: f32[2 * N + 3]) {
        for n: 0..N by 2 { y[2 * n + 3] += x[n]  y[2 * n] = 0.5 * y[2 * n] + y[2 * n + 1]  y[2 * n + 4] = x[n] } })"},
    {"lookup", R"(kernel k(x: u8[N], table: f32[5]) -> (y: f32[N]) {
        border nearest on x
        let raised[n: N] = i32(x[n + 1]) + 1
        each n: N { assert raised[n] > 0  y[n] = table[raised[n] - 1] } })"},
    {"delays_under_a_border", R"(kernel k(x: f32[N], echoes: i32[E]) -> (y: f32[N]) {
        border constant(9)
        y[n: N] = sum[e: E](x[n - echoes[e + 1]] + x[n + echoes[e - 1]]) })",
     "E=3"},
    {"doubling_spacing", R"(kernel k(x: f32[N]) -> (x) {
        border mirror
        for level: 3 { x[n: N] = x[n - 2 ** level] - x[n + 3 ** level] } })"},
    {"guards_for_short_inputs", R"(kernel k(x: f32[N], skip: i32) -> (y: f32[N], z: f32[N], long: bool) {
        if N > 0 { y[0] = x[0] }
        for n: 1..N { y[n] = 0.5 * y[n - 1] + x[n] }
        if N // 2 >= 6 { z[n: N - min(N, 2)] = y[n] + y[min(N - 1, 4)] } else { z = x }
        z[n: min(N, skip)] = 0
        long = N != 3 })",
     "skip=5"},
    {"unchanged", "kernel k(x: f32[N]) -> (x) { }"},
    {"past_the_end", "kernel k(x: f32[N]) -> (y: f32[N // 2]) { y[n: N // 2] = x[2 * n + 2] }"},
    {"tail", R"(kernel k(x: f32[N]) -> (x) { border nearest  x[n: max(N - 3, 0)..N] = x[n - 4] * (N - n) })"},
};

TEST(Stream, GivesWhatOnePieceGives) {
    for (const Case& one : cases) {
        for (const std::int64_t length : {0, 1, 2, 5, 16, 53, 54}) {
            for (const std::int64_t chunk : {1, 7, 100})
                EXPECT_EQ(departure({one.source, one.words, length, chunk}), "") << one.name;
        }
        EXPECT_EQ(departure({.source = one.source, .words = one.words, .length = 97, .chunk = 3, .tells_length = true}),
                  "");
    }
}

void expect_agreement_on(const driver::Options& options, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i)
        EXPECT_EQ(departure({cases[i].source, cases[i].words, 602, 67, options}), "") << cases[i].name;
}

TEST(Stream, RunsOnTheCpu) { expect_agreement_on({.target = driver::Target::Cpu}, exhaustive() ? cases.size() : 3); }

TEST(Stream, RunsAGpuPlan) {
    if (const auto found = runtime::opencl_devices(); found.devices.empty()) GTEST_SKIP() << found.why_none;
    expect_agreement_on({.target = driver::Target::OpenCl, .device = "h100"}, exhaustive() ? cases.size() : 1);
}

TEST(Stream, PlansOnceIfItKnowsTheLengthAndElseAtMostTwice) {
    for (const bool tells_length : {true, false}) {
        stream::Stream::Totals totals;
        ASSERT_EQ(departure({.source = cases[0].source,
                             .words = cases[0].words,
                             .length = 1003,
                             .chunk = 16,
                             .tells_length = tells_length},
                            &totals),
                  "");
        EXPECT_EQ(totals.plans, tells_length ? 1 : 2);
    }
}

TEST(Stream, GivesEachResultAsSoonAsItIsSettled) {
    const Trial trial{R"(kernel k(x: f32[N]) -> (now: f32[N], later: f32[N], half: f32[(N + 1) // 2]) {
        border constant(0)
        now[n: N] = x[n - 5]  later[n: N] = x[n + 2]  half[n: (N + 1) // 2] = x[2 * n] })"};
    stream::Stream stream(source_of(trial), 4, trial.options);
    std::map<std::string, std::int64_t> given;
    for (std::int64_t pushed = 1; pushed < 20; ++pushed) {
        for (const auto& [name, piece] : stream.push({{"x", Array::zeros(Type::F32, {1})}}))
            given[name] += piece.shape[0];
        EXPECT_EQ(given["now"], pushed);
        EXPECT_EQ(given["later"], std::max<std::int64_t>(0, pushed - 2));
        EXPECT_EQ(given["half"], (pushed + 1) / 2);
    }
}

TEST(Stream, CountsExactlyPastFourBillion) {
    // Entries of no bytes, in chunks of 2^30.
    const Trial trial{
        R"(kernel k(x: f32[N, C]) -> (y: i64[N // 1048576]) { y[n: N // 1048576] = (1048576 * n + 1) * 3 })", "C=0"};
    stream::Stream stream(source_of(trial), 1 << 30, trial.options);
    Array last;
    for (int chunk = 0; chunk < 9; ++chunk) last = stream.push({{"x", Array::zeros(Type::F32, {1 << 30, 0})}}).at("y");
    EXPECT_EQ(last.at(last.size() - 1).as_int(), ((std::int64_t{9} << 30) - 1048575) * 3);
}

TEST(Stream, ALongSumDoesNotStall) {
    const Trial trial{"kernel k(x: f32[N]) -> (total: f32) { total = sum[n: N](where(n == 0, 16777216.0, x[n] + 1)) }"};
    stream::Stream stream(source_of(trial), 1, trial.options);
    for (int i = 0; i <= 100; ++i) stream.push({{"x", Array::zeros(Type::F32, {1})}});
    EXPECT_EQ(stream.flush().at("total").at(0).as_double(), 16777316);
}

TEST(Stream, UsesALengthThatItIsTold) {
    const char* fade = "kernel k(x: f32[N]) -> (y: f32[N]) { y[n: N] = x[n] * n / N }";
    EXPECT_EQ(departure({.source = fade, .length = 50, .chunk = 7, .tells_length = true}), "");
    EXPECT_THAT(refusal(fade), AllOf(HasSubstr("case.teg:1:38"), HasSubstr("it uses 'N'")));
}

TEST(Stream, RefusesWhatNeedsTheEndFirst) {
    const std::vector<std::pair<const char*, const char*>> bodies = {
        {"let peak = max[n: N](x[n])\ny[n: N] = x[n] / peak", "it uses 'peak'"},
        {"\ny[n: N] = x[N - 1 - n]", "does not stay near"},
        {"\ny[n: N] = x[n // 2]", "does not stay near"},
        {"\ny[n: N] = x[i64(x[n])]", "does not stay near"},
        {"\ny[n: N] = sum[k: n + 1](x[k])", "does not stay near"},
        {"\ny[n: N] = x[n] - x[N - 1]", "the last entries of 'x'"},
        {"border wrap\ny[n: N] = x[n - 1]", "'wrap' joins"},
        {"\nfor n: N - 2..=0 by -1 { y[n] = y[n + 1] + x[n] }", "it runs backwards"},
        {"for t: 9 {\ny[n: N] = y[n] + x[n]  if sum[n: N](y[n]) > 5 { break } }", "depends on the whole stream"},
        {"\ny[n: min(N, 1000000)] = x[n]", "its range does not go"},
        {"\ny[0] = sum[n: N](x[n])", "known only then"},
    };
    for (const auto& [body, cause] : bodies) {
        for (const bool tells_length : {false, true}) {
            EXPECT_THAT(
                refusal(fmt::format("kernel k(x: f32[N]) -> (y: f32[N]) {{ {} }}", body), "", tells_length),
                AllOf(HasSubstr("case.teg:2:"), HasSubstr("needs the end of the input first"), HasSubstr(cause)));
        }
    }
    EXPECT_THAT(refusal("kernel k(x: f32[N]) -> (y: f32[2, N]) { }"), HasSubstr("on an axis other than its first"));
    EXPECT_THAT(refusal("kernel k(x: f32[N], w: f32[N + 1]) -> (x) { }"), HasSubstr("the shape of 'w' depends on 'N'"));
    EXPECT_THAT(refusal(R"(fn halve(v: f32[M]) -> (s: f32) { if M > 1 { let w[i: M // 2] = v[2 * i]  s = halve(w) } }
                           kernel k(x: f32[N]) -> (s: f32) { s = halve(x) })"),
                HasSubstr("compiled for each value of 'N'"));
}

TEST(Stream, RefusesEntriesThatDoNotFit) {
    const Trial trial{"kernel k(x: f32[N, 2], w: f32[N]) -> (x) { }"};
    const auto push = [&](const NamedArrays& entries) {
        stream::Stream(source_of(trial), 4, trial.options).push(entries);
    };
    const Array three = Array::zeros(Type::F32, {3});
    EXPECT_THROW(push({{"w", three}}), UsageError);
    EXPECT_THROW(push({{"w", three}, {"x", Array::zeros(Type::F32, {2, 2})}}), Error);
    EXPECT_THROW(push({{"w", three}, {"x", Array::zeros(Type::F64, {3, 2})}}), Error);
    stream::Stream ended(source_of(trial), 4, trial.options);
    ended.flush();
    EXPECT_THROW(ended.flush(), UsageError);

    stream::Stream going(source_of(trial), 4, trial.options);
    EXPECT_THROW(going.push({{"w", three}}), UsageError);
    EXPECT_EQ(going.push({{"w", three}, {"x", Array::zeros(Type::F32, {3, 2})}}).at("x").shape, (Shape{3, 2}));
}

TEST(Stream, ChecksItsChunkAndItsSize) {
    const Trial trial{"kernel k(x: f32[N, C]) -> (x) { }", "C=2", 5, INT64_MAX, {}, true};
    EXPECT_THROW(stream::Stream(source_of(trial), 0, trial.options), UsageError);
    EXPECT_GE(stream::Stream(source_of(trial), INT64_MAX, trial.options).chunk(), 5);
    for (const char* size : {"C", "M"})
        EXPECT_THROW(stream::Stream({size, source_of(trial).bind, std::nullopt}, 4, trial.options), UsageError);
}

}  // namespace
}  // namespace tegula::test
