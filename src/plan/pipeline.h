#pragma once

// A pipeline is a set of stages, on grids that may differ by whole ratios, that one tile computes from start to end.
// Each stage is inlined into its readers, kept in a layer of the tile, or stored. A tile is a box of the coarsest grid,
// and a stage's *rate* is how many of its own cells lie along one cell of that.

#include <map>
#include <memory>
#include <span>

#include "plan/links.h"
#include "plan/plan.h"

namespace tegula::plan {

struct Pipeline {
    /// An array as a node writes it; or, with no node, as it is in memory before the pipeline.
    struct Value {
        static constexpr int in_memory = -1;
        int node = in_memory;
        ir::VarId array;

        bool operator==(const Value&) const = default;
        bool operator<(const Value& other) const { return std::tie(node, array) < std::tie(other.node, other.array); }
    };

    struct Node {
        std::shared_ptr<const Link> link;
        std::vector<Value> sources;  ///< For each of the link's uses.
        OnAxes<std::int64_t> rates{1, 1, 1};
        /// The arrays that it writes and that outlive the pipeline, with the variables that hold them then. No node
        /// reads those of a node that has any.
        std::map<ir::VarId, ir::VarId> outputs;
        bool inlined = false;
    };

    /// An array that a tile keeps: in a ring of rows on a CPU, and in shared memory on a GPU.
    struct Layer {
        Value value;
        int sweep = 0;
        bool interleaved = false;  ///< Its channels lie as in memory. Otherwise each component has rows of its own.
        /// The first row that a round needs, counted from the rate times the round's first row.
        std::int64_t oldest_row = 0;
    };

    /// One loop nest, over the cells of some nodes that have one shape and do not depend on each other.
    struct Sweep {
        struct Part {
            int node = 0;
            int copies = 1;  ///< How many of the node's cells one cell of the sweep works out.
        };
        std::vector<Part> parts;  ///< Those nodes and the ones inlined into them, readers first.
        /// How far its cells reach past the tile. A margin may be negative.
        OnAxes<Margin> margins{};
        std::int64_t lead = 0;  ///< Its first row in a round, counted as `oldest_row` is.
        /// So many neighbours in a row are worked out together, each in a vector of its own, so that reads of a coarser
        /// grid are of consecutive elements.
        std::int64_t phases = 1;
        std::int64_t row_phases = 1;  ///< The like for rows.
        VectorShape shape;
        bool streams = false;  ///< Its stores to memory pass the caches by.
        /// The next sweep reads it only in the same columns, and so their blocks of vectors share one loop.
        bool joins_next = false;
        Work work;  ///< For one channel of one cell.

        int first() const { return parts.front().node; }
    };

    std::vector<Node> nodes;    ///< In the program's order.
    std::vector<Sweep> sweeps;  ///< In the order in which they run.
    std::vector<Layer> layers;
    std::vector<ir::Copy> aliases;  ///< Further names for the outputs.
    /// The highest rates. A plan's tile is in cells of this size.
    OnAxes<std::int64_t> finest{1, 1, 1};
    Extents grid;          ///< In the same cells.
    Extents largest_grid;  ///< Of any call that the code serves.

    std::size_t rank() const { return grid.size(); }
    const Node& head(const Sweep& sweep) const { return nodes[sweep.first()]; }
    /// Whether all its cells must be computed, whatever the other nodes read.
    static bool is_complete(const Node& node) { return !node.outputs.empty() || node.link->checks; }
};

/// Remembers what it has found out about each step, which must outlive it.
class PipelineFinder {
public:
    explicit PipelineFinder(prepare::Program& program) : program_(program) {}

    /// Null if the step is no link.
    const std::shared_ptr<const Link>& link(const prepare::Step& step);

    /// Joins links and Copies, and finds their rates. The result has no sweeps yet.
    std::optional<Pipeline> join(std::span<const prepare::Step* const> steps, const ir::VarSet& live_after);

private:
    bool add_outputs(Pipeline& pipeline, const std::map<ir::VarId, Pipeline::Value>& values,
                     const ir::VarSet& live_after);

    prepare::Program& program_;
    std::map<const prepare::Step*, std::shared_ptr<const Link>> links_;
    std::map<std::pair<const Link*, ir::VarId>, std::shared_ptr<const Link>> copies_;
};

/// Chooses which nodes to inline, and shares the rest out among sweeps. Keeping a value in a layer is taken to cost as
/// much as `keeping` operations. Without `in_vectors` a sweep has no phases, and a row is never flat.
void choose_sweeps(const ir::Kernel& kernel, Pipeline& pipeline, double keeping, bool in_vectors);

/// Works backwards from the outputs to each sweep's margins and lead, and each layer's oldest row.
void find_margins(Pipeline& pipeline);

/// Where a tile keeps a pipeline's layers.
struct LayerPlaces {
    struct Place {
        std::int64_t offset = 0;  ///< In bytes.
        /// In elements: for each axis of the grid, and then from one component to the next unless it is interleaved.
        Extents strides;
        std::int64_t ring_rows = 0;
    };
    std::vector<Place> places;
    std::int64_t bytes = 0;
};

/// On a CPU a layer's rows start on a multiple of this many cells.
constexpr std::int64_t layer_alignment = 64;

/// `rows_per_round` is in cells of the coarsest grid, and 0 for a tile that does not march.
LayerPlaces place_layers(const ir::Kernel& kernel, const Pipeline& pipeline, const Extents& tile,
                         std::int64_t rows_per_round);

/// How a node writes one of its arrays.
const prepare::Write& write_of(const Pipeline& pipeline, Pipeline::Value value);

}  // namespace tegula::plan
