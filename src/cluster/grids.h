#pragma once

#include "ranks/split.h"

namespace tegula::cluster {

using Grid = std::vector<std::int64_t>;

/// The few ways to arrange `count` ranks along the axes that are worth costing, most promising first: for each number
/// of axes that are cut, the one that leaves a rank the fewest cells with its halos, and the next best of all.
std::vector<Grid> promising_grids(const std::vector<ranks::Axis>& axes, std::int64_t count);

}  // namespace tegula::cluster
