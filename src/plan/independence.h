#pragma once

// What the loops within one cell do to its arrays.

#include "plan/windows.h"

namespace tegula::plan {

/// The block's loads and stores of one array.
std::vector<Access> accesses_to(const ir::Kernel& kernel, const ir::Block& block, ir::VarId array);

/// Whether the loop has results, and gives the same whatever the order of its turns. `totals` are updated in any order.
bool has_independent_turns(prepare::Program& program, const ir::For& loop, const ir::VarSet& totals);

/// How many elements of the array the statements are sure to set before they read or update any. Of an array that is
/// not the cell's own, all stores must lie on one track.
std::int64_t elements_set(const ir::Kernel& kernel, std::span<const ir::Stmt> block, ir::VarId array, bool is_local);

}  // namespace tegula::plan
