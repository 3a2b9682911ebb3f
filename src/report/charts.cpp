#include "report/charts.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "plan/search.h"
#include "report/words.h"

namespace tegula::report {
namespace {

/// A chart with two logarithmic axes.
class Chart {
public:
    struct Axis {
        double least = 1;
        double most = 10;
        std::string title;
        std::function<std::string(double)> words;
        bool doubles = false;  ///< Its ticks are powers of two.
    };

    Chart(Axis x, Axis y) : drawing(440, 280, y.title + " against " + x.title), x_(std::move(x)), y_(std::move(y)) {
        for (const double tick : ticks(x_)) {
            drawing.line("rule", {at(tick, y_.least), at(tick, y_.most)});
            drawing.text("label.middle", {at(tick, y_.least).x, bottom + 13}, x_.words(tick));
        }
        for (const double tick : ticks(y_)) {
            drawing.line("rule", {at(x_.least, tick), at(x_.most, tick)});
            drawing.text("label.end", {left - 6, at(x_.least, tick).y}, y_.words(tick));
        }
        drawing.line("axis", {{left, top}, {left, bottom}, {right, bottom}});
        drawing.text("label.middle", {(left + right) / 2, bottom + 32}, x_.title);
        drawing.text("label", {4, 9}, y_.title);
    }

    Point at(double x, double y) const {
        return {left + (right - left) * share(x_, x), bottom - (bottom - top) * share(y_, y)};
    }

    Drawing drawing;

private:
    static constexpr double left = 58;
    static constexpr double right = 428;
    static constexpr double top = 26;
    static constexpr double bottom = 238;

    static double share(const Axis& axis, double value) {
        return std::clamp(std::log(value / axis.least) / std::log(axis.most / axis.least), 0.0, 1.0);
    }

    static std::vector<double> ticks(const Axis& axis) {
        const double base = axis.doubles ? 2 : 10;
        const double span = std::log(axis.most / axis.least) / std::log(base);
        const std::vector<double> multiples = axis.doubles || span > 2.7 ? std::vector{1.0}
                                              : span > 1                 ? std::vector{1.0, 2.0, 5.0}
                                                                         : std::vector{1.0, 1.5, 2.0, 3.0, 5.0, 7.0};
        std::vector<double> found;
        for (int power = static_cast<int>(std::floor(std::log(axis.least) / std::log(base)));
             std::pow(base, power) <= axis.most; power += static_cast<int>(span / 10) + 1) {
            for (const double multiple : multiples) {
                const double tick = multiple * std::pow(base, power);
                if (tick >= axis.least && tick <= axis.most) found.push_back(tick);
            }
        }
        return found;
    }

