#include "runtime/pool.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <climits>
#include <future>
#include <system_error>
#include <thread>
#include <tuple>
#include <vector>

#include "device/device.h"
#include "runtime/escape.h"
#include "support/error.h"
#include "support/memory.h"

namespace tegula::runtime {
namespace {

using namespace std::chrono_literals;

constexpr int cache_line = 64;
constexpr auto time_between_watches = 20ms;

#if defined(__x86_64__)
constexpr std::uint64_t flush_bits = 0x8040;  // FTZ and DAZ in MXCSR.
std::uint64_t float_mode() { return __builtin_ia32_stmxcsr(); }
void set_float_mode(std::uint64_t mode) { __builtin_ia32_ldmxcsr(static_cast<unsigned>(mode)); }
void relax() { __builtin_ia32_pause(); }
#elif defined(__aarch64__)
constexpr std::uint64_t flush_bits = 1 << 24;  // FZ in FPCR.
std::uint64_t float_mode() {
    std::uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
void set_float_mode(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
void relax() { asm volatile("yield"); }
#else
constexpr std::uint64_t flush_bits = 0;
std::uint64_t float_mode() { return 0; }
void set_float_mode(std::uint64_t) {}
void relax() {}
#endif

/// How many forks lie between the first pool's process and this one.
std::uint64_t forks() {
    static std::uint64_t count = 0;
    [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++count; });
    return count;
}

/// Tells ThreadSanitizer of a hand-over, which it cannot see when only the generated code is instrumented.
class RaceDetector {
public:
    void release(void* token) const { release_ != nullptr ? release_(token) : void(); }
    void acquire(void* token) const { acquire_ != nullptr ? acquire_(token) : void(); }

private:
    using Hook = void (*)(void*);
    Hook release_ = reinterpret_cast<Hook>(dlsym(RTLD_DEFAULT, "__tsan_release"));
    Hook acquire_ = reinterpret_cast<Hook>(dlsym(RTLD_DEFAULT, "__tsan_acquire"));
};

/// How long one thread spins before it sleeps. Spinning saves the cost of a wake-up, but is worse than useless when
/// the thread that it waits for needs this very core. So a thread whose spins keep failing only tries now and then.
class Patience {
public:
    explicit Patience(bool has_own_core) : has_own_core_(has_own_core) {}

    template <class Done>
    bool spin_until(const Done& done) {
        if (done()) return true;
        if (!has_own_core_) return false;
        const bool hopeful = failures_ < failures_to_give_up || failures_ % failures_per_retry == 0;
        const auto deadline = std::chrono::steady_clock::now() + (hopeful ? long_spin : short_spin);
        do {
            for (int look = 0; look < 32; ++look, relax()) {
                if (!done()) continue;
                failures_ = 0;
                return true;
            }
        } while (std::chrono::steady_clock::now() < deadline);
        ++failures_;
        return false;
    }

private:
    static constexpr auto long_spin = 200us;
    static constexpr auto short_spin = 3us;
    static constexpr unsigned failures_to_give_up = 8;
    static constexpr unsigned failures_per_retry = 32;

    bool has_own_core_;
    unsigned failures_ = 0;
};

enum class State : std::uint32_t { Idle, Posted, Running, Quit };

/// The word through which the caller and one worker hand a job back and forth.
class alignas(cache_line) Mailbox {
public:
    State get() const { return state_.load(); }

    void set(State state) {
        state_.store(state);
        if (sleepers_.load() > 0) syscall(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
    }

    /// Wakes nobody.
    bool change(State from, State to) { return state_.compare_exchange_strong(from, to); }

    /// Returns when `done` holds of the state, or sooner.
    template <class Done>
    void wait(Patience& patience, const Done& done) {
        if (patience.spin_until([&] { return done(get()); })) return;
        ++sleepers_;
        if (const State seen = get(); !done(seen)) {
            syscall(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, static_cast<std::uint32_t>(seen), nullptr, nullptr, 0);
        }
        --sleepers_;
    }

private:
    std::atomic<State> state_{State::Idle};
    std::atomic<int> sleepers_{0};
};

}  // namespace

class Pool::Crew {
public:
    explicit Crew(int threads) : threads_(threads), cores_(device::usable_cores()) {}

    ~Crew() {
        for (const auto& member : members_) member->mailbox.set(State::Quit);
        for (const auto& member : members_) {
            if (member->thread.joinable()) member->thread.join();
        }
    }

    void run(const Job& job, std::int64_t scratch_bytes) {
        const int hands = static_cast<int>(std::min<std::int64_t>(job.tasks, threads_));
        for (int number = 0; number < hands; ++number) equip(number, scratch_bytes);
        job_ = job;
        job.watch != nullptr ? share_out_watched(hands) : share_out(hands);
    }

private:
    struct Member {
        Mailbox mailbox;
        std::shared_ptr<std::byte> scratch;
        std::int64_t scratch_bytes = -1;
        std::thread thread;
        Escape escape;
    };

    void share_out(int hands) {
        if (is_dealt_freely()) next_task_.store(0, std::memory_order_relaxed);
        detector_.release(&job_);
        for (int number = 1; number < hands; ++number) members_[number]->mailbox.set(State::Posted);
        work(0, *members_[0]);
        for (int number = 1; number < hands; ++number) collect(*members_[number]);
    }

    void share_out_watched(int hands) {
        std::packaged_task<void()> task([&] { share_out(hands); });
        const std::future<void> done = task.get_future();
        std::thread& deputy = members_[0]->thread = std::thread(std::move(task));
        std::exception_ptr fault;
        while (done.wait_for(time_between_watches) != std::future_status::ready) {
            try {
                if (!fault) (*job_.watch)();
            } catch (...) {
                fault = std::current_exception();
            }
            for (int number = 0; fault && number < hands; ++number)
                members_[number]->escape.take(members_[number]->thread.native_handle());
        }
        deputy.join();
        if (fault) std::rethrow_exception(fault);
    }

    bool is_dealt_freely() const { return job_.tasks > threads_; }

    void equip(int number, std::int64_t scratch_bytes) {
        if (number == static_cast<int>(members_.size())) hire(number);
        Member& member = *members_[number];
        if (member.scratch_bytes >= scratch_bytes) return;
        // In small pages, scattered over physical memory, a tile would use the second cache's sets unevenly.
        if (scratch_bytes > huge_page / 32) scratch_bytes = std::max<std::int64_t>(scratch_bytes, huge_page);
        member.scratch = allocate_bytes(scratch_bytes, "a thread's tile");
        member.scratch_bytes = scratch_bytes;
    }

    void hire(int number) {
        Member* member = members_.emplace_back(std::make_unique<Member>()).get();
        try {
            if (number > 0) member->thread = std::thread([this, number, member] { serve(number, *member); });
        } catch (const std::system_error& error) {
            members_.pop_back();
            throw Error(fmt::format("cannot start thread {} of {}: {}", number + 1, threads_, error.code().message()));
        }
    }

    void serve(int number, Member& member) {
        Patience patience(threads_ <= cores_);
        while (member.mailbox.get() != State::Quit) {
            member.mailbox.wait(patience, [](State state) { return state != State::Idle; });
            if (!member.mailbox.change(State::Posted, State::Running)) continue;
            detector_.acquire(&job_);
            work(number, member);
            detector_.release(&member);
            member.mailbox.set(State::Idle);
        }
    }

    void work(int number, Member& member) {
        const std::uint64_t mode = float_mode();
        set_float_mode(mode | flush_bits);
        auto tasks = [&] { run_tasks(number, member); };
        if (job_.watch == nullptr) {
            tasks();
        } else {
            member.escape.run([](void* context) { (*static_cast<decltype(tasks)*>(context))(); }, &tasks);
        }
        set_float_mode(mode);
    }

    void run_tasks(int number, const Member& member) {
        if (is_dealt_freely()) {
            // Very many tasks go in batches, or the threads would mostly fight over the counter.
            const std::int64_t batch = 1 + job_.tasks / (std::int64_t{256} * threads_);
            for (std::int64_t first = 0;
                 (first = next_task_.fetch_add(batch, std::memory_order_relaxed)) < job_.tasks;) {
                const std::int64_t end = std::min(first + batch, job_.tasks);
                for (std::int64_t task = first; task < end; ++task) job_.call(job_.context, task, member.scratch.get());
            }
        } else {
            job_.call(job_.context, number, member.scratch.get());
        }
    }

    void collect(Member& member) {
        // No free task is left, so a worker that has not yet woken is not waited for.
        if (is_dealt_freely() && member.mailbox.change(State::Posted, State::Idle)) return;
        const auto is_idle = [](State state) { return state == State::Idle; };
        while (!is_idle(member.mailbox.get())) member.mailbox.wait(callers_patience_, is_idle);
        detector_.acquire(&member);
    }

    const int threads_;
    const int cores_;
    const RaceDetector detector_;
    std::vector<std::unique_ptr<Member>> members_;
    alignas(cache_line) Job job_;
    alignas(cache_line) std::atomic<std::int64_t> next_task_{0};
    alignas(cache_line) Patience callers_patience_{threads_ <= cores_};
};

Pool::Pool(int threads) : threads_(threads), forks_seen_(forks()) {}

Pool::~Pool() { forget_crew_after_fork(); }

void Pool::run(const Job& job, std::int64_t scratch_bytes) {
    if (job.tasks <= 0) return;
    forget_crew_after_fork();
    if (!crew_) crew_ = std::make_unique<Crew>(threads_);
    crew_->run(job, scratch_bytes);
}

void Pool::forget_crew_after_fork() {
    if (forks_seen_ == forks()) return;
    forks_seen_ = forks();
    // Its threads did not come along, so it can be neither used nor taken apart.
    std::ignore = crew_.release();
}

}  // namespace tegula::runtime
