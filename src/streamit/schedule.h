#pragma once

// How often each node fires: at start-up, and in each steady state after that.

#include "streamit/graph.h"

namespace tegula::streamit {

/// Consecutive firings of one node.
struct Burst {
    int node = 0;
    std::int64_t first = 0;
    std::int64_t count = 0;
};

struct Schedule {
    std::vector<std::int64_t> steady;
    std::vector<std::int64_t> start;  ///< A prework counts as one.
    std::vector<Burst> start_order;
    /// For each outermost feedback loop: an order for its own least steady state, with firings counted from that start.
    std::map<int, std::vector<Burst>> loop_orders;
};

/// Solves the balance equations. Rates that do not balance and loops that deadlock are Diagnostics.
Schedule schedule(const Graph& graph, World& world);

/// The items that the first firings of its two ends put on an edge, and take from it.
std::int64_t pushed(const Graph& graph, const Edge& edge, std::int64_t firings);
std::int64_t popped(const Graph& graph, const Edge& edge, std::int64_t firings);

}  // namespace tegula::streamit
