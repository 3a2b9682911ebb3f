#pragma once

#include "report/kernels.h"
#include "report/markup.h"

namespace tegula::report {

/// The time of the costliest loop that can be tiled, against the depth of either kind of tile, beside what the plan
/// takes for it. With no such loop it says why. `kernels` are the plan's.
Html depth_chart(prepare::Program& program, const plan::Plan& plan, std::span<const ShownKernel> kernels);

/// Each kernel's predicted rate against its operations per byte, under the device's limits.
Html roofline(const device::Device& device, const std::vector<const ShownKernel*>& kernels);

}  // namespace tegula::report
