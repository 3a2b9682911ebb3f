#pragma once

// Long reductions inside a cell: those that stream through an array become stages, and the rest are summed in blocks.

#include "prepare/program.h"

namespace tegula::prepare {

/// Turns a reduction along whole axes of an array, as in a matrix-vector product, into an Each over all of its elements
/// that updates one total for each cell. Gives the statements that must come before `each`, which then reads those
/// totals; none if it has no such reduction left. Unless it `must_stream`, any long reduction will do.
ir::Block take_projection(ir::Kernel& kernel, Intervals& intervals, ir::Each& each, bool must_stream = true);

/// The variables of the ranges that a store's subscripts are, if they are just some of those, each once.
std::optional<ir::VarSet> kept_indices(const ir::Kernel& kernel, const std::vector<ir::Range>& ranges,
                                       const ir::Store& store);

/// Gives the Accumulate writes of a stage the kind Project if all can have it, and then orders the ranges as the axes
/// of an array that it reads.
void find_projections(const ir::Kernel& kernel, Intervals& intervals, Stage& stage);

bool projects(const Stage& stage);

/// The body in a For for each range. If there are many turns, each float sum is gathered in blocks, so that no total
/// takes more than a few thousand terms. Bounds that read a step count are taken to be long, whatever they are.
ir::Block nest_in_blocks(ir::Kernel& kernel, Intervals& intervals, const std::vector<ir::Range>& ranges, ir::Block body,
                         const ir::VarSet& step_counts);

}  // namespace tegula::prepare
