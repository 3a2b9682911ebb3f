#pragma once

// A CPU's loops over cells that each do much work, such as the elements of a map.

#include "lower/loops.h"

namespace tegula::lower {

/// Marks the arrays that the stage's cells set whole before they read them, so that they are not cleared first.
void skip_clearing(KernelWriter& out, const prepare::Stage& stage);

/// Runs a row of long cells whose accesses all have constant strides, and says whether they are such. One masked loop
/// takes the whole row, so the body is compiled once. Arrays beyond the caches are prefetched, and streamed out.
bool map_row(KernelWriter& out, Extent row, int lanes, const RowBody& body);

}  // namespace tegula::lower
