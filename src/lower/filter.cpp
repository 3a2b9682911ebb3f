#include "lower/filter.h"

#include <algorithm>

#include "lower/loops.h"

namespace tegula::lower {
namespace {

using namespace ir;
using plan::FilterMember;
using plan::Signal;

/// An element of a flat buffer.
struct Pointer {
    VarId buffer;
    ExprId index;
};

/// Elements that will be needed soon.
struct Stretch {
    Pointer first;
    ExprId count;
};

class FilterTile {
public:
    FilterTile(KernelWriter& out, const device::Cpu& cpu)
        : out_(out),
          kernel_(out.kernel),
          filter_(*out.plan.filter),
          vector_bytes_(cpu.vector_bytes),
          layout_(plan::lay_out(kernel_, filter_, out.plan.tile[0], vector_bytes_)),
          cells_(filter_.members.size()),
          turns_(filter_.members.size()) {
        out.set_scratch_bytes(layout_.bytes);
    }

    void put(Extent cells) {
        const std::size_t last = filter_.members.size() - 1;
        for (std::size_t i = last + 1; i-- > 0;) {
            cells_[i] = i == last ? cells : needed_of(filter_.members[i]);
            const ExprId period = out_.index(filter_.members[i].period);
            turns_[i] = {out_.let("turn", out_.floor_div(cells_[i].begin, period)),
                         out_.let("turn", out_.ceil_div(cells_[i].end, period))};
        }
        out_.when(out_.has_cells({cells}), [&] {
            for (member_ = 0; member_ <= last; ++member_) {
                put_sums();
                if (member_ < last) put_rest();
            }
        });
    }

private:
    const FilterMember& member() const { return filter_.members[member_]; }
    const plan::FilterLayout::Member& place() const { return layout_.members[member_]; }
    int lanes_of(Type type) const { return vector_bytes_ / byte_size(type); }
    ExprId turn_count() { return out_.sub(turns_[member_].end, turns_[member_].begin); }
    VarId scratch(const std::string& name, Type type, std::int64_t offset) {
        return out_.scratch(name, type, out_.setting(name, offset));
    }

    /// The entry that a turn reaches at some offset. Offsets depend on the tap count, which the code must not.
    ExprId entry(const plan::Reach& reach, ExprId turn, std::int64_t offset) {
        return out_.add(out_.mul(turn, out_.index(reach.stride)), out_.setting("reach", offset));
    }

    /// What lies outside the array is read at its nearest end, or not at all.
    Extent needed_of(const FilterMember& producer) {
        const Extent turns = turns_[producer.consumer];
        const ExprId extent = kernel_[producer.rest.writes[0].var].shape[0];
        const auto inside = [&](ExprId at) { return out_.max(out_.min(at, out_.plus(extent, -1)), out_.index(0)); };
        return {out_.let("begin", inside(entry(producer.needed, turns.begin, producer.needed.first))),
                out_.let("end",
                         out_.plus(inside(entry(producer.needed, out_.plus(turns.end, -1), producer.needed.last)), 1))};
    }

    /// The first element of an entry, which need not lie inside the array.
    Pointer entry_of(VarId array, ExprId entry) {
        Cell cell(kernel_[array].shape.size(), out_.index(0));
        cell[0] = entry;
        const Block flat = out_.flatten({Let{out_.counter("unused"), out_.load(array, cell)}});
        const Expr& load = kernel_[as<Let>(flat[0])->value];
        return {load.var, load.args[0]};
    }

    ExprId sample(const Signal& signal, ExprId entry, ExprId component) {
        const std::vector<ExprId> shape = kernel_[signal.array].shape;
        Expr load{
            .op = Op::Load, .type = kernel_[signal.array].type, .args = Cell(shape.size(), entry), .var = signal.array};
        for (std::size_t axis = shape.size(); axis-- > 1; component = out_.floor_div(component, shape[axis]))
            load.args[axis] = out_.binary(Op::Mod, component, shape[axis]);
        load.borders.assign(shape.size(), Border::Inside);
        load.borders[0] = signal.border;
        if (signal.fill) load.args.push_back(signal.fill);
        return out_.convert(signal.type, out_.make(std::move(load)));
    }

    /// Visits each of some rows: all in one vector loop if shuffles can serve, and otherwise one after another.
    void each_row(std::int64_t rows, ExprId length, Type type, const std::function<void(ExprId row, ExprId at)>& body) {
        if (rows > plan::most_shuffled_rows) {
            return out_.loop("row", {out_.index(0), out_.index(rows)}, 1, [&](ExprId row) {
                exact_row(out_, {out_.index(0), length}, 1, [&](ExprId at) { body(row, at); });
            });
        }
        const auto all_rows = [&](ExprId at) {
            for (std::int64_t row = 0; row < rows; ++row) body(out_.index(row), at);
        };
        exact_row(out_, {out_.index(0), length}, lanes_of(type), all_rows, RowEnds::Scalar);
    }

