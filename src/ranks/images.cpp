#include "ranks/images.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/walk.h"

namespace tegula::ranks {
namespace {

using namespace ir;

/// It holds every 64-bit integer exactly.
using Real = long double;
static_assert(std::numeric_limits<Real>::digits >= 64);
constexpr Real unbounded = std::numeric_limits<Real>::infinity();

/// A gap of up to this many cells is not worth leaving out of an image.
constexpr Real narrow_gap = 64;
/// The evaluations that one image or preimage may take. Beyond that it is merely wider than it need be.
constexpr int most_evaluations = 600;

}  // namespace

// Images::Evaluation holds these, so they need linkage.
struct Limits {
    Real lo = -unbounded;
    Real hi = unbounded;
    bool may_be_nan = false;

    bool is_finite() const { return std::isfinite(lo) && std::isfinite(hi); }
};

namespace {

Limits limits_of(prepare::Interval interval) {
    return {static_cast<Real>(interval.lo), static_cast<Real>(interval.hi)};
}
Limits either(Limits a, Limits b) { return {std::min(a.lo, b.lo), std::max(a.hi, b.hi)}; }
Limits truth(bool always, bool never) { return {always ? 1.0L : 0.0L, never ? 0.0L : 1.0L}; }

/// Widened by more than any rounding, any flush to zero, and any error of a division. A huge bound is no bound.
Limits rounded(Limits limits, Type type) {
    const auto outward = [&](Real value, Real side) {
        const Real slack = std::abs(value) * (type == Type::F32 ? 0x1p-21L : 0x1p-50L) + 1e-30L;
        return std::abs(value) < 1e30L ? value + side * slack : side * unbounded;
    };
    return {outward(limits.lo, -1), outward(limits.hi, 1)};
}

template <class Function>
Limits at_corners(Limits a, Limits b, Function f) {
    const auto [lo, hi] = std::minmax({f(a.lo, b.lo), f(a.lo, b.hi), f(a.hi, b.lo), f(a.hi, b.hi)});
    return {lo, hi};
}

/// Of two whole numbers.
Real floor_quotient(Real a, Real b) {
    return static_cast<Real>(prepare::floor_div(static_cast<prepare::Wide>(a), static_cast<prepare::Wide>(b)));
}

Span span_of(Limits limits) {
    const auto cell = [](Real value) {
        return static_cast<std::int64_t>(std::clamp<Real>(value, -far_away, far_away - 1));
    };
    return {cell(limits.lo), cell(limits.hi) + 1};
}

}  // namespace

class Images::Evaluation {
public:
    /// What a cast to an integer is taken to be given, where it may be given NaN and so make 0.
    enum class Casts : std::uint8_t { Either, Numbers, Nan };

    Evaluation(const Images& images, VarId index, Span cells, Casts casts = Casts::Either)
        : images_(images), kernel_(images.call_.kernel), index_(index), cells_(cells), casts_(casts) {}

    /// Some operation gave values far apart, with none between.
    bool leaps = false;
    int doubtful_casts = 0;  ///< Those that may be given NaN.

    Limits of(ExprId id) {
        if (const auto found = known_.find(id); found != known_.end()) return found->second;
        const Expr& expr = kernel_[id];
        Limits limits = expr.op == Op::Const || expr.var ? leaf(id) : operation(expr);
        const bool has_nan = !expr.var && std::ranges::any_of(expr.args, [&](ExprId arg) {
            return known_.contains(arg) && known_.at(arg).may_be_nan;
        });
        if (is_float(expr.type)) {
            limits = rounded(limits, expr.type);
            limits.may_be_nan = has_nan || !limits.is_finite();
            return known_[id] = limits;
        }
        if (has_nan && expr.op != Op::Saturate) limits = {};
        if (has_nan && expr.op == Op::Saturate) {
            ++doubtful_casts;
            limits = casts_ == Casts::Numbers ? limits : casts_ == Casts::Nan ? Limits{0, 0} : either(limits, {0, 0});
        }
        const Limits type = limits_of(prepare::Interval::of_type(expr.type));
        return known_[id] = limits.lo < type.lo || limits.hi > type.hi ? type : Limits{limits.lo, limits.hi};
    }

private:
    Limits leaf(ExprId id) const {
        const Expr& expr = kernel_[id];
        if (index_ && expr.var == index_) return {static_cast<Real>(cells_.begin), static_cast<Real>(cells_.end - 1)};
        if (!is_float(expr.type)) return limits_of(images_.leaves_.at(id));
        const auto value = expr.op == Op::Load ? std::nullopt : known_value(kernel_, images_.call_.arguments, id);
        return value && std::isfinite(value->as_double()) ? Limits{value->as_double(), value->as_double()} : Limits{};
    }

