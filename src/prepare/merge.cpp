#include "prepare/merge.h"

#include <algorithm>

#include "prepare/accesses.h"
#include "prepare/steps.h"
#include "prepare/sums.h"

namespace tegula::prepare {
namespace {

using namespace ir;
using Subscripts = std::vector<ExprId>;
using Axes = std::vector<std::size_t>;

/// A range with a constant count up to this may become a loop inside the cell.
constexpr std::int64_t longest_inner_range = 64;
/// The most elements of one array that a cell holds.
constexpr double most_held_elements = 64 * 64;

struct Unmergeable {};

bool same_values(const Range& a, const Range& b) { return a.begin == b.begin && a.end == b.end && a.step == b.step; }

bool is_short(const Kernel& kernel, const Range& range) {
    return constant_count(kernel, range).value_or(longest_inner_range + 1) <= longest_inner_range;
}

/// Removes a range with the same values from the list, and gives it.
std::optional<Range> take_like(std::vector<Range>& ranges, const Range& range) {
    const auto found = std::ranges::find_if(ranges, [&](const Range& other) { return same_values(range, other); });
    if (found == ranges.end()) return std::nullopt;
    const Range taken = *found;
    ranges.erase(found);
    return taken;
}

/// The ranges that every stage has, in the order of the first that writes an array.
std::vector<Range> common_ranges(const std::vector<const Stage*>& stages) {
    const auto ordered = std::ranges::find_if(stages, [](const Stage* stage) {
        return std::ranges::any_of(stage->writes, [](const Write& write) { return write.kind != Write::Kind::Reduce; });
    });
    std::vector<Range> common = (ordered != stages.end() ? *ordered : stages.front())->ranges;
    for (const Stage* stage : stages) {
        std::vector<Range> left = stage->ranges;
        std::erase_if(common, [&](const Range& range) { return !take_like(left, range); });
    }
    return common;
}

/// The subscripts that do not name the cell.
template <class Item>
std::vector<Item> off_axes(const std::vector<Item>& items, std::size_t rank, const Axes& axes) {
    std::vector<Item> kept;
    for (std::size_t axis = 0; axis < rank; ++axis) {
        if (std::ranges::count(axes, axis) == 0) kept.push_back(items[axis]);
    }
    return kept;
}

class Merger {
public:
    Merger(Program& program, std::vector<Range> ranges)
        : kernel_(program.call.kernel), build_(kernel_), intervals_(program.intervals) {
        merged_.ranges = std::move(ranges);
    }

    Steps merge(std::span<const Step* const> steps, const VarSet& live_after) {
        const std::vector<VarSet> later = used_later(steps);
        for (std::size_t i = 0; i < steps.size(); ++i) {
            if (const auto* stage = std::get_if<Stage>(&steps[i]->node)) {
                add(*stage, later[i]);
            } else if (const auto* copy = std::get_if<Copy>(&steps[i]->node)) {
                add(*copy);
            } else {
                zeros_.insert(std::get<Declare>(steps[i]->node).var);
                declares_.push_back({steps[i]->node});
            }
        }
        const VarSet live = mark_liveness(kernel_, copies_, live_after);
        for (const auto& [var, held] : held_) {
            if (live.contains(var)) store(var, held);
        }
        describe_writes(kernel_, intervals_, merged_);
        if (must_project_ && !projects(merged_)) throw Unmergeable{};
        Steps result = std::move(declares_);
        result.push_back({std::move(merged_)});
        std::ranges::move(copies_, std::back_inserter(result));
        find_liveness(kernel_, result, live_after);
        return result;
    }

private:
    /// The cell's part of an array that a stage has written, as scalars, as an array of the cell's, or as both.
    struct Held {
        Axes axes;                            ///< The array's axis for each range.
        std::map<Subscripts, ExprId> values;  ///< By the other subscripts. Elements that it lacks are as in memory.
        VarId local;
        bool whole = false;         ///< The cells together hold every element.
        bool constant_keys = true;  ///< Whether `values` has only constant subscripts, which cannot meet.
    };

