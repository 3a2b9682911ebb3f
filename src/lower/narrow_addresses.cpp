#include "lower/narrow_addresses.h"

#include <algorithm>
#include <utility>

namespace tegula::lower {
namespace {

using namespace ir;

constexpr std::int64_t largest_constant = std::int64_t{1} << 24;
constexpr std::int64_t longest_short_array = (std::int64_t{1} << 31) - 2 * largest_constant;

class Narrowing {
public:
    Narrowing(prepare::Program& program, const DeviceKernel& device)
        : program_(program), device_(device), build_(program.call.kernel) {}

    ExprId subscript(VarId array, ExprId index) {
        if (!is_short(array)) return index;
        Affine sum = affine(build_.kernel, index);
        const bool stays_apart = sum.constant > -largest_constant && sum.constant < largest_constant;
        const ExprId constant = build_.index(stays_apart ? std::exchange(sum.constant, 0) : 0);
        return build_.add(build_.convert(Type::I64, build_.convert(Type::I32, low_bits(build_.make(sum)))), constant);
    }

private:
    bool is_short(VarId array) {
        if (std::ranges::count(device_.scratch, array, &DeviceKernel::Scratch::var) > 0) return true;
        const ExprId size = build_.kernel[array].shape.at(0);
        return program_.intervals.estimate.of(size).hi > 0 &&
               program_.intervals.within(size, {INT64_MIN, longest_short_array - 1}, prepare::Basis::Widths);
    }

    ExprId low_bits(ExprId id) {
        const Expr& expr = build_.kernel[id];
        if (expr.op != Op::Add && expr.op != Op::Sub && expr.op != Op::Mul) return build_.convert(Type::U32, id);
        if (const auto known = done_.find(id); known != done_.end()) return known->second;
        const ExprId left = low_bits(expr.args[0]);
        const ExprId right = low_bits(expr.args[1]);
        return done_[id] = build_.binary(expr.op, left, right);
    }

    prepare::Program& program_;
    const DeviceKernel& device_;
    Builder build_;
    std::unordered_map<ExprId, ExprId> done_;
};

}  // namespace

void narrow_addresses(prepare::Program& program, DeviceKernel& device) {
    Kernel& kernel = program.call.kernel;
    Narrowing narrowing(program, device);
    device.body = Rewriter(kernel, [&](Expr node) {
        if (node.op != Op::Load) return ExprId{};
        node.args[0] = narrowing.subscript(node.var, node.args[0]);
        return kernel.add(std::move(node));
    })(std::move(device.body));
    edit(device.body, [&](Stmt& stmt) {
        if (auto* store = as<Store>(stmt); store != nullptr && !store->subscripts.empty())
            store->subscripts[0] = narrowing.subscript(store->var, store->subscripts[0]);
        auto* hint = as<Hint>(stmt);
        for (std::size_t i = 0; hint != nullptr && hint->kind == Hint::Kind::WideCopy && i < hint->arrays.size(); ++i)
            hint->args[i] = narrowing.subscript(hint->arrays[i], hint->args[i]);
    });
}

}  // namespace tegula::lower
