#pragma once

#include "driver/driver.h"
#include "emit/emit.h"
#include "runtime/backend.h"

namespace tegula::driver {

/// What a plan is for.
struct Purpose {
    bool with_rivals = true;  ///< Its report is to list other plans too.
    /// If set, its code serves every call that meets the guards of these kinds that it takes.
    std::optional<prepare::Liberties> liberties;
};

/// A call as far as it can be taken with no device.
class Planned {
public:
    Planned(const ir::Call& call, const device::Device& device, plan::Schedule pins, Purpose purpose = {});

    /// Lowers the plan and prints it.
    emit::Source print(Target target);

    /// Plans again if the compiler ran out of registers for some kernels of the source, and says whether it did. Their
    /// tiles give way to the next candidates, and whatever runs those steps may have all the registers that a block
    /// can.
    bool avoid_spills(const emit::Source& source, const std::vector<runtime::KernelUsage>& usage);

    std::unique_ptr<prepare::Program> program;
    plan::Plan plan;
    lower::Lowered lowered;

private:
    void make_plan(const device::Device& device);

    plan::Schedule pins_;
    bool with_rivals_;
    std::vector<plan::KernelPlan> spilled_tiles_;
    std::set<plan::Covered> spilled_steps_;
};

/// Plans for a target that is not Auto, and whose device need not be present if `options` name a description.
Planned plan_only(const ir::Call& call, Target target, const Options& options);

/// The description that `explain` plans for.
device::Device planning_device(Target target, const Options& options);

}  // namespace tegula::driver
