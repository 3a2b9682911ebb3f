#pragma once

#include "ranks/subscripts.h"

namespace tegula::ranks {

/// Every rank may hold a table or a profile up to this size.
constexpr double largest_uncut_bytes = 100 << 20;

/// Why a stage cannot be shared out along a dimension. `reason` completes "it ...".
struct Fault {
    const Stage* stage = nullptr;
    std::string reason;
};

/// What placing a stage needs to know of a dimension that may yet be cut.
struct Candidate {
    Dimension dimension;                         ///< With no levels yet.
    std::map<const Stage*, std::size_t> ranges;  ///< The index of each stage that has one in it.
};

struct Placed {
    Placement placement;  ///< With no level, and nothing near.
    /// Loads at listed positions that must first be fetched by stages of their own. The placement is then of no use.
    std::set<ir::ExprId> to_fetch;
    ir::VarSet held_whole;  ///< The arrays of which every rank needs the whole axis.
};

struct Placer {
    Survey& survey;
    Subscripts& subscripts;
    /// An array with this many large axes is a grid, and no rank may hold it whole. One with fewer is a mere profile.
    int grid_rank = 1;
    ir::VarSet cut;  ///< The arrays in any Candidate.
    ir::VarSet read_in_loops;

    double bytes_of(ir::VarId array) const;
    /// Throws a Fault.
    Placed place(const Stage& stage, const Candidate& candidate) const;
    /// Statements that give every rank the values of a load, in a new array; and what then stands for the load.
    /// Nothing if the positions are not known before the stage.
    std::optional<std::pair<ir::Block, ir::ExprId>> fetch(const Stage& stage, const Access& access) const;
};

}  // namespace tegula::ranks
