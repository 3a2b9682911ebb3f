#include "prepare/digits.h"

#include <algorithm>
#include <functional>

namespace tegula::prepare {
namespace {

/// Below this, neither a subscript's arithmetic nor that here can wrap.
constexpr Wide largest = Wide{1} << 60;

}  // namespace

bool must_agree(std::vector<Digit> digits, Wide gap) {
    if (gap < -largest || gap > largest) return false;
    Wide lesser = 0;
    for (Digit& digit : digits) {
        // A digit's difference can have either sign, so that of its weight does not matter.
        digit.weight = std::max(digit.weight, -digit.weight);
        if (digit.weight == 0 || digit.span < 0 || digit.span > largest / digit.weight) return false;
        lesser += digit.weight * digit.span;
        if (lesser > largest) return false;
    }
    std::ranges::sort(digits, std::greater{}, &Digit::weight);
    for (const Digit& digit : digits) {
        lesser -= digit.weight * digit.span;
        // The differences in this digit that leave no more of the gap than the lesser digits can make up.
        const Wide least = std::max(-digit.span, -floor_div(lesser - gap, digit.weight));
        const Wide most = std::min(digit.span, floor_div(lesser + gap, digit.weight));
        if (least > most || (digit.asked && least == 0 && most == 0)) return true;
        if (least < most) return false;
        gap -= least * digit.weight;
    }
    return false;
}

}  // namespace tegula::prepare
