#include "checkpoint/pace.h"

#include <algorithm>
#include <bit>

namespace tegula::checkpoint {
namespace {

/// A chunk takes about this long, so that a signal is answered soon; but longer if it would otherwise have fewer passes
/// of time tiles than this, and the interval allows.
constexpr double chunk_seconds = 0.5;
constexpr double least_passes = 4;
constexpr double most_turns = 1e15;

}  // namespace

prepare::Wide Course::left() const {
    return std::max<prepare::Wide>(0, -prepare::floor_div(prepare::Wide{next} - end, step));
}

std::int64_t Course::after(prepare::Wide turns) const {
    return turns >= left() ? end : static_cast<std::int64_t>(next + turns * step);
}

std::int64_t Pace::turns(double interval) const {
    if (turn_seconds <= 0) return 1;
    const double best = std::max(chunk_seconds / turn_seconds, least_passes * static_cast<double>(depth));
    const auto wanted =
        static_cast<std::uint64_t>(std::clamp(std::min(best, interval / turn_seconds), 1.0, most_turns));
    const std::uint64_t unit = wanted < static_cast<std::uint64_t>(depth) ? 1 : depth;
    return static_cast<std::int64_t>(unit * std::bit_floor(wanted / unit));
}

}  // namespace tegula::checkpoint
