#pragma once

// Arithmetic on numbers that may or may not be known while compiling. What is known is worked out; the rest becomes IR.

#include <limits>
#include <map>
#include <string_view>

#include "ir/walk.h"

namespace tegula::streamit {

/// A bool, an i32, an f32 or an f64.
struct Atom {
    Scalar value{Type::I32};  ///< Its type, and its value unless it has an `expr`.
    /// An int that comes from counters alone is *wide*: an i64 expression that cannot overflow an i32, so that the
    /// subscripts made from it are plain sums.
    ir::ExprId expr;
    /// The bounds of an int.
    std::int32_t lo = 0;
    std::int32_t hi = 0;
    bool never_minus_zero = false;
    /// It may be what an earlier firing left in a field.
    bool inherited = false;

    static Atom of(Scalar value);
    static Atom integer(std::int64_t value) { return of(Scalar::integer(Type::I32, value)); }
    static Atom zero(Type type) { return of({type, 0}); }

    Type type() const { return value.type; }
    bool known() const { return !expr; }
    bool is(std::int64_t integer) const { return known() && value.as_int() == integer; }
    bool within(std::int64_t least, std::int64_t most) const { return lo >= least && hi <= most; }
    bool same_as(const Atom& other) const { return expr == other.expr && value == other.value; }
};

class Code {
public:
    static constexpr std::int64_t least_int = std::numeric_limits<std::int32_t>::min();
    static constexpr std::int64_t most_int = std::numeric_limits<std::int32_t>::max();

    explicit Code(ir::Kernel& kernel) : kernel(kernel), build(kernel) {}

    ir::Kernel& kernel;
    ir::Builder build;
    ir::Block out;
    std::int64_t cost = 0;  ///< The operations written so far.

    /// Any expression. An i64 is a wide int, and must lie within the bounds.
    Atom atom(ir::ExprId expr, std::int64_t lo = least_int, std::int64_t hi = most_int) const;
    /// In the atom's own type.
    ir::ExprId expr(const Atom& atom);
    /// An int as an i64.
    ir::ExprId index(const Atom& atom);
    bool is_wide(const Atom& atom) const { return atom.expr && kernel[atom.expr].type == Type::I64; }

    Atom unary(ir::Op op, const Atom& value);
    /// FloorDiv and Mod of ints are Java's: they round toward zero.
    Atom binary(ir::Op op, const Atom& left, const Atom& right);
    Atom select(const Atom& condition, const Atom& chosen, const Atom& otherwise);
    /// A float saturates on its way to an int.
    Atom convert(Type type, const Atom& value);

    /// The same value, computed here and under a name.
    Atom named(Atom value, std::string_view name);
    ir::VarId variable(std::string_view name, Type type, ir::Role role);
    /// Declares an array here.
    ir::VarId array(std::string_view name, Type type, std::int64_t words, bool starts_unset);
    /// An entry of a constant table. Equal tables are stored once.
    ir::VarId table(std::string_view name, std::vector<Scalar> entries);
    Atom entry(ir::VarId table, ir::ExprId position, bool from_counters);
    void put(ir::Stmt stmt);

    /// What `fill` writes, as a block of its own.
    template <class Fill>
    ir::Block capture(const Fill& fill) {
        ir::Block inner;
        std::swap(inner, out);
        try {
            fill();
        } catch (...) {
            std::swap(inner, out);
            throw;
        }
        std::swap(inner, out);
        return inner;
    }

    /// Runs `body` for the wide ints from 0 up to `count`, in a loop that stays one.
    void repeat(std::int64_t count, const std::function<void(const Atom&)>& body);

private:
    Atom integer_operation(ir::Op op, const Atom& left, const Atom& right);
    Atom truncating_division(ir::Op op, const Atom& left, const Atom& right);
    Atom result(ir::ExprId expr, std::int64_t lo = least_int, std::int64_t hi = most_int);

    std::multimap<std::size_t, ir::VarId> tables_;             ///< By hash.
    std::map<ir::VarId, std::pair<Atom, Atom>> table_bounds_;  ///< Of those that hold ints.
};

}  // namespace tegula::streamit
