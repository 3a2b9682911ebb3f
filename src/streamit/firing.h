#pragma once

// One firing of a filter as IR, and what a trial of it shows.

#include "streamit/graph.h"

namespace tegula::streamit {

/// A word that a filter pushes as it found it, or a constant.
struct Passed {
    std::int64_t word = -1;  ///< In the firing's window.
    Scalar constant;
};

struct Behaviour {
    Lessons lessons;
    /// For each of the node's variables: whether it carries a value from one firing to the next.
    std::vector<bool> is_state;
    bool stateful = false;
    bool can_fail = false;
    bool has_loops = false;        ///< Or arrays with subscripts that are not constants.
    std::int64_t log_words = 0;    ///< 0 unless it prints.
    std::int64_t cost = 0;         ///< The operations in its code.
    std::int64_t array_words = 0;  ///< In the arrays that it declares.
    std::vector<bool> reads;       ///< Which words of its window it may read; empty for all.
    /// If it only moves words: where each that it pushes comes from.
    std::optional<std::vector<Passed>> passes;
};

/// Tries a filter's `prework` and `work`, and so finds their errors.
Behaviour study(World& world, const Node& node);

/// A firing's tapes, in words. A writer pushes what it pops.
struct WordRates {
    std::int64_t pop = 0;
    std::int64_t peek = 0;
    std::int64_t push = 0;
};
WordRates word_rates(const Node& node, bool first_firing = false);
/// The type of the words that a node pushes.
Type pushed_type(const Node& node);

/// A row of words in an array of the IR.
struct Home {
    ir::VarId array;
    ir::ExprId base;
};

struct Firing {
    const Node& node;
    const Behaviour& behaviour;
    bool first = false;
    std::int64_t longest_unrolled = Lessons().longest_unrolled;
    std::vector<VariablePtr> variables;  ///< In place of the node's.
    std::function<Atom(const Atom& word)> window;
    /// Where a variable that `is_state` is kept.
    std::function<Home(std::size_t variable)> state;
};

/// The words that a firing pushed, and its log. They are atoms, or lie in arrays that its code declares.
struct Pushed {
    VariablePtr items;
    VariablePtr log;
};

Pushed write_firing(World& world, Code& code, const Firing& firing);

}  // namespace tegula::streamit
