// A stage with row or column totals: see plan/projections.h.

#include "plan/projections.h"

#include <algorithm>

#include "ir/fold.h"
#include "lower/kernels.h"
#include "lower/loops.h"

namespace tegula::lower {
namespace {

using namespace ir;
using prepare::Write;
using Use = BufferArgument::Use;

/// The totals that one task of the second kernel joins, on a CPU.
constexpr std::int64_t joined_by_task = 4096;

struct Total : plan::Projection {
    VarId partials;    ///< Its first axis counts the tiles that share a total, and the rest are the target's.
    ExprId part;       ///< This tile's place on that axis.
    ExprId all_parts;  ///< For the host.
};

ExprId identity(KernelWriter& out, const Total& total, Type type) {
    return out.constant(identity_of(total.update, type));
}

Rewriter place_at(Kernel& kernel, const std::vector<Range>& ranges, const Cell& cell) {
    std::map<VarId, ExprId> indices;
    for (std::size_t axis = 0; axis < cell.size(); ++axis) indices[ranges[axis].var] = cell[axis];
    return substitution(kernel, std::move(indices));
}

Cell subscripts_of(const Total& total, Rewriter place, ExprId part = {}) {
    Cell at;
    if (part) at.push_back(part);
    for (const ExprId subscript : total.subscripts) at.push_back(place(subscript));
    return at;
}

/// The kernel that runs the stage's cells.
class Sweep {
public:
    Sweep(prepare::Program& program, const plan::KernelPlan& plan, bool on_gpu)
        : stage_(std::get<prepare::Stage>(plan.first->node)),
          out_(program, plan, on_gpu, stage_.name),
          kernel_(out_.kernel),
          x_(stage_.ranges.size() - 1),
          y_(x_ - 1),
          shape_(plan.vectors.front()) {}

    std::vector<Total> totals;

    Launch write(Lowered& lowered) {
        Cell grid;
        Cell largest;
        for (const Range& range : stage_.ranges) {
            grid.push_back(out_.count(range));
            largest.push_back(most_cells(range));
        }
        box_ = out_.tile_box(out_.task(), grid);
        for (plan::Projection& projection : plan::projections_of(kernel_, stage_))
            add_total({std::move(projection)}, grid, largest);
        for (std::size_t axis = 0; axis <= x_; ++axis) {
            const ExprId begin = out_.argument("begin", stage_.ranges[axis].begin);
            box_[axis] = {out_.add(box_[axis].begin, begin), out_.add(box_[axis].end, begin)};
        }
        const VarSet inputs = prepare::inputs_of(kernel_, stage_);
        for (const Write& write : stage_.writes) {
            if (write.kind != Write::Kind::Dense) continue;
            const bool reuses = write.covers && write.in_place && inputs.contains(write.var);
            out_.write_to(write.var, write.covers ? Use::Replace : Use::Update, reuses ? write.var : VarId{});
        }
        out_.on_gpu ? run_patches() : run_rows();
        return out_.finish(out_.tile_count(grid), lowered);
    }

private:
    /// In a form that can be part of a shape.
    ExprId most_cells(const Range& range) {
        const auto is_size = [&](VarId var) { return kernel_[var].role == Role::Input && kernel_[var].shape.empty(); };
        const ExprId count = out_.count(range);
        return std::ranges::all_of(reads_of(kernel_, count), is_size)
                   ? count
                   : out_.index(out_.program.intervals.most_iterations(range));
    }

    void add_total(Total total, const Cell& grid, const Cell& largest) {
        ExprId most_parts = out_.index(1);
        for (std::size_t axis = 0; axis <= x_; ++axis) {
            if (!total.keeps[axis])
                most_parts = out_.mul(most_parts, out_.ceil_div(largest[axis], out_.index(out_.plan.tile[axis])));
        }
        Var partials{"partials", kernel_[total.target].type, kernel_[total.target].shape};
        partials.shape.insert(partials.shape.begin(), most_parts);
        total.partials = kernel_.add(std::move(partials));
        out_.write_to(total.partials, Use::Replace);
        total.part = out_.index(0);
        total.all_parts = out_.index(1);
        for (std::size_t axis = 0; axis <= x_; ++axis) {
            if (total.keeps[axis]) continue;
            const ExprId tiles = out_.ceil_div(grid[axis], out_.index(out_.plan.tile[axis]));
            const ExprId place = out_.floor_div(box_[axis].begin, out_.setting("tile", out_.plan.tile[axis]));
            total.part = out_.let("part", out_.add(out_.mul(total.part, out_.setting("tiles", tiles)), place));
            total.all_parts = out_.mul(total.all_parts, tiles);
        }
        totals.push_back(std::move(total));
    }

