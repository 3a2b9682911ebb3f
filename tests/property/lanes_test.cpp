// A CPU's vectors across cells: elements at a constant stride, and loops that lanes leave at different times.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cmath>

#include "agreement.h"
#include "environment.h"
#include "generate/trial.h"
#include "guard.h"
#include "harness/seeded.h"

namespace tegula::property {
namespace {

ir::Call call_of(const std::string& source, const std::string& words, Guard guard = Guard::After) {
    return harness::seeded_call(
        syntax::Program::parse(source, "lanes.teg"), words,
        [&](const std::string& name, const Array& outline) { return guarded(random_array(name, outline, 1), guard); });
}

driver::Options options_of(int vector_bytes) {
    driver::Options options = options_for(driver::Target::Cpu, "fuse=none");
    options.device = odd_processor(vector_bytes);
    return options;
}

std::vector<int> vector_widths() { return exhaustive() ? std::vector{16, 32, 64} : std::vector{32}; }

/// The code must hold `mark` at the first sizes.
void expect_agreement(const std::string& source, const std::vector<std::string>& sizes, const std::string& mark,
                      int vector_bytes) {
    const driver::Options options = options_of(vector_bytes);
    EXPECT_NE(driver::generated_source(call_of(source, sizes.front()), options).find(mark), std::string::npos)
        << source;
    for (const std::string& words : sizes) {
        for (const Guard guard : {Guard::After, Guard::Before}) {
            const ir::Call call = call_of(source, words, guard);
            EXPECT_EQ(disagreement(interpret(call), call, options, 1e-5), "")
                << source << words << ", vectors of " << vector_bytes << " bytes";
        }
    }
}

/// Whole elements forwards and backwards, a window, a lone component, and stores that leave gaps. `wide` sets the
/// lanes.
std::string strided(const std::string& type, const std::string& wide, int stride) {
    return fmt::format(R"(
kernel strided(a: {0}[E, {2}], b: {0}[{2} * E + 6], w: {1}[E], old: {0}[E, {2} + 3])
        -> (turned: {0}[E, {2}], back: {0}[{2} * E], window: {0}[E], old, v: {1}[E]) {{
    each e: E {{
        for c: {2} {{
            turned[e, c] = a[E - 1 - e, (c + 1) % {2}]
            back[{2} * (E - 1 - e) + c] = a[e, c]
            old[e, c + c // 3 % 2] = a[e, c]
        }}
        window[e] = max(min(b[{2} * e], b[{2} * e + 1]), min(b[{2} * e + 4], b[{2} * e + {2} + 5]))
        v[e] = w[e]
    }}
}})",
                       type, wide, stride);
}

struct Shape {
    const char* type;
    const char* wide;
};

TEST(Lanes, MoveElementsAtAConstantStride) {
    const std::vector<Shape> shapes = {{"f32", "f32"}, {"u8", "f32"},  {"f64", "f64"}, {"u8", "u8"},  {"i16", "i16"},
                                       {"i32", "f64"}, {"bool", "u8"}, {"u8", "f64"},  {"u16", "f32"}};
    const std::vector<int> strides = {9, 3, 2, 4, 1, 5, 6, 7, 8, 17};
    for (const int vector_bytes : vector_widths()) {
        for (std::size_t i = 0; i < (exhaustive() ? shapes.size() : 3); ++i) {
            for (std::size_t j = 0; j < strides.size(); ++j) {
                // Vectors wider than the machine's compile slowly, so few cases take them.
                const bool wanted = vector_bytes == 64 ? i < 3 && j < 2 : vector_bytes == 32 || (i + j) % 3 == 0;
                if (exhaustive() ? !wanted : i != j) continue;
                expect_agreement(strided(shapes[i].type, shapes[i].wide, strides[j]), {"E=211", "E=256"},
                                 "blocks::shuffle<", vector_bytes);
            }
        }
    }
}

TEST(Lanes, ShareElementsThatRepeat) {
    for (const int vector_bytes : vector_widths()) {
        for (const char* type : {"f32", "u8", "f64", "i16"}) {
            expect_agreement(fmt::format(R"(
kernel repeat(N: i64, a: {0}[(N + 2) // 2], b: {0}[(2 * N + 1) // 3], c: {0}[(N + 19) // 20], p: u8[(N + 3) // 4])
        -> (r: {0}[N], q: u8[N]) {{
    each i: N {{
        r[i] = max(min(a[i // 2], a[(i + 1) >> 1]), min(b[2 * i // 3], c[i // 20]))
        q[i] = p[i // 4]
    }}
}})",
                                         type),
                             {"N=331", "N=192"}, "blocks::load_repeating<", vector_bytes);
            if (!exhaustive()) break;
        }
    }
}

/// Breaks at several depths, counts that differ, ranges that start apart, and a cell's array at places that differ.
constexpr const char* diverging = R"(
kernel diverging(a: u8[E, 40], n: u8[E], limit: i32) -> (rounds: i32[E], nested: i32[E], spans: i32[E], picked: i32[E]) {
    each e: E {
        let value = a[e, 0] + 1
        let count = 0
        for k: limit {
            if value == 1 { break }
            value = where(value % 2 == 0, value // 2, 3 * value + 1)
            count += 1
        }
        rounds[e] = count

        let total = 0
        if n[e] % 3 != 0 {
            for i: n[e] % 40 {
                total += a[e, i]
                for j: limit {
                    if a[e, i] % 2 == 0 {
                        total += 7
                        if j >= a[e, 1] % 4 { break }
                    } else if j == 2 {
                        break
                    }
                    total += 1
                }
                if total % 11 == 0 { total *= 2 } else if total % 13 == 0 { break }
                total += 3
            }
        }
        nested[e] = total

        let span = 0
        for i: n[e] % 40..a[e, 2] % 41 { span += a[e, i] }
        for i: a[e, 3] % 40..=n[e] % 20 by -3 { span = 2 * span + a[e, i] }
        spans[e] = span

        let own: i32[300]
        for i: limit % 40 { own[a[e, i]] += i32(i) + own[n[e]] }
        picked[e] = own[a[e, 4]] + own[255]
    }
})";

TEST(Lanes, LeaveLoopsOneByOne) {
    for (const int vector_bytes : vector_widths())
        expect_agreement(diverging, {"E=211 limit=1030", "E=67 limit=1002"}, "Mask live_", vector_bytes);
}

/// Products, one with a transposed operand; a sum in place; rows that are scaled by a value of their own; an array that
/// is set only in part; and an update that reads its neighbours, and so must stay in order.
constexpr const char* matrices = R"(
fn product(a: T[M, K], b: T[K, N]) -> (c: T[M, N]) { c[i: M, j: N] = sum[k: K](a[i, k] * b[k, j]) }
kernel matrices(p: TYPE[E, M, K], q: TYPE[E, K, N], s: TYPE[E, M]) -> (r: TYPE[E, M, K]) {
    each e: E {
        let pq = product(p[e], q[e])
        let part: TYPE[M, N]
        for turn: 2 {
            for i: M {
                let scale = s[e, i] + 1
                for j: N { pq[i, j] += scale * pq[i, j] + part[i, j] }
            }
            part[i: M - 1, j: N] = pq[i + 1, j]
        }
        for j: 1..N { pq[0, j] += pq[0, j - 1] }
        r[e, i: M, k: K] = sum[j: N](pq[i, j] * q[e, k, j])
    }
})";

TEST(Lanes, RunWithinLargeElements) {
    struct Case {
        const char* type;
        const char* words;
    };
    const std::vector<Case> cases = {{"i32", "E=37 M=19 K=9 N=47"}, {"f64", "E=37 M=16 K=16 N=16"},
                                     {"i64", "E=37 M=32 K=9 N=32"}, {"i32", "E=37 M=5 K=70 N=65"},
                                     {"i32", "E=37 M=64 K=5 N=33"}, {"i32", "E=0 M=24 K=24 N=24"}};
    for (std::size_t i = 0; i < (exhaustive() ? cases.size() : 1); ++i) {
        std::string source = matrices;
        for (std::size_t at = 0; (at = source.find("TYPE")) != std::string::npos;) source.replace(at, 4, cases[i].type);
        const ir::Call call = call_of(source, cases[i].words);
        const Outcome expected = interpret(call);
        driver::Options options = options_for(driver::Target::Cpu);
        options.device = TEGULA_SOURCE_DIR "/tests/plan/four-cores.json";
        if (i + 1 < cases.size()) {
            EXPECT_EQ(driver::explain(call, options).kernels.back().vectors, "within") << cases[i].words;
        }
        EXPECT_EQ(disagreement(expected, call, options, 1e-9), "") << cases[i].words;
    }
}

constexpr const char* solver = R"(
import linalg
kernel solver(a: f64[E, 4, 4], b: f64[E, 4], broken: i64) -> (x: f64[E, 4]) {
    each e: E {
        let m[i: 4, j: 4] = where(e == broken, 0, where(e == broken + 2, nan, a[e, i, j] + where(i + j == 3, 20, 0)))
        x[e] = linalg.solve(m, b[e])
    }
})";

TEST(Lanes, KeepASingularElementToItself) {
    const driver::Options options = options_of(32);
    for (const int count : {101, 1, 0}) {
        const ir::Call call = call_of(solver, fmt::format("E={} broken=97", count));
        const Outcome expected = interpret(call);
        EXPECT_EQ(disagreement(expected, call, options, 1e-9), "") << count;
        if (count < 2) continue;
        EXPECT_EQ(driver::explain(call, options).kernels.back().vectors, "across");
        const auto job = driver::Job::prepare(call, options);
        job->run();
        const Array x = job->results().at("x");
        for (int i = 0; i < 4 * count; ++i) EXPECT_EQ(std::isfinite(x.at(i).as_double()), i / 4 != 97 && i / 4 != 99);
    }
}

}  // namespace
}  // namespace tegula::property
