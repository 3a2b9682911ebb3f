#pragma once

#include <memory>
#include <string>
#include <vector>

#include "io/format.h"

namespace tegula::io {

/// The files that one run writes. None is replaced unless all have been written.
class ResultFiles {
public:
    /// Sends the result `name` to "PATH" or "FORMAT:PATH". It throws at once if the path cannot be written, or the
    /// format cannot hold an array like `outline`, which needs no data. A sound needs a `rate`, in samples a second.
    void add(const std::string& name, const Array& outline, const std::string& where, std::int64_t rate = 0);

    bool takes(const std::string& name) const;
    bool uses_standard_output() const;
    /// Whether a colormap would change any of the files.
    bool has_flat_picture() const;
    /// The shapes of the results that go to scans, which have a geometry.
    std::vector<Shape> scan_shapes() const;

    bool has_sound(const std::string& name) const;

    /// Writes the pieces that its options give to one file, as `write_pieces` does. Each may run on a thread of its
    /// own.
    using Writer = std::function<void(const Array& outline, WriteOptions options)>;
    /// One for each file that takes the result. `write` then passes over those.
    std::vector<Writer> piece_writers(const std::string& name);

    /// The npy files that take the result, less any pipes, for the caller to write and finish. `write` passes over
    /// them.
    std::vector<Output*> hand_over_npy(const std::string& name);
    /// Whether `write` has a file left for the result.
    bool awaits(const std::string& name) const;

    /// Writes everything, files under temporary names.
    void write(const NamedArrays& results, const WriteOptions& options);
    /// Gives the files their own names.
    void commit();

private:
    struct Entry {
        std::string name;
        const Format* format = nullptr;
        Shape shape;
        std::unique_ptr<Output> output;
        std::int64_t rate = 0;
        bool in_pieces = false;
    };
    std::vector<Entry> entries_;
};

}  // namespace tegula::io
