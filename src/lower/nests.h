#pragma once

#include "lower/kernel_writer.h"

namespace tegula::lower {

/// The stage's body with each of its nests in the blocks of vectors that the plan gives it.
ir::Block with_vectors_within(KernelWriter& out, const prepare::Stage& stage);

}  // namespace tegula::lower
