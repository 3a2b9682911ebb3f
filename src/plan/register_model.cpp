#include "plan/register_model.h"

#include <algorithm>
#include <cmath>

#include "plan/arithmetic.h"
#include "plan/register_counts.h"
#include "plan/register_shapes.h"

namespace tegula::plan {
namespace {

// Instructions of one thread, counted in what ptxas makes of the kernels.
constexpr double round_operations = 12;        ///< To count a round and choose its body.
constexpr double access_operations = 5;        ///< To test, address and make one access to memory.
constexpr double ring_thread_operations = 90;  ///< To find its cells.

// Registers of one thread, fitted to ptxas.
constexpr double fixed_registers = 14;
constexpr double fixed_row_registers = 8;  ///< If the tile does not march.
constexpr double field_registers = 2;      ///< For each input and output,
constexpr double most_addresses = 6;       ///< up to this many.
/// The compiler is left this much more than the estimate, and a small kernel more still.
constexpr double register_headroom = 1.1;
constexpr double row_headroom = 1.5;  ///< If the tile does not march.
/// It takes this much more if it may, to start loads and shuffles early.
constexpr double register_greed = 1.12;

/// A scheduler with w warps issues in w / (w + this) of its cycles. It is small, since a thread's cells are
/// independent.
constexpr double stalled_warps = 0.3;
/// The share of the cells that two blocks both load which one of them does not find in L2.
constexpr double halo_misses = 0.5;
/// The most expressions in one turn of the loop, which must stay in the instruction cache; and in a pinned round.
constexpr int largest_loop = 4000;
constexpr int largest_pinned_round = 12000;

/// How a field's cells pass between a thread and memory.
struct Transfer {
    double accesses = 0;  ///< For each thread and round.
    /// A warp's access that leaves gaps touches its sectors again.
    double waste = 1;
};

class RegisterModel {
public:
    RegisterModel(prepare::Program& program, const GpuCosts& costs, const GroupCounts& counts, const Schedule& pins)
        : program_(program),
          costs_(costs),
          gpu_(costs.gpu),
          counts_(counts),
          group_(*counts.group),
          pins_(pins),
          counter_(program, counts),
          marches_(group_.rank() > 1),
          has_shuffles_(gpu_.architecture.starts_with("sm_")),
          is_pinned_(pins.memory || pins.depth || pins.coarsen) {}

    std::vector<RegisterCandidate> find() {
        std::vector<int> depths{1};
        if (group_.loop != nullptr)
            depths = pins_.depth ? std::vector{*pins_.depth} : std::vector{1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 24};
        for (const int depth : depths) {
            if (real(depth) * real(std::ssize(group_.members)) > largest_pinned_round / 8.0 || !try_depth(depth)) break;
        }
        return std::move(found_);
    }

private:
    /// Says whether any shape fits.
    bool try_depth(int depth) {
        const auto flow = [&](int length, bool ends_early) {
            return std::make_shared<const Flow>(flow_of(group_, *counter_.footprints, length, ends_early));
        };
        RegisterTile tile{counter_.footprints, flow(depth, false),
                          may_leave_steps(depth) ? flow(depth - 1, true) : nullptr};
        Margins margins = lay_out(group_, Extents(group_.rank(), 1), 1).margins;
        for (std::size_t axis = 0; axis < margins.size(); ++axis) {
            margins[axis].before += (depth - 1) * group_.growth[axis].before;
            margins[axis].after += (depth - 1) * group_.growth[axis].after;
        }
        bool fits = false;
        for (const BlockShape& shape : shapes_to_try(group_, margins, pins_, gpu_)) {
            if (shape.patch != tile.patch) {
                tile.patch = shape.patch;
                round_ = counter_.count(*tile.flow, tile.patch);
                rest_ = tile.rest && round_.held_words < gpu_.max_registers_per_thread
                            ? counter_.count(*tile.rest, tile.patch)
                            : round_;
            }
            if (round_.held_words >= gpu_.max_registers_per_thread ||
                round_.size > (is_pinned_ ? largest_pinned_round : largest_loop))
                continue;
            tile.threads = shape.threads;
            tile.margins = margins;
            const auto owned = fit_tile(program_, group_, pins_, tile);
            if (!owned) continue;
            // Cells that share no neighbours gain nothing from a patch wider than one access.
            const bool is_free = !pins_.coarsen && pins_.tile.empty() && group_.rank() <= 3;
            if (is_free && std::ranges::max(group_.apron_width) == 0 && cells_of(tile) > real(tile.alignment)) continue;
            for (const int prefetch : marches_ ? std::vector{1, 2} : std::vector{0}) {
                tile.prefetch = prefetch;
                tile.unroll = marches_ ? unroll_for(prefetch) : 1;
                fits = try_tile(tile, shape, *owned) || fits;
            }
        }
        return fits;
    }

