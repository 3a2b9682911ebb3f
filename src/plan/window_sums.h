#pragma once

#include "plan/filter.h"

namespace tegula::plan {

/// Takes the weighted sums over sliding windows out of a stage along one axis. It may find none.
FilterMember find_window_sums(prepare::Program& program, const prepare::Stage& stage);

/// How a member's turns move along the first axis of an array; nothing unless all its loads keep one pace, and stay
/// near the array where they leave it. `stage` is the member before its sums were taken out.
std::optional<Reach> reach_into(prepare::Program& program, const prepare::Stage& stage, const FilterMember& member,
                                ir::VarId array);

}  // namespace tegula::plan
