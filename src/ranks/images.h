#pragma once

// Where a subscript lands as an index runs over some cells.

#include <unordered_map>

#include "ir/call.h"
#include "prepare/intervals.h"
#include "ranks/cells.h"

namespace tegula::ranks {

/// Bounds on the subscripts of one call. Unlike `prepare::Intervals` it follows floats, and it changes no more once
/// it is made.
class Images {
public:
    explicit Images(const ir::Call& call) : call_(call) {}

    /// Notes the bounds of the variables and loads in an expression, which must be done before it is asked about.
    void learn(ir::ExprId expr, prepare::Intervals& intervals);

    /// All the values of an integer expression; or those while `index` is in `cells`.
    Span hull(ir::ExprId expr, ir::VarId index = {}, Span cells = {}) const;
    /// The same if no float in it is NaN, provided that `image` can keep the other case apart.
    Span usual_hull(ir::ExprId expr, ir::VarId index, Span cells) const;
    /// All its values, without the gap that a remainder, a `where` or a NaN leaps over.
    Cells image(ir::ExprId expr, ir::VarId index, const Cells& cells) const;
    /// The values of `index` among `cells` at which the expression may be one of `targets`.
    Cells preimage(ir::ExprId expr, ir::VarId index, Span cells, const Cells& targets) const;

private:
    class Evaluation;

    const ir::Call& call_;
    std::unordered_map<ir::ExprId, prepare::Interval> leaves_;
};

constexpr bool turns_around(ir::Border border) { return border >= ir::Border::Wrap && border <= ir::Border::Mirror; }

/// The cells of an axis that an array must hold for a border to serve these subscripts as the whole array's would:
/// where they land, and all from there to the end that they passed.
Cells landings(const Cells& subscripts, ir::Border border, std::int64_t extent);

}  // namespace tegula::ranks
