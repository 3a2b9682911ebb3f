#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tegula::runtime {

/// Compiled code on disk. Any number of processes may share it, and no fault of it is an error: an entry that is
/// missing or damaged is not found, and one that cannot be written is not kept.
///
/// An entry's file is its payload followed by a checksum of name and payload, so a shared library loads from it as it
/// is.
class Cache {
public:
    /// In $TEGULA_CACHE, else $XDG_CACHE_HOME/tegula, else ~/.cache/tegula. If that cannot be written it is still read,
    /// and new entries go to a private folder among the temporary files.
    Cache();

    /// The name of the entry that depends on just these `ingredients`, in this order.
    static std::string name_for(const std::vector<std::string>& ingredients, std::string_view extension);

    struct Entry {
        std::string payload;
        std::filesystem::path file;  ///< Empty if it is not on disk.
    };
    std::optional<Entry> find(const std::string& name) const;
    Entry store(const std::string& name, std::string payload) const;
    /// The entry, from `make` if there is none. Of processes that want it at the same time, as ranks do, one makes it
    /// and the others wait.
    Entry find_or_make(const std::string& name, const std::function<std::string()>& make) const;

    /// Where new entries go; empty if nowhere.
    const std::filesystem::path& folder() const { return writable_; }

private:
    std::vector<std::filesystem::path> readable_;
    std::filesystem::path writable_;
};

}  // namespace tegula::runtime
