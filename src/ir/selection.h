#pragma once

// Networks of Min and Max that pick the least, the greatest or the middle of some values.

#include "ir/walk.h"

namespace tegula::ir {

struct Comparator {
    std::int64_t low;
    std::int64_t high;
    bool keeps_min = true;
    bool keeps_max = true;
};

/// Batcher's odd-even merge sort, less all that its middle output does not need.
std::vector<Comparator> median_network(std::int64_t count);

struct Selection {
    ExprId root;
    std::vector<ExprId> values;  ///< Distinct, in order of their ids.
    std::size_t rank = 0;        ///< Of the one that it picks, from the least.
    int operations = 0;

    bool is_median() const { return rank > 0 && rank + 1 < values.size(); }
};

/// The whole trees of Min, trees of Max and median networks of three or more values under some expressions, in the
/// order in which these use them.
std::vector<Selection> selections_in(const Kernel& kernel, const std::vector<ExprId>& roots);

/// Rebuilds the selections of each block so that those of neighbouring cells sort the values that they have in common
/// only once. A float median tests for NaN once, rather than at every comparison.
void share_selections(Kernel& kernel, Block& block);

}  // namespace tegula::ir
