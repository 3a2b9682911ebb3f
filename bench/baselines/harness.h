#pragma once

// What the C++ baselines share: their memory and their clock.

#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

namespace baseline {

[[noreturn]] inline void fail(const char* message) {
    std::fprintf(stderr, "error: %s\n", message);
    std::exit(1);
}

/// Zeros on huge pages, kept until the program ends. Each array starts 17 cache lines later in its page than the one
/// before, so that cells of the same index fall in different cache sets.
template <class T = float>
T* allocate(long cells) {
    constexpr std::size_t huge_page = 2 << 20;
    static std::size_t shift = 0;
    const std::size_t bytes = ((cells * sizeof(T) + shift) / huge_page + 1) * huge_page;
    void* block = std::aligned_alloc(huge_page, bytes);
    if (block == nullptr) fail("not enough memory");
    madvise(block, bytes, MADV_HUGEPAGE);
    T* array = static_cast<T*>(block) + shift / sizeof(T);
    std::fill_n(array, cells, T{});
    shift += 17 * 64;
    return array;
}

/// Prints the median seconds of `runs` calls of `run`, after one more. `reset` comes before each, and is not timed.
template <class Run, class Reset>
void print_time(int runs, Run run, Reset reset) {
    std::vector<double> seconds;
    for (int number = 0; number <= runs; ++number) {
        reset();
        const auto began = std::chrono::steady_clock::now();
        run();
        const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - began;
        if (number > 0) seconds.push_back(taken.count());
    }
    std::sort(seconds.begin(), seconds.end());
    std::printf("%.9f\n", (seconds[(runs - 1) / 2] + seconds[runs / 2]) / 2);
}

}  // namespace baseline
