#include <algorithm>
#include <cmath>

#include "plan/accumulation.h"
#include "plan/arithmetic.h"
#include "plan/cpu_nests.h"
#include "plan/cpu_rows.h"
#include "plan/model.h"

namespace tegula::plan {
namespace {

using namespace cpu_constants;

class CpuModel final : public Model {
public:
    explicit CpuModel(device::Cpu cpu) : costs_(std::move(cpu)) {}

    double nominal_steps() const override { return 64; }

    void plain_plans(const StageCounts& counts, const Schedule& pins, const Offer& offer) const override {
        KernelPlan plan;
        plan.vectors = {shape_in_memory(costs_, counts.work, counts.reduces ? Extents{} : counts.grid)};
        const double cycles_within = choose_vectors_within(costs_, counts, plan);
        plan.streams_results = streams_elements(counts, plan);
        if (counts.reduces || counts.workspace_bytes > 0) plan.workers = cpu_.cores;
        if (counts.accumulates) plan.workers = accumulating_threads(counts, cpu_);
        if (counts.scatters_blocks || counts.grid.empty()) plan.workers = 1;
        std::vector<Extents> choices;
        for (std::size_t axis = 0; axis < counts.grid.size(); ++axis) {
            const bool last = axis + 1 == counts.grid.size();
            const std::int64_t extent = counts.grid[axis];
            choices.push_back(last && counts.reduces           ? costs_.cuts(extent, 64, longest_partial_sum, 16)
                              : axis == 0                      ? costs_.shares(extent, last ? 16 : 1)
                              : last                           ? costs_.cuts(extent, 1024, extent, 16)
                              : axis + 3 >= counts.grid.size() ? costs_.cuts(extent, 8, extent, 1)
                                                               : Extents{std::max<std::int64_t>(extent, 1)});
        }
        each_tile(choices, pins.tile, [&](const Extents& tile) {
            plan.tile = tile;
            plan.cost = plain_cost(counts, plan, cycles_within);
            offer(plan);
        });
    }

