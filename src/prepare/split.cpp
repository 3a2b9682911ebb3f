#include <algorithm>
#include <array>
#include <utility>

#include "ir/fold.h"
#include "prepare/accesses.h"
#include "prepare/passes.h"
#include "prepare/steps.h"

namespace tegula::prepare {
namespace {

using namespace ir;

bool holds_stage(const Block& block) { return contains<Each>(block) || contains<Copy>(block); }

class Splitter {
public:
    Splitter(Kernel& kernel, Intervals& intervals) : kernel_(kernel), build_(kernel), intervals_(intervals) {}

    Steps split(Block block) {
        Steps steps;
        Block serial;
        const auto add = [&](auto node) {
            if (!serial.empty()) steps.push_back({Stage{"", {}, std::exchange(serial, {})}});
            steps.push_back({std::move(node)});
        };
        for (Stmt& stmt : block) {
            const auto* declare = as<Declare>(stmt);
            if (declare != nullptr && !kernel_[declare->var].shape.empty()) {
                steps.push_back({*declare});
                continue;
            }
            if (!needs_host(stmt)) {
                serial.push_back(std::move(stmt));
                continue;
            }
            for (ExprId* control : exprs_of(stmt)) *control = without_loads(*control, serial);
            if (auto* each = as<Each>(stmt)) {
                const VarSet fresh = take_starts(*each, serial);
                for (Stage& stage : stages_of(std::move(*each), fresh)) add(std::move(stage));
            } else if (auto* loop = as<For>(stmt)) {
                add(Loop{loop->range, split(std::move(loop->body))});
            } else if (auto* branch = as<If>(stmt)) {
                add(Branch{branch->condition, split(std::move(branch->then)), split(std::move(branch->otherwise))});
            } else if (const auto* copy = as<Copy>(stmt)) {
                add(*copy);
            } else {
                add(Break{});
            }
        }
        if (!serial.empty()) steps.push_back({Stage{"", {}, std::move(serial)}});
        return steps;
    }

    /// Moves the scalars that outlive their serial stage into memory, and describes those stages.
    void finish(Steps& steps) {
        VarSet shared;
        for (const Result& result : kernel_.results) shared.insert(result.var);
        find_shared(steps, shared);
        finish(steps, shared);
    }

private:
    static bool needs_host(const Stmt& stmt) {
        if (const auto* loop = as<For>(stmt)) return holds_stage(loop->body);
        if (const auto* branch = as<If>(stmt)) {
            return std::ranges::any_of(std::array{&branch->then, &branch->otherwise},
                                       [](const Block* arm) { return holds_stage(*arm) || breaks_out(*arm); });
        }
        return as<Each>(stmt) != nullptr || as<Copy>(stmt) != nullptr || as<Break>(stmt) != nullptr;
    }

    ExprId without_loads(ExprId expr, Block& serial) {
        if (std::ranges::all_of(reads_of(kernel_, expr), [&](VarId var) { return kernel_[var].shape.empty(); })) {
            return expr;
        }
        const Let let{kernel_.add(Var{"control", kernel_[expr].type, {}, Role::Value}), expr};
        intervals_.define(let);
        serial.emplace_back(let);
        return build_.read(let.var);
    }

    /// Removes the statements that only start a stage's totals, which would keep it apart from the stage before.
    /// Gives those totals.
    VarSet take_starts(const Each& each, Block& serial) const {
        VarSet totals = writes_of(each.body);
        std::erase_if(totals, [&](VarId var) { return !kernel_[var].shape.empty(); });
        if (totals.empty()) return totals;
        VarSet read = reads_of(kernel_, serial);
        read.merge(reads_of(kernel_, Block{each}));
        std::erase_if(totals, [&](VarId var) {
            const auto start = last_value(serial, var);
            const Scalar identity = identity_of(stores_to(each.body, var).front()->update, kernel_[var].type);
            return read.contains(var) || !start || !(*start == identity);
        });
        std::erase_if(serial, [&](const Stmt& stmt) {
            return (as<Declare>(stmt) != nullptr && totals.contains(as<Declare>(stmt)->var)) ||
                   (as<Store>(stmt) != nullptr && totals.contains(as<Store>(stmt)->var));
        });
        return totals;
    }

