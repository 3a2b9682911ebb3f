#include "plan/nests.h"

#include <algorithm>

#include "ir/lanes.h"
#include "plan/rolling.h"
#include "prepare/accesses.h"

namespace tegula::plan {
namespace {

using namespace ir;
using prepare::Write;
using Change = std::function<Block(const Nest&, double)>;

constexpr std::int64_t fewest_columns = 4;
constexpr std::size_t most_panel_loads = 64;

class NestFinder {
public:
    NestFinder(prepare::Program& program, const prepare::Stage& stage, const Change& change)
        : kernel_(program.call.kernel), intervals_(program.intervals), change_(change) {
        // Dense stores must come last, and the other kinds meet those of other cells.
        for (const Write& write : stage.writes) {
            if (write.kind != Write::Kind::Disjoint) kept_.insert(write.var);
        }
    }

    Block run(const Block& body) { return visit(rolled(kernel_, body, kept_), 1); }

private:
    Block visit(Block body, double times) {
        Block out;
        for (Stmt& stmt : body) {
            const auto* loop = as<For>(stmt);
            if (const auto nest = loop != nullptr ? nest_of(*loop) : std::nullopt) {
                std::ranges::move(change_(*nest, times), std::back_inserter(out));
                continue;
            }
            const double rounds = loop != nullptr ? expected_iterations(intervals_, loop->range) : 1;
            for (Block* inner : blocks_of(stmt)) *inner = visit(std::move(*inner), times * rounds);
            out.push_back(std::move(stmt));
        }
        return out;
    }

    /// 0 unless the range counts by ones, between bounds that the call fixes.
    std::int64_t count_of(const Range& range) {
        const bool is_fixed =
            range.step == 1 && intervals_.estimate.value(range.begin) && intervals_.estimate.value(range.end);
        return is_fixed ? intervals_.estimate.most_iterations(range) : 0;
    }

    bool keeps_count(const Range& range) { return intervals_.value(range.begin) && intervals_.value(range.end); }

    std::optional<Nest> nest_of(const For& loop) {
        const auto is_let = [](const Stmt& stmt) { return as<Let>(stmt) != nullptr; };
        const auto* inner = loop.body.empty() ? nullptr : as<For>(loop.body.back());
        if (inner != nullptr && std::all_of(loop.body.begin(), loop.body.end() - 1, is_let)) {
            Block entry(loop.body.begin(), loop.body.end() - 1);
            VarSet outer = locals_of(entry);
            outer.insert(loop.range.var);
            const bool is_box = !uses(inner->range, outer);
            entry.insert(entry.end(), inner->body.begin(), inner->body.end());
            for (const auto& [columns, rows] : {std::pair(inner->range, loop.range), {loop.range, inner->range}}) {
                Nest nest{columns, rows, count_of(columns), count_of(rows), entry};
                if (is_box && nest.row_count > 0 && is_independent(nest)) return nest;
            }
        }
        Nest nest{loop.range, {}, count_of(loop.range), 1, loop.body};
        return is_independent(nest) ? std::optional(nest) : std::nullopt;
    }

    bool uses(const Range& range, const VarSet& vars) const {
        return std::ranges::any_of(all_exprs(kernel_, std::vector{range.begin, range.end}),
                                   [&](ExprId id) { return vars.contains(kernel_[id].var); });
    }

    /// Whether the subscript is a counter, plus what is the same in the whole nest.
    bool follows(ExprId subscript, VarId counter, const VarSet& changing) {
        Builder build(kernel_);
        const VarSet rest = reads_of(kernel_, build.sub(subscript, build.read(counter)));
        return std::ranges::none_of(rest, [&](VarId var) { return changing.contains(var); });
    }

