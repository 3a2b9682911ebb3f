#pragma once

// The one intermediate form. The checker builds it, the interpreter defines it, `prepare` narrows it to stages, and
// `lower` writes device kernels in it. Expressions are pure, scalar and shared; statements form a tree.
// There are no complex types in it: a complex array has a last axis of 2, and a complex scalar is two scalars.

#include <compare>
#include <cstdint>
#include <deque>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "support/array.h"
#include "support/error.h"

namespace tegula::ir {

/// An index into one of a kernel's stores. The default names nothing.
template <class Tag>
struct Id {
    std::int32_t index = -1;
    explicit operator bool() const { return index >= 0; }
    bool operator==(const Id&) const = default;
    auto operator<=>(const Id& other) const { return index <=> other.index; }
};
using ExprId = Id<struct ExprTag>;
using VarId = Id<struct VarTag>;
using SiteId = Id<struct SiteTag>;

/// What an access does with a subscript outside its axis.
enum class Border : std::uint8_t {
    Checked,  ///< Fails the call.
    Inside,   ///< Cannot happen: the subscript is known to be in range.
    Nearest,
    Wrap,
    Reflect,
    Mirror,
    Constant,  ///< A load gives its fill value, and a store is dropped.
};

/// Operands have one type, which is also the result's, unless noted. Integer arithmetic wraps, and nothing traps.
enum class Op : std::uint8_t {
    Const,  ///< `value`.
    Read,   ///< The scalar variable `var`.
    Load,  ///< An element of `var`. Operands: an i64 subscript per axis, then a fill for each Constant border in order.

    Convert,   ///< To `type`: wraps between integers, rounds to a float, tests for not zero to a bool. Never float to
               ///< integer.
    Saturate,  ///< To the integer `type`, from anything: truncates toward zero and saturates; NaN gives 0.
    Neg,
    Not,  ///< Bitwise, or logical on a bool.
    Abs,
    IsNan,  ///< Float to bool.
    // Floats only. Round sends halves to even.
    Sqrt,
    Exp,
    Log,
    Log2,
    Log10,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Floor,
    Ceil,
    Round,

    Add,
    Sub,
    Mul,
    Div,       ///< Floats only.
    FloorDiv,  ///< Rounds toward minus infinity. Integers by zero give 0.
    Mod,       ///< The remainder of FloorDiv. Integers by zero give 0.
    Pow,       ///< A negative integer power gives 0.
    Min,
    Max,  ///< Pass a NaN on.
    And,
    Or,
    Xor,  ///< Bitwise, or logical on bools. Both operands are evaluated.
    Shl,
    Shr,  ///< The count is taken modulo the width. Shr keeps the sign of a signed type.
    Atan2,
    Hypot,
    Eq,
    Ne,
    Lt,
    Le,  ///< Give a bool.

    Select,  ///< (bool, a, b). Only the chosen operand is evaluated, so only it can fail.

    // In lowered kernels only.
    Remap,    ///< (i, n): where `borders[0]` sends the subscript i on an axis of n > 0 cells.
    InRange,  ///< (i, n): the bool 0 <= i < n.
    /// (value, distance): the value that the thread at a constant distance in the same warp of 32 has, or this thread's
    /// if there is none. Every thread of the warp must evaluate it, so it stands alone in a Let.
    Shuffle,
};

struct Expr {
    Op op = Op::Const;
    Type type = Type::I64;
    std::vector<ExprId> args;
    Scalar value;
    VarId var;
    std::vector<Border> borders;  ///< Of a Load, one per axis.
    SiteId site;                  ///< Of a Load that can fail.
    /// A Load inside an Each that sees this cell's own earlier writes: the target of `*=` or `/=`.
    bool latest = false;

