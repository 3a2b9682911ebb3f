// Subscripts such as 8 * y + x, whose cells cannot collide.

#include "prepare/digits.h"

#include <gtest/gtest.h>

#include <random>

#include "fixture.h"
#include "prepare/program.h"

namespace tegula::test {
namespace {

using prepare::Digit;
using prepare::Wide;
using Kind = prepare::Write::Kind;

/// Tries every difference in the digits from `next` on.
bool can_disagree(const std::vector<Digit>& digits, Wide gap, std::size_t next = 0) {
    if (next == digits.size()) return gap == 0;
    const Digit& digit = digits[next];
    for (Wide change = -digit.span; change <= digit.span; ++change) {
        if (!(digit.asked && change == 0) && can_disagree(digits, gap - change * digit.weight, next + 1)) return true;
    }
    return false;
}

TEST(Digits, NeverProveWhatIsFalse) {
    std::mt19937 random(1);
    int proved = 0;
    for (int trial = 0; trial < 20000; ++trial) {
        std::vector<Digit> digits(1 + random() % 3);
        for (Digit& digit : digits) digit = {Wide{random() % 41} - 20, random() % 4};
        digits[random() % digits.size()].asked = true;
        const Wide gap = trial % 2 == 0 ? 0 : Wide{random() % 41} - 20;
        if (!prepare::must_agree(digits, gap)) continue;
        ++proved;
        ASSERT_FALSE(can_disagree(digits, gap)) << "trial " << trial;
    }
    EXPECT_GT(proved, 10000);
}

Kind kind_of(const std::string& stores, const std::string& words) {
    const std::string source = "kernel k(a: f32[H, W]) -> (b: f32[200 * H + W]) { each y: H, x: W { " + stores + " } }";
    const auto program = prepare::prepare(outline(source, words));
    return std::get<prepare::Stage>(program->steps.back().node).writes.at(0).kind;
}

TEST(Digits, TellCellsApartOnlyIfTheLesserStaysBelowTheWeight) {
    EXPECT_EQ(kind_of("b[100 * y + x] = a[y, x]", "H=90 W=100"), Kind::Disjoint);
    EXPECT_EQ(kind_of("b[100 * y + x] = a[y, x]", "H=90 W=101"), Kind::Scatter);
    EXPECT_EQ(kind_of("b[100 * y + x] += a[y, x]", "H=90 W=101"), Kind::Accumulate);
    EXPECT_EQ(kind_of("b[200 * y + x] = a[y, x]; b[200 * y + x + 100] = 1", "H=90 W=100"), Kind::Disjoint);
    EXPECT_EQ(kind_of("b[200 * y + x] = a[y, x]; b[200 * y + x + 99] = 1", "H=90 W=100"), Kind::Scatter);
}

}  // namespace
}  // namespace tegula::test
