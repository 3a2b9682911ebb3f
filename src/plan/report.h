#pragma once

// A plan as its user sees it: what `explain` prints.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tegula::plan {

struct GpuReport {
    std::vector<std::int64_t> block;
    int coarsen = 1;
    std::string memory;
    std::int64_t shared_bytes = 0;
    int registers = 0;
    int team = 1;  ///< Threads that share each cell.
    /// Of a kernel that stages windows: the arrays that pass through shared memory, and the threads that only copy.
    std::vector<std::string> staged;
    int copiers = 0;
};

struct KernelReport {
    std::vector<std::string> stages;
    std::string tiling;
    int depth = 1;
    std::vector<std::int64_t> tile;
    std::int64_t launches = 0;
    double predicted_seconds = 0;
    std::string bound;        ///< "memory", "compute" or "latency".
    double global_bytes = 0;  ///< Read and written, over all launches.
    double redundancy = 1;
    std::optional<GpuReport> gpu;
    std::vector<std::string> inlined;
    /// On a CPU: "across" cells, "within" each, or "none"; and the most lanes that any has.
    std::string vectors;
    int lanes = 1;
};

struct Candidate {
    std::string schedule;
    double predicted_seconds = 0;
};

/// What a call would take with all or none of its stages fused.
struct Extreme {
    std::int64_t kernels = 0;
    double predicted_seconds = 0;
};

struct DroppedPin {
    std::string pin;    ///< Such as "depth=4".
    std::string where;  ///< The loop or the stages it could not apply to.
    std::string reason;
};

struct Report {
    std::string device;
    std::string calibration;  ///< The file of measured rates that the device's came from, if any.
    double plan_seconds = 0;
    double predicted_seconds = 0;
    std::string schedule;
    std::vector<KernelReport> kernels;
    std::vector<Candidate> candidates;  ///< Best first.
    /// What the call would take with "tiling=none fuse=none", for comparison.
    double plain_seconds = 0;
    Extreme unfused;
    Extreme fused;
    std::vector<DroppedPin> dropped_pins;
};

}  // namespace tegula::plan
