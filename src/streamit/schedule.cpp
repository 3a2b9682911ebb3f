#include "streamit/schedule.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "syntax/diagnostic.h"

namespace tegula::streamit {
namespace {

using syntax::fail;
using Counts = std::vector<std::int64_t>;

/// The demands of a start-up settle in a few sweeps, unless a loop feeds on itself.
constexpr int most_sweeps = 1000;
/// Each burst becomes code.
constexpr std::size_t most_bursts = 1 << 15;

class Scheduler {
public:
    Scheduler(const Graph& graph, World& world)
        : graph_(graph), world_(world), size_(static_cast<int>(graph.nodes.size())) {}

    Schedule run() {
        result_.steady.resize(size_);
        for (int node = 0; node < size_; ++node) {
            if (result_.steady[node] == 0) balance(node);
        }
        for (const Edge& edge : graph_.edges) limit(edge.from, result_.steady[edge.from] * edge.push, edge.type->words);
        count_start_up();
        Counts fired(size_);
        result_.start_order = simulate(0, size_, fired, result_.start);
        for (int begin = 0, end = 0; begin < size_; begin = end) {
            while (end < size_ && graph_.nodes[end].loop == graph_.nodes[begin].loop) ++end;
            if (graph_.nodes[begin].loop >= 0) order_loop(begin, end, fired);
        }
        return std::move(result_);
    }

private:
    void limit(int node, std::int64_t count, std::int64_t words = 1) const {
        if (count <= most_words / words) return;
        fail(graph_.nodes[node].place,
             fmt::format("the rates around '{}' need more than the limit of {} firings or numbers in one steady state",
                         graph_.nodes[node].name, most_words));
    }

    [[noreturn]] void unbalanced(const Edge& edge, const std::string& why) const {
        const Node& from = graph_.nodes[edge.from];
        const Node& to = graph_.nodes[edge.to];
        fail((to.routes() && !from.routes() ? from : to).place,
             fmt::format("the rates cannot balance: '{}' pushes {} and '{}' pops {} in each firing{}", from.name,
                         edge.push, to.name, edge.pop, why));
    }

    /// Gives rates to all that is connected to `root`. They stay the least integers throughout.
    void balance(int root) {
        Counts& rates = result_.steady;
        std::vector<int> reached = {root};
        rates[root] = 1;
        // Depth first and downstream first, so that a fault shows where a branch rejoins.
        for (std::vector<int> open = {root}; !open.empty();) {
            const int node = open.back();
            open.pop_back();
            std::vector<int> edges = graph_.nodes[node].inputs;
            std::ranges::copy(graph_.nodes[node].outputs, std::back_inserter(edges));
            for (const int number : edges) {
                const Edge& edge = graph_.edges[number];
                if ((edge.push == 0) != (edge.pop == 0)) unbalanced(edge, "");
                limit(node, std::max(edge.push, edge.pop));
                const int other = edge.from == node ? edge.to : edge.from;
                if (edge.push == 0 || rates[other] != 0) continue;
                const std::int64_t items = rates[node] * (edge.from == node ? edge.push : edge.pop);
                const std::int64_t each = edge.from == node ? edge.pop : edge.push;
                const std::int64_t common = std::gcd(items, each);
                for (std::size_t i = 0; common != each && i < reached.size(); ++i)
                    limit(other, rates[reached[i]] *= each / common);
                limit(other, rates[other] = items / common);
                reached.push_back(other);
                open.push_back(other);
            }
        }
        for (const int node : reached) {
            for (const int number : graph_.nodes[node].outputs) {
                const Edge& edge = graph_.edges[number];
                if (rates[edge.from] * edge.push == rates[edge.to] * edge.pop) continue;
                const std::int64_t common = std::gcd(rates[edge.from], rates[edge.to]);
                unbalanced(edge, fmt::format(", but the rest of the graph makes them fire in the ratio {} to {}",
                                             rates[edge.from] / common, rates[edge.to] / common));
            }
        }
    }

    /// The items that must have come for so many firings of an edge's consumer.
    std::int64_t needed(const Edge& edge, std::int64_t firings) const {
        const Node& node = graph_.nodes[edge.to];
        if (firings == 0 || node.routes()) return popped(graph_, edge, firings);
        return std::max(node.rates(true).peek, popped(graph_, edge, firings - 1) + node.rates(firings == 1).peek);
    }

    /// The most firings, up to `most`, that the items allow.
    std::int64_t possible(const Edge& edge, std::int64_t items, std::int64_t most) const {
        std::int64_t least = 0;
        while (least < most) {
            const std::int64_t middle = (least + most + 1) / 2;
            needed(edge, middle) <= items ? least = middle : most = middle - 1;
        }
        return least;
    }

