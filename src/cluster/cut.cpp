#include "cluster/cut.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <map>

#include "cluster/grids.h"
#include "driver/machine.h"
#include "plan/search.h"
#include "prepare/program.h"

namespace tegula::cluster {
namespace {

using ranks::Choice;

/// Where the search starts: about the depth of a time tile.
constexpr std::int64_t first_halo = 16;
/// A grid that leaves a rank more cells must be this much better, since the model does not see the cost of files.
constexpr double least_grid_gain = 0.03;
/// A deeper halo or an overlap must be this much better. Each takes more memory or more code.
constexpr double least_gain = 0.005;
/// The model's halos may add this share to a rank's arrays, and these bytes.
constexpr double most_growth = 0.5;
constexpr double spare_bytes = 16 << 20;

plan::Schedule without_cut(plan::Schedule pins) {
    pins.ranks.clear();
    pins.halo.reset();
    pins.overlap.reset();
    return pins;
}

std::string axis_names(const std::vector<ranks::Axis>& axes) {
    std::vector<std::string> names;
    names.reserve(axes.size());
    for (const ranks::Axis& axis : axes) names.push_back(axis.name);
    return fmt::format("{}", fmt::join(names, ", "));
}

class Chooser {
public:
    Chooser(const ranks::Split& split, std::int64_t count, const device::Device& device, const network::Link& link,
            const plan::Schedule& pins)
        : split_(split), count_(count), device_(device), link_(link), pins_(pins), local_pins_(without_cut(pins)) {}

    Cut choose() {
        const std::optional<Grid> pinned = pinned_grid();
        const std::vector<Grid> grids = pinned ? std::vector<Grid>{*pinned} : promising_grids(split_.axes(), count_);
        const bool overlaps = pins_.overlap.value_or(false);
        const Estimate* best = &best_depth({grids.front(), starting_halo(), overlaps});
        for (auto grid = grids.begin() + 1; grid != grids.end(); ++grid) {
            if (!might_beat({*grid, best->choice.halo, overlaps}, *best)) continue;
            const Estimate& other = estimate({*grid, best->choice.halo, overlaps});
            if (is_better(other, *best, least_grid_gain)) best = &best_depth(other.choice);
        }
        if (!pins_.overlap && best->cost.idle_seconds > least_gain * best->cost.seconds() &&
            might_beat({best->choice.grid, best->choice.halo, true}, *best)) {
            const Estimate& other = best_depth({best->choice.grid, best->choice.halo, true});
            if (is_better(other, *best)) best = &other;
        }
        if (overlaps && best->cost.messages == 0) drop({.overlap = true}, "no halo is exchanged");

        cut_.estimates = {*best};
        for (const Estimate& other : estimates_) {
            if (&other != best) cut_.estimates.push_back(other);
        }
        std::stable_sort(cut_.estimates.begin() + 1, cut_.estimates.end(),
                         [](const Estimate& a, const Estimate& b) { return a.cost.seconds() < b.cost.seconds(); });
        return std::move(cut_);
    }

private:
    static bool is_better(const Estimate& a, const Estimate& b, double gain = least_gain) {
        return a.cost.seconds() < (1 - gain) * b.cost.seconds();
    }

    /// Planning a rank's calls takes most of the search's time. This does without: it supposes that they take half as
    /// long as the best's, and hide all that they could.
    bool might_beat(const Choice& choice, const Estimate& best) const {
        const Cost rest = cost_of(split_.workload(choice), device_, link_, [](const auto&) { return 0.0; });
        const double compute = best.cost.compute_seconds / 2;
        const double waiting = choice.overlaps ? std::max(compute, rest.idle_seconds) : compute + rest.idle_seconds;
        return rest.seconds() - rest.idle_seconds + waiting < best.cost.seconds();
    }

    void drop(const plan::Schedule& pin, std::string reason) {
        cut_.dropped_pins.push_back({plan::to_string(pin), "the cut between ranks", std::move(reason)});
    }

