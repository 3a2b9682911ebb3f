// PGM and PPM, binary or plain. PBM is read too.

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "io/codecs.h"
#include "io/picture.h"

namespace tegula::io {
namespace {

/// The numbers of a header, or of a plain picture, between white space and comments.
class Numbers {
public:
    explicit Numbers(Input& input) : input_(input) {}

    /// Takes one character after the number too, unless it is a single digit that needs none.
    std::int64_t next(bool single_digit = false) {
        int letter = next_letter();
        while (std::isspace(letter) != 0) letter = next_letter();
        if (letter == EOF) input_.fail("it is truncated");
        std::int64_t number = 0;
        for (; std::isdigit(letter) != 0; letter = next_letter()) {
            number = 10 * number + (letter - '0');
            if (single_digit) return number;
            if (number > INT32_MAX) input_.fail("it is damaged: a number is over 2^31");
        }
        if (letter != EOF && std::isspace(letter) == 0)
            input_.fail("it is damaged: there is text in place of a number");
        return number;
    }

    /// Leaves the input just after the latest number.
    void give_back() { input_.seek(input_.position() - (std::ssize(held_) - taken_)); }

private:
    int next_byte() {
        constexpr std::int64_t block = 1 << 14;
        if (taken_ == std::ssize(held_)) {
            held_.resize(block);
            held_.resize(input_.read_some(held_.data(), block));
            taken_ = 0;
        }
        return held_.empty() ? EOF : held_[taken_++];
    }

    int next_letter() {
        int letter = next_byte();
        if (letter != '#') return letter;
        while (letter != '\n' && letter != '\r' && letter != EOF) letter = next_byte();
        return letter;
    }

    Input& input_;
    std::vector<unsigned char> held_;
    std::int64_t taken_ = 0;
};

struct Header {
    Raster raster;
    bool plain = false;
    bool bitmap = false;
    std::int64_t most = 1;

    std::int64_t binary_row_bytes() const { return bitmap ? (raster.width + 7) / 8 : raster.row_bytes(); }
};

Header read_header(Input& input, Numbers& numbers) {
    std::string magic(2, '\0');
    if (input.read(magic.data(), 2) == 0) input.fail("it is empty");
    const int kind = magic[1] - '0';
    if (magic[0] != 'P' || kind < 1 || kind > 6) input.fail("it is not a PGM or PPM file");
    Header header{.plain = kind <= 3, .bitmap = kind % 3 == 1};
    Raster& raster = header.raster;
    raster.width = numbers.next();
    raster.height = numbers.next();
    if (!header.bitmap) header.most = numbers.next();
    if (raster.width == 0 || raster.height == 0) input.fail("it is damaged: it has no pixels");
    if (header.most < 1 || header.most > UINT16_MAX) input.fail("it is damaged: its maximum is not from 1 to 65535");
    raster.type = header.most > UINT8_MAX ? Type::U16 : Type::U8;
    raster.channels = kind % 3 == 0 ? 3 : 1;

    if (!header.plain) numbers.give_back();
    const std::int64_t least_row = header.plain ? raster.width * raster.channels : header.binary_row_bytes();
    if (input.remaining() &&
        least_row > (header.plain ? input.size() : input.remaining().value_or(0)) / raster.height) {
        input.fail(fmt::format("it is truncated: it is too short for {} by {} pixels", raster.width, raster.height));
    }
    return header;
}

}  // namespace

Array read_netpbm(Input& input, const Format&, const Request& request) {
    request.pieces != nullptr ? input.hold_start() : input.make_seekable();
    Numbers numbers(input);
    const Header header = read_header(input, numbers);
    input.let_go();
    const Raster& raster = header.raster;
    PictureReader reader(raster, input, request);
    if (request.shape_only) return reader.array();

    const std::int64_t count = raster.width * raster.channels;
    const Array row = Array::zeros(raster.type, {count}, input.name());
    std::vector<std::uint8_t> stored(header.plain ? 0 : header.binary_row_bytes());
    const auto sample = [&](std::int64_t i) -> std::int64_t {
        if (header.plain) return numbers.next(header.bitmap);
        if (header.bitmap) return (stored[i / 8] >> (7 - i % 8)) & 1;
        return raster.type == Type::U8 ? stored[i] : (stored[2 * i] << 8) | stored[2 * i + 1];
    };
    for (std::int64_t y = 0; y < raster.height; ++y) {
        if (input.read(stored.data(), std::ssize(stored)) < std::ssize(stored)) input.fail("it is truncated");
        for (std::int64_t i = 0; i < count; ++i) {
            std::int64_t value = sample(i);
            if (value > header.most) {
                input.fail(
                    fmt::format("it is damaged: row {} holds {}, over its maximum of {}", y, value, header.most));
            }
            if (header.bitmap) value = 1 - value;
            if (header.most <= INT8_MAX) value = (value * UINT8_MAX + header.most / 2) / header.most;
            if (raster.type == Type::U8) {
                row.as<std::uint8_t>()[i] = static_cast<std::uint8_t>(value);
            } else {
                row.as<std::uint16_t>()[i] = static_cast<std::uint16_t>(value);
            }
        }
        reader.set_row(y, row.data.get());
    }
    return reader.array();
}

void write_netpbm(Output& output, const Format& format, const Array& array, const WriteOptions& options) {
    PictureWriter writer(array, options, array.type == Type::U16 ? Type::U16 : Type::U8);
    const Raster& raster = writer.raster();
    const int channels = format.name == "ppm" ? 3 : raster.channels;
    if (format.name == "pgm" && channels != 1) output.fail("PGM holds no colour; use ppm, or the colormap gray");
    const int size = byte_size(raster.type);
    output.write(fmt::format("P{}\n{} {}\n{}\n", channels == 1 ? 5 : 6, raster.width, raster.height,
                             size == 1 ? UINT8_MAX : UINT16_MAX));
    std::vector<std::byte> stored(raster.width * channels * size);
    const int repeats = channels / raster.channels;
    for (std::int64_t y = 0; y < raster.height; ++y) {
        const std::byte* sample = writer.row(y);
        for (auto to = stored.begin(); to != stored.end(); sample += size) {
            for (int i = 0; i < repeats; ++i) to = std::reverse_copy(sample, sample + size, to);
        }
        output.write(stored.data(), std::ssize(stored));
    }
    writer.report(output);
}

std::string netpbm_obstacle(const Format& format, const Array& outline) {
    if (format.name == "pgm" && outline.shape.size() == 3 && outline.shape[2] != 1) return "PGM holds one channel";
    return opaque_picture_obstacle(format, outline);
}

}  // namespace tegula::io
