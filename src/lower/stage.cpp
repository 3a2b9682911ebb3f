#include <algorithm>

#include "ir/fold.h"
#include "lower/accumulation.h"
#include "lower/blocks.h"
#include "lower/filter.h"
#include "lower/kernels.h"
#include "lower/loops.h"
#include "lower/maps.h"
#include "lower/nests.h"
#include "lower/recurrence.h"
#include "lower/reduction.h"
#include "lower/shared_terms.h"
#include "lower/staging.h"
#include "plan/counts.h"
#include "prepare/accesses.h"
#include "prepare/sums.h"

namespace tegula::lower {
namespace {

using namespace ir;
using prepare::Write;
using Use = BufferArgument::Use;

/// The loop that is all of a stage's body, if each of its turns stores along the last range. A CPU then takes a turn
/// for a whole tile at a time, and so walks along rows rather than down columns.
const For* scan_of(const Kernel& kernel, const prepare::Stage& stage) {
    const auto* loop = stage.body.size() == 1 ? as<For>(stage.body.front()) : nullptr;
    if (loop == nullptr || breaks_out(loop->body)) return nullptr;
    const auto is_size = [&](ExprId id) { return !kernel[id].var || kernel[kernel[id].var].role == Role::Input; };
    const auto runs_along_rows = [&](const Write& write) {
        return write.kind == Write::Kind::Disjoint &&
               std::ranges::all_of(prepare::stores_to(stage.body, write.var), [&](const Store* store) {
                   return kernel[store->subscripts.back()].var == stage.ranges.back().var;
               });
    };
    return std::ranges::all_of(all_exprs(kernel, {loop->range.begin, loop->range.end}), is_size) &&
                   std::ranges::all_of(stage.writes, runs_along_rows)
               ? loop
               : nullptr;
}

class StageLowering {
public:
    StageLowering(prepare::Program& program, const plan::KernelPlan& plan, const device::Device& device)
        : step_(*plan.first),
          stage_(plan.filter ? plan.filter->members.back().rest : std::get<prepare::Stage>(step_.node)),
          device_(device),
          out_(program, plan, device.gpu() != nullptr, stage_.name),
          kernel_(out_.kernel),
          copies_(out_, stage_),
          keeps_rim_(!plan::rim_extents(kernel_, stage_).empty()) {}

    HostSteps lower(Lowered& lowered) {
        for (const Write& write : stage_.writes) choose_buffer(write);
        if (!out_.plan.staging) place_workspaces();
        if (!out_.on_gpu) skip_clearing(out_, stage_);
        ExprId tasks = out_.index(1);
        if (stage_.ranges.empty()) {
            out_.on_gpu ? out_.put_all(stage_.body) : put_serial(out_, *device_.cpu(), stage_.body);
        } else {
            tasks = run_tiles();
        }
        HostSteps steps{out_.finish(tasks, lowered)};
        if (!reductions_.empty()) {
            KernelWriter joiner(out_.program, out_.plan, out_.on_gpu, stage_.name + " total");
            join_partials(joiner, reductions_, tasks);
            steps.emplace_back(joiner.finish(out_.index(1), lowered));
        }
        if (!out_.on_gpu) copies_.merge(tasks, device_.cpu()->vector_bytes, lowered, steps);
        for (const VarId var : temporaries_) steps.emplace_back(Release{var});
        return steps;
    }

private:
    bool has_rim(const Write& write) const { return keeps_rim_ && !write.in_place && !write.covers; }

    /// An array that dies here, and is read only where the stage writes `write`, can give up its memory for it.
    VarId find_donor(const Write& write) {
        if (out_.plan.filter) return {};
        const VarSet inputs = prepare::inputs_of(kernel_, stage_);
        if (write.in_place && inputs.contains(write.var)) return write.var;
        const prepare::Accesses accesses(kernel_, out_.program.intervals, stage_.ranges, stage_.body);
        for (const VarId var : inputs) {
            const bool fits = kernel_[var].role == Role::Mutable && kernel_[var].type == kernel_[write.var].type &&
                              kernel_[var].shape == kernel_[write.var].shape;
            if (fits && !step_.live_after.contains(var) && std::ranges::count(stage_.writes, var, &Write::var) == 0 &&
                accesses.may_share(var, write.var, write.kind == Write::Kind::Dense) && donors_.insert(var).second) {
                return var;
            }
        }
        return {};
    }