    void tiled_plans(const GroupCounts& counts, double steps, const Schedule& pins, const Offer& offer) const override {
        const Group& group = *counts.group;
        const std::size_t last = group.rank() - 1;
        KernelPlan plan{.group = counts.group, .tiling = group.loop != nullptr ? Tiling::Ghost : Tiling::None};
        LayoutStyle style = choose_vectors(counts, plan.vectors);
        const int lanes = style.lanes;
        plan.streams_results =
            counts.cells * (counts.input_bytes + counts.output_bytes) > real(cpu_.caches.back().bytes) / 2;
        std::vector<Extents> choices;
        for (std::size_t axis = 0; axis <= last; ++axis) {
            const std::int64_t extent = group.grid[axis];
            choices.push_back(axis == last ? costs_.cuts(extent, 64, last == 0 ? 1 << 16 : 4096, std::max(lanes, 16))
                              : axis == 0  ? costs_.shares(extent, 1)
                              : axis + 1 == last ? costs_.cuts(extent, 8, 256, 1)
                                                 : costs_.cuts(extent, 4, 16, 1));
        }
        const bool pinned = pins.depth || !pins.tile.empty();
        const double most_bytes = pinned ? largest_scratch : std::max(scratch_budget / cpu_.cores, costs_.capacity(1));
        const std::vector<int> depths = depths_to_try(group, steps, pins);
        each_tile(choices, pins.tile, [&](const Extents& tile) {
            plan.tile = tile;
            style.rows_per_round = last == 1 ? rows_per_round(counts, tile) : planes_per_round;
            for (const int depth : depths) {
                plan.depth = depth;
                plan.layout = lay_out(group, tile, longest_pass(counts, depth, pins), style);
                if (real(plan.layout.bytes) > most_bytes) break;
                plan.cost = cost_of_passes(steps, depth, [&](int length) { return pass_cost(counts, plan, length); });
                offer(plan);
            }
        });
    }

private:
    /// Rows lie in strips if the loads that this saves, in a pass of the usual depth, outweigh the transposes. The
    /// choice shapes the code, so it does not depend on the call's steps.
    LayoutStyle choose_vectors(const GroupCounts& counts, std::vector<VectorShape>& shapes) const {
        const Group& group = *counts.group;
        LayoutStyle rows{1};
        int widest = 1;
        for (const auto& member : counts.members) {
            shapes.push_back(costs_.vector_shape(member.work, group.rank() > 1));
            rows.lanes = std::max(rows.lanes, shapes.back().lanes);
            widest = std::max({widest, member.work.widest, member.strip_work.widest});
        }
        for (const Layer& layer : group.layers) widest = std::max(widest, byte_size(layer.type));
        LayoutStyle strips{.lanes = cpu_.vector_bytes / widest, .strip_multiple = 1, .profiles = counts.profiles};
        const auto is_narrow = [](const Layer& layer) { return byte_size(layer.type) < 4; };
        if (!counts.suits_strips || group.loop == nullptr || std::ranges::any_of(group.layers, is_narrow) ||
            2 * group.grid.back() < strips.lanes * strips.lanes) {
            return rows;
        }
        std::vector<VectorShape> in_strips;
        const double width = real(std::min<std::int64_t>(512, round_up(group.grid.back(), strips.lanes)));
        const double strip_width =
            std::max(real(strips.lanes * strips.lanes), width + real(strips.lanes + 2 * apron_in_strips(group)));
        double saved = 0;
        for (std::size_t i = 0; i < shapes.size(); ++i) {
            const Work& work = counts.members[i].work;
            const Work& strip_work = counts.members[i].strip_work;
            in_strips.push_back(costs_.best_block(strip_work, strips.lanes, true));
            if (group.members[i].kind != Member::Kind::Box) {
                in_strips.back() = {work.vectorises ? strips.lanes : 1};
                continue;
            }
            strips.strip_multiple = std::max(strips.strip_multiple, in_strips.back().columns);
            const double joining = seam_cycles * real(group.apron_width.back());
            saved += counts.members[i].share *
                     (width * costs_.cycles_per_cell(work, shapes[i]) -
                      strip_width * costs_.cycles_per_cell(strip_work, in_strips.back(), true) - joining);
        }
        const double usual_depth = group.rank() < 3 ? 32 : 8;
        if (saved * usual_depth <
            width * (counts.input_bytes + counts.output_bytes) * transpose_cycles / cpu_.vector_bytes)
            return rows;
        shapes = std::move(in_strips);
        return strips;
    }

    /// Whether a map of many components, whose arrays outgrow the caches, prefetches them and streams its results.
    bool streams_elements(const StageCounts& counts, const KernelPlan& plan) const {
        double bytes = counts.bytes_written;
        for (const Stream& stream : counts.reads) bytes += stream.bytes;
        const Work& work = counts.work;
        return plan.vectors[0].lanes > 1 && work.interleaved >= 16 && work.interleaved == work.gathers &&
               work.bordered_loads == 0 && counts.bytes_in_place == 0 && bytes > real(cpu_.caches.back().bytes);
    }