    Store to_partials(const Total& total, const Cell& cell, ExprId value, Update update) {
        return Builder::store(total.partials, subscripts_of(total, place_at(kernel_, stage_.ranges, cell), total.part),
                              value, update);
    }

    /// Puts what a cell does, with each total's updates sent where its Store in `sums` goes. Gives the dense stores,
    /// which may go to memory that the cell reads.
    Block compute(const Cell& cell, const std::vector<Store>& sums) {
        Block body = with_fresh_locals(kernel_, place_at(kernel_, stage_.ranges, cell)(stage_.body));
        edit(body, [&](Stmt& stmt) {
            const auto* store = as<Store>(stmt);
            const auto total = std::ranges::find(totals, store != nullptr ? store->var : VarId{}, &Total::target);
            if (total == totals.end()) return;
            const Store& sum = sums[total - totals.begin()];
            stmt = Builder::store(sum.var, sum.subscripts, store->value, store->update);
        });
        Block stores;
        for (Stmt& stmt : body) {
            auto* store = as<Store>(stmt);
            if (store == nullptr || std::ranges::count(stage_.writes, store->var, &Write::var) == 0) {
                out_.put(std::move(stmt));
                continue;
            }
            store->value = out_.let(kernel_[store->var].name, store->value);
            stores.push_back(std::move(stmt));
        }
        return stores;
    }

    static Cell with(Cell outer, ExprId y, ExprId x) {
        outer.insert(outer.end(), {y, x});
        return outer;
    }

    void run_rows() {
        for (const Total& total : totals) {
            Box kept = box_;
            for (std::size_t axis = 0; axis <= x_; ++axis) {
                if (!total.keeps[axis]) kept[axis] = {out_.index(0), out_.index(1)};
            }
            outer_loops(out_, kept, kept.size(), [&](const Cell& cell) {
                out_.put(to_partials(total, cell, identity(out_, total, kernel_[total.target].type), Update::Set));
            });
        }
        const Extent rows = box_[y_];
        const ExprId rest =
            out_.let("rest", out_.add(rows.begin, out_.round_down(out_.sub(rows.end, rows.begin), shape_.rows)));
        outer_loops(out_, box_, y_, [&](const Cell& outer) {
            out_.loop("y", {rows.begin, rest}, shape_.rows, [&](ExprId y) { run_rows(outer, y, shape_.rows); });
            if (shape_.rows > 1) out_.loop("y", {rest, rows.end}, 1, [&](ExprId y) { run_rows(outer, y, 1); });
        });
    }

    /// A row's total lasts for the loop along it, and a column's for one turn.
    void run_rows(const Cell& outer, ExprId y, int rows) {
        std::vector<std::vector<Store>> sums(rows, std::vector<Store>(totals.size()));
        const auto each_sum = [&](bool of_columns, const std::function<void(const Total&, Store&, int)>& visit) {
            for (std::size_t i = 0; i < totals.size(); ++i) {
                for (int row = 0; row < rows && totals[i].keeps[x_] == of_columns; ++row) {
                    if (row > 0 && of_columns && !totals[i].keeps[y_]) {
                        sums[row][i] = sums[0][i];
                    } else {
                        visit(totals[i], sums[row][i], row);
                    }
                }
            }
        };
        const auto start = [&](const Total& total, Store& sum, int) {
            sum.var = out_.variable("total", identity(out_, total, kernel_[total.target].type));
        };
        const auto finish = [&](bool of_columns, ExprId x) {
            each_sum(of_columns, [&](const Total& total, Store& sum, int row) {
                out_.put(to_partials(total, with(outer, out_.plus(y, row), x), out_.read(sum.var), total.update));
            });
        };
        each_sum(false, start);
        exact_row(out_, box_[x_], shape_.lanes, [&](ExprId x) {
            each_sum(true, start);
            Block stores;
            for (int row = 0; row < rows; ++row)
                std::ranges::move(compute(with(outer, out_.plus(y, row), x), sums[row]), std::back_inserter(stores));
            out_.put_all(std::move(stores));
            finish(true, x);
        });
        finish(false, box_[x_].begin);
    }

    void unrolled(std::int64_t count, const std::function<void(ExprId)>& body) {
        if (count == 1) return body(out_.index(0));
        const VarId turn = out_.counter("i");
        out_.put(For{.range = {turn, out_.index(0), out_.index(count)},
                     .body = out_.capture([&] { body(out_.read(turn)); }),
                     .unrolled = true});
    }

    int own_rows(const Total& total) const { return total.keeps[y_] ? shape_.rows : 1; }
    int own_columns(const Total& total) const { return total.keeps[x_] ? shape_.columns : 1; }
    ExprId own_place(const Total& total, ExprId row, ExprId column) {
        return out_.dot({row, column},
                        {out_.index(total.keeps[y_] ? own_columns(total) : 0), out_.index(total.keeps[x_] ? 1 : 0)});
    }

