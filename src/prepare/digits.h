#pragma once

#include <vector>

#include "prepare/intervals.h"

namespace tegula::prepare {

/// A term of a subscript that varies between cells, as `y` and `k` do in `8 * y + k`.
struct Digit {
    Wide weight = 0;
    /// Its greatest value less its least.
    Wide span = 0;
    /// Whether this is the digit that the question is about.
    bool asked = false;
};

/// Whether two sums of these digits, with any values each, can differ by `gap` only if they agree in the asked digit.
/// That is provable when each weight is more than the lesser digits can make up, as in a positional number.
bool must_agree(std::vector<Digit> digits, Wide gap);

}  // namespace tegula::prepare
