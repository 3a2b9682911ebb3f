#pragma once

// Leaving generated code before it has ended. That is safe because it takes no locks and allocates nothing.

#include <pthread.h>

#include <atomic>
#include <csetjmp>

namespace tegula::runtime {

/// One thread's way out of its work.
class Escape {
public:
    /// Calls `work`, whose frames must need no unwinding, and returns early if the way out is taken.
    void run(void (*work)(void*), void* context);

    /// From another thread: makes `thread` leave `run`, if it is there now. The first use claims a real-time signal
    /// that has no handler; with none free, this does nothing.
    void take(pthread_t thread);

private:
    static int claim_signal();

    sigjmp_buf point_{};
    std::atomic<bool> is_open_{false};
};

}  // namespace tegula::runtime
