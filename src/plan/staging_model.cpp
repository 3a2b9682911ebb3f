#include "plan/staging_model.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "plan/arithmetic.h"
#include "plan/window_choice.h"
#include "prepare/accesses.h"

namespace tegula::plan {
namespace {

using namespace ir;

// Estimates of what the generated kernels spend beside their arithmetic. None has been measured on a GPU.
constexpr double staging_thread_operations = 40;  ///< Per thread, to find its cell.
constexpr double window_operations = 8;           ///< Per thread, to find a window.
constexpr double copy_operations = 2.5;           ///< Per element.
constexpr double issue_cycles = 2;  ///< From one of a thread's instructions to the next, if it never waits its turn.
/// A thread loads up to this many words ahead, or as many as its cell needs registers for anyway.
constexpr int least_prefetch = 16;
constexpr int most_prefetch = 32;
/// A compiler starts a team's many loads from shared memory early, and spills if it has no room for them.
constexpr double least_team_words = 56;
/// With fewer blocks than this on a multiprocessor, smaller ones are tried.
constexpr int enough_blocks = 4;
constexpr std::int64_t longest_run = 24;
constexpr int least_unroll = 8;
/// The cells of a run are written out, up to this many expressions in all.
constexpr double most_run_size = 4000;

double staged_words(Type type) { return std::max(1, byte_size(type) / 4); }

double count_barriers(prepare::Intervals& intervals, const Block& block) {
    double barriers = 0;
    for (const Stmt& stmt : block) {
        if (as<Hint>(stmt) != nullptr) ++barriers;
        if (const auto* loop = as<For>(stmt))
            barriers += expected_iterations(intervals, loop->range) * count_barriers(intervals, loop->body);
    }
    return barriers;
}

/// Whether all cells take the same turns, so that a run of them can keep in step, even past the last cell.
bool keeps_step(const Kernel& kernel, const CellLine& line, const Block& cell) {
    bool keeps = true;
    walk(cell, [&](const Stmt& stmt) {
        const auto* declare = as<Declare>(stmt);
        keeps = keeps && as<Break>(stmt) == nullptr && (declare == nullptr || kernel[declare->var].shape.empty());
        if (as<For>(stmt) == nullptr) return;
        for (const ExprId id : all_exprs(kernel, exprs_of(stmt)))
            keeps = keeps && !line.varying.contains(kernel[id].var);
    });
    return keeps;
}

/// The plans with one size of team.
class TeamPlans {
public:
    TeamPlans(prepare::Program& program, const GpuCosts& costs, const StageCounts& counts, const CellLine& line,
              const Block& cell, Teamwork team, const Pressure& plain_pressure)
        : program_(program),
          kernel_(program.call.kernel),
          costs_(costs),
          gpu_(costs.gpu),
          counts_(counts),
          cell_(cell),
          team_(std::make_shared<const Teamwork>(std::move(team))),
          line_(line),
          locals_(locals_of(team_->body)),
          accesses_(accesses_of(program, team_->body)),
          work_(counts.work),
          pressure_(plain_pressure),
          barriers_(count_barriers(program.intervals, team_->body)) {
        line_.varying.insert(locals_.begin(), locals_.end());
        found_ = find_windows(program, line_, accesses_, team_->shared);
        if (team_->size == 1 && line.axis + 1 == counts.grid.size()) return;
        work_ = count_work(program, team_->body, {}, {}, false);
        work_.scalar_operations = 0;  // They are subscripts, which fold into their accesses.
        prepare::Stage thread{"", {line.range}, team_->body};
        if (team_->member) thread.ranges.push_back({team_->member});
        pressure_ = pressure_of(program, thread);
        if (team_->size == 1) return;
        pressure_.live = std::max(pressure_.live, least_team_words);
        pressure_.loops = true;
    }

