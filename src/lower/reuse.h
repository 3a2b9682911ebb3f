#pragma once

// Rewrites of a GPU thread's statements that let it load a value once and use it often. Its compiler cannot do so
// for shared memory, where any store may change any element.

#include "ir/walk.h"

namespace tegula::lower {

/// Takes `turns` turns at once of the innermost loops that load from the windows. Another loop takes those left.
ir::Block unroll_along(ir::Kernel& kernel, ir::Block block, const ir::VarSet& windows, int turns);

/// Gives each sum that depends on nothing that the block changes a statement of its own.
ir::Block step_by_step(ir::Kernel& kernel, ir::Block block);

/// Runs copies of one block in step, statement by statement. Their loops must have the same bounds, and no Break.
ir::Block in_step(ir::Kernel& kernel, std::vector<ir::Block> copies);

/// Moves each named load from a window that the block does not change to where it is used.
ir::Block load_late(ir::Kernel& kernel, ir::Block block, const ir::VarSet& windows, const ir::VarSet& read_later);

/// Names the loads from those windows that the block does not change, if several statements or turns make them: all, or
/// as many as a thread can keep.
ir::Block name_loads(ir::Kernel& kernel, ir::Block block, const ir::VarSet& windows, bool all);

}  // namespace tegula::lower
