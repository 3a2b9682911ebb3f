#pragma once

#include <unordered_map>

#include "ir/walk.h"

namespace tegula::ir {

/// The constant from 2 to 64 by which a node divides and rounds down, if it does.
std::optional<std::int64_t> small_divisor(const Kernel& kernel, const Expr& node);

/// How values differ between the lanes of a vector, when those take consecutive values of one counter.
class Variation {
public:
    /// `body` is the loop's. Its Mutables differ by lane; whatever is declared outside it does not.
    Variation(const Kernel& kernel, VarId counter, const Block& body);

    bool varies(ExprId expr);
    bool varies(VarId var) const { return varying_.contains(var); }

    /// The difference between neighbouring lanes of an i64 expression, if that is a constant.
    std::optional<std::int64_t> stride(ExprId expr);

    /// An i64 expression `numerator // divisor`, where the numerator has a stride of `step`.
    struct Fraction {
        ExprId numerator;
        std::int64_t step = 1;
        std::int64_t divisor = 2;
    };
    /// The expression as that, if its divisor is small and its neighbouring lanes differ by 0 or 1.
    std::optional<Fraction> fractional_stride(ExprId expr);

    /// Whether lanes may leave an inner loop at different times.
    bool diverges(const For& loop);

private:
    bool some_lanes_break(const Block& body);

    const Kernel& kernel_;
    VarId counter_;
    VarSet varying_;
    std::unordered_map<ExprId, bool> known_;
};

/// A range's end as the narrower integer that it widens, if the counter can be compared with it in that type.
ExprId narrowest_end(const Kernel& kernel, const Range& range);

}  // namespace tegula::ir
