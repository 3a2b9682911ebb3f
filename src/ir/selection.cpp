#include "ir/selection.h"

#include <algorithm>
#include <limits>
#include <span>
#include <unordered_set>

namespace tegula::ir {
namespace {

using Values = std::vector<ExprId>;

/// No larger network is recognised, and no more selections than this share one.
constexpr std::size_t most_values = 256;
constexpr std::size_t most_sharing = 64;

bool compares(const Expr& node) { return node.op == Op::Min || node.op == Op::Max; }

/// Whether an expression is `median_network` of its values, in some order.
bool is_median_network(const Kernel& kernel, ExprId root, std::int64_t count) {
    struct Node {
        Op op = Op::Read;
        std::int64_t left = 0;
        std::int64_t right = 0;
        ExprId match;
    };
    std::vector<Node> nodes(count);
    std::vector<std::int64_t> wires(count);
    for (std::int64_t i = 0; i < count; ++i) wires[i] = i;
    for (const Comparator& step : median_network(count)) {
        nodes.push_back({Op::Min, wires[step.low], wires[step.high]});
        nodes.push_back({Op::Max, wires[step.low], wires[step.high]});
        if (step.keeps_min) wires[step.low] = std::ssize(nodes) - 2;
        if (step.keeps_max) wires[step.high] = std::ssize(nodes) - 1;
    }
    nodes[wires[count / 2]].match = root;
    for (auto node = nodes.rbegin(); node != nodes.rend() - count; ++node) {
        if (!node->match) continue;
        const Expr& expr = kernel[node->match];
        if (expr.op != node->op) return false;
        for (const int side : {0, 1}) {
            ExprId& match = nodes[side == 0 ? node->left : node->right].match;
            if (match && match != expr.args[side]) return false;
            match = expr.args[side];
        }
    }
    return std::none_of(nodes.begin(), nodes.begin() + count,
                        [&](const Node& wire) { return !wire.match || compares(kernel[wire.match]); });
}

std::optional<Selection> selection_at(const Kernel& kernel, ExprId root) {
    Selection found{root};
    bool mixed = false;
    std::unordered_set<ExprId> seen{root};
    for (Values open{root}; !open.empty() && found.values.size() <= most_values;) {
        const ExprId id = open.back();
        open.pop_back();
        if (!compares(kernel[id])) {
            found.values.push_back(id);
            continue;
        }
        ++found.operations;
        mixed = mixed || kernel[id].op != kernel[root].op;
        for (const ExprId arg : kernel[id].args) {
            if (seen.insert(arg).second) open.push_back(arg);
        }
    }
    const std::size_t count = found.values.size();
    if (count < 3 || count > most_values) return std::nullopt;
    if (mixed && (count % 2 == 0 || !is_median_network(kernel, root, std::ssize(found.values)))) return std::nullopt;
    found.rank = mixed ? count / 2 : kernel[root].op == Op::Min ? 0 : count - 1;
    std::sort(found.values.begin(), found.values.end());
    return found;
}

Values common(const Values& a, const Values& b) {
    Values both;
    std::set_intersection(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(both));
    return both;
}

/// Builds one network for selections of the same rank among as many values. What all have in common is sorted first,
/// and cut down to the ranks that can still be the answer; then each half of them goes on in the same way. Only the
/// comparisons that an answer needs are ever printed.
class SharedNetwork {
public:
    SharedNetwork(Kernel& kernel, std::span<const Selection> selections)
        : build_(kernel),
          type_(kernel[selections.front().root].type),
          tests_nan_once_(is_float(type_) && selections.front().is_median()) {
        for (std::size_t i = 0; i < selections.size(); ++i) {
            for (const ExprId value : selections[i].values) users_[value] |= std::uint64_t{1} << i;
        }
        select(selections, {.has_nan = build_.boolean(false)});
    }

    Values answers;

private:
    struct Partial {
        Values used;
        Values candidates;        ///< Sorted.
        std::size_t skipped = 0;  ///< The used values that lie below them.
        ExprId has_nan;
    };

    std::pair<ExprId, ExprId> ordered(ExprId a, ExprId b) {
        if (!tests_nan_once_) return {build_.min(a, b), build_.max(a, b)};
        const ExprId less = build_.binary(Op::Lt, a, b);
        return {build_.select(less, a, b), build_.select(less, b, a)};
    }

