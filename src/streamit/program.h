#pragma once

// The front end: from `.str` text to kernels.

#include "streamit/kernels.h"

namespace tegula::streamit {

/// A stream, laid out for one kind of target.
struct Compiled {
    std::unique_ptr<Analysis> analysis;
    Layout layout;
    ir::Kernel start_up;
    std::vector<ir::Kernel> parts;

    /// A batch of one part, with arrays that have no data.
    ir::Call call(std::size_t part, std::int64_t iterations) const;
};

/// The parsed files of one program.
class Program {
public:
    /// The default limit on the work of building a graph and running each `init`: some seconds' worth.
    static constexpr std::int64_t usual_steps = 400'000'000;

    static Program load(const std::vector<std::string>& paths);
    static Program parse(std::vector<SourceFile> files);

    /// The streams that could be the top-level one: those that are void->void, or else those that no other adds.
    std::vector<std::string> roots() const;

    /// An empty name picks the top-level stream; an unknown or ambiguous one is a UsageError.
    Compiled compile(const std::string& name, const LayoutOptions& options,
                     std::int64_t most_steps = usual_steps) const;

private:
    const Stream& top(const std::string& name) const;

    std::shared_ptr<const Source> source_;
    std::string first_file_;
};

}  // namespace tegula::streamit
