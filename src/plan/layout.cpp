#include <algorithm>

#include "plan/arithmetic.h"
#include "plan/plan.h"

namespace tegula::plan {
namespace {

/// Sizes stop growing here, far beyond what any tile may hold, so that they cannot overflow.
constexpr std::int64_t huge = std::int64_t{1} << 44;

/// Enough that most rows are found in the first cache, and few enough that a round's planes fit in the second.
constexpr std::int64_t cells_per_band = 4096;

std::int64_t capped_product(std::int64_t a, std::int64_t b) {
    return static_cast<std::int64_t>(
        std::min(static_cast<double>(a) * static_cast<double>(b), static_cast<double>(huge)));
}

Margins widest_margins(const Group& group) {
    Margins widest(group.rank());
    const auto include = [&](const Margins& margins) {
        for (std::size_t axis = 0; axis < widest.size(); ++axis) {
            widest[axis].before = std::max(widest[axis].before, margins[axis].before);
            widest[axis].after = std::max(widest[axis].after, margins[axis].after);
        }
    };
    for (const Member& member : group.members) include(member.margins);
    for (const Layer& layer : group.layers) {
        for (const Layer::Input& input : layer.inputs) include(input.margins);
    }
    return widest;
}

/// An odd number of units, so that rows and planes spread over the sets of a cache.
std::int64_t odd_multiple(std::int64_t size, std::int64_t unit) { return (ceil_div(size, unit) | 1) * unit; }

}  // namespace

std::int64_t apron_in_strips(const Group& group) {
    const auto has_apron = [](const Layer& layer) { return layer.apron.back() != ir::Border::Inside; };
    return std::ranges::any_of(group.layers, has_apron) ? group.apron_width.back() : 0;
}

TileLayout lay_out(const Group& group, const Extents& tile, std::int64_t depth, LayoutStyle style) {
    const bool on_cpu = style.lanes > 0;
    const std::size_t last = group.rank() - 1;
    TileLayout layout{.marches = on_cpu && last > 0, .rows_per_round = style.rows_per_round, .aprons = on_cpu};
    layout.alignment = on_cpu ? std::max(style.lanes, 16) : 1;
    layout.margins = widest_margins(group);
    layout.padding.resize(group.rank());
    layout.strides.resize(group.rank());

    std::int64_t cells = 1;
    for (std::size_t axis = last + 1; axis-- > 0;) {
        layout.strides[axis] = cells;
        if (axis == 0 && layout.marches) break;
        const Margin growth = group.growth[axis];
        const std::int64_t headroom = group.headroom[axis];
        std::int64_t extent = std::clamp<std::int64_t>(group.grid[axis] + headroom, 1, tile[axis]) +
                              layout.margins[axis].before + layout.margins[axis].after +
                              (depth - 1) * (growth.before + growth.after);
        const bool in_strips = axis == last && style.strip_multiple > 0;
        if (!group.periodic[axis])
            extent = std::min(extent, group.longest[axis] + headroom + (in_strips ? 2 * apron_in_strips(group) : 0));
        if (in_strips) {
            layout.padding[axis] = group.apron_width[axis];
            layout.strip =
                round_up(std::max({ceil_div(extent, style.lanes), layout.padding[axis], std::int64_t{style.lanes}}),
                         style.strip_multiple);
            extent = odd_multiple((layout.strip + 2 * layout.padding[axis]) * style.lanes, layout.alignment);
        } else if (on_cpu) {
            const std::int64_t unit = axis == last ? layout.alignment : 1;
            layout.padding[axis] = round_up(group.apron_width[axis] + 1, unit);
            extent = odd_multiple(extent + 2 * layout.padding[axis] + 2 * (unit - 1), unit);
        } else if (axis == last && last > 0) {
            // A warp that spans several rows, or walks down a column, then meets no bank of shared memory twice.
            extent = odd_multiple(extent, 1);
        }
        cells = capped_product(cells, extent);
    }

    if (last > 1)
        layout.rows_per_band =
            round_up(ceil_div(cells_per_band, std::min(tile[last], std::max<std::int64_t>(1, group.grid[last]))), 4);
    // Rows pass through a plain one, of the widest type, on their way into and out of strips.
    // Each profile has as much room after that.
    if (layout.strip > 0)
        layout.bytes = layout.first_layer = (1 + style.profiles) * round_up(8 * style.lanes * (layout.strip + 4), 64);
    for (const Layer& layer : group.layers) {
        if (layer.host) {
            layout.places.emplace_back();
            continue;
        }
        TileLayout::Place place{cells};
        if (layout.marches) {
            place.ring_rows = layer.lead + (depth - 1 + layer.oldest_input) * group.lead_growth + style.rows_per_round -
                              layer.oldest_row;
            place.copy_stride = capped_product(cells, place.ring_rows + 1);
        }
        // Whatever its type, each layer leaves the next as aligned as itself.
        place.copy_stride = round_up(place.copy_stride, on_cpu ? 64 : 8);
        layout.bytes += capped_product(place.copy_stride, layer.copies * byte_size(layer.type));
        layout.places.push_back(place);
    }
    for (int i = 0; i < std::ssize(group.layers); ++i) layout.places[i] = layout.places[group.owner(i)];
    return layout;
}

}  // namespace tegula::plan
