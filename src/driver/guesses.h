#pragma once

#include <map>
#include <optional>
#include <vector>

#include "lower/lowered.h"

namespace tegula::driver {

/// Where a host program stands in one list of steps.
struct Frame {
    const lower::HostSteps* steps = nullptr;
    std::size_t next = 0;
    const lower::HostLoop* loop = nullptr;  ///< If the steps are its body.
    std::int64_t at = 0;
    std::int64_t end = 0;
};

/// What the host knows of a variable. Kept for later, it does not hold its memory: that goes back to the pool and is
/// used again, by launches which the device skips if the value is ever wanted back.
template <class Handle>
struct Holding {
    Handle memory;
    bool pooled = false;           ///< Otherwise it is a lent argument's or a table's, and is never written.
    std::optional<Scalar> scalar;  ///< A value that the host knows.
};

/// A branch that the host took without waiting for the device, and all that it needs to take the other.
struct Guess {
    const lower::HostBranch* branch = nullptr;
    bool taken = false;
    std::vector<Frame> frames;
    std::vector<Holding<std::weak_ptr<void>>> variables;
};

/// The guesses that the device has yet to confirm, and what the earlier ones have taught.
class Guesses {
public:
    bool empty() const { return open_.empty(); }
    std::int64_t count() const { return std::ssize(open_); }
    /// Whether the host is as far ahead as is worth the risk.
    bool full() const { return count() >= window_; }

    bool predict(const lower::HostBranch& branch) { return leanings_[&branch] > 0; }
    void add(Guess guess) { open_.push_back(std::move(guess)); }

    /// Closes them all. `wrong` numbers the first wrong guess from 1, or is 0; that guess is returned.
    std::optional<Guess> settle(std::int64_t wrong);

private:
    void learn(const lower::HostBranch* branch, bool taken);

    std::vector<Guess> open_;
    std::map<const lower::HostBranch*, int> leanings_;
    std::int64_t window_ = 4;
};

}  // namespace tegula::driver
