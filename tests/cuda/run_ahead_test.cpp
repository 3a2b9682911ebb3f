// Loops that branch on the device's scalars.

#include "calls.h"
#include "driver/executor.h"
#include "emit/emit.h"

namespace tegula::driver {
namespace {

/// Counts the calls that wait for the device.
class Counting final : public runtime::Backend {
public:
    explicit Counting(Target target)
        : real_(target == Target::Cuda ? runtime::open_cuda(0) : runtime::open_opencl(0)) {}

    int waits = 0;

    device::Device describe() const override { return real_->describe(); }
    std::unique_ptr<runtime::Module> load(const std::string& source, const std::vector<std::string>& names) override {
        return real_->load(source, names);
    }
    runtime::Memory allocate(std::int64_t bytes, std::string_view purpose) override {
        return real_->allocate(bytes, purpose);
    }
    void upload(void* to, const void* from, std::int64_t bytes) override { real_->upload(to, from, bytes); }
    void download(void* to, void* from, std::int64_t offset, std::int64_t bytes) override {
        ++waits;
        real_->download(to, from, offset, bytes);
    }
    void copy(void* to, void* from, std::int64_t bytes) override { real_->copy(to, from, bytes); }
    void clear(void* memory, std::int64_t bytes) override { real_->clear(memory, bytes); }
    void finish() override {
        ++waits;
        real_->finish();
    }

private:
    std::unique_ptr<runtime::Backend> real_;
};

class RunAhead : public OnGpus {
protected:
    /// Checks the results too.
    static int waits_in(const ir::Call& call, const std::string& schedule) {
        const auto program = prepare::prepare(call);
        const auto lowered =
            lower::lower(*program, plan::make_plan(*program, device::find("h100"), plan::parse_schedule(schedule)));
        const emit::Source source =
            emit::emit(program->call.kernel, lowered.kernels,
                       GetParam() == Target::Cuda ? emit::Dialect::Cuda : emit::Dialect::OpenCl);
        Counting backend(GetParam());
        const auto module = backend.load(source.text, source.entries);
        driver::Pool pool(backend);
        Executor executor(program->call, lowered.host, pool, module.get(), source.entry_of_kernel);
        executor.run({}, 1);
        const int waits = backend.waits;
        EXPECT_EQ(harness::mismatch(interp::run(call), executor.results(), 1e-12).value_or(""), "");
        return waits;
    }
};

TEST_P(RunAhead, AConvergenceLoopSeldomWaits) {
    const ir::Call call = call_of(R"(
        kernel relax(f: f64[H, W], tol: f64) -> (u: f64[H, W], rounds: i32) {
            for round: 100000 {
                let before = u
                for t: 3 { u[y: 1..H-1, x: 1..W-1] = 0.25 * (u[y-1, x] + u[y+1, x] + u[y, x-1] + u[y, x+1] - f[y, x]) }
                rounds += 1
                if max[y: H, x: W](abs(u[y, x] - before[y, x])) < tol { break }
            }
        })",
                                  "H=14 W=37 tol=1e-10");
    const std::int64_t rounds = interp::run(call).at("rounds").at(0).as_int();
    ASSERT_GT(rounds, 300);
    EXPECT_LT(waits_in(call, "tiling=none block=32x1 tile=14x37"), rounds / 20);
    if (GetParam() == Target::Cuda || exhaustive()) {
        EXPECT_LT(waits_in(call, "tiling=ghost depth=2 block=32x1 tile=14x37"), rounds / 20);
    }
}

TEST_P(RunAhead, ASteadyBranchSeldomWaits) {
    if (GetParam() == Target::OpenCl && !exhaustive()) GTEST_SKIP() << "PoCL is slow to compile; set TEGULA_TEST_ALL=1";
    const ir::Call call = call_of(R"(
        kernel damp(u: f64[N]) -> (u, size: f64, rounds: i32) {
            size = 1
            for t: 600 {
                if size > 0.05 {
                    u[x: N] *= 0.99
                    size *= 0.99
                    rounds += 1
                }
            }
        })",
                                  "N=100");
    EXPECT_LT(waits_in(call, ""), 30);
}

TEST_P(RunAhead, AWrongGuessDoesNotRunALongLoopToItsEnd) {
    if (GetParam() == Target::OpenCl && !exhaustive()) GTEST_SKIP() << "PoCL is slow to compile; set TEGULA_TEST_ALL=1";
    const ir::Call call = call_of(R"(
        kernel k(u: i32[N], steps: i64) -> (u) {
            for r: 100 {
                if sum[i: N](u[i]) > 6 { break }
                for t: 3 + r * steps { u[i: N] = u[N-1-i] + 1 }
            }
        })",
                                  "N=3 steps=1000000000000");
    EXPECT_LT(waits_in(call, ""), 10);
}

