#pragma once

#include "ranks/layout.h"

namespace tegula::ranks {

/// Expressions that lead between the cells of one dimension and their places in a rank's windows. Numbers that
/// differ from rank to rank, or from size to size, become inputs of the call, so that the code does not.
class Frame {
public:
    /// Gives the dimension's arrays the extents of their windows.
    Frame(ir::Call& call, const Demand& demand);

    const Demand& demand() const { return *demand_; }
    const Dimension& dimension() const { return *demand_->share().dimension; }
    const Cells& window(std::size_t level) const { return demand_->windows()[level]; }

    /// The place of the first cell in the window that is not before `cell`.
    std::int64_t place(std::size_t level, std::int64_t cell) const;
    ir::ExprId place(std::size_t level, ir::ExprId cell);
    /// A place, written so that places close together have a constant difference. It counts from the window's end
    /// if it is near that, and either `prefers_end` or is far from the start.
    ir::ExprId mark(std::size_t level, std::int64_t place, bool prefers_end);

    /// What is added to a place to give its cell.
    ir::ExprId origin_at_place(std::size_t level, ir::ExprId place);
    /// What is taken from a cell of the array to give its place.
    ir::ExprId origin_at_cell(ir::VarId array, ir::ExprId cell);
    /// Whether a cell is among some.
    ir::ExprId is_among(ir::ExprId cell, const Cells& cells);

    ir::ExprId input(const std::string& role, std::int64_t value);

private:
    ir::ExprId origin(std::size_t level, std::int64_t cell);

    ir::Call* call_;
    const Demand* demand_;
    std::map<std::pair<std::size_t, std::int64_t>, ir::ExprId> origins_;
    /// For each level, the places that inputs stand for; first its length.
    std::map<std::size_t, std::vector<std::pair<std::int64_t, ir::ExprId>>> marks_;
};

}  // namespace tegula::ranks
