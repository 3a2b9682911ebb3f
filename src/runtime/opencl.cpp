// The OpenCL backend: one in-order queue on one device.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "runtime/cache.h"
#include "runtime/gpu_common.h"
#include "runtime/opencl_api.h"
#include "runtime/system.h"
#include "support/error.h"
#include "support/memory.h"

namespace tegula::runtime {
namespace {

using opencl::api;
using opencl::check;
using opencl::device_text;
using opencl::device_value;

/// A waiting command holds memory, and keeps alive the buffers that it uses, so the host never runs far ahead.
constexpr int commands_per_flush = 32;
constexpr int commands_per_finish = 512;
constexpr std::int64_t large_buffer_bytes = 1 << 20;

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cl_int (*)(Handle)>;

class Queue {
public:
    Queue(cl_context context, cl_device_id device) {
        cl_int status = CL_SUCCESS;
        queue_.reset(api().clCreateCommandQueue(context, device, 0, &status));
        check(status, "open a queue on the OpenCL device");
    }
    ~Queue() { api().clFinish(get()); }

    cl_command_queue get() const { return queue_.get(); }

    /// Takes the status of a command that was just enqueued.
    void added(cl_int status, std::string_view action) {
        check(status, action);
        if (++waiting_ == commands_per_finish) finish();
        if (waiting_ % commands_per_flush == 1) check(api().clFlush(get()), action);
    }

    void finish() {
        waiting_ = 0;
        check(api().clFinish(get()), "finish the work on the OpenCL device");
    }

private:
    Owned<cl_command_queue> queue_{nullptr, api().clReleaseCommandQueue};
    int waiting_ = 0;
};

class OpenClModule final : public Module {
public:
    OpenClModule(Queue& queue, BlockLimits limits, Owned<cl_program> program, const std::vector<std::string>& names)
        : queue_(queue), limits_(std::move(limits)), program_(std::move(program)) {
        for (const std::string& name : names) {
            cl_int status = CL_SUCCESS;
            Owned<cl_kernel> kernel(api().clCreateKernel(program_.get(), name.c_str(), &status), api().clReleaseKernel);
            check(status, "find the kernel '" + name + "'");
            kernels_.push_back({std::move(kernel), "launch the kernel '" + name + "'"});
        }
    }
    ~OpenClModule() override { api().clFinish(queue_.get()); }

    void launch(int number, const Launch& launch) override {
        if (launch.tasks <= 0) return;
        limits_.check(launch);
        const Kernel& kernel = kernels_.at(number);
        cl_uint position = 0;
        const auto pass = [&](std::size_t size, const void* value) {
            check(api().clSetKernelArg(kernel.handle.get(), position++, size, value), kernel.action);
        };
        for (void* const& buffer : launch.buffers) pass(sizeof(void*), &buffer);
        for (const std::int64_t& scalar : launch.scalars) pass(sizeof scalar, &scalar);
        pass(std::max<std::int64_t>(launch.scratch_bytes, 16), nullptr);  // OpenCL allows no empty local memory.

        const std::array block = {static_cast<std::size_t>(launch.block_x), static_cast<std::size_t>(launch.block_y)};
        const std::array grid = {block[0] * static_cast<std::size_t>(launch.tasks), block[1]};
        queue_.added(api().clEnqueueNDRangeKernel(queue_.get(), kernel.handle.get(), 2, nullptr, grid.data(),
                                                  block.data(), 0, nullptr, nullptr),
                     kernel.action);
    }

private:
    struct Kernel {
        Owned<cl_kernel> handle;
        std::string action;
    };

    Queue& queue_;
    BlockLimits limits_;
    Owned<cl_program> program_;
    std::vector<Kernel> kernels_;
};

Owned<cl_context> open_context(cl_device_id device) {
    cl_platform_id platform = nullptr;
    api().clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof(void*), &platform, nullptr);
    const std::array<cl_context_properties, 3> properties = {CL_CONTEXT_PLATFORM,
                                                             reinterpret_cast<cl_context_properties>(platform), 0};
    cl_int status = CL_SUCCESS;
    Owned<cl_context> context(api().clCreateContext(properties.data(), 1, &device, nullptr, nullptr, &status),
                              api().clReleaseContext);
    check(status, "open the OpenCL device");
    return context;
}

std::string build_options(cl_device_id device) {
    const auto floats = device_value<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG);
    const bool rounds = (floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
    return fmt::format("-cl-std=CL1.2 -w{}", rounds ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
}

/// Empty if the driver gives none.
std::string binary_of(cl_program program) {
    std::size_t size = 0;
    api().clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr);
    std::string binary(size, '\0');
    char* start = binary.data();
    const bool given =
        size > 0 && api().clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof start, &start, nullptr) == CL_SUCCESS;
    return given ? binary : "";
}

