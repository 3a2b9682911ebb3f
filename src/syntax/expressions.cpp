// Expressions, and the places that want a particular kind of one: conditions, extents and ranges.

#include <fmt/core.h>

#include <algorithm>

#include "ir/walk.h"
#include "syntax/checker.h"
#include "syntax/conversions.h"
#include "syntax/diagnostic.h"
#include "syntax/literals.h"
#include "syntax/operators.h"

namespace tegula::syntax {
namespace {

using ast::Expr;
using ir::ExprId;
using ir::Op;

/// Half of the usual stack. Inlining multiplies the depth that the source has.
constexpr std::uintptr_t most_stack_bytes = 4 << 20;

bool is_non_negative(const ir::Kernel& kernel, ExprId id, const std::set<ir::VarId>& sizes) {
    const ir::Expr& expr = kernel[id];
    const auto arg = [&](int number) { return is_non_negative(kernel, expr.args[number], sizes); };
    switch (expr.op) {
        case Op::Const: return expr.value.as_int() >= 0;
        case Op::Read: return sizes.contains(expr.var);
        case Op::Add:
        case Op::Mul:
        case Op::FloorDiv:
        case Op::Min: return arg(0) && arg(1);
        case Op::Max: return arg(1) || arg(0);
        default: return false;
    }
}

/// The entries' parts one after another, if all are constants.
std::optional<std::vector<Scalar>> joined_parts(Emitter& out, const std::vector<Value>& entries) {
    std::vector<Scalar> joined;
    for (const Value& entry : entries) {
        const auto parts = constant_parts(out, entry);
        if (!parts || joined.size() > max_source_bytes) return std::nullopt;
        joined.insert(joined.end(), parts->begin(), parts->end());
    }
    return joined;
}

}  // namespace

void Checker::check_stack(const Place& place) const {
    const auto address = [](const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); };
    if (address(__builtin_frame_address(0)) + most_stack_bytes < address(stack_base_)) {
        fail(place, fmt::format("this is nested too deep after inlining; the limit on nesting is {}", max_nesting));
    }
}

Value Checker::value(const Expr& expr) {
    check_stack(expr.place);
    return bounded(out_, value_of_kind(expr));
}

Value Checker::value_of_kind(const Expr& expr) {
    if (expr.kind == Expr::Kind::Number) return literal_of(out_, expr.number);
    if (expr.kind == Expr::Kind::Name) return named_value(expr.name);
    if (expr.kind == Expr::Kind::Chain) return chain(expr);
    out_.charge();
    switch (expr.kind) {
        case Expr::Kind::List: return list(expr);
        case Expr::Kind::Subscript: return subscripted(expr);
        case Expr::Kind::Call: return call(expr);
        case Expr::Kind::Reduction:
            return precompute_(
                [&] { return std::vector{expr.name.text == "median" ? median(expr) : reduction(expr)}; })[0];
        default: return apply_unary(out_, expr.operators[0], value(expr.operands[0]));
    }
}

Value Checker::chain(const Expr& expr) {
    out_.charge(expr.operators.size());
    Value left = value(expr.operands[0]);
    for (std::size_t i = 0; i < expr.operators.size(); ++i) {
        const ast::Operator& op = expr.operators[i];
        const Expr& right = expr.operands[i + 1];
        const bool lazy = op.kind == ast::Operator::Kind::And || op.kind == ast::Operator::Kind::Or;
        left = bounded(out_, lazy ? logical(op, left, right) : apply_binary(out_, op, std::move(left), value(right)));
    }
    return left;
}

Value Checker::logical(const ast::Operator& op, const Value& left, const Expr& right) {
    const bool conjunction = op.kind == ast::Operator::Kind::And;
    require_bool(out_, left, op.place, conjunction ? "the left operand of 'and'" : "the left operand of 'or'");
    LazyOperand second = lazy_operand(out_, [&] { return value(right); });
    require_bool(out_, second.value, right.place,
                 conjunction ? "the right operand of 'and'" : "the right operand of 'or'");
    LazyOperand decided{{}, {Type::Bool, {}, out_.build.boolean(!conjunction)}, true};
    if (!conjunction) std::swap(second, decided);
    return choose(out_, left, std::move(second), std::move(decided), op.place);
}

Value Checker::list(const Expr& expr) {
    out_.charge(expr.operands.size());
    std::vector<Value> entries;
    for (const Expr& operand : expr.operands) {
        const Value& entry = entries.emplace_back(value(operand));
        if (entry.is_array() != entries[0].is_array())
            fail(operand.place, "the entries of a list must all be scalars, or all be arrays of one shape");
        require_shape(out_, entry, entries[0].shape, operand.place, "the list's first entry");
    }
    Extents shape = entries[0].shape;
    shape.insert(shape.begin(), out_.build.index(std::ssize(entries)));
    const auto is_constant = [&](const Value& entry) { return out_.is_constant(entry.real); };
    const bool literal = all_literals(entries) && std::ranges::all_of(entries, is_constant);
    const Type type = literal ? working_type(out_, entries) : common_type(out_, entries);
    for (Value& entry : entries) entry = coerce(out_, std::move(entry), type);
    const Setting at_list(out_.place, expr.place);
    if (auto parts = joined_parts(out_, entries)) {
        Value table = out_.load({out_.table(type, shape, std::move(*parts))});
        table.literal = literal;
        return table;
    }
    const Storage storage = out_.declare("list", type, shape);
    for (std::int64_t i = 0; i < std::ssize(entries); ++i)
        out_.store({storage.var, {}, {out_.build.index(i)}}, entries[i]);
    return out_.temporary(storage);
}

