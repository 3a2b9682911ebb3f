// Measuring a link.

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>

#include "network/link.h"
#include "network/values.h"
#include "support/memory.h"

namespace tegula::network {
namespace {

using Watch = std::chrono::steady_clock;

constexpr std::size_t small_message = 64;
constexpr std::size_t large_message = 512 << 10;
constexpr int small_exchanges = 8;
constexpr int large_exchanges = 4;
/// A stored link gives way to a quick measurement that is this many times as slow, and slower by more than a busy
/// machine's ranks take to wake each other.
constexpr double stale_ratio = 4;
constexpr double stale_seconds = 100e-6;

double seconds_from(Watch::time_point start) { return std::chrono::duration<double>(Watch::now() - start).count(); }

struct ExchangeTime {
    double posting = INFINITY;  ///< Of both sends.
    double whole = INFINITY;
};

/// A rank that comes late to an exchange finds its messages there, so the times are of two exchanges in a row. The best
/// counts, since whatever else the machine does only adds to them.
ExchangeTime time_exchanges(Communicator& ring, std::size_t bytes, int count, ExchangeTime best) {
    const int next = (ring.rank() + 1) % ring.size();
    const int last = (ring.rank() + ring.size() - 1) % ring.size();
    const auto buffer = [&] { return Buffer{allocate_bytes(bytes, "a message"), bytes}; };
    const Buffer out = buffer();
    const Buffer from_last = buffer();
    const Buffer from_next = buffer();
    double before = INFINITY;
    for (int i = 0; i < count; ++i) {
        const Watch::time_point start = Watch::now();
        std::vector<Transfer> transfers = {ring.receive(last, 0, from_last), ring.receive(next, 1, from_next)};
        transfers.push_back(ring.send(next, 0, out));
        transfers.push_back(ring.send(last, 1, out));
        best.posting = std::min(best.posting, seconds_from(start));
        ring.wait(transfers);
        const double whole = seconds_from(start);
        best.whole = std::min(best.whole, (before + whole) / 2);
        before = whole;
    }
    return best;
}

double nearest_power_of_two(double value) { return value > 0 ? std::exp2(std::round(std::log2(value))) : 0; }

}  // namespace

Link measure_link(Communicator& communicator, int nodes, double seconds) {
    ExchangeTime small;
    ExchangeTime large;
    const Watch::time_point start = Watch::now();
    do {
        small = time_exchanges(communicator, small_message, small_exchanges, small);
        large = time_exchanges(communicator, large_message, large_exchanges, large);
    } while (seconds > 0 && first_ranks(communicator, seconds_from(start) < seconds));

    ExchangeTime slowest{0, 0};
    double transfer = 0;
    for (const auto& times : all_gather_values(communicator, std::array{small, large})) {
        slowest = {std::max(slowest.posting, times[0].posting), std::max(slowest.whole, times[0].whole)};
        // Where latency dwarfs the transfer, its noise does too.
        transfer = std::max({transfer, times[1].whole - times[0].whole, times[1].whole / 32});
    }
    return {std::max(0.0, slowest.whole - slowest.posting), slowest.posting / 2, 2 * large_message / transfer,
            nodes > 1, "measured"};
}

Link link_at_hand(Communicator& communicator, int nodes, const std::function<void(const std::string&)>& warn) {
    const Link quick = measure_link(communicator, nodes, 0);
    const Link stored = communicator.rank() == 0 ? stored_link(nodes, warn).value_or(Link{}) : Link{};
    const std::array terms = first_ranks(communicator, std::array{stored.latency_seconds, stored.overhead_seconds,
                                                                  stored.bandwidth, stored.offloaded ? 1.0 : 0.0});
    const double delay = quick.latency_seconds + quick.overhead_seconds;
    if (terms[2] > 0 && delay < stale_ratio * (terms[0] + terms[1]) + stale_seconds)
        return {terms[0], terms[1], terms[2], terms[3] != 0, link_file(nodes)};
    return {nearest_power_of_two(quick.latency_seconds), nearest_power_of_two(quick.overhead_seconds),
            nearest_power_of_two(quick.bandwidth), quick.offloaded, "measured at start"};
}

}  // namespace tegula::network
