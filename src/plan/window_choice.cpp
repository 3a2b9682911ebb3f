#include "plan/window_choice.h"

#include <algorithm>
#include <climits>
#include <numeric>

#include "plan/arithmetic.h"
#include "plan/independence.h"
#include "plan/strain.h"
#include "prepare/accesses.h"

namespace tegula::plan {
namespace {

using namespace ir;
using prepare::Write;

/// Short last ranges become loops in a cell, up to this many turns in all.
constexpr std::int64_t most_folded = 4096;
/// A window is worth holding for its reuse if each element is read this often, and never if it has this many elements
/// for each that is touched.
constexpr double least_reuse = 2.5;
constexpr double sparsest = 8;
/// No shared memory holds more elements.
constexpr double most_elements = 1 << 16;
/// The threads that a block's first accesses are worked out for, if its warps differ.
constexpr std::size_t unlike_threads = 3 * warp_threads;

void find_phases(const Kernel& kernel, const Block& body, std::vector<HeldWindow>& windows) {
    for (HeldWindow& held : windows) {
        held.first_phase = held.loaded ? 0 : INT_MAX;
        held.last_phase = held.stored ? INT_MAX : 0;
    }
    auto begin = body.begin();
    for (int phase = 0; begin != body.end(); ++phase) {
        const auto end = std::find_if(begin, body.end(), [](const Stmt& stmt) { return as<Hint>(stmt) != nullptr; });
        const Block part(begin, end);
        const VarSet reads = reads_of(kernel, part);
        const VarSet writes = writes_of(part);
        for (HeldWindow& held : windows) {
            const Track& track = held.window.track;
            if (!reads.contains(track.array) && !(track.written && writes.contains(track.array))) continue;
            held.first_phase = std::min(held.first_phase, phase);
            held.last_phase = std::max(held.last_phase, phase);
        }
        begin = end == body.end() ? end : end + 1;
    }
}

class Chooser {
public:
    Chooser(prepare::Program& program, const prepare::Stage& stage, const CellLine& line, const Block& cell,
            const Teamwork& team, const Windows& found, int run)
        : kernel_(program.call.kernel),
          stage_(stage),
          line_(line),
          cell_(cell),
          team_(team),
          found_(found),
          run_(run),
          threads_(threads_of(kernel_, line, team, run)) {}

    std::optional<WindowChoice> choose() {
        for (const Write& write : stage_.writes) {
            if (!choose_result(write)) return std::nullopt;
        }
        for (const Window& window : found_.windows) {
            if (window.is_local) {
                choice_.held.push_back({window});
            } else if (!window.track.written && fits(window) && gains(window)) {
                choice_.held.push_back({window, true});
            } else if (!window.track.written || !results_.contains(window.track.array)) {
                choice_.direct.push_back(&window);
            }
        }
        for (HeldWindow& held : choice_.held) {
            choice_.period = std::lcm(choice_.period, held.window.track.drift.period);
            if (real(choice_.period) > most_elements) return std::nullopt;
            held.layout = choose_layout(kernel_, held.window, threads_, team_.size, run_);
        }
        find_phases(kernel_, team_.body, choice_.held);
        return std::move(choice_);
    }

private:
    static bool is_small(const Window& window) {
        return real(window.rows) * real(window.track.row_size) <= most_elements && window.stride() <= most_elements;
    }

    /// The window is small, and its cells touch a fair part of it.
    bool fits(const Window& window) const {
        const double overlap =
            real(window.rows) * real(window.track.row_size) / warp_threads / real(window.track.drift.period);
        return is_small(window) && std::max(window.stride(), overlap) <= sparsest * window.times() * team_.size;
    }

    bool gains(const Window& window) const {
        const int bytes = byte_size(kernel_[window.track.array].type);
        const auto scatters = [&](const Touch& touch) {
            PerThread elements = threads_.of(touch.offset);
            elements.resize(warp_threads);
            return scatter_of(elements, bytes) > coalesced;
        };
        const bool is_reused = !window.track.written && window.times() >= least_reuse * window.stride();
        return run_ > 1 || (team_.size > 1 ? window.stride() > 1 : is_reused) ||
               std::ranges::any_of(window.touches, scatters);
    }

    /// The one window in which all stores to the array lie, if each cell has rows of its own in it.
    const Window* own_window(VarId array) const {
        const auto is_store = [&](const Window& window) { return window.track.array == array && window.track.written; };
        const auto is_stray = [&](const Counted& other) { return other.access.array == array && other.access.written; };
        if (std::ranges::count_if(found_.windows, is_store) != 1 || std::ranges::any_of(found_.others, is_stray))
            return nullptr;
        const Window& window = *std::ranges::find_if(found_.windows, is_store);
        return window.is_private() && is_small(window) ? &window : nullptr;
    }

    /// Whether each cell reads only the rows of the array that it may store.
    bool reads_own_rows(const Window& own) const {
        const auto is_stray = [&](const Counted& other) { return other.access.array == own.track.array; };
        return std::ranges::none_of(found_.others, is_stray) &&
               std::ranges::all_of(found_.windows, [&](const Window& window) {
                   Track track = window.track;
                   track.written = true;
                   return track.array != own.track.array ||
                          (track == own.track && window.first_row >= own.first_row &&
                           window.first_row + window.rows <= own.first_row + track.drift.step);
               });
    }

