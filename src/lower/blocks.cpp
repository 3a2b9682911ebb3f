#include "lower/blocks.h"

#include <algorithm>

#include "ir/lanes.h"
#include "lower/interior.h"

namespace tegula::lower {

using namespace ir;

Block interleave(KernelWriter& out, std::vector<Block> cells) {
    const auto is_straight = [](const Stmt& stmt) { return as<Let>(stmt) != nullptr || as<Store>(stmt) != nullptr; };
    std::vector<std::vector<ExprId>> sums;
    Block stores;
    std::map<VarId, ExprId> named;
    for (Block& cell : cells) {
        if (!std::ranges::all_of(cell, is_straight)) return {};
        std::vector<ExprId> results;
        for (Stmt& stmt : cell) {
            Rewriter inlined = substitution(out.kernel, named);
            for (ExprId* expr : exprs_of(stmt)) *expr = inlined(*expr);
            if (const auto* let = as<Let>(stmt)) {
                named[let->var] = let->value;
            } else {
                results.push_back(as<Store>(stmt)->value);
                stores.push_back(stmt);
            }
        }
        std::set<ExprId> loaded;
        sums.emplace_back();
        for (const ExprId id : all_exprs(out.kernel, results)) {
            const Expr& node = out.kernel[id];
            const auto is_loaded = [&](ExprId arg) { return loaded.contains(arg); };
            if (node.op != Op::Load && std::ranges::none_of(node.args, is_loaded)) continue;
            loaded.insert(id);
            if ((node.op == Op::Add || node.op == Op::Sub) && is_float(node.type)) sums.back().push_back(id);
        }
    }
    return out.capture([&] {
        std::map<ExprId, ExprId> done;
        const std::function<ExprId(ExprId)> rebuilt = [&](ExprId id) {
            if (const auto known = done.find(id); known != done.end()) return known->second;
            Expr node = out.kernel[id];
            for (ExprId& arg : node.args) arg = rebuilt(arg);
            return done[id] = out.kernel.add(std::move(node));
        };
        const std::size_t most = std::ranges::max(sums, {}, &std::vector<ExprId>::size).size();
        for (std::size_t i = 0; i < most; ++i) {
            for (const std::vector<ExprId>& cell : sums) {
                if (i < cell.size()) done[cell[i]] = out.let("sum", rebuilt(cell[i]));
            }
        }
        for (Stmt& stmt : stores) {
            Store& store = *as<Store>(stmt);
            store.value = out.let("result", rebuilt(store.value));
        }
        out.put_all(std::move(stores));
    });
}

namespace {

class Blocks {
public:
    Blocks(KernelWriter& out, const BlockedBox& box)
        : out_(out),
          box_(box),
          lanes_(box.shape.lanes),
          width_(lanes_ * box.shape.columns),
          blocked_(box.cells.size() < 3 ? 0 : box.cells.size() - 3) {
        for (std::size_t axis = 0; axis < box.cells.size(); ++axis) {
            const std::size_t from_last = box.cells.size() - 1 - axis;
            counters_.push_back(out.counter(from_last == 0 ? "x" : from_last == 1 ? "y" : "z"));
            const Extent extent = box.cells[axis];
            cells_.push_back({out.let("from", extent.begin), out.let("to", extent.end)});
        }
    }

    void run() {
        const Extent row = cells_.back();
        out_.when(
            out_.less(out_.sub(row.end, row.begin), out_.index(width_)), [&] { narrow_rows(); }, [&] { wide_rows(); });
    }

private:
    /// What some cells do, flat: first all their work, and then their stores.
    struct Work {
        Block body;
        std::size_t stores = 0;
    };

    Cell place(int row = 0, int column = 0) {
        Cell cell;
        for (const VarId counter : counters_) cell.push_back(out_.read(counter));
        cell[blocked_] = out_.plus(cell[blocked_], row);
        cell.back() = out_.plus(cell.back(), std::int64_t{column} * lanes_);
        return cell;
    }

    Work work_at(const Cell& cell) {
        std::size_t stores = 0;
        const Block body = out_.capture([&] {
            Block results = box_.work(cell);
            stores = results.size();
            out_.put_all(std::move(results));
        });
        return {out_.flatten(with_fresh_locals(out_.kernel, body)), stores};
    }

    /// Which of its border tests some work can do without.
    enum class Known : std::uint8_t { Nothing = 0, Rows = 1, Columns = 2, Both = 3 };

