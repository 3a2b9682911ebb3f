#pragma once

// A group is a run of stages, perhaps with the time loop around them, that one tile computes from start to end.
// Its stages share a grid, and each reads the others' results only at fixed offsets from its own cell.

#include <map>
#include <optional>
#include <span>
#include <tuple>

#include "prepare/program.h"

namespace tegula::plan {

/// A number of cells before and after a tile, on one axis.
struct Margin {
    std::int64_t before = 0;
    std::int64_t after = 0;
};
using Margins = std::vector<Margin>;

/// One component of an array, such as the red of a picture: one number for each cell of the grid.
struct Field {
    ir::VarId array;
    /// A constant subscript for each axis of the array, or `on_grid`.
    std::vector<std::int64_t> subscripts;
    static constexpr std::int64_t on_grid = -1;

    bool operator==(const Field&) const = default;
    bool operator<(const Field& other) const {
        return std::tie(array, subscripts) < std::tie(other.array, other.subscripts);
    }
};

/// Where a tile finds a field: in a layer, as that was computed `age` time steps ago.
struct Source {
    static constexpr int zeros = -1;
    int layer = zeros;
    int age = 0;
};

/// A field's values as a tile holds them, in cache or shared memory: one result of one member, or one input.
struct Layer {
    /// A field that is brought in from memory, as the layer's value `age` steps before the first.
    struct Input {
        Field field;
        int age = 0;
        Margins margins;  ///< When a pass has one step.
    };

    Type type = Type::F32;
    std::vector<ir::ExprId> extents;
    std::optional<int> member;  ///< That computes it. A layer that none does is read-only.
    std::vector<Input> inputs;
    /// The layer whose storage it takes over, if its member only patches that one as it was `host_age` steps ago.
    std::optional<int> host;
    int host_age = 0;
    /// How many time steps' values are held at once.
    int copies = 1;
    int oldest_input = 0;  ///< The greatest age of an input that its storage receives.

    /// A marching tile keeps the rows from `oldest_row` to `lead` past its front, when a pass has one step.
    std::int64_t lead = 0;
    std::int64_t oldest_row = 0;

    /// On each axis, the border whose values are stored beyond the array's ends so that reads need no test; Inside for
    /// none. `fill` is the value of a Constant one.
    std::vector<ir::Border> apron;
    ir::ExprId fill;
};

/// One load of a field at a fixed offset from the cell: its footprint.
struct Read {
    Source source;
    std::vector<std::int64_t> offsets;
    std::vector<ir::ExprId> extents;
    std::vector<ir::Border> borders;
    std::vector<ir::ExprId> fills;  ///< On each axis with a Constant border.
    bool fills_vary = false;        ///< Loads of this one place have differing fills.
    Margins reach;                  ///< How far from the cell it can land, once the border has had its say.
};

/// What tells a load's footprint from others'.
using LoadKey = std::tuple<ir::VarId, std::vector<ir::ExprId>, std::vector<ir::Border>>;
LoadKey key_of(const ir::Expr& load);

/// The scattered cells at which a member works. They are numbered from 0, and may coincide.
struct Points {
    ir::VarId number;
    ir::ExprId count;  ///< Of scalar inputs alone.
    ir::ExprId guard;  ///< Whether the member runs at a time step.
    ir::Block locate;  ///< After it, `cell` is where the point `number` lies, which is always inside the arrays.
    std::vector<ir::ExprId> cell;
    bool moves = false;  ///< The cells depend on the time step.
    ir::VarId taps;      ///< Of a Tap: stands for the value at each point.
};

/// A stage of a group.
struct Member {
    enum class Kind : std::uint8_t {
        Box,       ///< Computes its results in a box of cells.
        Snapshot,  ///< Has no results: each cell of a box stores to records in memory, in the one tile that owns it.
        /// Changes the old values at its points, in every tile that holds them. Its body stores to no variable, at the
        /// number of a result.
        Injection,
        Tap,  ///< Has no results: the tile that owns a point stores one field's value there, for a Replay.
    };
    /// The cells that it computes on one axis of the grid. With no `var` it is one slice, at `begin`.
    struct Span {
        ir::VarId var;
        ir::ExprId begin;
        ir::ExprId end;
        bool whole = false;  ///< It is the whole extent of every result.
    };
    struct Result {
        int layer = 0;
        ir::ExprId value;           ///< None in an Injection.
        std::optional<Source> old;  ///< What the cells outside the spans keep, if there are any.
    };

