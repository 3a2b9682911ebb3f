#pragma once

// What the GPU's models share: how blocks fill a device, and what a cell asks of it.

#include "plan/counts.h"

namespace tegula::plan {

constexpr int schedulers = 4;  ///< In a multiprocessor.

/// Instructions for each cell that loads its operands, for its loop and its addresses.
constexpr double index_operations = 8;
/// Memory moves in sectors of this many bytes.
constexpr double sector_bytes = 32;

/// The bytes that one cell's loads and stores request from global memory, each distinct one counted once. Loads of an
/// address that is the same for every cell are left out: they come from constant memory, or once for each warp.
struct Requests {
    double loads = 0;
    double loaded_bytes = 0;
    double stored_bytes = 0;
};
Requests requests_of(prepare::Program& program, const prepare::Stage& stage);
/// Of the loads that no layer serves.
Requests requests_of(prepare::Program& program, const Member& member);

/// The bytes that a stage reads and writes, each once.
double unique_bytes(const StageCounts& counts);

/// The cells of an axis of `extent` that all tiles reach when each is widened by a margin.
double cells_reached(std::int64_t extent, std::int64_t tile, Margin margin, bool periodic);

/// How a launch fills the device.
struct Occupancy {
    double blocks = 1;
    double resident = 1;  ///< Blocks on one multiprocessor at a time.
    double waves = 1;
    double balance = 1;     ///< The mean multiprocessor's share of the work over the busiest one's.
    double efficiency = 1;  ///< The share of the device's rates that it reaches, if only other threads hide latency.
};

class GpuCosts {
public:
    explicit GpuCosts(device::Gpu description) : gpu(std::move(description)) {}

    const device::Gpu gpu;

    /// The most registers that each thread may have if this many blocks are to be resident.
    int register_limit(int threads, int blocks = 1) const;
    /// How many blocks a multiprocessor has room for, by threads, registers and shared memory; at least 1.
    int resident_blocks(int threads, int registers, std::int64_t shared_bytes) const;
    /// For a plan with its block, registers, workers and shared memory (`layout.bytes`) set.
    Occupancy occupancy(double blocks, const KernelPlan& plan) const;

    /// Of the level that holds arrays of this total size.
    double bandwidth(double array_bytes) const;
    double cycles_per_second() const { return gpu.clock_hz * gpu.multiprocessors; }

    /// A multiprocessor's cycles for what one thread does: the slowest of issuing, double precision, and moving words
    /// through the first cache, shared memory or shuffles.
    double cycles(double instructions, double double_operations, double moved_bytes) const;
    /// The same for a cell that loads all its operands, and finds their addresses.
    double cycles_per_cell(const Work& work, bool tests_borders) const;
};

}  // namespace tegula::plan
