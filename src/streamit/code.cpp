#include "streamit/code.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "ir/fold.h"

namespace tegula::streamit {
namespace {

using namespace ir;
using Bounds = std::pair<std::int64_t, std::int64_t>;

/// A taller expression gets a name, so that whatever walks it has stack enough.
constexpr int tallest_unnamed = 40;

bool is_comparison(Op op) { return op == Op::Eq || op == Op::Ne || op == Op::Lt || op == Op::Le; }

/// The bounds of an operation on ints if it did not wrap; nothing if they are not known.
std::optional<Bounds> bounds_of(Op op, const Atom& left, const Atom& right) {
    const std::int64_t a = left.lo;
    const std::int64_t b = left.hi;
    const std::int64_t c = right.lo;
    const std::int64_t d = right.hi;
    const bool shifts = right.known() && right.within(0, 31);
    switch (op) {
        case Op::Add: return Bounds{a + c, b + d};
        case Op::Sub: return Bounds{a - d, b - c};
        case Op::Mul: return std::minmax({a * c, a * d, b * c, b * d});
        case Op::Min: return Bounds{std::min(a, c), std::min(b, d)};
        case Op::Max: return Bounds{std::max(a, c), std::max(b, d)};
        case Op::FloorDiv: return a >= 0 && c > 0 ? std::optional(Bounds{a / d, b / c}) : std::nullopt;
        case Op::Mod: return c > 0 ? std::optional(Bounds{0, d - 1}) : std::nullopt;
        case Op::Shl: return shifts ? std::optional(Bounds{a << c, b << c}) : std::nullopt;
        case Op::Shr: return shifts ? std::optional(Bounds{a >> c, b >> c}) : std::nullopt;
        case Op::And:
            if (a < 0 && c < 0) return std::nullopt;
            return Bounds{0, a < 0 ? d : c < 0 ? b : std::min(b, d)};
        case Op::Or:
        case Op::Xor:
            if (a < 0 || c < 0) return std::nullopt;
            return Bounds{0, std::bit_ceil(static_cast<std::uint64_t>(std::max(b, d) + 1)) - 1};
        default: return std::nullopt;
    }
}

Atom folded(Op op, const Atom& left, const Atom& right) {
    if (left.type() == Type::I32 && (op == Op::FloorDiv || op == Op::Mod) && !right.is(0)) {
        const std::int64_t a = left.value.as_int();
        const std::int64_t b = right.value.as_int();
        return Atom::integer(op == Op::Mod ? a % b : a / b);
    }
    return Atom::of(fold(op, is_comparison(op) ? Type::Bool : left.type(), std::array{left.value, right.value}));
}

}  // namespace

Atom Atom::of(Scalar value) {
    const auto bound = value.type == Type::I32 ? static_cast<std::int32_t>(value.as_int()) : 0;
    return {value, {}, bound, bound, is_float(value.type) && value.bits != std::bit_cast<std::uint64_t>(-0.0)};
}

Atom Code::atom(ExprId expr, std::int64_t lo, std::int64_t hi) const {
    const Expr& node = kernel[expr];
    if (node.op == Op::Const) return node.type == Type::I64 ? Atom::integer(node.value.as_int()) : Atom::of(node.value);
    return {{node.type == Type::I64 ? Type::I32 : node.type},
            expr,
            static_cast<std::int32_t>(lo),
            static_cast<std::int32_t>(hi)};
}

Atom Code::result(ExprId expr, std::int64_t lo, std::int64_t hi) {
    ++cost;
    const Atom value = atom(expr, lo, hi);
    return kernel.height(expr) > tallest_unnamed ? named(value, "part") : value;
}

ExprId Code::expr(const Atom& atom) {
    return atom.known() ? build.constant(atom.value) : build.convert(atom.type(), atom.expr);
}

ExprId Code::index(const Atom& atom) {
    return atom.known() ? build.index(atom.value.as_int()) : build.convert(Type::I64, atom.expr);
}

Atom Code::unary(Op op, const Atom& value) {
    if (value.known()) return Atom::of(fold(op, op == Op::IsNan ? Type::Bool : value.type(), std::array{value.value}));
    if (op == Op::Neg && value.type() == Type::I32) return binary(Op::Sub, Atom::integer(0), value);
    return result(build.unary(op, expr(value)));
}

Atom Code::binary(Op op, const Atom& left, const Atom& right) {
    if (left.known() && right.known()) return folded(op, left, right);
    if (left.type() == Type::I32) {
        const bool signs_matter = (op == Op::FloorDiv || op == Op::Mod) && (left.lo < 0 || right.lo < 0);
        return signs_matter ? truncating_division(op, left, right) : integer_operation(op, left, right);
    }
    // Adding 0 changes only -0. The zeros that an expander pushes so cost nothing.
    if (op == Op::Add && left.never_minus_zero && right.known() && right.value.as_double() == 0) return left;
    Atom sum = result(build.binary(op, expr(left), expr(right)));
    if (op == Op::Add) sum.never_minus_zero = left.never_minus_zero || right.never_minus_zero;
    return sum;
}

Atom Code::integer_operation(Op op, const Atom& left, const Atom& right) {
    if (is_comparison(op)) {
        const bool wide = (is_wide(left) || left.known()) && (is_wide(right) || right.known());
        return result(wide ? build.binary(op, index(left), index(right)) : build.binary(op, expr(left), expr(right)));
    }
    const std::optional<Bounds> bounds = bounds_of(op, left, right);
    if (!bounds || bounds->first < least_int || bounds->second > most_int)
        return result(build.binary(op, expr(left), expr(right)));
    const auto [lo, hi] = *bounds;
    if ((!is_wide(left) && !left.known()) || (!is_wide(right) && !right.known()))
        return result(build.binary(op, expr(left), expr(right)), lo, hi);
    // A sum of counters is mostly taken up by an address.
    if (op == Op::Add || op == Op::Sub || op == Op::Mul) --cost;
    if (op == Op::Shl) return result(build.mul(index(left), build.index(std::int64_t{1} << right.lo)), lo, hi);
    return result(build.binary(op, index(left), index(right)), lo, hi);
}

Atom Code::truncating_division(Op op, const Atom& left, const Atom& right) {
    const Atom zero = Atom::integer(0);
    const ExprId a = expr(left);
    const ExprId b = expr(right);
    ExprId quotient;
    if (right.lo > 0) {
        const ExprId bias =
            build.select(build.binary(Op::Lt, a, expr(zero)), build.sub(b, expr(Atom::integer(1))), expr(zero));
        quotient = build.binary(Op::FloorDiv, build.add(a, bias), b);
    } else {
        const ExprId floor = build.binary(Op::FloorDiv, a, b);
        const ExprId rounded_down = build.binary(Op::And, build.binary(Op::Ne, build.mul(floor, b), a),
                                                 build.binary(Op::Lt, build.binary(Op::Xor, a, b), expr(zero)));
        quotient = build.add(floor, build.convert(Type::I32, rounded_down));
    }
    cost += 4;
    if (op == Op::FloorDiv) return result(quotient);
    const ExprId rest = build.sub(a, build.mul(quotient, b));
    return right.lo > 0 ? result(rest, 1 - right.hi, right.hi - 1) : result(rest);
}

Atom Code::select(const Atom& condition, const Atom& chosen, const Atom& otherwise) {
    if (condition.known()) return condition.is(0) ? otherwise : chosen;
    const ExprId a = expr(chosen);
    const ExprId b = expr(otherwise);
    const Expr& test = kernel[condition.expr];
    if (chosen.type() == Type::I32 && (test.op == Op::Lt || test.op == Op::Le)) {
        if (test.args == std::vector{a, b}) return binary(Op::Min, chosen, otherwise);
        if (test.args == std::vector{b, a}) return binary(Op::Max, chosen, otherwise);
    }
    return result(build.select(condition.expr, a, b), std::min(chosen.lo, otherwise.lo),
                  std::max(chosen.hi, otherwise.hi));
}

Atom Code::convert(Type type, const Atom& value) {
    if (type == value.type()) return value;
    const Op op = type == Type::I32 && is_float(value.type()) ? Op::Saturate : Op::Convert;
    if (value.known()) return Atom::of(fold(op, type, std::array{value.value}));
    const ExprId converted = build.make({op, type, {expr(value)}});
    return value.type() == Type::Bool ? result(converted, 0, 1) : result(converted);
}

Atom Code::named(Atom value, std::string_view name) {
    if (value.known()) return value;
    const Expr& node = kernel[value.expr];
    const bool steady = node.op == Op::Read && kernel[node.var].role != Role::Mutable;
    if (steady || (is_wide(value) && kernel.height(value.expr) <= tallest_unnamed)) return value;
    const VarId var = variable(name, node.type, Role::Value);
    out.emplace_back(Let{var, value.expr});
    value.expr = build.read(var);
    return value;
}

VarId Code::variable(std::string_view name, Type type, Role role) {
    return kernel.add(Var{std::string(name), type, {}, role});
}

VarId Code::array(std::string_view name, Type type, std::int64_t words, bool starts_unset) {
    const VarId var = variable(name, type, Role::Mutable);
    kernel[var].shape = {build.index(words)};
    kernel[var].starts_unset = starts_unset;
    put(Declare{var});
    return var;
}

VarId Code::table(std::string_view name, std::vector<Scalar> entries) {
    std::size_t hash = 0;
    for (const Scalar entry : entries) hash = hash * 1000003 + entry.bits + (entry.bits >> 32);
    for (auto [same, end] = tables_.equal_range(hash); same != end; ++same) {
        if (kernel[same->second].data == entries) return same->second;
    }
    const VarId var = variable(name, entries.front().type, Role::Table);
    if (entries.front().type == Type::I32) {
        const auto [least, most] = std::ranges::minmax(entries, {}, &Scalar::as_int);
        table_bounds_[var] = {Atom::of(least), Atom::of(most)};
    }
    kernel[var].shape = {build.index(std::ssize(entries))};
    kernel[var].data = std::move(entries);
    tables_.emplace(hash, var);
    return var;
}

Atom Code::entry(VarId table, ExprId position, bool from_counters) {
    const ExprId load = build.load(table, {position});
    const auto bounds = table_bounds_.find(table);
    if (bounds == table_bounds_.end()) return result(load);
    return result(from_counters ? build.convert(Type::I64, load) : load, bounds->second.first.lo,
                  bounds->second.second.hi);
}

void Code::put(Stmt stmt) {
    ++cost;
    out.push_back(std::move(stmt));
}

void Code::repeat(std::int64_t count, const std::function<void(const Atom&)>& body) {
    if (count == 1) body(Atom::integer(0));
    if (count <= 1) return;
    const VarId counter = variable("k", Type::I64, Role::Index);
    kernel[counter].rolled = true;
    Block block = capture([&] { body(atom(build.read(counter), 0, count - 1)); });
    put(For{{counter, build.index(0), build.index(count)}, std::move(block)});
}

}  // namespace tegula::streamit
