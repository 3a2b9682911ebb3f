#pragma once

// A plan's facts in the words that the table and the page of `explain` share.

#include "plan/report.h"

namespace tegula::report {

/// Three digits and a unit, such as "12.5 ms".
std::string format_seconds(double seconds);

/// Such as "64x512", or "-" for none.
std::string format_extents(const std::vector<std::int64_t>& values);

/// Such as "blur + edges". Of many, only the first few and the last.
std::string stage_list(const std::vector<std::string>& stages);

/// How a GPU's threads share the cells of a map or a filter, or "-".
std::string variant_of(const plan::GpuReport& gpu);

/// Such as "1 kernel" or "3 kernels".
std::string counted(std::int64_t count, const std::string& noun);

}  // namespace tegula::report
