#pragma once

// Sharing one cell's work among a team of threads.

#include "plan/windows.h"

namespace tegula::plan {

/// What each thread of a team runs. The turns of a loop whose turns are independent are dealt to the members. All of
/// them work out the cell's scalars, and the first makes the stores that lie in no such loop. Barriers part the
/// *phases* that pass values through shared memory; they stand only in the body itself, and in loops that all cells run
/// alike.
struct Teamwork {
    int size = 1;
    ir::VarId member;  ///< The thread's number in its team.
    ir::Block body;
    ir::VarSet shared;  ///< The cell's own arrays that lie in shared memory. The body does not declare them.
    /// The counters of the shared loops, with their values in a member's first turn.
    std::map<ir::VarId, ir::ExprId> counters;
};

/// The sizes of team that suit the cell: one for each row of its matrices, and a warp. Empty if it has no work to
/// share.
std::vector<int> team_sizes(prepare::Program& program, const prepare::Stage& stage, const CellLine& line,
                            const ir::Block& cell);

/// Nothing if the cell has no work to share, or stores under a condition that the members could not keep in step.
/// With more than one member, every result that is not accumulated must lie in shared memory.
std::optional<Teamwork> share_cell(prepare::Program& program, const prepare::Stage& stage, const CellLine& line,
                                   const ir::Block& cell, int size);

}  // namespace tegula::plan
