#include <algorithm>
#include <cmath>
#include <utility>

#include "plan/arithmetic.h"
#include "plan/gpu_costs.h"
#include "plan/gpu_registers.h"
#include "plan/hex_model.h"
#include "plan/hex_storage.h"

namespace tegula::plan {
namespace {

// Estimates of what the generated kernels spend beside their arithmetic. None has been measured on a GPU.
constexpr double hex_phase_operations = 60;  ///< Per thread, to find a member's box and buffers.
constexpr double point_operations = 20;      ///< To find a point's cell and test it against a box.
/// From a barrier until the first loads after it return from the second cache.
constexpr double phase_cycles = 300;
/// The first cache serves a misaligned row in two accesses.
constexpr double accesses_per_load = 2;
constexpr int threads_in_block = 512;
// Registers of one thread, fitted to ptxas. Each axis has loops that hold the boxes of all axes.
constexpr double hexagon_registers = 13;
constexpr double box_registers = 7.5;   ///< For each pair of axes.
constexpr double point_registers = 12;  ///< If the loop has sources, receivers or snapshots.
constexpr double rim_registers = 4;     ///< For each axis of a layer whose rim goes from one buffer to another.
constexpr double hex_early_loads = 24;  ///< The most words that a compiler loads long before their use.

class GpuHexagons {
public:
    GpuHexagons(const HexLoop& loop, const device::Gpu& gpu)
        : loop_(loop), group_(*loop.counts.group), costs_(gpu), gpu_(costs_.gpu) {
        for (Member member : group_.members) {
            // Every load goes to memory.
            member.reads.clear();
            double bytes = 0;
            if (!member.has_points()) {
                const Requests requests = requests_of(loop.program, member);
                const Pressure cell = pressure_of(loop.program, group_, member);
                bytes = requests.loaded_bytes + requests.stored_bytes;
                for (const Member::Result& result : member.results)
                    bytes += byte_size(group_.layers[result.layer].type);
                cell_words_ = std::max(cell_words_,
                                       cell.live + cell.hoisted + cell.arrays + std::min(cell.loaded, hex_early_loads));
            }
            requested_bytes_.push_back(bytes);
        }
    }

    void offer_plans(const Schedule& pins, const Model::Offer& offer) const {
        KernelPlan plan{.group = loop_.counts.group,
                        .tiling = Tiling::Hex,
                        .hexagons = loop_.hexagons,
                        .memory = GpuMemory::Global};
        choose_block(pins, plan);
        for (const int depth : hexagon_depths(loop_, pins)) {
            plan.depth = depth;
            each_hexagon_tile(loop_, tiles_to_try(plan, pins), pins, [&](const Extents& tile) {
                plan.tile = tile;
                double cells = 1;
                for (const std::int64_t extent : tile) cells *= real(extent);
                plan.coarsen = static_cast<int>(std::min(1e9, std::ceil(cells / (plan.block_x * plan.block_y))));
                plan.cost = cost_of(plan);
                if (!pins.coarsen || plan.coarsen == *pins.coarsen) offer(plan);
            });
        }
    }

private:
    /// The block does not depend on the depth or the tile, so that the code does not either.
    void choose_block(const Schedule& pins, KernelPlan& plan) const {
        const int threads = std::min(threads_in_block, gpu_.max_threads_per_block);
        plan.block_x = pins.block.empty() ? std::min(threads, 64) : static_cast<int>(pins.block[0]);
        plan.block_y = pins.block.empty()      ? threads / plan.block_x
                       : pins.block.size() > 1 ? static_cast<int>(pins.block[1])
                                               : 1;
        if (group_.rank() == 1) plan.block_x *= std::exchange(plan.block_y, 1);

        const double rank = real(std::ssize(group_.grid));
        double needed = hexagon_registers + box_registers * rank * rank + cell_words_ +
                        (plan.group->only_boxes() ? 0 : point_registers);
        for (const Member& member : group_.members) {
            for (const Member::Result& result : member.results) {
                if (result.old && !same(*result.old, loop_.hexagons->homes[result.layer].overwrites))
                    needed += rim_registers * rank;
            }
        }
        plan.resident_blocks = 1;
        plan.registers = static_cast<int>(std::min<double>(needed, costs_.register_limit(plan.block_x * plan.block_y)));
    }

    std::vector<Extents> tiles_to_try(const KernelPlan& plan, const Schedule& pins) const {
        const std::size_t rank = group_.rank();
        std::vector<Extents> choices(rank, {1});
        if (pins.coarsen) {
            choices.back() = {plan.block_x * std::int64_t{rank == 1 ? *pins.coarsen : 1}};
            if (rank > 1) choices[rank - 2] = {plan.block_y * std::int64_t{*pins.coarsen}};
            return choices;
        }
        const std::int64_t all = gpu_.multiprocessors;
        Extents numbers{all, 2 * all, 4 * all, 8 * all};
        if (rank == 1) {
            for (const std::int64_t turns : {4, 16})
                numbers.push_back(1 + group_.grid.front() / (turns * plan.block_x));
        }
        choices.front() = bases_for(loop_, plan.depth, numbers);
        for (std::size_t axis = 1; axis < rank; ++axis) {
            const std::int64_t unit = axis + 1 == rank ? plan.block_x : axis + 2 == rank ? plan.block_y : 2;
            std::set<std::int64_t> extents;
            for (const int turns : {1, 2, 4, 8})
                extents.insert(std::clamp<std::int64_t>(group_.grid[axis], 1, turns * unit));
            choices[axis] = {extents.begin(), extents.end()};
        }
        return choices;
    }

