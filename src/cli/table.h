#pragma once

#include <string>
#include <vector>

#include "report/words.h"

namespace tegula::cli {

using Row = std::vector<std::string>;

/// Indented lines, with their columns aligned.
std::string format_table(const std::vector<Row>& rows);

using report::format_seconds;

}  // namespace tegula::cli
