#include "plan/teams.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "plan/arithmetic.h"
#include "plan/banks.h"
#include "plan/independence.h"
#include "prepare/accesses.h"

namespace tegula::plan {
namespace {

using namespace ir;
using prepare::Write;

/// Loops with fewer turns are not worth sharing, and those that may have more are not a matrix's.
constexpr std::int64_t fewest_turns = 4;
constexpr std::int64_t most_team_turns = 1 << 16;
constexpr std::int64_t largest_team = 128;
/// Each member may have its own copy of an array this large, or hold a row this long in registers.
constexpr std::int64_t largest_copied = 64;
constexpr std::int64_t longest_row = 32;
/// The loops along such a row are written out, up to this many operations.
constexpr double most_unrolled = 6000;
/// A lone thread holds between these many words of results, so that they can take the place of its inputs.
constexpr int fewest_held_words = 4;
constexpr int most_held_words = 64;

bool meet(const VarSet& a, const VarSet& b) {
    return std::ranges::any_of(a, [&](VarId var) { return b.contains(var); });
}

/// Finds the loops whose turns can be shared.
class SharedLoops {
public:
    SharedLoops(prepare::Program& program, const prepare::Stage& stage, const CellLine& line, const Block& cell)
        : program_(program), varying_(line.varying) {
        for (const Write& write : stage.writes) {
            if (write.kind == Write::Kind::Reduce || write.kind == Write::Kind::Accumulate) totals.insert(write.var);
        }
        find(cell);
    }

    bool can_share(const For& loop) const {
        prepare::Intervals& intervals = program_.intervals;
        return intervals.estimate.most_iterations(loop.range) <= most_team_turns &&
               has_independent_turns(program_, loop, totals) &&
               intervals.most_iterations(loop.range) <= most_team_turns;
    }

    std::vector<const For*> shared;
    std::set<const For*> in_step;  ///< Loops that all cells run alike, and which so may hold barriers.
    VarSet totals;                 ///< What the stage accumulates, in any order.

private:
    void find(const Block& block) {
        const auto is_uniform = [&](ExprId bound) { return !meet(reads_of(program_.call.kernel, bound), varying_); };
        for (const Stmt& stmt : block) {
            const auto* loop = as<For>(stmt);
            if (loop == nullptr) continue;
            const bool is_long = program_.intervals.estimate.most_iterations(loop->range) >= fewest_turns ||
                                 (loop->body.size() == 1 && as<For>(loop->body.front()) != nullptr);
            if (is_long && can_share(*loop)) {
                shared.push_back(loop);
            } else if (is_uniform(loop->range.begin) && is_uniform(loop->range.end) && !breaks_out(loop->body)) {
                in_step.insert(loop);
                varying_.erase(loop->range.var);
                find(loop->body);
            }
        }
    }

    prepare::Program& program_;
    VarSet varying_;
};

class TeamBuilder {
public:
    TeamBuilder(prepare::Program& program, const prepare::Stage& stage, const CellLine& line, const Block& cell,
                int size)
        : program_(program),
          kernel_(program.call.kernel),
          build_(kernel_),
          cell_(cell),
          loops_(program, stage, line, cell),
          team_{size, counter("member", size)} {
        for (const Write& write : stage.writes) {
            if (!loops_.totals.contains(write.var)) common_.insert(write.var);
        }
    }

    std::optional<Teamwork> build() {
        if (loops_.shared.empty() || !place_arrays(cell_)) return std::nullopt;
        team_.body = share(cell_);
        if (failed_) return std::nullopt;
        hold_rows();
        return std::move(team_);
    }

private:
    /// What the statements since the last barrier did to shared memory.
    struct Uses {
        VarSet reads;
        VarSet writes;

        bool clash(const Uses& other) const {
            return meet(writes, other.reads) || meet(writes, other.writes) || meet(reads, other.writes);
        }
    };
    struct Phase {
        Uses by_all;
        Uses by_first;
        bool has_shared_loop = false;
    };
    enum class Doer : std::uint8_t { All, First, Each };

    VarId counter(const std::string& name, std::int64_t count) {
        const VarId var = kernel_.add(Var{name, Type::I64, {}, Role::Index});
        program_.intervals.define(Range{var, build_.index(0), build_.index(count)});
        return var;
    }

