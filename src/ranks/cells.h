#pragma once

// Sets of cells along one axis, and their products.

#include <cstdint>
#include <vector>

#include "support/array.h"

namespace tegula::ranks {

/// The cells from `begin` up to, but not including, `end`.
struct Span {
    std::int64_t begin = 0;
    std::int64_t end = 0;

    bool empty() const { return end <= begin; }
    std::int64_t size() const { return empty() ? 0 : end - begin; }
    bool operator==(const Span&) const = default;
};

/// Further than any cell, yet safe to add to another.
constexpr std::int64_t far_away = std::int64_t{1} << 60;
constexpr Span everywhere{-far_away, far_away};

/// A set of cells. An array that holds just these keeps them in order, with no gaps.
class Cells {
public:
    Cells() = default;
    Cells(Span span) { add(span); }  // NOLINT(google-explicit-constructor): a span is a set of cells

    /// In order, none empty, and no two touching.
    const std::vector<Span>& spans() const { return spans_; }
    bool empty() const { return spans_.empty(); }
    std::int64_t size() const;
    /// The least span that holds them all.
    Span hull() const;
    bool contains(const Cells& other) const;
    /// How many of them lie below `cell`.
    std::int64_t before(std::int64_t cell) const;

    void add(Span span);
    void add(const Cells& other);
    Cells operator&(const Cells& other) const;
    bool operator==(const Cells&) const = default;

private:
    std::vector<Span> spans_;
};

/// Every combination of one cell from each axis.
using Region = std::vector<Cells>;

Shape shape_of(const Region& region);
std::int64_t size_of(const Region& region);

}  // namespace tegula::ranks
