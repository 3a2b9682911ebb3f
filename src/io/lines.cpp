#include "io/lines.h"

#include <algorithm>
#include <utility>

namespace tegula::io {
namespace {

/// Surrogates are encoded one by one, which is enough for a title that is only skipped.
std::string from_utf16(std::string_view bytes, bool big_endian) {
    std::string text;
    for (std::size_t at = 0; at + 1 < bytes.size(); at += 2) {
        const unsigned unit = static_cast<unsigned char>(bytes[at + (big_endian ? 0 : 1)]) << 8U |
                              static_cast<unsigned char>(bytes[at + (big_endian ? 1 : 0)]);
        if (unit >= 0x800) text += static_cast<char>(0xE0 | unit >> 12);
        if (unit >= 0x80) text += static_cast<char>((unit >= 0x800 ? 0x80 : 0xC0) | (unit >> 6 & 0x3F));
        text += static_cast<char>(unit >= 0x80 ? 0x80 | (unit & 0x3F) : unit);
    }
    return text;
}

}  // namespace

Lines::Lines(Input& input) : input_(input), buffer_(2, '\0') {
    input.rewind();
    buffer_.resize(input.read(buffer_.data(), 2));
    code_ = buffer_ == "\xFF\xFE" ? Code::Utf16Little : buffer_ == "\xFE\xFF" ? Code::Utf16Big : Code::Utf8;
    if (code_ != Code::Utf8 && input.remaining().value_or(0) % 2 != 0) input.fail("it is truncated UTF-16");
    if (code_ != Code::Utf8) buffer_.clear();
    refill();
    if (buffer_.starts_with("\xEF\xBB\xBF")) start_ = 3;
}

bool Lines::refill() {
    constexpr std::int64_t block_bytes = 1 << 16;
    std::string block(std::min(block_bytes, input_.remaining().value_or(block_bytes)), '\0');
    std::int64_t got = input_.read_some(block.data(), std::ssize(block));
    if (code_ != Code::Utf8 && got % 2 != 0) got += input_.read(block.data() + got, 1);
    block.resize(got);
    if (code_ != Code::Utf8) block = from_utf16(block, code_ == Code::Utf16Big);
    if (block.find('\0') != std::string::npos) {
        input_.fail("it is not text; name its format, as in 'npy:PATH', or its elements' type, as in 'f32:PATH'");
    }
    buffer_.erase(0, std::exchange(start_, 0));
    buffer_ += block;
    return !block.empty();
}

std::optional<std::string_view> Lines::next() {
    if (start_ == buffer_.size() && !refill()) return std::nullopt;
    if (std::exchange(after_return_, false) && buffer_[start_] == '\n') {
        ++start_;
        return next();
    }
    std::size_t length = 0;
    do {
        const char* first = buffer_.data() + start_;
        const char* last = buffer_.data() + buffer_.size();
        length = std::find_if(first + length, last, [](char byte) { return byte == '\n' || byte == '\r'; }) - first;
    } while (start_ + length == buffer_.size() && refill());
    // A stop may have cut a number in two.
    if (input_.was_stopped() && start_ + length == buffer_.size()) return std::nullopt;
    const std::string_view line = std::string_view(buffer_).substr(start_, length);
    after_return_ = buffer_[start_ + length] == '\r';
    start_ = std::min(buffer_.size(), start_ + length + 1);
    ++number_;
    return line;
}

}  // namespace tegula::io
