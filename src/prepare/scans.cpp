#include <algorithm>

#include "prepare/accesses.h"
#include "prepare/passes.h"

namespace tegula::prepare {
namespace {

using namespace ir;

/// A shorter loop of constant count could be unrolled. Its stores would then sink to the end of the cell, past the
/// loads that must see them.
constexpr std::int64_t shortest_fixed_scan = 601;

/// The Store with which a stage ends, if that is all that it does outside its cells.
const Store* only_store(const Each& each) {
    const auto* store = each.body.empty() ? nullptr : as<Store>(each.body.back());
    const Block rest(each.body.begin(), each.body.end() - (store != nullptr ? 1 : 0));
    const bool is_alone = std::ranges::includes(locals_of(rest), writes_of(rest));
    return store != nullptr && is_alone && !store->subscripts.empty() && !locals_of(rest).contains(store->var)
               ? store
               : nullptr;
}

/// The loop's stages as the work of one cell, if each sets a slice that the loop's counter picks, over the same ranges.
std::optional<Each> as_one_stage(Kernel& kernel, const For& loop) {
    if (loop.body.empty() || as<Each>(loop.body.front()) == nullptr) return std::nullopt;
    Each joined{as<Each>(loop.body.front())->ranges, {}, as<Each>(loop.body.front())->place};
    for (const Stmt& stmt : loop.body) {
        const auto* each = as<Each>(stmt);
        const Store* store = each != nullptr ? only_store(*each) : nullptr;
        if (store == nullptr || each->ranges.size() != joined.ranges.size() ||
            std::ranges::none_of(store->subscripts,
                                 [&](ExprId at) { return reads_of(kernel, at).contains(loop.range.var); })) {
            return std::nullopt;
        }
        std::map<VarId, ExprId> indices;
        for (std::size_t axis = 0; axis < joined.ranges.size(); ++axis) {
            const Range& own = each->ranges[axis];
            const Range& first = joined.ranges[axis];
            if (own.begin != first.begin || own.end != first.end || own.step != first.step) return std::nullopt;
            indices[own.var] = Builder(kernel).read(first.var);
        }
        std::ranges::move(substitution(kernel, std::move(indices))(each->body), std::back_inserter(joined.body));
    }
    return joined;
}

/// Whether every access to the array has each index of the stage alone on the same axis, and so stays in one cell.
bool stays_in_cell(Kernel& kernel, Intervals& intervals, const Each& stage, VarId array) {
    const std::vector<const Store*> stores = stores_to(stage.body, array);
    const std::vector<ExprId> exprs = all_exprs(kernel, stage.body);
    return std::ranges::all_of(stage.ranges, [&](const Range& range) {
        const ExprId index = Builder(kernel).read(range.var);
        const std::vector<ExprId>& first = stores.front()->subscripts;
        const auto axis = static_cast<std::size_t>(std::ranges::find(first, index) - first.begin());
        return axis < first.size() && intervals.inside(index, array, axis) &&
               std::ranges::all_of(stores, [&](const Store* store) { return store->subscripts[axis] == index; }) &&
               std::ranges::all_of(
                   exprs, [&](ExprId id) { return kernel[id].var != array || kernel[id].args[axis] == index; });
    });
}

std::optional<Each> as_scan(Kernel& kernel, Intervals& intervals, const For& loop) {
    if (constant_count(kernel, loop.range).value_or(shortest_fixed_scan) < shortest_fixed_scan) return std::nullopt;
    std::optional<Each> stage = as_one_stage(kernel, loop);
    if (!stage) return std::nullopt;
    std::vector<ExprId> bounds{loop.range.begin, loop.range.end};
    for (const Range& range : stage->ranges) bounds.insert(bounds.end(), {range.begin, range.end});
    const auto is_size = [&](ExprId id) {
        return !kernel[id].var || (kernel[id].op == Op::Read && kernel[kernel[id].var].role == Role::Input);
    };
    if (!std::ranges::all_of(all_exprs(kernel, bounds), is_size)) return std::nullopt;
    VarSet arrays = writes_of(stage->body);
    for (const VarId local : locals_of(stage->body)) arrays.erase(local);
    for (const Range& range : stage->ranges) intervals.define(range);
    if (!std::ranges::all_of(arrays, [&](VarId array) { return stays_in_cell(kernel, intervals, *stage, array); }))
        return std::nullopt;
    Block turn = Rewriter(kernel, [&](Expr node) {
        if (!arrays.contains(node.var)) return ExprId{};
        node.latest = true;
        return kernel.add(std::move(node));
    })(std::move(stage->body));
    stage->body = {For{loop.range, std::move(turn)}};
    return stage;
}

void make_scans(Kernel& kernel, Intervals& intervals, Block& block) {
    for (Stmt& stmt : block) {
        if (as<Each>(stmt) != nullptr) continue;
        if (auto scan = as<For>(stmt) != nullptr ? as_scan(kernel, intervals, *as<For>(stmt)) : std::nullopt) {
            stmt = std::move(*scan);
            continue;
        }
        for (Block* inner : blocks_of(stmt)) make_scans(kernel, intervals, *inner);
    }
}

}  // namespace

void make_scans(Kernel& kernel, Intervals& intervals) { make_scans(kernel, intervals, kernel.body); }

}  // namespace tegula::prepare
