#include <algorithm>
#include <cmath>

#include "plan/accumulation.h"
#include "plan/arithmetic.h"
#include "plan/gpu_registers.h"
#include "plan/register_model.h"
#include "plan/register_tile.h"
#include "plan/staging_model.h"

namespace tegula::plan {
namespace {

// Estimates of what the generated kernels spend beside their arithmetic. None has been measured on a GPU.
constexpr double thread_operations = 60;  ///< Per thread, to find its tile.
constexpr double phase_operations = 30;   ///< Per thread, to start on a member's box.
constexpr double serial_cycles = 6;       ///< Per operation of a thread that runs alone.
/// All threads' workspaces together stay within this.
constexpr double workspace_budget = 48 << 20;

struct ThreadBlock {
    int x = 1;
    int y = 1;
};

class GpuModel final : public Model {
public:
    GpuModel(prepare::Program& program, device::Gpu gpu)
        : program_(program), costs_(std::move(gpu)), gpu_(costs_.gpu) {}

    /// Most depths divide it.
    double nominal_steps() const override { return 120; }

    void plain_plans(const StageCounts& counts, const Schedule& pins, const Offer& offer) const override {
        const std::size_t rank = counts.grid.size();
        KernelPlan plan{.memory = pins.memory == GpuMemory::Global ? GpuMemory::Global : GpuMemory::Readonly};
        const double requested = requested_bytes(counts);
        const Pressure pressure = pressure_of(program_, *counts.stage);
        const Strain strain = rank > 0 ? plain_strain(program_, costs_, counts, pressure) : Strain{};
        if (rank > 0 && staged_plans(program_, costs_, counts, strain, pressure, pins, offer) &&
            (pins.memory || pins.team))
            return;
        if (rank == 0 || counts.scatters_blocks) {
            plan.workers = 1;
            for (const std::int64_t extent : counts.grid) plan.tile.push_back(std::max<std::int64_t>(extent, 1));
            set_serial_registers(costs_, pressure, plan);
            plan.cost = plain_cost(counts, requested, strain, plan);
            return offer(plan);
        }
        // Threads with large workspaces come in small blocks.
        const int threads =
            counts.workspace_bytes > 0
                ? static_cast<int>(std::clamp(
                      std::exp2(std::floor(std::log2(workspace_budget / 8 / counts.workspace_bytes))), 1.0, 256.0))
                : 256;
        for (const ThreadBlock block : blocks_to_try(rank, pins, threads, {256, 128, 64, 32, 8})) {
            plan.block_x = block.x;
            plan.block_y = block.y;
            set_plain_registers(costs_, counts, pressure, plan);
            if (counts.reduces) plan.workers = 8 * gpu_.multiprocessors;
            if (pins.memory.value_or(GpuMemory::Shared) == GpuMemory::Shared)
                keep_copies_in_blocks(program_, counts, gpu_, plan);
            if (counts.workspace_bytes > 0) {
                const double fit = workspace_budget / (counts.workspace_bytes * block.x * block.y);
                plan.workers = static_cast<std::int64_t>(std::clamp(fit, 1.0, 8.0 * gpu_.multiprocessors));
            }
            for (const int coarsen : pins.coarsen ? std::vector{*pins.coarsen} : std::vector{1, 2, 4, 8, 16}) {
                each_tile(tile_of(rank, block, coarsen), pins.tile, [&](const Extents& tile) {
                    plan.tile = tile;
                    plan.coarsen = cells_per_thread(plan);
                    plan.cost = plain_cost(counts, requested, strain, plan);
                    if (!pins.coarsen || plan.coarsen == coarsen) offer(plan);
                });
                if (!pins.tile.empty()) break;
            }
        }
    }

    void tiled_plans(const GroupCounts& counts, double steps, const Schedule& pins, const Offer& offer) const override {
        // A lone stage with no neighbours gains only wide accesses, and one with no layers to load not even those.
        const bool is_optional = !pins.memory && counts.group->loop == nullptr && counts.members.size() == 1;
        if (is_optional && counts.input_bytes == 0) return;
        const bool is_map = is_optional && std::ranges::max(counts.group->apron_width) == 0;
        if (pins.memory != GpuMemory::Shared) register_plans(counts, steps, pins, is_map, offer);
        if (pins.memory != GpuMemory::Registers && !is_map) shared_plans(counts, steps, pins, offer);
    }

private:
    void register_plans(const GroupCounts& counts, double steps, Schedule pins, bool only_wide,
                        const Offer& offer) const {
        pins.fuse.reset();
        pins.tiling.reset();
        const auto [known, is_new] = register_tiles_.try_emplace({counts.group, to_string(pins)});
        if (is_new) known->second = register_candidates(program_, costs_, counts, pins);
        for (RegisterCandidate& candidate : known->second) {
            KernelPlan& plan = candidate.plan;
            if (only_wide && plan.register_tile->alignment == 1) continue;
            plan.cost = cost_of_passes(
                steps, plan.depth, [&](int length) { return length < plan.depth ? candidate.rest : candidate.pass; });
            offer(plan);
        }
    }

