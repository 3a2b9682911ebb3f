#pragma once

// Questions about the form of a stage's subscripts, for finding dimensions and placing stages along them.

#include "ranks/survey.h"

namespace tegula::ranks {

class Subscripts {
public:
    explicit Subscripts(Survey& survey);

    /// Whether an extent or a range is more than a few components, in some call.
    bool is_large(ir::ExprId extent) const;
    bool is_large(const ir::Range& range) const;
    int large_axes(ir::VarId array) const;
    int large_ranges(const Stage& stage) const;

    /// The indices that a subscript is worked out from, other than by picking an element of some array.
    ir::VarSet indices_in(ir::ExprId subscript) const;
    bool depends_on_data(ir::ExprId subscript) const;

    /// Whether one value of `range`, or with none the whole stage, may touch cells all along the axis.
    bool is_wide(const Access& access, std::size_t axis, const ir::Range* range);
    /// Whether that is because another index runs along the array.
    bool sweeps(const Access& access, std::size_t axis, const ir::Range* range) const;

    /// The one of the stage's ranges that the subscript moves with, if any.
    std::optional<std::size_t> followed(const Stage& stage, const Access& access, std::size_t axis);
    /// The values of `subscript - index`, if that does not depend on the index.
    std::optional<Span> offsets(ir::ExprId subscript, ir::VarId index);

    /// A subscript as a position from a list, and a small offset from there.
    struct Listed {
        ir::ExprId position;
        Span offsets;
    };
    /// With `widens`, sums of narrower integers are taken not to wrap.
    Listed as_listed(ir::ExprId subscript, bool widens);

    Span hull(ir::ExprId expr);
    /// Every For's and Each's.
    const ir::Range& range_of(ir::VarId index) const { return ranges_.at(index); }

private:
    ir::ExprId widened(ir::ExprId term);

    Survey& survey_;
    ir::Kernel& kernel_;
    std::map<ir::VarId, ir::Range> ranges_;
};

}  // namespace tegula::ranks