Value Checker::scalar(const Expr& expr, std::string_view subject) {
    Value found = value(expr);
    if (found.is_array()) {
        fail(expr.place, fmt::format("{} must be a scalar, but is {}; give it subscripts, or reduce it", subject,
                                     out_.describe(found)));
    }
    return found;
}

ExprId Checker::condition(const Expr& expr) {
    const Value found = scalar(expr, "a condition");
    require_bool(out_, found, expr.place, "a condition");
    return found.real;
}

ExprId Checker::integer(const Expr& expr, std::string_view subject) {
    const Value found = scalar(expr, subject);
    if (is_float(part_type(found.type))) {
        const bool divides = std::ranges::count(expr.operators, ast::Operator::Kind::Div, &ast::Operator::kind) > 0;
        fail(expr.place, fmt::format("{} must be an integer, but is {}; {}", subject, out_.describe(found),
                                     divides ? "'/' gives a float, so divide with '//'" : "cast it with i64(...)"));
    }
    // A u64 past the last i64 must stay past the end of every array.
    return found.type == Type::U64 ? out_.build.saturate(Type::I64, found.real)
                                   : out_.build.convert(Type::I64, found.real);
}

ExprId Checker::extent(const Expr& expr) {
    const Setting in_shape(frame_->in_shape, true);
    const ExprId length = integer(expr, "an array's extent");
    if (!out_.is_static(length)) {
        fail(expr.place, fmt::format("{} cannot be an array's extent: a shape may use only sizes, integer parameters, "
                                     "constants and 'let's of these, and never array data or an index variable",
                                     quote(expr.place)));
    }
    return is_non_negative(out_.kernel, length, sizes_) ? length : out_.build.max(length, out_.build.index(0));
}

Extents Checker::shape(const ast::TypeExpr& type) {
    if (type.axes.size() > max_axes) {
        fail(type.axes[max_axes].place,
             fmt::format("this type has {} axes, but the limit is {} axes", type.axes.size(), max_axes));
    }
    Extents extents;
    for (const Expr& axis : type.axes) extents.push_back(extent(axis));
    return extents;
}

void Checker::note_consulted(ExprId expr) const {
    if (consulted_ == nullptr || !expr) return;
    for (const ir::VarId var : ir::reads_of(out_.kernel, expr)) consulted_->insert(out_.kernel[var].name);
}

std::optional<Scalar> Checker::value_in_call(ExprId expr) const {
    note_consulted(expr);
    return values_ ? ir::known_value(out_.kernel, *values_, expr) : ir::constant_of(out_.kernel, expr);
}

std::optional<Scalar> Checker::fixed_value(ExprId expr) {
    const std::optional<Scalar> known = value_in_call(expr);
    if (!known || ir::constant_of(out_.kernel, expr)) return known;
    ir::Builder& build = out_.build;
    const ExprId same = build.convert(Type::I64, build.binary(ir::Op::Eq, expr, build.constant(*known)));
    std::vector<ir::Requirement>& requirements = out_.kernel.requirements;
    // Not even a NaN's own call would meet that.
    if (value_in_call(same) == Scalar::integer(Type::I64, 1) &&
        std::ranges::count(requirements, same, &ir::Requirement::left) == 0) {
        requirements.push_back({same, build.index(1), out_.place,
                                "the kernel was compiled for another value here, which must be a constant"});
    }
    return known;
}

std::int64_t Checker::step(const Expr& expr, bool may_descend) {
    const ExprId stride = integer(expr, "a step");
    if (!out_.is_static(stride))
        fail(expr.place, "the step after 'by' must be made of constants, sizes and the kernel's integer parameters");
    const std::optional<Scalar> known = fixed_value(stride);
    const std::int64_t amount = known && !out_.undecided ? known->as_int() : 1;
    if (amount == 0) fail(expr.place, "the step after 'by' must not be 0");
    if (amount < 0 && !may_descend)
        fail(expr.place, fmt::format("this step is {}, but only a 'for' can count down", amount));
    return amount;
}

ir::Range Checker::range(const ast::Index& index, bool may_descend) {
    ir::Builder& build = out_.build;
    ir::Range range{.begin = index.begin ? integer(*index.begin, "the start of a range") : build.index(0),
                    .end = integer(*index.end, "the end of a range"),
                    .step = index.step ? step(*index.step, may_descend) : 1};
    if (index.inclusive) range.end = build.add(range.end, build.index(range.step > 0 ? 1 : -1));
    range.var = out_.new_index(index.name.text);
    if (range.step > 0 && ir::integer_of(out_.kernel, range.begin).value_or(-1) >= 0)
        index_limits_[range.var] = range.end;
    return range;
}

void Checker::declare_index(const ast::Name& name, ExprId value) {
    frame_->declare(name, {Type::I64, {}, value}, Variable::Kind::Index);
}

}  // namespace tegula::syntax