    void shared_plans(const GroupCounts& counts, double steps, const Schedule& pins, const Offer& offer) const {
        const Group& group = *counts.group;
        KernelPlan plan{.group = counts.group,
                        .tiling = group.loop != nullptr ? Tiling::Ghost : Tiling::None,
                        .memory = GpuMemory::Shared};
        std::vector<Requests> requests;
        for (const Member& member : group.members) requests.push_back(requests_of(program_, member));
        // The block does not depend on the depth or the tile, so that the code does not either.
        const ThreadBlock block = blocks_to_try(group.rank(), pins, 512, {32}).front();
        plan.block_x = block.x;
        plan.block_y = block.y;
        set_shared_tile_registers(program_, costs_, plan);
        for (const int depth : depths_to_try(group, steps, pins)) {
            plan.depth = depth;
            const int longest = longest_pass(counts, depth, pins);
            bool fits = false;
            each_tile(pins.coarsen ? tile_of(group.rank(), block, *pins.coarsen) : tiles_to_try(group, longest),
                      pins.tile, [&](const Extents& tile) {
                          plan.tile = tile;
                          plan.coarsen = cells_per_thread(plan);
                          plan.layout = lay_out(group, tile, longest);
                          if (plan.layout.bytes > gpu_.max_shared_bytes_per_block ||
                              plan.coarsen != pins.coarsen.value_or(plan.coarsen))
                              return;
                          plan.cost = cost_of_passes(
                              steps, depth, [&](int length) { return pass_cost(counts, requests, plan, length); });
                          offer(plan);
                          fits = true;
                      });
            if (!fits) break;
        }
    }

    /// The one tile in which each thread has `coarsen` cells.
    static std::vector<Extents> tile_of(std::size_t rank, ThreadBlock block, std::int64_t coarsen) {
        std::vector<Extents> choices(rank, {1});
        choices.back() = {block.x * (rank == 1 ? block.y * coarsen : 1)};
        if (rank > 1) choices[rank - 2] = {block.y * coarsen};
        return choices;
    }

    /// Blocks of some number of threads and each of some widths, or the pinned one.
    std::vector<ThreadBlock> blocks_to_try(std::size_t rank, const Schedule& pins, int threads,
                                           const std::vector<int>& widths) const {
        if (!pins.block.empty()) {
            const std::int64_t x = pins.block[0];
            const std::int64_t y = pins.block.size() > 1 ? pins.block[1] : 1;
            return {{static_cast<int>(x), static_cast<int>(y)}};
        }
        threads = std::min(threads, gpu_.max_threads_per_block);
        if (rank == 1) return {{threads}};
        std::vector<ThreadBlock> blocks;
        for (const int width : widths) blocks.push_back({std::min(width, threads), threads / std::min(width, threads)});
        return blocks;
    }

    /// Tiles whose widened box is a round number of cells, and some small ones for margins that leave no such box.
    static std::vector<Extents> tiles_to_try(const Group& group, int depth) {
        const Margins margins = lay_out(group, Extents(group.rank(), 1), 1).margins;
        std::vector<Extents> choices;
        for (std::size_t axis = 0; axis < group.rank(); ++axis) {
            const std::size_t from_last = group.rank() - 1 - axis;
            const Extents boxes = group.rank() == 1 ? Extents{512, 1024, 2048, 4096, 8192, 16384}
                                  : from_last == 0  ? Extents{32, 64, 96, 128, 256}
                                  : from_last == 1  ? Extents{16, 32, 48, 64, 96, 128}
                                  : from_last == 2  ? Extents{8, 12, 16, 24, 32}
                                                    : Extents{};
            const std::int64_t margin =
                margins[axis].before + margins[axis].after +
                std::int64_t{depth - 1} * (group.growth[axis].before + group.growth[axis].after);
            const std::int64_t grid = std::max<std::int64_t>(1, group.grid[axis]);
            std::set<std::int64_t> extents{std::min<std::int64_t>(grid, from_last == 0 ? 8 : from_last == 1 ? 4 : 1)};
            for (const std::int64_t box : boxes) {
                if (box >= grid && !group.periodic[axis]) {
                    extents.insert(grid);
                } else if (box > margin) {
                    extents.insert(std::min(grid, box - margin));
                }
            }
            choices.emplace_back(extents.begin(), extents.end());
        }
        return choices;
    }

