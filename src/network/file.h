#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>

namespace tegula::network {

enum class Access : std::uint8_t { Read, Write };

/// The cause alone, such as "No space left on device". The caller knows the file's name for the user.
class FileError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// One rank's hold on a file that exists, and that others may be reading or writing elsewhere. No call waits for
/// another rank, so a fault on one cannot leave the rest stuck inside MPI.
class File {
public:
    File() = default;
    File(const File&) = delete;
    File& operator=(const File&) = delete;
    virtual ~File() = default;

    /// These move all the bytes, or throw a FileError.
    virtual void read_at(std::int64_t position, void* to, std::int64_t bytes) = 0;
    virtual void write_at(std::int64_t position, const void* from, std::int64_t bytes) = 0;
    /// Waits until what was written is on the disk.
    virtual void sync() = 0;
    /// Reports the errors that a file system keeps until then.
    virtual void close() = 0;
};

/// By the system's own calls, with no MPI.
std::unique_ptr<File> open_plainly(const std::string& path, Access access);

}  // namespace tegula::network