    /// Batcher's odd-even merge, for any two lengths.
    Values merged(const Values& a, const Values& b) {
        if (a.empty() || b.empty()) return a.empty() ? b : a;
        if (a.size() + b.size() == 2) {
            const auto [low, high] = ordered(a[0], b[0]);
            return {low, high};
        }
        const auto every_other = [](const Values& all, std::size_t first) {
            Values some;
            for (std::size_t i = first; i < all.size(); i += 2) some.push_back(all[i]);
            return some;
        };
        const Values even = merged(every_other(a, 0), every_other(b, 0));
        const Values odd = merged(every_other(a, 1), every_other(b, 1));
        Values all{even[0]};
        for (std::size_t i = 0; i < odd.size() || i + 1 < even.size(); ++i) {
            if (i < odd.size() && i + 1 < even.size()) {
                const auto [low, high] = ordered(odd[i], even[i + 1]);
                all.insert(all.end(), {low, high});
            } else {
                all.push_back(i < odd.size() ? odd[i] : even[i + 1]);
            }
        }
        return all;
    }

    Values merged(std::span<const Values> runs) {
        if (runs.size() <= 1) return runs.empty() ? Values{} : runs.front();
        const Values first = merged(runs.first(runs.size() / 2));
        return merged(first, merged(runs.subspan(runs.size() / 2)));
    }

    /// The values that have the same users, such as one row of a window, are sorted on their own, so that every later
    /// use of them finds the same expressions.
    Values sorted(const Values& values, ExprId& has_nan) {
        std::map<std::uint64_t, std::vector<Values>> rows;
        for (const ExprId value : values) rows[users_.at(value)].push_back({value});
        std::vector<Values> runs;
        for (const auto& [users, row] : rows) {
            runs.push_back(merged(row));
            if (!tests_nan_once_) continue;
            ExprId in_row = build_.boolean(false);
            for (const Values& one : row) in_row = build_.binary(Op::Or, in_row, build_.unary(Op::IsNan, one[0]));
            has_nan = build_.binary(Op::Or, has_nan, in_row);
        }
        return merged(runs);
    }

    /// Drops the sorted values that must be below or above the one of some rank, when `others` are yet to join them.
    static std::size_t trim(Values& values, std::size_t rank, std::size_t others) {
        const std::size_t below = std::min(values.size(), rank > others ? rank - others : 0);
        values.resize(std::min(values.size(), rank + 1));
        values.erase(values.begin(), values.begin() + static_cast<std::ptrdiff_t>(below));
        return below;
    }

    void select(std::span<const Selection> selections, Partial partial) {
        Values shared = selections.front().values;
        for (const Selection& other : selections) shared = common(shared, other.values);
        Values fresh;
        std::set_difference(shared.begin(), shared.end(), partial.used.begin(), partial.used.end(),
                            std::back_inserter(fresh));
        fresh = sorted(fresh, partial.has_nan);
        const std::size_t rank = selections.front().rank;
        const std::size_t unseen = selections.front().values.size() - shared.size();
        partial.skipped += trim(fresh, rank - partial.skipped, unseen + partial.candidates.size());
        partial.candidates = merged(partial.candidates, fresh);
        partial.skipped += trim(partial.candidates, rank - partial.skipped, unseen);
        partial.used = std::move(shared);
        if (selections.size() > 1) {
            select(selections.first(selections.size() / 2), partial);
            return select(selections.subspan(selections.size() / 2), partial);
        }
        ExprId answer = partial.candidates.at(0);
        if (tests_nan_once_) {
            const ExprId nan = build_.constant(Scalar::real(type_, std::numeric_limits<double>::quiet_NaN()));
            answer = build_.select(partial.has_nan, nan, answer);
        }
        answers.push_back(answer);
    }

