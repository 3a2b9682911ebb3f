#include "plan/cpu_nests.h"

#include <algorithm>
#include <bit>

#include "plan/arithmetic.h"
#include "plan/model.h"

namespace tegula::plan {

using namespace cpu_constants;

namespace {

/// Each step of a sum waits this long for the one before, of which the next block's work hides a share.
constexpr double sum_cycles = 3;
/// To enter a block, and find its rows.
constexpr double block_cycles = 3;
/// The most expressions in one block; more would compile slowly.
constexpr int largest_nest_block = 1600;

double nest_cycles(const device::Cpu& cpu, const NestCounts& nest, VectorShape block) {
    const Work& work = nest.work;
    const double vectors = block.rows * block.columns;
    const double gathers = gathering_cycles(work, block.lanes);
    const double panel = work.gathers > 0 ? gathers * nest.panel_loads / work.gathers : 0;
    const double own_loads = std::max(0.0, work.loads + work.shifted_loads + work.gathers - nest.common);
    const double loads = vectors * own_loads + block.columns * nest.common + block.rows * nest.broadcasts;
    const double arithmetic = vectors * (work.operations + block.lanes * work.scalar_operations);
    const double transfers = std::max(loads / cpu.loads_per_cycle, vectors * work.stores / cpu.stores_per_cycle);
    const double busy = overlapped(arithmetic / cpu.vector_ops_per_cycle, transfers, exposed_aligned);
    const double one = std::max(busy, std::min(work.operations, nest.broadcasts) * sum_cycles) +
                       vectors * (gathers - panel) + block_cycles;
    const double across = real(ceil_div(nest.columns, std::int64_t{block.lanes} * block.columns));
    return across * (real(ceil_div(nest.rows, block.rows)) * one + block.columns * panel);
}

/// Blocks overlap where they do not divide the nest, if it may repeat. Otherwise only a lone vector can be masked.
bool fits(const device::Cpu& cpu, const NestCounts& nest, VectorShape block) {
    const int vectors = block.rows * block.columns;
    const std::int64_t width = std::int64_t{block.lanes} * block.columns;
    const bool divides = nest.columns % width == 0 && nest.rows % block.rows == 0;
    return vectors == 1 ||
           ((divides || nest.may_repeat) && width <= nest.columns && block.rows <= nest.rows &&
            vectors + block.columns + 2 <= cpu.vector_registers && vectors * nest.work.size <= largest_nest_block);
}

}  // namespace

double choose_vectors_within(const CpuCosts& costs, const StageCounts& counts, KernelPlan& plan) {
    const device::Cpu& cpu = costs.cpu();
    double cycles = costs.cycles_per_cell(counts.within.rest, {});
    for (const NestCounts& nest : counts.within.nests) {
        const auto lanes = static_cast<int>(
            std::bit_floor<std::uint64_t>(std::min<std::int64_t>(cpu.vector_bytes / nest.work.widest, nest.columns)));
        VectorShape best{lanes};
        for (int rows = 1; rows <= 8; ++rows) {
            for (int columns = 1; columns <= 4; ++columns) {
                const VectorShape block{lanes, rows, columns};
                if (fits(cpu, nest, block) && nest_cycles(cpu, nest, block) < nest_cycles(cpu, nest, best))
                    best = block;
            }
        }
        plan.nests.push_back(best);
        cycles += nest.times * nest_cycles(cpu, nest, best);
    }
    if (cycles >= costs.cycles_per_cell(counts.work, plan.vectors.front())) plan.nests.clear();
    if (!plan.nests.empty()) plan.vectors = {{}};
    return cycles;
}

}  // namespace tegula::plan
