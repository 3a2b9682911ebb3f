#pragma once

#include <set>

#include "prepare/formulas.h"

namespace tegula::prepare {

/// Formulas that are said not to be negative.
using Claims = std::set<Formula>;

/// Bounds on a value, which hold in every call that meets the premises. Where a range is empty, `lo` may exceed `hi`.
struct Limits {
    Formula lo;
    Formula hi;
    Claims premises;

    bool is_exact() const { return lo == hi; }
    bool operator==(const Limits&) const = default;
};

/// Bounds on integer expressions, as formulas of the inputs. Where a formula would differ from call to call, as when a
/// sum may wrap or a factor may be negative, it takes the case of the call at hand as a premise, if it `may_suppose`.
class SymbolicIntervals {
public:
    SymbolicIntervals(const ir::Call& call, bool may_suppose);

    Formulas formulas;
    /// What holds in all calls as plain numbers. It stands in wherever no formula is found.
    NumericIntervals always;

    Limits of(ir::ExprId expr) { return bound(expr, known_); }
    Limits given(ir::ExprId expr, std::span<const ir::ExprId> conditions);
    /// Its `hi` bounds how many cells the ranges have together. Nothing if no formula is found.
    std::optional<Limits> cells(std::span<const ir::Range> ranges);

    void define(const ir::Let& let);
    void define(const ir::Range& range);
    void limit(ir::VarId var, Interval interval);

private:
    using Known = std::unordered_map<ir::ExprId, Limits>;

    Limits bound(ir::ExprId id, Known& known);
    std::optional<Limits> derive(ir::ExprId id, Known& known);
    std::optional<Limits> operate(const ir::Expr& expr, const Limits& a, const Limits& b);
    std::optional<Limits> multiply(const Limits& a, const Limits& b);
    std::optional<Limits> divide(const Limits& a, const Limits& b);
    Limits choose(const ir::Expr& select, Known& known);
    Formula at_least_zero(const Formula& formula, Claims& premises);
    bool suppose(const Formula& claim, Claims& premises) const;
    bool suppose_within(Limits& limits, Interval interval) const;
    bool is_of_inputs(ir::ExprId id);
    void narrow(ir::ExprId side, const Limits& to, Known& known);
    void define(ir::VarId var, Limits limits);

    const ir::Call& call_;
    bool may_suppose_;
    std::unordered_map<ir::VarId, Limits> vars_;
    std::unordered_map<ir::ExprId, bool> of_inputs_;
    Known known_;
};

}  // namespace tegula::prepare
