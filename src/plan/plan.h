#pragma once

// What the planner decides, as plain data for `lower` to apply.

#include <map>
#include <memory>

#include "device/device.h"
#include "plan/group.h"
#include "plan/report.h"
#include "plan/schedule.h"

namespace tegula::plan {

using Extents = std::vector<std::int64_t>;
/// Some of a program's steps.
using Covered = std::vector<const prepare::Step*>;

/// How a CPU runs one stage's cells.
struct VectorShape {
    int lanes = 1;    ///< Cells of a row in one vector.
    int rows = 1;     ///< Rows computed together, so that they share loads. A marching tile takes them along axis 0.
    int columns = 1;  ///< Likewise, vectors along a row that lies in strips.
};

/// Where a tile keeps its layers, one after another. All share one box of cells, less the first axis if the tile
/// marches along that.
struct TileLayout {
    struct Place {
        std::int64_t copy_stride = 0;  ///< In elements.
        std::int64_t ring_rows = 0;    ///< One more row follows them, for a Constant border.
    };
    bool marches = false;
    std::int64_t rows_per_round = 1;  ///< By which the front advances.
    std::int64_t rows_per_band = 1;   ///< Beyond two axes: of some planes, before the round's next planes.
    bool aprons = false;
    /// Rows start on a multiple of this many cells of the grid, and have room for whole vectors at both ends.
    std::int64_t alignment = 1;
    Extents padding;  ///< Cells kept before the array's start, on each axis.
    Margins margins;  ///< The widest of any member or input, when a pass has one step.
    /// If not 0, each row lies in strips: lane l of its vectors holds the `strip` cells from l * strip on, so that a
    /// cell's neighbours along the row are whole aligned vectors. `padding` vectors at each end repeat the next
    /// strip's.
    std::int64_t strip = 0;
    Extents strides;
    std::vector<Place> places;
    std::int64_t first_layer = 0;  ///< Its offset in bytes.
    std::int64_t bytes = 0;
};

/// What one kernel is predicted to cost, over one run of its steps.
struct Cost {
    double launches = 0;
    double seconds = 0;
    /// What it would take if nothing else counted.
    double memory_seconds = 0;
    double compute_seconds = 0;
    double latency_seconds = 0;
    double global_bytes = 0;
    double redundancy = 1;
};

struct Filter;
struct Hexagons;
struct Pipeline;
struct RegisterTile;
struct Staging;

/// The choices for one kernel. The depth, the tile and the layout's sizes reach the code as arguments, except that
/// a RegisterTile fixes the depth.
struct KernelPlan {
    /// The steps that it runs, among the Plan's: a stage, a run of steps, or a Loop.
    const prepare::Step* first = nullptr;
    std::size_t step_count = 1;
    Covered covered;  ///< The program's own steps that those stand for, which are the same in every plan.
    /// Null for a plain stage, which works straight from memory.
    std::shared_ptr<const Group> group;

    Tiling tiling = Tiling::None;  ///< Of the group's time loop.
    std::shared_ptr<const Hexagons> hexagons;
    std::shared_ptr<const RegisterTile> register_tile;
    std::shared_ptr<const Pipeline> pipeline;
    std::shared_ptr<const Filter> filter;
    std::shared_ptr<const Staging> staging;  ///< Of a plain stage on a GPU, if it passes through shared memory.

    int depth = 1;
    Extents tile;
    TileLayout layout;
    bool streams_results = false;  ///< They are too large to stay in cache.
    /// If not 0, only this many tasks run, each taking tiles in turn, because each needs memory of its own.
    std::int64_t workers = 0;

    std::vector<VectorShape> vectors;  ///< On a CPU: for the stage, or for each member.
    std::vector<VectorShape> nests;    ///< If a plain stage has vectors within its cells: for each of their Nests.
    int block_x = 1;                   ///< On a GPU: threads.
    int block_y = 1;
    int coarsen = 1;
    GpuMemory memory = GpuMemory::Readonly;
    int registers = 0;  ///< For each thread; an estimate.
    /// If not 0, the compiler must leave registers for this many blocks on a multiprocessor, and may use them all.
    int resident_blocks = 0;
    bool shuffles = false;  ///< The target has them. No choice depends on it.

    Cost cost;
};

struct Plan {
    device::Device device;
    /// The program's steps in the order in which they run, with one stage for each set of merged ones.
    std::shared_ptr<const prepare::Steps> steps;
    /// By first step. Every stage belongs to exactly one.
    std::map<const prepare::Step*, KernelPlan> kernels;
    Report report;
};

/// Chooses the cheapest plan that the model finds within the pins. It runs nothing. `spilled` are kernels of earlier
/// plans for the same program that ran out of registers: their like is avoided if anything else will do. Without
/// `with_rivals`, the report tells only of the chosen plan, which takes a fraction of the time.
Plan make_plan(prepare::Program& program, const device::Device& device, const Schedule& pins,
               const std::vector<KernelPlan>& spilled = {}, bool with_rivals = true);

/// How a CPU's tile is to be laid out. A GPU's has no lanes.
struct LayoutStyle {
    int lanes = 0;
    int strip_multiple = 0;  ///< 0 for plain rows.
    std::int64_t rows_per_round = 1;
    std::int64_t profiles = 0;  ///< Of all members, in strips.
};

/// A CPU's vector loop keeps the loads that its next turn would repeat, if they are no more than this many vectors.
constexpr int most_carried_vectors(int vector_bytes) { return vector_bytes < 64 ? 8 : 16; }

/// How many cells beyond each end of the array a row in strips has room for.
std::int64_t apron_in_strips(const Group& group);

/// The layout of a group's layers for a tile of these extents and depth.
TileLayout lay_out(const Group& group, const Extents& tile, std::int64_t depth, LayoutStyle style = {});

}  // namespace tegula::plan
