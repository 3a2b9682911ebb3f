#include "plan/projections.h"

#include <bit>
#include <cmath>

#include "plan/arithmetic.h"
#include "plan/cpu_costs.h"
#include "plan/gpu_registers.h"
#include "plan/model.h"
#include "prepare/accesses.h"

namespace tegula::plan {
namespace {

/// A tile's rows, and so the terms that one partial total takes in turn.
constexpr std::int64_t most_rows = 1024;
/// A CPU's tile is not cut below this many cells for the sake of more threads.
constexpr double least_shared_cells = 32768;
/// Rows that a CPU takes together: they share a vector's loads and a column's total, and their sums overlap in time.
constexpr int rows_together = 4;
constexpr int largest_blocked_cell = 40;
/// To add up the lanes of one row's total; and for the second kernel to take one partial total.
constexpr double lanes_cycles = 20;
constexpr double join_cycles = 2;

constexpr int block_threads = 256;
/// The most turns that a GPU's thread takes along one axis; and the blocks for each multiprocessor that fill it.
constexpr std::int64_t most_turns = 32;
constexpr double ample_blocks = 8;
/// A patch's loads are independent, so a thread hides as much latency as this many with one cell each. An estimate.
constexpr double overlapped_loads = 4;
/// Registers for a thread's place and its loops. Most of a patch's loads are in flight besides. An estimate.
constexpr double frame_registers = 32;

double product(const Extents& extents) {
    double cells = 1;
    for (const std::int64_t extent : extents) cells *= real(extent);
    return cells;
}

double tile_count(const Extents& grid, const Extents& tile) {
    double tiles = 1;
    for (std::size_t axis = 0; axis < grid.size(); ++axis) tiles *= real(ceil_div(grid[axis], tile[axis]));
    return tiles;
}

bool any_keeps(const std::vector<Projection>& totals, std::size_t axis) {
    return std::ranges::any_of(totals, [&](const Projection& total) { return total.keeps[axis]; });
}

struct ProjectionTraffic {
    double array_bytes = 0;
    double partials = 0;
    double partial_bytes = 0;
};

ProjectionTraffic traffic_of(const ir::Kernel& kernel, const StageCounts& counts, const std::vector<Projection>& totals,
                             const Extents& tile) {
    ProjectionTraffic traffic{counts.bytes_written};
    for (const Stream& stream : counts.reads) traffic.array_bytes += stream.bytes;
    for (const Projection& total : totals) {
        double partials = real(total.parts(counts.grid, tile));
        for (std::size_t axis = 0; axis < tile.size(); ++axis)
            partials *= total.keeps[axis] ? real(counts.grid[axis]) : 1;
        traffic.partials += partials;
        traffic.partial_bytes += 2 * partials * byte_size(kernel[total.target].type);
    }
    return traffic;
}

/// Whole rows where they are short. Axes along which columns are summed get the tile's rows first, since each cut of
/// one costs a row of partial totals.
Extents cpu_tile(const Extents& grid, const std::vector<Projection>& totals, int cores) {
    const std::size_t last = grid.size() - 1;
    Extents tile(grid.size(), 1);
    const auto cut = [&](std::size_t axis, std::int64_t most) {
        const std::int64_t extent = std::max<std::int64_t>(grid[axis], 1);
        const std::int64_t unit = axis == last ? 16 : axis + 1 == last ? rows_together : 1;
        tile[axis] =
            std::min(extent, round_up(ceil_div(extent, ceil_div(extent, std::max<std::int64_t>(most, 1))), unit));
    };
    cut(last, cpu_constants::longest_partial_sum);
    std::int64_t rows = most_rows;
    for (const bool summed_first : {true, false}) {
        for (std::size_t axis = last; axis-- > 0;) {
            const auto sums = [&](const Projection& total) { return total.keeps[last] && !total.keeps[axis]; };
            if (std::ranges::any_of(totals, sums) != summed_first) continue;
            cut(axis, rows);
            rows /= tile[axis];
        }
    }
    while (cores > 1 && tile_count(grid, tile) < 4 * cores && product(tile) >= 2 * least_shared_cells) {
        const auto widest = std::max_element(tile.begin(), tile.end() - 1);
        const std::size_t axis = *widest > 16 || tile[last] < 64 ? widest - tile.begin() : last;
        const std::int64_t before = tile[axis];
        cut(axis, ceil_div(before, 2));
        if (tile[axis] == before) break;
    }
    return tile;
}

int power_of_two_for(std::int64_t count, int most) {
    return static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::clamp<std::int64_t>(count, 1, most))));
}

}  // namespace

