#pragma once

#include "lower/loops.h"
#include "plan/pipeline.h"

namespace tegula::lower {

/// One tile of a pipeline as its kernel sees it: where it lies, where its layers are, and what a sweep's cell does.
class PipelineTile {
public:
    using Sweep = plan::Pipeline::Sweep;
    explicit PipelineTile(KernelWriter& out);

    KernelWriter& out;
    const plan::Pipeline& pipeline;
    Cell grid;  ///< In cells of the finest grid.
    Box box;    ///< In cells of the coarsest.

    /// The cells of a sweep that the tile computes.
    const Box& region(const Sweep& sweep) const { return regions_[&sweep - pipeline.sweeps.data()]; }

    /// Puts what a cell of the sweep does, and gives its stores. Each layer is accessed as an array of the program, and
    /// every border is spelt out. With `first_channel`, the others are left out.
    ir::Block compute(const Sweep& sweep, const Cell& cell, bool first_channel = false);
    /// The axes of such an array that are the grid's, if the pipeline writes it or its loads are all regular.
    const std::vector<std::size_t>* axes_of(ir::VarId array) const;
    bool is_layer(ir::VarId array) const { return layers_.contains(array); }

    /// Moves the rings on to a round that starts at the row `front`, `distance` rows from the first round's.
    void advance(ir::ExprId front, ir::ExprId distance);
    /// Turns the accesses of layers into accesses of the tile's memory. `name_row` may replace where a row starts.
    ir::Block in_layers(ir::Block block, const std::function<ir::ExprId(ir::ExprId)>& name_row = {});

private:
    struct Layer {
        const plan::Pipeline::Layer* plan = nullptr;
        ir::VarId buffer;
        Cell strides;       ///< For each axis of the array.
        ir::ExprId origin;  ///< The element at which all subscripts would be zero.
        ir::ExprId ring_rows;
        ir::ExprId ring_shift;  ///< Takes a row to its slot, or to that plus `ring_rows`.
    };

    void place_layer(const plan::Pipeline::Layer& layer, const plan::LayerPlaces::Place& place);
    /// Rewrites a node's expressions for one of its cells.
    ir::Rewriter& at(int node, const Cell& cell);
    ir::ExprId load(int node, const ir::Expr& load);

    std::vector<Box> regions_;
    std::map<plan::Pipeline::Value, ir::VarId> arrays_;  ///< That stand for the layers.
    std::map<ir::VarId, Layer> layers_;
    std::map<ir::VarId, std::vector<std::size_t>> axes_;
    std::map<std::pair<int, Cell>, ir::Rewriter> cells_;
};

/// Writes the body of a CPU's kernel, which marches through rings of rows.
void march(PipelineTile& tile, const device::Cpu& cpu);

}  // namespace tegula::lower
