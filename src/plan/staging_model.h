#pragma once

#include "plan/model.h"
#include "plan/strain.h"

namespace tegula::plan {

/// Offers the ways to run a stage through windows in shared memory that agree with the pins, and says whether there are
/// any. `plain` and `pressure` are those of its cells when they work straight from memory.
bool staged_plans(prepare::Program& program, const GpuCosts& costs, const StageCounts& counts, const Strain& plain,
                  const Pressure& pressure, const Schedule& pins, const Model::Offer& offer);

}  // namespace tegula::plan
