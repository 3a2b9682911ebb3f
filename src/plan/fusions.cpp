#include "plan/fusions.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>
#include <unordered_map>
#include <unordered_set>

namespace tegula::plan {
namespace {

/// The exact search gives up after looking at this many partial covers.
constexpr int most_partial_covers = 200000;
/// The bounded search costs about this many nodes for each of the graph's, and some more so that small ones finish.
constexpr std::size_t joining_budget = 12;
constexpr std::size_t least_joining_budget = 400;
/// In one round, it offers a group to no more than this many others.
constexpr int most_refusals = 3;

struct Part {
    NodeSet nodes;
    double cost = 0;
};
using Parts = std::vector<Part>;

NodeSet only(std::size_t node) { return NodeSet().set(node); }

double total(const Parts& parts) {
    return std::accumulate(parts.begin(), parts.end(), 0.0,
                           [](double sum, const Part& part) { return sum + part.cost; });
}

class Paths {
public:
    explicit Paths(const FusionGraph& graph) : later_(graph.nodes.size()) {
        for (std::size_t node = 0; node < graph.nodes.size(); ++node) {
            earlier_.push_back(graph.nodes[node].after);
            for (const std::size_t other : members_of(earlier_.back())) later_[other].set(node);
        }
    }

    /// The set with every node on a path that leaves it and comes back, where each of `parts` runs as a whole.
    NodeSet hull(const NodeSet& set, const Parts& parts = {}) const {
        return reach(set, parts, earlier_) & reach(set, parts, later_);
    }

    std::vector<NodeSet> in_order(const Parts& parts) const {
        std::map<std::size_t, std::pair<NodeSet, NodeSet>> waiting;
        for (const Part& part : parts)
            waiting[members_of(part.nodes).front()] = {part.nodes, reach(part.nodes, {}, earlier_) & ~part.nodes};
        std::vector<NodeSet> ordered;
        for (NodeSet done; !waiting.empty(); done |= ordered.back()) {
            const auto ready =
                std::ranges::find_if(waiting, [&](const auto& entry) { return (entry.second.second & ~done).none(); });
            ordered.push_back(ready->second.first);
            waiting.erase(ready);
        }
        return ordered;
    }

private:
    static NodeSet reach(const NodeSet& from, const Parts& parts, const std::vector<NodeSet>& next) {
        NodeSet reached = from;
        for (NodeSet fresh = from; fresh.any();) {
            for (const std::size_t node : members_of(fresh)) reached |= next[node];
            fresh.reset();
            for (const Part& part : parts) {
                if ((part.nodes & reached).any()) fresh |= part.nodes & ~reached;
            }
            reached |= fresh;
        }
        return reached;
    }

    std::vector<NodeSet> earlier_;
    std::vector<NodeSet> later_;
};

/// The cheapest cover by some candidates. Covers whose groups wait for each other in a ring cannot run, so the
/// cheapest of all, which is quickly found, is only a bound.
class ExactCover {
public:
    ExactCover(const Paths& paths, const Parts& singles, Parts groups)
        : paths_(paths), candidates_(std::move(groups)), holding_(singles.size()) {
        candidates_.insert(candidates_.end(), singles.begin(), singles.end());
        // Nodes that compete for groups are settled together, so that few partial covers differ.
        std::vector<NodeSet> rivals(singles.size());
        for (const Part& candidate : candidates_) {
            for (const std::size_t node : members_of(candidate.nodes)) {
                holding_[node].push_back(&candidate);
                rivals[node] |= candidate.nodes;
            }
        }
        NodeSet placed;
        const auto place = [&](const NodeSet& nodes) {
            std::ranges::copy(members_of(nodes & ~placed), std::back_inserter(order_));
            placed |= nodes;
        };
        for (std::size_t seed = 0, next = 0; seed < singles.size(); ++seed) {
            for (place(only(seed)); next < order_.size(); ++next) place(rivals[order_[next]]);
        }
    }

    /// Nothing if it gives up.
    std::optional<Parts> find() {
        extend({}, 0);
        return effort_ > most_partial_covers ? std::nullopt : std::optional(best_);
    }

private:
    /// The ways to cover the next node, each with the least that it and the rest could cost.
    std::vector<std::pair<double, const Part*>> options(const NodeSet& covered) {
        std::vector<std::pair<double, const Part*>> found;
        const auto next = std::ranges::find_if(order_, [&](std::size_t node) { return !covered[node]; });
        if (next == order_.end() || ++effort_ > most_partial_covers) return found;
        for (const Part* part : holding_[*next]) {
            if ((part->nodes & covered).none()) found.emplace_back(part->cost + bound(covered | part->nodes), part);
        }
        std::ranges::sort(found);
        return found;
    }

