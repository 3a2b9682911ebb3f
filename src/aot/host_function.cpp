#include "aot/host_function.h"

#include <fmt/format.h>

#include <algorithm>

#include "emit/operations.h"
#include "ir/walk.h"
#include "prepare/program.h"

namespace tegula::aot {
namespace {

using ir::ExprId;
using ir::Op;
using ir::VarId;

constexpr std::size_t longest_unnamed = 56;
constexpr int largest_formula = 100;

/// Whether an `int` literal can stand for it.
bool is_small(const ir::Expr& expr) {
    return expr.op == Op::Const && expr.type == Type::I64 && expr.value.as_int() > -INT32_MAX &&
           expr.value.as_int() <= INT32_MAX;
}

}  // namespace

HostFunction::HostFunction(const Interface& interface, const ir::Kernel& kernel, const std::vector<ir::Let>& derived)
    : interface_(interface), kernel_(kernel), names_(interface.names), magnitudes_(kernel, interface.sizes) {
    for (const ir::Let& let : derived) {
        derived_[let.var] = let.value;
        magnitudes_.note(let);
    }
}

void HostFunction::lines(const std::string& text) {
    statements_ += text + "\n";
    in_statement_.clear();
}

void HostFunction::block(const std::string& head, const std::function<void()>& body, const std::string& tail) {
    line(head + " {");
    ++depth_;
    body();
    --depth_;
    if (!tail.empty()) line(tail);
}

void HostFunction::loop(const ir::Range& range, const std::function<void()>& body) {
    const std::string begin = value(range.begin, "first");
    const auto is_on_device = [&](VarId var) { return prepare::in_memory(kernel_, var); };
    std::string end = operand(range.end, Level::Sum);
    if (std::ranges::any_of(ir::reads_of(kernel_, range.end), is_on_device)) end = declare(range.end, "end", end);
    magnitudes_.note(range);
    const std::string counter = vars_[range.var] = names_.fresh(kernel_[range.var].name);
    const std::string step = range.step == INT64_MIN ? "INT64_MIN" : std::to_string(range.step);
    const bool may_wrap = magnitudes_.of(range.end) + std::abs(static_cast<double>(range.step)) > 0x1p62;
    const std::string next = range.step == 1 ? "++" + counter
                             : may_wrap      ? fmt::format("{0} = next_turn({0}, {1})", counter, step)
                                             : fmt::format("{} += {}", counter, step);
    block(fmt::format("for (i64 {0} = {1}; {0} {2} {3} && call.ok(); {4})", counter, begin, range.step > 0 ? '<' : '>',
                      end, next),
          body);
    vars_.erase(range.var);
}

bool HostFunction::is_fixed(ExprId id) const {
    return std::ranges::all_of(ir::reads_of(kernel_, id),
                               [&](VarId var) { return kernel_[var].role == ir::Role::Input; });
}

std::string HostFunction::declare(ExprId id, const std::string& hint, const std::string& text) {
    const std::string name = names_.fresh(hint.empty() ? "term" : hint);
    const std::string declaration = fmt::format("const {} {} = {};\n", type_name(kernel_[id].type), name, text);
    if (is_fixed(id)) {
        top_ += "    " + declaration;
        return fixed_[id] = name;
    }
    statements_ += indented(declaration);
    return in_statement_[id] = name;
}

/// Sizes are never negative here, which the IR does not know.
ExprId HostFunction::without_idle_max(ExprId id) const {
    if (kernel_[id].op != Op::Max || kernel_[id].type != Type::I64) return id;
    const auto covers = [&](ExprId one, ExprId other) {
        const bool is_size = kernel_[one].op == Op::Read && kernel_[kernel_[one].var].role == ir::Role::Input &&
                             std::ranges::count(interface_.sizes, kernel_[kernel_[one].var].name) > 0;
        return one == other || (is_size && ir::integer_of(kernel_, other) == 0);
    };
    const ExprId left = without_idle_max(kernel_[id].args[0]);
    const ExprId right = without_idle_max(kernel_[id].args[1]);
    return covers(left, right) ? left : covers(right, left) ? right : id;
}

HostFunction::Text HostFunction::text_of(ExprId id, const std::string& hint) {
    id = without_idle_max(id);
    if (fixed_.contains(id)) return {fixed_.at(id)};
    if (in_statement_.contains(id)) return {in_statement_.at(id)};
    Text text = spell(id);
    return text.text.size() <= longest_unnamed || is_for_reading_ ? text : Text{declare(id, hint, text.text)};
}

std::string HostFunction::value(ExprId id, const std::string& hint) { return text_of(id, hint).text; }

std::string HostFunction::operand(ExprId id, Level least) {
    const Text text = text_of(id);
    return text.level >= least ? text.text : "(" + text.text + ")";
}

Words HostFunction::conditions(ExprId id) {
    Words terms;
    std::set<ExprId> seen;
    for (std::vector<ExprId> rest = {id}; !rest.empty();) {
        const ExprId next = rest.back();
        rest.pop_back();
        if (!seen.insert(next).second) continue;
        if (kernel_[next].op == Op::And) {
            rest.insert(rest.end(), kernel_[next].args.rbegin(), kernel_[next].args.rend());
        } else {
            terms.push_back(operand(next, Level::Comparison));
        }
    }
    return terms;
}

std::string HostFunction::read(VarId var) {
    const ir::Var& info = kernel_[var];
    if (prepare::in_memory(kernel_, var)) return fmt::format("call.value<{}>({})", type_name(info.type), array(var));
    if (vars_.contains(var)) return vars_.at(var);
    if (derived_.contains(var)) return vars_[var] = declare(derived_.at(var), info.name, value(derived_.at(var)));
    const auto given = std::ranges::find(interface_.arguments, info.name, &Argument::name);
    if (info.role != ir::Role::Input || given == interface_.arguments.end())
        internal_error(fmt::format("the host has no value for '{}'", info.name));
    used_.insert(given->c_name);
    return given->c_name;
}

/// Bools, and i64 that cannot wrap, as a person would write them. A formula has all types so.
std::optional<HostFunction::Text> HostFunction::spell_plainly(ExprId id) {
    const ir::Expr& expr = kernel_[id];
    const auto infix = [&](const char* sign, Level level, Level of_operands, Level of_right) {
        const std::string left = operand(expr.args[0], of_operands);
        return Text{fmt::format("{} {} {}", left, sign, operand(expr.args[1], of_right)), level};
    };
    const auto function = [&](const char* name) {
        const std::string first = value(expr.args[0]);
        return Text{fmt::format("{}({}, {})", name, first, value(expr.args[1]))};
    };
    const bool wraps = !is_for_reading_ && magnitudes_.may_wrap(id);
    if (expr.type == Type::Bool) {
        switch (expr.op) {
            case Op::Not: return Text{"!" + operand(expr.args[0], Level::Atom), Level::Comparison};
            case Op::And: return infix("&&", Level::And, Level::And, Level::And);
            case Op::Or: return infix("||", Level::Or, Level::Comparison, Level::Comparison);
            case Op::Eq:
            case Op::Ne:
            case Op::Lt:
            case Op::Le: return infix(emit::infix_operator(expr.op).data(), Level::Comparison, Level::Sum, Level::Sum);
            default: return std::nullopt;
        }
    }
    if (is_for_reading_ && expr.op == Op::Convert) return text_of(expr.args[0]);
    if (is_for_reading_ && expr.args.size() == 1 && expr.op != Op::Not) {
        const std::string_view name = expr.op == Op::Saturate ? type_name(expr.type)
                                      : expr.op == Op::Neg    ? "-"
                                      : expr.op == Op::Abs    ? "abs"
                                                              : emit::math_function(expr.op);
        return Text{fmt::format("{}({})", name, value(expr.args[0]))};
    }
    if (expr.op == Op::Saturate && expr.type == Type::I32 && kernel_[expr.args[0]].type == Type::I64)
        return Text{fmt::format("clamp_to_i32({})", value(expr.args[0]))};
    if (expr.type != Type::I64 && !is_for_reading_) return std::nullopt;
    const ir::Expr& right = kernel_[expr.args.back()];
    switch (expr.op) {
        case Op::Add:
            if (wraps) return function("add_i64");
            if (!is_small(right) || right.value.as_int() >= 0)
                return infix("+", Level::Sum, Level::Sum, Level::Product);
            return Text{fmt::format("{} - {}", operand(expr.args[0], Level::Sum), -right.value.as_int()), Level::Sum};
        case Op::Sub: return wraps ? function("sub_i64") : infix("-", Level::Sum, Level::Sum, Level::Product);
        case Op::Mul: return wraps ? function("mul_i64") : infix("*", Level::Product, Level::Product, Level::Atom);
        case Op::Select: {
            if (is_small(kernel_[expr.args[1]]) && is_small(right)) return std::nullopt;
            const std::string condition = operand(expr.args[0], Level::Or);
            const std::string chosen = operand(expr.args[1], Level::Or);
            return Text{fmt::format("{} ? {} : {}", condition, chosen, operand(expr.args[2], Level::Or)),
                        Level::Choice};
        }
        case Op::Min: return function("min");
        case Op::Max: return function("max");
        case Op::FloorDiv:
            return is_for_reading_ ? infix("//", Level::Product, Level::Product, Level::Atom)
                                   : function("floor_div_i64");
        case Op::Mod:
            return is_for_reading_ ? infix("%", Level::Product, Level::Product, Level::Atom)
                                   : function("floor_mod_i64");
        case Op::Div: return infix("/", Level::Product, Level::Product, Level::Atom);
        default: return std::nullopt;
    }
}

HostFunction::Text HostFunction::spell(ExprId id) {
    const ir::Expr& expr = kernel_[id];
    if (is_small(expr)) return {to_string(expr.value)};
    if (expr.op == Op::Const && is_for_reading_) return {to_string(expr.value)};
    if (expr.op == Op::Const) return {emit::literal(expr.value)};
    if (expr.op == Op::Read) return {read(expr.var)};
    if (expr.op == Op::Load || expr.op == Op::Shuffle) internal_error("the host reads an array");
    // Two literals would make an int.
    const bool is_literal = std::ranges::all_of(expr.args, [&](ExprId arg) { return is_small(kernel_[arg]); });
    if (const auto plain = is_literal ? std::nullopt : spell_plainly(id)) return *plain;
    Words operands;
    for (const ExprId arg : expr.args)
        operands.push_back(kernel_[arg].op == Op::Const ? emit::literal(kernel_[arg].value)
                                                        : operand(arg, Level::Atom));
    // CUDA's spelling wraps.
    const std::string text = emit::operation(kernel_, expr, operands, emit::Dialect::Cuda);
    return {is_float(expr.type) && expr.op == Op::Mul && !is_for_reading_ ? "rounded" + text : text};
}

std::string HostFunction::bytes(VarId var) {
    Words shape;
    for (const ExprId extent : kernel_[var].shape) shape.push_back(value(extent, "extent"));
    return fmt::format("bytes_of<{}>({{{}}})", emit::stored_type(kernel_[var].type), fmt::join(shape, ", "));
}

std::string HostFunction::array(VarId var) {
    if (vars_.contains(var)) return vars_.at(var);
    const ir::Var& info = kernel_[var];
    if (info.role == ir::Role::Input) {
        int number = 0;
        for (const Argument& argument : interface_.arguments) {
            if (argument.kind != Argument::Kind::Array) continue;
            if (argument.name == info.name) {
                top_ += fmt::format("    Array {} = call.parameter({});\n", argument.c_name, number);
                return vars_[var] = argument.c_name;
            }
            ++number;
        }
        internal_error(fmt::format("the host has no array '{}'", info.name));
    }
    // A result's own name is free in a plan.
    const auto is_its_result = [&](const ir::Result& result) { return result.var == var; };
    const auto result = std::ranges::find_if(kernel_.results, is_its_result);
    const std::string name = result == kernel_.results.end()
                                 ? names_.fresh(info.name)
                                 : interface_.arguments.end()[result - kernel_.results.end()].c_name;
    if (info.role != ir::Role::Table) {
        const std::string size = bytes(var);
        top_ += fmt::format("    Array {}{{{}}};\n", name, size);
        return vars_[var] = name;
    }
    Words entries;
    for (const Scalar entry : info.data)
        entries.push_back(is_signed(entry.type) && entry.as_int() != INT64_MIN ? to_string(entry)
                                                                               : emit::literal(entry));
    if (entries.empty()) entries.emplace_back("0");
    const std::string values = names_.fresh(info.name + "_values");
    top_ += filled(fmt::format("    static const {} {}[] = {{\n        ", emit::stored_type(info.type), values),
                   entries, ",", "};\n");
    top_ += fmt::format("    Array {} = call.table({});\n", name, values);
    return vars_[var] = name;
}

std::vector<Argument> HostFunction::used_arguments() const {
    std::vector<Argument> used;
    std::ranges::copy_if(interface_.arguments, std::back_inserter(used),
                         [&](const Argument& argument) { return used_.contains(argument.c_name); });
    return used;
}

std::string formula(const Interface& interface, const ir::Kernel& kernel, ExprId id) {
    HostFunction function(interface, kernel);
    function.is_for_reading_ = true;
    return kernel.tree_size(id) > largest_formula ? "..." : function.value(id);
}

}  // namespace tegula::aot