std::int64_t Projection::parts(const Extents& grid, const Extents& tile) const {
    double count = 1;
    for (std::size_t axis = 0; axis < grid.size(); ++axis)
        count *= keeps[axis] ? 1 : real(ceil_div(grid[axis], tile[axis]));
    return static_cast<std::int64_t>(std::min(count, 1e18));
}

std::vector<Projection> projections_of(const ir::Kernel& kernel, const prepare::Stage& stage) {
    std::vector<Projection> totals;
    for (const prepare::Write& write : stage.writes) {
        if (write.kind == prepare::Write::Kind::Dense) continue;
        const ir::Store& store = *prepare::stores_to(stage.body, write.var).front();
        Projection& total = totals.emplace_back(Projection{write.var, store.update, store.subscripts});
        for (const ir::Range& range : stage.ranges) {
            total.keeps.push_back(
                std::ranges::any_of(store.subscripts, [&](ir::ExprId id) { return kernel[id].var == range.var; }));
        }
    }
    return totals;
}

KernelPlan projection_plan(prepare::Program& program, const StageCounts& counts, const device::Cpu& cpu,
                           const Schedule& pins) {
    const CpuCosts costs(cpu);
    const std::vector<Projection> totals = projections_of(program.call.kernel, *counts.stage);
    const Work& work = counts.work;
    KernelPlan plan;
    plan.vectors = {
        {work.vectorises ? cpu.vector_bytes / work.widest : 1, work.size <= largest_blocked_cell ? rows_together : 1}};
    plan.tile = cpu_tile(counts.grid, totals, cpu.cores);
    // A larger tile would put too many terms in one float.
    for (std::size_t i = 1; i <= std::min(pins.tile.size(), plan.tile.size()); ++i) {
        plan.tile[plan.tile.size() - i] =
            std::min(pins.tile[pins.tile.size() - i], i == 1 ? cpu_constants::longest_partial_sum : most_rows);
    }
    const Spread cores = costs.spread(counts.grid, plan.tile, 0);
    const ProjectionTraffic traffic = traffic_of(program.call.kernel, counts, totals, plan.tile);
    const double rows = counts.cells / real(std::clamp<std::int64_t>(counts.grid.back(), 1, plan.tile.back()));
    const double cycles = counts.cells * costs.cycles_per_cell(work, plan.vectors[0]) + traffic.partials * join_cycles +
                          rows * (cpu_constants::row_cycles + lanes_cycles);
    Cost& cost = plan.cost = {.launches = 1 + real(std::ssize(totals))};
    cost.global_bytes = traffic.array_bytes + traffic.partial_bytes;
    cost.compute_seconds = cores.load * cycles / cpu.clock_hz;
    cost.memory_seconds = cores.load * (cost.global_bytes + counts.bytes_written - counts.bytes_in_place) *
                          costs.array_seconds_per_byte(traffic.array_bytes, cores);
    cost.latency_seconds = cores.launch_seconds + (cost.launches - 1) * costs.launch_seconds(1);
    cost.seconds =
        cost.latency_seconds + overlapped(cost.compute_seconds, cost.memory_seconds, cpu_constants::exposed_streaming);
    return plan;
}