cl_mem buffer_of(void* memory) { return static_cast<cl_mem>(memory); }

class OpenClBackend final : public Backend {
public:
    explicit OpenClBackend(cl_device_id id)
        : id_(id),
          device_(opencl::description_of(id)),
          options_(build_options(id)),
          context_(open_context(id)),
          queue_(context_.get(), id) {}

    device::Device describe() const override { return device_; }

    std::unique_ptr<Module> load(const std::string& source, const std::vector<std::string>& kernels) override {
        std::vector<std::string> ingredients = {source, options_, device_.name, device_text(id_, CL_DEVICE_VERSION),
                                                device_text(id_, CL_DRIVER_VERSION)};
        if ((device_value<cl_device_type>(id_, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0) {
            ingredients.push_back(device::host_cpu_identity());
        }
        const std::string name = Cache::name_for(ingredients, "opencl");
        const Cache cache;
        const std::optional<Cache::Entry> entry = cache.find(name);
        Owned<cl_program> program = entry ? from_binary(entry->payload) : own(nullptr);
        const bool compiled = !program;
        if (compiled) {
            program = from_source(source);
            if (std::string binary = binary_of(program.get()); !binary.empty()) cache.store(name, std::move(binary));
        }
        const auto threads = static_cast<std::int64_t>(device_value<std::size_t>(id_, CL_DEVICE_MAX_WORK_GROUP_SIZE));
        BlockLimits limits{device_.name, threads, device_.gpu()->max_shared_bytes_per_block};
        auto module = std::make_unique<OpenClModule>(queue_, std::move(limits), std::move(program), kernels);
        module->compiled = compiled;
        return module;
    }

    Memory allocate(std::int64_t bytes, std::string_view purpose) override {
        // Drivers tend to grant any buffer and fail when it is first used, so the limits are checked here.
        const std::int64_t free = device_.gpu()->memory_bytes - *bytes_held_;
        const auto largest = static_cast<std::int64_t>(device_value<cl_ulong>(id_, CL_DEVICE_MAX_MEM_ALLOC_SIZE));
        if (bytes > std::min(free, largest)) {
            const std::string most = format_bytes(static_cast<double>(std::min(free, largest)));
            refuse_memory(device_.name, purpose, bytes,
                          free < largest ? most + " are free" : "one array may have " + most);
        }
        if (bytes >= large_buffer_bytes) queue_.finish();
        cl_int status = CL_SUCCESS;
        cl_mem buffer =
            api().clCreateBuffer(context_.get(), CL_MEM_READ_WRITE, std::max<std::int64_t>(bytes, 1), nullptr, &status);
        check(status, fmt::format("allocate {} on '{}'", purpose, device_.name));
        *bytes_held_ += bytes;
        return {buffer, [bytes, held = bytes_held_](void* memory) {
                    api().clReleaseMemObject(buffer_of(memory));
                    *held -= bytes;
                }};
    }

    bool has_addresses() const override { return false; }

    /// Drivers count a launch's threads in 32 bits, and do not say so.
    std::int64_t most_tasks(int threads) const override { return INT32_MAX / threads; }

    void upload(void* to, const void* from, std::int64_t bytes) override {
        if (bytes == 0) return;
        queue_.added(
            api().clEnqueueWriteBuffer(queue_.get(), buffer_of(to), CL_TRUE, 0, bytes, from, 0, nullptr, nullptr),
            "copy to the OpenCL device");
    }

    void download(void* to, void* from, std::int64_t offset, std::int64_t bytes) override {
        if (bytes == 0) return;
        queue_.added(
            api().clEnqueueReadBuffer(queue_.get(), buffer_of(from), CL_TRUE, offset, bytes, to, 0, nullptr, nullptr),
            "get results from the OpenCL device");
    }

    void copy(void* to, void* from, std::int64_t bytes) override {
        if (bytes == 0 || to == from) return;
        queue_.added(
            api().clEnqueueCopyBuffer(queue_.get(), buffer_of(from), buffer_of(to), 0, 0, bytes, 0, nullptr, nullptr),
            "copy on the OpenCL device");
    }

    void copy_rows(void* to, void* from, const Rows& rows, Rows::Way way) override {
        using Triple = std::array<std::size_t, 3>;
        const auto size = [](std::int64_t number) { return static_cast<std::size_t>(number); };
        const Triple to_origin{size(rows.to_offset % rows.to_pitch), size(rows.to_offset / rows.to_pitch), 0};
        const Triple from_origin{size(rows.from_offset % rows.from_pitch), size(rows.from_offset / rows.from_pitch), 0};
        const Triple region{size(rows.bytes), size(rows.count), 1};
        const cl_int status =
            way == Rows::Way::FromHost
                ? api().clEnqueueWriteBufferRect(queue_.get(), buffer_of(to), CL_TRUE, to_origin.data(),
                                                 from_origin.data(), region.data(), rows.to_pitch, 0, rows.from_pitch,
                                                 0, from, 0, nullptr, nullptr)
            : way == Rows::Way::ToHost
                ? api().clEnqueueReadBufferRect(queue_.get(), buffer_of(from), CL_TRUE, from_origin.data(),
                                                to_origin.data(), region.data(), rows.from_pitch, 0, rows.to_pitch, 0,
                                                to, 0, nullptr, nullptr)
                : api().clEnqueueCopyBufferRect(queue_.get(), buffer_of(from), buffer_of(to), from_origin.data(),
                                                to_origin.data(), region.data(), rows.from_pitch, 0, rows.to_pitch, 0,
                                                0, nullptr, nullptr);
        queue_.added(status, "copy rows of an array on the OpenCL device");
    }

    void clear(void* memory, std::int64_t bytes) override {
        if (bytes == 0) return;
        // A longer pattern fills faster, but must divide the length.
        static constexpr std::array<char, 16> zeros{};
        const std::size_t pattern = std::min<std::size_t>(zeros.size(), bytes & -bytes);
        queue_.added(api().clEnqueueFillBuffer(queue_.get(), buffer_of(memory), zeros.data(), pattern, 0, bytes, 0,
                                               nullptr, nullptr),
                     "clear memory on the OpenCL device");
    }

    void finish() override { queue_.finish(); }

private:
    static Owned<cl_program> own(cl_program program) { return {program, api().clReleaseProgram}; }

    cl_int build(cl_program program) const {
        return api().clBuildProgram(program, 1, &id_, options_.c_str(), nullptr, nullptr);
    }

    /// Null if the driver no longer takes it.
    Owned<cl_program> from_binary(const std::string& binary) const {
        const std::size_t size = binary.size();
        const auto* start = reinterpret_cast<const unsigned char*>(binary.data());
        auto program = own(api().clCreateProgramWithBinary(context_.get(), 1, &id_, &size, &start, nullptr, nullptr));
        if (program && build(program.get()) != CL_SUCCESS) program.reset();
        return program;
    }

    Owned<cl_program> from_source(const std::string& source) const {
        const char* text = source.c_str();
        cl_int status = CL_SUCCESS;
        auto program = own(api().clCreateProgramWithSource(context_.get(), 1, &text, nullptr, &status));
        check(status, "give the generated code to OpenCL");
        status = build(program.get());
        if (status == CL_BUILD_PROGRAM_FAILURE) {
            if (device_value<cl_device_fp_config>(id_, CL_DEVICE_DOUBLE_FP_CONFIG) == 0 &&
                source.find("double") != std::string::npos) {
                throw Error(fmt::format("the program needs f64, which '{}' does not have", device_.name));
            }
            throw Error(fmt::format("the OpenCL compiler of '{}' failed on the generated code{}", device_.name,
                                    excerpt(build_log(program.get()))));
        }
        check(status, "compile the generated code");
        return program;
    }

    std::string build_log(cl_program program) const {
        std::size_t size = 0;
        api().clGetProgramBuildInfo(program, id_, CL_PROGRAM_BUILD_LOG, 0, nullptr, &size);
        std::string log(size, '\0');
        api().clGetProgramBuildInfo(program, id_, CL_PROGRAM_BUILD_LOG, size, log.data(), nullptr);
        std::erase(log, '\0');
        return log;
    }

    cl_device_id id_;
    device::Device device_;
    std::string options_;
    Owned<cl_context> context_;
    Queue queue_;
    std::shared_ptr<std::atomic<std::int64_t>> bytes_held_ = std::make_shared<std::atomic<std::int64_t>>(0);
};

}  // namespace

std::unique_ptr<Backend> open_opencl(int number) {
    const std::vector<cl_device_id> devices = opencl::all_devices();
    check_device_number(number, static_cast<int>(devices.size()), "OpenCL");
    return std::make_unique<OpenClBackend>(devices[number]);
}

Inventory opencl_devices() {
    return take_inventory([] {
        std::vector<device::Device> devices;
        for (cl_device_id id : opencl::all_devices()) devices.push_back(opencl::description_of(id));
        return devices;
    });
}

}  // namespace tegula::runtime
