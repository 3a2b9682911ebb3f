#pragma once

// The code for a *run*: firings of one filter's instances that share one body.

#include "streamit/layout.h"
#include "streamit/rows.h"

namespace tegula::streamit {

/// Firings of one member, counted from wherever its tapes' spots are.
struct Turns {
    int node = 0;
    std::vector<std::int64_t> firings;  ///< In rising order.
};

/// Where a member's word is, or is to go.
using Finder = std::function<Spot(int node, std::int64_t word)>;

struct Run {
    std::vector<Turns> members;
    bool first = false;  ///< It is a lone first firing.
    Finder input;
    /// Each gives spots on one shelf.
    std::vector<Finder> outputs;
    Finder log;
    /// Hears the pushed words of a lone firing.
    std::function<void(std::int64_t word, const Atom& value)> keep;
    /// Where a member's variable is kept: the same array for all members, and its first word there.
    std::function<std::pair<ir::VarId, std::int64_t>(int node, std::size_t variable)> state;
    bool shuns_strides = false;
    std::int64_t longest_unrolled = Lessons().longest_unrolled;
};

void write_run(Analysis& analysis, Code& code, const Run& run);

}  // namespace tegula::streamit
