#pragma once

#include "prepare/symbolic_intervals.h"

namespace tegula::prepare {

/// A bool expression of the scalar inputs that holds only if all the claims do. It leaves out those that others imply.
ir::ExprId guard_of(ir::Kernel& kernel, Formulas formulas, const Claims& claims);

}  // namespace tegula::prepare
