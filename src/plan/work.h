#pragma once

#include "prepare/program.h"

namespace tegula::plan {

/// Up to this stride, a vector of 64 bytes is shuffled whole.
constexpr int most_short_stride = 4;

/// What one cell does, counted from its statements. Operations are in units of one add.
struct Work {
    double operations = 0;         ///< That a vector unit has. A multiply that feeds an add is one with it.
    double scalar_operations = 0;  ///< That a CPU does one lane at a time.
    double double_operations = 0;  ///< Those of both kinds that are on f64.
    double loads = 0;              ///< Of whole vectors, at the cell's own column.
    double shifted_loads = 0;      ///< Of whole vectors, at another column.
    double gathers = 0;            ///< Loads and stores of one element at a time.
    double interleaved = 0;        ///< Those of them at a constant stride, which a CPU moves by shuffles.
    double far_interleaved = 0;    ///< Those of them whose stride is over `most_short_stride`.
    double bordered_loads = 0;     ///< Those of all kinds with a border on the last axis.
    double stores = 0;
    /// The loads and shifted loads that the cell of the next row makes too.
    double shared_loads = 0;
    double shared_shifted_loads = 0;
    double column_shared_loads = 0;  ///< Those that the cell of the next column makes too.
    double corner_shared_loads = 0;  ///< Those that the cells of the next row, the next column and both make too.
    /// The comparisons of a median that the cell of the next row makes too, if the two are computed together.
    double shared_operations = 0;

    int size = 0;            ///< Of the code, in expressions.
    int widest = 1;          ///< Bytes of the widest type that differs between cells.
    bool vectorises = true;  ///< Neighbouring cells can share a vector.
    /// They leave some loop at different times. Then every lane must hold a real cell, or the loop might never end.
    bool diverges = false;
};

/// `column` is the index variable of the last axis, and `row` that of the axis whose cells are computed together. With
/// `fields_apart`, the components of an array lie in separate planes, as in a tile.
Work count_work(prepare::Program& program, const ir::Block& body, ir::VarId column, ir::VarId row, bool fields_apart);

/// How often a loop runs, as far as the call's arguments tell.
double expected_iterations(prepare::Intervals& intervals, const ir::Range& range);

}  // namespace tegula::plan
