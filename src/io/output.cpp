#include "io/output.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <random>
#include <utility>

#include "io/quote.h"

namespace tegula::io {
namespace {

namespace fs = std::filesystem;

/// The temporary files that may exist, in a form that a signal handler can walk.
std::array<std::atomic<const char*>, 1024> unfinished;

void replace_unfinished(const char* old, const char* path) {
    for (std::atomic<const char*>& slot : unfinished) {
        const char* expected = old;
        if (slot.compare_exchange_strong(expected, path)) return;
    }
}

/// Follows links, even to a file that does not exist yet. Empty if they lead to an open descriptor, as /dev/fd/3 does.
fs::path resolve(fs::path path, std::error_code& error) {
    constexpr int most_links = 40;
    for (int links = 0; links < most_links; ++links) {
        const fs::path folder = fs::canonical(path.has_parent_path() ? path.parent_path() : ".", error);
        if (error || folder.native().starts_with("/proc/")) return {};
        path = folder / path.filename();
        std::error_code no_link;
        const fs::path target = fs::read_symlink(path, no_link);
        if (no_link) return path;
        path = folder / target;
    }
    error = std::make_error_code(std::errc::too_many_symbolic_link_levels);
    return {};
}

}  // namespace

Output::Output(const std::string& path)
    : path_(path), standard_(path == "-" || path == "/dev/stdout" || path == "/dev/fd/1") {
    name_ = standard_ ? "standard output" : quote(path);
    if (standard_) return;
    struct stat status {};
    const bool exists = stat(path.c_str(), &status) == 0;
    if (!exists && (errno != ENOENT || path.empty())) fail(std::strerror(errno));
    if (exists && S_ISDIR(status.st_mode)) fail("it is a folder");
    if (exists && access(path.c_str(), W_OK) != 0) fail(std::strerror(errno));
    if (exists && !S_ISREG(status.st_mode)) return;

    std::error_code error;
    file_ = resolve(path, error);
    if (error) fail(error == std::errc::no_such_file_or_directory ? "its folder does not exist" : error.message());
    if (file_.empty()) {
        if (!exists) fail(std::strerror(ENOENT));
        return;
    }
    // Only a trial tells whether the folder takes a new file. It is not kept, so a run that is killed leaves nothing.
    open_temporary();
    discard();
}

Output::~Output() { discard(); }

void Output::open() {
    if (descriptor_ >= 0) return;
    if (!file_.empty()) return open_temporary();
    descriptor_ =
        standard_ ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : ::open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
    if (descriptor_ < 0) fail(std::strerror(errno));
}

void Output::open_temporary() {
    temporary_ = file_.parent_path() / fmt::format(".tegula-{}-{:08x}.part", getpid(), std::random_device()());
    replace_unfinished(nullptr, temporary_.c_str());
    descriptor_ = ::open(temporary_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor_ < 0) {
        const int cause = errno;
        discard();
        fail(std::strerror(cause));
    }
    // The new file takes the old one's owner and permissions, as far as this user and this file system allow.
    if (struct stat old{}; stat(file_.c_str(), &old) == 0) {
        [[maybe_unused]] const int refused = fchown(descriptor_, old.st_uid, old.st_gid);
        fchmod(descriptor_, old.st_mode & 0777);
    }
}

void Output::discard() {
    if (descriptor_ >= 0) close(std::exchange(descriptor_, -1));
    if (temporary_.empty()) return;
    unlink(temporary_.c_str());
    replace_unfinished(temporary_.c_str(), nullptr);
    temporary_.clear();
}

void Output::write(const void* from, std::int64_t bytes) {
    open();
    for (std::int64_t done = 0; done < bytes;) {
        const std::int64_t written = ::write(descriptor_, static_cast<const char*>(from) + done, bytes - done);
        if (written >= 0) {
            done += written;
            bytes_written_ += written;
        } else if (errno == EAGAIN) {
            pollfd ready{descriptor_, POLLOUT, 0};
            poll(&ready, 1, -1);
        } else if (errno == EPIPE && standard_) {
            throw OutputClosed("standard output was closed");
        } else if (errno != EINTR) {
            fail(std::strerror(errno));
        }
    }
}

void Output::write_at(std::int64_t position, const void* from, std::int64_t bytes) {
    if (file_.empty()) {
        if (position + bytes > std::ssize(waiting_)) waiting_.resize(position + bytes);
        std::memcpy(waiting_.data() + position, from, bytes);
        return;
    }
    open();
    if (lseek(descriptor_, position, SEEK_SET) < 0) fail(std::strerror(errno));
    write(from, bytes);
}

std::int64_t Output::read_at(std::int64_t position, void* to, std::int64_t bytes) {
    if (file_.empty()) return static_cast<std::int64_t>(waiting_.copy(static_cast<char*>(to), bytes, position));
    const std::int64_t got = pread(descriptor_, to, bytes, position);
    if (got < 0) fail(std::strerror(errno));
    return got;
}

const std::string& Output::extend(std::int64_t bytes) {
    open();
    if (fallocate(descriptor_, 0, 0, bytes) != 0 && (errno == ENOSPC || errno == EDQUOT || errno == EFBIG))
        fail(std::strerror(errno));
    if (ftruncate(descriptor_, bytes) != 0) fail(std::strerror(errno));
    return temporary_;
}

void Output::finish() {
    write(std::exchange(waiting_, {}));
    if (close(std::exchange(descriptor_, -1)) != 0 && errno != EINTR) fail(std::strerror(errno));
}

void Output::commit() {
    if (!file_.empty() && rename(temporary_.c_str(), file_.c_str()) != 0) fail(std::strerror(errno));
    discard();
}

void Output::fail(std::string_view cause) const { throw Error(fmt::format("cannot write {}: {}", name_, cause)); }

void remove_unfinished_files() {
    for (const std::atomic<const char*>& slot : unfinished) {
        if (const char* path = slot.load()) unlink(path);
    }
}

}  // namespace tegula::io
