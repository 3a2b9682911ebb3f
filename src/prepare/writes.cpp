#include <algorithm>

#include "prepare/accesses.h"
#include "prepare/steps.h"
#include "prepare/sums.h"

namespace tegula::prepare {
namespace {

using namespace ir;

/// Whether every store to the variable sets it directly in the body, and none reads an earlier one.
bool stores_plainly(const Kernel& kernel, const Block& body, VarId var) {
    const auto direct = std::ranges::count_if(body, [&](const Stmt& stmt) {
        const auto* store = as<Store>(stmt);
        return store != nullptr && store->var == var && store->update == Update::Set;
    });
    return static_cast<std::size_t>(direct) == stores_to(body, var).size() &&
           std::ranges::none_of(all_exprs(kernel, body),
                                [&](ExprId id) { return kernel[id].var == var && kernel[id].latest; });
}

void describe_dense(const Kernel& kernel, Intervals& intervals, const Stage& stage, Write& write) {
    std::set<std::vector<ExprId>> elements;
    for (const Store* store : stores_to(stage.body, write.var)) elements.insert(store->subscripts);
    double components = 1;
    for (std::size_t axis = 0; axis < kernel[write.var].shape.size(); ++axis) {
        if (std::ranges::count(write.axes, axis) > 0) continue;
        components *= static_cast<double>(integer_of(kernel, kernel[write.var].shape[axis]).value_or(0));
    }
    write.covers = write.whole_cells = static_cast<double>(elements.size()) == components;
    for (std::size_t i = 0; i < stage.ranges.size(); ++i)
        write.covers = write.covers && spans_axis(kernel, intervals, stage.ranges[i], write.var, write.axes[i]);
}

/// Notes the elements that the block is sure to set, with `whole` for an axis that one of the loops around spans.
void find_filled(const Kernel& kernel, Intervals& intervals, const Block& block, VarId var, std::vector<Range> around,
                 std::set<std::vector<std::int64_t>>& filled) {
    constexpr std::int64_t whole = -1;
    for (const Stmt& stmt : block) {
        if (const auto* loop = as<For>(stmt); loop != nullptr && !breaks_out(loop->body)) {
            around.push_back(loop->range);
            find_filled(kernel, intervals, loop->body, var, around, filled);
            around.pop_back();
        }
        const auto* store = as<Store>(stmt);
        if (store == nullptr || store->var != var) continue;
        std::vector<Range> unused = around;
        std::vector<std::int64_t> element;
        for (const ExprId subscript : store->subscripts) {
            const auto follows = [&](const Range& range) {
                return kernel[subscript].op == Op::Read && kernel[subscript].var == range.var &&
                       spans_axis(kernel, intervals, range, var, element.size());
            };
            const auto position = std::erase_if(unused, follows) > 0 ? whole : integer_of(kernel, subscript);
            if (!position) break;
            element.push_back(*position);
        }
        if (unused.empty() && element.size() == store->subscripts.size()) filled.insert(element);
    }
}

/// Whether the cells' loops set every element of an array, and never look at what was there.
bool fills(const Kernel& kernel, Intervals& intervals, const Stage& stage, VarId var) {
    const auto updates = [](const Store* store) { return store->update != Update::Set; };
    const auto looks = [&](ExprId id) { return kernel[id].var == var && kernel[id].latest; };
    if (std::ranges::any_of(stores_to(stage.body, var), updates) ||
        std::ranges::any_of(all_exprs(kernel, stage.body), looks)) {
        return false;
    }
    std::set<std::vector<std::int64_t>> filled;
    find_filled(kernel, intervals, stage.body, var, stage.ranges, filled);
    if (filled.empty()) return false;
    const std::vector<std::int64_t>& first = *filled.begin();
    double needed = 1;
    for (std::size_t axis = 0; axis < first.size(); ++axis)
        needed *= first[axis] < 0 ? 1 : static_cast<double>(intervals.estimate.extent(var, axis));
    const auto is_alike = [&](const std::vector<std::int64_t>& element) {
        return std::ranges::equal(element, first, [](auto a, auto b) { return (a < 0) == (b < 0); });
    };
    bool all = static_cast<double>(std::ranges::count_if(filled, is_alike)) == needed;
    for (std::size_t axis = 0; axis < first.size() && intervals.serves_other_calls(); ++axis)
        all = all && (first[axis] < 0 || intervals.value(kernel[var].shape[axis]));
    return all;
}

/// Whether a cell's stores fill a sub-array or a complex: their first subscript is the same, and later ones are not.
bool sets_blocks(const Kernel& kernel, const Block& body, VarId var) {
    const VarSet locals = locals_of(body);
    const auto counts_rounds = [&](ExprId subscript) {
        return std::ranges::any_of(reads_of(kernel, subscript), [&](VarId read) {
            return kernel[read].role == Role::Index && locals.contains(read);
        });
    };
    std::map<ExprId, const Store*> by_first;
    for (const Store* store : stores_to(body, var)) {
        const std::vector<ExprId>& at = store->subscripts;
        const Store* earlier = by_first.try_emplace(at.front(), store).first->second;
        if (earlier->subscripts != at || (counts_rounds(at.back()) && !counts_rounds(at.front()))) return true;
    }
    return false;
}

Write describe_parallel(const Kernel& kernel, Intervals& intervals, const Stage& stage, VarId var) {
    if (kernel[var].shape.empty())
        return {.var = var, .kind = Write::Kind::Reduce, .covers = stage.fresh.contains(var)};
    const Accesses accesses(kernel, intervals, stage.ranges, stage.body);
    Write write{var};
    const auto axes = accesses.dense_axes(var);
    if (axes && stores_plainly(kernel, stage.body, var)) {
        write.kind = Write::Kind::Dense;
        write.axes = *axes;
        describe_dense(kernel, intervals, stage, write);
    } else if (!accesses.writes_are_disjoint(var)) {
        const bool sets = stores_to(stage.body, var).front()->update == Update::Set;
        write.kind = sets ? Write::Kind::Scatter : Write::Kind::Accumulate;
        write.sets_blocks = sets && accesses.stores_may_collide(var) && sets_blocks(kernel, stage.body, var);
    } else {
        write.covers = fills(kernel, intervals, stage, var);
    }
    write.in_place = accesses.may_share(var, var, write.kind == Write::Kind::Dense);
    return write;
}

/// The last range is the one that vectors and neighbouring threads run along, so it should be the last axis.
void order_ranges(Stage& stage) {
    const auto dense = std::ranges::find(stage.writes, Write::Kind::Dense, &Write::kind);
    if (dense == stage.writes.end()) return;
    for (std::size_t done = 0; done < stage.ranges.size(); ++done) {
        const auto least = std::min_element(dense->axes.begin() + static_cast<std::ptrdiff_t>(done), dense->axes.end());
        const std::size_t next = least - dense->axes.begin();
        std::swap(stage.ranges[done], stage.ranges[next]);
        for (Write& write : stage.writes) {
            if (!write.axes.empty()) std::swap(write.axes[done], write.axes[next]);
        }
    }
}

/// Whether a serial stage sets a scalar before anything can read it.
bool sets_first(const Kernel& kernel, const Block& body, VarId var) {
    for (const Stmt& stmt : body) {
        const auto reads = [&](ExprId expr) { return reads_of(kernel, expr).contains(var); };
        if (!blocks_of(stmt).empty() && reads_of(kernel, Block{stmt}).contains(var)) return false;
        if (std::ranges::any_of(exprs_of(stmt), reads)) return false;
        const auto* store = as<Store>(stmt);
        if (store != nullptr && store->var == var) return store->update == Update::Set;
    }
    return false;
}

}  // namespace

bool spans_axis(const Kernel& kernel, Intervals& intervals, const Range& range, VarId array, std::size_t axis) {
    return range.step == 1 && intervals.estimate.value(range.begin) == 0 &&
           intervals.equals(range.end, kernel[array].shape[axis]) && intervals.value(range.begin);
}

void describe_writes(const Kernel& kernel, Intervals& intervals, Stage& stage) {
    stage.writes.clear();
    const VarSet locals = locals_of(stage.body);
    std::vector<std::string> names;
    for (const VarId var : writes_of(stage.body)) {
        if (locals.contains(var)) continue;
        if (stage.ranges.empty()) {
            stage.writes.push_back(
                {.var = var, .covers = kernel[var].shape.empty() && sets_first(kernel, stage.body, var)});
        } else {
            stage.writes.push_back(describe_parallel(kernel, intervals, stage, var));
        }
        if (std::ranges::count(names, kernel[var].name) == 0) names.push_back(kernel[var].name);
    }
    order_ranges(stage);
    find_projections(kernel, intervals, stage);
    stage.name = names.empty() ? "checks" : names.front();
    for (std::size_t i = 1; i < names.size(); ++i) stage.name += "+" + names[i];
}

}  // namespace tegula::prepare