KernelPlan projection_plan(prepare::Program& program, const StageCounts& counts, const device::Gpu& gpu) {
    const ir::Kernel& kernel = program.call.kernel;
    const GpuCosts costs(gpu);
    const std::vector<Projection> totals = projections_of(kernel, *counts.stage);
    const Extents& grid = counts.grid;
    const std::size_t x = grid.size() - 1;
    const std::size_t y = x - 1;
    KernelPlan plan;
    const int threads = std::min(block_threads, gpu.max_threads_per_block);
    plan.block_x = power_of_two_for(grid[x], std::min(32, threads));
    plan.block_y = threads / plan.block_x;
    // With totals both ways a thread can only keep those of a patch, which must be large for them to be few.
    const bool of_planes = std::ranges::any_of(totals, [&](const Projection& t) { return t.keeps[x] && t.keeps[y]; });
    const bool both_ways = !of_planes && any_keeps(totals, x) && any_keeps(totals, y);
    const int rows = both_ways ? 8 : 2;
    const int columns = power_of_two_for(ceil_div(grid[x], plan.block_x), both_ways ? 8 : 4);
    plan.vectors = {{1, rows, columns}};
    plan.tile.assign(grid.size(), 1);
    plan.tile[y] = std::int64_t{rows} * plan.block_y;
    plan.tile[x] = std::int64_t{columns} * plan.block_x;
    std::int64_t turns = 1;
    for (std::size_t axis = grid.size(); axis-- > 0;) {
        while (!any_keeps(totals, axis) && plan.tile[axis] < grid[axis] && turns < most_turns &&
               (turns < 4 || tile_count(grid, plan.tile) >= 2 * ample_blocks * gpu.multiprocessors)) {
            plan.tile[axis] *= 2;
            turns *= 2;
        }
    }
    plan.coarsen = rows * columns * static_cast<int>(turns);

    double kept = 0;
    for (const Projection& total : totals) {
        const int own = (total.keeps[y] ? rows : 1) * (total.keeps[x] ? columns : 1);
        const int sharers = (total.keeps[y] ? 1 : plan.block_y) * (total.keeps[x] ? 1 : plan.block_x);
        const int bytes = byte_size(kernel[total.target].type);
        kept += own * std::max(1.0, bytes / 4.0);
        plan.layout.bytes = std::max(plan.layout.bytes, std::int64_t{own} * threads / sharers * (sharers | 1) * bytes);
    }
    const double registers =
        frame_registers + 2 * kept + 0.75 * rows * columns + pressure_of(program, *counts.stage).live;
    plan.registers = std::min(static_cast<int>(registers), costs.register_limit(threads));
    plan.resident_blocks = costs.resident_blocks(threads, plan.registers, plan.layout.bytes);

    const Occupancy filled = costs.occupancy(tile_count(grid, plan.tile), plan);
    const ProjectionTraffic traffic = traffic_of(kernel, counts, totals, plan.tile);
    const double cycles =
        filled.blocks * threads *
        (plan.coarsen * costs.cycles_per_cell(counts.work, false) + costs.cycles(4 * kept, 0, 8 * kept));
    Cost& cost = plan.cost = {.launches = 1 + real(std::ssize(totals))};
    cost.global_bytes = traffic.array_bytes + traffic.partial_bytes;
    cost.compute_seconds = registers / plan.registers * cycles / costs.cycles_per_second() / filled.efficiency;
    cost.memory_seconds = cost.global_bytes / costs.bandwidth(traffic.array_bytes) /
                          std::min(filled.balance, overlapped_loads * filled.efficiency);
    cost.latency_seconds = cost.launches * gpu.launch_seconds + real(turns) * gpu.memory_latency_seconds;
    cost.seconds = cost.latency_seconds + overlapped(cost.compute_seconds, cost.memory_seconds, 0.1);
    return plan;
}

}  // namespace tegula::plan
