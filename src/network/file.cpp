#include "network/file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <utility>

namespace tegula::network {
namespace {

class PlainFile final : public File {
public:
    PlainFile(const std::string& path, Access access)
        : descriptor_(::open(path.c_str(), (access == Access::Read ? O_RDONLY : O_WRONLY) | O_CLOEXEC)) {
        if (descriptor_ < 0) throw FileError(std::strerror(errno));
    }

    ~PlainFile() override {
        if (descriptor_ >= 0) ::close(descriptor_);
    }

    void read_at(std::int64_t position, void* to, std::int64_t bytes) override {
        for (std::int64_t done = 0; done < bytes;)
            done += moved(pread(descriptor_, static_cast<char*>(to) + done, bytes - done, position + done));
    }

    void write_at(std::int64_t position, const void* from, std::int64_t bytes) override {
        for (std::int64_t done = 0; done < bytes;)
            done += moved(pwrite(descriptor_, static_cast<const char*>(from) + done, bytes - done, position + done));
    }

    void sync() override {
        if (fsync(descriptor_) != 0) throw FileError(std::strerror(errno));
    }

    void close() override {
        if (::close(std::exchange(descriptor_, -1)) != 0 && errno != EINTR) throw FileError(std::strerror(errno));
    }

private:
    static std::int64_t moved(ssize_t count) {
        if (count == 0) throw FileError("it is truncated");
        if (count < 0 && errno != EINTR) throw FileError(std::strerror(errno));
        return count < 0 ? 0 : count;
    }

    int descriptor_;
};

}  // namespace

std::unique_ptr<File> open_plainly(const std::string& path, Access access) {
    return std::make_unique<PlainFile>(path, access);
}

}  // namespace tegula::network
