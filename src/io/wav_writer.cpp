// libsndfile cannot write a WAV to a pipe, nor turn one into RF64 when it outgrows 4 GiB. The header is short.

#include <fmt/core.h>

#include "io/codecs.h"
#include "io/pieces.h"

namespace tegula::io {
namespace {

constexpr std::int64_t most_wav_channels = 1024;

Type stored_type(Type type) {
    if (type == Type::Bool || type == Type::U8) return Type::U8;
    if (type == Type::I8 || type == Type::I16) return Type::I16;
    return is_integer(type) ? Type::I32 : type;
}

std::int64_t channels_of(const Array& array) {
    return (array.shape.size() == 2 ? array.shape[1] : 1) * (is_complex(array.type) ? 2 : 1);
}

std::string little_endian(std::int64_t value, int bytes) {
    return {reinterpret_cast<const char*>(&value), static_cast<std::size_t>(bytes)};
}

/// With `roomy`, it has the same length whether or not it is RF64.
std::string header(const Array& array, std::int64_t rate, std::optional<std::int64_t> bytes, bool roomy) {
    const Type part = part_type(stored_type(array.type));
    const std::int64_t frame_bytes = channels_of(array) * byte_size(part);
    const std::string format = "fmt " + little_endian(16, 4) + little_endian(is_float(part) ? 3 : 1, 2) +
                               little_endian(channels_of(array), 2) + little_endian(rate, 4) +
                               little_endian(rate * frame_bytes, 4) + little_endian(frame_bytes, 2) +
                               little_endian(std::int64_t{8} * byte_size(part), 2);
    constexpr std::int64_t long_sizes = 28;
    const std::int64_t data = bytes.value_or(0);
    const std::int64_t rest = 4 + (roomy ? 8 + long_sizes : 0) + std::ssize(format) + 8 + data + data % 2;
    const bool is_long = rest >= UINT32_MAX;
    const std::string sizes = is_long ? "ds64" + little_endian(long_sizes, 4) + little_endian(rest, 8) +
                                            little_endian(data, 8) + little_endian(data / frame_bytes, 8) +
                                            little_endian(0, 4)
                                      : "JUNK" + little_endian(long_sizes, 4) + std::string(long_sizes, '\0');
    const auto size = [&](std::int64_t value) { return little_endian(bytes && !is_long ? value : UINT32_MAX, 4); };
    return (is_long ? "RF64" : "RIFF") + size(rest) + "WAVE" + (roomy ? sizes : "") + format + "data" + size(data);
}

}  // namespace

void write_wav(Output& output, const Format&, const Array& array, const WriteOptions& options) {
    const Type type = stored_type(array.type);
    const bool is_file = !output.file().empty();
    // A stream may end early, and what has gone down a pipe cannot be put right.
    std::optional<std::int64_t> bytes;
    if (array.shape[0] != unknown_length && (is_file || !options.next_piece)) bytes = array.size() * byte_size(type);
    const bool roomy = bytes ? *bytes > INT32_MAX : is_file;
    const std::string start = header(array, options.rate, bytes, roomy);
    output.write(start);
    write_elements(output, type, array, options);
    if (!bytes && !is_file) return;
    const std::int64_t written = output.bytes_written() - std::ssize(start);
    output.write(std::string(written % 2, '\0'));
    if (written == bytes) return;
    const std::string final = header(array, options.rate, written, roomy);
    output.write_at(0, final.data(), std::ssize(final));
}

std::string wav_obstacle(const Format&, const Array& outline) {
    const bool fits = outline.shape.size() == 1 || (outline.shape.size() == 2 && !is_complex(outline.type));
    if (fits && channels_of(outline) >= 1 && channels_of(outline) <= most_wav_channels) return "";
    return fmt::format("a sound is [N], or real and [N, channels] with 1 to {} channels", most_wav_channels);
}

}  // namespace tegula::io
