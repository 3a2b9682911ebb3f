#include "plan/group.h"

#include <fmt/core.h>

#include <algorithm>

#include "ir/fold.h"
#include "plan/margins.h"
#include "plan/records.h"
#include "prepare/accesses.h"

namespace tegula::plan {
namespace {

using namespace ir;

/// A footprint wider than this could never pay for its ghost zone.
constexpr std::int64_t widest_reach = 1 << 16;
/// Nor does a read-only array at a greater offset gain from a layer.
constexpr std::int64_t widest_held_reach = 32;

/// No axis is longer, unless its array is empty.
constexpr std::int64_t widest_grid = 2 * prepare::largest_size;

/// Renaming alone cannot carry the fields from one time step to the next.
struct NeedsCopies {};

/// What a field holds at some point of a time step: a result of this step, zeros, or what a field held at its start.
using Contents = std::variant<Source, Field>;

/// Follows the fields through the statements, and so links each read to the layer that serves it.
class Linker {
public:
    Linker(prepare::Program& program, GridAxes& axes, const prepare::Loop* loop, const VarSet& live_before)
        : kernel_(program.call.kernel), intervals_(program.intervals), axes_(axes), live_before_(live_before) {
        group_.loop = loop;
        group_.periodic.assign(axes.rank(), false);
    }

    Group link(std::vector<Statement> statements, const VarSet& live_after) {
        // The first run finds what each field holds at the end of a step, which reads at the start of one need.
        for (const bool linking : {false, true}) {
            contents_.clear();
            next_layer_ = 0;
            for (Statement& statement : statements) follow(statement, linking);
            at_end_ = contents_;
        }
        VarSet stored;
        for (const auto& [field, contents] : at_end_) {
            if (live_after.contains(field.array)) stored.insert(field.array);
        }
        for (const VarId array : stored) {
            for (const Field& field : axes_.fields(array)) group_.outputs.push_back({field, source_of(field)});
        }
        measure_grid();
        require_owners();
        choose_aprons();
        find_margins(kernel_, group_);
        return std::move(group_);
    }

private:
    Contents contents_of(const Field& field) const {
        const auto found = contents_.find(field);
        return found != contents_.end() ? found->second : Contents{field};
    }

    int add_layer(const Field& field, std::optional<int> member) {
        group_.layers.push_back({kernel_[field.array].type, extents_of(kernel_, field), member});
        return static_cast<int>(group_.layers.size()) - 1;
    }

    void follow(const Statement& statement, bool linking) {
        if (const auto* declare = std::get_if<Declare>(&statement)) {
            for (const Field& field : axes_.fields(declare->var)) contents_[field] = Source{};
        } else if (const auto* copy = std::get_if<Copy>(&statement)) {
            for (const Field& field : axes_.fields(copy->to))
                contents_[field] = contents_of({copy->from, field.subscripts});
        } else if (const auto* replay = std::get_if<Replay>(&statement)) {
            if (linking) group_.replays.push_back(*replay);
        } else {
            const auto& assignment = std::get<Assignment>(statement);
            if (linking) {
                link_member(assignment);
            } else {
                for (const auto& [field, value] : assignment.values) add_layer(field, member_count_);
                ++member_count_;
            }
            for (const auto& [field, value] : assignment.values) contents_[field] = Source{next_layer_++};
        }
    }

    Source source_of(const Field& field) {
        const Contents contents = contents_of(field);
        return contents.index() == 0 ? std::get<Source>(contents) : at_start(std::get<Field>(contents), 0);
    }

