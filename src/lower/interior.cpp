#include "lower/interior.h"

#include <algorithm>

#include "ir/lanes.h"

namespace tegula::lower {

using namespace ir;

Block Interior::untested(const Block& body, const std::vector<VarId>& inside) {
    changing_ = locals_of(body);
    changing_.insert(counters_.begin(), counters_.end());
    walk(body, [&](const Stmt& stmt) {
        const auto* loop = as<For>(stmt);
        if (loop != nullptr && loop->range.step > 0 && is_fixed(loop->range.begin) && is_fixed(loop->range.end)) {
            windows_[loop->range.var] = {loop->range.begin, out_.plus(loop->range.end, -1)};
        }
    });
    return remove_tests(body, [&](const Expr& test) { return require_inside(test.args[0], test.args[1], inside); });
}

std::pair<ExprId, Block> Interior::without_fixed_tests(const Block& body) {
    ExprId all_hold = out_.boolean(true);
    std::set<std::vector<ExprId>> inside;
    for (const ExprId id : all_exprs(out_.kernel, body)) {
        if (out_.kernel[id].op != Op::InRange || !is_fixed(id)) continue;
        all_hold = out_.both(all_hold, id);
        inside.insert(out_.kernel[id].args);
    }
    return {all_hold, remove_tests(body, [&](const Expr& test) { return inside.contains(test.args); })};
}

Extent Interior::clip(VarId counter, Extent extent) {
    for (const auto& [test, offsets] : limits_) {
        if (test.counter != counter) continue;
        const ExprId scale = out_.index(test.scale);
        const ExprId least = out_.plus(test.least, offsets.first);
        const ExprId most = out_.plus(test.most, offsets.second);
        extent.begin = out_.max(extent.begin, out_.ceil_div(out_.unary(Op::Neg, least), scale));
        extent.end = out_.min(extent.end, out_.ceil_div(out_.sub(test.extent, most), scale));
    }
    return extent;
}

Block Interior::remove_tests(const Block& body, const std::function<bool(const Expr&)>& is_inside) {
    return Rewriter(out_.kernel, [&](const Expr& node) {
        if ((node.op != Op::Remap && node.op != Op::InRange) || !is_inside(node)) return ExprId{};
        return node.op == Op::Remap ? node.args[0] : out_.boolean(true);
    })(body);
}

bool Interior::is_fixed(ExprId expr) const {
    return std::ranges::none_of(reads_of(out_.kernel, expr), [&](VarId var) {
        return changing_.contains(var) || out_.kernel[var].role == Role::Mutable;
    });
}

bool Interior::require_inside(ExprId subscript, ExprId extent, const std::vector<VarId>& inside, bool is_scaled) {
    constexpr std::int64_t modest = std::int64_t{1} << 40;
    const Affine sum = affine(out_.kernel, subscript);
    const bool is_modest = sum.constant >= -modest && sum.constant <= modest;
    // n // d + c lies in [0, e) just where n + c * d lies in [0, e * d). Only a CPU's vectors gain by that.
    if (!out_.on_gpu && sum.terms.size() == 1 && sum.terms[0].second == 1 && is_modest) {
        const Expr quotient = out_.kernel[sum.terms[0].first];
        const auto divisor = small_divisor(out_.kernel, quotient);
        if (divisor && !is_scaled) {
            return require_inside(out_.plus(quotient.args[0], sum.constant * *divisor),
                                  out_.mul(extent, out_.index(*divisor)), inside, true);
        }
    }
    Test test{{}, 1, out_.index(0), out_.index(0), extent};
    for (const auto& [term, coefficient] : sum.terms) {
        const VarId var = out_.kernel[term].op == Op::Read ? out_.kernel[term].var : VarId{};
        if (std::ranges::count(counters_, var) > 0) {
            if (test.counter || coefficient < 0 || coefficient > 1 << 16) return false;
            test.counter = var;
            test.scale = coefficient;
            continue;
        }
        if (!windows_.contains(var) && !is_fixed(term)) return false;
        auto [first, last] = windows_.contains(var) ? windows_.at(var) : std::pair(term, term);
        if (coefficient < 0) std::swap(first, last);
        test.least = out_.add(test.least, out_.mul(first, out_.index(coefficient)));
        test.most = out_.add(test.most, out_.mul(last, out_.index(coefficient)));
    }
    if (std::ranges::count(inside, test.counter) == 0 || !is_fixed(extent) || !is_modest) return false;
    auto& offsets = limits_.try_emplace(test, sum.constant, sum.constant).first->second;
    offsets = {std::min(offsets.first, sum.constant), std::max(offsets.second, sum.constant)};
    return true;
}

}  // namespace tegula::lower
