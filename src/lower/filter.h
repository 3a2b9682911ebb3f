#pragma once

#include "lower/kernel_writer.h"
#include "plan/filter.h"

namespace tegula::lower {

/// Puts all that a filter's tile does before what is left of its last member: the earlier members, and the sums.
/// Loads of their results then find them in the tile's scratch memory.
void put_filter_tile(KernelWriter& out, const device::Cpu& cpu, Extent cells);

}  // namespace tegula::lower
