#pragma once

// A plan's kernels, each with what the sections of a page need to know of it.

#include "plan/counts.h"
#include "plan/plan.h"

namespace tegula::report {

struct ShownKernel {
    int number = 0;  ///< From 1, as in the table of `explain`.
    prepare::Program* program = nullptr;
    const device::Device* device = nullptr;
    const plan::KernelPlan* plan = nullptr;
    const plan::KernelReport* report = nullptr;

    /// The program's own stages that it runs, in order.
    std::vector<const prepare::Step*> stages;
    /// Over all launches, in the units of plan::Work. Those in ghost zones do not count.
    double operations = 0;
    bool uses_f64 = false;
    int widest = 1;  ///< Bytes of the widest type in its cells.
};

/// In the order in which they run. Both arguments must outlive the result.
std::vector<ShownKernel> kernels_of(prepare::Program& program, const plan::Plan& plan, int first_number);

/// Costliest first.
std::vector<const ShownKernel*> by_cost(const std::vector<ShownKernel>& kernels);

/// The steps directly inside a Loop or a Branch.
std::vector<const prepare::Steps*> bodies_of(const prepare::Step& step);

/// Such as "ghost zones, 16 steps deep" or "pipeline".
std::string manner_of(const ShownKernel& kernel);

}  // namespace tegula::report
