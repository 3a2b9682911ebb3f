#include "driver/any_size.h"

namespace tegula::driver {
namespace {

using prepare::Liberties;

/// A fallback that is predicted to save less of the time of the last variant is not worth its code.
constexpr double least_gain = 0.05;

bool has_any(Liberties liberties) { return liberties.bounds || liberties.widths || liberties.values; }

Variant variant_of(const ir::Call& call, Target target, const device::Device& device, const plan::Schedule& pins,
                   Liberties liberties) {
    Variant variant{std::make_unique<Planned>(call, device, pins, Purpose{false, liberties})};
    variant.source = variant.planned->print(target);
    prepare::Program& program = *variant.planned->program;
    variant.derived = program.derived;
    variant.condition = program.intervals.guard(program.call.kernel);
    variant.specialised = program.specialised;
    return variant;
}

}  // namespace

std::vector<Variant> plan_for_any_size(const ir::Call& call, Target target, const device::Device& device,
                                       const plan::Schedule& pins) {
    std::vector<Variant> variants;
    const auto add = [&](const plan::Schedule& schedule, Liberties liberties) {
        variants.push_back(variant_of(call, target, device, schedule, liberties));
        return variants.back().planned->program->intervals.taken();
    };
    Liberties taken = add(pins, {.bounds = true, .widths = true, .values = true});
    // One more tuned plan does without the guards that calls are likeliest to fail.
    if (taken.values || taken.widths) taken = add(pins, {.bounds = true, .widths = taken.values});
    if (has_any(taken)) {
        plan::Schedule plain{.fuse = plan::Fuse::None, .tiling = plan::Tiling::None};
        if (device.gpu() != nullptr) plain.memory = plan::GpuMemory::Readonly;
        if (has_any(add(plain, {}))) internal_error("the plan for all sizes needs a guard");
    }

    const double seconds = variants.back().planned->plan.report.predicted_seconds;
    const auto gains = [&](const Variant& variant) {
        return variant.planned->plan.report.predicted_seconds < (1 - least_gain) * seconds;
    };
    // The model does not count what 32-bit addresses save.
    if (variants.size() == 3 && !taken.widths && !gains(variants[1])) variants.erase(variants.begin() + 1);
    if (variants.size() == 2 && variants[0].source.text == variants[1].source.text && !gains(variants[0]))
        variants.erase(variants.begin());
    return variants;
}

std::optional<NamedArrays> admit(const Variant& variant, NamedArrays arguments) {
    const ir::Kernel& kernel = variant.kernel();
    for (const ir::Let& let : variant.derived)
        arguments[kernel[let.var].name] = Array::of(ir::known_value(kernel, arguments, let.value).value());
    if (ir::known_value(kernel, arguments, variant.condition).value().bits == 0) return std::nullopt;
    return arguments;
}

}  // namespace tegula::driver
