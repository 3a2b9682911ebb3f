#pragma once

// Stages with row or column totals. Each tile leaves its share of every total in an array of partial totals, and a
// second kernel joins those in a fixed order.

#include "plan/counts.h"

namespace tegula::plan {

/// One variable that such a stage updates.
struct Projection {
    ir::VarId target;
    ir::Update update = ir::Update::Add;
    std::vector<ir::ExprId> subscripts;
    std::vector<bool> keeps;  ///< For each range, whether its values have totals of their own.

    /// How many tiles share each total.
    std::int64_t parts(const Extents& grid, const Extents& tile) const;
};

/// Its Project and Reduce writes.
std::vector<Projection> projections_of(const ir::Kernel& kernel, const prepare::Stage& stage);

/// The one shape of `vectors` gives the rows that a CPU takes together, or the patch of a GPU's thread.
KernelPlan projection_plan(prepare::Program& program, const StageCounts& counts, const device::Cpu& cpu,
                           const Schedule& pins);
KernelPlan projection_plan(prepare::Program& program, const StageCounts& counts, const device::Gpu& gpu);

}  // namespace tegula::plan
