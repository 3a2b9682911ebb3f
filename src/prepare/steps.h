#pragma once

// The last passes of `prepare`, which work on steps rather than statements.

#include "prepare/program.h"

namespace tegula::prepare {

/// Makes each Each a stage, and each run of other statements between them a serial stage.
Steps split(ir::Kernel& kernel, Intervals& intervals);

/// Classifies a stage's writes, and orders its ranges as the axes that it writes.
void describe_writes(const ir::Kernel& kernel, Intervals& intervals, Stage& stage);

/// Whether a range takes every position on an array's axis.
bool spans_axis(const ir::Kernel& kernel, Intervals& intervals, const ir::Range& range, ir::VarId array,
                std::size_t axis);

ir::VarSet results_of(const ir::Kernel& kernel);

/// Fills in each step's live variables, given those after the last, and gives those before the first.
ir::VarSet mark_liveness(const ir::Kernel& kernel, Steps& steps, const ir::VarSet& live_after);

/// The same, and drops the Declares, Copies and serial stages whose values are never used.
void find_liveness(const ir::Kernel& kernel, Steps& steps, const ir::VarSet& live_after);

}  // namespace tegula::prepare
