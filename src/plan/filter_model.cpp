// What a CPU's filter costs.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "plan/arithmetic.h"
#include "plan/cpu_rows.h"
#include "plan/filter.h"

namespace tegula::plan {
namespace {

using namespace cpu_constants;

/// What a load costs, in aligned ones, when about half of them cross a cache line.
constexpr double unaligned_load = 1.4;
// In cycles.
constexpr double call_cycles = 60;          ///< To start one run of taps on a tile.
constexpr double tap_cycles = 4;            ///< To work out one weight, and sort it into its group.
constexpr double filter_block_cycles = 22;  ///< To start and store one block of sums.
/// Of the traffic to the second cache, when a tile outgrows the first.
constexpr double exposed_spill = 0.25;
/// Of the lesser of memory and arithmetic, since the next tile is fetched beside the sums.
constexpr double exposed_fetch = 0.2;
/// Each core takes this many tasks, so that one that falls behind is made up for.
constexpr std::int64_t tasks_per_core = 16;

double filter_run_cycles(const device::Cpu& cpu, const Signal& signal, const TapRun& run, std::int64_t turns) {
    const int lanes = cpu.vector_bytes / byte_size(signal.type);
    const std::int64_t common = std::gcd(run.gap, signal.rows());
    const double taps = real(run.most_taps);
    const std::int64_t spacing = run.gap / common;
    const double apart = lanes % spacing == 0 ? real(signal.rows() / common * (lanes / spacing)) : taps;
    const double groups = std::max(std::min(taps, apart), taps / filter_sharing);
    const double loads = unaligned_load * (groups * (filter_block - 1) + taps) + taps;
    const double block = std::max(taps * filter_block / cpu.vector_ops_per_cycle, loads / cpu.loads_per_cycle);
    return call_cycles + taps * tap_cycles +
           real(ceil_div(turns, std::int64_t{filter_block} * lanes)) * (block + filter_block_cycles);
}

double member_cycles_of(const CpuCosts& costs, const FilterMember& member, const FilterLayout::Member& place,
                        VectorShape shape) {
    const device::Cpu& cpu = costs.cpu();
    const auto move_cycles = [&](std::int64_t rows, std::int64_t length, Type type) {
        const double vectors = real(rows * length * byte_size(type)) / cpu.vector_bytes;
        return rows > most_shuffled_rows ? real(rows * length) * gather_cycles
                                         : vectors * (copy_vector_cycles + (rows > 1 ? shuffle_cycles : 0));
    };
    double cycles = cycles_in_memory(costs, member.work, shape, real(place.cells));
    for (const Signal& signal : member.signals)
        cycles += signal.rows() > 1 ? move_cycles(signal.rows(), place.turns + signal.overhang(), signal.type) : 0;
    for (const WindowSum& sum : member.sums) {
        for (const TapRun& run : sum.runs)
            cycles += real(sum.variants * member.period) *
                      filter_run_cycles(cpu, member.signals[run.signal], run, place.turns);
        if (member.period > 1)
            cycles +=
                real(sum.variants) * move_cycles(member.period, place.turns, member.signals[sum.runs[0].signal].type);
    }
    return cycles;
}

}  // namespace

void filter_plans(const ir::Kernel& kernel, const std::shared_ptr<const Filter>& filter, const device::Cpu& cpu,
                  const Schedule& pins, const Model::Offer& offer) {
    const CpuCosts costs(cpu);
    KernelPlan plan{.filter = filter, .workers = cpu.cores * tasks_per_core};
    for (const FilterMember& member : filter->members)
        plan.vectors.push_back({costs.vector_shape(member.work, false).lanes});
    // The last member's comes first, as a plain stage's does.
    std::ranges::reverse(plan.vectors);

    Extents tiles;
    const std::int64_t block = filter_block * cpu.vector_bytes / 4 * filter->members.back().period;
    for (std::int64_t tile = block; tile <= std::max(block, longest_partial_sum); tile *= 2) tiles.push_back(tile);
    each_tile({tiles}, pins.tile, [&](const Extents& tile) {
        const FilterLayout layout = lay_out(kernel, *filter, tile[0], cpu.vector_bytes);
        if (real(layout.bytes) > (pins.tile.empty() ? scratch_budget / cpu.cores : largest_scratch)) return;
        const FilterLayout used = lay_out(kernel, *filter, std::min(tile[0], filter->cells), cpu.vector_bytes);
        const Spread cores = costs.spread({filter->cells}, tile, 0);
        const double share = cores.load * std::max(1.0, real(filter->cells) / real(tile[0]));
        double cycles = 0;
        for (std::size_t i = 0; i < filter->members.size(); ++i)
            cycles += member_cycles_of(costs, filter->members[i], used.members[i],
                                       plan.vectors[filter->members.size() - 1 - i]);
        const double spill =
            costs.seconds_per_byte(real(used.bytes), cores.active) - costs.seconds_per_byte(0, cores.active);
        const double bytes = filter->read_bytes + filter->written_bytes;

        plan.tile = tile;
        Cost& cost = plan.cost = {.launches = filter->reduces ? 2.0 : 1.0, .global_bytes = bytes};
        cost.compute_seconds = share * (cycles / cpu.clock_hz + exposed_spill * 2 * real(used.bytes) * spill);
        cost.memory_seconds = cores.load * (bytes + filter->written_bytes) * costs.array_seconds_per_byte(bytes, cores);
        cost.latency_seconds = cores.launch_seconds + share * round_cycles / cpu.clock_hz;
        cost.seconds = cost.latency_seconds + overlapped(cost.compute_seconds, cost.memory_seconds, exposed_fetch);
        offer(plan);
    });
}

}  // namespace tegula::plan
