#pragma once

// Questions about how the cells of an Each touch an array declared outside it.

#include "ir/walk.h"
#include "prepare/intervals.h"

namespace tegula::prepare {

std::vector<const ir::Store*> stores_to(const ir::Block& block, ir::VarId var);

/// The number of elements, if every extent is a constant.
std::optional<std::int64_t> constant_size(const ir::Kernel& kernel, ir::VarId var);

/// The number of values of a range whose bounds are constants.
std::optional<std::int64_t> constant_count(const ir::Kernel& kernel, const ir::Range& range);

/// `left - right`, if it is a constant.
std::optional<std::int64_t> difference(const ir::Kernel& kernel, ir::ExprId left, ir::ExprId right);

class Accesses {
public:
    Accesses(const ir::Kernel& kernel, Intervals& intervals, const std::vector<ir::Range>& ranges,
             const ir::Block& body);

    /// Whether the expression has one value in all cells.
    bool invariant(ir::ExprId expr) const;

    /// Whether no two cells write one element.
    bool writes_are_disjoint(ir::VarId var) const;

    /// Whether two cells could write one element by the same statement.
    bool stores_may_collide(ir::VarId var) const;

    /// For each range, the axis whose subscript is its variable, when all stores to `var` agree on that, their other
    /// subscripts are invariant, all lie inside the array, and any two are plainly the same element or plainly not.
    std::optional<std::vector<std::size_t>> dense_axes(ir::VarId var) const;

    /// Whether loads of `source` are unharmed if the stores to `target` go to the same memory. With `stores_last`, a
    /// cell finishes its loads before it stores; otherwise it keeps the order written.
    bool may_share(ir::VarId source, ir::VarId target, bool stores_last) const;

private:
    bool same_cell(const std::vector<ir::ExprId>& subscripts, const std::vector<ir::Border>& borders,
                   const ir::Store& store) const;
    bool in_own_run(const std::vector<const ir::Store*>& stores, std::size_t axis, const Intervals::Of& of) const;
    bool apart(const ir::Expr& load, const ir::Store& store) const;
    bool loads_after_store(const ir::Block& block, const std::set<ir::ExprId>& loads, ir::VarId target,
                           bool& stored) const;

    const ir::Kernel& kernel_;
    Intervals& intervals_;
    const std::vector<ir::Range>& ranges_;
    const ir::Block& body_;
    ir::VarSet varying_;
};

}  // namespace tegula::prepare
