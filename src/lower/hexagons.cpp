// A time loop in hexagons. Time is cut into half-bands, two for each `depth` steps. In launch k every other hexagon
// runs: it grows through half-band k - 1 into the gap that its neighbours left, and shrinks through half-band k.

#include <algorithm>

#include "lower/blocks.h"
#include "lower/hex_buffers.h"
#include "lower/kernels.h"
#include "lower/loops.h"
#include "lower/points.h"

namespace tegula::lower {
namespace {

using namespace ir;
using plan::Member;
using plan::Source;
using View = HexBuffers::View;

class HexagonLowering {
public:
    HexagonLowering(prepare::Program& program, const plan::KernelPlan& plan, const device::Device& device)
        : device_(device),
          group_(*plan.group),
          hexagons_(*plan.hexagons),
          shape_(plan::shape_of(hexagons_, plan.depth, plan.tile.front(),
                                program.intervals.sure().most_iterations(group_.loop->range))),
          out_(program, plan, device.gpu() != nullptr, group_.members.front().name + " hexagons"),
          buffers_(out_),
          points_(out_, shape_.depth) {}

    HostSteps lower(Lowered& lowered) {
        const ExprId steps = out_.count(group_.loop->range);
        const ExprId half_bands = out_.ceil_div(out_.plus(out_.add(steps, steps), -1), out_.index(shape_.depth));
        const Range launches{out_.counter("launch"), out_.index(0), out_.plus(half_bands, 1)};
        const ExprId launch = out_.read(launches.var);
        const ExprId tasks = place_hexagon(launch, steps);
        Box tile(group_.rank());
        skewed_tiles(group_.rank(), tile, {out_.index(0), out_.sub(end_step_, first_step_)});

        // A launch completes the steps for which its hexagons grow.
        HostSteps band{out_.finish(tasks, lowered)};
        const ExprId first = out_.max(start_of(launch, -1), out_.index(0));
        const ExprId completed = out_.sub(out_.min(start_of(launch, 0), steps), first);
        std::ranges::move(points_.replay(first, completed, lowered), std::back_inserter(band));

        HostSteps host = points_.before(lowered);
        std::ranges::move(take_buffers(out_.program, out_.plan, device_, lowered), std::back_inserter(host));
        host.emplace_back(HostLoop{launches, std::move(band)});
        std::ranges::move(points_.after(), std::back_inserter(host));
        std::ranges::move(hand_over(out_.program, out_.plan, device_, steps, lowered), std::back_inserter(host));
        return {HostBranch{out_.less(out_.index(0), steps), std::move(host)}};
    }

private:
    /// The first step of the half-band that is some later than a launch's number.
    ExprId start_of(ExprId launch, std::int64_t later) {
        return out_.ceil_div(out_.mul(out_.plus(launch, later), out_.index(shape_.depth)), out_.index(2));
    }

    /// Finds the task's hexagon and steps, and gives the number of tasks.
    ExprId place_hexagon(ExprId launch, ExprId steps) {
        first_step_ = out_.setting("first", out_.max(start_of(launch, -1), out_.index(0)));
        widest_step_ = out_.setting("widest", start_of(launch, 0));
        end_step_ = out_.setting("end", out_.min(start_of(launch, 1), steps));
        first_time_ = out_.setting("time", group_.loop->range.begin);

        for (std::size_t axis = 0; axis < group_.rank(); ++axis) {
            std::set<ExprId> extents;
            for (const plan::Layer& layer : group_.layers) {
                if (layer.member) extents.insert(layer.extents[axis]);
            }
            for (const plan::Group::Output& output : group_.outputs)
                extents.insert(plan::extents_of(out_.kernel, output.field)[axis]);
            grid_.push_back(out_.index(0));
            for (const ExprId extent : extents) grid_.back() = out_.max(grid_.back(), extent);
        }
        const ExprId all = out_.ceil_div(grid_.front(), out_.index(shape_.pitch));
        const ExprId phase = out_.binary(Op::Mod, launch, out_.index(2));
        const ExprId number =
            out_.let("number", out_.add(out_.add(out_.task(), out_.task()), out_.setting("phase", phase)));
        const ExprId pitch = out_.setting("pitch", shape_.pitch);
        own_ = {out_.let("own", out_.mul(number, pitch)), out_.let("own", out_.mul(out_.plus(number, 1), pitch))};
        bulge_ = {out_.setting("bulge", shape_.bulge.before), out_.setting("bulge", shape_.bulge.after)};
        return out_.ceil_div(out_.sub(all, phase), out_.index(2));
    }

