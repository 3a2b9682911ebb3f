#pragma once

#include "emit/emit.h"
#include "report/markup.h"

namespace tegula::report {

/// Generated source in colour: the support code folded away, and then the kernels.
Html code_listing(const emit::Source& source);

}  // namespace tegula::report
