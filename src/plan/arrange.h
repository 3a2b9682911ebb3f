#pragma once

#include "plan/search.h"

namespace tegula::plan {

/// Copies the steps that a cover runs into the plan, in their new order, and moves its kernels there too.
void arrange(const prepare::Program& program, Cover cover, Plan& plan);

}  // namespace tegula::plan
