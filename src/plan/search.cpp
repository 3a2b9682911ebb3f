#include "plan/search.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "ir/builder.h"
#include "plan/projections.h"
#include "plan/register_tile.h"
#include "prepare/sums.h"

namespace tegula::plan {
namespace {

/// A higher limit on a loop that can break is only there so that it must end. It is then taken to run about this often.
constexpr double most_rounds_before_break = 10000;
constexpr double rounds_before_break = 64;

bool breaks_out(const prepare::Steps& steps) {
    return std::ranges::any_of(steps, [](const prepare::Step& step) {
        const auto* branch = std::get_if<prepare::Branch>(&step.node);
        return std::holds_alternative<ir::Break>(step.node) ||
               (branch != nullptr && (breaks_out(branch->then) || breaks_out(branch->otherwise)));
    });
}

using prepare::Step;

/// A kernel that spills its registers to memory is taken to be this many times slower.
constexpr double spill_slowdown = 3;

void drop(std::vector<DroppedPin>& dropped, const Schedule& pins, const std::string& where, const std::string& reason) {
    for (const std::string& pin : pins_of(pins)) dropped.push_back({pin, where, reason});
}

std::vector<std::string> names_of(const Group& group) {
    std::vector<std::string> names;
    for (const Member& member : group.members) names.push_back(member.name);
    return names;
}

bool forbids_shared_memory(const Schedule& pins) {
    return pins.memory == GpuMemory::Global || pins.memory == GpuMemory::Readonly;
}

bool has_same_code(const KernelPlan& a, const KernelPlan& b) {
    if (a.tiling != b.tiling || a.memory != b.memory || a.block_x != b.block_x || a.block_y != b.block_y) return false;
    return !a.register_tile ||
           (a.depth == b.depth && a.coarsen == b.coarsen && a.registers == b.registers &&
            a.register_tile->prefetch == b.register_tile->prefetch && a.register_tile->patch == b.register_tile->patch);
}

/// The sets of pins to give up, the least missed first.
std::vector<Schedule> concessions_of(const Schedule& pins) {
    std::vector<Schedule> concessions{Schedule{}};
    const auto add = [&](const Schedule& more, const auto& include) {
        for (std::size_t i = 0, count = pins_of(more).empty() ? 0 : concessions.size(); i < count; ++i)
            include(concessions.emplace_back(Schedule(concessions[i])));
    };
    add({.coarsen = pins.coarsen}, [&](Schedule& set) { set.coarsen = pins.coarsen; });
    add({.tile = pins.tile}, [&](Schedule& set) { set.tile = pins.tile; });
    add({.block = pins.block}, [&](Schedule& set) { set.block = pins.block; });
    add({.depth = pins.depth}, [&](Schedule& set) { set.depth = pins.depth; });
    return concessions;
}

Schedule without(Schedule pins, const Schedule& given_up) {
    if (given_up.coarsen) pins.coarsen.reset();
    if (given_up.depth) pins.depth.reset();
    if (!given_up.tile.empty()) pins.tile.clear();
    if (!given_up.block.empty()) pins.block.clear();
    return pins;
}

std::string_view room_for_tiles(const Schedule& pins, bool on_gpu) {
    return !on_gpu                               ? "1 GiB"
           : pins.memory == GpuMemory::Registers ? "registers"
           : pins.memory == GpuMemory::Shared    ? "shared memory"
                                                 : "shared memory or registers";
}

/// Lists the pins that hexagons cannot honour in full.
void note_hexagon_pins(const Schedule& pins, const std::string& where, Cover& cover) {
    const KernelPlan& plan = cover.kernels.front().plan;
    if (pins.memory && pins.memory != plan.memory)
        drop(cover.dropped, {.memory = pins.memory}, where, "hexagons work in place, in global memory");
    const bool is_dropped =
        std::ranges::any_of(cover.dropped, [](const DroppedPin& pin) { return pin.pin.starts_with("tile="); });
    for (std::size_t from_last = 1; from_last <= std::min(pins.tile.size(), plan.tile.size()) && !is_dropped;
         ++from_last) {
        const std::size_t axis = plan.tile.size() - from_last;
        if (pins.tile[pins.tile.size() - from_last] >= plan.tile[axis]) continue;
        return drop(cover.dropped, {.tile = pins.tile}, where,
                    fmt::format("axis {} wraps around, so hexagons leave it whole", axis));
    }
}

/// Lists the pins that the kernel for some row or column totals departs from.
void note_projection_pins(const Schedule& pins, const std::string& where, Cover& cover) {
    const KernelPlan& plan = cover.kernels.front().plan;
    Schedule unmet{.tile = pins.tile, .block = pins.block, .coarsen = pins.coarsen, .memory = pins.memory};
    const auto shared = static_cast<std::ptrdiff_t>(std::min(pins.tile.size(), plan.tile.size()));
    if (std::equal(pins.tile.end() - shared, pins.tile.end(), plan.tile.end() - shared)) unmet.tile.clear();
    if (pins.block == Extents{plan.block_x, plan.block_y}) unmet.block.clear();
    if (pins.coarsen == plan.coarsen) unmet.coarsen.reset();
    if (pins.memory == plan.memory) unmet.memory.reset();
    drop(cover.dropped, unmet, where, "its totals along rows or columns decide that");
}

}  // namespace

bool has_loop(const prepare::Steps& steps) {
    return std::ranges::any_of(steps, [](const Step& step) {
        const auto* branch = std::get_if<prepare::Branch>(&step.node);
        return std::holds_alternative<prepare::Loop>(step.node) ||
               (branch != nullptr && (has_loop(branch->then) || has_loop(branch->otherwise)));
    });
}

void Cover::append(Cover more, double runs) {
    for (Kernel& kernel : more.kernels) {
        kernel.runs *= runs;
        kernels.push_back(std::move(kernel));
    }
    std::ranges::move(more.dropped, std::back_inserter(dropped));
    orders.merge(more.orders);
    seconds += runs * more.seconds;
}

Search::Search(prepare::Program& program, const device::Device& device, std::vector<KernelPlan> spilled)
    : program_(program),
      model_(device.cpu() != nullptr ? cpu_model(*device.cpu()) : gpu_model(program, *device.gpu())),
      cpu_(device.cpu()),
      gpu_(device.gpu()),
      spilled_(std::move(spilled)) {}

Cover Search::cover(const Schedule& pins, std::size_t rivals) {
    Cover cover;
    pins_ = pins;
    rivals_ = rivals;
    const auto refuse = [&](const Schedule& refused, const char* reason) {
        drop(cover.dropped, refused, "every kernel", reason);
    };
    if (gpu_ == nullptr) {
        refuse({.block = std::exchange(pins_.block, {}),
                .coarsen = std::exchange(pins_.coarsen, {}),
                .memory = std::exchange(pins_.memory, {}),
                .team = std::exchange(pins_.team, {})},
               "it applies only to a GPU");
    } else if (std::accumulate(pins_.block.begin(), pins_.block.end(), 1.0, std::multiplies()) >
               gpu_->max_threads_per_block) {
        refuse({.block = std::exchange(pins_.block, {})}, "the device allows no block that large");
    }
    if (pins_.tiling == Tiling::None)
        refuse({.depth = std::exchange(pins_.depth, {})}, "tiling=none takes one step at a time");
    cover.append(cover_steps(program_.steps));
    if (pins_.tiling != Tiling::None && !has_loop(program_.steps)) {
        refuse({.tiling = pins_.tiling, .depth = pins_.depth},
               "the program has no loop that steps whole arrays in time");
    }
    return cover;
}

const Search::Analysis& Search::analyse(const Step& first, std::size_t count, bool as_loop) {
    const std::tuple key{&first, count, as_loop};
    if (const auto known = groups_.find(key); known != groups_.end()) return known->second;
    Grouping grouping = as_loop ? group_loop(program_, first) : group_steps(program_, {&first, count});
    if (const auto* obstacle = std::get_if<Obstacle>(&grouping)) return groups_[key] = *obstacle;
    auto counts = count_group(program_, std::get<Group>(std::move(grouping)));
    if (!counts) return groups_[key] = Obstacle{"its cells have arrays of their own that are too large for a tile"};
    return groups_[key] = std::move(*counts);
}

const Search::HexAnalysis& Search::analyse_hexagons(const Step& loop) {
    if (const auto known = hexagons_.find(&loop); known != hexagons_.end()) return known->second;
    const Analysis& analysis = analyse(loop, 1, true);
    if (const auto* obstacle = std::get_if<Obstacle>(&analysis)) return hexagons_[&loop] = *obstacle;
    auto found = find_hexagons(program_, *std::get<GroupCounts>(analysis).group);
    if (const auto* obstacle = std::get_if<Obstacle>(&found)) return hexagons_[&loop] = *obstacle;
    return hexagons_[&loop] = std::make_shared<const Hexagons>(std::get<Hexagons>(std::move(found)));
}

void Search::offer_hexagons(const Step& loop, double steps, const Schedule& pins, const Model::Offer& offer) {
    const bool memory_allows = !pins.memory || (pins.memory == GpuMemory::Global && pins.depth);
    if (pins.tiling ? pins.tiling != Tiling::Hex : !memory_allows) return;
    const auto* hexagons = std::get_if<std::shared_ptr<const Hexagons>>(&analyse_hexagons(loop));
    if (hexagons == nullptr) return;
    const HexLoop subject{program_, std::get<GroupCounts>(analyse(loop, 1, true)), *hexagons, steps};
    cpu_ != nullptr ? hexagon_plans(subject, *cpu_, pins, offer) : hexagon_plans(subject, *gpu_, pins, offer);
}

bool Search::would_spill(const Subject& subject, const KernelPlan& plan) const {
    return std::ranges::any_of(spilled_, [&](const KernelPlan& spilled) {
        const auto pressure = [&](const KernelPlan& of) {
            const double threads = of.block_x * of.block_y * std::max(1, of.resident_blocks);
            return of.registers /
                   std::min<double>(gpu_->max_registers_per_thread, gpu_->registers_per_multiprocessor / threads);
        };
        return spilled.covered == subject.covered && spilled.tiling == plan.tiling && spilled.memory == plan.memory &&
               pressure(plan) > 0.9 * pressure(spilled);
    });
}

std::vector<KernelPlan> Search::rank(const Subject& subject, const Schedule& pins, const Offers& offers) const {
    std::optional<KernelPlan> chosen;
    std::vector<KernelPlan> best;
    std::map<std::tuple<Tiling, GpuMemory, int>, KernelPlan> best_of_depth;
    const auto seconds = [](const KernelPlan& plan) { return plan.cost.seconds; };
    const auto consider = [&](const KernelPlan& plan) {
        if ((!chosen || seconds(plan) < seconds(*chosen)) && (!subject.form || has_same_code(plan, *subject.form)))
            chosen = plan;
        if (rivals_ > 1) {
            const auto entry = best_of_depth.try_emplace({plan.tiling, plan.memory, plan.depth}, plan).first;
            if (seconds(plan) < seconds(entry->second)) entry->second = plan;
        }
        if (best.size() == rivals_ && seconds(plan) >= seconds(best.back())) return;
        best.insert(std::ranges::upper_bound(best, seconds(plan), {}, seconds), plan);
        if (best.size() > rivals_) best.pop_back();
    };
    offers(pins, [&](const KernelPlan& plan) {
        if (!would_spill(subject, plan)) return consider(plan);
        KernelPlan slowed = plan;
        slowed.cost.seconds *= spill_slowdown;
        consider(slowed);
    });
    if (!chosen) return {};
    std::vector<KernelPlan> spread;
    for (const auto& [form, plan] : best_of_depth) {
        if (seconds(plan) > seconds(best.back())) spread.push_back(plan);
    }
    std::ranges::sort(spread, {}, seconds);
    best.insert(best.end(), spread.begin(), spread.end());
    // A form that wins only at this step count is passed over, since it would need code of its own.
    std::erase_if(best, [&](const KernelPlan& plan) { return seconds(plan) < seconds(*chosen); });
    best.insert(best.begin(), *chosen);
    return best;
}

std::optional<Cover> Search::choose(const Subject& subject, const Schedule& pins, const Offers& offers) const {
    for (const Schedule& given_up : subject.insist ? concessions_of(pins) : std::vector{Schedule{}}) {
        std::vector<KernelPlan> best = rank(subject, without(pins, given_up), offers);
        if (best.empty()) continue;
        Cover cover{.seconds = best.front().cost.seconds};
        drop(cover.dropped, given_up, subject.where,
             given_up.coarsen && (!pins.tile.empty() || best.front().hexagons) && pins_of(given_up).size() == 1
                 ? "the tile and the block decide it"
                 : fmt::format("the tile and its ghost zone would not fit in {}",
                               room_for_tiles(pins, gpu_ != nullptr)));
        best.front().first = subject.first;
        best.front().step_count = subject.step_count;
        best.front().covered = subject.covered;
        cover.kernels.push_back({best.front(), 1, {}, best});
        return cover;
    }
    return std::nullopt;
}

std::optional<Cover> Search::tile(const Subject& subject, const GroupCounts& counts, double steps) {
    Schedule pins = pins_;
    if (counts.group->loop == nullptr) pins.depth.reset();
    auto cover = choose(subject, pins, [&](const Schedule& kept, const Model::Offer& offer) {
        const bool in_time = counts.group->loop != nullptr;
        if (in_time) offer_hexagons(*subject.first, steps, kept, offer);
        if (!forbids_shared_memory(kept) && (!in_time || kept.tiling != Tiling::Hex))
            model_->tiled_plans(counts, steps, kept, offer);
    });
    if (cover) cover->kernels.front().stages = names_of(*counts.group);
    return cover;
}

Cover Search::cover_stage(const Step& step, const Covered& covered) {
    const auto& stage = std::get<prepare::Stage>(step.node);
    if (!stages_.contains(&step)) stages_[&step] = count_stage(program_, stage);
    Subject subject{&step, 1, covered, fmt::format("'{}'", stage.name), true};
    if (prepare::projects(stage)) {
        const StageCounts& counts = stages_.at(&step);
        Cover cover = choose(subject, pins_, [&](const Schedule& pins, const Model::Offer& offer) {
                          offer(cpu_ != nullptr ? projection_plan(program_, counts, *cpu_, pins)
                                                : projection_plan(program_, counts, *gpu_));
                      }).value();
        note_projection_pins(pins_, subject.where, cover);
        cover.kernels.front().stages = {stage.name};
        return cover;
    }
    Cover cover = choose(subject, pins_, [&](const Schedule& pins, const Model::Offer& offer) {
                      model_->plain_plans(stages_.at(&step), pins, offer);
                  }).value();
    const bool is_staged = cover.kernels.front().plan.staging != nullptr;
    // A GPU may also give a lone stage a tile, so that each neighbour is fetched once.
    if (gpu_ != nullptr && !forbids_shared_memory(pins_) && !stage.ranges.empty() && !(is_staged && pins_.team)) {
        const Analysis& analysis = analyse(step, 1, false);
        const auto* counts = std::get_if<GroupCounts>(&analysis);
        subject.insist = pins_.memory.has_value();
        auto tiled = counts != nullptr ? tile(subject, *counts, 1) : std::nullopt;
        if (tiled && (subject.insist || tiled->seconds < cover.seconds)) {
            cover = std::move(*tiled);
        } else if (!is_staged) {
            drop(cover.dropped, {.memory = pins_.memory}, subject.where,
                 counts != nullptr ? fmt::format("its footprint would not fit in {}", room_for_tiles(pins_, true))
                                   : std::get<Obstacle>(analysis).reason);
        }
    }
    cover = or_filter(std::move(cover), subject);
    if (cpu_ != nullptr) {
        Cover alone = cover_pipeline(subject, {&step}, step.live_after);
        if (!alone.kernels.empty() && alone.seconds < cover.seconds) cover = std::move(alone);
    }
    if (pins_.team > 1 && !is_staged && !stage.ranges.empty())
        drop(cover.dropped, {.team = pins_.team}, subject.where,
             "so many threads cannot share a cell's loops under the other pins");
    cover.kernels.front().stages = {stage.name};
    return cover;
}

std::optional<Cover> Search::tile_loop(const Step& step, double steps, const KernelPlan* form, std::string& why_not) {
    const Analysis& analysis = analyse(step, 1, true);
    const auto* counts = std::get_if<GroupCounts>(&analysis);
    const bool asked = pins_.tiling || pins_.depth;
    const std::string where = counts != nullptr ? fmt::format("'{}'", fmt::join(names_of(*counts->group), ", ")) : "";
    if (counts == nullptr) {
        why_not = std::get<Obstacle>(analysis).reason;
    } else if (pins_.fuse == Fuse::None && (!asked || counts->members.size() > 1)) {
        why_not = "fuse=none keeps its statements apart";
    } else if (auto cover = tile({&step, 1, {&step}, where, asked, form}, *counts, steps)) {
        if (cover->kernels.front().plan.hexagons) note_hexagon_pins(pins_, where, *cover);
        return cover;
    } else if (forbids_shared_memory(pins_)) {
        why_not = fmt::format("ghost zones need shared memory or registers, and memory={} forbids both",
                              name_of(*pins_.memory));
    } else {
        why_not = fmt::format("no tile with its ghost zone fits in {}", room_for_tiles(pins_, gpu_ != nullptr));
    }
    return std::nullopt;
}

Cover Search::cover_loop(const Step& step) {
    const auto& loop = std::get<prepare::Loop>(step.node);
    const Cover body = cover_steps(loop.body);
    const bool is_group = pins_.tiling == Tiling::Hex && std::holds_alternative<GroupCounts>(analyse(step, 1, true));
    const auto* obstacle = is_group ? std::get_if<Obstacle>(&analyse_hexagons(step)) : nullptr;
    if (obstacle == nullptr) return cover_loop(step, body);
    // Other tiles may still do, and honour the other pins.
    pins_.tiling.reset();
    Cover cover = cover_loop(step, body);
    pins_.tiling = Tiling::Hex;
    drop(cover.dropped, {.tiling = Tiling::Hex},
         fmt::format("the loop over '{}'", program_.call.kernel[loop.range.var].name), obstacle->reason);
    return cover;
}

Cover Search::cover_loop(const Step& step, const Cover& body) {
    const auto& loop = std::get<prepare::Loop>(step.node);
    const ir::Kernel& kernel = program_.call.kernel;
    double steps = expected_iterations(program_.intervals, loop.range);
    if (steps > most_rounds_before_break && breaks_out(loop.body)) steps = rounds_before_break;
    Cover untiled;
    untiled.append(body, steps);
    if (pins_.tiling == Tiling::None) return untiled;

    std::string why_not;
    const bool fixed_count = ir::integer_of(kernel, loop.range.begin) && ir::integer_of(kernel, loop.range.end);
    const double nominal_steps = fixed_count ? steps : model_->nominal_steps();
    const auto nominal = tile_loop(step, nominal_steps, nullptr, why_not);
    if (!nominal) {
        // A pin that an inner loop took has been honoured.
        const auto in_time = [](const Cover::Kernel& inner) { return inner.plan.tiling != Tiling::None; };
        if (std::ranges::none_of(body.kernels, in_time)) {
            drop(untiled.dropped, {.tiling = pins_.tiling, .depth = pins_.depth},
                 fmt::format("the loop over '{}'", kernel[loop.range.var].name), why_not);
        }
        return untiled;
    }
    const bool asked = pins_.tiling || pins_.depth || pins_.fuse == Fuse::All;
    if (!asked && nominal->seconds >= nominal_steps * body.seconds) return untiled;
    if (steps == nominal_steps) return *nominal;
    return tile_loop(step, steps, &nominal->kernels.front().plan, why_not).value_or(untiled);
}

Cover Search::cover_step(const Step& step) {
    if (std::holds_alternative<prepare::Stage>(step.node)) return cover_stage(step, {&step});
    if (std::holds_alternative<prepare::Loop>(step.node)) return cover_loop(step);
    Cover cover;
    if (const auto* branch = std::get_if<prepare::Branch>(&step.node)) {
        const auto known = ir::known_value(program_.call.kernel, program_.call.arguments, branch->condition);
        const double taken = known ? known->as_double() : 0.5;
        cover.append(cover_steps(branch->then), taken);
        cover.append(cover_steps(branch->otherwise), 1 - taken);
    }
    return cover;
}

}  // namespace tegula::plan