    /// A thread keeps the totals of its patch, whose cells lie a block apart so that a warp's loads are consecutive.
    /// The tile is one patch long on each axis that a total keeps.
    void run_patches() {
        std::vector<VarId> own;
        for (const Total& total : totals) {
            const Type type = kernel_[total.target].type;
            const int count = own_rows(total) * own_columns(total);
            own.push_back(out_.private_array("totals", type, count));
            unrolled(count, [&](ExprId i) { out_.put(Builder::store(own.back(), {i}, identity(out_, total, type))); });
        }
        const std::int64_t height = std::int64_t{shape_.rows} * out_.plan.block_y;
        const std::int64_t width = std::int64_t{shape_.columns} * out_.plan.block_x;
        outer_loops(out_, box_, y_, [&](const Cell& outer) {
            out_.loop("y", box_[y_], height, [&](ExprId y) {
                out_.loop("x", box_[x_], width, [&](ExprId x) {
                    const ExprId whole = out_.both(out_.less(out_.plus(y, height - 1), box_[y_].end),
                                                   out_.less(out_.plus(x, width - 1), box_[x_].end));
                    out_.when(
                        whole, [&] { run_patch(outer, y, x, own, true); }, [&] { run_patch(outer, y, x, own, false); });
                });
            });
        });
        out_.set_scratch_bytes(out_.plan.layout.bytes);
        for (std::size_t i = 0; i < totals.size(); ++i) join_threads(totals[i], own[i]);
    }

    ExprId down(ExprId row) { return out_.add(out_.mul(row, out_.index(out_.plan.block_y)), out_.thread_y()); }
    ExprId across(ExprId column) { return out_.add(out_.mul(column, out_.index(out_.plan.block_x)), out_.thread_x()); }
    ExprId in_box(ExprId y, ExprId x) { return out_.both(out_.less(y, box_[y_].end), out_.less(x, box_[x_].end)); }

    void run_patch(const Cell& outer, ExprId top, ExprId left, const std::vector<VarId>& own, bool whole) {
        unrolled(shape_.rows, [&](ExprId row) {
            unrolled(shape_.columns, [&](ExprId column) {
                const ExprId y = out_.add(top, down(row));
                const ExprId x = out_.add(left, across(column));
                std::vector<Store> sums;
                for (std::size_t i = 0; i < totals.size(); ++i)
                    sums.push_back({own[i], {own_place(totals[i], row, column)}});
                out_.when(whole ? out_.boolean(true) : in_box(y, x),
                          [&] { out_.put_all(compute(with(outer, y, x), sums)); });
            });
        });
    }

    /// Threads that share a total leave their parts side by side in shared memory, at an odd pitch, for one to join.
    void join_threads(const Total& total, VarId own) {
        const plan::KernelPlan& plan = out_.plan;
        const Type type = kernel_[total.target].type;
        const std::int64_t width = total.keeps[x_] ? shape_.columns * plan.block_x : 1;
        const std::int64_t slots = (total.keeps[y_] ? shape_.rows * plan.block_y : 1) * width;
        const std::int64_t along = total.keeps[x_] ? 1 : plan.block_x;
        const std::int64_t sharers = (total.keeps[y_] ? 1 : plan.block_y) * along;
        const ExprId zero = out_.index(0);
        const ExprId pitch = out_.index(sharers | 1);
        const VarId shared = out_.scratch("totals", type, zero);
        const ExprId sharer = out_.add(total.keeps[y_] ? zero : out_.mul(out_.thread_y(), out_.index(along)),
                                       total.keeps[x_] ? zero : out_.thread_x());
        unrolled(own_rows(total), [&](ExprId row) {
            unrolled(own_columns(total), [&](ExprId column) {
                const ExprId slot = out_.add(total.keeps[y_] ? out_.mul(down(row), out_.index(width)) : zero,
                                             total.keeps[x_] ? across(column) : zero);
                out_.put(Builder::store(shared, {out_.add(out_.mul(slot, pitch), sharer)},
                                        out_.load(own, {own_place(total, row, column)})));
            });
        });
        out_.barrier();
        out_.loop("turn", {zero, out_.index(slots)}, std::int64_t{plan.block_x} * plan.block_y, [&](ExprId turn) {
            const ExprId slot = out_.add(turn, out_.thread());
            const ExprId row = out_.floor_div(slot, out_.index(width));
            Cell cell;
            for (const Extent& extent : box_) cell.push_back(extent.begin);
            cell[y_] = out_.add(cell[y_], row);
            cell[x_] = out_.add(cell[x_], out_.sub(slot, out_.mul(row, out_.index(width))));
            out_.when(out_.both(out_.less(slot, out_.index(slots)), in_box(cell[y_], cell[x_])), [&] {
                const VarId sum = out_.variable("total", identity(out_, total, type));
                out_.loop("i", {zero, out_.index(sharers)}, 1, [&](ExprId i) {
                    out_.put(
                        Builder::store(sum, {}, out_.load(shared, {out_.add(out_.mul(slot, pitch), i)}), total.update));
                });
                out_.put(to_partials(total, cell, out_.read(sum), Update::Set));
            });
        });
        out_.barrier();
    }

