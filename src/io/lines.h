#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "io/input.h"

namespace tegula::io {

/// The lines of a text file, a block at a time. They end in LF, CR LF or CR. The file is UTF-8, or UTF-16 with a
/// byte-order mark; the mark is dropped.
class Lines {
public:
    /// Starts at the beginning of a seekable input, or of a pipe whose start is held.
    explicit Lines(Input& input);

    /// The next line, without its end. It is valid until the next call.
    std::optional<std::string_view> next();
    /// Of the latest line, counted from 1.
    std::int64_t number() const { return number_; }

private:
    enum class Code : std::uint8_t { Utf8, Utf16Little, Utf16Big };

    bool refill();

    Input& input_;
    Code code_ = Code::Utf8;
    std::string buffer_;
    std::size_t start_ = 0;
    std::int64_t number_ = 0;
    bool after_return_ = false;
};

}  // namespace tegula::io
