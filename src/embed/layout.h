#pragma once

// Arrays of any layout and type, to and from the row-major ones that kernels take.

#include "embed/arguments.h"

namespace tegula::embed {

View view_of(const Array& array);

/// As they are stored.
std::int64_t element_bytes(const View& view);
bool is_contiguous(const View& view);
/// Whether a kernel could take it as it is for an array of `type`, on the view's own device.
bool is_plain(const View& view, Type type);

/// The bytes that hold its elements: from `first`, which is 0 or less, to `end`, both counted from `data`.
struct Extent {
    std::int64_t first = 0;
    std::int64_t end = 0;
};
Extent extent_of(const View& view);

/// Fills a row-major array of `type` from a view on the host. An Error names `parameter` if a value does not fit.
void convert(const View& from, Type type, void* to, const std::string& parameter);

/// Fills a view on the host from a row-major array of its type and shape.
void scatter(const void* from, const View& to);

}  // namespace tegula::embed