    /// The constant at which a block leaves a scalar, if it only declares and sets it, outside any loop or branch.
    std::optional<Scalar> last_value(const Block& block, VarId var) const {
        std::optional<Scalar> value;
        for (const Stmt& stmt : block) {
            const auto* store = as<Store>(stmt);
            if (as<Declare>(stmt) != nullptr && as<Declare>(stmt)->var == var)
                value = Scalar::integer(kernel_[var].type, 0);
            if (store != nullptr && store->var == var)
                value = store->update == Update::Set ? constant_of(kernel_, store->value) : std::nullopt;
            for (const Block* inner : blocks_of(stmt)) {
                if (writes_of(*inner).contains(var)) return std::nullopt;
            }
        }
        return value;
    }

    /// A stage that rewrites one slice of a large array from that same slice would need the whole array copied. It
    /// becomes two: one that computes the slice, and one that puts it in place.
    std::vector<Stage> stages_of(Each each, const VarSet& fresh) {
        Stage first{"", std::move(each.ranges), std::move(each.body), {}, fresh};
        describe_writes(kernel_, intervals_, first);
        Stage second{"", first.ranges};
        for (const Write& write : first.writes) {
            if (write.kind == Write::Kind::Dense && !write.in_place && is_slice(write)) defer(write, first, second);
        }
        if (second.body.empty()) return {std::move(first)};
        describe_writes(kernel_, intervals_, first);
        describe_writes(kernel_, intervals_, second);
        return {std::move(first), std::move(second)};
    }

    bool is_slice(const Write& write) const {
        const std::vector<ExprId>& shape = kernel_[write.var].shape;
        for (std::size_t axis = 0; axis < shape.size(); ++axis) {
            const bool large = integer_of(kernel_, shape[axis]).value_or(small_axis + 1) > small_axis;
            if (large && std::ranges::count(write.axes, axis) == 0) return true;
        }
        return false;
    }

    void defer(const Write& write, Stage& first, Stage& second) {
        Var slice{kernel_[write.var].name, kernel_[write.var].type};
        std::vector<ExprId> cell;
        for (std::size_t i = 0; i < write.axes.size(); ++i) {
            slice.shape.push_back(kernel_[write.var].shape[write.axes[i]]);
            cell.push_back(build_.read(first.ranges[i].var));
        }
        for (Stmt& stmt : first.body) {
            auto* store = as<Store>(stmt);
            if (store == nullptr || store->var != write.var) continue;
            const VarId held = kernel_.add(slice);
            second.body.emplace_back(Builder::store(write.var, store->subscripts, build_.load(held, cell)));
            *store = Builder::store(held, cell, store->value);
        }
    }

    void find_shared(const Steps& steps, VarSet& shared) const {
        for (const Step& step : steps) {
            if (const auto* stage = std::get_if<Stage>(&step.node)) {
                shared.merge(inputs_of(kernel_, *stage));
                const VarSet locals = locals_of(stage->body);
                for (const VarId var : writes_of(stage->body)) {
                    if (!locals.contains(var)) shared.insert(var);
                }
            } else if (const auto* loop = std::get_if<Loop>(&step.node)) {
                shared.merge(reads_of(kernel_, loop->range.begin));
                shared.merge(reads_of(kernel_, loop->range.end));
                find_shared(loop->body, shared);
            } else if (const auto* branch = std::get_if<Branch>(&step.node)) {
                shared.merge(reads_of(kernel_, branch->condition));
                find_shared(branch->then, shared);
                find_shared(branch->otherwise, shared);
            }
        }
    }

    void finish(Steps& steps, const VarSet& shared) {
        for (Step& step : steps) {
            if (auto* loop = std::get_if<Loop>(&step.node)) finish(loop->body, shared);
            if (auto* branch = std::get_if<Branch>(&step.node)) {
                finish(branch->then, shared);
                finish(branch->otherwise, shared);
            }
            auto* stage = std::get_if<Stage>(&step.node);
            if (stage == nullptr || !stage->ranges.empty()) continue;
            for (Stmt& stmt : stage->body) {
                if (const auto* let = as<Let>(stmt); let != nullptr && shared.contains(let->var)) {
                    stmt = Builder::store(let->var, {}, let->value);
                } else if (const auto* declare = as<Declare>(stmt);
                           declare != nullptr && shared.contains(declare->var)) {
                    stmt = Builder::store(declare->var, {}, build_.zero(kernel_[declare->var].type));
                }
            }
            describe_writes(kernel_, intervals_, *stage);
        }
    }

    Kernel& kernel_;
    Builder build_;
    Intervals& intervals_;
};

}  // namespace

Steps split(Kernel& kernel, Intervals& intervals) {
    Splitter splitter(kernel, intervals);
    Steps steps = splitter.split(std::move(kernel.body));
    splitter.finish(steps);
    return steps;
}

}  // namespace tegula::prepare
