#include "runtime/cache.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <random>
#include <thread>

#include "runtime/system.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace tegula::runtime {
namespace {

namespace fs = std::filesystem;

/// Part of every name, so that entries of another layout are never met.
constexpr std::string_view layout = "tegula cache 1";
constexpr std::size_t digest_length = 32;

std::string digest(std::string_view bytes) {
    const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
    return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string checksum(const std::string& name, std::string_view payload) { return digest(name + digest(payload)); }

fs::path chosen_folder() {
    const fs::path chosen = environment("TEGULA_CACHE");
    return chosen.empty() ? user_cache("tegula") : chosen;
}

/// Its entries will be run, so a folder that another user could have filled does not serve.
fs::path private_folder() {
    for (const fs::path& root : temporary_roots()) {
        std::error_code ignored;
        fs::path folder = fs::absolute(root, ignored) / fmt::format("tegula-cache-{}", geteuid());
        mkdir(folder.c_str(), S_IRWXU);
        struct stat status {};
        const bool ours = lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
        if (ours && (status.st_mode & (S_IRWXG | S_IRWXO)) == 0 && can_write(folder)) return folder;
    }
    return {};
}

/// A lock that only saves work. So it does without if the file system has no locks, or the holder seems to be stuck.
class Turn {
public:
    explicit Turn(fs::path file) : file_(std::move(file)) {
        constexpr std::chrono::milliseconds pause(5);
        constexpr int most_pauses = 4000;
        if (file_.has_parent_path()) descriptor_ = open(file_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
        for (int pauses = 0; descriptor_ >= 0 && pauses < most_pauses; ++pauses) {
            if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) break;
            std::this_thread::sleep_for(pause);
        }
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() {
        if (descriptor_ < 0) return;
        unlink(file_.c_str());
        flock(descriptor_, LOCK_UN);  // A forked child may share the descriptor.
        close(descriptor_);
    }

private:
    fs::path file_;
    int descriptor_ = -1;
};

}  // namespace

Cache::Cache() {
    if (const fs::path chosen = chosen_folder(); !chosen.empty()) {
        std::error_code ignored;
        readable_.push_back(fs::absolute(chosen, ignored));
        if (can_write(readable_.back())) writable_ = readable_.back();
    }
    if (writable_.empty()) {
        writable_ = private_folder();
        if (!writable_.empty()) readable_.push_back(writable_);
    }
}

std::string Cache::name_for(const std::vector<std::string>& ingredients, std::string_view extension) {
    std::string digests(layout);
    for (const std::string& ingredient : ingredients) digests += digest(ingredient);
    return fmt::format("{}.{}", digest(digests), extension);
}

std::optional<Cache::Entry> Cache::find(const std::string& name) const {
    for (const fs::path& folder : readable_) {
        std::optional<std::string> bytes = read_file(folder / name);
        if (!bytes || bytes->size() < digest_length) continue;
        const std::string stored = bytes->substr(bytes->size() - digest_length);
        bytes->resize(bytes->size() - digest_length);
        if (stored == checksum(name, *bytes)) return Entry{std::move(*bytes), folder / name};
    }
    return std::nullopt;
}

Cache::Entry Cache::find_or_make(const std::string& name, const std::function<std::string()>& make) const {
    if (std::optional<Entry> entry = find(name)) return std::move(*entry);
    const Turn turn(writable_ / (name + ".lock"));
    if (std::optional<Entry> entry = find(name)) return std::move(*entry);
    return store(name, make());
}

Cache::Entry Cache::store(const std::string& name, std::string payload) const {
    Entry entry{std::move(payload)};
    if (writable_.empty()) return entry;
    // Process ids alone could collide between machines or containers that share the folder.
    const fs::path draft = writable_ / fmt::format("{}.{}-{:08x}.part", name, getpid(), std::random_device()());
    const fs::path file = writable_ / name;
    if (write_file(draft, entry.payload + checksum(name, entry.payload)) && rename(draft.c_str(), file.c_str()) == 0) {
        entry.file = file;
    } else {
        unlink(draft.c_str());
    }
    return entry;
}

}  // namespace tegula::runtime
