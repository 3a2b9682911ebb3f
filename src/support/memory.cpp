#include "support/memory.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <limits>

#include "support/error.h"

namespace tegula {
namespace {

constexpr std::uint64_t cache_line = 64;

/// Mapped bytes that are alive. The system grants any mapping and kills the process when the pages run out, so the
/// count is kept here.
std::atomic<std::uint64_t> bytes_held{0};
std::atomic<std::uint64_t> sharers{1};

/// What this process may use in all: the memory free when it first asks, within its control group's limit.
std::uint64_t memory_limit() {
    static const std::uint64_t limit = [] {
        std::uint64_t bytes = 0;
        std::ifstream info("/proc/meminfo");
        for (std::string key; info >> key; info.ignore(256, '\n')) {
            std::uint64_t kib = 0;
            if ((key == "MemAvailable:" || key == "SwapFree:") && info >> kib) bytes += kib << 10;
        }
        if (bytes == 0) bytes = std::uint64_t{1} << 47;
        for (const char* path : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
            std::uint64_t allowed = 0;
            if (std::ifstream(path) >> allowed) bytes = std::min(bytes, allowed);
        }
        return bytes;
    }();
    return limit;
}

[[noreturn]] void refuse(std::uint64_t bytes, std::string_view purpose, const std::string& detail = "") {
    throw Error(fmt::format("not enough memory for {}: it needs {}{}", purpose,
                            format_bytes(static_cast<double>(bytes)), detail));
}

std::shared_ptr<std::byte> map_pages(std::uint64_t bytes, std::string_view purpose) {
    const std::uint64_t limit = memory_limit() / sharers;
    const std::uint64_t free = limit - std::min(limit, bytes_held.load());
    if (bytes > free) refuse(bytes, purpose, fmt::format(", and {} are free", format_bytes(static_cast<double>(free))));

    // Arrays start at different offsets in their pages, so that equal indices do not share a cache set.
    static std::atomic<std::uint64_t> count{0};
    const std::uint64_t stagger = count++ % 16 * 17 * cache_line;
    const std::uint64_t length = bytes + stagger + 2 * huge_page;
    void* mapping = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) refuse(bytes, purpose);
    madvise(mapping, length, MADV_HUGEPAGE);
    bytes_held += bytes;
    const std::uint64_t to_boundary = -reinterpret_cast<std::uintptr_t>(mapping) % huge_page;
    return {static_cast<std::byte*>(mapping) + to_boundary + stagger, [=](std::byte*) {
                munmap(mapping, length);
                bytes_held -= bytes;
            }};
}

}  // namespace

std::shared_ptr<std::byte> allocate_bytes(std::uint64_t bytes, std::string_view purpose) {
    if (bytes >= huge_page / 2) return map_pages(bytes, purpose);
    const std::uint64_t length = (bytes / cache_line + 1) * cache_line;
    void* block = std::aligned_alloc(cache_line, length);
    if (block == nullptr) refuse(bytes, purpose);
    std::memset(block, 0, length);
    return {static_cast<std::byte*>(block), [](std::byte* address) { std::free(address); }};
}

void share_memory_between(int processes) {
    // What is free must be read before the others take theirs.
    memory_limit();
    sharers = processes;
}

std::string format_bytes(double bytes) {
    constexpr std::array units = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    std::size_t unit = 0;
    for (; bytes >= 1000 && unit + 1 < units.size(); ++unit) bytes /= 1024;
    return fmt::format("{:.3g} {}", bytes, units[unit]);
}

}  // namespace tegula
