#pragma once

// The kinds of kernel. Each function adds device kernels to `lowered` and gives the host steps that run them.

#include "lower/lowered.h"

namespace tegula::lower {

/// One stage, straight from memory.
HostSteps lower_stage(prepare::Program& program, const plan::KernelPlan& plan, const device::Device& device,
                      Lowered& lowered);

/// A stage with Project writes.
HostSteps lower_projections(prepare::Program& program, const plan::KernelPlan& plan, const device::Device& device,
                            Lowered& lowered);

/// A group of stages, tile by tile, with the host's loop over passes if it is tiled in time.
HostSteps lower_group(prepare::Program& program, const plan::KernelPlan& plan, const device::Device& device,
                      Lowered& lowered);

/// The same, for a plan with a RegisterTile.
HostSteps lower_register_tile(prepare::Program& program, const plan::KernelPlan& plan, const device::Device& device,
                              Lowered& lowered);

/// A time loop in hexagons, in place, with the host's loop over launches.
HostSteps lower_hexagons(prepare::Program& program, const plan::KernelPlan& plan, const device::Device& device,
                         Lowered& lowered);

/// Stages on grids that may differ, tile by tile.
HostSteps lower_pipeline(prepare::Program& program, const plan::KernelPlan& plan, const device::Device& device,
                         Lowered& lowered);

}  // namespace tegula::lower
