#pragma once

// A call as a tree of stages: what the planner groups and tiles.

#include <memory>
#include <variant>

#include "ir/call.h"
#include "ir/walk.h"
#include "prepare/intervals.h"

namespace tegula::prepare {

/// How a stage writes one variable declared outside it.
struct Write {
    enum class Kind : std::uint8_t {
        Dense,       ///< Each cell sets the elements at its own indices, by unconditional Stores directly in the body.
        Disjoint,    ///< No two cells write one element.
        Reduce,      ///< The cells update one scalar.
        Project,     ///< The cells update the elements that some of their indices name, as row or column sums do.
        Accumulate,  ///< The cells add to elements that they may share.
        Scatter,     ///< The cells set elements that they may share.
    };
    ir::VarId var;
    Kind kind = Kind::Disjoint;
    std::vector<std::size_t> axes;  ///< Dense: the array's axis for each range.
    bool whole_cells = false;       ///< Dense: every position along the other axes is set.
    bool covers = false;            ///< Every element is set, so none of the old value survives.
    bool sets_blocks = false;       ///< Scatter: a cell sets a sub-array, which must not be mixed with another's.
    bool in_place = true;           ///< The stage's loads are unharmed if the stores go to the memory they read.
};

/// A parallel loop nest. Loads see the values from before it, as in an Each. With no ranges it is a serial stage:
/// one thread runs the body, and sees its own writes.
struct Stage {
    std::string name;
    std::vector<ir::Range> ranges;
    ir::Block body;
    std::vector<Write> writes;
    ir::VarSet fresh;  ///< The totals that start from the identity of their update, rather than from their old values.
};

struct Step;
using Steps = std::vector<Step>;

struct Loop {
    ir::Range range;
    Steps body;
};

struct Branch {
    ir::ExprId condition;
    Steps then;
    Steps otherwise;
};

/// Ranges and conditions here load no array: they use scalars alone. A scalar that outlives its stage is kept as an
/// array with no axes.
struct Step {
    std::variant<Stage, ir::Declare, ir::Copy, Loop, Branch, ir::Break> node;
    /// The variables whose values may yet be used, before and after the step.
    ir::VarSet live_before;
    ir::VarSet live_after;
};

struct Program {
    explicit Program(ir::Call checked, std::optional<Liberties> liberties = {})
        : call(std::move(checked)), intervals(call, liberties) {}
    Program(const Program&) = delete;
    Program& operator=(const Program&) = delete;

    ir::Call call;
    Intervals intervals;
    Steps steps;
    std::map<std::string, Scalar> specialised;  ///< The inputs that have become constants.
    std::vector<ir::Let> derived;               ///< The inputs that have been added, and what they stand for.
};

/// Simplifies a call and cuts it into stages. The result holds for this call's sizes and integer parameters, though
/// other values mostly give the same stages. With `liberties`, it holds wherever the guard of its intervals does.
std::unique_ptr<Program> prepare(const ir::Call& call, std::optional<Liberties> liberties = {});

/// Whether the variable lives in the device's memory when it is used outside a cell.
bool in_memory(const ir::Kernel& kernel, ir::VarId var);

/// The variables in memory that a stage reads, in its ranges or its body, and does not itself declare.
ir::VarSet inputs_of(const ir::Kernel& kernel, const Stage& stage);

}  // namespace tegula::prepare
