// The CPU backend: the system's compiler, and a pool of threads.

#include <algorithm>
#include <cstring>

#include "runtime/backend.h"
#include "runtime/host_compiler.h"
#include "runtime/pool.h"
#include "runtime/system.h"
#include "support/memory.h"

namespace tegula::runtime {
namespace {

/// A smaller share of a copy is done sooner than a sleeping thread wakes.
constexpr std::int64_t least_bytes_per_thread = 512 << 10;

class CpuModule final : public Module {
public:
    CpuModule(Pool& pool, std::shared_ptr<void> library, const std::vector<std::string>& names)
        : pool_(pool), library_(std::move(library)) {
        for (const std::string& name : names) {
            bind_symbol(kernels_.emplace_back(), library_.get(), name.c_str(), "the compiled code");
        }
    }

    void launch(int kernel, const Launch& launch) override {
        pool_.run(
            launch.tasks, launch.scratch_bytes,
            [function = kernels_.at(kernel), buffers = launch.buffers.data(), scalars = launch.scalars.data()](
                std::int64_t task, void* scratch) { function(buffers, scalars, task, scratch); },
            launch.watch);
    }

private:
    using Kernel = void(void* const* buffers, const std::int64_t* scalars, std::int64_t task, void* scratch);

    Pool& pool_;
    std::shared_ptr<void> library_;
    std::vector<Kernel*> kernels_;
};

class CpuBackend final : public Backend {
public:
    explicit CpuBackend(int threads) : pool_(threads) {}

    device::Device describe() const override {
        device::Device host = device::host_cpu();
        auto& cpu = std::get<device::Cpu>(host.hardware);
        cpu.cores = pool_.threads();
        cpu.memory_bandwidth = std::min(cpu.memory_bandwidth, cpu.cores * cpu.core_memory_bandwidth);
        for (device::CacheLevel& cache : cpu.caches) cache.shared_by = std::min(cache.shared_by, cpu.cores);
        return host;
    }

    std::unique_ptr<Module> load(const std::string& source, const std::vector<std::string>& kernels) override {
        const HostCompiler compiler = HostCompiler::find();
        const Cache cache;
        bool compiled = false;
        const Cache::Entry entry = cache.find_or_make(compiler.entry_name(source), [&] {
            compiled = true;
            return compiler.compile(source, cache.folder());
        });
        auto module = std::make_unique<CpuModule>(pool_, load_library(entry), kernels);
        module->compiled = compiled;
        return module;
    }

    Memory allocate(std::int64_t bytes, std::string_view purpose) override { return allocate_bytes(bytes, purpose); }

    bool shares_host_memory() const override { return true; }

    void upload(void* to, const void* from, std::int64_t bytes) override {
        if (to == from) return;
        in_shares(bytes, [=](std::int64_t offset, std::int64_t length) {
            std::memcpy(static_cast<std::byte*>(to) + offset, static_cast<const std::byte*>(from) + offset, length);
        });
    }

    void download(void* to, void* from, std::int64_t offset, std::int64_t bytes) override {
        upload(to, static_cast<std::byte*>(from) + offset, bytes);
    }

    void copy(void* to, void* from, std::int64_t bytes) override { upload(to, from, bytes); }

    void clear(void* memory, std::int64_t bytes) override {
        in_shares(bytes, [=](std::int64_t offset, std::int64_t length) {
            std::memset(static_cast<std::byte*>(memory) + offset, 0, length);
        });
    }

    void finish() override {}

private:
    /// Cuts a stretch of bytes into a share for each thread.
    template <class Work>
    void in_shares(std::int64_t bytes, const Work& work) {
        if (bytes == 0) return;
        const std::int64_t shares = std::min<std::int64_t>(bytes / least_bytes_per_thread, pool_.threads());
        if (shares <= 1) return work(0, bytes);
        const std::int64_t length = bytes / shares / 4096 * 4096;
        pool_.run(shares, 0, [&](std::int64_t share, void*) {
            work(share * length, share + 1 < shares ? length : bytes - share * length);
        });
    }

    Pool pool_;
};

}  // namespace

void Rows::copy_on_host(void* to, const void* from) const {
    for (std::int64_t row = 0; row < count; ++row) {
        std::memcpy(static_cast<std::byte*>(to) + to_offset + row * to_pitch,
                    static_cast<const std::byte*>(from) + from_offset + row * from_pitch, bytes);
    }
}

std::unique_ptr<Backend> open_cpu(const CpuOptions& options) {
    return std::make_unique<CpuBackend>(options.threads > 0 ? options.threads : device::usable_cores());
}

}  // namespace tegula::runtime
