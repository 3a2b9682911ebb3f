// The processor at hand.

#include <hwloc.h>
#include <sched.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <map>
#include <memory>

#include "device/device.h"
#include "device/quota.h"
#include "device/sharing.h"

namespace tegula::device {
namespace {

/// What no interface reports. These are estimates for a recent core, and docs/devices.md lists them.
constexpr struct {
    std::array<double, 3> cache_bytes_per_cycle = {64, 32, 24};  ///< L1, L2 and L3, to one core.
    double mesh_bytes_per_cycle = 12;  ///< L3, on Intel's processors with AVX-512, which are nearly all servers.
    double vector_ops_per_cycle = 3;
    double loads_per_cycle = 2;
    /// The same two for vectors of 64 bytes.
    double wide_ops_per_cycle = 2;
    double wide_loads_per_cycle = 1.2;
    double stores_per_cycle = 1;
    double core_memory_bandwidth = 15e9;
    /// All cores together draw no more than this, plus `memory_bandwidth_per_core` for each.
    double memory_bandwidth_base = 30e9;
    double memory_bandwidth_per_core = 2e9;
    /// For each doubling of the threads.
    double launch_seconds = 0.5e-6;
    /// Where the system does not tell.
    double clock_hz = 3e9;
    std::array<std::int64_t, 2> cache_bytes = {32 << 10, 512 << 10};
} defaults;

/// The first processor's entries in /proc/cpuinfo.
const std::map<std::string, std::string>& cpu_info() {
    static const auto entries = [] {
        std::map<std::string, std::string> found;
        std::ifstream info("/proc/cpuinfo");
        for (std::string line; std::getline(info, line) && !line.empty();) {
            const std::size_t colon = line.find(':');
            if (colon == std::string::npos || colon == 0 || colon + 2 > line.size()) continue;
            found[line.substr(0, line.find_last_not_of(" \t", colon - 1) + 1)] = line.substr(colon + 2);
        }
        return found;
    }();
    return entries;
}

std::string cpu_info(const std::string& key) {
    const auto found = cpu_info().find(key);
    return found == cpu_info().end() ? "" : found->second;
}

double clock_hz() {
    std::int64_t kilohertz = 0;
    std::ifstream("/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq") >> kilohertz;
    if (kilohertz <= 0) kilohertz = 1000 * std::strtoll(cpu_info("cpu MHz").c_str(), nullptr, 10);
    return kilohertz > 0 ? 1e3 * static_cast<double>(kilohertz) : defaults.clock_hz;
}

void describe_vectors([[maybe_unused]] Cpu& cpu) {
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2")) cpu.vector_bytes = 32;
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl")) {
        cpu.vector_bytes = 64;
        cpu.vector_registers = 32;
    }
#elif defined(__aarch64__)
    cpu.vector_registers = 32;
#endif
}

using Topology = std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)>;

/// The cores and caches that this process may use; null if hwloc cannot tell.
Topology load_topology() {
    // The plug-ins find GPUs and displays. Loading them costs more than all the rest, and only this variable stops it.
    const char* const plugins = "HWLOC_PLUGINS_PATH";
    const bool hide_plugins = std::getenv(plugins) == nullptr;
    if (hide_plugins) setenv(plugins, "/dev/null", 0);
    hwloc_topology_t raw = nullptr;
    const bool created = hwloc_topology_init(&raw) == 0;
    if (hide_plugins) unsetenv(plugins);

    Topology topology(created ? raw : nullptr, hwloc_topology_destroy);
    if (!topology) return topology;
    hwloc_topology_set_all_types_filter(raw, HWLOC_TYPE_FILTER_KEEP_NONE);
    for (const auto type : {HWLOC_OBJ_CORE, HWLOC_OBJ_L1CACHE, HWLOC_OBJ_L2CACHE, HWLOC_OBJ_L3CACHE}) {
        hwloc_topology_set_type_filter(raw, type, HWLOC_TYPE_FILTER_KEEP_ALL);
    }
    hwloc_topology_set_flags(raw, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING | HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM |
                                      HWLOC_TOPOLOGY_FLAG_RESTRICT_TO_CPUBINDING);
    if (hwloc_topology_load(raw) != 0) topology.reset();
    return topology;
}

/// How many of `threads` fall to each object of a type, when they are spread evenly.
int threads_per(const Topology& topology, hwloc_obj_type_t type, int threads) {
    const int objects = topology ? hwloc_get_nbobjs_by_type(topology.get(), type) : 0;
    return objects > 0 ? (threads + objects - 1) / objects : 1;
}

