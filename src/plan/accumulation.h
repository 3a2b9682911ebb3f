#pragma once

// A stage that adds to elements which its cells share, such as a histogram, can give each task its own copy of them:
// in memory on a CPU, and in a block's shared memory on a GPU.

#include "plan/counts.h"

namespace tegula::plan {

struct PrivateCopy {
    ir::VarId array;
    std::int64_t elements = 0;
    Type type = Type::I64;  ///< Narrower than the array's, if the counts of the whole call fit that.

    std::int64_t bytes() const { return (elements * byte_size(type) + 7) / 8 * 8; }
};

/// One for each array that the stage accumulates into; none if it does anything but add to one of them.
std::vector<PrivateCopy> private_copies(prepare::Program& program, const prepare::Stage& stage);

/// Whether a plain stage's plan uses them.
inline bool has_private_copies(const KernelPlan& plan, bool on_gpu) {
    return on_gpu ? !plan.staging && plan.layout.bytes > 0 && plan.workers > 0 : plan.workers > 1;
}

/// Gives a GPU's plain stage copies in shared memory, if they are small and each block has many cells for them.
void keep_copies_in_blocks(prepare::Program& program, const StageCounts& counts, const device::Gpu& gpu,
                           KernelPlan& plan);

/// How many of a CPU's threads should each clear, fill and hand in copies; 1 if it is better to have none.
std::int64_t accumulating_threads(const StageCounts& counts, const device::Cpu& cpu);

}  // namespace tegula::plan