    Cost plain_cost(const StageCounts& counts, const KernelPlan& plan, double cycles_within) const {
        const Spread cores = costs_.spread(counts.grid, plan.tile, plan.workers);
        const Work& work = counts.work;
        const double width =
            counts.grid.empty() ? 1 : std::max(1.0, real(std::min(plan.tile.back(), counts.grid.back())));
        const auto has_rim = [](const prepare::Write& write) { return !write.in_place && !write.covers; };
        const double rim = std::ranges::any_of(counts.stage->writes, has_rim) ? rim_row_cycles : 0;
        const std::int64_t pitch = counts.grid.size() > 1 ? counts.grid.back() : 0;
        const double row = plan.nests.empty() ? cycles_in_memory(costs_, work, plan.vectors[0], width, pitch)
                                              : width * cycles_within + row_cycles;
        const double cycles = counts.cells / width * (row + rim) +
                              (counts.reduces ? counts.cells / plan.vectors[0].lanes * reduction_cycles : 0);

        // A stencil reads each row once from memory, and again from whichever cache holds its window of planes.
        double bytes = counts.bytes_written + counts.bytes_copied;
        if (plan.workers > 1) bytes += 2 * real(plan.workers) * counts.copy_bytes;
        double halo_bytes = 0;
        double reread_bytes = 0;
        double window_bytes = 0;
        for (const Stream& stream : counts.reads) {
            bytes += stream.bytes;
            double plane = stream.bytes / std::max(1.0, counts.cells);
            for (std::size_t axis = 0; axis < counts.grid.size(); ++axis) {
                const double extent = std::max(1.0, real(std::min(plan.tile[axis], counts.grid[axis])));
                if (extent < real(counts.grid[axis]))
                    halo_bytes += stream.bytes * real(stream.window[axis] - 1) / extent;
                if (axis > 0) plane *= extent + real(stream.window[axis] - 1);
            }
            if (counts.grid.size() < 2) continue;
            window_bytes += plane * real(stream.window[0]);
            reread_bytes += exposed * stream.bytes * real(stream.window[0] - 1);
        }
        // A store to a line that is not in cache first reads it.
        const double moved =
            bytes + halo_bytes + (plan.streams_results ? 0 : counts.bytes_written - counts.bytes_in_place);
        const double short_rows = 1 + restart_cells / unbroken_cells(counts.grid, plan.tile);

        const bool merges = counts.accumulates && has_private_copies(plan, false);
        Cost cost{.launches = counts.reduces || merges ? 2.0 : 1.0, .global_bytes = bytes + halo_bytes};
        cost.compute_seconds = cores.load * cycles / cpu_.clock_hz;
        cost.memory_seconds = cores.load * (moved * short_rows * costs_.array_seconds_per_byte(bytes, cores) +
                                            reread_bytes * costs_.seconds_per_byte(window_bytes, cores.active));
        cost.latency_seconds = cores.launch_seconds + cores.load * cores.tiles * round_cycles / cpu_.clock_hz;
        cost.seconds = cost.latency_seconds + overlapped(cost.compute_seconds, cost.memory_seconds,
                                                         has_many_rows(work) ? exposed : exposed_streaming);
        return cost;
    }

    /// As many rows as keep one member's work in the first cache.
    std::int64_t rows_per_round(const GroupCounts& counts, const Extents& tile) const {
        double bytes = 1;
        for (const auto& member : counts.members) bytes = std::max(bytes, member.layer_bytes);
        const double rows = costs_.capacity(0) / (bytes * real(tile.back())) - 2 * real(counts.group->lead_growth);
        return std::clamp<std::int64_t>(static_cast<std::int64_t>(rows / 4) * 4, 4, 32);
    }

    /// The mean box that a tile computes with some margins.
    struct Box {
        double cells = 1;
        double rows = 1;
        double rounds = 1;
    };

    /// Strips cover the first step's ghost zone at every step.
    static double strip_cells(const KernelPlan& plan, int lanes) {
        const Group& group = *plan.group;
        const double needed = widened(group, group.rank() - 1, plan.tile.back(), plan.layout.margins, plan.depth - 1);
        return std::min(real(plan.layout.strip * lanes),
                        std::max(real(lanes * lanes), needed + real(lanes + apron_in_strips(group))));
    }

