#include "network/threads.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <thread>
#include <tuple>
#include <utility>

#include "support/error.h"

namespace tegula::network {
namespace {

using Clock = std::chrono::steady_clock;

/// A send or a receive that waits for its other half.
struct Posted {
    Transfer transfer;
    Buffer buffer;
    Clock::time_point due;
};

struct Route {
    std::deque<Posted> sends;
    std::deque<Posted> receives;
};

/// What the ranks share. Its mutex guards all of it.
struct Exchange {
    int size = 0;
    Clock::duration delay{};
    std::mutex mutex;
    std::condition_variable changed;
    std::map<std::tuple<int, int, int>, Route> routes;  ///< By sender, receiver and tag.
    std::set<Transfer> under_way;
    std::int64_t transfers = 0;
    std::int64_t changes = 0;
    int stuck = 0;      ///< The ranks that have seen every change, and wait for another.
    std::string fault;  ///< A misuse, until a rank throws it.
    bool alarm = false;
    int resetting = 0;
    std::int64_t resets = 0;
    std::vector<Traffic> traffic;

    void announce() {
        ++changes;
        stuck = 0;
        changed.notify_all();
    }
};

class ThreadTransport : public Transport {
public:
    ThreadTransport(Exchange& exchange, int rank) : exchange_(exchange), rank_(rank) {}

    int rank() const override { return rank_; }
    int size() const override { return exchange_.size; }

    Transfer send(int to, int tag, Buffer buffer) override {
        const std::lock_guard lock(exchange_.mutex);
        Traffic& traffic = exchange_.traffic[rank_];
        ++(tag < tag_limit ? traffic.messages : traffic.collective_messages);
        if (tag < tag_limit) traffic.bytes += static_cast<std::int64_t>(buffer.bytes);
        return post(route(rank_, to, tag).sends, std::move(buffer));
    }

    Transfer receive(int from, int tag, Buffer buffer) override {
        const std::lock_guard lock(exchange_.mutex);
        return post(route(from, rank_, tag).receives, std::move(buffer));
    }

    bool is_over(Transfer transfer) override {
        const std::lock_guard lock(exchange_.mutex);
        deliver();
        seen_ = exchange_.changes;
        return !exchange_.under_way.contains(transfer);
    }

    void idle() override {
        std::unique_lock lock(exchange_.mutex);
        const Clock::time_point next = deliver();
        const auto has_changed = [&] { return exchange_.changes != seen_; };
        if (has_changed()) return;
        if (next != Clock::time_point::max()) {
            exchange_.changed.wait_until(lock, next, has_changed);
            return;
        }
        if (++exchange_.stuck == size()) {
            if (exchange_.fault.empty()) exchange_.fault = "all ranks wait for each other";
            exchange_.announce();
        }
        exchange_.changed.wait(lock, has_changed);
    }

    void raise_alarm() override {
        const std::lock_guard lock(exchange_.mutex);
        exchange_.alarm = true;
        exchange_.announce();
    }

    bool alarmed() override {
        const std::lock_guard lock(exchange_.mutex);
        // Only a rank that waits for a message of its own asks, and so can still take part in agreeing on the error.
        if (!exchange_.fault.empty()) internal_error(std::exchange(exchange_.fault, ""));
        return exchange_.alarm;
    }

    void reset() override {
        std::unique_lock lock(exchange_.mutex);
        const std::int64_t before = exchange_.resets;
        if (++exchange_.resetting == size()) {
            exchange_.routes.clear();
            exchange_.under_way.clear();
            exchange_.alarm = false;
            exchange_.fault.clear();
            exchange_.resetting = 0;
            ++exchange_.resets;
            exchange_.announce();
        }
        exchange_.changed.wait(lock, [&] { return exchange_.resets != before; });
    }

private:
    Route& route(int from, int to, int tag) {
        if (std::min({from, to, tag}) < 0 || std::max(from, to) >= size())
            internal_error(fmt::format("a message from rank {} to rank {} of {}, with tag {}", from, to, size(), tag));
        return exchange_.routes[{from, to, tag}];
    }

    Transfer post(std::deque<Posted>& queue, Buffer buffer) {
        const auto transfer = static_cast<Transfer>(exchange_.transfers++);
        queue.push_back({transfer, std::move(buffer), Clock::now() + exchange_.delay});
        exchange_.under_way.insert(transfer);
        exchange_.announce();
        return transfer;
    }

    /// Completes the transfers that are due, and says when the next will be.
    Clock::time_point deliver() {
        Clock::time_point next = Clock::time_point::max();
        for (auto& entry : exchange_.routes) {
            Route& route = entry.second;
            while (!route.sends.empty() && !route.receives.empty()) {
                if (route.sends.front().due > Clock::now()) {
                    next = std::min(next, route.sends.front().due);
                    break;
                }
                const Posted sent = std::move(route.sends.front());
                const Posted wanted = std::move(route.receives.front());
                route.sends.pop_front();
                route.receives.pop_front();
                if (sent.buffer.bytes != wanted.buffer.bytes) {
                    exchange_.fault = fmt::format("a message of {} bytes, where {} were expected", sent.buffer.bytes,
                                                  wanted.buffer.bytes);
                    exchange_.announce();
                    continue;
                }
                if (sent.buffer.bytes > 0)
                    std::memmove(wanted.buffer.data.get(), sent.buffer.data.get(), sent.buffer.bytes);
                exchange_.under_way.erase(sent.transfer);
                exchange_.under_way.erase(wanted.transfer);
                exchange_.announce();
            }
        }
        return next;
    }

    Exchange& exchange_;
    int rank_;
    std::int64_t seen_ = 0;
};

}  // namespace

std::vector<Traffic> run_on_threads(int size, const std::function<void(Communicator&)>& work, double delay_seconds) {
    Exchange exchange;
    exchange.size = size;
    exchange.delay = std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(delay_seconds));
    exchange.traffic.resize(size);
    std::exception_ptr failure;
    std::vector<std::thread> threads;
    threads.reserve(size);
    for (int rank = 0; rank < size; ++rank) {
        threads.emplace_back([&, rank] {
            Communicator communicator(std::make_unique<ThreadTransport>(exchange, rank));
            try {
                communicator.together([&] { work(communicator); });
            } catch (...) {
                if (rank == 0) failure = std::current_exception();
            }
        });
    }
    for (std::thread& thread : threads) thread.join();
    if (failure) std::rethrow_exception(failure);
    return exchange.traffic;
}

}  // namespace tegula::network
