#include "plan/cpu_costs.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "plan/arithmetic.h"
#include "plan/model.h"

namespace tegula::plan {

using namespace cpu_constants;

Extents CpuCosts::cuts(std::int64_t extent, std::int64_t least, std::int64_t most, std::int64_t unit) const {
    Extents found;
    extent = std::max<std::int64_t>(extent, 1);
    for (double aim = real(std::min(extent, std::max(most, least))); found.empty() || aim >= real(least); aim /= 1.41) {
        auto pieces = static_cast<std::int64_t>(std::ceil(real(extent) / aim));
        if (pieces > 2 * cpu_.cores) pieces = round_up(pieces, cpu_.cores);
        const std::int64_t piece = std::min(extent, round_up(ceil_div(extent, pieces), unit));
        if (found.empty() || piece < found.back()) found.push_back(piece);
    }
    return found;
}

Extents CpuCosts::shares(std::int64_t extent, std::int64_t unit) const {
    Extents found;
    extent = std::max<std::int64_t>(extent, 1);
    const int cores = cpu_.cores;
    for (const int pieces : {1, cores / 8, cores / 4, cores / 2, cores, 2 * cores, 4 * cores}) {
        const std::int64_t piece = std::min(extent, round_up(ceil_div(extent, std::max(pieces, 1)), unit));
        if (found.empty() || piece < found.back()) found.push_back(piece);
    }
    return found;
}

VectorShape CpuCosts::vector_shape(const Work& work, bool blocks_rows) const {
    const VectorShape vectors{work.vectorises ? cpu_.vector_bytes / work.widest : 1};
    if (vectors.lanes == 1 || cycles_per_cell(work, vectors) >= cycles_per_cell(work, {})) return {};
    if (!blocks_rows || work.diverges || work.shared_loads + work.shared_shifted_loads == 0) return vectors;
    return best_block(work, vectors.lanes, false);
}

VectorShape CpuCosts::best_block(const Work& work, int lanes, bool in_strips) const {
    VectorShape best{lanes};
    for (const int rows : {1, 2, 4}) {
        for (const int columns : {1, 2, 4}) {
            const VectorShape shape{lanes, rows, columns};
            const int vectors = rows * columns;
            const bool is_small = vectors * work.size <= largest_block || (columns == 1 && work.shared_operations > 0);
            const bool fits = is_small && 2 * vectors * work.stores <= cpu_.vector_registers;
            const bool shares =
                (rows == 1 || work.shared_loads + work.shared_shifted_loads > 0) && (columns == 1 || in_strips);
            if (fits && shares && cycles_per_cell(work, shape, in_strips) < cycles_per_cell(work, best, in_strips))
                best = shape;
        }
    }
    return best;
}

double CpuCosts::cycles_per_cell(const Work& work, VectorShape shape, bool in_strips) const {
    const double saved = 1 - 1.0 / shape.rows;
    const double lanes = shape.lanes;
    const double split_lines = shape.lanes == 1 || in_strips ? 0 : real(cpu_.vector_bytes) / cpu_.cache_line_bytes;
    const double carried = shape.rows * (work.column_shared_loads - saved * work.corner_shared_loads);
    const double saved_along = !in_strips                                           ? 0
                               : carried <= most_carried_vectors(cpu_.vector_bytes) ? 1
                                                                                    : 1 - 1.0 / shape.columns;
    const double loads = work.loads - saved * work.shared_loads - saved_along * carried / shape.rows +
                         (work.shifted_loads - saved * work.shared_shifted_loads) * (1 + split_lines);
    const double arithmetic =
        (work.operations - saved * work.shared_operations + lanes * work.scalar_operations) / cpu_.vector_ops_per_cycle;
    const double transfers = std::max(loads / cpu_.loads_per_cycle, work.stores / cpu_.stores_per_cycle);
    const double gathers = shape.lanes == 1 ? work.gathers * gather_cycles / 2 : gathering_cycles(work, shape.lanes);
    const double spills = spill_cycles * std::max(0.0, work.size - saved * work.shared_operations - unspilled_size);
    const double addresses = shape.rows * (work.loads - saved * work.shared_loads + work.stores);
    const double upkeep = loop_cycles + address_cycles * std::max(0.0, addresses - address_registers);
    return (overlapped(arithmetic, transfers, in_strips ? exposed_aligned : exposed) + gathers + spills +
            upkeep / (shape.rows * shape.columns)) /
           lanes;
}

double CpuCosts::capacity(std::size_t level) const {
    const device::CacheLevel& cache = cpu_.caches[level];
    const double usable = level + 1 == cpu_.caches.size() ? usable_last_cache : usable_cache;
    return usable * real(cache.bytes) / std::min(cache.shared_by, cpu_.cores);
}

double CpuCosts::bandwidth(std::size_t level) const {
    return cpu_.caches[level].bandwidth * (level > 1 ? usable_last_bandwidth : 1);
}

double CpuCosts::seconds_per_byte(double working_set, double active) const {
    double seconds = 0;
    double left = 1;
    for (std::size_t level = 0; level < cpu_.caches.size(); ++level) {
        const double served = left * std::clamp(2 - working_set / capacity(level), 0.0, 1.0);
        seconds += level == 0 ? 0 : served / bandwidth(level);
        left -= served;
    }
    return seconds + left / std::min(cpu_.core_memory_bandwidth, cpu_.memory_bandwidth / active);
}

Spread CpuCosts::spread(const Extents& grid, const Extents& tile, std::int64_t workers) const {
    Spread spread;
    double fullest = 1;
    for (std::size_t axis = 0; axis < grid.size(); ++axis) {
        spread.tiles *= real(std::max<std::int64_t>(1, ceil_div(grid[axis], tile[axis])));
        fullest *= std::min(1.0, real(tile[axis]) / real(std::max<std::int64_t>(1, grid[axis])));
    }
    spread.active = std::min(spread.tiles, real(workers > 0 ? workers : cpu_.cores));
    const double waves = std::ceil(spread.tiles / spread.active);
    spread.load = std::min(1.0, fullest + (waves - 1) / spread.tiles);
    spread.launch_seconds = launch_seconds(spread.active);
    return spread;
}

double CpuCosts::launch_seconds(double active) const {
    return host_seconds + (active > 1 ? cpu_.launch_seconds + handover_cycles / cpu_.clock_hz : 0);
}

double CpuCosts::array_seconds_per_byte(double bytes, const Spread& cores) const {
    const double own = bytes / cores.active;
    return seconds_per_byte(cores.tiles > cores.active && cores.active > 1 ? std::max(own, 2 * capacity(1)) : own,
                            cores.active);
}

double gathering_cycles(const Work& work, int lanes) {
    const double far = lanes * work.widest == 64 ? work.far_interleaved : 0;
    return (work.gathers - work.interleaved) * gather_cycles * lanes + (work.interleaved - far) * shuffle_cycles +
           far * far_shuffle_cycles;
}

double unbroken_cells(const Extents& grid, const Extents& tile) {
    double cells = 1;
    for (std::size_t axis = grid.size(); axis-- > 1;) {
        cells *= real(std::clamp<std::int64_t>(grid[axis], 1, tile[axis]));
        if (tile[axis] < grid[axis]) return cells;
    }
    return std::numeric_limits<double>::infinity();
}

}  // namespace tegula::plan
