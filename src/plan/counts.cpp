#include "plan/counts.h"

#include <algorithm>
#include <cmath>

#include "ir/fold.h"
#include "plan/accumulation.h"
#include "plan/arithmetic.h"
#include "plan/margins.h"
#include "plan/strips.h"
#include "prepare/accesses.h"

namespace tegula::plan {
namespace {

using namespace ir;
using prepare::Write;

/// What a load of one element brings from memory, at most, on any device.
constexpr double line_bytes = 128;

/// How far the subscripts range, if they all start from one place that is fixed in a launch, as a chunk's start is.
double reach_in_one_launch(prepare::Program& program, const prepare::Accesses& accesses,
                           const std::set<ExprId>& subscripts) {
    std::optional<decltype(Affine::terms)> start;
    double least = INFINITY;
    double most = -INFINITY;
    for (const ExprId subscript : subscripts) {
        Affine moving = affine(program.call.kernel, subscript);
        const auto is_fixed = [&](const auto& term) { return accesses.invariant(term.first); };
        decltype(Affine::terms) fixed;
        std::ranges::copy_if(moving.terms, std::back_inserter(fixed), is_fixed);
        if (fixed.empty() || fixed != start.value_or(fixed)) return INFINITY;
        start = std::move(fixed);
        std::erase_if(moving.terms, is_fixed);
        const prepare::Interval span = program.intervals.estimate.of(Builder(program.call.kernel).make(moving));
        least = std::min(least, static_cast<double>(span.lo));
        most = std::max(most, static_cast<double>(span.hi));
    }
    return start ? most - least + 1 : INFINITY;
}

/// The part of an array that its loads can reach in one launch, and the window that they slide over it.
Stream stream_of(prepare::Program& program, const prepare::Stage& stage, VarId var, const std::vector<ExprId>& exprs) {
    Kernel& kernel = program.call.kernel;
    const prepare::Accesses accesses(kernel, program.intervals, stage.ranges, stage.body);
    Stream stream{static_cast<double>(byte_size(kernel[var].type)), Extents(stage.ranges.size(), 1)};
    for (std::size_t axis = 0; axis < kernel[var].shape.size(); ++axis) {
        std::set<ExprId> subscripts;
        for (const ExprId id : exprs) {
            if (kernel[id].var == var) subscripts.insert(kernel[id].args[axis]);
        }
        double touched = 0;
        for (const ExprId subscript : subscripts) {
            const prepare::Interval span = program.intervals.estimate.of(subscript);
            const bool one_slice = !stage.ranges.empty() && accesses.invariant(subscript);
            touched += one_slice ? 1 : static_cast<double>(span.hi - span.lo + 1);
        }
        if (!stage.ranges.empty()) touched = std::min(touched, reach_in_one_launch(program, accesses, subscripts));
        stream.bytes *= std::min(touched, static_cast<double>(program.intervals.estimate.extent(var, axis)));
        for (std::size_t i = 0; i < stage.ranges.size(); ++i) {
            const ExprId index = Builder(kernel).read(stage.ranges[i].var);
            const auto follows = [&](ExprId subscript) { return affine(kernel, subscript).coefficient(index) != 0; };
            stream.window[i] = std::max<std::int64_t>(stream.window[i], std::ranges::count_if(subscripts, follows));
        }
    }
    return stream;
}

void count_writes(prepare::Program& program, const VarSet& read, StageCounts& counts) {
    const Kernel& kernel = program.call.kernel;
    const prepare::Stage& stage = *counts.stage;
    for (const Write& write : stage.writes) {
        const double whole = bytes_of(program, write.var);
        const double stores = write.kind == Write::Kind::Dense
                                  ? static_cast<double>(prepare::stores_to(stage.body, write.var).size())
                                  : counts.work.stores + counts.work.gathers;
        const bool keeps_rim = !write.in_place && !rim_extents(kernel, stage).empty();
        const double bytes =
            keeps_rim ? whole : std::min(whole, counts.cells * stores * byte_size(kernel[write.var].type));
        counts.bytes_written += bytes;
        if (write.in_place && read.contains(write.var)) counts.bytes_in_place += bytes;
        if (!write.in_place && !write.covers && !keeps_rim) counts.bytes_copied += 2 * whole;
        counts.reduces = counts.reduces || write.kind == Write::Kind::Reduce;
        counts.accumulates = counts.accumulates || write.kind == Write::Kind::Accumulate;
        counts.scatters_blocks = counts.scatters_blocks || write.sets_blocks;
    }
}

void count_layers(const Group& group, const Member& member, GroupCounts::MemberCounts& counts) {
    std::map<std::pair<int, int>, std::set<std::int64_t>> rows;
    const auto storage_of = [&](Source source) { return std::pair(group.owner(source.layer), copy_of(group, source)); };
    for (const auto& [key, read] : member.reads) {
        if (read.source.layer != Source::zeros) rows[storage_of(read.source)].insert(read.offsets[0]);
    }
    for (const Member::Result& result : member.results) {
        rows[storage_of({result.layer})].insert(0);
        if (result.old && !overwrites_old(group, result))
            counts.kept_bytes += (1 - counts.share) * byte_size(group.layers[result.layer].type);
    }
    for (const auto& [source, offsets] : rows) {
        const double bytes = byte_size(group.layers[source.first].type);
        counts.layer_bytes += bytes;
        counts.window_bytes += bytes * static_cast<double>(offsets.size());
    }
}

/// The mean of an expression over a time loop's first steps, whatever their count; nothing if it depends on data.
std::optional<double> mean_over_time(prepare::Program& program, const Group& group, ExprId expr) {
    constexpr std::int64_t sampled_steps = 240;
    const Kernel& kernel = program.call.kernel;
    if (group.loop == nullptr || !reads_of(kernel, expr).contains(group.loop->range.var)) return std::nullopt;
    const Range& time = group.loop->range;
    const std::int64_t first = program.intervals.estimate.value(time.begin).value_or(0);
    double sum = 0;
    for (std::int64_t step = 0; step < sampled_steps; ++step) {
        const auto value =
            evaluate(kernel, expr, [&](const Expr& leaf, std::span<const Scalar>) -> std::optional<Scalar> {
                if (leaf.var == time.var)
                    return Scalar::integer(Type::I64,
                                           static_cast<std::int64_t>(first + prepare::Wide{step} * time.step));
                if (leaf.op != Op::Read || kernel[leaf.var].role != Role::Input) return std::nullopt;
                // One with no data, such as the turn at which a chunk of the loop starts, hardly changes the mean.
                return known_value(kernel, program.call.arguments, Builder(program.call.kernel).read(leaf.var))
                    .value_or(Scalar::integer(leaf.type, 0));
            });
        if (!value) return std::nullopt;
        sum += std::max(0.0, value->as_double());
    }
    return sum / sampled_steps;
}

/// What one thread does in a block that has no vectors.
double scalar_operations(prepare::Program& program, const Block& body) {
    const Work work = count_work(program, body, {}, {}, true);
    return work.operations + work.scalar_operations + work.loads + work.shifted_loads + work.gathers + work.stores;
}

/// The bytes that one run of a block stores to records.
double recorded_bytes(const Kernel& kernel, const Block& body) {
    double bytes = 0;
    for (const VarId record : records_of(body))
        bytes += real(std::ssize(prepare::stores_to(body, record))) * byte_size(kernel[record].type);
    return bytes;
}

VarId row_of(const Member& member) { return member.spans.size() > 1 ? member.spans.front().var : VarId{}; }

GroupCounts::MemberCounts count_points(prepare::Program& program, const Group& group, const Member& member) {
    const Points& points = member.points;
    GroupCounts::MemberCounts counts{.share = 0};
    counts.work.vectorises = false;
    counts.points = known_value(program.call.kernel, program.call.arguments, points.count).value().as_double() *
                    mean_over_time(program, group, points.guard).value_or(1);
    counts.point_operations = scalar_operations(program, member.body) / real(std::ssize(member.body));
    counts.binned = is_binned(program.call.kernel, points);
    for (const Member::Result& result : member.results) {
        if (!member.patches) counts.kept_bytes += byte_size(group.layers[result.layer].type);
    }
    return counts;
}

GroupCounts::MemberCounts count_member(prepare::Program& program, const Group& group, const Member& member) {
    if (member.has_points()) return count_points(program, group, member);
    const Kernel& kernel = program.call.kernel;
    const Block body = whole_body(member);
    const std::size_t last = group.rank() - 1;
    GroupCounts::MemberCounts counts;
    counts.work = count_work(program, body, member.spans[last].var, row_of(member), true);
    // A lone column is computed by scalars, whose types do not bear on the vectors of the rest.
    if (!member.spans[last].var) counts.work.widest = 1;
    for (const Member::Result& result : member.results) {
        counts.work.widest = std::max(counts.work.widest, byte_size(group.layers[result.layer].type));
    }
    for (std::size_t axis = 0; axis <= last; ++axis) {
        const Member::Span& span = member.spans[axis];
        const std::int64_t most = span.var ? program.intervals.estimate.most_iterations({{}, span.begin, span.end}) : 1;
        const ExprId length = Builder(program.call.kernel).sub(span.end, span.begin);
        const double cells =
            member.results.empty() ? mean_over_time(program, group, length).value_or(real(most)) : real(most);
        counts.share *= std::min(1.0, cells / std::max(1.0, real(group.grid[axis])));
    }
    for (const VarId record : records_of(member.body))
        counts.work.widest = std::max(counts.work.widest, byte_size(kernel[record].type));
    if (member.results.empty() && contains<If>(member.body)) counts.work.vectorises = false;
    count_layers(group, member, counts);

    VarSet direct;
    for (const ExprId id : all_exprs(kernel, body)) {
        const Expr& load = kernel[id];
        if (load.op != Op::Load || member.reads.contains(key_of(load))) continue;
        const VarSet uses = reads_of(kernel, id);
        if (!uses.contains(member.spans[last].var) || !direct.insert(load.var).second) continue;
        counts.direct_bytes += byte_size(load.type);
        if (group.loop != nullptr && uses.contains(group.loop->range.var))
            counts.per_step_bytes += byte_size(load.type);
    }
    return counts;
}

/// Counts the latest member's work in strips, and says whether it can run there.
bool count_in_strips(prepare::Program& program, const Group& group, const Member& member, GroupCounts& counts) {
    const std::size_t last = group.rank() - 1;
    Work& work = counts.members.back().strip_work = counts.members.back().work;
    for (const auto& [key, read] : member.reads) {
        const Border border = read.borders[last];
        if (border != Border::Inside && border != Border::Wrap && !apron_serves(group, read, last)) return false;
    }
    if (member.has_points()) return true;
    // A snapshot takes its one field out of strips a row at a time.
    if (member.kind == Member::Kind::Snapshot) return plain_read(member) != nullptr;
    if (group.periodic[last] && !member.spans[last].whole) return false;
    if (!runs_whole_strips(member)) return true;
    const auto in_strips = strip_body(program.call.kernel, group, member);
    if (!in_strips) return false;
    counts.profiles += std::ssize(in_strips->profiles) + (in_strips->in_span ? 1 : 0);
    if (!in_strips->profiles.empty())
        work = count_work(program, in_strips->body, member.spans[last].var, row_of(member), true);
    if (in_strips->in_span) {
        work.loads += 1;
        work.shared_loads += 1;
        work.operations += real(std::ssize(member.results));
    }
    return work.vectorises && work.gathers == 0;
}

}  // namespace

double bytes_of(prepare::Program& program, VarId var) {
    const Kernel& kernel = program.call.kernel;
    double bytes = byte_size(kernel[var].type);
    for (std::size_t axis = 0; axis < kernel[var].shape.size(); ++axis) {
        bytes *= static_cast<double>(program.intervals.estimate.extent(var, axis));
    }
    return bytes;
}

StageCounts count_stage(prepare::Program& program, const prepare::Stage& stage) {
    const Kernel& kernel = program.call.kernel;
    StageCounts counts{&stage};
    const std::vector<ExprId> rim = rim_extents(kernel, stage);
    for (Range range : stage.ranges) {
        if (!rim.empty()) range = {{}, Builder(program.call.kernel).index(0), rim[counts.grid.size()]};
        // A range that a limit cuts short, as a stream's chunk does, mostly runs to that limit.
        const bool is_chunk = kernel[range.end].op == Op::Min && integer_of(kernel, range.begin) &&
                              integer_of(kernel, kernel[range.end].args[1]);
        const double cells = is_chunk ? real(program.intervals.estimate.most_iterations(range))
                                      : expected_iterations(program.intervals, range);
        counts.grid.push_back(static_cast<std::int64_t>(std::min(cells, 1e18)));
        counts.cells *= static_cast<double>(counts.grid.back());
    }
    const std::size_t rank = stage.ranges.size();
    counts.work = count_work(program, stage.body, rank > 0 ? stage.ranges[rank - 1].var : VarId{},
                             rank > 1 ? stage.ranges[rank - 2].var : VarId{}, false);
    counts.within = count_nests(program, stage);

    const VarSet read = prepare::inputs_of(kernel, stage);
    const std::vector<ExprId> exprs = all_exprs(kernel, stage.body);
    for (const VarId var : read) {
        if (!kernel[var].shape.empty()) counts.reads.push_back(stream_of(program, stage, var, exprs));
    }
    // A few points of a large array touch only the lines that they lie in.
    const double loads = counts.work.loads + counts.work.shifted_loads + counts.work.gathers;
    for (Stream& stream : counts.reads)
        stream.bytes = std::min(stream.bytes, counts.cells * std::max(1.0, loads) * line_bytes);
    count_writes(program, read, counts);
    for (const PrivateCopy& copy : private_copies(program, stage)) counts.copy_bytes += real(copy.bytes());
    for (const Write& write : stage.writes) {
        counts.work.widest = std::max(counts.work.widest, byte_size(kernel[write.var].type));
        if (write.kind == Write::Kind::Accumulate || write.kind == Write::Kind::Scatter) counts.work.vectorises = false;
    }
    for (const VarId var : workspace_arrays(kernel, stage.body)) counts.workspace_bytes += 1 + bytes_of(program, var);
    return counts;
}

std::optional<GroupCounts> count_group(prepare::Program& program, Group group) {
    GroupCounts counts;
    if (group.loop != nullptr) counts.most_steps = program.intervals.sure().most_iterations(group.loop->range);
    for (const std::int64_t extent : group.grid) counts.cells *= static_cast<double>(extent);
    for (const Member& member : group.members) {
        if (!workspace_arrays(program.call.kernel, member.body).empty()) return std::nullopt;
        counts.members.push_back(count_member(program, group, member));
        counts.suits_strips = counts.suits_strips && count_in_strips(program, group, member, counts);
    }
    for (std::size_t i = 0; i < group.members.size(); ++i) {
        if (group.members[i].kind != Member::Kind::Snapshot) continue;
        counts.record_bytes +=
            counts.cells * counts.members[i].share * recorded_bytes(program.call.kernel, group.members[i].body);
    }
    for (const Replay& replay : group.replays) {
        double cells = mean_over_time(program, group, replay.guard).value_or(1);
        for (const Range& range : replay.ranges) cells *= real(program.intervals.estimate.most_iterations(range));
        counts.record_bytes += cells * recorded_bytes(program.call.kernel, replay.body);
        counts.replay_operations += cells * scalar_operations(program, replay.body);
    }
    for (const Layer& layer : group.layers)
        counts.input_bytes += static_cast<double>(layer.inputs.size()) * byte_size(layer.type);
    for (const Group::Output& output : group.outputs) {
        counts.output_bytes += byte_size(program.call.kernel[output.field.array].type);
    }
    counts.group = std::make_shared<const Group>(std::move(group));
    return counts;
}

VarSet workspace_arrays(const Kernel& kernel, const Block& body) {
    VarSet arrays;
    std::int64_t room = private_bytes;
    walk(body, [&](const Stmt& stmt) {
        const auto* declare = as<Declare>(stmt);
        if (declare == nullptr || kernel[declare->var].shape.empty()) return;
        const std::int64_t size = prepare::constant_size(kernel, declare->var).value_or(room + 1);
        if (size > room / byte_size(kernel[declare->var].type)) {
            arrays.insert(declare->var);
        } else {
            room -= size * byte_size(kernel[declare->var].type);
        }
    });
    return arrays;
}

std::vector<ExprId> rim_extents(const Kernel& kernel, const prepare::Stage& stage) {
    std::vector<ExprId> grid;
    if (std::ranges::any_of(stage.ranges, [](const Range& range) { return range.step != 1; })) return {};
    for (const Write& write : stage.writes) {
        if (write.in_place || write.covers) continue;
        std::vector<ExprId> extents;
        for (const std::size_t axis : write.axes) extents.push_back(kernel[write.var].shape[axis]);
        if (!write.whole_cells || (!grid.empty() && grid != extents)) return {};
        grid = std::move(extents);
    }
    return grid;
}

double widened(const Group& group, std::size_t axis, std::int64_t tile, const Margins& margins, double earlier_steps) {
    const Margin growth = group.growth[axis];
    const auto grid = static_cast<double>(group.grid[axis]);
    const auto tiles = static_cast<double>(std::max<std::int64_t>(1, ceil_div(group.grid[axis], tile)));
    const double margin = static_cast<double>(margins[axis].before + margins[axis].after) +
                          earlier_steps * static_cast<double>(growth.before + growth.after);
    return group.periodic[axis] ? grid / tiles + margin : std::min(grid, (grid + margin * (tiles - 1)) / tiles);
}

}  // namespace tegula::plan