/// The bits of `script` steer it through renamings, copies, clears, an inner loop and a wait.
constexpr const char* steered = R"(
kernel steered(a: i32[N], script: u8[T], fatal: i32) -> (a, b: i32[N], marks: u8[N], turns: i32) {
    border wrap on a, b
    for t: T {
        let bits = script[t]
        let old = a
        a[3] += turns
        if (bits & 1) != 0 {
            a[x: N] = a[x - 1] + old[x] + b[x + 1]
            b = old
        } else {
            let bins: i32[N]
            each x: N { bins[(a[x] & 255) % N] += 1 }
            b[x: N] += bins[x] + old[x]
        }
        for inner: 5 {
            if inner >= (bits >> 1 & 3) { break }
            let was = marks
            marks[turns % N] += 1
            b[x: N] += was[x]
            turns += 1
        }
        if (bits & 8) != 0 { a[x: turns % 50] += 1 }
        if (bits & 16) != 0 {
            each x: N { assert turns != fatal or x != 7, "the fatal turn" }
            a[x: N] = a[x] ^ 1
        }
        if (bits & 32) != 0 { break }
    }
})";

/// Each step repeats the one before, unless one in `steadiness` chances comes up.
harness::Filler script_filler(int seed, unsigned steadiness) {
    return [=](const std::string& name, const Array& outline) {
        Array array = harness::unit_noise(name, outline);
        auto random = harness::generator_for(name, seed);
        for (std::int64_t t = 0, bits = 0; name == "script" && t < array.size(); ++t) {
            if (random() % steadiness == 0) bits = static_cast<std::int64_t>(random() % 32);
            array.set(t, Scalar::integer(Type::U8, random() % 150 == 0 ? bits | 32 : bits));
        }
        return array;
    };
}

std::string outcome_of(const std::function<NamedArrays()>& run, NamedArrays& results) {
    try {
        results = run();
        return "finished";
    } catch (const Error& error) {
        return error.what();
    }
}

TEST_P(RunAhead, WrongGuessesLeaveNoTrace) {
    int failures = 0;
    const int scripts = exhaustive() ? 200 : 6;
    for (int seed = 0; seed < scripts; ++seed) {
        SCOPED_TRACE(seed);
        const ir::Call call = call_of(steered, "N=71 T=120 fatal=" + std::to_string(seed % 2 == 0 ? -1 : 9 + seed % 40),
                                      script_filler(seed, seed % 3 == 0 ? 2 : 15));
        NamedArrays expected;
        const std::string ending = outcome_of([&] { return interp::run(call); }, expected);
        failures += ending == "finished" ? 0 : 1;
        const auto job = Job::prepare(call, options_for(GetParam(), "block=32 tile=64"));
        const auto run_job = [&] { return job->run(), job->results(); };
        for (int run = 0; run < 2; ++run) {
            NamedArrays actual;
            ASSERT_EQ(outcome_of(run_job, actual), ending);
            ASSERT_EQ(harness::mismatch(expected, actual, 0).value_or(""), "");
        }
    }
    EXPECT_GT(failures, 0);
}

INSTANTIATE_TEST_SUITE_P(, RunAhead, gpu_targets(), testing::PrintToStringParamName());

using RunAheadOnCuda = runtime::Sandbox;

TEST_F(RunAheadOnCuda, ThePathNotTakenCannotRunOutOfMemory) {
    constexpr const char* source = R"(
        kernel last(u: f32[N], stop: f32, M: i64) -> (u) {
            for t: 10 {
                u[x: N] += 1
                if u[0] > stop { break }
                let huge: f32[M]
                huge[t] = 1
                u[x: N] += huge[x]
            }
        })";
    set("STAND_IN_MEMORY", "1000000");
    const auto job = Job::prepare(call_of(source, "N=100 stop=0 M=1000000"), options_for(Target::Cuda, "fuse=none"));
    job->run();
    EXPECT_LT(job->results().at("u").at(0).as_double(), 2);
    EXPECT_THAT(
        [&] { Job::prepare(call_of(source, "N=100 stop=5 M=1000000"), options_for(Target::Cuda, "fuse=none"))->run(); },
        fails_with("for 'huge', f32[1000000]: it needs"));
}

}  // namespace
}  // namespace tegula::driver