    /// Fires its producer enough for what the consumer does at start-up, and for its peeking after. Says if that is
    /// more.
    bool supply(const Edge& edge) {
        Counts& start = result_.start;
        const Rates& work = graph_.nodes[edge.to].work;
        const std::int64_t lack =
            std::max(needed(edge, start[edge.to]), popped(graph_, edge, start[edge.to]) + work.peek - work.pop) -
            pushed(graph_, edge, start[edge.from]);
        if (lack <= 0) return false;
        if (edge.push == 0) unbalanced(edge, ", so the items that the start-up needs never come");
        start[edge.from] += (lack + edge.push - 1) / edge.push;
        if (graph_.nodes[edge.from].loop >= 0 && start[edge.from] > most_words) deadlock(edge.to);
        limit(edge.from, start[edge.from]);
        limit(edge.from, pushed(graph_, edge, start[edge.from]), edge.type->words);
        return true;
    }

    void count_start_up() {
        Counts& start = result_.start;
        for (const Node& node : graph_.nodes) start.push_back(node.prework ? 1 : 0);
        for (int sweep = 0, starved = 0; starved >= 0; ++sweep) {
            if (sweep == most_sweeps) deadlock(starved);
            starved = -1;
            for (int node = size_ - 1; node >= 0; --node) {
                for (const int edge : graph_.nodes[node].inputs) {
                    if (supply(graph_.edges[edge]) && graph_.edges[edge].from > node) starved = node;
                }
            }
        }
        // A node that fires at all takes what has come, so that it and its producer stay in step and can be fused.
        for (int number = 0; number < size_; ++number) {
            const Node& node = graph_.nodes[number];
            if (start[number] == 0 || node.loop >= 0 || node.prework || node.work.pop == 0) continue;
            std::int64_t most = std::min(2 * start[number] + result_.steady[number], most_words);
            for (const int input : node.inputs) {
                const Edge& edge = graph_.edges[input];
                most = possible(edge, pushed(graph_, edge, start[edge.from]), most);
            }
            start[number] = most;
        }
    }

    /// Names the first filter at or after a node that waits.
    [[noreturn]] void deadlock(int waiting) const {
        int named = waiting;
        const int loop = graph_.nodes[waiting].loop;
        while (named < size_ && graph_.nodes[named].loop == loop && graph_.nodes[named].routes()) ++named;
        const Node& node = graph_.nodes[named < size_ ? named : waiting];
        fail(node.place, fmt::format("this feedback loop deadlocks: '{}' waits for items that only it can lead to; "
                                     "enqueue more of them",
                                     node.name));
    }

    /// An order in which the nodes of a stretch reach their `goal`, given all that they need from before it.
    std::vector<Burst> simulate(int begin, int end, Counts& fired, const Counts& goal) {
        std::vector<Burst> order;
        for (int waiting = begin; waiting >= 0;) {
            const std::size_t before = order.size();
            if ((world_.steps_left -= end - begin) < 0 || before > most_bursts + size_) {
                fail(graph_.nodes[waiting].place,
                     fmt::format("the schedule of the loop around '{}' is too long", graph_.nodes[waiting].name));
            }
            waiting = -1;
            for (int node = begin; node < end; ++node) {
                std::int64_t most = goal[node];
                for (const int input : graph_.nodes[node].inputs) {
                    const Edge& edge = graph_.edges[input];
                    if (edge.from >= begin && most > fired[node])
                        most = possible(edge, pushed(graph_, edge, fired[edge.from]), most);
                }
                if (most > fired[node]) order.push_back({node, fired[node], most - fired[node]});
                fired[node] = std::max(fired[node], most);
                if (most < goal[node] && waiting < 0) waiting = node;
            }
            if (waiting >= 0 && order.size() == before) deadlock(waiting);
        }
        return order;
    }

    void order_loop(int begin, int end, Counts& fired) {
        std::int64_t rounds = 0;
        for (int node = begin; node < end; ++node) rounds = std::gcd(rounds, result_.steady[node]);
        Counts goal = fired;
        for (int node = begin; node < end; ++node) goal[node] += result_.steady[node] / rounds;
        std::vector<Burst>& order = result_.loop_orders[graph_.nodes[begin].loop] = simulate(begin, end, fired, goal);
        for (Burst& burst : order) burst.first -= result_.start[burst.node];
    }

    const Graph& graph_;
    World& world_;
    int size_;
    Schedule result_;
};

}  // namespace

std::int64_t pushed(const Graph& graph, const Edge& edge, std::int64_t firings) {
    const Node& node = graph.nodes[edge.from];
    return firings * edge.push + (firings > 0 && node.prework ? node.prework->push - edge.push : 0);
}

std::int64_t popped(const Graph& graph, const Edge& edge, std::int64_t firings) {
    const Node& node = graph.nodes[edge.to];
    return firings * edge.pop + (firings > 0 && node.prework ? node.prework->pop - edge.pop : 0);
}

Schedule schedule(const Graph& graph, World& world) { return Scheduler(graph, world).run(); }

}  // namespace tegula::streamit
