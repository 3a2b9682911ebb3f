#pragma once

// What a pipeline's tiles cost, on either kind of device.

#include "plan/model.h"
#include "plan/pipeline.h"

namespace tegula::plan {

/// Each chooses the sweeps of a joined pipeline for its device, and offers the tiles that fit and agree with the pins.
void pipeline_plans(prepare::Program& program, Pipeline pipeline, const device::Cpu& cpu, const Schedule& pins,
                    const Model::Offer& offer);
void pipeline_plans(prepare::Program& program, Pipeline pipeline, const device::Gpu& gpu, const Schedule& pins,
                    const Model::Offer& offer);

/// The mean extent of a sweep's cells in a tile, on one axis.
double swept_extent(const Pipeline& pipeline, const Pipeline::Sweep& sweep, const Extents& tile, std::size_t axis);

/// The bytes of the arrays that a pipeline reads from memory, and that it writes.
struct Traffic {
    double inputs = 0;
    double outputs = 0;
    double fetched = 0;  ///< The inputs, with what neighbouring tiles both read counted twice.
    double redundancy = 1;
};
Traffic traffic_of(prepare::Program& program, const Pipeline& pipeline, const Extents& tile);

/// Rounds a tile up to whole cells of the coarsest grid.
Extents whole_tile(const Pipeline& pipeline, Extents tile);

}  // namespace tegula::plan
