#include "prepare/intervals.h"

#include <algorithm>

#include "prepare/guards.h"

namespace tegula::prepare {

using namespace ir;

struct Intervals::Trace {
    /// A guard that a size is at least this much turns away only calls that take no time.
    static constexpr Wide tiny_size = 16;

    const Formulas& formulas;
    Liberties allowed;
    Liberties taken;
    Claims guards;

    bool excludes_only_tiny(const Formula& claim) const {
        const Formula plain = formulas.reduced(claim);
        if (plain.terms.size() != 1 || plain.terms.begin()->second < 0) return false;
        return formulas[plain.terms.begin()->first].range.lo == 0 && -plain.constant <= tiny_size;
    }

    /// Takes the guards for all the claims and for the premises of the limits that they come from, or for none.
    bool grant(std::initializer_list<Formula> claims, std::initializer_list<const Limits*> from, Basis basis) {
        Liberties needed = taken;
        Claims unproved;
        for (const Formula& claim : claims) {
            if (formulas.proves(claim)) continue;
            const Basis own = excludes_only_tiny(claim) ? Basis::Bounds : basis;
            bool Liberties::*const kind = own == Basis::Values   ? &Liberties::values
                                          : own == Basis::Widths ? &Liberties::widths
                                                                 : &Liberties::bounds;
            if (own == Basis::Proof || !(allowed.*kind) || formulas.value(claim) < 0) return false;
            needed.*kind = true;
            unproved.insert(claim);
        }
        for (const Limits* limits : from) {
            unproved.insert(limits->premises.begin(), limits->premises.end());
            needed.bounds = needed.bounds || !limits->premises.empty();
        }
        taken = needed;
        guards.merge(unproved);
        return true;
    }