    static int cells_per_thread(const KernelPlan& plan) {
        double cells = 1;
        for (const std::int64_t extent : plan.tile) cells *= real(extent);
        return static_cast<int>(std::min(1e9, std::ceil(cells / (plan.block_x * plan.block_y))));
    }

    Occupancy occupancy(const Extents& grid, const KernelPlan& plan) const {
        double blocks = 1;
        for (std::size_t axis = 0; axis < grid.size(); ++axis) blocks *= real(ceil_div(grid[axis], plan.tile[axis]));
        return costs_.occupancy(blocks, plan);
    }

    double requested_bytes(const StageCounts& counts) const {
        const Requests cell = requests_of(program_, *counts.stage);
        double computed = 1;
        for (const ir::Range& range : counts.stage->ranges) computed *= expected_iterations(program_.intervals, range);
        // The cells of a rim are copied.
        return computed * (cell.loaded_bytes + cell.stored_bytes) +
               std::max(0.0, counts.cells - computed) * 2 * cell.stored_bytes;
    }

    Cost plain_cost(const StageCounts& counts, double requested_bytes, const Strain& strain,
                    const KernelPlan& plan) const {
        const double bytes = unique_bytes(counts);
        double halo_bytes = 0;
        for (const Stream& stream : counts.reads) {
            for (std::size_t axis = 0; axis < counts.grid.size(); ++axis) {
                const double halo =
                    real(stream.window[axis] - 1) * (axis + 1 == counts.grid.size() ? sector_bytes / 4 : 1);
                halo_bytes += stream.bytes * halo / real(plan.tile[axis]);
            }
        }
        Cost cost{.launches = counts.reduces ? 2.0 : 1.0, .global_bytes = requested_bytes};
        cost.latency_seconds = cost.launches * gpu_.launch_seconds;
        if (plan.block_x * plan.block_y == 1 && plan.workers == 1) {
            cost.latency_seconds += counts.cells * costs_.cycles_per_cell(counts.work, true) * gpu_.f32_ops_per_cycle *
                                    serial_cycles / gpu_.clock_hz;
            cost.seconds = cost.latency_seconds;
            return cost;
        }
        const Occupancy filled = occupancy(counts.grid, plan);
        const double threads = filled.blocks * plan.block_x * plan.block_y;
        const bool meets_borders = counts.grid.back() < 4 * plan.tile.back();  // Most blocks do.
        const double cell_cycles =
            costs_.cycles_per_cell(counts.work, meets_borders) + strain.first_cache / gpu_.shared_bytes_per_cycle;
        const double cycles = threads * (plan.coarsen * cell_cycles + thread_operations / gpu_.f32_ops_per_cycle);
        const double narrow = std::max(1.0, real(gpu_.warp_size) / plan.block_x / 2);
        cost.compute_seconds = cycles / costs_.cycles_per_second() / filled.efficiency;
        cost.memory_seconds =
            (std::max(bytes / costs_.bandwidth(bytes), narrow * (bytes + halo_bytes) / gpu_.l2_bandwidth) +
             counts.cells * strain.second_cache / gpu_.l2_bandwidth) /
            filled.efficiency;
        cost.latency_seconds += plan.coarsen * gpu_.memory_latency_seconds;
        cost.seconds = cost.latency_seconds + overlapped(cost.compute_seconds, cost.memory_seconds, 0.1);
        return cost;
    }

    /// A box's cells, and the turns that a block's threads take at it, idle ones included.
    struct Box {
        double cells = 1;
        double turns = 1;
    };

    static Box box_of(const KernelPlan& plan, const Margins& margins, double earlier_steps) {
        Box box;
        for (std::size_t axis = 0; axis < plan.tile.size(); ++axis) {
            const std::size_t from_last = plan.tile.size() - 1 - axis;
            const double extent = widened(*plan.group, axis, plan.tile[axis], margins, earlier_steps);
            const double threads = from_last == 0 ? plan.block_x : from_last == 1 ? plan.block_y : 1;
            box.cells *= extent;
            box.turns *= std::ceil(extent / threads) * threads;
        }
        return box;
    }

