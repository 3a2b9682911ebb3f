#pragma once

// Runs of elements from one type to another.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "io/request.h"

namespace tegula::io {

/// `size` elements of `type`, aligned for it.
struct Elements {
    Type type;
    const std::byte* data;
    std::int64_t size;
};

/// Up to `most` elements of an array, from the flat index `first`.
Elements elements_of(const Array& array, std::int64_t first, std::int64_t most);

/// How many elements to convert at a time, so that no second copy of an array is ever held.
constexpr std::int64_t block_elements = 1 << 16;

/// Converts without changing any value, except that floats are rounded. Stops at the first element that `type` cannot
/// hold, and gives its index.
std::optional<std::int64_t> convert_exactly(Elements from, Type type, std::byte* to);

/// Converts to the nearest value of `type`, halves to even, and counts those that were out of its range. A NaN is
/// such a value for an integer, and gives 0. A complex goes only to a complex.
std::int64_t convert_to_nearest(Elements from, Type type, std::byte* to);

/// What the stored values of a scan stand for.
struct Rescale {
    double slope = 1;
    double intercept = 0;

    bool changes() const { return slope != 1 || intercept != 0; }
    /// Gives F64 or C128 elements, which `values` holds.
    Elements apply(Elements from, std::vector<double>& values) const;
};

/// Warns, unless there are none, of the values that `convert_to_nearest` clipped on their way to a file.
void warn_of_clipping(std::int64_t clipped, const Array& array, Type type, const std::string& file,
                      const Notices& notices);

/// One element as text that reads back exactly. A complex is such as "1.5-2j".
std::string format_element(Elements elements, std::int64_t index);

/// Such as "[2, 0]".
std::string format_position(const Shape& shape, std::int64_t flat_index);

/// Such as "300 does not fit 'a', whose type u8 holds whole numbers from 0 to 255".
std::string does_not_fit(const std::string& value, const Request& request);

struct Summary {
    double lowest = 0;  ///< These are of the finite values; NaN if there are none.
    double highest = 0;
    double mean = 0;
    std::int64_t not_finite = 0;
};

/// Of a complex array, it is the magnitudes that are summarised.
Summary summarise(const Array& array);
/// That of two arrays together, given their sizes.
Summary combine(const Summary& a, std::int64_t a_size, const Summary& b, std::int64_t b_size);

}  // namespace tegula::io
