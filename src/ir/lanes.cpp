#include "ir/lanes.h"

#include <algorithm>

namespace tegula::ir {

Variation::Variation(const Kernel& kernel, VarId counter, const Block& body)
    : kernel_(kernel), counter_(counter), varying_{counter} {
    walk(body, [&](const Stmt& stmt) {
        if (const auto* declare = as<Declare>(stmt)) varying_.insert(declare->var);
        if (const auto* let = as<Let>(stmt); let != nullptr && varies(let->value)) varying_.insert(let->var);
        if (const auto* loop = as<For>(stmt); loop != nullptr && varies(loop->range.begin))
            varying_.insert(loop->range.var);
    });
}

bool Variation::varies(ExprId expr) {
    if (const auto known = known_.find(expr); known != known_.end()) return known->second;
    const Expr& node = kernel_[expr];
    const bool result = varies(node.var) || std::ranges::any_of(node.args, [&](ExprId arg) { return varies(arg); });
    return known_[expr] = result;
}

std::optional<std::int64_t> Variation::stride(ExprId expr) {
    if (kernel_[expr].type != Type::I64) return std::nullopt;
    std::int64_t result = 0;
    for (const auto& [term, coefficient] : affine(kernel_, expr).terms) {
        if (kernel_[term].op == Op::Read && kernel_[term].var == counter_) {
            result = coefficient;
        } else if (varies(term)) {
            return std::nullopt;
        }
    }
    return result;
}

std::optional<std::int64_t> small_divisor(const Kernel& kernel, const Expr& node) {
    constexpr std::int64_t largest_divisor = 64;
    if (node.op != Op::FloorDiv && node.op != Op::Shr) return std::nullopt;
    std::int64_t divisor = integer_of(kernel, node.args[1]).value_or(0);
    if (node.op == Op::Shr) divisor = divisor >= 0 && divisor < 32 ? std::int64_t{1} << divisor : 0;
    return divisor > 1 && divisor <= largest_divisor ? std::optional(divisor) : std::nullopt;
}

std::optional<Variation::Fraction> Variation::fractional_stride(ExprId expr) {
    const Expr& node = kernel_[expr];
    const auto divisor = small_divisor(kernel_, node);
    if (!divisor) return std::nullopt;
    const std::int64_t step = stride(node.args[0]).value_or(0);
    if (step <= 0 || step >= *divisor) return std::nullopt;
    return Fraction{node.args[0], step, *divisor};
}

bool Variation::diverges(const For& loop) {
    return varies(loop.range.begin) || varies(loop.range.end) || some_lanes_break(loop.body);
}

bool Variation::some_lanes_break(const Block& body) {
    return std::ranges::any_of(body, [&](const Stmt& stmt) {
        const auto* branch = as<If>(stmt);
        if (branch == nullptr) return false;
        return varies(branch->condition) ? breaks_out(branch->then) || breaks_out(branch->otherwise)
                                         : some_lanes_break(branch->then) || some_lanes_break(branch->otherwise);
    });
}

ExprId narrowest_end(const Kernel& kernel, const Range& range) {
    const Expr& end = kernel[range.end];
    const std::int64_t begin = integer_of(kernel, range.begin).value_or(-1);
    const bool widens =
        end.op == Op::Convert && is_integer(kernel[end.args[0]].type) && byte_size(kernel[end.args[0]].type) < 8;
    // Counting up by ones from there, the counter meets every end before it outgrows the type.
    return widens && range.step == 1 && begin >= 0 && begin <= INT8_MAX ? end.args[0] : range.end;
}

}  // namespace tegula::ir
