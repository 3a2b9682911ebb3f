#pragma once

// The CPU's loops over a box of cells that lie in the arrays' own memory, several vectors at a time.

#include "lower/loops.h"

namespace tegula::lower {

/// Puts what the cell at some position does, and gives the stores of its results.
using CellWork = std::function<ir::Block(const Cell&)>;

struct BlockedBox {
    Box cells;
    /// Its `rows` lie along the third axis from the end, or along the first if there are only two.
    plan::VectorShape shape;
    /// No cell reads what it overwrites, so one that runs twice does no harm.
    bool may_repeat = false;
    CellWork work;
    /// If given, it follows each row, whose place it gets without the last axis.
    CellBody after_row;
};

/// Takes the sums of several cells in step, one from each in turn. A core then finds independent work close together,
/// and both halves of a cache line are loaded before another row can evict it.
/// Their stores come last. Empty if a cell holds more than Lets and Stores.
ir::Block interleave(KernelWriter& out, std::vector<ir::Block> cells);

/// Whether the box has rows, and its cells have no effect but their results, so that a vector may repeat some.
bool suits_blocks(KernelWriter& out, const BlockedBox& box);

/// Rows that meet no border on the outer axes run in blocks, which share their loads, and the rest one by one. The
/// middle of a row runs in aligned vectors with no tests, and its ends in whole vectors that overlap the middle.
void blocked_loops(KernelWriter& out, const BlockedBox& box);

}  // namespace tegula::lower
