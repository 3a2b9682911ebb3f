#pragma once

// What every tiling needs to run Injections, Taps and Replays, and to let Snapshots reach their records.

#include "lower/kernel_writer.h"

namespace tegula::lower {

/// A cell of a tile. On a periodic axis a tile runs past the array's ends, so its place `in_tile` may be whole periods
/// from its place `on_grid`.
struct Position {
    Cell in_tile;
    Cell on_grid;
};

/// How a tiling addresses its layers at the time step at hand.
struct LayerAccess {
    std::function<ir::ExprId(const plan::Read& read, const ir::Expr& load, const Position&)> read;
    std::function<ir::Store(int layer, const Position&, ir::ExprId value)> store;
};

/// The points of one group. Those that stay put are sorted into bins of the grid once, before the time loop, so that
/// a tile looks only at those near it.
class Points {
public:
    /// Gives the group's kernel its buffers. Taps keep the values of `steps_held` time steps until they are replayed.
    Points(KernelWriter& out, std::int64_t steps_held);

    /// Runs those of an Injection's or a Tap's points that lie in a box, when the loop's counter is `time`. Points that
    /// share a cell run in the same order in every tile. On a GPU all threads must come here, and then to a barrier.
    void run(const plan::Member& member, const Box& cells, ir::ExprId time, const LayerAccess& layers);

    /// The host's steps before the time loop, and after it.
    HostSteps before(Lowered& lowered);
    HostSteps after() const;
    /// Runs the Replays of `count` time steps, whose Taps have all run. The loop's first step is number 0.
    HostSteps replay(ir::ExprId first, ir::ExprId count, Lowered& lowered);

private:
    /// A member's points by bin. Bins are boxes of 2^shift cells on the first two axes, in row-major order.
    struct Bins {
        std::vector<int> shifts;
        Cell counts;  ///< For the host, as is their product.
        ir::ExprId total;
        ir::VarId places;  ///< For each point: its cell, and then its bin.
        ir::VarId order;   ///< Where each bin's points start, and the last one's end; then the points' numbers.
        /// As the group's kernel has them.
        Cell shift_settings;
        ir::ExprId across;
        ir::ExprId numbers_start;
    };
    using Visit = std::function<void(ir::ExprId number, const Cell& cell)>;

    Bins choose_bins(const plan::Member& member);
    Launch locate_all(const plan::Member& member, const Bins& bins, Lowered& lowered);
    Launch sort(const plan::Member& member, const Bins& bins, Lowered& lowered);

    /// Visits at least the points in a box of the grid.
    void candidates(const plan::Member& member, const Box& cells, ir::ExprId time, const Visit& visit);
    /// On a GPU the threads share out a Tap's points, and each looks at all of an Injection's.
    void each_number(const plan::Member& member, Extent numbers, const std::function<void(ir::ExprId)>& body);
    void run_period(const plan::Member& member, const Box& cells, const Cell& shifts, ir::ExprId time,
                    const LayerAccess& layers);
    void run_point(const plan::Member& member, ir::ExprId number, const Position& position, ir::ExprId time,
                   const LayerAccess& layers);

    KernelWriter& out_;
    const plan::Group& group_;
    std::int64_t steps_held_;
    ir::ExprId held_;
    std::map<const plan::Member*, Bins> bins_;
    /// For each Tap's `taps`, the array that holds them for several steps, a row for each.
    std::map<ir::VarId, ir::VarId> rings_;
};

}  // namespace tegula::lower