    bool offer_all(const Schedule& pins, const Model::Offer& offer) {
        if (!workspace_arrays(kernel_, team_->body).empty()) return false;
        bool offered = false;
        for (const int run : runs_to_try(pins)) {
            auto choice = choose_windows(program_, *counts_.stage, line_, cell_, *team_, found_, run);
            if (!choice || (choice->held.empty() && team_->size == 1)) continue;
            const Thread thread = count_thread(*choice, run);
            const std::int64_t unit = choice->period / std::gcd<std::int64_t>(choice->period, run);
            Staging staging{line_, team_, std::move(choice->held), 1, run, thread.unroll, 1, choice->in_place};
            offered = offer_blocks(staging, thread, unit, pins, offer) || offered;
        }
        return offered;
    }

private:
    /// What a thread does for its run of cells.
    struct Thread {
        double instructions = 0;
        double moved_bytes = 0;   ///< Through the first cache and shared memory.
        double direct_bytes = 0;  ///< That it requests from arrays in memory.
        double window_words = 0;  ///< That it keeps in registers.
        int unroll = 1;
        Strain strain;
    };

    std::vector<int> runs_to_try(const Schedule& pins) const {
        if (pins.coarsen == 1) return {1};
        const auto overlaps = [](const Window& window) {
            return !window.track.written && window.times() >= 2 * window.stride() && !window.is_private();
        };
        const bool is_wanted = pins.coarsen || std::ranges::any_of(found_.windows, overlaps);
        const bool can_run = is_wanted && team_->size == 1 && keeps_step(kernel_, line_, cell_);
        std::int64_t period = 1;
        for (const Window& window : found_.windows)
            period = std::min(longest_run + 1, std::lcm(period, window.track.drift.period));
        std::vector<int> runs = pins.coarsen ? std::vector<int>{} : std::vector{1};
        for (const int least : pins.coarsen ? std::vector{*pins.coarsen} : std::vector{2, 4, 8}) {
            const std::int64_t run = pins.coarsen ? least : round_up(least, period);
            if (can_run && run <= longest_run && real(run) * work_.size <= most_run_size &&
                std::ranges::count(runs, run) == 0) {
                runs.push_back(static_cast<int>(run));
            }
        }
        return runs;
    }

    Thread count_thread(const WindowChoice& choice, int run) const {
        Thread thread{.instructions = run * (work_.operations + work_.scalar_operations),
                      .window_words = accesses_.kept_words};
        for (const HeldWindow& held : choice.held) {
            const auto loops = [](const Touch& touch) { return touch.loops; };
            if (run > 1 && std::ranges::any_of(held.window.touches, loops))
                thread.unroll = static_cast<int>(
                    std::clamp<std::int64_t>(held.layout.planes, std::max(least_unroll, thread.unroll), warp_threads));
        }
        for (const HeldWindow& held : choice.held) {
            const Window& window = held.window;
            const double words = staged_words(kernel_[window.track.array].type);
            double accesses = run * window.times();
            if (run > 1 && !window.is_private()) {
                // The cells of a run share what they read in one stretch of straight code.
                const bool loops = window.touches.front().loops;
                const double stretch = loops ? real(thread.unroll * window.track.row_size) : window.times();
                accesses = std::min(accesses, window.times() * (1 + (run - 1) * window.stride() / stretch));
                thread.window_words += words * std::min(run * window.stride(), accesses);
            }
            thread.instructions += accesses;
            thread.moved_bytes += 4 * words * accesses * held.layout.cell_turns;
        }
        const ThreadValues threads = threads_of(kernel_, line_, *team_, run);
        const auto add_direct = [&](VarId array, double times) {
            thread.instructions += times;
            thread.moved_bytes += 4 * staged_words(kernel_[array].type) * times;
            if (!locals_.contains(array)) thread.direct_bytes += byte_size(kernel_[array].type) * times;
        };
        for (const Window* window : choice.direct) {
            add_direct(window->track.array, run * window->times());
            for (const Touch& touch : window->touches) {
                PerThread elements = threads.of(touch.offset);
                elements.resize(warp_threads);
                thread.strain.add_scattered(elements, byte_size(kernel_[window->track.array].type), run * touch.times,
                                            run * window->stride());
            }
        }
        for (const Counted& other : found_.others) {
            const VarId array = other.access.array;
            const auto varies = [&](ExprId id) {
                const VarId var = kernel_[id].var;
                return line_.varying.contains(var) &&
                       (kernel_[var].role != Role::Index || var == line_.range.var || team_->counters.contains(var));
            };
            if (locals_.contains(array) ? prepare::constant_size(kernel_, array) > warp_threads
                                        : std::ranges::any_of(all_exprs(kernel_, other.access.subscripts), varies)) {
                add_direct(array, run * other.times);
            } else if (other.loops && !locals_.contains(array)) {
                thread.instructions += other.times;  // From constant memory.
            }
        }
        thread.strain.add_direct(program_, costs_, found_.others, locals_, threads);
        return thread;
    }

