#include "embed/layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>

#include "io/convert.h"
#include "support/error.h"

namespace tegula::embed {
namespace {

using Encoding = View::Encoding;

/// A transposition goes in squares of this side, whose lines stay in the first cache.
constexpr std::int64_t square_side = 32;

Shape row_major_strides(const Shape& shape, std::int64_t stride) {
    Shape strides(shape.size());
    for (std::size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) strides[axis] = stride;
    return strides;
}

Shape strides_of(const View& view) {
    return view.strides.empty() ? row_major_strides(view.shape, element_bytes(view)) : view.strides;
}

/// One axis of a copy.
struct Walk {
    std::int64_t length = 1;
    std::int64_t to = 0;
    std::int64_t from = 0;
};

template <std::int64_t bytes>
void copy_plane(std::byte* to, const std::byte* from, Walk rows, Walk columns) {
    if (columns.to == bytes && columns.from == bytes) {
        for (std::int64_t y = 0; y < rows.length; ++y)
            std::memcpy(to + y * rows.to, from + y * rows.from, columns.length * bytes);
        return;
    }
    const bool transposes =
        std::abs(rows.to) + std::abs(rows.from) <= 2 * (std::abs(columns.to) + std::abs(columns.from));
    const std::int64_t side = transposes || columns.length < square_side ? square_side : columns.length;
    for (std::int64_t top = 0; top < rows.length; top += side) {
        for (std::int64_t left = 0; left < columns.length; left += side) {
            const std::int64_t right = std::min(left + side, columns.length);
            for (std::int64_t y = top; y < std::min(top + side, rows.length); ++y) {
                for (std::int64_t x = left; x < right; ++x)
                    std::memcpy(to + y * rows.to + x * columns.to, from + y * rows.from + x * columns.from, bytes);
            }
        }
    }
}

void copy_walks(std::byte* to, const std::byte* from, std::span<const Walk> walks, std::int64_t bytes) {
    if (walks.size() > 2) {
        for (std::int64_t i = 0; i < walks[0].length; ++i)
            copy_walks(to + i * walks[0].to, from + i * walks[0].from, walks.subspan(1), bytes);
        return;
    }
    const auto copy = bytes == 1   ? copy_plane<1>
                      : bytes == 2 ? copy_plane<2>
                      : bytes == 4 ? copy_plane<4>
                      : bytes == 8 ? copy_plane<8>
                                   : copy_plane<16>;
    copy(to, from, walks[0], walks[1]);
}

void copy_strided(void* to, const Shape& to_strides, const void* from, const Shape& from_strides, const Shape& shape,
                  std::int64_t bytes) {
    if (std::ranges::count(shape, 0) > 0) return;
    std::vector<Walk> walks(2);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] > 1) walks.push_back({shape[axis], to_strides[axis], from_strides[axis]});
    }
    // Beside the last axis goes the one with the shortest step, which in Fortran's order is the first.
    const auto step = [](const Walk& walk) {
        return walk.length == 1 ? INT64_MAX : std::min(std::abs(walk.to), std::abs(walk.from));
    };
    const auto closest = std::ranges::min_element(walks.begin(), walks.end() - 1, {}, step);
    std::rotate(closest, closest + 1, walks.end() - 1);
    copy_walks(static_cast<std::byte*>(to), static_cast<const std::byte*>(from), walks, bytes);
}

float from_half(std::uint16_t bits) {
    const int exponent = bits >> 10 & 0x1F;
    const int fraction = bits & 0x3FF;
    const float magnitude = exponent == 0x1F ? (fraction == 0 ? INFINITY : NAN)
                            : exponent == 0  ? static_cast<float>(fraction) * 0x1p-24F
                                             : std::bit_cast<float>((exponent + 112) << 23 | fraction << 13);
    return bits >> 15 != 0 ? -magnitude : magnitude;
}

