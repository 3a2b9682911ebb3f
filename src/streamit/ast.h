#pragma once

// A StreamIt program as it was written. Names are views of the source text, which every Place keeps alive.

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"
#include "support/scalar.h"

namespace tegula::streamit {

using Name = std::string_view;

enum class Operator : std::uint8_t {
    None,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    BitAnd,
    BitOr,
    BitXor,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Equal,
    Unequal,
    And,
    Or,
    Negate,
    Not,
    Complement,
};

struct Expression {
    enum class Kind : std::uint8_t {
        Number,       ///< `value`: a bool, an i32 or an f32.
        Imaginary,    ///< `value` times i.
        Text,         ///< `name`, with its quotes and escapes.
        Variable,     ///< `name`.
        Element,      ///< (array, subscript).
        Member,       ///< (record), and the member's `name`.
        Call,         ///< `name`(operands).
        Cast,         ///< (value), to the type `name`.
        Unary,        ///< `op` (value).
        Binary,       ///< (left) `op` (right).
        Choice,       ///< (condition, chosen, otherwise).
        Assignment,   ///< (target, value), combined by `op` unless that is None.
        StepBefore,   ///< ++ or -- before (target): `op` is Add or Subtract.
        StepAfter,    ///< The same after it.
        Initialiser,  ///< The elements of an array, in braces.
    };
    Kind kind = Kind::Number;
    Place place;
    Name name;
    Operator op = Operator::None;
    Scalar value;
    std::vector<Expression> operands;
    int height = 1;
};

struct TypeName {
    Place place;
    Name name;
    std::vector<Expression> extents;  ///< Outermost first.
};

/// A variable, a field or a parameter.
struct Declaration {
    Place place;
    TypeName type;
    Name name;
    std::optional<Expression> value;
};

struct Stream;

struct Statement {
    enum class Kind : std::uint8_t {
        Block,     ///< `body`.
        Declare,   ///< `declarations`.
        Evaluate,  ///< One expression.
        If,        ///< A condition; `body` is the statement, and perhaps the one after `else`.
        Loop,      ///< Perhaps a condition; `body` is the start, the statement and the step.
        DoLoop,    ///< Likewise, with no test before the first turn.
        Break,
        Continue,
        Return,  ///< Perhaps a value.
        // In a composite only.
        Add,  ///< A child: `anonymous`, or the stream `name` with arguments and perhaps an `item` type.
        Body,
        LoopBack,
        Split,  ///< `name` is "duplicate", or "roundrobin" with its weights.
        Join,
        Enqueue,
    };
    Kind kind = Kind::Block;
    Place place;
    std::vector<Expression> expressions;
    std::vector<Statement> body;
    std::vector<Declaration> declarations;
    bool breaks = false;   ///< Of a loop: it has a `break` of its own.
    bool returns = false;  ///< Of a loop: it has a `return`.
    Name name;
    std::shared_ptr<const TypeName> item;
    std::shared_ptr<const Stream> anonymous;
};

struct Function {
    Place place;
    Name name;
    TypeName result;
    std::vector<Declaration> parameters;
    std::optional<Expression> pop;
    std::optional<Expression> peek;
    std::optional<Expression> push;
    Statement body;
};

struct Stream {
    enum class Kind : std::uint8_t { Filter, Pipeline, SplitJoin, FeedbackLoop };
    Kind kind = Kind::Filter;
    Place place;
    Name name;  ///< Empty if it is anonymous.
    std::optional<TypeName> input;
    std::optional<TypeName> output;
    std::vector<Declaration> parameters;
    std::set<Name> mentions;  ///< Every name in its body.

    Statement body;  ///< Of a composite.

    // Of a filter.
    std::vector<Declaration> fields;
    std::optional<Function> init;
    std::optional<Function> prework;
    std::optional<Function> work;
    std::vector<Function> helpers;
};

struct Record {
    Place place;
    Name name;
    std::vector<Declaration> members;
};

/// What all the files of a program declare.
struct Source {
    std::vector<Record> records;
    std::vector<Statement> statics;  ///< The declarations and `init` blocks of the static blocks, in order.
    std::vector<Stream> streams;
    std::set<Name> added;  ///< The streams that some other adds.
};

}  // namespace tegula::streamit
