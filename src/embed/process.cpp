#include "embed/process.h"

#include <fmt/core.h>
#include <pthread.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "runtime/cuda_driver.h"

namespace tegula::embed {
namespace {

using driver::Target;
using namespace std::chrono_literals;

/// A library that forks on a thread of its own, for a holder who waits for it, must not hang for good.
constexpr auto longest_wait_to_fork = 60s;

std::mutex compiling_gate;
std::mutex brief_mutex;
std::atomic<int> compiling_threads{0};
thread_local int compiling_depth = 0;

/// A bit for each target.
std::atomic<unsigned> opened_targets{0};
unsigned inherited_targets = 0;

unsigned bit_of(Target target) { return 1U << static_cast<unsigned>(target); }

void before_fork() {
    compiling_gate.lock();
    const auto deadline = std::chrono::steady_clock::now() + longest_wait_to_fork;
    while (compiling_threads > std::min(compiling_depth, 1) && std::chrono::steady_clock::now() < deadline)
        std::this_thread::sleep_for(1ms);
    brief_mutex.lock();
}

void after_fork() {
    brief_mutex.unlock();
    compiling_gate.unlock();
}

void after_fork_in_child() {
    inherited_targets = opened_targets;
    compiling_threads = std::min(compiling_depth, 1);
    after_fork();
}

const int fork_handlers = pthread_atfork(before_fork, after_fork, after_fork_in_child);

}  // namespace

DefaultFloats::DefaultFloats() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
}

DefaultFloats::~DefaultFloats() { std::fesetenv(&saved_); }

Compiling::Compiling() {
    if (compiling_depth++ > 0) return;
    const std::lock_guard lock(compiling_gate);
    ++compiling_threads;
}

Compiling::~Compiling() {
    if (--compiling_depth == 0) --compiling_threads;
}

UsingTarget::UsingTarget(Target target) {
    if (target != Target::Cuda && target != Target::OpenCl) return;
    if (is_inherited(target)) {
        throw Error(
            fmt::format("the target '{}' was opened before this process was forked, and a GPU context cannot be "
                        "inherited; start workers with 'spawn', or fork before the first call",
                        name_of(target)));
    }
    if (target == Target::Cuda) runtime::cuda::driver().cuCtxGetCurrent(&cuda_context_.emplace());
    opened_targets |= bit_of(target);
}

UsingTarget::~UsingTarget() {
    if (cuda_context_) runtime::cuda::driver().cuCtxSetCurrent(*cuda_context_);
}

bool is_inherited(Target target) { return (inherited_targets & bit_of(target)) != 0; }

std::mutex& brief_lock() { return brief_mutex; }

}  // namespace tegula::embed