void describe_caches(const Topology& topology, Cpu& cpu, double cycles_per_second) {
    constexpr std::array types = {HWLOC_OBJ_L1CACHE, HWLOC_OBJ_L2CACHE, HWLOC_OBJ_L3CACHE};
    for (std::size_t level = 0; level < types.size(); ++level) {
        const hwloc_obj* cache = topology ? hwloc_get_obj_by_type(topology.get(), types[level], 0) : nullptr;
        auto bytes = static_cast<std::int64_t>(cache != nullptr ? cache->attr->cache.size : 0);
        if (bytes == 0 && level >= defaults.cache_bytes.size()) break;
        if (bytes == 0) bytes = defaults.cache_bytes[level];
        const bool is_on_mesh = level == 2 && cpu.vector_bytes == 64 && cpu_info("vendor_id") == "GenuineIntel";
        const double bytes_per_cycle =
            is_on_mesh ? defaults.mesh_bytes_per_cycle : defaults.cache_bytes_per_cycle[level];
        cpu.caches.push_back(
            {bytes, threads_per(topology, types[level], cpu.cores), bytes_per_cycle * cycles_per_second});
        if (level == 0 && cache != nullptr && cache->attr->cache.linesize > 0) {
            cpu.cache_line_bytes = static_cast<int>(cache->attr->cache.linesize);
        }
    }
}

const Topology& host_topology() {
    static const Topology topology = load_topology();
    return topology;
}

Cpu describe_host() {
    const Topology& topology = host_topology();
    Cpu cpu;
    cpu.cores = usable_cores();
    cpu.clock_hz = clock_hz();
    describe_vectors(cpu);

    // The hardware threads of one core split its rates.
    const double share = 1.0 / threads_per_core(cpu.cores);
    const bool is_wide = cpu.vector_bytes == 64;
    cpu.vector_ops_per_cycle = (is_wide ? defaults.wide_ops_per_cycle : defaults.vector_ops_per_cycle) * share;
    cpu.loads_per_cycle = (is_wide ? defaults.wide_loads_per_cycle : defaults.loads_per_cycle) * share;
    cpu.stores_per_cycle = defaults.stores_per_cycle * share;
    describe_caches(topology, cpu, cpu.clock_hz * share);

    const double whole_cores = cpu.cores * share;
    cpu.core_memory_bandwidth = defaults.core_memory_bandwidth;
    cpu.memory_bandwidth = std::min(whole_cores * defaults.core_memory_bandwidth,
                                    defaults.memory_bandwidth_base + whole_cores * defaults.memory_bandwidth_per_core);
    cpu.launch_seconds = defaults.launch_seconds * std::log2(2.0 * cpu.cores);
    return cpu;
}

}  // namespace

int usable_cores() {
    static const std::optional<double> quota = cpu_quota();
    std::array<cpu_set_t, 16> mask{};
    const bool known = sched_getaffinity(0, sizeof mask, mask.data()) == 0;
    const long cores = known ? CPU_COUNT_S(sizeof mask, mask.data()) : sysconf(_SC_NPROCESSORS_ONLN);
    return static_cast<int>(std::max(1L, quota ? std::min(cores, std::lround(std::ceil(*quota))) : cores));
}

Device host_cpu() {
    static const Device host = [] {
        const std::string model = cpu_info("model name");
        return Device{model.empty() ? "cpu" : model, describe_host()};
    }();
    return host;
}

void take_share(Cpu& cpu, const Sharing& sharing) {
    if (sharing.on_node == 1) return;
    const double node =
        defaults.memory_bandwidth_base + sharing.on_node * cpu.cores * defaults.memory_bandwidth_per_core;
    cpu.memory_bandwidth = std::min(cpu.memory_bandwidth, std::max(node, cpu.memory_bandwidth) / sharing.on_node);
    cpu.core_memory_bandwidth = std::min(cpu.core_memory_bandwidth, cpu.memory_bandwidth);
    // The model takes each level to be no smaller than the one before it.
    const auto share = static_cast<std::int64_t>(static_cast<double>(cpu.caches.back().bytes) / sharing.on_last_cache);
    cpu.caches.back().bytes = std::max(share, cpu.caches[cpu.caches.size() - 2].bytes);
}

int threads_per_core(int threads) {
    return threads_per(host_topology(), HWLOC_OBJ_CORE, std::min(threads, usable_cores()));
}

std::string host_cpu_model() {
    return cpu_info("cpu family") + cpu_info("CPU implementer") + "/" + cpu_info("model") + cpu_info("CPU part");
}

std::string host_cpu_identity() {
    utsname system{};
    uname(&system);
    std::string identity = system.machine;
    for (const char* key : {"vendor_id", "cpu family", "model", "model name", "flags", "CPU implementer", "CPU part",
                            "Features", "cpu", "isa"}) {
        identity += "\n" + cpu_info(key);
    }
    // A processor whose features are unknown shares code with no other machine.
    if (cpu_info("flags").empty() && cpu_info("Features").empty()) identity += system.nodename;
    return identity;
}

}  // namespace tegula::device
