// Calls: matching arguments to a signature, and inlining the body.

#include <fmt/core.h>

#include <algorithm>

#include "support/suggest.h"
#include "syntax/builtins.h"
#include "syntax/checker.h"
#include "syntax/conversions.h"
#include "syntax/diagnostic.h"
#include "syntax/operators.h"

namespace tegula::syntax {
namespace {

using ast::Expr;

/// A recursion that passes on arithmetic of the kernel's integer parameters can double it at each level. Past this many
/// nodes, its value in this call takes its place.
constexpr int largest_recursive_argument = 100;

bool lies_within(const Place& inner, const Place& outer) {
    return inner.file == outer.file && inner.offset >= outer.offset && inner.offset < outer.offset + outer.length;
}

void check_argument_count(const ast::Function& function, const Expr& call) {
    const std::vector<ast::Parameter>& parameters = function.parameters;
    const std::vector<Note> notes = {{function.name.place, "it is defined here"}};
    if (call.operands.size() > parameters.size()) {
        fail(call.operands[parameters.size()].place,
             fmt::format("'{}' takes {}, but is given {}", call.name.text, count_of(parameters.size(), "argument"),
                         call.operands.size()),
             notes);
    }
    for (std::size_t i = call.operands.size(); i < parameters.size(); ++i) {
        if (parameters[i].default_value) continue;
        fail(call.place,
             fmt::format("this call of '{}' lacks an argument for '{}'", call.name.text, parameters[i].name.text),
             notes);
    }
}

void check_arity(const Expr& call, std::size_t arity) {
    if (call.operands.size() == arity) return;
    const std::string& name = call.name.text;
    const std::string advice = name != "min" && name != "max" ? ""
                               : call.operands.size() == 1
                                   ? fmt::format("; to reduce an array, write '{}[i: N](a[i])'", name)
                                   : "; nest the calls";
    fail(call.place, fmt::format("'{}' takes {}, but is given {}{}", name, count_of(arity, "argument"),
                                 call.operands.size(), advice));
}

void check_results(const ast::Function& function) {
    std::vector<std::string> parameters;
    for (const ast::Parameter& parameter : function.parameters) {
        if (!parameter.is_border()) parameters.push_back(parameter.name.text);
    }
    const std::set<std::string_view> known(parameters.begin(), parameters.end());
    std::set<std::string_view> seen;
    for (const ast::Result& result : function.results) {
        const ast::Name& name = result.name;
        if (!seen.insert(name.text).second) fail(name.place, fmt::format("the result '{}' is listed twice", name.text));
        if (known.contains(name.text) && result.type) {
            fail(name.place,
                 fmt::format("'{}' is already declared as a parameter; to return it, leave the type out", name.text));
        }
        if (!known.contains(name.text) && !result.type) {
            const std::string advice = did_you_mean(name.text, parameters);
            fail(name.place,
                 fmt::format("the result '{}' needs a type, since no parameter has that name{}", name.text, advice));
        }
    }
}

}  // namespace

Value Checker::call(const Expr& expr) {
    const Callee callee = find_function(expr.name);
    if (callee.function == nullptr) return builtin_call(expr);
    if (callee.function->results.size() > 1) {
        fail(expr.place, fmt::format("'{0}' has {1} results; take them apart with 'let (a, b) = {0}(...)'",
                                     expr.name.text, callee.function->results.size()));
    }
    return std::move(inline_call(callee, expr)[0]);
}

Value Checker::builtin_call(const Expr& expr) {
    const std::vector<Expr>& operands = expr.operands;
    if (const auto type = find_type(expr.name.text)) {
        check_arity(expr, 1);
        return cast(out_, value(operands[0]), *type);
    }
    const auto arity = builtin_arity(expr.name.text);
    if (!arity) refuse_function(expr.name);
    check_arity(expr, *arity);
    if (expr.name.text == "where") {
        const Value test = value(operands[0]);
        require_bool(out_, test, operands[0].place, "the condition of 'where'");
        LazyOperand chosen = lazy_operand(out_, [&] { return value(operands[1]); });
        LazyOperand otherwise = lazy_operand(out_, [&] { return value(operands[2]); });
        return choose(out_, test, std::move(chosen), std::move(otherwise), expr.name.place);
    }
    std::vector<Value> arguments;
    arguments.reserve(operands.size());
    for (const Expr& operand : operands) arguments.push_back(value(operand));
    return call_builtin(out_, expr.name, std::move(arguments));
}

std::vector<Value> Checker::inline_call(const Callee& callee, const Expr& expr) {
    check_argument_count(*callee.function, expr);
    std::vector<Argument> arguments(expr.operands.size());
    for (std::size_t i = 0; i < arguments.size(); ++i) {
        arguments[i].place = expr.operands[i].place;
        if (callee.function->parameters[i].is_border()) {
            arguments[i].mode = border_mode(expr.operands[i]);
        } else {
            arguments[i].value = value(expr.operands[i]);
            check_prefix(arguments[i].value);
        }
    }
    if (call_stack_.size() > max_nesting) {
        fail(expr.place, fmt::format("calls of '{}' are nested more than {} deep, which is the limit; a recursion must "
                                     "end at an 'if' on constants, sizes or the kernel's integer parameters",
                                     expr.name.text, max_nesting));
    }
    const bool constant = std::ranges::all_of(arguments, [&](const Argument& argument) {
        return !argument.value.real || out_.is_constant(argument.value.real);
    });
    const auto expand = [&] { return inline_function(callee, std::move(arguments), expr.place); };
    try {
        return constant ? precompute_(expand) : expand();
    } catch (Diagnostic& diagnostic) {
        if (!lies_within(diagnostic.place, expr.place))
            diagnostic.callers.push_back({expr.place, fmt::format("'{}' is called from here", expr.name.text)});
        throw;
    }
}

std::vector<Value> Checker::inline_function(const Callee& callee, std::vector<Argument> arguments, const Place& place) {
    const std::vector<ast::Parameter>& parameters = callee.function->parameters;
    out_.charge(parameters.size() + callee.function->results.size());
    inlined_.insert(callee.function);
    Frame frame(*callee.module, callee.function);
    const Setting current(frame_, &frame);
    const Setting precision(out_.default_float, out_.default_float);
    const Setting at_call(out_.place, place);
    const Type callers_float = out_.default_float;

    bind_type_variables(arguments);
    set_default_float();
    // A shape may use any size or scalar, and a default may use the parameters before it.
    const std::size_t given = arguments.size();
    const auto is_array = [&](std::size_t i) { return !parameters[i].type.axes.empty(); };
    for (std::size_t i = 0; i < given; ++i) bind_sizes(parameters[i], arguments[i]);
    for (std::size_t i = 0; i < given; ++i) {
        if (!is_array(i) || arguments[i].value.is_array()) bind_parameter(parameters[i], arguments[i]);
    }
    for (std::size_t i = given; i < parameters.size(); ++i) {
        arguments.push_back(default_argument(parameters[i]));
        bind_sizes(parameters[i], arguments[i]);
        if (!is_array(i) || arguments[i].value.is_array()) bind_parameter(parameters[i], arguments[i]);
    }
    out_.default_float = callers_float;
    set_default_float();
    for (std::size_t i = 0; i < parameters.size(); ++i) {
        if (is_array(i)) match_shape(parameters[i], arguments[i]);
    }
    return function_body();
}

void Checker::bind_type_variables(const std::vector<Argument>& arguments) {
    if (frame_->function->is_kernel) return;
    std::map<std::string, std::vector<Value>> uses;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
        const std::string& type = frame_->function->parameters[i].type.element.text;
        if (is_type_variable(type)) uses[type].push_back(arguments[i].value);
    }
    for (const auto& [name, values] : uses) frame_->type_variables[name] = common_type(out_, values);
}

