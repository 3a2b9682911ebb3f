#include "cluster/cost.h"

#include <algorithm>

namespace tegula::cluster {
namespace {

/// For the host to hand a job its arrays and take its results.
constexpr double phase_seconds = 2e-6;
/// Between a GPU and its host, through which messages pass: a 16-lane PCIe 4 link, into memory that is not pinned.
constexpr double bus_bandwidth = 12e9;
constexpr double bus_seconds = 10e-6;

double copy_seconds(const ranks::Phase& phase, const device::Device& device) {
    const auto packed = 2 * static_cast<double>(phase.message_bytes);
    const auto own = static_cast<double>(phase.copied_bytes);
    // A copy reads and writes each byte.
    if (const device::Cpu* cpu = device.cpu()) return 2 * (packed + own) / cpu->core_memory_bandwidth;
    const double crossings = 2 * static_cast<double>(phase.messages + (phase.join_rounds > 0 ? 1 : 0));
    return crossings * bus_seconds + packed / bus_bandwidth + 2 * own / device.gpu()->memory_bandwidth;
}

}  // namespace

Cost cost_of(const ranks::Workload& workload, const device::Device& device, const network::Link& link,
             const std::function<double(const std::shared_ptr<const ir::Call>&)>& seconds_of) {
    Cost cost;
    for (const ranks::Phase& phase : workload.phases) {
        if (phase.runs <= 0) continue;
        const auto messages = static_cast<double>(phase.messages);
        const auto bytes = static_cast<double>(phase.message_bytes);
        const double compute = phase.call ? phase_seconds + seconds_of(phase.call) : 0;
        const double transfer = bytes / link.bandwidth;
        const double busy = messages * link.overhead_seconds + (link.offloaded ? 0 : transfer);
        const double travel = messages > 0 ? link.latency_seconds + (link.offloaded ? transfer : 0) : 0;
        const double hidden = phase.overlapped ? std::min(travel, compute) : 0;
        const double round =
            link.latency_seconds + link.overhead_seconds + static_cast<double>(phase.join_bytes) / link.bandwidth;

        cost.compute_seconds += phase.runs * compute;
        cost.copy_seconds += phase.runs * copy_seconds(phase, device);
        cost.exchange_seconds += phase.runs * (busy + travel - hidden);
        cost.hidden_seconds += phase.runs * hidden;
        cost.idle_seconds += phase.runs * (travel - hidden);
        cost.join_seconds += phase.runs * static_cast<double>(phase.join_rounds) * round;
        cost.messages += phase.runs * messages;
        cost.message_bytes += phase.runs * bytes;
    }
    return cost;
}

}  // namespace tegula::cluster
