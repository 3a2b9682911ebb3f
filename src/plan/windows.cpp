#include "plan/windows.h"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <unordered_set>

#include "ir/fold.h"
#include "plan/arithmetic.h"
#include "plan/work.h"
#include "prepare/accesses.h"

namespace tegula::plan {
namespace {

using namespace ir;

constexpr std::int64_t longest_window_period = 512;
constexpr std::int64_t largest_rate = 64;
/// No shared memory holds more elements, and sums of products of such numbers do not overflow.
constexpr std::int64_t modest_subscript = 1 << 20;

bool is_modest(std::int64_t value) { return value >= -modest_subscript && value <= modest_subscript; }

bool is_uniform(const Kernel& kernel, const CellLine& line, ExprId id) {
    const Expr& expr = kernel[id];
    if (expr.args.empty()) return !line.varying.contains(expr.var);
    return std::ranges::none_of(reads_of(kernel, id), [&](VarId var) { return line.varying.contains(var); });
}

/// A constant, or a small integer parameter, such as a factor of decimation.
std::optional<std::int64_t> rate_of(prepare::Program& program, ExprId id) {
    const Kernel& kernel = program.call.kernel;
    const Expr& leaf = kernel[kernel[id].op == Op::Convert ? kernel[id].args[0] : id];
    const bool is_parameter = leaf.op == Op::Read && kernel[leaf.var].role == Role::Input;
    return is_parameter && program.intervals.estimate.of(id).within({1, largest_rate}) ? program.intervals.value(id)
                                                                                       : integer_of(kernel, id);
}

/// An expression's value in some block is that of `first`, plus the drift up to the block's start.
struct Moving {
    ExprId first;
    Drift drift;
};

Moving follow(prepare::Program& program, const CellLine& line, ExprId id, int depth = 0) {
    Kernel& kernel = program.call.kernel;
    Builder build(kernel);
    Expr expr = kernel[id];
    if (expr.op == Op::Read && expr.var == line.range.var)
        return {build.add(line.range.begin, build.read(line.place)), {1, 1}};
    const bool sums = expr.op == Op::Add || expr.op == Op::Sub;
    const bool divides = expr.op == Op::FloorDiv || expr.op == Op::Mod;
    if ((!sums && !divides && expr.op != Op::Mul) || (depth == 0 && kernel.tree_size(id) > 256)) return {id};
    if (expr.op == Op::Mul && !rate_of(program, expr.args[1])) std::swap(expr.args[0], expr.args[1]);
    const std::int64_t factor = rate_of(program, expr.args[1]).value_or(0);
    if (!sums && (factor == 0 || !is_modest(factor))) return {id};
    // A dividend that wraps around does not drift evenly.
    const prepare::Wide far = prepare::Wide{1} << 60;
    if (divides && (factor < 0 || !program.intervals.within(expr.args[0], {-far, far}))) return {id};

    const Moving left = follow(program, line, expr.args[0], depth + 1);
    const Moving right = follow(program, line, expr.args[1], depth + 1);
    Drift drift = left.drift;
    if (sums) {
        drift.period = std::lcm(left.drift.period, right.drift.period);
        drift.step = left.drift.step * (drift.period / left.drift.period) +
                     right.drift.step * (drift.period / right.drift.period) * (expr.op == Op::Add ? 1 : -1);
    } else if (divides) {
        const std::int64_t periods = factor / std::gcd(drift.step, factor);
        drift = {drift.period * periods, expr.op == Op::Mod ? 0 : drift.step * periods / factor};
    } else {
        drift.step *= factor;
    }
    if (drift.period > longest_window_period || !is_modest(drift.step)) return {id};
    // What does not move with the cell stays as it is, and its rate out of the code.
    if (left.first == expr.args[0] && right.first == expr.args[1]) return {id};
    return {build.binary(expr.op, left.first, sums ? right.first : build.index(factor)), drift};
}

class AccessCounter {
public:
    AccessCounter(prepare::Program& program, const Block& body)
        : program_(program), kernel_(program.call.kernel), written_(writes_of(body)) {
        count(body);
    }

    CellAccesses cell;

private:
    struct Level {
        double times = 1;
        VarSet locals;
        double kept_words = 0;
    };

    void count(const Block& block) {
        for (const Stmt& stmt : block) {
            for (const ExprId id : exprs_of(stmt)) count(id);
            if (const auto* store = as<Store>(stmt); store != nullptr && !store->subscripts.empty())
                cell.accesses.push_back({access_of(*store), levels_.back().times, levels_.size() > 1});
            const auto* loop = as<For>(stmt);
            if (loop != nullptr) {
                levels_.push_back({levels_.back().times * expected_iterations(program_.intervals, loop->range),
                                   locals_of(loop->body)});
                levels_.back().locals.insert(loop->range.var);
            }
            for (const Block* inner : blocks_of(stmt)) count(*inner);
            if (loop == nullptr) continue;
            cell.kept_words = std::max(cell.kept_words, levels_.back().kept_words);
            levels_.pop_back();
        }
    }

