#include "prepare/formulas.h"

#include <algorithm>
#include <utility>

namespace tegula::prepare {
namespace {

using AtomKind = Formulas::Atom::Kind;

constexpr Wide modest_magnitude = Wide{1} << 80;
/// The most cases that one proof tries.
constexpr int most_proof_cases = 200;

Wide magnitude_of(Wide value) { return value < 0 ? -value : value; }

Wide common_factor(Wide a, Wide b) {
    while (b != 0) a = std::exchange(b, a % b);
    return magnitude_of(a);
}

}  // namespace

Formula operator+(Formula a, const Formula& b) {
    a.constant += b.constant;
    for (const auto& [atom, coefficient] : b.terms) {
        auto term = std::ranges::lower_bound(a.terms, atom, {}, &std::pair<int, Wide>::first);
        if (term == a.terms.end() || term->first != atom) term = a.terms.insert(term, {atom, 0});
        if ((term->second += coefficient) == 0) a.terms.erase(term);
    }
    return a;
}

Formula operator*(Formula a, Wide factor) {
    if (factor == 0) return {};
    a.constant *= factor;
    for (auto& term : a.terms) term.second *= factor;
    return a;
}

Formula Formulas::add(Atom atom) {
    const auto [entry, is_new] =
        numbers_.try_emplace({atom.kind, atom.expr.index, atom.left, atom.right}, static_cast<int>(atoms_.size()));
    if (is_new) atoms_.push_back(std::move(atom));
    return {0, {{entry->second, 1}}};
}

Formula Formulas::input(ir::ExprId expr, Wide value, Interval range) {
    return range.lo == range.hi ? Formula{value} : add({.expr = expr, .value = value, .range = range});
}

Formula Formulas::extreme(AtomKind kind, const Formula& a, const Formula& b) {
    const bool least = kind == AtomKind::Min;
    if (proves(b - a)) return least ? a : b;
    if (proves(a - b)) return least ? b : a;
    const auto pick = [&](Wide x, Wide y) { return least ? std::min(x, y) : std::max(x, y); };
    const Interval bounds{pick(range(a).lo, range(b).lo), pick(range(a).hi, range(b).hi)};
    return add({kind, std::min(a, b), std::max(a, b), {}, pick(value(a), value(b)), bounds});
}

Formula Formulas::product(const Formula& a, const Formula& b) {
    if (a.is_constant()) return b * a.constant;
    if (b.is_constant()) return a * b.constant;
    const auto limited = [](Wide bound) { return std::clamp(bound, -largest_operand, largest_operand); };
    const Interval x{limited(range(a).lo), limited(range(a).hi)};
    const Interval y{limited(range(b).lo), limited(range(b).hi)};
    const auto [lo, hi] = std::minmax({x.lo * y.lo, x.lo * y.hi, x.hi * y.lo, x.hi * y.hi});
    return add({AtomKind::Product, std::min(a, b), std::max(a, b), {}, value(a) * value(b), {lo, hi}});
}

Formula Formulas::quotient(const Formula& a, const Formula& divisor) {
    const Interval dividend = range(a);
    const Wide here = floor_div(value(a), value(divisor));
    if (!divisor.is_constant()) {
        const Interval bounds{std::min<Wide>(dividend.lo, 0), std::max<Wide>(dividend.hi, 0)};
        return add({AtomKind::Quotient, a, divisor, {}, here, bounds});
    }
    const Wide by = divisor.constant;
    // Whole multiples come out, so that n // 2 and (n - 2) // 2 share an atom.
    Formula whole{floor_div(a.constant, by)};
    for (const auto& [atom, coefficient] : a.terms) {
        if (coefficient % by == 0) whole.terms.emplace_back(atom, coefficient / by);
    }
    const Formula rest = a - whole * by;
    if (rest.is_constant()) return whole;
    const Interval bounds{floor_div(range(rest).lo, by), floor_div(range(rest).hi, by)};
    return whole + add({AtomKind::Quotient, rest, divisor, {}, floor_div(value(rest), by), bounds});
}

Wide Formulas::value(const Formula& formula) const {
    Wide sum = formula.constant;
    for (const auto& [atom, coefficient] : formula.terms) sum += coefficient * atoms_[atom].value;
    return sum;
}

Interval Formulas::range(const Formula& formula) const {
    Interval sum{formula.constant, formula.constant};
    for (const auto& [atom, coefficient] : formula.terms) {
        const Interval part = atoms_[atom].range;
        sum.lo += coefficient * (coefficient > 0 ? part.lo : part.hi);
        sum.hi += coefficient * (coefficient > 0 ? part.hi : part.lo);
    }
    return sum;
}

bool Formulas::is_modest(const Formula& formula) const {
    const auto real = [](Wide number) { return static_cast<double>(magnitude_of(number)); };
    double sum = real(formula.constant);
    for (const auto& [atom, coefficient] : formula.terms)
        sum += real(coefficient) * std::max({real(atoms_[atom].range.lo), real(atoms_[atom].range.hi), 1.0});
    return sum <= real(modest_magnitude);
}

bool Formulas::proves(const Formula& formula) const {
    int budget = most_proof_cases;
    return proves(formula, budget);
}

/// Takes apart the latest atom that it can, since none before it depends on that one.
bool Formulas::proves(const Formula& formula, int& budget) const {
    if (--budget < 0 || !is_modest(formula)) return false;
    if (range(formula).lo >= 0) return true;
    if (value(formula) < 0) return false;
    for (auto term = formula.terms.rbegin(); term != formula.terms.rend(); ++term) {
        const Atom& atom = atoms_[term->first];
        const Wide times = term->second;
        if (magnitude_of(times) > largest_factor) return false;
        const Formula rest = formula - Formula{0, {*term}};
        if (atom.kind == AtomKind::Min || atom.kind == AtomKind::Max) {
            const bool with_left = proves(rest + atom.left * times, budget);
            const bool either_will_do = (atom.kind == AtomKind::Max) == (times > 0);
            return with_left == either_will_do ? with_left : proves(rest + atom.right * times, budget);
        }
        const Wide by = atom.right.constant;
        if (atom.kind == AtomKind::Quotient && atom.right.is_constant() && by <= largest_factor)
            return proves(rest * by + (atom.left + (times > 0 ? 1 - by : 0)) * times + (by - 1), budget);
    }
    return false;
}

Formula Formulas::reduced(Formula formula) const {
    Wide common = 0;
    for (const auto& term : formula.terms) common = common_factor(common, term.second);
    if (common == 0) return formula;
    for (auto& term : formula.terms) term.second /= common;
    formula.constant = floor_div(formula.constant, common);
    const Atom& atom = atoms_[formula.terms.begin()->first];
    const Wide by = atom.right.constant;
    if (formula.terms.size() > 1 || atom.kind != AtomKind::Quotient || !atom.right.is_constant() ||
        by > largest_factor || !is_modest(formula))
        return formula;
    const Wide scaled = formula.constant * by;
    return reduced(formula.terms.begin()->second > 0 ? atom.left + scaled : atom.left * -1 + (scaled + by - 1));
}

void Formulas::suppose(const Formula& formula) {
    const auto [atom, sign] = *formula.terms.begin();
    Interval& bounds = atoms_[atom].range;
    if (sign > 0) bounds.lo = std::max(bounds.lo, -formula.constant);
    if (sign < 0) bounds.hi = std::min(bounds.hi, formula.constant);
}

}  // namespace tegula::prepare