    Limits operation(const Expr& expr) {
        const Limits a = of(expr.args.front());
        if (expr.op == Op::Select) {
            if (a.lo == a.hi) return of(expr.args[a.lo != 0 ? 1 : 2]);
            const Limits chosen = of(expr.args[1]);
            const Limits otherwise = of(expr.args[2]);
            leaps =
                leaps || std::max(std::abs(chosen.lo - otherwise.lo), std::abs(chosen.hi - otherwise.hi)) > narrow_gap;
            return either(chosen, otherwise);
        }
        const Limits b = of(expr.args.back());
        if (expr.op == Op::Sin || expr.op == Op::Cos || expr.op == Op::Tanh) return {-1.001L, 1.001L};
        if (expr.op != Op::Min && expr.op != Op::Max && (!a.is_finite() || !b.is_finite())) return {};
        const bool whole = !is_float(kernel_[expr.args.front()].type);
        const bool is_logical = expr.type == Type::Bool;
        const bool divides = b.lo > 0 || b.hi < 0;
        switch (expr.op) {
            case Op::Convert: return is_logical ? truth(a.lo > 0 || a.hi < 0, a.lo == 0 && a.hi == 0) : a;
            case Op::Saturate: {
                const Limits type = limits_of(prepare::Interval::of_type(expr.type));
                return {std::clamp(std::trunc(a.lo), type.lo, type.hi), std::clamp(std::trunc(a.hi), type.lo, type.hi)};
            }
            case Op::Neg: return {-a.hi, -a.lo};
            case Op::Not: return is_logical ? Limits{1 - a.hi, 1 - a.lo} : Limits{};
            case Op::Abs: return {std::max({a.lo, -a.hi, 0.0L}), std::max(-a.lo, a.hi)};
            case Op::Floor: return {std::floor(a.lo), std::floor(a.hi)};
            case Op::Ceil: return {std::ceil(a.lo), std::ceil(a.hi)};
            case Op::Round: return {std::ceil(a.lo - 0.5L), std::floor(a.hi + 0.5L)};
            case Op::Add: return {a.lo + b.lo, a.hi + b.hi};
            case Op::Sub: return {a.lo - b.hi, a.hi - b.lo};
            case Op::Mul: return at_corners(a, b, std::multiplies<>());
            case Op::Div: return divides ? at_corners(a, b, std::divides<>()) : Limits{};
            case Op::FloorDiv: return divides && whole ? at_corners(a, b, floor_quotient) : Limits{};
            case Op::Mod: return b.lo > 0 && whole ? remainder(a, b) : Limits{};
            case Op::Min: return {std::min(a.lo, b.lo), std::min(a.hi, b.hi)};
            case Op::Max: return {std::max(a.lo, b.lo), std::max(a.hi, b.hi)};
            case Op::And: return is_logical ? Limits{a.lo * b.lo, a.hi * b.hi} : masked(a, b);
            case Op::Or: return is_logical ? Limits{std::max(a.lo, b.lo), std::max(a.hi, b.hi)} : Limits{};
            case Op::Shl:
            case Op::Shr: return shifted(expr, a, b);
            case Op::Eq: return truth(a.lo == b.hi && a.hi == b.lo, a.hi < b.lo || b.hi < a.lo);
            case Op::Ne: return truth(a.hi < b.lo || b.hi < a.lo, a.lo == b.hi && a.hi == b.lo);
            case Op::Lt: return truth(a.hi < b.lo, a.lo >= b.hi);
            case Op::Le: return truth(a.hi <= b.lo, a.lo > b.hi);
            case Op::Remap: return remapped(expr.borders[0], a, b);
            default: return {};
        }
    }

    Limits remainder(Limits a, Limits b) {
        const Real period = floor_quotient(a.lo, b.lo);
        if (b.lo == b.hi && period == floor_quotient(a.hi, b.lo) && std::max(-a.lo, a.hi) <= far_away)
            return {a.lo - period * b.lo, a.hi - period * b.lo};
        leaps = leaps || b.hi > narrow_gap;
        return {0, b.hi - 1};
    }

    Limits masked(Limits a, Limits b) {
        // Clearing low bits, as in `y & ~1`, rounds down. Keeping them, as in `y & (N - 1)`, is a remainder.
        const auto is_power_of_two = [](Real value) {
            return value > 0 && std::ldexp(1.0L, std::ilogb(value)) == value;
        };
        if (b.lo == b.hi && is_power_of_two(-b.lo)) return {a.lo + b.lo + 1, a.hi};
        if (b.lo == b.hi && is_power_of_two(b.lo + 1)) return remainder(a, {b.lo + 1, b.lo + 1});
        return a.lo >= 0 ? Limits{0, a.hi} : b.lo >= 0 ? Limits{0, b.hi} : Limits{};
    }

