// Totals along rows and columns on odd shapes, and long sums of floats wherever they stand.

#include <gtest/gtest.h>

#include <algorithm>

#include "agreement.h"
#include "environment.h"
#include "generate/trial.h"
#include "guard.h"
#include "harness/seeded.h"

namespace tegula::property {
namespace {

using driver::Target;

class Sums : public testing::TestWithParam<Target> {
protected:
    void SetUp() override {
        if (!why_missing(GetParam()).empty()) GTEST_SKIP() << why_missing(GetParam());
        if (GetParam() != Target::Cpu && !exhaustive()) GTEST_SKIP() << "slow to compile; 'make test-all' runs it";
    }

    /// Without TEGULA_TEST_ALL, only the first of the arguments are tried.
    static void expect_agreement(const char* source, const std::vector<const char*>& arguments, const char* pins = "") {
        const auto program = syntax::Program::parse(source, "sums.teg");
        for (const char* words : arguments) {
            const ir::Call call =
                harness::seeded_call(program, words, [](const std::string& name, const Array& outline) {
                    return guarded(random_array(name, outline, 1), Guard::After);
                });
            const Outcome expected = interpret(call);
            ASSERT_FALSE(expected.error) << expected.error->what();
            EXPECT_EQ(disagreement(expected, call, options_for(GetParam(), pins), 0), "") << words;
            if (!exhaustive()) break;
        }
    }
};

TEST_P(Sums, OfRowsColumnsAndAllShareAPass) {
    expect_agreement(
        R"(kernel k(A: i32[M, N], p: i32[N], r: i32[M]) -> (A, q: i64[M], s: i64[N], low: i32[N], all: i64) {
        A[i: M, j: N] += r[i] * p[j]
        q[i: M] = sum[j: N](A[i, j] * p[j]) + r[i]
        s[j: N] = sum[i: M](A[i, j] * r[i])
        low[j: N] = min[i: M](A[i, j])
        all = sum[i: M, j: N](A[i, j]) })",
        {"M=131 N=263", "M=1031 N=67", "M=67 N=8209", "M=3 N=97", "M=97 N=1", "M=0 N=70", "M=70 N=0"}, "fuse=all");
}

TEST_P(Sums, AlongAnyAxesAndPartsOfThem) {
    expect_agreement(R"(kernel k(v: i32[T, H, W]) -> (still: i32[H, W], frames: i64[T], lines: i32[W, T]) {
        still[y: 1..H, x: W] = max[t: 1..T](v[t, y, x])
        frames[t: T] = sum[y: H, x: 2..W](v[t, y, x])
        each t: T, y: H, x: 1..W { lines[x, t] -= v[t, y, x] } })",
                     {"T=67 H=11 W=71", "T=71 H=67 W=3", "T=2 H=1 W=131"}, "tile=5x7x24");
}

TEST_P(Sums, OfManyOnesAreExact) {
    const auto program = syntax::Program::parse(R"(kernel k(n: i64, one: f32[M, C]) -> (got: f32[5]) {
        got[0] = sum[i: n](one[0, 0])
        let cells[c: 70] = sum[i: where(c == 0, n, 0)](one[0, 0])
        got[1] = cells[0]
        let few[c: 2] = sum[i: n](one[0, c])
        got[2] = few[1]
        let planes[c: 1] = sum[y: 10000, x: n // 10000](one[0, c])
        got[3] = planes[0]
        let columns[c: C] = sum[i: M](one[i, c])
        got[4] = columns[1] * (n // M) })",
                                                "sums.teg");
    const float count = exhaustive() ? 1e8 : 2e7;
    const ir::Call call =
        harness::seeded_call(program, exhaustive() ? "n=100000000 M=20000000 C=2" : "n=20000000 M=100 C=2",
                             [](const std::string&, const Array& outline) {
                                 const Array ones = Array::zeros(outline.type, outline.shape);
                                 std::fill_n(ones.as<float>(), ones.bytes() / 4, 1.0F);
                                 return ones;
                             });
    const auto job = driver::Job::prepare(call, options_for(GetParam()));
    job->run({});
    const Array got = job->results().at("got");
    for (int i = 0; i < 5; ++i) EXPECT_EQ(got.as<float>()[i], count) << "got[" << i << "]";
}

INSTANTIATE_TEST_SUITE_P(, Sums, testing::Values(Target::Cpu, Target::OpenCl, Target::Cuda),
                         [](const auto& info) { return std::string(driver::name_of(info.param)); });

}  // namespace
}  // namespace tegula::property