    bool is_shared(const For* loop) const { return std::ranges::count(loops_.shared, loop) > 0; }

    /// The loop inside one that has too few turns for the team, if its turns can be shared too.
    const For* inner_shared(const For& loop) const {
        const For* inner = loop.body.size() == 1 ? as<For>(loop.body.front()) : nullptr;
        const bool joins = inner != nullptr && prepare::constant_count(kernel_, inner->range).value_or(0) > 0 &&
                           prepare::constant_count(kernel_, loop.range).value_or(team_.size) < team_.size;
        return joins && loops_.can_share(*inner) ? inner : nullptr;
    }

    /// Decides for each array that the team declares: a copy for each member, a row for each, or shared memory.
    bool place_arrays(const Block& block) {
        for (const Stmt& stmt : block) {
            if (loops_.in_step.contains(as<For>(stmt)) && !place_arrays(as<For>(stmt)->body)) return false;
            const auto* declare = as<Declare>(stmt);
            if (declare == nullptr || kernel_[declare->var].shape.empty()) continue;
            const VarId array = declare->var;
            const std::int64_t size = prepare::constant_size(kernel_, array).value_or(0);
            if (size == 0 || size > most_team_turns) return false;
            const auto writes = [&](const For* loop) { return writes_of(loop->body).contains(array); };
            if (size <= largest_copied && std::ranges::none_of(loops_.shared, writes)) continue;
            VarSet unrolled;
            const std::int64_t rows = integer_of(kernel_, kernel_[array].shape.front()).value_or(1);
            if (size / rows <= longest_row && keeps_to_rows(block, array, unrolled)) {
                Var row = kernel_[array];
                row.shape.front() = build_.index(1);
                rows_[array] = kernel_.add(std::move(row));
                unrolled_.merge(unrolled);
            } else {
                team_.shared.insert(array);
                common_.insert(array);
            }
        }
        return true;
    }

    /// Whether each member touches only the row with its number, at subscripts that unrolling makes constants.
    bool keeps_to_rows(const Block& block, VarId array, VarSet& unrolled) {
        return std::ranges::all_of(block, [&](const Stmt& stmt) {
            const auto* loop = as<For>(stmt);
            if (loops_.in_step.contains(loop)) return keeps_to_rows(loop->body, array, unrolled);
            const std::vector<Access> accesses = accesses_to(kernel_, {stmt}, array);
            if (accesses.empty()) return true;
            if (!is_shared(loop) || inner_shared(*loop) != nullptr || integer_of(kernel_, loop->range.begin) != 0 ||
                program_.intervals.most_iterations(loop->range) > team_.size) {
                return false;
            }
            VarSet counters;
            for (const Access& access : accesses) {
                if (access.subscripts[0] != build_.read(loop->range.var) || access.borders[0] != Border::Inside)
                    return false;
                for (std::size_t axis = 1; axis < access.subscripts.size(); ++axis)
                    counters.merge(reads_of(kernel_, access.subscripts[axis]));
            }
            unrolled.insert(counters.begin(), counters.end());
            return unrolled_size(loop->body, counters) <= most_unrolled && counters.empty();
        });
    }

    /// Takes those of the counters out whose loops can be written out.
    double unrolled_size(const Block& block, VarSet& counters) const {
        double size = 0;
        for (const Stmt& stmt : block) {
            for (const ExprId id : all_exprs(kernel_, exprs_of(stmt))) size += kernel_[id].type != Type::I64 ? 1 : 0;
            const auto* loop = as<For>(stmt);
            const auto count = loop != nullptr ? prepare::constant_count(kernel_, loop->range) : std::nullopt;
            const double turns = count && counters.erase(loop->range.var) > 0 ? real(*count) : 1;
            for (const Block* inner : blocks_of(stmt)) size += turns * unrolled_size(*inner, counters);
        }
        return size;
    }

    void hold_rows() {
        team_.body = Rewriter(kernel_, [&](Expr node) {
            if (node.op != Op::Load || !rows_.contains(node.var)) return ExprId{};
            node.var = rows_.at(node.var);
            node.args[0] = build_.index(0);
            return kernel_.add(std::move(node));
        })(std::move(team_.body));
        edit(team_.body, [&](Stmt& stmt) {
            if (auto* loop = as<For>(stmt)) loop->unrolled = unrolled_.contains(loop->range.var);
            if (auto* declare = as<Declare>(stmt); declare != nullptr && rows_.contains(declare->var))
                declare->var = rows_.at(declare->var);
            if (auto* store = as<Store>(stmt); store != nullptr && rows_.contains(store->var)) {
                store->var = rows_.at(store->var);
                store->subscripts[0] = build_.index(0);
            }
        });
    }