Checker::Argument Checker::default_argument(const ast::Parameter& parameter) {
    const Expr& expr = *parameter.default_value;
    if (parameter.is_border()) return {expr.place, {}, border_mode(expr)};
    Argument argument{expr.place, value(expr)};
    if (is_type_variable(parameter.type.element.text) && !frame_->function->is_kernel) {
        frame_->type_variables.emplace(parameter.type.element.text, common_type(out_, {&argument.value, 1}));
    }
    return argument;
}

void Checker::bind_sizes(const ast::Parameter& parameter, const Argument& argument) {
    const std::vector<Expr>& axes = parameter.type.axes;
    const Extents& shape = argument.value.shape;
    if (argument.value.is_array() && shape.size() != axes.size()) {
        fail(argument.place,
             fmt::format("the parameter '{}' of '{}' {}, but this is {}", parameter.name.text,
                         frame_->function->name.text,
                         axes.empty() ? "is a scalar" : "has " + count_of(axes.size(), "axis", "axes"),
                         out_.describe(argument.value)),
             {{parameter.name.place, "it is declared here"}});
    }
    for (std::size_t i = 0; i < shape.size(); ++i) {
        if (frame_->find(axes[i].name.text) != nullptr || !is_size(frame_->module, *frame_->function, axes[i]))
            continue;
        frame_->declare(axes[i].name, {Type::I64, {}, shape[i]}, Variable::Kind::Size);
    }
}

