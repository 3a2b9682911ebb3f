#include "lower/reuse.h"

#include <algorithm>
#include <unordered_set>

#include "plan/windows.h"

namespace tegula::lower {
namespace {

using namespace ir;
using Exprs = std::unordered_set<ExprId>;

/// The block's expressions that read none of the variables.
Exprs free_of(const Kernel& kernel, const Block& block, const VarSet& vars) {
    Exprs free;
    for (const ExprId id : all_exprs(kernel, block)) {
        const auto is_free = [&](ExprId arg) { return free.contains(arg); };
        if (!vars.contains(kernel[id].var) && std::ranges::all_of(kernel[id].args, is_free)) free.insert(id);
    }
    return free;
}

/// Puts a Let for each of some expressions before the first statement of a scope that uses it.
class Namer {
public:
    /// `ahead_of` gives more to name before a loop.
    Namer(Kernel& kernel, Exprs wanted, std::function<std::vector<ExprId>(const For&)> ahead_of = {})
        : build_(kernel), wanted_(std::move(wanted)), ahead_of_(std::move(ahead_of)) {}

    Block operator()(Block block) {
        const std::size_t outer = order_.size();
        Block out;
        for (Stmt& stmt : block) {
            const auto* loop = as<For>(stmt);
            for (const ExprId id : loop != nullptr && ahead_of_ ? ahead_of_(*loop) : std::vector<ExprId>{})
                rebuild(id, true, out);
            for (ExprId* expr : exprs_of(stmt)) *expr = rebuild(*expr, false, out);
            for (Block* inner : blocks_of(stmt)) *inner = (*this)(std::move(*inner));
            out.push_back(std::move(stmt));
        }
        for (; order_.size() > outer; order_.pop_back()) done_.erase(order_.back());
        return out;
    }

private:
    ExprId rebuild(ExprId id, bool named, Block& out) {
        Kernel& kernel = build_.kernel;
        if (kernel[id].args.empty()) return id;
        if (const auto known = done_.find(id); known != done_.end()) return known->second;
        Expr node = kernel[id];
        for (ExprId& arg : node.args) arg = rebuild(arg, false, out);
        ExprId result = node.args == kernel[id].args ? id : build_.make(std::move(node));
        if (named || wanted_.contains(id)) {
            const VarId source = kernel[id].var;
            const Let let{kernel.add(Var{source ? kernel[source].name : "sum", kernel[id].type, {}, Role::Value}),
                          result};
            out.emplace_back(let);
            result = build_.read(let.var);
        }
        order_.push_back(id);
        return done_[id] = result;
    }

