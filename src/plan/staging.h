#pragma once

// A GPU's plan for a map or a filter: each block takes consecutive cells, and passes what they read and write through
// windows in shared memory, which it copies by coalesced accesses.

#include "plan/banks.h"
#include "plan/teams.h"

namespace tegula::plan {

/// A window in a block's shared memory.
struct HeldWindow {
    Window window;
    bool loaded = false;  ///< From its array, before the cells run.
    bool stored = false;  ///< To its array, after them.
    /// The phases in which it is live. Windows that share none may share memory.
    int first_phase = 0;
    int last_phase = 0;
    BankLayout layout;
    std::int64_t byte_offset = 0;
};

struct Staging {
    CellLine line;
    std::shared_ptr<const Teamwork> team;
    std::vector<HeldWindow> windows;
    int teams = 1;     ///< In a block. Any threads beyond theirs only copy.
    int run = 1;       ///< Consecutive cells for each team, which share their loads. 1 unless a team is one thread.
    int unroll = 1;    ///< Turns of a loop along a window that a run takes at once.
    int prefetch = 1;  ///< Words that each thread loads before it puts any in shared memory.
    bool in_place = false;  ///< A window is stored where one was loaded from.

    std::int64_t cells() const { return std::int64_t{teams} * run; }
};

}  // namespace tegula::plan
