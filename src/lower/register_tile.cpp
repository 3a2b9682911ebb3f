// A register tile: its rounds, its loads and stores, and the host's passes.

#include <algorithm>
#include <numeric>

#include "lower/kernels.h"
#include "lower/register_turns.h"
#include "plan/arithmetic.h"

namespace tegula::lower {
namespace {

using namespace ir;
using plan::Extents;
using plan::Flow;

class RegisterKernel {
public:
    RegisterKernel(KernelWriter& out, const Flow& flow, ExprId steps, ExprId first_time)
        : out_(out),
          frame_(out, flow),
          flow_(flow),
          tile_(frame_.tile),
          rings_(frame_),
          turns_(frame_, rings_, steps, first_time),
          steps_(steps) {}

    /// Gives the tasks.
    ExprId write() {
        frame_.marches ? march() : step_row();
        return frame_.tasks;
    }

private:
    void march() {
        // OpenCL's compilers are left to unroll as they see fit.
        const int unroll = out_.plan.shuffles && !flow_.ends_early ? tile_.unroll : 1;
        const ExprId start = frame_.plus(frame_.box[0].begin, -plan::run_up(frame_.group, flow_) - tile_.prefetch);
        const ExprId end = frame_.plus(frame_.box[0].end, -plan::least_lead(frame_.group, *tile_.footprints, flow_));
        const VarId front = out_.variable("front", start);
        const auto next_round = [&] {
            const ExprId row = out_.let("row", out_.read(front));
            round(row);
            out_.put(Builder::store(front, {}, frame_.plus(row, 1)));
        };
        out_.loop("round", {frame_.widen(start), frame_.widen(end)}, unroll, [&](ExprId) {
            if (unroll == 1) return next_round();
            out_.put(For{.range = {out_.counter("round"), out_.index(0), out_.index(unroll)},
                         .body = out_.capture(next_round),
                         .unrolled = true});
        });
    }

    void round(ExprId front) {
        frame_.move_front(front);
        for (const int ring : input_rings(flow_)) load(ring);
        std::vector<int> all(flow_.rings.size());
        std::iota(all.begin(), all.end(), 0);
        rings_.exchange(all, frame_.widen(out_.binary(Op::And, front, frame_.constant(1))));
        by_place(true, [&](bool interior) {
            take_steps([&](const Flow::Turn& turn) { turns_.run(turn, interior); });
            rings_.age();
        });
    }

    void step_row() {
        for (const int ring : input_rings(flow_)) load(ring);
        // OpenCL needs barriers in place of shuffles, and PoCL is not to be trusted with those under a branch.
        by_place(out_.plan.shuffles, [&](bool interior) {
            int exchanges = 0;
            const auto exchange = [&](const std::vector<int>& rings) {
                if (rings_.exchange(rings, out_.index(exchanges % 2))) ++exchanges;
                for (const int ring : rings) rings_.fetch_all(ring);
            };
            exchange(input_rings(flow_));
            take_steps([&](const Flow::Turn& turn) {
                turns_.run(turn, interior);
                exchange(result_rings(frame_, turn));
            });
        });
    }

    /// Writes the body once for the interior and once for the edges, if they differ.
    void by_place(bool may_branch, const std::function<void(bool interior)>& body) {
        const ExprId interior = may_branch && !flow_.ends_early ? turns_.is_interior() : out_.boolean(false);
        out_.when(
            interior, [&] { rings_.in_scope([&] { body(true); }); }, [&] { rings_.in_scope([&] { body(false); }); });
    }

    /// Visits the first cell of each run that one access to a field moves, in the row at `lead`.
    void each_run(std::int64_t width, std::int64_t lead, const std::function<void(const Extents&)>& visit) {
        plan::each_cell(tile_.patch, [&](Extents cell) {
            if (cell.back() % width != 0) return;
            cell[0] += lead;
            visit(cell);
        });
    }

    std::int64_t width_for(const plan::Field& field) {
        const std::int64_t width = plan::access_width(out_.program, field, tile_.alignment);
        return frame_.divides(width, out_.kernel[field.array].shape.back()) ? width : 1;
    }

    void load(int index) {
        const Flow::Ring& ring = flow_.rings[index];
        const plan::Field& field = ring.input->field;
        const plan::Layer& layer = frame_.group.layers[ring.layer];
        const std::int64_t width = width_for(field);
        plan::Margins margins = plan::margins_of(frame_.group, flow_, ring);
        margins.back().before = plan::round_up(margins.back().before, width);
        const Box needed = frame_.clip(frame_.region(margins), plan::extents_of(out_.kernel, field));
        const std::int64_t lead = ring.lead + tile_.prefetch;
        each_run(width, lead, [&](Extents cell) {
            const VarId run = out_.private_array(name_of(frame_, ring.layer), layer.type, width);
            for (std::int64_t i = 0; layer.fill && i < width; ++i)
                out_.put(Builder::store(run, {out_.index(i)}, layer.fill));
            const Cell subscripts = frame_.subscripts(field, cell);
            out_.when(frame_.holds(needed, cell), [&] {
                if (width == 1)
                    return out_.put(Builder::store(run, {out_.index(0)}, out_.load(field.array, subscripts)));
                out_.put(Hint{Hint::Kind::WideCopy,
                              {run, out_.old_buffer(field.array)},
                              {out_.index(0), out_.flat_index(field.array, subscripts)},
                              static_cast<int>(width)});
            });
            cell[0] -= lead;
            for (std::int64_t i = 0; i < width; ++i, ++cell.back())
                rings_.set(index, cell, out_.load(run, {out_.index(i)}));
        });
    }

