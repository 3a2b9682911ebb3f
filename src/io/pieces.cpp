#include "io/pieces.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "io/convert.h"

namespace tegula::io {
namespace {

constexpr std::int64_t piece_bytes = 1 << 20;

Array with_length(Array array, std::int64_t length) {
    array.shape[0] = length;
    return array;
}

/// Zeros for some entries, but no more than a piece should hold.
Array blank_piece(const Array& outline, std::int64_t most) {
    const std::int64_t entry_bytes = std::max<std::int64_t>(1, with_length(outline, 1).bytes());
    return Array::zeros(outline.type, with_length(outline, std::min(most, piece_bytes / entry_bytes + 1)).shape);
}

/// The header has promised a length, so an input that was cut short is made up with zeros.
void write_promised(Output& output, const Format& format, const Array& outline, const WriteOptions& options) {
    std::int64_t left = outline.shape[0];
    std::optional<std::int64_t> missing;
    WriteOptions padded = options;
    padded.next_piece = [&]() -> std::optional<Array> {
        std::optional<Array> piece = missing ? std::nullopt : options.next_piece();
        if (!piece && !missing) missing = left;
        if (!piece && left > 0) piece = blank_piece(outline, left);
        left -= piece ? piece->shape[0] : 0;
        return piece;
    };
    format.write(output, format, outline, padded);
    if (missing > 0) {
        options.notices.warn(fmt::format("the input ended early, so the last {} of the {} rows of {} are zeros",
                                         *missing, outline.shape[0], output.name()));
    }
}

void write_afterwards(Output& output, const Format& format, Array outline, WriteOptions options) {
    Output spool(output.file().empty() ? std::filesystem::temp_directory_path() / "tegula-spool" : output.file());
    Summary range{INFINITY, -INFINITY};
    outline.shape = each_piece(outline, options, [&](const Array& piece) {
        spool.write(piece.data.get(), piece.bytes());
        if (options.colormap == nullptr) return;
        const Summary summary = summarise(piece);
        range = {std::fmin(range.lowest, summary.lowest), std::fmax(range.highest, summary.highest)};
    });
    if (const std::string obstacle = format.obstacle ? format.obstacle(format, outline) : ""; !obstacle.empty())
        output.fail(fmt::format("the result is {}, and {}", format_type(outline.type, outline.shape), obstacle));

    std::int64_t position = 0;
    const auto read_back = [&](Array piece) {
        for (std::int64_t done = 0; done < piece.bytes();) {
            const std::int64_t got = spool.read_at(position + done, piece.data.get() + done, piece.bytes() - done);
            if (got == 0) output.fail("its temporary file was cut short");
            done += got;
        }
        position += piece.bytes();
        return piece;
    };
    if (format.kind == Format::Kind::Scan) {
        options.next_piece = nullptr;
        return format.write(output, format, read_back(Array::zeros(outline.type, outline.shape, output.name())),
                            options);
    }
    std::int64_t left = outline.shape[0];
    options.range = {range.lowest, range.highest};
    options.next_piece = [&]() -> std::optional<Array> {
        if (left == 0) return std::nullopt;
        const Array piece = read_back(blank_piece(outline, left));
        left -= piece.shape[0];
        return piece;
    };
    format.write(output, format, outline, options);
}

}  // namespace

Array read_in_order(const Input& input, const Shape& shape, const Request& request, const Filler& fill,
                    const std::function<void(std::int64_t elements)>& short_of) {
    if (request.pieces == nullptr) {
        Array array = request.make(shape, input.name());
        const std::int64_t got =
            array.data && array.size() > 0 ? fill(array.data.get(), 0, array.size()) : array.size();
        if (got < array.size()) short_of(got);
        return array;
    }
    Array outline{request.type, shape};
    const std::int64_t entry = with_length(outline, 1).size();
    const std::int64_t most = request.pieces->open(outline);
    const bool endless = shape[0] == unknown_length;
    for (std::int64_t first = 0; endless || first < shape[0]; first += most) {
        const Array piece =
            request.make(with_length(outline, endless ? most : std::min(most, shape[0] - first)).shape, input.name());
        const std::int64_t got = entry == 0 ? 0 : fill(piece.data.get(), first * entry, piece.size());
        request.pieces->take(entry == 0 ? piece : with_length(piece, got / entry));
        if (got == piece.size()) continue;
        if (!endless) short_of(first * entry + got);
        report_leftover(input, got % entry, "value", "row", request);
        break;
    }
    return outline;
}

Shape shape_of_pipe(const Input& input, const Request& request) {
    Shape shape{unknown_length};
    for (auto axis = request.axes.begin() + 1; axis != request.axes.end(); ++axis) {
        if (axis->extent.value_or(0) == 0) {
            throw Error(fmt::format("{}, but {} is a flat list, which needs a size over 0: {}=...", request.describe(),
                                    input.name(), axis->text));
        }
        shape.push_back(*axis->extent);
    }
    return shape;
}

void report_leftover(const Input& input, std::int64_t count, std::string_view unit, std::string_view whole,
                     const Request& request) {
    if (count == 0 || input.was_stopped()) return;
    request.notices.warn(fmt::format("{} ends with a partial {} of {} {}{}, which is left out", input.name(), whole,
                                     count, unit, count == 1 ? "" : "s"));
}

Shape each_piece(const Array& array, const WriteOptions& options, const std::function<void(const Array&)>& visit) {
    if (!options.next_piece) {
        visit(array);
        return array.shape;
    }
    Shape shape = with_length(array, 0).shape;
    while (const std::optional<Array> piece = options.next_piece()) {
        visit(*piece);
        shape[0] += piece->shape[0];
    }
    return shape;
}

void write_pieces(Output& output, const Format& format, const Array& outline, const WriteOptions& options) {
    using Kind = Format::Kind;
    const bool can_go_back = format.kind == Kind::Array && !output.file().empty();
    if (can_go_back || format.kind == Kind::Text || format.kind == Kind::Raw || format.kind == Kind::Sound)
        return format.write(output, format, outline, options);
    const bool painted = format.kind == Kind::Picture && options.colormap != nullptr && outline.shape.size() == 2;
    if (painted || format.kind == Kind::Scan || outline.shape[0] == unknown_length)
        return write_afterwards(output, format, outline, options);
    write_promised(output, format, outline, options);
}

}  // namespace tegula::io
