#pragma once

// The device's side of a generated file: the kernels of all variants, and the support code that they use.

#include "aot/interface.h"
#include "driver/any_size.h"

namespace tegula::aot {

struct Kernels {
    /// What stands in the source file's namespace. For OpenCL it includes `opencl`.
    std::string text;
    std::string globals;  ///< What must stand outside that namespace.
    std::string opencl;
    /// For each variant, the name in `namespace kernels` of each lowered kernel that is launched.
    std::vector<Words> entries;
    std::map<int, std::string> messages;  ///< Of the checks that can fail, by status.
    bool needs_instructions = false;      ///< The text defines `has_instructions`.
    std::string instructions;             ///< Their names, on x86-64.
};

/// Whether a launch only hands memory over.
bool is_idle(const ir::Kernel& kernel, const lower::Launch& launch);

/// The host of a generated file waits for each condition, so the variants' kernels lose their stop word. Only the
/// first variant keeps CUDA's constant memory, of which a file has too little for all.
Kernels print_kernels(const Interface& interface, const ir::Kernel& checked, std::vector<driver::Variant>& variants);

}  // namespace tegula::aot
