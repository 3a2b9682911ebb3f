#pragma once

#include <cstdint>
#include <functional>
#include <memory>

namespace tegula::runtime {

/// Threads that wait for tasks. They start when first needed, and again in the child of a fork.
class Pool {
public:
    /// The caller of `run` is the first of the `threads`.
    explicit Pool(int threads);
    ~Pool();

    int threads() const { return threads_; }

    /// Calls `task(number, scratch)` for each number below `tasks`, with subnormals flushed to zero, and waits for all.
    /// With no more tasks than threads, thread i runs task i, and so finds its data in its cache on the next run;
    /// otherwise a free thread takes the next task. `scratch` is the thread's own. A task must not throw.
    ///
    /// With `watch`, another thread takes the caller's place, and the caller calls it now and then. If it throws, the
    /// tasks are abandoned wherever they are, so they must hold nothing that needs unwinding.
    template <class Task>
    void run(std::int64_t tasks, std::int64_t scratch_bytes, const Task& task,
             const std::function<void()>* watch = nullptr) {
        const auto call = [](const void* context, std::int64_t number, void* scratch) {
            (*static_cast<const Task*>(context))(number, scratch);
        };
        run({call, &task, tasks, watch}, scratch_bytes);
    }

private:
    struct Job {
        void (*call)(const void* context, std::int64_t number, void* scratch) = nullptr;
        const void* context = nullptr;
        std::int64_t tasks = 0;
        const std::function<void()>* watch = nullptr;
    };
    class Crew;

    void run(const Job& job, std::int64_t scratch_bytes);
    void forget_crew_after_fork();

    int threads_;
    std::unique_ptr<Crew> crew_;
    std::uint64_t forks_seen_ = 0;
};

}  // namespace tegula::runtime
