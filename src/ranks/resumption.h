#pragma once

// Entering a call at some turn of an outermost loop. It is cut as the whole call is, with all that is known of that,
// so whatever has paused on ranks can go on there.

#include "ir/walk.h"

namespace tegula::ranks {

struct Survey;

struct Resumption {
    ir::VarId counter;  ///< Of a For of the kernel's outermost block.
    std::int64_t next = 0;
    std::int64_t end = 0;
    /// The Mutable variables whose values come from outside. Whatever else is live is worked out again.
    ir::VarSet state;
};

/// False if the loop is one stage or has no effect, and so never pauses.
bool can_resume(const Survey& survey, ir::VarId counter);

/// What runs of the outermost block.
struct Remainder {
    /// The statements before the loop that give `kept` their values.
    std::vector<const ir::Stmt*> earlier;
    ir::VarSet kept;
    ir::VarSet restored;                 ///< As much of the state as is live.
    std::vector<const ir::Stmt*> later;  ///< From the loop on.
};

Remainder remainder_of(const Survey& survey, const Resumption& resumption, const ir::VarSet& results);

}  // namespace tegula::ranks
