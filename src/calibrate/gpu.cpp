#include <algorithm>
#include <array>
#include <bit>

#include "calibrate/probes.h"

namespace tegula::calibrate {
namespace {

enum GpuKernel : std::uint8_t {
    EmptyLaunch,
    ArithmeticF32,
    ArithmeticF64,
    LoadShared,
    LoadCached,
    DeviceCopy,
    Chase,
    Barriers
};

// What a thread of the kernels does in one repeat.
constexpr double thread_operations = 128;
constexpr std::int64_t bytes_per_repeat = 64;
constexpr double barriers_per_repeat = 4;

constexpr int usual_block = 256;
/// The barrier is that of a tile's block.
constexpr int tile_block = 512;
/// Each side of the copy is at least this many times the cache, within these limits.
constexpr std::int64_t times_the_cache = 16;
constexpr std::int64_t least_bytes = 1 << 20;
constexpr std::int64_t most_bytes = 1 << 30;

std::int64_t power_of_two_within(std::int64_t value) {
    return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(value)));
}

}  // namespace

std::string gpu_source() {
    return
#include "gpu_probes.cu.inc"
        ;
}

std::string in_language_of(const runtime::Backend& backend, const std::string& cuda) {
    return backend.describe().gpu()->architecture == "opencl" ? "#define __global__ __kernel\n" + cuda : cuda;
}

std::vector<Constant> measure_gpu(runtime::Backend& backend, device::Gpu& gpu, double seconds,
                                  const Progress& progress) {
    const auto module = backend.load(
        in_language_of(backend, gpu_source()),
        {"nothing", "arithmetic_f32", "arithmetic_f64", "load_shared", "load_cached", "copy", "chase", "barriers"});
    const std::int64_t large = power_of_two_within(
        std::clamp(std::min(2 * times_the_cache * gpu.l2_bytes, gpu.memory_bytes / 8), least_bytes, most_bytes));
    // The model takes arrays of under half the cache to stay in it.
    const std::int64_t cached = power_of_two_within(std::clamp<std::int64_t>(gpu.l2_bytes / 3, 16, large));
    const runtime::Memory data = backend.allocate(large, "calibrating");
    const runtime::Memory copied = backend.allocate(large, "calibrating");
    const runtime::Memory notes = backend.allocate(2 * sizeof(float), "calibrating");
    backend.clear(data.get(), large);
    backend.clear(notes.get(), 2 * sizeof(float));

    const auto launch = [&](GpuKernel kernel, std::int64_t blocks, int threads, std::int64_t repeats) {
        const std::array buffers = {data.get(), kernel == DeviceCopy ? copied.get() : notes.get()};
        const std::array scalars = {repeats, kernel == LoadCached ? cached : large};
        // The empty kernel goes the way of a time loop's short ones, which on CUDA is in graphs.
        module->launch(kernel, {buffers, scalars, blocks, threads, 1, 0, kernel == EmptyLaunch});
    };
    const auto timed = [&](const auto& work) {
        backend.finish();
        return seconds_of([&] {
            work();
            backend.finish();
        });
    };
    // The first of these repeats inside one launch, after a short one that warms the caches; the second, by launching.
    const auto looping = [&](GpuKernel kernel, std::int64_t blocks, int threads) {
        return [=](std::int64_t repeats) {
            launch(kernel, blocks, threads, repeats / 8 + 1);
            return timed([&] { launch(kernel, blocks, threads, repeats); });
        };
    };
    const auto launching = [&](GpuKernel kernel, std::int64_t blocks, int threads) {
        return [=](std::int64_t repeats) {
            return timed([&] {
                for (std::int64_t i = 0; i < repeats; ++i) launch(kernel, blocks, threads, 1);
            });
        };
    };

    const auto block = static_cast<int>(power_of_two_within(std::min(usual_block, gpu.max_threads_per_block)));
    const std::int64_t resident = gpu.max_threads_per_multiprocessor / block;
    const std::int64_t blocks = resident * gpu.multiprocessors;
    const auto per_second = [](std::int64_t amount) {
        return [=](double taken) { return static_cast<double>(amount) / taken; };
    };
    // The clock stays the driver's, so these rates take in whatever the real one differs by.
    const auto per_cycle = [&](double each) {
        return [=, clock = gpu.clock_hz](double taken) {
            return each * static_cast<double>(resident * block) / taken / clock;
        };
    };
    const auto as_it_is = [](double taken) { return taken; };
    std::vector<Probe> probes = {
        {"f32_ops_per_cycle", &gpu.f32_ops_per_cycle, looping(ArithmeticF32, blocks, block),
         per_cycle(thread_operations)},
        {"shared_bytes_per_cycle", &gpu.shared_bytes_per_cycle, looping(LoadShared, blocks, block),
         per_cycle(bytes_per_repeat)},
        {"l2_bandwidth", &gpu.l2_bandwidth, looping(LoadCached, blocks, block),
         per_second(bytes_per_repeat * blocks * block)},
        {"memory_bandwidth", &gpu.memory_bandwidth, launching(DeviceCopy, large / bytes_per_repeat / block, block),
         per_second(2 * large)},
        {"memory_latency_seconds", &gpu.memory_latency_seconds, looping(Chase, 1, 1), as_it_is, 256},
        {"barrier_cycles", &gpu.barrier_cycles, looping(Barriers, 1, std::min(tile_block, gpu.max_threads_per_block)),
         [&](double taken) { return taken * gpu.clock_hz / barriers_per_repeat; }},
        {"launch_seconds", &gpu.launch_seconds, launching(EmptyLaunch, 1, gpu.warp_size), as_it_is, 256}};

    float lacks_f64 = 0;
    launch(ArithmeticF64, 1, 1, 1);
    backend.download(&lacks_f64, notes.get(), 0, sizeof lacks_f64);
    if (lacks_f64 == 0) {
        probes.insert(probes.begin() + 1, {"f64_ops_per_cycle", &gpu.f64_ops_per_cycle,
                                           looping(ArithmeticF64, blocks, block), per_cycle(thread_operations)});
    }
    return run_probes(probes, seconds, progress);
}

}  // namespace tegula::calibrate
