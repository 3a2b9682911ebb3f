#include "network/node.h"

#include <fmt/core.h>
#include <sched.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <map>
#include <set>
#include <sstream>

#include "device/quota.h"

namespace tegula::network {
namespace {

/// Such as "node7 0 1 2 3".
std::string own_seat() {
    utsname system{};
    uname(&system);
    std::string text = std::string("@") + system.nodename;
    std::replace(text.begin(), text.end(), ' ', '_');
    std::array<cpu_set_t, 16> mask{};
    sched_getaffinity(0, sizeof mask, mask.data());
    for (std::size_t cpu = 0; cpu < 8 * sizeof mask; ++cpu) {
        if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) text += " " + std::to_string(cpu);
    }
    return text;
}

/// From a list such as "0-3,8-11".
std::vector<int> cpus_on_last_cache(int cpu) {
    std::string list;
    for (int level = 0;
         std::ifstream(fmt::format("/sys/devices/system/cpu/cpu{}/cache/index{}/shared_cpu_list", cpu, level)) >> list;
         ++level)
        continue;
    std::istringstream ranges(list);
    std::vector<int> cpus;
    for (int first = 0; ranges >> first;) {
        int last = first;
        if (ranges.get() == '-') (ranges >> last).ignore();
        for (int one = first; one <= last; ++one) cpus.push_back(one);
    }
    return cpus;
}

/// The share of a rank's work that runs on those.
double share_on(const Seat& seat, const std::vector<int>& cpus) {
    const auto is_among = [&](int cpu) { return std::find(cpus.begin(), cpus.end(), cpu) != cpus.end(); };
    return static_cast<double>(std::count_if(seat.cpus.begin(), seat.cpus.end(), is_among)) /
           static_cast<double>(std::max<std::size_t>(seat.cpus.size(), 1));
}

}  // namespace

Placement place(const std::vector<Seat>& seats, int rank, std::optional<double> quota,
                const std::vector<int>& cache_cpus) {
    Placement placement{.local_ranks = 0};
    std::set<std::string> nodes;
    std::map<int, int> users;
    double on_cache = 0;
    for (int other = 0; other < std::ssize(seats); ++other) {
        nodes.insert(seats[other].node);
        if (seats[other].node != seats[rank].node) continue;
        ++placement.local_ranks;
        on_cache += share_on(seats[other], cache_cpus);
        if (other < rank) ++placement.local_rank;
        for (const int cpu : seats[other].cpus) ++users[cpu];
    }
    double share = 0;
    for (const int cpu : seats[rank].cpus) share += 1.0 / users[cpu];
    if (quota) share = std::min(share, *quota / placement.local_ranks);
    constexpr double rounding = 1e-6;
    placement.cores = std::max(1, static_cast<int>(share + rounding));
    if (const double own = share_on(seats[rank], cache_cpus); own > 0) placement.on_last_cache = on_cache / own;
    placement.nodes = static_cast<int>(nodes.size());
    return placement;
}

Placement find_placement(Communicator& communicator) {
    std::vector<Seat> seats;
    for (const std::string& text : communicator.all_gather(own_seat())) {
        std::istringstream words(text);
        Seat& seat = seats.emplace_back();
        words >> seat.node;
        for (int cpu = 0; words >> cpu;) seat.cpus.push_back(cpu);
    }
    const std::vector<int>& own = seats[communicator.rank()].cpus;
    return place(seats, communicator.rank(), device::cpu_quota(), cpus_on_last_cache(own.empty() ? 0 : own.front()));
}

}  // namespace tegula::network
