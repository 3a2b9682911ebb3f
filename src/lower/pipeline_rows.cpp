// A pipeline on a CPU. In each round every sweep takes a few more rows. A row has three kinds of code: blocks of
// aligned vectors with no tests, which neighbouring rows share; single vectors, which test only for the first and last
// rows; and single cells, with every test, where the row meets a border.

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

#include "lower/interior.h"
#include "lower/pipeline.h"
#include "plan/arithmetic.h"

namespace tegula::lower {
namespace {

using namespace ir;
using plan::Pipeline;

class SweepRows {
public:
    SweepRows(PipelineTile& tile, const Pipeline::Sweep& sweep, const device::Cpu& cpu, VarId x)
        : tile_(tile),
          out_(tile.out),
          kernel_(out_.kernel),
          sweep_(sweep),
          cpu_(cpu),
          region_(tile.region(sweep)),
          last_(region_.size() - 1),
          lanes_(sweep.shape.lanes),
          channels_(lanes_ > 1 ? tile.pipeline.head(sweep).link->channels : 1),
          block_(out_.counter("block")),
          x_(x) {
        for (std::size_t axis = 0; axis < last_; ++axis) outer_.push_back(out_.counter(axis + 1 == last_ ? "y" : "z"));
    }

    /// Works out what is the same for every cell, such as the taps of a mask. The loops then find it under a name.
    void prepare() {
        const Block body = single_cell();
        VarSet changing = locals_of(body);
        changing.insert(x_);
        changing.insert(outer_.begin(), outer_.end());
        std::vector<ExprId> roots;
        for (const Stmt& stmt : body) std::ranges::copy(exprs_of(stmt), std::back_inserter(roots));
        std::set<ExprId> varying;
        std::set<ExprId> largest;
        for (const ExprId id : all_exprs(kernel_, roots)) {
            const Expr& node = kernel_[id];
            const auto is_fixed = [&](ExprId arg) { return !varying.contains(arg); };
            if (!changing.contains(node.var) && !tile_.is_layer(node.var) && std::ranges::all_of(node.args, is_fixed))
                continue;
            varying.insert(id);
            std::ranges::copy_if(node.args, std::inserter(largest, largest.end()), is_fixed);
        }
        for (const ExprId id : largest) {
            if (is_float(kernel_[id].type)) out_.let("fixed", id);
        }
    }

    /// Runs a round's rows of some sweeps that share their loops. The blocks are numbered as the last one's.
    static void run(std::span<SweepRows> sweeps, Extent blocks) {
        SweepRows& last = sweeps.back();
        KernelWriter& out = last.out_;
        for (SweepRows& sweep : sweeps) sweep.find_bodies();
        std::vector<Range> ranges{{last.block_, blocks.begin, blocks.end}};
        for (std::size_t axis = 1; axis < last.last_; ++axis)
            ranges.push_back({last.outer_[axis], last.region_[axis].begin, last.region_[axis].end});
        out.put_all(nest(ranges, out.capture([&] {
            for (SweepRows& sweep : sweeps.first(sweeps.size() - 1)) {
                const ExprId ahead = out.floor_div(out.sub(sweep.lead, last.lead), out.index(sweep.sweep_.shape.rows));
                out.put(Let{sweep.block_, out.add(out.read(last.block_), ahead)});
            }
            const auto [runs, middle] = run_middle(sweeps);
            for (SweepRows& sweep : sweeps) sweep.run_ends(runs, middle);
        })));
    }

    ExprId lead;
    Extent rows;  ///< Of the round.

private:
    /// Values by their array and subscripts.
    using Stored = std::map<std::pair<VarId, Cell>, ExprId>;

    void find_bodies() {
        const ExprId together = out_.index(sweep_.shape.rows);
        std::vector<VarId> counters = outer_;
        counters.push_back(x_);
        Interior of_row(out_, counters);
        vector_body_ = untested(of_row, {x_}, cells({out_.read(outer_.front())}));
        counters.front() = block_;
        Interior of_block(out_, counters);
        Cell block_rows;
        for (int i = 0; i < sweep_.shape.rows; ++i)
            block_rows.push_back(out_.plus(out_.mul(out_.read(block_), together), i));
        if (lanes_ > 1) block_body_ = untested(of_block, counters, cells(block_rows));
        find_interior(of_row, of_block);

        const Extent whole{out_.ceil_div(rows.begin, together), out_.floor_div(rows.end, together)};
        is_whole_ = out_.holds(of_block.clip(block_, whole), out_.read(block_));
        for (std::size_t axis = 1; axis < last_; ++axis) {
            const Extent inside = of_block.clip(outer_[axis], region_[axis]);
            is_whole_ = out_.both(is_whole_, out_.holds(inside, out_.read(outer_[axis])));
        }
    }