    /// Its numbers are for the outermost axes, and any others stay whole.
    std::optional<Grid> pinned_grid() {
        if (pins_.ranks.empty()) return std::nullopt;
        const std::vector<ranks::Axis>& axes = split_.axes();
        Grid grid = pins_.ranks;
        double product = 1;
        for (const std::int64_t parts : grid) product *= static_cast<double>(parts);
        while (grid.size() > axes.size() && grid.back() == 1) grid.pop_back();
        if (product != static_cast<double>(count_)) {
            drop({.ranks = pins_.ranks},
                 fmt::format("it takes {:.0f} rank{}, and there are {}", product, product == 1 ? "" : "s", count_));
        } else if (grid.size() > axes.size()) {
            drop({.ranks = pins_.ranks}, fmt::format("only {} can be cut", axis_names(axes)));
        } else {
            grid.resize(axes.size(), 1);
            return grid;
        }
        return std::nullopt;
    }

    std::int64_t starting_halo() {
        const std::int64_t deepest = split_.deepest_halo();
        if (pins_.halo && *pins_.halo > deepest) {
            drop({.halo = pins_.halo},
                 deepest == 1
                     ? "no loop can take more than one step between exchanges"
                     : fmt::format("no loop takes more than {0} steps between exchanges, so it is {0}", deepest));
        }
        return std::min<std::int64_t>(pins_.halo.value_or(first_halo), deepest);
    }

    /// Time falls with depth, and then rises with the cells that are computed twice. So this doubles or halves the
    /// depth for as long as that helps.
    const Estimate& best_depth(Choice choice) {
        if (pins_.halo) return estimate(choice);
        const auto at = [&](std::int64_t halo) -> const Estimate& {
            return estimate({choice.grid, halo, choice.overlaps});
        };
        const double most_bytes =
            spare_bytes + (1 + most_growth) * static_cast<double>(split_.workload({choice.grid, 1}).bytes);
        const auto fits = [&](const Estimate& one) { return static_cast<double>(one.bytes) <= most_bytes; };
        const std::int64_t deepest = std::min<std::int64_t>(split_.deepest_halo(), INT32_MAX);

        const Estimate* best = &at(choice.halo);
        while (best->choice.halo < deepest && fits(*best)) {
            const Estimate& deeper = at(std::min(2 * best->choice.halo, deepest));
            if (!fits(deeper) || !is_better(deeper, *best)) break;
            best = &deeper;
        }
        if (best->choice.halo > choice.halo) return *best;
        while (best->choice.halo > 1) {
            const Estimate& shallower = at((best->choice.halo + 1) / 2);
            if (fits(*best) && is_better(*best, shallower)) break;
            best = &shallower;
        }
        return *best;
    }

    const Estimate& estimate(const Choice& choice) {
        for (const Estimate& known : estimates_) {
            if (known.choice.grid == choice.grid && known.choice.halo == choice.halo &&
                known.choice.overlaps == choice.overlaps)
                return known;
        }
        const ranks::Workload workload = split_.workload(choice);
        const auto seconds = [this](const std::shared_ptr<const ir::Call>& call) { return seconds_of(call); };
        Estimate made{choice, cost_of(workload, device_, link_, seconds), workload.bytes};
        double longest = 0;
        for (const ranks::Phase& phase : workload.phases) {
            if (!phase.call || phase.runs <= 0 || phase.runs * seconds_of(phase.call) < longest) continue;
            longest = phase.runs * seconds_of(phase.call);
            made.main_call = phase.call;
        }
        return estimates_.emplace_back(std::move(made));
    }

    /// Only the best plan is looked for, and not the rivals that `explain` lists.
    double seconds_of(const std::shared_ptr<const ir::Call>& call) {
        const auto [known, is_new] = seconds_.try_emplace(call);
        if (is_new) {
            const std::unique_ptr<prepare::Program> program = prepare::prepare(*call);
            known->second = plan::Search(*program, device_, {}).cover(local_pins_, 1).seconds;
        }
        return known->second;
    }

