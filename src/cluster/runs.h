#pragma once

// Where the cells of a region lie in the whole array, in row-major order.

#include "ranks/cells.h"

namespace tegula::cluster {

/// The flat index in the array of the region's cell with that flat index.
std::int64_t index_in_whole(const Shape& whole, const ranks::Region& region, std::int64_t index);

/// Goes through a region in runs of consecutive flat indices.
class Runs {
public:
    Runs(const Shape& whole, const ranks::Region& region);

    /// Empty at the end.
    ranks::Span next();

private:
    Shape outer_shape_;  ///< Of the axes before the last one that the region does not cover.
    ranks::Region outer_region_;
    std::int64_t rows_ = 0;  ///< The region's cells on those axes.
    std::int64_t row_length_ = 1;
    std::vector<ranks::Span> spans_;  ///< Within each row.
    std::int64_t row_ = 0;
    std::size_t span_ = 0;
};

}  // namespace tegula::cluster
