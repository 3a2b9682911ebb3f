// Reductions over a window that slides with the cell. They are rearranged while they are still Eachs, since a For that
// the user wrote must keep its order.

#include <algorithm>
#include <utility>

#include "ir/fold.h"
#include "prepare/accesses.h"
#include "prepare/passes.h"

namespace tegula::prepare {
namespace {

using namespace ir;

/// A core can overlap several chains of this many additions.
constexpr std::int64_t short_sum = 8;

/// An Each inside a cell that only folds a term into a scalar.
struct Window {
    std::vector<Range> ranges;
    Store fold;
};

std::optional<Window> window_of(Kernel& kernel, const Stmt& stmt) {
    const auto* each = as<Each>(stmt);
    const auto* fold = each == nullptr || each->body.empty() ? nullptr : as<Store>(each->body.back());
    if (fold == nullptr || !fold->subscripts.empty() || fold->update == Update::Set || fold->update == Update::Mul)
        return std::nullopt;
    Window window{each->ranges, *fold};
    for (auto part = each->body.rbegin() + 1; part != each->body.rend(); ++part) {
        const auto* let = as<Let>(*part);
        if (let == nullptr || kernel.tree_size(window.fold.value) > 256 ||
            (kernel.can_fail(let->value) && !reads_of(kernel, window.fold.value).contains(let->var))) {
            return std::nullopt;
        }
        window.fold.value = substitution(kernel, {{let->var, let->value}})(window.fold.value);
    }
    if (reads_of(kernel, window.fold.value).contains(fold->var)) return std::nullopt;
    return window;
}

bool uses(const Kernel& kernel, ExprId expr, const VarSet& vars) {
    return std::ranges::any_of(reads_of(kernel, expr), [&](VarId var) { return vars.contains(var); });
}

VarSet counters_of(const std::vector<Range>& ranges) {
    VarSet counters;
    for (const Range& range : ranges) counters.insert(range.var);
    return counters;
}

/// The one range whose counter a subscript follows, cell for cell.
const Range* followed(Kernel& kernel, ExprId subscript, const std::vector<Range>& ranges) {
    const VarSet counters = counters_of(ranges);
    const Range* found = nullptr;
    for (const auto& [term, coefficient] : affine(kernel, subscript).terms) {
        if (!uses(kernel, term, counters)) continue;
        if (found != nullptr || kernel[term].op != Op::Read || std::abs(coefficient) != 1) return nullptr;
        found = &*std::ranges::find(ranges, kernel[term].var, &Range::var);
    }
    return found != nullptr && found->step == 1 ? found : nullptr;
}

/// Takes the outermost axis off one window: an earlier stage reduces over the others, for each row of the source.
class Separation {
public:
    Separation(Kernel& kernel, Intervals& intervals, const Each& stage, Window window, bool in_loop)
        : kernel_(kernel),
          build_(kernel),
          intervals_(intervals),
          stage_(stage),
          window_(std::move(window)),
          varying_(locals_of({stage})),
          in_loop_(in_loop) {}

    /// Replaces the window, and gives the statements that must come before its stage; none if it cannot be done.
    Block apply(Stmt& replaced) {
        if (!is_fixed_and_safe() || !find_axis()) return {};
        std::vector<Range> inner = window_.ranges;
        std::erase_if(inner, [&](const Range& range) { return range.var == outer_.var; });
        double inner_terms = 1;
        for (const Range& range : inner) inner_terms *= static_cast<double>(intervals_.estimate.most_iterations(range));
        const auto outer_terms = static_cast<double>(intervals_.estimate.most_iterations(outer_));
        // The extra stage is nearly free where it joins the pipeline that computes its source.
        const double least_gain = kernel_[source_.var].role == Role::Mutable && !in_loop_ ? 1.5 : 2;
        if (inner_terms * outer_terms < least_gain * (inner_terms + outer_terms)) return {};

        const Type type = kernel_[window_.fold.var].type;
        const VarId row = kernel_.add(Var(kernel_[row_.var]));
        const ExprId term = with_loads([&](const Expr& load) { return in_row(load, build_.read(row)); });
        if (uses(kernel_, term, {row_.var, outer_.var})) return {};

        Var partial{kernel_[window_.fold.var].name + " of rows", type};
        Each first{.place = stage_.place};
        Expr load{.op = Op::Load, .type = type};
        if (!lay_out(row, partial, first, load) || !add_fill(inner, load)) return {};
        const VarSet indices = counters_of(first.ranges);
        for (const Range& range : stage_.ranges) {
            if (!indices.contains(range.var) && uses(kernel_, term, {range.var})) return {};
        }
        load.var = kernel_.add(std::move(partial));

        const Update update = window_.fold.update;
        const VarId total = kernel_.add(Var(kernel_[window_.fold.var]));
        const Scalar start =
            update == Update::Add && is_float(type) ? Scalar::real(type, -0.0) : identity_of(update, type);
        std::vector<ExprId> cell;
        for (const Range& range : first.ranges) cell.push_back(build_.read(range.var));
        first.body = {Declare{total}, Builder::store(total, {}, build_.constant(start)),
                      Each{inner, {Builder::store(total, {}, term, update)}, stage_.place},
                      Builder::store(load.var, cell, build_.read(total))};
        replaced = Each{{outer_}, {Builder::store(window_.fold.var, {}, build_.make(load), update)}, stage_.place};
        return {Declare{load.var}, with_fresh_locals(kernel_, {std::move(first)}).front()};
    }

private:
    /// Whether the term can be worked out before the stage, and for other cells, with no risk of failing.
    bool is_fixed_and_safe() {
        for (const auto* ranges : {&stage_.ranges, &std::as_const(window_.ranges)}) {
            for (const Range& range : *ranges) {
                for (const ExprId bound : {range.begin, range.end}) {
                    if (uses(kernel_, bound, varying_) || kernel_.can_fail(bound) || !intervals_.is_fixed(bound))
                        return false;
                }
                if (!intervals_.at_most(range.begin, range.end, -1)) return false;
                intervals_.define(range);
            }
        }
        VarSet own = varying_;
        for (const VarId counter : counters_of(stage_.ranges)) own.erase(counter);
        for (const VarId counter : counters_of(window_.ranges)) own.erase(counter);
        for (const ExprId id : all_exprs(kernel_, std::vector{window_.fold.value})) {
            const Expr& node = kernel_[id];
            if (own.contains(node.var) || node.latest) return false;
            for (std::size_t axis = 0; node.op == Op::Load && axis < node.borders.size(); ++axis) {
                const bool bordered = node.borders[axis] >= Border::Nearest && intervals_.has_cells(node.var, axis);
                if (!bordered && !intervals_.inside(node.args[axis], node.var, axis)) return false;
            }
        }
        return true;
    }