    static double requested_inputs(const KernelPlan& plan, int steps) {
        const Group& group = *plan.group;
        double total = 0;
        for (const Layer& layer : group.layers) {
            for (const Layer::Input& input : layer.inputs) {
                double bytes = byte_size(layer.type);
                for (std::size_t axis = 0; axis < group.rank(); ++axis) {
                    const Margin margin{input.margins[axis].before + (steps - 1) * group.growth[axis].before,
                                        input.margins[axis].after + (steps - 1) * group.growth[axis].after};
                    bytes *= cells_reached(group.grid[axis], plan.tile[axis], margin, group.periodic[axis]);
                }
                total += bytes;
            }
        }
        return total;
    }

    Cost pass_cost(const GroupCounts& counts, const std::vector<Requests>& requests, const KernelPlan& plan,
                   int steps) const {
        const Group& group = *counts.group;
        const Occupancy filled = occupancy(group.grid, plan);
        const double phase_cycles = plan.block_x * plan.block_y * phase_operations / gpu_.f32_ops_per_cycle;
        const Box loaded = box_of(plan, plan.layout.margins, steps - 1);
        const Work copy{.loads = 1, .stores = 1};
        double cycles =
            (loaded.turns * counts.input_bytes + box_of(plan, Margins(group.rank()), 0).turns * counts.output_bytes) /
            4 * costs_.cycles_per_cell(copy, false);
        double read = loaded.cells * counts.input_bytes;
        double reread = 0;
        double requested = requested_inputs(plan, steps) + counts.cells * counts.output_bytes;
        double computed = 0;
        double needed = 0;
        for (std::size_t i = 0; i < counts.members.size(); ++i) {
            const GroupCounts::MemberCounts& member = counts.members[i];
            const Box box = box_of(plan, group.members[i].margins, (steps - 1) / 2.0);
            cycles +=
                steps * (phase_cycles + box.turns * (member.share * costs_.cycles_per_cell(member.work, false) +
                                                     member.kept_bytes / 4 * costs_.cycles_per_cell(copy, false)));
            // Every thread looks at each source near the tile; they share the receivers out.
            const double points = member.points_seen(box.cells / std::max(1.0, counts.cells), 1) *
                                  (group.members[i].kind == Member::Kind::Injection ? plan.block_x * plan.block_y : 1);
            cycles += steps * points * (index_operations + member.point_operations) / gpu_.f32_ops_per_cycle;
            read += member.share * box.cells * (member.direct_bytes + (steps - 1) * member.per_step_bytes);
            reread += member.share * box.cells * steps * member.direct_bytes;
            requested += member.share * box.cells * filled.blocks * steps * requests[i].loaded_bytes;
            computed += member.share * box.cells * filled.blocks;
            needed += member.share * counts.cells;
        }
        const double arrays = counts.cells * (counts.input_bytes + counts.output_bytes);
        const double phases = steps * real(std::ssize(counts.members)) + 1;

        Cost cost{.launches = 1 + real(std::ssize(group.replays)), .redundancy = needed > 0 ? computed / needed : 1};
        cost.global_bytes = requested + steps * counts.record_bytes;
        const double moved = filled.blocks * read + counts.cells * counts.output_bytes + steps * counts.record_bytes;
        cost.compute_seconds = filled.blocks * cycles / costs_.cycles_per_second() / filled.efficiency;
        cost.memory_seconds =
            (moved / costs_.bandwidth(arrays) + filled.blocks * reread / gpu_.l2_bandwidth) / filled.efficiency;
        cost.latency_seconds =
            cost.launches * gpu_.launch_seconds +
            filled.waves * (gpu_.memory_latency_seconds + phases * gpu_.barrier_cycles / gpu_.clock_hz);
        // A block loads, computes and stores in turn; only other blocks fill its gaps.
        cost.seconds =
            cost.latency_seconds + overlapped(cost.compute_seconds, cost.memory_seconds, 1 / filled.resident);
        return cost;
    }

    prepare::Program& program_;
    GpuCosts costs_;
    const device::Gpu& gpu_;
    /// By group and pins, since the search asks for the same many times.
    mutable std::map<std::pair<std::shared_ptr<const Group>, std::string>, std::vector<RegisterCandidate>>
        register_tiles_;
};

}  // namespace

std::unique_ptr<Model> gpu_model(prepare::Program& program, const device::Gpu& gpu) {
    return std::make_unique<GpuModel>(program, gpu);
}

}  // namespace tegula::plan
