#include <algorithm>
#include <cmath>

#include "plan/arithmetic.h"
#include "plan/gpu_costs.h"
#include "plan/pipeline_model.h"

namespace tegula::plan {
namespace {

using Sweep = Pipeline::Sweep;

// Estimates of what the generated kernels spend. None has been measured on a GPU.
constexpr double sharing_operations = 2 + index_operations;  ///< A store to a layer, and a share of its loop.
constexpr double sweep_operations = 40;                      ///< Per thread, to start on a sweep's box.
constexpr int pipeline_registers = 32;
constexpr int sweep_registers = 4;
/// Each sweep takes several arguments, of which OpenCL promises room for 128.
constexpr std::size_t most_arguments = 96;

std::size_t arguments_of(const Pipeline& pipeline) {
    std::size_t count = 3 * pipeline.rank() * pipeline.sweeps.size() + (1 + pipeline.rank()) * pipeline.layers.size();
    for (const Pipeline::Node& node : pipeline.nodes) {
        count +=
            node.outputs.size() + std::ranges::count(node.sources, Pipeline::Value::in_memory, &Pipeline::Value::node);
    }
    return count;
}

/// The bytes that one cell of a sweep loads from global memory.
double requested_bytes(const ir::Kernel& kernel, const Pipeline& pipeline, const Sweep& sweep) {
    double bytes = 0;
    for (const Sweep::Part& part : sweep.parts) {
        const Pipeline::Node& node = pipeline.nodes[part.node];
        for (std::size_t i = 0; i < node.sources.size(); ++i) {
            if (node.sources[i].node == Pipeline::Value::in_memory)
                bytes += part.copies * node.link->uses[i].loads * byte_size(kernel[node.sources[i].array].type);
        }
    }
    return bytes;
}

Cost cost_of(prepare::Program& program, const GpuCosts& costs, const KernelPlan& plan) {
    const Pipeline& pipeline = *plan.pipeline;
    const device::Gpu& gpu = costs.gpu;
    double blocks = 1;
    for (std::size_t axis = 0; axis < pipeline.rank(); ++axis)
        blocks *= real(ceil_div(pipeline.grid[axis], plan.tile[axis]));
    const Occupancy filled = costs.occupancy(blocks, plan);
    const Traffic traffic = traffic_of(program, pipeline, plan.tile);
    const double threads = plan.block_x * plan.block_y;
    double cycles = 0;
    double waits = 0;
    Cost cost{.launches = 1, .global_bytes = traffic.outputs, .redundancy = traffic.redundancy};
    for (const Sweep& sweep : pipeline.sweeps) {
        double cells = 1;
        double turns = 1;
        for (std::size_t axis = 0; axis < pipeline.rank(); ++axis) {
            const std::size_t from_last = pipeline.rank() - 1 - axis;
            const double extent = swept_extent(pipeline, sweep, plan.tile, axis);
            cells *= extent;
            turns *= std::ceil(extent / (from_last == 0 ? plan.block_x : from_last == 1 ? plan.block_y : 1));
        }
        const bool meets_borders = pipeline.grid.back() < 4 * plan.tile.back();
        cycles += threads *
                  (sweep_operations / gpu.f32_ops_per_cycle + turns * costs.cycles_per_cell(sweep.work, meets_borders));
        const double requested = requested_bytes(program.call.kernel, pipeline, sweep);
        cost.global_bytes += blocks * cells * requested;
        waits += gpu.barrier_cycles / gpu.clock_hz + (requested > 0 ? turns * gpu.memory_latency_seconds : 0);
    }
    const double arrays = traffic.inputs + traffic.outputs;
    cost.compute_seconds = blocks * cycles / costs.cycles_per_second() / filled.efficiency;
    cost.memory_seconds =
        std::max(arrays / costs.bandwidth(arrays), (traffic.fetched + traffic.outputs) / gpu.l2_bandwidth) /
        filled.efficiency;
    cost.latency_seconds = gpu.launch_seconds + waits;
    cost.seconds = cost.latency_seconds + overlapped(cost.compute_seconds, cost.memory_seconds,
                                                     pipeline.layers.empty() ? 0.1 : 1 / filled.resident);
    return cost;
}

}  // namespace

void pipeline_plans(prepare::Program& program, Pipeline pipeline, const device::Gpu& gpu, const Schedule& pins,
                    const Model::Offer& offer) {
    const ir::Kernel& kernel = program.call.kernel;
    choose_sweeps(kernel, pipeline, sharing_operations, false);
    find_margins(pipeline);
    const bool shares = !pipeline.layers.empty();
    KernelPlan plan{.memory = shares                             ? GpuMemory::Shared
                              : pins.memory == GpuMemory::Global ? GpuMemory::Global
                                                                 : GpuMemory::Readonly};
    if (pins.memory.value_or(plan.memory) != plan.memory || arguments_of(pipeline) > most_arguments) return;
    const GpuCosts costs(gpu);
    plan.block_x = pins.block.empty() ? 32 : static_cast<int>(pins.block[0]);
    plan.block_y = pins.block.size() > 1 ? static_cast<int>(pins.block[1])
                   : pins.block.empty()  ? std::clamp(gpu.max_threads_per_block / 32, 1, 8)
                                         : 1;
    const int threads = plan.block_x * plan.block_y;
    const int largest =
        std::ranges::max(pipeline.sweeps, {}, [](const Sweep& sweep) { return sweep.work.size; }).work.size;
    plan.registers =
        std::min(costs.register_limit(threads),
                 pipeline_registers + sweep_registers * static_cast<int>(pipeline.sweeps.size()) + largest / 4);
    std::vector<Extents> choices{{8, 16, 32, 64}, {32, 64, 128}};
    if (pipeline.rank() > 2) choices = {{1, 4, 8}, {8, 16}, {32, 64}};
    plan.pipeline = std::make_shared<const Pipeline>(std::move(pipeline));
    std::set<Extents> tried;
    each_tile(choices, pins.tile, [&](const Extents& tile) {
        plan.tile = whole_tile(*plan.pipeline, tile);
        double cells = 1;
        for (const std::int64_t extent : plan.tile) cells *= real(extent);
        plan.coarsen = static_cast<int>(std::min(1e9, std::ceil(cells / threads)));
        plan.layout.bytes = place_layers(kernel, *plan.pipeline, plan.tile, 0).bytes;
        if (!tried.insert(plan.tile).second || plan.layout.bytes > gpu.max_shared_bytes_per_block ||
            plan.coarsen != pins.coarsen.value_or(plan.coarsen))
            return;
        plan.cost = cost_of(program, costs, plan);
        offer(plan);
    });
}

}  // namespace tegula::plan