    /// Deals the turns of a nest of loops to the members. All ranges but a lone one have constant bounds.
    Block deal(const std::vector<Range>& ranges, Block body) {
        std::int64_t most = 1;
        for (const Range& range : ranges) most *= program_.intervals.most_iterations(range);
        const std::int64_t turns = ceil_div(most, team_.size);
        const VarId turn = counter("turn", turns);
        const ExprId number =
            build_.add(build_.read(team_.member),
                       build_.mul(turns > 1 ? build_.read(turn) : build_.index(0), build_.index(team_.size)));
        ExprId rest = number;
        for (std::size_t i = ranges.size(); i-- > 0;) {
            ExprId value = rest;
            if (i > 0) {
                const ExprId count =
                    build_.constant(Scalar::integer(Type::U32, program_.intervals.most_iterations(ranges[i])));
                value = build_.convert(Type::I64, build_.binary(Op::Mod, build_.convert(Type::U32, rest), count));
                rest = build_.convert(Type::I64, build_.binary(Op::FloorDiv, build_.convert(Type::U32, rest), count));
            }
            value = team_.counters[ranges[i].var] = build_.add(ranges[i].begin, value);
            body.insert(body.begin(), Let{ranges[i].var, value});
        }
        const bool is_constant = prepare::constant_count(kernel_, ranges.front()).has_value();
        if (!is_constant || most % team_.size != 0 || most == 0) {
            const ExprId count =
                is_constant ? build_.index(most) : build_.sub(ranges.front().end, ranges.front().begin);
            body = {If{build_.binary(Op::Lt, number, count), std::move(body)}};
        }
        return turns > 1 ? nest({{turn, build_.index(0), build_.index(turns)}}, std::move(body)) : body;
    }

    Block deal(const For& loop) {
        const For* inner = inner_shared(loop);
        return inner != nullptr ? deal({loop.range, inner->range}, inner->body) : deal({loop.range}, loop.body);
    }

    Block clear(VarId array) {
        std::vector<Range> ranges;
        std::vector<ExprId> subscripts;
        for (const ExprId extent : kernel_[array].shape) {
            ranges.push_back({counter("i", integer_of(kernel_, extent).value_or(0)), build_.index(0), extent});
            subscripts.push_back(build_.read(ranges.back().var));
        }
        return deal(ranges, {Builder::store(array, subscripts, build_.zero(kernel_[array].type))});
    }

    void end_phase(Block& out) {
        if (out.empty() || as<Hint>(out.back()) == nullptr) out.emplace_back(Hint{Hint::Kind::Barrier});
        phase_ = {};
    }

    void put(Block work, Doer doer, Block& out) {
        Uses uses{reads_of(kernel_, work), writes_of(work)};
        for (VarSet* vars : {&uses.reads, &uses.writes})
            std::erase_if(*vars, [&](VarId var) { return !common_.contains(var); });
        // An array that starts in a phase of its own can take the place of those that end before it.
        const bool starts_array = !std::ranges::includes(started_, uses.writes);
        if (uses.clash(phase_.by_all) || (doer != Doer::First && uses.clash(phase_.by_first)) ||
            (starts_array && phase_.has_shared_loop)) {
            end_phase(out);
        }
        started_.insert(uses.writes.begin(), uses.writes.end());
        Uses& so_far = doer == Doer::First ? phase_.by_first : phase_.by_all;
        so_far.reads.merge(uses.reads);
        so_far.writes.merge(uses.writes);
        phase_.has_shared_loop = phase_.has_shared_loop || doer == Doer::Each;
        if (doer == Doer::First) {
            const ExprId is_first = build_.binary(Op::Eq, build_.read(team_.member), build_.index(0));
            auto* last = out.empty() ? nullptr : as<If>(out.back());
            if (last == nullptr || last->condition != is_first) last = as<If>(out.emplace_back(If{is_first}));
            std::ranges::move(work, std::back_inserter(last->then));
        } else {
            std::ranges::move(work, std::back_inserter(out));
        }
    }

