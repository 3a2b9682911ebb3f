#include "ranks/placement.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "prepare/accesses.h"

namespace tegula::ranks {
namespace {

using namespace ir;

/// Finds what in a stage depends on the values of some arrays, through data or through control.
class Taint {
public:
    Taint(const Kernel& kernel, const Stage& stage, VarSet sources) : kernel_(kernel), vars_(std::move(sources)) {
        const Block block{*stage.stmt};
        for (std::size_t known = 0; std::exchange(known, vars_.size()) < vars_.size();) spread(block, stage, false);
    }

    /// The outer variables of which it decides whether, or where, they are set.
    VarSet steered;

private:
    bool is_tainted(ExprId expr) const {
        return std::ranges::any_of(reads_of(kernel_, expr), [&](VarId var) { return vars_.contains(var); });
    }

    void spread(const Block& block, const Stage& stage, bool is_steered) {
        const auto tainted = [&](ExprId expr) { return is_tainted(expr); };
        for (const Stmt& stmt : block) {
            const bool depends = is_steered || std::ranges::any_of(exprs_of(stmt), tainted);
            if (const auto* let = as<Let>(stmt); let != nullptr && depends) vars_.insert(let->var);
            if (const auto* copy = as<Copy>(stmt)) vars_.insert(copy->to);
            if (const auto* store = as<Store>(stmt)) {
                if (stage.locals.contains(store->var) && depends) vars_.insert(store->var);
                if (store->update == Update::Set && (is_steered || std::ranges::any_of(store->subscripts, tainted)))
                    steered.insert(store->var);
            }
            const auto* loop = as<For>(stmt);
            for (const Block* inner : blocks_of(stmt))
                spread(*inner, stage, depends || (loop != nullptr && breaks_out(loop->body)));
        }
    }

    const Kernel& kernel_;
    VarSet vars_;
};

class StagePlacer {
public:
    StagePlacer(const Placer& placer, const Stage& stage, const Candidate& candidate)
        : placer_(placer),
          kernel_(placer.survey.call.kernel),
          subscripts_(placer.subscripts),
          stage_(stage),
          arrays_(candidate.dimension.arrays),
          block_{*stage.stmt} {
        for (const VarId var : stage.copied) {
            if (arrays_.contains(var)) refuse(fmt::format("copies the whole of '{}' in each cell", kernel_[var].name));
        }
        for (std::size_t i = 0; i < stage.accesses.size(); ++i) {
            const auto member = arrays_.find(stage.accesses[i].array);
            if (member != arrays_.end()) placement_.footprints.push_back({i, member->second.axis});
        }
        std::erase_if(uncut_ = stage.writes, [&](VarId var) { return arrays_.contains(var); });
        placement_.is_essential = stage.checks || !uncut_.empty();
        const auto range = candidate.ranges.find(&stage);
        range != candidate.ranges.end() ? place_by_index(range->second) : place_by_position();
    }

    Placed placed;

private:
    [[noreturn]] void refuse(std::string reason) const { throw Fault{&stage_, std::move(reason)}; }

    [[noreturn]] void refuse(const Footprint& footprint) const {
        const Access& access = access_of(footprint);
        const std::string& name = kernel_[access.array].name;
        const std::string axis = kernel_[access.array].shape.size() > 1
                                     ? fmt::format("axis {} of '{}'", footprint.axis, name)
                                     : fmt::format("'{}'", name);
        refuse(subscripts_.depends_on_data(access.closed[footprint.axis])
                   ? fmt::format("{} {} at places that depend on data", access.load ? "reads" : "writes", axis)
                   : fmt::format("{} all along {}{}", access.load ? "reads" : "writes", axis,
                                 as<For>(*stage_.stmt) != nullptr
                                     ? " in a 'for', whose turns cannot be shared out as those of 'each' can"
                                     : ""));
    }

    const Access& access_of(const Footprint& footprint) const { return stage_.accesses[footprint.access]; }
    ExprId subscript_of(const Footprint& footprint) const { return access_of(footprint).closed[footprint.axis]; }

    /// Gives the footprint the cells that it may touch from anywhere. False if no rank may hold that many.
    bool fix(Footprint& footprint) {
        const Access& access = access_of(footprint);
        footprint.cells = subscripts_.hull(subscript_of(footprint));
        const bool is_wide = access.load ? subscripts_.is_wide(access, footprint.axis, nullptr)
                                         : subscripts_.sweeps(access, footprint.axis, nullptr);
        if (!is_wide) return true;
        if (subscripts_.large_axes(access.array) >= placer_.grid_rank ||
            placer_.bytes_of(access.array) > largest_uncut_bytes)
            return false;
        placed.held_whole.insert(access.array);
        return true;
    }

