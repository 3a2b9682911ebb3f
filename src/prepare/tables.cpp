#include <algorithm>

#include "prepare/accesses.h"
#include "prepare/passes.h"

namespace tegula::prepare {
namespace {

using namespace ir;

/// A table is one more kernel, which a smaller stage would not repay; nor one that uses each entry fewer times.
constexpr double least_cells = 1 << 15;
constexpr double least_uses = 16;

/// An expression's cost in tenths of an exponential, if it counts at all.
int cost_of(const Kernel& kernel, const Expr& node) {
    if (node.op == Op::Exp || (node.op >= Op::Log && node.op <= Op::Cos)) return 10;
    if ((node.op >= Op::Tan && node.op <= Op::Tanh) || node.op == Op::Atan2 || node.op == Op::Hypot) return 20;
    const bool divides = (node.op == Op::FloorDiv || node.op == Op::Mod) && !integer_of(kernel, node.args[1]);
    return divides || node.op == Op::Pow ? 30 : 0;
}

/// Finds what a stage works out from one small integer alone, its key: an index, a loop's counter or a loaded byte.
class Tables {
public:
    Tables(Kernel& kernel, Intervals& intervals, Each& stage)
        : kernel_(kernel), build_(kernel), intervals_(intervals), stage_(stage), varying_(locals_of({stage})) {
        varying_.merge(writes_of(stage.body));
        for (const Range& range : stage.ranges)
            cells_ *= static_cast<double>(intervals.estimate.most_iterations(range));
        for (const Range& range : stage.ranges) add_key(range);
        walk(stage.body, [&](const Stmt& stmt) {
            if (const auto* loop = as<For>(stmt)) add_key(loop->range);
        });
    }

    /// Makes the stage read tables, and gives the statements that declare and fill those of each key.
    std::vector<Block> apply() {
        if (cells_ < least_cells) return {};
        for (const ExprId id : all_exprs(kernel_, stage_.body)) uses_[id] = use_of(id);
        edit(stage_.body, [&](Stmt& stmt) {
            if (auto* let = as<Let>(stmt)) let->value = rebuilt(let->value);
            if (auto* store = as<Store>(stmt)) store->value = rebuilt(store->value);
            if (auto* branch = as<If>(stmt)) branch->condition = rebuilt(branch->condition);
        });
        std::vector<Block> blocks;
        for (auto& [key, fill] : fills_) {
            blocks.emplace_back();
            for (const VarId table : writes_of(fill.body)) blocks.back().emplace_back(Declare{table});
            blocks.back().emplace_back(std::move(fill));
        }
        return blocks;
    }

private:
    struct Use {
        ExprId key;
        bool many = false;  ///< It depends on more than one key, or on something that is none.
        int cost = 0;
    };

    void add_key(const Range& range) {
        const auto is_size = [&](ExprId bound) {
            return std::ranges::all_of(reads_of(kernel_, bound), [&](VarId var) {
                return kernel_[var].role == Role::Input && kernel_[var].shape.empty();
            });
        };
        const auto count = static_cast<double>(intervals_.estimate.most_iterations(range));
        if (range.step == 1 && is_size(range.begin) && is_size(range.end) && count > 0 && count * least_uses <= cells_)
            ranges_[build_.read(range.var)] = range;
    }

    Use use_of(ExprId id) {
        const Expr& node = kernel_[id];
        if (ranges_.contains(id)) return {id};
        Use use{.many = varying_.contains(node.var)};
        for (const ExprId arg : node.args) {
            const Use& part = uses_.at(arg);
            use.many = use.many || part.many || (use.key && part.key && use.key != part.key);
            if (part.key) use.key = part.key;
            use.cost = std::min(use.cost + part.cost, 1000);
        }
        if (use.many && node.op == Op::Load && node.type == Type::U8) return {id};
        if (!use.key) return use;
        // What follows a look-up by a byte can join that one for nothing.
        const auto is_look_up = [&](ExprId arg) {
            return kernel_[arg].op == Op::Load && uses_.at(arg).key == use.key && arg != use.key;
        };
        const bool follows_look_up = !ranges_.contains(use.key) && std::ranges::any_of(node.args, is_look_up);
        use.cost += cost_of(kernel_, node) + (follows_look_up ? 15 : 0);
        return use;
    }

