#include "plan/cpu_rows.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tegula::plan {

using namespace cpu_constants;

namespace {

/// With blocks, to enter a row's loops and leave them; and to find the addresses of each row that it reads.
constexpr double block_row_cycles = 16;
constexpr double row_address_cycles = 0.7;
/// For each vector, and each row beyond `address_registers`: the first cache keeps too little of so many.
constexpr double crowded_row_cycles = 0.22;
constexpr double crowded_ring_cycles = 1.1;
/// In a shorter row, the wider ends that pairs need cost more than they save.
constexpr std::int64_t least_paired_vectors = 32;
/// A shorter row takes vectors of half a line: in any stencil, and in one that is bound by loads that cross lines.
constexpr std::int64_t least_line_vectors = 4;
constexpr std::int64_t least_split_vectors = 12;
/// A stencil with fewer operations for each load is bound by its loads.
constexpr double operations_per_load = 1.5;

/// A vector as wide as a line crosses one unless it is aligned, and the ends of a short row waste much of it.
bool suits_half_lines(const Work& work, int lanes, std::int64_t width) {
    const bool is_mostly_aligned = width % lanes == 0 && has_many_rows(work);
    const bool is_bound_by_loads = work.operations < operations_per_load * (work.loads + work.shifted_loads);
    return width < (is_bound_by_loads && !is_mostly_aligned ? least_split_vectors : least_line_vectors) * lanes;
}

/// What a vector as wide as a line costs more in the rows that start within one, where every access takes two.
double split_line_cycles(const device::Cpu& cpu, const Work& work, VectorShape shape, std::int64_t pitch) {
    if (shape.lanes * work.widest < cpu.cache_line_bytes) return 0;
    const double crooked_rows = 1 - static_cast<double>(std::gcd(pitch, shape.lanes)) / shape.lanes;
    const double loads = work.loads - (1 - 1.0 / shape.rows) * work.shared_loads;
    return crooked_rows * (loads / cpu.loads_per_cycle + work.stores / cpu.stores_per_cycle);
}

}  // namespace

bool has_many_rows(const Work& work) { return work.shared_loads > 0 && work.loads + work.stores > address_registers; }

double ring_crowding_cycles(const Work& work, int lanes) {
    return has_many_rows(work) ? crowded_ring_cycles * (work.loads + work.stores - address_registers) / lanes : 0;
}

VectorShape shape_in_memory(const CpuCosts& costs, const Work& work, const Extents& grid) {
    VectorShape shape = costs.vector_shape(work, false);
    const bool is_stencil = work.shared_loads + work.shared_shifted_loads > 0;
    if (grid.size() == 2 && shape.lanes > 1 && work.shared_operations > 0 && !work.diverges) return {shape.lanes, 4};
    if (grid.size() < 2 || shape.lanes == 1 || !is_stencil || work.gathers > 0 || work.size > largest_block)
        return shape;
    if (shape.lanes * work.widest >= costs.cpu().cache_line_bytes && suits_half_lines(work, shape.lanes, grid.back()))
        shape.lanes /= 2;
    // More rows than a set of the first cache has ways can evict each other, so each is then read a line at a time.
    // Otherwise two rows share the loads that lie between them.
    if (has_many_rows(work)) {
        const bool is_long = grid.back() >= least_paired_vectors * shape.lanes;
        shape.columns = is_long && costs.cpu().vector_bytes < costs.cpu().cache_line_bytes ? 2 : 1;
    } else if (2 * work.size <= largest_block) {
        shape.rows = 2;
    }
    return shape;
}

double cycles_in_memory(const CpuCosts& costs, const Work& work, VectorShape shape, double width, std::int64_t pitch) {
    // The rates are those of whole vectors, and halves are taken only where they are no slower.
    if (shape.lanes > 1) shape.lanes = std::max(shape.lanes, costs.cpu().vector_bytes / work.widest);
    const double vectors = std::ceil(width / shape.lanes);
    const double crowding = has_many_rows(work) && shape.lanes > 1
                                ? vectors * crowded_row_cycles * (work.loads + work.stores - address_registers)
                                : 0;
    const double middle = vectors * shape.lanes * costs.cycles_per_cell(work, {shape.lanes, shape.rows}) + crowding +
                          vectors * split_line_cycles(costs.cpu(), work, shape, pitch);
    if (shape.rows * shape.columns == 1) return middle + row_cycles + 2 * work.bordered_loads * edge_load_cycles;
    const double ends = work.bordered_loads > 0 ? 2 * work.shifted_loads * edge_load_cycles : 0;
    return middle + ends + block_row_cycles / shape.rows + row_address_cycles * (work.loads + work.stores);
}

}  // namespace tegula::plan
