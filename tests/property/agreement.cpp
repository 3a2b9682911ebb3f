#include "agreement.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cstring>

#include "driver/machine.h"
#include "harness/mismatch.h"
#include "interp/interp.h"
#include "runtime/backend.h"

namespace tegula::property {
namespace {

/// Whether the program is at fault, and not the compiler or the machine.
bool is_failed_check(const Error& error) {
    return testing::Matches(testing::ContainsRegex("^assertion failed|(reads|writes) index "))(error.message());
}

}  // namespace

std::string run_disagreement(const Outcome& expected, double tolerance, const std::function<NamedArrays()>& run) {
    NamedArrays results;
    try {
        results = run();
    } catch (const Error& error) {
        if (expected.error && is_failed_check(error)) return "";
        return std::string("it failed, unlike the interpreter:\n") + error.what();
    }
    if (expected.error) return std::string("it ran to the end, but the interpreter failed:\n") + expected.error->what();
    return harness::mismatch(expected.results, results, tolerance).value_or("");
}

namespace {

/// The job may write over its arguments, and each result goes where an argument like it was, or else to dirty memory.
std::string disagreement_in_place(const NamedArrays& expected, const ir::Call& call, driver::Machine& machine,
                                  driver::ResidentJob& job, double tolerance) {
    const auto copy_of = [&](const Array& array) {
        driver::Value value = machine.allocate(array.type, array.shape, "a copy");
        machine.backend().upload(value.memory.get(), array.data.get(), array.bytes());
        value.memory = {value.memory.get(), [block = value.memory](void*) {}};
        return value;
    };
    std::vector<driver::Value> spare;
    for (const auto& [name, argument] : call.arguments) {
        if (!argument.shape.empty()) job.give_argument(name, spare.emplace_back(copy_of(argument)));
    }
    std::map<std::string, driver::Value> places;
    for (const auto& [name, result] : expected) {
        const Array& like = result;
        const auto found = std::ranges::find_if(
            spare, [&](const driver::Value& value) { return value.type == like.type && value.shape == like.shape; });
        const Array dirt = Array::zeros(like.type, like.shape);
        std::memset(dirt.data.get(), 0x7B, dirt.bytes());
        job.offer_result(name, places[name] = found != spare.end() ? *found : copy_of(dirt));
        if (found != spare.end()) spare.erase(found);
    }
    job.run();
    NamedArrays results;
    for (const auto& [name, place] : places) results[name] = machine.download(place);
    return harness::mismatch(expected, results, tolerance).value_or("");
}

}  // namespace

Outcome interpret(const ir::Call& call) {
    try {
        return {interp::run(call)};
    } catch (const Error& error) {
        if (!is_failed_check(error)) throw;
        return {{}, error};
    }
}

driver::Options options_for(driver::Target target, const std::string& schedule) {
    return {.target = target,
            .device = target == driver::Target::OpenCl ? "h100" : "",
            .schedule = plan::parse_schedule(schedule)};
}

std::string disagreement(const Outcome& expected, const ir::Call& call, const driver::Options& options,
                         double tolerance) {
    std::shared_ptr<driver::Machine> machine;
    std::unique_ptr<driver::ResidentJob> job;
    try {
        machine = driver::Machine::open(options);
        job = machine->prepare(call);
    } catch (const Error& error) {
        if (expected.error && is_failed_check(error)) return "";
        return std::string("it could not be prepared:\n") + error.what();
    }
    const auto run = [&] {
        job->run();
        return job->results();
    };
    std::string fault = run_disagreement(expected, tolerance, run);
    if (!fault.empty()) return fault;
    // The second run starts from whatever the first left in the buffers.
    fault = run_disagreement(expected, tolerance, run);
    if (!fault.empty()) return "on its second run only: " + fault;
    if (!expected.error) fault = disagreement_in_place(expected.results, call, *machine, *job, tolerance);
    return fault.empty() ? "" : "only with its results over its arguments: " + fault;
}

std::string cuda_complaint(const ir::Call& call, const driver::Options& options, const std::string& architecture) {
    try {
        const auto binary = runtime::compile_cuda(driver::generated_source(call, options), architecture);
        return binary.image.empty() ? "NVRTC gave no code" : "";
    } catch (const Error& error) {
        return error.what();
    }
}

std::string flags_of(const driver::Options& options) {
    std::string flags = "--target " + std::string(name_of(options.target));
    if (!options.device.empty()) flags += " --device " + options.device;
    if (options.threads != 0) flags += " --threads " + std::to_string(options.threads);
    const std::string schedule = to_string(options.schedule);
    return schedule.empty() ? flags : flags + " --schedule '" + schedule + "'";
}

}  // namespace tegula::property
