#include "prepare/bounds.h"

#include <algorithm>
#include <utility>

#include "ir/fold.h"

namespace tegula::prepare {

using namespace ir;

/// A call in which a checked subscript strays is likely to fail. One that a border serves may well stray in the next
/// call, and where that is at the ends of the grid, the border costs the interior nothing.
Basis Bounds::basis_for(Border border, ExprId subscript) const {
    if (border == Border::Checked || !intervals_.serves_other_calls()) return Basis::Bounds;
    const auto is_index = [&](VarId var) { return std::ranges::count(cells, var, &Range::var) > 0; };
    return std::ranges::any_of(reads_of(build_.kernel, subscript), is_index) ? Basis::Proof : Basis::Values;
}

/// Whether a subscript that resamples the grid comes near the end of its axis, and for other sizes might pass it.
bool Bounds::hangs_on_parity(ExprId subscript, VarId array, std::size_t axis) {
    constexpr Wide near = 64;
    const Kernel& kernel = build_.kernel;
    bool resamples = false;
    for (const ExprId id : all_exprs(kernel, std::vector{subscript})) {
        const Expr& node = kernel[id];
        const bool scales =
            (node.op == Op::Mul || node.op == Op::FloorDiv || node.op == Op::Shr) && integer_of(kernel, node.args[1]);
        if (!scales && !node.args.empty() && node.op != Op::Add && node.op != Op::Sub) return false;
        if (node.op == Op::Read && kernel[node.var].role == Role::Value) return false;
        resamples = resamples || scales;
    }
    const auto is_open = [&](VarId input) {
        return kernel[input].shape.empty() && !call->arguments.at(kernel[input].name).data;
    };
    if (!resamples || integer_of(kernel, kernel[array].shape[axis]) || std::ranges::any_of(kernel.inputs, is_open) ||
        intervals_.estimate.of(subscript).hi + near < intervals_.estimate.extent(array, axis))
        return false;
    Intervals in_any_call(*call, Liberties{.bounds = true});
    for (const std::vector<Range>* ranges : {&cells, &loops}) {
        for (const Range& range : *ranges) in_any_call.define(range);
    }
    return !in_any_call.inside(subscript, array, axis, Basis::Proof);
}

bool Bounds::is_inside(ExprId subscript, VarId array, std::size_t axis, Border border,
                       std::span<const ExprId> conditions) {
    if (!intervals_.inside(subscript, array, axis, basis_for(border, subscript), conditions)) return false;
    const bool may_keep_border = border >= Border::Nearest && call != nullptr && !intervals_.serves_other_calls();
    return !may_keep_border || cells.empty() || !hangs_on_parity(subscript, array, axis);
}

/// A constant, unless the code serves calls of both kinds.
ExprId Bounds::has_cells(VarId array, std::size_t axis, ExprId subscript) {
    const Kernel& kernel = build_.kernel;
    if (intervals_.has_cells(array, axis)) return build_.boolean(true);
    if (!intervals_.serves_other_calls()) return build_.boolean(false);
    const auto proves_it = [&](VarId var) {
        return kernel[var].role == Role::Index && intervals_.has_cells_for(build_.read(var), array, axis);
    };
    return std::ranges::any_of(reads_of(kernel, subscript), proves_it)
               ? build_.boolean(true)
               : build_.binary(Op::Lt, build_.index(0), kernel[array].shape[axis]);
}

ExprId Bounds::in_range(ExprId subscript, VarId array, std::size_t axis) {
    return build_.binary(Op::InRange, subscript, build_.kernel[array].shape[axis]);
}

void Bounds::check(SiteId site, VarId array, std::size_t axis, ExprId subscript, Block& out) {
    if (site) check_that(in_range(subscript, array, axis), site, array, axis, subscript, out);
}

void Bounds::check_that(ExprId fine, SiteId site, VarId array, std::size_t axis, ExprId subscript, Block& out) {
    if (!site) return;
    for (std::size_t i = first_select; i < path.size(); ++i) {
        fine = build_.binary(Op::Or, build_.unary(Op::Not, path[i]), fine);
    }
    const ExprId extent = build_.kernel[array].shape[axis];
    out.emplace_back(Assert{fine, site, {build_.index(static_cast<std::int64_t>(axis)), subscript, extent}});
}

ExprId Bounds::load(Expr load, Block& out) {
    const Kernel& kernel = build_.kernel;
    const std::size_t rank = load.borders.size();
    const std::vector<ExprId> fills(load.args.begin() + static_cast<std::ptrdiff_t>(rank), load.args.end());
    load.args.resize(rank);
    const SiteId site = std::exchange(load.site, {});

    // A constant border stays on the load unless the outcome of some axis is plain, and then all become Selects.
    std::vector<std::pair<ExprId, ExprId>> insides_and_fills;
    bool empty = false;
    bool plainly_outside = false;
    ExprId all_have_cells = build_.boolean(true);
    for (std::size_t axis = 0, next_fill = 0; axis < rank; ++axis) {
        Border& border = load.borders[axis];
        ExprId& subscript = load.args[axis];
        const ExprId fill = border == Border::Constant ? fills[next_fill++] : ExprId{};
        if (unreachable || (border == Border::Inside && intervals_.serves_other_calls()) ||
            is_inside(subscript, load.var, axis, border)) {
            border = Border::Inside;
            continue;
        }
        const ExprId not_empty = has_cells(load.var, axis, subscript);
        const bool no_cells = integer_of(kernel, not_empty) == 0;
        all_have_cells = build_.binary(Op::And, all_have_cells, not_empty);
        const auto extent = integer_of(kernel, kernel[load.var].shape[axis]);
        const auto position = integer_of(kernel, subscript);
        empty = empty || no_cells;
        if (fill) {
            insides_and_fills.emplace_back(in_range(subscript, load.var, axis), fill);
            plainly_outside = plainly_outside || (extent && position);
        } else if (border == Border::Checked || (no_cells && remaps(border))) {
            if (!is_inside(subscript, load.var, axis, border, path)) check(site, load.var, axis, subscript, out);
            border = Border::Nearest;
        } else if (remaps(border) && !integer_of(kernel, not_empty)) {
            check_that(not_empty, site, load.var, axis, subscript, out);
        }
        if (remaps(border) && extent && position && !no_cells) {
            subscript = build_.index(remap(border, *position, *extent));
            border = Border::Inside;
        }
    }
    if (empty || plainly_outside || !integer_of(kernel, all_have_cells)) {
        ExprId value = empty || plainly_outside ? build_.zero(load.type) : even_if_empty(load, all_have_cells);
        for (const auto& [inside, fill] : insides_and_fills) value = build_.select(inside, value, fill);
        return value;
    }
    for (const auto& [inside, fill] : insides_and_fills) load.args.push_back(fill);
    return build_.make(std::move(load));
}

/// An array with no elements has memory for one, which all subscripts are then sent to.
ExprId Bounds::even_if_empty(Expr load, ExprId all_have_cells) {
    for (std::size_t axis = 0; axis < load.borders.size(); ++axis) {
        const Border border = std::exchange(load.borders[axis], Border::Inside);
        const ExprId extent = build_.select(all_have_cells, build_.kernel[load.var].shape[axis], build_.index(1));
        load.args[axis] = build_.remap(remaps(border) ? border : Border::Nearest, load.args[axis], extent);
    }
    return build_.make(std::move(load));
}

void Bounds::store(Store store, Block& out) {
    const SiteId site = std::exchange(store.site, {});
    ExprId lands = build_.boolean(true);
    for (std::size_t axis = 0; axis < store.subscripts.size(); ++axis) {
        const Border border = std::exchange(store.borders[axis], Border::Inside);
        ExprId& subscript = store.subscripts[axis];
        if (unreachable || border == Border::Inside || is_inside(subscript, store.var, axis, border, path)) continue;
        const ExprId not_empty = remaps(border) ? has_cells(store.var, axis, subscript) : build_.boolean(false);
        if (integer_of(build_.kernel, not_empty) != 0) {
            if (!integer_of(build_.kernel, not_empty)) check_that(not_empty, site, store.var, axis, subscript, out);
            lands = build_.binary(Op::And, lands, not_empty);
            const ExprId extent = build_.select(not_empty, build_.kernel[store.var].shape[axis], build_.index(1));
            subscript = build_.remap(border, subscript, extent);
            continue;
        }
        if (border != Border::Constant) check(site, store.var, axis, subscript, out);
        lands = build_.binary(Op::And, lands, in_range(subscript, store.var, axis));
    }
    const auto known = integer_of(build_.kernel, lands);
    if (!known) {
        out.emplace_back(If{lands, {std::move(store)}});
    } else if (*known != 0) {
        out.emplace_back(std::move(store));
    }
}

}  // namespace tegula::prepare
