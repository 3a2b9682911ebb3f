#include "driver/jobs.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "driver/any_size.h"
#include "driver/executor.h"
#include "interp/interp.h"

namespace tegula::driver {
namespace {

/// After this many plans whose kernels spill registers, the last is run as it is.
constexpr int most_compilations = 3;
/// A GPU's widest access to memory, in bytes.
constexpr int wide_access = 16;

Array on_host(Value value) {
    return {value.type, std::move(value.shape), std::static_pointer_cast<std::byte>(std::move(value.memory))};
}

class InterpretedJob final : public ResidentJob {
public:
    InterpretedJob(std::shared_ptr<Machine> machine, ir::Call call)
        : machine_(std::move(machine)), call_(std::move(call)) {}

    Target target() const override { return Target::Interp; }
    const plan::Report& report() const override { return report_; }
    bool compiled() const override { return false; }

    void set_argument(const std::string& name, const Array& value) override { call_.arguments.at(name) = value; }
    void lend_argument(const std::string& name, Value value) override { set_argument(name, on_host(std::move(value))); }
    void give_argument(const std::string& name, Value value) override { lend_argument(name, std::move(value)); }
    void set_float(const std::string& name, Scalar value) override { set_argument(name, Array::of(value)); }
    void offer_result(const std::string& name, Value value) override { offers_[name] = on_host(std::move(value)); }

    void run(const Progress& progress) override {
        const NamedArrays offers = std::exchange(offers_, {});
        results_ = interp::run(call_, progress);
        // A result may be an argument's own memory, and so lie under an offer.
        for (auto& [name, result] : results_) {
            if (!offers.empty()) result = on_host(own_copy(result));
        }
        for (const auto& [name, place] : offers) {
            if (place.bytes() > 0) std::memcpy(place.data.get(), results_.at(name).data.get(), place.bytes());
        }
    }

    NamedArrays results() override { return results_; }
    Value take_result(const std::string& name) override { return own_copy(results_.at(name)); }

    void release() override {
        results_.clear();
        offers_.clear();
        for (auto& [name, argument] : call_.arguments) {
            if (!argument.shape.empty() || is_complex(argument.type)) argument.data.reset();
        }
    }

private:
    Value own_copy(const Array& array) {
        Value copy = machine_->allocate(array.type, array.shape, "a result");
        machine_->backend().upload(copy.memory.get(), array.data.get(), array.bytes());
        return copy;
    }

    std::shared_ptr<Machine> machine_;
    ir::Call call_;
    plan::Report report_;
    NamedArrays offers_;
    NamedArrays results_;
};

bool has_wide_accesses(const lower::DeviceKernel& kernel) {
    bool found = false;
    ir::walk(kernel.body, [&](const ir::Stmt& stmt) {
        const auto* hint = ir::as<ir::Hint>(stmt);
        found = found || (hint != nullptr && hint->kind == ir::Hint::Kind::WideCopy);
    });
    return found;
}

class CompiledJob final : public ResidentJob {
public:
    CompiledJob(std::shared_ptr<Machine> machine, const ir::Call& call, const plan::Schedule& pins)
        : machine_(std::move(machine)) {
        const auto planned =
            std::make_shared<Planned>(call, machine_->device(), pins, Purpose{machine_->options().with_rivals});
        planned_ = planned;
        emit::Source source = planned->print(machine_->target());
        for (int attempt = 1; !source.entries.empty(); ++attempt) {
            module_ = machine_->load(source.text, source.entries, compiled_);
            if (attempt == most_compilations || !planned->avoid_spills(source, module_->usage)) break;
            source = planned->print(machine_->target());
        }
        start(planned->program->call, std::move(source.entry_of_kernel));
    }

    CompiledJob(std::shared_ptr<Machine> machine, const std::shared_ptr<const Variant>& variant, NamedArrays arguments)
        : machine_(std::move(machine)),
          planned_(variant, variant->planned.get()),
          own_call_{variant->kernel(), std::move(arguments)} {
        const emit::Source& source = variant->source;
        if (!source.entries.empty()) module_ = machine_->load(source.text, source.entries, compiled_);
        start(own_call_, source.entry_of_kernel);
    }

    bool spills() const {
        const auto has_spills = [](const runtime::KernelUsage& usage) { return usage.spilled_bytes > 0; };
        return module_ && std::ranges::any_of(module_->usage, has_spills);
    }

    Target target() const override { return machine_->target(); }
    const plan::Report& report() const override { return planned_->plan.report; }
    bool compiled() const override { return compiled_; }

    void set_argument(const std::string& name, const Array& value) override { executor_->set_argument(name, value); }
    std::function<void()> send_ahead(const std::string& name, const Array& value) override {
        return executor_->send_ahead(name, value);
    }
    void lend_argument(const std::string& name, Value value) override { executor_->lend(name, std::move(value)); }
    void give_argument(const std::string& name, Value value) override { executor_->give(name, std::move(value)); }
    void set_float(const std::string& name, Scalar value) override { executor_->set_float(name, value); }
    void offer_result(const std::string& name, Value value) override { executor_->offer(name, std::move(value)); }

    void run(const Progress& progress) override { executor_->run(progress, report().predicted_seconds); }
    NamedArrays results() override { return executor_->results(); }
    Value take_result(const std::string& name) override { return executor_->take(name); }
    void release() override { executor_->release(); }

private:
    void start(ir::Call& call, std::vector<int> entries) {
        const int alignment = std::ranges::any_of(planned_->lowered.kernels, has_wide_accesses) ? wide_access : 1;
        executor_ = std::make_unique<Executor>(call, planned_->lowered.host, machine_->pool(), module_.get(),
                                               std::move(entries), alignment);
        // The executor has the arrays now, and can let go of them.
        for (auto& [name, argument] : call.arguments) {
            if (!argument.shape.empty()) argument.data.reset();
        }
    }

    std::shared_ptr<Machine> machine_;
    bool compiled_ = false;
    std::shared_ptr<const Planned> planned_;
    ir::Call own_call_;  ///< If the plan was made for another.
    std::shared_ptr<runtime::Module> module_;
    std::unique_ptr<Executor> executor_;
};

}  // namespace

std::unique_ptr<ResidentJob> interpreted_job(std::shared_ptr<Machine> machine, const ir::Call& call) {
    return std::make_unique<InterpretedJob>(std::move(machine), call);
}

std::unique_ptr<ResidentJob> compiled_job(std::shared_ptr<Machine> machine, const ir::Call& call,
                                          const plan::Schedule& pins) {
    return std::make_unique<CompiledJob>(std::move(machine), call, pins);
}

std::unique_ptr<ResidentJob> variant_job(std::shared_ptr<Machine> machine,
                                         const std::shared_ptr<const Variant>& variant, NamedArrays arguments) {
    auto job = std::make_unique<CompiledJob>(std::move(machine), variant, std::move(arguments));
    return job->spills() ? nullptr : std::move(job);
}

}  // namespace tegula::driver
