#pragma once

// The places at which a call can pause, and what it must keep there in order to go on later.

#include "ir/call.h"
#include "ir/walk.h"

namespace tegula::checkpoint {

/// A For of the kernel's outermost block.
struct OuterLoop {
    /// The name of its counter. Here and in `state`, a name that is taken gets "#2", "#3" and so on. So neither
    /// depends on how variables are numbered.
    std::string name;
    ir::VarId counter;
    /// The variables that are live between its turns, and that it or an earlier loop has had a hand in. All are
    /// Mutable. Whatever else is live follows from the arguments alone.
    std::map<std::string, ir::VarId> state;
};

struct Timeline {
    /// It gives what the original does. Each outermost If that the arguments decide has given way to its branch.
    ir::Call call;
    std::vector<OuterLoop> loops;
};

Timeline timeline_of(ir::Call call);

/// The name of the parameter that brings a variable of the state back.
std::string saved_parameter(const std::string& variable);

/// What is left of the call when a loop has the turns from `next` to before `end` still to take. Its variables keep
/// their ids. It has a parameter with no data for each variable of the state, and only those arrays of the original's
/// that it still reads.
ir::Call remainder(const Timeline& timeline, const OuterLoop& loop, std::int64_t next, std::int64_t end);

/// The variables that may be used at each statement of the outermost block or later, and then those after the last.
std::vector<ir::VarSet> live_at_statements(const ir::Kernel& kernel);

/// Those that may be used between two turns of a loop.
ir::VarSet live_between_turns(const ir::Kernel& kernel, const ir::For& loop, ir::VarSet live_after);

/// The variables that a statement declares for the rest of its block, or writes. Its own locals are left out.
ir::VarSet set_by(const ir::Stmt& stmt);

}  // namespace tegula::checkpoint