/// Fills a row-major array of the view's own type.
void decode(const View& view, std::byte* to) {
    const std::int64_t count = checked_bytes(Type::U8, view.shape, "an argument");
    const std::int64_t bytes = element_bytes(view);
    copy_strided(to, row_major_strides(view.shape, bytes), view.data, strides_of(view), view.shape, bytes);
    if (view.encoding == Encoding::Swapped || view.encoding == Encoding::SwappedHalf) {
        const std::int64_t part = is_complex(view.type) ? bytes / 2 : bytes;
        for (std::int64_t at = 0; at < count * bytes; at += part) std::reverse(to + at, to + at + part);
    }
    if (bytes == byte_size(view.type)) return;
    for (std::int64_t i = count; i-- > 0;) {
        std::uint16_t bits = 0;
        std::memcpy(&bits, to + i * bytes, sizeof bits);
        const float value =
            view.encoding == Encoding::Brain ? std::bit_cast<float>(std::uint32_t{bits} << 16) : from_half(bits);
        std::memcpy(to + i * sizeof value, &value, sizeof value);
    }
}

template <class To, class From>
void cast_all(const void* from, void* to, std::int64_t count) {
    std::transform(static_cast<const From*>(from), static_cast<const From*>(from) + count, static_cast<To*>(to),
                   [](From value) { return static_cast<To>(value); });
}

/// The usual conversions to a float, which cannot fail. False if this is none of them.
template <class To>
bool cast_to(Type type, const void* from, void* to, std::int64_t count) {
    switch (type) {
        case Type::U8: cast_all<To, std::uint8_t>(from, to, count); return true;
        case Type::I16: cast_all<To, std::int16_t>(from, to, count); return true;
        case Type::U16: cast_all<To, std::uint16_t>(from, to, count); return true;
        case Type::F32: cast_all<To, float>(from, to, count); return true;
        case Type::F64: cast_all<To, double>(from, to, count); return true;
        default: return false;
    }
}

}  // namespace

View view_of(const Array& array) { return {array.type, array.shape, array.data.get()}; }

std::int64_t element_bytes(const View& view) {
    return view.encoding == Encoding::Native || view.encoding == Encoding::Swapped ? byte_size(view.type) : 2;
}

bool is_contiguous(const View& view) {
    if (view.strides.empty() || std::ranges::count(view.shape, 0) > 0) return true;
    std::int64_t stride = element_bytes(view);
    for (std::size_t axis = view.shape.size(); axis-- > 0; stride *= view.shape[axis]) {
        if (view.shape[axis] > 1 && view.strides[axis] != stride) return false;
    }
    return true;
}

bool is_plain(const View& view, Type type) {
    return view.type == type && view.encoding == Encoding::Native && is_contiguous(view) &&
           reinterpret_cast<std::uintptr_t>(view.data) % byte_size(part_type(type)) == 0;
}

Extent extent_of(const View& view) {
    if (std::ranges::count(view.shape, 0) > 0) return {};
    Extent extent{0, element_bytes(view)};
    const Shape strides = strides_of(view);
    for (std::size_t axis = 0; axis < strides.size(); ++axis)
        (strides[axis] < 0 ? extent.first : extent.end) += strides[axis] * (view.shape[axis] - 1);
    return extent;
}

void convert(const View& from, Type type, void* to, const std::string& parameter) {
    auto* bytes = static_cast<std::byte*>(to);
    if (from.type == type) return decode(from, bytes);
    Array source{from.type, from.shape, {static_cast<std::byte*>(from.data), [](std::byte*) {}}};
    if (!is_plain(from, from.type)) {
        source = Array::zeros(from.type, from.shape, fmt::format("a copy of '{}'", parameter));
        decode(from, source.data.get());
    }
    if (is_complex(type) == is_complex(from.type) && is_float(part_type(type))) {
        const auto cast = part_type(type) == Type::F32 ? cast_to<float> : cast_to<double>;
        if (cast(part_type(from.type), source.data.get(), to, source.size() * (is_complex(type) ? 2 : 1))) return;
    }
    for (std::int64_t first = 0; first < source.size(); first += io::block_elements) {
        const io::Elements block = io::elements_of(source, first, io::block_elements);
        const auto misfit = io::convert_exactly(block, type, bytes + first * byte_size(type));
        if (!misfit) continue;
        const std::string position =
            from.shape.empty() ? "" : " at " + io::format_position(from.shape, first + *misfit);
        throw Error(io::does_not_fit(io::format_element(block, *misfit) + position, {parameter, type}));
    }
}

void scatter(const void* from, const View& to) {
    const std::int64_t bytes = byte_size(to.type);
    copy_strided(to.data, strides_of(to), from, row_major_strides(to.shape, bytes), to.shape, bytes);
}

}  // namespace tegula::embed