    Builder build_;
    Exprs wanted_;
    std::function<std::vector<ExprId>(const For&)> ahead_of_;
    std::unordered_map<ExprId, ExprId> done_;
    std::vector<ExprId> order_;
};

/// A Declare changes its variable too, if it is in a loop.
VarSet changed_by(const Block& block) {
    VarSet vars = writes_of(block);
    walk(block, [&](const Stmt& stmt) {
        if (const auto* declare = as<Declare>(stmt)) vars.insert(declare->var);
    });
    return vars;
}

}  // namespace

Block unroll_along(Kernel& kernel, Block block, const VarSet& windows, int turns) {
    Builder build(kernel);
    Block out;
    for (Stmt& stmt : block) {
        for (Block* inner : blocks_of(stmt)) {
            if (contains<For>(*inner)) *inner = unroll_along(kernel, std::move(*inner), windows, turns);
        }
        auto* loop = as<For>(stmt);
        const auto is_window = [&](VarId var) { return windows.contains(var); };
        if (loop != nullptr && loop->range.step == 1 && !contains<For>(loop->body) &&
            std::ranges::any_of(reads_of(kernel, loop->body), is_window)) {
            Range& range = loop->range;
            const ExprId count = build.binary(Op::FloorDiv, build.count(range), build.index(turns));
            For batches{{kernel.add(Var(kernel[range.var])), build.index(0), count}};
            const auto after = [&](ExprId done) { return build.add(range.begin, build.mul(done, build.index(turns))); };
            for (int turn = 0; turn < turns; ++turn) {
                const ExprId value = build.add(after(build.read(batches.range.var)), build.index(turn));
                std::ranges::move(substitution(kernel, {{range.var, value}})(with_fresh_locals(kernel, loop->body)),
                                  std::back_inserter(batches.body));
            }
            range.begin = after(count);
            out.emplace_back(std::move(batches));
        }
        out.push_back(std::move(stmt));
    }
    return out;
}

Block step_by_step(Kernel& kernel, Block block) {
    Exprs sums = free_of(kernel, block, changed_by(block));
    std::erase_if(sums, [&](ExprId id) {
        return kernel[id].type == Type::I64 || (kernel[id].op != Op::Add && kernel[id].op != Op::Sub);
    });
    // All copies must find the same bounds.
    walk(block, [&](const Stmt& stmt) {
        if (as<For>(stmt) == nullptr) return;
        for (const ExprId id : all_exprs(kernel, exprs_of(stmt))) sums.erase(id);
    });
    return Namer(kernel, std::move(sums))(std::move(block));
}

Block in_step(Kernel& kernel, std::vector<Block> copies) {
    Block out;
    for (std::size_t i = 0; i < copies.front().size(); ++i) {
        Stmt& first = copies.front()[i];
        if (const auto* loop = as<For>(first)) {
            const Range range = loop->range;
            std::vector<Block> bodies;
            for (Block& copy : copies) {
                For& own = *as<For>(copy[i]);
                bodies.push_back(
                    substitution(kernel, {{own.range.var, Builder(kernel).read(range.var)}})(std::move(own.body)));
            }
            out.emplace_back(For{range, in_step(kernel, std::move(bodies))});
        } else if (as<Hint>(first) != nullptr) {
            out.push_back(std::move(first));
        } else {
            for (Block& copy : copies) out.push_back(std::move(copy[i]));
        }
    }
    return out;
}

Block load_late(Kernel& kernel, Block block, const VarSet& windows, const VarSet& read_later) {
    const Exprs steady = free_of(kernel, block, changed_by(block));
    std::map<VarId, ExprId> loads;
    Rewriter rewrite(kernel, [&](const Expr& node) {
        const auto found = node.op == Op::Read ? loads.find(node.var) : loads.end();
        return found == loads.end() ? ExprId{} : found->second;
    });
    const std::function<void(Block&)> visit = [&](Block& statements) {
        Block kept;
        for (Stmt& stmt : statements) {
            const auto* let = as<Let>(stmt);
            const bool moves = let != nullptr && kernel[let->var].role == Role::Value && steady.contains(let->value) &&
                               windows.contains(kernel[let->value].var) && !read_later.contains(let->var);
            for (ExprId* expr : exprs_of(stmt)) *expr = rewrite(*expr);
            for (Block* inner : blocks_of(stmt)) visit(*inner);
            if (moves) {
                loads[let->var] = let->value;
            } else {
                kept.push_back(std::move(stmt));
            }
        }
        statements = std::move(kept);
    };
    visit(block);
    return block;
}

Block name_loads(Kernel& kernel, Block block, const VarSet& windows, bool all) {
    Exprs steady = free_of(kernel, block, changed_by(block));
    std::erase_if(steady, [&](ExprId id) { return kernel[id].op != Op::Load || !windows.contains(kernel[id].var); });
    const auto words_of = [&](ExprId id) { return std::max(1, byte_size(kernel[id].type) / 4); };

    Exprs wanted;
    int words = 0;
    Exprs seen;
    walk(block, [&](const Stmt& stmt) {
        for (const ExprId id : all ? std::vector<ExprId>{} : all_exprs(kernel, exprs_of(stmt))) {
            if (!steady.contains(id) || seen.insert(id).second || words >= plan::most_kept_words) continue;
            if (wanted.insert(id).second) words += words_of(id);
        }
    });
    const auto ahead_of = [&](const For& loop) {
        VarSet changing = locals_of(loop.body);
        changing.insert(loop.range.var);
        const Exprs fixed = free_of(kernel, loop.body, changing);
        std::vector<ExprId> kept;
        int kept_words = 0;
        for (const ExprId id : contains<For>(loop.body) ? std::vector<ExprId>{} : all_exprs(kernel, loop.body)) {
            if (!steady.contains(id) || !fixed.contains(id) || kept_words >= plan::most_kept_words) continue;
            kept.push_back(id);
            kept_words += words_of(id);
        }
        return kept;
    };
    return Namer(kernel, all ? steady : wanted, ahead_of)(std::move(block));
}

}  // namespace tegula::lower
