#include <algorithm>

#include "ir/walk.h"
#include "prepare/passes.h"

namespace tegula::prepare {
namespace {

using namespace ir;

/// A subscript this far out is outside any axis taken here, whatever modest offset is added to it.
constexpr std::int64_t far = 1 << 30;
constexpr Interval modest{-far / 4, far / 4};

class Gathers {
public:
    Gathers(Kernel& kernel, Intervals& intervals, const Each& stage)
        : kernel_(kernel), build_(kernel), intervals_(intervals), varying_(locals_of({stage})) {}

    ExprId rewrite(Expr node) {
        if (node.op == Op::InRange) {
            const ExprId subscript = in_32_bits(node.args[0], node.args[1]);
            return subscript ? build_.binary(Op::Eq, subscript, clamped(subscript, node.args[1])) : ExprId{};
        }
        if (node.op != Op::Load) return {};
        const std::size_t rank = node.borders.size();
        std::vector<ExprId> subscripts(rank);
        for (std::size_t axis = 0; axis < rank; ++axis) {
            const Border border = node.borders[axis];
            if (border == Border::Nearest || border == Border::Constant)
                subscripts[axis] = in_32_bits(node.args[axis], kernel_[node.var].shape[axis]);
            // The last constant axis wins, so they become Selects all together or not at all.
            if (border == Border::Constant && !subscripts[axis]) return {};
        }
        std::vector<ExprId> insides;
        for (std::size_t axis = 0; axis < rank; ++axis) {
            if (!subscripts[axis]) continue;
            const ExprId inside = clamped(subscripts[axis], kernel_[node.var].shape[axis]);
            if (node.borders[axis] == Border::Constant)
                insides.push_back(build_.binary(Op::Eq, subscripts[axis], inside));
            node.args[axis] = build_.convert(Type::I64, inside);
            node.borders[axis] = Border::Inside;
        }
        const std::vector<ExprId> fills(node.args.begin() + std::ssize(node.borders), node.args.end());
        node.args.resize(rank);
        ExprId value = build_.make(std::move(node));
        for (std::size_t i = 0; i < fills.size(); ++i) value = build_.select(insides[i], value, fills[i]);
        return value;
    }

private:
    ExprId i32(std::int64_t value) { return build_.constant(Scalar::integer(Type::I32, value)); }

    ExprId clamped(ExprId subscript, ExprId extent) {
        return build_.min(build_.max(subscript, i32(0)),
                          build_.convert(Type::I32, build_.add(extent, build_.index(-1))));
    }

    /// Whether a term is a narrow integer that each cell loads or rounds from a float.
    bool is_data(ExprId term) const {
        if (kernel_[term].op != Op::Convert) return false;
        const ExprId value = kernel_[term].args[0];
        const Type type = kernel_[value].type;
        const std::vector<ExprId> parts = all_exprs(kernel_, std::vector{value});
        return is_integer(type) && (byte_size(type) < 4 || type == Type::I32) &&
               std::ranges::any_of(parts, [&](ExprId id) { return varying_.contains(kernel_[id].var); }) &&
               std::ranges::any_of(parts,
                                   [&](ExprId id) { return kernel_[id].op == Op::Load || is_float(kernel_[id].type); });
    }

    /// A subscript that depends on data, as an i32 that is the same inside the axis, and on the same side outside it.
    ExprId in_32_bits(ExprId subscript, ExprId extent) {
        Affine rest = affine(kernel_, subscript);
        const auto data = std::ranges::find_if(rest.terms, [&](const auto& term) { return is_data(term.first); });
        if (data == rest.terms.end() || data->second != 1 || !intervals_.within(extent, {1, modest.hi}, Basis::Widths))
            return {};
        ExprId value = build_.convert(Type::I32, data->first);
        rest.terms.erase(data);
        const ExprId offset = build_.make(rest);
        if (!intervals_.within(offset, modest, Basis::Widths)) return {};
        if (!rest.terms.empty() || rest.constant != 0) value = build_.min(build_.max(value, i32(-far)), i32(far));
        return build_.add(value, build_.convert(Type::I32, offset));
    }

    Kernel& kernel_;
    Builder build_;
    Intervals& intervals_;
    VarSet varying_;
};

void narrow_in(Kernel& kernel, Intervals& intervals, Block& block, bool in_loop) {
    for (Stmt& stmt : block) {
        auto* stage = as<Each>(stmt);
        if (stage == nullptr) {
            for (Block* inner : blocks_of(stmt))
                narrow_in(kernel, intervals, *inner, in_loop || as<For>(stmt) != nullptr);
            continue;
        }
        // A time loop's lists of points keep their borders, from which tiles find them.
        if (in_loop && stage->ranges.size() < 2) continue;
        Gathers gathers(kernel, intervals, *stage);
        stage->body = Rewriter(kernel, [&](const Expr& node) { return gathers.rewrite(node); })(std::move(stage->body));
    }
}

}  // namespace

void clamp_gathers(Kernel& kernel, Intervals& intervals) { narrow_in(kernel, intervals, kernel.body, false); }

}  // namespace tegula::prepare
