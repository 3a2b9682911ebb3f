#pragma once

// Generated files, built as a user would build them, and called.

#include <memory>

#include "aot/aot.h"
#include "io/scratch.h"

namespace tegula::test {

using Words = std::vector<std::string>;

/// Such as "H=9 W=20 steps=3".
syntax::Arguments arguments_of(const syntax::Signature& signature, const std::string& words);

/// What a program on the PATH prints. A failure throws, with that text.
std::string run_tool(Words command);

bool has_tool(const std::string& name);

/// Where a call's arrays lie. Each ends just before a page that must not be touched, if it can.
enum class Placement : std::uint8_t {
    Apart,
    Aligned,  ///< Apart, and on 64 bytes.
    InPlace,  ///< Aligned, and each result is in the memory of a parameter of its size, its namesake first.
    Crossed,  ///< The same, with its namesake last.
    Shifted,  ///< Each result starts one element into such a parameter.
};

struct Returned {
    int status = 0;
    std::string message;
    NamedArrays results;
};

/// A kernel in a shared library. CUDA runs on the stand-in.
class Built {
public:
    /// `compiler` is a command with its flags; -Wall -Wextra -Werror are added.
    Built(syntax::Program program, const std::string& kernel, const std::string& steering,
          const driver::Options& options, Words compiler);

    const aot::Sources& sources() const { return sources_; }

    /// A call on seeded data. What `words` leaves out takes its default.
    ir::Call seeded(const std::string& words) const;
    /// Throws if a parameter that no result overlaps has changed.
    Returned run(const ir::Call& call, Placement placement = Placement::Apart) const;
    /// Empty if it gives what the interpreter does in every placement, or fails where that does.
    std::string disagreement(const ir::Call& call, double tolerance = 1e-4) const;

    /// The function itself.
    template <class Function>
    Function* function() const {
        return reinterpret_cast<Function*>(symbol(sources_.function));
    }

private:
    void* symbol(const std::string& name) const;

    syntax::Program program_;
    syntax::Signature signature_;
    aot::Sources sources_;
    Scratch folder_;
    std::shared_ptr<void> library_;
};

}  // namespace tegula::test