    Work block_of(int rows, int columns, Known known) {
        std::vector<VarId> inside;
        if (known == Known::Rows || known == Known::Both) inside.assign(counters_.begin(), counters_.end() - 1);
        if (known == Known::Columns || known == Known::Both) inside.push_back(counters_.back());
        std::vector<Block> cells;
        Work whole;
        Block stores;
        for (int i = 0; i < rows * columns; ++i) {
            const Work cell = work_at(place(i / columns, i % columns));
            cells.push_back(Interior(out_, counters_).untested(cell.body, inside));
            const auto first_store = cells.back().end() - static_cast<std::ptrdiff_t>(cell.stores);
            whole.body.insert(whole.body.end(), cells.back().begin(), first_store);
            stores.insert(stores.end(), first_store, cells.back().end());
        }
        whole.stores = stores.size();
        whole.body.insert(whole.body.end(), stores.begin(), stores.end());
        if (columns == 1) return whole;
        if (Block in_step = interleave(out_, std::move(cells)); !in_step.empty()) whole.body = std::move(in_step);
        return whole;
    }

    /// The part of the first result's address that follows the row. A loop along a row counts from there, so that the
    /// rows of a plane share their base addresses.
    ExprId row_offset(const Work& work) {
        Affine address = affine(out_.kernel, as<Store>(work.body.back())->subscripts.front());
        if (address.coefficient(out_.read(counters_.back())) != 1) return out_.index(0);
        std::erase_if(address.terms, [&](const auto& term) {
            const VarSet used = reads_of(out_.kernel, term.first);
            const auto is_unknown = [&](VarId var) {
                return out_.kernel[var].role != Role::Input && var != counters_.end()[-2];
            };
            return !used.contains(counters_.end()[-2]) || std::ranges::any_of(used, is_unknown);
        });
        address.constant = 0;
        return out_.make(address);
    }

    void vector_loop(Extent columns, int step, const Work& work, bool masked = false) {
        const VarId at = out_.counter("x");
        const ExprId x = out_.sub(out_.read(at), offset_);
        out_.put(For{{at, out_.add(columns.begin, offset_), out_.add(columns.end, offset_), step},
                     substitution(out_.kernel, {{counters_.back(), x}})(work.body),
                     lanes_,
                     masked});
    }

    /// A block whose lanes outside some columns store back what they find.
    Work only_in(Extent columns, int rows, Work work) {
        const std::size_t first = work.body.size() - work.stores;
        const std::size_t per_vector = work.stores / rows / box_.shape.columns;
        for (std::size_t i = 0; i < work.stores; ++i) {
            const ExprId x = place(0, static_cast<int>(i / per_vector) % box_.shape.columns).back();
            const ExprId is_new =
                out_.binary(Op::InRange, out_.sub(x, columns.begin), out_.sub(columns.end, columns.begin));
            Store& store = *as<Store>(work.body[first + i]);
            store.value = out_.select(is_new, store.value, out_.load(store.var, store.subscripts));
        }
        return work;
    }

    /// The compiler can see that this loop takes one turn, and so drops it.
    void one_block(ExprId start, Work work) {
        work.body.emplace_back(Break{});
        vector_loop({start, out_.plus(start, 1)}, width_, work);
    }

    void run_rows(int rows, bool inside) {
        const Extent row = cells_.back();
        const ExprId last = out_.plus(row.end, -width_);
        const auto end_work = [&] { return block_of(rows, box_.shape.columns, inside ? Known::Rows : Known::Nothing); };
        const auto middle = [&] {
            vector_loop(middle_, width_, block_of(rows, box_.shape.columns, inside ? Known::Both : Known::Columns));
        };
        if (inside && has_plain_ends_) {
            out_.when(out_.less(row.begin, middle_.begin), [&] { one_block(row.begin, end_work()); });
            middle();
            out_.when(out_.less(middle_.end, row.end), [&] { one_block(last, end_work()); });
        } else {
            middle();
            // The far end comes first, while its lines are still near.
            out_.loop("end", {out_.plus(end_blocks_, -1), out_.index(-1)}, -1, [&](ExprId number) {
                const ExprId leads = out_.less(number, leading_blocks_);
                const ExprId origin = out_.select(leads, row.begin, trailing_origin_);
                const ExprId first = out_.let("first", out_.add(origin, out_.mul(number, out_.index(width_))));
                const Extent columns{first, out_.select(leads, middle_.begin, row.end)};
                one_block(out_.let("start", out_.min(first, last)),
                          box_.may_repeat ? end_work() : only_in(columns, rows, end_work()));
            });
        }
        for (int i = 0; i < rows; ++i) finish_row(i);
    }

    void finish_row(int row) {
        Cell cell = place(row);
        cell.pop_back();
        if (box_.after_row) box_.after_row(cell);
    }