    double bound(const NodeSet& covered) {
        if (const auto known = bounds_.find(covered); known != bounds_.end()) return known->second;
        const auto found = options(covered);
        return bounds_[covered] = found.empty() ? 0 : found.front().first;
    }

    void extend(const NodeSet& covered, double cost) {
        if (covered.count() == order_.size()) {
            best_ = chosen_;
            least_ = cost;
        }
        for (const auto& [rest, part] : options(covered)) {
            // Sums in another order differ in their last bits.
            if (!best_.empty() && !(cost + rest < least_ * (1 - 1e-14))) return;
            if (paths_.hull(part->nodes, chosen_) != part->nodes) continue;
            chosen_.push_back(*part);
            extend(covered | part->nodes, cost + part->cost);
            chosen_.pop_back();
        }
    }

    const Paths& paths_;
    Parts candidates_;
    std::vector<std::vector<const Part*>> holding_;
    std::vector<std::size_t> order_;
    std::unordered_map<NodeSet, double> bounds_;
    Parts chosen_;
    Parts best_;
    double least_ = std::numeric_limits<double>::infinity();
    int effort_ = 0;
};

class Fuser {
public:
    Fuser(const FusionGraph& graph, const GroupCost& cost) : graph_(graph), cost_(cost), paths_(graph) {
        for (std::size_t node = 0; node < graph.nodes.size(); ++node) {
            singles_.push_back({only(node), cost(only(node)).value()});
            fusible_[node] = graph.nodes[node].fuses;
        }
    }

    std::vector<NodeSet> cover(const std::vector<NodeSet>& runs, std::size_t budget) {
        if (auto groups = connected_groups(budget)) {
            groups->insert(groups->end(), runs.begin(), runs.end());
            if (const auto exact = ExactCover(paths_, singles_, worthwhile(*groups)).find())
                return paths_.in_order(*exact);
        }
        const Parts from_singles = join(singles_);
        if (runs.empty()) return paths_.in_order(from_singles);
        const Parts from_runs = join(cover_by_runs(worthwhile(runs)));
        return paths_.in_order(total(from_runs) <= total(from_singles) ? from_runs : from_singles);
    }

private:
    bool may_try(const NodeSet& group) const { return group.count() <= largest_fusion && (group & ~fusible_).none(); }

    /// Every convex group of several nodes that partners connect; nothing if they are too many.
    std::optional<std::vector<NodeSet>> connected_groups(std::size_t budget) const {
        std::vector<NodeSet> near(singles_.size());
        for (std::size_t node = 0; node < near.size(); ++node) {
            for (const auto& [other, bytes] : graph_.nodes[node].partners) {
                near[node].set(other);
                near[other].set(node);
            }
        }
        std::vector<NodeSet> groups;
        for (const std::size_t node : members_of(fusible_)) groups.push_back(only(node));
        std::unordered_set<NodeSet> seen;
        std::size_t size = 0;
        for (std::size_t next = 0; next < groups.size(); ++next) {
            const NodeSet group = groups[next];
            NodeSet around;
            for (const std::size_t node : members_of(group)) around |= near[node];
            for (const std::size_t node : members_of(around & ~group)) {
                const NodeSet grown = paths_.hull(group | only(node));
                if (!may_try(grown) || !seen.insert(grown).second) continue;
                size += grown.count();
                if (size > budget) return std::nullopt;
                groups.push_back(grown);
            }
        }
        groups.erase(groups.begin(), groups.begin() + static_cast<std::ptrdiff_t>(fusible_.count()));
        return groups;
    }

    /// Those of the groups that cost no more than their nodes do apart.
    Parts worthwhile(const std::vector<NodeSet>& groups) const {
        Parts parts;
        std::unordered_set<NodeSet> seen;
        for (const NodeSet& group : groups) {
            if (!seen.insert(group).second) continue;
            const auto cost = cost_(group);
            double apart = 0;
            for (const std::size_t node : members_of(group)) apart += singles_[node].cost;
            if (cost && *cost <= apart) parts.push_back({group, *cost});
        }
        return parts;
    }

