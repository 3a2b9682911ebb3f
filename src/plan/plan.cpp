#include "plan/plan.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "plan/arrange.h"
#include "plan/staging.h"

namespace tegula::plan {
namespace {

constexpr std::size_t listed_candidates = 24;

const Cover::Kernel* costliest(const Cover& cover) {
    const auto found = std::ranges::max_element(cover.kernels, {}, [](const Cover::Kernel& kernel) {
        return std::pair(!kernel.plan.tile.empty(), kernel.runs * kernel.plan.cost.seconds);
    });
    return found == cover.kernels.end() ? nullptr : &*found;
}

/// The pins under which the costliest kernel would get this plan.
Schedule schedule_of(const KernelPlan& plan, Schedule pins, bool on_gpu) {
    pins.tiling = plan.tiling;
    pins.depth = plan.tiling != Tiling::None ? std::optional(plan.depth) : std::nullopt;
    pins.tile = plan.tile;
    pins.coarsen = plan.register_tile || plan.staging ? std::optional(plan.coarsen) : std::nullopt;
    if (plan.staging) pins.team = plan.staging->team->size;
    pins.block = on_gpu && !plan.tile.empty() ? Extents{plan.block_x, plan.block_y} : Extents{};
    pins.memory = on_gpu && !plan.tile.empty() ? std::optional(plan.memory) : std::nullopt;
    return pins;
}

Schedule schedule_of(const Cover& cover, const Schedule& pins, bool on_gpu) {
    const Cover::Kernel* kernel = costliest(cover);
    return schedule_of(kernel != nullptr ? kernel->plan : KernelPlan{}, pins, on_gpu);
}

void describe_staging(const ir::Kernel& kernel, const KernelPlan& plan, GpuReport& report) {
    report.team = plan.staging->team->size;
    report.copiers = plan.block_x * plan.block_y - plan.staging->teams * report.team;
    for (const HeldWindow& held : plan.staging->windows) {
        const std::string& name = kernel[held.window.track.array].name;
        if (std::ranges::count(report.staged, name) == 0) report.staged.push_back(name);
    }
}

KernelReport describe(const ir::Kernel& code, const Cover::Kernel& kernel, bool on_gpu) {
    const KernelPlan& plan = kernel.plan;
    const Cost& cost = plan.cost;
    KernelReport report{kernel.stages, std::string(name_of(plan.tiling)), plan.depth, plan.tile};
    report.launches = std::llround(std::min(9e18, kernel.runs * cost.launches));
    report.predicted_seconds = kernel.runs * cost.seconds;
    report.bound = cost.latency_seconds >= std::max(cost.memory_seconds, cost.compute_seconds) ? "latency"
                   : cost.memory_seconds > cost.compute_seconds                                ? "memory"
                                                                                               : "compute";
    report.global_bytes = kernel.runs * cost.global_bytes;
    report.redundancy = std::max(1.0, cost.redundancy);
    if (plan.pipeline) {
        for (const Pipeline::Node& node : plan.pipeline->nodes) {
            if (node.inlined) report.inlined.push_back(node.link->stage.name);
        }
    }
    if (on_gpu) {
        report.gpu = {{plan.block_x, plan.block_y},
                      plan.coarsen,
                      std::string(name_of(plan.memory)),
                      plan.layout.bytes,
                      plan.registers};
        if (plan.staging) describe_staging(code, plan, *report.gpu);
    } else {
        for (const VectorShape& shape : plan.nests.empty() ? plan.vectors : plan.nests)
            report.lanes = std::max(report.lanes, shape.lanes);
        report.vectors = report.lanes == 1 ? "none" : plan.nests.empty() ? "across" : "within";
    }
    return report;
}

/// The plans with the least and the most fusion under the other pins, once they have been searched for.
using Extremes = std::map<Fuse, Extreme>;

/// The chosen plan, the next best ways to run its costliest kernel, and the plans with least and most fusion.
std::vector<Candidate> candidates_of(Search& search, const Cover& chosen, const Schedule& pins, bool on_gpu, bool loops,
                                     Extremes& extremes) {
    std::vector<Candidate> candidates;
    const auto add = [&](const Schedule& schedule, double seconds) {
        const std::string text = to_string(schedule);
        if (std::ranges::count(candidates, text, &Candidate::schedule) == 0) candidates.push_back({text, seconds});
    };
    const auto add_rivals = [&](const Cover& cover, const Schedule& under) {
        add(schedule_of(cover, under, on_gpu), cover.seconds);
        const Cover::Kernel* kernel = costliest(cover);
        if (kernel == nullptr) return;
        for (const KernelPlan& rival : kernel->rivals) {
            const double extra = kernel->runs * (rival.cost.seconds - kernel->plan.cost.seconds);
            add(schedule_of(rival, under, on_gpu), cover.seconds + extra);
        }
    };
    add_rivals(chosen, pins);

    std::vector<Schedule> others;
    if (loops && !pins.tiling && !pins.depth) {
        for (const Tiling tiling : {Tiling::None, Tiling::Ghost, Tiling::Hex})
            others.emplace_back(pins).tiling = tiling;
    }
    if (!pins.fuse) others.emplace_back(pins).fuse = Fuse::None;
    if (!pins.fuse && chosen.kernels.size() > 1) others.emplace_back(pins).fuse = Fuse::All;
    for (const Schedule& other : others) {
        const bool few = candidates.size() < listed_candidates;
        const Cover cover = search.cover(other, few ? listed_candidates : 1);
        if (other.fuse != pins.fuse) extremes[other.fuse.value()] = {std::ssize(cover.kernels), cover.seconds};
        // A form that wins only at this step count is passed over, since it would need code of its own.
        const bool is_honoured =
            other.tiling != Tiling::Hex || std::ranges::any_of(cover.kernels, [](const Cover::Kernel& kernel) {
                return kernel.plan.tiling == Tiling::Hex;
            });
        if (is_honoured && cover.seconds > chosen.seconds) add_rivals(cover, other);
    }
    std::ranges::stable_sort(candidates, {}, &Candidate::predicted_seconds);
    return candidates;
}

Extreme extreme_of(Search& search, const Cover& chosen, Schedule pins, Fuse fuse, const Extremes& known) {
    if (known.contains(fuse)) return known.at(fuse);
    const bool is_chosen = pins.fuse == fuse || (fuse == Fuse::All && chosen.kernels.size() < 2);
    pins.fuse = fuse;
    const Cover& cover = is_chosen ? chosen : search.cover(pins, 1);
    return {std::ssize(cover.kernels), cover.seconds};
}

void compare_with_rivals(Search& search, const Cover& chosen, const Schedule& pins, bool on_gpu, bool loops,
                         Report& report) {
    Extremes extremes;
    report.candidates = candidates_of(search, chosen, pins, on_gpu, loops, extremes);
    report.unfused = extreme_of(search, chosen, pins, Fuse::None, extremes);
    report.fused = extreme_of(search, chosen, pins, Fuse::All, extremes);
    // With nothing fused, no loop is tiled unless a pin asks for it.
    report.plain_seconds = pins_of(pins).empty()
                               ? report.unfused.predicted_seconds
                               : search.cover({.fuse = Fuse::None, .tiling = Tiling::None}, 1).seconds;
}

}  // namespace

Plan make_plan(prepare::Program& program, const device::Device& device, const Schedule& all_pins,
               const std::vector<KernelPlan>& spilled, bool with_rivals) {
    Schedule pins = all_pins;
    const Schedule between_ranks{.ranks = std::exchange(pins.ranks, {}),
                                 .halo = std::exchange(pins.halo, {}),
                                 .overlap = std::exchange(pins.overlap, {})};
    const bool on_gpu = device.gpu() != nullptr;
    Search search(program, device, spilled);
    Cover chosen = search.cover(pins, with_rivals ? listed_candidates : 1);

    Plan plan{device};
    Report& report = plan.report;
    report.device = device.name;
    report.predicted_seconds = chosen.seconds;
    report.schedule = to_string(schedule_of(chosen, pins, on_gpu));
    report.dropped_pins = chosen.dropped;
    for (const std::string& pin : pins_of(between_ranks))
        report.dropped_pins.push_back({pin, "the call", "it runs in one process"});
    if (with_rivals) compare_with_rivals(search, chosen, pins, on_gpu, has_loop(program.steps), report);
    for (const Cover::Kernel& kernel : chosen.kernels)
        report.kernels.push_back(describe(program.call.kernel, kernel, on_gpu));
    arrange(program, std::move(chosen), plan);
    return plan;
}

}  // namespace tegula::plan
