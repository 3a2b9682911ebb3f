// Conversions and operators.

#include <fmt/core.h>

#include <algorithm>

#include "streamit/evaluator.h"
#include "syntax/diagnostic.h"

namespace tegula::streamit {
namespace {

using ir::Op;
using syntax::fail;
using TypeKind = DataType::Kind;

bool is_vector(const DataType* type) {
    return type->name == "float2" || type->name == "float3" || type->name == "float4";
}

Op operation_for(Operator op, bool of_integers) {
    switch (op) {
        case Operator::Add: return Op::Add;
        case Operator::Subtract: return Op::Sub;
        case Operator::Multiply: return Op::Mul;
        case Operator::Divide: return of_integers ? Op::FloorDiv : Op::Div;
        case Operator::Remainder: return Op::Mod;
        case Operator::ShiftLeft: return Op::Shl;
        case Operator::ShiftRight: return Op::Shr;
        case Operator::BitAnd: return Op::And;
        case Operator::BitOr: return Op::Or;
        case Operator::BitXor: return Op::Xor;
        case Operator::Less:
        case Operator::Greater: return Op::Lt;
        case Operator::AtMost:
        case Operator::AtLeast: return Op::Le;
        default: return op == Operator::Equal ? Op::Eq : Op::Ne;
    }
}

}  // namespace

Value Evaluator::converted(const Value& value, const DataType* to, const Place& place, bool cast) {
    const DataType* from = value.type;
    if (from == to) return value;
    const bool narrows = from->kind > TypeKind::Int && to->is_integer();
    if (!from->is_real() || !to->is_number() || (narrows && !cast)) {
        const std::string advice = from->is_real() && narrows ? fmt::format("; cast it with ({})", to->name)
                                   : from->kind == TypeKind::Complex && to->is_real() ? "; take its .real"
                                                                                      : "";
        fail(place, fmt::format("{} is needed here, but this is {}{}", to->name, from->name, advice));
    }
    if (to->kind == TypeKind::Complex) return {to, code_.convert(Type::F32, value.atom), Atom::zero(Type::F32)};
    if (to->kind == TypeKind::Bit) return {to, code_.convert(Type::I32, code_.convert(Type::Bool, value.atom))};
    return {to, code_.convert(to->computed(), value.atom)};
}

Value Evaluator::unary(const Expression& expression) {
    const Expression& inner = expression.operands[0];
    if (expression.op == Operator::Not) return {type(TypeKind::Boolean), code_.unary(Op::Not, truth(inner))};
    Value value = evaluate(inner);
    const bool flips = expression.op == Operator::Complement;
    if (flips && value.type->kind == TypeKind::Bit)
        return {value.type, code_.binary(Op::Xor, value.atom, Atom::integer(1))};
    if (flips ? !value.type->is_integer() : !value.type->is_number())
        fail(expression.place, fmt::format("this operator does not apply to {}", value.type->name));
    if (value.type->is_integer()) value = converted(value, type(TypeKind::Int), expression.place);
    if (expression.op == Operator::None) return value;
    value.atom = code_.unary(flips ? Op::Not : Op::Neg, value.atom);
    if (!value.type->is_real()) value.imaginary = code_.unary(Op::Neg, value.imaginary);
    return value;
}

std::vector<Piece> Evaluator::pieces_of(const Value& value, const Place& place) {
    if (value.type->kind == TypeKind::Text) return value.pieces;
    if (value.type->is_real()) return {{value.type, value.atom}};
    if (!value.type->is_number()) fail(place, fmt::format("{} cannot be printed", value.type->name));
    return {{type(TypeKind::Float), value.atom},
            {type(TypeKind::Text), {}, " + "},
            {type(TypeKind::Float), value.imaginary},
            {type(TypeKind::Text), {}, "i"}};
}

Value Evaluator::binary(Operator op, const Value& left, const Value& right, const Expression& site) {
    if (op == Operator::Add && (left.type->kind == TypeKind::Text || right.type->kind == TypeKind::Text)) {
        Value joined{.type = type(TypeKind::Text), .pieces = pieces_of(left, site.place)};
        std::ranges::copy(pieces_of(right, site.place), std::back_inserter(joined.pieces));
        return joined;
    }
    const bool bitwise = op >= Operator::BitAnd && op <= Operator::BitXor;
    const bool shifts = op == Operator::ShiftLeft || op == Operator::ShiftRight;
    const DataType* common =
        type(std::max({left.type->kind, right.type->kind, bitwise ? TypeKind::Boolean : TypeKind::Int}));
    if (common->kind == TypeKind::Record && op <= Operator::Divide && (is_vector(left.type) || left.type->is_real()) &&
        (is_vector(right.type) || right.type->is_real())) {
        return vector_operation(op, left, right, site);
    }
    if (bitwise || shifts ? !common->is_integer() : !common->is_number())
        fail(site.place, fmt::format("this operator does not apply to {} and {}", left.type->name, right.type->name));
    if (!common->is_real()) return complex_operation(op, left, right, site.place);
    const Atom first = code_.convert(common->computed(), left.atom);
    return real_operation(op, common, first, code_.convert(common->computed(), right.atom), site.place);
}

Value Evaluator::real_operation(Operator op, const DataType* common, const Atom& left, const Atom& right,
                                const Place& place) {
    const Op operation = operation_for(op, common->is_integer());
    if (op == Operator::Greater || op == Operator::AtLeast)
        return {type(TypeKind::Boolean), code_.binary(operation, right, left)};
    if (op >= Operator::Less) return {type(TypeKind::Boolean), code_.binary(operation, left, right)};
    if ((operation == Op::FloorDiv || operation == Op::Mod) && common->is_integer() && right.lo <= 0 && right.hi >= 0) {
        machine_.require(code_.binary(Op::Ne, right, Atom::integer(0)), place,
                         [] { return "this divides an int by zero"; });
    }
    if (operation != Op::Mod || common->is_integer()) return {common, code_.binary(operation, left, right)};
    // The remainder has the dividend's sign.
    const Atom rest = code_.binary(Op::Mod, code_.unary(Op::Abs, left), code_.unary(Op::Abs, right));
    return {common,
            code_.select(code_.binary(Op::Lt, left, Atom::zero(left.type())), code_.unary(Op::Neg, rest), rest)};
}

Value Evaluator::complex_operation(Operator op, const Value& left, const Value& right, const Place& place) {
    const DataType* complex = type(TypeKind::Complex);
    const Value x = converted(left, complex, place);
    const Value y = converted(right, complex, place);
    const Op operation = operation_for(op, false);
    const auto product = [&](const Atom& a, const Atom& b, Op sign, const Atom& c, const Atom& d) {
        const Atom first = code_.binary(Op::Mul, a, b);
        return code_.binary(sign, first, code_.binary(Op::Mul, c, d));
    };
    const auto by_parts = [&](const Atom& a, const Atom& b, const Atom& c, const Atom& d) {
        return Value{complex, code_.binary(operation, a, b), code_.binary(operation, c, d)};
    };
    if (op == Operator::Add || op == Operator::Subtract) return by_parts(x.atom, y.atom, x.imaginary, y.imaginary);
    if (op == Operator::Equal || op == Operator::Unequal) {
        const Value parts = by_parts(x.atom, y.atom, x.imaginary, y.imaginary);
        return {type(TypeKind::Boolean),
                code_.binary(op == Operator::Equal ? Op::And : Op::Or, parts.atom, parts.imaginary)};
    }
    if (op != Operator::Multiply && op != Operator::Divide) fail(place, "this operator does not apply to a complex");
    if (right.type->is_real()) return by_parts(x.atom, y.atom, x.imaginary, y.atom);
    if (op == Operator::Multiply && left.type->is_real()) return by_parts(x.atom, y.atom, x.atom, y.imaginary);
    if (op == Operator::Multiply) {
        return {complex, product(x.atom, y.atom, Op::Sub, x.imaginary, y.imaginary),
                product(x.atom, y.imaginary, Op::Add, x.imaginary, y.atom)};
    }
    const Atom norm = product(y.atom, y.atom, Op::Add, y.imaginary, y.imaginary);
    const Atom real = product(x.atom, y.atom, Op::Add, x.imaginary, y.imaginary);
    return by_parts(real, norm, product(x.imaginary, y.atom, Op::Sub, x.atom, y.imaginary), norm);
}

Value Evaluator::vector_operation(Operator op, const Value& left, const Value& right, const Expression& site) {
    Value result = temporary(left.type->is_real() ? right.type : left.type, &site);
    const auto part = [&](const Value& value, const Atom& word) {
        if (value.type->is_real()) return code_.convert(Type::F32, value.atom);
        const Value whole = converted(value, result.type, site.place);
        return fetch({type(TypeKind::Float), code_.binary(Op::Add, whole.atom, word), {}, whole.variable}).atom;
    };
    machine_.each_word(result.type->words, site.place, [&](const Atom& word) {
        const Atom first = part(left, word);
        machine_.store(result.variable, word, code_.binary(operation_for(op, false), first, part(right, word)),
                       site.place);
    });
    return result;
}

}  // namespace tegula::streamit