    /// Where a field's value at the start of a step comes from.
    Source at_start(const Field& field, std::size_t renamings) {
        if (!live_before_.contains(field.array)) return {};
        if (const auto known = starts_.find(field); known != starts_.end()) return known->second;
        const auto carried = group_.loop != nullptr ? at_end_.find(field) : at_end_.end();
        Source source;
        if (carried == at_end_.end()) {
            source = {add_layer(field, std::nullopt)};
        } else {
            if (renamings > at_end_.size()) throw NeedsCopies{};
            const Contents& contents = carried->second;
            source =
                contents.index() == 0 ? std::get<Source>(contents) : at_start(std::get<Field>(contents), renamings + 1);
            ++source.age;
            if (source.layer == Source::zeros || !group_.layers[source.layer].member ||
                std::ranges::count(group_.layers[source.layer].inputs, source.age, &Layer::Input::age) > 0) {
                throw NeedsCopies{};
            }
        }
        group_.layers[source.layer].inputs.push_back({field, source.age});
        return starts_[field] = source;
    }

    bool changes(VarId array) const {
        const auto& written = group_.loop != nullptr ? at_end_ : contents_;
        const auto next = written.lower_bound({array, {}});
        return next != written.end() && next->first.array == array;
    }

    std::int64_t extent_of(ExprId extent) { return intervals_.estimate.extent(extent); }

    /// The footprint of a load, with no source yet, if it lies at a fixed offset from the member's cell.
    std::optional<Read> footprint(const Member& member, const Expr& load, const Field& field) {
        Read read{.extents = extents_of(kernel_, field)};
        for (std::size_t axis = 0, next_fill = load.borders.size(); axis < load.borders.size(); ++axis) {
            const Border border = load.borders[axis];
            const ExprId fill = border == Border::Constant ? load.args[next_fill++] : ExprId{};
            if (field.subscripts[axis] != Field::on_grid) continue;
            const Member::Span& span = member.spans[read.offsets.size()];
            const ExprId position = span.var ? Builder(kernel_).read(span.var) : span.begin;
            const auto offset = prepare::difference(kernel_, load.args[axis], position);
            if (!offset || *offset < -widest_reach || *offset > widest_reach) return std::nullopt;

            // A cell beyond the end of a shorter array is sent back further than its offset.
            const prepare::Wide overhang =
                intervals_.estimate.of(position).hi + 1 - intervals_.estimate.extent(load.var, axis);
            const bool overhangs = overhang > 0 && border != Border::Inside;
            if (overhangs && (overhang > widest_reach || border == Border::Wrap)) return std::nullopt;
            if (border != Border::Inside && intervals_.serves_other_calls() &&
                !intervals_.at_most(position, kernel_[load.var].shape[axis], std::max<prepare::Wide>(overhang, 0) - 1,
                                    prepare::Basis::Values))
                return std::nullopt;
            const std::int64_t both = std::abs(*offset) + (overhangs ? 2 * static_cast<std::int64_t>(overhang) + 2 : 0);
            const bool turns_back = overhangs || border == Border::Reflect || border == Border::Mirror;
            read.reach.push_back(turns_back ? Margin{both, both}
                                            : Margin{*offset < 0 ? both : 0, *offset > 0 ? both : 0});
            read.offsets.push_back(*offset);
            read.borders.push_back(border);
            read.fills.push_back(fill);
        }
        return read;
    }

    void link_read(Member& member, const Expr& load) {
        const bool must = changes(load.var);
        if (!must && member.kind != Member::Kind::Box) return;
        if (!must && !live_before_.contains(load.var)) return;
        const auto field = axes_.field_at(load.var, load.args);
        auto read = field ? footprint(member, load, *field) : std::nullopt;
        if (!read && must) {
            throw Obstacle{fmt::format("'{}' reads '{}' at other than a fixed distance from each cell", member.name,
                                       kernel_[load.var].name)};
        }
        if (!field || !read) return;
        // A point's own cell needs no border, unless the array is shorter than the member's longest.
        for (std::size_t axis = 0; axis < axes_.rank() && member.has_points(); ++axis) {
            if (read->borders[axis] == Border::Nearest && read->reach[axis].before + read->reach[axis].after == 0)
                read->borders[axis] = Border::Inside;
        }
        const auto is_far = [](Margin reach) { return std::max(reach.before, reach.after) > widest_held_reach; };
        const auto is_slice = [](const Member::Span& span) { return !span.var; };
        if (!must && (std::ranges::any_of(read->reach, is_far) || std::ranges::any_of(member.spans, is_slice))) return;
        read->source = source_of(*field);
        for (std::size_t axis = 0; axis < axes_.rank(); ++axis) {
            if (read->borders[axis] == Border::Wrap) group_.periodic[axis] = true;
        }
        const auto entry = member.reads.try_emplace(key_of(load), *read).first;
        if (entry->second.fills != read->fills) entry->second.fills_vary = true;
    }