    /// For each step, the variables whose values after it the later stages use or change.
    std::vector<VarSet> used_later(std::span<const Step* const> steps) const {
        std::vector<VarSet> later(steps.size());
        for (std::size_t i = steps.size(); i-- > 1;) {
            VarSet& used = later[i - 1] = later[i];
            if (const auto* stage = std::get_if<Stage>(&steps[i]->node)) {
                used.merge(inputs_of(kernel_, *stage));
                for (const Write& write : stage->writes) used.insert(write.var);
            } else if (const auto* copy = std::get_if<Copy>(&steps[i]->node); copy && used.contains(copy->to)) {
                used.insert(copy->from);
            }
        }
        return later;
    }

    void put(Stmt stmt) { merged_.body.push_back(std::move(stmt)); }

    void require_writable(VarId var) const {
        if (out_of_reach_.contains(var) || copied_after_.contains(var)) throw Unmergeable{};
    }

    void add(const Copy& copy) {
        const auto source = held_.find(copy.from);
        zeros_.erase(copy.to);
        if (source != held_.end() && source->second.whole) {
            require_writable(copy.to);
            held_[copy.to] = source->second;
            return;
        }
        if (held_.contains(copy.to)) throw Unmergeable{};
        copies_.push_back({copy});
        copied_after_.insert(copy.from);
        out_of_reach_.insert(copy.to);
    }

    void add(const Stage& stage, const VarSet& later) {
        if (projects(stage) && stage.ranges.size() != merged_.ranges.size()) throw Unmergeable{};
        std::vector<Range> inner = stage.ranges;
        indices_.clear();
        own_indices_.clear();
        for (const Range& range : merged_.ranges) {
            own_indices_.push_back(take_like(inner, range).value().var);
            indices_[own_indices_.back()] = build_.read(range.var);
        }
        for (const Range& range : stage.ranges) {
            if (indices_.contains(range.var) ? !is_steady(range) : !is_short(kernel_, range)) throw Unmergeable{};
        }
        std::map<VarId, Held> written;
        VarSet direct;
        for (const Write& write : stage.writes) {
            require_writable(write.var);
            const auto old = held_.find(write.var);
            const bool in_scalars = old == held_.end() || write.covers || !old->second.values.empty();
            if (write.kind == Write::Kind::Dense && inner.empty() && in_scalars) {
                written[write.var] = start_scalars(stage, write);
            } else if (later.contains(write.var) || old != held_.end()) {
                written[write.var] = start_array(stage, write);
            } else {
                direct.insert(write.var);
            }
        }
        Block body = Rewriter(kernel_, [&](const Expr& node) { return forward(node, written); })(stage.body);
        edit(body, [&](Stmt& stmt) { redirect(stmt, written); });
        for (Stmt& stmt : nest(inner, std::move(body))) put(std::move(stmt));
        for (auto& [var, held] : written) held_[var] = std::move(held);
        out_of_reach_.merge(direct);
        must_project_ = must_project_ || projects(stage);
        merged_.fresh.insert(stage.fresh.begin(), stage.fresh.end());
    }

    bool is_steady(const Range& range) const {
        return std::ranges::none_of(all_exprs(kernel_, {range.begin, range.end}),
                                    [&](ExprId id) { return out_of_reach_.contains(kernel_[id].var); });
    }

    /// The axes at which every store of the stage to the array names the cell.
    Axes axes_of(const Stage& stage, VarId var) {
        const std::vector<const Store*> stores = stores_to(stage.body, var);
        const bool runs = std::ranges::all_of(merged_.ranges,
                                              [&](const Range& r) { return intervals_.sure().most_iterations(r) > 0; });
        Axes axes;
        for (const VarId index : own_indices_) {
            const ExprId position = build_.read(index);
            const Subscripts& first = stores.front()->subscripts;
            const std::size_t axis = std::ranges::find(first, position) - first.begin();
            if (axis == first.size() || (runs && !intervals_.inside(position, var, axis)) ||
                std::ranges::any_of(stores, [&](const Store* store) { return store->subscripts[axis] != position; })) {
                throw Unmergeable{};
            }
            axes.push_back(axis);
        }
        return axes;
    }

