#include <algorithm>

#include "prepare/accesses.h"
#include "prepare/passes.h"
#include "prepare/sums.h"

namespace tegula::prepare {
namespace {

using namespace ir;

/// A recurrence whose steps have no more cells than this is cheaper on one thread than as a launch for each step.
constexpr double serial_cells = 1024;
/// Arrays of up to this many elements are cheap to copy inside a cell or a recurrence.
constexpr std::int64_t small_array = 256;
/// The most components that one cell takes on.
constexpr std::int64_t most_components = 64;

class StageChooser {
public:
    StageChooser(Kernel& kernel, Intervals& intervals) : kernel_(kernel), build_(kernel), intervals_(intervals) {}

    Block outside_stages(Block block) {
        Block out;
        for (Stmt& stmt : block) {
            define(stmt);
            const auto* loop = as<For>(stmt);
            const auto* copy = as<Copy>(stmt);
            if (auto* each = as<Each>(stmt)) {
                make_stage(std::move(*each), out);
            } else if ((loop != nullptr && is_recurrence(*loop)) || (copy != nullptr && is_tiny(copy->to))) {
                serialise(std::move(stmt), {}, out);
            } else {
                if (loop != nullptr) step_counts_.merge(reads_of(kernel_, loop->range.end));
                for (Block* inner : blocks_of(stmt)) *inner = outside_stages(std::move(*inner));
                out.push_back(std::move(stmt));
            }
        }
        return out;
    }

private:
    void define(const Stmt& stmt) {
        if (const auto* let = as<Let>(stmt)) intervals_.define(*let);
        if (const auto* loop = as<For>(stmt)) intervals_.define(loop->range);
        if (const auto* each = as<Each>(stmt)) {
            for (const Range& range : each->ranges) intervals_.define(range);
        }
    }

    bool is_small(VarId var) const { return constant_size(kernel_, var).value_or(small_array + 1) <= small_array; }
    bool is_tiny(VarId var) const { return constant_size(kernel_, var).value_or(small_axis + 1) <= small_axis; }

    /// The variables declared outside an Each whose old values would be lost if its cells ran in order, in place.
    VarSet needing_snapshots(const Each& each) {
        const Accesses accesses(kernel_, intervals_, each.ranges, each.body);
        const VarSet locals = locals_of(each.body);
        VarSet copied;
        walk(each.body, [&](const Stmt& stmt) {
            if (const auto* copy = as<Copy>(stmt)) copied.insert(copy->from);
        });
        VarSet vars = writes_of(each.body);
        std::erase_if(vars, [&](VarId var) {
            return locals.contains(var) || (!copied.contains(var) && accesses.may_share(var, var, false));
        });
        return vars;
    }

    /// Whether a loop only updates small slices and scalars, rather than stepping whole arrays in time.
    bool is_recurrence(const For& loop) {
        VarSet counters{loop.range.var};
        const VarSet locals = locals_of(loop.body);
        bool serial = true;
        walk(loop.body, [&](const Stmt& stmt) {
            define(stmt);
            if (const auto* inner = as<For>(stmt)) counters.insert(inner->range.var);
            if (const auto* copy = as<Copy>(stmt)) serial = serial && is_small(copy->to);
            const auto* each = as<Each>(stmt);
            if (each == nullptr || !serial) return;
            double cells = 1;
            for (const Range& range : each->ranges)
                cells *= static_cast<double>(intervals_.estimate.most_iterations(range));
            serial = cells <= serial_cells &&
                     std::ranges::all_of(needing_snapshots(*each), [&](VarId var) { return is_small(var); });
            walk(each->body, [&](const Stmt& inner) {
                const auto* store = as<Store>(inner);
                if (store == nullptr || is_tiny(store->var) || locals.contains(store->var)) return;
                serial = serial && std::ranges::any_of(all_exprs(kernel_, store->subscripts),
                                                       [&](ExprId id) { return counters.contains(kernel_[id].var); });
            });
        });
        return serial;
    }

    /// Joins an Each whose only work is one inner Each over a fixed box with that one.
    bool absorb_inner(Each& each) {
        auto* inner = each.body.empty() ? nullptr : as<Each>(each.body.back());
        if (inner == nullptr) return false;
        const Accesses outer(kernel_, intervals_, each.ranges, each.body);
        for (const Range& range : inner->ranges) {
            if (!outer.invariant(range.begin) || !outer.invariant(range.end)) return false;
            if (!intervals_.is_fixed(range.begin) || !intervals_.is_fixed(range.end) ||
                !intervals_.at_most(range.begin, range.end, -1))
                return false;
        }
        const auto is_let = [](const Stmt& stmt) { return as<Let>(stmt) != nullptr; };
        if (!std::all_of(each.body.begin(), each.body.end() - 1, is_let)) return false;
        const Accesses accesses(kernel_, intervals_, inner->ranges, inner->body);
        const VarSet locals = locals_of(inner->body);
        for (const VarId var : writes_of(inner->body)) {
            if (!locals.contains(var) && !kernel_[var].shape.empty() && !accesses.writes_are_disjoint(var))
                return false;
        }
        Each absorbed = std::move(*inner);
        each.body.pop_back();
        std::ranges::move(absorbed.body, std::back_inserter(each.body));
        std::ranges::copy(absorbed.ranges, std::back_inserter(each.ranges));
        return true;
    }