    /// Where a tile's samples are, with the border applied.
    struct Rows {
        VarId dealt;
        ExprId pitch;
        ExprId origin;  ///< The sample at their start, in turn 0.
        Pointer array;
        ExprId in_place;  ///< The array itself serves.
        Stretch next;
    };

    Rows deal(std::size_t number) {
        const Signal& signal = member().signals[number];
        const ExprId offset = out_.setting("reach", signal.reach.first);
        const ExprId stride = out_.index(signal.reach.stride);
        const ExprId width = out_.index(signal.width);
        const ExprId first = out_.let("first", out_.add(out_.mul(turns_[member_].begin, stride), offset));
        const ExprId length =
            out_.let("length", out_.add(turn_count(), out_.setting("overhang", signal.overhang() + 1)));
        Rows rows{scratch("rows", signal.type, place().rows[number]),
                  out_.setting("pitch", place().row_pitches[number]), out_.mul(offset, width),
                  entry_of(signal.array, first), out_.boolean(false)};
        if (signal.rows() == 1 && signal.type == kernel_[signal.array].type) {
            const ExprId end =
                out_.plus(out_.add(first, length), std::int64_t{plan::filter_block} * lanes_of(signal.type));
            rows.in_place = out_.let(
                "inside", out_.both(out_.less(out_.index(-1), first), out_.less(end, kernel_[signal.array].shape[0])));
        }
        out_.when(rows.in_place, {}, [&] {
            each_row(signal.rows(), out_.plus(length, -1), signal.type, [&](ExprId row, ExprId at) {
                const ExprId from = out_.add(out_.add(first, out_.mul(at, stride)), out_.floor_div(row, width));
                out_.put(Builder::store(rows.dealt, {out_.add(out_.mul(row, rows.pitch), at)},
                                        sample(signal, from, out_.binary(Op::Mod, row, width))));
            });
        });
        const bool in_tile =
            std::any_of(filter_.members.begin(), filter_.members.end() - 1,
                        [&](const FilterMember& other) { return other.rest.writes[0].var == signal.array; });
        const ExprId all = out_.index(signal.rows());
        rows.next = {{rows.array.buffer, out_.add(rows.array.index, out_.mul(length, all))},
                     in_tile ? out_.index(0) : out_.mul(turn_count(), all)};
        return rows;
    }

    /// The cells that the tile is about to store.
    Stretch results(const Stretch& otherwise) {
        const std::vector<prepare::Write>& writes = member().rest.writes;
        const auto dense = std::ranges::find_if(writes, [](const prepare::Write& write) {
            return write.kind == prepare::Write::Kind::Dense && write.axes[0] == 0;
        });
        if (member_ + 1 < filter_.members.size() || dense == writes.end()) return {otherwise.first, out_.index(0)};
        const Cell& shape = kernel_[dense->var].shape;
        const ExprId width = out_.product({shape.begin() + 1, shape.end()});
        const Extent cells = cells_[member_];
        return {{out_.new_buffer(dense->var), out_.mul(cells.begin, width)},
                out_.mul(out_.sub(cells.end, cells.begin), width)};
    }

    /// Lists a run's weights, and gives their number.
    ExprId put_weights(const plan::TapRun& run, VarId weights) {
        if (!run.loop) {
            for (std::int64_t i = 0; i < std::ssize(run.weights); ++i)
                out_.put(Builder::store(weights, {out_.index(i)}, run.weights[i]));
            return out_.index(std::ssize(run.weights));
        }
        const Range& loop = *run.loop;
        const ExprId counter = out_.read(loop.var);
        const ExprId tap = run.backwards ? out_.plus(out_.sub(loop.end, counter), -1) : out_.sub(counter, loop.begin);
        out_.put(For{loop, {Builder::store(weights, {tap}, run.weights[0])}});
        return out_.sub(loop.end, loop.begin);
    }

    /// One of so many equal parts of a stretch.
    Stretch part_of(const Stretch& whole, ExprId part, std::int64_t parts) {
        const ExprId share = out_.ceil_div(whole.count, out_.index(parts));
        return {{whole.first.buffer, out_.add(whole.first.index, out_.mul(part, share))}, share};
    }

    void put_run(const plan::TapRun& run, const Rows& rows, Pointer sums, bool adds, const Stretch& read,
                 const Stretch& written) {
        const Signal& signal = member().signals[run.signal];
        const VarId weights = scratch("weights", signal.type, place().weights);
        const ExprId taps = put_weights(run, weights);
        const auto correlate = [&](Pointer samples) {
            out_.put(Hint{Hint::Kind::Correlate,
                          {sums.buffer, samples.buffer, weights, read.first.buffer, written.first.buffer},
                          {sums.index, samples.index, out_.index(0), read.first.index, written.first.index,
                           turn_count(), rows.pitch, out_.sub(run.start, rows.origin), taps, out_.index(adds ? 1 : 0),
                           read.count, written.count, out_.index(signal.rows()), out_.index(run.gap)},
                          lanes_of(signal.type)});
        };
        out_.when(
            rows.in_place, [&] { correlate(rows.array); },
            [&] {
                correlate({rows.dealt, out_.index(0)});
            });
    }

