#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

#include "io/request.h"

namespace tegula::cli {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start);

/// What the user sees. On a terminal, work that lasts over a second gets a progress bar on standard error.
class Console {
public:
    /// A mute one, that of any rank but the first, shows nothing at all.
    explicit Console(bool quiet, bool is_mute = false);
    Console(const Console&) = delete;
    Console& operator=(const Console&) = delete;
    ~Console() { end_bar(); }

    /// Starts a phase, such as "compiling", of which nothing is known to be done.
    void begin(const char* phase);
    /// Cheap, and safe from any thread.
    void advance(double fraction) { fraction_.store(fraction, std::memory_order_relaxed); }
    /// Takes the bar away for good.
    void end_bar();

    /// These go to standard error.
    void note(const std::string& message);
    void warn(const std::string& message);
    void tell(std::string_view text);
    io::Notices notices();

    /// Ends the bar and writes to standard output. A failure is an Error.
    void print(std::string_view text);

    /// Whether any has written to standard output.
    static bool has_printed();

    /// Safe in a signal handler.
    static void erase_bar();

private:
    void keep_drawing();
    std::string bar() const;

    bool quiet_;
    bool is_mute_;
    std::mutex mutex_;
    std::condition_variable wake_;
    bool ended_ = false;
    const char* phase_ = "reading";
    Clock::time_point phase_start_ = Clock::now();
    std::atomic<double> fraction_{0};
    std::thread painter_;
};

}  // namespace tegula::cli
