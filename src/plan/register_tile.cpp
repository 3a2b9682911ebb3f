#include "plan/register_tile.h"

#include <algorithm>
#include <utility>

#include "ir/fold.h"
#include "plan/arithmetic.h"
#include "prepare/accesses.h"

namespace tegula::plan {
namespace {

using namespace ir;

constexpr std::int64_t widest_access_bytes = 16;

bool is_guarded(prepare::Program& program, const Member& member) {
    const Kernel& kernel = program.call.kernel;
    const Block body = whole_body(member);
    bool guarded = contains<Assert>(body);
    walk(body, [&](const Stmt& stmt) {
        const auto* loop = as<For>(stmt);
        const auto* declare = as<Declare>(stmt);
        guarded = guarded || (loop != nullptr && !prepare::constant_count(kernel, loop->range)) ||
                  (declare != nullptr && !kernel[declare->var].shape.empty());
    });
    for (const ExprId id : all_exprs(kernel, body)) {
        const Expr& load = kernel[id];
        if (load.op != Op::Load || member.reads.contains(key_of(load))) continue;
        for (std::size_t axis = 0; axis < load.borders.size(); ++axis) {
            guarded = guarded || !integer_of(kernel, load.args[axis]) ||
                      !program.intervals.inside(load.args[axis], load.var, axis);
        }
    }
    return guarded;
}

void add_read(prepare::Program& program, const Group& group, const Read& read, Footprint& footprint) {
    std::vector<Extents> places{read.offsets};
    for (std::size_t axis = 0; axis < group.rank(); ++axis) {
        const std::size_t known = places.size();
        const std::vector<Detour> detours = detours_of(program.intervals, group, read, axis);
        for (const Detour& detour : detours) {
            for (std::size_t i = 0; i < known; ++i) places.emplace_back(Extents(places[i]))[axis] = detour.offset;
        }
        footprint.selections += real(std::ssize(detours)) + (tests_for_fill(group, read, axis) ? 1 : 0);
    }
    if (read.source.layer != Source::zeros)
        footprint.offsets[{read.source.layer, read.source.age}].insert(places.begin(), places.end());
}

std::pair<int, int> key_at(const Group& group, Source source, int step) {
    return {source.layer, group.layers[source.layer].member ? step - source.age : -1};
}

/// Works backwards from the outputs, so that each turn is as late as its readers allow.
class FlowFinder {
public:
    FlowFinder(const Group& group, const std::vector<Footprint>& footprints) : group_(group), footprints_(footprints) {}

    Flow find(int depth, bool ends_early) {
        flow_ = {depth, ends_early};
        for (int step = depth - 1; step >= 0; --step) {
            for (const Group::Output& output : group_.outputs) {
                if ((ends_early || step == depth - 1) && output.source.layer != Source::zeros)
                    needs_[key_at(group_, output.source, step)].stored = true;
            }
            for (int member = static_cast<int>(group_.members.size()); member-- > 0;) take_turn(member, step);
        }
        std::ranges::reverse(flow_.turns);
        for (int layer = 0; layer < std::ssize(group_.layers); ++layer) {
            for (const Layer::Input& input : group_.layers[layer].inputs) {
                const auto key = key_at(group_, {layer, input.age}, 0);
                if (needs_.contains(key)) add_ring(key, lead_for(key, 0).value_or(latest_lead_), &input);
            }
        }
        return std::move(flow_);
    }

private:
    struct Needs {
        std::vector<Flow::Tap> rows;  ///< With the row, from the front, in place of the age.
        bool stored = false;
    };

    bool marches() const { return group_.rank() > 1; }

    /// `fetch_rounds` is how long a value takes to reach another thread.
    std::optional<std::int64_t> lead_for(std::pair<int, int> key, std::int64_t fetch_rounds) {
        std::optional<std::int64_t> lead;
        for (const Flow::Tap& need : needs_[key].rows) {
            const bool fetched = std::ranges::count(need.offsets, 0) < std::ssize(need.offsets);
            const std::int64_t row = need.age + (fetched && marches() ? fetch_rounds : 0);
            lead = std::max(lead.value_or(row), row);
        }
        return lead;
    }

    void add_ring(std::pair<int, int> key, std::int64_t lead, const Layer::Input* input) {
        const Needs& needs = needs_.at(key);
        Flow::Ring ring{key.first, key.second, input, lead, needs.rows};
        for (Flow::Tap& tap : ring.taps) tap.age = lead - tap.age;
        if (needs.stored) ring.taps.push_back({0, Extents(group_.rank())});
        std::sort(ring.taps.begin(), ring.taps.end());
        ring.taps.erase(std::unique(ring.taps.begin(), ring.taps.end()), ring.taps.end());
        flow_.ring_at[key] = static_cast<int>(flow_.rings.size());
        flow_.rings.push_back(std::move(ring));
    }

