#pragma once

#include "ir/outline.h"
#include "ranks/layout.h"

namespace tegula::ranks {

/// A piece as an ordinary call on one rank's windows.
///
/// Each stage runs over all the cells of its window, so that it is planned as it is without ranks; those near a cut
/// then go stale. Checks and totals heed only the rank's own cells. An index that is used as a number stays global.
struct LocalCall : ir::Outlined {
    /// Of a loop: the argument that takes its counter's value at the first turn, and that counter.
    ir::VarId first;
    ir::VarId counter;
    bool has_arrays = false;
};

/// `turns` is for a loop. The call gives those of `wanted` that it sets.
LocalCall local_call(const Layout& layout, const Piece& piece, std::int64_t turns, const ir::VarSet& wanted);

}  // namespace tegula::ranks