    /// Says whether the stage can do without the window, if it does not hold it.
    bool choose_result(const Write& write) {
        if (write.kind == Write::Kind::Reduce) return true;
        const auto is_load = [&](const Access& access) { return !access.written; };
        const std::vector<Access> accesses = accesses_to(kernel_, cell_, write.var);
        const bool in_place = write.in_place && !write.covers && std::ranges::any_of(accesses, is_load);
        if (write.kind == Write::Kind::Accumulate) return !in_place;
        const bool must = in_place || write.sets_blocks || team_.size > 1 || run_ > 1;
        const Window* own = own_window(write.var);
        if (own == nullptr || (!must && !(fits(*own) && gains(*own)))) return !must;

        HeldWindow held{*own, false, true};
        held.window.rows = own->track.drift.step;
        held.loaded = !write.covers && elements_set(kernel_, cell_, write.var, false) != held.window.size(1);
        // Blocks at other places on the earlier ranges may store among the same elements.
        if (line_.axis > 0 && (held.loaded || write.kind == Write::Kind::Scatter)) return !must;
        if (in_place && !reads_own_rows(*own)) return false;
        choice_.in_place = choice_.in_place || in_place || held.loaded;
        choice_.held.push_back(std::move(held));
        results_.insert(write.var);
        return true;
    }

    const Kernel& kernel_;
    const prepare::Stage& stage_;
    const CellLine& line_;
    const Block& cell_;
    const Teamwork& team_;
    const Windows& found_;
    int run_;
    ThreadValues threads_;
    WindowChoice choice_;
    VarSet results_;
};

}  // namespace

std::optional<std::pair<CellLine, Block>> line_of(prepare::Program& program, const prepare::Stage& stage) {
    Kernel& kernel = program.call.kernel;
    Builder build(kernel);
    if (std::ranges::any_of(stage.ranges, [](const Range& range) { return range.step != 1; })) return std::nullopt;
    CellLine line{stage.ranges.size() - 1};
    for (std::int64_t turns = 1; line.axis > 0; --line.axis) {
        const std::int64_t count = prepare::constant_count(kernel, stage.ranges[line.axis]).value_or(most_folded + 1);
        if (count > most_folded || (turns *= count) > most_folded) break;
    }
    line.range = stage.ranges[line.axis];
    line.place = kernel.add(Var{"place", Type::I64, {}, Role::Index});
    program.intervals.define(Range{line.place, build.index(0), build.index(std::int64_t{1} << 31)});
    Block cell =
        nest({stage.ranges.begin() + static_cast<std::ptrdiff_t>(line.axis) + 1, stage.ranges.end()}, stage.body);
    line.varying = locals_of(cell);
    line.varying.merge(writes_of(cell));
    line.varying.insert({line.range.var, line.place});
    return std::pair(std::move(line), std::move(cell));
}

ThreadValues threads_of(const Kernel& kernel, const CellLine& line, const Teamwork& team, int run) {
    ThreadValues threads(kernel, warp_threads % team.size == 0 ? warp_threads : unlike_threads);
    threads.set(line.place, threads.ramp(0, run, team.size));
    threads.set(line.range.var, threads.ramp(0, run, team.size));
    PerThread members = threads.ramp(0, 1);
    for (std::int64_t& member : members) member %= team.size;
    if (team.member) threads.set(team.member, std::move(members));
    for (const auto& [counter, value] : team.counters) threads.set(counter, threads.of(value));
    return threads;
}

std::optional<WindowChoice> choose_windows(prepare::Program& program, const prepare::Stage& stage, const CellLine& line,
                                           const Block& cell, const Teamwork& team, const Windows& found, int run) {
    return Chooser(program, stage, line, cell, team, found, run).choose();
}

std::int64_t place_windows(const Kernel& kernel, std::vector<HeldWindow>& windows, std::int64_t cells) {
    constexpr std::int64_t alignment = 16;
    std::vector<std::pair<std::int64_t, HeldWindow*>> sized;
    for (HeldWindow& held : windows) {
        const int bytes = byte_size(held_type(kernel[held.window.track.array].type));
        sized.emplace_back(round_up(held.layout.fit(held.window.size(cells), bytes) * bytes, alignment), &held);
    }
    std::ranges::stable_sort(sized, std::greater(), [](const auto& entry) { return entry.first; });
    std::int64_t total = 0;
    for (auto next = sized.begin(); next != sized.end(); ++next) {
        HeldWindow& held = *next->second;
        std::vector<std::pair<std::int64_t, std::int64_t>> taken;
        for (auto placed = sized.begin(); placed != next; ++placed) {
            const HeldWindow& other = *placed->second;
            if (other.first_phase <= held.last_phase && held.first_phase <= other.last_phase)
                taken.emplace_back(other.byte_offset, other.byte_offset + placed->first);
        }
        std::ranges::sort(taken);
        held.byte_offset = 0;
        for (const auto& [begin, end] : taken) {
            if (held.byte_offset + next->first > begin) held.byte_offset = std::max(held.byte_offset, end);
        }
        total = std::max(total, held.byte_offset + next->first);
    }
    return total;
}

}  // namespace tegula::plan
