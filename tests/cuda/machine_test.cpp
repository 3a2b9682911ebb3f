// Jobs that work on their caller's arrays, on every target.

#include "driver/machine.h"

#include "calls.h"

namespace tegula::driver {
namespace {

constexpr const char* leapfrog = R"(
    kernel wave(u: f32[N], prev: f32[N], steps: i32, c: f32 = 0.25) -> (u, prev) {
        border nearest
        for t: steps {
            let next[i: N] = 2 * u[i] - prev[i] + c * (u[i - 1] - 2 * u[i] + u[i + 1])
            prev = u
            u = next
        }
    })";

class Resident : public OnGpus {
protected:
    void open(const std::string& source, const std::string& words) {
        const bool on_gpu = GetParam() == Target::Cuda || GetParam() == Target::OpenCl;
        if (!machine) machine = Machine::open({.target = GetParam(), .device = on_gpu ? "h100" : ""});
        call = call_of(source, words);
        job = machine->prepare(call, plan::parse_schedule("tiling=none"));
    }

    /// In a block of its own, even on a CPU.
    Value argument(const std::string& name) {
        const Array& array = call.arguments.at(name);
        Value value = machine->allocate(array.type, array.shape, name);
        machine->backend().upload(value.memory.get(), array.data.get(), array.bytes());
        return value;
    }

    void expect_results(const Value& u, const Value& prev) {
        const NamedArrays actual = {{"u", machine->download(u)}, {"prev", machine->download(prev)}};
        EXPECT_EQ(harness::mismatch(interp::run(call), actual, 1e-5).value_or(""), "");
    }

    static Value callers(const Value& value) {
        return {value.type, value.shape, {value.memory.get(), [](void*) {}}};
    }

    std::shared_ptr<Machine> machine;
    ir::Call call;
    std::unique_ptr<ResidentJob> job;
};

TEST_P(Resident, ArraysPassInAndOutInEveryWay) {
    for (const int steps : {0, 1, 2, 3}) {
        SCOPED_TRACE(steps);
        open(leapfrog, "N=101 steps=" + std::to_string(steps));
        const Value u = argument("u");
        const Value prev = argument("prev");
        job->lend_argument("u", u);
        job->lend_argument("prev", prev);
        job->run();
        const Value taken = job->take_result("u");
        EXPECT_NE(taken.memory, u.memory);
        expect_results(taken, job->take_result("prev"));

        call.arguments["c"] = Array::of(Scalar::real(Type::F32, 0.125));
        job->set_float("c", call.arguments["c"].at(0));
        job->give_argument("u", argument("u"));
        job->give_argument("prev", argument("prev"));
        job->run();
        expect_results(job->take_result("u"), job->take_result("prev"));

        // The results go over the arguments, straight and crossed, and the job learns which turn to offer them.
        for (int run = 0; run < 8; ++run) {
            const Value first = argument("u");
            const Value second = argument("prev");
            run % 2 == 0 ? job->give_argument("u", callers(first)) : job->lend_argument("u", callers(first));
            job->give_argument("prev", callers(second));
            job->offer_result(run < 4 ? "u" : "prev", callers(first));
            job->offer_result(run < 4 ? "prev" : "u", callers(second));
            job->run();
            run < 4 ? expect_results(first, second) : expect_results(second, first);
            job->release();
        }
    }
}

TEST_P(Resident, JobsThatTakeTurnsShareCodeAndMemory) {
    if (GetParam() == Target::Interp) GTEST_SKIP() << "the interpreter has neither";
    open(leapfrog, "N=101 steps=2");
    const auto other = machine->prepare(call, plan::parse_schedule("tiling=none"));
    EXPECT_FALSE(other->compiled());
    Value u = argument("u");
    Value prev = argument("prev");
    std::set<void*> blocks;
    for (int turn = 0; turn < 20; ++turn) {
        ResidentJob& next = turn % 2 == 0 ? *job : *other;
        next.give_argument("u", std::move(u));
        next.give_argument("prev", std::move(prev));
        next.run();
        u = next.take_result("u");
        prev = next.take_result("prev");
        blocks.insert({u.memory.get(), prev.memory.get()});
    }
    EXPECT_LE(blocks.size(), 3);
    call.arguments["steps"] = Array::of(Scalar::integer(Type::I32, 40));
    expect_results(u, prev);
}

INSTANTIATE_TEST_SUITE_P(Targets, Resident, testing::Values(Target::Interp, Target::Cpu, Target::Cuda, Target::OpenCl),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace tegula::driver
