#include <algorithm>
#include <array>
#include <cmath>

#include "plan/arithmetic.h"
#include "plan/cpu_rows.h"
#include "plan/hex_model.h"

namespace tegula::plan {
namespace {

using namespace cpu_constants;

/// By how many rows, or planes, a hexagon's front advances in a round.
constexpr std::int64_t rows_in_round = 8;
constexpr std::int64_t planes_in_round = 4;
/// It advances at least this many times as far as one step lags the last.
constexpr std::int64_t leans_in_round = 4;
/// To find one member's box and buffers at a step, and to start on its rows.
constexpr double box_cycles = 52;
/// For the ragged ends of a row that is cut into skewed tiles, and the mispredicted exit from its loop.
constexpr double cut_row_cycles = 42;
/// To start one stream of loads that the second cache does not hold.
constexpr double run_cycles = 180;
/// How much of the lesser of the caches' time and the core's still shows.
constexpr double exposed_cache = 0.091;
/// How much of the lesser of memory's time and the core's still shows. A tile's first step takes most of the misses.
constexpr double exposed_memory = 0.74;

class CpuHexagons {
public:
    CpuHexagons(const HexLoop& loop, const device::Cpu& cpu)
        : loop_(loop),
          group_(*loop.counts.group),
          costs_(cpu),
          cpu_(costs_.cpu()),
          held_(held_bytes(loop)),
          changed_(changed_bytes(loop)) {}

    void offer_plans(const Schedule& pins, const Model::Offer& offer) const {
        const std::size_t rank = group_.rank();
        KernelPlan plan{.group = loop_.counts.group, .tiling = Tiling::Hex, .hexagons = loop_.hexagons};
        for (const Hexagons::MemberCounts& member : loop_.hexagons->members)
            plan.vectors.push_back(shape_in_memory(costs_, member.work, group_.grid));
        plan.layout.marches = rank > 1;
        plan.layout.rows_per_round = std::max(rank > 2 ? planes_in_round : rows_in_round,
                                              leans_in_round * loop_.hexagons->after.front().value().per_step);

        std::vector<Extents> choices(rank);
        for (std::size_t axis = 1; axis < rank; ++axis) {
            const std::int64_t extent = group_.grid[axis];
            choices[axis] = axis + 1 == rank ? costs_.cuts(extent, rank == 2 ? 512 : 1024, rank == 2 ? 8192 : 2048, 16)
                            : axis + 2 == rank ? costs_.cuts(extent, 8, 256, 1)
                                               : costs_.cuts(extent, 4, 16, 1);
        }
        const Extents numbers = numbers_to_try();
        for (const int depth : hexagon_depths(loop_, pins)) {
            plan.depth = depth;
            choices.front() = bases_for(loop_, depth, numbers);
            each_hexagon_tile(loop_, choices, pins, [&](const Extents& tile) {
                plan.tile = tile;
                plan.cost = cost_of(plan);
                offer(plan);
            });
        }
    }

private:
    /// Numbers of hexagons that give every core as many in each launch. Those of a line must each fit a cache.
    Extents numbers_to_try() const {
        const std::int64_t pairs = 2 * std::int64_t{cpu_.cores};
        Extents numbers{1, std::max<std::int64_t>(1, pairs / 4), pairs, 2 * pairs, 4 * pairs};
        for (std::size_t level = 0; level < 2 && group_.rank() == 1; ++level) {
            for (const double share : {0.5, 1.0}) {
                const double fitting = loop_.counts.cells * held_ / (share * costs_.capacity(level));
                numbers.push_back(round_up(1 + static_cast<std::int64_t>(fitting), pairs));
            }
        }
        return numbers;
    }

    /// The mean box that a member computes at one step.
    struct Box {
        double count = 1;  ///< In the whole grid.
        double cells = 1;
        double width = 1;
        double plane = 1;  ///< Its cells for each position on the first axis, with those that it reads around them.
        double plane_kept = 1;  ///< Those of them that the next step touches too.
        double rows = 1;        ///< On the first axis.
    };