    void outer_loops(std::size_t axis, int rows, const std::function<void()>& body) {
        if (axis + 1 == counters_.size()) return body();
        out_.put(For{{counters_[axis], cells_[axis].begin, cells_[axis].end, axis == blocked_ ? rows : 1},
                     out_.capture([&] { outer_loops(axis + 1, rows, body); })});
    }

    void narrow_rows() {
        offset_ = out_.index(0);
        outer_loops(0, 1, [&] {
            vector_loop(cells_.back(), lanes_, block_of(1, 1, Known::Nothing), true);
            finish_row(0);
        });
    }

    /// Cuts every row into its middle and the blocks at its ends.
    void cut_rows(Extent inner) {
        const Extent row = cells_.back();
        const ExprId begin = out_.let("middle", out_.min(out_.round_up(inner.begin, width_), row.end));
        const ExprId length = out_.sub(out_.max(inner.end, begin), begin);
        middle_ = {begin, out_.let("middle", out_.add(begin, out_.round_down(length, width_)))};
        const auto blocks = [&](ExprId from, ExprId to) {
            return out_.ceil_div(out_.sub(to, from), out_.index(width_));
        };
        leading_blocks_ = out_.let("leading", blocks(row.begin, begin));
        end_blocks_ = out_.let("ends", out_.add(leading_blocks_, blocks(middle_.end, row.end)));
        trailing_origin_ = out_.let("trailing", out_.sub(middle_.end, out_.mul(leading_blocks_, out_.index(width_))));
        has_plain_ends_ = box_.may_repeat && inner.begin == row.begin && inner.end == row.end;
    }

    void wide_rows() {
        const Work one = work_at(place());
        offset_ = row_offset(one);
        Interior interior(out_, counters_);
        interior.untested(one.body);
        cut_rows(interior.clip(counters_.back(), cells_.back()));

        const int rows = box_.shape.rows;
        ExprId fits = out_.boolean(true);
        for (std::size_t axis = 0; axis + 1 < counters_.size(); ++axis) {
            const Extent inner = interior.clip(counters_[axis], cells_[axis]);
            const int more = axis == blocked_ ? rows - 1 : 0;
            if (more == 0 && inner.begin == cells_[axis].begin && inner.end == cells_[axis].end) continue;
            const Extent starts{out_.let("inner", inner.begin), out_.let("inner", out_.plus(inner.end, -more))};
            fits = out_.both(fits, out_.holds(starts, out_.read(counters_[axis])));
        }
        outer_loops(0, rows, [&] {
            out_.when(
                fits, [&] { run_rows(rows, true); }, [&] { single_rows(); });
        });
    }

    void single_rows() {
        const Block body = out_.capture([&] { run_rows(1, false); });
        if (box_.shape.rows == 1) return out_.put_all(body);
        const ExprId first = out_.read(counters_[blocked_]);
        out_.loop("single", {first, out_.min(out_.plus(first, box_.shape.rows), cells_[blocked_].end)}, 1,
                  [&](ExprId row) {
                      out_.put_all(substitution(out_.kernel, {{counters_[blocked_], row}})(body));
                  });
    }

    KernelWriter& out_;
    const BlockedBox& box_;
    const int lanes_;
    const int width_;            ///< Of a block, in cells.
    const std::size_t blocked_;  ///< The axis along which a block's rows lie.
    std::vector<VarId> counters_;
    Box cells_;
    ExprId offset_;
    Extent middle_;
    bool has_plain_ends_ = false;  ///< Each is at most one block, with no mask.
    ExprId leading_blocks_;
    ExprId end_blocks_;
    ExprId trailing_origin_;  ///< Where the end blocks would start if all followed the middle.
};

}  // namespace

bool suits_blocks(KernelWriter& out, const BlockedBox& box) {
    if (box.cells.size() < 2 || box.shape.lanes == 1) return false;
    Cell cell;
    for (std::size_t axis = 0; axis < box.cells.size(); ++axis) cell.push_back(out.read(out.counter("cell")));
    Block stores;
    const Block body = out.capture([&] { stores = box.work(cell); });
    const VarSet own = locals_of(body);
    const auto sets = [](const Stmt& stmt) { return as<Store>(stmt)->update == Update::Set; };
    // A block's spare lanes hold values for which a loop might never end.
    Variation variation(out.kernel, out.kernel[cell.back()].var, body);
    bool diverges = false;
    walk(body, [&](const Stmt& stmt) { diverges = diverges || (as<For>(stmt) && variation.diverges(*as<For>(stmt))); });
    return !stores.empty() && !diverges && std::ranges::all_of(stores, sets) && !contains<Assert>(body) &&
           std::ranges::includes(own, writes_of(body));
}

void blocked_loops(KernelWriter& out, const BlockedBox& box) { Blocks(out, box).run(); }

}  // namespace tegula::lower
