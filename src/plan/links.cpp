#include "plan/links.h"

#include <algorithm>

#include "plan/arithmetic.h"
#include "plan/counts.h"
#include "prepare/accesses.h"

namespace tegula::plan {
namespace {

using namespace ir;
using prepare::Write;

/// These keep every product of the analysis far from overflow.
constexpr std::int64_t largest_scale = 64;
constexpr std::int64_t largest_offset = std::int64_t{1} << 20;
constexpr std::int64_t largest_extent = std::int64_t{1} << 32;
/// As in `simplify`, which cuts taller expressions so that no pass runs out of stack.
constexpr int tallest_formula = 128;

/// A subscript that follows one of a stage's ranges.
struct Follower {
    std::size_t range = 0;
    AxisReach reach;
    bool is_constant = true;  ///< Its offset is.
};

class LinkFinder {
public:
    LinkFinder(prepare::Program& program, Link& link)
        : program_(program), kernel_(program.call.kernel), build_(kernel_), link_(link) {
        for (const Range& range : link.stage.ranges) varying_.insert(range.var);
        for (const VarId local : locals_of(link.stage.body)) {
            if (kernel_[local].role != Role::Index) varying_.insert(local);
        }
    }

    void find() {
        std::map<VarId, std::vector<ExprId>> loads;
        const VarSet locals = locals_of(link_.stage.body);
        for (const ExprId id : all_exprs(kernel_, link_.stage.body)) {
            if (kernel_[id].op == Op::Load && !locals.contains(kernel_[id].var)) loads[kernel_[id].var].push_back(id);
        }
        for (const auto& [array, ids] : loads) link_.uses.push_back(use_of(array, ids).value_or(Link::Use{array}));
        link_.checks = contains<Assert>(link_.stage.body);
        find_formula();
        find_channels();
        count();
    }

private:
    bool varies(ExprId expr) const {
        return std::ranges::any_of(reads_of(kernel_, expr), [&](VarId var) { return varying_.contains(var); });
    }

    std::optional<std::int64_t> divisor_of(const Expr& expr) const {
        if (expr.op != Op::FloorDiv && expr.op != Op::Shr) return std::nullopt;
        const std::int64_t by = integer_of(kernel_, expr.args[1]).value_or(0);
        if (by < 1 || by > (expr.op == Op::Shr ? 6 : largest_scale)) return std::nullopt;
        return expr.op == Op::Shr ? std::int64_t{1} << by : by;
    }

    /// Reads `a * i + b`, or `(a * i + b) // d + c`, where `b` and `c` are the same for every cell.
    std::optional<Follower> follower_of(ExprId subscript, bool may_divide = true) {
        Affine rest = affine(kernel_, subscript);
        const auto moves = [&](const auto& term) { return varies(term.first); };
        if (std::ranges::count_if(rest.terms, moves) != 1) return std::nullopt;
        const auto [term, coefficient] = *std::ranges::find_if(rest.terms, moves);
        std::erase_if(rest.terms, moves);

        std::optional<Follower> found;
        const std::vector<Range>& ranges = link_.stage.ranges;
        const Expr& node = kernel_[term];
        const auto range = std::ranges::find(ranges, node.op == Op::Read ? node.var : VarId{}, &Range::var);
        if (range != ranges.end() && coefficient > 0 && coefficient <= largest_scale) {
            found = Follower{static_cast<std::size_t>(range - ranges.begin()), {coefficient}};
        } else if (const auto divisor = divisor_of(node); divisor && may_divide && coefficient == 1) {
            found = follower_of(node.args[0], false);
            if (found) found->reach.divisor = *divisor;
        }
        const ExprId shift = build_.make(rest);
        const prepare::Interval offset = found ? program_.intervals.of(shift) : prepare::Interval{};
        if (!found || !offset.within({-largest_offset, largest_offset})) return std::nullopt;
        found->reach.least += found->reach.divisor * static_cast<std::int64_t>(offset.lo);
        found->reach.most += found->reach.divisor * static_cast<std::int64_t>(offset.hi);
        found->is_constant = found->is_constant && rest.terms.empty();
        return found;
    }

    /// Widens a reach to the cells that a border turns back to.
    static AxisReach with_border(AxisReach reach, Border border, std::int64_t cells, std::int64_t extent) {
        const bool turns_back = border == Border::Reflect || border == Border::Mirror;
        const std::int64_t before = -reach.first(0);
        const std::int64_t after = reach.end(cells) - extent;
        if (before > 0) reach.most = std::max(reach.most, turns_back ? before * reach.divisor : 0);
        if (after > 0) {
            const std::int64_t lowest = std::max<std::int64_t>(0, extent - 1 - (turns_back ? after : 0));
            reach.least = std::min(reach.least, lowest * reach.divisor - reach.scale * (cells - 1));
        }
        return reach;
    }

