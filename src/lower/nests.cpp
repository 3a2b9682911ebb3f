#include "lower/nests.h"

#include <algorithm>

#include "lower/blocks.h"
#include "plan/nests.h"

namespace tegula::lower {
namespace {

using namespace ir;

/// Copies of one block as one: their statements in step, and their loops joined.
Block jam(KernelWriter& out, std::vector<Block> copies) {
    Block joined;
    for (std::size_t i = 0; i < copies.front().size(); ++i) {
        const auto* first = as<For>(copies.front()[i]);
        std::vector<Block> bodies;
        for (Block& copy : copies) {
            if (const auto* loop = as<For>(copy[i])) {
                bodies.push_back(substitution(out.kernel, {{loop->range.var, out.read(first->range.var)}})(loop->body));
            } else {
                joined.push_back(std::move(copy[i]));
            }
        }
        if (first != nullptr) joined.emplace_back(For{first->range, jam(out, std::move(bodies))});
    }
    return joined;
}

class NestWriter {
public:
    NestWriter(KernelWriter& out, const plan::Nest& nest, plan::VectorShape block)
        : out_(out),
          nest_(nest),
          block_(block),
          x_(out.counter("j")),
          panel_loads_(plan::panel_loads(out.kernel, nest)) {}

    void write() {
        const Range& columns = nest_.columns;
        const int width = block_.lanes * block_.columns;
        const Block body = out_.capture([&] { panel_and_rows(); });
        const bool divides = nest_.column_count % width == 0;
        if (divides || !nest_.may_repeat)
            return out_.put(For{{x_, columns.begin, columns.end, width}, body, block_.lanes, !divides});
        each_block(columns, nest_.column_count, width, [&](ExprId start) {
            out_.put(For{{x_, start, out_.plus(start, 1), width}, body, block_.lanes});
        });
    }

private:
    /// The last block may overlap the one before.
    void each_block(const Range& range, std::int64_t count, int size, const std::function<void(ExprId)>& body) {
        out_.loop("block", {range.begin, range.end}, size, [&](ExprId start) {
            body(count % size == 0 ? start : out_.let("start", out_.min(start, out_.plus(range.end, -size))));
        });
    }

    Rewriter at_column(int column) {
        return substitution(out_.kernel,
                            {{nest_.columns.var, out_.plus(out_.read(x_), std::int64_t{column} * block_.lanes)}});
    }

    void panel_and_rows() {
        // For each column of the block, what stands for the panel's loads.
        std::vector<std::map<ExprId, ExprId>> panel(block_.columns);
        std::map<Type, VarId> arrays;
        const std::int64_t size = std::ssize(panel_loads_) * block_.columns;
        for (int column = 0; column < block_.columns; ++column) {
            Rewriter placed = at_column(column);
            for (std::size_t i = 0; i < panel_loads_.size(); ++i) {
                const Type type = out_.kernel[panel_loads_[i]].type;
                if (!arrays.contains(type)) arrays[type] = out_.private_array("panel", type, size);
                out_.kernel[arrays.at(type)].starts_unset = true;
                const Cell place{out_.index(static_cast<std::int64_t>(i) * block_.columns + column)};
                out_.put(Builder::store(arrays.at(type), place, placed(panel_loads_[i])));
                panel[column][panel_loads_[i]] = out_.load(arrays.at(type), place);
            }
        }
        if (!nest_.rows.var) return entries({}, panel);
        each_block(nest_.rows, nest_.row_count, block_.rows, [&](ExprId first) { entries(first, panel); });
    }

    void entries(ExprId first_row, const std::vector<std::map<ExprId, ExprId>>& panel) {
        std::vector<Block> copies;
        for (int i = 0; i < block_.rows * block_.columns; ++i) {
            const std::map<ExprId, ExprId>& loads = panel[i % block_.columns];
            Block copy = Rewriter(out_.kernel, [&](const Expr& node) {
                const auto found = node.op == Op::Load ? loads.find(out_.kernel.add(node)) : loads.end();
                return found == loads.end() ? ExprId{} : found->second;
            })(with_fresh_locals(out_.kernel, nest_.entry));
            if (first_row)
                copy = substitution(out_.kernel, {{nest_.rows.var, out_.plus(first_row, i / block_.columns)}})(copy);
            copies.push_back(at_column(i % block_.columns)(std::move(copy)));
        }
        // Only a lone store can wait for the end, whatever the entry reads.
        const auto is_let = [](const Stmt& stmt) { return as<Let>(stmt) != nullptr; };
        const bool is_sum = copies.size() > 1 && std::all_of(nest_.entry.begin(), nest_.entry.end() - 1, is_let) &&
                            as<Store>(nest_.entry.back()) != nullptr;
        out_.put_all(is_sum ? interleave(out_, std::move(copies)) : jam(out_, std::move(copies)));
    }

    KernelWriter& out_;
    const plan::Nest& nest_;
    const plan::VectorShape block_;
    const VarId x_;
    const std::vector<ExprId> panel_loads_;
};

}  // namespace

Block with_vectors_within(KernelWriter& out, const prepare::Stage& stage) {
    std::size_t next = 0;
    return plan::with_nests(out.program, stage, [&](const plan::Nest& nest, double) {
        return out.capture([&] { NestWriter(out, nest, out.plan.nests.at(next++)).write(); });
    });
}

}  // namespace tegula::lower
