#pragma once

// Runs a StreamIt graph: its start-up, and then batches of steady states, in memory that does not grow.

#include "stream/graph_job.h"

namespace tegula::stream {

/// A graph's ties to the world. Nodes are readers and writers, and words are in the storage type of their items.
struct Ports {
    /// Gives an array of the words of so many items; of fewer only at the end.
    std::function<Array(int node, std::int64_t items)> read;
    std::function<void(int node, const Array& words)> write;
    std::function<void(const std::string& text)> print;
    /// Is asked between batches, with the steady states done so far.
    std::function<bool(std::int64_t iterations)> goes_on = [](std::int64_t) { return true; };
};

struct Limits {
    std::optional<std::int64_t> iterations;
    std::optional<std::int64_t> outputs;  ///< Items printed or written.
    /// The most items of a reader in a batch, if they come as they happen.
    std::optional<std::int64_t> batch_items;
};

struct GraphOutcome {
    std::int64_t iterations = 0;
    std::int64_t outputs = 0;
    bool input_ended = false;
    std::int64_t unused_items = 0;  ///< Read, but too few for another steady state.
    bool compiled = false;
    double seconds = 0;
    std::vector<plan::DroppedPin> dropped_pins;
};

/// The most items that a steady state prints or writes.
std::int64_t most_outputs(const streamit::Compiled& graph);

GraphOutcome run_graph(const streamit::Compiled& graph, const driver::Options& options, const Ports& ports,
                       const Limits& limits);

/// Runs the start-up, and gives the arguments of a GraphJob for the first batch. Nothing if the input is too short.
std::optional<NamedArrays> first_batch(const streamit::Compiled& graph, const Ports& ports, std::int64_t iterations);

}  // namespace tegula::stream
