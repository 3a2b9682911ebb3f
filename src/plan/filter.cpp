#include "plan/filter.h"

#include <algorithm>
#include <utility>

#include "plan/arithmetic.h"
#include "plan/window_sums.h"

namespace tegula::plan {
namespace {

using namespace ir;
using prepare::Stage;
using prepare::Step;

/// Fewer cells than this do not fill one block of sums.
constexpr std::int64_t fewest_cells = 64;

bool runs_along_one_axis(const Kernel& kernel, const Stage& stage) {
    const auto collides = [](const prepare::Write& write) {
        return write.kind == prepare::Write::Kind::Accumulate || write.kind == prepare::Write::Kind::Scatter;
    };
    return stage.ranges.size() == 1 && stage.ranges[0].step == 1 && std::ranges::none_of(stage.writes, collides) &&
           workspace_arrays(kernel, stage.body).empty();
}

/// Whether any stretch of the stage's result can be computed on its own, or left out.
bool can_feed(const Kernel& kernel, const Stage& stage) {
    if (stage.writes.size() != 1 || contains<Assert>(stage.body)) return false;
    const prepare::Write& write = stage.writes[0];
    const std::vector<ExprId>& shape = kernel[write.var].shape;
    return write.kind == prepare::Write::Kind::Dense && write.covers && write.axes[0] == 0 &&
           std::all_of(shape.begin() + 1, shape.end(),
                       [&](ExprId extent) { return integer_of(kernel, extent).has_value(); });
}

Block with_arrays_renamed(Kernel& kernel, Block body, const std::map<VarId, VarId>& names) {
    if (names.empty()) return body;
    return Rewriter(kernel, [&](Expr node) {
        if (!names.contains(node.var)) return ExprId{};
        node.var = names.at(node.var);
        return kernel.add(std::move(node));
    })(std::move(body));
}

/// The stages, with the names that the Copies between them give put back. Empty if the steps are anything else.
std::vector<Stage> stages_of(Kernel& kernel, std::span<const Step> steps, Filter& filter) {
    const auto is_stage = [](const Step& step) { return std::holds_alternative<Stage>(step.node); };
    auto left = std::ranges::count_if(steps, is_stage);
    std::vector<Stage> stages;
    std::map<VarId, VarId> names;
    VarSet inner;
    for (const Step& step : steps) {
        const auto* copy = std::get_if<Copy>(&step.node);
        if (const auto* stage = std::get_if<Stage>(&step.node)) {
            if (!runs_along_one_axis(kernel, *stage) || (--left > 0 && !can_feed(kernel, *stage))) return {};
            for (const prepare::Write& write : stage->writes) {
                if (inner.contains(write.var)) return {};
            }
            stages.push_back(*stage);
            stages.back().body = with_arrays_renamed(kernel, stage->body, names);
            if (left > 0) inner.insert(stage->writes[0].var);
        } else if (copy != nullptr && left == 0 && !inner.contains(copy->from) && !inner.contains(copy->to)) {
            filter.copies.push_back(*copy);
        } else if (copy != nullptr && left > 0 && inner.contains(copy->from) && inner.insert(copy->to).second) {
            names[copy->to] = names.contains(copy->from) ? names.at(copy->from) : copy->from;
        } else if (const auto* declare = std::get_if<Declare>(&step.node); declare != nullptr && left > 0) {
            filter.declares.push_back(*declare);
        } else {
            return {};
        }
    }
    std::erase_if(filter.declares, [&](const Declare& declare) { return inner.contains(declare.var); });
    const auto escapes = [&](VarId var) { return steps.back().live_after.contains(var); };
    return std::ranges::any_of(inner, escapes) ? std::vector<Stage>{} : stages;
}

/// Finds the one later member that reads a member's result.
bool link(prepare::Program& program, const std::vector<Stage>& stages, std::size_t producer, Filter& filter) {
    const Kernel& kernel = program.call.kernel;
    const VarId result = stages[producer].writes[0].var;
    std::vector<std::size_t> readers;
    for (std::size_t i = 0; i < stages.size(); ++i) {
        if (prepare::inputs_of(kernel, stages[i]).contains(result)) readers.push_back(i);
    }
    // Other tiles may by then have changed what the last member writes.
    const VarSet read = prepare::inputs_of(kernel, stages[producer]);
    const auto is_read = [&](const prepare::Write& write) { return read.contains(write.var); };
    if (readers.size() != 1 || readers[0] <= producer || std::ranges::any_of(stages.back().writes, is_read) ||
        !program.intervals.has_cells(result, 0))
        return false;
    const auto reach = reach_into(program, stages[readers[0]], filter.members[readers[0]], result);
    filter.members[producer].consumer = readers[0];
    filter.members[producer].needed = reach.value_or(Reach{});
    return reach.has_value();
}

}  // namespace

std::shared_ptr<const Filter> find_filter(prepare::Program& program, std::span<const Step> steps) {
    Kernel& kernel = program.call.kernel;
    auto filter = std::make_shared<Filter>();
    const std::vector<Stage> stages = stages_of(kernel, steps, *filter);
    for (const Stage& stage : stages) {
        if (program.intervals.estimate.most_iterations(stage.ranges[0]) < fewest_cells) return nullptr;
        filter->members.push_back(find_window_sums(program, stage));
    }
    if (std::ranges::all_of(filter->members, [](const FilterMember& member) { return member.sums.empty(); }))
        return nullptr;
    VarSet in_memory;
    for (std::size_t i = stages.size(); i-- > 0;) {
        in_memory.merge(prepare::inputs_of(kernel, stages[i]));
        if (i + 1 < stages.size() && !link(program, stages, i, *filter)) return nullptr;
        if (i + 1 < stages.size()) in_memory.erase(stages[i].writes[0].var);
        FilterMember& member = filter->members[i];
        member.work = count_stage(program, member.rest).work;
    }
    const StageCounts last = count_stage(program, stages.back());
    filter->cells = last.grid[0];
    filter->reduces = last.reduces;
    filter->written_bytes = last.bytes_written + last.bytes_copied;
    for (const VarId var : in_memory) filter->read_bytes += bytes_of(program, var);
    return filter;
}

FilterLayout lay_out(const Kernel& kernel, const Filter& filter, std::int64_t tile, int vector_bytes) {
    constexpr std::int64_t line = 64;
    FilterLayout layout{.members = std::vector<FilterLayout::Member>(filter.members.size())};
    const auto take = [&](std::int64_t count, Type type) {
        return std::exchange(layout.bytes, layout.bytes + round_up(count * byte_size(type), line));
    };
    // Whole blocks of sums, of the narrowest type; and an odd number of lines, so that rows fall in different sets.
    const std::int64_t block = filter_block * vector_bytes / 4;
    const auto pitch_for = [&](std::int64_t count) { return (ceil_div(count + block, line / 4) | 1) * (line / 4); };
    for (std::size_t i = filter.members.size(); i-- > 0;) {
        const FilterMember& member = filter.members[i];
        FilterLayout::Member& place = layout.members[i];
        place.cells = tile;
        if (i + 1 < filter.members.size()) {
            const Reach& needed = member.needed;
            place.cells = needed.stride * (layout.members[member.consumer].turns - 1) + needed.last - needed.first + 1;
            const Var& result = kernel[member.rest.writes[0].var];
            std::int64_t width = 1;
            for (std::size_t axis = 1; axis < result.shape.size(); ++axis)
                width *= integer_of(kernel, result.shape[axis]).value();
            place.result = take((place.cells + block) * width, result.type);
        }
        // A chain of decimators soon outgrows any memory.
        if (place.cells > std::int64_t{1} << 28) return {.bytes = INT64_MAX};
        place.turns = member.period == 1 ? place.cells : ceil_div(place.cells, member.period) + 1;
        for (const Signal& signal : member.signals) {
            place.row_pitches.push_back(pitch_for(place.turns + signal.overhang()));
            place.rows.push_back(take(place.row_pitches.back() * signal.rows(), signal.type));
        }
        place.sum_pitch = pitch_for(place.turns * member.period);
        std::int64_t taps = 0;
        for (const WindowSum& sum : member.sums) {
            place.sums.push_back(take(place.sum_pitch * sum.variants, kernel[sum.result].type));
            for (const TapRun& run : sum.runs) taps = std::max(taps, run.most_taps);
        }
        place.weights = take(taps, Type::F64);
        place.phase_pitch = pitch_for(place.turns);
        place.phases = take(member.period == 1 ? 0 : place.phase_pitch * member.period, Type::F64);
    }
    return layout;
}

}  // namespace tegula::plan
