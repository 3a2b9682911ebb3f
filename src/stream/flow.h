#pragma once

// How a kernel behaves when it sees only a window of its input: what it can settle there, and what it must carry over.
//
// A window is a shorter call that starts at a multiple of the period, so each array in it is a stretch of the whole
// one. Near the window's ends that stretch is wrong. `Margins` says how near.

#include <map>
#include <set>

#include "stream/positions.h"

namespace tegula::stream {

/// In entries of the input.
struct Margins {
    Fraction spoilt;  ///< From the window's start, unless that is the stream's.
    Fraction lag;     ///< Back from the latest entry, unless that is the last.
};

/// An array with an axis that grows with the input.
struct Streamed {
    std::size_t axis = 0;
    Position extent;
    Margins margins;  ///< At the end of the kernel.
};

/// A loop along the stream.
struct Sweep {
    std::size_t range = 0;  ///< Among those of an Each.
    Fraction rate;
    std::vector<Margins> visits;  ///< Of its cells, at each turn of the Fors around it.
};

/// What goes from one window to the next, around one statement.
struct Carry {
    enum class Kind : std::uint8_t {
        State,    ///< A variable's value.
        Total,    ///< What the cells so far have accumulated into it.
        History,  ///< The part of a recurrence's array that the next window overlaps.
        Head,     ///< The first `entries` of an array.
    };
    Kind kind = Kind::State;
    ir::VarId var;
    ir::Update update = ir::Update::Set;
    std::int64_t entries = 0;
    std::vector<Fraction> lags;  ///< History: of the array before the statement, at each turn of the Fors around it.
};

struct Flow {
    ir::VarId size;
    std::int64_t period = 1;
    /// A window needs this many entries from before the new ones, and the first needs `warm_up` in all.
    std::int64_t history = 0;
    std::int64_t warm_up = 0;

    std::map<ir::VarId, Streamed> arrays;
    std::map<const ir::Stmt*, Sweep> sweeps;
    std::map<const ir::Stmt*, std::vector<Carry>> carries;
    std::map<const ir::Stmt*, std::vector<std::int64_t>> turns;  ///< The most on each range of any other loop.
    std::set<const ir::Stmt*> at_start;                          ///< Stores to the head of an array.
    std::set<const ir::Stmt*> at_end;                            ///< What only the last window runs.
    /// The loads that take an array's head from a Carry.
    std::set<ir::ExprId> head_loads;
    /// Comparisons of a cell's position, or a bounded number, with the end. They wait until it cannot be near.
    std::set<ir::ExprId> end_tests;
    std::map<ir::SiteId, ir::VarId> sites;  ///< The streamed array that each accesses.
};

/// Those of a For or an Each.
std::vector<ir::Range> ranges_of(const ir::Stmt& stmt);

/// Throws an Error that names a statement if the kernel cannot be streamed along `size`. A statement may use the size
/// as a number only if `knows_length`, or if it can wait for the end. The call has no value for the size.
Flow find_flow(const ir::Call& call, ir::VarId size, bool knows_length);

}  // namespace tegula::stream