    /// Whole turns of the fullest ring if it is short, or else of the rows that are being loaded.
    int unroll_for(int prefetch) const {
        const int wanted = round_.period > 2 && round_.period <= 4 ? round_.period : prefetch == 1 ? 4 : 3;
        return std::clamp(largest_loop / std::max(1, round_.size), 1, wanted);
    }

    bool may_leave_steps(int depth) const {
        if (depth == 1) return false;
        const ir::Kernel& kernel = program_.call.kernel;
        const ir::Range& time = group_.loop->range;
        return !ir::integer_of(kernel, time.begin) || !ir::integer_of(kernel, time.end) ||
               counts_.most_steps % depth != 0;
    }

    static double cells_of(const RegisterTile& tile) {
        double cells = 1;
        for (const std::int64_t extent : tile.patch) cells *= real(extent);
        return cells;
    }

    int registers(const RegisterTile& tile) const {
        const double fields =
            std::min(most_addresses, round_.loaded_words / cells_of(tile) + real(std::ssize(group_.outputs)));
        const double held = std::max(round_.held_words, rest_.held_words) +
                            (marches_ ? real(tile.prefetch + 1) * round_.loaded_words : 0);
        return static_cast<int>((marches_ ? fixed_registers : fixed_row_registers) + field_registers * fields + held +
                                round_.row_words + round_.own_words + (tile.unroll > 1 ? round_.newest_words : 0));
    }

    /// The words that a thread leaves in shared memory in a round.
    double offered_words(const RegisterTile& tile, const RoundCounts& round, bool shuffles) const {
        return round.other_offers + (shuffles && !tile.spans_warps(gpu_.warp_size) ? 0 : round.sideways_offers);
    }

    std::int64_t shared_bytes(const RegisterTile& tile, int threads, bool shuffles) const {
        double words = std::max(offered_words(tile, round_, shuffles), offered_words(tile, rest_, shuffles));
        if (words == 0) return 0;
        if (!marches_) words = round_.row_words + round_.loaded_words;
        std::set<Type> types;
        for (const Layer& layer : group_.layers) types.insert(layer.type);
        std::int64_t guards = 0;
        for (const Type type : types) guards += 2 * tile.farthest_thread(group_) * byte_size(type) + 4;
        return 2 * (4 * static_cast<std::int64_t>(words) * threads + guards);
    }

    bool try_tile(const RegisterTile& tile, const BlockShape& shape, const Extents& owned) {
        const int threads = shape.x * shape.y;
        KernelPlan plan{.group = counts_.group,
                        .tiling = group_.loop != nullptr ? Tiling::Ghost : Tiling::None,
                        .depth = tile.flow->depth,
                        .tile = owned,
                        .block_x = shape.x,
                        .block_y = shape.y,
                        .coarsen = static_cast<int>(cells_of(tile)),
                        .memory = GpuMemory::Registers,
                        .registers = registers(tile)};
        const auto allowed = static_cast<int>(std::max((marches_ ? register_headroom : row_headroom) * plan.registers,
                                                       std::min(plan.registers + 20.0, 80.0)));
        if (allowed > costs_.register_limit(threads) ||
            shared_bytes(tile, threads, false) > gpu_.max_shared_bytes_per_block)
            return false;
        plan.layout.bytes = shared_bytes(tile, threads, has_shuffles_ && threads % gpu_.warp_size == 0);
        plan.resident_blocks = costs_.resident_blocks(threads, allowed, plan.layout.bytes);

        plan.registers = std::min(static_cast<int>(register_greed * plan.registers),
                                  costs_.register_limit(threads, plan.resident_blocks));

        // Only the best length of march is kept: the code is the same for all.
        Cost pass;
        std::int64_t best = 0;
        for (const std::int64_t rows : lengths_to_try(plan, tile)) {
            plan.tile[0] = rows;
            const Cost cost = pass_cost(plan, tile, *tile.flow, round_);
            if (best > 0 && cost.seconds >= pass.seconds) continue;
            best = rows;
            pass = cost;
        }
        plan.tile[0] = best;
        const Cost rest = tile.rest ? pass_cost(plan, tile, *tile.rest, rest_) : pass;
        plan.register_tile = std::make_shared<const RegisterTile>(tile);
        found_.push_back({std::move(plan), pass, rest});
        return true;
    }

    std::int64_t cut_extent(const RegisterTile& tile, std::size_t axis) const {
        return std::max<std::int64_t>(1, group_.grid[axis] - tile.spare[axis].before - tile.spare[axis].after);
    }

