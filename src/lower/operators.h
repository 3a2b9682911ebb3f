#pragma once

// Passes over one lowered kernel that make its arithmetic cheaper, whatever its tiling.

#include "lower/lowered.h"

namespace tegula::lower {

/// Orders the f32 exponentials in vector loops as runs of Lets, which the printer works out in step, each run followed
/// by the sums that it completes. One alone is a chain too long for a core to overlap with the next.
/// No loop loads an element of `ring` that it stores, so those stores follow their runs too.
void batch_exponentials(ir::Kernel& kernel, ir::Block& body, ir::VarId ring = {});

/// Works out the addresses of gathers in vector loops in 32-bit lanes, where the array is short enough in this call.
void narrow_gathers(prepare::Program& program, ir::Block& body);

/// Lets the host work out the costly functions of a GPU kernel's float parameters, rather than every thread.
void hoist_to_host(ir::Kernel& kernel, DeviceKernel& device, Launch& launch);

}  // namespace tegula::lower
