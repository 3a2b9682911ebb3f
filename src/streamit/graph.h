#pragma once

// The flat graph that a program's composites build.

#include "streamit/evaluator.h"

namespace tegula::streamit {

/// The hidden field that `iter()` reads.
constexpr Name firing_counter = "iter()";

/// In items.
struct Rates {
    std::int64_t pop = 0;
    std::int64_t peek = 0;
    std::int64_t push = 0;

    auto operator<=>(const Rates&) const = default;  // NOLINT(modernize-use-nullptr): the 0 is the compiler's own
};

struct Node {
    enum class Kind : std::uint8_t {
        Filter,
        Copy,    ///< Identity. The one that closes a feedback loop pushes the enqueued items as its prework.
        Reader,  ///< A FileReader, or the program's input.
        Writer,  ///< A FileWriter, or the program's output.
        Duplicator,
        Splitter,
        Joiner,
    };
    Kind kind = Kind::Filter;
    std::string name;
    Place place;
    std::vector<int> inputs;  ///< Edges.
    std::vector<int> outputs;
    int loop = -1;  ///< The outermost feedback loop that holds it.

    const DataType* input_type = nullptr;  ///< Null for a splitter or a joiner.
    const DataType* output_type = nullptr;
    Rates work;  ///< Of a splitter or a joiner: the length of its cycle.
    std::optional<Rates> prework;

    const Stream* filter = nullptr;
    std::vector<VariablePtr> variables;  ///< Its captures, parameters and fields after `init`; or the enqueued items.
    std::string path;                    ///< Of a file; empty for the program's own input or output.

    bool routes() const { return kind >= Kind::Duplicator; }
    const Rates& rates(bool first_firing) const { return first_firing && prework ? *prework : work; }
};

struct Edge {
    int from = 0;
    int to = 0;
    const DataType* type = nullptr;
    /// The items of each firing but a prework.
    std::int64_t push = 0;
    std::int64_t pop = 0;
    /// Where those lie among the items of a splitter's or a joiner's whole cycle.
    std::int64_t split_offset = 0;
    std::int64_t join_offset = 0;
};

/// One line of the program's outline: a composite, or a node.
struct Heading {
    int depth = 0;
    std::string name;
    int node = -1;
};

/// Every edge leads to a later node, but for those that close a feedback loop. A loop's nodes are consecutive.
struct Graph {
    std::string name;
    Place place;
    std::vector<Node> nodes;
    std::vector<Edge> edges;
    std::vector<Heading> outline;
};

/// Declares the structs and runs the static blocks.
void set_up(World& world);

/// Runs the composites from `top`, and each filter's `init`.
Graph build_graph(World& world, const Stream& top);

}  // namespace tegula::streamit