    ExprId moved(const plan::Slope& slope, std::size_t member, ExprId steps) {
        return out_.plus(out_.mul(steps, out_.index(slope.per_step)), slope.of_member[member]);
    }

    /// The hexagon's cells of the first axis, for a member at a step. The first and the last go on to the array's ends.
    Extent hexagon_at(std::size_t member, ExprId step) {
        const plan::Slope& after = hexagons_.after.front().value();
        const ExprId grows = out_.less(step, widest_step_);
        const ExprId grown = out_.sub(step, first_step_);
        const ExprId shrunk = out_.sub(step, widest_step_);
        const ExprId inward = out_.select(grows, out_.sub(bulge_.end, moved(after, member, grown)),
                                          out_.sub(moved(hexagons_.before, member, shrunk), bulge_.begin));
        const ExprId outward = out_.select(grows, out_.sub(moved(hexagons_.before, member, grown), bulge_.begin),
                                           out_.sub(bulge_.end, moved(after, member, shrunk)));
        return {out_.select(out_.less(out_.index(0), own_.begin), out_.add(own_.begin, inward), out_.index(0)),
                out_.select(out_.less(own_.end, grid_.front()), out_.add(own_.end, outward), grid_.front())};
    }

    /// Loops over the tiles of the first `axes` axes, the last of them outermost. Along the first axis they are the
    /// rounds in which a CPU marches through its hexagon.
    /// `steps`, counted from the launch's first, are those at which the tiles so far can have cells.
    void skewed_tiles(std::size_t axes, Box& tile, Extent steps) {
        if (axes == 0) {
            return out_.loop("step", {out_.add(first_step_, steps.begin), out_.add(first_step_, steps.end)}, 1,
                             [&](ExprId step) {
                                 for (std::size_t member = 0; member < group_.members.size(); ++member)
                                     run_member(member, step, tile);
                             });
        }
        const std::size_t axis = axes - 1;
        const std::optional<plan::Slope>& slope = hexagons_.after[axis];
        if (!slope || (axis == 0 && !out_.plan.layout.marches)) return skewed_tiles(axis, tile, steps);
        Extent whole{out_.index(0), grid_[axis]};
        if (axis == 0) {
            // No edge moves by more than twice its bulge.
            const ExprId reach = out_.max(bulge_.begin, bulge_.end);
            whole = clip({{out_.sub(own_.begin, reach), out_.add(own_.end, reach)}}, {whole}).front();
        }
        // Where the tiles lie before they lag.
        const ExprId per_step = out_.index(slope->per_step);
        const ExprId far_end = out_.plus(whole.end, slope->over(1));
        const ExprId first = out_.add(whole.begin, out_.mul(steps.begin, per_step));
        const ExprId length =
            out_.let("length", out_.sub(out_.add(far_end, out_.mul(out_.plus(steps.end, -1), per_step)), first));
        const ExprId asked = out_.setting("tile", axis == 0 ? out_.plan.layout.rows_per_round : out_.plan.tile[axis]);
        const ExprId extent =
            out_.let("tile", out_.select(out_.less(asked, grid_[axis]), asked, out_.max(length, out_.index(1))));
        out_.loop("tile", {out_.index(0), out_.ceil_div(length, extent)}, 1, [&](ExprId number) {
            const ExprId begin = out_.let("start", out_.add(first, out_.mul(number, extent)));
            tile[axis] = {begin, out_.add(begin, extent)};
            if (slope->per_step == 0) return skewed_tiles(axis, tile, steps);
            const Extent inside{out_.plus(out_.floor_div(out_.sub(begin, far_end), per_step), 1),
                                out_.ceil_div(out_.sub(tile[axis].end, whole.begin), per_step)};
            skewed_tiles(axis, tile, clip({steps}, {inside}).front());
        });
    }

    /// The part of a box that lies in another. It is empty, but not inverted, if they do not meet.
    Box clip(Box cells, const Box& limits) {
        for (std::size_t axis = 0; axis < cells.size(); ++axis) {
            const ExprId begin = out_.let("from", out_.max(cells[axis].begin, limits[axis].begin));
            cells[axis] = {begin, out_.let("to", out_.max(begin, out_.min(cells[axis].end, limits[axis].end)))};
        }
        return cells;
    }