    /// Finds a load that slides along an axis, and the first such axis.
    bool find_axis() {
        for (const ExprId id : all_exprs(kernel_, std::vector{window_.fold.value})) {
            const Expr& load = kernel_[id];
            for (axis_ = 0; load.op == Op::Load && axis_ < load.borders.size(); ++axis_) {
                const Range* row = followed(kernel_, load.args[axis_], stage_.ranges);
                const Range* outer = followed(kernel_, load.args[axis_], window_.ranges);
                if (row == nullptr || outer == nullptr) continue;
                source_ = load;
                row_ = *row;
                outer_ = *outer;
                return 2 * Wide{intervals_.estimate.most_iterations(row_)} >=
                       intervals_.estimate.extent(load.var, axis_);
            }
        }
        return false;
    }

    bool is_as_long(VarId array) {
        const ExprId extent = kernel_[array].shape[axis_];
        const ExprId wanted = kernel_[source_.var].shape[axis_];
        return extent == wanted || intervals_.equals(extent, wanted);
    }

    /// The term with something else for each load that slides just as the source does.
    ExprId with_loads(const std::function<ExprId(const Expr&)>& replace) {
        return Rewriter(kernel_, [&](const Expr& node) {
            const bool slides = node.op == Op::Load && axis_ < node.borders.size() &&
                                node.args[axis_] == source_.args[axis_] &&
                                node.borders[axis_] == source_.borders[axis_] && is_as_long(node.var);
            return slides ? replace(node) : ExprId{};
        })(window_.fold.value);
    }

    ExprId in_row(Expr load, ExprId row) {
        if (load.borders[axis_] == Border::Constant) {
            const auto earlier =
                std::count(load.borders.begin(), load.borders.begin() + static_cast<int>(axis_), Border::Constant);
            load.args.erase(load.args.begin() + std::ssize(load.borders) + earlier);
        }
        load.args[axis_] = row;
        load.borders[axis_] = Border::Inside;
        return build_.make(std::move(load));
    }

    /// The partial results have the source's axes, less those that follow no index of the stage.
    bool lay_out(VarId row, Var& partial, Each& first, Expr& load) {
        VarSet taken{row_.var};
        for (std::size_t axis = 0; axis < source_.borders.size(); ++axis) {
            const ExprId extent = kernel_[source_.var].shape[axis];
            const Range* range = followed(kernel_, source_.args[axis], stage_.ranges);
            if (range == nullptr) continue;
            if (axis == axis_) {
                first.ranges.push_back({row, build_.index(0), extent});
                load.args.push_back(source_.args[axis]);
                load.borders.push_back(source_.borders[axis] == Border::Checked ? Border::Inside
                                                                                : source_.borders[axis]);
            } else {
                if (!taken.insert(range->var).second || !intervals_.inside(build_.read(range->var), source_.var, axis))
                    return false;
                first.ranges.push_back(*range);
                load.args.push_back(build_.read(range->var));
                load.borders.push_back(Border::Inside);
            }
            partial.shape.push_back(extent);
        }
        return first.ranges.size() > 1;
    }

