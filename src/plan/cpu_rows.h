#pragma once

// The CPU's inner loop over rows that lie in the arrays' own memory, which plain stages and hexagons share.

#include "plan/cpu_costs.h"

namespace tegula::plan {

/// To carry over the cells at both ends of a row.
constexpr double rim_row_cycles = 12;

/// Whether a stencil reads more rows than the first cache and the hardware's prefetching can follow at once.
bool has_many_rows(const Work& work);

/// What a cell of such a stencil costs more when its rows lie in a tile's rings, which then outgrow the second cache.
double ring_crowding_cycles(const Work& work, int lanes);

/// The block in which a grid takes a cell's work. Beyond two axes its `rows` lie in different planes.
VectorShape shape_in_memory(const CpuCosts& costs, const Work& work, const Extents& grid);

/// For some width of one row, when all that it reads is near. Rows start `pitch` cells apart.
double cycles_in_memory(const CpuCosts& costs, const Work& work, VectorShape shape, double width,
                        std::int64_t pitch = 0);

}  // namespace tegula::plan
