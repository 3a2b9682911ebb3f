// What a vector loop hands to prelude/operators.h.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "emit/operations.h"
#include "emit/vector_loop.h"

namespace tegula::emit {
namespace {

using namespace ir;

/// As many as a vector loop's registers hold.
constexpr std::size_t most_in_step = 4;

/// 1 or -1 if a float always has that sign or is a NaN; else 0.
int sign_of(const Kernel& kernel, ExprId id, int depth = 0) {
    const Expr& node = kernel[id];
    const auto sign = [&](ExprId part) { return depth < 6 ? sign_of(kernel, part, depth + 1) : 0; };
    switch (node.op) {
        case Op::Const: return std::signbit(node.value.as_double()) ? -1 : 1;
        case Op::Abs:
        case Op::Exp:
        case Op::Hypot: return 1;
        case Op::Sqrt: return sign(node.args[0]) > 0 ? 1 : 0;
        case Op::Neg: return -sign(node.args[0]);
        case Op::Add: return (sign(node.args[0]) + sign(node.args[1])) / 2;
        case Op::Div: return sign(node.args[0]) * sign(node.args[1]);
        case Op::Mul: {
            const Expr& left = kernel[node.args[0]];
            if (node.args[0] == node.args[1]) return 1;
            if (left.op == Op::Mul && left.args[1] == node.args[1]) return sign(left.args[0]);
            if (left.op == Op::Mul && kernel[left.args[0]].op == Op::Neg &&
                kernel[left.args[0]].args[0] == node.args[1])
                return -sign(left.args[1]);
            return left.op == Op::Neg && left.args[0] == node.args[1] ? -1 : sign(node.args[0]) * sign(node.args[1]);
        }
        default: return 0;
    }
}

/// An argument as factor * rest, where multiplying is exact and so can be left to the exponential's own constants.
std::pair<double, ExprId> factored(const Kernel& kernel, ExprId argument) {
    const Expr& node = kernel[argument];
    if (node.op == Op::Neg) return {-1, node.args[0]};
    for (std::size_t side = 0; node.op == Op::Mul && side < 2; ++side) {
        const double factor = constant_of(kernel, node.args[side]).value_or(Scalar{}).as_double();
        int exponent = 0;
        if (std::abs(std::frexp(factor, &exponent)) == 0.5 && std::abs(exponent) <= 4)
            return {factor, node.args[1 - side]};
    }
    return {1, argument};
}

}  // namespace

std::vector<ExprId> VectorLoop::exponential_arguments(std::span<const ExprId> exponentials, double& factor) {
    factor = factored(kernel_, kernel_[exponentials.front()].args[0]).first;
    for (const ExprId id : exponentials) {
        if (factored(kernel_, kernel_[id].args[0]).first != factor) factor = 1;
    }
    std::vector<ExprId> arguments;
    for (const ExprId id : exponentials)
        arguments.push_back(factor == 1 ? kernel_[id].args[0] : factored(kernel_, kernel_[id].args[0]).second);
    return arguments;
}

std::string VectorLoop::exponentials(std::span<const ExprId> together) {
    double factor = 1;
    std::vector<std::string> arguments;
    for (const ExprId id : exponential_arguments(together, factor)) arguments.push_back(vector(id));
    const bool never_positive =
        std::ranges::all_of(together, [&](ExprId id) { return sign_of(kernel_, kernel_[id].args[0]) < 0; });
    return fmt::format("operators::exp<{}, {}, {}>({}, {{{{{}}}}})", never_positive, type_of(Type::F32),
                       together.size(), literal(Scalar::real(Type::F32, factor)), fmt::join(arguments, ", "));
}

std::vector<ExprId> VectorLoop::exponentials_at(std::span<const Stmt> statements, VarSet& defined) {
    std::vector<ExprId> run;
    for (const Stmt& stmt : statements.first(std::min(statements.size(), most_in_step))) {
        const auto* let = as<Let>(stmt);
        if (let == nullptr || kernel_[let->value].op != Op::Exp || kernel_[let->value].type != Type::F32 ||
            !variation_.varies(let->value) ||
            std::ranges::any_of(reads_of(kernel_, let->value), [&](VarId var) { return defined.contains(var); })) {
            break;
        }
        run.push_back(let->value);
        defined.insert(let->var);
    }
    return run;
}

std::size_t VectorLoop::define_exponentials(std::span<const Stmt> statements) {
    VarSet defined;
    const std::vector<ExprId> run = exponentials_at(statements, defined);
    if (run.size() < 2) return 0;
    for (const Stmt& stmt : statements.first(run.size())) store_before(stmt);
    const std::string call = exponentials(run);

    // The next run's arguments come first, so that their loads and divisions are done by the time that it starts.
    std::span<const Stmt> rest = statements.subspan(run.size());
    for (; !rest.empty(); rest = rest.subspan(1)) {
        const auto* let = as<Let>(rest[0]);
        const auto* store = as<Store>(rest[0]);
        if (let != nullptr ? kernel_[let->value].op == Op::Exp : store == nullptr) break;
        defined.insert(let != nullptr ? let->var : store->var);
    }
    const std::vector<ExprId> next = held_.empty() ? exponentials_at(rest, defined) : std::vector<ExprId>{};
    double factor = 1;
    for (const ExprId id : next.empty() ? next : exponential_arguments(next, factor)) {
        if (!variation_.varies(id)) continue;
        const std::string value = vector(id, true);
        out_.line(fmt::format("operators::pinned({});", value));
    }

    const std::string name = out_.fresh_name("exp");
    out_.line(fmt::format("auto const {} = {};", name, call));
    for (std::size_t i = 0; i < run.size(); ++i)
        out_.define(as<Let>(statements[i])->var, fmt::format("{}.at[{}]", name, i));
    return run.size();
}

std::string VectorLoop::sorting_step(const Expr& select) {
    const Expr& test = kernel_[select.args[0]];
    if (!is_float(select.type) || test.op != Op::Lt) return "";
    const bool least = test.args == std::vector{select.args[1], select.args[2]};
    if (!least && test.args != std::vector{select.args[2], select.args[1]}) return "";
    const std::string chosen = vector(select.args[1]);
    return fmt::format("{}({}, {})", least ? "lesser" : "greater", chosen, vector(select.args[2]));
}

std::string VectorLoop::gather(const Expr& load) {
    const auto [base, rest] = address_of(load.args[0]);
    if (loop_.masked || masks_.counts_differ || rest.terms.size() != 1 || rest.terms[0].second != 1) return "";
    const Expr& index = kernel_[rest.terms[0].first];
    if (index.op != Op::Convert || !is_integer(kernel_[index.args[0]].type)) return "";
    const bool is_byte_table = kernel_[index.args[0]].type == Type::U8 && byte_size(load.type) == 1 &&
                               integer_of(kernel_, base) == 0 && rest.constant == 0 &&
                               integer_of(kernel_, kernel_[load.var].shape[0]).value_or(0) >= 256;
    const std::string start = row(load.var, base);
    return fmt::format("operators::{}<{}>({} + {}, {})", is_byte_table ? "look_up" : "gather",
                       stored_type_of(load.type), start, rest.constant, vector(index.args[0]));
}

}  // namespace tegula::emit
