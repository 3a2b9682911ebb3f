#include "io/convert.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>
#include <vector>

namespace tegula::io {
namespace {

/// Calls `use` with a value of the C++ type of an element, or of a complex's part.
template <class Use>
auto with_part_type(Type type, Use use) {
    switch (part_type(type)) {
        case Type::Bool: return use(bool{});
        case Type::I8: return use(std::int8_t{});
        case Type::I16: return use(std::int16_t{});
        case Type::I32: return use(std::int32_t{});
        case Type::I64: return use(std::int64_t{});
        case Type::U8: return use(std::uint8_t{});
        case Type::U16: return use(std::uint16_t{});
        case Type::U32: return use(std::uint32_t{});
        case Type::U64: return use(std::uint64_t{});
        case Type::F32: return use(float{});
        default: return use(double{});
    }
}

/// The widest type of the same kind, which holds every value exactly.
template <class T>
using Wide = std::conditional_t<std::is_floating_point_v<T>, double,
                                std::conditional_t<std::is_same_v<T, std::uint64_t>, std::uint64_t, std::int64_t>>;

template <class To, class From>
bool in_range(From value) {
    using Limits = std::numeric_limits<To>;
    if constexpr (std::is_floating_point_v<To>) {
        return true;
    } else if constexpr (std::is_floating_point_v<From>) {
        // One past the highest value is a power of two, and so exact as a double even where the value itself is not.
        return value >= static_cast<double>(Limits::lowest()) && value < static_cast<double>(Limits::max()) + 1;
    } else {
        return std::cmp_greater_equal(value, Wide<To>{Limits::lowest()}) &&
               std::cmp_less_equal(value, Wide<To>{Limits::max()});
    }
}

/// Converts to the nearest value. `changed` hears the index of each that was clipped or, if `exact`, rounded to an
/// integer, and says whether to go on.
template <class To, class From, class Changed>
void narrow(const std::vector<From>& from, To* to, bool exact, Changed changed) {
    for (std::size_t i = 0; i < from.size(); ++i) {
        From value = from[i];
        if constexpr (std::is_floating_point_v<From> && !std::is_floating_point_v<To>) value = std::rint(value);
        const bool fits = in_range<To>(value);
        to[i] = fits         ? static_cast<To>(value)
                : value > 0  ? std::numeric_limits<To>::max()
                : value <= 0 ? std::numeric_limits<To>::lowest()
                             : To{};
        if ((!fits || (!std::is_floating_point_v<To> && exact && value != from[i])) && !changed(i)) return;
    }
}

/// The parts of `from`, widened. Imaginary parts are dropped or added as `type` needs.
template <class From>
std::vector<Wide<From>> widen(Elements from, Type type) {
    const auto* parts = reinterpret_cast<const From*>(from.data);
    const int in = is_complex(from.type) ? 2 : 1;
    const int out = is_complex(type) ? 2 : 1;
    if (in == out) return {parts, parts + from.size * in};
    std::vector<Wide<From>> wide(from.size * out);
    for (std::int64_t i = 0; i < from.size; ++i) wide[i * out] = Wide<From>{parts[i * in]};
    return wide;
}

/// Going through three wide types takes a quarter of the code that every pair of types would.
template <class Changed>
void convert(Elements from, Type type, std::byte* to, bool exact, Changed changed) {
    with_part_type(from.type, [&]<class From>(From) {
        const auto wide = widen<From>(from, type);
        with_part_type(type, [&]<class To>(To) { narrow(wide, reinterpret_cast<To*>(to), exact, changed); });
    });
}

Scalar part_at(Elements elements, std::int64_t index) {
    const Type type = part_type(elements.type);
    return Scalar::load(type, elements.data + index * byte_size(type));
}

}  // namespace

Elements elements_of(const Array& array, std::int64_t first, std::int64_t most) {
    return {array.type, array.data.get() + first * byte_size(array.type), std::min(most, array.size() - first)};
}

std::optional<std::int64_t> convert_exactly(Elements from, Type type, std::byte* to) {
    if (is_complex(from.type) && !is_complex(type)) {
        for (std::int64_t i = 0; i < from.size; ++i) {
            if (part_at(from, 2 * i + 1).as_double() != 0) return i;
        }
    }
    std::optional<std::int64_t> misfit;
    convert(from, type, to, true, [&](std::int64_t index) {
        misfit = index;
        return false;
    });
    return misfit;
}

std::int64_t convert_to_nearest(Elements from, Type type, std::byte* to) {
    std::int64_t clipped = 0;
    convert(from, type, to, false, [&](std::int64_t) { return ++clipped > 0; });
    return clipped;
}

Elements Rescale::apply(Elements from, std::vector<double>& values) const {
    const Type type = is_complex(from.type) ? Type::C128 : Type::F64;
    values.resize(from.size * (is_complex(type) ? 2 : 1));
    auto* bytes = reinterpret_cast<std::byte*>(values.data());
    convert_to_nearest(from, type, bytes);
    for (double& value : values) value = value * slope + intercept;
    return {type, bytes, from.size};
}

void warn_of_clipping(std::int64_t clipped, const Array& array, Type type, const std::string& file,
                      const Notices& notices) {
    if (clipped == 0) return;
    notices.warn(fmt::format("{} of {} values were clipped to {}..{} in {}", clipped, array.size(),
                             Scalar::lowest(type).as_int(), Scalar::highest(type).bits, file));
}

std::string format_element(Elements elements, std::int64_t index) {
    if (!is_complex(elements.type)) return to_string(part_at(elements, index));
    const std::string imaginary = to_string(part_at(elements, 2 * index + 1));
    return to_string(part_at(elements, 2 * index)) + (imaginary.starts_with('-') ? "" : "+") + imaginary + "j";
}

std::string format_position(const Shape& shape, std::int64_t flat_index) {
    Shape position(shape.size());
    for (std::size_t axis = shape.size(); axis-- > 1; flat_index /= shape[axis]) {
        position[axis] = flat_index % shape[axis];
    }
    if (!shape.empty()) position[0] = flat_index;
    return fmt::format("[{}]", fmt::join(position, ", "));
}

std::string does_not_fit(const std::string& value, const Request& request) {
    const Type type = request.type;
    const std::string holds = type == Type::Bool ? "only 0 and 1"
                              : is_integer(type)
                                  ? fmt::format("whole numbers from {} to {}", to_string(Scalar::lowest(type)),
                                                to_string(Scalar::highest(type)))
                                  : "no imaginary part";
    return fmt::format("{} does not fit '{}', whose type {} holds {}", value, request.name, type_name(type), holds);
}

Summary combine(const Summary& a, std::int64_t a_size, const Summary& b, std::int64_t b_size) {
    const auto a_count = static_cast<double>(a_size - a.not_finite);
    const auto b_count = static_cast<double>(b_size - b.not_finite);
    Summary both = a_count > 0 ? a : b;
    both.not_finite = a.not_finite + b.not_finite;
    if (a_count == 0 || b_count == 0) return both;
    const double share = b_count / (a_count + b_count);
    return {std::min(a.lowest, b.lowest), std::max(a.highest, b.highest), a.mean * (1 - share) + b.mean * share,
            both.not_finite};
}

Summary summarise(const Array& array) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    const std::int64_t size = array.size();
    const bool complex = is_complex(array.type);
    // Each value is scaled before it is added, so that the sum cannot overflow; a power of two rounds nothing.
    const double scale = std::ldexp(1.0, -static_cast<int>(std::bit_width(static_cast<std::uint64_t>(size))));
    Summary summary{infinity, -infinity, 0, 0};
    std::vector<double> parts(2 * std::min(size, block_elements));
    for (std::int64_t first = 0; first < size; first += block_elements) {
        const Elements block = elements_of(array, first, block_elements);
        convert_to_nearest(block, complex ? Type::C128 : Type::F64, reinterpret_cast<std::byte*>(parts.data()));
        double sum = 0;
        for (std::int64_t i = 0; i < block.size; ++i) {
            const double value = complex ? std::hypot(parts[2 * i], parts[2 * i + 1]) : parts[i];
            if (!std::isfinite(value)) {
                ++summary.not_finite;
                continue;
            }
            summary.lowest = std::min(summary.lowest, value);
            summary.highest = std::max(summary.highest, value);
            sum += value * scale;
        }
        summary.mean += sum;
    }
    if (summary.not_finite == size) return {NAN, NAN, NAN, size};
    summary.mean /= static_cast<double>(size - summary.not_finite) * scale;
    return summary;
}

}  // namespace tegula::io
