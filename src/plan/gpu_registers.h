#pragma once

// How many registers a GPU's compiler will give a thread. The constants are fitted to ptxas.

#include "plan/gpu_costs.h"

namespace tegula::plan {

/// What one cell's statements keep in registers, in words of 32 bits.
struct Pressure {
    double live = 0;      ///< The most at once, in the order written.
    double hoisted = 0;   ///< Worked out once for all cells, and so held throughout.
    double per_step = 0;  ///< Those of them that change with the time step.
    double loaded = 0;    ///< From memory; a compiler starts such loads early if it has room.
    double arrays = 0;    ///< In memory, each with an address of its own.
    bool loops = false;
    bool positions = false;  ///< It uses the cell's indices other than as subscripts.
    bool calls = false;      ///< It divides or calls a function, whose slow path needs more.
};
Pressure pressure_of(prepare::Program& program, const prepare::Stage& stage);
/// Values that layers hold are not counted.
Pressure pressure_of(prepare::Program& program, const Group& group, const Member& member);

/// Each sets the plan's registers, for its block, and holds the compiler to about as many where that is safe.
void set_serial_registers(const GpuCosts& costs, const Pressure& cell, KernelPlan& plan);
void set_plain_registers(const GpuCosts& costs, const StageCounts& counts, const Pressure& cell, KernelPlan& plan);
/// Gives those that it would need if there were no limit. The plan's shared memory must be set.
double set_staged_registers(const GpuCosts& costs, const StageCounts& counts, const Pressure& thread, double prefetched,
                            KernelPlan& plan);
void set_shared_tile_registers(prepare::Program& program, const GpuCosts& costs, KernelPlan& plan);

}  // namespace tegula::plan
