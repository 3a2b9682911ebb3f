#include "report/tile_shape.h"

#include <fmt/core.h>

#include <algorithm>

#include "plan/arithmetic.h"
#include "plan/filter.h"
#include "plan/pipeline.h"
#include "report/words.h"

namespace tegula::report {
namespace {

using plan::Margins;
using plan::real;

constexpr std::int64_t most_drawn_steps = 64;

void widen(Margins& margins, const Margins& more) {
    for (std::size_t axis = 0; axis < margins.size(); ++axis) {
        margins[axis] = {std::max(margins[axis].before, more[axis].before),
                         std::max(margins[axis].after, more[axis].after)};
    }
}

void add_group(const plan::Group& group, TileShape& shape) {
    const std::vector<double> cell(group.rank(), 1);
    const auto grown = [&](Margins margins, std::int64_t steps) {
        for (std::size_t axis = 0; axis < margins.size(); ++axis) {
            margins[axis].before += steps * group.growth[axis].before;
            margins[axis].after += steps * group.growth[axis].after;
        }
        return margins;
    };
    Margins read(group.rank());
    for (const plan::Layer& layer : group.layers) {
        for (const plan::Layer::Input& input : layer.inputs) widen(read, input.margins);
    }
    shape.levels.push_back({"read", true, grown(read, std::max<std::int64_t>(shape.steps - 1, 0)), cell});
    Margins last(group.rank());
    for (const plan::Member& member : group.members) {
        if (!member.results.empty()) widen(last, member.margins);
        if (shape.steps == 0) shape.levels.push_back({member.name, false, member.margins, cell});
    }
    const std::int64_t drawn = std::min(shape.steps, most_drawn_steps);
    for (std::int64_t i = 0; i < drawn; ++i) {
        const std::int64_t step = drawn > 1 ? i * (shape.steps - 1) / (drawn - 1) : 0;
        shape.levels.push_back({fmt::format("step {}", step + 1), false, grown(last, shape.steps - 1 - step), cell});
    }
}

void add_pipeline(const plan::Pipeline& pipeline, TileShape& shape) {
    for (const plan::Pipeline::Sweep& sweep : pipeline.sweeps) {
        TileShape::Level& level = shape.levels.emplace_back();
        std::vector<std::string> names;
        for (const plan::Pipeline::Sweep::Part& part : sweep.parts) {
            const plan::Pipeline::Node& node = pipeline.nodes[part.node];
            if (!node.inlined && !node.link->stage.name.empty()) names.insert(names.begin(), node.link->stage.name);
        }
        level.name = names.empty() ? "copy" : stage_list(names);
        for (std::size_t axis = 0; axis < pipeline.rank(); ++axis) {
            level.margins.push_back(sweep.margins[axis]);
            level.cell.push_back(real(pipeline.finest[axis]) / real(pipeline.head(sweep).rates[axis]));
        }
    }
}

/// Works backwards from the first tile's own cells.
void add_filter(const plan::Filter& filter, TileShape& shape) {
    struct Span {
        std::int64_t begin = 0;
        std::int64_t end = 0;
        double cell = 1;
    };
    const auto through = [](const Span& cells, std::int64_t period, const plan::Reach& reach) {
        const auto turn = [&](std::int64_t at) { return static_cast<std::int64_t>(prepare::floor_div(at, period)); };
        return Span{reach.stride * turn(cells.begin) + reach.first, reach.stride * turn(cells.end - 1) + reach.last + 1,
                    cells.cell * real(period) / real(std::max<std::int64_t>(reach.stride, 1))};
    };
    const auto level = [&](const std::string& name, bool is_read, const Span& span) {
        const auto own = static_cast<std::int64_t>(real(shape.tile[0]) / span.cell);
        return TileShape::Level{name, is_read, {{-span.begin, span.end - own}}, {span.cell}};
    };
    std::vector<Span> spans(filter.members.size(), {0, shape.tile[0]});
    for (std::size_t i = spans.size() - 1; i-- > 0;) {
        const plan::FilterMember& member = filter.members[i];
        spans[i] = through(spans[member.consumer], filter.members[member.consumer].period, member.needed);
    }
    if (const plan::FilterMember& first = filter.members.front(); !first.signals.empty())
        shape.levels.push_back(level("read", true, through(spans.front(), first.period, first.signals.front().reach)));
    for (std::size_t i = 0; i < spans.size(); ++i)
        shape.levels.push_back(level(filter.members[i].rest.name, false, spans[i]));
}

void add_plain(const ShownKernel& kernel, TileShape& shape) {
    const auto& stage = std::get<prepare::Stage>(kernel.plan->first->node);
    shape.grid = plan::count_stage(*kernel.program, stage).grid;
    // A tile could not do better than to read what the stage does, so a group tells that.
    const plan::Grouping grouping = plan::group_steps(*kernel.program, {kernel.plan->first, 1});
    const auto* group = std::get_if<plan::Group>(&grouping);
    if (group != nullptr && group->rank() == shape.grid.size()) add_group(*group, shape);
}

double widest_margin(const TileShape& shape, std::size_t axis, std::int64_t plan::Margin::*side) {
    double widest = 0;
    for (const TileShape::Level& level : shape.levels)
        widest = std::max(widest, real(level.margins[axis].*side) * level.cell[axis]);
    return widest;
}

}  // namespace

double TileShape::before(std::size_t axis) const { return widest_margin(*this, axis, &plan::Margin::before); }
double TileShape::after(std::size_t axis) const { return widest_margin(*this, axis, &plan::Margin::after); }

std::optional<TileShape> tile_shape_of(const ShownKernel& kernel) {
    const plan::KernelPlan& plan = *kernel.plan;
    if (plan.tile.empty()) return std::nullopt;
    TileShape shape{.tile = plan.tile};
    if (plan.pipeline) {
        shape.grid = plan.pipeline->grid;
        shape.marches = kernel.device->cpu() != nullptr;
        add_pipeline(*plan.pipeline, shape);
    } else if (plan.filter) {
        shape.grid = {plan.filter->cells};
        shape.tile = {std::min(plan.tile.back(), plan.filter->cells)};
        add_filter(*plan.filter, shape);
    } else if (plan.group) {
        shape.grid = plan.group->grid;
        shape.periodic = plan.group->periodic;
        shape.marches = plan.group->rank() > 1 && (plan.layout.marches || plan.register_tile);
        if (const prepare::Loop* loop = plan.group->loop)
            shape.steps =
                std::clamp<std::int64_t>(kernel.program->intervals.most_iterations(loop->range), 1, plan.depth);
        if (!plan.hexagons) add_group(*plan.group, shape);
    } else {
        add_plain(kernel, shape);
    }
    if (shape.grid.size() != shape.tile.size() || std::ranges::min(shape.grid) < 1) return std::nullopt;
    shape.periodic.resize(shape.grid.size());
    for (std::size_t axis = 0; axis < shape.grid.size(); ++axis)
        shape.tile[axis] = std::clamp<std::int64_t>(shape.tile[axis], 1, shape.grid[axis]);
    return shape;
}

}  // namespace tegula::report
