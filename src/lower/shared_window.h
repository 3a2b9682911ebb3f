#pragma once

// A window in a GPU block's shared memory, and the copies that fill and empty it.

#include "lower/kernel_writer.h"
#include "plan/staging.h"

namespace tegula::lower {

/// The quotient and remainder by a positive constant, with as much as possible outside the division.
std::pair<ir::ExprId, ir::ExprId> divide(KernelWriter& out, ir::ExprId value, std::int64_t divisor);

/// Where a block stands.
struct BlockPlace {
    ir::ExprId number;  ///< Along the line of cells.
    ir::ExprId cells;   ///< That it has; the last block may have few.
    ir::ExprId thread;
};

class SharedWindow {
public:
    SharedWindow(KernelWriter& out, const plan::HeldWindow& held, const BlockPlace& block);

    const plan::HeldWindow& held;
    const plan::Track& track;
    /// Stands for the window's elements in order, until `load` and `store` say where they lie.
    const ir::VarId elements;

    /// The position among them of an access on the window's track.
    ir::ExprId offset_of(const plan::Spot& spot) const;
    ir::ExprId load(ir::ExprId offset) const;
    ir::Store store(ir::ExprId offset, ir::ExprId value, ir::Update update = ir::Update::Set) const;

    /// Whether the whole window lies in its array.
    ir::ExprId is_inside() const;

    /// Each thread copies every `threads`-th element, so that a warp's are consecutive. These take no care of the
    /// array's ends, and several windows' loads are started together.
    static void fill_all(KernelWriter& out, const std::vector<const SharedWindow*>& windows);
    void empty() const;
    /// The same, for a block at an end.
    void fill_with_care() const;
    void empty_with_care() const;

private:
    using Copier = std::function<void(ir::ExprId offset)>;

    ir::ExprId address(ir::ExprId offset) const;
    ir::ExprId in_memory(ir::ExprId offset) const;
    ir::VarId buffer() const;
    ir::ExprId offset_in(ir::ExprId turn) const;
    void one_by_one(ir::ExprId count, const Copier& copy) const;
    /// Puts a loop over batches of turns, if there are many, and gives the first turn that is left.
    std::int64_t in_batches(const std::function<void(const Cell& offsets)>& copy) const;

    KernelWriter& out_;
    BlockPlace block_;
    std::int64_t threads_;
    std::int64_t start_;  ///< Its first row, from the track's.
    std::int64_t size_;
    ir::VarId scratch_;
    ir::ExprId first_row_;  ///< In the array.
};

}  // namespace tegula::lower