    /// `unit` must divide a block's teams.
    bool offer_blocks(Staging& staging, const Thread& thread, std::int64_t unit, const Schedule& pins,
                      const Model::Offer& offer) const {
        const std::size_t from_last = counts_.grid.size() - line_.axis;
        const std::int64_t cells = pins.tile.size() >= from_last ? pins.tile[pins.tile.size() - from_last] : 0;
        if (cells % (staging.run * unit) != 0) return false;
        const std::int64_t pinned =
            std::accumulate(pins.block.begin(), pins.block.end(), std::int64_t{1}, std::multiplies());
        bool offered = false;
        std::set<std::pair<std::int64_t, std::int64_t>> tried;
        for (const std::int64_t wanted : pins.block.empty() ? Extents{128, 256} : Extents{pinned}) {
            for (std::int64_t share = std::max<std::int64_t>(1, wanted / team_->size); share > 0; share /= 2) {
                std::int64_t teams = cells / staging.run;
                // A multiple of 8 elements starts on a sector.
                const std::int64_t multiple = share > 4 && pins.block.empty() ? std::lcm<std::int64_t>(unit, 8) : unit;
                if (cells == 0) teams = std::max(multiple, share / multiple * multiple);
                const std::int64_t threads =
                    pins.block.empty() ? std::max(wanted, round_up(teams * team_->size, warp_threads)) : pinned;
                if (teams * team_->size > threads || threads > gpu_.max_threads_per_block) break;
                if (!tried.emplace(teams, threads).second) continue;
                staging.teams = static_cast<int>(teams);
                KernelPlan plan{.block_x = static_cast<int>(pins.block.empty() ? threads : pins.block.front()),
                                .coarsen = staging.run,
                                .memory = GpuMemory::Shared};
                plan.block_y = static_cast<int>(threads / plan.block_x);
                plan.layout.bytes = place_windows(kernel_, staging.windows, staging.cells());
                if (plan.layout.bytes > gpu_.max_shared_bytes_per_block) continue;
                complete(staging, thread, plan);
                offer(plan);
                offered = true;
                if (costs_.resident_blocks(static_cast<int>(threads), 0, plan.layout.bytes) >= enough_blocks) break;
            }
        }
        return offered;
    }

    void complete(Staging& staging, const Thread& thread, KernelPlan& plan) const {
        const int threads = plan.block_x * plan.block_y;
        plan.tile = counts_.grid;
        std::fill_n(plan.tile.begin(), line_.axis, 1);
        plan.tile[line_.axis] = staging.cells();
        if (counts_.reduces) plan.workers = 8 * gpu_.multiprocessors;

        double loaded_words = 0;
        for (const HeldWindow& held : staging.windows) {
            if (held.loaded)
                loaded_words += staged_words(kernel_[held.window.track.array].type) *
                                real(ceil_div(held.window.size(staging.cells()), threads));
        }
        Pressure pressure = pressure_;
        pressure.live = pressure.live * staging.run + thread.window_words;
        staging.prefetch = static_cast<int>(std::clamp<double>(pressure.live, least_prefetch, most_prefetch));
        const double needed =
            set_staged_registers(costs_, counts_, pressure, std::min<double>(loaded_words, staging.prefetch), plan);
        Strain strain = thread.strain;
        strain.add_spills(costs_, needed);
        plan.cost = cost_of(staging, thread, strain, std::ceil(loaded_words / staging.prefetch), plan);
        plan.staging = std::make_shared<const Staging>(staging);
    }