    void take_turn(int member, int step) {
        std::vector<std::pair<int, int>> needed;
        std::optional<std::int64_t> lead;
        for (const Member::Result& result : group_.members[member].results) {
            if (!needs_.contains({result.layer, step})) continue;
            const auto wanted = lead_for(needed.emplace_back(result.layer, step), 1);
            if (wanted) lead = std::max(lead.value_or(*wanted), *wanted);
        }
        if (needed.empty() && !footprints_[member].checks) return;
        latest_lead_ = lead.value_or(latest_lead_);
        flow_.turns.push_back({member, step, latest_lead_});
        for (const auto& key : needed) add_ring(key, latest_lead_, nullptr);
        for (const auto& [source, places] : footprints_[member].offsets) {
            Needs& needs = needs_[key_at(group_, {source.first, source.second}, step)];
            for (Extents offsets : places) {
                const std::int64_t row = marches() ? latest_lead_ + std::exchange(offsets[0], 0) : 0;
                needs.rows.push_back({row, std::move(offsets)});
            }
        }
    }

    const Group& group_;
    const std::vector<Footprint>& footprints_;
    Flow flow_;
    std::map<std::pair<int, int>, Needs> needs_;
    std::int64_t latest_lead_ = 0;
};

Margins grown(const Group& group, Margins margins, std::int64_t steps) {
    for (std::size_t axis = 0; axis < margins.size(); ++axis) {
        margins[axis].before += steps * group.growth[axis].before;
        margins[axis].after += steps * group.growth[axis].after;
    }
    return margins;
}

}  // namespace

std::vector<Detour> detours_of(prepare::Intervals& intervals, const Group& group, const Read& read, std::size_t axis) {
    const Border border = read.borders[axis];
    const std::int64_t extent = intervals.estimate.extent(read.extents[axis]);
    if (!remaps(border) || border == Border::Wrap || extent == 0 || read.source.layer == Source::zeros) return {};
    const std::int64_t offset = read.offsets[axis];
    const Margin reach = read.reach[axis];
    // On an axis this long, no read turns back at both ends, so the detours are the same for all longer ones.
    const std::int64_t ample = reach.before + std::abs(offset) + 2;
    const prepare::Interval alike{ample, INT64_MAX};
    if (offset != 0 || reach.before > 0) {
        if (extent < ample || !intervals.within(read.extents[axis], alike))
            intervals.require(read.extents[axis], {extent, extent});
    }
    std::vector<Detour> detours;
    const auto add = [&](std::int64_t position, bool from_end) {
        const std::int64_t taken = remap(border, position + offset, extent) - position;
        if (taken >= -reach.before && taken <= reach.after)
            detours.push_back({from_end, from_end ? position - extent : position, taken});
    };
    const std::int64_t end = std::min(group.grid[axis], extent + reach.before);
    for (std::int64_t position = 0; position < std::min(-offset, end); ++position) add(position, false);
    for (std::int64_t position = std::max<std::int64_t>(0, extent - offset); position < end; ++position)
        add(position, true);
    return detours;
}

bool tests_for_fill(const Group& group, const Read& read, std::size_t axis) {
    return read.borders[axis] == Border::Constant && !apron_serves(group, read, axis);
}

bool is_narrow(const Kernel& kernel, const Member::Span& span) {
    // The extent of a small array may be a constant too.
    return !span.whole && (!span.var || prepare::difference(kernel, span.end, span.begin).value_or(9) <= 8);
}

std::vector<Footprint> footprints_of(prepare::Program& program, const Group& group) {
    std::vector<Footprint> footprints;
    for (const Member& member : group.members) {
        Footprint& footprint = footprints.emplace_back();
        footprint.guarded = is_guarded(program, member);
        footprint.checks = contains<Assert>(member.body);
        for (const Member::Span& span : member.spans)
            footprint.narrow = footprint.narrow || is_narrow(program.call.kernel, span);
        for (const auto& [key, read] : member.reads) add_read(program, group, read, footprint);
        for (const Member::Result& result : member.results) {
            if (result.old && result.old->layer != Source::zeros)
                footprint.offsets[{result.old->layer, result.old->age}].insert(Extents(group.rank()));
            // Each choice needs its condition too.
            if (result.old) footprint.selections += 2;
            if (group.layers[result.layer].fill) footprint.selections += 2;
        }
    }
    return footprints;
}

std::optional<int> Flow::find(const Group& group, Source source, int step) const {
    const auto found = source.layer == Source::zeros ? ring_at.end() : ring_at.find(key_at(group, source, step));
    return found == ring_at.end() ? std::nullopt : std::optional(found->second);
}

Flow flow_of(const Group& group, const std::vector<Footprint>& footprints, int depth, bool ends_early) {
    return FlowFinder(group, footprints).find(depth, ends_early);
}

Margins margins_of(const Group& group, const Flow& flow, const Flow::Ring& ring) {
    if (ring.input != nullptr) return grown(group, ring.input->margins, flow.depth - 1);
    return margins_of(group, flow, Flow::Turn{group.layers[ring.layer].member.value(), ring.step});
}

Margins margins_of(const Group& group, const Flow& flow, const Flow::Turn& turn) {
    return grown(group, group.members[turn.member].margins, flow.depth - 1 - turn.step);
}

std::int64_t least_lead(const Group& group, const std::vector<Footprint>& footprints, const Flow& flow) {
    std::int64_t least = 0;
    for (int step = flow.ends_early ? 0 : flow.depth - 1; step < flow.depth; ++step) {
        for (const Group::Output& output : group.outputs) {
            if (const auto ring = flow.find(group, output.source, step))
                least = std::min(least, flow.rings[*ring].lead);
        }
    }
    for (const Flow::Turn& turn : flow.turns) {
        if (footprints[turn.member].checks) least = std::min(least, turn.lead);
    }
    return least;
}

std::int64_t run_up(const Group& group, const Flow& flow) {
    std::int64_t rows = 0;
    for (const Flow::Ring& ring : flow.rings)
        rows = std::max(rows, ring.lead + margins_of(group, flow, ring)[0].before);
    for (const Flow::Turn& turn : flow.turns)
        rows = std::max(rows, turn.lead + margins_of(group, flow, turn)[0].before);
    return rows;
}

bool Column::is_sideways() const {
    return std::all_of(distance.begin(), distance.end() - 1, [](std::int64_t threads) { return threads == 0; });
}

void each_cell(const Extents& extents, const std::function<void(const Extents&)>& visit) {
    Extents cell(extents.size());
    for (std::size_t axis = 1; axis > 0;) {
        visit(cell);
        for (axis = cell.size(); axis > 0 && ++cell[axis - 1] == extents[axis - 1]; --axis) cell[axis - 1] = 0;
    }
}

std::vector<Column> columns_of(const std::vector<Flow::Tap>& taps, const Extents& patch, std::int64_t delay) {
    std::map<Extents, Column> columns;
    const Extents none(patch.size());
    each_cell(patch, [&](const Extents& cell) { columns[cell] = {cell, none, cell}; });
    Extents at = none;
    each_cell(patch, [&](const Extents& cell) {
        for (const Flow::Tap& tap : taps) {
            for (std::size_t axis = 0; axis < at.size(); ++axis) at[axis] = cell[axis] + tap.offsets[axis];
            const auto [entry, is_new] = columns.try_emplace(at);
            Column& column = entry->second;
            if (is_new) column = {at, none, none, tap.age + delay};
            for (std::size_t axis = 0; is_new && axis < at.size(); ++axis) {
                column.owners_cell[axis] = remap(Border::Wrap, at[axis], patch[axis]);
                column.distance[axis] = (at[axis] - column.owners_cell[axis]) / patch[axis];
            }
            column.first_age = std::min(column.first_age, tap.age + delay);
            column.last_age = std::max(column.last_age, tap.age + delay);
        }
    });
    for (const auto& [cell, column] : columns) {
        std::int64_t& held = columns.at(column.owners_cell).last_age;
        held = std::max(held, column.first_age);
    }
    std::vector<Column> all;
    all.reserve(columns.size());
    for (auto& [cell, column] : columns) all.push_back(std::move(column));
    return all;
}

std::int64_t RegisterTile::farthest_thread(const Group& group) const {
    std::int64_t farthest = 0;
    std::int64_t stride = 1;
    for (std::size_t axis = threads.size(); axis-- > 0; stride *= threads[axis]) {
        if (threads[axis] > 1) farthest += stride * ceil_div(group.apron_width[axis], patch[axis]);
    }
    return farthest;
}

std::int64_t access_width(prepare::Program& program, const Field& field, std::int64_t alignment) {
    if (field.subscripts.back() != Field::on_grid) return 1;
    const std::int64_t extent = program.intervals.estimate.extent(field.array, field.subscripts.size() - 1);
    const std::int64_t all =
        extent | alignment | widest_access_bytes / byte_size(program.call.kernel[field.array].type);
    return all & -all;
}

}  // namespace tegula::plan
