#pragma once

// Where in the stream an integer points. Time is counted in entries of the input.

#include <map>
#include <optional>

#include "ir/walk.h"
#include "stream/fraction.h"

namespace tegula::stream {

/// An integer that lies in rate * time + [lo, hi].
struct Position {
    enum class Base : std::uint8_t {
        Start,  ///< Its rate is 0.
        Cell,   ///< The time is that of the running cell: its index over its loop's rate.
        End,    ///< The time is the length of the input.
    };
    Base base = Base::Start;
    Fraction rate;
    Fraction lo;
    Fraction hi;
};

class Positions {
public:
    /// `size` is the input that holds the stream's length. The call must have no value for it.
    Positions(const ir::Call& call, ir::VarId size, bool may_wait)
        : call_(call), size_(size), may_wait_(may_wait), intervals_(call) {}

    /// Nothing if the i64 expression has no such bounds.
    std::optional<Position> of(ir::ExprId expr);
    /// The same for an extent or the end of a range, which every window must see in the same phase.
    std::optional<Position> of_extent(ir::ExprId expr);

    bool reads_size(ir::ExprId expr) const { return ir::reads_of(call_.kernel, expr).contains(size_); }
    prepare::Intervals& intervals() { return intervals_; }

    void define(const ir::Let& let);
    void define(const ir::Range& range);
    /// Of a loop from `begin` to `end`, which runs along the stream.
    void define_along(const ir::Range& range, const Position& begin, const Position& end);

    /// Makes the period a time in which `rate` gives a whole number.
    void keep_phase(Fraction rate);
    /// Windows start at multiples of this.
    Wide period() const { return period_; }
    /// Makes the least length one at which `end` is greater than `bound`, if it `may_wait` and that is not far.
    bool wait_until_past(const Position& bound, const Position& end);
    /// The positions hold only for inputs of this length or more.
    Fraction least_length() const { return least_length_; }

private:
    std::optional<Position> find(ir::ExprId id);
    std::optional<Position> follow(const ir::Expr& expr);
    std::optional<Position> extreme(ir::Op op, Position a, Position b);
    std::optional<Position> values_of(const ir::Expr& load);

    const ir::Call& call_;
    ir::VarId size_;
    bool may_wait_;
    prepare::Intervals intervals_;
    std::map<ir::VarId, Position> vars_;
    std::map<ir::ExprId, std::optional<Position>> known_;
    Fraction earliest_;  ///< The time of the first cell of the loop in hand, if that is negative.
    Fraction overrun_;   ///< How far its last cell may lie past the end.
    Wide period_ = 1;
    Fraction least_length_;
};

}  // namespace tegula::stream