    /// Where a member works is read from memory, which does not have what the group has computed.
    void require_steady(const Member& member, const std::vector<ExprId>& bounds) const {
        for (const ExprId id : all_exprs(kernel_, bounds)) {
            if (!kernel_[id].var || !changes(kernel_[id].var)) continue;
            throw Obstacle{fmt::format("the cells of '{}' depend on the values of '{}'", member.name,
                                       kernel_[kernel_[id].var].name)};
        }
    }

    bool starts_at_zero(const Member::Span& span) {
        return intervals_.within(span.begin, {0, 0}, prepare::Basis::Values);
    }

    void link_member(const Assignment& assignment) {
        Member member = assignment.member;
        for (const Member::Span& span : member.spans) require_steady(member, {span.begin, span.end});
        for (Member::Span& span : member.spans)
            span.whole = member.kind != Member::Kind::Snapshot && starts_at_zero(span);
        for (const auto& [field, value] : assignment.values) {
            Member::Result result{next_layer_ + static_cast<int>(member.results.size()), value};
            const std::vector<ExprId> extents = extents_of(kernel_, field);
            bool covers = true;
            for (std::size_t axis = 0; axis < extents.size(); ++axis) {
                Member::Span& span = member.spans[axis];
                const bool whole = intervals_.estimate.value(span.begin) == 0 &&
                                   intervals_.equals(span.end, extents[axis]) && starts_at_zero(span);
                span.whole = span.whole && whole;
                covers = covers && whole;
            }
            if (!covers || member.has_points()) result.old = source_of(field);
            member.results.push_back(result);
        }
        for (const ExprId id : all_exprs(kernel_, whole_body(member))) {
            if (kernel_[id].op == Op::Load) link_read(member, kernel_[id]);
        }
        group_.members.push_back(std::move(member));
    }

    /// Only a time loop gains enough to tie sizes together that merely differ by some number in this call.
    bool keeps_its_distance(ExprId extent, std::size_t axis) {
        const std::int64_t gap = extent_of(extent) - group_.grid[axis];
        const prepare::Basis basis =
            gap == 0 || group_.loop != nullptr ? prepare::Basis::Values : prepare::Basis::Proof;
        return intervals_.equals(extent, group_.sizes[axis], gap, basis) && intervals_.within(extent, {1, widest_grid});
    }

    void measure_grid() {
        group_.longest = group_.grid = std::vector<std::int64_t>(axes_.rank(), 0);
        group_.sizes.assign(axes_.rank(), Builder(kernel_).index(0));
        std::set<std::pair<std::size_t, ExprId>> all;
        const auto include = [&](const std::vector<ExprId>& extents, bool is_written) {
            for (std::size_t axis = 0; axis < axes_.rank(); ++axis) {
                const std::int64_t extent = extent_of(extents[axis]);
                if (group_.periodic[axis] && extent != extent_of(group_.layers.front().extents[axis])) {
                    throw Obstacle{fmt::format("arrays of different lengths share axis {}, which wraps", axis)};
                }
                group_.longest[axis] = std::max(group_.longest[axis], extent);
                all.emplace(axis, extents[axis]);
                if (!is_written || extent <= group_.grid[axis]) continue;
                group_.grid[axis] = extent;
                group_.sizes[axis] = extents[axis];
            }
        };
        for (const Layer& layer : group_.layers) include(layer.extents, layer.member.has_value());
        for (const Group::Output& output : group_.outputs) include(extents_of(kernel_, output.field), true);
        for (std::size_t axis = 0; axis < axes_.rank(); ++axis) {
            const prepare::Wide most =
                std::min<prepare::Wide>(intervals_.sure().of(group_.sizes[axis]).hi, widest_grid);
            group_.headroom.push_back(std::max<std::int64_t>(0, static_cast<std::int64_t>(most) - group_.grid[axis]));
        }
        for (const auto& [axis, extent] : all) {
            if (intervals_.serves_other_calls() && !keeps_its_distance(extent, axis))
                throw Obstacle{fmt::format("its arrays could be empty or of unrelated lengths on axis {}", axis)};
        }
    }