    Axis x_;
    Axis y_;
};

/// Such as "250 G".
std::string with_prefix(double value) {
    constexpr std::array prefixes = {"", " k", " M", " G", " T", " P"};
    std::size_t prefix = 0;
    for (; value >= 999.5 && prefix + 1 < prefixes.size(); ++prefix) value /= 1000;
    return fmt::format("{:.3g}{}", value, prefixes[prefix]);
}

bool holds(const prepare::Step& outer, const prepare::Step* step) {
    return &outer == step || std::ranges::any_of(bodies_of(outer), [&](const prepare::Steps* body) {
        return std::ranges::any_of(*body, [&](const prepare::Step& inner) { return holds(inner, step); });
    });
}

/// Whether some loop has several steps.
bool repeats(prepare::Program& program, const prepare::Steps& steps) {
    return std::ranges::any_of(steps, [&](const prepare::Step& step) {
        const auto* loop = std::get_if<prepare::Loop>(&step.node);
        return (loop != nullptr && program.intervals.most_iterations(loop->range) > 1) ||
               std::ranges::any_of(bodies_of(step),
                                   [&](const prepare::Steps* body) { return repeats(program, *body); });
    });
}

/// The time of a loop at each depth, with the best tile for that.
using Curve = std::map<int, double>;

Curve curve_of(const plan::Cover& cover, plan::Tiling tiling, const prepare::Step* loop) {
    Curve curve;
    for (const plan::Cover::Kernel& kernel : cover.kernels) {
        for (const plan::KernelPlan& rival : kernel.rivals) {
            if (kernel.plan.first != loop || rival.tiling != tiling || kernel.runs * rival.cost.seconds <= 0) continue;
            double& least = curve.try_emplace(rival.depth, HUGE_VAL).first->second;
            least = std::min(least, kernel.runs * rival.cost.seconds);
        }
    }
    return curve;
}

const prepare::Step* costliest_tiled_loop(std::span<const ShownKernel> kernels,
                                          const std::array<plan::Cover, 2>& covers) {
    // The plan's own loops come before any that only another plan would tile.
    std::pair<bool, double> most{false, 0};
    const prepare::Step* loop = nullptr;
    const auto consider = [&](const plan::KernelPlan& plan, std::pair<bool, double> weight) {
        if (plan.tiling == plan::Tiling::None || weight <= most || weight.second <= 0) return;
        most = weight;
        loop = plan.covered.front();
    };
    for (const ShownKernel& kernel : kernels) consider(*kernel.plan, {true, kernel.report->predicted_seconds});
    for (const plan::Cover& cover : covers) {
        for (const plan::Cover::Kernel& kernel : cover.kernels)
            consider(kernel.plan, {false, kernel.runs * kernel.plan.cost.seconds});
    }
    return loop;
}

struct Roof {
    std::string name;
    double rate = 0;
};

/// In operations per second, for the types in use.
std::vector<Roof> compute_roofs(const device::Device& device, const std::vector<const ShownKernel*>& kernels) {
    std::set<int> widths;
    for (const ShownKernel* kernel : kernels)
        widths.insert(kernel->uses_f64 ? 8 : device.cpu() != nullptr ? std::min(kernel->widest, 4) : 4);
    std::vector<Roof> roofs;
    for (const int bytes : widths) {
        Roof& roof = roofs.emplace_back(Roof{fmt::format("{} bits", 8 * bytes)});
        if (const device::Cpu* cpu = device.cpu()) {
            roof.rate = cpu->cores * cpu->clock_hz * cpu->vector_ops_per_cycle * cpu->vector_bytes / bytes;
        } else {
            const device::Gpu& gpu = *device.gpu();
            roof.rate =
                gpu.multiprocessors * gpu.clock_hz * (bytes == 8 ? gpu.f64_ops_per_cycle : gpu.f32_ops_per_cycle);
        }
    }
    return roofs;
}

/// In bytes per second: main memory's, and the last cache's.
std::array<Roof, 2> memory_roofs(const device::Device& device) {
    if (const device::Gpu* gpu = device.gpu()) return {{{"memory", gpu->memory_bandwidth}, {"L2", gpu->l2_bandwidth}}};
    const device::Cpu& cpu = *device.cpu();
    return {{{"memory", std::min(cpu.memory_bandwidth, cpu.cores * cpu.core_memory_bandwidth)},
             {fmt::format("L{}", cpu.caches.size()), cpu.cores * cpu.caches.back().bandwidth}}};
}

}  // namespace

Html depth_chart(prepare::Program& program, const plan::Plan& plan, std::span<const ShownKernel> kernels) {
    const std::string heading = "Predicted time against depth";
    if (!repeats(program, program.steps)) return {};
    plan::Search search(program, plan.device, {});
    // With two rivals or more, a cover keeps the best of each depth.
    const std::array covers{search.cover({.tiling = plan::Tiling::Ghost}, 2),
                            search.cover({.tiling = plan::Tiling::Hex}, 2)};
    const prepare::Step* loop = costliest_tiled_loop(kernels, covers);
    if (loop == nullptr) {
        Html reasons;
        for (const plan::DroppedPin& pin : covers[0].dropped)
            reasons += element("p", fmt::format("No tile can take {}: {}.", pin.where, pin.reason));
        return figure(heading, element("p", "Every loop goes one step at a time.") + reasons, "");
    }

    double untiled = 0;
    for (const plan::Cover::Kernel& kernel : search.cover({.tiling = plan::Tiling::None}, 1).kernels)
        untiled += holds(*loop, kernel.plan.covered.front()) ? kernel.runs * kernel.plan.cost.seconds : 0;
    double chosen = 0;
    int depth = 1;
    for (const ShownKernel& kernel : kernels) {
        if (!holds(*loop, kernel.plan->covered.front())) continue;
        chosen += kernel.report->predicted_seconds;
        if (kernel.plan->covered.front() == loop) depth = kernel.plan->depth;
    }
    const std::array curves{curve_of(covers[0], plan::Tiling::Ghost, loop),
                            curve_of(covers[1], plan::Tiling::Hex, loop)};
    if (untiled <= 0 || chosen <= 0) return {};

    double least = std::min(chosen, untiled);
    double most = std::max(chosen, untiled);
    double deepest = std::max(depth, 4);
    for (const Curve& curve : curves) {
        for (const auto& [steps, seconds] : curve) {
            least = std::min(least, seconds);
            most = std::max(most, seconds);
            deepest = std::max<double>(deepest, steps);
        }
    }
    Chart chart({0.85, deepest * 1.2, "depth: steps in a pass",
                 [](double steps) { return fmt::format("{:.0f}", steps); }, true},
                {least / std::max(1.3, std::pow(most / least, 0.2)), most * 1.25, "time", format_seconds});
    chart.drawing.line("curve.untiled", {chart.at(0.85, untiled), chart.at(deepest * 1.2, untiled)});
    std::vector<Swatch> swatches;
    for (std::size_t i = 0; i < curves.size(); ++i) {
        const std::string colour = i == 0 ? "ghost" : "hex";
        const std::string name = i == 0 ? "ghost zones" : "hexagons";
        std::vector<Point> points;
        for (const auto& [steps, seconds] : curves[i]) points.push_back(chart.at(steps, seconds));
        if (points.empty()) continue;
        swatches.push_back({colour, name});
        chart.drawing.line("curve." + colour, points);
        for (const auto& [steps, seconds] : curves[i]) {
            chart.drawing.dot(colour, chart.at(steps, seconds), 3,
                              fmt::format("{}, depth {}: {}", name, steps, format_seconds(seconds)));
        }
    }
    swatches.push_back({"read", "one step at a time"});
    const Point mark = chart.at(depth, chosen);
    chart.drawing.dot("choice", mark, 7, fmt::format("chosen: depth {}, {}", depth, format_seconds(chosen)));
    chart.drawing.text("label.middle.strong", {std::clamp(mark.x, 84.0, 412.0), mark.y + 18}, "chosen");
    const ir::VarId counter = std::get<prepare::Loop>(loop->node).range.var;
    return figure(heading, chart.drawing.finish() + legend(swatches),
                  fmt::format("The loop over '{}', with the best tile at each depth, whatever is pinned.{}",
                              program.call.kernel[counter].name,
                              least < 0.99 * chosen ? " A faster point is passed over if a pin rules it out, or if it "
                                                      "wins only at this step count and would need code of its own."
                                                    : ""));
}

Html roofline(const device::Device& device, const std::vector<const ShownKernel*>& kernels) {
    std::vector<const ShownKernel*> shown = kernels;
    std::erase_if(shown, [](const ShownKernel* kernel) {
        return !(kernel->operations > 0 && kernel->report->global_bytes > 0 && kernel->report->predicted_seconds > 0);
    });
    if (shown.empty()) return figure("Roofline", element("p", "No kernel does arithmetic on arrays."), "");
    const auto intensity = [](const ShownKernel* kernel) { return kernel->operations / kernel->report->global_bytes; };
    const auto rate = [](const ShownKernel* kernel) { return kernel->operations / kernel->report->predicted_seconds; };
    const std::vector<Roof> peaks = compute_roofs(device, shown);
    const std::array<Roof, 2> slopes = memory_roofs(device);
    const double peak = std::ranges::max(peaks, {}, &Roof::rate).rate;
    const double ridge = peak / slopes[0].rate;
    const double left = std::min(ridge / 20, intensity(std::ranges::min(shown, {}, intensity)) / 2);
    const double right = std::max(ridge * 10, intensity(std::ranges::max(shown, {}, intensity)) * 2);
    const double lowest =
        std::min(left * std::min(slopes[0].rate, slopes[1].rate), rate(std::ranges::min(shown, {}, rate)) / 2);
    const double highest = 2.5 * std::max(peak, rate(std::ranges::max(shown, {}, rate)));

    Chart chart({left, right, "operations per byte", with_prefix},
                {lowest, highest, "operations per second", with_prefix});
    std::vector<Swatch> swatches;
    for (std::size_t i = 0; i < slopes.size(); ++i) {
        const double bandwidth = slopes[i].rate;
        chart.drawing.line(i == 0 ? "curve.roof" : "curve.untiled",
                           {chart.at(left, left * bandwidth), chart.at(peak / bandwidth, peak)});
        swatches.push_back(
            {i == 0 ? "roof" : "read", fmt::format("{}: {}B/s", slopes[i].name, with_prefix(bandwidth))});
    }
    for (const Roof& roof : peaks) {
        const Point end = chart.at(right, roof.rate);
        chart.drawing.line("curve.roof",
                           {chart.at(roof.rate / std::max(slopes[0].rate, slopes[1].rate), roof.rate), end});
        chart.drawing.text("label.end", {end.x - 2, end.y - 9},
                           fmt::format("{}: {}/s", roof.name, with_prefix(roof.rate)));
    }
    // The costliest come last, to lie on top. Only they have room for their numbers.
    constexpr std::size_t most_numbered = 9;
    std::ranges::sort(shown, {}, [](const ShownKernel* kernel) { return kernel->report->predicted_seconds; });
    for (std::size_t i = 0; i < shown.size(); ++i) {
        const ShownKernel* kernel = shown[i];
        const bool is_numbered = shown.size() - i <= most_numbered;
        const Point place = chart.at(intensity(kernel), rate(kernel));
        chart.drawing.dot("own.kernel", place, is_numbered ? 9 : 4,
                          fmt::format("kernel {}: {:.3g} operations per byte, {}/s, bound by {}", kernel->number,
                                      intensity(kernel), with_prefix(rate(kernel)), kernel->report->bound));
        if (is_numbered) chart.drawing.text("label.middle.inverse", place, std::to_string(kernel->number));
    }
    swatches.push_back({"own", "kernels"});
    return figure(
        "Roofline", chart.drawing.finish() + legend(swatches),
        "Operations are counted in adds, as the model prices them, and those in ghost zones do not count. A "
        "kernel lies above memory's line if a cache serves its bytes." +
            (shown.size() < kernels.size() ? fmt::format(" Left out: {} with no arithmetic on arrays.",
                                                         counted(std::ssize(kernels) - std::ssize(shown), "kernel"))
                                           : ""));
}

}  // namespace tegula::report
