#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "support/error.h"

namespace tegula::io {

/// Whoever was reading standard output has gone, as `head` does.
class OutputClosed : public Error {
public:
    using Error::Error;
};

/// Where bytes go. A file is written under a temporary name beside it, and takes its own only at `commit`, so that a
/// failure leaves what was there. A link is followed. A device, a pipe and standard output are written directly.
class Output {
public:
    /// Throws an Error at once if the path cannot be written. "-" is standard output.
    explicit Output(const std::string& path);
    Output(const Output&) = delete;
    Output& operator=(const Output&) = delete;
    ~Output();

    /// The quoted path, or "standard output".
    const std::string& name() const { return name_; }
    /// The file that `commit` replaces, with links resolved; empty for what is written directly.
    const std::filesystem::path& file() const { return file_; }
    bool is_standard() const { return standard_; }

    void write(const void* from, std::int64_t bytes);
    void write(std::string_view text) { write(text.data(), std::ssize(text)); }

    std::int64_t bytes_written() const { return bytes_written_; }

    /// In place of `write`, for a format that goes back over its file. What is bound for a pipe waits in memory.
    void write_at(std::int64_t position, const void* from, std::int64_t bytes);
    std::int64_t read_at(std::int64_t position, void* to, std::int64_t bytes);

    /// Makes a file that is being written `bytes` long, for other processes to fill, and gives its temporary name.
    /// Where the file system can, it sets the room aside now.
    const std::string& extend(std::int64_t bytes);

    /// Ends the writing, and reports the errors that a file system keeps until then.
    void finish();
    /// Gives a finished file its name.
    void commit();

    /// Throws an Error that names the path.
    [[noreturn]] void fail(std::string_view cause) const;

private:
    void open();
    void open_temporary();
    void discard();

    std::string path_;
    std::string name_;
    bool standard_ = false;
    std::filesystem::path file_;
    std::string temporary_;
    int descriptor_ = -1;
    std::int64_t bytes_written_ = 0;
    std::string waiting_;
};

/// Deletes the temporary file of every Output. It is safe in a signal handler.
void remove_unfinished_files();

}  // namespace tegula::io
