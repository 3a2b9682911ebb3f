#pragma once

#include <cstdint>

#include "prepare/intervals.h"

namespace tegula::stream {

using prepare::Wide;

/// An exact ratio, in lowest terms and with a positive denominator.
class Fraction {
public:
    Fraction(Wide numerator = 0, Wide denominator = 1) {  // NOLINT(google-explicit-constructor)
        Wide common = denominator;
        for (Wide rest = numerator; rest != 0;) {
            const Wide next = common % rest;
            common = rest;
            rest = next;
        }
        if ((common < 0) != (denominator < 0)) common = -common;
        over_ = numerator / common;
        under_ = denominator / common;
    }

    Wide numerator() const { return over_; }
    Wide denominator() const { return under_; }
    std::int64_t ceil() const { return static_cast<std::int64_t>(over_ / under_ + (over_ % under_ > 0 ? 1 : 0)); }

    Fraction operator-() const { return {-over_, under_}; }
    friend Fraction operator+(Fraction a, Fraction b) {
        return {a.over_ * b.under_ + b.over_ * a.under_, a.under_ * b.under_};
    }
    friend Fraction operator-(Fraction a, Fraction b) { return a + -b; }
    friend Fraction operator*(Fraction a, Fraction b) { return {a.over_ * b.over_, a.under_ * b.under_}; }
    friend Fraction operator/(Fraction a, Fraction b) { return {a.over_ * b.under_, a.under_ * b.over_}; }
    friend bool operator<(Fraction a, Fraction b) { return a.over_ * b.under_ < b.over_ * a.under_; }
    friend bool operator==(Fraction a, Fraction b) = default;

private:
    Wide over_ = 0;
    Wide under_ = 1;
};

/// Makes `value` at least `least`.
inline void raise(Fraction& value, Fraction least) {
    if (value < least) value = least;
}

}  // namespace tegula::stream
