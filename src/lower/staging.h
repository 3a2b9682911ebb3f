#pragma once

#include "lower/kernel_writer.h"

namespace tegula::lower {

/// Runs the cells of a box as the plan's Staging says. `redirect` points the stores of a body at the thread's running
/// totals, and makes those atomic that must be.
void run_staged(KernelWriter& out, const prepare::Stage& stage, const Box& box,
                const std::function<void(ir::Block&)>& redirect);

}  // namespace tegula::lower
