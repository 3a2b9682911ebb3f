#pragma once

// Splitters, joiners and the filters that only move items never run. Each word that a *worker*, one of the other
// nodes, reads is traced back through them to the worker that pushed it.

#include "streamit/firing.h"
#include "streamit/schedule.h"

namespace tegula::streamit {

/// A word of all that a worker ever pushes, or a constant.
struct Origin {
    int node = -1;
    std::int64_t word = 0;  ///< Or the constant's bits.
};

/// What a worker does in the steady state.
struct Demand {
    /// Which of its firings have an effect, or push a word that is used.
    std::vector<bool> live;
    /// The steady state falls into this many equal parts, each of which reads and skips as the first does.
    std::int64_t cells = 1;
    /// The workers that it reads from.
    std::set<int> sources;
};

class Routes {
public:
    Routes(World& world, const Graph& graph, const Schedule& schedule, const std::vector<Behaviour>& behaviours);

    bool works(int node) const { return works_[node]; }
    /// Whether it is a worker with a live firing.
    bool runs(int node) const { return runs_[node]; }
    const Demand& demand(int node) const { return demands_[node]; }

    /// Of a word of all that a worker ever reads.
    Origin origin(int node, std::int64_t word) const;
    /// The same for the first steady state: both words count from where the start-up left off, so history is negative.
    Origin steady_origin(int node, std::int64_t word) const;

    /// The words that a worker's first firings pop and push.
    std::int64_t popped_words(int node, std::int64_t firings) const;
    std::int64_t pushed_words(int node, std::int64_t firings) const;
    /// What it pushes in a steady state.
    std::int64_t steady_words(int node) const { return schedule_.steady[node] * word_rates(graph_.nodes[node]).push; }

private:
    bool must_work(int number) const;
    void trace(int node, World& world);

    const Graph& graph_;
    const Schedule& schedule_;
    const std::vector<Behaviour>& behaviours_;
    std::vector<bool> works_;
    std::vector<bool> runs_;
    std::vector<Demand> demands_;
    std::vector<std::vector<int>> ports_;  ///< A joiner's edges that carry items, by their place in its cycle.
};

}  // namespace tegula::streamit
