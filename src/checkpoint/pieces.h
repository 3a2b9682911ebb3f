#pragma once

// A call, cut at its outer loops into calls of their own.

#include "checkpoint/timeline.h"
#include "ir/outline.h"

namespace tegula::checkpoint {

class Pieces {
public:
    /// An outer loop, or the statements between two.
    struct Piece {
        std::size_t begin = 0;
        std::size_t end = 0;
        const ir::For* loop = nullptr;
        ir::VarSet live_after;    ///< What later pieces take from it, or from earlier ones.
        ir::VarSet live_between;  ///< Likewise, with what its later turns take.
    };
    /// Some turns of a loop.
    struct Chunk {
        ir::Outlined outlined;
        ir::VarId first;  ///< An argument: the counter at the first turn.
        ir::VarId broke;  ///< A result, if the loop can break: whether it did.
    };

    /// Every variable of the `loops`' states passes between pieces. A loop's bounds either follow from the arguments,
    /// or are Reads of scalars that do so too.
    Pieces(ir::Call call, const std::vector<OuterLoop>& loops);
    Pieces(const Pieces&) = delete;
    Pieces& operator=(const Pieces&) = delete;

    const ir::Call& call() const { return call_; }
    const std::vector<Piece>& list() const { return pieces_; }

    ir::Outlined statements(const Piece& piece) const;
    /// The first turn's counter will lie from `least` to `most`.
    Chunk turns(const Piece& piece, std::int64_t count, std::int64_t least, std::int64_t most) const;

private:
    void name_bounds(ir::VarSet& passed);
    void find_repeated(ir::VarSet passed);
    ir::Block repeated_before(const Piece& piece) const;

    ir::Call call_;
    std::vector<Piece> pieces_;
    /// For each statement: it works out a scalar or a small table from the arguments, and every later piece does so
    /// again. The planner then sees what it would in the whole call, such as that an offset is a constant.
    std::vector<bool> is_repeated_;
    ir::VarSet repeated_vars_;
};

}  // namespace tegula::checkpoint
