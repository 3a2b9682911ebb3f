#pragma once

#include "streamit/ast.h"

namespace tegula::streamit {

/// Adds what the file declares to `source`. Throws a Diagnostic.
void parse(const std::shared_ptr<const SourceFile>& file, Source& source);

}  // namespace tegula::streamit
