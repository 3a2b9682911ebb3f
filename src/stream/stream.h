#pragma once

// A kernel that takes its input in pieces, and gives what a run in one piece would.

#include <functional>
#include <memory>
#include <optional>

#include "driver/driver.h"

namespace tegula::stream {

struct Source {
    /// The size along which the input is cut. It is the first axis of every parameter that has it.
    std::string size;
    /// The checked call for an input of some length. The parameters that have that size need no data.
    std::function<ir::Call(std::int64_t length)> bind;
    /// If it is known beforehand, the program may use it as a number. The input may still end sooner.
    std::optional<std::int64_t> length;
};

/// It serves one thread at a time. Entries that do not fit are refused and change nothing; any other error ends it.
class Stream {
public:
    /// The kernel works on up to `chunk` new entries at a time. Throws an Error that names a statement if it needs the
    /// end of its input first.
    Stream(Source source, std::int64_t chunk, driver::Options options);
    Stream(const Stream&) = delete;
    Stream& operator=(const Stream&) = delete;
    ~Stream();

    /// The call for the known length, or else for some long one.
    const ir::Call& call() const;
    /// Whether a result grows with the input. Any other comes whole, from `flush`.
    bool streams(const std::string& result) const;
    /// How many entries are best pushed at a time. If the length is known, it is no less than they need of history.
    std::int64_t chunk() const;

    /// Takes the next entries of each streamed parameter, any number of them but the same for all. Gives the entries of
    /// the streamed results that they settle.
    NamedArrays push(const NamedArrays& entries);
    /// The same for the last entries, if any are left. Gives the rest of the streamed results, and all the others.
    NamedArrays flush(const NamedArrays& entries = {});

    struct Totals {
        double seconds = 0;  ///< Without planning and compiling.
        int plans = 0;
        bool compiled = false;
        driver::Target target = driver::Target::Auto;
        std::vector<plan::DroppedPin> dropped_pins;
    };
    const Totals& totals() const;

private:
    class State;
    std::unique_ptr<State> state_;
};

}  // namespace tegula::stream