    void count(ExprId id) {
        const Expr& expr = kernel_[id];
        if (expr.args.empty() || !seen_.insert(id).second) return;
        for (const ExprId arg : expr.args) count(arg);
        if (expr.op != Op::Load) return;
        Level& level = levels_.back();
        const bool is_kept = levels_.size() > 1 && level.kept_words < most_kept_words &&
                             std::ranges::none_of(reads_of(kernel_, id), [&](VarId var) {
                                 return level.locals.contains(var) || written_.contains(var);
                             });
        if (is_kept) level.kept_words += std::max(1, byte_size(expr.type) / 4);
        const std::size_t depth = levels_.size() - (is_kept ? 2 : 1);
        cell.accesses.push_back({access_of(expr), levels_[depth].times, depth > 0});
    }

    prepare::Program& program_;
    const Kernel& kernel_;
    VarSet written_;
    std::vector<Level> levels_{Level{}};
    std::unordered_set<ExprId> seen_;
};

/// The row-major position of the subscripts from `axis` on.
ExprId position(Kernel& kernel, VarId array, const std::vector<ExprId>& subscripts, std::size_t axis) {
    Builder build(kernel);
    std::int64_t stride = 1;
    std::int64_t constant = 0;
    ExprId rest;
    for (std::size_t i = subscripts.size(); i-- > axis;) {
        if (const auto known = integer_of(kernel, subscripts[i])) {
            constant += *known * stride;
        } else {
            const ExprId term = build.mul(subscripts[i], build.index(stride));
            rest = rest ? build.add(rest, term) : term;
        }
        stride *= integer_of(kernel, kernel[array].shape[i]).value_or(0);
    }
    return rest ? build.add(rest, build.index(constant)) : build.index(constant);
}

void add_touch(Kernel& kernel, Window& window, ExprId offset, const Counted& counted) {
    auto touch = std::ranges::find_if(window.touches, [&](const Touch& other) {
        return other.loops == counted.loops && prepare::difference(kernel, other.offset, offset);
    });
    if (touch == window.touches.end()) touch = window.touches.insert(touch, {offset, 0, counted.loops});
    touch->times += counted.times;
}

/// Overlapping windows start on a sector. Long ones are rounded further, so that near lengths share their code.
void round_out(Window& window) {
    const std::int64_t overlap = window.rows - std::abs(window.track.drift.step);
    if (overlap <= 0 || window.track.written) return;
    const std::int64_t unit = overlap > 64 ? 32 : 8 / std::gcd<std::int64_t>(8, window.track.row_size);
    const std::int64_t before = (window.first_row % unit + unit) % unit;
    window.first_row -= before;
    window.rows = overlap > 64 ? round_up(window.rows + before, unit) : window.rows + before;
}

}  // namespace

Access access_of(const Expr& load) {
    const auto fills = load.args.begin() + std::ssize(load.borders);
    return {load.var, {load.args.begin(), fills}, load.borders, {fills, load.args.end()}, load.latest};
}

Access access_of(const Store& store) { return {store.var, store.subscripts, store.borders, {}, true}; }

std::optional<Spot> locate(prepare::Program& program, const CellLine& line, const Access& access) {
    Kernel& kernel = program.call.kernel;
    Builder build(kernel);
    const std::vector<ExprId>& shape = kernel[access.array].shape;
    std::vector<ExprId> subscripts = access.subscripts;
    Track track{access.array, access.written};
    std::size_t axis = 0;
    for (; axis < shape.size() && is_uniform(kernel, line, subscripts[axis]); ++axis) {
        // A store may be inside only where it runs.
        if (access.borders[axis] != Border::Inside || !program.intervals.inside(subscripts[axis], access.array, axis))
            return std::nullopt;
        track.prefix.push_back(subscripts[axis]);
    }
    if (axis == shape.size() || kernel[access.array].role == Role::Table) return std::nullopt;
    for (std::size_t later = axis + 1; later < shape.size(); ++later) {
        const std::int64_t extent = integer_of(kernel, shape[later]).value_or(0);
        const Border border = access.borders[later];
        if (extent <= 0 || extent > modest_subscript || (track.row_size *= extent) > modest_subscript ||
            border == Border::Constant)
            return std::nullopt;
        if (remaps(border)) subscripts[later] = build.remap(border, subscripts[later], shape[later]);
    }
    track.border = access.borders[axis];
    if (track.border == Border::Constant) track.fill = access.fills.front();
    if (track.fill && !is_uniform(kernel, line, track.fill)) return std::nullopt;
    if (const auto shared = line.borders.find({access.array, axis});
        shared != line.borders.end() && track.border == Border::Inside && !track.written)
        std::tie(track.border, track.fill) = shared->second;

    const Moving row = follow(program, line, subscripts[axis]);
    if (row.drift.step == 0) return std::nullopt;
    track.drift = row.drift;
    for (std::size_t later = axis + 1; later < shape.size(); ++later) {
        const Moving column = follow(program, line, subscripts[later]);
        if (column.drift.step == 0 && row.drift.period % column.drift.period == 0 &&
            program.intervals.inside(column.first, access.array, later))
            subscripts[later] = column.first;
    }
    Affine own = affine(kernel, row.first);
    Affine base;
    std::erase_if(own.terms, [&](const auto& term) {
        if (!is_uniform(kernel, line, term.first)) return false;
        base.terms.push_back(term);
        return true;
    });
    track.base = build.make(base);
    return Spot{track, build.make(own), position(kernel, access.array, subscripts, axis + 1)};
}

double Window::times() const {
    double times = 0;
    for (const Touch& touch : touches) times += touch.times;
    return times;
}

double Window::stride() const { return real(std::abs(track.drift.step) * track.row_size) / real(track.drift.period); }

std::int64_t Window::start(std::int64_t cells) const {
    return first_row + std::min<std::int64_t>(0, track.drift.step * (cells / track.drift.period - 1));
}

std::int64_t Window::size(std::int64_t cells) const {
    return (rows + std::abs(track.drift.step) * (cells / track.drift.period - 1)) * track.row_size;
}

CellAccesses accesses_of(prepare::Program& program, const Block& body) { return AccessCounter(program, body).cell; }

ExprId local_offset(Kernel& kernel, VarId place, VarId array, const std::vector<ExprId>& subscripts) {
    Builder build(kernel);
    return build.add(build.mul(build.read(place), build.index(prepare::constant_size(kernel, array).value_or(0))),
                     position(kernel, array, subscripts, 0));
}

Windows find_windows(prepare::Program& program, CellLine& line, const CellAccesses& cell, const VarSet& shared) {
    Kernel& kernel = program.call.kernel;
    Builder build(kernel);
    Windows found;
    std::vector<Window>& windows = found.windows;
    const auto window_on = [&](const Track& track) -> Window& {
        const auto known = std::ranges::find(windows, track, &Window::track);
        return known != windows.end() ? *known : windows.emplace_back(Window{track});
    };
    for (const Counted& counted : cell.accesses) {
        const auto is_inside = [](Border border) { return border == Border::Inside; };
        const auto spot = std::ranges::all_of(counted.access.borders, is_inside)
                              ? std::nullopt
                              : locate(program, line, counted.access);
        if (spot && spot->track.border != Border::Inside)
            line.borders.try_emplace({spot->track.array, spot->track.prefix.size()}, spot->track.border,
                                     spot->track.fill);
    }
    std::map<std::pair<ExprId, std::int64_t>, prepare::Interval> hulls;
    for (const Counted& counted : cell.accesses) {
        const VarId array = counted.access.array;
        if (shared.contains(array)) {
            Window& window = window_on({.array = array,
                                        .written = true,
                                        .drift = {1, 1},
                                        .row_size = prepare::constant_size(kernel, array).value_or(0)});
            window.is_local = true;
            window.rows = 1;
            add_touch(kernel, window, local_offset(kernel, line.place, array, counted.access.subscripts), counted);
            continue;
        }
        const auto spot = locate(program, line, counted.access);
        if (!spot) {
            found.others.push_back(counted);
            continue;
        }
        const auto [hull, is_new] = hulls.try_emplace({spot->row, spot->track.drift.period});
        if (is_new) {
            const ExprId in_period =
                build.binary(Op::Lt, build.read(line.place), build.index(spot->track.drift.period));
            hull->second = program.intervals.given(spot->row, std::span(&in_period, 1));
        }
        // A window that cannot be bounded is listed all the same, as one that nothing holds.
        const bool is_bounded =
            hull->second.within({-modest_subscript * modest_subscript, modest_subscript * modest_subscript});
        const std::int64_t first = is_bounded ? static_cast<std::int64_t>(hull->second.lo) : 0;
        const std::int64_t end =
            is_bounded ? static_cast<std::int64_t>(hull->second.hi) + 1 : modest_subscript * modest_subscript;
        Window& window = window_on(spot->track);
        const std::int64_t last_end = window.rows == 0 ? end : std::max(end, window.first_row + window.rows);
        window.first_row = window.rows == 0 ? first : std::min(first, window.first_row);
        window.rows = last_end - window.first_row;
        add_touch(kernel, window, build.add(build.mul(spot->row, build.index(spot->track.row_size)), spot->within),
                  counted);
    }
    std::ranges::for_each(windows, round_out);
    return found;
}

}  // namespace tegula::plan
