#include "lower/pipeline.h"

#include <algorithm>
#include <utility>

#include "lower/kernels.h"

namespace tegula::lower {

using namespace ir;
using plan::Pipeline;

PipelineTile::PipelineTile(KernelWriter& out) : out(out), pipeline(*out.plan.pipeline) {
    const auto extent_of = [&](const Pipeline::Node& node, std::size_t axis) {
        const prepare::Write& write = node.link->stage.writes.front();
        return out.kernel[write.var].shape[write.axes[axis]];
    };
    for (std::size_t axis = 0; axis < pipeline.rank(); ++axis) {
        ExprId coarse = out.index(1);
        for (const Pipeline::Node& node : pipeline.nodes) {
            if (Pipeline::is_complete(node))
                coarse = out.max(coarse, out.ceil_div(extent_of(node, axis), out.index(node.rates[axis])));
        }
        grid.push_back(out.mul(coarse, out.index(pipeline.finest[axis])));
    }
    box = out.tile_box(out.task(), grid);
    for (std::size_t axis = 0; axis < box.size(); ++axis) {
        for (ExprId* end : {&box[axis].begin, &box[axis].end})
            *end = out.let("coarse", out.floor_div(*end, out.index(pipeline.finest[axis])));
    }
    // Margins depend on the extents, so they are settings; but those of what is stored are always zero.
    for (const Sweep& sweep : pipeline.sweeps) {
        const Pipeline::Node& head = pipeline.head(sweep);
        const auto place = [&](ExprId coarse, std::size_t axis, std::int64_t margin) {
            return out.add(out.mul(coarse, out.index(head.rates[axis])),
                           head.outputs.empty() ? out.setting("margin", margin) : out.index(0));
        };
        Box& cells = regions_.emplace_back();
        for (std::size_t axis = 0; axis < box.size(); ++axis) {
            const ExprId begin =
                out.let("from", out.max(place(box[axis].begin, axis, -sweep.margins[axis].before), out.index(0)));
            const ExprId end = out.min(place(box[axis].end, axis, sweep.margins[axis].after),
                                       out.argument("extent", extent_of(head, axis)));
            cells.push_back({begin, out.let("to", out.max(begin, end))});
        }
    }
    const plan::LayerPlaces layout =
        plan::place_layers(out.kernel, pipeline, out.plan.tile, out.on_gpu ? 0 : out.plan.layout.rows_per_round);
    for (std::size_t i = 0; i < pipeline.layers.size(); ++i) place_layer(pipeline.layers[i], layout.places[i]);
    out.set_scratch_bytes(layout.bytes);
    for (const Pipeline::Node& node : pipeline.nodes) {
        for (std::size_t i = 0; i < node.sources.size(); ++i) {
            const std::vector<std::size_t>& axes = node.link->uses[i].axes;
            if (!axes.empty()) axes_.try_emplace(node.sources[i].array, axes);
        }
    }
}

void PipelineTile::place_layer(const Pipeline::Layer& planned, const plan::LayerPlaces::Place& place) {
    const Var& info = out.kernel[planned.value.array];
    const VarId array = arrays_[planned.value] = out.kernel.add(info);
    const std::vector<std::size_t>& axes = axes_[array] = plan::write_of(pipeline, planned.value).axes;
    const std::size_t last = axes.size() - 1;
    Layer layer{&planned, out.scratch(info.name, info.type, out.setting("layer", place.offset)),
                Cell(info.shape.size()), out.index(0)};
    ExprId component_stride = out.index(1);
    if (!planned.interleaved && info.shape.size() > axes.size())
        component_stride = out.setting("plane", place.strides.back());
    for (std::size_t axis = info.shape.size(); axis-- > 0;) {
        if (std::ranges::count(axes, axis) > 0) continue;
        layer.strides[axis] = component_stride;
        component_stride = out.mul(component_stride, info.shape[axis]);
    }
    for (std::size_t axis = 0; axis <= last; ++axis) {
        const ExprId stride = layer.strides[axes[axis]] =
            axis == last ? out.index(place.strides[axis]) : out.setting("pitch", place.strides[axis]);
        if (axis == 0 && !out.on_gpu) continue;
        const ExprId corner = regions_[planned.sweep][axis].begin;
        const std::int64_t alignment = axis == last && !out.on_gpu ? plan::layer_alignment : 1;
        layer.origin = out.sub(layer.origin, out.mul(out.round_down(corner, alignment), stride));
    }
    layer.origin = out.let("origin", layer.origin);
    if (!out.on_gpu) layer.ring_rows = out.setting("ring", place.ring_rows);
    layers_[array] = std::move(layer);
}

const std::vector<std::size_t>* PipelineTile::axes_of(VarId array) const {
    const auto found = axes_.find(array);
    return found != axes_.end() ? &found->second : nullptr;
}

Rewriter& PipelineTile::at(int node, const Cell& cell) {
    const auto rule = [this, node, cell](const Expr& expr) {
        if (expr.op == Op::Load) return load(node, expr);
        const std::vector<Range>& ranges = pipeline.nodes[node].link->stage.ranges;
        const auto range = std::ranges::find(ranges, expr.op == Op::Read ? expr.var : VarId{}, &Range::var);
        return range != ranges.end() ? cell[range - ranges.begin()] : ExprId{};
    };
    return cells_.try_emplace({node, cell}, out.kernel, rule).first->second;
}

ExprId PipelineTile::load(int node, const Expr& load) {
    const std::vector<plan::Link::Use>& uses = pipeline.nodes[node].link->uses;
    const auto use = std::ranges::find(uses, load.var, &plan::Link::Use::array);
    if (use == uses.end()) return {};
    const Pipeline::Value source = pipeline.nodes[node].sources[use - uses.begin()];
    const auto first_fill = load.args.begin() + std::ssize(load.borders);
    auto next_fill = first_fill;
    Cell fills;
    for (const Border border : load.borders) fills.push_back(border == Border::Constant ? *next_fill++ : ExprId{});
    const auto load_at = [&](const Cell& inside) {
        if (source.node == Pipeline::Value::in_memory) return out.load(source.array, inside);
        if (!pipeline.nodes[source.node].inlined) return out.load(arrays_.at(source), inside);
        Cell cell;
        for (const std::size_t axis : use->axes) cell.push_back(inside[axis]);
        ExprId value;
        for (const Store& store : pipeline.nodes[source.node].link->formula) {
            Cell place = store.subscripts;
            for (const std::size_t axis : use->axes) place[axis] = inside[axis];
            if (store.var == source.array && place == inside) value = store.value;
        }
        return at(source.node, cell)(value);
    };
    return apply_borders(out, {load.args.begin(), first_fill}, out.kernel[load.var].shape, load.borders, fills,
                         load_at);
}

Block PipelineTile::compute(const Sweep& sweep, const Cell& cell, bool first_channel) {
    Block stores;
    for (auto part = sweep.parts.rbegin(); part != sweep.parts.rend(); ++part) {
        const Pipeline::Node& node = pipeline.nodes[part->node];
        if (node.inlined) continue;
        const prepare::Stage& stage = node.link->stage;
        Block body = first_channel ? Block(node.link->formula.begin(), node.link->formula.end()) : stage.body;
        for (Stmt& stmt : with_fresh_locals(out.kernel, at(part->node, cell)(std::move(body)))) {
            auto* store = as<Store>(stmt);
            if (store == nullptr || std::ranges::count(stage.writes, store->var, &prepare::Write::var) == 0) {
                out.put(std::move(stmt));
                continue;
            }
            const auto layer = arrays_.find({part->node, store->var});
            const auto output = node.outputs.find(store->var);
            if ((layer == arrays_.end() && output == node.outputs.end()) ||
                (first_channel && store->subscripts.back() != out.index(0)))
                continue;
            store->value = out.let(out.kernel[store->var].name, store->value);
            store->var = layer != arrays_.end() ? layer->second : output->second;
            stores.push_back(std::move(stmt));
        }
    }
    return stores;
}

void PipelineTile::advance(ExprId front, ExprId distance) {
    for (auto& [array, layer] : layers_) {
        const ExprId rate = out.index(pipeline.nodes[layer.plan->value.node].rates[0]);
        const ExprId phase = out.binary(Op::Mod, out.convert(Type::U64, out.mul(distance, rate)),
                                        out.convert(Type::U64, layer.ring_rows));
        const ExprId oldest = out.add(out.mul(front, rate), out.setting("oldest", layer.plan->oldest_row));
        layer.ring_shift = out.let("shift", out.sub(out.convert(Type::I64, phase), oldest));
    }
}

Block PipelineTile::in_layers(Block block, const std::function<ExprId(ExprId)>& name_row) {
    const auto element = [&](VarId array, Cell subscripts) {
        const Layer& layer = layers_.at(array);
        const std::size_t axis = axes_.at(array).front();
        ExprId start = layer.origin;
        if (layer.ring_rows) {
            const ExprId slot = out.add(std::exchange(subscripts[axis], out.index(0)), layer.ring_shift);
            const ExprId row = out.select(out.less(slot, layer.ring_rows), slot, out.sub(slot, layer.ring_rows));
            start = out.add(start, out.mul(row, layer.strides[axis]));
        }
        return out.add(name_row ? name_row(start) : start, out.dot(subscripts, layer.strides));
    };
    block = Rewriter(out.kernel, [&](const Expr& node) {
        return is_layer(node.var) ? out.load(layers_.at(node.var).buffer, {element(node.var, node.args)}) : ExprId{};
    })(std::move(block));
    edit(block, [&](Stmt& stmt) {
        const auto* store = as<Store>(stmt);
        if (store != nullptr && is_layer(store->var))
            stmt =
                Builder::store(layers_.at(store->var).buffer, {element(store->var, store->subscripts)}, store->value);
    });
    return block;
}

HostSteps lower_pipeline(prepare::Program& program, const plan::KernelPlan& plan, const device::Device& device,
                         Lowered& lowered) {
    const Pipeline& pipeline = *plan.pipeline;
    const auto has_name = [](const Pipeline::Node& node) { return !node.link->stage.name.empty(); };
    KernelWriter out(
        program, plan, device.gpu() != nullptr,
        std::find_if(pipeline.nodes.rbegin(), pipeline.nodes.rend(), has_name)->link->stage.name + " fused");
    for (const Pipeline::Node& node : pipeline.nodes) {
        for (const auto& [array, holder] : node.outputs) out.write_to(holder, BufferArgument::Use::Replace);
    }
    PipelineTile tile(out);
    if (out.on_gpu) {
        for (const Pipeline::Sweep& sweep : pipeline.sweeps) {
            thread_loops(out, tile.region(sweep), true, [&](const Cell& cell) {
                out.put_all(tile.in_layers(out.capture([&] { out.put_all(tile.compute(sweep, cell)); })));
            });
            if (pipeline.head(sweep).outputs.empty()) out.barrier();
        }
    } else {
        march(tile, *device.cpu());
    }
    HostSteps host{out.finish(out.tile_count(tile.grid), lowered)};
    host.insert(host.end(), pipeline.aliases.begin(), pipeline.aliases.end());
    return host;
}

}  // namespace tegula::lower
