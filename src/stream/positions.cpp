#include "stream/positions.h"

#include <algorithm>

namespace tegula::stream {
namespace {

using namespace ir;
using Base = Position::Base;

/// Within these, no sum or product of a few fractions overflows. Nothing further away could be kept in memory.
constexpr Wide farthest = Wide{1} << 40;
constexpr Wide finest = Wide{1} << 24;
/// In entries. Every window is as long as the wait before the first.
constexpr Wide longest_wait = 1 << 16;

bool is_modest(Fraction value) {
    return -Fraction(farthest) < value && value < farthest && value.denominator() <= finest;
}

bool is_constant(const Position& position) { return position.base == Base::Start && position.lo == position.hi; }

Position scaled(const Position& a, Fraction factor) {
    if (factor == 0) return {};
    return {a.base, a.rate * factor, std::min(a.lo * factor, a.hi * factor), std::max(a.lo * factor, a.hi * factor)};
}

std::optional<Position> sum(const Position& a, const Position& b) {
    if (a.base != b.base && a.base != Base::Start && b.base != Base::Start) return std::nullopt;
    const Fraction rate = a.rate + b.rate;
    return Position{rate == 0 ? Base::Start : std::max(a.base, b.base), rate, a.lo + b.lo, a.hi + b.hi};
}

std::optional<Position> hull(const Position& a, const Position& b) {
    if (a.base != b.base || a.rate != b.rate) return std::nullopt;
    return Position{a.base, a.rate, std::min(a.lo, b.lo), std::max(a.hi, b.hi)};
}

/// Rounded down, for a positive divisor.
Position quotient(const Position& a, Fraction divisor) {
    if (a.base == Base::Start) return {a.base, 0, -(-a.lo / divisor).ceil(), -(-a.hi / divisor).ceil()};
    return {a.base, a.rate / divisor, (a.lo - divisor + 1) / divisor, a.hi / divisor};
}

/// Such as the spacing `2 ** level`.
std::optional<Position> power(const Position& base, const Position& exponent) {
    if (!is_constant(base) || base.lo < 2 || exponent.base != Base::Start || exponent.lo < 0) return std::nullopt;
    const auto raised = [&](Fraction times) {
        Fraction value = 1;
        for (std::int64_t left = times.ceil(); left > 0 && is_modest(value); --left) value = value * base.lo;
        return value;
    };
    return Position{Base::Start, 0, raised(exponent.lo), raised(exponent.hi)};
}

}  // namespace

std::optional<Position> Positions::of(ExprId expr) {
    const std::optional<Position> position = find(expr);
    return position && position->rate < 0 ? std::nullopt : position;
}

std::optional<Position> Positions::of_extent(ExprId expr) {
    for (const ExprId id : all_exprs(call_.kernel, std::vector{expr})) {
        if (!reads_size(id)) continue;
        const Expr& node = call_.kernel[id];
        const std::optional<Position> part = find(id);
        if (!part || node.op == Op::Select) return std::nullopt;
        keep_phase(part->rate);
        if (node.op == Op::Mod) keep_phase(find(node.args[0]).value().rate / find(node.args[1]).value().lo);
    }
    return of(expr);
}

void Positions::keep_phase(Fraction rate) {
    if (period_ < farthest) period_ *= (rate * period_).denominator();
}

bool Positions::wait_until_past(const Position& bound, const Position& end) {
    if (!may_wait_ || bound.base != Base::Start || end.base != Base::End || !(0 < end.rate)) return false;
    const Fraction time = (bound.hi + 1 - end.lo) / end.rate;
    if (longest_wait < time) return false;
    raise(least_length_, time);
    return true;
}

void Positions::define(const Let& let) {
    intervals_.define(let);
    if (!is_integer(call_.kernel[let.var].type)) return;
    if (const auto position = find(let.value); position && position->base != Base::End) vars_[let.var] = *position;
}

void Positions::define(const Range& range) {
    intervals_.define(range);
    const auto first = find(range.step > 0 ? range.begin : range.end);
    const auto last = find(range.step > 0 ? range.end : range.begin);
    if (!first || !last || first->base != last->base || first->rate != last->rate) return;
    const Fraction lo = first->lo + (range.step > 0 ? 0 : 1);
    vars_[range.var] = {first->base, first->rate, lo, std::max(lo, last->hi - (range.step > 0 ? 1 : 0))};
}

void Positions::define_along(const Range& range, const Position& begin, const Position& end) {
    intervals_.define(range);
    vars_[range.var] = {Base::Cell, end.rate};
    keep_phase(end.rate / range.step);
    earliest_ = std::min(Fraction(0), begin.lo / end.rate);
    overrun_ = (end.hi - 1) / end.rate;
}

std::optional<Position> Positions::find(ExprId id) {
    if (const auto known = known_.find(id); known != known_.end()) return known->second;
    const Expr& expr = call_.kernel[id];
    if (!is_integer(expr.type)) return std::nullopt;
    std::optional<Position> found = follow(expr);
    // Narrower integers wrap, unless they stay near the start.
    const prepare::Interval type = prepare::Interval::of_type(expr.type);
    if (found && expr.type != Type::I64 && (found->base != Base::Start || found->lo < type.lo || type.hi < found->hi))
        found.reset();
    if (!found && !reads_size(id)) found = {Base::Start, 0, intervals_.of(id).lo, intervals_.of(id).hi};
    if (found && !(is_modest(found->rate) && is_modest(found->lo) && is_modest(found->hi))) found.reset();
    return known_[id] = found;
}

/// A parameter that is not streamed holds the same numbers in every window.
std::optional<Position> Positions::values_of(const Expr& load) {
    const Var& var = call_.kernel[load.var];
    if (var.role != Role::Input || load.type == Type::U64) return std::nullopt;
    const Array& given = call_.arguments.at(var.name);
    if (!given.data || given.size() == 0) return std::nullopt;
    std::int64_t lo = INT64_MAX;
    std::int64_t hi = INT64_MIN;
    for (std::int64_t i = 0; i < given.size(); ++i) {
        lo = std::min(lo, given.at(i).as_int());
        hi = std::max(hi, given.at(i).as_int());
    }
    std::optional<Position> values = Position{Base::Start, 0, lo, hi};
    for (std::size_t fill = var.shape.size(); values && fill < load.args.size(); ++fill) {
        const std::optional<Position> outside = find(load.args[fill]);
        values = outside ? hull(*values, *outside) : std::nullopt;
    }
    return values;
}

std::optional<Position> Positions::extreme(Op op, Position a, Position b) {
    if (a.base > b.base) std::swap(a, b);
    if (a.base == b.base && a.rate == b.rate) {
        return op == Op::Min ? Position{a.base, a.rate, std::min(a.lo, b.lo), std::min(a.hi, b.hi)}
                             : Position{a.base, a.rate, std::max(a.lo, b.lo), std::max(a.hi, b.hi)};
    }
    if (b.rate < 0) return std::nullopt;
    if (op == Op::Max && a.base == Base::Start && b.base == Base::Cell) {
        raise(b.hi, a.hi - b.rate * earliest_);
        return b;
    }
    if (op == Op::Max && a.base == Base::Start) {
        raise(least_length_, (a.hi - b.lo) / b.rate);
        return b;
    }
    if (op == Op::Min && wait_until_past(a, b)) return a;
    if (op == Op::Max || a.base != Base::Cell || b.base != Base::End || a.rate != b.rate) return std::nullopt;
    a.lo = std::min(a.lo, b.lo - a.rate * overrun_);
    return a;
}

std::optional<Position> Positions::follow(const Expr& expr) {
    if (expr.op == Op::Read && expr.var == size_) return Position{Base::End, 1};
    if (expr.op == Op::Read) return vars_.contains(expr.var) ? std::optional(vars_.at(expr.var)) : std::nullopt;
    if (expr.op == Op::Load) return values_of(expr);
    if (expr.op == Op::Const) return std::nullopt;
    const auto a = find(expr.args[expr.op == Op::Select ? 1 : 0]);
    const auto b = find(expr.args.back());
    if (!a || !b) return std::nullopt;
    const bool divides = is_constant(*b) && 0 < b->lo;
    switch (expr.op) {
        case Op::Convert: return a;
        case Op::Neg: return scaled(*a, -1);
        case Op::Add: return sum(*a, *b);
        case Op::Sub: return sum(*a, scaled(*b, -1));
        case Op::Mul:
            if (is_constant(*a)) return scaled(*b, a->lo);
            return is_constant(*b) ? std::optional(scaled(*a, b->lo)) : std::nullopt;
        case Op::FloorDiv: return divides ? std::optional(quotient(*a, b->lo)) : std::nullopt;
        case Op::Mod:
            if (!divides || a->base == Base::Start) return std::nullopt;
            return Position{Base::Start, 0, 0, b->lo - 1};
        case Op::Shl:
        case Op::Shr: {
            if (!is_constant(*b) || b->lo < 0 || 24 < b->lo) return std::nullopt;
            const Fraction scale = Wide{1} << b->lo.ceil();
            return expr.op == Op::Shl ? scaled(*a, scale) : quotient(*a, scale);
        }
        case Op::Pow: return power(*a, *b);
        case Op::Min:
        case Op::Max: return extreme(expr.op, *a, *b);
        case Op::Select: return hull(*a, *b);
        default: return std::nullopt;
    }
}

}  // namespace tegula::stream
