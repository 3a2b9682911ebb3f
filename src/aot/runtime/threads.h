// A crew of threads, which serves one launch at a time. They start when first needed, and again after a fork.

constexpr int most_threads = 256;

#if defined(__x86_64__)
u64 float_mode() { return __builtin_ia32_stmxcsr(); }
void set_float_mode(u64 mode) { __builtin_ia32_ldmxcsr((unsigned)mode); }
void relax() { __builtin_ia32_pause(); }
constexpr u64 plain_floats = 0x1F80;
constexpr u64 flushed_floats = 0x9FC0;
#elif defined(__aarch64__)
u64 float_mode() {
    u64 control = 0;
    u64 flags = 0;
    __asm__ volatile("mrs %0, fpcr\n\tmrs %1, fpsr" : "=r"(control), "=r"(flags));
    return control | flags << 32;
}
void set_float_mode(u64 mode) {
    __asm__ volatile("msr fpcr, %0\n\tmsr fpsr, %1" : : "r"(mode & 0xFFFFFFFF), "r"(mode >> 32));
}
void relax() { __asm__ volatile("yield"); }
constexpr u64 plain_floats = 0;
constexpr u64 flushed_floats = 1 << 24;
#else
u64 float_mode() { return 0; }
void set_float_mode(u64) {}
void relax() {}
constexpr u64 plain_floats = 0;
constexpr u64 flushed_floats = 0;
#endif

/// By the process's affinity and its control group's quota.
int usable_cores() {
    i64 cores = sysconf(_SC_NPROCESSORS_ONLN);
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cores = CPU_COUNT(&allowed);
    if (FILE* file = fopen("/sys/fs/cgroup/cpu.max", "re")) {
        long quota = 0;
        long period = 0;
        if (fscanf(file, "%ld %ld", &quota, &period) == 2 && period > 0)
            cores = min(cores, (quota + period - 1) / period);
        fclose(file);
    }
#endif
    return (int)max(1, cores);
}

struct Job {
    void (*kernel)(void* const* buffers, const i64* scalars, i64 task, void* scratch);
    void* const* buffers;
    const i64* scalars;
    i64 tasks;
    int hands;
    char* scratch;
    i64 scratch_bytes;  ///< Of each hand.
};

enum State { Idle, Posted, Running, Quit };

/// One thread, and the word through which it and the caller hand a job back and forth.
struct alignas(64) Worker {
    int state;
    int sleepers;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t thread;
};

struct Crew {
    bool busy;
    int hired;
    int threads;  ///< With the caller; 0 until they are counted.
    bool spins;   ///< Each has a core of its own.
    unsigned callers_failed_spins;
    Job job;
    alignas(64) i64 next_task;
    Worker workers[most_threads - 1];
};

Crew crew;

void tell(Worker& worker, int state) {
    __atomic_store_n(&worker.state, state, __ATOMIC_SEQ_CST);
    if (__atomic_load_n(&worker.sleepers, __ATOMIC_SEQ_CST) == 0) return;
    pthread_mutex_lock(&worker.lock);
    pthread_mutex_unlock(&worker.lock);
    pthread_cond_broadcast(&worker.changed);
}

