#pragma once

// What a CPU's loops, caches and threads cost, whatever the tiling.

#include "plan/counts.h"

namespace tegula::plan {

namespace cpu_constants {

// Costs of the generated loops that are much the same on any core, in cycles.
constexpr double loop_cycles = 0.2;         ///< To count one vector's turn of a loop.
constexpr double row_cycles = 17;           ///< To find a row's addresses and leave its loop.
constexpr double ring_row_cycles = 26;      ///< The same in a marching tile, whose rows are in cache and have no tests.
constexpr double round_cycles = 70;         ///< To find a tile's box.
constexpr double member_cycles = 34;        ///< To clip one member's rows in a round, and see to its rim and apron.
constexpr double copy_vector_cycles = 1.1;  ///< To move one vector into or out of a tile.
constexpr double transpose_cycles = 0.75;   ///< More, if the tile lies in strips.
constexpr double edge_load_cycles = 3.7;    ///< For each load of a vector that meets a border.
constexpr double gather_cycles = 1.2;       ///< For each element loaded or stored on its own.
constexpr double shuffle_cycles = 1.6;      ///< For each vector whose elements lie a constant stride apart.
constexpr double far_shuffle_cycles = 5;    ///< For one of 64 bytes, if that stride is not short.
constexpr double seam_cycles = 2.4;         ///< To join the ends of a row's strips, for each cell of reach.
constexpr double end_cell_cycles = 3.6;     ///< To set one cell of a rim or an apron at the end of a row.
constexpr double point_cycles = 3.5;        ///< To find a point's cell and test it against a box.
constexpr double host_seconds = 2.8e-07;    ///< For the host program to start a kernel on its own thread.
/// At each launch on several cores, for the last to finish and for each to fetch what the others wrote.
constexpr double handover_cycles = 4800;
/// A cell of more than this many expressions outgrows the registers, and pays this for each further one and vector.
constexpr double unspilled_size = 65;
constexpr double spill_cycles = 0.27;
/// Each vector of a reduction waits this long for the one before.
constexpr double reduction_cycles = 2.2;
/// After a jump in memory, the hardware's prefetching loses about the time of this many cells.
constexpr double restart_cells = 280;
/// Rows whose addresses a loop can keep in registers; it loads those of any more, at this many cycles each.
constexpr double address_registers = 10;
constexpr double address_cycles = 0.5;
/// The most expressions in one turn of a loop that computes several vectors; more would spill, and compile slowly.
constexpr int largest_block = 100;
/// The share of a cache that a tile can count on, beside what streams through.
constexpr double usable_cache = 0.57;
/// The last cache also serves other processes, and on a virtual machine other machines.
constexpr double usable_last_cache = 0.45;
/// The share of the last cache's measured bandwidth that a kernel gets while it also computes.
constexpr double usable_last_bandwidth = 0.86;
/// How much of the lesser of two overlapping costs still shows.
constexpr double exposed = 0.38;
/// Less shows in a plain sweep, which the hardware prefetches well.
constexpr double exposed_streaming = 0.16;
/// And of loads and arithmetic, where every load is aligned.
constexpr double exposed_aligned = 0.16;
/// Of a line's way back from the first cache, which is mostly hidden behind those coming in.
constexpr double exposed_write_back = 0.23;
/// A marching tile asks for its next rows a few at each step. A pass of this many steps so hides half of the wait.
constexpr double half_hiding_steps = 35;
/// All threads' tiles together stay within this, so that memory use is that of the arrays.
constexpr double scratch_budget = 32 << 20;
/// A pinned tile is refused beyond this many bytes.
constexpr double largest_scratch = 1 << 30;
/// Planes that a tile takes at a time, so that most of the neighbouring planes' rows are found in a near cache.
constexpr std::int64_t planes_per_round = 4;
/// A float sum is handed to a wider total at least this often.
constexpr std::int64_t longest_partial_sum = 8192;

}  // namespace cpu_constants

/// How tiles share the cores.
struct Spread {
    double tiles = 1;
    double active = 1;
    double load = 1;  ///< The share of all work that the busiest core does.
    double launch_seconds = 0;
};

class CpuCosts {
public:
    explicit CpuCosts(device::Cpu cpu) : cpu_(std::move(cpu)) {}

    const device::Cpu& cpu() const { return cpu_; }

    /// Extents between two limits that cut an axis into even pieces.
    Extents cuts(std::int64_t extent, std::int64_t least, std::int64_t most, std::int64_t unit) const;
    /// Extents that deal the outermost axis out to the threads.
    Extents shares(std::int64_t extent, std::int64_t unit) const;
    /// With `workers` 0, every core may take tiles.
    Spread spread(const Extents& grid, const Extents& tile, std::int64_t workers) const;

    /// To start a kernel on so many cores, and to wait for it.
    double launch_seconds(double active) const;

    /// The cheapest way to compute cells that lie in plain rows.
    VectorShape vector_shape(const Work& work, bool blocks_rows) const;
    /// The block of vectors that is cheapest to compute at once, among those whose values fit the registers.
    VectorShape best_block(const Work& work, int lanes, bool in_strips) const;
    /// When all that a cell reads is in the first cache.
    double cycles_per_cell(const Work& work, VectorShape shape, bool in_strips = false) const;

    /// One core's share of a cache, in bytes that it can count on.
    double capacity(std::size_t level) const;
    /// What a kernel on one core gets of a cache's bandwidth.
    double bandwidth(std::size_t level) const;
    /// For one core to fetch one byte of a working set that it cycles through, while `active` cores do the same.
    /// Each cache serves the part that it holds, and is of no use to a set of more than twice its size.
    double seconds_per_byte(double working_set, double active) const;
    /// A core finds its part of the arrays in its own caches only if it gets the same tile at every launch.
    double array_seconds_per_byte(double bytes, const Spread& cores) const;

private:
    device::Cpu cpu_;
};

/// How many cells of a tile follow one another in memory.
double unbroken_cells(const Extents& grid, const Extents& tile);

/// For one vector's loads and stores of elements that are not consecutive.
double gathering_cycles(const Work& work, int lanes);

}  // namespace tegula::plan
