#pragma once

// The words that a run of firings reads or writes, wherever they lie, behind one subscript.

#include "streamit/code.h"

namespace tegula::streamit {

/// A list of ints as a formula of the position: a sum over its digits in some mixed base if that will do, else a table.
class Formula {
public:
    Formula(Code& code, std::vector<std::int64_t> values);
    ir::ExprId at(Code& code, ir::ExprId position) const;

private:
    struct Digit {
        std::int64_t base = 0;  ///< 0 for the last.
        std::int64_t step = 0;
    };
    std::int64_t first_ = 0;
    std::vector<Digit> digits_;
    ir::VarId table_;  ///< For what the digits leave of the position.
};

/// An array of one or two axes, from some column on.
struct Shelf {
    ir::VarId array;
    ir::ExprId first_column;
    bool strided = false;  ///< Neighbouring cells are not at neighbouring columns.
};

/// Where one word is: on a shelf, or at hand.
struct Spot {
    const Shelf* shelf = nullptr;
    std::int32_t row = 0;
    std::int32_t column = 0;
    Atom atom;

    bool operator==(const Spot& other) const {
        return shelf == other.shelf && row == other.row && column == other.column && atom.same_as(other.atom);
    }
};

ir::ExprId value_at(Code& code, const Spot& spot);
/// The spot must be on a shelf.
void put_at(Code& code, const Spot& spot, ir::ExprId value);

/// For each firing of a run, `length` consecutive spots of a list.
class Rows {
public:
    Rows(Code& code, Type type, std::int64_t length) : code_(code), type_(type), length_(length) {}
    Rows(const Rows&) = delete;
    Rows& operator=(const Rows&) = delete;

    std::vector<Spot> spots;
    std::vector<std::int64_t> starts;
    /// What must run before any load. It gathers the words into one array, if they need that.
    ir::Block gathering;
    /// Words that lie apart for neighbouring cells are fetched once each, if they are few.
    bool shuns_strides = false;

    Atom load(const Atom& firing, const Atom& word);
    /// The spots must be on one shelf.
    void store(const Atom& firing, const Atom& word, const Atom& value);

private:
    /// One subscript, for a word that is not known while compiling.
    struct Axis {
        std::optional<Formula> by_firing;  ///< Without it, the other takes `firing * length + word`.
        Formula by_word;
    };

    std::vector<ir::ExprId> subscripts(const Atom& firing, const Atom& word);
    ir::ExprId subscript(std::int32_t Spot::*axis, std::optional<Axis>& known, const Atom& firing, const Atom& word);
    void gather();

    Code& code_;
    Type type_;
    std::int64_t length_;
    bool on_one_shelf_ = false;
    Shelf gathered_;
    std::optional<Axis> rows_;
    std::optional<Axis> columns_;
};

/// The most words that are moved between arrays without a loop.
constexpr std::int64_t most_moved_singly = 256;

}  // namespace tegula::streamit
