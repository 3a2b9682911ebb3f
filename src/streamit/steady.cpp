// A part's kernel: for each chunk, a stage for each region, between copies of the tapes' histories.

#include <algorithm>
#include <numeric>

#include "streamit/cells.h"
#include "streamit/kernels.h"

namespace tegula::streamit {
namespace {

using namespace ir;

/// A shorter history is copied by one thread.
constexpr std::int64_t least_parallel_history = 2048;
/// Rows are an odd number of cache lines apart, so that they fall in different sets.
constexpr std::int64_t line_words = 16;

class SteadyWriter {
public:
    SteadyWriter(Analysis& analysis, const Layout& layout, int part)
        : analysis_(analysis), layout_(layout), part_(part), code_(kernel_), build_(kernel_), state_(analysis) {}

    Kernel run() {
        kernel_.name = analysis_.graph.name;
        kernel_.inputs = {code_.variable("iterations", Type::I64, Role::Input)};
        iterations_ = build_.read(kernel_.inputs[0]);
        const std::int64_t chunk = layout_.parts[part_].chunk;
        const VarId counter = code_.variable("chunk", Type::I64, Role::Index);
        done_ = chunk == 0 ? build_.index(0) : times(build_.read(counter), chunk);
        for (int tape = 0; tape < std::ssize(layout_.tapes); ++tape) {
            if (part_of(layout_.tapes[tape]) == part_) array_of(tape);
        }

        copy_histories(true, false);
        Block body = code_.capture([&] {
            copy_histories(false, false);
            for (const Region& region : layout_.regions) {
                if (region.part == part_) write_region(region);
            }
            copy_histories(false, true);
        });
        if (chunk == 0) {
            std::ranges::move(body, std::back_inserter(code_.out));
        } else {
            const ExprId chunks = build_.binary(Op::FloorDiv, plus(iterations_, chunk - 1), build_.index(chunk));
            code_.put(For{{counter, build_.index(0), chunks}, std::move(body)});
        }
        copy_histories(true, true);
        std::ranges::move(code_.out, std::back_inserter(kernel_.body));
        return std::move(kernel_);
    }

private:
    ExprId times(ExprId value, std::int64_t factor) { return build_.mul(value, build_.index(factor)); }
    ExprId plus(ExprId value, std::int64_t more) { return build_.add(value, build_.index(more)); }

    /// What the chunk in hand has of something that each steady state has `each` of.
    ExprId in_chunk(std::int64_t each) {
        const std::int64_t chunk = layout_.parts[part_].chunk;
        const ExprId left = times(build_.sub(iterations_, done_), each);
        return chunk == 0 ? left : build_.min(left, build_.index(chunk * each));
    }

    int part_of(const Tape& tape) const {
        const int region = layout_.bundles[tape.bundle].region;
        return region < 0 ? -1 : layout_.regions[region].part;
    }

    std::vector<ExprId> with_row(const Tape& tape, ExprId row, ExprId column) {
        return tape.rows() == 1 ? std::vector{column} : std::vector{row, column};
    }

    VarId array_of(int number) {
        VarId& array = arrays_[number];
        if (array) return array;
        const Tape& tape = layout_.tapes[number];
        const ExprId rows = build_.index(tape.rows());
        const std::int64_t lines =
            (tape.history + layout_.parts[part_].chunk * tape.words / tape.phases) / line_words + 1;
        const ExprId columns = tape.whole ? plus(times(iterations_, tape.words / tape.phases), tape.history)
                                          : build_.index((lines | 1) * line_words);
        const bool own = part_of(tape) == part_;
        array =
            kernel_.add(Var{tape.name, tape.type, with_row(tape, rows, columns), own ? Role::Mutable : Role::Input});
        if (!own) {
            kernel_.inputs.push_back(array);
            return array;
        }
        kernel_[array].starts_unset = true;
        kernel_.body.emplace_back(Declare{array});
        if (tape.whole) kernel_.results.push_back({tape.name, array});
        if (tape.history > 0) {
            histories_[number] = carried_array(history_name(tape), tape.type,
                                               with_row(tape, rows, build_.index(tape.history)), code_, kernel_.body);
        }
        return array;
    }

    /// Puts the histories before the tapes' first columns, or `saves` them from the last.
    void copy_histories(bool whole, bool saves) {
        for (const auto& [number, history] : histories_) {
            const Tape& tape = layout_.tapes[number];
            if (tape.whole != whole) continue;
            const std::int64_t each = tape.words / tape.phases;
            const VarId counter = code_.variable("i", Type::I64, Role::Index);
            const VarId row = code_.variable("row", Type::I64, Role::Index);
            kernel_[counter].rolled = kernel_[row].rolled = true;
            const ExprId shift = !saves ? build_.index(0) : whole ? times(iterations_, each) : in_chunk(each);
            const std::vector<ExprId> kept = with_row(tape, build_.read(row), build_.read(counter));
            const std::vector<ExprId> live = with_row(tape, build_.read(row), build_.add(shift, build_.read(counter)));
            const Store store = saves ? Builder::store(history, kept, build_.load(arrays_.at(number), live))
                                      : Builder::store(arrays_.at(number), live, build_.load(history, kept));
            std::vector<Range> ranges = {{counter, build_.index(0), build_.index(tape.history)}};
            if (tape.rows() > 1) ranges.insert(ranges.begin(), {row, build_.index(0), build_.index(tape.rows())});
            const bool parallel = tape.history * tape.rows() >= least_parallel_history;
            code_.put(parallel ? Each{ranges, {store}, analysis_.graph.place} : nest(ranges, {store}).front());
        }
    }

    void write_region(const Region& region) {
        const VarId cell = code_.variable("cell", Type::I64, Role::Index);
        const auto shelf_of = [&](int number) {
            const Tape& tape = layout_.tapes[number];
            const std::int64_t each = tape.words / tape.phases;
            const ExprId first = plus(tape.whole ? times(done_, each) : build_.index(0), tape.history);
            return Shelf{array_of(number), build_.add(first, times(build_.read(cell), each / region.cells)),
                         each / region.cells > 1};
        };
        const auto state_array = [&](Type type) { return state_.array(type, code_, kernel_.body); };
        write_cells(analysis_, layout_, region, code_,
                    {{cell, build_.index(0), in_chunk(region.cells)}, shelf_of, state_, state_array});
    }

    Analysis& analysis_;
    const Layout& layout_;
    int part_;
    Kernel kernel_;
    Code code_;
    Builder build_;
    State state_;
    ExprId iterations_;
    ExprId done_;  ///< The steady states before the chunk in hand.
    std::map<int, VarId> arrays_;
    std::map<int, VarId> histories_;
};

}  // namespace

std::string history_name(const Tape& tape) { return tape.name + " history"; }

Kernel steady_kernel(Analysis& analysis, const Layout& layout, int part) {
    return SteadyWriter(analysis, layout, part).run();
}

}  // namespace tegula::streamit
