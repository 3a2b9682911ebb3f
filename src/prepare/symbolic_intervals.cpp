#include "prepare/symbolic_intervals.h"

#include <algorithm>

namespace tegula::prepare {
namespace {

using namespace ir;

/// The inputs that stand alone as an axis of a parameter, and so are never negative.
VarSet sizes_of(const Kernel& kernel) {
    VarSet sizes;
    for (const VarId input : kernel.inputs) {
        for (const ExprId extent : kernel[input].shape) {
            if (kernel[extent].op == Op::Read) sizes.insert(kernel[extent].var);
        }
    }
    return sizes;
}

Limits limits_of(Interval interval) { return {{interval.lo}, {interval.hi}}; }

Claims premises_of(const Limits& a, const Limits& b) {
    Claims both = a.premises;
    both.insert(b.premises.begin(), b.premises.end());
    return both;
}

std::optional<Wide> constant_in(const Limits& limits) {
    return limits.is_exact() && limits.lo.is_constant() ? std::optional(limits.lo.constant) : std::nullopt;
}

}  // namespace

SymbolicIntervals::SymbolicIntervals(const Call& call, bool may_suppose)
    : always(call, sizes_of(call.kernel)), call_(call), may_suppose_(may_suppose) {}

bool SymbolicIntervals::suppose(const Formula& claim, Claims& premises) const {
    if (formulas.proves(claim)) return true;
    if (!may_suppose_ || !formulas.is_modest(claim) || formulas.value(claim) < 0) return false;
    premises.insert(claim);
    return true;
}

bool SymbolicIntervals::suppose_within(Limits& limits, Interval interval) const {
    return formulas.is_modest(limits.lo) && formulas.is_modest(limits.hi) &&
           suppose(limits.lo + -interval.lo, limits.premises) &&
           suppose(Formula{interval.hi} - limits.hi, limits.premises);
}

/// An extent such as max(N - 1, 0) is best read as N - 1, which other bounds then cancel.
Formula SymbolicIntervals::at_least_zero(const Formula& formula, Claims& premises) {
    return formulas.value(formula) > 0 && suppose(formula, premises) ? formula : formulas.max(formula, {});
}

bool SymbolicIntervals::is_of_inputs(ExprId id) {
    if (const auto known = of_inputs_.find(id); known != of_inputs_.end()) return known->second;
    const Kernel& kernel = call_.kernel;
    const Expr& expr = kernel[id];
    // No guard may rest on an input whose value the call leaves out.
    const bool is_input = expr.op == Op::Read && !is_float(expr.type) &&
                          std::ranges::count(kernel.inputs, expr.var) > 0 && known_value(kernel, call_.arguments, id);
    const bool result =
        expr.var ? is_input : std::ranges::all_of(expr.args, [&](ExprId arg) { return is_of_inputs(arg); });
    return of_inputs_[id] = result;
}

Limits SymbolicIntervals::bound(ExprId id, Known& known) {
    if (const auto found = known.find(id); found != known.end()) return found->second;
    std::optional<Limits> limits = derive(id, known);
    if (limits && !suppose_within(*limits, Interval::of_type(call_.kernel[id].type))) limits.reset();
    if ((!limits || !limits->is_exact()) && is_of_inputs(id)) {
        const Wide value = wide(known_value(call_.kernel, call_.arguments, id).value());
        const Formula atom = formulas.input(id, value, always.of(id));
        limits = Limits{atom, atom};
    }
    return known[id] = limits ? std::move(*limits) : limits_of(always.of(id));
}

/// The bounds of an expression if it did not wrap.
std::optional<Limits> SymbolicIntervals::derive(ExprId id, Known& known) {
    const Kernel& kernel = call_.kernel;
    const Expr& expr = kernel[id];
    if (expr.op == Op::Read && vars_.contains(expr.var)) return vars_.at(expr.var);
    if (expr.op == Op::Const || expr.var || expr.type == Type::Bool) return std::nullopt;
    if (expr.op == Op::Select) return choose(expr, known);
    if (is_float(kernel[expr.args[0]].type)) return std::nullopt;
    const Limits a = bound(expr.args.front(), known);
    const Limits b = bound(expr.args.back(), known);
    // As an atom, such a product needs no premises.
    if (expr.op == Op::Mul && is_of_inputs(id) && !constant_in(a) && !constant_in(b)) return std::nullopt;
    return operate(expr, a, b);
}

Limits SymbolicIntervals::choose(const Expr& select, Known& known) {
    const Limits a = bound(select.args[1], known);
    const Limits b = bound(select.args[2], known);
    const Expr& test = call_.kernel[select.args[0]];
    // The count of a range.
    if (test.op == Op::Lt && call_.kernel[test.args[0]].type == Type::I64 && a.is_exact() && constant_in(b) == 0) {
        const Limits begin = bound(test.args[0], known);
        const Limits end = bound(test.args[1], known);
        if (begin.is_exact() && end.is_exact() && end.lo - begin.lo == a.lo) {
            Claims premises = premises_of(a, {{}, {}, premises_of(begin, end)});
            const Formula count = at_least_zero(a.lo, premises);
            return {count, count, std::move(premises)};
        }
    }
    return {formulas.min(a.lo, b.lo), formulas.max(a.hi, b.hi), premises_of(a, b)};
}

std::optional<Limits> SymbolicIntervals::operate(const Expr& expr, const Limits& a, const Limits& b) {
    Claims premises = premises_of(a, b);
    const auto limits = [&](Formula lo, Formula hi) { return Limits{std::move(lo), std::move(hi), premises}; };
    switch (expr.op) {
        case Op::Convert: return a;
        case Op::Saturate: {
            const Interval type = Interval::of_type(expr.type);
            const auto clamp = [&](const Formula& x) { return formulas.min(formulas.max(x, {type.lo}), {type.hi}); };
            return limits(clamp(a.lo), clamp(a.hi));
        }
        case Op::Neg: return limits(a.hi * -1, a.lo * -1);
        case Op::Abs: return limits(formulas.max(formulas.max(a.lo, a.hi * -1), {}), formulas.max(a.lo * -1, a.hi));
        case Op::Add: return limits(a.lo + b.lo, a.hi + b.hi);
        case Op::Sub: return limits(a.lo - b.hi, a.hi - b.lo);
        case Op::Mul: return multiply(a, b);
        case Op::Min: return limits(formulas.min(a.lo, b.lo), formulas.min(a.hi, b.hi));
        case Op::Max:
            if (a.is_exact() && b.is_exact() && (constant_in(a) == 0 || constant_in(b) == 0)) {
                const Formula extent = at_least_zero(a.lo + b.lo, premises);
                return limits(extent, extent);
            }
            return limits(formulas.max(a.lo, b.lo), formulas.max(a.hi, b.hi));
        case Op::FloorDiv: return divide(a, b);
        case Op::Mod:
            premises = b.premises;
            if (suppose(b.lo + -1, premises)) return limits({}, b.hi + -1);
            return limits(formulas.min(b.lo + 1, {}), formulas.max(b.hi + -1, {}));
        case Op::And: {
            const bool by_a =
                formulas.value(a.lo) >= 0 && (formulas.value(b.lo) < 0 || formulas.value(a.hi) < formulas.value(b.hi));
            const Limits& mask = constant_in(b) >= 0 || !by_a ? b : a;
            premises = mask.premises;
            return suppose(mask.lo, premises) ? std::optional(limits({}, mask.hi)) : std::nullopt;
        }
        case Op::Or:
        case Op::Xor:
            if (!suppose(a.lo, premises) || !suppose(b.lo, premises)) return std::nullopt;
            return limits({}, a.hi + b.hi);
        case Op::Shl:
        case Op::Shr: {
            const Wide count = constant_in(b).value_or(-1);
            if (count < 0 || count > std::min(8 * byte_size(expr.type) - 1, 62)) return std::nullopt;
            const Limits scale{{Wide{1} << count}, {Wide{1} << count}, b.premises};
            return expr.op == Op::Shl ? multiply(a, scale) : divide(a, scale);
        }
        case Op::Remap: premises = b.premises; return limits({}, formulas.max(b.hi + -1, {}));
        default: return std::nullopt;
    }
}

std::optional<Limits> SymbolicIntervals::multiply(const Limits& a, const Limits& b) {
    if (constant_in(a) && !constant_in(b)) return multiply(b, a);
    Claims premises = premises_of(a, b);
    if (const auto factor = constant_in(b)) {
        if (*factor < -Formulas::largest_factor || *factor > Formulas::largest_factor) return std::nullopt;
        return Limits{(*factor < 0 ? a.hi : a.lo) * *factor, (*factor < 0 ? a.lo : a.hi) * *factor, premises};
    }
    for (const Formula* operand : {&a.lo, &a.hi, &b.lo, &b.hi}) {
        if (!suppose(*operand + Formulas::largest_operand, premises) ||
            !suppose(Formula{Formulas::largest_operand} - *operand, premises))
            return std::nullopt;
    }
    Limits result{formulas.product(a.lo, b.lo), formulas.product(a.hi, b.hi), premises};
    if (suppose(a.lo, result.premises) && suppose(b.lo, result.premises)) return result;
    const Formula first = formulas.product(a.lo, b.hi);
    const Formula second = formulas.product(a.hi, b.lo);
    return Limits{formulas.min(formulas.min(result.lo, result.hi), formulas.min(first, second)),
                  formulas.max(formulas.max(result.lo, result.hi), formulas.max(first, second)), premises};
}

std::optional<Limits> SymbolicIntervals::divide(const Limits& a, const Limits& b) {
    Claims premises = premises_of(a, b);
    if (!suppose(b.lo + -1, premises) || !suppose(b.hi + -1, premises)) return std::nullopt;
    return Limits{formulas.min(formulas.quotient(a.lo, b.lo), formulas.quotient(a.lo, b.hi)),
                  formulas.max(formulas.quotient(a.hi, b.lo), formulas.quotient(a.hi, b.hi)), premises};
}

std::optional<Limits> SymbolicIntervals::cells(std::span<const Range> ranges) {
    Limits all{{1}, {1}};
    for (const Range& range : ranges) {
        const Limits low = of(range.step > 0 ? range.begin : range.end);
        const Limits high = of(range.step > 0 ? range.end : range.begin);
        const Wide step = range.step > 0 ? Wide{range.step} : -Wide{range.step};
        Claims premises = premises_of(low, high);
        Formula count = formulas.quotient(high.hi - low.lo + (step - 1), {step});
        // A lone count may as well be negative, since it only bounds from above.
        if (ranges.size() > 1) count = formulas.max(count, {});
        const auto product = multiply(all, {count, count, premises});
        if (!product || !formulas.is_modest(product->hi)) return std::nullopt;
        all = {product->hi, product->hi, product->premises};
    }
    return all;
}

Limits SymbolicIntervals::given(ExprId expr, std::span<const ExprId> conditions) {
    Known facts;
    const auto assume = [&](ExprId small, ExprId large, Wide gap) {
        const Limits a = of(small);
        const Limits b = of(large);
        narrow(small, {a.lo, b.hi + -gap, premises_of(a, b)}, facts);
        narrow(large, {a.lo + gap, b.hi, premises_of(a, b)}, facts);
    };
    for (const auto& [left, right, gap, unequal] : comparisons_in(call_.kernel, conditions)) {
        if (!unequal) assume(left, right, gap);
        if (unequal && formulas.proves(of(left).lo - of(right).hi)) assume(right, left, 1);
        if (unequal && formulas.proves(of(right).lo - of(left).hi)) assume(left, right, 1);
    }
    return facts.empty() ? of(expr) : bound(expr, facts);
}

/// Narrows one side of a comparison, and the one term of it that varies, if it is a sum.
void SymbolicIntervals::narrow(ExprId side, const Limits& to, Known& known) {
    const auto apply = [&](ExprId term, const Limits& limits) {
        Limits& old = known.try_emplace(term, of(term)).first->second;
        if (!old.is_exact())
            old = {formulas.max(old.lo, limits.lo), formulas.min(old.hi, limits.hi), premises_of(old, limits)};
    };
    apply(side, to);
    if (call_.kernel[side].type != Type::I64) return;
    const Affine sum = affine(call_.kernel, side);
    Limits rest{{sum.constant}, {}, to.premises};
    ExprId varying;
    for (const auto& [term, coefficient] : sum.terms) {
        const Limits part = of(term);
        if (!part.is_exact() && coefficient == 1 && !varying) {
            varying = term;
            continue;
        }
        if (!part.is_exact() || coefficient < -Formulas::largest_factor || coefficient > Formulas::largest_factor)
            return;
        rest = {rest.lo + part.lo * coefficient, {}, premises_of(rest, part)};
    }
    if (!varying || varying == side) return;
    Limits whole{of(varying).lo + rest.lo, of(varying).hi + rest.lo, premises_of(rest, of(varying))};
    if (suppose_within(whole, Interval::of_type(Type::I64)))
        apply(varying, {to.lo - rest.lo, to.hi - rest.lo, whole.premises});
}

void SymbolicIntervals::define(const Let& let) {
    always.define(let);
    if (!is_float(call_.kernel[let.var].type)) define(let.var, of(let.value));
}

void SymbolicIntervals::define(const Range& range) {
    always.define(range);
    const Limits begin = of(range.begin);
    const Limits end = of(range.end);
    const Wide sign = range.step > 0 ? 1 : -1;
    const Formula start = sign > 0 ? begin.lo : begin.hi;
    Formula last = (sign > 0 ? end.hi : end.lo) + -sign;
    if (begin.is_exact())
        last = start + formulas.quotient((last - start) * sign, {sign * range.step}) * Wide{range.step};
    define(range.var, {sign > 0 ? start : last, sign > 0 ? last : start, premises_of(begin, end)});
}

void SymbolicIntervals::define(VarId var, Limits limits) {
    const auto found = vars_.find(var);
    if (found != vars_.end() && found->second == limits) return;
    vars_[var] = std::move(limits);
    known_ = {};
}

void SymbolicIntervals::limit(VarId var, Interval interval) {
    always.limit(var, interval);
    vars_.erase(var);
    known_ = {};
}

}  // namespace tegula::prepare
