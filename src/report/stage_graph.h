#pragma once

#include "report/kernels.h"
#include "report/markup.h"

namespace tegula::report {

/// A row for each argument, stage and result, in the order in which they run and in bands by kernel, with rails beside
/// them from each value to its readers. `kernels` are the plan's, and `seconds` is the time that they are shares of.
Html stage_graph(prepare::Program& program, const plan::Plan& plan, std::span<const ShownKernel> kernels,
                 double seconds);

}  // namespace tegula::report
