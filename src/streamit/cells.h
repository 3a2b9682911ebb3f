#pragma once

#include "streamit/rows.h"
#include "streamit/state.h"

namespace tegula::streamit {

/// What a region's code finds around it.
struct CellContext {
    ir::Range cells;
    /// A tape's array, from the cell's first column on.
    std::function<Shelf(int tape)> shelf;
    const State& state;
    std::function<ir::VarId(Type)> state_array;
};

/// Writes a region as an Each over its cells, or as a For if it is serial.
void write_cells(Analysis& analysis, const Layout& layout, const Region& region, Code& code,
                 const CellContext& context);

}  // namespace tegula::streamit