    /// Under a constant border, a row outside the source must have one result in all its columns.
    bool add_fill(const std::vector<Range>& inner, Expr& load) {
        if (source_.borders[axis_] != Border::Constant) return true;
        ExprId fill = with_loads([&](const Expr& node) {
            const bool has_one_fill = std::all_of(node.args.begin() + std::ssize(node.borders), node.args.end(),
                                                  [&](ExprId other) { return other == node.args.back(); });
            return has_one_fill ? node.args.back() : ExprId{};
        });
        if (uses(kernel_, fill, varying_)) return false;
        if (window_.fold.update == Update::Add) {
            for (const Range& range : inner) fill = build_.mul(fill, build_.convert(load.type, build_.count(range)));
        }
        load.args.push_back(fill);
        return true;
    }

    Kernel& kernel_;
    Builder build_;
    Intervals& intervals_;
    const Each& stage_;
    Window window_;
    VarSet varying_;
    bool in_loop_;
    Expr source_;
    std::size_t axis_ = 0;
    Range row_;    ///< The stage's range along that axis.
    Range outer_;  ///< And the window's.
};

Block separated(Kernel& kernel, Intervals& intervals, Block block, bool in_loop) {
    Block out;
    for (Stmt& stmt : block) {
        if (const auto* loop = as<For>(stmt)) intervals.define(loop->range);
        if (auto* stage = as<Each>(stmt)) {
            for (Stmt& part : stage->body) {
                auto window = window_of(kernel, part);
                if (!window || window->ranges.size() < 2) continue;
                Block before = Separation(kernel, intervals, *stage, std::move(*window), in_loop).apply(part);
                std::ranges::move(separated(kernel, intervals, std::move(before), in_loop), std::back_inserter(out));
            }
        } else {
            for (Block* inner : blocks_of(stmt))
                *inner = separated(kernel, intervals, std::move(*inner), in_loop || as<For>(stmt) != nullptr);
        }
        out.push_back(std::move(stmt));
    }
    return out;
}

bool slides(Kernel& kernel, const Each& stage, const Window& window) {
    return std::ranges::any_of(all_exprs(kernel, std::vector{window.fold.value}), [&](ExprId id) {
        return kernel[id].op == Op::Load && std::ranges::any_of(kernel[id].args, [&](ExprId subscript) {
                   return uses(kernel, subscript, counters_of(stage.ranges)) &&
                          uses(kernel, subscript, counters_of(window.ranges));
               });
    });
}

/// A sum for each row of a window, or for each few terms of a line.
void shorten(Kernel& kernel, const Each& stage, Stmt& stmt) {
    const auto window = window_of(kernel, stmt);
    if (!window || window->fold.update != Update::Add || !is_float(kernel[window->fold.var].type) ||
        !slides(kernel, stage, *window)) {
        return;
    }
    double terms = 1;
    for (const Range& range : window->ranges) terms *= static_cast<double>(constant_count(kernel, range).value_or(0));
    const Range last = window->ranges.back();
    const std::int64_t length = constant_count(kernel, last).value_or(0);
    // The rows of a plain box are the same sums for the cells above and below, which may so share them.
    const bool is_box = window->ranges.size() > 1 && kernel[window->fold.value].op == Op::Load;
    if (terms < (is_box ? 6 : 2 * short_sum) || length < 3 || last.step != 1) return;

    Builder build(kernel);
    Each& each = *as<Each>(stmt);
    const VarId total = window->fold.var;
    // Adding to -0 changes nothing, and so is dropped.
    const auto add_part = [&](Range range, const Block& body) {
        const VarId part = kernel.add(Var(kernel[total]));
        Each sum{{range}, body, each.place};
        as<Store>(sum.body.back())->var = part;
        return Block{Declare{part}, Builder::store(part, {}, build.constant(Scalar::real(kernel[part].type, -0.0))),
                     with_fresh_locals(kernel, {std::move(sum)}).front(),
                     Builder::store(total, {}, build.read(part), Update::Add)};
    };
    const std::int64_t runs = length < 2 * short_sum || length > 32 * short_sum ? 1 : length / short_sum;
    Block parts;
    for (std::int64_t run = 0; run < runs; ++run) {
        const auto start = [&](std::int64_t number) {
            return build.add(last.begin, build.index(length / runs * number + std::min(number, length % runs)));
        };
        std::ranges::move(add_part({last.var, start(run), start(run + 1)}, each.body), std::back_inserter(parts));
    }
    each.body = std::move(parts);
    each.ranges.back() = {last.var, build.index(0), build.index(1)};
}

}  // namespace

void separate_windows(Kernel& kernel, Intervals& intervals) {
    kernel.body = separated(kernel, intervals, std::move(kernel.body), false);
}

void shorten_sums(Kernel& kernel) {
    const std::function<void(Block&)> visit = [&](Block& block) {
        for (Stmt& stmt : block) {
            auto* stage = as<Each>(stmt);
            if (stage == nullptr) {
                for (Block* inner : blocks_of(stmt)) visit(*inner);
            } else if (stage->ranges.size() > 1) {
                for (Stmt& part : stage->body) shorten(kernel, *stage, part);
            }
        }
    };
    visit(kernel.body);
}

}  // namespace tegula::prepare