    static Box box_of(const KernelPlan& plan, const Margins& margins, double earlier_steps, int lanes) {
        Box box;
        for (std::size_t axis = 0; axis < plan.tile.size(); ++axis) {
            const double extent = widened(*plan.group, axis, plan.tile[axis], margins, earlier_steps);
            if (axis == 0 && plan.layout.marches) box.rounds = 1 + extent / real(plan.layout.rows_per_round);
            box.rows = box.cells;
            const bool last = axis + 1 == plan.tile.size();
            box.cells *= last && lanes > 0 && plan.layout.strip > 0      ? strip_cells(plan, lanes)
                         : last && extent < real(plan.group->grid[axis]) ? extent + lanes
                                                                         : extent;
        }
        return box;
    }

    static const Work& work_of(const GroupCounts& counts, const KernelPlan& plan, std::size_t index) {
        return plan.layout.strip > 0 ? counts.members[index].strip_work : counts.members[index].work;
    }

    /// For one cell to fetch again what nearby rows have already brought into the first cache, if that has lost it.
    double refetch_seconds(const GroupCounts& counts, const KernelPlan& plan, std::size_t index, const Box& box) const {
        const GroupCounts::MemberCounts& member = counts.members[index];
        const Work& work = work_of(counts, plan, index);
        const double together = plan.vectors[index].rows;
        const double round = real(plan.layout.rows_per_round);
        const double width = box.cells / std::max(1.0, box.rows);
        const double around = member.window_bytes - member.layer_bytes;
        const double touched = work.widest * (work.loads - (1 - 1 / together) * work.shared_loads + work.stores);
        // Beyond two axes, the planes around those that are computed together were last seen a whole band ago.
        const double planes = plan.tile.size() > 2 ? around * std::max(0.0, 1 / together - 1 / round) : 0;
        const double band = std::min(real(plan.layout.rows_per_band), box.rows / box.rounds / round) * width;
        const double rows = std::max(0.0, touched - member.layer_bytes - around / round - planes);
        return rows * costs_.seconds_per_byte(together * touched * width, cpu_.cores) +
               planes * costs_.seconds_per_byte(band * (together * member.layer_bytes + around), cpu_.cores);
    }

    /// For one tile to move its layers between the first cache and wherever they live.
    double layer_seconds(const GroupCounts& counts, const KernelPlan& plan, std::size_t index, const Box& box) const {
        const GroupCounts::MemberCounts& member = counts.members[index];
        const double slab = box.cells / box.rounds;
        const double rows = real(plan.layout.rows_per_round);
        // What the previous member just wrote is as near as the rows of one round allow.
        const double older = plan.layout.marches ? (member.window_bytes - member.layer_bytes) / rows : 0;
        const double near = costs_.seconds_per_byte(slab * (member.layer_bytes + older), cpu_.cores);
        const double far = costs_.seconds_per_byte(real(plan.layout.bytes), cpu_.cores);
        const double moved = member.layer_bytes + exposed_write_back * member.work.stores * member.work.widest;
        double fetched = (moved + older) * near + member.direct_bytes * far;
        if (plan.layout.marches) {
            // Each step lags the last, and so brings that many rows of every ring back into use.
            const double lagging = std::min(1.0, real(plan.group->lead_growth) / rows);
            fetched += exposed * lagging * moved * (far - near) + refetch_seconds(counts, plan, index, box);
        }
        return box.cells * (member.share * fetched + 3 * member.kept_bytes * near);
    }

    /// Rows of one plane share their addresses; those of a ring each find their own.
    static double cycles_per_row(const KernelPlan& plan, VectorShape shape) {
        const double seams = plan.layout.strip > 0 ? seam_cycles * real(plan.layout.padding.back()) : 0;
        const double tiles_across =
            real(std::max<std::int64_t>(1, ceil_div(plan.group->grid.back(), plan.tile.back())));
        const double ends = 2 * end_cell_cycles * real(plan.group->apron_width.back()) / tiles_across;
        return seams + ends + ring_row_cycles / std::sqrt(shape.rows) / (plan.tile.size() > 2 ? 2 : 1);
    }