    ExprId rebuilt(ExprId id) {
        if (const auto known = done_.find(id); known != done_.end()) return known->second;
        const Use& use = uses_.at(id);
        // A look-up by a byte is a gather, and so costs more than one by an index.
        if (use.key && !use.many && use.cost >= (ranges_.contains(use.key) ? 10 : 20))
            return done_[id] = look_up(id, use.key);
        Expr node = kernel_[id];
        for (ExprId& arg : node.args) arg = rebuilt(arg);
        return done_[id] = node.args == kernel_[id].args ? id : build_.make(std::move(node));
    }

    ExprId look_up(ExprId value, ExprId key) {
        // A subscript may have been settled by the key's bounds, so no entry lies outside them.
        const auto bound = [&](Wide number) { return build_.index(static_cast<std::int64_t>(number)); };
        const Range range =
            ranges_.contains(key)
                ? ranges_.at(key)
                : Range{{}, bound(intervals_.sure().of(key).lo), bound(intervals_.sure().of(key).hi + 1)};
        const auto [entry, is_new] = fills_.try_emplace(key);
        Each& fill = entry->second;
        if (is_new) {
            const VarId counter = kernel_.add(Var{"entry", Type::I64, {}, Role::Index});
            ExprId entries = build_.sub(range.end, range.begin);
            if (!intervals_.at_most(range.begin, range.end, 0)) entries = build_.count(range);
            fill = {{{counter, build_.index(0), entries}}, {}, stage_.place};
            intervals_.define(fill.ranges.front());
        }
        const ExprId position = build_.read(fill.ranges.front().var);
        std::unordered_map<ExprId, ExprId> moved{
            {key, build_.convert(kernel_[key].type, build_.add(position, range.begin))}};
        const std::function<ExprId(ExprId)> at_position = [&](ExprId id) {
            if (const auto known = moved.find(id); known != moved.end()) return known->second;
            Expr node = kernel_[id];
            for (ExprId& arg : node.args) arg = at_position(arg);
            return moved[id] = build_.make(std::move(node));
        };
        const VarId table = kernel_.add(Var{"table", kernel_[value].type, {fill.ranges.front().end}});
        fill.body.emplace_back(Builder::store(table, {position}, at_position(value)));
        return build_.load(table, {build_.sub(build_.convert(Type::I64, rebuilt(key)), range.begin)});
    }

    Kernel& kernel_;
    Builder build_;
    Intervals& intervals_;
    Each& stage_;
    VarSet varying_;
    double cells_ = 1;
    std::map<ExprId, Range> ranges_;
    std::unordered_map<ExprId, Use> uses_;
    std::unordered_map<ExprId, ExprId> done_;
    std::map<ExprId, Each> fills_;
};

}  // namespace

void make_tables(Kernel& kernel, Intervals& intervals) {
    Block out;
    for (Stmt& stmt : kernel.body) {
        auto* stage = as<Each>(stmt);
        for (Block& fill : stage != nullptr ? Tables(kernel, intervals, *stage).apply() : std::vector<Block>{}) {
            // As early as can be, so as not to stand between stages that could fuse.
            const VarSet needed = reads_of(kernel, fill);
            const auto last = std::find_if(out.rbegin(), out.rend(), [&](const Stmt& earlier) {
                VarSet set = writes_of({earlier});
                set.merge(locals_of({earlier}));
                return std::ranges::any_of(needed, [&](VarId var) { return set.contains(var); });
            });
            out.insert(last.base(), fill.begin(), fill.end());
        }
        out.push_back(std::move(stmt));
    }
    kernel.body = std::move(out);
}

}  // namespace tegula::prepare