    /// Removes the ranges that are components of a cell rather than axes of a grid, smallest first, and gives them.
    std::vector<Range> take_components(std::vector<Range>& ranges) const {
        const auto count = [&](const Range& range) { return constant_count(kernel_, range).value_or(small_axis + 1); };
        std::vector<Range> components;
        for (std::int64_t product = 1; !ranges.empty();) {
            const auto least = std::ranges::min_element(ranges, {}, count);
            if (count(*least) > small_axis || (product *= count(*least)) > most_components) break;
            components.push_back(*least);
            ranges.erase(least);
        }
        return components;
    }

    /// Whether all that the cells store are totals along some ranges with many values. Their other ranges stay, however
    /// short, so that each total is still named by indices.
    bool only_projects(const Each& each) const {
        std::vector<Range> grid = each.ranges;
        take_components(grid);
        const VarSet locals = locals_of(each.body);
        bool some = false;
        bool all = true;
        walk(each.body, [&](const Stmt& stmt) {
            const auto* store = as<Store>(stmt);
            if (store == nullptr || locals.contains(store->var)) return;
            const auto kept = kept_indices(kernel_, each.ranges, *store);
            some = true;
            all = all && kept && store->update != Update::Set &&
                  std::ranges::any_of(grid, [&](const Range& range) { return !kept->contains(range.var); });
        });
        return some && all;
    }

    void make_stage(Each each, Block& out) {
        while (absorb_inner(each)) {
        }
        for (const Range& range : each.ranges) intervals_.define(range);
        for (Block sweep; !(sweep = take_projection(kernel_, intervals_, each)).empty();)
            std::ranges::move(outside_stages(std::move(sweep)), std::back_inserter(out));
        std::vector<Range> grid = each.ranges;
        std::vector<Range> components = only_projects(each) ? std::vector<Range>{} : take_components(grid);
        if (grid.empty() && std::ranges::all_of(needing_snapshots(each), [&](VarId var) { return is_small(var); })) {
            return serialise(std::move(each), {}, out);
        }
        VarSet outer = writes_of(each.body);
        for (const VarId local : locals_of(each.body)) outer.erase(local);
        if (!grid.empty() && !components.empty()) {
            each.body = {Each{std::move(components), std::move(each.body), each.place}};
            each.ranges = std::move(grid);
        }
        each.body = serialise(std::move(each.body), outer);
        out.emplace_back(std::move(each));
    }

    Block serialise(Block block, const VarSet& frozen) {
        Block out;
        for (Stmt& stmt : block) serialise(std::move(stmt), frozen, out);
        return out;
    }

    /// Loads of the `frozen` variables see old values whatever is stored, because the stage around sees to that.
    void serialise(Stmt stmt, const VarSet& frozen, Block& out) {
        define(stmt);
        if (const auto* copy = as<Copy>(stmt)) return copy_by_loops(copy->to, copy->from, out);
        auto* each = as<Each>(stmt);
        if (each == nullptr) {
            for (Block* inner : blocks_of(stmt)) *inner = serialise(std::move(*inner), frozen);
            out.push_back(std::move(stmt));
            return;
        }
        for (ExprId* bound : exprs_of(stmt)) {
            const bool fixed = !kernel_.can_fail(*bound) &&
                               std::ranges::none_of(reads_of(kernel_, *bound),
                                                    [&](VarId var) { return kernel_[var].role == Role::Mutable; });
            if (fixed) continue;
            const Let let{kernel_.add(Var{"bound", Type::I64, {}, Role::Value}), *bound};
            out.emplace_back(let);
            *bound = build_.read(let.var);
        }
        for (const VarId var : needing_snapshots(*each)) {
            if (!frozen.contains(var)) snapshot(var, each->body, out);
        }
        std::ranges::move(
            nest_in_blocks(kernel_, intervals_, each->ranges, serialise(std::move(each->body), frozen), step_counts_),
            std::back_inserter(out));
    }

    void copy_by_loops(VarId to, VarId from, Block& out) {
        std::vector<Range> ranges;
        std::vector<ExprId> subscripts;
        for (const ExprId extent : kernel_[to].shape) {
            ranges.push_back({kernel_.add(Var{"i", Type::I64, {}, Role::Index}), build_.index(0), extent});
            subscripts.push_back(build_.read(ranges.back().var));
        }
        std::ranges::move(nest(ranges, {Builder::store(to, subscripts, build_.load(from, subscripts))}),
                          std::back_inserter(out));
    }

    /// Makes the body read a copy of the variable.
    void snapshot(VarId var, Block& body, Block& out) {
        const VarId old = kernel_.add(Var(kernel_[var]));
        out.emplace_back(Declare{old});
        copy_by_loops(old, var, out);
        body = Rewriter(kernel_, [&](Expr node) {
            if (node.var != var || node.latest) return ExprId{};
            node.var = old;
            return kernel_.add(std::move(node));
        })(std::move(body));
        edit(body, [&](Stmt& stmt) {
            auto* copy = as<Copy>(stmt);
            if (copy != nullptr && copy->from == var) copy->from = old;
        });
    }

    Kernel& kernel_;
    Builder build_;
    Intervals& intervals_;
    VarSet step_counts_;  ///< What the ends of the time loops so far depend on.
};

}  // namespace

void choose_stages(Kernel& kernel, Intervals& intervals) {
    kernel.body = StageChooser(kernel, intervals).outside_stages(std::move(kernel.body));
}

}  // namespace tegula::prepare
