#pragma once

#include "lower/kernel_writer.h"

namespace tegula::lower {

/// Puts the body of a serial stage on a CPU. A recurrence keeps its latest results in registers rather than loading
/// them again, and takes channels that do not touch each other in the lanes of a vector.
void put_serial(KernelWriter& out, const device::Cpu& cpu, const ir::Block& body);

}  // namespace tegula::lower
