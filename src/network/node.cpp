#include "network/node.h"

#include <sched.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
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

}  // namespace

Placement place(const std::vector<Seat>& seats, int rank, std::optional<double> quota) {
    Placement placement{.local_ranks = 0};
    std::set<std::string> nodes;
    std::map<int, int> users;
    for (int other = 0; other < std::ssize(seats); ++other) {
        nodes.insert(seats[other].node);
        if (seats[other].node != seats[rank].node) continue;
        ++placement.local_ranks;
        if (other < rank) ++placement.local_rank;
        for (const int cpu : seats[other].cpus) ++users[cpu];
    }
    double share = 0;
    for (const int cpu : seats[rank].cpus) share += 1.0 / users[cpu];
    if (quota) share = std::min(share, *quota / placement.local_ranks);
    constexpr double rounding = 1e-6;
    placement.cores = std::max(1, static_cast<int>(share + rounding));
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
    return place(seats, communicator.rank(), device::cpu_quota());
}

}  // namespace tegula::network
