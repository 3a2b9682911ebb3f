#pragma once

// A call as the pieces that a rank runs with no messages, and the control around them. It is the same on all ranks.

#include <variant>

#include "ranks/needs.h"
#include "ranks/resumption.h"
#include "ranks/split.h"

namespace tegula::ranks {

/// A variable of which, for a while, each rank holds a share.
struct Total {
    ir::VarId var;
    ir::Update update = ir::Update::Add;
    std::vector<std::size_t> dimensions;  ///< Along which the shares differ.

    bool operator==(const Total&) const = default;
};

struct Piece {
    struct Item {
        /// Before the statement, all but the first rank along their dimensions clear these.
        std::vector<Total> opened;
        const ir::Stmt* stmt = nullptr;  ///< Null if that is a loop or a branch that is no part of the piece.
    };
    std::vector<Item> items;
    /// In place of items: up to `turns` turns of this loop.
    const ir::For* loop = nullptr;
    std::int64_t turns = 0;
    std::int64_t steps_per_turn = 1;  ///< Or 0, if halos do not grow with the turns.

    ir::VarSet writes;
    ir::VarSet live_before;
    ir::VarSet live_after;
    /// The arrays that need no exchange before its first run, since they are still a parameter or zeros.
    ir::VarSet starts_whole;

    /// Whether it only declares and copies, which moves no data.
    bool renames() const;
};

struct Step;
using Steps = std::vector<Step>;

struct Step {
    /// Fills the piece's halos and runs it; for a loop, again and again.
    struct Run {
        std::size_t piece = 0;
    };
    struct Join {
        std::vector<Total> totals;
    };
    struct Loop {
        const ir::For* loop = nullptr;
        Steps body;
    };
    struct Branch {
        ir::ExprId condition;
        Steps then;
        Steps otherwise;
    };
    std::variant<Run, Join, Loop, Branch, ir::Break> node;
    ir::VarSet live_after;
    /// Of a loop in no other: the totals that stay open throughout.
    std::vector<Total> open;
};

struct Division {
    Division(std::shared_ptr<const Survey> survey, const Choice& choice,
             const std::optional<Resumption>& resumption = {});

    /// The part of each dimension that a rank has.
    std::vector<std::int64_t> parts_of(std::int64_t rank) const;
    std::int64_t rank_of(const std::vector<std::int64_t>& parts) const;
    Share share(std::size_t dimension, std::int64_t part) const;

    /// Whether any dimension of the variable has several parts.
    bool is_cut(ir::VarId var) const;
    std::vector<Total> totals_of(const Stage& stage) const;
    /// What must be right when the piece starts, for `after` to be right when it ends.
    static Needs needs_of(const Piece& piece, Demand& demand, Needs after);
    /// Whether all ranks are sure to find the same value, since it rests on no data.
    bool is_agreed(ir::ExprId expr) const;

    std::shared_ptr<const Survey> survey;
    std::vector<std::int64_t> grid;
    std::vector<std::size_t> cut;  ///< The dimensions with several parts.
    std::vector<Piece> pieces;
    Steps steps;
    /// In a resumed call, the first steps only work out again what is `kept`. The state is `restored` after them.
    std::size_t earlier_steps = 0;
    ir::VarSet kept;
    ir::VarSet restored;
};

}  // namespace tegula::ranks