    Cell cell_at(ExprId row, ExprId column) {
        Cell cell{row};
        for (std::size_t axis = 1; axis < last_; ++axis) cell.push_back(out_.read(outer_[axis]));
        cell.push_back(column);
        return cell;
    }

    Block single_cell() {
        return out_.capture(
            [&] { out_.put_all(tile_.compute(sweep_, cell_at(out_.read(outer_.front()), out_.read(x_)))); });
    }

    /// All phases of some rows, where `x_` counts whole sets of phases.
    Block cells(const Cell& some_rows) {
        return out_.capture([&] {
            Block stores;
            for (const ExprId row : some_rows) {
                for (std::int64_t phase = 0; phase < sweep_.phases; ++phase) {
                    const ExprId column = out_.plus(out_.mul(out_.read(x_), out_.index(sweep_.phases)), phase);
                    std::ranges::move(tile_.compute(sweep_, cell_at(row, column), channels_ > 1),
                                      std::back_inserter(stores));
                }
            }
            out_.put_all(std::move(stores));
        });
    }

    /// Works out a quotient or a remainder of the counters that the phase decides.
    ExprId divided(const Expr& node) {
        constexpr std::int64_t modest = std::int64_t{1} << 24;
        if (is_float(node.type) || (node.op != Op::FloorDiv && node.op != Op::Mod && node.op != Op::Shr)) return {};
        std::int64_t divisor = integer_of(kernel_, node.args[1]).value_or(0);
        if (divisor < 1 || divisor > (node.op == Op::Shr ? 6 : 64)) return {};
        if (node.op == Op::Shr) divisor = std::int64_t{1} << divisor;
        ExprId dividend = node.args[0];
        // A conversion that wraps keeps the low bits.
        if (node.op == Op::Mod && kernel_[dividend].op == Op::Convert &&
            std::has_single_bit(static_cast<std::uint64_t>(divisor)))
            dividend = kernel_[dividend].args[0];
        if (kernel_[dividend].type != Type::I64) return {};
        Affine sum = affine(kernel_, dividend);
        for (auto& [term, coefficient] : sum.terms) {
            const bool is_counter = term == out_.read(x_) || term == out_.read(block_);
            if (!is_counter || coefficient % divisor != 0 || coefficient < -modest || coefficient > modest) return {};
            coefficient /= divisor;
        }
        if (sum.constant < -modest || sum.constant > modest) return {};
        const std::int64_t remainder = (sum.constant % divisor + divisor) % divisor;
        sum.constant = (sum.constant - remainder) / divisor;
        return node.op == Op::Mod ? out_.constant(Scalar::integer(node.type, remainder)) : out_.make(sum);
    }

    /// Dropping a test may let a quotient be worked out, which may show the next test to be simple.
    Block untested(Interior& interior, const std::vector<VarId>& inside, Block body) {
        for (std::vector<ExprId> before; std::exchange(before, all_exprs(kernel_, body)) != before;)
            body = interior.untested(Rewriter(kernel_, [&](const Expr& node) { return divided(node); })(body), inside);
        return channels_ > 1 ? flat(std::move(body)) : body;
    }

    /// Makes `x_` count the elements of a row: the cell `x + d` of the first channel is element `x` of cell `d`.
    Block flat(Block body) {
        const auto flatten = [&](Cell& subscripts) {
            if (subscripts.size() != last_ + 2 || affine(kernel_, subscripts[last_]).coefficient(out_.read(x_)) != 1)
                return false;
            subscripts[last_] = out_.sub(subscripts[last_], out_.read(x_));
            subscripts[last_ + 1] = out_.read(x_);
            return true;
        };
        body = Rewriter(kernel_, [&](Expr node) {
            return node.op == Op::Load && flatten(node.args) ? kernel_.add(std::move(node)) : ExprId{};
        })(std::move(body));
        for (Stmt& stmt : body) {
            if (auto* store = as<Store>(stmt)) flatten(store->subscripts);
        }
        return body;
    }

