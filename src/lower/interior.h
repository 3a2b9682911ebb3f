#pragma once

#include "lower/kernel_writer.h"

namespace tegula::lower {

/// Finds the border tests of a flattened body that depend on its counters in a simple way, and so the box of cells in
/// which none of them does anything.
class Interior {
public:
    Interior(KernelWriter& out, std::vector<ir::VarId> counters) : out_(out), counters_(std::move(counters)) {}

    /// The body without those tests; or without those of them that are on some of the counters.
    ir::Block untested(const ir::Block& body) { return untested(body, counters_); }
    ir::Block untested(const ir::Block& body, const std::vector<ir::VarId>& inside);

    /// The condition under which the range tests that are the same for every cell all hold, and the body given that.
    std::pair<ir::ExprId, ir::Block> without_fixed_tests(const ir::Block& body);

    bool has_tests() const { return !limits_.empty(); }

    /// The part of an extent of one counter that is interior. It may come out inverted.
    Extent clip(ir::VarId counter, Extent extent);

private:
    /// scale * counter + [least, most] + some offset must lie in [0, extent).
    struct Test {
        ir::VarId counter;
        std::int64_t scale = 1;
        ir::ExprId least;
        ir::ExprId most;
        ir::ExprId extent;

        auto key() const { return std::tie(counter, scale, least, most, extent); }
        bool operator<(const Test& other) const { return key() < other.key(); }
    };

    ir::Block remove_tests(const ir::Block& body, const std::function<bool(const ir::Expr&)>& is_inside);
    bool is_fixed(ir::ExprId expr) const;
    /// An extent is scaled only once, so that it cannot overflow.
    bool require_inside(ir::ExprId subscript, ir::ExprId extent, const std::vector<ir::VarId>& inside,
                        bool is_scaled = false);

    KernelWriter& out_;
    std::vector<ir::VarId> counters_;
    ir::VarSet changing_;
    /// The first and last values of the body's own counters.
    std::map<ir::VarId, std::pair<ir::ExprId, ir::ExprId>> windows_;
    std::map<Test, std::pair<std::int64_t, std::int64_t>> limits_;
};

}  // namespace tegula::lower