    Box box_of(int layer) {
        Box box;
        for (const ExprId extent : group_.layers[layer].extents) box.push_back({out_.index(0), extent});
        return box;
    }

    ExprId time_at(ExprId step) { return out_.add(first_time_, out_.mul(step, out_.index(group_.loop->range.step))); }

    Rewriter at_step(ExprId step, std::map<VarId, ExprId> indices = {}) {
        indices[group_.loop->range.var] = time_at(step);
        return substitution(out_.kernel, std::move(indices));
    }

    void run_member(std::size_t index, ExprId step, const Box& tile) {
        const Member& member = group_.members[index];
        Box region;
        Box spans;
        Rewriter now = at_step(step);
        for (std::size_t axis = 0; axis < group_.rank(); ++axis) {
            Extent extent = axis == 0 ? hexagon_at(index, step) : Extent{out_.index(0), grid_[axis]};
            if (tile[axis].begin) {
                const ExprId lag = moved(hexagons_.after[axis].value(), index, out_.sub(step, first_step_));
                extent = {out_.max(extent.begin, out_.sub(tile[axis].begin, lag)),
                          out_.min(extent.end, out_.sub(tile[axis].end, lag))};
            }
            region.push_back({out_.let("from", extent.begin), out_.let("to", extent.end)});
            spans.push_back({now(member.spans[axis].begin), now(member.spans[axis].end)});
        }
        if (!member.has_points()) {
            return phase(member, step, region, [&] {
                const Box cells = clip(region, spans);
                out_.when(out_.has_cells(cells), [&] { compute(index, step, cells); });
                for (const Member::Result& result : member.results) keep_rim(result, step, region, spans);
            });
        }
        // Points change a few of the old values, so all cells are rim.
        if (std::ranges::any_of(member.results, [&](const Member::Result& result) { return has_rim(result); })) {
            const Box none(group_.rank(), {out_.index(0), out_.index(0)});
            phase(member, step, region, [&] {
                for (const Member::Result& result : member.results) keep_rim(result, step, region, none);
            });
        }
        const LayerAccess layers{
            [&](const plan::Read& what, const Expr& load, const Position& at) { return read(what, load, at.on_grid); },
            [&](int layer, const Position& at, ExprId value) { return store(layer, at.on_grid, value); }};
        phase(member, step, region, [&] { points_.run(member, clip(region, spans), time_at(step), layers); });
    }

    /// Work of a member's whose stores the next phase may read.
    void phase(const Member& member, ExprId step, const Box& region, const std::function<void()>& work) {
        out_.when(out_.has_cells(region), [&] {
            views_.clear();
            buffers_.close_block();
            for (const auto& [key, read] : member.reads) open(read.source, step);
            for (const Member::Result& result : member.results) {
                open({result.layer}, step);
                if (has_rim(result)) open(result.old.value(), step);
            }
            work();
        });
        if (out_.on_gpu) out_.put(Hint{Hint::Kind::MemoryBarrier});
    }

    bool has_rim(const Member::Result& result) const { return hexagons_.homes[result.layer].rim_steps != 0; }

    void open(Source source, ExprId step) { views_[{source.layer, source.age}] = buffers_.view(source, step); }
    const View& view_of(Source source) const { return views_.at({source.layer, source.age}); }

    Store store(int layer, const Cell& cell, ExprId value) {
        const View& view = view_of({layer});
        return Builder::store(view.buffer, {buffers_.index(view, cell)}, value);
    }

    ExprId read(const plan::Read& read, const Expr& load, const Cell& cell) {
        Cell fills = read.fills;
        Cell place;
        for (std::size_t axis = 0, next_fill = load.borders.size(); axis < cell.size(); ++axis) {
            place.push_back(out_.plus(cell[axis], read.offsets[axis]));
            if (fills[axis]) fills[axis] = load.args[next_fill++];
        }
        return apply_borders(out_, place, read.extents, read.borders, fills, [&](const Cell& inside) {
            return buffers_.load(view_of(read.source), load.type, inside);
        });
    }