    void find_interior(Interior& of_row, Interior& of_block) {
        const ExprId phases = out_.index(sweep_.phases);
        const Extent columns = region_[last_];
        const Extent sets = of_block.clip(
            x_, of_row.clip(x_, {out_.ceil_div(columns.begin, phases), out_.floor_div(columns.end, phases)}));
        const Extent named{out_.let("inner", sets.begin), out_.let("inner", sets.end)};
        const ExprId is_short =
            out_.less(out_.mul(out_.sub(named.end, named.begin), out_.index(channels_)), out_.index(lanes_));
        const auto place = [&](ExprId at, std::int64_t times, ExprId if_short) {
            return out_.let("inner", out_.select(is_short, if_short, out_.mul(at, out_.index(times))));
        };
        inner_ = {place(named.begin, channels_, out_.index(0)), place(named.end, channels_, out_.index(0))};
        inner_cells_ = {place(named.begin, sweep_.phases, columns.end), place(named.end, sweep_.phases, columns.end)};
    }

    /// Gives a body its final accesses, and finds each row's start once, before any loop along it.
    Block placed(Block body) {
        VarSet changing = locals_of(body);
        changing.insert(x_);
        const auto name_row = [&](ExprId start) {
            if (std::ranges::any_of(reads_of(kernel_, start), [&](VarId var) {
                    return changing.contains(var) || kernel_[var].role == Role::Mutable;
                }))
                return start;
            const auto [entry, is_new] = named_rows_.try_emplace(start);
            if (is_new) entry->second = out_.let("row", start);
            return entry->second;
        };
        return Rewriter(kernel_, [&](const Expr& node) {
            return node.op == Op::Remap ? name_row(out_.make(node)) : ExprId{};
        })(tile_.in_layers(std::move(body), name_row));
    }

    /// Where the blocks start, so that their stores fill whole vectors of a layer, or whole lines of memory.
    ExprId aligned(ExprId position) {
        const Store& store = *as<Store>(block_body_.back());
        if (!sweep_.streams) return out_.round_up(position, lanes_);
        const std::int64_t line = cpu_.cache_line_bytes / byte_size(kernel_[store.var].type);
        Affine row = affine(kernel_, out_.flat_index(store.var, store.subscripts));
        const std::int64_t stride = row.coefficient(out_.read(x_));
        if (stride < 1 || line % stride != 0) return out_.round_up(position, line);
        std::erase_if(row.terms, [&](const auto& term) { return term.first == out_.read(x_); });
        row.constant = 0;
        const ExprId first = out_.make(row);
        const ExprId element = out_.round_up(out_.add(first, out_.mul(position, out_.index(stride))), line);
        return out_.ceil_div(out_.sub(element, first), out_.index(stride));
    }

