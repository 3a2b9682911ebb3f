#pragma once

// What a kernel does, counted from the IR and the call's sizes. The models divide these counts by a device's rates.

#include <algorithm>

#include "plan/nests.h"
#include "plan/plan.h"
#include "plan/work.h"

namespace tegula::plan {

/// One array that a kernel reads straight from memory.
struct Stream {
    double bytes = 0;  ///< That the kernel touches, each once.
    /// How many rows or planes of it the cells of one row or plane read, on each axis of the stage.
    Extents window;
};

struct StageCounts {
    const prepare::Stage* stage = nullptr;
    Extents grid;
    double cells = 1;
    Work work;
    CellNests within;
    std::vector<Stream> reads;
    double bytes_written = 0;
    double bytes_in_place = 0;  ///< Those of them that go where the stage has just read.
    double bytes_copied = 0;    ///< Before the stage, read and written, to keep old values apart from new.
    bool reduces = false;
    /// Its cells may collide, in a way that the device can only settle by taking them one at a time.
    bool accumulates = false;
    bool scatters_blocks = false;
    double copy_bytes = 0;       ///< Of one task's private copies, if it could have them.
    double workspace_bytes = 0;  ///< Per thread, for a cell's arrays whose size is large or not constant.
};

StageCounts count_stage(prepare::Program& program, const prepare::Stage& stage);

struct GroupCounts {
    struct MemberCounts {
        Work work;
        Work strip_work;              ///< The same if rows lie in strips.
        double share = 1;             ///< Of the grid's cells that it computes.
        double kept_bytes = 0;        ///< Per cell of the grid, carried over from old values.
        double layer_bytes = 0;       ///< Per cell, of the distinct layers that it reads and writes.
        double direct_bytes = 0;      ///< Per cell, read from memory.
        double per_step_bytes = 0;    ///< Those of them that are new at each time step.
        double window_bytes = 0;      ///< Per cell, with each layer counted once for each row or plane read.
        double points = 0;            ///< Of an Injection or a Tap, in a mean time step. Its `share` is 0.
        double point_operations = 0;  ///< For each of them.
        bool binned = false;          ///< If not, every tile looks at every point.

        /// The points that a box with some share of the grid's cells looks at, in `parts` that it takes one by one.
        double points_seen(double share_of_grid, double parts) const {
            return points * (binned ? std::min(parts, 2 * share_of_grid) : parts);
        }
    };
    std::shared_ptr<const Group> group;
    std::vector<MemberCounts> members;
    double cells = 1;
    std::int64_t most_steps = 1;  ///< Of its time loop, in any call that the code serves.
    double input_bytes = 0;       ///< Per cell.
    double output_bytes = 0;
    double record_bytes = 0;       ///< That Snapshots and Replays store in a mean time step.
    double replay_operations = 0;  ///< Likewise, of all the Replays' cells.
    bool suits_strips = true;      ///< Its rows could lie in strips.
    std::int64_t profiles = 0;     ///< That they would need.
};

/// Nothing if a member needs a workspace, which tiles do not have.
std::optional<GroupCounts> count_group(prepare::Program& program, Group group);

/// A cell's own arrays stay in registers or on its stack while they total no more than this.
constexpr std::int64_t private_bytes = 8192;

/// The arrays declared in the block that do not fit there.
ir::VarSet workspace_arrays(const ir::Kernel& kernel, const ir::Block& body);

/// A stage that cannot work in place may itself carry over the cells that it does not compute, sparing a copy. Then it
/// covers these extents, rather than its ranges. Empty if it does not.
std::vector<ir::ExprId> rim_extents(const ir::Kernel& kernel, const prepare::Stage& stage);

/// The mean extent of a tile widened by a margin, which the ends of an axis cut off unless it is periodic.
double widened(const Group& group, std::size_t axis, std::int64_t tile, const Margins& margins, double earlier_steps);

/// The size of an array in this call.
double bytes_of(prepare::Program& program, ir::VarId var);

}  // namespace tegula::plan
