// The CUDA backend. All work goes to the default stream of the device's primary context, which other libraries in the
// process share.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <climits>
#include <map>
#include <utility>

#include "runtime/cache.h"
#include "runtime/cuda_driver.h"
#include "runtime/cuda_queue.h"
#include "runtime/gpu_common.h"
#include "runtime/nvrtc.h"
#include "support/error.h"
#include "support/memory.h"

namespace tegula::runtime {
namespace {

using cuda::cause_of;
using cuda::check;
using cuda::driver;

/// A kernel must ask before it uses more.
constexpr std::int64_t default_shared_bytes = 48 << 10;
/// The part of the memory's peak bandwidth that a kernel sustains; an estimate.
constexpr double memory_efficiency = 0.88;

/// Starts the driver. Throws an Error unless it has some device.
int count_devices() {
    const int status = driver().cuInit(0);
    if (status == cuda::StubLibrary) throw Error("no NVIDIA driver is installed (libcuda.so.1 is only a stub)");
    int count = 0;
    if (status != cuda::NoDevice) {
        check(status, "start the NVIDIA driver");
        check(driver().cuDeviceGetCount(&count), "count the CUDA devices");
    }
    if (count == 0) throw Error("the NVIDIA driver finds no GPU");
    return count;
}

int device_numbered(int number) {
    int device = 0;
    check(driver().cuDeviceGet(&device, number), "find the CUDA device");
    return device;
}

/// What the driver tells, over the built-in description of the nearest architecture.
device::Gpu hardware_of(int device) {
    const auto attribute = [&](cuda::Attribute which, std::int64_t otherwise) {
        int value = 0;
        const bool told = driver().cuDeviceGetAttribute(&value, which, device) == cuda::Success && value > 0;
        return told ? value : static_cast<int>(otherwise);
    };
    const auto take = [&](auto& field, cuda::Attribute which) { field = attribute(which, field); };
    const int major = attribute(cuda::CapabilityMajor, 0);
    const int minor = attribute(cuda::CapabilityMinor, 0);
    const device::Gpu model = device::nearest_built_in(major, minor);

    device::Gpu gpu = model;
    gpu.architecture = fmt::format("sm_{}{}", major, minor);
    take(gpu.multiprocessors, cuda::Multiprocessors);
    take(gpu.warp_size, cuda::WarpSize);
    take(gpu.max_threads_per_block, cuda::MaxThreadsPerBlock);
    take(gpu.max_threads_per_multiprocessor, cuda::MaxThreadsPerMultiprocessor);
    take(gpu.max_blocks_per_multiprocessor, cuda::MaxBlocksPerMultiprocessor);
    take(gpu.registers_per_multiprocessor, cuda::RegistersPerMultiprocessor);
    take(gpu.shared_bytes_per_multiprocessor, cuda::SharedBytesPerMultiprocessor);
    take(gpu.l2_bytes, cuda::L2Bytes);
    gpu.max_shared_bytes_per_block = attribute(cuda::MaxSharedBytesPerBlock, default_shared_bytes);
    if (const int kilohertz = attribute(cuda::ClockKilohertz, 0)) gpu.clock_hz = 1e3 * kilohertz;
    if (const int ratio = attribute(cuda::SingleToDoubleRatio, 0))
        gpu.f64_ops_per_cycle = gpu.f32_ops_per_cycle / ratio;
    gpu.l2_bandwidth *= gpu.multiprocessors * gpu.clock_hz / (model.multiprocessors * model.clock_hz);

    // The bus moves data on both edges of its clock.
    const double peak = 2e3 * attribute(cuda::MemoryClockKilohertz, 0) * attribute(cuda::MemoryBusBits, 0) / 8;
    if (peak > 0) gpu.memory_bandwidth = memory_efficiency * peak;
    std::size_t bytes = 0;
    check(driver().cuDeviceTotalMem_v2(&bytes, device), "read the size of the GPU's memory");
    gpu.memory_bytes = static_cast<std::int64_t>(bytes);
    return gpu;
}

device::Device description_of(int device) {
    std::array<char, 256> name{};
    check(driver().cuDeviceGetName(name.data(), name.size() - 1, device), "read the GPU's name");
    return {name.data(), hardware_of(device)};
}

/// Memory and modules share it, so it is the last to go.
class Context {
public:
    explicit Context(int device) : device_(device) {
        check(driver().cuDevicePrimaryCtxRetain(&context_, device), "open the GPU");
    }
    Context(const Context&) = delete;
    Context& operator=(const Context&) = delete;
    ~Context() { driver().cuDevicePrimaryCtxRelease_v2(device_); }

    /// Safe on any thread.
    const cuda::DriverApi& enter_aside() const {
        driver().cuCtxSetCurrent(context_);
        return driver();
    }

    /// The queue, for launches on this context from this thread. If that fails, so does the next call.
    cuda::Queue& queue() {
        driver().cuCtxSetCurrent(context_);
        return queue_;
    }