    void choose_buffer(const Write& write) {
        if (stage_.ranges.empty()) {
            out_.write_to(write.var, write.covers ? Use::Replace : Use::Update);
            out_.read_own_writes(write.var);
        } else if (write.kind == Write::Kind::Reduce) {
            reductions_.emplace_back(out_, stage_, write.var);
            temporaries_.push_back(reductions_.back().partials);
            may_repeat_ = false;
        } else if (copies_.has(write.var) && !out_.on_gpu) {
            may_repeat_ = false;
        } else if (write.covers) {
            // A window may reach cells that another block writes.
            const VarId donor = out_.plan.staging ? VarId{} : find_donor(write);
            may_repeat_ = may_repeat_ && !donor;
            out_.write_to(write.var, Use::Replace, donor);
        } else {
            may_repeat_ = may_repeat_ && write.kind == Write::Kind::Dense && !write.in_place;
            out_.write_to(write.var, write.in_place ? Use::Update : has_rim(write) ? Use::Replace : Use::Duplicate);
        }
    }

    void place_workspaces() {
        const plan::KernelPlan& plan = out_.plan;
        const std::int64_t threads = std::int64_t{plan.block_x} * plan.block_y;
        const ExprId thread = out_.dot({out_.task(), out_.thread_y(), out_.thread_x()},
                                       {out_.index(threads), out_.index(plan.block_x), out_.index(1)});
        for (const VarId array : plan::workspace_arrays(kernel_, stage_.body)) {
            Var workspace{kernel_[array].name, kernel_[array].type, kernel_[array].shape};
            workspace.shape.insert(workspace.shape.begin(), out_.index(plan.workers * threads));
            temporaries_.push_back(kernel_.add(std::move(workspace)));
            out_.keep_in_workspace(array, temporaries_.back(), out_.mul(thread, out_.product(kernel_[array].shape)));
        }
    }

    /// Tiles number a range's values from 0, or cover the whole array if the stage keeps its rim. Gives the tasks.
    ExprId run_tiles() {
        Cell grid;
        const Cell rim = plan::rim_extents(kernel_, stage_);
        for (std::size_t axis = 0; axis < stage_.ranges.size(); ++axis) {
            const Range& range = stage_.ranges[axis];
            grid.push_back(keeps_rim_ ? rim[axis] : out_.count(range));
            ranges_.push_back(
                {out_.argument("begin", range.begin), keeps_rim_ ? out_.argument("end", range.end) : ExprId{}});
        }
        const ExprId tiles = out_.tile_count(grid);
        if (out_.plan.workers == 0) {
            run_tile(out_.tile_box(out_.task(), grid));
            return tiles;
        }
        const ExprId tasks = out_.min(tiles, out_.index(out_.plan.workers));
        const ExprId workers = out_.setting("workers", tasks);
        const ExprId all = out_.setting("tiles", tiles);
        const auto first_tile = [&](ExprId task) { return out_.floor_div(out_.mul(task, all), workers); };
        copies_.clear();
        out_.loop("tile", {first_tile(out_.task()), first_tile(out_.plus(out_.task(), 1))}, 1,
                  [&](ExprId number) { run_tile(out_.tile_box(number, grid)); });
        copies_.hand_in();
        store_partials(out_, reductions_);
        return tasks;
    }

    void run_tile(Box box) {
        for (std::size_t axis = 0; axis < box.size() && !keeps_rim_; ++axis) {
            if (stage_.ranges[axis].step != 1) continue;
            box[axis] = {out_.add(box[axis].begin, ranges_[axis].begin), out_.add(box[axis].end, ranges_[axis].begin)};
        }
        if (out_.plan.staging) return run_staged(out_, stage_, box, [&](Block& body) { redirect(body, totals()); });
        if (out_.plan.filter) return run_rows(box);
        if (SharedTerms terms(out_, stage_); terms.any()) {
            return terms.run(box, [&](const Cell& cell, const Block& body) {
                cell_ = body;
                out_.put_all(compute(cell, {}));
            });
        }
        if (const For* scan = out_.on_gpu || !out_.plan.nests.empty() ? nullptr : scan_of(kernel_, stage_)) {
            cell_ = scan->body;
            return out_.put(For{scan->range, out_.capture([&] { run_rows(box); })});
        }
        if (!out_.on_gpu) return run_rows(box);
        thread_loops(out_, box, true, [&](const Cell& cell) {
            out_.when(
                is_computed(cell), [&] { out_.put_all(compute(cell, totals())); }, [&] { keep(cell); });
        });
    }

