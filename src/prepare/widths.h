#pragma once

#include "ir/walk.h"
#include "prepare/intervals.h"

namespace tegula::prepare {

/// How few bits will hold an integer. What depends on the call gets no fewer than 32, so that other sizes and
/// parameters reuse the code.
class Widths {
public:
    Widths(const ir::Kernel& kernel, Intervals& intervals);

    bool depends_on_call(ir::ExprId id);
    /// Takes note of a Let's bounds.
    void define(const ir::Let& let);
    /// Takes note of a Mutable's.
    void limit(ir::VarId var, Interval bounds, bool of_this_call);

    /// The narrowest type of at least `least_bytes` that holds all of these integers; I64 if none under 64 bits does.
    Type holding(const std::vector<ir::ExprId>& values, int least_bytes);
    Type holding(Interval bounds, int least_bytes) const;

private:
    const ir::Kernel& kernel_;
    Intervals& intervals_;
    /// 4 if no array is narrower: vectors then gain no lanes from fewer bits, and would only pack and unpack.
    int least_useful_bytes_ = 4;
    std::unordered_map<ir::VarId, bool> vars_;
    std::unordered_map<ir::ExprId, bool> depends_;
};

/// Gives the integer arrays that the kernel declares, and the scalars that its cells' loops carry, the narrowest types
/// that hold all that is ever stored in them.
void narrow_variables(ir::Kernel& kernel, Intervals& intervals, Widths& widths);

}  // namespace tegula::prepare
