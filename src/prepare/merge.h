#pragma once

#include <span>

#include "prepare/program.h"

namespace tegula::prepare {

/// Steps that mean the same as `steps`, with one stage for all of theirs: some Declares, the stage, and some Copies.
/// What one stage hands to the next stays in the cell, and reaches memory only if it is in `live_after`.
/// Nothing unless the stages run over the same cells, and read each other's results only at the cell itself.
std::optional<Steps> merge_stages(Program& program, std::span<const Step* const> steps, const ir::VarSet& live_after);

}  // namespace tegula::prepare