    /// Asks for the rows of each input that the next block will be the first to read, unless it is already `fetched`.
    Block prefetches(std::int64_t step, VarSet& fetched) {
        const ExprId x = out_.read(x_);
        std::map<std::pair<VarId, Cell>, Cell> newest;
        for (const ExprId id : all_exprs(kernel_, block_body_)) {
            const Expr& load = kernel_[id];
            const std::vector<std::size_t>* axes = tile_.axes_of(load.var);
            if (load.op != Op::Load || axes == nullptr || tile_.is_layer(load.var) || fetched.contains(load.var))
                continue;
            const auto is_plain = [&](ExprId subscript) {
                return std::ranges::all_of(affine(kernel_, subscript).terms, [&](const auto& term) {
                    const VarId var = kernel_[term.first].op == Op::Read ? kernel_[term.first].var : VarId{};
                    return var == x_ || var == block_ || std::ranges::count(outer_, var) > 0;
                });
            };
            if (!std::ranges::all_of(load.args, is_plain)) continue;
            const Cell plane(load.args.begin(), load.args.begin() + static_cast<std::ptrdiff_t>(axes->front()));
            Cell& known = newest.try_emplace({load.var, plane}, load.args).first->second;
            const auto row = [&](const Cell& cell) { return affine(kernel_, cell[axes->front()]).constant; };
            if (row(load.args) > row(known)) known = load.args;
        }
        Block hints;
        for (const auto& [key, subscripts] : newest) {
            const VarId array = key.first;
            fetched.insert(array);
            const std::size_t axis = tile_.axes_of(array)->front();
            const std::int64_t count = affine(kernel_, subscripts[axis]).coefficient(out_.read(block_));
            const std::int64_t elements = step * affine(kernel_, out_.flat_index(array, subscripts)).coefficient(x);
            const std::int64_t line = cpu_.cache_line_bytes / byte_size(kernel_[array].type);
            const std::int64_t ahead = last_ > 1 ? 0 : count;
            if (count * plan::ceil_div(std::max<std::int64_t>(elements, 0), line) > most_prefetches) continue;
            for (std::int64_t i = 0; i < count; ++i) {
                Cell place = subscripts;
                place[axis] = out_.plus(place[axis], ahead - i);
                if (last_ > 1) place[axis + 1] = out_.plus(place[axis + 1], 2);
                ExprId index = out_.flat_index(array, place);
                if (ahead == 1) {
                    // Whole rows follow each other in memory, and a line that comes late stays in a nearer cache.
                    const ExprId near = out_.plus(out_.flat_index(array, subscripts), prefetch_lines * line);
                    const bool whole_rows = out_.plan.tile[last_] >= tile_.pipeline.grid[last_];
                    const ExprId is_near = out_.setting("near", whole_rows ? 1 : 0);
                    index = out_.add(index, out_.mul(is_near, out_.sub(near, index)));
                }
                for (std::int64_t at = 0; at < elements; at += line)
                    hints.emplace_back(Hint{Hint::Kind::Prefetch, {out_.old_buffer(array)}, {out_.plus(index, at)}});
            }
        }
        return hints;
    }

    /// The block's statements once for each of its columns, with the stores last and those of each row together.
    Block with_columns() {
        const Block& block = block_body_;
        const auto is_result = [&, locals = locals_of(block)](const Stmt& stmt) {
            return as<Store>(stmt) != nullptr && !locals.contains(as<Store>(stmt)->var);
        };
        const auto results = std::ranges::count_if(block, is_result);
        Block body;
        std::map<std::tuple<VarId, ExprId, int>, Block> stores;
        for (int column = 0; column < sweep_.shape.columns; ++column) {
            const ExprId place = out_.plus(out_.read(x_), std::int64_t{column} * lanes_);
            Block copy = with_fresh_locals(kernel_, substitution(kernel_, {{x_, place}})(block));
            std::move(copy.begin(), copy.end() - results, std::back_inserter(body));
            for (auto stmt = copy.end() - results; stmt != copy.end(); ++stmt) {
                Store& store = *as<Store>(*stmt);
                if (sweep_.streams) store.manner = Store::Manner::Streaming;
                Affine row = affine(kernel_, out_.flat_index(store.var, store.subscripts));
                row.constant = 0;
                stores[{store.var, out_.make(row), column}].push_back(*stmt);
            }
        }
        for (auto& [row, some] : stores) std::ranges::move(some, std::back_inserter(body));
        return body;
    }

    /// Notes what a block stores to layers, with its rows counted as those of `reader`, which shares its loop.
    void note_stores(const Block& block, const SweepRows& reader, Stored& stored) {
        const ExprId ahead =
            out_.floor_div(out_.index(sweep_.lead - reader.sweep_.lead), out_.index(sweep_.shape.rows));
        auto renumbered = substitution(kernel_, {{block_, out_.add(out_.read(reader.block_), ahead)}});
        for (const Stmt& stmt : block) {
            const auto* store = as<Store>(stmt);
            if (store == nullptr || !tile_.is_layer(store->var)) continue;
            Cell place;
            for (const ExprId subscript : store->subscripts) place.push_back(renumbered(subscript));
            stored[{store->var, in_normal_form(std::move(place))}] = store->value;
        }
    }

    /// Takes from registers what the same turn of the loop has just stored.
    Block forwarded(Block block, const Stored& stored) {
        if (stored.empty()) return block;
        return Rewriter(kernel_, [&](const Expr& node) {
            if (node.op != Op::Load || !tile_.is_layer(node.var)) return ExprId{};
            const auto found = stored.find({node.var, in_normal_form(node.args)});
            return found != stored.end() && kernel_[found->second].type == node.type ? found->second : ExprId{};
        })(std::move(block));
    }

