#include "driver/any_size.h"

#include "ir/builder.h"

namespace tegula::driver {

std::vector<Variant> plan_for_any_size(const ir::Call& call, Target target, const device::Device& device,
                                       const plan::Schedule& pins) {
    std::vector<Variant> variants(1);
    Variant& variant = variants.front();
    variant.planned = std::make_unique<Planned>(call, device, pins);
    variant.source = variant.planned->print(target);
    ir::Builder build(variant.planned->program->call.kernel);
    variant.condition = build.boolean(true);
    for (const ir::VarId input : call.kernel.inputs) {
        const ir::Var& var = call.kernel[input];
        if (!var.shape.empty() || !is_integer(var.type)) continue;
        const Scalar value = variant.specialised[var.name] = call.arguments.at(var.name).at(0);
        variant.condition = build.binary(ir::Op::And, variant.condition,
                                         build.binary(ir::Op::Eq, build.read(input), build.constant(value)));
    }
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
