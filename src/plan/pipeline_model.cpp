#include "plan/pipeline_model.h"

#include <algorithm>

#include "plan/arithmetic.h"

namespace tegula::plan {

double swept_extent(const Pipeline& pipeline, const Pipeline::Sweep& sweep, const Extents& tile, std::size_t axis) {
    const Pipeline::Node& head = pipeline.head(sweep);
    const double tiles = real(ceil_div(pipeline.grid[axis], tile[axis]));
    const double covered = real(pipeline.grid[axis] / pipeline.finest[axis] * head.rates[axis]);
    const double extent = real(head.link->extents[axis]);
    const double margins = real(sweep.margins[axis].before + sweep.margins[axis].after);
    return std::clamp((std::min(covered, extent) + margins * (tiles - 1)) / tiles, 1.0, extent);
}

Traffic traffic_of(prepare::Program& program, const Pipeline& pipeline, const Extents& tile) {
    const ir::Kernel& kernel = program.call.kernel;
    const auto bytes_of = [&](ir::VarId array, const std::vector<std::size_t>& axes) {
        double bytes = byte_size(kernel[array].type) * (axes.empty() ? 1 : real(components_of(kernel, array, axes)));
        for (std::size_t axis = 0; axis < kernel[array].shape.size() && axes.empty(); ++axis)
            bytes *= real(program.intervals.estimate.extent(array, axis));
        return bytes;
    };
    Traffic traffic;
    std::map<ir::VarId, std::pair<double, double>> inputs;
    double computed = 0;
    double needed = 0;
    for (const Pipeline::Sweep& sweep : pipeline.sweeps) {
        OnAxes<double> swept{};
        double cells = 1;
        for (std::size_t axis = 0; axis < pipeline.rank(); ++axis) {
            swept[axis] = swept_extent(pipeline, sweep, tile, axis);
            cells *= swept[axis] * real(ceil_div(pipeline.grid[axis], tile[axis]));
        }
        const double share = cells / pipeline.head(sweep).link->cells;
        computed += cells;
        needed += pipeline.head(sweep).link->cells;
        for (const Pipeline::Sweep::Part& part : sweep.parts) {
            const Pipeline::Node& node = pipeline.nodes[part.node];
            for (const auto& [array, holder] : node.outputs)
                traffic.outputs += node.link->cells * bytes_of(array, write_of(pipeline, {part.node, array}).axes);
            for (std::size_t i = 0; i < node.sources.size(); ++i) {
                if (node.sources[i].node != Pipeline::Value::in_memory) continue;
                const Link::Use& use = node.link->uses[i];
                double bytes = bytes_of(use.array, use.axes);
                double halo = 1;
                for (std::size_t axis = 0; axis < use.axes.size(); ++axis) {
                    const AxisReach& reach = use.reach[axis];
                    bytes *= real(node.link->extents[axis] * reach.scale) / real(reach.divisor);
                    if (tile[axis] < pipeline.grid[axis])
                        halo *= 1 + real(reach.most - reach.least) / (real(reach.scale) * swept[axis]);
                }
                auto& [whole, fetched] = inputs[node.sources[i].array];
                whole = std::max(whole, bytes);
                fetched = std::max(fetched, bytes * std::max(1.0, share) * halo);
            }
        }
    }
    for (const auto& [array, bytes] : inputs) {
        traffic.inputs += bytes.first;
        traffic.fetched += bytes.second;
    }
    traffic.redundancy = computed / needed;
    return traffic;
}

Extents whole_tile(const Pipeline& pipeline, Extents tile) {
    for (std::size_t axis = 0; axis < tile.size(); ++axis)
        tile[axis] = round_up(std::min(tile[axis], std::int64_t{1} << 50), pipeline.finest[axis]);
    return tile;
}

}  // namespace tegula::plan
