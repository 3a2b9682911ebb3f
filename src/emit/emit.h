#pragma once

#include <set>
#include <string>
#include <vector>

#include "lower/lowered.h"

namespace tegula::emit {

enum class Dialect : std::uint8_t { Cpp, Cuda, OpenCl };

/// One self-contained file, for runtime::Backend::load.
struct Source {
    std::string text;
    std::vector<std::string> entries;  ///< The names of its functions.
    std::vector<int> entry_of_kernel;  ///< Kernels that print alike share one.
};

/// The name in CUDA source of a lower::ConstantPlace.
std::string constant_name(int number);

/// Prints lowered kernels. On a GPU each takes one more scalar, the task of its first block.
/// The text depends on nothing else: not on the locale, and not on any file's name.
Source emit(ir::Kernel& kernel, const std::vector<lower::DeviceKernel>& kernels, Dialect dialect);

// The parts of such a file, for one that is put together in another way.

/// What stands before a kernel's name, after its linkage.
std::string function_head(const lower::DeviceKernel& device, Dialect dialect);

/// A kernel's text from its parameter list on. C++ leaves signed scalars to wrap by -fwrapv, except for the `wrapped`
/// types.
std::string function_text(ir::Kernel& kernel, const lower::DeviceKernel& device, Dialect dialect,
                          const std::set<Type>& wrapped = {});

/// The support code for `functions`, which is the text of the kernels.
std::string prelude(const std::vector<lower::DeviceKernel>& kernels, const std::string& functions, Dialect dialect);

constexpr const char* cuda_scratch = "\nextern __shared__ __align__(16) unsigned char scratch[];\n";

/// The declarations of CUDA's constant memory.
std::string constant_arrays(const ir::Kernel& kernel, const std::vector<lower::DeviceKernel>& kernels);

}  // namespace tegula::emit