    /// Tiles cover only the cells that the group sets, and a record's cells must each have one.
    void require_owners() {
        for (const Member& member : group_.members) {
            for (std::size_t axis = 0; axis < axes_.rank() && member.results.empty(); ++axis) {
                const ExprId cell = Builder(kernel_).read(member.spans[axis].var);
                if (!intervals_.within(cell, {0, INT64_MAX}) || !intervals_.at_most(cell, group_.sizes[axis], -1))
                    throw Obstacle{fmt::format("'{}' does not lie on the same grid as the rest", member.name)};
            }
        }
    }

    /// The first border that reads a layer on an axis gets its apron.
    void choose_aprons() {
        for (Layer& layer : group_.layers) layer.apron.assign(axes_.rank(), Border::Inside);
        const auto is_fixed = [&](ExprId fill) {
            return std::ranges::all_of(reads_of(kernel_, fill), [&](VarId var) {
                return kernel_[var].role == Role::Input && kernel_[var].shape.empty();
            });
        };
        for (const Member& member : group_.members) {
            for (const auto& [key, read] : member.reads) {
                if (read.source.layer == Source::zeros) continue;
                Layer& layer = group_.layers[read.source.layer];
                for (std::size_t axis = 0; axis < axes_.rank(); ++axis) {
                    const ExprId fill = read.fills[axis];
                    if (group_.periodic[axis] || layer.apron[axis] != Border::Inside) continue;
                    if (fill && (!is_fixed(fill) || (layer.fill && layer.fill != fill))) continue;
                    layer.apron[axis] = read.borders[axis];
                    if (fill) layer.fill = fill;
                }
            }
        }
    }

    Kernel& kernel_;
    prepare::Intervals& intervals_;
    GridAxes& axes_;
    const VarSet& live_before_;

