#include "plan/pipeline.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "plan/arithmetic.h"

namespace tegula::plan {
namespace {

using namespace ir;
using Node = Pipeline::Node;
using Value = Pipeline::Value;

/// A pyramid of more levels than this has tiles that no cache holds.
constexpr std::int64_t highest_rate = 1024;
constexpr std::int64_t widest_margin = std::int64_t{1} << 34;

/// Gives each node a rate on one axis, so that its reads keep pace with their sources.
bool find_rates(Pipeline& pipeline, std::size_t axis) {
    std::vector<Node>& nodes = pipeline.nodes;
    // Rates start at a number that the usual divisors all divide, and are reduced afterwards.
    constexpr std::int64_t unit = std::int64_t{1 << 10} * 27 * 25 * 7;
    std::vector<std::int64_t> rates(nodes.size());
    const auto relate = [&](std::int64_t known, std::int64_t times, std::int64_t over, std::int64_t& other) {
        const std::int64_t rate = known * times / over;
        if (known * times % over != 0 || rate > unit * highest_rate || (other != 0 && other != rate)) return false;
        other = rate;
        return true;
    };
    for (std::size_t seed = nodes.size(); seed-- > 0;) {
        if (rates[seed] != 0) continue;
        // What is not joined to the rest takes the rate of a node of its own extent.
        rates[seed] = seed + 1 == nodes.size() ? unit : 0;
        for (std::size_t i = 0; i < nodes.size() && rates[seed] == 0; ++i) {
            if (nodes[i].link->extents[axis] == nodes[seed].link->extents[axis]) rates[seed] = rates[i];
        }
        if (rates[seed] == 0) return false;
        for (std::ptrdiff_t unknown = -1; std::exchange(unknown, std::ranges::count(rates, 0)) != unknown;) {
            for (std::size_t reader = nodes.size(); reader-- > 0;) {
                for (std::size_t use = 0; use < nodes[reader].sources.size(); ++use) {
                    const int source = nodes[reader].sources[use].node;
                    if (source == Value::in_memory) continue;
                    const AxisReach& reach = nodes[reader].link->uses[use].reach[axis];
                    const bool fits = rates[reader] != 0
                                          ? relate(rates[reader], reach.scale, reach.divisor, rates[source])
                                          : relate(rates[source], reach.divisor, reach.scale, rates[reader]);
                    if (!fits) return false;
                }
            }
        }
    }
    const std::int64_t common =
        std::reduce(rates.begin(), rates.end(), rates.back(), std::gcd<std::int64_t, std::int64_t>);
    std::int64_t coarse_cells = 1;
    std::int64_t most_cells = 1;
    for (std::size_t i = 0; i < nodes.size(); ++i) {
        const std::int64_t rate = nodes[i].rates[axis] = rates[i] / common;
        pipeline.finest[axis] = std::max(pipeline.finest[axis], rate);
        if (!Pipeline::is_complete(nodes[i])) continue;
        coarse_cells = std::max(coarse_cells, ceil_div(nodes[i].link->extents[axis], rate));
        most_cells = std::max(most_cells, ceil_div(nodes[i].link->longest[axis], rate));
    }
    pipeline.grid.push_back(coarse_cells * pipeline.finest[axis]);
    if (pipeline.finest[axis] > highest_rate) return false;
    pipeline.largest_grid.push_back(most_cells * pipeline.finest[axis]);
    return true;
}

/// The cells of a node that its readers need: around a tile, and in a round.
struct Need {
    static constexpr std::int64_t none = -widest_margin;
    OnAxes<Margin> margins{{{none, none}, {none, none}, {none, none}}};
    std::int64_t first_row = -none;
    std::int64_t lead = none;

