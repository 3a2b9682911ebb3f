#pragma once

#include "lower/kernel_writer.h"
#include "plan/register_tile.h"

namespace tegula::lower {

/// Where the cells of one thread of a register tile lie. Positions have 32 bits wherever the grid allows.
/// A cell is named by its offsets from the thread's first; on the marching axis, from the front.
class Frame {
public:
    Frame(KernelWriter& out, const plan::Flow& flow);

    KernelWriter& out;
    const plan::Group& group;
    const plan::RegisterTile& tile;
    const plan::Flow& flow;
    const bool marches;
    ir::ExprId tasks;
    Box box;  ///< The cells that the block owns.

    void move_front(ir::ExprId front) { first_[0] = front; }

    ir::ExprId constant(std::int64_t value) { return out.constant(Scalar::integer(type_, value)); }
    ir::ExprId plus(ir::ExprId position, std::int64_t more) { return out.add(position, constant(more)); }
    /// An index as a position. One too large for that is beyond the grid either way.
    ir::ExprId narrow(ir::ExprId index);
    ir::ExprId widen(ir::ExprId position) { return out.convert(Type::I64, position); }

    /// On a periodic axis a tile runs past the array's ends, so the two may be whole periods apart.
    ir::ExprId in_tile(std::size_t axis, std::int64_t offset) { return plus(first_[axis], offset); }
    ir::ExprId on_grid(std::size_t axis, std::int64_t offset);
    /// The subscripts of a field's element at a cell. A cell that the block owns is never in another period.
    Cell subscripts(const plan::Field& field, const plan::Extents& cell, bool owned = false);

    Box region(const plan::Margins& margins);
    /// The part of a box that arrays of these extents have, counting every period of a periodic axis.
    Box clip(Box cells, const Cell& extents);
    /// The marching axis is tested last, so that the rest of the test is the same in every round.
    ir::ExprId holds(const Box& cells, const plan::Extents& cell);
    /// Whether the code may rely on an extent being a multiple of the divisor.
    bool divides(std::int64_t divisor, ir::ExprId extent);

private:
    ir::ExprId period(std::size_t axis) { return narrow(group.layers.front().extents[axis]); }
    void place_axis(std::size_t axis, Extent cut, ir::ExprId cut_end, ir::ExprId grid_end);

    Type type_;
    Cell first_;
    std::map<std::pair<std::size_t, std::int64_t>, ir::ExprId> wrapped_;
};

}  // namespace tegula::lower
