#include "plan/gpu_costs.h"

#include <algorithm>
#include <cmath>

#include "plan/arithmetic.h"

namespace tegula::plan {
namespace {

using namespace ir;

constexpr double border_operations = 8;  ///< Per load with a border.
/// The share of a multiprocessor's threads that must be resident to hide latency.
constexpr double saturating_occupancy = 0.5;
/// Registers are dealt to a thread in multiples of this, and to the warps of each scheduler.
constexpr int register_unit = 8;
/// The shared memory that the driver keeps for each block.
constexpr std::int64_t reserved_shared_bytes = 1024;

class RequestCounter {
public:
    RequestCounter(prepare::Program& program, const Block& body, VarSet indices, const Member* member)
        : program_(program),
          kernel_(program.call.kernel),
          locals_(locals_of(body)),
          varying_(std::move(indices)),
          member_(member) {
        for (const VarId local : locals_) {
            if (kernel_[local].role != Role::Index) varying_.insert(local);
        }
        count(body, 1);
    }

    Requests requests;

private:
    void count(const Block& block, double times) {
        for (const Stmt& stmt : block) {
            for (const ExprId id : exprs_of(stmt)) count(id, times);
            if (const auto* store = as<Store>(stmt);
                store && !store->subscripts.empty() && !locals_.contains(store->var))
                requests.stored_bytes += times * byte_size(kernel_[store->value].type);
            const auto* loop = as<For>(stmt);
            const double rounds = loop != nullptr ? expected_iterations(program_.intervals, loop->range) : 1;
            for (const Block* inner : blocks_of(stmt)) count(*inner, times * rounds);
        }
    }

    /// Says whether the expression differs between cells.
    bool count(ExprId id, double times) {
        if (const auto known = varies_.find(id); known != varies_.end()) return known->second;
        const Expr& expr = kernel_[id];
        bool varies = varying_.contains(expr.var);
        for (const ExprId arg : expr.args) varies = count(arg, times) || varies;
        if (varies && expr.op == Op::Load && !locals_.contains(expr.var) &&
            (member_ == nullptr || !member_->reads.contains(key_of(expr)))) {
            requests.loads += times;
            requests.loaded_bytes += times * byte_size(expr.type);
        }
        return varies_[id] = varies;
    }

    prepare::Program& program_;
    const Kernel& kernel_;
    VarSet locals_;
    VarSet varying_;
    const Member* member_;
    std::unordered_map<ExprId, bool> varies_;
};

}  // namespace

Requests requests_of(prepare::Program& program, const prepare::Stage& stage) {
    VarSet indices;
    for (const Range& range : stage.ranges) indices.insert(range.var);
    return RequestCounter(program, stage.body, std::move(indices), nullptr).requests;
}

Requests requests_of(prepare::Program& program, const Member& member) {
    VarSet indices;
    for (const Member::Span& span : member.spans) {
        if (span.var) indices.insert(span.var);
    }
    return RequestCounter(program, whole_body(member), std::move(indices), &member).requests;
}

double unique_bytes(const StageCounts& counts) {
    // A few gathers do not read all that they might.
    const double most_read =
        sector_bytes * counts.cells * (counts.work.loads + counts.work.shifted_loads + counts.work.gathers + 1);
    double bytes = counts.bytes_written + counts.bytes_copied;
    for (const Stream& stream : counts.reads) bytes += std::min(stream.bytes, most_read);
    return bytes;
}

double cells_reached(std::int64_t extent, std::int64_t tile, Margin margin, bool periodic) {
    const std::int64_t tiles = ceil_div(extent, tile);
    if (periodic || tiles == 0) return real(extent) + real(tiles) * real(margin.before + margin.after);
    // Each cut between two tiles is crossed from both sides, as far as the array goes.
    const auto crossing = [&](std::int64_t width, std::int64_t first_gap) {
        const double near = real(std::min(tiles - 1, width > first_gap ? ceil_div(width - first_gap, tile) : 0));
        return near * (real(first_gap) + real(tile) * (near - 1) / 2) + (real(tiles - 1) - near) * real(width);
    };
    return real(extent) + crossing(margin.before, tile) + crossing(margin.after, extent - (tiles - 1) * tile);
}

int GpuCosts::register_limit(int threads, int blocks) const {
    const std::int64_t warps = round_up(blocks * ceil_div(threads, gpu.warp_size), schedulers);
    const auto each = static_cast<int>(gpu.registers_per_multiprocessor / (warps * gpu.warp_size));
    return std::min(gpu.max_registers_per_thread, each / register_unit * register_unit);
}

int GpuCosts::resident_blocks(int threads, int registers, std::int64_t shared_bytes) const {
    const std::int64_t warps = ceil_div(threads, gpu.warp_size);
    const std::int64_t warps_with_registers = gpu.registers_per_multiprocessor / schedulers /
                                              (gpu.warp_size * round_up(std::max(registers, 1), register_unit)) *
                                              schedulers;
    return static_cast<int>(std::max<std::int64_t>(
        1, std::min({std::int64_t{gpu.max_blocks_per_multiprocessor},
                     gpu.max_threads_per_multiprocessor / (warps * gpu.warp_size), warps_with_registers / warps,
                     gpu.shared_bytes_per_multiprocessor / (shared_bytes + reserved_shared_bytes)})));
}

Occupancy GpuCosts::occupancy(double blocks, const KernelPlan& plan) const {
    Occupancy result{std::max(1.0, blocks)};
    const double running = plan.workers > 0 ? std::min(result.blocks, real(plan.workers)) : result.blocks;
    const int threads = plan.block_x * plan.block_y;
    const double each = std::ceil(running / gpu.multiprocessors);
    result.resident = std::min(each, real(resident_blocks(threads, plan.registers, plan.layout.bytes)));
    result.waves = std::ceil(each / result.resident) * result.blocks / running;
    result.balance = running / (each * gpu.multiprocessors);
    const double share = result.resident * real(round_up(threads, gpu.warp_size)) / gpu.max_threads_per_multiprocessor;
    result.efficiency = std::min(1.0, share / saturating_occupancy) * result.balance;
    return result;
}

double GpuCosts::bandwidth(double array_bytes) const {
    return array_bytes < real(gpu.l2_bytes) / 2 ? gpu.l2_bandwidth : gpu.memory_bandwidth;
}

double GpuCosts::cycles(double instructions, double double_operations, double moved_bytes) const {
    return std::max({instructions / gpu.f32_ops_per_cycle, double_operations / gpu.f64_ops_per_cycle,
                     moved_bytes / gpu.shared_bytes_per_cycle});
}

double GpuCosts::cycles_per_cell(const Work& work, bool tests_borders) const {
    const double accesses = work.loads + work.shifted_loads + work.gathers + work.stores;
    const double issued = work.operations + work.scalar_operations + accesses + index_operations +
                          (tests_borders ? border_operations * work.bordered_loads : 0);
    return cycles(issued, work.double_operations, accesses * std::max(4, work.widest));
}

}  // namespace tegula::plan