    Cell in_normal_form(Cell subscripts) {
        for (ExprId& subscript : subscripts) subscript = out_.make(affine(kernel_, subscript));
        return subscripts;
    }

    /// Says whether the blocks run, and which positions they cover. They leave a whole vector at either side.
    static std::pair<ExprId, Extent> run_middle(std::span<SweepRows> sweeps) {
        SweepRows& last = sweeps.back();
        KernelWriter& out = last.out_;
        Extent inner = last.inner_;
        ExprId runs = out.boolean(last.lanes_ > 1);
        if (last.lanes_ == 1) return {runs, inner};
        for (const SweepRows& sweep : sweeps) {
            inner = {out.max(inner.begin, sweep.inner_.begin), out.min(inner.end, sweep.inner_.end)};
            runs = out.both(runs, sweep.is_whole_);
        }
        const std::int64_t step = std::int64_t{last.lanes_} * last.sweep_.shape.columns;
        const ExprId first = out.let("first", last.aligned(out.plus(inner.begin, last.lanes_)));
        const ExprId length = out.round_down(out.sub(out.plus(inner.end, -last.lanes_), first), step);
        const ExprId end = out.let("end", out.add(first, length));
        runs = out.let("runs", out.both(runs, out.less(first, end)));
        out.when(runs, [&] {
            Block body;
            VarSet fetched;
            Stored stored;
            for (SweepRows& sweep : sweeps) {
                if (out.plan.streams_results)
                    std::ranges::move(sweep.prefetches(step, fetched), std::back_inserter(body));
                sweep.named_rows_.clear();
                Block block = sweep.forwarded(sweep.with_columns(), stored);
                if (&sweep != &last) sweep.note_stores(block, last, stored);
                std::ranges::move(sweep.placed(std::move(block)), std::back_inserter(body));
            }
            out.put(For{{last.x_, first, end, step}, out.flatten(std::move(body)), last.lanes_});
        });
        return {runs, {first, end}};
    }

    /// What the blocks leave of their rows.
    void run_ends(ExprId blocks_ran, Extent middle) {
        const ExprId together = out_.index(sweep_.shape.rows);
        const ExprId top = out_.mul(out_.read(block_), together);
        middle = {out_.let("middle", out_.select(blocks_ran, middle.begin, inner_.end)),
                  out_.let("middle", out_.select(blocks_ran, middle.end, inner_.end))};
        out_.put(For{{outer_.front(), out_.max(top, rows.begin), out_.min(out_.add(top, together), rows.end)},
                     out_.capture([&] { run_row_ends(middle); })});
    }

    /// An ordinary store must first fetch its line from memory. But a line should not get both kinds, as it would
    /// beside single cells, or if rows do not start on lines.
    bool streams_ends() const {
        const auto has_edges = [&](const Pipeline::Sweep::Part& part) {
            return std::ranges::any_of(tile_.pipeline.nodes[part.node].link->uses,
                                       [](const plan::Link::Use& use) { return use.edge_cells > 1; });
        };
        const Pipeline::Node& head = tile_.pipeline.head(sweep_);
        const auto fills_lines = [&](const auto& output) {
            return head.link->extents[last_] * byte_size(kernel_[output.first].type) % cpu_.cache_line_bytes == 0;
        };
        return sweep_.streams && lanes_ > 1 && std::ranges::none_of(sweep_.parts, has_edges) &&
               std::ranges::all_of(head.outputs, fills_lines);
    }

