#include "driver/planned.h"

#include <chrono>

#include "lower/narrow_addresses.h"

namespace tegula::driver {

Planned::Planned(const ir::Call& call, const device::Device& device, plan::Schedule pins, Purpose purpose)
    : pins_(std::move(pins)), with_rivals_(purpose.with_rivals) {
    const auto start = std::chrono::steady_clock::now();
    program = prepare::prepare(call, purpose.liberties);
    make_plan(device);
    plan.report.plan_seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void Planned::make_plan(const device::Device& device) {
    plan::Plan next = plan::make_plan(*program, device, pins_, spilled_tiles_, with_rivals_);
    next.report.plan_seconds = plan.report.plan_seconds;
    if (device.calibration) next.report.calibration = device.calibration->file;
    for (auto& [step, kernel] : next.kernels) {
        if (spilled_steps_.contains(kernel.covered)) kernel.resident_blocks = 1;
    }
    plan = std::move(next);
}

emit::Source Planned::print(Target target) {
    for (auto& [step, kernel] : plan.kernels) kernel.shuffles = target == Target::Cuda;
    lowered = lower::lower(*program, plan);
    for (lower::DeviceKernel& kernel : lowered.kernels) {
        if (target != Target::Cpu) lower::narrow_addresses(*program, kernel);
    }
    const emit::Dialect dialect = target == Target::Cpu    ? emit::Dialect::Cpp
                                  : target == Target::Cuda ? emit::Dialect::Cuda
                                                           : emit::Dialect::OpenCl;
    return emit::emit(program->call.kernel, lowered.kernels, dialect);
}

bool Planned::avoid_spills(const emit::Source& source, const std::vector<runtime::KernelUsage>& usage) {
    bool spills = false;
    for (std::size_t i = 0; i < lowered.kernels.size() && !usage.empty(); ++i) {
        // The host's own small kernels belong to no step.
        const auto kernel = plan.kernels.find(lowered.kernels[i].step);
        if (kernel == plan.kernels.end() || usage.at(source.entry_of_kernel[i]).spilled_bytes == 0) continue;
        spills = true;
        spilled_steps_.insert(kernel->second.covered);
        if (kernel->second.group) spilled_tiles_.push_back(kernel->second);
    }
    if (spills) make_plan(plan.device);
    return spills;
}

}  // namespace tegula::driver
