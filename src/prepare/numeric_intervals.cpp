#include "prepare/numeric_intervals.h"

#include <algorithm>
#include <limits>

#include "ir/builder.h"

namespace tegula::prepare {
namespace {

using namespace ir;

/// The bounds of a function that is monotonic in each operand.
template <class Function>
Interval corners(Interval a, Interval b, Function f) {
    const auto [lo, hi] = std::minmax({f(a.lo, b.lo), f(a.lo, b.hi), f(a.hi, b.lo), f(a.hi, b.hi)});
    return {lo, hi};
}

std::optional<Interval> product(Interval a, Interval b) {
    const Interval small = Interval::of_type(Type::I64);
    if (!a.within(small) || !b.within(small)) return std::nullopt;
    return corners(a, b, [](Wide x, Wide y) { return x * y; });
}

std::optional<Interval> shifted(const Expr& expr, Interval a, Interval count) {
    if (!count.within({0, std::min(8 * byte_size(expr.type) - 1, 62)})) return std::nullopt;
    const Interval scale{Wide{1} << count.lo, Wide{1} << count.hi};
    return expr.op == Op::Shl ? product(a, scale) : corners(a, scale, floor_div);
}

/// The bounds of an integer operation if it did not wrap.
std::optional<Interval> exact(const Expr& expr, Interval a, Interval b) {
    switch (expr.op) {
        case Op::Convert: return a;
        case Op::Saturate: {
            const Interval type = Interval::of_type(expr.type);
            return Interval{std::clamp(a.lo, type.lo, type.hi), std::clamp(a.hi, type.lo, type.hi)};
        }
        case Op::Neg: return Interval{-a.hi, -a.lo};
        case Op::Abs: return Interval{std::max({a.lo, -a.hi, Wide{0}}), std::max(-a.lo, a.hi)};
        case Op::Add: return Interval{a.lo + b.lo, a.hi + b.hi};
        case Op::Sub: return Interval{a.lo - b.hi, a.hi - b.lo};
        case Op::Mul: return product(a, b);
        case Op::Min: return Interval{std::min(a.lo, b.lo), std::min(a.hi, b.hi)};
        case Op::Max: return Interval{std::max(a.lo, b.lo), std::max(a.hi, b.hi)};
        case Op::FloorDiv: return b.lo > 0 || b.hi < 0 ? std::optional(corners(a, b, floor_div)) : std::nullopt;
        case Op::Mod:
            if (a.lo == a.hi && b.lo == b.hi && b.lo != 0) {
                const Wide rest = a.lo - floor_div(a.lo, b.lo) * b.lo;
                return Interval{rest, rest};
            }
            return Interval{std::min(b.lo + 1, Wide{0}), std::max(b.hi - 1, Wide{0})};
        case Op::And:
            if (a.lo < 0 && b.lo < 0) return std::nullopt;
            return Interval{0, a.lo < 0 ? b.hi : b.lo < 0 ? a.hi : std::min(a.hi, b.hi)};
        case Op::Or:
        case Op::Xor: return a.lo >= 0 && b.lo >= 0 ? std::optional(Interval{0, a.hi + b.hi}) : std::nullopt;
        case Op::Shl:
        case Op::Shr: return shifted(expr, a, b);
        case Op::Remap: return Interval{0, std::max(b.hi - 1, Wide{0})};
        default: return std::nullopt;
    }
}

void add_comparisons(const Kernel& kernel, ExprId condition, bool holds, std::vector<Comparison>& found, int& budget) {
    if (--budget < 0) return;
    const Expr& test = kernel[condition];
    if (test.op == Op::Not) return add_comparisons(kernel, test.args[0], !holds, found, budget);
    if (test.op == (holds ? Op::And : Op::Or)) {
        add_comparisons(kernel, test.args[0], holds, found, budget);
        return add_comparisons(kernel, test.args[1], holds, found, budget);
    }
    if (test.args.size() != 2 || !is_integer(kernel[test.args[0]].type)) return;
    const ExprId left = test.args[0];
    const ExprId right = test.args[1];
    if (test.op == Op::Lt || test.op == Op::Le) {
        const bool strict = (test.op == Op::Lt) == holds;
        found.push_back({holds ? left : right, holds ? right : left, strict ? 1 : 0});
    } else if (test.op == (holds ? Op::Eq : Op::Ne)) {
        found.insert(found.end(), {{left, right}, {right, left}});
    } else if (test.op == Op::Eq || test.op == Op::Ne) {
        found.push_back({left, right, 0, true});
    }
}

}  // namespace

std::vector<Comparison> comparisons_in(const Kernel& kernel, std::span<const ExprId> conditions) {
    std::vector<Comparison> found;
    for (const ExprId condition : conditions) {
        // A condition that reuses its parts can be exponentially large as a tree.
        int budget = 64;
        add_comparisons(kernel, condition, true, found, budget);
    }
    return found;
}

Interval Interval::of_type(Type type) { return {wide(Scalar::lowest(type)), wide(Scalar::highest(type))}; }

Interval hull(Interval a, Interval b) { return {std::min(a.lo, b.lo), std::max(a.hi, b.hi)}; }

Interval NumericIntervals::of(ExprId expr) { return bound(expr, known_); }

Interval NumericIntervals::given(ExprId expr, std::span<const ExprId> conditions) {
    Known facts;
    for (const auto& [left, right, gap, unequal] : comparisons_in(call_.kernel, conditions)) {
        if (!unequal) assume_at_most(left, right, gap, facts);
        // Being unequal to one end of its own range narrows a value by one.
        if (unequal && of(left).lo >= of(right).hi) assume_at_most(right, left, 1, facts);
        if (unequal && of(left).hi <= of(right).lo) assume_at_most(left, right, 1, facts);
    }
    return facts.empty() ? of(expr) : bound(expr, facts);
}

std::optional<std::int64_t> NumericIntervals::value(ExprId expr) {
    const Interval interval = of(expr);
    return interval.lo == interval.hi ? std::optional(static_cast<std::int64_t>(interval.lo)) : std::nullopt;
}

std::int64_t NumericIntervals::most_iterations(const Range& range) {
    const Interval begin = of(range.begin);
    const Interval end = of(range.end);
    const Wide span = range.step > 0 ? end.hi - begin.lo : begin.hi - end.lo;
    const Wide step = range.step > 0 ? Wide{range.step} : -Wide{range.step};
    return static_cast<std::int64_t>(
        std::clamp<Wide>((span + step - 1) / step, 0, std::numeric_limits<std::int64_t>::max()));
}

std::int64_t NumericIntervals::extent(VarId array, std::size_t axis) { return extent(call_.kernel[array].shape[axis]); }

std::int64_t NumericIntervals::extent(ExprId expr) {
    const auto extent = known_value(call_.kernel, call_.arguments, expr);
    if (!extent) internal_error("a shape depends on more than the scalar inputs");
    return extent->as_int();
}

void NumericIntervals::define(const Let& let) {
    if (!is_float(call_.kernel[let.var].type)) define(let.var, of(let.value));
}

void NumericIntervals::define(const Range& range) {
    const Interval begin = of(range.begin);
    const Interval end = of(range.end);
    const Wide start = range.step > 0 ? begin.lo : begin.hi;
    Wide last = range.step > 0 ? end.hi - 1 : end.lo + 1;
    if (most_iterations(range) == 0) {
        last = start;
    } else if (begin.lo == begin.hi) {
        last = start + (last - start) / range.step * range.step;
    }
    define(range.var, {std::min(start, last), std::max(start, last)});
}

void NumericIntervals::define(VarId var, Interval interval) {
    const auto [entry, is_new] = vars_.try_emplace(var, interval);
    if (is_new || entry->second == interval) return;
    entry->second = interval;
    known_ = {};
}

void NumericIntervals::limit(VarId var, Interval interval) {
    vars_[var] = interval;
    known_ = {};
}

Interval NumericIntervals::bound_leaf(const Expr& leaf, Known& known) {
    const Var& var = call_.kernel[leaf.var];
    if (leaf.op == Op::Read && var.role == Role::Input) {
        if (sizes_) return sizes_->contains(leaf.var) ? Interval{0, largest_size} : Interval::of_type(leaf.type);
        const Array& given = call_.arguments.at(var.name);
        if (given.data) return {wide(given.at(0)), wide(given.at(0))};
    }
    if (leaf.op == Op::Read) return vars_.try_emplace(leaf.var, Interval::of_type(leaf.type)).first->second;
    if (var.data.empty() && !vars_.contains(leaf.var)) return Interval::of_type(leaf.type);
    Interval entries = var.data.empty() ? vars_.at(leaf.var) : Interval{wide(var.data[0]), wide(var.data[0])};
    for (const Scalar entry : var.data) entries = hull(entries, {wide(entry), wide(entry)});
    for (std::size_t fill = var.shape.size(); fill < leaf.args.size(); ++fill) {
        entries = hull(entries, bound(leaf.args[fill], known));
    }
    return entries;
}

Interval NumericIntervals::bound(ExprId id, Known& known) {
    if (const auto found = known.find(id); found != known.end()) return found->second;
    const Kernel& kernel = call_.kernel;
    const Expr& expr = kernel[id];
    Interval result = Interval::of_type(expr.type);
    if (expr.op == Op::Const) {
        result = {wide(expr.value), wide(expr.value)};
    } else if (expr.op == Op::Read || expr.op == Op::Load) {
        result = bound_leaf(expr, known);
    } else if (expr.op == Op::Select) {
        result = hull(bound(expr.args[1], known), bound(expr.args[2], known));
    } else if (expr.type != Type::Bool && !is_float(kernel[expr.args[0]].type)) {
        const auto unwrapped = exact(expr, bound(expr.args.front(), known), bound(expr.args.back(), known));
        if (unwrapped && unwrapped->within(result)) result = *unwrapped;
    }
    return known[id] = result;
}

/// Narrows the terms of both sides by small + gap <= large.
void NumericIntervals::assume_at_most(ExprId small, ExprId large, Wide gap, Known& known) {
    const auto narrow = [&](ExprId term, Interval limit) {
        Interval& bounds = known.try_emplace(term, of(term)).first->second;
        const Interval narrowed{std::max(bounds.lo, limit.lo), std::min(bounds.hi, limit.hi)};
        if (narrowed.lo <= narrowed.hi) bounds = narrowed;
    };
    const auto narrow_sum = [&](ExprId side, Interval limit) {
        const Interval whole = of(side);
        narrow(side, limit);
        if (call_.kernel[side].type != Type::I64 || whole == Interval::of_type(Type::I64)) return;
        for (const auto& [term, coefficient] : affine(call_.kernel, side).terms) {
            if (coefficient != 1 || of(term) == Interval::of_type(Type::I64)) continue;
            const Interval rest{whole.lo - of(term).lo, whole.hi - of(term).hi};
            if (rest.lo == rest.hi) narrow(term, {limit.lo - rest.lo, limit.hi - rest.lo});
        }
    };
    narrow_sum(small, {of(small).lo, of(large).hi - gap});
    narrow_sum(large, {of(small).lo + gap, of(large).hi});
}

}  // namespace tegula::prepare
