#include "aot/magnitudes.h"

#include <algorithm>
#include <cmath>

#include "driver/any_size.h"
#include "ir/walk.h"

namespace tegula::aot {
namespace {

/// It leaves room for what the lowering adds to a bound or a subscript.
constexpr double largest_safe = 0x1p62;

double largest_of(Type type) { return type == Type::Bool ? 1 : std::ldexp(1, 8 * byte_size(type)); }

}  // namespace

Magnitudes::Magnitudes(const ir::Kernel& kernel, const std::vector<std::string>& sizes) : kernel_(kernel) {
    for (const ir::VarId input : kernel.inputs) {
        if (std::ranges::count(sizes, kernel[input].name) > 0) vars_[input] = driver::largest_size;
    }
}

double Magnitudes::unwrapped(const ir::Expr& expr) {
    using ir::Op;
    const auto operand = [&](std::size_t i) { return of(expr.args[i]); };
    switch (expr.op) {
        case Op::Const: return std::abs(expr.value.as_double());
        case Op::Read: return vars_.contains(expr.var) ? vars_.at(expr.var) : largest_of(expr.type);
        case Op::Convert:
        case Op::Neg:
        case Op::Abs: return operand(0);
        case Op::Add:
        case Op::Sub: return operand(0) + operand(1);
        case Op::Mul: return operand(0) * operand(1);
        case Op::FloorDiv:
            return operand(0) / std::max(1.0, kernel_[expr.args[1]].op == Op::Const ? operand(1) : 1) + 1;
        case Op::Mod:
        case Op::Remap: return operand(1);
        case Op::Min:
        case Op::Max: return std::max(operand(0), operand(1));
        case Op::Select: return std::max(operand(1), operand(2));
        default: return largest_of(expr.type);
    }
}

double Magnitudes::of(ir::ExprId id) {
    const ir::Expr& expr = kernel_[id];
    if (expr.type != Type::I64) return largest_of(expr.type);
    if (!exprs_.contains(id)) exprs_.emplace(id, std::min(unwrapped(expr), largest_of(Type::I64)));
    return exprs_.at(id);
}

bool Magnitudes::may_wrap(ir::ExprId id) {
    using ir::Op;
    const Op op = kernel_[id].op;
    const bool grows = op == Op::Add || op == Op::Sub || op == Op::Mul || op == Op::Neg || op == Op::Abs;
    return grows && kernel_[id].type == Type::I64 && of(id) > largest_safe;
}

std::set<Type> wrapping_types(const ir::Kernel& kernel, const std::vector<std::string>& sizes) {
    Magnitudes magnitudes(kernel, sizes);
    bool wraps = false;
    ir::walk(kernel.body, [&](const ir::Stmt& stmt) {
        if (const auto* let = ir::as<ir::Let>(stmt)) magnitudes.note(*let);
        if (const auto* loop = ir::as<ir::For>(stmt)) magnitudes.note(loop->range);
        if (const auto* each = ir::as<ir::Each>(stmt)) {
            for (const ir::Range& range : each->ranges) magnitudes.note(range);
        }
        const auto* store = ir::as<ir::Store>(stmt);
        wraps = wraps || (store != nullptr && kernel[store->var].type == Type::I64 &&
                          (store->update == ir::Update::Add || store->update == ir::Update::Mul));
    });
    for (const ir::ExprId id : ir::all_exprs(kernel, kernel.body)) wraps = wraps || magnitudes.may_wrap(id);
    return wraps ? std::set{Type::I32, Type::I64} : std::set{Type::I32};
}

}  // namespace tegula::aot
