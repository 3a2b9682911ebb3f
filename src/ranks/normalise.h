#pragma once

#include <map>

#include "ir/call.h"
#include "ir/walk.h"
#include "prepare/intervals.h"

namespace tegula::ranks {

/// Notes the bounds of the Let or the counters that a statement introduces.
void define(prepare::Intervals& intervals, const ir::Stmt& stmt);

/// A call in the form that is surveyed and cut. It means what the original does.
///
/// - No expression can fail: a check that is not settled is an Assert, with the subscript and extent of the whole
/// array.
///   So a rank may compute on stale cells, and a failure is worded as it is without ranks.
/// - Ranges and conditions outside cells load no array.
/// - A sum along whole axes is an Each over all of its terms.
/// - A variable is declared just before its first use.
struct Normalised {
    ir::Call call;
    /// Where each Load was written, if it had a subscript.
    std::map<ir::ExprId, Place> places;
    /// The arrays that the program reads under a border that lands inside them. Other Nearest borders stand for checks.
    ir::VarSet bordered;
};

/// With `frees_sums`, so is any sum in a cell over the whole length of an array, such as the misfit of each shift of a
/// picture. That lets the sum be cut, but seldom runs as fast.
Normalised normalise(const ir::Call& call, bool frees_sums);

}  // namespace tegula::ranks
