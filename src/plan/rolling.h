#pragma once

#include "ir/walk.h"

namespace tegula::plan {

/// Undoes unrolling: a run of like stores to consecutive elements becomes a loop again. Stores to the `kept` arrays
/// stay as they are.
ir::Block rolled(ir::Kernel& kernel, const ir::Block& body, const ir::VarSet& kept);

}  // namespace tegula::plan
