#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace tegula::io {

/// Bytes to read in order, from a file, a pipe or memory.
class Input {
public:
    /// "-" is standard input.
    explicit Input(const std::string& path);
    /// `name` stands for the bytes in messages.
    Input(std::string name, std::string bytes);
    /// Gives some of the next bytes, and 0 only at the end.
    using Source = std::function<std::int64_t(void* to, std::int64_t bytes)>;
    Input(std::string name, Source source) : name_(std::move(name)), source_(std::move(source)) {}
    Input(const Input&) = delete;
    Input& operator=(const Input&) = delete;
    ~Input();

    /// The quoted path, or "standard input".
    const std::string& name() const { return name_; }

    /// Empty unless it is a folder, which has no bytes to read.
    const std::string& folder() const { return folder_; }

    /// Empty unless it is a plain file that was opened by name.
    const std::string& file() const { return file_; }

    /// Gives fewer than `bytes` only at the end.
    std::int64_t read(void* to, std::int64_t bytes);

    /// The same, but does not wait for more once it has any.
    std::int64_t read_some(void* to, std::int64_t bytes);

    /// Makes a pipe seem to end once this other descriptor is readable.
    void stop_when_readable(int descriptor) { stop_ = descriptor; }
    bool was_stopped() const { return stopped_; }

    /// The bytes that are left; nothing for a pipe.
    std::optional<std::int64_t> remaining() const;

    /// Takes a pipe into memory, so that its size is known and `seek` works. Nothing may have been lost yet.
    void make_seekable();
    /// From `hold_start` until `let_go`, what is read of a pipe is kept, so that `seek` can go back to it.
    void hold_start() { holds_ = true; }
    void let_go() { holds_ = false; }
    std::int64_t size() const { return size_.value_or(0); }
    std::int64_t position() const { return position_; }
    /// `position` is at most the size.
    void seek(std::int64_t position) { position_ = position; }
    void rewind() { seek(0); }

    /// Throws an Error that names the file.
    [[noreturn]] void fail(std::string_view cause) const;

private:
    std::int64_t receive(void* to, std::int64_t bytes);

    std::string name_;
    std::string folder_;
    std::string file_;
    Source source_;
    int descriptor_ = -1;  ///< Negative when the bytes come from `source_` or `held_`.
    std::string held_;
    bool holds_ = false;
    int stop_ = -1;
    bool stopped_ = false;
    std::int64_t start_ = 0;  ///< Standard input may stand in the middle of a file.
    std::int64_t position_ = 0;
    std::optional<std::int64_t> size_;
};

}  // namespace tegula::io
