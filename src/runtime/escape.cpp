#include "runtime/escape.h"

#include <unistd.h>

#include <csignal>

namespace tegula::runtime {

void Escape::run(void (*work)(void*), void* context) {
    if (sigsetjmp(point_, 1) != 0) return;
    is_open_ = true;
    work(context);
    is_open_ = false;
}

int Escape::claim_signal() {
    struct sigaction action {};
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    action.sa_sigaction = [](int, siginfo_t* info, void*) {
        if (info->si_code != SI_QUEUE || info->si_pid != getpid()) return;
        auto* escape = static_cast<Escape*>(info->si_value.sival_ptr);
        if (escape->is_open_.exchange(false)) siglongjmp(escape->point_, 1);
    };
    for (int signal = SIGRTMAX; signal >= SIGRTMIN; --signal) {
        struct sigaction old {};
        if (sigaction(signal, nullptr, &old) == 0 && old.sa_handler == SIG_DFL &&
            sigaction(signal, &action, nullptr) == 0)
            return signal;
    }
    return 0;
}

void Escape::take(pthread_t thread) {
    static const int signal = claim_signal();
    if (signal != 0 && is_open_) pthread_sigqueue(thread, signal, {.sival_ptr = this});
}

}  // namespace tegula::runtime