    /// Each turn must run the same statements, and touch only its own element of each array that the nest writes.
    bool is_independent(Nest& nest) {
        if (nest.column_count < fewest_columns) return false;
        const VarSet locals = locals_of(nest.entry);
        VarSet changing = writes_of(nest.entry);
        changing.insert(locals.begin(), locals.end());
        changing.insert({nest.columns.var, nest.rows.var});
        changing.erase(VarId{});
        bool fits = true;
        std::map<VarId, std::vector<ExprId>> own;
        walk(nest.entry, [&](const Stmt& stmt) {
            const auto* store = as<Store>(stmt);
            if (const auto* loop = as<For>(stmt)) {
                fits = fits && !uses(loop->range, changing);
            } else if (const auto* declare = as<Declare>(stmt)) {
                fits = fits && kernel_[declare->var].shape.empty();
            } else if (store == nullptr) {
                fits = fits && as<Let>(stmt) != nullptr;
            } else if (!locals.contains(store->var)) {
                const std::vector<ExprId>& at = own.try_emplace(store->var, store->subscripts).first->second;
                fits = fits && !kept_.contains(store->var) && at == store->subscripts && !at.empty();
                nest.may_repeat = nest.may_repeat && store->update == Update::Set;
            }
        });
        for (const auto& [array, at] : own) {
            const auto follows_rows = [&](ExprId subscript) { return follows(subscript, nest.rows.var, changing); };
            fits = fits && follows(at.back(), nest.columns.var, changing) &&
                   (!nest.rows.var || std::ranges::any_of(at, follows_rows));
        }
        for (const ExprId id : fits ? all_exprs(kernel_, nest.entry) : std::vector<ExprId>{}) {
            if (!own.contains(kernel_[id].var)) continue;
            fits = fits && kernel_[id].args == own.at(kernel_[id].var) &&
                   std::ranges::all_of(kernel_[id].borders, [](Border border) { return border == Border::Inside; });
            nest.may_repeat = false;
        }
        return fits && !own.empty() && keeps_count(nest.columns) && (!nest.rows.var || keeps_count(nest.rows));
    }

    Kernel& kernel_;
    prepare::Intervals& intervals_;
    const Change& change_;
    VarSet kept_;
};

/// Adds up the loads that a block of entries shares.
void count_sharing(prepare::Program& program, const Nest& nest, const Block& body, double times, NestCounts& counts) {
    const Kernel& kernel = program.call.kernel;
    Variation along(kernel, nest.columns.var, nest.entry);
    Variation down(kernel, nest.rows.var ? nest.rows.var : nest.columns.var, nest.entry);
    std::vector<ExprId> roots;
    for (const Stmt& stmt : body) {
        std::ranges::copy(exprs_of(stmt), std::back_inserter(roots));
        if (const auto* loop = as<For>(stmt))
            count_sharing(program, nest, loop->body, times * expected_iterations(program.intervals, loop->range),
                          counts);
    }
    for (const ExprId id : all_exprs(kernel, roots)) {
        if (kernel[id].op != Op::Load) continue;
        if (!along.varies(id)) {
            counts.broadcasts += times;
        } else if (!down.varies(id)) {
            counts.common += times;
        }
    }
}

}  // namespace

Block with_nests(prepare::Program& program, const prepare::Stage& stage, const Change& change) {
    return NestFinder(program, stage, change).run(stage.body);
}

std::vector<ExprId> panel_loads(const Kernel& kernel, const Nest& nest) {
    VarSet changing = locals_of(nest.entry);
    changing.insert(nest.rows.var);
    Variation along(kernel, nest.columns.var, nest.entry);
    std::vector<ExprId> loads;
    for (const ExprId id : nest.rows.var ? all_exprs(kernel, nest.entry) : std::vector<ExprId>{}) {
        const Expr& load = kernel[id];
        if (load.op != Op::Load || !along.varies(id)) continue;
        const auto last = load.args.begin() + std::ssize(load.borders) - 1;
        const bool is_whole = along.stride(*last) == 1 &&
                              std::none_of(load.args.begin(), last, [&](ExprId at) { return along.varies(at); });
        if (!is_whole && std::ranges::none_of(reads_of(kernel, id), [&](VarId var) { return changing.contains(var); }))
            loads.push_back(id);
    }
    return loads.size() <= most_panel_loads ? loads : std::vector<ExprId>{};
}

CellNests count_nests(prepare::Program& program, const prepare::Stage& stage) {
    CellNests cell;
    if (stage.ranges.empty() || !contains<For>(stage.body)) return cell;
    const Block rest = with_nests(program, stage, [&](const Nest& nest, double times) {
        NestCounts counts{nest.column_count, nest.row_count, nest.may_repeat, times,
                          count_work(program, nest.entry, nest.columns.var, {}, false)};
        for (const VarId var : writes_of(nest.entry))
            counts.work.widest = std::max(counts.work.widest, byte_size(program.call.kernel[var].type));
        count_sharing(program, nest, nest.entry, 1, counts);
        counts.panel_loads = static_cast<double>(panel_loads(program.call.kernel, nest).size());
        cell.nests.push_back(counts);
        return Block{};
    });
    if (!cell.nests.empty()) cell.rest = count_work(program, rest, {}, {}, false);
    return cell;
}

}  // namespace tegula::plan