    void include(const Need& other) {
        for (std::size_t axis = 0; axis < margins.size(); ++axis) {
            margins[axis].before = std::max(margins[axis].before, other.margins[axis].before);
            margins[axis].after = std::max(margins[axis].after, other.margins[axis].after);
        }
        first_row = std::min(first_row, other.first_row);
        lead = std::max(lead, other.lead);
    }

    /// What those cells need of a source.
    Need through(const OnAxes<AxisReach>& reach) const {
        Need need{margins, reach[0].first(first_row), reach[0].end(lead)};
        for (std::size_t axis = 0; axis < margins.size(); ++axis)
            need.margins[axis] = {-reach[axis].first(-margins[axis].before), reach[axis].end(margins[axis].after)};
        return need;
    }
};

}  // namespace

const std::shared_ptr<const Link>& PipelineFinder::link(const prepare::Step& step) {
    const auto [entry, is_new] = links_.try_emplace(&step);
    const auto* stage = std::get_if<prepare::Stage>(&step.node);
    if (!is_new || stage == nullptr) return entry->second;
    if (auto found = link_of(program_, *stage)) entry->second = std::make_shared<const Link>(std::move(*found));
    return entry->second;
}

std::optional<Pipeline> PipelineFinder::join(std::span<const prepare::Step* const> steps, const VarSet& live_after) {
    Pipeline pipeline;
    std::map<VarId, Value> values;
    const auto value_of = [&](VarId var) {
        const auto found = values.find(var);
        return found != values.end() ? found->second : Value{Value::in_memory, var};
    };
    for (const prepare::Step* step : steps) {
        if (const auto* copy = std::get_if<Copy>(&step->node)) {
            values[copy->to] = value_of(copy->from);
            continue;
        }
        Node node{link(*step)};
        if (!node.link || (!pipeline.nodes.empty() && node.link->rank() != pipeline.nodes.front().link->rank()))
            return std::nullopt;
        for (const Link::Use& use : node.link->uses) {
            const Value source = node.sources.emplace_back(value_of(use.array));
            if (source.node != Value::in_memory && (use.wraps || use.axes != write_of(pipeline, source).axes))
                return std::nullopt;
        }
        for (const prepare::Write& write : node.link->stage.writes)
            values[write.var] = {static_cast<int>(pipeline.nodes.size()), write.var};
        pipeline.nodes.push_back(std::move(node));
    }
    if (pipeline.nodes.empty() || !add_outputs(pipeline, values, live_after)) return std::nullopt;
    for (std::size_t axis = 0; axis < pipeline.nodes.front().link->rank(); ++axis) {
        if (!find_rates(pipeline, axis)) return std::nullopt;
    }
    return pipeline;
}

/// A result that other nodes read too is stored by a node of its own, since only the tile's own cells of it may be.
bool PipelineFinder::add_outputs(Pipeline& pipeline, const std::map<VarId, Value>& values, const VarSet& live_after) {
    std::vector<bool> is_read(pipeline.nodes.size());
    for (const Node& node : pipeline.nodes) {
        for (const Value source : node.sources) {
            if (source.node != Value::in_memory) is_read[source.node] = true;
        }
    }
    std::map<Value, VarId> holders;
    for (const auto& [var, value] : values) {
        if (!live_after.contains(var)) continue;
        if (value.node == Value::in_memory) return false;
        if (const auto [holder, is_new] = holders.try_emplace(value, var); !is_new) {
            pipeline.aliases.push_back({var, holder->second});
        } else if (!is_read[value.node]) {
            pipeline.nodes[value.node].outputs[value.array] = var;
        } else {
            const Link& link = *pipeline.nodes[value.node].link;
            std::shared_ptr<const Link>& copy = copies_[{&link, value.array}];
            if (!copy) copy = std::make_shared<const Link>(copying_link(program_, link, write_of(pipeline, value)));
            pipeline.nodes.push_back({.link = copy, .sources = {value}, .outputs = {{value.array, var}}});
        }
    }
    for (std::size_t i = 0; i < is_read.size(); ++i) {
        if (!is_read[i] && pipeline.nodes[i].outputs.empty()) return false;
    }
    return true;
}

void find_margins(Pipeline& pipeline) {
    std::vector<Need> needs(pipeline.nodes.size());
    for (auto sweep = pipeline.sweeps.rbegin(); sweep != pipeline.sweeps.rend(); ++sweep) {
        Need own;
        for (const auto& part : sweep->parts) {
            if (pipeline.nodes[part.node].inlined) continue;
            own.include(needs[part.node]);
            if (Pipeline::is_complete(pipeline.nodes[part.node])) own.include({{}, 0, 0});
        }
        // Rounds then start on whole blocks of rows.
        own.lead += (sweep->shape.rows - own.lead % sweep->shape.rows) % sweep->shape.rows;
        own.first_row = sweep->lead = own.lead;
        sweep->margins = own.margins;
        for (const auto& part : sweep->parts) {
            const Node& node = pipeline.nodes[part.node];
            // An inlined node's need is only that of the sweep at hand.
            const Need need = node.inlined ? std::exchange(needs[part.node], {}) : own;
            for (std::size_t use = 0; use < node.sources.size(); ++use) {
                if (node.sources[use].node != Value::in_memory)
                    needs[node.sources[use].node].include(need.through(node.link->uses[use].reach));
            }
        }
    }
    for (Pipeline::Layer& layer : pipeline.layers)
        layer.oldest_row = std::min(needs[layer.value.node].first_row, pipeline.sweeps[layer.sweep].lead);
}

LayerPlaces place_layers(const Kernel& kernel, const Pipeline& pipeline, const Extents& tile,
                         std::int64_t rows_per_round) {
    constexpr double huge = 0x1p44;
    const bool on_cpu = rows_per_round > 0;
    const std::size_t last = pipeline.rank() - 1;
    LayerPlaces layout;
    for (const Pipeline::Layer& layer : pipeline.layers) {
        const Pipeline::Sweep& sweep = pipeline.sweeps[layer.sweep];
        const Node& node = pipeline.nodes[layer.value.node];
        const std::int64_t components = components_of(kernel, layer.value.array, write_of(pipeline, layer.value).axes);
        const std::int64_t bytes = byte_size(kernel[layer.value.array].type);
        LayerPlaces::Place place{layout.bytes, Extents(last + 2)};
        std::int64_t elements = layer.interleaved ? components : 1;
        for (std::size_t axis = last + 1; axis-- > 0;) {
            const std::int64_t own =
                std::min(tile[axis], pipeline.largest_grid[axis]) / pipeline.finest[axis] * node.rates[axis];
            std::int64_t extent = std::clamp<std::int64_t>(own + sweep.margins[axis].before + sweep.margins[axis].after,
                                                           1, node.link->longest[axis]);
            if (axis == 0 && on_cpu)
                extent = place.ring_rows = node.rates[0] * rows_per_round + sweep.lead - layer.oldest_row;
            place.strides[axis] = elements;
            elements = static_cast<std::int64_t>(std::min(huge, real(elements) * real(extent)));
            if (axis != last) continue;
            // An odd number of cache lines, or of banks, spreads the rows over the sets of a cache.
            const std::int64_t unit = on_cpu ? 64 / bytes : 1;
            elements += on_cpu ? layer_alignment * place.strides[axis] : 0;
            elements = place.strides[last + 1] = (ceil_div(elements, unit) | 1) * unit;
            elements *= layer.interleaved ? 1 : components;
        }
        layout.bytes += round_up(elements * bytes, on_cpu ? 64 : 8);
        layout.places.push_back(std::move(place));
    }
    return layout;
}

const prepare::Write& write_of(const Pipeline& pipeline, Value value) {
    return *std::ranges::find(pipeline.nodes[value.node].link->stage.writes, value.array, &prepare::Write::var);
}

}  // namespace tegula::plan