    bool operator==(const Expr&) const = default;
};

enum class Role : std::uint8_t {
    Input,    ///< A size or a parameter, given by the caller under `name`. Never written.
    Table,    ///< A constant array, held in `data`.
    Index,    ///< The i64 counter of a For or an Each.
    Value,    ///< A scalar that one Let defines. Never written again.
    Mutable,  ///< Anything that Declare introduces.
};

struct Var {
    std::string name;  ///< The user's name where there is one; need not be unique.
    Type type = Type::I64;
    /// i64 expressions of constants and scalar Inputs alone, never negative. Empty for a scalar.
    std::vector<ExprId> shape;
    Role role = Role::Mutable;
    bool complex =
        false;  ///< The last axis holds real and imaginary parts. A complex scalar Input or result has only it.
    std::vector<Scalar> data;
    /// Of a Mutable array: no element matters before it is written, so its Declare need not clear it.
    bool starts_unset = false;
    /// Of a For's counter: the front end has weighed the size of the code, and the loop is to stay a loop.
    bool rolled = false;
};

/// Where a call can fail, and what to say then. See failure.h.
struct Site {
    enum class Kind : std::uint8_t { Read, Write, Assertion };
    Kind kind = Kind::Assertion;
    Place place;
    std::string text;       ///< An access: the array's name at that place. An assertion: its message.
    int hidden_axes = 0;    ///< Leading axes that the name lacks, because it stands for a sub-array.
    int axes = 0;           ///< How many axes the name has.
    std::string uncovered;  ///< Why a 'border constant' that would apply does not cover the array, if there is one.
};

struct Stmt;
using Block = std::vector<Stmt>;

/// `var` takes begin, begin + step, ... while before `end` (after it, if `step` is negative).
/// The bounds are i64 and are evaluated once.
struct Range {
    VarId var;
    ExprId begin;
    ExprId end;
    std::int64_t step = 1;
};

/// Defines the scalar Value `var` for the rest of the block.
struct Let {
    VarId var;
    ExprId value;
};

/// Introduces the Mutable scalar or array `var`, all zeros, for the rest of the block.
struct Declare {
    VarId var;
};

/// How a Store combines its value with what is there.
enum class Update : std::uint8_t { Set, Add, Mul, Min, Max };

/// Writes a Mutable scalar (no subscripts) or one element. `value` has the variable's type.
struct Store {
    VarId var;
    std::vector<ExprId> subscripts;
    ExprId value;
    Update update = Update::Set;
    std::vector<Border> borders;  ///< One per axis. Other than Checked or Inside only where it accumulates.
    SiteId site;
    /// In lowered kernels only: other threads update the same cell; or the cell will not be read again soon.
    enum class Manner : std::uint8_t { Plain, Atomic, Streaming } manner = Manner::Plain;
};

/// Gives the Mutable array `to` the value of `from`, which has its type and shape.
struct Copy {
    VarId to;
    VarId from;
};

/// Runs `body` for each value of the range, in order.
struct For {
    Range range;
    Block body;
    /// In lowered kernels only: iterations are independent, and this many run at once in a vector's lanes.
    int lanes = 1;
    /// With lanes: the last vector is masked to the range. Otherwise it is whole, and may run past `end`.
    bool masked = false;
    /// In lowered kernels only: the bounds are constants, and a GPU's compiler is to write out every turn.
    bool unrolled = false;
};

/// Runs `body` for every cell of the ranges, whose steps are positive and whose bounds do not use each other.
/// Loads and Reads of a variable declared outside see its value from before the outermost such Each; stores apply at
/// once, a cell's in order. A reduction is an Each that updates a scalar declared just before it.
struct Each {
    std::vector<Range> ranges;
    Block body;
    Place place;
};

struct If {
    ExprId condition;
    Block then;
    Block otherwise;
};

/// Leaves the nearest For. No Each lies between.
struct Break {};

/// Fails the call unless `condition` holds.
struct Assert {
    ExprId condition;
    SiteId site;
    /// Of a bounds check that `prepare` made explicit: the axis, the subscript and the extent.
    std::vector<ExprId> details;
};

/// In lowered kernels only: an effect with no meaning in the language.
struct Hint {
    enum class Kind : std::uint8_t {
        Barrier,  ///< Every thread of the GPU block waits here.
        /// The same, after which each also sees what the others have stored to the kernel's buffers.
        MemoryBarrier,
        /// (choice): for the rest of the block, the first array stands for the buffer with that number among the
        /// others.
        Alias,
        Prefetch,  ///< (index): that element of the array will be read soon.
        /// (row, strips, length): copies a row of `lanes` * length elements of the first array into the second as
        /// `length` vectors, so that each lane holds one strip of consecutive elements; or copies it back.
        ToStrips,
        FromStrips,
        /// (to, from): copies `lanes` elements of the second array into the first, by one aligned access to a GPU's
        /// memory. The other array is the thread's own.
        WideCopy,
        /// A CPU's window sums, which emit/prelude/filter.h describes.
        Correlate,
    };
    Kind kind = Kind::Barrier;
    std::vector<VarId> arrays;
    std::vector<ExprId> args;
    int lanes = 1;
};

struct Stmt : std::variant<Let, Declare, Store, Copy, For, Each, If, Break, Assert, Hint> {
    using variant::variant;
    const variant& node() const { return *this; }
    variant& node() { return *this; }
};

/// Two extents that must be equal for a call to make sense. Both are expressions like those of a shape.
struct Requirement {
    ExprId left;
    ExprId right;
    Place place;
    std::string message;  ///< "{0}" and "{1}" stand for the two values.
};

struct Result {
    std::string name;
    VarId var;  ///< Mutable, and declared in the outermost block of the body.
};

/// A checked kernel with every call inlined.
class Kernel {
public:
    std::string name;
    std::vector<VarId> inputs;
    std::vector<Result> results;
    std::vector<Requirement> requirements;
    Block body;

    /// References stay valid as the kernel grows.
    const Expr& operator[](ExprId id) const { return exprs_[id.index].expr; }
    const Var& operator[](VarId id) const { return vars_[id.index]; }
    Var& operator[](VarId id) { return vars_[id.index]; }
    const Site& operator[](SiteId id) const { return sites_[id.index]; }

    VarId add(Var var);
    SiteId add(Site site);
    /// Equal expressions get one id. Nothing is folded: see Builder for that.
    ExprId add(Expr expr);

    /// The longest chain of operands under an expression.
    int height(ExprId id) const { return exprs_[id.index].height; }
    /// Its nodes if nothing were shared, up to a billion.
    int tree_size(ExprId id) const { return exprs_[id.index].tree_size; }

    /// Whether it holds a Load that could fail the call.
    bool can_fail(ExprId id) const { return exprs_[id.index].can_fail; }

    int expr_count() const { return static_cast<int>(exprs_.size()); }
    int var_count() const { return static_cast<int>(vars_.size()); }

private:
    struct Node {
        Expr expr;
        int height = 1;
        int tree_size = 1;
        bool can_fail = false;
    };
    std::deque<Node> exprs_;
    std::deque<Var> vars_;
    std::deque<Site> sites_;
    std::unordered_multimap<std::size_t, ExprId> exprs_by_hash_;
};

}  // namespace tegula::ir

template <class Tag>
struct std::hash<tegula::ir::Id<Tag>> {
    std::size_t operator()(tegula::ir::Id<Tag> id) const noexcept { return static_cast<std::size_t>(id.index); }
};