    Group group_;
    std::map<Field, Contents> contents_;
    std::map<Field, Contents> at_end_;
    std::map<Field, Source> starts_;
    int next_layer_ = 0;
    int member_count_ = 0;
};

Grouping group(prepare::Program& program, std::span<const prepare::Step> steps, const prepare::Loop* loop,
               const VarSet& live_before, bool with_records) {
    GridAxes axes(program.call.kernel, grid_rank(steps, with_records));
    if (axes.rank() == 0)
        return Obstacle{with_records ? "no stage in it sets a grid of cells" : "no stage in it runs in parallel"};
    std::optional<Changes> changes;
    const auto link = [&](bool renames) {
        return Linker(program, axes, loop, live_before)
            .link(statements_of(program, axes, steps, renames, changes ? &*changes : nullptr), steps.back().live_after);
    };
    try {
        if (with_records) changes = changes_of(program.call.kernel, axes, *loop);
        if (changes && changes->fields.empty()) return Obstacle{"no stage in it sets a grid of cells"};
        try {
            return link(true);
        } catch (const NeedsCopies&) {
            return link(false);
        }
    } catch (const Obstacle& obstacle) {
        return obstacle;
    }
}

}  // namespace

LoadKey key_of(const Expr& load) {
    return {load.var, {load.args.begin(), load.args.begin() + std::ssize(load.borders)}, load.borders};
}

Grouping group_steps(prepare::Program& program, std::span<const prepare::Step> steps) {
    return group(program, steps, nullptr, steps.front().live_before, false);
}

Grouping group_loop(prepare::Program& program, const prepare::Step& loop) {
    const auto& node = std::get<prepare::Loop>(loop.node);
    Grouping boxes = group(program, node.body, &node, loop.live_before, false);
    return std::holds_alternative<Group>(boxes) ? boxes : group(program, node.body, &node, loop.live_before, true);
}

bool Group::only_boxes() const {
    return replays.empty() && std::ranges::count(members, Member::Kind::Box, &Member::kind) == std::ssize(members);
}

const Read* plain_read(const Member& member) {
    if (member.reads.size() != 1) return nullptr;
    const Read& read = member.reads.begin()->second;
    const auto reaches = [](Margin reach) { return reach.before + reach.after > 0; };
    return read.source.layer == Source::zeros || std::ranges::any_of(read.reach, reaches) ? nullptr : &read;
}

bool is_binned(const Kernel& kernel, const Points& points) {
    constexpr std::int64_t few = 8;
    return !points.moves && integer_of(kernel, points.count).value_or(few + 1) > few;
}

VarSet records_of(const Block& body) {
    VarSet records = writes_of(body);
    for (const VarId local : locals_of(body)) records.erase(local);
    return records;
}

std::map<VarId, ExprId> indices_at(Kernel& kernel, const std::vector<Range>& ranges, ExprId number) {
    Builder build(kernel);
    std::map<VarId, ExprId> indices;
    for (std::size_t i = ranges.size(); i-- > 0;) {
        const ExprId count = build.count(ranges[i]);
        const ExprId turn = i == 0 ? number : build.binary(Op::Mod, number, count);
        indices[ranges[i].var] = build.add(ranges[i].begin, build.mul(turn, build.index(ranges[i].step)));
        number = build.binary(Op::FloorDiv, number, count);
    }
    return indices;
}

bool apron_serves(const Group& group, const Read& read, std::size_t axis) {
    if (read.source.layer == Source::zeros) return false;
    const Layer& layer = group.layers[read.source.layer];
    const auto agrees = [&](ExprId fill) { return !fill || fill == layer.fill; };
    return layer.apron[axis] == read.borders[axis] &&
           (!read.fills[axis] || (!read.fills_vary && std::ranges::all_of(read.fills, agrees)));
}

bool is_thin_rim(const Kernel& kernel, ExprId begin, ExprId end, ExprId extent) {
    constexpr std::int64_t thin = 8;
    return integer_of(kernel, begin).value_or(thin) < thin &&
           prepare::difference(kernel, extent, end).value_or(thin) < thin;
}

bool has_thin_rim(const Kernel& kernel, const Group& group, const Member& member) {
    const Member::Span& span = member.spans.back();
    return span.whole || std::ranges::all_of(member.results, [&](const Member::Result& result) {
               return is_thin_rim(kernel, span.begin, span.end, group.layers[result.layer].extents.back());
           });
}

Block whole_body(const Member& member) {
    Block body = member.body;
    for (const Member::Result& result : member.results) {
        if (result.value) body.emplace_back(Builder::store({}, {}, result.value));
    }
    return body;
}

std::vector<ExprId> extents_of(const Kernel& kernel, const Field& field) {
    return on_grid(field, kernel[field.array].shape);
}

std::vector<ExprId> subscripts_of(Kernel& kernel, const Field& field, const std::vector<ExprId>& cell) {
    std::vector<ExprId> subscripts;
    auto next = cell.begin();
    for (const std::int64_t subscript : field.subscripts) {
        subscripts.push_back(subscript == Field::on_grid ? *next++ : Builder(kernel).index(subscript));
    }
    return subscripts;
}

}  // namespace tegula::plan
