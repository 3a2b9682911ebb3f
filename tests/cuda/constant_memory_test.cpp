#include <regex>

#include "calls.h"

namespace tegula::driver {
namespace {

constexpr const char* filter = R"(
kernel filter(u: f32[N], taps: f32[K]) -> (v: f32[N]) {
    border wrap on u
    v[x: N] = sum[k: K](taps[k] * u[x + k])
})";

class ConstantMemory : public OnGpus {
protected:
    /// The arrays in constant memory; on OpenCL, once for each kernel that reads them.
    static std::ptrdiff_t count_in(const ir::Call& call) {
        const std::string source = generated_source(call, options_for(GetParam()));
        const std::regex mark("__constant");
        return std::distance(std::sregex_iterator(source.begin(), source.end(), mark), {});
    }

    /// A program that reads one element of each of many parameters.
    static ir::Call many_arrays(int count, int length) {
        std::string parameters;
        std::string terms;
        for (int i = 0; i < count; ++i) {
            parameters += ", p" + std::to_string(i) + ": f32[" + std::to_string(length) + "]";
            terms += " + p" + std::to_string(i) + "[" + std::to_string(length - 1 - i) + "]";
        }
        return call_of("kernel many(u: f32[N]" + parameters + ") -> (u) { u[x: N] = u[x]" + terms + " }", "N=99");
    }
};

TEST_P(ConstantMemory, HoldsWhatAllThreadsReadAlike) {
    const ir::Call call = call_of(R"(
        let gains = [0.5, 2.0, 3.0, 5.0, 7.0]
        kernel grade(u: f32[N], mask: f32[3], curve: f32[256]) -> (u) {
            border nearest on u
            for t: 4 {
                u[x: N] = gains[t] * sum[k: 3](mask[k] * u[x + k]) / 9 + curve[x % 256]
            }
        })",
                                  "N=300");
    EXPECT_EQ(count_in(call), 2);
    expect_agreement(call, options_for(GetParam()));
}

TEST_P(ConstantMemory, NewValuesAndLengthsReuseTheCode) {
    EXPECT_EQ(count_in(call_of(filter, "N=99 K=100")), 1);
    const auto other_values = [](const std::string& name, const Array& outline) {
        return harness::unit_noise(name + " again", outline);
    };
    // A staged window's size is part of the code.
    const Options options = options_for(GetParam(), "block=64 coarsen=1 memory=global");
    EXPECT_TRUE(expect_agreement(call_of(filter, "N=99 K=100"), options)->compiled());
    for (const std::string length : {"100", "2048", "2049", "4096"}) {
        SCOPED_TRACE(length);
        EXPECT_FALSE(expect_agreement(call_of(filter, "N=99 K=" + length, other_values), options, 1e-4)->compiled());
    }
    // Longer sums are taken in blocks, which is other code.
    expect_agreement(call_of(filter, "N=99 K=20000"), options, 1e-4);
    EXPECT_FALSE(expect_agreement(call_of(filter, "N=99 K=30001", other_values), options, 1e-4)->compiled());
}

TEST_P(ConstantMemory, KeepsWithinItsLimits) {
    EXPECT_EQ(count_in(many_arrays(12, 40)), 8);
    EXPECT_EQ(count_in(many_arrays(6, 4000)), 3);
    EXPECT_EQ(count_in(many_arrays(1, 20000)), 0);
    if (GetParam() == Target::Cuda || exhaustive()) expect_agreement(many_arrays(12, 1600), options_for(GetParam()));
}

INSTANTIATE_TEST_SUITE_P(, ConstantMemory, gpu_targets(), testing::PrintToStringParamName());

}  // namespace
}  // namespace tegula::driver
