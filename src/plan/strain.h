#pragma once

// The traffic that a GPU's caches bear beyond what a cell asks for.

#include "plan/banks.h"
#include "plan/gpu_registers.h"

namespace tegula::plan {

/// In bytes for each thread's cell.
struct Strain {
    double first_cache = 0;
    double second_cache = 0;
    bool scatters = false;  ///< Some of it is from accesses that are not coalesced.

    /// Adds `times` accesses, of these elements by a warp's threads, which reach `reach` new ones for each thread.
    void add_scattered(const PerThread& elements, int element_bytes, double times, double reach);
    /// Adds accesses straight to arrays in memory, and to those of a thread's own that are too large for registers.
    void add_direct(prepare::Program& program, const GpuCosts& costs, const std::vector<Counted>& accesses,
                    const ir::VarSet& locals, const ThreadValues& threads);
    void add_spills(const GpuCosts& costs, double registers);
};

/// Requests that move no more than this many times the sectors that they need count as coalesced.
constexpr double coalesced = 1.3;

/// Of a stage whose threads take consecutive cells along its last range.
Strain plain_strain(prepare::Program& program, const GpuCosts& costs, const StageCounts& counts, const Pressure& cell);

}  // namespace tegula::plan
