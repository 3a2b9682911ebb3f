#include "plan/strain.h"

#include <algorithm>

#include "plan/arithmetic.h"
#include "prepare/accesses.h"

namespace tegula::plan {
namespace {

using namespace ir;

/// A thread's array of up to this many elements is taken to stay in registers.
constexpr std::int64_t elements_in_registers = 32;
/// The threads among which a multiprocessor's first cache is divided.
constexpr double sharing_threads = 1024;
/// The accesses of each spilled word, and the registers that go to other things than a cell's values.
constexpr double spill_accesses = 4;
constexpr double spare_registers = 12;

/// Subscripts less their constants.
using Pattern = std::tuple<VarId, bool, std::vector<std::vector<std::pair<ExprId, std::int64_t>>>>;

PerThread elements_of(prepare::Program& program, const Access& access, const ThreadValues& threads) {
    PerThread elements = threads.ramp(0, 0);
    for (std::size_t axis = 0; axis < access.subscripts.size(); ++axis) {
        const PerThread subscripts = threads.of(access.subscripts[axis]);
        const auto extent = static_cast<std::uint64_t>(program.intervals.estimate.extent(access.array, axis));
        for (std::size_t i = 0; i < elements.size(); ++i)
            elements[i] = static_cast<std::int64_t>(elements[i] * extent + subscripts[i]);
    }
    return elements;
}

}  // namespace

void Strain::add_scattered(const PerThread& elements, int element_bytes, double times, double reach) {
    const double scatter = scatter_of(elements, element_bytes);
    if (scatter <= coalesced) return;
    scatters = true;
    first_cache += (scatter - 1) * times * element_bytes;
    // The first cache is not counted on to keep a sector from the request for one element to that for the next.
    second_cache += (scatter - 1) * std::min(times, reach) * element_bytes;
}

void Strain::add_direct(prepare::Program& program, const GpuCosts& costs, const std::vector<Counted>& accesses,
                        const VarSet& locals, const ThreadValues& threads) {
    const Kernel& kernel = program.call.kernel;
    std::map<Pattern, std::pair<const Access*, double>> patterns;
    std::map<VarId, double> own_bytes;
    double own_traffic = 0;
    for (const auto& [access, times, loops] : accesses) {
        const int bytes = byte_size(kernel[access.array].type);
        if (locals.contains(access.array)) {
            const std::int64_t size = prepare::constant_size(kernel, access.array).value_or(private_bytes);
            if (size <= elements_in_registers) continue;
            own_bytes[access.array] = real(size) * bytes;
            own_traffic += times * bytes;
            continue;
        }
        Pattern pattern{access.array, access.written, {}};
        for (const ExprId subscript : access.subscripts)
            std::get<2>(pattern).push_back(affine(kernel, subscript).terms);
        patterns.try_emplace(std::move(pattern), &access, 0).first->second.second += times;
    }
    for (const auto& [pattern, use] : patterns) {
        PerThread elements = elements_of(program, *use.first, threads);
        elements.resize(std::min<std::size_t>(elements.size(), warp_threads));
        const double span = real(std::ranges::max(elements)) - real(std::ranges::min(elements));
        add_scattered(elements, byte_size(kernel[use.first->array].type), use.second,
                      span / std::max(1.0, real(std::ssize(elements)) - 1));
    }
    double held = 0;
    for (const auto& [array, bytes] : own_bytes) held += bytes * sharing_threads;
    if (held > 0)
        second_cache += own_traffic * std::max(0.0, 1 - real(costs.gpu.shared_bytes_per_multiprocessor) / held);
}

void Strain::add_spills(const GpuCosts& costs, double registers) {
    const double bytes = 4 * spill_accesses * std::max(0.0, registers - costs.gpu.max_registers_per_thread);
    first_cache += bytes;
    second_cache += bytes;
}

Strain plain_strain(prepare::Program& program, const GpuCosts& costs, const StageCounts& counts, const Pressure& cell) {
    const prepare::Stage& stage = *counts.stage;
    ThreadValues threads(program.call.kernel, std::clamp<std::int64_t>(counts.grid.back(), 1, warp_threads));
    threads.set(stage.ranges.back().var, threads.ramp(0, stage.ranges.back().step % (1 << 20)));
    Strain strain;
    strain.add_direct(program, costs, accesses_of(program, stage.body).accesses, locals_of(stage.body), threads);
    strain.add_spills(costs, cell.live + spare_registers);
    return strain;
}

}  // namespace tegula::plan
