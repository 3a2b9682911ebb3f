#include "variants.h"

#include <fmt/core.h>

#include <algorithm>

#include "driver/executor.h"
#include "guard.h"

namespace tegula::property {
namespace {

/// What a GPU's wide loads need.
constexpr int gpu_alignment = 16;

std::optional<NamedArrays> arguments_for(const driver::Variant& variant, const ir::Call& call) {
    const ir::Kernel& kernel = variant.kernel();
    const auto is_met = [&](const ir::Requirement& requirement) {
        return known_value(kernel, call.arguments, requirement.left) ==
               known_value(kernel, call.arguments, requirement.right);
    };
    return std::ranges::all_of(kernel.requirements, is_met) ? admit(variant, call.arguments) : std::nullopt;
}

/// Whether the call has another window, or else fails one of the kernel's requirements.
bool may_be_refused(const driver::Variant& last, const ir::Call& call) {
    const auto differs = [&](const auto& entry) { return !(call.arguments.at(entry.first).at(0) == entry.second); };
    return std::ranges::any_of(last.specialised, differs) || admit(last, call.arguments);
}

}  // namespace

Variants::Variants(const ir::Call& steering, const driver::Options& options)
    : machine_(driver::Machine::open(options)) {
    list = driver::plan_for_any_size(steering, machine_->target(), machine_->device(), options.schedule);
    runs.resize(list.size());
}

std::string Variants::disagreement(const ir::Call& call, double tolerance) {
    if (!first_to_admit(list, call)) return may_be_refused(list.back(), call) ? "" : "no variant admits it";
    const Outcome expected = interpret(call);
    for (std::size_t i = 0; i < list.size(); ++i) {
        const driver::Variant& variant = list[i];
        std::optional<NamedArrays> arguments = arguments_for(variant, call);
        if (!arguments) continue;
        for (auto& [name, array] : *arguments) {
            if (array.bytes() == 0) array.data = guarded(Array::zeros(array.type, {}), Guard::After).data;
        }
        bool compiled = false;
        const emit::Source& source = variant.source;
        const auto module = source.entries.empty() ? nullptr : machine_->load(source.text, source.entries, compiled);
        const ir::Call own{variant.kernel(), std::move(*arguments)};
        driver::Executor executor(own, variant.planned->lowered.host, machine_->pool(), module.get(),
                                  source.entry_of_kernel,
                                  machine_->target() == driver::Target::Cpu ? 1 : gpu_alignment);
        ++runs[i];
        const std::string fault = run_disagreement(expected, tolerance, [&] {
            executor.run({}, 1);
            return executor.results();
        });
        if (!fault.empty()) return fmt::format("in variant {} of {}: {}", i + 1, list.size(), fault);
    }
    return "";
}

std::optional<std::size_t> first_to_admit(const std::vector<driver::Variant>& variants, const ir::Call& call) {
    for (std::size_t i = 0; i < variants.size(); ++i) {
        if (arguments_for(variants[i], call)) return i;
    }
    return std::nullopt;
}

}  // namespace tegula::property
