#include "io/binary.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "io/pieces.h"

namespace tegula::io {
namespace {

bool is_endless(const Encoding& encoding) { return !encoding.shape.empty() && encoding.shape[0] == unknown_length; }

[[noreturn]] void refuse_truncated(const Input& input, const Encoding& encoding, std::int64_t held) {
    input.fail(fmt::format("it is truncated: {} bytes of data are too few for [{}] elements of {} bytes", held,
                           fmt::join(encoding.shape, ", "), stored_size(encoding)));
}

/// Nothing if no file could be that long.
std::optional<std::int64_t> stored_bytes(const Encoding& encoding) {
    if (std::ranges::count(encoding.shape, 0) > 0 || is_endless(encoding)) return 0;
    std::int64_t bytes = stored_size(encoding);
    for (const std::int64_t extent : encoding.shape) {
        if (__builtin_mul_overflow(bytes, extent, &bytes)) return std::nullopt;
    }
    return bytes;
}

/// Turns stored elements into this machine's, in place.
void decode(const Encoding& encoding, std::byte* data, std::int64_t count) {
    if (encoding.big_endian) {
        const int width = stored_size(encoding) / (is_complex(encoding.type) ? 2 : 1);
        for (std::byte* part = data; part < data + count * stored_size(encoding); part += width) {
            std::reverse(part, part + width);
        }
    }
    if (encoding.type == Type::Bool) {
        std::transform(data, data + count, data, [](std::byte flag) { return std::min(flag, std::byte{1}); });
    }
    for (std::int64_t i = encoding.half ? count : 0; i-- > 0;) {
        std::uint16_t bits = 0;
        std::memcpy(&bits, data + 2 * i, sizeof bits);
        const float value = from_half(bits);
        std::memcpy(data + 4 * i, &value, sizeof value);
    }
}

/// Walks a row-major array in column-major order.
class ColumnWalk {
public:
    explicit ColumnWalk(const Shape& shape) : shape_(shape), position_(shape.size()), strides_(shape.size(), 1) {
        for (std::size_t axis = shape.size(); axis-- > 1;) strides_[axis - 1] = strides_[axis] * shape[axis];
    }

    /// The flat index of the next element.
    std::int64_t next() {
        const std::int64_t current = index_;
        for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
            index_ += strides_[axis];
            if (++position_[axis] < shape_[axis]) break;
            index_ -= strides_[axis] * shape_[axis];
            position_[axis] = 0;
        }
        return current;
    }

private:
    Shape shape_;
    Shape position_;
    Shape strides_;
    std::int64_t index_ = 0;
};

/// A Filler. In column-major order it takes the whole array at once.
std::int64_t fill(std::byte* to, std::int64_t start, std::int64_t size, Input& input, const Encoding& encoding,
                  const Request& request, const std::function<std::string(std::int64_t)>& position_of) {
    const int width = byte_size(request.type);
    const bool converts = encoding.type != request.type || encoding.rescale.changes();
    std::vector<double> rescaled;
    std::vector<std::byte> unconverted(converts ? std::min(size, block_elements) * byte_size(encoding.type) : 0);
    std::vector<std::byte> unordered(encoding.column_major ? std::min(size, block_elements) * width : 0);
    ColumnWalk walk(encoding.shape);
    for (std::int64_t first = 0; first < size; first += block_elements) {
        const std::int64_t wanted = std::min(block_elements, size - first);
        std::byte* converted = encoding.column_major ? unordered.data() : to + first * width;
        std::byte* stored = converts ? unconverted.data() : converted;
        const std::int64_t got = input.read(stored, wanted * stored_size(encoding));
        const std::int64_t count = got / stored_size(encoding);
        if (count < wanted && is_endless(encoding)) {
            report_leftover(input, got % stored_size(encoding), "byte", "sample", request);
        } else if (count < wanted && !input.was_stopped()) {
            refuse_truncated(input, encoding, (start + first) * stored_size(encoding) + got);
        }
        decode(encoding, stored, count);

        Elements block{encoding.type, stored, count};
        if (encoding.rescale.changes()) block = encoding.rescale.apply(block, rescaled);
        if (const auto misfit = converts ? convert_exactly(block, request.type, converted) : std::nullopt) {
            std::int64_t index = start + first + *misfit;
            for (std::int64_t i = 0; encoding.column_major && i <= *misfit; ++i) index = walk.next();
            const std::string where = encoding.shape.empty() ? "" : " at " + position_of(index);
            input.fail(does_not_fit(format_element(block, *misfit) + where, request));
        }
        for (std::int64_t i = 0; encoding.column_major && i < count; ++i) {
            std::memcpy(to + walk.next() * width, converted + i * width, width);
        }
        if (count < wanted) return first + count;
    }
    return size;
}

}  // namespace

int stored_size(const Encoding& encoding) { return encoding.half ? 2 : byte_size(encoding.type); }

void read_some_elements(Input& input, const StoredArray& stored, const Array& part,
                        const std::function<std::int64_t(std::int64_t)>& index_in_whole) {
    Encoding encoding = stored.encoding;
    encoding.shape = part.shape;
    fill(part.data.get(), 0, part.size(), input, encoding, {stored.name, stored.type},
         [&](std::int64_t index) { return format_position(stored.encoding.shape, index_in_whole(index)); });
}

float from_half(unsigned bits) {
    const auto exponent = static_cast<int>((bits >> 10) & 31);
    const auto fraction = static_cast<float>(bits & 1023);
    const float magnitude = exponent == 31  ? (fraction == 0 ? INFINITY : NAN)
                            : exponent == 0 ? std::ldexp(fraction, -24)
                                            : std::ldexp(fraction + 1024, exponent - 25);
    return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

Array read_elements(Input& input, const Encoding& encoding, Layout layout, const Request& request) {
    const std::optional<std::int64_t> bytes = stored_bytes(encoding);
    if (!bytes || *bytes > input.remaining().value_or(*bytes)) {
        refuse_truncated(input, encoding, input.remaining().value_or(0));
    }
    const Shape shape = fit_shape(encoding.shape, layout, request, input.name());
    if (request.leave && !input.file().empty()) {
        StoredArray stored{input.file(), input.position(), encoding, request.name, request.type};
        stored.encoding.shape = shape;
        stored.encoding.column_major = encoding.column_major && encoding.shape.size() > 1;
        request.leave(stored);
        return {request.type, shape};
    }
    const auto position_of = [&](std::int64_t index) { return format_position(encoding.shape, index); };
    Request ordered = request;
    if (encoding.column_major) ordered.pieces = nullptr;
    return read_in_order(
        input, shape, ordered,
        [&](std::byte* to, std::int64_t first, std::int64_t count) {
            return fill(to, first, count, input, encoding, request, position_of);
        },
        [&](std::int64_t elements) { refuse_truncated(input, encoding, elements * stored_size(encoding)); });
}

}  // namespace tegula::io
