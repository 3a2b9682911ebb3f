#include "lower/points.h"

#include <algorithm>
#include <bit>

#include "plan/arithmetic.h"

namespace tegula::lower {
namespace {

using namespace ir;
using plan::Member;
using Use = BufferArgument::Use;

/// More bins than this for each point would mostly be empty.
constexpr std::int64_t bins_per_point = 4;
/// On a GPU each bin's thread looks at every point.
constexpr std::int64_t most_bins_on_gpu = 4096;
constexpr std::int64_t most_bins_on_cpu = 1 << 18;
/// Enough points, on a CPU, to be worth waking a thread.
constexpr std::int64_t points_per_task = 2048;

/// Shares the numbers below `count` among a kernel's tasks and threads, and gives how many tasks that takes.
ExprId share_out(KernelWriter& out, ExprId count, const std::function<void(Extent)>& body) {
    const std::int64_t per_task = out.on_gpu ? std::int64_t{out.plan.block_x} * out.plan.block_y : points_per_task;
    const ExprId first = out.let("first", out.add(out.mul(out.task(), out.index(per_task)), out.thread()));
    body({first, out.min(out.plus(first, out.on_gpu ? 1 : per_task), out.argument("count", count))});
    return out.ceil_div(count, out.index(per_task));
}

/// The group's own launches account for the time of these small ones.
Launch finish_aside(KernelWriter& out, ExprId tasks, Lowered& lowered) {
    Launch launch = out.finish(tasks, lowered);
    launch.predicted_seconds = 0;
    return launch;
}

void update_in_place(KernelWriter& out, VarId var) {
    out.write_to(var, Use::Update);
    out.read_own_writes(var);
}

/// Puts the statements that find a point's cell, and gives that.
Cell locate(KernelWriter& out, const plan::Points& points, std::map<VarId, ExprId> values) {
    Block block = points.locate;
    block.emplace_back(Builder::store({}, points.cell, out.index(0)));
    block = with_fresh_locals(out.kernel, substitution(out.kernel, std::move(values))(std::move(block)));
    Cell cell = as<Store>(block.back())->subscripts;
    block.pop_back();
    out.put_all(std::move(block));
    for (ExprId& position : cell) position = out.let("cell", position);
    return cell;
}

/// Sorts by counting, on one thread. Each bin fills from its end, which so becomes its start.
void sort_in_turn(KernelWriter& out, VarId order, ExprId bins, ExprId count, const std::function<ExprId(ExprId)>& bin) {
    const auto add_to = [&](ExprId at, ExprId more) { out.put(Builder::store(order, {at}, more, Update::Add)); };
    const ExprId zero = out.index(0);
    out.loop("bin", {zero, out.plus(bins, 1)}, 1, [&](ExprId at) { out.put(Builder::store(order, {at}, zero)); });
    out.loop("point", {zero, count}, 1, [&](ExprId point) { add_to(bin(point), out.index(1)); });
    out.loop("bin", {zero, bins}, 1, [&](ExprId at) { add_to(out.plus(at, 1), out.load(order, {at})); });
    out.loop("point", {out.plus(count, -1), out.index(-1)}, -1, [&](ExprId point) {
        add_to(bin(point), out.index(-1));
        out.put(Builder::store(order, {out.add(out.plus(bins, 1), out.load(order, {bin(point)}))}, point));
    });
}

/// Sorts with a thread for each bin, which counts the points of the bins before it and then picks out its own.
ExprId sort_at_once(KernelWriter& out, VarId order, ExprId bins, ExprId count, ExprId total,
                    const std::function<ExprId(ExprId)>& bin) {
    const Extent points{out.index(0), count};
    return share_out(out, out.plus(total, 1), [&](Extent own) {
        out.when(out.binary(Op::Le, own.begin, bins), [&] {
            const VarId next = out.variable("next", out.index(0));
            const auto advance = [&] { out.put(Builder::store(next, {}, out.index(1), Update::Add)); };
            out.loop("point", points, 1, [&](ExprId point) { out.when(out.less(bin(point), own.begin), advance); });
            out.put(Builder::store(order, {own.begin}, out.read(next)));
            out.loop("point", points, 1, [&](ExprId point) {
                out.when(out.binary(Op::Eq, bin(point), own.begin), [&] {
                    out.put(Builder::store(order, {out.add(out.plus(bins, 1), out.read(next))}, point));
                    advance();
                });
            });
        });
    });
}

}  // namespace

Points::Points(KernelWriter& out, std::int64_t steps_held)
    : out_(out), group_(*out.plan.group), steps_held_(steps_held) {
    VarSet records;
    for (const Member& member : group_.members) {
        if (member.kind == Member::Kind::Snapshot) records.merge(plan::records_of(member.body));
        if (member.kind == Member::Kind::Tap) {
            const VarId taps = member.points.taps;
            rings_[taps] =
                out.kernel.add(Var{"taps", out.kernel[taps].type, {out.index(steps_held), member.points.count}});
            out.write_to(rings_[taps], Use::Update);
        }
        if (member.has_points() && plan::is_binned(out.kernel, member.points)) bins_[&member] = choose_bins(member);
    }
    for (const VarId record : records) update_in_place(out, record);
    if (!rings_.empty()) held_ = out.setting("held", steps_held);
}

Points::Bins Points::choose_bins(const Member& member) {
    const plan::KernelPlan& plan = out_.plan;
    const std::int64_t count =
        known_value(out_.kernel, out_.program.call.arguments, member.points.count).value().as_int();
    const std::int64_t most = std::min(out_.on_gpu ? most_bins_on_gpu : most_bins_on_cpu, bins_per_point * count + 1);
    Bins bins;
    plan::Extents counts;
    std::int64_t total = 1;
    for (std::size_t axis = 0; axis < std::min<std::size_t>(2, group_.rank()); ++axis) {
        const std::int64_t box = axis == 0 && plan.layout.marches ? plan.layout.rows_per_round : plan.tile[axis];
        const std::int64_t extent = std::clamp<std::int64_t>(axis == 0 ? box : box / 4, 1, group_.grid[axis]);
        bins.shifts.push_back(static_cast<int>(std::bit_width(static_cast<std::uint64_t>(extent))) - 1);
        counts.push_back(plan::ceil_div(group_.grid[axis], std::int64_t{1} << bins.shifts.back()));
        total *= counts.back();
    }
    while (total > most) {
        const auto axis = std::ranges::max_element(counts) - counts.begin();
        ++bins.shifts[axis];
        total = total / counts[axis] * plan::ceil_div(counts[axis], 2);
        counts[axis] = plan::ceil_div(counts[axis], 2);
    }
    for (std::size_t axis = 0; axis < counts.size(); ++axis)
        bins.counts.push_back(out_.ceil_div(group_.sizes[axis], out_.index(std::int64_t{1} << bins.shifts[axis])));
    bins.total = out_.product(bins.counts);
    const ExprId columns = out_.index(std::ssize(group_.grid) + 1);
    bins.places = out_.kernel.add(Var{"places", Type::I64, {member.points.count, columns}});
    bins.order = out_.kernel.add(Var{"order", Type::I64, {out_.plus(out_.add(member.points.count, bins.total), 1)}});
    for (const int shift : bins.shifts) bins.shift_settings.push_back(out_.setting("shift", shift));
    if (bins.counts.size() > 1) bins.across = out_.setting("across", bins.counts[1]);
    bins.numbers_start = out_.setting("bins", out_.plus(bins.total, 1));
    return bins;
}

Launch Points::locate_all(const Member& member, const Bins& bins, Lowered& lowered) {
    KernelWriter out(out_.program, out_.plan, out_.on_gpu, member.name + " places");
    out.write_to(bins.places, Use::Replace);
    const ExprId tasks = share_out(out, member.points.count, [&](Extent numbers) {
        out.loop("point", numbers, 1, [&](ExprId number) {
            Cell row = locate(out, member.points, {{member.points.number, number}});
            ExprId bin = out.binary(Op::Shr, row[0], out.setting("shift", bins.shifts[0]));
            if (bins.shifts.size() > 1) {
                bin = out.add(out.mul(bin, out.setting("across", bins.counts[1])),
                              out.binary(Op::Shr, row[1], out.setting("shift", bins.shifts[1])));
            }
            row.push_back(bin);
            for (int i = 0; i < std::ssize(row); ++i)
                out.put(Builder::store(bins.places, {number, out.index(i)}, row[i]));
        });
    });
    return finish_aside(out, tasks, lowered);
}

Launch Points::sort(const Member& member, const Bins& bins, Lowered& lowered) {
    KernelWriter out(out_.program, out_.plan, out_.on_gpu, "sort");
    out.write_to(bins.order, Use::Replace);
    out.read_own_writes(bins.order);
    const ExprId total = out.setting("bins", bins.total);
    const ExprId count = out.setting("count", member.points.count);
    const auto bin = [&](ExprId point) { return out.load(bins.places, {point, out.index(std::ssize(group_.grid))}); };
    if (out.on_gpu) return finish_aside(out, sort_at_once(out, bins.order, total, count, bins.total, bin), lowered);
    sort_in_turn(out, bins.order, total, count, bin);
    return finish_aside(out, out.index(1), lowered);
}

HostSteps Points::before(Lowered& lowered) {
    HostSteps steps;
    for (const auto& [member, bins] : bins_) {
        steps.emplace_back(locate_all(*member, bins, lowered));
        steps.emplace_back(sort(*member, bins, lowered));
    }
    return steps;
}

HostSteps Points::after() const {
    HostSteps steps;
    for (const auto& [member, bins] : bins_) steps.insert(steps.end(), {Release{bins.places}, Release{bins.order}});
    for (const auto& [taps, ring] : rings_) steps.emplace_back(Release{ring});
    return steps;
}

HostSteps Points::replay(ExprId first, ExprId count, Lowered& lowered) {
    HostSteps steps;
    for (const plan::Replay& replay : group_.replays) {
        KernelWriter out(out_.program, out_.plan, out_.on_gpu, replay.name + " replayed");
        for (const VarId record : plan::records_of(replay.body)) update_in_place(out, record);
        const Range& time = group_.loop->range;
        const ExprId held = out.setting("held", steps_held_);
        const auto run_cell = [&](ExprId step, ExprId cell) {
            std::map<VarId, ExprId> indices = plan::indices_at(out.kernel, replay.ranges, cell);
            indices[time.var] = out.add(out.argument("begin", time.begin), out.mul(step, out.index(time.step)));
            const Block body = Rewriter(out.kernel, [&](const Expr& node) {
                if (!rings_.contains(node.var)) return ExprId{};
                return out.load(rings_.at(node.var), {out.binary(Op::Mod, step, held), node.args[0]});
            })(Block{If{replay.guard, replay.body}});
            out.put_all(substitution(out.kernel, std::move(indices))(body));
        };
        Cell counts;
        for (const Range& range : replay.ranges) counts.push_back(out.count(range));
        const Extent replayed{out.setting("from", first), out.setting("to", out.add(first, count))};
        const ExprId tasks = share_out(out, out.product(counts), [&](Extent cells) {
            out.loop("step", replayed, 1,
                     [&](ExprId step) { out.loop("cell", cells, 1, [&](ExprId cell) { run_cell(step, cell); }); });
        });
        steps.emplace_back(finish_aside(out, tasks, lowered));
    }
    return steps;
}

void Points::each_number(const Member& member, Extent numbers, const std::function<void(ExprId)>& body) {
    numbers = {out_.let("from", numbers.begin), out_.let("to", numbers.end)};
    if (!out_.on_gpu || member.kind != Member::Kind::Tap) return out_.loop("point", numbers, 1, body);
    out_.loop("turn", numbers, std::int64_t{out_.plan.block_x} * out_.plan.block_y, [&](ExprId turn) {
        const ExprId own = out_.let("point", out_.add(turn, out_.thread()));
        out_.when(out_.less(own, numbers.end), [&] { body(own); });
    });
}

void Points::candidates(const Member& member, const Box& cells, ExprId time, const Visit& visit) {
    const plan::Points& points = member.points;
    if (!bins_.contains(&member)) {
        return each_number(member, {out_.index(0), out_.argument("points", points.count)}, [&](ExprId number) {
            visit(number, locate(out_, points, {{points.number, number}, {group_.loop->range.var, time}}));
        });
    }
    const Bins& bins = bins_.at(&member);
    const auto bins_on = [&](std::size_t axis) {
        const auto bin = [&](ExprId at) { return out_.binary(Op::Shr, at, bins.shift_settings[axis]); };
        return Extent{bin(cells[axis].begin), out_.plus(bin(out_.plus(cells[axis].end, -1)), 1)};
    };
    const auto visit_bins = [&](ExprId first, Extent run) {
        const auto start = [&](ExprId bin) { return out_.load(bins.order, {out_.add(first, bin)}); };
        each_number(member, {start(run.begin), start(run.end)}, [&](ExprId rank) {
            const ExprId number = out_.let("point", out_.load(bins.order, {out_.add(bins.numbers_start, rank)}));
            Cell cell;
            for (int axis = 0; axis < std::ssize(cells); ++axis)
                cell.push_back(out_.let("cell", out_.load(bins.places, {number, out_.index(axis)})));
            visit(number, cell);
        });
    };
    if (!bins.across) return visit_bins(out_.index(0), bins_on(0));
    out_.loop("bin", bins_on(0), 1, [&](ExprId row) { visit_bins(out_.mul(row, bins.across), bins_on(1)); });
}

void Points::run_point(const Member& member, ExprId number, const Position& position, ExprId time,
                       const LayerAccess& layers) {
    const Range& loop = group_.loop->range;
    Block body = Rewriter(out_.kernel, [&](const Expr& node) {
        const auto found = node.op == Op::Load ? member.reads.find(plan::key_of(node)) : member.reads.end();
        return found == member.reads.end() ? ExprId{} : layers.read(found->second, node, position);
    })(member.body);
    edit(body, [&](Stmt& stmt) {
        auto* store = as<Store>(stmt);
        if (store != nullptr && rings_.contains(store->var)) {
            const ExprId step =
                out_.floor_div(out_.sub(time, out_.argument("begin", loop.begin)), out_.index(loop.step));
            *store = Builder::store(rings_.at(store->var), {out_.binary(Op::Mod, step, held_), number}, store->value);
        } else if (store != nullptr && !store->var) {
            const Update update = store->update;
            const Member::Result& result = member.results[integer_of(out_.kernel, store->subscripts[0]).value()];
            *store = layers.store(result.layer, position, store->value);
            store->update = update;
        }
    });
    out_.put_all(with_fresh_locals(
        out_.kernel, substitution(out_.kernel, {{member.points.number, number}, {loop.var, time}})(std::move(body))));
}

void Points::run_period(const Member& member, const Box& cells, const Cell& shifts, ExprId time,
                        const LayerAccess& layers) {
    const std::size_t axis = shifts.size();
    const auto narrow = [&](ExprId shift) {
        Box part = cells;
        part[axis] = {out_.let("from", out_.max(out_.sub(cells[axis].begin, shift), out_.index(0))),
                      out_.let("to", out_.min(out_.sub(cells[axis].end, shift), member.spans[axis].end))};
        Cell more = shifts;
        more.push_back(shift);
        run_period(member, part, more, time, layers);
    };
    if (axis < cells.size()) {
        if (!group_.periodic[axis]) return narrow(out_.index(0));
        const ExprId period = member.spans[axis].end;
        return out_.loop("period", {out_.floor_div(cells[axis].begin, period), out_.ceil_div(cells[axis].end, period)},
                         1, [&](ExprId number) { narrow(out_.let("shift", out_.mul(number, period))); });
    }
    const Visit visit = [&](ExprId number, const Cell& cell) {
        Position position{cell, cell};
        ExprId is_own = out_.boolean(true);
        ExprId mixed = out_.index(0);
        for (std::size_t i = 0; i < cell.size(); ++i) {
            position.in_tile[i] = out_.add(cell[i], shifts[i]);
            is_own = out_.both(is_own, out_.holds(cells[i], cell[i]));
            mixed = out_.add(out_.mul(mixed, out_.index(out_.plan.block_x + 1)), cell[i]);
        }
        // One thread takes all the points of a cell, so they need no atomics.
        if (out_.on_gpu && member.kind == Member::Kind::Injection) {
            const ExprId threads = out_.index(std::int64_t{out_.plan.block_x} * out_.plan.block_y);
            is_own = out_.both(is_own, out_.binary(Op::Eq, out_.binary(Op::Mod, mixed, threads), out_.thread()));
        }
        out_.when(is_own, [&] { run_point(member, number, position, time, layers); });
    };
    out_.when(out_.has_cells(cells), [&] { candidates(member, cells, time, visit); });
}

void Points::run(const Member& member, const Box& cells, ExprId time, const LayerAccess& layers) {
    out_.when(substitution(out_.kernel, {{group_.loop->range.var, time}})(member.points.guard),
              [&] { run_period(member, cells, {}, time, layers); });
}

}  // namespace tegula::lower
