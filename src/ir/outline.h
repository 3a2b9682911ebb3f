#pragma once

// Some statements of a call, as a call of their own.

#include <map>

#include "ir/call.h"
#include "ir/walk.h"

namespace tegula::ir {

/// The variables whose values may be used in or after `block`, given those that may be used after it, and after the
/// loop that a Break in it leaves. Tables and scalar Inputs are left out.
VarSet live_before(const Kernel& kernel, const Block& block, VarSet live_after, const VarSet& live_at_break = {});

struct Outlined {
    /// It keeps the ids of the original's variables and sites, and so fails with the same messages.
    Call call;
    /// The argument that brings each variable's value in, and the result that takes each one out. Those arguments
    /// have no data, so nothing is assumed of the scalars among them. They are all but the original's scalar Inputs.
    std::map<VarId, std::string> arguments;
    std::map<VarId, std::string> results;
};

/// A call that runs `block`, which no Break leaves, and gives those of `live_after` that it sets.
Outlined outline(Call whole, Block block, const VarSet& live_after);

/// A For over `count` turns of `loop`, from the turn at which the new i64 variable `first` is the counter. Outlining
/// makes that an argument. It must be from `least` to `most`, which lets subscripts be settled. Those and the count
/// join the call's arguments, so that others need no new code.
struct Turns {
    For loop;
    VarId first;
};
Turns turns_of(Call& call, const For& loop, std::int64_t count, std::int64_t least, std::int64_t most);

}  // namespace tegula::ir