    /// What the cell holds of an array that a stage is about to change.
    Held before(const Stage& stage, const Write& write) {
        const Axes axes = axes_of(stage, write.var);
        const auto old = held_.find(write.var);
        if (old == held_.end() || write.covers) return {.axes = axes, .whole = write.covers};
        if (old->second.axes != axes) throw Unmergeable{};
        return old->second;
    }

    Held start_scalars(const Stage& stage, const Write& write) {
        Held held = before(stage, write);
        held.local = {};
        return held;
    }

    /// The stage stores to a new array, so that its loads still find the old values.
    Held start_array(const Stage& stage, const Write& write) {
        Held held = before(stage, write);
        held.local = make_array(write.var, held, !write.covers);
        held.values.clear();
        held.whole = true;
        for (std::size_t i = 0; i < held.axes.size(); ++i)
            held.whole = held.whole && spans_axis(kernel_, intervals_, merged_.ranges[i], write.var, held.axes[i]);
        return held;
    }

    /// Declares an array of the cell's for its part of `var`, and perhaps fills it with what that holds now.
    VarId make_array(VarId var, const Held& held, bool fill) {
        Var array{kernel_[var].name, kernel_[var].type};
        array.shape = off_axes(kernel_[var].shape, kernel_[var].shape.size(), held.axes);
        const VarId local = kernel_.add(std::move(array));
        const auto size = constant_size(kernel_, local);
        if (!size || *size == 0 || static_cast<double>(*size) > most_held_elements) throw Unmergeable{};
        put(Declare{local});
        if (!fill) return local;
        if (held.local || (!held.whole && !zeros_.contains(var))) {
            for_elements(local, [&](const Subscripts& at) {
                return Builder::store(local, at,
                                      held.local ? build_.load(held.local, at) : build_.load(var, in_array(held, at)));
            });
        }
        for (const auto& [at, value] : held.values) put(Builder::store(local, at, value));
        return local;
    }

    void for_elements(VarId local, const std::function<Store(const Subscripts&)>& store_at) {
        std::vector<Range> ranges;
        Subscripts at;
        for (const ExprId extent : kernel_[local].shape) {
            ranges.push_back({kernel_.add(Var{"i", Type::I64, {}, Role::Index}), build_.index(0), extent});
            intervals_.define(ranges.back());
            at.push_back(build_.read(ranges.back().var));
        }
        put(std::move(nest(ranges, {store_at(at)}).front()));
    }

    /// The subscripts in the whole array of one of the cell's elements.
    Subscripts in_array(const Held& held, const Subscripts& at) {
        Subscripts all;
        auto next = at.begin();
        for (std::size_t axis = 0; axis < at.size() + held.axes.size(); ++axis) {
            const std::size_t range = std::ranges::find(held.axes, axis) - held.axes.begin();
            all.push_back(range < held.axes.size() ? build_.read(merged_.ranges[range].var) : *next++);
        }
        return all;
    }

    bool plainly_differ(const Subscripts& a, const Subscripts& b) const {
        for (std::size_t i = 0; i < a.size(); ++i) {
            if (difference(kernel_, a[i], b[i]).value_or(0) != 0) return true;
        }
        return false;
    }

    ExprId forward(const Expr& node, const std::map<VarId, Held>& written) {
        if (!node.var) return {};
        if (const auto index = indices_.find(node.var); index != indices_.end()) return index->second;
        if (out_of_reach_.contains(node.var)) throw Unmergeable{};
        if (node.latest) return written.contains(node.var) ? load_local(node, written.at(node.var)) : ExprId{};
        const auto found = held_.find(node.var);
        if (found == held_.end()) return {};
        Held& held = found->second;
        const Subscripts at = off_axes(node.args, node.borders.size(), held.axes);
        const std::vector<Border> borders = off_axes(node.borders, node.borders.size(), held.axes);
        if (std::ranges::count(borders, Border::Inside) == std::ssize(borders) && !held.values.empty()) {
            if (const auto value = held.values.find(at); value != held.values.end()) {
                require_own_cell(node, held);
                return value->second;
            }
            const auto misses = [&](const auto& entry) { return plainly_differ(at, entry.first); };
            if (!held.whole && std::ranges::all_of(held.values, misses)) return {};
        }
        require_own_cell(node, held);
        if (!held.local) held.local = make_array(node.var, held, true);
        return load_local(node, held);
    }

