#pragma once

// Code that is printed once, and must then serve other sizes and integer parameters than those that steered its plan.

#include <map>

#include "driver/planned.h"

namespace tegula::driver {

/// One way to run a kernel. Its expressions and variables belong to `kernel()`.
struct Variant {
    std::unique_ptr<Planned> planned;  ///< Already lowered.
    emit::Source source;
    /// Scalar inputs that the caller does not give: the host works each out, in order, from the ones before.
    std::vector<ir::Let> derived;
    /// A bool over the scalar inputs, the derived ones included. The variant is right for every call where it holds.
    ir::ExprId condition;
    /// The inputs that are constants in its code. The condition tests them.
    std::map<std::string, Scalar> specialised;

    const ir::Kernel& kernel() const { return planned->program->call.kernel; }
};

/// No size may be greater than this, or negative. The conditions do not test that.
using prepare::largest_size;

/// Variants to try in order, of which the first is the tuned one. The last fails its condition only where a window or
/// a matrix order differs from the call's. The call's arrays need no data.
///
/// Whoever runs one must first check the kernel's requirements, and must pass readable memory of at least one element
/// for an array that has none.
std::vector<Variant> plan_for_any_size(const ir::Call& call, Target target, const device::Device& device,
                                       const plan::Schedule& pins);

/// The arguments with the variant's derived inputs, if its condition holds for them.
std::optional<NamedArrays> admit(const Variant& variant, NamedArrays arguments);

}  // namespace tegula::driver
