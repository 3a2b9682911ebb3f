#pragma once

// Clang has no pragma for -fwrapv, so signed arithmetic that may wrap must be spelled out. The rest reads better as it
// is.

#include <map>
#include <set>

#include "ir/ir.h"

namespace tegula::aot {

/// How far from zero integers can be, in any call.
class Magnitudes {
public:
    Magnitudes(const ir::Kernel& kernel, const std::vector<std::string>& sizes);

    /// Tells of a variable before it is read. Any other may have every value of its type.
    void note(const ir::Let& let) { vars_[let.var] = of(let.value); }
    void note(const ir::Range& range) { vars_[range.var] = std::max(of(range.begin), of(range.end)); }

    double of(ir::ExprId id);
    /// Whether that operation itself may overflow an i64.
    bool may_wrap(ir::ExprId id);

private:
    double unwrapped(const ir::Expr& expr);

    const ir::Kernel& kernel_;
    std::map<ir::VarId, double> vars_;
    std::map<ir::ExprId, double> exprs_;
};

/// The signed types in which the user's own arithmetic may wrap.
std::set<Type> wrapping_types(const ir::Kernel& kernel, const std::vector<std::string>& sizes);

}  // namespace tegula::aot
