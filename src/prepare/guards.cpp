#include "prepare/guards.h"

#include <algorithm>

namespace tegula::prepare {
namespace {

using namespace ir;

/// Writes formulas in i64. Where one might not fit, it adds tests that keep its atoms small.
class GuardWriter {
public:
    GuardWriter(Kernel& kernel, const Formulas& formulas) : build_(kernel), formulas_(formulas) {}

    void require(const Formula& claim, bool exactly) {
        Formula more;
        Formula less;
        for (const auto& [atom, coefficient] : claim.terms) {
            (coefficient > 0 ? more : less).terms.emplace_back(atom, std::max(coefficient, -coefficient));
        }
        if (more.is_constant()) {
            more.constant = claim.constant;
        } else {
            less.constant = -claim.constant;
        }
        if (!fits(more) || !fits(less)) {
            // Once the atoms are small, a large constant decides the matter.
            keep_small(claim);
            if (!exactly && claim.constant > room) return;
        }
        const ExprId left = write(less);
        const ExprId right = write(more);
        add(exactly ? build_.binary(Op::Eq, right, left) : build_.binary(Op::Le, left, right));
    }

    ExprId all() {
        ExprId result = build_.boolean(true);
        for (const ExprId test : tests_) result = build_.binary(Op::And, result, test);
        return result;
    }

private:
    using Kind = Formulas::Atom::Kind;
    static constexpr Wide room = Wide{1} << 61;

    void add(ExprId test) {
        if (std::ranges::count(tests_, test) == 0) tests_.push_back(test);
    }

    ExprId number(Wide value) { return build_.index(static_cast<std::int64_t>(value)); }
    bool fits(const Formula& formula) const { return formulas_.range(formula).within(Interval::of_type(Type::I64)); }

    /// Keeps the sum of the terms within `room` of zero.
    void keep_small(const Formula& formula) {
        Wide weight = 0;
        for (const auto& term : formula.terms) weight += std::max(term.second, -term.second);
        for (const auto& term : formula.terms) {
            const Interval range = formulas_[term.first].range;
            const ExprId atom = write(formulas_[term.first]);
            if (range.lo < -room / weight) add(build_.binary(Op::Le, number(-room / weight), atom));
            if (range.hi > room / weight) add(build_.binary(Op::Le, atom, number(room / weight)));
        }
    }

    /// Partial sums may wrap, so long as the whole does not.
    ExprId write(const Formula& formula) {
        if (!fits(formula)) {
            keep_small(formula);
            if (formula.constant < -room || formula.constant > room) add(build_.boolean(false));
        }
        ExprId sum = number(formula.constant);
        for (const auto& [atom, coefficient] : formula.terms)
            sum = build_.add(sum, build_.mul(write(formulas_[atom]), number(coefficient)));
        return sum;
    }

    ExprId write(const Formulas::Atom& atom) {
        if (atom.kind == Kind::Input) {
            const ExprId value = build_.saturate(Type::I64, atom.expr);
            if (atom.range.hi > Interval::of_type(Type::I64).hi) add(build_.binary(Op::Le, value, number(room)));
            return value;
        }
        const Op op = atom.kind == Kind::Min       ? Op::Min
                      : atom.kind == Kind::Max     ? Op::Max
                      : atom.kind == Kind::Product ? Op::Mul
                                                   : Op::FloorDiv;
        const ExprId left = write(atom.left);
        return build_.binary(op, left, write(atom.right));
    }

    Builder build_;
    const Formulas& formulas_;
    std::vector<ExprId> tests_;
};

}  // namespace

ExprId guard_of(Kernel& kernel, Formulas formulas, const Claims& claims) {
    Claims reduced;
    for (const Formula& claim : claims) reduced.insert(formulas.reduced(claim));
    const auto bounds_an_input = [&](const Formula& claim) {
        return claim.terms.size() == 1 && formulas[claim.terms.begin()->first].kind == Formulas::Atom::Kind::Input;
    };
    // Of claims that differ only in their constants, the tightest comes first.
    std::vector<Formula> kept;
    for (const Formula& claim : reduced) {
        if (kept.empty() || kept.back().terms != claim.terms) kept.push_back(claim);
    }
    std::stable_partition(kept.begin(), kept.end(), bounds_an_input);

    GuardWriter writer(kernel, formulas);
    Claims written;
    for (const Formula& claim : kept) {
        if (formulas.proves(claim) || written.contains(claim)) continue;
        const Formula opposite = claim * -1;
        const bool exactly = !claim.is_constant() && reduced.contains(opposite);
        writer.require(claim, exactly);
        if (exactly) written.insert(opposite);
        if (bounds_an_input(claim)) formulas.suppose(claim);
    }
    return writer.all();
}

}  // namespace tegula::prepare
