#pragma once

// Which elements of an array a block of consecutive cells touches. A map's cells touch their own elements and a
// filter's overlap, but either way the block's lie in one window, which moves along the array from block to block.

#include "prepare/program.h"

namespace tegula::plan {

/// A stage as a line of cells along one range. Earlier ranges are fixed for a block, and later ones are loops in a
/// cell.
struct CellLine {
    std::size_t axis = 0;
    ir::Range range;
    ir::VarId place;     ///< A cell's number in its block.
    ir::VarSet varying;  ///< What may differ within a block.
    /// A border and its fill, for some arrays and axes. Loads that need none take it too, so as to share its window.
    std::map<std::pair<ir::VarId, std::size_t>, std::pair<ir::Border, ir::ExprId>> borders;
};

/// A subscript that grows by `step` every `period` cells.
struct Drift {
    std::int64_t period = 1;
    std::int64_t step = 0;
    bool operator==(const Drift&) const = default;
};

/// A load or a store of an array.
struct Access {
    ir::VarId array;
    std::vector<ir::ExprId> subscripts;
    std::vector<ir::Border> borders;
    std::vector<ir::ExprId> fills;
    bool written = false;  ///< A store, or a load that sees the stores.
};
Access access_of(const ir::Expr& load);
Access access_of(const ir::Store& store);

/// The way of a window along one axis of an array. A *row* is a position on that axis, with all later axes.
struct Track {
    ir::VarId array;
    bool written = false;
    std::vector<ir::ExprId> prefix;  ///< The subscripts of the earlier axes.
    ir::ExprId base;                 ///< The row from which the first block counts.
    Drift drift;
    ir::Border border = ir::Border::Inside;
    ir::ExprId fill;
    std::int64_t row_size = 1;

    bool operator==(const Track&) const = default;
};

/// Where an access lies: in terms of the cell's place, from the row that the track has reached at the block's start.
struct Spot {
    Track track;
    ir::ExprId row;
    ir::ExprId within;
};

/// Nothing if the access does not move with the cell. It holds for blocks whose length the drift's period divides.
std::optional<Spot> locate(prepare::Program& program, const CellLine& line, const Access& access);

/// Accesses that differ only by constants.
struct Touch {
    ir::ExprId offset;  ///< Of the first, in elements.
    double times = 0;   ///< That one thread makes them all.
    bool loops = false;
};

/// The elements that a block may keep in shared memory: of an array in memory, or of its cells' own array.
struct Window {
    Track track;
    bool is_local = false;
    /// The rows that one period of cells touches.
    std::int64_t first_row = 0;
    std::int64_t rows = 0;
    std::vector<Touch> touches;

    double times() const;
    /// How many elements further it reaches for each cell.
    double stride() const;
    /// Whether each cell keeps to rows of its own.
    bool is_private() const { return track.drift.period == 1 && rows <= track.drift.step; }
    /// Its first row and its elements, for a block of some cells.
    std::int64_t start(std::int64_t cells) const;
    std::int64_t size(std::int64_t cells) const;
};

/// An access with how often one thread makes it.
struct Counted {
    Access access;
    double times = 1;
    bool loops = false;
};

/// A thread keeps up to this many words that it loaded from shared memory, rather than load them again.
constexpr int most_kept_words = 64;

struct CellAccesses {
    std::vector<Counted> accesses;  ///< Equal loads are listed once.
    double kept_words = 0;          ///< The most that are loaded ahead of a loop.
};
CellAccesses accesses_of(prepare::Program& program, const ir::Block& body);

struct Windows {
    std::vector<Window> windows;
    std::vector<Counted> others;  ///< The accesses that lie in none.
};
/// `shared` are the cell's own arrays that get windows too. It adds to the line's borders.
Windows find_windows(prepare::Program& program, CellLine& line, const CellAccesses& cell, const ir::VarSet& shared);

/// An element's position in the window of a cell's own array.
ir::ExprId local_offset(ir::Kernel& kernel, ir::VarId place, ir::VarId array,
                        const std::vector<ir::ExprId>& subscripts);

}  // namespace tegula::plan
