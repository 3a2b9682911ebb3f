#include "lower/tile.h"

#include <algorithm>

#include "lower/kernels.h"
#include "plan/margins.h"

namespace tegula::lower {

using namespace ir;
using plan::Member;
using plan::Source;

/// Dividing by a strip's length is a product with its inverse in this many bits, which is exact for any row that fits.
constexpr int inverse_bits = 56;

Tile::Tile(KernelWriter& out, Points& points, ExprId steps, ExprId first_time)
    : out(out),
      group(*out.plan.group),
      layout(out.plan.layout),
      steps(steps),
      points_(points),
      first_time_(first_time) {
    for (std::size_t axis = 0; axis < group.rank(); ++axis) {
        ExprId extent = out.index(0);
        for (const plan::Group::Output& output : group.outputs) {
            extent = out.max(extent, plan::extents_of(out.kernel, output.field)[axis]);
        }
        std::set<ExprId> computed;
        for (const plan::Layer& layer : group.layers) {
            if (layer.member && computed.insert(layer.extents[axis]).second)
                extent = out.max(extent, layer.extents[axis]);
        }
        grid.push_back(extent);
    }
    box = out.tile_box(out.task(), grid);

    const Box widest = region(layout.margins, out.index(0));
    origin_ = out.index(0);
    for (std::size_t axis = 0; axis < group.rank(); ++axis) {
        const bool last = axis + 1 == group.rank();
        strides_.push_back(last ? out.index(1) : out.setting("pitch", layout.strides[axis]));
        if (axis == 0 && layout.marches) continue;
        if (last && layout.strip > 0) {
            place_strips(widest[axis]);
            origin_ = out.plus(origin_, layout.padding[axis] * strip_lanes());
            continue;
        }
        const ExprId begin = group.periodic[axis] ? widest[axis].begin : out.max(widest[axis].begin, out.index(0));
        const ExprId corner = out.plus(out.round_down(begin, last ? layout.alignment : 1), -layout.padding[axis]);
        origin_ = out.sub(origin_, out.mul(corner, strides_[axis]));
    }
    origin_ = out.let("origin", origin_);

    // Layers of one shape share their settings, so that a group of many does not run out of arguments.
    std::map<std::int64_t, Storage> shapes;
    ExprId offset = first_layer_ = layout.strip > 0 ? out.setting("layers", layout.first_layer) : out.index(0);
    for (std::size_t i = 0; i < group.layers.size(); ++i) {
        const plan::Layer& layer = group.layers[i];
        if (layer.host) {
            layers_.emplace_back();
            continue;
        }
        const auto [shape, is_new] = shapes.try_emplace(layout.places[i].ring_rows);
        if (is_new) {
            shape->second.copy_stride = out.setting("copy", layout.places[i].copy_stride);
            if (layout.marches) shape->second.ring_rows = out.setting("ring", layout.places[i].ring_rows);
        }
        layers_.push_back(shape->second);
        const std::string& name =
            layer.member ? group.members[*layer.member].name : out.kernel[layer.inputs.front().field.array].name;
        layers_.back().buffer = out.scratch(name, layer.type, offset);
        offset = out.add(offset, out.mul(layers_.back().copy_stride, out.index(layer.copies * byte_size(layer.type))));
    }
    for (int i = 0; i < std::ssize(layers_); ++i) layers_[i] = layers_[group.owner(i)];
    out.set_scratch_bytes(layout.bytes);
}

void Tile::place_strips(Extent columns) {
    if (!group.periodic.back()) {
        const std::int64_t apron = plan::apron_in_strips(group);
        ExprId longest = grid.back();
        for (const plan::Layer& layer : group.layers) longest = out.max(longest, layer.extents.back());
        columns = {out.max(columns.begin, out.index(-apron)),
                   out.min(columns.end, out.plus(out.argument("longest", longest), apron))};
    }
    first_column_ = out.let("left", columns.begin);
    // A tile at an edge, or in a short pass, needs less than the layout has room for.
    const ExprId needed = out.max(out.ceil_div(out.sub(columns.end, first_column_), out.index(strip_lanes())),
                                  out.index(std::max<std::int64_t>(strip_lanes(), layout.padding.back())));
    strip = out.let("strip",
                    out.round_up(needed, std::ranges::max(out.plan.vectors, {}, &plan::VectorShape::columns).columns));
    per_strip_ = out.let("inverse", out.plus(out.floor_div(out.index(std::int64_t{1} << inverse_bits), strip), 1));
}

Box Tile::region(const plan::Margins& margins, ExprId step) {
    const auto margin = [&](std::int64_t last, std::int64_t growth) {
        return out.plus(out.mul(steps_after(step), out.index(growth)), last);
    };
    Box cells = box;
    for (std::size_t axis = 0; axis < cells.size(); ++axis) {
        cells[axis].begin = out.sub(box[axis].begin, margin(margins[axis].before, group.growth[axis].before));
        cells[axis].end = out.add(box[axis].end, margin(margins[axis].after, group.growth[axis].after));
    }
    return cells;
}

Box Tile::region(const Member& member, ExprId step) {
    return member.results.empty() ? box : region(member.margins, step);
}

Box Tile::clip(Box cells, const Cell& extents) {
    for (std::size_t axis = 0; axis < cells.size(); ++axis) {
        if (group.periodic[axis]) continue;
        cells[axis] = {out.max(cells[axis].begin, out.index(0)), out.min(cells[axis].end, extents[axis])};
    }
    return cells;
}

ExprId Tile::time_at(ExprId step) { return out.add(first_time_, out.mul(step, out.index(group.loop->range.step))); }

Rewriter Tile::at_step(ExprId step, std::map<VarId, ExprId> indices) {
    if (group.loop != nullptr) indices[group.loop->range.var] = time_at(step);
    return substitution(out.kernel, std::move(indices));
}

Box Tile::spans(const Member& member, ExprId step) {
    Rewriter place = at_step(step);
    Box cells;
    for (const Member::Span& span : member.spans) cells.push_back({place(span.begin), place(span.end)});
    return cells;
}

Cell Tile::extents(const Member& member) {
    if (member.results.empty()) return grid;
    Cell largest = group.layers[member.results.front().layer].extents;
    for (const Member::Result& result : member.results) {
        for (std::size_t axis = 0; axis < largest.size(); ++axis) {
            largest[axis] = out.max(largest[axis], group.layers[result.layer].extents[axis]);
        }
    }
    return largest;
}

void Tile::advance(ExprId front, ExprId distance) {
    std::map<ExprId, ExprId> shifts;
    for (std::size_t i = 0; i < layers_.size(); ++i) {
        const ExprId phase =
            out.binary(Op::Mod, out.convert(Type::U64, distance), out.convert(Type::U64, layers_[i].ring_rows));
        const auto [shift, is_new] = shifts.try_emplace(phase);
        if (is_new) shift->second = out.let("shift", out.sub(out.convert(Type::I64, phase), front));
        layers_[i].ring_shift = out.plus(shift->second, -group.layers[i].oldest_row);
    }
}

ExprId Tile::column(ExprId x) {
    if (!strip) return x;
    const ExprId offset = out.sub(x, first_column_);
    const ExprId lane = out.binary(Op::Shr, out.mul(offset, per_strip_), out.index(inverse_bits));
    return out.add(out.mul(out.sub(offset, out.mul(lane, strip)), out.index(strip_lanes())), lane);
}

ExprId Tile::plain_column(ExprId x) {
    return out.plus(x ? out.sub(x, first_column_) : out.index(0), 2 * strip_lanes());
}

VarId Tile::plain_row(Type type) {
    if (!plain_rows_.contains(type)) plain_rows_[type] = out.scratch("plain", type, out.index(0));
    return plain_rows_.at(type);
}

void Tile::fill_profiles() {
    std::int64_t rows = 1;
    for (const Member& member : group.members) {
        if (!strip || !plan::runs_whole_strips(member)) continue;
        const plan::StripBody& body = strip_bodies_[&member] = plan::strip_body(out.kernel, group, member).value();
        rows += std::ssize(body.profiles) + (body.in_span ? 1 : 0);
    }
    std::map<VarId, VarId> lists;
    const auto fill = [&](VarId array, ExprId wanted, const std::function<ExprId(ExprId x)>& value_at) {
        const ExprId offset = out.mul(out.floor_div(first_layer_, out.index(rows)), out.index(std::ssize(lists) + 1));
        const VarId list = lists[array] = out.scratch(out.kernel[array].name, out.kernel[array].type, offset);
        const ExprId end = out.add(first_column_, out.mul(strip, out.index(strip_lanes())));
        out.loop("x", {first_column_, out.select(wanted, end, first_column_)}, 1,
                 [&](ExprId x) { out.put(Builder::store(list, {column(x)}, value_at(x))); });
        return list;
    };
    for (auto& [member, body] : strip_bodies_) {
        const Member::Span& span = member->spans.back();
        for (const plan::StripBody::Profile& profile : body.profiles) {
            // Columns outside the span take the values of some inside it, which are safe to work out.
            fill(profile.array, out.less(span.begin, span.end), [&](ExprId x) {
                const ExprId inside = group.periodic.back() ? out.remap(Border::Wrap, x, span.end)
                                                            : out.max(out.min(x, out.plus(span.end, -1)), span.begin);
                return substitution(out.kernel, {{span.var, inside}})(profile.value);
            });
        }
        if (body.in_span) {
            body.in_span = fill(body.in_span, out.boolean(true), [&](ExprId x) {
                return out.convert(Type::I32, out.holds({span.begin, span.end}, x));
            });
        }
        body.body = Rewriter(out.kernel, [&](const Expr& node) {
            return lists.contains(node.var) ? out.load(lists.at(node.var), node.args) : ExprId{};
        })(std::move(body.body));
    }
}

ExprId Tile::element(int layer, ExprId step, const Cell& in_tile, ExprId outside) {
    const Storage& storage = layers_[layer];
    Cell place = in_tile;
    if (layout.marches) {
        const ExprId slot = out.add(in_tile[0], storage.ring_shift);
        place[0] = out.select(out.less(slot, storage.ring_rows), slot, out.sub(slot, storage.ring_rows));
        if (outside) place[0] = out.select(outside, storage.ring_rows, place[0]);
    }
    const int copies = group.layers[layer].copies;
    // Steps that share a copy get one expression for it, so that they share addresses.
    Affine owners_step = affine(out.kernel, out.plus(step, -group.layers[layer].host_age));
    owners_step.constant = (owners_step.constant % copies + copies) % copies;
    const ExprId copy = copies == 1 ? out.index(0) : out.binary(Op::Mod, out.make(owners_step), out.index(copies));
    return out.add(out.add(origin_, out.mul(copy, storage.copy_stride)), out.dot(place, strides_));
}

ExprId Tile::value(Source source, Type type, ExprId step, const Cell& in_tile, ExprId outside) {
    if (source.layer == Source::zeros) return out.zero(type);
    return out.load(buffer(source.layer), {element(source.layer, out.plus(step, -source.age), in_tile, outside)});
}

Store Tile::store(int layer, ExprId step, const Cell& in_tile, ExprId value) {
    return Builder::store(buffer(layer), {element(layer, step, in_tile)}, value);
}

Extent Tile::constant_row(int layer, int copy) {
    const Storage& storage = layers_[layer];
    const ExprId begin =
        out.add(out.mul(storage.copy_stride, out.index(copy)), out.mul(storage.ring_rows, strides_[0]));
    return {begin, out.add(begin, strides_[0])};
}

ExprId Tile::read(const plan::Read& read, const Expr& load, ExprId step, const Position& position) {
    Cell fills = read.fills;
    Cell on_grid;
    std::vector<Border> borders = read.borders;
    ExprId outside;
    for (std::size_t axis = 0, next_fill = load.borders.size(); axis < group.rank(); ++axis) {
        on_grid.push_back(out.plus(position.on_grid[axis], read.offsets[axis]));
        if (fills[axis]) fills[axis] = load.args[next_fill++];
        const bool in_apron = layout.aprons && plan::apron_serves(group, read, axis);
        const bool marches = axis == 0 && layout.marches;
        if (in_apron && marches && fills[axis]) {
            outside = out.unary(Op::Not, out.binary(Op::InRange, on_grid[axis], read.extents[axis]));
        }
        if (borders[axis] == Border::Wrap || (in_apron && (!marches || fills[axis]))) borders[axis] = Border::Inside;
    }
    return apply_borders(out, on_grid, read.extents, borders, fills, [&](Cell place) {
        for (std::size_t axis = 0; axis < place.size(); ++axis) {
            place[axis] = out.add(place[axis], out.sub(position.in_tile[axis], position.on_grid[axis]));
        }
        if (strip) place.back() = out.plus(position.in_tile.back(), read.offsets.back() * strip_lanes());
        return value(read.source, load.type, step, place, outside);
    });
}

Block Tile::compute(const Member& member, ExprId step, const Position& position, ExprId plain) {
    const plan::StripBody* in_strips = strip_bodies_.contains(&member) ? &strip_bodies_.at(&member) : nullptr;
    Block body = Rewriter(out.kernel, [&](const Expr& node) {
        const auto found = node.op == Op::Load ? member.reads.find(plan::key_of(node)) : member.reads.end();
        return found == member.reads.end() ? ExprId{} : plain ? plain : read(found->second, node, step, position);
    })(in_strips != nullptr ? in_strips->body : plan::whole_body(member));
    std::map<VarId, ExprId> indices;
    for (std::size_t axis = 0; axis < member.spans.size(); ++axis) {
        if (member.spans[axis].var) indices[member.spans[axis].var] = position.on_grid[axis];
    }
    body = with_fresh_locals(out.kernel, at_step(step, std::move(indices))(std::move(body)));

    const std::size_t first_result = body.size() - member.results.size();
    out.put_all({body.begin(), body.begin() + static_cast<std::ptrdiff_t>(first_result)});
    Block stores;
    for (std::size_t i = 0; i < member.results.size(); ++i) {
        const int layer = member.results[i].layer;
        ExprId result = as<Store>(body[first_result + i])->value;
        if (in_strips != nullptr && in_strips->in_span && plan::overwrites_old(group, member.results[i])) {
            const ExprId outside =
                out.binary(Op::Eq, out.load(in_strips->in_span, {position.on_grid.back()}), out.zero(Type::I32));
            result = out.select(outside,
                                value(member.results[i].old.value(), group.layers[layer].type, step, position.in_tile),
                                result);
        }
        stores.emplace_back(store(layer, step, position.in_tile, out.let(member.name, result)));
    }
    return stores;
}

void Tile::run_points(const Member& member, ExprId step, const Box& cells) {
    const auto in_layer = [&](Position position) {
        position.in_tile.back() = column(position.in_tile.back());
        return position;
    };
    const LayerAccess access{
        [&](const plan::Read& what, const Expr& load, const Position& at) {
            return read(what, load, step, in_layer(at));
        },
        [&](int layer, const Position& at, ExprId value) { return store(layer, step, in_layer(at).in_tile, value); }};
    points_.run(member, cells, time_at(step), access);
}

void Tile::keep(const Member::Result& result, ExprId step, const Cell& in_tile) {
    if (plan::overwrites_old(group, result)) return;
    out.put(
        store(result.layer, step, in_tile, value(result.old.value(), group.layers[result.layer].type, step, in_tile)));
}

ExprId Tile::input_at(const plan::Layer::Input& input, const Cell& on_grid) {
    return out.load(input.field.array, plan::subscripts_of(out.kernel, input.field, on_grid));
}

ExprId Tile::output_at(const plan::Group::Output& output, const Cell& in_tile) {
    return value(output.source, out.kernel[output.field.array].type, out.plus(steps, -1), in_tile);
}

Store Tile::store_output(const plan::Group::Output& output, const Cell& cell, ExprId value) {
    return Builder::store(output.field.array, plan::subscripts_of(out.kernel, output.field, cell), value);
}

HostSteps lower_group(prepare::Program& program, const plan::KernelPlan& plan, const device::Device& device,
                      Lowered& lowered) {
    const plan::Group& group = *plan.group;
    const auto has_results = [](const Member& member) { return !member.results.empty(); };
    const auto named = std::find_if(group.members.rbegin(), group.members.rend() - 1, has_results);
    KernelWriter out(program, plan, device.gpu() != nullptr, named->name + " tiled");
    VarSet stored;
    for (const plan::Group::Output& output : group.outputs) {
        if (stored.insert(output.field.array).second) out.write_to(output.field.array, BufferArgument::Use::Replace);
    }

    Range passes;
    ExprId steps = out.index(1);
    ExprId first_time;
    ExprId length;
    std::int64_t longest = 1;
    if (group.loop != nullptr) {
        const Range& time = group.loop->range;
        passes = {out.counter("done"), out.index(0), out.count(time), plan.depth};
        const ExprId done = out.read(passes.var);
        length = out.min(out.index(plan.depth), out.sub(passes.end, done));
        longest = std::clamp<std::int64_t>(program.intervals.sure().most_iterations(time), 1, plan.depth);
        steps = out.setting("steps", length);
        first_time = out.setting("time", out.add(time.begin, out.mul(done, out.index(time.step))));
    }
    Points points(out, longest);
    Tile tile(out, points, steps, first_time);
    if (out.on_gpu) {
        run_on_gpu(tile);
    } else {
        run_on_cpu(tile, *device.cpu());
    }
    HostSteps pass{out.finish(out.tile_count(tile.grid), lowered)};
    if (group.loop == nullptr) return pass;
    std::ranges::move(points.replay(out.read(passes.var), length, lowered), std::back_inserter(pass));
    HostSteps host = points.before(lowered);
    host.emplace_back(HostLoop{passes, std::move(pass)});
    std::ranges::move(points.after(), std::back_inserter(host));
    return host;
}

}  // namespace tegula::lower
