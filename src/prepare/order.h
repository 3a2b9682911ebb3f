#pragma once

#include "prepare/program.h"

namespace tegula::prepare {

/// Lines pictures' stages up for fusion: a small step, such as the making of a mask, moves ahead of those that it does
/// not need, and one of a pyramid's waits for its first reader. Says whether it moved any; liveness is then stale.
bool order_steps(const ir::Kernel& kernel, Steps& steps);

}  // namespace tegula::prepare