    double tiles_along(const KernelPlan& plan, const RegisterTile& tile, std::size_t axis) const {
        return real(ceil_div(cut_extent(tile, axis), plan.tile[axis]));
    }

    /// Marches that give every multiprocessor the same number of blocks.
    std::set<std::int64_t> lengths_to_try(const KernelPlan& plan, const RegisterTile& tile) const {
        if (!marches_) return {plan.tile[0]};
        if (const auto pinned = pinned_extent(pins_, group_.rank(), 0)) return {*pinned};
        double across = 1;
        for (std::size_t axis = 1; axis < group_.rank(); ++axis) across *= tiles_along(plan, tile, axis);
        std::set<std::int64_t> lengths;
        for (const double waves : {0.25, 0.5, 1.0, 2.0, 3.0, 4.0, 8.0}) {
            const double cuts = std::floor(gpu_.multiprocessors * std::ceil(waves * plan.resident_blocks) / across);
            lengths.insert(ceil_div(cut_extent(tile, 0), std::max<std::int64_t>(1, static_cast<std::int64_t>(cuts))));
        }
        return lengths;
    }

    /// Of an array as large as the grid.
    double cells_within(const KernelPlan& plan, const RegisterTile& tile, const Margins& margins) const {
        double cells = 1;
        for (std::size_t axis = 0; axis < margins.size(); ++axis) {
            const std::int64_t cut = std::min(group_.grid[axis], cut_extent(tile, axis));
            const double cuts = tiles_along(plan, tile, axis) - 1;
            cells *= cut == group_.grid[axis]
                         ? cells_reached(cut, plan.tile[axis], margins[axis], group_.periodic[axis])
                         : real(group_.grid[axis]) + cuts * real(margins[axis].before + margins[axis].after);
        }
        return cells;
    }

    Transfer transfer_of(const RegisterTile& tile, const Field& field) const {
        const double width = real(access_width(program_, field, tile.alignment));
        const double bytes = byte_size(program_.call.kernel[field.array].type);
        const double pitch = field.subscripts.back() == Field::on_grid ? real(tile.patch.back()) * bytes : sector_bytes;
        return {cells_of(tile) / width, std::max(1.0, std::min(pitch, sector_bytes) / (width * bytes))};
    }

    /// What a pass asks of memory.
    struct Traffic {
        double requested_bytes = 0;
        double distinct_bytes = 0;
        double l2_bytes = 0;
        double accesses = 0;      ///< For each thread and round.
        double thread_bytes = 0;  ///< Through the first cache, likewise.
    };

    Traffic traffic_of(const KernelPlan& plan, const RegisterTile& tile, const Flow& flow) const {
        Traffic traffic;
        const auto add = [&](const Field& field, double cells, bool is_store) {
            const double bytes = byte_size(program_.call.kernel[field.array].type);
            const Transfer transfer = transfer_of(tile, field);
            traffic.requested_bytes += cells * bytes;
            traffic.distinct_bytes += counts_.cells * bytes;
            traffic.l2_bytes += cells * bytes * (is_store ? transfer.waste : 1);
            traffic.accesses += transfer.accesses;
            traffic.thread_bytes += cells_of(tile) * bytes * transfer.waste;
        };
        for (const Flow::Ring& ring : flow.rings) {
            if (ring.input == nullptr) continue;
            Margins margins = margins_of(group_, flow, ring);
            const std::int64_t width = access_width(program_, ring.input->field, tile.alignment);
            margins.back() = {round_up(margins.back().before, width), round_up(margins.back().after, width)};
            add(ring.input->field, cells_within(plan, tile, margins), false);
        }
        for (const Group::Output& output : group_.outputs) add(output.field, counts_.cells, true);
        for (const Flow::Turn& turn : flow.turns) {
            const GroupCounts::MemberCounts& member = counts_.members[turn.member];
            if (counter_.requests[turn.member].loads == 0) continue;
            const double cells = member.share * cells_within(plan, tile, margins_of(group_, flow, turn));
            traffic.requested_bytes += cells * counter_.requests[turn.member].loaded_bytes;
            traffic.l2_bytes += cells * member.direct_bytes;
            traffic.distinct_bytes +=
                member.share * counts_.cells * (turn.step == 0 ? member.direct_bytes : member.per_step_bytes);
        }
        return traffic;
    }

    /// A multiprocessor's cycles for one thread's round, of which a share is at an edge.
    double round_cycles(const RegisterTile& tile, const RoundCounts& round, const Traffic& traffic,
                        double at_edges) const {
        const bool twice = has_shuffles_ && tile.spans_warps(gpu_.warp_size);
        const double exchanged =
            offered_words(tile, round, has_shuffles_) + round.other_fetches + round.sideways_fetches * (twice ? 2 : 1);
        const double moves = !marches_ ? 0 : round.held_words / tile.unroll * (tile.unroll == round.period ? 0.3 : 1);
        const double instructions = round.operations + at_edges * round.selections + exchanged + moves +
                                    access_operations * traffic.accesses + round_operations;
        return costs_.cycles(instructions, round.double_operations,
                             4 * (exchanged + round.direct_words) + traffic.thread_bytes);
    }