    static Limits shifted(const Expr& expr, Limits a, Limits count) {
        if (count.lo < 0 || count.hi >= 8 * byte_size(expr.type)) return {};
        const Limits scale{std::ldexp(1.0L, static_cast<int>(count.lo)), std::ldexp(1.0L, static_cast<int>(count.hi))};
        return expr.op == Op::Shl ? at_corners(a, scale, std::multiplies<>()) : at_corners(a, scale, floor_quotient);
    }

    Limits remapped(Border border, Limits a, Limits extent) {
        if (extent.lo != extent.hi || extent.lo <= 0) return {};
        if (border == Border::Wrap) return remainder(a, extent);
        const Span landed = landings(span_of(a), border, static_cast<std::int64_t>(extent.lo)).hull();
        return {static_cast<Real>(landed.begin), static_cast<Real>(landed.end - 1)};
    }

    const Images& images_;
    const Kernel& kernel_;
    VarId index_;
    Span cells_;
    Casts casts_;
    std::unordered_map<ExprId, Limits> known_;
};

void Images::learn(ExprId expr, prepare::Intervals& intervals) {
    for (const ExprId id : all_exprs(call_.kernel, std::vector{expr})) {
        const Expr& node = call_.kernel[id];
        if ((node.op == Op::Const || node.var) && !is_float(node.type)) leaves_.try_emplace(id, intervals.of(id));
    }
}

Span Images::hull(ExprId expr, VarId index, Span cells) const {
    return span_of(Evaluation(*this, index, cells).of(expr));
}

Span Images::usual_hull(ExprId expr, VarId index, Span cells) const {
    Evaluation evaluation(*this, index, cells, Evaluation::Casts::Numbers);
    const Span values = span_of(evaluation.of(expr));
    return evaluation.doubtful_casts > 1 ? hull(expr, index, cells) : values;
}

Cells Images::image(ExprId expr, VarId index, const Cells& cells) const {
    Cells image;
    std::vector<Span> pending = cells.spans();
    for (int budget = most_evaluations; !pending.empty(); --budget) {
        const Span span = pending.back();
        pending.pop_back();
        Evaluation evaluation(*this, index, span, Evaluation::Casts::Numbers);
        const Span values = span_of(evaluation.of(expr));
        if (!evaluation.leaps || span.size() == 1 || budget < 0) {
            Evaluation with_nan(*this, index, span, Evaluation::Casts::Nan);
            if (evaluation.doubtful_casts > 0) image.add(span_of(with_nan.of(expr)));
            image.add(std::max(evaluation.doubtful_casts, with_nan.doubtful_casts) > 1 ? hull(expr, index, span)
                                                                                       : values);
            continue;
        }
        const std::int64_t middle = span.begin + span.size() / 2;
        pending.insert(pending.end(), {{span.begin, middle}, {middle, span.end}});
    }
    return image;
}

Cells Images::preimage(ExprId expr, VarId index, Span cells, const Cells& targets) const {
    Cells preimage;
    std::vector<Span> pending = Cells(cells).spans();
    for (int budget = most_evaluations; !pending.empty(); --budget) {
        const Span span = pending.back();
        pending.pop_back();
        const Cells values = hull(expr, index, span);
        const Cells met = values & targets;
        if (met.empty()) continue;
        if (met == values || span.size() == 1 || budget < 0) {
            preimage.add(span);
            continue;
        }
        const std::int64_t middle = span.begin + span.size() / 2;
        pending.insert(pending.end(), {{span.begin, middle}, {middle, span.end}});
    }
    return preimage;
}

Cells landings(const Cells& subscripts, Border border, std::int64_t extent) {
    if (border == Border::Constant) return subscripts & Span{0, extent};
    Cells landed = subscripts;
    const Span hull = subscripts.hull();
    const bool turns_back = border == Border::Reflect || border == Border::Mirror;
    if (const std::int64_t under = -hull.begin; under > 0) {
        landed.add({0, turns_back ? under + 1 : 1});
        if (border == Border::Wrap) landed.add({extent - under, extent});
    }
    if (const std::int64_t over = hull.end - extent; over > 0 && !subscripts.empty()) {
        landed.add({extent - (turns_back ? over + 1 : 1), extent});
        if (border == Border::Wrap) landed.add({0, over});
    }
    return landed & Span{0, extent};
}

}  // namespace tegula::ranks
