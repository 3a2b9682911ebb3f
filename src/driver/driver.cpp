#include "driver/driver.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "device/calibration.h"
#include "driver/executor.h"
#include "driver/planned.h"
#include "interp/interp.h"

namespace tegula::driver {
namespace {

constexpr std::array<std::string_view, 5> target_names = {"auto", "cpu", "cuda", "opencl", "interp"};
/// After this many plans whose kernels spill registers, the last is run as it is.
constexpr int most_compilations = 3;

std::unique_ptr<runtime::Backend> open(Target target, const Options& options) {
    if (target == Target::Cuda) return runtime::open_cuda(options.gpu);
    return target == Target::OpenCl ? runtime::open_opencl(options.gpu) : runtime::open_cpu({options.threads});
}

/// The description to plan for. `backend` may be null, if none is open yet.
device::Device device_for(Target target, const Options& options, const runtime::Backend* backend) {
    device::Device device = !options.device.empty() ? device::find(options.device)
                            : backend != nullptr    ? backend->describe()
                            : target == Target::Cpu ? device::host_cpu()
                                                    : open(target, options)->describe();
    if ((device.cpu() != nullptr) != (target == Target::Cpu)) {
        throw UsageError(fmt::format("'{}' describes a {}, so its plans cannot run on the target '{}'; use --target {}",
                                     options.device, device.cpu() != nullptr ? "CPU" : "GPU", name_of(target),
                                     device.cpu() != nullptr ? "cpu" : "cuda or --target opencl"));
    }
    if (auto* cpu = std::get_if<device::Cpu>(&device.hardware); cpu != nullptr && options.threads > 0)
        cpu->cores = options.threads;
    return options.device.empty() ? device::calibrated(device, options.warn) : device;
}

Planned plan_only(const ir::Call& call, Target target, const Options& options) {
    if (target == Target::Interp)
        throw UsageError("the interpreter has no plan and no generated code; choose another --target");
    return {call, device_for(target, options, nullptr), options.schedule};
}

class InterpretedJob final : public Job {
public:
    explicit InterpretedJob(ir::Call call) : call_(std::move(call)) {}

    Target target() const override { return Target::Interp; }
    const plan::Report& report() const override { return report_; }
    bool compiled() const override { return false; }
    void set_argument(const std::string& name, const Array& value) override { call_.arguments.at(name) = value; }
    void run(const Progress& progress) override { results_ = interp::run(call_, progress); }
    NamedArrays results() override { return results_; }

private:
    ir::Call call_;
    plan::Report report_;
    NamedArrays results_;
};

class CompiledJob final : public Job {
public:
    CompiledJob(const ir::Call& call, Target target, const Options& options)
        : target_(target),
          backend_(open(target, options)),
          planned_(call, device_for(target, options, backend_.get()), options.schedule) {
        emit::Source source = planned_.print(target);
        for (int attempt = 1; !source.entries.empty(); ++attempt) {
            module_ = backend_->load(source.text, source.entries);
            compiled_ = compiled_ || module_->compiled;
            if (attempt == most_compilations || !planned_.avoid_spills(source, module_->usage)) break;
            source = planned_.print(target);
        }
        executor_ = std::make_unique<Executor>(planned_.program->call, planned_.lowered.host, *backend_, module_.get(),
                                               std::move(source.entry_of_kernel));
    }

    Target target() const override { return target_; }
    const plan::Report& report() const override { return planned_.plan.report; }
    bool compiled() const override { return compiled_; }
    void set_argument(const std::string& name, const Array& value) override { executor_->set_argument(name, value); }
    std::function<void()> send_ahead(const std::string& name, const Array& value) override {
        return executor_->send_ahead(name, value);
    }
    void run(const Progress& progress) override { executor_->run(progress, report().predicted_seconds); }
    NamedArrays results() override { return executor_->results(); }

private:
    Target target_;
    bool compiled_ = false;
    std::unique_ptr<runtime::Backend> backend_;
    Planned planned_;
    std::unique_ptr<runtime::Module> module_;
    std::unique_ptr<Executor> executor_;
};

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

plan::Report explain(const ir::Call& call, const Options& options) {
    return plan_only(call, resolve_target(options, false), options).plan.report;
}

std::string generated_source(const ir::Call& call, const Options& options) {
    const Target target = resolve_target(options, false);
    return plan_only(call, target, options).print(target).text;
}

std::unique_ptr<Job> Job::prepare(const ir::Call& call, const Options& options) {
    const Target target = resolve_target(options, true);
    if (target == Target::Interp) return std::make_unique<InterpretedJob>(call);
    return std::make_unique<CompiledJob>(call, target, options);
}

}  // namespace tegula::driver
