#pragma once

// Comparing a compiled target with the interpreter.

#include <functional>
#include <optional>
#include <string>

#include "driver/driver.h"

namespace tegula::property {

/// The results of a call, or the error that ended it.
struct Outcome {
    NamedArrays results;
    std::optional<Error> error;
};

Outcome interpret(const ir::Call& call);

/// On OpenCL the plan is the H100's.
driver::Options options_for(driver::Target target, const std::string& schedule = "");

/// How one run, which gives its results, departs from `expected`; empty if it does not.
std::string run_disagreement(const Outcome& expected, double tolerance, const std::function<NamedArrays()>& run);

/// Runs the call twice, and a third time with its results over its arguments. Says how any run departs from `expected`;
/// empty if none does. Where `expected` is a failure, there is no third run, and any failed access or assertion agrees
/// with it, since cells run in no set order.
std::string disagreement(const Outcome& expected, const ir::Call& call, const driver::Options& options,
                         double tolerance);

/// What NVRTC has against the call's CUDA; empty if it compiles.
std::string cuda_complaint(const ir::Call& call, const driver::Options& options, const std::string& architecture);

/// The options as the command line takes them.
std::string flags_of(const driver::Options& options);

}  // namespace tegula::property