    Builder build_;
    Type type_;
    bool tests_nan_once_;
    std::map<ExprId, std::uint64_t> users_;
};

/// The selections that are alike and overlap, such as those of one colour in several rows.
std::vector<std::vector<Selection>> families_of(std::vector<Selection> selections) {
    std::vector<std::vector<Selection>> families;
    for (Selection& selection : selections) {
        const auto is_kin = [&](const Selection& other) {
            return other.rank == selection.rank && other.values.size() == selection.values.size() &&
                   !common(other.values, selection.values).empty();
        };
        auto family = std::ranges::find_if(families, [&](const std::vector<Selection>& members) {
            return members.size() < most_sharing && std::ranges::any_of(members, is_kin);
        });
        if (family == families.end()) family = families.emplace(family);
        family->push_back(std::move(selection));
    }
    return families;
}

/// The comparisons between some expressions and the values that a family selects from.
std::size_t count_comparisons(const Kernel& kernel, Values open, const std::vector<Selection>& family) {
    std::unordered_set<ExprId> seen;
    for (const Selection& selection : family) seen.insert(selection.values.begin(), selection.values.end());
    std::size_t count = 0;
    while (!open.empty()) {
        const ExprId id = open.back();
        open.pop_back();
        if (!seen.insert(id).second) continue;
        ++count;
        open.insert(open.end(), kernel[id].args.begin(), kernel[id].args.end());
    }
    return count;
}

}  // namespace

std::vector<Comparator> median_network(std::int64_t count) {
    std::vector<Comparator> network;
    for (std::int64_t run = 1; run < count; run *= 2) {
        for (std::int64_t gap = run; gap >= 1; gap /= 2) {
            for (std::int64_t start = gap % run; start + gap < count; start += 2 * gap) {
                for (std::int64_t i = start; i < start + gap && i + gap < count; ++i) {
                    if (i / (2 * run) == (i + gap) / (2 * run)) network.push_back({i, i + gap});
                }
            }
        }
    }
    std::vector<bool> needed(count);
    needed[count / 2] = true;
    for (auto step = network.rbegin(); step != network.rend(); ++step) {
        step->keeps_min = needed[step->low];
        step->keeps_max = needed[step->high];
        needed[step->low] = needed[step->high] = step->keeps_min || step->keeps_max;
    }
    return network;
}

std::vector<Selection> selections_in(const Kernel& kernel, const std::vector<ExprId>& roots) {
    std::vector<Selection> selections;
    std::unordered_set<ExprId> seen;
    std::unordered_set<ExprId> tried;
    const std::function<void(ExprId, bool)> visit = [&](ExprId id, bool is_operand) {
        const Expr& node = kernel[id];
        if (compares(node) && !is_operand && tried.insert(id).second) {
            if (auto selection = selection_at(kernel, id)) selections.push_back(std::move(*selection));
        }
        if (node.args.empty() || !seen.insert(id).second) return;
        for (std::size_t i = node.borders.size(); i < node.args.size(); ++i) visit(node.args[i], compares(node));
    };
    for (const ExprId root : roots) visit(root, false);
    return selections;
}

void share_selections(Kernel& kernel, Block& block) {
    const auto value_of = [](Stmt& stmt) {
        return as<Let>(stmt) != nullptr     ? &as<Let>(stmt)->value
               : as<Store>(stmt) != nullptr ? &as<Store>(stmt)->value
                                            : nullptr;
    };
    Values roots;
    for (Stmt& stmt : block) {
        for (Block* inner : blocks_of(stmt)) share_selections(kernel, *inner);
        if (const ExprId* value = value_of(stmt)) roots.push_back(*value);
    }
    std::unordered_map<ExprId, ExprId> better;
    for (const std::vector<Selection>& family : families_of(selections_in(kernel, roots))) {
        const Type type = kernel[family.front().root].type;
        if (family.size() == 1 && !family.front().is_median()) continue;
        Values old;
        for (const Selection& selection : family) old.push_back(selection.root);
        const Values answers = SharedNetwork(kernel, family).answers;
        const bool gains = (is_float(type) && family.front().is_median()) ||
                           count_comparisons(kernel, answers, family) < count_comparisons(kernel, old, family);
        for (std::size_t i = 0; gains && i < old.size(); ++i) better[old[i]] = answers[i];
    }
    if (better.empty()) return;
    // Each selection is still a function of its own values alone, so it does not matter what is stored between two.
    std::unordered_map<ExprId, ExprId> done;
    const std::function<ExprId(ExprId)> rebuilt = [&](ExprId id) {
        const auto [entry, is_new] = done.try_emplace(id, id);
        if (!is_new) return entry->second;
        Expr node = kernel[better.contains(id) ? better.at(id) : id];
        for (ExprId& arg : node.args) arg = rebuilt(arg);
        return done[id] = kernel.add(std::move(node));
    };
    for (Stmt& stmt : block) {
        if (ExprId* value = value_of(stmt)) *value = rebuilt(*value);
    }
}

}  // namespace tegula::ir
