#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace tegula::checkpoint {

/// The file that holds a folder's checkpoint.
std::filesystem::path checkpoint_in(const std::filesystem::path& folder);

/// One run's hold on a folder, which it makes if need be. It touches only files whose names start with the
/// checkpoint's. Its errors are Errors that name the file.
class Folder {
public:
    /// Throws if another run holds it. Clears away what a killed run was writing.
    Folder(const std::string& path, const std::function<void(const std::string&)>& warn);
    Folder(const Folder&) = delete;
    Folder& operator=(const Folder&) = delete;
    ~Folder();

    /// Makes a file of that many zeros, which is deleted unless it is committed, and gives its name.
    std::string start_draft(std::int64_t bytes);
    /// The draft, whose bytes must be on the disk, takes the checkpoint's place in one step.
    void commit();
    void remove_checkpoint();

private:
    void lock(const std::function<void(const std::string&)>& warn);

    std::filesystem::path path_;
    std::string lock_path_;
    int lock_ = -1;
    std::filesystem::path draft_;
};

}  // namespace tegula::checkpoint
