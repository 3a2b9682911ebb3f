#include "cli/signals.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <ctime>

#include "cli/console.h"
#include "io/output.h"

namespace tegula::cli {
namespace {

/// A handler may run on any thread, so whichever of it and `without_interruption` comes first shuts the other out.
enum class State : std::uint8_t { Open, Protected, Dying };
std::atomic<State> state{State::Open};
std::atomic<int> pending{0};
/// The descriptor of the Stop that the next Ctrl-C raises.
std::atomic<int> stop_on_interrupt{-1};

std::atomic<bool> deferring{false};
std::atomic<int> deferred{0};
std::atomic<std::int64_t> deferred_at{0};
/// `timeout` and batch systems send one signal twice, to a process and to its group. A person's second takes longer.
constexpr std::int64_t echo_milliseconds = 200;

bool defer(int signal) {
    if (!deferring || signal == SIGQUIT) return false;
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC, &time);
    const std::int64_t now = time.tv_sec * 1000 + time.tv_nsec / 1'000'000;
    if (std::int64_t never = 0; deferred_at.compare_exchange_strong(never, now)) deferred = signal;
    return signal != SIGINT || now - deferred_at < echo_milliseconds;
}

void on_interrupt(int signal) {
    if (defer(signal)) return;
    if (const int stop = signal == SIGINT ? stop_on_interrupt.exchange(-1) : -1; stop >= 0) {
        eventfd_write(stop, 1);
        return;
    }
    pending = signal;
    if (State expected = State::Open; !state.compare_exchange_strong(expected, State::Dying)) return;
    io::remove_unfinished_files();
    Console::erase_bar();
    die_by(signal);
}

void handle(int signal, void (*handler)(int)) {
    struct sigaction action {};
    // What the parent ignores, as nohup does, stays ignored.
    if (sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN) return;
    action.sa_handler = handler;
    action.sa_flags = SA_RESTART;
    sigaction(signal, &action, nullptr);
}

void reopen() {
    state = State::Open;
    if (pending != 0) on_interrupt(pending);
}

}  // namespace

void install_signal_handlers() {
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXCPU}) handle(signal, on_interrupt);
    // Unlike SIG_IGN, a handler is not passed on to the compiler that Tegula starts.
    for (const int signal : {SIGPIPE, SIGXFSZ}) handle(signal, [](int) {});
}

Stop::Stop() : descriptor_(eventfd(0, EFD_CLOEXEC)) {
    if (descriptor_ < 0) throw Error(std::string("cannot open a descriptor: ") + std::strerror(errno));
}

Stop::~Stop() {
    stop_on_interrupt = -1;
    close(descriptor_);
}

void Stop::raise_on_interrupt() const { stop_on_interrupt = descriptor_; }

void Stop::raise() const { eventfd_write(descriptor_, 1); }

bool Stop::is_raised() const {
    pollfd readable{descriptor_, POLLIN, 0};
    return poll(&readable, 1, 0) > 0;
}

Deferral::Deferral() {
    deferring = true;
    handle(SIGUSR1, on_interrupt);
}

Deferral::~Deferral() { deferring = false; }

int Deferral::signal() { return deferred; }

void without_interruption(const std::function<void()>& work) {
    if (State expected = State::Open; !state.compare_exchange_strong(expected, State::Protected)) {
        for (;;) pause();
    }
    try {
        work();
    } catch (...) {
        reopen();
        throw;
    }
    reopen();
}

void die_by(int signal) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal);
    std::signal(signal, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
    std::raise(signal);
    _exit(128 + signal);
}

}  // namespace tegula::cli
