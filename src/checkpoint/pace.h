#pragma once

// How a loop's turns are shared out among chunks.

#include "prepare/intervals.h"

namespace tegula::checkpoint {

/// The turns that a loop has still to take.
struct Course {
    std::int64_t next = 0;
    std::int64_t end = 0;
    std::int64_t step = 1;

    prepare::Wide left() const;
    /// The counter after some more turns; `end` if none is then left.
    std::int64_t after(prepare::Wide turns) const;
};

/// What is known of a loop's speed: from a prediction at first, and then from the clock.
struct Pace {
    double turn_seconds = 0;  ///< 0 while nothing is known.
    std::int64_t depth = 1;   ///< Of its time tiles.

    /// The turns for a chunk, given the seconds between saves: the depth times a power of two, so that the choice
    /// seldom changes.
    std::int64_t turns(double interval) const;
};

}  // namespace tegula::checkpoint
