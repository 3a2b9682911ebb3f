#pragma once

#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "ir/call.h"
#include "ir/walk.h"

namespace tegula::prepare {

/// Holds every integer type's values, and their sums.
__extension__ using Wide = __int128;

inline Wide floor_div(Wide a, Wide b) { return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }

/// An integer's or a bool's value.
inline Wide wide(Scalar value) { return value.type == Type::U64 ? Wide{value.bits} : Wide{value.as_int()}; }

/// The integers from `lo` to `hi`, both included.
struct Interval {
    Wide lo = 0;
    Wide hi = 0;

    static Interval of_type(Type type);
    bool within(Interval other) const { return lo >= other.lo && hi <= other.hi; }
    bool operator==(const Interval&) const = default;
};

/// The least interval that holds both.
Interval hull(Interval a, Interval b);

/// No array's axis is longer, in any call.
constexpr std::int64_t largest_size = std::int64_t{1} << 48;

/// That `small + gap <= large`; or, with `unequal`, only that the two differ.
struct Comparison {
    ir::ExprId small;
    ir::ExprId large;
    Wide gap = 0;
    bool unequal = false;
};

/// What some conditions say of integers, as far as they are plain to read.
std::vector<Comparison> comparisons_in(const ir::Kernel& kernel, std::span<const ir::ExprId> conditions);

/// Bounds on integer expressions, as numbers.
class NumericIntervals {
public:
    /// In one call, whose sizes and integer parameters are known.
    explicit NumericIntervals(const ir::Call& call) : call_(call) {}
    /// In all calls: nothing is known of an input but its type, and whether it is one of the `sizes`.
    NumericIntervals(const ir::Call& call, ir::VarSet sizes) : call_(call), sizes_(std::move(sizes)) {}

    /// Bounds that hold wherever the expression's variables are in scope.
    Interval of(ir::ExprId expr);
    /// Tighter bounds, which hold only where all the conditions do.
    Interval given(ir::ExprId expr, std::span<const ir::ExprId> conditions);
    /// The expression's value, if it has only one.
    std::optional<std::int64_t> value(ir::ExprId expr);
    /// The most values that a range can take.
    std::int64_t most_iterations(const ir::Range& range);

    /// In the one call.
    std::int64_t extent(ir::VarId array, std::size_t axis);
    /// Likewise, of any expression that a shape may hold. Bounds alone cannot settle one such as `where(c, N, N - 2)`.
    std::int64_t extent(ir::ExprId expr);

    void define(const ir::Let& let);
    void define(const ir::Range& range);
    /// Bounds on all that a Mutable, or any element of it, ever holds.
    void limit(ir::VarId var, Interval interval);

private:
    using Known = std::unordered_map<ir::ExprId, Interval>;

    Interval bound(ir::ExprId id, Known& known);
    Interval bound_leaf(const ir::Expr& leaf, Known& known);
    void assume_at_most(ir::ExprId small, ir::ExprId large, Wide gap, Known& known);
    void define(ir::VarId var, Interval interval);

    const ir::Call& call_;
    std::optional<ir::VarSet> sizes_;
    std::unordered_map<ir::VarId, Interval> vars_;
    Known known_;
};

}  // namespace tegula::prepare