    std::string name;
    Kind kind = Kind::Box;
    std::vector<Span> spans;  ///< With points they are whole, and their variables are a point's cell.
    Points points;
    ir::Block body;  ///< What a cell does before it has its results.
    std::vector<Result> results;
    /// The loads that layers serve. Any others go to memory, and are of arrays that the group does not change.
    std::map<LoadKey, Read> reads;

    /// It sets a few cells, such as a boundary row, in the storage of the old values, so the rest are not carried over.
    bool patches = false;
    /// How far past the tile it computes in a pass's last step: its ghost zone.
    Margins margins;
    /// How many rows ahead of a marching tile's front it works in that step.
    std::int64_t lead = 0;

    bool has_points() const { return kind == Kind::Injection || kind == Kind::Tap; }
};

/// The part of a stage that feeds no field, such as a receiver's sums or a source's checks. It runs after a pass, for
/// each of its time steps in order, and reads Taps in place of fields. Its cells share no element of a record.
struct Replay {
    std::string name;
    ir::ExprId guard;
    std::vector<ir::Range> ranges;
    ir::Block body;
};

struct Group {
    struct Output {
        Field field;
        Source source;  ///< After the last step.
    };

    const prepare::Loop* loop = nullptr;  ///< The time loop, if any.
    std::vector<Member> members;
    std::vector<Layer> layers;
    std::vector<Output> outputs;
    std::vector<Replay> replays;

    /// The extents that tiles must cover in this call.
    std::vector<std::int64_t> grid;
    /// The greatest extents of any layer: a read-only one may be longer than the grid.
    std::vector<std::int64_t> longest;
    /// The grid in any call that the code serves, and how much it can then exceed `grid`. Every layer's extents keep
    /// their distance from it.
    std::vector<ir::ExprId> sizes;
    std::vector<std::int64_t> headroom;
    /// Axes with a wrapped border. A tile runs past their ends, into the next period.
    std::vector<bool> periodic;
    /// How much each margin, and each lead, grows with every earlier time step.
    Margins growth;
    std::int64_t lead_growth = 0;
    /// How many cells of apron any read needs on each axis.
    std::vector<std::int64_t> apron_width;

    std::size_t rank() const { return grid.size(); }
    /// The layer that owns a layer's storage.
    int owner(int layer) const { return layers[layer].host.value_or(layer); }
    /// Whether every member is a Box, and there are no Replays.
    bool only_boxes() const;
};

/// Why some steps cannot be tiled together, in words for `explain`.
struct Obstacle {
    std::string reason;
};
using Grouping = std::variant<Group, Obstacle>;

/// Groups consecutive steps. Read-only arrays that are read near each cell get layers too.
Grouping group_steps(prepare::Program& program, std::span<const prepare::Step> steps);

/// Groups the body of a Loop step, with the loop as time.
Grouping group_loop(prepare::Program& program, const prepare::Step& loop);

/// Whether a layer's apron holds what a read finds beyond the ends of an axis.
bool apron_serves(const Group& group, const Read& read, std::size_t axis);

/// Whether a range, or a member's span of the last axis, leaves out only a few cells at the ends of its array.
bool is_thin_rim(const ir::Kernel& kernel, ir::ExprId begin, ir::ExprId end, ir::ExprId extent);
bool has_thin_rim(const ir::Kernel& kernel, const Group& group, const Member& member);

/// A member's only read of a layer, if it has just one and that is of its own cell.
const Read* plain_read(const Member& member);

/// Whether points are worth sorting by place before the time loop: they stay put, and may be many.
bool is_binned(const ir::Kernel& kernel, const Points& points);

/// The variables outside a Snapshot's or a Replay's body that it stores to.
ir::VarSet records_of(const ir::Block& body);

/// The values of some ranges' variables in the cell with a number, in row-major order.
std::map<ir::VarId, ir::ExprId> indices_at(ir::Kernel& kernel, const std::vector<ir::Range>& ranges, ir::ExprId number);

/// A member's statements followed by one that uses each result, for analyses that walk a Block.
ir::Block whole_body(const Member& member);

/// A field's extents on the grid, and its subscripts at a cell.
std::vector<ir::ExprId> extents_of(const ir::Kernel& kernel, const Field& field);
std::vector<ir::ExprId> subscripts_of(ir::Kernel& kernel, const Field& field, const std::vector<ir::ExprId>& cell);

}  // namespace tegula::plan
