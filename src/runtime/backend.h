#pragma once

// The three machines that run generated code, behind one interface.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "device/device.h"

namespace tegula::runtime {

/// A block of one backend's memory: an address, a CUdeviceptr or a cl_mem. The last copy frees it.
using Memory = std::shared_ptr<void>;

/// One run of a kernel.
///
/// On the CPU the kernel is `extern "C" void f(void* const* buffers, const int64_t* scalars, int64_t task, void*
/// scratch)`, called once for each task, on any thread, with subnormals flushed to zero. `scratch` is that thread's
/// own, aligned to 64 bytes, and holds anything.
///
/// On a GPU it takes each buffer and then each scalar, as a 64-bit integer, and runs `tasks` blocks along x.
/// `scratch_bytes` is CUDA's dynamic shared memory; an OpenCL kernel always takes a last `__local` argument for it.
struct Launch {
    std::span<void* const> buffers;
    std::span<const std::int64_t> scalars;
    std::int64_t tasks = 1;
    int block_x = 1;
    int block_y = 1;
    std::int64_t scratch_bytes = 0;
    /// It is short and one of many, so the backend may hold it back and start several at once.
    bool brief = false;
    /// For a long launch: a CPU calls it now and then, and abandons the launch if it throws.
    const std::function<void()>* watch = nullptr;
};

/// What the CUDA compiler says that each thread of a kernel needs.
struct KernelUsage {
    std::string kernel;
    int registers = 0;
    int spilled_bytes = 0;
};

/// Loaded code. It must not outlive its backend.
class Module {
public:
    virtual ~Module() = default;

    /// Runs a kernel, by its position among the names given to `load`, after all earlier work; it may return sooner.
    virtual void launch(int kernel, const Launch& launch) = 0;

    /// On CUDA, makes the source's `__constant__` array of that name start with the bytes of `memory`, which must never
    /// change. It costs nothing if it was last given a copy of this very handle.
    virtual void hold_constant(const std::string& /*name*/, const Memory& /*memory*/, std::int64_t /*bytes*/) {}

    /// False if the cache served.
    bool compiled = false;
    /// For each kernel, in the order of `load`. Empty except on CUDA.
    std::vector<KernelUsage> usage;
};

/// Rows of equal length in two blocks of memory. Offsets, pitches and lengths are in bytes.
struct Rows {
    enum class Way : std::uint8_t { FromHost, ToHost, Within };

    std::int64_t to_offset = 0;
    std::int64_t to_pitch = 0;
    std::int64_t from_offset = 0;
    std::int64_t from_pitch = 0;
    std::int64_t bytes = 0;
    std::int64_t count = 0;

    void copy_on_host(void* to, const void* from) const;
};

/// A backend and its modules serve one thread at a time. A Memory may outlive its backend.
class Backend {
public:
    virtual ~Backend() = default;

    /// The device that runs the code.
    virtual device::Device describe() const = 0;

    /// Compiles the source, or takes it from the disk cache.
    virtual std::unique_ptr<Module> load(const std::string& source, const std::vector<std::string>& kernels) = 0;

    /// Memory that holds anything; zero bytes are allowed. An Error names `purpose` if there is not enough.
    virtual Memory allocate(std::int64_t bytes, std::string_view purpose) = 0;

    /// Whether a Memory is an address on the host, so that host arrays serve without a copy.
    virtual bool shares_host_memory() const { return false; }

    /// Whether a Memory is an address on the device, rather than a handle.
    virtual bool has_addresses() const { return true; }

    /// The most tasks in one launch, of blocks of this many threads.
    virtual std::int64_t most_tasks(int /*threads*/) const { return INT64_MAX; }

    /// These come after all earlier work. `upload` and `download` are done with the host's memory when they return.
    virtual void upload(void* to, const void* from, std::int64_t bytes) = 0;
    virtual void download(void* to, void* from, std::int64_t offset, std::int64_t bytes) = 0;
    virtual void copy(void* to, void* from, std::int64_t bytes) = 0;
    virtual void clear(void* memory, std::int64_t bytes) = 0;
    /// Likewise, for rows that are not empty. A backend that does not share the host's memory must override it.
    virtual void copy_rows(void* to, void* from, const Rows& rows, Rows::Way /*way*/) { rows.copy_on_host(to, from); }

    /// Null if it cannot. Otherwise an upload that any thread may make while this one goes on, and that neither waits
    /// for the kernels nor holds them up. No work in hand may use that memory.
    using SideUpload = std::function<void(void* to, const void* from, std::int64_t bytes)>;
    virtual SideUpload side_upload() { return nullptr; }

    /// Waits for all earlier work.
    virtual void finish() = 0;
};

struct CpuOptions {
    int threads = 0;  ///< 0 is every usable core.
};

/// Each throws an Error that says what is missing.
std::unique_ptr<Backend> open_cpu(const CpuOptions& options);
std::unique_ptr<Backend> open_cuda(int number);
std::unique_ptr<Backend> open_opencl(int number);

/// The devices of one kind, as `open_cuda` and `open_opencl` number them, or why there is none.
struct Inventory {
    std::vector<device::Device> devices;
    std::string why_none;
};
Inventory cuda_devices();
Inventory opencl_devices();

/// What NVRTC makes of CUDA source; it needs no GPU.
struct CudaBinary {
    using Usage = KernelUsage;
    std::string image;
    std::vector<Usage> usage;
};
/// `architecture` is such as "sm_90". Throws an Error if NVRTC is missing or refuses the source.
CudaBinary compile_cuda(const std::string& source, const std::string& architecture);
bool nvrtc_available();

}  // namespace tegula::runtime
