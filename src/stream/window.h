#pragma once

#include "stream/flow.h"

namespace tegula::stream {

/// Where a window lies. Times are entries of the input, counted from the start of the stream.
struct Span {
    std::int64_t origin = 0;  ///< Of the window's first entry. The last window may start before `start`, with zeros.
    std::int64_t start = 0;
    std::optional<std::int64_t> earlier;  ///< How far the window before it reached.
    std::int64_t reached = 0;
    std::int64_t next_start = 0;
    bool last = false;
    std::int64_t length = 0;  ///< Of the whole input, as far as that is known.
};

/// A call on one window of the stream. It takes the original's parameters and gives its results, and besides takes and
/// gives what is carried. One more parameter, `marks`, tells it where it lies, so that the same code serves all
/// windows.
class Window {
public:
    /// `whole` is the call that `flow` describes.
    Window(const ir::Call& whole, const Flow& flow, std::int64_t length);

    static constexpr const char* marks_name = "stream marks";

    /// For a window of this many entries. Streamed parameters have no data, and carried ones their first values.
    ir::Call call(std::int64_t length) const;
    /// The names of the parameters that take the result of the same name from the window before.
    const std::vector<std::string>& carried() const { return carried_; }
    Array marks(const Span& span) const;

    /// One of the marks after the fixed ones: an index in the window, on an axis of some rate.
    struct Mark {
        enum class Kind : std::uint8_t {
            Right,    ///< From here on, cells are not spoilt.
            Done,     ///< Up to here, earlier windows have settled them.
            Settled,  ///< Up to here, this one does.
        };
        Kind kind = Kind::Right;
        Fraction rate;
        Fraction margin;
    };

private:
    ir::Call call_;
    ir::VarId size_;
    std::int64_t period_;
    std::vector<std::string> carried_;
    std::vector<Mark> marks_;
};

/// The first index, on an axis of some rate, whose time is not before `time`.
inline std::int64_t index_at(Fraction rate, Fraction time) { return (rate * time).ceil(); }

}  // namespace tegula::stream
