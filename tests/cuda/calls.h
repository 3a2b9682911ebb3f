#pragma once

// Whole calls on the GPU targets, against the interpreter.

#include <dlfcn.h>

#include "driver/driver.h"
#include "exhaustive.h"
#include "harness/mismatch.h"
#include "harness/seeded.h"
#include "interp/interp.h"
#include "runtime/fixture.h"
#include "stand_in/counts.h"

namespace tegula::driver {

using runtime::fails_with;

inline ir::Call call_of(const std::string& source, const std::string& words,
                        const harness::Filler& filler = harness::unit_noise) {
    return harness::seeded_call(syntax::Program::parse(source, "test.teg"), words, filler);
}

inline Options options_for(Target target, const std::string& schedule = "") {
    return {.target = target, .device = "h100", .schedule = plan::parse_schedule(schedule)};
}

/// Runs the call twice, since the second run starts from what the first left.
inline std::unique_ptr<Job> expect_agreement(const ir::Call& call, const Options& options, double tolerance = 1e-5) {
    const NamedArrays expected = interp::run(call);
    auto job = Job::prepare(call, options);
    for (int run = 0; run < 2; ++run) {
        job->run();
        EXPECT_EQ(harness::mismatch(expected, job->results(), tolerance).value_or(""), "") << "run " << run;
    }
    return job;
}

/// What one more run asks of the stand-in.
inline stand_in::Counts counts_of_run(Job& job) {
    void* library = dlopen("libcuda.so.1", RTLD_NOW);
    stand_in::Counts& counts = *reinterpret_cast<stand_in::Counts* (*)()>(dlsym(library, "stand_in_counts"))();
    counts = {};
    job.run();
    return counts;
}

/// For CUDA on the stand-in, and for OpenCL if there is any.
class OnGpus : public runtime::Sandbox, public testing::WithParamInterface<Target> {
protected:
    void SetUp() override {
        Sandbox::SetUp();
        if (GetParam() != Target::OpenCl) return;
        const runtime::Inventory inventory = runtime::opencl_devices();
        if (inventory.devices.empty()) GTEST_SKIP() << inventory.why_none;
    }
};

inline auto gpu_targets() { return testing::Values(Target::Cuda, Target::OpenCl); }
inline void PrintTo(Target target, std::ostream* out) { *out << name_of(target); }

}  // namespace tegula::driver