    /// Likewise the driver, for calls that come after all launches.
    const cuda::DriverApi& enter() {
        queue().flush();
        return driver();
    }

private:
    int device_;
    void* context_ = nullptr;
    cuda::Queue queue_;
};

cuda::Address address_of(void* memory) { return reinterpret_cast<std::uintptr_t>(memory); }

class CudaModule final : public Module {
public:
    CudaModule(Context& context, BlockLimits limits, std::shared_ptr<void> module,
               const std::vector<std::string>& names, const std::vector<KernelUsage>& reported)
        : context_(context), limits_(std::move(limits)), module_(std::move(module)) {
        for (const std::string& name : names) {
            Kernel& kernel = kernels_.emplace_back(Kernel{"launch the kernel '" + name + "'"});
            check(context_.enter().cuModuleGetFunction(&kernel.function, module_.get(), name.c_str()),
                  "find the kernel '" + name + "'");
            const auto found = std::ranges::find(reported, name, &KernelUsage::kernel);
            usage.push_back(found != reported.end() ? *found : KernelUsage{name});
        }
    }

    void launch(int number, const Launch& launch) override {
        if (launch.tasks <= 0) return;
        Kernel& kernel = kernels_.at(number);
        limits_.check(launch);
        if (launch.tasks > INT_MAX) {
            throw Error(fmt::format("cannot {}: {} blocks are more than CUDA allows", kernel.action, launch.tasks));
        }
        if (launch.scratch_bytes > kernel.shared_bytes) {
            const auto bytes = static_cast<int>(launch.scratch_bytes);
            check(context_.enter().cuFuncSetAttribute(kernel.function, cuda::MaxDynamicSharedBytes, bytes),
                  kernel.action);
            kernel.shared_bytes = bytes;
        }
        // A kernel's first launch is not held back, so that a refusal comes at once.
        const bool waits = std::exchange(kernel.has_run, true) && launch.brief;
        context_.queue().add(kernel.function, kernel.action, launch);
        if (!waits) context_.queue().flush();
    }

    void hold_constant(const std::string& name, const Memory& memory, std::int64_t bytes) override {
        std::weak_ptr<void>& held = constants_[name];
        if (bytes == 0 || (!held.owner_before(memory) && !memory.owner_before(held))) return;
        const std::string_view action = "fill the GPU's constant memory";
        cuda::Address address = 0;
        std::size_t room = 0;
        check(context_.enter().cuModuleGetGlobal_v2(&address, &room, module_.get(), name.c_str()), action);
        if (std::cmp_greater(bytes, room)) internal_error("an array is too large for its place in constant memory");
        check(driver().cuMemcpyDtoD_v2(address, address_of(memory.get()), bytes), action);
        held = memory;
    }

private:
    struct Kernel {
        std::string action;
        void* function = nullptr;
        std::int64_t shared_bytes = default_shared_bytes;
        bool has_run = false;
    };

    Context& context_;
    BlockLimits limits_;
    std::vector<Kernel> kernels_;
    std::shared_ptr<void> module_;  ///< It goes first, while the queue can still name the kernels.
    std::map<std::string, std::weak_ptr<void>> constants_;
};

class CudaBackend final : public Backend {
public:
    explicit CudaBackend(int device) : device_(description_of(device)), context_(std::make_shared<Context>(device)) {
        check(driver().cuDriverGetVersion(&driver_version_), "read the NVIDIA driver's version");
        driver().cuDeviceGetAttribute(&most_blocks_, cuda::MaxBlocksAlongX, device);
    }

    device::Device describe() const override { return device_; }

    std::unique_ptr<Module> load(const std::string& source, const std::vector<std::string>& kernels) override {
        const device::Gpu& gpu = *device_.gpu();
        const Nvrtc nvrtc = Nvrtc::find(gpu.architecture, driver_version_);
        std::vector<std::string> ingredients = nvrtc.options();
        ingredients.insert(ingredients.end(), {source, device_.name, gpu.architecture, std::to_string(nvrtc.version()),
                                               std::to_string(driver_version_)});
        const std::string name = Cache::name_for(ingredients, "cubin");
        const Cache cache;
        std::optional<Cache::Entry> entry = cache.find(name);
        const bool compiled = !entry;
        if (compiled) entry = cache.store(name, pack(nvrtc.compile(source)));
        const CudaBinary binary = unpack(entry->payload);

        BlockLimits limits{device_.name, gpu.max_threads_per_block, gpu.max_shared_bytes_per_block};
        auto module = std::make_unique<CudaModule>(*context_, std::move(limits),
                                                   load_image(binary.image, nvrtc.version()), kernels, binary.usage);
        module->compiled = compiled;
        return module;
    }

    Memory allocate(std::int64_t bytes, std::string_view purpose) override {
        cuda::Address address = 0;
        const int status = context_->enter().cuMemAlloc_v2(&address, std::max<std::int64_t>(bytes, 1));
        if (status == cuda::OutOfMemory) {
            std::size_t free = 0;
            std::size_t total = 0;
            driver().cuMemGetInfo_v2(&free, &total);
            refuse_memory(device_.name, purpose, bytes, format_bytes(static_cast<double>(free)) + " are free");
        }
        check(status, fmt::format("allocate {} on the GPU", purpose));
        return {reinterpret_cast<void*>(address), [context = context_](void* memory) {
                    // Kernels that are still queued may use it.
                    context->queue().drain();
                    driver().cuMemFree_v2(address_of(memory));
                }};
    }