    /// How the ranks' shares of a variable join, if all of the stage's stores agree on that.
    std::optional<Update> join_of(VarId var, bool may_set) const {
        std::set<Update> updates;
        for (const Store* store : prepare::stores_to(block_, var)) {
            if (store->update == Update::Set && !may_set) return std::nullopt;
            const Update sole = kernel_[var].type == Type::Bool ? Update::Max : Update::Add;
            updates.insert(store->update == Update::Set ? sole : store->update);
        }
        if (updates.size() != 1 || stage_.reads.contains(var) || stage_.copied.contains(var)) return std::nullopt;
        return *updates.begin();
    }

    void place_by_index(std::size_t number) {
        const Range& range = stage_.ranges[number];
        placement_.range = number;
        placement_.anchor = Builder(kernel_).read(range.var);
        if (placer_.survey.intervals.most_iterations(range) > 0) placement_.cells = subscripts_.hull(placement_.anchor);
        for (Footprint& footprint : placement_.footprints) {
            const Access& access = access_of(footprint);
            if (subscripts_.indices_in(subscript_of(footprint)).contains(range.var) &&
                !subscripts_.is_wide(access, footprint.axis, &range)) {
                const auto offsets = subscripts_.offsets(subscript_of(footprint), range.var);
                footprint.kind = offsets ? Footprint::Kind::Offset : Footprint::Kind::Follows;
                footprint.cells = offsets.value_or(Span{});
            } else if (!access.load || !fix(footprint)) {
                refuse(footprint);
            }
        }
        for (const VarId var : uncut_) {
            const auto update = join_of(var, false);
            const std::string& name = kernel_[var].name;
            if (stage_.reads.contains(var))
                refuse(fmt::format("reads '{}' while all of its cells write to that", name));
            if (!update) refuse(fmt::format("sets elements of '{}' that do not follow its cells", name));
            placement_.totals[var] = *update;
        }
    }

    void place_by_position() {
        std::vector<Footprint*> listed;
        for (Footprint& footprint : placement_.footprints) {
            if (fix(footprint)) continue;
            if (subscripts_.sweeps(access_of(footprint), footprint.axis, nullptr)) refuse(footprint);
            listed.push_back(&footprint);
        }
        if (listed.empty()) return place_record();
        const std::vector<Footprint*> loads = listed;
        for (Footprint& footprint : placement_.footprints) {
            if (!access_of(footprint).load) listed.push_back(&footprint);
        }
        if ((share_position(listed, false) || share_position(listed, true)) && fold(listed) && find_totals()) return;
        for (const Footprint* load : loads) {
            if (!placer_.fetch(stage_, access_of(*load))) refuse(*load);
            placed.to_fetch.insert(access_of(*load).load);
        }
    }

    /// A time loop may record a few fixed cells. Their owner does that alone, or else all would have to compute them.
    void place_record() {
        const auto is_read = [&](VarId var) { return placer_.read_in_loops.contains(var); };
        if (!stage_.is_in_loop || placement_.footprints.empty() || uncut_.empty() || uncut_ != stage_.writes ||
            std::ranges::any_of(uncut_, is_read) || !placed.held_whole.empty())
            return;
        const Placement unanchored = placement_;
        std::vector<Footprint*> all;
        for (Footprint& footprint : placement_.footprints) all.push_back(&footprint);
        if (!share_position(all, false) || !fold(all) || !find_totals()) placement_ = unanchored;
    }

    /// Anchors the stage, if the footprints all lie around one position that each cell knows from its start.
    bool share_position(const std::vector<Footprint*>& listed, bool widens) {
        const Subscripts::Listed first = subscripts_.as_listed(subscript_of(*listed.front()), widens);
        for (Footprint* footprint : listed) {
            const Subscripts::Listed other = subscripts_.as_listed(subscript_of(*footprint), widens);
            // A sum that wraps fails its check, but a border would land it at the other end.
            if (other.position != first.position ||
                (widens && placer_.survey.bordered.contains(access_of(*footprint).array)))
                return false;
            footprint->kind = Footprint::Kind::Offset;
            footprint->cells = {other.offsets.begin - first.offsets.begin, other.offsets.end - first.offsets.begin};
        }
        Builder build(kernel_);
        placement_.anchor = build.add(first.position, build.index(first.offsets.begin));
        placement_.cells = subscripts_.hull(placement_.anchor);
        const auto is_known = [&](VarId var) {
            return std::ranges::count(stage_.ranges, var, &Range::var) > 0 ||
                   (!stage_.locals.contains(var) && !placer_.cut.contains(var) && !stage_.writes.contains(var));
        };
        // One thread sees its own writes, so a second store could pass values further than the footprints say.
        const bool feeds_itself =
            as<Each>(*stage_.stmt) == nullptr && has_several_stores() &&
            std::ranges::any_of(stage_.writes, [&](VarId var) { return stage_.reads.contains(var); });
        return !feeds_itself && std::ranges::all_of(reads_of(kernel_, placement_.anchor), is_known);
    }

    bool has_several_stores() const {
        return contains<For>(block_) || std::ranges::count(stage_.accesses, ExprId{}, &Access::load) > 1;
    }