    bool grant_within(const Limits& limits, Interval interval, Basis basis) {
        return grant({limits.lo + -interval.lo, Formula{interval.hi} - limits.hi}, {&limits}, basis);
    }
};

Intervals::Intervals(const Call& call, std::optional<Liberties> allowed) : estimate(call), call_(call) {
    if (!allowed) return;
    symbolic_ = std::make_unique<SymbolicIntervals>(call, allowed->bounds);
    trace_ = std::make_unique<Trace>(Trace{symbolic_->formulas, *allowed});
}

Intervals::~Intervals() = default;

NumericIntervals& Intervals::sure() { return symbolic_ ? symbolic_->always : estimate; }

bool Intervals::within(ExprId expr, Interval limits, Basis basis) {
    return sure().of(expr).within(limits) || (symbolic_ && trace_->grant_within(symbolic_->of(expr), limits, basis));
}

bool Intervals::at_most(ExprId small, ExprId large, Wide slack, Basis basis) {
    if (sure().of(small).hi <= sure().of(large).lo + slack) return true;
    if (!symbolic_) return false;
    const Limits a = symbolic_->of(small);
    const Limits b = symbolic_->of(large);
    return trace_->grant({b.lo + slack - a.hi}, {&a, &b}, basis);
}

bool Intervals::equals(ExprId expr, ExprId extent, Wide gap, Basis basis) {
    if (!symbolic_) {
        const auto value = estimate.value(expr);
        const auto other = value ? known_value(call_.kernel, call_.arguments, extent) : std::nullopt;
        return other && *value == wide(*other) + gap;
    }
    const Limits a = symbolic_->of(expr);
    const Limits b = symbolic_->of(extent);
    if (!a.is_exact() || !b.is_exact()) return false;
    return (expr == extent && gap == 0) || trace_->grant({a.lo - (b.lo + gap), b.lo + gap - a.lo}, {&a, &b}, basis);
}

bool Intervals::is_fixed(ExprId expr) {
    if (!estimate.value(expr)) return false;
    if (!symbolic_) return true;
    const Limits limits = symbolic_->of(expr);
    return limits.is_exact() && trace_->grant({}, {&limits}, Basis::Proof);
}

bool Intervals::inside(ExprId subscript, VarId array, std::size_t axis, Basis basis,
                       std::span<const ExprId> conditions) {
    if (!symbolic_) return estimate.given(subscript, conditions).within({0, estimate.extent(array, axis) - 1});
    const Limits at = symbolic_->given(subscript, conditions);
    const Limits extent = symbolic_->of(call_.kernel[array].shape[axis]);
    return trace_->grant({at.lo, extent.lo + -1 - at.hi}, {&at, &extent}, basis);
}

bool Intervals::has_cells(VarId array, std::size_t axis) {
    if (!symbolic_) return estimate.extent(array, axis) > 0;
    return within(call_.kernel[array].shape[axis], {1, Interval::of_type(Type::I64).hi});
}

bool Intervals::has_cells_for(ExprId counter, VarId array, std::size_t axis) {
    if (!symbolic_) return false;
    const Limits values = symbolic_->of(counter);
    const Limits extent = symbolic_->of(call_.kernel[array].shape[axis]);
    return trace_->grant({extent.lo + -1 - (values.hi - values.lo)}, {&values, &extent}, Basis::Proof);
}

bool Intervals::has_at_most(std::span<const Range> ranges, Wide most, Basis basis) {
    double cells = 1;
    for (const Range& range : ranges) cells *= static_cast<double>(sure().most_iterations(range));
    if (cells <= static_cast<double>(most)) return true;
    const auto limits = symbolic_ ? symbolic_->cells(ranges) : std::nullopt;
    return limits && trace_->grant({Formula{most} - limits->hi}, {&*limits}, basis);
}

std::optional<Wide> Intervals::ceiling(ExprId expr, Wide slack) {
    if (!symbolic_) return estimate.of(expr).hi;
    const Limits limits = symbolic_->of(expr);
    const Wide here = symbolic_->formulas.value(limits.hi);
    for (Wide most = here; most <= here + slack; ++most) {
        if (trace_->grant({Formula{most} - limits.hi}, {&limits}, Basis::Proof)) return most;
    }
    const Wide most = std::max<Wide>(here + slack, 0);
    return trace_->grant({Formula{most} - limits.hi}, {&limits}, Basis::Values) ? std::optional(most) : std::nullopt;
}

Interval Intervals::given(ExprId expr, std::span<const ExprId> conditions) {
    const Interval always = sure().given(expr, conditions);
    if (!symbolic_ || always == estimate.given(expr, conditions)) return always;
    const Limits limits = symbolic_->given(expr, conditions);
    const auto [lo, hi] = std::minmax({symbolic_->formulas.value(limits.lo), symbolic_->formulas.value(limits.hi)});
    const Interval here{lo, hi};
    return here.within(Interval::of_type(call_.kernel[expr].type)) && trace_->grant_within(limits, here, Basis::Values)
               ? here
               : always;
}

std::optional<std::int64_t> Intervals::value(ExprId expr) {
    const auto here = estimate.value(expr);
    return here && within(expr, estimate.of(expr), Basis::Values) ? here : std::nullopt;
}

std::int64_t Intervals::most_iterations(const Range& range) {
    const std::int64_t here = estimate.most_iterations(range);
    return has_at_most({&range, 1}, here, Basis::Values) ? here : sure().most_iterations(range);
}

bool Intervals::prove(const std::function<bool(const Of&)>& proof) {
    return proof([&](ExprId expr) { return sure().of(expr); }) ||
           (symbolic_ && proof([&](ExprId expr) { return estimate.of(expr); }) &&
            proof([&](ExprId expr) { return of(expr); }));
}

std::int64_t Intervals::extent(VarId array, std::size_t axis) {
    const std::int64_t here = estimate.extent(array, axis);
    require(call_.kernel[array].shape[axis], {here, here});
    return here;
}

void Intervals::require(ExprId expr, Interval limits) {
    if (!symbolic_ || sure().of(expr).within(limits)) return;
    trace_->taken.values = true;
    refuse_unless(expr, limits);
}

void Intervals::refuse_unless(ExprId expr, Interval limits) {
    if (!symbolic_) return;
    const Limits found = symbolic_->of(expr);
    trace_->guards.insert(found.premises.begin(), found.premises.end());
    trace_->guards.insert({found.lo + -limits.lo, Formula{limits.hi} - found.hi});
}

void Intervals::define(const Let& let) {
    estimate.define(let);
    if (symbolic_) symbolic_->define(let);
}

void Intervals::define(const Range& range) {
    estimate.define(range);
    if (symbolic_) symbolic_->define(range);
}

void Intervals::limit(VarId var, Interval interval) {
    estimate.limit(var, interval);
    if (symbolic_) symbolic_->limit(var, interval);
}

Liberties Intervals::taken() const { return trace_ ? trace_->taken : Liberties{}; }

ExprId Intervals::guard(Kernel& kernel) const {
    return symbolic_ ? guard_of(kernel, symbolic_->formulas, trace_->guards) : Builder(kernel).boolean(true);
}

}  // namespace tegula::prepare