    std::int64_t most_tasks(int) const override { return most_blocks_; }

    void upload(void* to, const void* from, std::int64_t bytes) override {
        if (bytes > 0) check(context_->enter().cuMemcpyHtoD_v2(address_of(to), from, bytes), "copy to the GPU");
    }

    void download(void* to, void* from, std::int64_t offset, std::int64_t bytes) override {
        if (bytes == 0) return;
        check(context_->enter().cuMemcpyDtoH_v2(to, address_of(from) + offset, bytes), "get results from the GPU");
    }

    void copy(void* to, void* from, std::int64_t bytes) override {
        if (bytes == 0 || to == from) return;
        check(context_->enter().cuMemcpyDtoD_v2(address_of(to), address_of(from), bytes), "copy on the GPU");
    }

    void clear(void* memory, std::int64_t bytes) override {
        if (bytes > 0) check(context_->enter().cuMemsetD8_v2(address_of(memory), 0, bytes), "clear memory on the GPU");
    }

    void copy_rows(void* to, void* from, const Rows& rows, Rows::Way way) override {
        // The driver takes no longer pitch than this.
        constexpr std::int64_t longest = INT32_MAX;
        const auto end = [](void* memory, bool on_host, std::int64_t offset, std::int64_t pitch) {
            const auto length = static_cast<std::size_t>(pitch);
            return on_host
                       ? cuda::RowsEnd{0,       0,     cuda::RowsEnd::Host, static_cast<std::byte*>(memory) + offset, 0,
                                       nullptr, length}
                       : cuda::RowsEnd{0,       0,     cuda::RowsEnd::Device, nullptr, address_of(memory) + offset,
                                       nullptr, length};
        };
        const auto copy = [&](const Rows& some) {
            const cuda::RowsCopy both{end(from, way == Rows::Way::FromHost, some.from_offset, some.from_pitch),
                                      end(to, way == Rows::Way::ToHost, some.to_offset, some.to_pitch),
                                      static_cast<std::size_t>(some.bytes), static_cast<std::size_t>(some.count)};
            check(context_->enter().cuMemcpy2DUnaligned_v2(&both), "copy rows of an array on the GPU");
        };
        if (std::max(rows.to_pitch, rows.from_pitch) <= longest) return copy(rows);
        for (std::int64_t row = 0; row < rows.count; ++row) {
            for (std::int64_t done = 0; done < rows.bytes; done += longest) {
                const std::int64_t bytes = std::min(longest, rows.bytes - done);
                copy({rows.to_offset + row * rows.to_pitch + done, bytes,
                      rows.from_offset + row * rows.from_pitch + done, bytes, bytes, 1});
            }
        }
    }

    SideUpload side_upload() override {
        constexpr unsigned non_blocking = 1;
        void* made = nullptr;
        check(context_->enter().cuStreamCreate(&made, non_blocking), "open a stream on the GPU");
        const std::shared_ptr<void> stream(
            made, [context = context_](void* open) { context->enter_aside().cuStreamDestroy_v2(open); });
        return [stream, context = context_](void* to, const void* from, std::int64_t bytes) {
            if (bytes == 0) return;
            check(context->enter_aside().cuMemcpyHtoDAsync_v2(address_of(to), from, bytes, stream.get()),
                  "copy to the GPU");
            check(driver().cuStreamSynchronize(stream.get()), "copy to the GPU");
        };
    }

    void finish() override { check(context_->enter().cuCtxSynchronize(), "finish the work on the GPU"); }

private:
    std::shared_ptr<void> load_image(const std::string& image, int nvrtc_version) const {
        void* module = nullptr;
        const int status = context_->enter().cuModuleLoadData(&module, image.c_str());
        if (status != cuda::Success && status != cuda::OutOfMemory && driver_version_ < nvrtc_version) {
            throw Error(fmt::format(
                "the NVIDIA driver supports CUDA {0}, and cannot load code from the newer toolkit {1}: {2}; update the "
                "driver, or install the CUDA {0} toolkit",
                format_cuda_version(driver_version_), format_cuda_version(nvrtc_version), cause_of(status)));
        }
        check(status, "load the compiled code onto the GPU");
        return {module, [context = context_](void* loaded) {
                    context->queue().drain();
                    context->queue().forget_graphs();
                    driver().cuModuleUnload(loaded);
                }};
    }

    device::Device device_;
    std::shared_ptr<Context> context_;
    int driver_version_ = 0;
    int most_blocks_ = INT_MAX;
};

}  // namespace

std::unique_ptr<Backend> open_cuda(int number) {
    check_device_number(number, count_devices(), "CUDA");
    return std::make_unique<CudaBackend>(device_numbered(number));
}

Inventory cuda_devices() {
    return take_inventory([] {
        std::vector<device::Device> devices;
        for (int number = 0, count = count_devices(); number < count; ++number) {
            devices.push_back(description_of(device_numbered(number)));
        }
        return devices;
    });
}

}  // namespace tegula::runtime