    bool fold(const std::vector<Footprint*>& listed) {
        const auto border_of = [&](const Footprint* footprint) {
            return access_of(*footprint).borders[footprint->axis];
        };
        const auto extent_of = [&](const Footprint* footprint) {
            return arrays_.at(access_of(*footprint).array).extent;
        };
        if (std::ranges::none_of(listed, turns_around, border_of)) return true;
        placement_.fold = border_of(listed.front());
        placement_.period = extent_of(listed.front());
        placement_.cells = {0, placement_.period};
        for (Footprint* footprint : listed) {
            if (border_of(footprint) != placement_.fold || extent_of(footprint) != placement_.period) return false;
            const std::int64_t reach = std::max(-footprint->cells.begin, footprint->cells.end - 1);
            footprint->cells = {-reach, reach + 1};
        }
        return true;
    }

    /// The owner of a position sets an element, and the other ranks clear it. So they must all know which it is.
    bool find_totals() {
        const Taint taint(kernel_, stage_, placer_.cut);
        const auto is_own = [&](const Store* store) {
            return store->update != Update::Set || std::ranges::all_of(stage_.ranges, [&](const Range& range) {
                       return std::ranges::count(store->subscripts, Builder(kernel_).read(range.var)) > 0;
                   });
        };
        return std::ranges::all_of(uncut_, [&](VarId var) {
            const bool may_set = !stage_.is_wary && !taint.steered.contains(var) &&
                                 std::ranges::all_of(prepare::stores_to(block_, var), is_own);
            const auto update = join_of(var, may_set);
            if (update) placement_.totals[var] = *update;
            return update.has_value();
        });
    }

    const Placer& placer_;
    Kernel& kernel_;
    Subscripts& subscripts_;
    const Stage& stage_;
    const std::map<VarId, Dimension::Member>& arrays_;
    const Block block_;
    Placement& placement_ = placed.placement;
    VarSet uncut_;
};

}  // namespace

double Placer::bytes_of(VarId array) const {
    const Shape shape = ir::shape_of(survey.kernel(), survey.call.arguments, array);
    return std::accumulate(shape.begin(), shape.end(), 1.0 * byte_size(survey.kernel()[array].type),
                           std::multiplies<>());
}

Placed Placer::place(const Stage& stage, const Candidate& candidate) const {
    return std::move(StagePlacer(*this, stage, candidate).placed);
}

std::optional<std::pair<Block, ExprId>> Placer::fetch(const Stage& stage, const Access& access) const {
    Kernel& kernel = survey.call.kernel;
    Builder build(kernel);
    const bool is_serial = as<Each>(*stage.stmt) == nullptr;
    Expr load = kernel[access.load];
    if (load.latest || (is_serial && as<Let>(*stage.stmt) == nullptr && stage.writes.contains(load.var)))
        return std::nullopt;
    std::ranges::copy(access.closed, load.args.begin());

    const auto is_size = [&](VarId var) { return kernel[var].role == Role::Input && kernel[var].shape.empty(); };
    Var fetched{kernel[load.var].name, load.type};
    Each each{.place = stage.place};
    std::vector<ExprId> old_cell;
    std::vector<ExprId> new_cell;
    std::map<VarId, ExprId> indices;
    VarSet read;
    for (const ExprId arg : load.args) read.merge(reads_of(kernel, arg));
    for (const VarId var : read) {
        if (cut.contains(var) || (is_serial && stage.writes.contains(var))) return std::nullopt;
        if (!stage.locals.contains(var)) continue;
        if (kernel[var].role != Role::Index) return std::nullopt;
        const Range& range = subscripts.range_of(var);
        // A shape is plain arithmetic, with no Select.
        const ExprId span = range.step > 0 ? build.sub(range.end, range.begin) : build.sub(range.begin, range.end);
        const ExprId stride = build.unary(Op::Abs, build.index(range.step));
        const ExprId count = build.max(
            build.binary(Op::FloorDiv, build.add(span, build.sub(stride, build.index(1))), stride), build.index(0));
        if (!std::ranges::all_of(reads_of(kernel, count), is_size) ||
            !std::ranges::all_of(reads_of(kernel, range.begin), is_size))
            return std::nullopt;
        const ExprId step = build.index(range.step);
        fetched.shape.push_back(count);
        each.ranges.push_back({kernel.add(Var(kernel[var])), build.index(0), count});
        new_cell.push_back(build.read(each.ranges.back().var));
        old_cell.push_back(build.binary(Op::FloorDiv, build.sub(build.read(var), range.begin), step));
        indices[var] = build.add(range.begin, build.mul(new_cell.back(), step));
    }
    const VarId var = kernel.add(std::move(fetched));
    each.body = {Builder::store(var, new_cell, substitution(kernel, std::move(indices))(kernel.add(std::move(load))))};
    return std::pair{Block{Declare{var}, each.ranges.empty() ? each.body.front() : Stmt(each)},
                     build.load(var, old_cell)};
}

}  // namespace tegula::ranks
