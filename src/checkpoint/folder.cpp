#include "checkpoint/folder.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstring>
#include <random>
#include <thread>

#include "support/error.h"

namespace tegula::checkpoint {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view file_name = "tegula.checkpoint";
constexpr std::string_view draft_prefix = "tegula.checkpoint.draft-";
constexpr std::size_t draft_digits = 16;
/// A run that has just been killed may take a moment to let go.
constexpr std::chrono::milliseconds lock_patience(2000);
constexpr std::chrono::milliseconds lock_retry(20);

[[noreturn]] void cannot(std::string_view action, const fs::path& path, int cause = errno) {
    throw Error(fmt::format("cannot {} '{}': {}", action, path.string(), std::strerror(cause)));
}

bool is_draft(const std::string& name) {
    return name.starts_with(draft_prefix) && name.size() == draft_prefix.size() + draft_digits &&
           name.find_first_not_of("0123456789abcdef", draft_prefix.size()) == std::string::npos;
}

/// Makes the folder's entries last. Some file systems cannot, and need not.
void sync_folder(const fs::path& path) {
    const int folder = open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) return;
    const int cause = fsync(folder) == 0 ? 0 : errno;
    close(folder);
    if (cause == EIO || cause == ENOSPC) cannot("write", path, cause);
}

}  // namespace

fs::path checkpoint_in(const fs::path& folder) { return folder / file_name; }

Folder::Folder(const std::string& path, const std::function<void(const std::string&)>& warn)
    : path_(path), lock_path_(checkpoint_in(path).string() + ".lock") {
    std::error_code error;
    if (fs::create_directories(path_, error)) sync_folder(path_ / "..");
    if (error) cannot("make the folder", path_, error.value());
    lock(warn);
    for (fs::directory_iterator entry(path_, error); !error && entry != fs::directory_iterator();
         entry.increment(error)) {
        if (is_draft(entry->path().filename())) unlink(entry->path().c_str());
    }
}

void Folder::lock(const std::function<void(const std::string&)>& warn) {
    const auto deadline = std::chrono::steady_clock::now() + lock_patience;
    for (;; std::this_thread::sleep_for(lock_retry)) {
        lock_ = open(lock_path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
        if (lock_ < 0) cannot("write", lock_path_);
        const int cause = flock(lock_, LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
        if (cause != 0 && cause != EWOULDBLOCK && cause != EINTR) {
            if (warn)
                warn(fmt::format("'{}' cannot be locked ({}), so make sure that no other run uses it", path_.string(),
                                 std::strerror(cause)));
            return;
        }
        // The run before may have deleted the file since it was opened here.
        struct stat held {};
        struct stat named {};
        if (cause == 0 && fstat(lock_, &held) == 0 && stat(lock_path_.c_str(), &named) == 0 &&
            held.st_ino == named.st_ino)
            return;
        close(lock_);
        if (std::chrono::steady_clock::now() > deadline)
            throw Error(fmt::format("another run is keeping its checkpoint in '{}'; give each run a folder of its own",
                                    path_.string()));
    }
}

Folder::~Folder() {
    if (!draft_.empty()) unlink(draft_.c_str());
    if (struct stat held{}; fstat(lock_, &held) == 0 && held.st_size == 0) unlink(lock_path_.c_str());
    close(lock_);
}

std::string Folder::start_draft(std::int64_t bytes) {
    // A name of its own, since ranks of a killed run may still be writing to theirs.
    std::random_device random;
    const std::string name = fmt::format("{}{:08x}{:08x}", draft_prefix, random(), random());
    const int file = open((path_ / name).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0) cannot("write", path_ / name);
    draft_ = path_ / name;
    const int cause = ftruncate(file, bytes) == 0 ? 0 : errno;
    close(file);
    if (cause != 0) cannot("write", checkpoint_in(path_), cause);
    return name;
}

void Folder::commit() {
    if (rename(draft_.c_str(), checkpoint_in(path_).c_str()) != 0) cannot("write", checkpoint_in(path_));
    draft_.clear();
    sync_folder(path_);
}

void Folder::remove_checkpoint() {
    if (unlink(checkpoint_in(path_).c_str()) != 0 && errno != ENOENT) cannot("delete", checkpoint_in(path_));
}

}  // namespace tegula::checkpoint
