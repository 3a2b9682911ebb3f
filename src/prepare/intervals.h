#pragma once

// What is known of integers. Each use of a size or an integer parameter is an *estimate*, which only steers, or a
// *fact*, on which the code relies. Code for one call reads both from that call. Code that must serve other calls too
// gets a fact only if it is proved for all of them, or can be kept as a *guard*: a test of the inputs that the host
// makes first.

#include <functional>
#include <memory>

#include "prepare/numeric_intervals.h"

namespace tegula::prepare {

/// The kind of guard that a fact may take, where it cannot be proved.
enum class Basis : std::uint8_t {
    Proof,   ///< None, but that a size is not tiny.
    Bounds,  ///< One that nearly all calls meet: a subscript is in range, an array is not empty.
    Widths,  ///< That a number fits in 32 bits.
    Values,  ///< One that few other calls meet: a size has this value, or is a multiple of 4.
};

/// Some kinds of guards.
struct Liberties {
    bool bounds = false;
    bool widths = false;
    bool values = false;
};

class SymbolicIntervals;

class Intervals {
public:
    /// With no liberties, the code is for this call alone.
    explicit Intervals(const ir::Call& call, std::optional<Liberties> allowed = {});
    ~Intervals();

    bool serves_other_calls() const { return symbolic_ != nullptr; }

    /// Of this call. Never a reason for code to be right.
    NumericIntervals estimate;
    /// Of every call that the code serves, with no guard.
    NumericIntervals& sure();

    // Facts. Each holds wherever its variables are in scope; `false` means only that the code must not rely on it.

    bool within(ir::ExprId expr, Interval limits, Basis basis = Basis::Bounds);
    /// No value of `small` is more than `slack` above any of `large`.
    bool at_most(ir::ExprId small, ir::ExprId large, Wide slack, Basis basis = Basis::Bounds);
    /// `expr` is `extent + gap`.
    bool equals(ir::ExprId expr, ir::ExprId extent, Wide gap = 0, Basis basis = Basis::Values);
    /// It has one value in each call.
    bool is_fixed(ir::ExprId expr);
    /// The subscript lies on the array's axis, at least where the conditions hold.
    bool inside(ir::ExprId subscript, ir::VarId array, std::size_t axis, Basis basis = Basis::Bounds,
                std::span<const ir::ExprId> conditions = {});
    bool has_cells(ir::VarId array, std::size_t axis);
    /// The axis has cells wherever the counter is in scope, since it is as long as the counter's range.
    bool has_cells_for(ir::ExprId counter, ir::VarId array, std::size_t axis);
    /// The ranges have no more than `most` cells together.
    bool has_at_most(std::span<const ir::Range> ranges, Wide most, Basis basis);
    /// An upper bound on a fixed expression that varies by up to `slack` from call to call. Where that cannot be
    /// proved, a guard keeps it to its value in this call, or to zero.
    std::optional<Wide> ceiling(ir::ExprId expr, Wide slack);

    // Facts as tight as in this call where Basis::Values allows, and otherwise those of `sure`.

    Interval of(ir::ExprId expr) { return given(expr, {}); }
    Interval given(ir::ExprId expr, std::span<const ir::ExprId> conditions);
    std::optional<std::int64_t> value(ir::ExprId expr);
    std::int64_t most_iterations(const ir::Range& range);

    /// Whether `proof` succeeds, given a function like `of`. No guard is taken that would be of no use.
    using Of = std::function<Interval(ir::ExprId)>;
    bool prove(const std::function<bool(const Of&)>& proof);

    /// The extent in this call, to which a guard then keeps it.
    std::int64_t extent(ir::VarId array, std::size_t axis);
    /// Takes a guard on values whatever the liberties.
    void require(ir::ExprId expr, Interval limits);
    /// The same, for calls that no code is to serve, so that it does not count as a liberty taken.
    void refuse_unless(ir::ExprId expr, Interval limits);

    void define(const ir::Let& let);
    void define(const ir::Range& range);
    /// Sure bounds on all that a Mutable, or any element of it, ever holds.
    void limit(ir::VarId var, Interval interval);

    /// The kinds of guards taken so far, and all of those guards as one expression.
    Liberties taken() const;
    ir::ExprId guard(ir::Kernel& kernel) const;

private:
    struct Trace;

    const ir::Call& call_;
    std::unique_ptr<SymbolicIntervals> symbolic_;
    std::unique_ptr<Trace> trace_;
};

}  // namespace tegula::prepare