    const prepare::Stage& stage_;
    KernelWriter out_;
    Kernel& kernel_;
    std::size_t x_;
    std::size_t y_;
    plan::VectorShape shape_;
    Box box_;
};

/// The second kernel. On a GPU, the threads of each column of a block share the parts of one total.
Launch join_parts(prepare::Program& program, plan::KernelPlan plan, bool on_gpu, const Total& total, Lowered& lowered) {
    const auto& stage = std::get<prepare::Stage>(plan.first->node);
    std::vector<Range> kept;
    double most = 1;
    for (std::size_t axis = 0; axis < stage.ranges.size(); ++axis) {
        if (!total.keeps[axis]) continue;
        kept.push_back(stage.ranges[axis]);
        most *= static_cast<double>(program.intervals.estimate.most_iterations(kept.back()));
    }
    const int threads = plan.block_x * plan.block_y;
    plan.block_x = std::min(threads, most < 32 ? 1 : 32);
    plan.block_y = threads / plan.block_x;
    KernelWriter out(program, plan, on_gpu, stage.name + " total");
    const bool fresh = stage.fresh.contains(total.target);
    out.write_to(total.target, fresh ? Use::Replace : Use::Update);
    ExprId cells = out.index(1);
    for (Range& range : kept) {
        cells = out.mul(cells, out.count(range));
        range = {range.var, out.argument("begin", range.begin), out.argument("end", range.end)};
    }
    const ExprId count = out.setting("count", cells);
    const ExprId parts = out.setting("parts", total.all_parts);
    const Type type = out.kernel[total.target].type;
    const Type wide = !on_gpu && type == Type::F32 && total.update == Update::Add ? Type::F64 : type;
    const auto place = [&](ExprId number) {
        return substitution(out.kernel, plan::indices_at(out.kernel, kept, number));
    };
    const auto join = [&](ExprId number) {
        const VarId sum = out.variable("total", identity(out, total, wide));
        out.loop("turn", {out.index(0), parts}, plan.block_y, [&](ExprId turn) {
            const ExprId part = out.add(turn, out.thread_y());
            out.when(on_gpu ? out.both(out.less(number, count), out.less(part, parts)) : out.boolean(true), [&] {
                const ExprId value = out.load(total.partials, subscripts_of(total, place(number), part));
                out.put(Builder::store(sum, {}, out.convert(wide, value), total.update));
            });
        });
        if (plan.block_y > 1) {
            const VarId shared = out.scratch("totals", type, out.index(0));
            out.set_scratch_bytes(std::int64_t{threads} * byte_size(type));
            out.put(Builder::store(shared, {out.thread()}, out.read(sum)));
            out.barrier();
            out.when(out.less(out.thread_y(), out.index(1)), [&] {
                out.loop("i", {out.index(plan.block_x), out.index(threads)}, plan.block_x, [&](ExprId i) {
                    out.put(Builder::store(sum, {}, out.load(shared, {out.add(i, out.thread_x())}), total.update));
                });
            });
        }
        out.when(out.both(out.less(number, count), out.less(out.thread_y(), out.index(1))), [&] {
            out.put(Builder::store(total.target, subscripts_of(total, place(number)), out.convert(type, out.read(sum)),
                                   fresh ? Update::Set : total.update));
        });
    };
    const ExprId share = out.index(on_gpu ? plan.block_x : joined_by_task);
    const ExprId first = out.mul(out.task(), share);
    if (on_gpu) {
        join(out.add(first, out.thread_x()));
    } else {
        out.loop("i", {first, out.min(out.add(first, share), count)}, 1, join);
    }
    return out.finish(out.ceil_div(cells, share), lowered);
}

}  // namespace

HostSteps lower_projections(prepare::Program& program, const plan::KernelPlan& plan, const device::Device& device,
                            Lowered& lowered) {
    Sweep sweep(program, plan, device.gpu() != nullptr);
    HostSteps steps{sweep.write(lowered)};
    for (const Total& total : sweep.totals) {
        steps.emplace_back(join_parts(program, plan, device.gpu() != nullptr, total, lowered));
        steps.emplace_back(Release{total.partials});
    }
    return steps;
}

}  // namespace tegula::lower
