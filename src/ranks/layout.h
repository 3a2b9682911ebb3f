#pragma once

// What one rank holds, and what it must be sent.

#include "ranks/steps.h"

namespace tegula::ranks {

/// The cells that pass between two ranks at an exchange.
struct Letter {
    std::int64_t peer = 0;
    std::size_t dimension = 0;  ///< The first along which the two differ.
    std::map<ir::VarId, Region> regions;
};

/// The letters' regions of some arrays, sorted by their dimension.
std::vector<std::vector<Letter>> by_dimension(const std::vector<Letter>& letters, const ir::VarSet& arrays);
ir::VarSet arrays_in(const std::vector<Letter>& letters);

class Layout {
public:
    /// Of all of a rank's work.
    Layout(const Division& division, std::int64_t rank);
    /// Of just the work that gives the cells in some letters after a piece. They must share their dimension.
    Layout(const Layout& whole, std::size_t piece, const std::vector<Letter>& letters);

    const Division& division() const { return *division_; }
    const std::vector<std::int64_t>& parts() const { return parts_; }
    /// Along one of the division's cut dimensions.
    const Demand& demand(std::size_t dimension) const { return demands_.at(dimension); }
    /// Whether it makes checks and gathers totals.
    bool owns() const { return owns_; }

    /// The cells of an array that the rank holds, and those that it owns. A complex is one element.
    Region window(ir::VarId var) const;
    Region own(ir::VarId var) const;
    std::int64_t bytes_of(ir::VarId var, const Region& region) const;

    /// What the rank must receive, and send, before a piece; in order of the peers.
    std::vector<Letter> arrivals(std::size_t piece) const;
    /// Unless it `asks_all`, it looks only at its neighbours and those that it receives from, which is quick.
    std::vector<Letter> departures(std::size_t piece, bool asks_all) const;

private:
    /// For an array and a dimension, the parts that have some cells in common with this rank's.
    using Partners = std::function<std::vector<std::pair<std::int64_t, Cells>>(ir::VarId, std::size_t)>;
    std::vector<Letter> letters(std::size_t piece, const Partners& partners) const;
    Region region_of(ir::VarId var, const std::function<Cells(const Demand&)>& cells) const;

    const Division* division_;
    std::vector<std::int64_t> parts_;
    bool owns_ = true;
    std::map<std::size_t, Demand> demands_;
    std::vector<std::map<std::size_t, Needs>> needs_;  ///< By piece, then by dimension.
};

}  // namespace tegula::ranks