    /// Puts what a cell does, and gives the stores of its results.
    Block compute_cell(const Member& member, ExprId step, const Cell& cell) {
        std::map<VarId, ExprId> indices;
        for (std::size_t axis = 0; axis < cell.size(); ++axis) {
            const Member::Span& span = member.spans[axis];
            if (span.var) indices[span.var] = cell[axis];
        }
        Block body = Rewriter(out_.kernel, [&](const Expr& node) {
            const auto found = node.op == Op::Load ? member.reads.find(plan::key_of(node)) : member.reads.end();
            return found == member.reads.end() ? ExprId{} : read(found->second, node, cell);
        })(plan::whole_body(member));
        body = with_fresh_locals(out_.kernel, at_step(step, std::move(indices))(std::move(body)));

        const std::size_t first_result = body.size() - member.results.size();
        out_.put_all({body.begin(), body.begin() + static_cast<std::ptrdiff_t>(first_result)});
        Block stores;
        for (std::size_t i = 0; i < member.results.size(); ++i) {
            const ExprId value = out_.let(member.name, as<Store>(body[first_result + i])->value);
            stores.emplace_back(store(member.results[i].layer, cell, value));
        }
        return stores;
    }

    void compute(std::size_t index, ExprId step, const Box& cells) {
        const Member& member = group_.members[index];
        const CellBody run = [&](const Cell& cell) { out_.put_all(compute_cell(member, step, cell)); };
        if (out_.on_gpu) return thread_loops(out_, cells, true, run);
        const BlockedBox box{cells, out_.plan.vectors[index], !hexagons_.members[index].in_place,
                             [&](const Cell& cell) { return compute_cell(member, step, cell); }};
        if (suits_blocks(out_, box)) return blocked_loops(out_, box);
        outer_loops(out_, cells, cells.size() - 1, [&](Cell cell) {
            cell.emplace_back();
            exact_row(
                out_, cells.back(), out_.plan.vectors[index].lanes,
                [&](ExprId x) {
                    cell.back() = x;
                    run(cell);
                },
                cells.size() == 1 ? RowEnds::Scalar : RowEnds::Masked);
        });
    }

    /// Carries over the cells of the region that lie outside the spans, unless the buffer has them already.
    void keep_rim(const Member::Result& result, ExprId step, const Box& region, const Box& spans) {
        const std::optional<int> rim_steps = hexagons_.homes[result.layer].rim_steps;
        if (!has_rim(result)) return;
        const Type type = group_.layers[result.layer].type;
        const CellBody keep = [&](const Cell& cell) {
            out_.put(store(result.layer, cell, buffers_.load(view_of(result.old.value()), type, cell)));
        };
        const auto is_computed = [&](const Cell& cell) {
            ExprId inside = out_.boolean(true);
            for (std::size_t axis = 0; axis < cell.size(); ++axis)
                inside = out_.both(inside, out_.holds(spans[axis], cell[axis]));
            return inside;
        };
        out_.when(rim_steps ? out_.less(step, out_.index(*rim_steps)) : out_.boolean(true), [&] {
            const Box cells = clip(region, box_of(result.layer));
            if (out_.on_gpu) {
                return thread_loops(out_, cells, false,
                                    [&](const Cell& cell) { out_.when(is_computed(cell), {}, [&] { keep(cell); }); });
            }
            const Extent row = cells.back();
            const Extent gap = clip({row}, {spans.back()}).front();
            outer_loops(out_, cells, cells.size() - 1, [&](Cell cell) {
                const ExprId has_gap = is_computed(cell);
                cell.emplace_back();
                const auto keep_row = [&](Extent columns) {
                    short_row(out_, columns, device_.cpu()->vector_bytes / byte_size(type), [&](ExprId x) {
                        cell.back() = x;
                        keep(cell);
                    });
                };
                keep_row({row.begin, out_.select(has_gap, out_.min(gap.begin, row.end), row.end)});
                out_.when(has_gap, [&] { keep_row({gap.end, row.end}); });
            });
        });
    }

    const device::Device& device_;
    const plan::Group& group_;
    const plan::Hexagons& hexagons_;
    const plan::HexagonShape shape_;
    KernelWriter out_;
    HexBuffers buffers_;
    Points points_;

    Cell grid_;
    ExprId first_time_;
    /// The launch's steps: the hexagons grow before the widest, and shrink from it on.
    ExprId first_step_;
    ExprId widest_step_;
    ExprId end_step_;
    Extent own_;
    Extent bulge_;
    std::map<std::pair<int, int>, View> views_;  ///< Of the member at hand, by layer and age.
};

}  // namespace

HostSteps lower_hexagons(prepare::Program& program, const plan::KernelPlan& plan, const device::Device& device,
                         Lowered& lowered) {
    return HexagonLowering(program, plan, device).lower(lowered);
}

}  // namespace tegula::lower