    void put_sums() {
        std::vector<Rows> rows;
        std::vector<std::int64_t> calls(member().signals.size());
        for (std::size_t i = 0; i < member().signals.size(); ++i) rows.push_back(deal(i));
        const std::int64_t period = member().period;
        for (const plan::WindowSum& sum : member().sums) {
            for (const plan::TapRun& run : sum.runs) calls[run.signal] += sum.variants * period;
        }
        // Each call fetches its part of what comes next.
        std::vector<std::int64_t> made(calls.size());
        const ExprId pitch = member().sums.empty() ? ExprId{} : out_.setting("pitch", place().sum_pitch);
        const ExprId phase_pitch = period == 1 ? ExprId{} : out_.setting("pitch", place().phase_pitch);
        for (std::size_t i = 0; i < member().sums.size(); ++i) {
            const plan::WindowSum& sum = member().sums[i];
            const Type type = kernel_[sum.result].type;
            const VarId sums = scratch("sums", type, place().sums[i]);
            const VarId phases = period == 1 ? sums : scratch("phases", type, place().phases);
            kernel_[sum.result].shape[1] = pitch;
            out_.keep_in(sum.result, sums, out_.mul(turns_[member_].begin, out_.index(-period)));

            const ExprId phase = period == 1 ? out_.index(0) : out_.read(member().phase);
            const ExprId start = out_.mul(sum.variant, pitch);
            Block body = out_.capture([&] {
                for (const plan::TapRun& run : sum.runs) {
                    const ExprId call =
                        out_.add(out_.plus(out_.mul(sum.variant, out_.index(period)), made[run.signal]), phase);
                    const Stretch written =
                        run.signal == 0 ? results(rows[0].next) : Stretch{rows[0].array, out_.index(0)};
                    put_run(run, rows[run.signal], {phases, period == 1 ? start : out_.mul(phase, phase_pitch)},
                            &run != sum.runs.data(), part_of(rows[run.signal].next, call, calls[run.signal]),
                            part_of(written, call, calls[run.signal]));
                    made[run.signal] += sum.variants * period;
                }
            });
            if (period > 1) {
                body = out_.capture([&] {
                    out_.put(For{{member().phase, out_.index(0), out_.index(period)}, std::move(body)});
                    each_row(period, turn_count(), type, [&](ExprId row, ExprId at) {
                        out_.put(Builder::store(sums,
                                                {out_.add(out_.add(start, out_.mul(at, out_.index(period))), row)},
                                                out_.load(phases, {out_.add(out_.mul(row, phase_pitch), at)})));
                    });
                });
            }
            out_.put_all(nest(sum.loops, std::move(body)));
        }
    }

    void put_rest() {
        const prepare::Stage& rest = member().rest;
        const VarId result = rest.writes[0].var;
        const Cell shape = kernel_[result].shape;
        const ExprId width = out_.product({shape.begin() + 1, shape.end()});
        out_.keep_in(result, scratch(kernel_[result].name, kernel_[result].type, place().result),
                     out_.unary(Op::Neg, out_.mul(cells_[member_].begin, width)));
        exact_row(
            out_, cells_[member_], out_.plan.vectors[filter_.members.size() - 1 - member_].lanes,
            [&](ExprId x) {
                put_values_first(substitution(kernel_, {{rest.ranges[0].var, x}})(rest.body), result);
            },
            RowEnds::Overlapping);
    }

    /// Stores with no load between them, such as those of a complex number's parts, join into whole vectors.
    void put_values_first(Block body, VarId result) {
        const auto is_plain = [&](const Stmt& stmt) {
            const auto loads_result = [&](ExprId id) {
                return kernel_[id].op == Op::Load && kernel_[id].var == result;
            };
            const auto* store = as<Store>(stmt);
            return (as<Let>(stmt) != nullptr || (store != nullptr && store->var == result)) &&
                   std::ranges::none_of(all_exprs(kernel_, exprs_of(stmt)), loads_result);
        };
        if (!std::ranges::all_of(body, is_plain)) return out_.put_all(std::move(body));
        Block stores;
        for (Stmt& stmt : body) {
            if (auto* store = as<Store>(stmt)) {
                store->value = out_.let("part", store->value);
                stores.push_back(std::move(stmt));
            } else {
                out_.put_all({std::move(stmt)});
            }
        }
        out_.put_all(std::move(stores));
    }

    KernelWriter& out_;
    Kernel& kernel_;
    const plan::Filter& filter_;
    int vector_bytes_;
    plan::FilterLayout layout_;
    Box cells_;  ///< That each member computes.
    Box turns_;
    std::size_t member_ = 0;
};

}  // namespace

void put_filter_tile(KernelWriter& out, const device::Cpu& cpu, Extent cells) { FilterTile(out, cpu).put(cells); }

}  // namespace tegula::lower
