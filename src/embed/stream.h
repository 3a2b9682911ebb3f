#pragma once

#include <atomic>

#include "embed/embed.h"

namespace tegula::stream {
class Stream;
}

namespace tegula::embed {

/// A call that takes its input in pieces. It is cut along the first axis of the first array parameter, and of every
/// other that has that size there. It serves one thread at a time.
class Stream {
public:
    /// `fixed` has all other arguments, which are copied.
    Stream(std::shared_ptr<const Kernel> kernel, const Arguments& fixed, Settings settings);
    Stream(const Stream&) = delete;
    Stream& operator=(const Stream&) = delete;
    ~Stream();

    /// The positions of the parameters that come in pieces.
    const std::vector<std::size_t>& streamed() const { return streamed_; }

    /// `entries` has only those. Gives for each result the entries that are now settled, or nothing if it comes whole.
    std::vector<std::optional<Tensor>> push(const Arguments& entries, const Extras& extras = {});
    /// Ends the input, and gives the rest of every result.
    std::vector<std::optional<Tensor>> flush(const Extras& extras = {});

private:
    std::vector<std::optional<Tensor>> take(const Arguments* entries, const Extras& extras);
    void open(const Arguments& entries);
    void check_pieces(const Arguments& entries) const;
    /// On the host, in their parameters' types.
    NamedArrays pieces_of(const Arguments& entries) const;

    std::shared_ptr<const Kernel> kernel_;
    Settings settings_;
    std::string size_;
    std::vector<std::size_t> streamed_;
    Arguments fixed_;
    std::vector<Array> copies_;  ///< What `fixed_` views.
    std::vector<Type> types_;    ///< Of the streamed parameters.
    int home_ = on_host;
    driver::Target target_ = driver::Target::Cpu;
    std::unique_ptr<stream::Stream> stream_;
    std::vector<std::string> warnings_;
    bool ended_ = false;
    std::atomic_flag busy_;
};

}  // namespace tegula::embed
