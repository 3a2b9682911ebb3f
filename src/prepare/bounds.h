#pragma once

#include "ir/builder.h"
#include "prepare/intervals.h"

namespace tegula::prepare {

/// Settles subscripts from their ranges where it can, and writes a check where it cannot.
class Bounds {
public:
    Bounds(ir::Kernel& kernel, Intervals& intervals) : build_(kernel), intervals_(intervals) {}

    /// The conditions under which the access runs: those of the Ifs around it, then those of the Selects.
    std::vector<ir::ExprId> path;
    /// Where in `path` the Selects start. A check stands outside them, so it repeats their conditions.
    std::size_t first_select = 0;
    /// The ranges of the stage around, and of the loops between it and the access.
    std::vector<ir::Range> cells;
    std::vector<ir::Range> loops;
    /// If set, a border stays where only the parity of this call's sizes makes it needless, so that others share code.
    const ir::Call* call = nullptr;
    /// The access is in a stage that has no cells.
    bool unreachable = false;

    /// A load that is safe wherever its variables are in scope, and gives the same value wherever the original ran
    /// without failing. Checks go to `out`.
    ir::ExprId load(ir::Expr load, ir::Block& out);

    /// Appends the store, guarded so that it stays inside its array, with its checks.
    void store(ir::Store store, ir::Block& out);

private:
    void check(ir::SiteId site, ir::VarId array, std::size_t axis, ir::ExprId subscript, ir::Block& out);
    void check_that(ir::ExprId fine, ir::SiteId site, ir::VarId array, std::size_t axis, ir::ExprId subscript,
                    ir::Block& out);
    bool is_inside(ir::ExprId subscript, ir::VarId array, std::size_t axis, ir::Border border,
                   std::span<const ir::ExprId> conditions = {});
    bool hangs_on_parity(ir::ExprId subscript, ir::VarId array, std::size_t axis);
    Basis basis_for(ir::Border border, ir::ExprId subscript) const;
    ir::ExprId has_cells(ir::VarId array, std::size_t axis, ir::ExprId subscript);
    ir::ExprId even_if_empty(ir::Expr load, ir::ExprId all_have_cells);
    ir::ExprId in_range(ir::ExprId subscript, ir::VarId array, std::size_t axis);

    ir::Builder build_;
    Intervals& intervals_;
};

}  // namespace tegula::prepare
