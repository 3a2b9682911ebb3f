#pragma once

#include "ir/ir.h"

namespace tegula::ir {

/// An Error that remembers where it came from.
struct Failure : Error {
    Failure(const Error& error, SiteId site, int axis, std::int64_t index, std::int64_t extent)
        : Error(error), site(site), axis(axis), index(index), extent(extent) {}

    SiteId site;
    int axis = 0;
    std::int64_t index = 0;
    std::int64_t extent = 0;
};

/// The error of a call that failed at `site`, worded alike on every target. For an access, the subscript `index` lay
/// outside the `extent` cells of the variable's `axis`.
Failure failure(const Kernel& kernel, SiteId site, int axis = 0, std::int64_t index = 0, std::int64_t extent = 0);

}  // namespace tegula::ir
