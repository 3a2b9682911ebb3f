// Calls: of helpers, of the tapes, and of the functions that StreamIt takes from java.lang.Math.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <locale>

#include "streamit/evaluator.h"
#include "support/suggest.h"
#include "syntax/diagnostic.h"

namespace tegula::streamit {
namespace {

using ir::Op;
using syntax::fail;
using TypeKind = DataType::Kind;

struct MathFunction {
    Name name;
    Op op;
    std::size_t arguments = 1;
};
constexpr std::array<MathFunction, 26> math_functions = {
    {{"abs", Op::Abs},     {"acos", Op::Acos},      {"arg", Op::Atan2},   {"asin", Op::Asin},      {"atan", Op::Atan},
     {"ceil", Op::Ceil},   {"atan2", Op::Atan2, 2}, {"cos", Op::Cos},     {"cosh", Op::Cosh},      {"csqrt", Op::Sqrt},
     {"exp", Op::Exp},     {"fabs", Op::Abs},       {"floor", Op::Floor}, {"hypot", Op::Hypot, 2}, {"log", Op::Log},
     {"log10", Op::Log10}, {"max", Op::Max, 2},     {"min", Op::Min, 2},  {"pow", Op::Pow, 2},     {"rint", Op::Round},
     {"round", Op::Floor}, {"sin", Op::Sin},        {"sinh", Op::Sinh},   {"sqrt", Op::Sqrt},      {"tan", Op::Tan},
     {"tanh", Op::Tanh}}};

const MathFunction* math_function(Name name) {
    const auto* found = std::ranges::find(math_functions, name, &MathFunction::name);
    return found == math_functions.end() ? nullptr : found;
}

bool keeps_ints(Name name) { return name == "abs" || name == "min" || name == "max"; }
bool is_tape_function(Name name) { return name == "pop" || name == "peek" || name == "push" || name == "iter"; }
bool makes_vector(Name name) { return name == "float2" || name == "float3" || name == "float4"; }

void expect_arguments(const Expression& site, std::size_t count) {
    if (site.operands.size() == count) return;
    fail(site.place, fmt::format("'{}' takes {}, but is given {}", site.name, syntax::count_of(count, "argument"),
                                 site.operands.size()));
}

/// How far an argument must be converted. Lengths of arrays do not count, since they may depend on other arguments.
std::int64_t conversion_steps(const DataType* argument, const TypeName& parameter, const Types& types) {
    constexpr std::int64_t narrows = 1 << 20;
    constexpr std::int64_t impossible = std::int64_t{1} << 40;
    std::size_t axes = 0;
    for (; argument->element != nullptr; ++axes) argument = argument->element;
    const DataType* wanted = types.named(parameter.name);
    if (wanted == nullptr || axes != parameter.extents.size()) return impossible;
    if (wanted == argument) return 0;
    if (axes > 0 || !argument->is_real() || !wanted->is_number()) return impossible;
    const std::int64_t steps = static_cast<int>(wanted->kind) - static_cast<int>(argument->kind);
    return steps > 0 ? steps : wanted->is_integer() && !argument->is_integer() ? impossible : narrows - steps;
}

}  // namespace

const Function* Evaluator::helper_for(const Expression& site) {
    if (surroundings.helpers == nullptr) return nullptr;
    const Function* named = nullptr;
    std::vector<const Function*> fitting;
    for (const Function& helper : *surroundings.helpers) {
        if (helper.name != site.name) continue;
        named = &helper;
        if (helper.parameters.size() == site.operands.size()) fitting.push_back(&helper);
    }
    if (fitting.size() < 2) return fitting.empty() ? named : fitting.front();
    std::vector<std::int64_t> steps(fitting.size());
    for (std::size_t i = 0; i < site.operands.size(); ++i) {
        const DataType* argument = type_of(site.operands[i]);
        for (std::size_t k = 0; k < fitting.size(); ++k)
            steps[k] += conversion_steps(argument, fitting[k]->parameters[i].type, world_.types);
    }
    const auto nearest = std::ranges::min_element(steps);
    if (std::ranges::count(steps, *nearest) > 1)
        fail(site.place, fmt::format("no function '{}' fits these arguments better than the others", site.name));
    return fitting[nearest - steps.begin()];
}

const DataType* Evaluator::type_of_call(const Expression& site, const DataType* widest_argument) {
    if (const Function* helper = helper_for(site)) return resolve(helper->result);
    if (site.name == "iter") return type(TypeKind::Int);
    if (is_tape_function(site.name) && surroundings.item != nullptr) return surroundings.item;
    if (makes_vector(site.name)) return world_.types.named(site.name);
    if (site.name == "csqrt") return type(TypeKind::Complex);
    const bool is_complex = widest_argument->kind == TypeKind::Complex;
    if (is_complex && (site.name == "abs" || site.name == "arg")) return type(TypeKind::Float);
    return widest_argument->is_integer() && !keeps_ints(site.name) ? type(TypeKind::Float) : widest_argument;
}

Value Evaluator::call(const Expression& site) {
    if (is_tape_function(site.name)) return tape_function(site);
    if (const Function* helper = helper_for(site)) {
        expect_arguments(site, helper->parameters.size());
        return call(*helper, site);
    }
    if (site.name == "print" || site.name == "println") return print(site);
    if (makes_vector(site.name)) return vector(site);
    if (site.name == "init_array_1D_float" || site.name == "init_array_1D_int") return array_from_file(site);
    const MathFunction* function = math_function(site.name);
    if (function == nullptr) {
        std::vector<std::string> known = {"peek", "pop", "push", "print", "println"};
        for (const MathFunction& other : math_functions) known.emplace_back(other.name);
        for (std::size_t i = 0; surroundings.helpers != nullptr && i < surroundings.helpers->size(); ++i)
            known.emplace_back((*surroundings.helpers)[i].name);
        fail(site.place, fmt::format("there is no function '{}'{}", site.name, did_you_mean(site.name, known)));
    }
    expect_arguments(site, function->arguments);
    std::vector<Value> arguments;
    for (const Expression& argument : site.operands) arguments.push_back(evaluate(argument));
    if (arguments[0].type->kind == TypeKind::Complex || site.name == "csqrt" || site.name == "arg")
        return complex_function(site, converted(arguments[0], type(TypeKind::Complex), site.place));
    return real_function(site, arguments);
}

Value Evaluator::tape_function(const Expression& site) {
    expect_arguments(site, site.name == "peek" || site.name == "push" ? 1 : 0);
    if (site.name == "iter" ? !surroundings.firings : !surroundings.push)
        fail(site.place, fmt::format("'{}' can only be used in a filter's 'work' or 'prework'", site.name));
    if (site.name == "iter") return fetch({.type = type(TypeKind::Int), .variable = surroundings.firings});
    if (site.name == "pop") return fetch(surroundings.peek(Atom::integer(0), true, site.place));
    if (site.name == "peek") return fetch(surroundings.peek(integer(site.operands[0]), false, site.place));
    const Value item = evaluate(site.operands[0]);
    assign(surroundings.push(site.place), item, site.operands[0].place);
    return {type(TypeKind::Void)};
}

Value Evaluator::print(const Expression& site) {
    const bool ends_line = site.name == "println";
    std::vector<Piece> pieces = {{type(TypeKind::Text)}};
    if (!ends_line || !site.operands.empty()) {
        expect_arguments(site, 1);
        pieces = pieces_of(evaluate(site.operands[0]), site.place);
    }
    pieces.back().ending = ends_line ? Piece::Ending::Line : Piece::Ending::Item;
    for (const Piece& piece : pieces) surroundings.print(piece, site.place);
    return {type(TypeKind::Void)};
}

Value Evaluator::vector(const Expression& site) {
    Value result = temporary(world_.types.named(site.name), &site);
    expect_arguments(site, result.type->words);
    for (std::int64_t i = 0; i < result.type->words; ++i)
        assign({type(TypeKind::Float), Atom::integer(i), {}, result.variable}, evaluate(site.operands[i]), site.place);
    return result;
}

Value Evaluator::array_from_file(const Expression& site) {
    expect_arguments(site, 2);
    const Value name = converted(evaluate(site.operands[0]), type(TypeKind::Text), site.operands[0].place);
    const std::string path = find_file(name.pieces[0].text, site.place);
    const DataType* element = type(site.name.ends_with("int") ? TypeKind::Int : TypeKind::Float);
    const std::int64_t length = constant(site.operands[1], "an array's length");
    Value result = temporary(world_.types.array(element, length, site.place), &site);
    std::error_code ignored;
    std::ifstream file;
    file.imbue(std::locale::classic());
    if (std::filesystem::is_regular_file(path, ignored)) file.open(path);
    if (!file.is_open()) fail(site.operands[0].place, fmt::format("cannot read the file '{}'", path));
    for (std::int64_t i = 0; i < length; ++i) {
        double number = 0;
        if (!(file >> number)) fail(site.place, fmt::format("'{}' holds {} numbers, not {}", path, i, length));
        const Atom word = code_.convert(element->storage, Atom::of(Scalar::real(Type::F64, number)));
        machine_.store(result.variable, Atom::integer(i), word, site.place);
    }
    return result;
}

Value Evaluator::real_function(const Expression& site, const std::vector<Value>& arguments) {
    TypeKind kind = keeps_ints(site.name) ? TypeKind::Int : TypeKind::Float;
    for (const Value& argument : arguments) kind = std::max(kind, std::min(argument.type->kind, TypeKind::Double));
    const DataType* common = type(kind);
    const Op op = math_function(site.name)->op;
    const Atom first = converted(arguments[0], common, site.operands[0].place).atom;
    if (arguments.size() == 2) {
        const Atom second = converted(arguments[1], common, site.operands[1].place).atom;
        const bool squares = op == Op::Pow && second.known() && second.value.as_double() == 2;
        return {common, squares ? code_.binary(Op::Mul, first, first) : code_.binary(op, first, second)};
    }
    const Atom result = code_.unary(op, first);
    if (site.name != "round") return {common, result};
    // Halves go up. Adding a half first would itself round.
    const auto number = [&](double value) { return Atom::of(Scalar::real(common->storage, value)); };
    const Atom up = code_.binary(Op::Le, number(0.5), code_.binary(Op::Sub, first, result));
    return {common, code_.select(up, code_.binary(Op::Add, result, number(1)), result)};
}

Value Evaluator::complex_function(const Expression& site, const Value& argument) {
    const Atom& x = argument.atom;
    const Atom& y = argument.imaginary;
    const auto of = [&](Op op, const Atom& value) { return code_.unary(op, value); };
    const auto times = [&](const Atom& a, const Atom& b) { return code_.binary(Op::Mul, a, b); };
    const auto size = [&] { return code_.binary(Op::Hypot, x, y); };
    const auto angle = [&] { return code_.binary(Op::Atan2, y, x); };
    const auto polar = [&](const Atom& length, const Atom& turn) {
        return Value{argument.type, times(length, of(Op::Cos, turn)), times(length, of(Op::Sin, turn))};
    };
    if (site.name == "abs" || site.name == "arg") return {type(TypeKind::Float), site.name == "abs" ? size() : angle()};
    if (site.name == "exp") return polar(of(Op::Exp, x), y);
    if (site.name == "log") return {argument.type, of(Op::Log, size()), angle()};
    if (site.name == "sqrt" || site.name == "csqrt") {
        const Atom length = of(Op::Sqrt, size());
        return polar(length, times(angle(), Atom::of(Scalar::real(Type::F32, 0.5))));
    }
    if (site.name != "sin" && site.name != "cos") fail(site.place, fmt::format("'{}' takes no complex", site.name));
    const Atom sine = of(Op::Sin, x);
    const Atom cosine = of(Op::Cos, x);
    const bool is_sine = site.name == "sin";
    return {argument.type, times(is_sine ? sine : cosine, of(Op::Cosh, y)),
            times(is_sine ? cosine : of(Op::Neg, sine), of(Op::Sinh, y))};
}

std::string find_file(const std::string& path, const Place& place) {
    std::error_code ignored;
    const std::filesystem::path beside = std::filesystem::path(place.file->name).parent_path() / path;
    return !std::filesystem::exists(path, ignored) && std::filesystem::exists(beside, ignored) ? beside.string() : path;
}

}  // namespace tegula::streamit
