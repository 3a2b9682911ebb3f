#pragma once

// Vectors within one cell: the loops over a cell's own matrices that can run in lanes, a block at a time.

#include <functional>
#include <optional>

#include "plan/work.h"

namespace tegula::plan {

/// One loop, or two that hold nothing else, whose turns are independent.
struct Nest {
    ir::Range columns;  ///< Along the last axis of what it writes.
    ir::Range rows;     ///< It has no variable if there is only one loop.
    std::int64_t column_count = 0;
    std::int64_t row_count = 1;
    ir::Block entry;  ///< What one turn does.
    /// It reads nothing that it writes, so a turn that runs twice does no harm.
    bool may_repeat = true;
};

/// A stage's body in which unrolled stores are loops again, and whose nests are as `change` leaves them. That gets each
/// in order, with the number of times that a cell runs it.
ir::Block with_nests(prepare::Program& program, const prepare::Stage& stage,
                     const std::function<ir::Block(const Nest&, double times)>& change);

/// The loads that do not take whole vectors, and are the same in every row. They are made once, into a panel.
std::vector<ir::ExprId> panel_loads(const ir::Kernel& kernel, const Nest& nest);

struct NestCounts {
    std::int64_t columns = 0;
    std::int64_t rows = 1;
    bool may_repeat = true;
    double times = 1;
    Work work;               ///< Of one entry.
    double broadcasts = 0;   ///< Its loads that are the same in every column.
    double common = 0;       ///< And those that are the same in every row.
    double panel_loads = 0;  ///< Of those.
};

struct CellNests {
    std::vector<NestCounts> nests;
    Work rest;  ///< What the cell does outside them.
};

CellNests count_nests(prepare::Program& program, const prepare::Stage& stage);

}  // namespace tegula::plan
