#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/json.h"
#include "cli/table.h"
#include "io/output.h"
#include "report/page.h"
#include "support/memory.h"

namespace tegula::cli {
namespace {

using report::format_extents;
using report::stage_list;
using report::variant_of;

/// The table is kept short; --json has everything.
constexpr std::size_t most_kernels = 12;
constexpr std::size_t most_runners_up = 4;

/// The positions of the costliest kernels, in the order in which they run.
std::vector<std::size_t> shown_kernels(const std::vector<plan::KernelReport>& kernels) {
    std::vector<std::size_t> shown(kernels.size());
    std::iota(shown.begin(), shown.end(), 0);
    std::ranges::stable_sort(shown, std::greater(), [&](std::size_t i) { return kernels[i].predicted_seconds; });
    shown.resize(std::min(shown.size(), most_kernels));
    std::ranges::sort(shown);
    return shown;
}

std::string kernel_tables(const std::vector<plan::KernelReport>& kernels) {
    std::vector<Row> rows = {{"kernel", "tiling", "depth", "tile", "launches", "bound", "traffic", "redundancy",
                              "predicted", "fused stages"}};
    std::vector<Row> gpu_rows = {{"kernel", "block", "coarsen", "memory", "shared", "registers", "variant"}};
    std::string inlined;
    for (const std::size_t i : shown_kernels(kernels)) {
        const plan::KernelReport& kernel = kernels[i];
        rows.push_back({std::to_string(i + 1), kernel.tiling, std::to_string(kernel.depth), format_extents(kernel.tile),
                        std::to_string(kernel.launches), kernel.bound, format_bytes(kernel.global_bytes),
                        fmt::format("{:.2f}", kernel.redundancy), format_seconds(kernel.predicted_seconds),
                        stage_list(kernel.stages)});
        if (!kernel.inlined.empty())
            inlined += fmt::format("Inlined in kernel {}: {}\n", i + 1, stage_list(kernel.inlined));
        if (const auto& gpu = kernel.gpu) {
            gpu_rows.push_back({std::to_string(i + 1), format_extents(gpu->block), std::to_string(gpu->coarsen),
                                gpu->memory, format_bytes(static_cast<double>(gpu->shared_bytes)),
                                std::to_string(gpu->registers), variant_of(*gpu)});
        } else {
            rows.back().insert(rows.back().end() - 1,
                               kernel.lanes > 1 ? fmt::format("{} {}", kernel.lanes, kernel.vectors) : kernel.vectors);
        }
    }
    if (gpu_rows.size() == 1) rows.front().insert(rows.front().end() - 1, "vectors");
    if (kernels.size() > most_kernels) {
        rows.push_back({fmt::format("and {} cheaper kernels, which --json lists", kernels.size() - most_kernels)});
    }
    return format_table(rows) + (gpu_rows.size() > 1 ? "\n" + format_table(gpu_rows) : "") +
           (inlined.empty() ? "" : "\n" + inlined);
}

std::string prediction(const plan::Report& report) {
    std::string text = "Predicted time: " + format_seconds(report.predicted_seconds);
    if (report.predicted_seconds > 0 && report.plain_seconds > 0) {
        text += fmt::format(", a speed-up of {:.2f}x over no fusion and no time tiling ({})",
                            report.plain_seconds / report.predicted_seconds, format_seconds(report.plain_seconds));
    }
    const auto describe = [](const plan::Extreme& extreme) {
        return fmt::format("{} in {} kernel{}", format_seconds(extreme.predicted_seconds), extreme.kernels,
                           extreme.kernels == 1 ? "" : "s");
    };
    if (report.fused.kernels < report.unfused.kernels)
        text += fmt::format("\nFusing nothing: {}. Fusing everything: {}.", describe(report.unfused),
                            describe(report.fused));
    return text + "\n";
}

std::string runners_up(const plan::Report& report) {
    std::vector<Row> rows;
    for (const plan::Candidate& candidate : report.candidates) {
        if (candidate.schedule == report.schedule || rows.size() == most_runners_up || report.predicted_seconds <= 0)
            continue;
        const double percent = 100 * (candidate.predicted_seconds / report.predicted_seconds - 1);
        rows.push_back(
            {format_seconds(candidate.predicted_seconds), fmt::format("{:+.1f}%", percent), candidate.schedule});
    }
    return rows.empty() ? "" : "\nRunners-up:\n" + format_table(rows);
}

std::string dropped_pins(const plan::Report& report) {
    std::vector<Row> rows;
    for (const plan::DroppedPin& dropped : report.dropped_pins) {
        rows.push_back({dropped.pin, fmt::format("{}: {}", dropped.where, dropped.reason)});
    }
    return rows.empty() ? "" : "\nDropped pins:\n" + format_table(rows);
}

}  // namespace

std::string describe_plan(const std::string& kernel, const plan::Report& report) {
    return fmt::format("Plan for {} on {}, found in {}\n{}Schedule: {}\n\n{}\n{}{}{}", kernel, report.device,
                       format_seconds(report.plan_seconds),
                       report.calibration.empty() ? "" : fmt::format("Calibration: {}\n", report.calibration),
                       report.schedule, kernel_tables(report.kernels), prediction(report), runners_up(report),
                       dropped_pins(report));
}

std::string describe_choices(const std::string& title, const plan::Report& report) {
    return (report.kernels.empty() ? "" : fmt::format("\n{}:\n{}", title, kernel_tables(report.kernels))) +
           runners_up(report) + dropped_pins(report);
}

bool write_page(const Options& options, const std::function<std::string()>& page, Console& console) {
    if (!options.html) return false;
    if (*options.html == "-") {
        if (options.json || options.source)
            throw UsageError(
                fmt::format("--html - and {} would share standard output", options.json ? "--json" : "--source"));
        console.print(page());
        return true;
    }
    io::Output output(*options.html);
    output.write(page());
    output.finish();
    output.commit();
    return false;
}

void explain(const Options& options, Console& console) {
    const ir::Call call = load_call(options, console.notices());
    console.begin("planning");
    std::optional<plan::Report> planned;
    const auto page = [&] {
        return report::document({call.kernel.name, {{call, options.driver}}}, &planned.emplace());
    };
    if (write_page(options, page, console)) return;
    if (options.source) {
        const std::string source = driver::generated_source(call, options.driver);
        return console.print(options.json ? source_json(source) : source);
    }
    const plan::Report report = planned ? *planned : driver::explain(call, options.driver);
    console.print(options.json ? explain_json(report) : describe_plan(call.kernel.name, report));
}

}  // namespace tegula::cli