    Cost cost_of(const Staging& staging, const Thread& thread, const Strain& strain, double fetches,
                 const KernelPlan& plan) const {
        const double threads = plan.block_x * plan.block_y;
        double blocks = 1;
        for (std::size_t axis = 0; axis < plan.tile.size(); ++axis)
            blocks *= real(ceil_div(counts_.grid[axis], plan.tile[axis]));
        const Occupancy filled = costs_.occupancy(blocks, plan);
        const double working = staging.teams * team_->size;
        const double issuing = real(round_up(staging.teams * team_->size, warp_threads));

        double copied = 0;
        double copied_bytes = 0;
        double moved_bytes = issuing * (thread.moved_bytes + strain.first_cache);
        double unused_bytes = 0;
        for (const HeldWindow& held : staging.windows) {
            const Type type = kernel_[held.window.track.array].type;
            const double copies = (held.loaded ? 1 : 0) + (held.stored ? 1 : 0);
            const double elements = copies * real(held.window.size(staging.cells()));
            copied += elements;
            copied_bytes += elements * byte_size(type);
            moved_bytes += 4 * staged_words(type) * elements * (1 + held.layout.copy_turns);
            if (held.loaded && held.stored) unused_bytes += elements / 2 * byte_size(type);
        }
        const double start = staging_thread_operations + window_operations * real(std::ssize(staging.windows));
        const double barriers = barriers_ + 2;
        const double instructions =
            threads * (start + barriers) + issuing * thread.instructions + copy_operations * copied;
        const double cycles = costs_.cycles(instructions, issuing * staging.run * work_.double_operations, moved_bytes);
        const double alone_cycles = barriers * gpu_.barrier_cycles +
                                    issue_cycles * (start + thread.instructions + copy_operations * copied / threads);
        const double alone =
            alone_cycles / gpu_.clock_hz + (fetches + (thread.direct_bytes > 0 ? 1 : 0)) * gpu_.memory_latency_seconds;

        const double bytes = unique_bytes(counts_) + blocks * unused_bytes;
        const double share_used =
            counts_.cells /
            std::max(1.0, blocks * std::accumulate(plan.tile.begin(), plan.tile.end(), 1.0, std::multiplies()));
        Cost cost{.launches = counts_.reduces ? 2.0 : 1.0,
                  .global_bytes = blocks * share_used * (copied_bytes + working * thread.direct_bytes)};
        cost.compute_seconds = blocks * cycles / costs_.cycles_per_second() / filled.balance;
        cost.memory_seconds = (std::max(bytes / costs_.bandwidth(bytes), blocks * copied_bytes / gpu_.l2_bandwidth) +
                               blocks * working * strain.second_cache / gpu_.l2_bandwidth) /
                              filled.balance;
        // A block loads, computes and stores in turn; only other blocks fill its gaps.
        const double busy = overlapped(cost.compute_seconds, cost.memory_seconds, std::max(0.1, 0.5 / filled.resident));
        const double waiting = (filled.waves - 1) * alone;
        cost.latency_seconds = cost.launches * gpu_.launch_seconds + alone + std::max(0.0, waiting - busy);
        cost.seconds = cost.latency_seconds + busy;
        return cost;
    }

    prepare::Program& program_;
    Kernel& kernel_;
    const GpuCosts& costs_;
    const device::Gpu& gpu_;
    const StageCounts& counts_;
    const Block& cell_;
    std::shared_ptr<const Teamwork> team_;
    CellLine line_;
    VarSet locals_;
    CellAccesses accesses_;
    Windows found_;
    Work work_;
    Pressure pressure_;
    double barriers_;
};

}  // namespace

bool staged_plans(prepare::Program& program, const GpuCosts& costs, const StageCounts& counts, const Strain& plain,
                  const Pressure& pressure, const Schedule& pins, const Model::Offer& offer) {
    const prepare::Stage& stage = *counts.stage;
    const bool filters =
        counts.grid.size() == 1 &&
        counts.work.loads + counts.work.shifted_loads + counts.work.gathers > 2 * real(std::ssize(counts.reads));
    if (pins.memory.value_or(GpuMemory::Shared) != GpuMemory::Shared || counts.cells == 0 ||
        !(plain.scatters || pressure.loops || filters || counts.scatters_blocks || pins.team || pins.memory) ||
        !rim_extents(program.call.kernel, stage).empty()) {
        return false;
    }
    const auto line = line_of(program, stage);
    if (!line) return false;
    std::vector<int> sizes{pins.team.value_or(1)};
    if (!pins.team) std::ranges::copy(team_sizes(program, stage, line->first, line->second), std::back_inserter(sizes));
    bool offered = false;
    for (const int size : sizes) {
        if (size > costs.gpu.max_threads_per_block) continue;
        auto team = share_cell(program, stage, line->first, line->second, size);
        if (!team) continue;
        TeamPlans plans(program, costs, counts, line->first, line->second, std::move(*team), pressure);
        offered = plans.offer_all(pins, offer) || offered;
    }
    return offered;
}

}  // namespace tegula::plan
