#include "report/tiles.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "plan/arithmetic.h"
#include "plan/hexagons.h"
#include "report/tile_shape.h"
#include "report/words.h"

namespace tegula::report {
namespace {

using plan::real;

/// Of every drawing here.
constexpr double tile_width = 440;
constexpr double tile_height = 260;

/// A measuring line under part of a drawing.
void measure(Drawing& drawing, double from, double to, double y, const std::string& words) {
    drawing.line("axis", {{from, y - 3}, {from, y + 3}, {from, y}, {to, y}, {to, y + 3}, {to, y - 3}});
    drawing.text("label.middle", {(from + to) / 2, y + 12}, words);
}

/// The zigzag that says that some cells are left out.
void cut_mark(Drawing& drawing, double x, double top, double bottom) {
    std::vector<Point> points;
    const int teeth = std::max(2, static_cast<int>((bottom - top) / 9));
    for (int i = 0; i <= teeth; ++i) points.push_back({x + (i % 2 == 0 ? -3 : 3), top + (bottom - top) * i / teeth});
    drawing.line("cut", points);
}

std::string shortened(const std::string& name) {
    constexpr std::size_t longest = 13;
    return name.size() <= longest ? name : name.substr(0, longest - 1) + "…";
}

/// The axis on which the ghost zone matters most.
std::size_t section_axis(const TileShape& shape) {
    const auto weight = [&](std::size_t axis) {
        const double margins = shape.before(axis) + shape.after(axis);
        return std::tuple(margins > 0, shape.is_cut(axis), margins / real(shape.tile[axis]));
    };
    std::size_t best = 0;
    for (std::size_t axis = 1; axis < shape.tile.size(); ++axis) best = weight(axis) >= weight(best) ? axis : best;
    return best;
}

Html level_section(const TileShape& shape, std::size_t axis) {
    const double before = shape.before(axis);
    const double after = shape.after(axis);
    const double tile = real(shape.tile[axis]);
    const double drawn = std::min(tile, std::max(6.0, 1.5 * (before + after)));
    constexpr double left = 92;
    const double scale = (tile_width - left - 10) / (before + drawn + after);
    const auto x = [&](double cells) { return left + (before + cells) * scale; };
    const auto count = std::ssize(shape.levels);
    const double pitch = std::min(44.0, (tile_height - 44) / real(count));
    const double bottom = (tile_height - 36 + pitch * real(count)) / 2;
    const double gap = pitch > 5 ? 1 : 0;

    Drawing drawing(tile_width, tile_height, "A section through the tile and its ghost zone");
    const auto labelled = static_cast<std::int64_t>(std::ceil(14 / pitch));
    for (std::int64_t i = 0; i < count; ++i) {
        const TileShape::Level& level = shape.levels[i];
        const plan::Margin margin = level.margins[axis];
        const double low = bottom - pitch * real(i);
        const double high = low - pitch + gap;
        const double begin = std::min(-real(margin.before) * level.cell[axis], drawn / 2);
        const double end = std::max(drawn + real(margin.after) * level.cell[axis], drawn / 2);
        const std::string tip = fmt::format("{}: {} before the tile and {} after it", level.name,
                                            counted(margin.before, "cell"), margin.after);
        drawing.box(level.is_read ? "level.read" : "level.ghost", {x(begin), low}, {x(end), high}, tip);
        if (!level.is_read) drawing.box("own", {x(std::max(begin, 0.0)), low}, {x(std::min(end, drawn)), high}, tip);
        const double cell = level.cell[axis];
        for (double at = begin + cell; cell * scale >= 7 && at < end - cell / 2; at += cell)
            drawing.line("seam", {{x(at), low}, {x(at), high}});
        if (i == 0 || (i >= labelled && (count - 1 - i) % labelled == 0))
            drawing.text("label.end", {left - 8, (low + high) / 2}, shortened(level.name));
    }
    if (drawn < tile) cut_mark(drawing, x(drawn / 2), bottom - pitch * real(count), bottom);
    measure(drawing, x(0), x(drawn), bottom + 10, counted(shape.tile[axis], "cell"));
    if (before > 0) measure(drawing, x(-before), x(0), bottom + 10, fmt::format("{:.0f}", std::ceil(before)));
    if (after > 0) measure(drawing, x(drawn), x(drawn + after), bottom + 10, fmt::format("{:.0f}", std::ceil(after)));

    std::vector<Swatch> swatches{{"own", "its own cells"}};
    const auto reaches_out = [&](const TileShape::Level& level) {
        return !level.is_read && std::max(level.margins[axis].before, level.margins[axis].after) > 0;
    };
    if (std::ranges::any_of(shape.levels, reaches_out)) swatches.push_back({"ghost", "ghost zone"});
    if (shape.levels.front().is_read) swatches.push_back({"read", "read from memory"});
    return figure(
        fmt::format("{} along axis {}", shape.steps > 0 ? "Time and space" : "Stages", axis),
        drawing.finish() + legend(swatches),
        std::string(shape.steps > 0 ? "Time runs upwards." : "The work goes upwards.") +
            (drawn < tile ? " The middle of the tile is left out." : "") +
            (shape.is_cut(axis) ? "" : " One tile spans this axis, so the array's ends cut its margins off."));
}

/// The edges are those that lower/hexagons.cpp gives the first member.
Html hexagon_section(const ShownKernel& kernel) {
    const plan::KernelPlan& plan = *kernel.plan;
    const plan::Slope& before = plan.hexagons->before;
    const plan::Slope& after = plan.hexagons->after.front().value();
    const plan::HexagonShape shape = plan::shape_of(*plan.hexagons, plan.depth, plan.tile.front(),
                                                    kernel.program->intervals.most_iterations(plan.group->loop->range));
    const double bulge = real(shape.bulge.before + shape.bulge.after);
    const double pitch = std::min(real(shape.pitch), std::max(4.0, 3 * bulge));
    constexpr int hexagons = 5;
    constexpr int launches = 4;
    const auto start_of = [&](std::int64_t launch) {
        return std::max<std::int64_t>(0, (launch * shape.depth + 1) / 2);
    };
    const std::int64_t steps = start_of(launches - 1);

    constexpr double left = 40;
    constexpr double bottom = tile_height - 36;
    const auto at = [&](double cells, std::int64_t step) {
        return Point{left + std::clamp(cells / (hexagons * pitch), 0.0, 1.0) * (tile_width - left - 10),
                     bottom - (bottom - 8) * real(step) / real(steps)};
    };
    const auto moved = [](const plan::Slope& slope, std::int64_t by) {
        return real(by * slope.per_step + slope.of_member.front());
    };
    Drawing drawing(tile_width, tile_height, "Hexagons in time and space");
    for (int launch = 0; launch < launches; ++launch) {
        const std::int64_t first = start_of(launch - 1);
        const std::int64_t widest = start_of(launch);
        const std::int64_t end = std::min(start_of(launch + 1), steps);
        const std::int64_t stride = shape.height / 24 + 1;
        for (int number = launch % 2; number < hexagons && first < end; number += 2) {
            std::vector<Point> outline;
            std::vector<Point> back;
            for (std::int64_t step = first, next = 0; step < end; step = next) {
                const bool grows = step < widest;
                const std::int64_t by = step - (grows ? first : widest);
                const double ahead = moved(before, by) - real(shape.bulge.before);
                const double behind = real(shape.bulge.after) - moved(after, by);
                const double from = number == 0 ? 0 : number * pitch + (grows ? behind : ahead);
                const double to = (number + 1) * pitch + (number + 1 == hexagons ? 0 : grows ? ahead : behind);
                next = std::min(step + stride, grows ? widest : end);
                outline.insert(outline.end(), {at(from, step), at(from, next)});
                back.insert(back.end(), {at(to, step), at(to, next)});
            }
            outline.insert(outline.end(), back.rbegin(), back.rend());
            const bool is_shown = launch == 2 && number == 2;
            drawing.polygon(is_shown          ? "hexagon.own"
                            : launch % 2 == 0 ? "hexagon.even"
                                              : "hexagon.odd",
                            outline, fmt::format("launch {}: steps {} to {}", launch + 1, first + 1, end));
            const Point middle = at((number + 0.5) * pitch, first);
            drawing.text(is_shown ? "label.middle.inverse" : "label.middle", {middle.x, (middle.y + at(0, end).y) / 2},
                         std::to_string(launch + 1));
        }
        drawing.text("label.end", {left - 8, at(0, widest).y}, std::to_string(widest));
    }
    measure(drawing, at(2 * pitch, 0).x, at(3 * pitch, 0).x, bottom + 10, counted(shape.pitch, "cell"));
    return figure(
        "Time and space along axis 0",
        drawing.finish() + legend({{"own", "one hexagon"}, {"even", "odd launches"}, {"odd", "even launches"}}),
        fmt::format("Steps run upwards, and each hexagon bears the number of its launch. With each step its "
                    "edges move by {}. No cell is computed twice.{}",
                    (before.per_step == after.per_step ? "" : fmt::format("{} and ", before.per_step)) +
                        counted(after.per_step, "cell"),
                    pitch < real(shape.pitch) ? " They are drawn narrower than they are." : ""));
}

/// For a tile that reads no neighbour's cells: how its own are shared out.
Html lane_section(const ShownKernel& kernel, const TileShape& shape) {
    const std::optional<plan::GpuReport>& gpu = kernel.report->gpu;
    const bool within = gpu ? gpu->team > 1 : kernel.report->vectors == "within";
    const std::int64_t together = !gpu ? kernel.report->lanes : within ? gpu->team : kernel.device->gpu()->warp_size;
    const std::int64_t all = gpu ? gpu->block[0] * gpu->block[1] : within ? 4 * together : shape.tile.back();
    const std::int64_t lanes = std::min(together, all);
    const std::int64_t runs = std::min<std::int64_t>(4, plan::ceil_div(all, lanes));
    const double width = std::min(36.0, (tile_width - 110) / real(lanes));
    Drawing drawing(tile_width, 40 + 40 * real(runs), "Cells that are computed together");
    const std::string unit = within ? "cell" : gpu ? "warp" : lanes > 1 ? "vector" : "cell";
    for (std::int64_t run = 0; run < runs; ++run) {
        const double top = 8 + 40 * real(run);
        for (std::int64_t lane = 0; lane < lanes; ++lane) {
            drawing.box(run == 0 ? "own" : "even", {92 + width * real(lane), top},
                        {92 + width * (real(lane) + 0.9), top + 32});
        }
        drawing.text("label.end", {84, top + 16}, fmt::format("{} {}", unit, run + 1));
    }
    measure(drawing, 92, 92 + width * (real(lanes) - 0.1), 10 + 40 * real(runs),
            counted(lanes, gpu ? "thread" : "lane"));
    return figure("Inside a tile", drawing.finish(),
                  std::string(within      ? "They share the work of one cell."
                              : lanes > 1 ? "Neighbouring cells are computed together."
                                          : "Cells are computed one by one.") +
                      " Nothing is computed twice.");
}

/// Two axes of the grid, cut into tiles.
Html from_above(const ShownKernel& kernel, TileShape shape) {
    const plan::KernelPlan& plan = *kernel.plan;
    if (plan.hexagons) {
        const std::int64_t steps = kernel.program->intervals.most_iterations(plan.group->loop->range);
        shape.tile[0] = std::min(shape.grid[0], plan::shape_of(*plan.hexagons, plan.depth, plan.tile[0], steps).pitch);
    }
    const std::size_t rank = shape.grid.size();
    std::vector<std::size_t> axes;
    for (const bool cut : {true, false}) {
        for (std::size_t axis = rank; axis-- > 0;) {
            if (axes.size() < 2 && (shape.tile[axis] < shape.grid[axis]) == cut) axes.push_back(axis);
        }
    }
    std::ranges::sort(axes, std::greater());
    const double aspect = rank == 1 ? 6 : std::clamp(real(shape.grid[axes[0]]) / real(shape.grid[axes[1]]), 0.4, 6.0);
    const double height = std::min(tile_height - 44, (tile_width - 110) / aspect);
    const std::array<double, 2> size{height * aspect, height};
    const std::array<double, 2> origin{(tile_width + 50 - size[0]) / 2, (tile_height - 36 - height) / 2 + 4};

    Drawing drawing(tile_width, tile_height, "The grid, cut into tiles");
    const auto at = [&](double x, double y) {
        return Point{origin[0] + std::clamp(x, 0.0, 1.0) * size[0], origin[1] + std::clamp(y, 0.0, 1.0) * size[1]};
    };
    drawing.box("even", at(0, 0), at(1, 1));
    // As shares of the grid: the ghost zone's start, the tile's start and end, and the ghost zone's end.
    std::array<std::array<double, 4>, 2> edges{{{0, 0, 1, 1}, {0, 0, 1, 1}}};
    bool is_enlarged = false;
    for (std::size_t i = 0; i < axes.size(); ++i) {
        const std::size_t axis = axes[i];
        const double share = real(shape.tile[axis]) / real(shape.grid[axis]);
        const double drawn = std::max(share, 6 / size[i]);
        const double cell = drawn / real(shape.tile[axis]);
        is_enlarged = is_enlarged || drawn > share;
        for (int line = 1; line * drawn < 1; ++line) {
            const double to = line * drawn;
            drawing.line("seam", {i == 0 ? at(to, 0) : at(0, to), i == 0 ? at(to, 1) : at(1, to)});
        }
        const double begin = std::floor((std::ceil(1 / drawn) - 1) / 2) * drawn;
        edges[i] = {begin - shape.before(axis) * cell, begin, begin + drawn, begin + drawn + shape.after(axis) * cell};
    }
    const bool is_plain = !plan.group && !plan.pipeline && !plan.filter;
    drawing.box(is_plain ? "read" : "ghost", at(edges[0][0], edges[1][0]), at(edges[0][3], edges[1][3]));
    drawing.box("own", at(edges[0][1], edges[1][1]), at(edges[0][2], edges[1][2]), format_extents(shape.tile));
    measure(drawing, origin[0], origin[0] + size[0], origin[1] + height + 10,
            fmt::format("axis {}: {}", axes[0], counted(shape.grid[axes[0]], "cell")));
    if (rank > 1) {
        drawing.text("label.end", {origin[0] - 8, origin[1] + height / 2 - 8}, fmt::format("axis {}:", axes[1]));
        drawing.text("label.end", {origin[0] - 8, origin[1] + height / 2 + 8}, std::to_string(shape.grid[axes[1]]));
    }
    double tiles = 1;
    for (std::size_t axis = 0; axis < rank; ++axis) tiles *= std::ceil(real(shape.grid[axis]) / real(shape.tile[axis]));
    std::string caption = fmt::format("A grid of {} in {}{:.0f} tile{} of {}.", format_extents(shape.grid),
                                      plan.hexagons || plan.register_tile ? "about " : "", tiles, tiles == 1 ? "" : "s",
                                      format_extents(shape.tile));
    if (shape.marches && rank > 1) caption += " Each marches along axis 0.";
    if (plan.hexagons && !std::equal(shape.tile.begin() + 1, shape.tile.end(), shape.grid.begin() + 1))
        caption += " Those of one hexagon lean with time, and run in turn.";
    if (is_enlarged) caption += " They are drawn larger than they are.";
    return figure("The grid from above", drawing.finish(), caption);
}

}  // namespace

std::optional<Html> tile_figures(const ShownKernel& kernel) {
    const std::optional<TileShape> shape = tile_shape_of(kernel);
    if (!shape) return std::nullopt;
    const std::size_t axis = section_axis(*shape);
    const bool has_levels = shape->steps > 0 || shape->before(axis) + shape->after(axis) > 0;
    const Html section = kernel.plan->hexagons ? hexagon_section(kernel)
                         : has_levels          ? level_section(*shape, axis)
                                               : lane_section(kernel, *shape);
    return element("div.pair", section + from_above(kernel, *shape));
}

}  // namespace tegula::report
