#include "plan/records.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "prepare/accesses.h"

namespace tegula::plan {
namespace {

using namespace ir;
using prepare::Stage;
using prepare::Write;

using Subscripts = std::vector<ExprId>;

/// A snapshot that takes fewer cells of an axis than one in this many is cheaper as a list of points.
constexpr std::int64_t sparsest_snapshot = 16;

/// Lists the stages among the steps, and the variables that other steps write or use.
void survey(const Kernel& kernel, const prepare::Steps& steps, std::vector<const Stage*>& stages, VarSet& renamed,
            VarSet& used) {
    for (const prepare::Step& step : steps) {
        if (const auto* stage = std::get_if<Stage>(&step.node)) stages.push_back(stage);
        if (const auto* declare = std::get_if<Declare>(&step.node)) renamed.insert(declare->var);
        if (const auto* copy = std::get_if<Copy>(&step.node)) {
            renamed.insert(copy->to);
            used.insert(copy->from);
        }
        if (const auto* branch = std::get_if<prepare::Branch>(&step.node)) {
            used.merge(reads_of(kernel, branch->condition));
            survey(kernel, branch->then, stages, renamed, used);
            survey(kernel, branch->otherwise, stages, renamed, used);
        }
    }
}

std::vector<Subscripts> subscripts_of_accesses(const Kernel& kernel, const Block& body, VarId var) {
    std::vector<Subscripts> accesses;
    for (const Store* store : prepare::stores_to(body, var)) accesses.push_back(store->subscripts);
    for (const ExprId id : all_exprs(kernel, body)) {
        if (kernel[id].var == var) accesses.push_back(std::get<1>(key_of(kernel[id])));
    }
    return accesses;
}

bool are_apart(const Kernel& kernel, const Subscripts& a, const Subscripts& b) {
    for (std::size_t axis = 0; axis < a.size(); ++axis) {
        const auto one = integer_of(kernel, a[axis]);
        const auto other = integer_of(kernel, b[axis]);
        if (one && other && *one != *other) return true;
    }
    return false;
}

void require_one_user(const Kernel& kernel, const std::vector<const Stage*>& stages, VarId record) {
    std::vector<Subscripts> earlier;
    for (const Stage* stage : stages) {
        const std::vector<Subscripts> accesses = subscripts_of_accesses(kernel, stage->body, record);
        const bool reads_only = !accesses.empty() && std::ranges::count(stage->writes, record, &Write::var) == 0;
        const auto meets_earlier = [&](const Subscripts& at) {
            return !std::ranges::all_of(earlier, [&](const Subscripts& other) { return are_apart(kernel, at, other); });
        };
        if (reads_only || std::ranges::any_of(accesses, meets_earlier))
            throw Obstacle{fmt::format("'{}' passes from one statement to another off the grid", kernel[record].name)};
        earlier.insert(earlier.end(), accesses.begin(), accesses.end());
    }
}

/// Erases the statements that `is_dead` picks, and the loops and branches left empty. Says whether there were any.
bool erase_dead(Block& block, const std::function<bool(const Stmt&)>& is_dead) {
    bool erased = false;
    for (Stmt& stmt : block) {
        for (Block* inner : blocks_of(stmt)) erased = erase_dead(*inner, is_dead) || erased;
    }
    const auto goes = [&](const Stmt& stmt) {
        const std::vector<const Block*> inner = blocks_of(stmt);
        return inner.empty() ? is_dead(stmt)
                             : std::ranges::all_of(inner, [](const Block* part) { return part->empty(); });
    };
    return std::erase_if(block, goes) > 0 || erased;
}

/// Where the cells of one range lie on an axis of the grid: at scale * index + shift.
struct Placement {
    ExprId position;
    std::int64_t scale = 1;
    ExprId shift;
};

std::optional<Placement> placement_of(prepare::Program& program, const Range& range, ExprId subscript, ExprId extent) {
    Builder build(program.call.kernel);
    Affine sum = affine(build.kernel, subscript);
    const ExprId index = build.read(range.var);
    const std::int64_t scale = sum.coefficient(index);
    if (scale < 1 || scale > sparsest_snapshot / range.step) return std::nullopt;
    const auto is_inside = [&](ExprId position) {
        return program.intervals.estimate.of(position).lo >= 0 && program.intervals.at_most(position, extent, -1) &&
               program.intervals.within(position, {0, INT64_MAX});
    };
    if (!is_inside(subscript)) sum.constant = 0;
    const ExprId position = build.make(sum);
    const ExprId shift = build.sub(position, build.mul(index, build.index(scale)));
    if (!is_inside(position) || !is_of_inputs(build.kernel, shift)) return std::nullopt;
    return Placement{position, scale, shift};
}

/// Places a stage's cells by its first load of a field.
std::vector<Placement> placements_of(prepare::Program& program, GridAxes& axes, const Changes& changes,
                                     const Stage& stage) {
    const Kernel& kernel = program.call.kernel;
    const std::vector<ExprId> exprs = all_exprs(kernel, stage.body);
    const auto load = std::ranges::find_if(exprs, [&](ExprId id) { return changes.fields.contains(kernel[id].var); });
    const auto field = load != exprs.end() ? axes.field_at(kernel[*load].var, kernel[*load].args) : std::nullopt;
    std::vector<Placement> placements;
    for (std::size_t axis = 0; field && axis < axes.rank(); ++axis) {
        const auto placement = placement_of(program, stage.ranges[axis], on_grid(*field, kernel[*load].args)[axis],
                                            extents_of(kernel, *field)[axis]);
        if (!placement) return {};
        placements.push_back(*placement);
    }
    return placements;
}

}  // namespace

Changes changes_of(const Kernel& kernel, GridAxes& axes, const prepare::Loop& loop) {
    Changes changes{loop.range.var};
    std::vector<const Stage*> stages;
    VarSet used;
    survey(kernel, loop.body, stages, changes.fields, used);
    for (const Stage* stage : stages) {
        for (const Range& range : stage->ranges) {
            used.merge(reads_of(kernel, range.begin));
            used.merge(reads_of(kernel, range.end));
        }
        for (const Write& write : stage->writes) {
            const bool fills_grid =
                write.kind == Write::Kind::Dense && stage->ranges.size() == axes.rank() &&
                axes.field_at(write.var, prepare::stores_to(stage->body, write.var).front()->subscripts);
            if (fills_grid) used.insert(write.var);
            if (!changes.fields.contains(write.var)) changes.records.insert(write.var);
        }
    }
    do {
        for (const VarId var : std::exchange(used, {})) {
            if (changes.records.erase(var) > 0) changes.fields.insert(var);
        }
        for (const Stage* stage : stages)
            used.merge(reads_of(kernel, needed_part(kernel, stage->body, changes.records, false)));
    } while (std::ranges::any_of(used, [&](VarId var) { return changes.records.contains(var); }));
    for (const VarId record : changes.records) require_one_user(kernel, stages, record);
    return changes;
}

Block needed_part(const Kernel& kernel, Block block, const VarSet& dropped, bool checks) {
    const VarSet locals = locals_of(block);
    for (bool erased = true; erased;) {
        const VarSet read = reads_of(kernel, block);
        erased = erase_dead(block, [&](const Stmt& stmt) {
            if (const auto* let = as<Let>(stmt)) return !read.contains(let->var);
            if (const auto* declare = as<Declare>(stmt)) return !read.contains(declare->var);
            if (const auto* store = as<Store>(stmt))
                return locals.contains(store->var) ? !read.contains(store->var) : dropped.contains(store->var);
            return as<Assert>(stmt) != nullptr && !checks;
        });
    }
    return block;
}

bool owns_records(const Kernel& kernel, const Stage& stage, const Changes& changes) {
    return std::ranges::all_of(stage.writes, [&](const Write& write) {
        const std::vector<Subscripts> accesses = subscripts_of_accesses(kernel, stage.body, write.var);
        const auto has_axis = [&](const Range& range) {
            bool found = false;
            for (std::size_t axis = 0; axis < kernel[write.var].shape.size() && !found; ++axis) {
                found = std::ranges::all_of(accesses, [&](const Subscripts& at) {
                    return kernel[at[axis]].op == Op::Read && kernel[at[axis]].var == range.var;
                });
            }
            return found;
        };
        return !changes.records.contains(write.var) || (write.in_place && std::ranges::all_of(stage.ranges, has_axis));
    });
}

bool is_of_inputs(const Kernel& kernel, ExprId expr) {
    return std::ranges::all_of(reads_of(kernel, expr),
                               [&](VarId var) { return kernel[var].role == Role::Input && kernel[var].shape.empty(); });
}

std::optional<Assignment> as_snapshot(prepare::Program& program, GridAxes& axes, const Changes& changes,
                                      const Stage& stage) {
    Kernel& kernel = program.call.kernel;
    Builder build(kernel);
    const auto is_record = [&](const Write& write) { return changes.records.contains(write.var); };
    const auto is_fixed = [&](const Range& range) {
        return is_of_inputs(kernel, range.begin) && is_of_inputs(kernel, range.end);
    };
    if (stage.ranges.size() != axes.rank() || !std::ranges::all_of(stage.writes, is_record) ||
        !std::ranges::all_of(stage.ranges, is_fixed) || !owns_records(kernel, stage, changes)) {
        return std::nullopt;
    }
    const std::vector<Placement> placements = placements_of(program, axes, changes, stage);
    if (placements.empty()) return std::nullopt;

    Member member{.name = stage.name, .kind = Member::Kind::Snapshot};
    std::map<VarId, ExprId> indices;
    ExprId taken = build.boolean(true);
    for (std::size_t axis = 0; axis < axes.rank(); ++axis) {
        const Range& range = stage.ranges[axis];
        const Placement& placed = placements[axis];
        const auto position_of = [&](ExprId index) {
            return build.add(build.mul(index, build.index(placed.scale)), placed.shift);
        };
        const Range span{kernel.add(Var(kernel[range.var])), position_of(range.begin),
                         build.add(position_of(build.sub(range.end, build.index(1))), build.index(1))};
        program.intervals.define(span);
        member.spans.push_back({span.var, span.begin, span.end});
        const ExprId cell = build.read(span.var);
        const std::int64_t stride = placed.scale * range.step;
        indices[range.var] = build.sub(cell, placed.shift);
        if (stride == 1) continue;
        indices[range.var] = build.binary(Op::FloorDiv, indices[range.var], build.index(placed.scale));
        const ExprId past = build.binary(Op::Mod, build.sub(cell, span.begin), build.index(stride));
        taken = build.binary(Op::And, taken, build.binary(Op::Eq, past, build.index(0)));
    }
    bool at_offsets = true;
    const Block body = Rewriter(kernel, [&](Expr node) {
        if (!changes.fields.contains(node.var)) return ExprId{};
        const auto field = axes.field_at(node.var, node.args);
        at_offsets = at_offsets && field;
        for (std::size_t axis = 0, next = 0; field && axis < field->subscripts.size(); ++axis) {
            if (field->subscripts[axis] != Field::on_grid) continue;
            const auto offset = prepare::difference(kernel, node.args[axis], placements[next].position);
            at_offsets = at_offsets && offset;
            node.args[axis] = build.add(build.read(member.spans[next++].var), build.index(offset.value_or(0)));
        }
        return kernel.add(std::move(node));
    })(stage.body);
    if (!at_offsets) return std::nullopt;
    member.body = substitution(kernel, std::move(indices))(body);
    if (taken != build.boolean(true)) member.body = {If{taken, std::move(member.body)}};
    return Assignment{std::move(member)};
}

}  // namespace tegula::plan