    Cost pass_cost(const KernelPlan& plan, const RegisterTile& tile, const Flow& flow, const RoundCounts& round) const {
        const double threads = real(round_up(plan.block_x * plan.block_y, gpu_.warp_size));
        const double rounds =
            !marches_ ? 1 : real(std::min(plan.tile[0], cut_extent(tile, 0)) + run_up(group_, flow) + tile.prefetch);
        double blocks = 1;
        double interior = flow.ends_early ? 0 : 1;
        for (std::size_t axis = 0; axis < group_.rank(); ++axis) {
            const double tiles = tiles_along(plan, tile, axis);
            blocks *= tiles;
            if (axis > 0 || !marches_) interior *= std::max(0.0, tiles - 2) / tiles;
        }
        const double each = std::ceil(blocks / gpu_.multiprocessors);
        const double resident = std::min(each, real(plan.resident_blocks));
        const double waves = std::ceil(each / resident);
        // The multiprocessor that gets the most edges ends last.
        const double at_edges = std::min(1.0, (1 - interior) + std::sqrt((1 - interior) / each));

        const Traffic traffic = traffic_of(plan, tile, flow);
        const double warps = resident * threads / gpu_.warp_size / schedulers;
        const double issuing = std::min(1.0, warps) * std::max(1.0, warps) / (std::max(1.0, warps) + stalled_warps);
        const double waits =
            offered_words(tile, round, has_shuffles_) > 0 ? round.exchanges * gpu_.barrier_cycles / resident : 0;
        const double block_cycles =
            rounds * (threads * round_cycles(tile, round, traffic, at_edges) / issuing + waits) +
            threads * ring_thread_operations / gpu_.f32_ops_per_cycle;

        Cost cost{.launches = 1, .global_bytes = traffic.requested_bytes};
        cost.redundancy = blocks * rounds * threads * cells_of(tile) / std::max(1.0, counts_.cells);
        cost.compute_seconds = each * block_cycles / gpu_.clock_hz;
        const double missed =
            traffic.distinct_bytes +
            halo_misses * std::max(0.0, std::min(traffic.requested_bytes, traffic.l2_bytes) - traffic.distinct_bytes);
        cost.memory_seconds =
            std::max(missed / costs_.bandwidth(traffic.distinct_bytes), traffic.l2_bytes / gpu_.l2_bandwidth);
        // A round cannot end before the row that it needs has come.
        const double waiting = waves * rounds * gpu_.memory_latency_seconds *
                               (round.direct_words > 0 ? 2 : 1 / real(std::max<std::int64_t>(1, tile.prefetch)));
        cost.latency_seconds = gpu_.launch_seconds + waiting;
        cost.seconds =
            gpu_.launch_seconds + overlapped(overlapped(cost.memory_seconds, waiting, 0.1), cost.compute_seconds, 0.15);
        return cost;
    }

    prepare::Program& program_;
    const GpuCosts& costs_;
    const device::Gpu& gpu_;
    const GroupCounts& counts_;
    const Group& group_;
    const Schedule& pins_;
    RoundCounter counter_;
    bool marches_;
    bool has_shuffles_;
    bool is_pinned_;
    std::vector<RegisterCandidate> found_;
    /// Of the depth and patch at hand.
    RoundCounts round_;
    RoundCounts rest_;
};

/// Whether a thread could have registers for every place that a cell may read.
bool has_few_places(prepare::Intervals& intervals, const Group& group, const device::Gpu& gpu) {
    if (std::ranges::max(group.apron_width) > gpu.max_registers_per_thread / 2) return false;
    for (const Member& member : group.members) {
        for (const auto& [key, read] : member.reads) {
            double places = 1;
            for (std::size_t axis = 0; axis < group.rank(); ++axis)
                places *= 1 + real(std::ssize(detours_of(intervals, group, read, axis)));
            if (places > gpu.max_registers_per_thread) return false;
        }
    }
    return true;
}

}  // namespace

std::vector<RegisterCandidate> register_candidates(prepare::Program& program, const GpuCosts& costs,
                                                   const GroupCounts& counts, const Schedule& pins) {
    if (!counts.group->only_boxes() || !has_few_places(program.intervals, *counts.group, costs.gpu)) return {};
    return RegisterModel(program, costs, counts, pins).find();
}

}  // namespace tegula::plan
