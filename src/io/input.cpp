#include "io/input.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <utility>

#include "io/quote.h"
#include "support/error.h"

namespace tegula::io {

Input::Input(const std::string& path) : name_(path == "-" ? "standard input" : quote(path)) {
    descriptor_ = path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor_ < 0) fail(std::strerror(errno));
    struct stat status {};
    // The files of /proc claim to be empty, and are read like pipes.
    if (fstat(descriptor_, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0) {
        start_ = std::clamp<std::int64_t>(lseek(descriptor_, 0, SEEK_CUR), 0, status.st_size);
        size_ = status.st_size - start_;
        if (path != "-") file_ = path;
    }
    if (S_ISDIR(status.st_mode) && path != "-") folder_ = path;
}

Input::Input(std::string name, std::string bytes)
    : name_(std::move(name)), held_(std::move(bytes)), size_(std::ssize(held_)) {}

Input::~Input() {
    if (descriptor_ >= 0) close(descriptor_);
}

std::int64_t Input::receive(void* to, std::int64_t bytes) {
    if (source_) return source_(to, bytes);
    for (;;) {
        std::array<pollfd, 2> watched = {{{stop_, POLLIN, 0}, {descriptor_, POLLIN, 0}}};
        if (!size_ && stop_ >= 0 && poll(watched.data(), watched.size(), -1) < 0 && errno == EINTR) continue;
        stopped_ = stopped_ || watched[0].revents != 0;
        if (stopped_) return 0;
        const std::int64_t got =
            size_ ? pread(descriptor_, to, bytes, start_ + position_) : ::read(descriptor_, to, bytes);
        if (got >= 0) return got;
        if (errno != EINTR) fail(std::strerror(errno));
    }
}

std::int64_t Input::read_some(void* to, std::int64_t bytes) {
    if (size_) bytes = std::min(bytes, *size_ - position_);
    if (bytes <= 0) return 0;
    const bool is_held = position_ < std::ssize(held_);
    const std::int64_t got =
        is_held ? static_cast<std::int64_t>(held_.copy(static_cast<char*>(to), bytes, position_)) : receive(to, bytes);
    if (holds_ && !is_held && !size_) held_.append(static_cast<const char*>(to), got);
    position_ += got;
    return got;
}

std::int64_t Input::read(void* to, std::int64_t bytes) {
    std::int64_t done = 0;
    while (const std::int64_t got = read_some(static_cast<char*>(to) + done, bytes - done)) done += got;
    return done;
}

std::optional<std::int64_t> Input::remaining() const {
    return size_ ? std::optional(*size_ - position_) : std::nullopt;
}

void Input::make_seekable() {
    if (size_) return;
    hold_start();
    for (std::string block(1 << 16, '\0'); read_some(block.data(), std::ssize(block)) > 0;) {
    }
    if (descriptor_ >= 0) close(std::exchange(descriptor_, -1));
    size_ = std::exchange(position_, 0);
}

void Input::fail(std::string_view cause) const { throw Error(fmt::format("cannot read {}: {}", name_, cause)); }

}  // namespace tegula::io
