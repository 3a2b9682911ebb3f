#pragma once

#include "ranks/frame.h"

namespace tegula::ranks {

/// What each element of a total holds on a rank that has nothing to add to it.
Scalar empty_share(const ir::Var& total, ir::Update update);

/// The stage on a rank's windows; nothing if the rank needs none of it. `frames` has one for each cut dimension.
ir::Block local_stage(ir::Call& call, const Layout& layout, std::map<std::size_t, Frame>& frames, const Stage& stage);

}  // namespace tegula::ranks
