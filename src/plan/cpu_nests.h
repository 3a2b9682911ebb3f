#pragma once

#include "plan/cpu_costs.h"

namespace tegula::plan {

/// Makes a plain stage take one cell at a time, with vectors within it, if that is cheaper than the plan's vectors
/// across cells. Gives the cycles that a cell then takes.
double choose_vectors_within(const CpuCosts& costs, const StageCounts& counts, KernelPlan& plan);

}  // namespace tegula::plan