    /// The same for every call that the code serves. What matters there is how far the last cell overshoots the array.
    std::optional<AxisReach> with_border(AxisReach reach, Border border, std::size_t range, ExprId extent) {
        prepare::Intervals& intervals = program_.intervals;
        if (!intervals.within(extent, {1, largest_extent})) return std::nullopt;
        if (border == Border::Inside) return reach;
        const auto last = [&](ExprId size, std::int64_t unit) {
            return build_.mul(build_.sub(size, build_.index(1)), build_.index(unit));
        };
        const ExprId cells = link_.sizes[range] ? link_.sizes[range] : build_.index(link_.extents[range]);
        const auto most = intervals.ceiling(build_.sub(last(cells, reach.scale), last(extent, reach.divisor)),
                                            reach.scale + reach.divisor);
        if (!most) return std::nullopt;
        const auto overshoot = static_cast<std::int64_t>(*most);
        const bool turns_back = border == Border::Reflect || border == Border::Mirror;
        const std::int64_t before = -reach.first(0);
        const std::int64_t after = reach.rounded_down(overshoot + reach.most);
        if (before > 0) reach.most = std::max(reach.most, turns_back ? before * reach.divisor : 0);
        if (after > 0) reach.least = std::min(reach.least, -overshoot - (turns_back ? after * reach.divisor : 0));
        return reach;
    }

    std::optional<Link::Use> use_of(VarId array, const std::vector<ExprId>& loads) {
        Link::Use use{array};
        std::set<OnAxes<std::int64_t>> places;
        bool all_constant = true;
        for (const ExprId id : loads) {
            const Expr& load = kernel_[id];
            std::vector<std::size_t> axes;
            OnAxes<std::int64_t> place{};
            for (std::size_t axis = 0; axis < load.borders.size(); ++axis) {
                const Border border = load.borders[axis];
                const auto follower = follower_of(load.args[axis]);
                if (!follower) {
                    const auto extent = integer_of(kernel_, kernel_[array].shape[axis]);
                    if (!extent && varies(load.args[axis])) return std::nullopt;
                    all_constant = all_constant && integer_of(kernel_, load.args[axis]) && border == Border::Inside;
                    continue;
                }
                const std::size_t range = axes.size();
                const std::int64_t extent = program_.intervals.estimate.extent(array, axis);
                if (follower->range != range || extent > largest_extent) return std::nullopt;
                axes.push_back(axis);
                place[range] = follower->reach.least;
                all_constant = all_constant && follower->is_constant;
                use.wraps = use.wraps || border == Border::Wrap;
                if (range + 1 == link_.rank() && border != Border::Inside) {
                    const std::int64_t offset = std::max(-follower->reach.least, follower->reach.most);
                    use.edge_cells = std::max(use.edge_cells, 2 * offset / follower->reach.scale + 1);
                }
                const std::optional<AxisReach> widened =
                    program_.intervals.serves_other_calls()
                        ? with_border(follower->reach, border, range, kernel_[array].shape[axis])
                        : with_border(follower->reach, border, link_.extents[range], extent);
                if (!widened) return std::nullopt;
                const AxisReach reach = *widened;
                AxisReach& hull = use.reach[range];
                if (use.loads == 0) hull = reach;
                if (hull.scale != reach.scale || hull.divisor != reach.divisor) return std::nullopt;
                hull.least = std::min(hull.least, reach.least);
                hull.most = std::max(hull.most, reach.most);
            }
            if (axes.size() != link_.rank() || (use.loads > 0 && axes != use.axes)) return std::nullopt;
            use.axes = std::move(axes);
            ++use.loads;
            places.insert(place);
        }
        if (all_constant) use.places.assign(places.begin(), places.end());
        return use;
    }

    void find_formula() {
        std::map<VarId, ExprId> values;
        Rewriter expand(kernel_, [&](const Expr& node) {
            return node.op == Op::Read && values.contains(node.var) ? values.at(node.var) : ExprId{};
        });
        std::vector<Store> stores;
        for (const Stmt& stmt : link_.stage.body) {
            const auto* let = as<Let>(stmt);
            const auto* store = as<Store>(stmt);
            if (let == nullptr && store == nullptr) return;
            const ExprId value = expand(let != nullptr ? let->value : store->value);
            if (kernel_.height(value) > tallest_formula) return;
            if (let != nullptr) {
                values[let->var] = value;
            } else {
                stores.push_back(Builder::store(store->var, store->subscripts, value));
            }
        }
        link_.formula = std::move(stores);
    }

    const Link::Use* regular_use(const Expr& load) const {
        const auto use = std::ranges::find(link_.uses, load.var, &Link::Use::array);
        return load.op == Op::Load && use != link_.uses.end() && !use->axes.empty() ? &*use : nullptr;
    }

    /// The extent of the one axis that follows the grid's in an array, if that is how it lies.
    std::int64_t channels_of(VarId array, const std::vector<std::size_t>& axes) const {
        const std::vector<ExprId>& shape = kernel_[array].shape;
        if (shape.size() != link_.rank() + 1 || axes.back() + 1 != link_.rank()) return 1;
        return integer_of(kernel_, shape.back()).value_or(1);
    }