    double cycles_per_cell(std::size_t member) const {
        return std::max(costs_.cycles_per_cell(loop_.hexagons->members[member].work, false),
                        costs_.cycles(0, 0, accesses_per_load * requested_bytes_[member]));
    }

    Cost cost_of(const KernelPlan& plan) const {
        const Bands bands = bands_of(loop_, plan.depth, plan.tile.front());
        const double threads = plan.block_x * plan.block_y;
        const Occupancy filled = costs_.occupancy(std::ceil(bands.hexagons / 2), plan);

        // One skewed tile at one step: the turns that threads take at it, and the cells that it touches.
        double tiles = 1;
        double turns = 1;
        double touched = bands.widest;
        for (std::size_t axis = 0; axis < group_.rank(); ++axis) {
            const std::size_t from_last = group_.rank() - 1 - axis;
            const double across = from_last == 0 ? plan.block_x : from_last == 1 ? plan.block_y : 1;
            const double grid = std::max(1.0, real(group_.grid[axis]));
            const bool cut = axis > 0 && real(plan.tile[axis]) < grid;
            const double lag = cut ? real(loop_.hexagons->after[axis].value().per_step) * (bands.steps - 1) : 0;
            const double pieces = cut ? std::ceil((grid + lag) / real(plan.tile[axis])) : 1;
            const double extent = axis == 0 ? bands.mean_width : grid / pieces;
            tiles *= pieces;
            turns *= axis == 0 ? extent + (across - 1) / 2 : std::ceil(extent / across) * across;
            if (axis > 0) touched *= std::min(grid, extent + lag);
        }

        Cost cost{.launches = bands.launches * real(1 + std::ssize(group_.replays))};
        const double phases = loop_.steps * bands.hexagons * tiles;
        double cycles = 0;
        double layer_bytes = 0;
        double new_bytes = 0;
        for (std::size_t i = 0; i < group_.members.size(); ++i) {
            const GroupCounts::MemberCounts& member = loop_.counts.members[i];
            // Every thread looks at each of an Injection's points.
            const double sharing = group_.members[i].kind == Member::Kind::Tap ? threads : 1;
            const double looked_at = member.points_seen(1 / (bands.hexagons * tiles), 1) / sharing;
            cycles += threads * (hex_phase_operations + looked_at * point_operations) / gpu_.f32_ops_per_cycle +
                      member.share * turns * cycles_per_cell(i);
            layer_bytes += member.share * (member.layer_bytes + member.direct_bytes);
            new_bytes += member.share * member.per_step_bytes;
            cost.global_bytes +=
                loop_.counts.cells * (loop_.steps * member.share * requested_bytes_[i] + rim_bytes(loop_, i));
        }
        // What the resident tiles hold between steps stays in the second cache, if it fits.
        const double held = held_bytes(loop_);
        const double l2 = real(gpu_.l2_bytes) / 2;
        const double missed = std::clamp(
            std::min(filled.blocks, filled.resident * gpu_.multiprocessors) * touched * held / l2 - 1, 0.0, 1.0);
        const double from_memory = loop_.counts.cells * held < l2 ? 0
                                                                  : bands.sweeps * (held + changed_bytes(loop_)) +
                                                                        loop_.steps * missed * layer_bytes;
        cost.compute_seconds = phases * cycles / costs_.cycles_per_second() / filled.efficiency;
        cost.memory_seconds = loop_.counts.cells / filled.efficiency *
                              std::max((from_memory + loop_.steps * new_bytes) / gpu_.memory_bandwidth,
                                       loop_.steps * layer_bytes / gpu_.l2_bandwidth);
        const double in_turn = filled.waves * bands.steps * tiles * real(std::ssize(group_.members));
        cost.latency_seconds =
            cost.launches * gpu_.launch_seconds + bands.launches * in_turn * phase_cycles / gpu_.clock_hz;
        cost.seconds =
            cost.latency_seconds + overlapped(cost.compute_seconds, cost.memory_seconds, 0.5 / filled.resident);
        return cost;
    }

    const HexLoop& loop_;
    const Group& group_;
    const GpuCosts costs_;
    const device::Gpu& gpu_;
    std::vector<double> requested_bytes_;  ///< By one cell of each member.
    double cell_words_ = 0;                ///< The most registers that any member's cell needs.
};

}  // namespace

void hexagon_plans(const HexLoop& loop, const device::Gpu& gpu, const Schedule& pins, const Model::Offer& offer) {
    GpuHexagons(loop, gpu).offer_plans(pins, offer);
}

}  // namespace tegula::plan
