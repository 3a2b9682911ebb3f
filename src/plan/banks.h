#pragma once

// What one access of a warp meets: the sectors of global memory, and the banks of shared memory.

#include "plan/windows.h"

namespace tegula::plan {

constexpr int warp_threads = 32;

/// A value for each of some consecutive threads.
using PerThread = std::vector<std::int64_t>;

/// Works out subscripts for the first threads of a block. What it is not told of counts as 0 in every thread.
class ThreadValues {
public:
    ThreadValues(const ir::Kernel& kernel, std::size_t threads) : kernel_(kernel), threads_(threads) {}

    void set(ir::VarId var, PerThread values) { vars_[var] = std::move(values); }
    PerThread of(ir::ExprId id) const;
    /// `first`, then `step` more after each `run` threads.
    PerThread ramp(std::int64_t first, std::int64_t step, std::int64_t run = 1) const;

private:
    const ir::Kernel& kernel_;
    std::size_t threads_;
    std::map<ir::VarId, PerThread> vars_;
};

/// The sectors that one request for these elements moves, over the fewest that could hold them. The one more that a
/// run of elements takes if it starts within a sector is not counted.
double scatter_of(PerThread elements, int element_bytes);

/// Where a window's elements lie in shared memory. They are dealt in turn to some planes, so that threads whose
/// elements are an even number apart find them an odd number apart, and consecutive elements still take all banks.
struct BankLayout {
    std::int64_t planes = 1;
    std::int64_t pitch = 0;  ///< From one plane to the next.
    std::int64_t cell = 1;   ///< After each this many elements, each plane skips `gap`.
    std::int64_t gap = 0;
    /// The mean number of turns that the banks take over an access by a cell, and by the copy. 1 is no conflict.
    double cell_turns = 1;
    double copy_turns = 1;

    /// Sets the pitch, and gives the elements that the planes take.
    std::int64_t fit(std::int64_t size, int element_bytes);
};

/// Shared memory holds nothing narrower than a bank.
Type held_type(Type type);

/// The layout with the fewest conflicts. A thread takes `run` cells, or shares one with `team` - 1 others.
BankLayout choose_layout(const ir::Kernel& kernel, const Window& window, const ThreadValues& threads, int team,
                         int run);

}  // namespace tegula::plan
