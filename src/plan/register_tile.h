#pragma once

// A tile that keeps its layers in registers. A block marches along the first axis, one row or plane a round, and each
// thread holds a patch of cells of every layer at every time step, for as many rounds as some reader needs them.
// A row of one axis does not march: it is loaded, stepped and stored in a single round.

#include "plan/plan.h"

namespace tegula::plan {

/// Where a border sends a read, when its cell is at one position near an end of the axis.
struct Detour {
    bool from_end = false;  ///< The position is counted from the array's extent, rather than from 0.
    std::int64_t position = 0;
    std::int64_t offset = 0;  ///< In place of the read's own.
};
std::vector<Detour> detours_of(prepare::Intervals& intervals, const Group& group, const Read& read, std::size_t axis);

/// Whether a read needs a test to find its fill, because the layer does not hold that beyond the array's ends.
bool tests_for_fill(const Group& group, const Read& read, std::size_t axis);

/// Whether a span is a few cells, such as a boundary row, that most tiles do not meet.
bool is_narrow(const ir::Kernel& kernel, const Member::Span& span);

/// What a member needs of a register tile, whatever its depth.
struct Footprint {
    /// For each layer and age, every offset at which a cell may read it.
    std::map<std::pair<int, int>, std::set<Extents>> offsets;
    /// It must run only for cells that the tile needs: it checks, loops, or loads from memory by its position.
    bool guarded = false;
    bool checks = false;
    bool narrow = false;
    double selections = 0;  ///< For each cell, where a block meets a border or a rim.
};
std::vector<Footprint> footprints_of(prepare::Program& program, const Group& group);

/// The values that pass through the registers in a pass of some depth.
struct Flow {
    /// One use of a ring: of the row that it got `age` rounds ago, at an offset on the other axes.
    struct Tap {
        std::int64_t age = 0;
        Extents offsets;

        bool operator==(const Tap&) const = default;
        bool operator<(const Tap& other) const { return std::tie(age, offsets) < std::tie(other.age, other.offsets); }
    };
    /// A layer's latest rows, at one time step. An input's step is negative.
    struct Ring {
        int layer = 0;
        int step = 0;
        const Layer::Input* input = nullptr;  ///< Null if a turn computes it.
        std::int64_t lead = 0;                ///< Its newest row, from the front.
        std::vector<Tap> taps;
    };
    /// One member at one step. What it takes from another thread is at least a round old, so a round has one barrier.
    struct Turn {
        int member = 0;
        int step = 0;
        std::int64_t lead = 0;
    };

    int depth = 1;
    bool ends_early = false;  ///< The outputs may be taken after any step, not only the last.
    std::vector<Ring> rings;
    std::vector<Turn> turns;  ///< In order. Those that nothing needs are left out.
    std::map<std::pair<int, int>, int> ring_at;

    /// The ring that serves a source at a step, if there is one.
    std::optional<int> find(const Group& group, Source source, int step) const;
};
Flow flow_of(const Group& group, const std::vector<Footprint>& footprints, int depth, bool ends_early);

/// How far past the tile a ring or a turn must be right.
Margins margins_of(const Group& group, const Flow& flow, const Flow::Ring& ring);
Margins margins_of(const Group& group, const Flow& flow, const Flow::Turn& turn);

/// The rows, counted from the front, of the results and checks that come last; and how far before its first row a
/// tile's front must start.
std::int64_t least_lead(const Group& group, const std::vector<Footprint>& footprints, const Flow& flow);
std::int64_t run_up(const Group& group, const Flow& flow);

/// One cell of a ring, over the rounds in which a thread holds it.
struct Column {
    Extents cell;  ///< From the thread's first.
    /// The threads from this one to its owner, on each axis, and its place in the owner's patch.
    Extents distance;
    Extents owners_cell;
    std::int64_t first_age = 0;  ///< At which it is computed, loaded or fetched from its owner.
    std::int64_t last_age = 0;

    bool is_own() const { return cell == owners_cell; }
    /// Its owner is in the same row of threads.
    bool is_sideways() const;
};
/// A loaded ring's taps are all `delay` rounds later than they say.
std::vector<Column> columns_of(const std::vector<Flow::Tap>& taps, const Extents& patch, std::int64_t delay);

/// Calls `visit` with each cell of a box that starts at zero, in row-major order.
void each_cell(const Extents& extents, const std::function<void(const Extents&)>& visit);

struct RegisterTile {
    std::shared_ptr<const std::vector<Footprint>> footprints;
    std::shared_ptr<const Flow> flow;
    std::shared_ptr<const Flow> rest;  ///< For a last, shorter pass. Null if there can be none.

    /// On each axis, the block's threads and each one's cells. Both are 1 on the axis that it marches along.
    Extents threads;
    Extents patch;
    /// The block's cells start `margins.before` ahead of its tile.
    Margins margins;
    /// The first and last tiles of an axis own this much more, since they need no ghost zone beyond the array.
    Margins spare;
    std::int64_t alignment = 1;  ///< Each thread's first column is a multiple of this.
    std::int64_t prefetch = 0;   ///< Rounds between the load of a row and its first use.
    int unroll = 1;              ///< Rounds in one turn of the loop, so that rings turn without moving registers.

    /// Whether some threads' sideways neighbours are in another warp.
    bool spans_warps(int warp_size) const { return warp_size % threads.back() != 0; }
    /// The most threads between a cell's owner and its reader, as blocks number them.
    std::int64_t farthest_thread(const Group& group) const;
};

/// The cells of a field that one access to memory can move in this call: a power of two, up to `alignment` and 16
/// bytes.
std::int64_t access_width(prepare::Program& program, const Field& field, std::int64_t alignment);

}  // namespace tegula::plan
