#include "ranks/subscripts.h"

#include <algorithm>
#include <tuple>

#include "prepare/accesses.h"
#include "prepare/passes.h"

namespace tegula::ranks {
namespace {

using namespace ir;

/// A footprint is no halo if it is wider than half of its axis, and than this.
constexpr std::int64_t widest_window = 1024;
/// The cells around a listed position that are taken to belong to it.
constexpr std::int64_t widest_point = 64;

}  // namespace

Subscripts::Subscripts(Survey& survey) : survey_(survey), kernel_(survey.call.kernel) {
    walk(kernel_.body, [&](const Stmt& stmt) {
        if (const auto* loop = as<For>(stmt)) ranges_[loop->range.var] = loop->range;
        if (const auto* each = as<Each>(stmt)) {
            for (const Range& range : each->ranges) ranges_[range.var] = range;
        }
    });
}

bool Subscripts::is_large(ExprId extent) const {
    return integer_of(kernel_, extent).value_or(far_away) > prepare::small_axis;
}

bool Subscripts::is_large(const Range& range) const {
    return prepare::constant_count(kernel_, range).value_or(far_away) > prepare::small_axis;
}

int Subscripts::large_axes(VarId array) const {
    return static_cast<int>(std::ranges::count_if(kernel_[array].shape, [&](ExprId id) { return is_large(id); }));
}

int Subscripts::large_ranges(const Stage& stage) const {
    return static_cast<int>(std::ranges::count_if(stage.ranges, [&](const Range& range) { return is_large(range); }));
}

VarSet Subscripts::indices_in(ExprId subscript) const {
    VarSet indices;
    std::set<ExprId> seen;
    for (std::vector<ExprId> pending{subscript}; !pending.empty();) {
        const ExprId id = pending.back();
        pending.pop_back();
        const Expr& expr = kernel_[id];
        if (expr.op == Op::Read && ranges_.contains(expr.var)) indices.insert(expr.var);
        if (!expr.var && seen.insert(id).second) pending.insert(pending.end(), expr.args.begin(), expr.args.end());
    }
    return indices;
}

bool Subscripts::depends_on_data(ExprId subscript) const {
    return std::ranges::any_of(reads_of(kernel_, subscript), [&](VarId var) {
        const Var& info = kernel_[var];
        return info.role == Role::Mutable || info.role == Role::Value ||
               (info.role == Role::Input && !info.shape.empty());
    });
}

Span Subscripts::hull(ExprId expr) {
    survey_.images.learn(expr, survey_.intervals);
    return survey_.images.hull(expr);
}

bool Subscripts::sweeps(const Access& access, std::size_t axis, const Range* range) const {
    const ExprId subscript = access.closed[axis];
    const Affine sum = affine(kernel_, subscript);
    const bool has_floats = std::ranges::any_of(all_exprs(kernel_, std::vector{subscript}),
                                                [&](ExprId id) { return is_float(kernel_[id].type); });
    return std::ranges::any_of(indices_in(subscript), [&](VarId index) {
        const Range& other = ranges_.at(index);
        const ExprId top = other.step > 0 ? other.end : other.begin;
        const ExprId bottom = other.step > 0 ? other.begin : other.end;
        const auto is_top = [&](ExprId extent) {
            const auto gap = prepare::difference(kernel_, extent, top);
            return gap && (!integer_of(kernel_, extent) || (is_large(extent) && *gap >= -2 && *gap <= 2));
        };
        const bool is_term = std::ranges::any_of(sum.terms, [&](const auto& term) {
            return kernel_[term.first].op == Op::Read && kernel_[term.first].var == index;
        });
        // A ripple, unlike a rotation, stays within its bounds however far the index goes.
        const bool goes_on = survey_.images.hull(subscript, index, {0, far_away}).size() >
                             survey_.images.hull(subscript).size() + widest_window;
        return (range == nullptr || index != range->var) && (is_term || (has_floats && goes_on)) &&
               integer_of(kernel_, bottom) && std::ranges::any_of(kernel_[access.array].shape, is_top);
    });
}

bool Subscripts::is_wide(const Access& access, std::size_t axis, const Range* range) {
    const ExprId subscript = access.closed[axis];
    const std::int64_t extent = survey_.intervals.extent(access.array, axis);
    if (sweeps(access, axis, range)) return true;
    if (range == nullptr) {
        const std::int64_t width = hull(subscript).size();
        return depends_on_data(subscript) ? width >= std::min(widest_point, extent)
                                          : width > std::max(widest_window, extent / 2);
    }
    const Span cells = hull(Builder(kernel_).read(range->var));
    const std::int64_t middle = cells.begin + cells.size() / 2;
    const std::int64_t width = survey_.images.usual_hull(subscript, range->var, {middle, middle + 1}).size();
    return width > std::max({widest_window, extent / 2, 2 * (extent / cells.size())});
}

std::optional<std::size_t> Subscripts::followed(const Stage& stage, const Access& access, std::size_t axis) {
    const ExprId extent = kernel_[access.array].shape[axis];
    const VarSet indices = indices_in(access.closed[axis]);
    const VarSet sizes = reads_of(kernel_, extent);
    std::optional<std::size_t> best;
    std::tuple<bool, bool, std::int64_t> best_claim;
    for (std::size_t i = 0; i < stage.ranges.size(); ++i) {
        const Range& range = stage.ranges[i];
        if (!indices.contains(range.var) || is_large(range) != is_large(extent)) continue;
        const auto is_size = [&](VarId var) { return sizes.contains(var); };
        const std::tuple claim{prepare::difference(kernel_, extent, range.end).has_value(),
                               std::ranges::any_of(reads_of(kernel_, range.end), is_size),
                               survey_.intervals.most_iterations(range)};
        if (best && !(best_claim < claim)) continue;
        best = i;
        best_claim = claim;
    }
    if (!best || is_wide(access, axis, &stage.ranges[*best])) return std::nullopt;
    return is_large(extent) || offsets(access.closed[axis], stage.ranges[*best].var) ? best : std::nullopt;
}

std::optional<Span> Subscripts::offsets(ExprId subscript, VarId index) {
    Builder build(kernel_);
    const ExprId rest = build.sub(subscript, build.read(index));
    return indices_in(rest).contains(index) ? std::nullopt : std::optional(hull(rest));
}

ExprId Subscripts::widened(ExprId term) {
    Builder build(kernel_);
    const Expr& expr = kernel_[term];
    if (expr.op != Op::Convert || kernel_[expr.args[0]].type != Type::I32) return term;
    const Expr& sum = kernel_[expr.args[0]];
    const auto is_small = [&](ExprId id) { return Cells(Span{-widest_point, widest_point}).contains(hull(id)); };
    if ((sum.op != Op::Add && sum.op != Op::Sub) || !is_small(sum.args[1])) return term;
    return build.binary(sum.op, widened(build.convert(Type::I64, sum.args[0])), build.convert(Type::I64, sum.args[1]));
}

Subscripts::Listed Subscripts::as_listed(ExprId subscript, bool widens) {
    Builder build(kernel_);
    if (widens) {
        const Affine narrow = affine(kernel_, subscript);
        subscript = build.index(narrow.constant);
        for (const auto& [term, coefficient] : narrow.terms)
            subscript = build.add(subscript, build.mul(widened(term), build.index(coefficient)));
    }
    const Affine sum = affine(kernel_, subscript);
    Affine position;
    Affine offset{sum.constant};
    for (const auto& term : sum.terms)
        (depends_on_data(term.first) || hull(term.first).size() > widest_point ? position : offset)
            .terms.push_back(term);
    const Span offsets = hull(build.make(offset));
    const bool is_near = Cells(Span{-widest_window, widest_window}).contains(offsets);
    return is_near ? Listed{build.make(position), offsets} : Listed{subscript, {0, 1}};
}

}  // namespace tegula::ranks
