#pragma once

#include "arrays.h"

namespace tegula::python {

/// What `_core.Entry` holds.
struct Entry {
    std::shared_ptr<const embed::Kernel> kernel;
};

/// Adds the class `Ranks`.
void define_ranks(nb::module_& module);

}  // namespace tegula::python
