#pragma once

// Integer formulas of a kernel's scalar inputs, in arithmetic that does not wrap.

#include <map>
#include <tuple>

#include "prepare/numeric_intervals.h"

namespace tegula::prepare {

/// constant + the sum of coefficient * atom, with the atoms in order of their numbers in some Formulas.
struct Formula {
    Wide constant = 0;
    std::vector<std::pair<int, Wide>> terms;

    bool is_constant() const { return terms.empty(); }
    bool operator==(const Formula&) const = default;
    bool operator<(const Formula& other) const {
        return terms != other.terms ? terms < other.terms : constant < other.constant;
    }
};

Formula operator+(Formula a, const Formula& b);
Formula operator*(Formula a, Wide factor);
inline Formula operator-(const Formula& a, const Formula& b) { return a + b * -1; }
inline Formula operator+(const Formula& a, Wide more) { return a + Formula{more}; }

/// Holds the atoms, and knows each one's value in one call and its range in all calls.
class Formulas {
public:
    struct Atom {
        enum class Kind : std::uint8_t { Input, Min, Max, Product, Quotient };
        Kind kind = Kind::Input;
        Formula left;
        Formula right;
        ir::ExprId expr;  ///< Of an Input: any integer expression of the inputs, which may wrap.
        Wide value = 0;
        Interval range;
    };
    /// A modest formula can be scaled by this much without overflow.
    static constexpr Wide largest_factor = Wide{1} << 40;
    /// Whoever makes a product must see to it that neither operand is ever further from zero.
    static constexpr Wide largest_operand = Wide{1} << 31;

    Formula input(ir::ExprId expr, Wide value, Interval range);
    Formula min(const Formula& a, const Formula& b) { return extreme(Atom::Kind::Min, a, b); }
    Formula max(const Formula& a, const Formula& b) { return extreme(Atom::Kind::Max, a, b); }
    Formula product(const Formula& a, const Formula& b);
    /// Rounds down. The divisor must be positive.
    Formula quotient(const Formula& a, const Formula& divisor);

    const Atom& operator[](int atom) const { return atoms_[atom]; }
    Wide value(const Formula& formula) const;
    Interval range(const Formula& formula) const;
    bool is_modest(const Formula& formula) const;

    /// Whether the formula can be shown never to be negative.
    bool proves(const Formula& formula) const;
    /// The plainest formula that is negative just when this one is.
    Formula reduced(Formula formula) const;
    /// From now on, only calls count in which a formula of one atom, with a coefficient of 1 or -1, is not negative.
    void suppose(const Formula& formula);

private:
    Formula add(Atom atom);
    Formula extreme(Atom::Kind kind, const Formula& a, const Formula& b);
    bool proves(const Formula& formula, int& budget) const;

    std::vector<Atom> atoms_;
    std::map<std::tuple<Atom::Kind, int, Formula, Formula>, int> numbers_;
};

}  // namespace tegula::prepare
