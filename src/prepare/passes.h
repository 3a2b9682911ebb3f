#pragma once

// The passes of `prepare`, in the order in which they first run. Each keeps the meaning of the calls that it serves.

#include "prepare/program.h"

namespace tegula::prepare {

/// An axis with a constant extent up to this is a set of components, such as colours or lattice directions.
constexpr std::int64_t small_axis = 32;

/// Substitutes the Lets that name small integer expressions, so that subscripts and ranges show what they depend on.
void inline_indices(ir::Kernel& kernel);

/// Turns small inputs that shape a cell's work (a radius, a tap count, a matrix order) into constants. Step counts,
/// large extents and floats stay variables, so that new values reuse the compiled code. Code for other calls always
/// does so for a sliding window or a matrix order, and for the rest only if it may take guards on values.
void specialise(Program& program);

/// An integer worked out from sizes through floats, such as i64(ceil(0.3 * N)), becomes an input of its own: the host
/// and a device may round differently, and must agree on it. Gives what each stands for. `specialise` ends with this.
std::vector<ir::Let> name_rounded_sizes(ir::Call& call);

/// Splits the sum, minimum or maximum of a box around each cell into a stage for each axis, where that halves the work.
void separate_windows(ir::Kernel& kernel, Intervals& intervals);

/// Cuts a long float sum over a window into short ones, so that its terms do not all wait for each other.
void shorten_sums(ir::Kernel& kernel);

/// Leaves as Each only what will run in parallel, each over its large axes alone. Every other Each, and every Copy
/// inside a cell or a recurrence, becomes For loops.
void choose_stages(ir::Kernel& kernel, Intervals& intervals);

/// Turns a loop whose stages each set a slice from earlier slices, cell by cell, into one stage whose cells run the
/// loop.
void make_scans(ir::Kernel& kernel, Intervals& intervals);

/// Runs the program on symbols: unrolls short constant loops, forwards scalars to their uses, and turns branches that
/// only compute into Selects. Afterwards no expression can fail or depends on where it stands: bounds checks are
/// Asserts, and whatever may change is read by a Let.
void simplify(ir::Call& call, Intervals& intervals);

/// Drops the variables that nothing reads, with the statements that compute them.
void prune(ir::Kernel& kernel);

/// Replaces small arrays whose subscripts are all constants with scalars. Says whether it found any.
bool scalarise(ir::Kernel& kernel);

/// Gathers a cell's own writes in scalars and stores them once, unconditionally, at its end.
void sink_stores(ir::Kernel& kernel, Intervals& intervals);

/// Takes the scalars that a time loop carries, such as a clock or a decaying rate, out of it: an earlier loop lists
/// their value at each step. What is left is stages alone, which can be tiled in time.
void tabulate_scalars(ir::Kernel& kernel, Intervals& intervals);

/// Lists beforehand what a large stage works out at some cost from one index, one counter or one loaded byte alone.
void make_tables(ir::Kernel& kernel, Intervals& intervals);

/// Spells out the `nearest` and `constant` borders and the checks of subscripts that depend on data, in 32 bits.
void clamp_gathers(ir::Kernel& kernel, Intervals& intervals);

/// Computes and keeps integers in fewer bits where their bounds prove the result the same, so that more fit in a
/// vector.
void narrow(ir::Kernel& kernel, Intervals& intervals);

}  // namespace tegula::prepare
