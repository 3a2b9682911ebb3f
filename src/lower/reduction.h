#pragma once

#include "lower/kernel_writer.h"

namespace tegula::lower {

/// A scalar that a stage's cells update. Each task leaves its total in an array of partial totals, and a second kernel
/// joins those in a fixed order, so that every run gives the same bits.
struct Reduction {
    Reduction(KernelWriter& out, const prepare::Stage& stage, ir::VarId target);

    ir::VarId target;
    ir::Update update;
    bool fresh;  ///< The old value does not count.
    ir::VarId partials;
    ir::VarId total;  ///< The running total of one thread.
};

/// Joins the totals of a task's threads, and leaves them among the partial totals.
void store_partials(KernelWriter& out, const std::vector<Reduction>& reductions);

/// Writes the second kernel, for a stage that ran as `tasks` tasks.
void join_partials(KernelWriter& out, std::vector<Reduction> reductions, ir::ExprId tasks);

}  // namespace tegula::lower
