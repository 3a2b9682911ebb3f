#pragma once

// How each statement of a call uses the axes that can be cut. It holds for any number of ranks.
//
// A dimension is a set of array axes and stage indices that are cut together. A level is a part of a dimension whose
// members lie at small fixed offsets from each other, as the arrays of one scale of a pyramid do. They are cut at the
// same cells, and a rank holds the same window of each.

#include <memory>
#include <optional>

#include "ranks/images.h"
#include "ranks/normalise.h"

namespace tegula::ranks {

/// A load from, or a store to, an array that is declared outside the stage.
struct Access {
    ir::VarId array;
    ir::ExprId load;  ///< None in a store.
    std::vector<ir::ExprId> subscripts;
    /// The same with Lets written out, as far as that keeps their values.
    std::vector<ir::ExprId> closed;
    std::vector<ir::Border> borders;
};

/// Where an Access lies along one dimension.
struct Footprint {
    enum class Kind : std::uint8_t {
        Offset,   ///< At `cells` from the stage's anchor.
        Follows,  ///< At some other function of the stage's index.
        Fixed,    ///< Somewhere in `cells`, whatever the anchor.
    };
    std::size_t access = 0;
    std::size_t axis = 0;
    Kind kind = Kind::Fixed;
    Span cells;
    /// An Offset from an index of the array's own level, so that the subscript is the same within a window.
    bool is_near = false;
};

/// How a stage is shared out along one dimension.
struct Placement {
    /// What says where a cell lies: one of the stage's indices, or a listed position, such as a receiver's. A stage
    /// with none runs whole on each rank that needs anything of it.
    ir::ExprId anchor;
    std::optional<std::size_t> range;  ///< If the anchor is an index.
    std::size_t level = 0;
    Span cells;  ///< The values that the anchor can have.
    /// A listed position belongs to the rank where this border lands it, on an axis of `period` cells.
    ir::Border fold = ir::Border::Inside;
    std::int64_t period = 0;

    std::vector<Footprint> footprints;
    /// What it writes that is not cut along this dimension, if it has an anchor. Each rank gathers its own cells'
    /// share.
    std::map<ir::VarId, ir::Update> totals;
    /// It makes a check, or writes something that is not cut along this dimension, so no cell may be left out.
    bool is_essential = false;
};

/// An Each outside cells, or any other statement there that holds no Each, Copy or Break.
struct Stage {
    const ir::Stmt* stmt = nullptr;
    Place place;
    std::vector<ir::Range> ranges;
    std::vector<Access> accesses;
    ir::VarSet locals;
    ir::VarSet reads;   ///< Of what is declared outside it.
    ir::VarSet writes;  ///< Likewise, with the variable of a Let.
    ir::VarSet copied;  ///< The outer arrays that a cell copies whole.
    bool checks = false;
    /// It has a loop that might not end on stale values.
    bool is_wary = false;
    bool is_in_loop = false;
    double cells = 1;  ///< Over all the turns of the loops around it.
    std::vector<Placement> along;
};

struct Dimension {
    struct Member {
        std::size_t axis = 0;
        std::size_t level = 0;
        std::int64_t extent = 0;
    };
    std::string name;
    std::vector<Span> levels;  ///< The cells of each that are shared out evenly.
    std::map<ir::VarId, Member> arrays;
};

struct Survey : Normalised {
    /// Finds the stages, and no dimensions.
    explicit Survey(Normalised normalised);
    Survey(const Survey&) = delete;
    Survey& operator=(const Survey&) = delete;

    const ir::Kernel& kernel() const { return call.kernel; }
    /// Null for a Declare, a Copy, a Break, and a For or an If that is no stage.
    const Stage* stage_at(const ir::Stmt& stmt) const;
    bool is_cut(ir::VarId array) const;

    /// Only for use while the survey is made.
    prepare::Intervals intervals{call};
    Images images{call};
    std::vector<Stage> stages;
    std::map<const ir::Stmt*, std::size_t> stage_numbers;
    /// The turns that each For outside stages is expected to take.
    std::map<const ir::For*, std::int64_t> turns;
    std::map<const ir::For*, prepare::Interval> counters;  ///< And the bounds of its counter.
    std::vector<Dimension> dimensions;
};

/// Throws an Error that names a statement, if no dimension can be cut.
std::shared_ptr<const Survey> survey_of(const ir::Call& call);

}  // namespace tegula::ranks