    void require_own_cell(const Expr& load, const Held& held) {
        for (std::size_t i = 0; i < held.axes.size(); ++i) {
            const std::size_t axis = held.axes[i];
            if (load.args[axis] != build_.read(merged_.ranges[i].var) || load.borders[axis] != Border::Inside)
                throw Unmergeable{};
        }
    }

    ExprId load_local(const Expr& load, const Held& held) {
        require_own_cell(load, held);
        const std::size_t rank = load.borders.size();
        if (rank == held.axes.size()) return build_.read(held.local);
        Expr local{.op = Op::Load, .type = load.type, .args = off_axes(load.args, rank, held.axes), .var = held.local};
        local.args.insert(local.args.end(), load.args.begin() + static_cast<std::ptrdiff_t>(rank), load.args.end());
        local.borders = off_axes(load.borders, rank, held.axes);
        return build_.make(std::move(local));
    }

    /// Turns a store to an array that the cell holds into a store to the cell's own, or into a Let.
    void redirect(Stmt& stmt, std::map<VarId, Held>& written) {
        const auto* store = as<Store>(stmt);
        const auto found = store != nullptr ? written.find(store->var) : written.end();
        if (found == written.end()) return;
        Held& held = found->second;
        const Subscripts at = off_axes(store->subscripts, store->subscripts.size(), held.axes);
        if (held.local) {
            stmt = Builder::store(held.local, at, store->value, store->update);
            return;
        }
        const auto is_unclear = [&](const auto& entry) { return !plainly_differ(at, entry.first); };
        const auto is_constant = [&](ExprId id) { return kernel_[id].op == Op::Const; };
        held.constant_keys = (held.constant_keys || held.values.empty()) && std::ranges::all_of(at, is_constant);
        if (!held.constant_keys && !held.values.contains(at) && std::ranges::any_of(held.values, is_unclear))
            throw Unmergeable{};
        const Let let{kernel_.add(Var{kernel_[store->var].name, kernel_[store->var].type, {}, Role::Value}),
                      store->value};
        intervals_.define(let);
        held.values[at] = build_.read(let.var);
        stmt = let;
    }

    void store(VarId var, const Held& held) {
        for (const auto& [at, value] : held.values) put(Builder::store(var, in_array(held, at), value));
        if (!held.values.empty()) return;
        for_elements(held.local, [&](const Subscripts& at) {
            return Builder::store(var, in_array(held, at), build_.load(held.local, at));
        });
    }

    Kernel& kernel_;
    Builder build_;
    Intervals& intervals_;

    Steps declares_;
    Stage merged_;
    Steps copies_;
    std::map<VarId, Held> held_;
    VarSet zeros_;
    VarSet out_of_reach_;  ///< Variables whose new values no cell holds.
    VarSet copied_after_;
    bool must_project_ = false;
    std::vector<VarId> own_indices_;  ///< Of the stage being added, for each range of the merged one.
    std::map<VarId, ExprId> indices_;
};

}  // namespace

std::optional<Steps> merge_stages(Program& program, std::span<const Step* const> steps, const VarSet& live_after) {
    std::vector<const Stage*> stages;
    for (const Step* step : steps) {
        if (const auto* stage = std::get_if<Stage>(&step->node)) {
            stages.push_back(stage);
        } else if (!std::holds_alternative<Declare>(step->node) && !std::holds_alternative<Copy>(step->node)) {
            return std::nullopt;
        }
    }
    std::vector<Range> ranges = stages.empty() ? std::vector<Range>{} : common_ranges(stages);
    while (!ranges.empty()) {
        try {
            return Merger(program, ranges).merge(steps, live_after);
        } catch (const Unmergeable&) {
            // Larger cells may hold all that their stages read of each other.
            if (std::erase_if(ranges, [&](const Range& range) { return is_short(program.call.kernel, range); }) == 0)
                break;
        }
    }
    return std::nullopt;
}

}  // namespace tegula::prepare
