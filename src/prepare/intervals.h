#pragma once

#include <optional>
#include <span>
#include <unordered_map>

#include "ir/call.h"

namespace tegula::prepare {

/// Holds every integer type's values, and their sums.
__extension__ using Wide = __int128;

inline Wide floor_div(Wide a, Wide b) { return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }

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

/// Bounds on integer expressions in one call, whose sizes and integer parameters are known.
class Intervals {
public:
    explicit Intervals(const ir::Call& call) : call_(call) {}

    /// Bounds that hold wherever the expression's variables are in scope.
    Interval of(ir::ExprId expr);
    /// Tighter bounds, which hold only where all the conditions do.
    Interval given(ir::ExprId expr, std::span<const ir::ExprId> conditions);
    /// The expression's value, if it has only one.
    std::optional<std::int64_t> value(ir::ExprId expr);
    /// The most values that a range can take.
    std::int64_t most_iterations(const ir::Range& range);

    std::int64_t extent(ir::VarId array, std::size_t axis);
    /// Whether a subscript always lies on the array's axis.
    bool inside(ir::ExprId subscript, ir::VarId array, std::size_t axis);

    void define(const ir::Let& let);
    void define(const ir::Range& range);
    /// Bounds on all that a Mutable, or any element of it, ever holds.
    void limit(ir::VarId var, Interval interval);

private:
    using Known = std::unordered_map<ir::ExprId, Interval>;

    Interval bound(ir::ExprId id, Known& known);
    Interval bound_leaf(const ir::Expr& leaf, Known& known);
    void assume(ir::ExprId condition, bool holds, Known& known, int& budget);
    void assume_at_most(ir::ExprId small, ir::ExprId large, Wide gap, Known& known);
    void define(ir::VarId var, Interval interval);

    const ir::Call& call_;
    std::unordered_map<ir::VarId, Interval> vars_;
    Known known_;
};

}  // namespace tegula::prepare