    Box box_of(const KernelPlan& plan, const Bands& bands) const {
        Box box;
        const auto slope = [&](std::size_t axis) { return real(loop_.hexagons->after[axis].value().per_step); };
        const double round = real(plan.layout.rows_per_round);
        const double rounds = plan.layout.marches && round < bands.mean_width ? bands.mean_width / round + 1 : 1;
        box.count = bands.hexagons * rounds;
        box.width = box.cells = box.rows = bands.mean_width / rounds;
        for (std::size_t axis = 1; axis < group_.rank(); ++axis) {
            const double grid = std::max(1.0, real(group_.grid[axis]));
            const double tile = real(plan.tile[axis]);
            const double pieces =
                tile < grid ? std::ceil(grid / tile) + std::min(1.0, slope(axis) * bands.steps / tile) : 1;
            const double touched = tile < grid ? tile + real(group_.apron_width[axis]) : grid;
            box.count *= pieces;
            box.width = grid / pieces;
            box.cells *= box.width;
            box.plane *= touched;
            box.plane_kept *= tile < grid ? std::max(0.0, touched - slope(axis)) : grid;
        }
        return box;
    }

    double cycles_per_step(const KernelPlan& plan, const Box& box) const {
        double cycles = loop_.counts.replay_operations;
        const double cut = plan.tile.back() < group_.grid.back() ? cut_row_cycles : 0;
        for (std::size_t i = 0; i < group_.members.size(); ++i) {
            const GroupCounts::MemberCounts& member = loop_.counts.members[i];
            const double row = cycles_in_memory(costs_, loop_.hexagons->members[i].work, plan.vectors[i], box.width,
                                                group_.grid.back());
            cycles += member.share * loop_.counts.cells / box.width * (row + cut) + box.count * box_cycles +
                      member.points_seen(1, box.count) * point_cycles + member.points * member.point_operations;
            // A rim is copied in vectors, after a visit to each row.
            for (const Member::Result& result : group_.members[i].results) {
                const double rows = loop_.hexagons->homes[result.layer].rim_steps ? 0 : loop_.counts.cells / box.width;
                cycles += rows * (row_cycles + (1 - member.share) * box.width *
                                                   byte_size(group_.layers[result.layer].type) / cpu_.vector_bytes);
            }
        }
        return cycles;
    }

    /// Bytes that a cell touches at each step, which were last touched `distance` bytes ago or further.
    struct Reuse {
        double bytes = 0;
        double distance = 0;
    };

    /// The loops of a hexagon from the inside out: a row finds what the one before touched, a step what the last step
    /// did, a round the last round, a skewed tile the last tile, and a launch the last launch.
    std::array<Reuse, 5> reuses_of(const KernelPlan& plan, const Bands& bands, const Box& box) const {
        double window = 0;
        double touched = 0;
        double reread = 0;
        double widest_window = 0;
        for (std::size_t i = 0; i < group_.members.size(); ++i) {
            const GroupCounts::MemberCounts& member = loop_.counts.members[i];
            const Work& work = loop_.hexagons->members[i].work;
            const double again = group_.rank() > 1 ? member.window_bytes - member.layer_bytes : 0;
            const double fetched = loop_.hexagons->members[i].in_place ? 0 : work.stores * work.widest;
            touched += member.share * (member.layer_bytes + member.direct_bytes + fetched);
            window += member.share * again / plan.vectors[i].rows;
            reread += member.share * again;
            widest_window = std::max(widest_window, member.window_bytes);
        }
        const double lean = plan.layout.marches ? real(loop_.hexagons->after.front().value().per_step) : 0;
        const double rows =
            std::min(bands.widest, plan.layout.marches ? real(plan.layout.rows_per_round + group_.apron_width.front())
                                                       : bands.widest);
        const double later = bands.steps - 1;
        const double step = rows * box.plane;
        const double tile = bands.widest * (box.plane + later * (box.plane - box.plane_kept));
        const double round = std::min(tile, step + later * (step - std::max(0.0, rows - lean) * box.plane_kept));
        const double moved = held_ + changed_;
        const double per_cell = box.count / std::max(1.0, loop_.counts.cells);
        const double rounds = bands.mean_width / box.rows;
        // The first row of each box finds none of its window.
        const double in_step = touched + reread / std::max(1.0, box.rows);
        const auto in_tile = [&](double cells) { return std::min(in_step, moved * cells * per_cell / bands.steps); };
        return {{{std::max(in_step, touched + window), widest_window * box.plane},
                 {in_step, held_ * step},
                 {in_tile(round), held_ * round},
                 {in_tile(tile / rounds), held_ * tile},
                 {moved * bands.sweeps / std::max(1.0, loop_.steps), held_ * loop_.counts.cells}}};
    }

