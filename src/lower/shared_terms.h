#pragma once

// A costly term that one cell works out may be one that a cell some rows further down needs too: the weight between two
// pixels of a bilateral filter, or the exponential of each pixel in a window. On a CPU the first keeps it in a ring.

#include "lower/loops.h"

namespace tegula::lower {

class SharedTerms {
public:
    SharedTerms(KernelWriter& out, const prepare::Stage& stage);

    bool any() const { return !terms_.empty(); }

    /// Puts a body, which is in terms of the stage's indices, at a cell.
    using PutCell = std::function<void(const Cell&, const ir::Block&)>;
    /// Runs a box of the stage's cells.
    void run(const Box& box, const PutCell& put_cell);

private:
    /// Rows and columns from the cell.
    using Offset = std::pair<std::int64_t, std::int64_t>;

    /// An expression of a few loads near the cell, with its place taken out.
    struct Shape {
        ir::ExprId form;  ///< Equal for two that have the same value at cells `anchor` apart.
        Offset anchor;
    };

    /// Where a cell finds a term that another has worked out.
    struct Source {
        std::size_t term = 0;
        Offset back;
    };

    struct Bodies {
        const ir::Block& cell;
        const ir::Block& ghost;  ///< For a cell that is needed only for its terms.
        const PutCell& put;
    };

    void run_row(ir::ExprId y, ir::ExprId is_above, Extent strip, const Bodies& bodies);
    std::optional<Offset> offset_of(const ir::Expr& load) const;
    bool find_borders();
    std::optional<Shape> shape_of(ir::ExprId id);
    /// The same value whatever the order of a difference in it, if only its square or its magnitude is used.
    ir::ExprId up_to_sign(ir::ExprId id);
    void find_terms();
    /// The element for a term of the cell that lies some way back from this one.
    ir::ExprId place(Source source, ir::ExprId first_column);

    KernelWriter& out_;
    const prepare::Stage& stage_;
    ir::VarSet varying_;
    std::map<ir::VarId, std::vector<ir::Border>> borders_;  ///< Of the arrays that have just one on each axis.
    std::vector<ir::ExprId> terms_;
    std::map<ir::ExprId, Source> sources_;
    std::int64_t rows_back_ = 0;
    plan::Margin columns_;  ///< How far the cells of a ring's row reach past those that use it.
    std::int64_t width_ = 0;
};

}  // namespace tegula::lower