    ExprId is_computed(const Cell& cell) {
        ExprId result = out_.boolean(true);
        for (std::size_t axis = 0; axis < cell.size() && keeps_rim_; ++axis) {
            result = out_.both(result, out_.holds(ranges_[axis], cell[axis]));
        }
        return result;
    }

    void run_rows(const Box& box) {
        Box computed = box;
        for (std::size_t axis = 0; axis < box.size() && keeps_rim_; ++axis) {
            const auto clamp = [&](ExprId x, ExprId least) { return out_.min(out_.max(x, least), box[axis].end); };
            computed[axis].begin = out_.let("begin", clamp(ranges_[axis].begin, box[axis].begin));
            computed[axis].end = out_.let("end", clamp(ranges_[axis].end, computed[axis].begin));
        }
        if (out_.plan.filter) put_filter_tile(out_, *device_.cpu(), computed.back());
        const Extent columns = box.back();
        const int lanes = device_.cpu()->vector_bytes / 8;
        const auto keep_row = [&](const Cell& row, Extent kept, int kept_lanes) {
            short_row(out_, kept, kept_lanes, [&](ExprId x) { keep(with(row, x)); });
        };
        const CellBody keep_ends = [&](const Cell& row) {
            if (!keeps_rim_) return;
            keep_row(row, {columns.begin, computed.back().begin}, has_thin_rim() ? 1 : lanes);
            keep_row(row, {computed.back().end, columns.end}, has_thin_rim() ? 1 : lanes);
        };
        const plan::VectorShape shape = out_.plan.vectors.front();
        const BlockedBox blocks{computed, shape, may_repeat_, [&](const Cell& cell) { return compute(cell, totals()); },
                                keep_ends};
        if (shape.rows * shape.columns > 1 && suits_blocks(out_, blocks)) {
            blocked_loops(out_, blocks);
        } else {
            outer_loops(out_, computed, box.size() - 1, [&](const Cell& row) {
                compute_row(row, computed.back());
                keep_ends(row);
            });
        }
        if (!keeps_rim_ || box.size() == 1) return;
        outer_loops(out_, box, box.size() - 1,
                    [&](const Cell& row) { out_.when(is_computed(row), {}, [&] { keep_row(row, columns, lanes); }); });
    }

    static Cell with(Cell row, ExprId x) {
        row.push_back(x);
        return row;
    }

    void compute_row(const Cell& row, Extent columns) {
        const int lanes = out_.plan.vectors.front().lanes;
        std::map<VarId, VarId> sums = totals();
        for (const Reduction& reduction : lanes > 1 ? reductions_ : std::vector<Reduction>{}) {
            sums[reduction.target] =
                out_.variable("row", out_.constant(identity_of(reduction.update, kernel_[reduction.target].type)));
        }
        const RowBody cell = [&](ExprId x) { out_.put_all(compute(with(row, x), sums)); };
        if (lanes == 1 || !map_row(out_, columns, lanes, cell))
            exact_row(out_, columns, lanes, cell, may_repeat_ ? RowEnds::Overlapping : RowEnds::Masked);
        for (const Reduction& reduction : lanes > 1 ? reductions_ : std::vector<Reduction>{}) {
            const ExprId sum = out_.convert(kernel_[reduction.total].type, out_.read(sums.at(reduction.target)));
            out_.put(Builder::store(reduction.total, {}, sum, reduction.update));
        }
    }

    bool has_thin_rim() const {
        const Range& range = stage_.ranges.back();
        return plan::is_thin_rim(kernel_, range.begin, range.end, plan::rim_extents(kernel_, stage_).back());
    }