    void find_channels() {
        const std::size_t last = link_.rank() - 1;
        const std::vector<Write>& writes = link_.stage.writes;
        const std::int64_t channels = channels_of(writes.front().var, writes.front().axes);
        const auto agrees = [&](const Write& write) { return channels_of(write.var, write.axes) == channels; };
        if (channels < 2 || link_.formula.empty() || !std::ranges::all_of(writes, agrees)) return;
        const VarId column = link_.stage.ranges[last].var;
        std::map<VarId, ExprId> patterns;
        for (const Store& store : link_.formula) {
            const ExprId pattern = Rewriter(kernel_, [&](Expr load) {
                const Link::Use* use = regular_use(load);
                if (use == nullptr || use->places.empty() || channels_of(load.var, use->axes) != channels ||
                    use->reach[last].scale != 1 || use->reach[last].divisor != 1 ||
                    load.args[last + 1] != store.subscripts.back())
                    return ExprId{};
                load.args[last] = build_.sub(load.args[last], build_.read(column));
                load.args[last + 1] = build_.index(0);
                return kernel_.add(std::move(load));
            })(store.value);
            if (patterns.try_emplace(store.var, pattern).first->second != pattern ||
                reads_of(kernel_, pattern).contains(column))
                return;
        }
        link_.channels = channels;
    }

    void count() {
        const std::vector<Range>& ranges = link_.stage.ranges;
        Block body = link_.channels > 1 ? Block{} : link_.stage.body;
        for (const Store& store : link_.formula) {
            if (link_.channels > 1 && store.subscripts.back() == build_.index(0)) body.emplace_back(store);
        }
        body = Rewriter(kernel_, [&](Expr load) {
            const Link::Use* use = regular_use(load);
            for (std::size_t i = 0; use != nullptr && i < ranges.size(); ++i) {
                if (use->reach[i].scale == 1 && use->reach[i].divisor == 1) continue;
                ExprId& subscript = load.args[use->axes[i]];
                const auto follower = follower_of(subscript);
                if (follower) subscript = build_.add(build_.read(ranges[i].var), build_.index(follower->reach.least));
            }
            return use != nullptr ? kernel_.add(std::move(load)) : ExprId{};
        })(std::move(body));
        link_.work = count_work(program_, body, ranges.back().var, ranges.front().var, true);
        for (const Write& write : link_.stage.writes)
            link_.work.widest = std::max(link_.work.widest, byte_size(kernel_[write.var].type));
    }

    prepare::Program& program_;
    Kernel& kernel_;
    Builder build_;
    Link& link_;
    VarSet varying_;
};

bool sets_whole_cells(const Kernel& kernel, const prepare::Stage& stage, const Write& write) {
    if (write.kind != Write::Kind::Dense || !write.covers || !std::ranges::is_sorted(write.axes)) return false;
    return std::ranges::all_of(prepare::stores_to(stage.body, write.var), [&](const Store* store) {
        const auto is_constant = [&](ExprId subscript) { return integer_of(kernel, subscript).has_value(); };
        return std::ranges::count_if(store->subscripts, is_constant) + std::ssize(write.axes) ==
               std::ssize(store->subscripts);
    });
}

}  // namespace

std::optional<Link> link_of(prepare::Program& program, const prepare::Stage& stage) {
    const Kernel& kernel = program.call.kernel;
    const auto is_whole = [&](const Write& write) { return sets_whole_cells(kernel, stage, write); };
    if (stage.ranges.size() < 2 || stage.ranges.size() > most_pipeline_axes || stage.writes.empty() ||
        !std::ranges::all_of(stage.writes, is_whole) || !workspace_arrays(kernel, stage.body).empty())
        return std::nullopt;
    Link link{stage};
    for (std::size_t i = 0; i < link.rank(); ++i) {
        const Write& write = stage.writes.front();
        link.longest[i] = link.extents[i] = program.intervals.estimate.extent(write.var, write.axes[i]);
        if (link.extents[i] < 1 || link.extents[i] > largest_extent) return std::nullopt;
        const ExprId size = kernel[write.var].shape[write.axes[i]];
        if (program.intervals.serves_other_calls() && !integer_of(kernel, size)) {
            if (!program.intervals.within(size, {1, largest_extent})) return std::nullopt;
            link.sizes[i] = size;
            link.longest[i] = largest_extent;
        }
        link.cells *= real(link.extents[i]);
    }
    LinkFinder(program, link).find();
    return link;
}

Link copying_link(prepare::Program& program, const Link& link, const Write& write) {
    Builder build(program.call.kernel);
    prepare::Stage copy{"", link.stage.ranges, {}, {write}};
    for (const Store* store : prepare::stores_to(link.stage.body, write.var))
        copy.body.emplace_back(Builder::store(write.var, store->subscripts, build.load(write.var, store->subscripts)));
    return link_of(program, copy).value();
}

std::int64_t components_of(const Kernel& kernel, VarId array, const std::vector<std::size_t>& axes, bool interleaved) {
    std::int64_t components = 1;
    for (std::size_t axis = interleaved ? axes.back() : 0; axis < kernel[array].shape.size(); ++axis) {
        if (std::ranges::count(axes, axis) == 0)
            components *= integer_of(kernel, kernel[array].shape[axis]).value_or(1);
    }
    return components;
}

}  // namespace tegula::plan