    void store(const plan::Group::Output& output, int step) {
        const plan::Field& field = output.field;
        const Type type = out_.kernel[field.array].type;
        const std::int64_t width = width_for(field);
        const auto ring = flow_.find(frame_.group, output.source, step);
        const Box owned = frame_.clip(frame_.box, plan::extents_of(out_.kernel, field));
        each_run(width, ring ? flow_.rings[*ring].lead : 0, [&](const Extents& first) {
            const auto value = [&](std::int64_t along) {
                Extents cell = first;
                cell.back() += along;
                return ring ? rings_.value(*ring, cell) : out_.zero(type);
            };
            const Cell subscripts = frame_.subscripts(field, first, true);
            out_.when(frame_.holds(owned, first), [&] {
                if (width == 1) return out_.put(Builder::store(field.array, subscripts, value(0)));
                const VarId run = out_.private_array("run", type, width);
                for (std::int64_t i = 0; i < width; ++i) out_.put(Builder::store(run, {out_.index(i)}, value(i)));
                out_.put(Hint{Hint::Kind::WideCopy,
                              {out_.new_buffer(field.array), run},
                              {out_.flat_index(field.array, subscripts), out_.index(0)},
                              static_cast<int>(width)});
            });
        });
    }

    /// Runs every turn, and stores the outputs after each step that may be the last.
    void take_steps(const std::function<void(const Flow::Turn&)>& take_turn) {
        auto turn = flow_.turns.begin();
        for (int step = 0; step < flow_.depth; ++step) {
            for (; turn != flow_.turns.end() && turn->step == step; ++turn) take_turn(*turn);
            out_.when(out_.binary(Op::Eq, steps_, out_.index(step + 1)), [&] {
                for (const plan::Group::Output& output : frame_.group.outputs) store(output, step);
            });
        }
    }

    KernelWriter& out_;
    Frame frame_;
    const Flow& flow_;
    const plan::RegisterTile& tile_;
    Rings rings_;
    Turns turns_;
    ExprId steps_;
};

bool uses_time(const Kernel& kernel, const plan::Group& group) {
    return group.loop != nullptr && std::ranges::any_of(group.members, [&](const plan::Member& member) {
               VarSet used = reads_of(kernel, plan::whole_body(member));
               for (const plan::Member::Span& span : member.spans) {
                   used.merge(reads_of(kernel, span.begin));
                   used.merge(reads_of(kernel, span.end));
               }
               return used.contains(group.loop->range.var);
           });
}

/// A pass that starts after `done` steps and, if its flow ends early, takes `steps`.
Launch lower_pass(prepare::Program& program, const plan::KernelPlan& plan, const Flow& flow, ExprId done, ExprId steps,
                  Lowered& lowered) {
    const plan::Group& group = *plan.group;
    KernelWriter out(program, plan, true, group.members.back().name + (flow.ends_early ? " rest" : " streamed"));
    VarSet stored;
    for (const plan::Group::Output& output : group.outputs) {
        if (stored.insert(output.field.array).second) out.write_to(output.field.array, BufferArgument::Use::Replace);
    }
    ExprId first_time;
    if (uses_time(out.kernel, group))
        first_time =
            out.setting("time", out.add(group.loop->range.begin, out.mul(done, out.index(group.loop->range.step))));
    steps = flow.ends_early && flow.depth > 1 ? out.setting("steps", steps) : out.index(flow.depth);
    return out.finish(RegisterKernel(out, flow, steps, first_time).write(), lowered);
}

}  // namespace

HostSteps lower_register_tile(prepare::Program& program, const plan::KernelPlan& plan, const device::Device&,
                              Lowered& lowered) {
    const plan::RegisterTile& tile = *plan.register_tile;
    if (plan.group->loop == nullptr) return {lower_pass(program, plan, *tile.flow, {}, {}, lowered)};

    Builder build(program.call.kernel);
    const ExprId count = build.count(plan.group->loop->range);
    const ExprId left_over = build.binary(Op::Mod, count, build.index(plan.depth));
    const Range passes{build.kernel.add(Var{"done", Type::I64, {}, Role::Index}), build.index(0),
                       build.sub(count, left_over), plan.depth};
    HostSteps host{HostLoop{passes, {lower_pass(program, plan, *tile.flow, build.read(passes.var), {}, lowered)}}};
    if (tile.rest) {
        // A row's shorter pass tests after every step whether to store, for which the compiler wants more registers.
        plan::KernelPlan shorter = plan;
        if (plan.group->rank() == 1) shorter.resident_blocks = 1;
        host.emplace_back(HostBranch{build.binary(Op::Lt, build.index(0), left_over),
                                     {lower_pass(program, shorter, *tile.rest, passes.end, left_over, lowered)}});
    }
    return host;
}

}  // namespace tegula::lower
