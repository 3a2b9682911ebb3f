#pragma once

// Arrays as runs of entries along their first axis.

#include <vector>

#include "support/array.h"

namespace tegula::stream {

/// Zeros, in so many entries like those of `outline`.
Array with_entries(Array outline, std::int64_t count);

/// It shares the array's memory.
Array slice(Array array, std::int64_t first, std::int64_t end);

/// The two may overlap.
void copy_entries(const Array& to, std::int64_t first, const Array& from);

/// One or more pieces, end to end.
Array joined(const std::vector<Array>& pieces);

}  // namespace tegula::stream
