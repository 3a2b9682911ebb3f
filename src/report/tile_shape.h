#pragma once

// The geometry of a kernel's tile, in one form for every kind of plan.

#include "report/kernels.h"

namespace tegula::report {

struct TileShape {
    /// What is read from memory, or computed by one stage or one time step.
    struct Level {
        std::string name;
        bool is_read = false;
        plan::Margins margins;  ///< On each axis, in its own cells.
        /// On each axis, how many of the tile's cells one of its own is as long as.
        std::vector<double> cell;
    };

    plan::Extents grid;
    plan::Extents tile;  ///< No larger than the grid.
    std::vector<bool> periodic;
    /// In the order of the work. Of a deep time tile, only some of the steps, evenly spread.
    std::vector<Level> levels;
    std::int64_t steps = 0;  ///< Of a pass; 0 without time tiling.
    bool marches = false;    ///< Along the first axis.

    /// Whether tiles have neighbours along an axis.
    bool is_cut(std::size_t axis) const { return tile[axis] < grid[axis] || periodic[axis]; }
    /// The widest margins of any level, in the tile's cells.
    double before(std::size_t axis) const;
    double after(std::size_t axis) const;
};

/// Nothing for a kernel that one thread runs, or that has no cells. Hexagons have no levels.
std::optional<TileShape> tile_shape_of(const ShownKernel& kernel);

}  // namespace tegula::report
