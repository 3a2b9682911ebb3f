#pragma once

// Stages along one axis whose cells take weighted sums over sliding windows: FIR filters, decimators and resamplers.
//
// A CPU works out such sums for a whole tile first, many at a time in registers, from rows into which it has dealt the
// samples so that each load is of consecutive ones. What is left of the cell then reads them. Stages that feed one
// another may share the tile, each computing just what the next needs.

#include <span>

#include "plan/model.h"

namespace tegula::plan {

/// Vectors of sums that are worked out together, and the most taps that share their loads. See emit/prelude/filter.h.
constexpr int filter_block = 10;
constexpr int filter_sharing = 4;
/// Samples are dealt into more rows than this one at a time.
constexpr int most_shuffled_rows = 32;

/// A member's cells are taken in turns of `period`, after which its subscripts have moved on by whole entries.
/// Turn m reads entries from stride * m + first to stride * m + last of some array.
struct Reach {
    std::int64_t stride = 1;
    std::int64_t first = 0;
    std::int64_t last = 0;
};

/// An array that sums slide over. Its entries have `width` components, and each is a sample.
struct Signal {
    ir::VarId array;
    Type type = Type::F32;  ///< That samples are converted to.
    ir::Border border = ir::Border::Nearest;
    ir::ExprId fill;
    std::int64_t width = 1;
    Reach reach;

    /// Samples in one turn, which is also the number of rows.
    std::int64_t rows() const { return reach.stride * width; }
    /// How many more positions each row has than there are turns.
    std::int64_t overhang() const { return (reach.last - reach.first) / reach.stride; }
};

/// Taps that lie `gap` samples apart. The expressions are for turn 0, and may use the phase and the sum's counters.
struct TapRun {
    std::size_t signal = 0;
    ir::ExprId start;  ///< The first tap's sample.
    std::int64_t gap = 1;
    /// Either one weight for each tap, or one for all that uses the counter of `loop`.
    std::vector<ir::ExprId> weights;
    std::optional<ir::Range> loop;
    bool backwards = false;  ///< The loop starts at the last tap.
    std::int64_t most_taps = 0;
};

struct WindowSum {
    ir::VarId result;              ///< An array of [variant, cell].
    std::vector<ir::Range> loops;  ///< Around it in the cell. Each of their turns is a variant.
    std::int64_t variants = 1;
    ir::ExprId variant;
    std::vector<TapRun> runs;
};

struct FilterMember {
    prepare::Stage rest;  ///< The stage, with loads in place of its sums.
    Work work;            ///< Of that.
    std::int64_t period = 1;
    ir::VarId phase;  ///< The cell's place in its turn.
    std::vector<Signal> signals;
    std::vector<WindowSum> sums;

    /// Of all but the last: the later member that reads its result, and how.
    std::size_t consumer = 0;
    Reach needed;
};

struct Filter {
    std::vector<FilterMember> members;
    std::vector<ir::Declare> declares;  ///< The steps that come before its kernel, and after it.
    std::vector<ir::Copy> copies;
    std::int64_t cells = 0;  ///< Of the last member.
    bool reduces = false;
    double read_bytes = 0;
    double written_bytes = 0;
};

/// Null unless the steps are stages along one axis, some with sums, in which all but the last feed just one other.
std::shared_ptr<const Filter> find_filter(prepare::Program& program, std::span<const prepare::Step> steps);

/// Where a tile keeps what each member needs. Offsets are in bytes, and pitches in elements.
struct FilterLayout {
    struct Member {
        std::int64_t cells = 0;  ///< The most that it computes.
        std::int64_t turns = 0;
        std::int64_t result = 0;
        std::vector<std::int64_t> rows;  ///< Of each signal.
        std::vector<std::int64_t> row_pitches;
        std::vector<std::int64_t> sums;
        std::int64_t sum_pitch = 0;
        std::int64_t weights = 0;
        std::int64_t phases = 0;  ///< One sum's rows for each phase, before they are put in order.
        std::int64_t phase_pitch = 0;
    };
    std::vector<Member> members;
    std::int64_t bytes = 0;
};

FilterLayout lay_out(const ir::Kernel& kernel, const Filter& filter, std::int64_t tile, int vector_bytes);

void filter_plans(const ir::Kernel& kernel, const std::shared_ptr<const Filter>& filter, const device::Cpu& cpu,
                  const Schedule& pins, const Model::Offer& offer);

}  // namespace tegula::plan
