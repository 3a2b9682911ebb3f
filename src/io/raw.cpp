// Files with no header: plain elements, and the samples of sound cards and radios.

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "io/binary.h"
#include "io/codecs.h"
#include "io/pieces.h"

namespace tegula::io {
namespace {

/// An integer sample v stands for (v - middle) / scale.
struct Samples {
    std::string_view name;
    Type type = Type::I16;
    int parts = 1;
    double middle = 0;
    double scale = 1;
};

constexpr std::array<Samples, 5> sample_formats = {{
    {"pcm16", Type::I16, 1, 0, 32768},
    {"cu8", Type::U8, 2, 127.5, 127.5},
    {"cs8", Type::I8, 2, 0, 128},
    {"cs16", Type::I16, 2, 0, 32768},
    {"cf32", Type::F32, 2},
}};

const Samples& samples_of(const Format& format) {
    return *std::ranges::find(sample_formats, format.name, &Samples::name);
}

Type element_type(const Format& format) { return type_named(format.name).value(); }

/// The shape of the whole entries in what is left of the input, for a request that takes pieces or forgives a cut.
Shape whole_entries(Input& input, std::int64_t element_bytes, const Request& request) {
    const std::optional<std::int64_t> bytes = input.remaining();
    if (!bytes) return shape_of_pipe(input, request);
    report_leftover(input, *bytes % element_bytes, "byte", "sample", request);
    std::int64_t count = *bytes / element_bytes;
    const auto is_known = [](const Axis& axis) { return axis.extent > 0; };
    if (request.pieces != nullptr && std::all_of(request.axes.begin() + 1, request.axes.end(), is_known)) {
        Shape entry = shape_of_pipe(input, request);
        entry[0] = 1;
        const std::int64_t leftover = count % Array{Type::U8, entry}.size();
        report_leftover(input, leftover, "value", "row", request);
        count -= leftover;
    }
    return fit_shape({count}, Layout::Flat, request, input.name());
}

template <class Stored, class Part>
void scale_up(const Samples& samples, const std::byte* from, std::int64_t count, std::byte* to) {
    const auto middle = static_cast<Part>(samples.middle);
    const auto scale = static_cast<Part>(samples.scale);
    const auto* stored = reinterpret_cast<const Stored*>(from);
    std::transform(stored, stored + count, reinterpret_cast<Part*>(to),
                   [=](Stored value) { return (static_cast<Part>(value) - middle) / scale; });
}

template <class Part>
void scale_up(const Samples& samples, const std::byte* from, std::int64_t count, std::byte* to) {
    if (samples.type == Type::U8) scale_up<std::uint8_t, Part>(samples, from, count, to);
    if (samples.type == Type::I8) scale_up<std::int8_t, Part>(samples, from, count, to);
    if (samples.type == Type::I16) scale_up<std::int16_t, Part>(samples, from, count, to);
    if (samples.type == Type::F32) scale_up<float, Part>(samples, from, count, to);
}

/// The parts of complex elements, as reals.
Elements parts_of(Elements elements) {
    return {part_type(elements.type), elements.data, elements.size * (is_complex(elements.type) ? 2 : 1)};
}

}  // namespace

Array read_raw(Input& input, const Format& format, const Request& request) {
    const Type type = element_type(format);
    if (request.pieces != nullptr)
        return read_elements(input, {type, whole_entries(input, byte_size(type), request)}, Layout::Shaped, request);
    input.make_seekable();
    const std::int64_t bytes = input.remaining().value();
    if (bytes % byte_size(type) != 0) {
        input.fail(
            fmt::format("it is truncated, or not {}: {} bytes are no whole number of elements", format.name, bytes));
    }
    return read_elements(input, {type, {bytes / byte_size(type)}}, Layout::Flat, request);
}

void write_elements(Output& output, Type type, const Array& array, const WriteOptions& options) {
    std::vector<std::byte> converted;
    std::int64_t clipped = 0;
    const Shape shape = each_piece(array, options, [&](const Array& piece) {
        if (type == piece.type) return output.write(piece.data.get(), piece.bytes());
        for (std::int64_t first = 0; first < piece.size(); first += block_elements) {
            const Elements block = elements_of(piece, first, block_elements);
            converted.resize(block.size * byte_size(type));
            clipped += convert_to_nearest(block, type, converted.data());
            output.write(converted.data(), std::ssize(converted));
        }
    });
    warn_of_clipping(clipped, {array.type, shape}, type, output.name(), options.notices);
}

void write_raw(Output& output, const Format& format, const Array& array, const WriteOptions& options) {
    write_elements(output, element_type(format), array, options);
}

std::string raw_obstacle(const Format& format, const Array& outline) {
    if (!is_complex(outline.type) || is_complex(element_type(format))) return "";
    return fmt::format("{} holds no imaginary part", format.name);
}

Array read_samples(Input& input, const Format& format, const Request& request) {
    const Samples& samples = samples_of(format);
    const bool paired = samples.parts == 2 && is_complex(request.type);
    Request fitted = request;
    if (samples.parts == 2 && !paired) {
        if (request.axes.size() < 2 || request.axes.back().extent.value_or(2) != 2) {
            throw Error(fmt::format("{}, but {} holds {} samples, which need a complex type or a last axis of 2",
                                    request.describe(), input.name(), format.name));
        }
        fitted.axes.back().extent = 2;
    }
    if (request.pieces == nullptr) input.make_seekable();
    const int element_bytes = byte_size(samples.type) * (paired ? 2 : 1);
    const Shape shape = whole_entries(input, element_bytes, fitted);
    const bool scaled = is_float(part_type(request.type));
    if (!scaled || (is_complex(request.type) && !paired)) {
        const Rescale rescale{scaled ? 1 / samples.scale : 1};
        return read_elements(input, {.type = samples.type, .shape = shape, .rescale = rescale}, Layout::Shaped,
                             request);
    }
    std::vector<std::byte> stored(block_elements * element_bytes);
    const auto fill = [&](std::byte* to, std::int64_t, std::int64_t count) {
        for (std::int64_t done = 0; done < count; done += block_elements) {
            const std::int64_t wanted = std::min(block_elements, count - done) * element_bytes;
            const std::int64_t got = input.read(stored.data(), wanted);
            const auto scale = part_type(request.type) == Type::F32 ? scale_up<float> : scale_up<double>;
            scale(samples, stored.data(), got / byte_size(samples.type), to + done * byte_size(request.type));
            if (got == wanted) continue;
            report_leftover(input, got % element_bytes, "byte", "sample", request);
            return done + got / element_bytes;
        }
        return count;
    };
    return read_in_order(input, shape, request, fill,
                         [&](std::int64_t) { input.fail("it changed while it was being read"); });
}

void write_samples(Output& output, const Format& format, const Array& array, const WriteOptions& options) {
    const Samples& samples = samples_of(format);
    const Rescale rescale = is_float(part_type(array.type)) ? Rescale{samples.scale, samples.middle} : Rescale{};
    std::vector<double> scaled;
    std::vector<std::byte> stored;
    std::int64_t clipped = 0;
    Shape shape = each_piece(array, options, [&](const Array& piece) {
        for (std::int64_t first = 0; first < piece.size(); first += block_elements) {
            Elements block = parts_of(elements_of(piece, first, block_elements));
            if (rescale.changes()) block = rescale.apply(block, scaled);
            // 1.0 is full scale, though the highest sample is one short of it.
            if (rescale.changes() && samples.middle == 0)
                std::ranges::replace(scaled, samples.scale, samples.scale - 1);
            stored.resize(block.size * byte_size(samples.type));
            clipped += convert_to_nearest(block, samples.type, stored.data());
            output.write(stored.data(), std::ssize(stored));
        }
    });
    if (is_complex(array.type)) shape.push_back(2);
    warn_of_clipping(clipped, {array.type, shape}, samples.type, output.name(), options.notices);
}

std::string samples_obstacle(const Format& format, const Array& outline) {
    if (samples_of(format).parts == 1) return is_complex(outline.type) ? "pcm16 holds no imaginary part" : "";
    if (is_complex(outline.type) || (outline.shape.size() > 1 && outline.shape.back() == 2)) return "";
    return fmt::format("{} samples need a complex type or a last axis of 2", format.name);
}

}  // namespace tegula::io
