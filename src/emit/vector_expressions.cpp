#include <fmt/format.h>

#include <utility>

#include "emit/operations.h"
#include "emit/vector_loop.h"

namespace tegula::emit {

using namespace ir;

/// A subscript of up to this many nodes is worked out lane by lane in scalar code, rather than in i64 vectors.
constexpr int largest_lane_index = 48;

std::string VectorLoop::type_of(Type type) const {
    return type == Type::Bool ? "Mask" : fmt::format("{}x{}", type_name(type), loop_.lanes);
}

std::string VectorLoop::lane_of(const std::string& vector, Type type) {
    return type == Type::Bool ? fmt::format("({}[lane] != 0)", vector) : vector + "[lane]";
}

std::string VectorLoop::as_lane(const std::string& value, Type type) {
    if (type == Type::Bool) return value + " ? -1 : 0";
    return is_float(type) ? value : fmt::format("opaque({})", value);
}

std::string VectorLoop::splat(Type type, const std::string& value) const {
    return fmt::format("splat<{}>({}{})", type_of(type), value, type == Type::Bool ? " ? -1 : 0" : "");
}

std::string VectorLoop::in_lane(ExprId id) {
    const Expr& expr = kernel_[id];
    if (!variation_.varies(id)) return out_.scalar(id, true);
    if (const auto stride = variation_.stride(id)) {
        return fmt::format("({} + {} * lane)", out_.scalar(id, true), literal(Scalar::integer(Type::I64, *stride)));
    }
    if (expr.type != Type::I64 || expr.var || kernel_.tree_size(id) > largest_lane_index) {
        return lane_of(vector(id, true), expr.type);
    }
    return operation_in_lane(expr);
}

std::string VectorLoop::operation_in_lane(const Expr& expr) {
    std::vector<std::string> args;
    for (const ExprId arg : expr.args) args.push_back(in_lane(arg));
    return out_.applied(expr, args);
}

std::string VectorLoop::each_lane(const std::string& mask) const {
    return (loop_.masked ? "for (int lane = 0; lane < count; ++lane)" : fmt::format("TG_EACH_LANE({})", loop_.lanes)) +
           (mask.empty() ? "" : " if " + lane_of(mask, Type::Bool));
}

std::string VectorLoop::by_lanes(const std::string& type, const std::string& value, const std::string& mask) {
    const std::string name = out_.fresh_name("t");
    out_.line(fmt::format("{} {}{{}};", type, name));
    out_.line(fmt::format("{} {}[lane] = {};", each_lane(mask), name, value));
    return name;
}

std::pair<std::string, std::int64_t> VectorLoop::window_of(const Expr& test) {
    Affine first = affine(kernel_, test.args[0]);
    const std::int64_t offset = first.constant >= -16 && first.constant <= 16 ? std::exchange(first.constant, 0) : 0;
    const ExprId start = build_.make(first);
    const std::string window = out_.remember(
        kernel_.add(Expr{Op::InRange, Type::Bool, {start, test.args[1]}}), Form::Window, "auto", true,
        [&] { return fmt::format("Window<Mask>({}, {})", out_.scalar(start), out_.scalar(test.args[1])); });
    return {window, offset};
}

std::string VectorLoop::in_range(const Expr& test) {
    if (variation_.stride(test.args[0]) != 1 || variation_.varies(test.args[1])) return "";
    const auto [window, offset] = window_of(test);
    return fmt::format("{}.holds({})", window, offset);
}

std::string VectorLoop::vector(ExprId id, bool named) {
    const Expr& expr = kernel_[id];
    if (!variation_.varies(id) && !named) return splat(expr.type, out_.scalar(id));
    if (const auto kept = in_registers_.find(id); kept != in_registers_.end()) return kept->second;
    if (expr.op == Op::Read && expr.var != loop_.range.var && variation_.varies(id)) return out_.name_of(expr.var);
    return out_.remember(id, Form::Vector, type_of(expr.type), named, [&] {
        if (!variation_.varies(id)) return splat(expr.type, out_.scalar(id));
        if (expr.op == Op::Load) return out_.is_shared(id) ? "held(" + load(id) + ")" : load(id);
        const ExprId counted = expr.op == Op::Convert && is_integer(expr.type) ? expr.args[0] : id;
        if (const auto stride = variation_.stride(counted)) {
            return fmt::format("(iota<{}>() * {} + {})", type_of(expr.type),
                               splat(expr.type, literal(Scalar::integer(expr.type, *stride))),
                               splat(expr.type, out_.scalar(counted)));
        }
        if (expr.op == Op::Exp && expr.type == Type::F32) return exponentials({&id, 1}) + ".at[0]";
        if (expr.op == Op::Atan2 && expr.type == Type::F32) {
            const std::string y = vector(expr.args[0]);
            return fmt::format("operators::atan2({}, {})", y, vector(expr.args[1]));
        }
        if (auto whole = whole_operation(expr); !whole.empty()) return whole;
        return by_lanes(type_of(expr.type), as_lane(operation_in_lane(expr), expr.type));
    });
}

std::string VectorLoop::combine(Op op, Type type, const std::string& a, const std::string& b) {
    if (type == Type::Bool && (op == Op::Min || op == Op::Max)) op = op == Op::Min ? Op::And : Op::Or;
    if (op == Op::Min || op == Op::Max) return fmt::format("{}({}, {})", op == Op::Min ? "least" : "greatest", a, b);
    return fmt::format("({} {} {})", a, infix_operator(op), b);
}

std::string VectorLoop::conversion(const Expr& expr) {
    const Type from = kernel_[expr.args[0]].type;
    const std::string to = type_of(expr.type);
    if (is_float(from) && expr.op == Op::Saturate && byte_size(expr.type) >= 4 && expr.type != Type::I32) return "";
    std::string value = vector(expr.args[0]);
    if (expr.type == Type::Bool) return fmt::format("convert<Mask>({} != 0)", value);
    if (from == Type::Bool) return fmt::format("convert<{}>(-{})", to, value);
    if (expr.op == Op::Saturate && is_float(from)) {
        return fmt::format("saturate<{}>({}, {}, {})", to, value, literal(Scalar::lowest(expr.type)),
                           literal(Scalar::highest(expr.type)));
    }
    if (expr.op == Op::Saturate) {
        const auto [low, high] = saturation_limits(expr.type, from);
        if (low) value = combine(Op::Max, from, value, splat(from, literal(*low)));
        if (high) value = combine(Op::Min, from, value, splat(from, literal(*high)));
    }
    return fmt::format("convert<{}>({})", to, value);
}

std::string VectorLoop::division(const Expr& expr) {
    const std::int64_t divisor = integer_of(kernel_, expr.args[1]).value_or(0);
    if (divisor <= 0) return "";
    const std::string value = vector(expr.args[0], true);
    const auto shift = log2_of(kernel_, expr.args[1]);
    if (shift && expr.op == Op::Mod)
        return fmt::format("({} & {})", value, literal(Scalar::integer(expr.type, divisor - 1)));
    const std::string by = out_.scalar(expr.args[1]);
    const std::string quotient =
        shift ? fmt::format("({} >> {})", value, *shift) : fmt::format("floor_div({}, {})", value, by);
    return expr.op == Op::FloorDiv ? quotient : fmt::format("({} - {} * {})", value, quotient, by);
}

std::string VectorLoop::comparison(const Expr& expr) {
    const std::string a = vector(expr.args[0]);
    const std::string b = vector(expr.args[1]);
    // True is -1 in a mask, and so the lesser.
    const bool masks = kernel_[expr.args[0]].type == Type::Bool;
    return fmt::format("convert<Mask>({} {} {})", masks ? b : a, infix_operator(expr.op), masks ? a : b);
}

std::string VectorLoop::shift(const Expr& expr) {
    const std::string value = vector(expr.args[0]);
    const ExprId count =
        build_.binary(Op::And, expr.args[1], build_.constant(Scalar::integer(expr.type, 8 * byte_size(expr.type) - 1)));
    return fmt::format("({} {} {})", value, expr.op == Op::Shl ? "<<" : ">>",
                       variation_.varies(count) ? vector(count) : out_.scalar(count));
}

std::string VectorLoop::product(const Expr& expr) {
    const auto is_word = [&](ExprId id) {
        const std::int64_t value = integer_of(kernel_, id).value_or(-1);
        return value >= 0 && value <= UINT32_MAX;
    };
    const auto fits_word = [&](ExprId id) {
        const Expr& factor = kernel_[id];
        if (factor.op == Op::And) return is_word(factor.args[0]) || is_word(factor.args[1]);
        return factor.op == Op::Convert ? kernel_[factor.args[0]].type == Type::U32 : is_word(id);
    };
    const std::string a = vector(expr.args[0]);
    const std::string b = vector(expr.args[1]);
    const bool long_integers = expr.type == Type::I64 || expr.type == Type::U64;
    if (long_integers && fits_word(expr.args[0]) && fits_word(expr.args[1]))
        return fmt::format("product_of_words({}, {})", a, b);
    return combine(Op::Mul, expr.type, a, b);
}

std::string VectorLoop::whole_operation(const Expr& expr) {
    const auto all_args = [&] {
        std::vector<std::string> args;
        for (const ExprId arg : expr.args) args.push_back(vector(arg));
        return args;
    };
    if (is_float(expr.type) && !math_function(expr.op).empty()) {
        return fmt::format("vector_{}({})", math_function(expr.op), fmt::join(all_args(), ", "));
    }
    switch (expr.op) {
        case Op::Convert:
        case Op::Saturate: return conversion(expr);
        case Op::Neg: return fmt::format("(-{})", vector(expr.args[0]));
        case Op::Not: return fmt::format("(~{})", vector(expr.args[0]));
        case Op::Abs: return fmt::format("magnitude({})", vector(expr.args[0]));
        case Op::IsNan: return fmt::format("convert<Mask>({0} != {0})", vector(expr.args[0], true));
        case Op::Mul: return product(expr);
        case Op::FloorDiv:
        case Op::Mod: return division(expr);
        case Op::Shl:
        case Op::Shr: return shift(expr);
        case Op::Eq:
        case Op::Ne:
        case Op::Lt:
        case Op::Le: return comparison(expr);
        case Op::Select:
            if (auto loaded = load_or_fill(expr); !loaded.empty()) return loaded;
            if (auto step = sorting_step(expr); !step.empty()) return step;
            return fmt::format("choose({})", fmt::join(all_args(), ", "));
        case Op::InRange: return in_range(expr);
        case Op::Pow:
        case Op::Remap: return "";
        default: {
            const std::vector<std::string> args = all_args();
            return combine(expr.op, expr.type, args[0], args[1]);
        }
    }
}

}  // namespace tegula::emit
