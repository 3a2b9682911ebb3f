#pragma once

#include <nanobind/nanobind.h>

#include <functional>

#include "embed/embed.h"

namespace tegula::python {

/// Runs `work` with the GIL released. Its Extras poll for signals, whose handlers may end it with their exception, and
/// its warnings become Python's.
void without_gil(const std::function<void(embed::Extras&)>& work);

}  // namespace tegula::python