    /// The cheapest cover of each prefix of the nodes follows from those of the shorter ones.
    Parts cover_by_runs(const Parts& runs) const {
        std::vector<Parts> ending(singles_.size());
        for (const Part& run : runs) ending[members_of(run.nodes).back()].push_back(run);
        std::vector<double> least(singles_.size() + 1, 0);
        Parts last = singles_;
        for (std::size_t node = 0; node < singles_.size(); ++node) {
            least[node + 1] = least[node] + singles_[node].cost;
            for (const Part& run : ending[node]) {
                const double cost = least[node + 1 - run.nodes.count()] + run.cost;
                if (cost > least[node + 1]) continue;
                least[node + 1] = cost;
                last[node] = run;
            }
        }
        Parts parts;
        for (std::size_t end = singles_.size(); end > 0; end -= parts.back().nodes.count())
            parts.push_back(last[end - 1]);
        return parts;
    }

    /// Pairs of nodes, those that share most first. Last come mere neighbours, which could still save a launch.
    std::vector<std::pair<std::size_t, std::size_t>> links() const {
        std::vector<std::tuple<double, std::size_t, std::size_t>> ranked;
        std::optional<std::size_t> previous;
        for (const std::size_t node : members_of(fusible_)) {
            for (const auto& [other, bytes] : graph_.nodes[node].partners)
                ranked.emplace_back(-bytes, node - other, other);
            if (previous) ranked.emplace_back(1, node - *previous, *previous);
            previous = node;
        }
        std::ranges::sort(ranked);
        std::vector<std::pair<std::size_t, std::size_t>> pairs;
        for (const auto& [bytes, distance, first] : ranked) pairs.emplace_back(first, first + distance);
        return pairs;
    }

    /// Joins groups two at a time, in rounds in which each is joined at most once.
    Parts join(Parts parts) const {
        const auto pairs = links();
        std::vector<NodeSet> group_of(singles_.size());
        for (const Part& part : parts) {
            for (const std::size_t node : members_of(part.nodes)) group_of[node] = part.nodes;
        }
        std::unordered_set<NodeSet> tried;
        std::size_t spent = 0;
        const std::size_t budget = least_joining_budget + joining_budget * singles_.size();
        for (bool progress = true; progress;) {
            progress = false;
            std::vector<int> refusals(singles_.size(), 0);
            for (const auto& [a, b] : pairs) {
                if (refusals[a] >= most_refusals || refusals[b] >= most_refusals || group_of[a][b]) continue;
                const NodeSet both = group_of[a] | group_of[b];
                if (spent > budget || !may_try(both) || !tried.insert(both).second) continue;
                progress = true;
                const NodeSet group = paths_.hull(both, parts);
                spent += may_try(group) ? group.count() : 1;
                const bool joined = may_try(group) && replace(parts, group);
                for (const std::size_t node : members_of(joined ? group : both)) {
                    refusals[node] += joined ? most_refusals : 1;
                    if (joined) group_of[node] = group;
                }
            }
        }
        return parts;
    }

    /// Puts the group in place of the parts that it holds, unless they cost less.
    bool replace(Parts& parts, const NodeSet& group) const {
        const auto is_inside = [&](const Part& part) { return (part.nodes & group).any(); };
        double apart = 0;
        for (const Part& part : parts) apart += is_inside(part) ? part.cost : 0;
        const auto cost = cost_(group);
        if (!cost || *cost > apart) return false;
        std::erase_if(parts, is_inside);
        parts.push_back({group, *cost});
        return true;
    }

    const FusionGraph& graph_;
    const GroupCost& cost_;
    Paths paths_;
    Parts singles_;
    NodeSet fusible_;
};

}  // namespace

FusionGraph::Node& FusionGraph::add(const NodeSet& direct) {
    Node node{direct};
    for (const std::size_t other : members_of(direct)) node.after |= nodes[other].after;
    return nodes.emplace_back(std::move(node));
}

std::vector<std::size_t> members_of(const NodeSet& set) {
    constexpr std::size_t word = 64;
    std::vector<std::size_t> members;
    for (std::size_t first = 0; first < most_nodes; first += word) {
        for (auto bits = (set >> first & NodeSet(~0ULL)).to_ullong(); bits != 0; bits &= bits - 1)
            members.push_back(first + std::countr_zero(bits));
    }
    return members;
}

std::vector<NodeSet> cheapest_cover(const FusionGraph& graph, const GroupCost& cost, const std::vector<NodeSet>& runs,
                                    std::size_t budget) {
    return Fuser(graph, cost).cover(runs, budget);
}

}  // namespace tegula::plan