    bool holds_shared_loop(const Block& block) const {
        bool found = false;
        walk(block, [&](const Stmt& stmt) { found = found || is_shared(as<For>(stmt)); });
        return found;
    }

    Block share(const Block& block) {
        Block out;
        for (auto stmt = block.begin(); stmt != block.end(); ++stmt) {
            const auto* loop = as<For>(*stmt);
            if (const auto* declare = as<Declare>(*stmt); declare != nullptr && team_.shared.contains(declare->var)) {
                if (!kernel_[declare->var].starts_unset &&
                    elements_set(kernel_, {stmt + 1, block.end()}, declare->var, true) !=
                        prepare::constant_size(kernel_, declare->var)) {
                    put(clear(declare->var), Doer::Each, out);
                }
                continue;
            }
            if (is_shared(loop)) {
                put(deal(*loop), Doer::Each, out);
                continue;
            }
            const Block alone{*stmt};
            VarSet written = writes_of(alone);
            const VarSet locals = locals_of(alone);
            const std::size_t for_team =
                std::erase_if(written, [&](VarId var) { return common_.contains(var) || loops_.totals.contains(var); });
            const bool for_member = !std::ranges::includes(locals, written);
            if (loops_.in_step.contains(loop) &&
                (holds_shared_loop(loop->body) || (for_team > 0 && for_member) || meet(locals, team_.shared))) {
                end_phase(out);
                Block body = share(loop->body);
                end_phase(body);
                out.emplace_back(For{loop->range, std::move(body)});
                continue;
            }
            failed_ = failed_ || (for_team > 0 && for_member);
            put(alone, for_team > 0 ? Doer::First : Doer::All, out);
        }
        return out;
    }

    prepare::Program& program_;
    Kernel& kernel_;
    Builder build_;
    const Block& cell_;
    SharedLoops loops_;
    Teamwork team_;
    VarSet common_;                ///< The arrays in shared memory that the cell writes.
    std::map<VarId, VarId> rows_;  ///< For an array of which each member holds a row, that row.
    VarSet unrolled_;
    VarSet started_;
    Phase phase_;
    bool failed_ = false;
};

/// A lone thread works out its last stores' values first, and makes the stores in a phase of their own.
Teamwork work_alone(Kernel& kernel, const prepare::Stage& stage, Block body) {
    auto first = body.end();
    int words = 0;
    for (; first != body.begin(); --first) {
        const auto* store = as<Store>(*(first - 1));
        if (store == nullptr || std::ranges::count(stage.writes, store->var, &Write::var) == 0) break;
        words += std::max(1, byte_size(kernel[store->var].type) / 4);
    }
    if (words < fewest_held_words || words > most_held_words) return {.body = std::move(body)};
    Block stores(first, body.end());
    body.erase(first, body.end());
    for (Stmt& stmt : stores) {
        Store& store = *as<Store>(stmt);
        const VarId value = kernel.add(Var{kernel[store.var].name, kernel[store.value].type, {}, Role::Value});
        body.emplace_back(Let{value, std::exchange(store.value, Builder(kernel).read(value))});
    }
    body.emplace_back(Hint{Hint::Kind::Barrier});
    std::ranges::move(stores, std::back_inserter(body));
    return {.body = std::move(body)};
}

}  // namespace

std::vector<int> team_sizes(prepare::Program& program, const prepare::Stage& stage, const CellLine& line,
                            const Block& cell) {
    std::set<int, std::greater<>> rows;
    for (const For* loop : SharedLoops(program, stage, line, cell).shared)
        rows.insert(static_cast<int>(std::min(program.intervals.estimate.most_iterations(loop->range), largest_team)));
    if (rows.empty()) return {};
    std::vector<int> sizes{warp_threads};
    for (const int size : rows) {
        if (size >= fewest_turns && size != warp_threads && sizes.size() < 3) sizes.push_back(size);
    }
    return sizes;
}

std::optional<Teamwork> share_cell(prepare::Program& program, const prepare::Stage& stage, const CellLine& line,
                                   const Block& cell, int size) {
    if (size == 1) return work_alone(program.call.kernel, stage, cell);
    return TeamBuilder(program, stage, line, cell, size).build();
}

}  // namespace tegula::plan
