#pragma once

// A link is a stage that can be part of a pipeline: each of its cells sets one whole cell of some arrays.

#include <array>
#include <optional>

#include "plan/work.h"

namespace tegula::plan {

/// Pipelines are of pictures and volumes.
constexpr std::size_t most_pipeline_axes = 3;
template <class T>
using OnAxes = std::array<T, most_pipeline_axes>;

/// On one axis, the cell `i` reads from `(scale * i + least) // divisor` to `(scale * i + most) // divisor`.
struct AxisReach {
    std::int64_t scale = 1;
    std::int64_t divisor = 1;
    std::int64_t least = 0;
    std::int64_t most = 0;

    std::int64_t first(std::int64_t cell) const { return rounded_down(scale * cell + least); }
    /// One past the last that the cells before `end` read.
    std::int64_t end(std::int64_t end) const { return rounded_down(scale * (end - 1) + most) + 1; }
    std::int64_t rounded_down(std::int64_t value) const { return value / divisor - (value % divisor < 0 ? 1 : 0); }
};

struct Link {
    /// All its loads of one array.
    struct Use {
        ir::VarId array;
        /// The array's axis that follows each of the stage's ranges. Empty unless all loads have one such form.
        std::vector<std::size_t> axes;
        OnAxes<AxisReach> reach;  ///< Once the borders have had their say.
        /// The distinct cells that it reads, as offsets in a AxisReach's numerator. Empty unless all are constants.
        std::vector<OnAxes<std::int64_t>> places;
        int loads = 0;
        std::int64_t edge_cells = 0;  ///< Of a row, that meet a border.
        bool wraps = false;
    };

    prepare::Stage stage;
    OnAxes<std::int64_t> extents{1, 1, 1};
    /// For code that serves other calls: the extents that may then differ. `longest` are the most that they can be.
    OnAxes<ir::ExprId> sizes{};
    OnAxes<std::int64_t> longest{1, 1, 1};
    double cells = 1;
    std::vector<Use> uses;
    /// The body as its stores alone, if it can be written so. Only then can the stage be inlined.
    std::vector<ir::Store> formula;
    /// If above 1, the last axis of its arrays holds this many channels, and each does the same as the first. A row is
    /// then one flat run of elements.
    std::int64_t channels = 1;
    Work work;            ///< For one channel, as if no load resampled.
    bool checks = false;  ///< It can fail, so every cell must run.

    std::size_t rank() const { return stage.ranges.size(); }
};

std::optional<Link> link_of(prepare::Program& program, const prepare::Stage& stage);

/// A link that copies one of the arrays that another writes.
Link copying_link(prepare::Program& program, const Link& link, const prepare::Write& write);

/// The elements in one cell of an array that has the grid on `axes`; with `interleaved`, only those that lie between
/// two cells of a row.
std::int64_t components_of(const ir::Kernel& kernel, ir::VarId array, const std::vector<std::size_t>& axes,
                           bool interleaved = false);

}  // namespace tegula::plan
