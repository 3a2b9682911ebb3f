#pragma once

#include "report/kernels.h"
#include "report/markup.h"

namespace tegula::report {

/// Two figures of a kernel's tile: a section through its steps or stages, and the grid from above. Nothing if it has no
/// tiles.
std::optional<Html> tile_figures(const ShownKernel& kernel);

}  // namespace tegula::report
