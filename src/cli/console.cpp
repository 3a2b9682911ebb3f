#include "cli/console.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "io/output.h"

namespace tegula::cli {
namespace {

using namespace std::chrono_literals;

std::atomic<bool> bar_shown{false};
std::atomic<bool> printed{false};

/// There is nowhere left to report a failure of this.
void to_standard_error(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

bool can_draw() {
    const char* terminal = std::getenv("TERM");
    return isatty(STDERR_FILENO) != 0 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

bool in_background() {
    const pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

std::size_t terminal_width() {
    winsize size{};
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string minutes_and_seconds(double seconds) {
    const auto whole = static_cast<std::int64_t>(std::min(seconds, 1e9));
    return fmt::format("{}:{:02}", whole / 60, whole % 60);
}

}  // namespace

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

Console::Console(bool quiet, bool is_mute) : quiet_(quiet), is_mute_(is_mute) {
    if (!quiet && !is_mute && can_draw()) painter_ = std::thread([this] { keep_drawing(); });
}

void Console::begin(const char* phase) {
    const std::lock_guard lock(mutex_);
    phase_ = phase;
    phase_start_ = Clock::now();
    advance(0);
}

void Console::end_bar() {
    if (!painter_.joinable()) return;
    {
        const std::lock_guard lock(mutex_);
        ended_ = true;
    }
    wake_.notify_one();
    painter_.join();
    erase_bar();
}

void Console::keep_drawing() {
    std::unique_lock lock(mutex_);
    for (auto pause = 1000ms; !wake_.wait_for(lock, pause, [this] { return ended_; }); pause = 100ms) {
        if (in_background()) continue;
        bar_shown = true;
        to_standard_error("\r" + bar().substr(0, terminal_width() - 1) + "\x1b[K");
    }
}

std::string Console::bar() const {
    constexpr int cells = 30;
    const double fraction = std::min(fraction_.load(std::memory_order_relaxed), 1.0);
    const double elapsed = seconds_since(phase_start_);
    if (!(fraction > 0)) return fmt::format("{} {}", phase_, minutes_and_seconds(elapsed));
    return fmt::format("{} [{:<{}}] {:3}%  {} left", phase_, std::string(static_cast<int>(fraction * cells), '#'),
                       cells, static_cast<int>(100 * fraction),
                       minutes_and_seconds(elapsed * (1 - fraction) / fraction + 0.5));
}

bool Console::has_printed() { return printed; }

void Console::erase_bar() {
    constexpr std::string_view erase = "\r\x1b[K";
    if (!bar_shown.exchange(false)) return;
    [[maybe_unused]] const auto written = write(STDERR_FILENO, erase.data(), erase.size());
}

void Console::tell(std::string_view text) {
    if (is_mute_) return;
    const std::lock_guard lock(mutex_);
    erase_bar();
    to_standard_error(text);
}

void Console::note(const std::string& message) {
    if (!quiet_) tell("note: " + message + "\n");
}

void Console::warn(const std::string& message) { tell("warning: " + message + "\n"); }

io::Notices Console::notices() {
    return {[this](const std::string& message) { note(message); },
            [this](const std::string& message) { warn(message); }};
}

void Console::print(std::string_view text) {
    end_bar();
    if (text.empty() || is_mute_) return;
    printed = true;
    io::Output output("-");
    output.write(text);
    output.finish();
}

}  // namespace tegula::cli
