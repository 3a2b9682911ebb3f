#pragma once

// Which cells a rank must have along one dimension, found by going backwards from those that it owns.

#include "ranks/survey.h"

namespace tegula::ranks {

/// One of the equal parts of a dimension.
struct Share {
    const Dimension* dimension = nullptr;
    std::int64_t parts = 1;
    std::int64_t part = 0;

    /// The first and last parts go on for ever, so that any position has an owner.
    Span own(std::size_t level) const;
    Span own(ir::VarId array) const;
    /// The parts that own some of these cells of the array, with the cells of each.
    std::vector<std::pair<std::int64_t, Cells>> owners(ir::VarId array, const Cells& cells) const;
};

/// The cells of each array that must be right at some point of the program.
using Needs = std::map<ir::VarId, Cells>;

class Demand {
public:
    /// Unless it `owns` them, the share leaves checks and totals to another run.
    Demand(const Survey& survey, std::size_t dimension, Share share, bool owns = true);

    /// The share's own cells of those of the variables that are cut.
    Needs own_cells(const ir::VarSet& vars) const;

    /// Turns the needs after a statement into those before it.
    void pass_back(const ir::Stmt& stmt, Needs& needs) { pass_back(stmt, needs, {}); }
    /// The same for any number of the loop's turns, up to `turns`.
    void pass_back(const ir::For& loop, std::int64_t turns, Needs& needs);

    /// Has the windows hold these cells too.
    void hold(const Needs& needs);

    const Share& share() const { return share_; }
    /// The cells of each level that the rank holds, for all that has been passed over. They may lie past an array's
    /// ends.
    const std::vector<Cells>& windows() const { return windows_; }
    Cells window(ir::VarId array) const;
    /// The values of its anchor at which a stage must be right. None if it need not run; 0 if it has no anchor.
    Cells computed(const Stage& stage) const;

private:
    void pass_back(const ir::Stmt& stmt, Needs& needs, const Needs& at_break);
    void pass_back(const ir::Block& block, Needs& needs, const Needs& at_break);
    void pass_back(const Stage& stage, Needs& needs);
    Cells cells_to_compute(const Stage& stage, const Needs& needs) const;

    const Survey* survey_;
    std::size_t dimension_;
    Share share_;
    bool owns_;
    std::vector<Cells> windows_;
    std::map<const Stage*, Cells> computed_;
};

}  // namespace tegula::ranks
