#pragma once

// Steps as a graph: which must stay in order, and which share data.

#include <span>

#include "plan/fusions.h"
#include "prepare/program.h"

namespace tegula::plan {

/// Whether the stage reads no neighbour of its cell, and no cell of a finer or coarser grid.
bool is_map(const ir::Kernel& kernel, const prepare::Stage& stage);

/// Whether no step may move past this one: it holds a loop or a Break.
bool is_barrier(const prepare::Step& step);

/// A node is a step, with the Declares that it is the first to need and the Copies that rename its results.
/// It follows the nodes that write what it uses, that use what it writes, and that make a check.
class StepGraph {
public:
    /// `steps` are consecutive, at most `most_nodes`, and none is a barrier.
    StepGraph(prepare::Program& program, std::span<const prepare::Step> steps);

    const FusionGraph& graph() const { return graph_; }
    bool only_maps() const { return only_maps_; }

    /// In their order in the program.
    std::vector<const prepare::Step*> steps_of(const NodeSet& group) const;
    /// What the group writes and something outside it reads.
    ir::VarSet outputs_of(const NodeSet& group) const;

private:
    /// One value of a variable.
    struct Version {
        NodeSet readers;
        bool outlives = false;  ///< It is used after all the steps.
    };
    struct Node {
        std::vector<const prepare::Step*> steps;
        ir::VarSet reads;
        std::map<ir::VarId, Version> writes;
        bool checks = false;
        bool fuses = false;
    };

    void include(Node& node, const prepare::Step& step);
    void link(const ir::VarSet& live_after);

    prepare::Program& program_;
    std::vector<Node> nodes_;
    FusionGraph graph_;
    bool only_maps_ = true;
};

}  // namespace tegula::plan
