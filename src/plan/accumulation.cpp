#include "plan/accumulation.h"

#include <cmath>

#include "plan/arithmetic.h"
#include "prepare/accesses.h"

namespace tegula::plan {
namespace {

using namespace ir;
using prepare::Write;

/// With more, too few blocks would be resident.
constexpr std::int64_t most_shared_bytes = 24 << 10;
/// A block clears its copies and adds them to memory, which this many cells for each element repay.
constexpr double cells_per_element = 8;
/// A CPU's copies stay within this, or within the size of the arrays that the stage reads.
constexpr double copies_budget = 48 << 20;
/// In cycles: for each store to a shared element, and for a second kernel on several cores.
constexpr double update_cycles = 2;
constexpr double merging_cycles = 12000;

/// Whether the stores add less than 2^32 to any element, over the whole stage.
bool counts_fit_32_bits(prepare::Program& program, const prepare::Stage& stage, VarId array) {
    if (!is_integer(program.call.kernel[array].type) || contains<For>(stage.body)) return false;
    double most = 0;
    for (const Store* store : prepare::stores_to(stage.body, array)) {
        const prepare::Interval added = program.intervals.sure().of(store->value);
        if (added.lo < 0) return false;
        most += static_cast<double>(added.hi);
    }
    const auto most_cells = static_cast<std::int64_t>((0x1p32 - 1) / std::max(most, 1.0));
    return program.intervals.has_at_most(stage.ranges, most_cells, prepare::Basis::Widths);
}

}  // namespace

std::vector<PrivateCopy> private_copies(prepare::Program& program, const prepare::Stage& stage) {
    const Kernel& kernel = program.call.kernel;
    std::vector<PrivateCopy> copies;
    for (const Write& write : stage.writes) {
        if (write.kind != Write::Kind::Accumulate) continue;
        const auto adds = [](const Store* store) { return store->update == Update::Add; };
        const auto reads_back = [&](ExprId id) { return kernel[id].var == write.var && kernel[id].latest; };
        if (kernel[write.var].type == Type::Bool ||
            !std::ranges::all_of(prepare::stores_to(stage.body, write.var), adds) ||
            std::ranges::any_of(all_exprs(kernel, stage.body), reads_back)) {
            return {};
        }
        double elements = 1;
        for (std::size_t axis = 0; axis < kernel[write.var].shape.size(); ++axis)
            elements *= real(program.intervals.estimate.extent(write.var, axis));
        if (elements > 0x1p40) return {};
        const Type type = kernel[write.var].type;
        const bool narrows = byte_size(type) == 8 && counts_fit_32_bits(program, stage, write.var);
        copies.push_back({write.var, static_cast<std::int64_t>(elements), narrows ? Type::U32 : type});
    }
    return copies;
}

void keep_copies_in_blocks(prepare::Program& program, const StageCounts& counts, const device::Gpu& gpu,
                           KernelPlan& plan) {
    if (!counts.accumulates || counts.reduces || counts.workspace_bytes > 0) return;
    std::int64_t bytes = 0;
    double elements = 0;
    for (const PrivateCopy& copy : private_copies(program, *counts.stage)) {
        if (byte_size(copy.type) < 4) return;
        bytes += copy.bytes();
        elements += real(copy.elements);
    }
    const double blocks = counts.cells / (cells_per_element * std::max(elements, 256.0));
    if (bytes == 0 || bytes > std::min(most_shared_bytes, gpu.max_shared_bytes_per_block) || blocks < 2) return;
    for (const PrivateCopy& copy : private_copies(program, *counts.stage)) {
        const auto is_no_longer = [&](ExprId extent) {
            const prepare::Wide here =
                known_value(program.call.kernel, program.call.arguments, extent).value().as_int();
            return program.intervals.within(extent, {0, here}, prepare::Basis::Values);
        };
        if (program.intervals.serves_other_calls() &&
            !std::ranges::all_of(program.call.kernel[copy.array].shape, is_no_longer))
            return;
    }
    plan.layout.bytes = bytes;
    plan.workers = static_cast<std::int64_t>(std::min(blocks, 8.0 * gpu.multiprocessors));
}

std::int64_t accumulating_threads(const StageCounts& counts, const device::Cpu& cpu) {
    if (counts.copy_bytes == 0 || counts.scatters_blocks) return 1;
    const Work& work = counts.work;
    double read = 0;
    for (const Stream& stream : counts.reads) read += stream.bytes;
    const double cycles =
        (work.operations + work.scalar_operations + work.loads + work.shifted_loads) / 3 + update_cycles * work.gathers;
    const double alone = counts.cells * (1 + cycles) / cpu.clock_hz + read / cpu.core_memory_bandwidth;
    const auto seconds = [&](std::int64_t threads) {
        if (threads == 1) return alone;
        const double bandwidth = std::min(real(threads) * cpu.core_memory_bandwidth, cpu.memory_bandwidth);
        return alone / real(threads) + (2 * real(threads) + 1) * counts.copy_bytes / bandwidth +
               2 * cpu.launch_seconds + merging_cycles / cpu.clock_hz;
    };
    std::int64_t best = 1;
    for (std::int64_t threads = 2; threads <= cpu.cores; ++threads) {
        const bool fits = real(threads) * counts.copy_bytes <= std::max(copies_budget, read);
        if (fits && seconds(threads) < seconds(best)) best = threads;
    }
    return best;
}

}  // namespace tegula::plan
