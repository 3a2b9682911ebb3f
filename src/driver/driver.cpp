#include "driver/driver.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "device/calibration.h"
#include "driver/jobs.h"
#include "driver/planned.h"

namespace tegula::driver {
namespace {

constexpr std::array<std::string_view, 5> target_names = {"auto", "cpu", "cuda", "opencl", "interp"};
/// The share of a device's memory that a machine's pool may keep idle.
constexpr std::int64_t idle_share = 16;
constexpr std::size_t most_idle_modules = 64;

std::unique_ptr<runtime::Backend> open_backend(Target target, const Options& options) {
    if (target == Target::Cuda) return runtime::open_cuda(options.gpu);
    return target == Target::OpenCl ? runtime::open_opencl(options.gpu) : runtime::open_cpu({options.threads});
}

/// The description to plan for. `backend` may be null, if none is open yet.
device::Device device_for(Target target, const Options& options, const runtime::Backend* backend) {
    device::Device device = !options.device.empty() ? device::find(options.device)
                            : backend != nullptr    ? backend->describe()
                            : target == Target::Cpu ? device::host_cpu()
                                                    : open_backend(target, options)->describe();
    if ((device.cpu() != nullptr) != (target == Target::Cpu)) {
        throw UsageError(fmt::format("'{}' describes a {}, so its plans cannot run on the target '{}'; use --target {}",
                                     options.device, device.cpu() != nullptr ? "CPU" : "GPU", name_of(target),
                                     device.cpu() != nullptr ? "cpu" : "cuda or --target opencl"));
    }
    if (auto* cpu = std::get_if<device::Cpu>(&device.hardware); cpu != nullptr && options.threads > 0)
        cpu->cores = options.threads;
    if (!options.device.empty()) return device;
    device = device::calibrated(device, options.warn);
    if (auto* cpu = std::get_if<device::Cpu>(&device.hardware)) device::take_share(*cpu, options.sharing);
    return device;
}

}  // namespace

std::string_view name_of(Target target) { return target_names[static_cast<std::size_t>(target)]; }

std::optional<Target> target_named(std::string_view name) {
    const auto* const found = std::ranges::find(target_names, name);
    return found == target_names.end() ? std::nullopt
                                       : std::optional(static_cast<Target>(found - target_names.begin()));
}

Target resolve_target(const Options& options, bool runs) {
    if (options.target != Target::Auto) return options.target;
    if (!options.device.empty() && device::find(options.device).cpu() != nullptr) return Target::Cpu;
    if (!options.device.empty() && !runs) return Target::Cuda;
    return runtime::cuda_devices().devices.empty() ? Target::Cpu : Target::Cuda;
}

Planned plan_only(const ir::Call& call, Target target, const Options& options) {
    if (target == Target::Interp)
        throw UsageError("the interpreter has no plan and no generated code; choose another --target");
    return {call, device_for(target, options, nullptr), options.schedule};
}

device::Device planning_device(Target target, const Options& options) { return device_for(target, options, nullptr); }

plan::Report explain(const ir::Call& call, const Options& options) {
    return plan_only(call, resolve_target(options, false), options).plan.report;
}

std::string generated_source(const ir::Call& call, const Options& options) {
    const Target target = resolve_target(options, false);
    return plan_only(call, target, options).print(target).text;
}

std::unique_ptr<Job> Job::prepare(const ir::Call& call, const Options& options) {
    for (const ir::VarId input : call.kernel.inputs) {
        const std::string& name = call.kernel[input].name;
        if (!call.arguments.at(name).data)
            throw UsageError(fmt::format("kernel '{}' needs a value for '{}'", call.kernel.name, name));
    }
    const std::shared_ptr<Machine> machine = Machine::open(options);
    machine->pool().set_slack(Pool::least_slack);
    return machine->prepare(call);
}

Machine::Machine(Options options)
    : options_(std::move(options)), backend_(open_backend(options_.target, options_)), pool_(*backend_) {
    const std::int64_t memory = backend_->shares_host_memory() ? sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)
                                                               : backend_->describe().gpu()->memory_bytes;
    pool_.set_slack(memory / idle_share);
}

std::shared_ptr<Machine> Machine::open(const Options& options) {
    Options settled = options;
    settled.target = resolve_target(options, true);
    return std::shared_ptr<Machine>(new Machine(std::move(settled)));
}

const device::Device& Machine::device() {
    if (!device_) device_ = device_for(target() == Target::Interp ? Target::Cpu : target(), options_, backend_.get());
    return *device_;
}

std::unique_ptr<ResidentJob> Machine::prepare(const ir::Call& call, const plan::Schedule& pins) {
    if (target() == Target::Interp) return interpreted_job(shared_from_this(), call);
    return compiled_job(shared_from_this(), call, pins);
}

Value Machine::allocate(Type type, Shape shape, std::string_view purpose) {
    runtime::Memory memory = pool_.take(checked_bytes(type, shape, purpose), [&] { return std::string(purpose); });
    return {type, std::move(shape), std::move(memory)};
}

Value Machine::upload(const Array& array, std::string_view purpose) {
    if (backend_->shares_host_memory()) return {array.type, array.shape, array.data};
    Value value = allocate(array.type, array.shape, purpose);
    backend_->upload(value.memory.get(), array.data.get(), array.bytes());
    return value;
}

Array Machine::download(const Value& value) {
    if (backend_->shares_host_memory())
        return {value.type, value.shape, std::static_pointer_cast<std::byte>(value.memory)};
    Array array = Array::zeros(value.type, value.shape);
    backend_->download(array.data.get(), value.memory.get(), 0, array.bytes());
    return array;
}

std::shared_ptr<runtime::Module> Machine::load(const std::string& source, const std::vector<std::string>& kernels,
                                               bool& compiled) {
    const auto found = std::ranges::find_if(modules_, [&](const auto& entry) { return entry.first == source; });
    if (found != modules_.end()) {
        modules_.splice(modules_.begin(), modules_, found);
        return found->second;
    }
    std::size_t idle = 0;
    modules_.remove_if([&](const auto& entry) { return entry.second.use_count() == 1 && ++idle > most_idle_modules; });
    const auto& module = modules_.emplace_front(source, backend_->load(source, kernels)).second;
    ++loads_;
    compiled = compiled || module->compiled;
    return module;
}

}  // namespace tegula::driver
