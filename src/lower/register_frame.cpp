#include "lower/register_frame.h"

#include <algorithm>

namespace tegula::lower {
namespace {

using namespace ir;

/// Leaves room in 32 bits for margins, leads and a block's idle threads.
constexpr std::int64_t longest_narrow_axis = std::int64_t{1} << 30;

bool has_narrow_axes(prepare::Intervals& intervals, const plan::Group& group) {
    for (std::size_t axis = 0; axis < group.rank(); ++axis) {
        const std::int64_t most = longest_narrow_axis - 1 - (group.longest[axis] - group.grid[axis]);
        if (!intervals.within(group.sizes[axis], {0, most}, prepare::Basis::Widths)) return false;
    }
    return true;
}

Cell grid_of(KernelWriter& out, const plan::Group& group) {
    Cell grid;
    for (std::size_t axis = 0; axis < group.rank(); ++axis) {
        std::set<ExprId> extents;
        for (const plan::Group::Output& output : group.outputs)
            extents.insert(plan::extents_of(out.kernel, output.field)[axis]);
        for (const plan::Layer& layer : group.layers) {
            if (layer.member) extents.insert(layer.extents[axis]);
        }
        grid.push_back(*extents.begin());
        for (const ExprId extent : extents) grid.back() = out.max(grid.back(), extent);
    }
    return grid;
}

}  // namespace

Frame::Frame(KernelWriter& out, const plan::Flow& flow)
    : out(out),
      group(*out.plan.group),
      tile(*out.plan.register_tile),
      flow(flow),
      marches(group.rank() > 1),
      type_(has_narrow_axes(out.program.intervals, group) ? Type::I32 : Type::I64) {
    const Cell grid = grid_of(out, group);
    Cell cut_grid;
    for (std::size_t axis = 0; axis < group.rank(); ++axis) {
        const std::int64_t spare = tile.spare[axis].before + tile.spare[axis].after;
        cut_grid.push_back(spare == 0 ? grid[axis]
                                      : out.max(out.plus(grid[axis], -spare), out.min(grid[axis], out.index(1))));
    }
    tasks = out.tile_count(cut_grid);
    const Box cuts = out.tile_box(out.task(), cut_grid);
    for (std::size_t axis = 0; axis < group.rank(); ++axis) {
        place_axis(axis, {out.convert(type_, cuts[axis].begin), out.convert(type_, cuts[axis].end)},
                   narrow(cut_grid[axis]), narrow(grid[axis]));
    }
}

void Frame::place_axis(std::size_t axis, Extent cut, ExprId cut_end, ExprId grid_end) {
    const plan::Margin spare = tile.spare[axis];
    Extent owned = cut;
    if (spare.before + spare.after > 0) {
        owned.begin =
            out.select(out.binary(Op::Eq, cut.begin, constant(0)), constant(0), plus(cut.begin, spare.before));
        owned.end = out.select(out.binary(Op::Eq, cut.end, cut_end), grid_end, plus(cut.end, spare.before));
    }
    box.push_back({out.let("begin", owned.begin), out.let("end", owned.end)});
    if (marches && axis == 0) return first_.push_back({});

    const ExprId place = tile.threads[axis] == 1    ? out.index(0)
                         : group.rank() < 3         ? out.thread()
                         : axis + 1 == group.rank() ? out.thread_x()
                                                    : out.thread_y();
    const ExprId corner = plus(cut.begin, spare.before - tile.margins[axis].before);
    first_.push_back(out.let("first", out.add(corner, out.mul(out.convert(type_, place), constant(tile.patch[axis])))));
    // Cells of one wide access lie in one period.
    const bool in_runs = group.periodic[axis] && axis + 1 == group.rank() && divides(tile.alignment, group.sizes[axis]);
    for (std::int64_t offset = 0; group.periodic[axis] && offset < tile.patch[axis]; ++offset) {
        const std::int64_t in_run = in_runs ? offset % tile.alignment : 0;
        wrapped_[{axis, offset}] = in_run > 0
                                       ? plus(wrapped_.at({axis, offset - in_run}), in_run)
                                       : out.let("wrapped", out.binary(Op::Mod, in_tile(axis, offset), period(axis)));
    }
}

bool Frame::divides(std::int64_t divisor, ExprId extent) {
    const ExprId rest = out.binary(Op::Mod, extent, out.index(divisor));
    return divisor == 1 || out.program.intervals.within(rest, {0, 0}, prepare::Basis::Values);
}

ExprId Frame::narrow(ExprId index) {
    const VarSet uses = reads_of(out.kernel, index);
    const bool host_knows = std::ranges::all_of(uses, [&](VarId var) {
        return out.kernel[var].shape.empty() && std::ranges::count(out.kernel.inputs, var) > 0;
    });
    const ExprId position = out.saturate(type_, index);
    return host_knows ? out.argument("bound", position) : position;
}

ExprId Frame::on_grid(std::size_t axis, std::int64_t offset) {
    const ExprId position = in_tile(axis, offset);
    if (!group.periodic[axis]) return position;
    if (!marches || axis > 0) return wrapped_.at({axis, offset});
    const ExprId rows = period(0);
    // The front starts a run-up before the array, and ends less than a turn of the loop past its last lead.
    const std::int64_t overrun = plan::run_up(group, flow) - plan::least_lead(group, *tile.footprints, flow) +
                                 tile.prefetch + tile.unroll + std::abs(offset);
    if (!out.program.intervals.within(group.sizes[0], {overrun + 1, INT64_MAX}, prepare::Basis::Values))
        return out.binary(Op::Mod, position, rows);
    return out.select(out.less(position, constant(0)), out.add(position, rows),
                      out.select(out.less(position, rows), position, out.sub(position, rows)));
}

Cell Frame::subscripts(const plan::Field& field, const plan::Extents& cell, bool owned) {
    Cell place;
    for (std::size_t axis = 0; axis < cell.size(); ++axis) {
        place.push_back(group.periodic[axis] && !owned ? widen(on_grid(axis, cell[axis]))
                                                       : out.plus(widen(first_[axis]), cell[axis]));
    }
    return plan::subscripts_of(out.kernel, field, place);
}

Box Frame::region(const plan::Margins& margins) {
    Box cells;
    for (std::size_t axis = 0; axis < box.size(); ++axis)
        cells.push_back({plus(box[axis].begin, -margins[axis].before), plus(box[axis].end, margins[axis].after)});
    return cells;
}

Box Frame::clip(Box cells, const Cell& extents) {
    for (std::size_t axis = 0; axis < cells.size(); ++axis) {
        if (group.periodic[axis]) continue;
        cells[axis] = {out.max(cells[axis].begin, constant(0)), out.min(cells[axis].end, narrow(extents[axis]))};
    }
    return cells;
}

ExprId Frame::holds(const Box& cells, const plan::Extents& cell) {
    ExprId inside = out.boolean(true);
    for (std::size_t axis = cells.size(); axis-- > 0;)
        inside = out.both(inside, out.holds(cells[axis], in_tile(axis, cell[axis])));
    return inside;
}

}  // namespace tegula::lower
