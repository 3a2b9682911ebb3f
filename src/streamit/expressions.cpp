#include <fmt/core.h>

#include <algorithm>

#include "streamit/evaluator.h"
#include "streamit/lexer.h"
#include "support/suggest.h"
#include "syntax/diagnostic.h"

namespace tegula::streamit {
namespace {

using ir::Op;
using syntax::fail;
using ExpressionKind = Expression::Kind;
using TypeKind = DataType::Kind;

bool is_place(const Expression& expression) {
    return expression.kind == ExpressionKind::Variable || expression.kind == ExpressionKind::Element ||
           expression.kind == ExpressionKind::Member;
}

}  // namespace

Value Evaluator::temporary(const DataType* type, const void* origin) {
    return {.type = type, .variable = machine_.declare("value", type, origin)};
}

Value Evaluator::snapshot(const Value& value, const Expression& origin) {
    if (!value.type->is_aggregate() || value.variable->access != Variable::Access::Free) return value;
    Value copy = temporary(value.type, &origin);
    assign(copy, value, origin.place);
    return copy;
}

bool Evaluator::may_write(const Expression& expression) const {
    const bool calls_helper = expression.kind == ExpressionKind::Call && surroundings.helpers != nullptr &&
                              std::ranges::count(*surroundings.helpers, expression.name, &Function::name) > 0;
    return calls_helper || expression.kind == ExpressionKind::Assignment ||
           expression.kind == ExpressionKind::StepBefore || expression.kind == ExpressionKind::StepAfter ||
           std::ranges::any_of(expression.operands, [&](const Expression& part) { return may_write(part); });
}

Value Evaluator::operand(const Expression& expression, std::size_t which) {
    const std::vector<Expression>& operands = expression.operands;
    Value value = evaluate(operands[which]);
    for (std::size_t later = which + 1; value.type->is_aggregate() && later < operands.size(); ++later) {
        if (may_write(operands[later])) return snapshot(value, operands[which]);
    }
    return value;
}

Value Evaluator::fetch(Value where) {
    if (where.type->is_aggregate()) return where;
    const auto word = [&](const Atom& position, Type type) {
        const Atom stored = machine_.load(where.variable, position);
        return code_.convert(type, stored);
    };
    if (where.type->is_real()) return {where.type, word(where.atom, where.type->computed())};
    return {where.type, word(where.atom, Type::F32),
            word(code_.binary(Op::Add, where.atom, Atom::integer(1)), Type::F32)};
}

void Evaluator::assign(const Value& where, const Value& value, const Place& place) {
    const Value stored = converted(value, where.type, place);
    if (where.type->is_aggregate()) {
        return machine_.each_word(where.type->words, place, [&](const Atom& word) {
            const Atom copied = machine_.load(stored.variable, code_.binary(Op::Add, stored.atom, word));
            machine_.store(where.variable, code_.binary(Op::Add, where.atom, word), copied, place);
        });
    }
    machine_.store(where.variable, where.atom, stored.atom, place);
    if (where.type->is_real()) return;
    machine_.store(where.variable, code_.binary(Op::Add, where.atom, Atom::integer(1)), stored.imaginary, place);
}

Value Evaluator::variable(const Expression& expression) {
    for (auto found = scope.rbegin(); found != scope.rend(); ++found) {
        if ((*found)->name == expression.name) return {.type = (*found)->type, .variable = *found};
    }
    if (const auto found = world_.statics.find(expression.name); found != world_.statics.end())
        return {.type = found->second->type, .variable = found->second};
    std::vector<std::string> known;
    for (const VariablePtr& other : scope) known.emplace_back(other->name);
    for (const auto& [name, other] : world_.statics) known.emplace_back(name);
    fail(expression.place,
         fmt::format("there is no variable '{}'{}", expression.name, did_you_mean(expression.name, known)));
}

Value Evaluator::element(const Expression& expression) {
    Value array = locate(expression.operands[0]);
    const DataType* whole = array.type;
    if (whole->kind != TypeKind::Array) {
        fail(expression.place,
             fmt::format("{} is {}, not an array", syntax::quote(expression.operands[0].place), whole->name));
    }
    const Atom given = integer(expression.operands[1]);
    const Atom subscript = machine_.checked(given, whole->length, expression.place, [&] {
        return fmt::format("the subscript{} lies outside {}, which is {}",
                           given.known() ? fmt::format(" {}", given.lo) : "",
                           syntax::quote(expression.operands[0].place, "its array"), whole->name);
    });
    array.type = whole->element;
    array.atom = code_.binary(Op::Add, array.atom, code_.binary(Op::Mul, subscript, Atom::integer(array.type->words)));
    return array;
}

Value Evaluator::member(const Expression& expression) {
    Value record = locate(expression.operands[0]);
    const std::vector<DataType::Member>& members = record.type->members;
    const auto found = std::ranges::find(members, expression.name, &DataType::Member::name);
    if (found == members.end()) {
        std::vector<std::string> known;
        for (const DataType::Member& other : members) known.emplace_back(other.name);
        fail(expression.place, fmt::format("{} has no member '{}'{}", record.type->name, expression.name,
                                           did_you_mean(expression.name, known)));
    }
    record.type = found->type;
    record.atom = code_.binary(Op::Add, record.atom, Atom::integer(found->offset));
    return record;
}

Value Evaluator::locate(const Expression& expression) {
    const Descent descent(*this, expression.place);
    if (expression.kind == ExpressionKind::Variable) return variable(expression);
    if (expression.kind == ExpressionKind::Element) return element(expression);
    if (expression.kind == ExpressionKind::Member) return member(expression);
    Value value = evaluate(expression);
    if (value.type->kind != TypeKind::Complex) return value;
    Value held = temporary(value.type, &expression);
    assign(held, value, expression.place);
    return held;
}

Value Evaluator::assignment(const Expression& expression) {
    const Expression& target = expression.operands[0];
    const Expression* root = &target;
    while (is_place(*root) && root->kind != ExpressionKind::Variable) root = root->operands.data();
    if (root->kind != ExpressionKind::Variable)
        fail(target.place, "only a variable, an element or a member can be changed");
    const Value where = locate(target);
    if (expression.op == Operator::None && !where.type->is_real()) {
        // The elements in braces may use those that they replace.
        const Expression& given = expression.operands[1];
        const bool in_braces = given.kind == ExpressionKind::Initialiser;
        const Value value = in_braces ? temporary(where.type, &given) : evaluate(given);
        if (in_braces) initialise(value, given);
        assign(where, value, given.place);
        return fetch(where);
    }
    if (expression.op == Operator::None) {
        Value value = converted(evaluate(expression.operands[1]), where.type, expression.operands[1].place);
        value.atom = code_.named(value.atom, where.variable->name);
        assign(where, value, expression.place);
        return value;
    }
    Value old = snapshot(fetch(where), target);
    const Value amount = expression.kind == ExpressionKind::Assignment ? evaluate(expression.operands[1])
                                                                       : Value{type(TypeKind::Int), Atom::integer(1)};
    Value changed = converted(binary(expression.op, old, amount, expression), where.type, expression.place, true);
    if (where.type->is_real()) changed.atom = code_.named(changed.atom, where.variable->name);
    assign(where, changed, expression.place);
    return expression.kind == ExpressionKind::StepAfter ? old : changed;
}

Atom Evaluator::truth(const Expression& expression) {
    const Value value = evaluate(expression);
    if (!value.type->is_integer())
        fail(expression.place, fmt::format("a condition must be a boolean, but this is {}", value.type->name));
    return code_.convert(Type::Bool, value.atom);
}

Atom Evaluator::integer(const Expression& expression) {
    return converted(evaluate(expression), type(TypeKind::Int), expression.place).atom;
}

Value Evaluator::logic(const Expression& expression) {
    const Atom left = truth(expression.operands[0]);
    const bool settles = expression.op == Operator::Or;
    if (left.known()) return {type(TypeKind::Boolean), left.is(settles ? 1 : 0) ? left : truth(expression.operands[1])};
    const VariablePtr result = machine_.declare("holds", world_.types.flag(), &expression);
    const auto give = [&](const Atom& value) { machine_.store(result, Atom::integer(0), value, expression.place); };
    const std::function<void()> shortcut = [&] { give(Atom::of(Scalar::boolean(settles))); };
    const std::function<void()> rest = [&] { give(truth(expression.operands[1])); };
    machine_.branch(left, settles ? shortcut : rest, settles ? rest : shortcut);
    return {type(TypeKind::Boolean), machine_.load(result, Atom::integer(0))};
}

Value Evaluator::choice(const Expression& expression) {
    const Atom condition = truth(expression.operands[0]);
    const DataType* chosen = type_of(expression.operands[1]);
    const DataType* otherwise = type_of(expression.operands[2]);
    const DataType* common = chosen->is_number() && otherwise->kind > chosen->kind ? otherwise : chosen;
    const auto arm = [&](std::size_t which) {
        return converted(evaluate(expression.operands[which]), common, expression.operands[which].place);
    };
    if (condition.known()) return arm(condition.is(0) ? 2 : 1);
    if (!common->is_number() && !common->is_aggregate())
        fail(expression.place, fmt::format("'?' cannot choose {} by a value from a tape; use 'if'", common->name));
    const Value result = temporary(common, &expression);
    machine_.branch(
        condition, [&] { assign(result, arm(1), expression.place); },
        [&] { assign(result, arm(2), expression.place); });
    return fetch(result);
}

const DataType* Evaluator::type_of(const Expression& expression) {
    const Descent descent(*this, expression.place);
    const std::vector<Expression>& operands = expression.operands;
    const auto widest = [&](std::size_t first, TypeKind least) {
        const DataType* result = type(least);
        for (std::size_t i = first; i < operands.size(); ++i) {
            if (const DataType* one = type_of(operands[i]); one->kind > result->kind) result = one;
        }
        return result;
    };
    switch (expression.kind) {
        case ExpressionKind::Variable: return variable(expression).type;
        case ExpressionKind::Element:
        case ExpressionKind::Member: {
            // One that has no such part is refused when it runs.
            const DataType* whole = type_of(operands[0]);
            const auto found = std::ranges::find(whole->members, expression.name, &DataType::Member::name);
            return found != whole->members.end() ? found->type : whole->element != nullptr ? whole->element : whole;
        }
        case ExpressionKind::Call: return type_of_call(expression, widest(0, TypeKind::Int));
        case ExpressionKind::Cast: return world_.types.named(expression.name);
        case ExpressionKind::Unary:
            return expression.op == Operator::Not ? type(TypeKind::Boolean) : widest(0, TypeKind::Int);
        case ExpressionKind::Binary:
            if (expression.op >= Operator::Less) return type(TypeKind::Boolean);
            return widest(0, expression.op >= Operator::BitAnd ? TypeKind::Boolean : TypeKind::Int);
        case ExpressionKind::Choice: return widest(1, TypeKind::Boolean);
        case ExpressionKind::Assignment:
        case ExpressionKind::StepBefore:
        case ExpressionKind::StepAfter: return type_of(operands[0]);
        default: return evaluate(expression).type;
    }
}

Value Evaluator::evaluate(const Expression& expression) {
    if (is_place(expression)) return fetch(locate(expression));
    const Descent descent(*this, expression.place);
    switch (expression.kind) {
        case ExpressionKind::Number: {
            const Type held = expression.value.type;
            return {type(held == Type::Bool  ? TypeKind::Boolean
                         : held == Type::I32 ? TypeKind::Int
                                             : TypeKind::Float),
                    Atom::of(expression.value)};
        }
        case ExpressionKind::Imaginary:
            return {type(TypeKind::Complex), Atom::zero(Type::F32), Atom::of(expression.value)};
        case ExpressionKind::Text:
            return {.type = type(TypeKind::Text), .pieces = {{type(TypeKind::Text), {}, unquote(expression.name)}}};
        case ExpressionKind::Call: return call(expression);
        case ExpressionKind::Cast:
            return converted(evaluate(expression.operands[0]), world_.types.named(expression.name), expression.place,
                             true);
        case ExpressionKind::Unary: return unary(expression);
        case ExpressionKind::Binary: {
            if (expression.op == Operator::And || expression.op == Operator::Or) return logic(expression);
            const Value left = operand(expression, 0);
            return binary(expression.op, left, evaluate(expression.operands[1]), expression);
        }
        case ExpressionKind::Choice: return choice(expression);
        case ExpressionKind::Initialiser: fail(expression.place, "braces can only give an array its value");
        default: return assignment(expression);
    }
}

}  // namespace tegula::streamit