    const ranks::Split& split_;
    std::int64_t count_;
    const device::Device& device_;
    const network::Link& link_;
    const plan::Schedule& pins_;
    plan::Schedule local_pins_;
    std::deque<Estimate> estimates_;
    std::map<std::shared_ptr<const ir::Call>, double> seconds_;
    Cut cut_;
};

}  // namespace

Cut choose_cut(const ranks::Split& split, std::int64_t count, const device::Device& device, const network::Link& link,
               const plan::Schedule& pins) {
    return Chooser(split, count, device, link, pins).choose();
}

std::string schedule_of(const Choice& choice) {
    return plan::to_string({.ranks = choice.grid, .halo = static_cast<int>(choice.halo), .overlap = choice.overlaps});
}

driver::Options within_rank(driver::Options options) {
    options.schedule = without_cut(options.schedule);
    return options;
}

device::Device device_of_rank(const driver::Options& options) {
    if (options.device.empty()) return driver::Machine::open(options)->device();
    device::Device device = device::find(options.device);
    if (auto* cpu = std::get_if<device::Cpu>(&device.hardware); cpu != nullptr && options.threads > 0)
        cpu->cores = options.threads;
    return device;
}

double Forecast::efficiency() const {
    const double seconds = cut.chosen().cost.seconds();
    return seconds > 0 ? one_rank_seconds / (seconds * static_cast<double>(count)) : 1;
}

plan::Report report_of(const Cut& cut, const driver::Options& options) {
    const Estimate& chosen = cut.chosen();
    plan::Report report;
    if (chosen.main_call && options.target != driver::Target::Interp)
        report = driver::explain(*chosen.main_call, within_rank(options));
    // The rank's other calls have plans of their own, so only the user's pins hold for all.
    const std::string pinned = plan::to_string(without_cut(options.schedule));
    const auto text_of = [&](const Estimate& one) {
        return schedule_of(one.choice) + (pinned.empty() ? "" : " " + pinned);
    };
    report.schedule = text_of(chosen);
    report.predicted_seconds = chosen.cost.seconds();
    report.plain_seconds = 0;
    report.unfused = report.fused = {};
    report.candidates.clear();
    for (const Estimate& estimate : cut.estimates)
        report.candidates.push_back({text_of(estimate), estimate.cost.seconds()});
    report.dropped_pins.insert(report.dropped_pins.begin(), cut.dropped_pins.begin(), cut.dropped_pins.end());
    return report;
}

Forecast forecast(const ir::Call& call, std::int64_t count, const network::Link& link, const driver::Options& options) {
    driver::Options by_itself = count == 1 ? options : within_rank(options);
    by_itself.sharing = {};
    const plan::Report alone = driver::explain(call, by_itself);
    if (count == 1) {
        Estimate whole{.choice = {{1}}, .cost = {.compute_seconds = alone.predicted_seconds}};
        for (const auto& [name, array] : call.arguments) whole.bytes += array.shape.empty() ? 0 : array.bytes();
        return {count, {}, link, {{whole}}, alone.predicted_seconds, alone};
    }
    const auto start = std::chrono::steady_clock::now();
    const ranks::Split split(call);
    const device::Device device = device_of_rank(options);
    Forecast made{count, split.axes(), link, choose_cut(split, count, device, link, options.schedule)};
    const std::chrono::duration<double> choosing = std::chrono::steady_clock::now() - start;

    made.one_rank_seconds = alone.predicted_seconds;
    made.report = report_of(made.cut, options);
    made.report.device = alone.device;
    made.report.calibration = alone.calibration;
    made.report.plan_seconds += choosing.count();
    return made;
}

}  // namespace tegula::cluster
