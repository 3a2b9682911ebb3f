#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "streamit/evaluator.h"
#include "syntax/diagnostic.h"

namespace tegula::streamit {
namespace {

using ir::Op;
using syntax::fail;
using StatementKind = Statement::Kind;

constexpr int deepest_descent = 1000;

/// False if its form alone shows that no way through it ends without a `return`.
bool may_fall_through(const Statement& statement) {
    switch (statement.kind) {
        case StatementKind::Return: return false;
        case StatementKind::Block: return std::ranges::all_of(statement.body, may_fall_through);
        case StatementKind::If:
            return statement.body.size() < 2 || std::ranges::any_of(statement.body, may_fall_through);
        case StatementKind::Loop:
        case StatementKind::DoLoop:
            return statement.breaks || std::ranges::any_of(statement.expressions, [](const Expression& test) {
                       return test.kind != Expression::Kind::Number || test.value.bits == 0;
                   });
        default: return true;
    }
}

}  // namespace

Evaluator::Descent::Descent(Evaluator& evaluator, const Place& place) : world_(evaluator.world_) {
    evaluator.machine_.spend(1, place);
    if (world_.depth == deepest_descent)
        fail(place, "this is nested too deep; a recursion must end, and on values that are known while compiling");
    ++world_.depth;
}

const DataType* Evaluator::resolve(const TypeName& name) {
    const DataType* result = world_.types.named(name.name);
    if (result == nullptr) fail(name.place, fmt::format("there is no type '{}'", name.name));
    if (result->kind == DataType::Kind::Void && !name.extents.empty()) fail(name.place, "an array cannot hold void");
    for (auto extent = name.extents.rbegin(); extent != name.extents.rend(); ++extent)
        result = world_.types.array(result, constant(*extent, "an array's length"), extent->place);
    return result;
}

std::int64_t Evaluator::constant(const Expression& expression, const char* what) {
    const Atom value = integer(expression);
    if (!value.known()) fail(expression.place, fmt::format("{} must be known while compiling", what));
    return value.lo;
}

void Evaluator::introduce(const Declaration& declaration) {
    const DataType* declared = resolve(declaration.type);
    if (declared->kind == DataType::Kind::Void) fail(declaration.type.place, "a variable cannot be void");
    scope.push_back(machine_.declare(declaration.name, declared, &declaration));
}

void Evaluator::declare(const Declaration& declaration) {
    introduce(declaration);
    if (!declaration.value) return;
    // Its value may use an outer variable of the same name.
    const VariablePtr fresh = scope.back();
    scope.pop_back();
    unless_escaped([&] { initialise({.type = fresh->type, .variable = fresh}, *declaration.value); });
    scope.push_back(fresh);
}

void Evaluator::initialise(const Value& where, const Expression& value) {
    if (value.kind != Expression::Kind::Initialiser) return assign(where, evaluate(value), value.place);
    const DataType* element = where.type->element;
    if (element == nullptr) fail(value.place, fmt::format("braces give an array, but this is {}", where.type->name));
    if (std::ssize(value.operands) != where.type->length) {
        fail(value.place, fmt::format("{} needs {}, but this has {}", where.type->name,
                                      syntax::count_of(where.type->length, "element"), value.operands.size()));
    }
    for (std::int64_t i = 0; i < where.type->length; ++i) {
        const Atom word = code_.binary(Op::Add, where.atom, Atom::integer(i * element->words));
        initialise({.type = element, .atom = word, .variable = where.variable}, value.operands[i]);
    }
}

void Evaluator::bind(const Declaration& parameter, const Value& argument, const Place& place) {
    introduce(parameter);
    assign({.type = scope.back()->type, .variable = scope.back()}, argument, place);
}

void Evaluator::unless_escaped(const std::function<void()>& work) {
    if (!escape_ || escape().is(Stays)) return work();
    machine_.branch(
        code_.binary(Op::Eq, escape(), Atom::integer(Stays)),
        [&] {
            set_escape(Atom::integer(Stays));
            work();
        },
        [] {});
}

void Evaluator::block(const std::vector<Statement>& statements) {
    const std::size_t outer = scope.size();
    for (const Statement& statement : statements) {
        const Atom why = escape();
        if (why.known() && !why.is(Stays)) break;
        if (why.known() || statement.kind == StatementKind::Declare) {
            execute(statement);
        } else {
            unless_escaped([&] { execute(statement); });
        }
    }
    scope.resize(outer);
}

void Evaluator::scoped(const Statement& statement) {
    const std::size_t outer = scope.size();
    execute(statement);
    scope.resize(outer);
}

void Evaluator::run(const Statement& body) {
    shared_scope_ = scope.size();
    escape_ = machine_.declare("escape", type(DataType::Kind::Int), &body);
    execute(body);
    escape_.reset();
}

void Evaluator::loop(const Statement& statement) {
    const std::size_t outer = scope.size();
    execute(statement.body[0]);
    const Expression* test = statement.expressions.empty() ? nullptr : statement.expressions.data();
    const bool tests_first = test != nullptr && statement.kind == StatementKind::Loop;
    const Operator op = tests_first && test->kind == Expression::Kind::Binary ? test->op : Operator::None;
    LoopParts parts{.origin = &statement, .or_equal = op == Operator::AtMost || op == Operator::AtLeast};
    parts.test = [&] { return tests_first ? truth(*test) : Atom::of(Scalar::boolean(true)); };
    parts.sides = [&]() -> std::optional<std::pair<Atom, Atom>> {
        if (op < Operator::Less || op > Operator::AtLeast) return std::nullopt;
        const Value left = evaluate(test->operands[0]);
        const Value right = evaluate(test->operands[1]);
        if (left.type->kind != DataType::Kind::Int || right.type->kind != DataType::Kind::Int) return std::nullopt;
        return op <= Operator::AtMost ? std::pair(left.atom, right.atom) : std::pair(right.atom, left.atom);
    };
    const auto forget = [&](Escape which) {
        const Atom why = escape();
        set_escape(code_.select(code_.binary(Op::Eq, why, Atom::integer(which)), Atom::integer(Stays), why));
    };
    parts.turn = [&] {
        if (!escape().is(Stays)) set_escape(Atom::integer(Stays));
        scoped(statement.body[1]);
        if (!escape().is(Stays))
            statement.breaks || statement.returns ? forget(Continues) : set_escape(Atom::integer(Stays));
        unless_escaped([&] {
            scoped(statement.body[2]);
            if (statement.kind != StatementKind::DoLoop) return;
            set_escape(code_.select(truth(*test), Atom::integer(Stays), Atom::integer(Breaks)));
        });
        return code_.binary(Op::Ne, escape(), Atom::integer(Stays));
    };
    machine_.loop(parts, statement.place);
    if (!escape().is(Stays)) statement.returns ? forget(Breaks) : set_escape(Atom::integer(Stays));
    scope.resize(outer);
}

void Evaluator::execute(const Statement& statement) {
    const Descent descent(*this, statement.place);
    switch (statement.kind) {
        case StatementKind::Block: return block(statement.body);
        case StatementKind::Declare:
            for (const Declaration& declaration : statement.declarations) declare(declaration);
            return;
        case StatementKind::Evaluate: evaluate(statement.expressions[0]); return;
        case StatementKind::If: {
            const auto arm = [&](std::size_t which) {
                if (which < statement.body.size()) scoped(statement.body[which]);
            };
            return machine_.branch(
                truth(statement.expressions[0]), [&] { arm(0); }, [&] { arm(1); });
        }
        case StatementKind::Loop:
        case StatementKind::DoLoop: return loop(statement);
        case StatementKind::Break: return set_escape(Atom::integer(Breaks));
        case StatementKind::Continue: return set_escape(Atom::integer(Continues));
        case StatementKind::Return:
            if (statement.expressions.empty() == (result_.variable != nullptr)) {
                fail(statement.place, result_.variable ? fmt::format("this function must return {}", result_.type->name)
                                                       : "this function returns no value");
            }
            if (result_.variable) assign(Value(result_), evaluate(statement.expressions[0]), statement.place);
            return set_escape(Atom::integer(Returns));
        default: return surroundings.wire(statement);
    }
}

Value Evaluator::call(const Function& helper, const Expression& site) {
    std::vector<Value> arguments;
    for (std::size_t i = 0; i < site.operands.size(); ++i) arguments.push_back(operand(site, i));
    // A field's initial value may call a helper too.
    const std::size_t shared = escape_ ? shared_scope_ : scope.size();
    Evaluator inner(world_, machine_, {scope.begin(), scope.begin() + static_cast<std::ptrdiff_t>(shared)});
    inner.surroundings = surroundings;
    inner.shared_scope_ = shared;
    for (std::size_t i = 0; i < arguments.size(); ++i)
        inner.bind(helper.parameters[i], arguments[i], site.operands[i].place);
    const DataType* result = inner.resolve(helper.result);
    if (result->kind != DataType::Kind::Void) inner.result_ = temporary(result, &helper);
    inner.escape_ = machine_.declare("escape", type(DataType::Kind::Int), &helper.body);
    inner.execute(helper.body);
    if (!inner.result_.variable) return {result};
    const auto complaint = [&] { return fmt::format("'{}' ends without returning a value", helper.name); };
    if (inner.escape().is(Stays)) fail(helper.place, complaint());
    if (!inner.escape().known() && may_fall_through(helper.body))
        machine_.require(code_.binary(Op::Eq, inner.escape(), Atom::integer(Returns)), helper.place, complaint);
    return fetch(inner.result_);
}

}  // namespace tegula::streamit
