#include "plan/rolling.h"

#include <algorithm>
#include <utility>

#include "prepare/accesses.h"

namespace tegula::plan {
namespace {

using namespace ir;

/// Fewer stores than this fill no vector.
constexpr std::size_t shortest_run = 4;
/// Lets that cut a taller expression stay, so that no pass runs out of stack.
constexpr int tallest_inlined = 256;

class Roller {
public:
    Roller(Kernel& kernel, const Block& body, const VarSet& kept) : kernel_(kernel), build_(kernel), kept_(kept) {
        walk(body, [&](const Stmt& stmt) {
            for (const ExprId id : all_exprs(kernel, exprs_of(stmt))) {
                if (kernel[id].op == Op::Read) ++users_[kernel[id].var];
            }
        });
    }

    Block roll(const Block& body) {
        const Block plain = with_lets_in_stores(body);
        Block out;
        for (std::size_t next = 0; next < plain.size();) {
            const std::size_t count = roll_run(plain, next, out);
            if (count == 0) {
                out.push_back(plain[next]);
                for (Block* inner : blocks_of(out.back())) *inner = roll(*inner);
            }
            next += std::max<std::size_t>(count, 1);
        }
        return out;
    }

private:
    const Store* element_store(const Stmt& stmt) const {
        const auto* store = as<Store>(stmt);
        return store != nullptr && !store->subscripts.empty() && !kept_.contains(store->var) ? store : nullptr;
    }

    /// A store takes in the Lets just before it that only it uses.
    Block with_lets_in_stores(const Block& body) {
        Block out;
        for (Stmt stmt : body) {
            if (element_store(stmt) != nullptr) take_lets(*as<Store>(stmt), out);
            out.push_back(std::move(stmt));
        }
        return out;
    }

    void take_lets(Store& store, Block& before) {
        VarSet used = reads_of(kernel_, store.value);
        std::vector<Let> taken;
        for (int height = 0; !before.empty(); before.pop_back()) {
            const auto* let = as<Let>(before.back());
            if (let == nullptr || users_[let->var] != 1 || !used.contains(let->var)) break;
            if (kernel_[let->value].op != Op::Load) height += kernel_.height(let->value);
            const auto in_subscript = [&](ExprId at) { return reads_of(kernel_, at).contains(let->var); };
            if (height > tallest_inlined || std::ranges::any_of(store.subscripts, in_subscript)) break;
            used.merge(reads_of(kernel_, let->value));
            taken.push_back(*let);
        }
        std::map<VarId, ExprId> values;
        Rewriter inlined(kernel_, [&](const Expr& node) {
            return node.op == Op::Read && values.contains(node.var) ? values.at(node.var) : ExprId{};
        });
        for (auto let = taken.rbegin(); let != taken.rend(); ++let) values[let->var] = inlined(let->value);
        if (!taken.empty()) store.value = inlined(store.value);
    }

    /// An expression in `turn` that is `first` at 0 and `second` at 1, where they differ only in indices.
    ExprId pattern(ExprId first, ExprId second, ExprId turn, std::map<std::pair<ExprId, ExprId>, ExprId>& known) {
        if (first == second) return first;
        if (const auto found = known.find({first, second}); found != known.end()) return found->second;
        Expr node = kernel_[first];
        const Expr& other = kernel_[second];
        const bool indices = node.type == Type::I64 && other.type == Type::I64;
        if (const auto gap = indices ? prepare::difference(kernel_, second, first) : std::nullopt)
            return build_.add(first, build_.mul(turn, build_.index(*gap)));
        bool alike = node.op == other.op && node.var == other.var && !node.args.empty() &&
                     node.args.size() == other.args.size() && node.type == other.type;
        for (std::size_t i = 0; alike && i < node.args.size(); ++i) {
            node.args[i] = pattern(node.args[i], other.args[i], turn, known);
            alike = static_cast<bool>(node.args[i]);
        }
        return known[{first, second}] = alike ? build_.make(std::move(node)) : ExprId{};
    }

    /// How many stores from `first` on are to one array, each one element further along some axis.
    std::size_t run_length(const Block& block, std::size_t first) const {
        const Store* start = element_store(block[first]);
        std::size_t count = 0;
        for (; start != nullptr && first + count < block.size(); ++count) {
            const Store* next = element_store(block[first + count]);
            if (next == nullptr || next->var != start->var || next->update != start->update) break;
            std::size_t still = 0;
            bool moves = count == 0;
            for (std::size_t axis = 0; axis < start->subscripts.size(); ++axis) {
                const auto gap = prepare::difference(kernel_, next->subscripts[axis], start->subscripts[axis]);
                still += gap == 0 ? 1 : 0;
                moves = moves || gap == static_cast<std::int64_t>(count);
            }
            if (!moves || still + 1 < start->subscripts.size()) break;
        }
        return count;
    }

    /// Puts a loop for the stores from `first` on, and gives their count; 0 if they are no run.
    std::size_t roll_run(const Block& block, std::size_t first, Block& out) {
        const std::size_t most = run_length(block, first);
        if (most < shortest_run) return 0;
        const VarId turn = kernel_.add(Var{"j", Type::I64, {}, Role::Index});
        Stmt general = block[first];
        const std::vector<ExprId> second = exprs_of(block[first + 1]);
        std::map<std::pair<ExprId, ExprId>, ExprId> known;
        const std::vector<ExprId*> parts = exprs_of(general);
        for (std::size_t i = 0; i < parts.size(); ++i) {
            *parts[i] = pattern(*parts[i], second[i], build_.read(turn), known);
            if (!*parts[i]) return 0;
        }
        std::size_t count = 0;
        for (; count < most; ++count) {
            Rewriter at_turn = substitution(kernel_, {{turn, build_.index(static_cast<std::int64_t>(count))}});
            if (exprs_of(std::as_const(at_turn(Block{general}).front())) != exprs_of(block[first + count])) break;
        }
        if (count < shortest_run) return 0;
        out.emplace_back(For{{turn, build_.index(0), build_.index(static_cast<std::int64_t>(count))}, {general}});
        return count;
    }

    Kernel& kernel_;
    Builder build_;
    const VarSet& kept_;
    std::unordered_map<VarId, int> users_;  ///< How many statements read each scalar.
};

}  // namespace

Block rolled(Kernel& kernel, const Block& body, const VarSet& kept) { return Roller(kernel, body, kept).roll(body); }

}  // namespace tegula::plan
