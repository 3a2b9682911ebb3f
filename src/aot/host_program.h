#pragma once

// The host program as C++ over runtime/call.h. driver/executor.cpp defines its meaning.

#include "aot/kernels.h"

namespace tegula::aot {

struct HostProgram {
    /// A function for each variant, and `dispatch`, which has the interface's arguments.
    std::string text;
    std::size_t most_buffers = 1;
    std::size_t most_scalars = 0;
};

/// The test of a requirement that fixes a value, such as a step or a median's count, rather than compares two extents.
ir::ExprId fixing_test(const ir::Kernel& kernel, const ir::Requirement& requirement);

/// The interface gains the messages of the checks. `kernel` is the checked one that the variants were planned from.
HostProgram print_host(Interface& interface, const ir::Kernel& kernel, const std::vector<driver::Variant>& variants,
                       const Kernels& kernels);

}  // namespace tegula::aot