    std::map<VarId, VarId> totals() const {
        std::map<VarId, VarId> totals;
        for (const Reduction& reduction : reductions_) totals[reduction.target] = reduction.total;
        return totals;
    }

    Rewriter place_at(const Cell& cell) {
        std::map<VarId, ExprId> indices;
        for (std::size_t axis = 0; axis < cell.size(); ++axis) {
            const Range& range = stage_.ranges[axis];
            indices[range.var] = range.step == 1
                                     ? cell[axis]
                                     : out_.add(ranges_[axis].begin, out_.mul(cell[axis], out_.index(range.step)));
        }
        return substitution(kernel_, std::move(indices));
    }

    const Write* write_of(const Stmt& stmt) const {
        const auto* store = as<Store>(stmt);
        const auto found =
            store != nullptr ? std::ranges::find(stage_.writes, store->var, &Write::var) : stage_.writes.end();
        return found == stage_.writes.end() ? nullptr : &*found;
    }

    /// Points a body's reductions at running totals, and makes the stores atomic that other threads may meet.
    void redirect(Block& body, const std::map<VarId, VarId>& sums) {
        const bool alone = out_.plan.workers == 1 && out_.plan.block_x * out_.plan.block_y == 1;
        edit(body, [&](Stmt& stmt) {
            const Write* write = write_of(stmt);
            if (write == nullptr) return;
            Store& store = *as<Store>(stmt);
            if (write->kind == Write::Kind::Reduce) {
                store.var = sums.at(store.var);
                store.value = out_.convert(kernel_[store.var].type, store.value);
            } else if (copies_.has(store.var)) {
                copies_.redirect(store);
            } else if (!alone && (write->kind == Write::Kind::Accumulate || write->kind == Write::Kind::Scatter)) {
                store.manner = Store::Manner::Atomic;
            }
        });
    }

    /// Puts what a cell does but for its dense stores. It gives those, which may then go to memory that the cell reads.
    Block compute(const Cell& cell, const std::map<VarId, VarId>& sums) {
        Block stores;
        Block body = place_at(cell)(out_.plan.nests.empty() ? cell_ : with_vectors_within(out_, stage_));
        redirect(body, sums);
        for (Stmt& stmt : body) {
            const Write* write = write_of(stmt);
            if (write == nullptr || write->kind != Write::Kind::Dense) {
                out_.put(std::move(stmt));
                continue;
            }
            as<Store>(stmt)->value = out_.let(kernel_[write->var].name, as<Store>(stmt)->value);
            stores.push_back(std::move(stmt));
        }
        return stores;
    }

    void keep(const Cell& cell) {
        Rewriter place = place_at(cell);
        for (const Stmt& stmt : stage_.body) {
            const Write* write = write_of(stmt);
            if (write == nullptr || !has_rim(*write)) continue;
            Cell subscripts = as<Store>(stmt)->subscripts;
            for (ExprId& subscript : subscripts) subscript = place(subscript);
            out_.put(Builder::store(write->var, subscripts, out_.load(write->var, subscripts)));
        }
    }

    const prepare::Step& step_;
    const prepare::Stage& stage_;
    const device::Device& device_;
    KernelWriter out_;
    Kernel& kernel_;
    PrivateCopies copies_;
    Block cell_ = stage_.body;  ///< What the innermost loops do at each cell.
    bool keeps_rim_;
    bool may_repeat_ = true;  ///< A cell that runs twice does no harm.
    Box ranges_;
    std::vector<Reduction> reductions_;
    std::vector<VarId> temporaries_;
    VarSet donors_;
};

}  // namespace

HostSteps lower_stage(prepare::Program& program, const plan::KernelPlan& plan, const device::Device& device,
                      Lowered& lowered) {
    if (prepare::projects(std::get<prepare::Stage>(plan.first->node)))
        return lower_projections(program, plan, device, lowered);
    HostSteps steps = StageLowering(program, plan, device).lower(lowered);
    if (!plan.filter) return steps;
    steps.insert(steps.begin(), plan.filter->declares.begin(), plan.filter->declares.end());
    steps.insert(steps.end(), plan.filter->copies.begin(), plan.filter->copies.end());
    return steps;
}

}  // namespace tegula::lower
