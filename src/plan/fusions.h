#pragma once

// The search over fusions, on a bare graph. It knows nothing of stages or devices.

#include <bitset>
#include <functional>
#include <map>
#include <optional>
#include <vector>

namespace tegula::plan {

constexpr std::size_t most_nodes = 256;
using NodeSet = std::bitset<most_nodes>;

/// The search itself puts no more than this many nodes in a group.
constexpr std::size_t largest_fusion = 24;

/// Nodes are numbered in an order in which they could run.
struct FusionGraph {
    struct Node {
        NodeSet after;  ///< The nodes that must run before it, directly or not.
        bool fuses = true;
        /// The earlier nodes with which it shares data, and about how many bytes one kernel for both would save.
        std::map<std::size_t, double> partners;
    };
    std::vector<Node> nodes;

    /// Adds a node that must follow some others.
    Node& add(const NodeSet& direct);
};

/// What one kernel for a set of nodes costs; nothing if there is none. A single node always has a cost.
using GroupCost = std::function<std::optional<double>(const NodeSet&)>;

/// Groups that hold each node once, in an order in which they can run. So no path leaves a group and comes back.
///
/// If the groups that are connected by partners have no more than `budget` nodes in all, it is the cheapest cover by
/// those and `runs`, which are groups of consecutive nodes. Otherwise neighbours are joined while that pays, and the
/// number of nodes that are costed grows only as the graph does.
std::vector<NodeSet> cheapest_cover(const FusionGraph& graph, const GroupCost& cost, const std::vector<NodeSet>& runs,
                                    std::size_t budget);

/// In rising order.
std::vector<std::size_t> members_of(const NodeSet& set);

}  // namespace tegula::plan