    /// At each step, to start the hardware's prefetching on every unbroken run of cells that the second cache lacks.
    double restart_cycles(const KernelPlan& plan, const Bands& bands, double round_bytes) const {
        const auto missed = [&](double bytes) { return std::clamp(bytes / costs_.capacity(1) - 1, 0.0, 1.0); };
        double streams = 0;
        for (std::size_t i = 0; i < group_.members.size(); ++i) {
            const GroupCounts::MemberCounts& member = loop_.counts.members[i];
            const double bytes = group_.rank() > 2 ? member.window_bytes : member.layer_bytes;
            streams += member.share * bytes / loop_.hexagons->members[i].work.widest;
        }
        return run_cycles * streams * loop_.counts.cells / unbroken_cells(group_.grid, plan.tile) *
               std::max(missed(round_bytes), missed(held_ * loop_.counts.cells) / bands.steps);
    }

    Cost cost_of(const KernelPlan& plan) const {
        const Bands bands = bands_of(loop_, plan.depth, plan.tile.front());
        const Box box = box_of(plan, bands);
        Spread cores{std::ceil(bands.hexagons / 2)};
        cores.active = std::min<double>(cores.tiles, cpu_.cores);
        const double waves =
            std::ceil(cores.tiles / cpu_.cores) + std::ceil(std::floor(bands.hexagons / 2) / cpu_.cores);
        cores.load = std::min(1.0, waves * real(bands.shape.pitch) / std::max(1.0, real(group_.grid.front())));

        // Time beyond what the last cache would take is memory's.
        const std::array<Reuse, 5> reuses = reuses_of(plan, bands, box);
        const double last_cache = 1 / costs_.bandwidth(cpu_.caches.size() - 1);
        double cache_seconds = 0;
        double memory_seconds = 0;
        double further = 0;
        for (auto reuse = reuses.rbegin(); reuse != reuses.rend(); ++reuse) {
            const double bytes = std::max(0.0, reuse->bytes - further);
            const double rate = reuse == reuses.rbegin() ? costs_.array_seconds_per_byte(reuse->distance, cores)
                                                         : costs_.seconds_per_byte(reuse->distance, cores.active);
            cache_seconds += bytes * std::min(rate, last_cache);
            memory_seconds += bytes * std::max(0.0, rate - last_cache);
            further += bytes;
        }
        double new_bytes = loop_.counts.record_bytes;
        for (const auto& member : loop_.counts.members)
            new_bytes += member.share * member.per_step_bytes * loop_.counts.cells;

        const double cycles = cycles_per_step(plan, box) + restart_cycles(plan, bands, reuses[2].distance);
        const double updates = loop_.steps * loop_.counts.cells;
        Cost cost{.launches = bands.launches * real(1 + std::ssize(group_.replays)),
                  .global_bytes = updates * reuses.back().bytes + loop_.steps * new_bytes};
        cost.compute_seconds =
            cores.load * overlapped(loop_.steps * cycles / cpu_.clock_hz, updates * cache_seconds, exposed_cache);
        cost.memory_seconds =
            cores.load * (updates * memory_seconds +
                          loop_.steps * new_bytes * costs_.array_seconds_per_byte(loop_.steps * new_bytes, cores));
        cost.latency_seconds =
            (cost.launches - bands.launches) * host_seconds + bands.launches * costs_.launch_seconds(cores.active);
        cost.seconds = cost.latency_seconds + overlapped(cost.compute_seconds, cost.memory_seconds, exposed_memory);
        return cost;
    }

    const HexLoop& loop_;
    const Group& group_;
    const CpuCosts costs_;
    const device::Cpu& cpu_;
    const double held_;
    const double changed_;
};

}  // namespace

void hexagon_plans(const HexLoop& loop, const device::Cpu& cpu, const Schedule& pins, const Model::Offer& offer) {
    CpuHexagons(loop, cpu).offer_plans(pins, offer);
}

}  // namespace tegula::plan