    /// A stretch that is no whole number of vectors ends in one that overlaps the one before.
    void run_row_ends(Extent middle) {
        named_rows_.clear();
        const VarSet own = locals_of(vector_body_);
        Block vectors = out_.flatten(placed(vector_body_));
        for (Stmt& stmt : vectors) {
            auto* store = as<Store>(stmt);
            if (streams_ends() && store != nullptr && !store->subscripts.empty() && !own.contains(store->var))
                store->manner = Store::Manner::Streaming;
        }
        const Block single = out_.flatten(placed(single_cell()));
        out_.loop("side", {out_.index(0), out_.index(2)}, 1, [&](ExprId side) {
            const auto by_side = [&](ExprId left, ExprId right) {
                return out_.let("at", out_.select(out_.less(side, out_.index(1)), left, right));
            };
            out_.put(For{
                {x_, by_side(region_[last_].begin, inner_cells_.end), by_side(inner_cells_.begin, region_[last_].end)},
                single});
            const Extent stretch{by_side(inner_.begin, middle.end), by_side(middle.begin, inner_.end)};
            if (lanes_ == 1) return out_.put(For{{x_, stretch.begin, stretch.end}, vectors});
            const ExprId last = out_.plus(stretch.end, -lanes_);
            const ExprId parts = out_.select(out_.less(stretch.begin, stretch.end), out_.index(2), out_.index(0));
            out_.loop("part", {out_.index(0), parts}, 1, [&](ExprId part) {
                const ExprId begin = out_.select(out_.less(part, out_.index(1)), stretch.begin, last);
                out_.put(For{{x_, begin, out_.add(last, part), lanes_}, vectors, lanes_});
            });
        });
    }

    static constexpr std::int64_t most_prefetches = 16;
    static constexpr std::int64_t prefetch_lines = 24;

    PipelineTile& tile_;
    KernelWriter& out_;
    Kernel& kernel_;
    const Pipeline::Sweep& sweep_;
    const device::Cpu& cpu_;
    const Box& region_;
    std::size_t last_;
    int lanes_;
    std::int64_t channels_;
    VarId block_;  ///< Counts blocks of rows.
    VarId x_;
    std::vector<VarId> outer_;
    /// The part of a row that meets no border: as vectors count it, and in cells.
    Extent inner_;
    Extent inner_cells_;
    Block vector_body_;
    Block block_body_;
    ExprId is_whole_;  ///< The block's rows are all in the round, and meet no border.
    std::map<ExprId, ExprId> named_rows_;
};

}  // namespace

void march(PipelineTile& tile, const device::Cpu& cpu) {
    KernelWriter& out = tile.out;
    const Pipeline& pipeline = tile.pipeline;
    const VarId x = out.counter("x");
    std::vector<SweepRows> sweeps;
    sweeps.reserve(pipeline.sweeps.size());
    for (const Pipeline::Sweep& sweep : pipeline.sweeps) sweeps.emplace_back(tile, sweep, cpu, x).prepare();
    const auto blocks_of = [&](Extent rows, const Pipeline::Sweep& sweep) {
        const ExprId together = out.index(sweep.shape.rows);
        return Extent{out.floor_div(rows.begin, together), out.ceil_div(rows.end, together)};
    };
    if (sweeps.size() == 1) {
        sweeps.front().rows = tile.region(pipeline.sweeps.front()).front();
        return SweepRows::run(sweeps, blocks_of(sweeps.front().rows, pipeline.sweeps.front()));
    }
    // The first rounds only fill the rings.
    const std::int64_t per_round = out.plan.layout.rows_per_round;
    std::int64_t filling = 0;
    for (const Pipeline::Sweep& sweep : pipeline.sweeps) {
        const std::int64_t rows = std::max<std::int64_t>(0, sweep.lead + sweep.margins[0].before);
        filling = std::max(filling, plan::round_up(plan::ceil_div(rows, pipeline.head(sweep).rates[0]), per_round));
    }
    const ExprId start = out.let("start", out.sub(tile.box[0].begin, out.setting("filling", filling)));
    out.loop("front", {start, tile.box[0].end}, per_round, [&](ExprId front) {
        tile.advance(front, out.sub(front, start));
        for (std::size_t i = 0, joined = 0; i < sweeps.size(); ++i) {
            const Pipeline::Sweep& sweep = pipeline.sweeps[i];
            const std::int64_t rate = pipeline.head(sweep).rates[0];
            sweeps[i].lead = out.setting("lead", sweep.lead);
            const ExprId first = out.add(out.mul(front, out.index(rate)), sweeps[i].lead);
            const Extent round{first, out.plus(first, rate * per_round)};
            const Extent region = tile.region(sweep).front();
            const Extent rows = sweeps[i].rows = {out.let("from", out.max(round.begin, region.begin)),
                                                  out.let("to", out.min(round.end, region.end))};
            if (sweep.joins_next) continue;
            SweepRows::run(std::span(sweeps).subspan(joined, i + 1 - joined),
                           blocks_of(joined == i ? rows : round, sweep));
            joined = i + 1;
        }
    });
}

}  // namespace tegula::lower