bool claim(Worker& worker, int to) {
    int from = Posted;
    return __atomic_compare_exchange_n(&worker.state, &from, to, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

i64 microseconds() {
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return i64{now.tv_sec} * 1000000 + now.tv_nsec / 1000;
}

/// Spinning saves the cost of a wake-up, but harms a thread that needs this very core. So one whose spins keep failing
/// only tries now and then.
void wait_while(Worker& worker, int state, unsigned& failed_spins) {
    const auto waits = [&] { return __atomic_load_n(&worker.state, __ATOMIC_SEQ_CST) == state; };
    const i64 deadline = microseconds() + (failed_spins < 8 || failed_spins % 32 == 0 ? 200 : 3);
    while (crew.spins && waits() && microseconds() < deadline) {
        for (int look = 0; look < 32 && waits(); ++look) relax();
    }
    failed_spins = waits() ? failed_spins + 1 : 0;
    if (failed_spins == 0) return;
    pthread_mutex_lock(&worker.lock);
    __atomic_add_fetch(&worker.sleepers, 1, __ATOMIC_SEQ_CST);
    while (waits()) pthread_cond_wait(&worker.changed, &worker.lock);
    __atomic_sub_fetch(&worker.sleepers, 1, __ATOMIC_SEQ_CST);
    pthread_mutex_unlock(&worker.lock);
}

/// With a task for each hand, hand i runs task i, and so finds its data in its cache on the next launch.
void work(const Job& job, int hand, i64& next_task) {
    char* const scratch = job.scratch + hand * job.scratch_bytes;
    if (job.tasks == job.hands) return job.kernel(job.buffers, job.scalars, hand, scratch);
    const i64 batch = 1 + job.tasks / (256 * job.hands);
    for (i64 first = 0; (first = __atomic_fetch_add(&next_task, batch, __ATOMIC_RELAXED)) < job.tasks;) {
        for (i64 task = first; task < min(first + batch, job.tasks); ++task)
            job.kernel(job.buffers, job.scalars, task, scratch);
    }
}

void* serve(void* self) {
    Worker& worker = *(Worker*)self;
    set_float_mode(flushed_floats);
    for (unsigned failed_spins = 0; __atomic_load_n(&worker.state, __ATOMIC_SEQ_CST) != Quit;) {
        wait_while(worker, Idle, failed_spins);
        if (!claim(worker, Running)) continue;
        work(crew.job, (int)(&worker - crew.workers) + 1, crew.next_task);
        tell(worker, Idle);
    }
    return nullptr;
}

/// The program's signals stay with its own threads.
bool hire(Worker& worker) {
    worker.state = Idle;
    worker.sleepers = 0;
    pthread_mutex_init(&worker.lock, nullptr);
    pthread_cond_init(&worker.changed, nullptr);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 8 << 20);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const bool started = pthread_create(&worker.thread, &attributes, serve, &worker) == 0;
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    pthread_attr_destroy(&attributes);
    return started;
}

/// Takes the crew if no other caller has it, and gives the number of hands for some tasks. `share_out` must follow.
int gather(i64 tasks) {
    if (tasks < 2 || __atomic_exchange_n(&crew.busy, true, __ATOMIC_ACQUIRE)) return 1;
    if (crew.threads == 0) {
        const char* setting = getenv("TEGULA_THREADS");
        const i64 asked = setting != nullptr ? strtol(setting, nullptr, 10) : 0;
        const int cores = usable_cores();
        crew.threads = (int)min(asked > 0 ? asked : min(cores, thread_limit), most_threads);
        crew.spins = crew.threads <= cores;
    }
    while (crew.hired + 1 < min(tasks, crew.threads) && hire(crew.workers[crew.hired])) ++crew.hired;
    if (crew.hired == 0) {
        __atomic_store_n(&crew.busy, false, __ATOMIC_RELEASE);
        return 1;
    }
    return (int)min(tasks, crew.hired + 1);
}

/// Runs every task, with subnormals flushed to zero.
void share_out(const Job& job) {
    i64 next_task = 0;
    set_float_mode(flushed_floats);
    if (job.hands == 1) {
        if (job.tasks > 0) work(job, 0, next_task);
    } else {
        crew.job = job;
        crew.next_task = 0;
        for (int hand = 1; hand < job.hands && job.tasks > 0; ++hand) tell(crew.workers[hand - 1], Posted);
        if (job.tasks > 0) work(job, 0, crew.next_task);
        // A worker that has not yet woken is not waited for.
        for (int hand = 1; hand < job.hands; ++hand) {
            if (claim(crew.workers[hand - 1], Idle)) work(job, hand, crew.next_task);
        }
        for (int hand = 1; hand < job.hands; ++hand)
            wait_while(crew.workers[hand - 1], Running, crew.callers_failed_spins);
        __atomic_store_n(&crew.busy, false, __ATOMIC_RELEASE);
    }
    set_float_mode(plain_floats);
}

__attribute__((constructor)) void watch_for_forks() {
    pthread_atfork(nullptr, nullptr, [] {
        crew.busy = false;
        crew.hired = crew.threads = 0;
    });
}

/// So that a shared library that holds this file can be unloaded.
__attribute__((destructor)) void dismiss_crew() {
    if (__atomic_exchange_n(&crew.busy, true, __ATOMIC_ACQUIRE)) return;
    for (int i = 0; i < crew.hired; ++i) tell(crew.workers[i], Quit);
    for (int i = 0; i < crew.hired; ++i) pthread_join(crew.workers[i].thread, nullptr);
}