    Cost pass_cost(const GroupCounts& counts, const KernelPlan& plan, int steps) const {
        const Group& group = *counts.group;
        const Spread cores = costs_.spread(group.grid, plan.tile, 0);
        double seconds = 0;
        double computed = 0;
        double needed = 0;
        double direct_bytes = 0;
        for (std::size_t i = 0; i < counts.members.size(); ++i) {
            const GroupCounts::MemberCounts& member = counts.members[i];
            const VectorShape shape = plan.vectors[i];
            const Box box = box_of(plan, group.members[i].margins, (steps - 1) / 2.0, shape.lanes);
            const double part = box.cells / std::max(1.0, counts.cells);
            const double cycles =
                member.points_seen(part, box.rounds) * point_cycles + member.points * part * member.point_operations +
                member.share *
                    (box.cells * costs_.cycles_per_cell(work_of(counts, plan, i), shape, plan.layout.strip > 0) +
                     box.rows * cycles_per_row(plan, shape) +
                     (group.rank() > 2 ? box.cells * ring_crowding_cycles(member.work, shape.lanes) : 0)) +
                box.cells * member.kept_bytes / cpu_.vector_bytes + box.rounds * member_cycles;
            seconds += steps * overlapped(cycles / cpu_.clock_hz, layer_seconds(counts, plan, i, box), exposed);
            computed += member.share * box_of(plan, group.members[i].margins, (steps - 1) / 2.0, 0).cells * cores.tiles;
            needed += member.share * counts.cells;
            direct_bytes += member.share * box.cells * (member.direct_bytes + (steps - 1) * member.per_step_bytes);
        }

        const Box loaded = box_of(plan, plan.layout.margins, steps - 1, 0);
        const double read = cores.tiles * (loaded.cells * counts.input_bytes + direct_bytes);
        const double written = counts.cells * counts.output_bytes;
        const double arrays = counts.cells * (counts.input_bytes + counts.output_bytes) + cores.tiles * direct_bytes;
        const double short_rows = 1 + restart_cells / unbroken_cells(group.grid, plan.tile);
        const double recorded = steps * counts.record_bytes;
        const double moved = read * short_rows + written * (plan.streams_results ? 1 : 2) + 2 * recorded;
        const double copy_cycles =
            (read + written) / cpu_.vector_bytes *
                (copy_vector_cycles + (plan.layout.strip > 0 ? transpose_cycles : 0)) +
            cores.tiles * loaded.rows * ring_row_cycles * real(std::ssize(group.layers) + std::ssize(group.outputs));

        Cost cost{.launches = 1 + real(std::ssize(group.replays)),
                  .global_bytes = read + written + recorded,
                  .redundancy = needed > 0 ? computed / needed : 1};
        const double ring_seconds = (read + written / 2) * costs_.seconds_per_byte(real(plan.layout.bytes), cpu_.cores);
        cost.compute_seconds = cores.load * (cores.tiles * seconds + ring_seconds + copy_cycles / cpu_.clock_hz);
        cost.memory_seconds = cores.load * moved * costs_.array_seconds_per_byte(arrays, cores);
        cost.latency_seconds =
            cores.launch_seconds + real(std::ssize(group.replays)) * host_seconds +
            (cores.load * cores.tiles * 4 * round_cycles + steps * counts.replay_operations) / cpu_.clock_hz;
        // Only a marching tile with arrays beyond the cache fetches its next rows while it computes.
        const double shows = plan.layout.marches && plan.streams_results ? 1 / (1 + steps / half_hiding_steps) : 1;
        cost.seconds = cost.latency_seconds + overlapped(cost.compute_seconds, cost.memory_seconds, shows);
        return cost;
    }

    CpuCosts costs_;
    const device::Cpu& cpu_ = costs_.cpu();
};

}  // namespace

std::unique_ptr<Model> cpu_model(const device::Cpu& cpu) { return std::make_unique<CpuModel>(cpu); }

}  // namespace tegula::plan