void Checker::bind_parameter(const ast::Parameter& parameter, const Argument& argument) {
    const ast::Name& name = parameter.name;
    if (parameter.is_border()) {
        if (!parameter.type.axes.empty())
            fail(parameter.type.axes[0].place, "a parameter of type 'border' holds one mode, and has no axes");
        frame_->declare(name, {}, Variable::Kind::Border).mode = argument.mode;
        return;
    }
    Value passed = convert(out_, argument.value, element_type(parameter.type.element), argument.place,
                           "the parameter '" + name.text + "'");
    if (!passed.is_array() && !passed.imag && out_.kernel.tree_size(passed.real) > largest_recursive_argument &&
        out_.is_static(passed.real) && is_recursive()) {
        if (const auto known = fixed_value(passed.real)) passed.real = out_.build.constant(*known);
    }
    if (frame_->assignment_of(name) != nullptr) {
        passed = out_.load(own(out_, passed, name.text));
    } else {
        passed = passed.is_array() ? stored(out_, passed, name.text) : out_.share(passed, name.text);
    }
    frame_->declare(name, std::move(passed));
}

void Checker::match_shape(const ast::Parameter& parameter, Argument argument) {
    const std::string& function = frame_->function->name.text;
    const std::vector<Expr>& axes = parameter.type.axes;
    for (const Expr& axis : axes) {
        if (frame_->find(axis.name.text) != nullptr || !is_size(frame_->module, *frame_->function, axis)) continue;
        fail(argument.place,
             fmt::format(
                 "the parameter '{}' of '{}' is an array whose size '{}' comes from its argument, but this is a scalar",
                 parameter.name.text, function, axis.name.text));
    }
    const Extents wanted = shape(parameter.type);
    if (!argument.value.is_array()) {
        const Type type = element_type(parameter.type.element);
        argument.value = stretch(
            out_, convert(out_, argument.value, type, argument.place, "the parameter '" + parameter.name.text + "'"),
            wanted);
        return bind_parameter(parameter, argument);
    }
    for (std::size_t i = 0; i < axes.size(); ++i) {
        out_.require_equal({wanted[i]}, {argument.value.shape[i]}, argument.place, [&] {
            const std::string reason = axes[i].kind == Expr::Kind::Number
                                           ? ""
                                           : fmt::format(" (the value of {})", quote(axes[i].place, "its extent"));
            return fmt::format("the parameter '{}' of '{}' needs length {{0}}{} on axis {}, but this has length {{1}}",
                               parameter.name.text, function, reason, i);
        });
    }
}

void Checker::set_default_float() {
    // The widest among the scalars, and among the arrays.
    std::optional<Type> widest[2];
    const auto consider = [&](const ast::TypeExpr& type) {
        const Type part = part_type(find_type(type.element.text).value_or(Type::Bool));
        std::optional<Type>& found = widest[type.axes.empty() ? 0 : 1];
        if (is_float(part)) found = promoted(found.value_or(part), part);
    };
    for (const ast::Parameter& parameter : frame_->function->parameters) consider(parameter.type);
    for (const ast::Result& result : frame_->function->results) {
        if (result.type) consider(*result.type);
    }
    out_.default_float = widest[1].value_or(widest[0].value_or(out_.default_float));
}

std::vector<Value> Checker::function_body() {
    const ast::Function& function = *frame_->function;
    check_results(function);
    const bool may_never_end = out_.undecided && std::ranges::count(call_stack_, &function) > 0 && !function.value;
    call_stack_.push_back(&function);
    for (const ast::Result& result : function.results) {
        if (!result.type) continue;
        const Type type = element_type(result.type->element);
        frame_->declare(result.name, out_.load(out_.declare(result.name.text, type, shape(*result.type))));
    }
    std::vector<Value> results;
    if (function.value) {
        const Setting at_value(out_.place, function.value->place);
        results.push_back(settle(out_, value(*function.value)));
    } else if (!may_never_end) {
        block(function.body);
    }
    for (const ast::Result& result : function.results) {
        const Variable& variable = *frame_->find(result.name.text);
        results.emplace_back(variable.value).temporary = result.type || variable.assignment != nullptr;
    }
    call_stack_.pop_back();
    return results;
}

bool Checker::is_recursive() {
    const ast::Function* function = frame_->function;
    const auto [known, is_new] = recursive_.emplace(function, false);
    if (!is_new) return known->second;
    // Imports have no cycles, so a recursion stays within its module.
    std::set<const ast::Function*> reached;
    for (std::vector<const ast::Function*> next = {function}; !next.empty();) {
        const ast::Function* caller = next.back();
        next.pop_back();
        for (const std::string& name : caller->callees) {
            const auto callee = frame_->module.functions.find(name);
            if (callee != frame_->module.functions.end() && reached.insert(callee->second).second)
                next.push_back(callee->second);
        }
    }
    out_.charge(reached.size());
    return known->second = reached.contains(function);
}

}  // namespace tegula::syntax
