#include "report/page.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "driver/planned.h"
#include "report/charts.h"
#include "report/code.h"
#include "report/stage_graph.h"
#include "report/tiles.h"
#include "report/words.h"
#include "support/memory.h"

namespace tegula::report {
namespace {

constexpr const char* page_styles =
#include "page.css.inc"
    ;

constexpr std::size_t most_drawn_tiles = 6;

Html section(const std::string& kind, const std::string& heading, const Html& content) {
    return content.str().empty() ? Html() : element("section." + kind, element("h2", heading) + content);
}

class Page {
public:
    explicit Page(const Subject& subject) : subject_(subject) {
        for (const Subject::Part& part : subject.parts) {
            const driver::Target target = driver::resolve_target(part.options, false);
            driver::Planned& planned = planned_.emplace_back(driver::plan_only(part.call, target, part.options));
            // First, since looking into a program adds to its expressions, and the text must be that of `--source`.
            code_ += code_listing(planned.print(target));
            starts_.push_back(kernels_.size());
            std::ranges::move(kernels_of(*planned.program, planned.plan, static_cast<int>(kernels_.size()) + 1),
                              std::back_inserter(kernels_));
        }
        starts_.push_back(kernels_.size());
        report_ = subject.whole ? *subject.whole : planned_.at(0).plan.report;
    }

    const plan::Report& report() const { return report_; }

    Html html() {
        Html content = element("style", Html::raw(page_styles)) + verdict();
        content += section("dropped", "Dropped pins", dropped_pins());
        content += section("streams", "Streams", subject_.streams.empty() ? Html() : table_of(subject_.streams));
        if (!kernels_.empty()) {
            content += section("stages", "Stages and kernels", graphs());
            content += section("tiles", "Tiles", tiles());
            content += section("model", "The model", charts());
            content += section("kernels", "Kernels", kernel_table());
            content += section("candidates", "Candidates", candidates());
            content += section("code", "Generated code", code_);
        }
        // MathJax would otherwise take what lies between two dollar signs.
        return element("div", content, {{"class", "tg-report tex2jax_ignore mathjax_ignore"}});
    }

private:
    std::span<const ShownKernel> kernels_in(std::size_t part) const {
        return std::span(kernels_).subspan(starts_[part], starts_[part + 1] - starts_[part]);
    }

    Html verdict() const {
        const Html heading = element("p.eyebrow", "Tegula plan") + element("h1", subject_.title);
        if (kernels_.empty()) return element("header", heading + element("p.verdict", "Nothing needs to run."));
        const ShownKernel& chief = *by_cost(kernels_).front();
        std::int64_t stages = 0;
        double bytes = 0;
        for (const ShownKernel& kernel : kernels_) {
            stages += std::ssize(kernel.report->stages);
            bytes += kernel.report->global_bytes;
        }
        const Html words = Html(fmt::format("On {}, {} in ", report_.device, counted(stages, "stage"))) +
                           element("b", counted(std::ssize(kernels_), "kernel")) +
                           (kernels_.size() == 1 ? ": " : fmt::format(". The costliest is kernel {}: ", chief.number)) +
                           element("b", manner_of(chief)) + ", bound by " + element("b", chief.report->bound) + ".";
        const auto fact = [](const std::string& value, const std::string& meaning) {
            return element("div.card", element("b", value) + element("span", meaning));
        };
        const double seconds = report_.predicted_seconds;
        Html facts = fact(format_seconds(seconds), "predicted, not measured");
        if (seconds > 0 && report_.plain_seconds > 0)
            facts += fact(fmt::format("{:.2f}×", report_.plain_seconds / seconds), "over no fusion or time tiling");
        facts += fact(format_bytes(bytes), "read and written");
        facts += fact(format_seconds(report_.plan_seconds), "to plan");
        Html notes =
            element("p.aside", Html("To pin it: ") + element("code", "--schedule \"" + report_.schedule + "\""));
        if (!report_.calibration.empty()) notes += element("p.aside", "Calibration: " + report_.calibration);
        return element("header", heading + element("p.verdict", words) + element("div.facts", facts) + notes);
    }

    Html graphs() {
        Html graphs;
        for (std::size_t part = 0; part < planned_.size(); ++part) {
            const driver::Planned& planned = planned_[part];
            if (planned_.size() > 1)
                graphs += element("h3", fmt::format("Part {}, on {}", part + 1, planned.plan.device.name));
            graphs += stage_graph(*planned.program, planned.plan, kernels_in(part), report_.predicted_seconds);
        }
        return element("div.card", element("div.scrolls.tall", graphs, {{"tabindex", 0.0}}) +
                                       legend({{"own", "handed on inside a kernel"},
                                               {"ghost", "through memory"},
                                               {"hex", "from an earlier step of a loop"}}));
    }

    Html tiles() const {
        Html tiles;
        std::size_t drawn = 0;
        for (const ShownKernel* kernel : by_cost(kernels_)) {
            const std::optional<Html> figures = drawn < most_drawn_tiles ? tile_figures(*kernel) : std::nullopt;
            if (!figures) continue;
            const Html summary = element(
                "summary", element("b", fmt::format("Kernel {}", kernel->number)) +
                               fmt::format(" ({}): {}", manner_of(*kernel), stage_list(kernel->report->stages)));
            tiles += element("details", summary + *figures,
                             drawn++ == 0 ? std::vector<Attribute>{{"open", ""}} : std::vector<Attribute>{});
        }
        return tiles;
    }

    /// What the plan takes, beside the plans with least and most fusion.
    Html fusion_chart() const {
        std::vector<std::pair<std::string, double>> bars{
            {"This plan: " + counted(std::ssize(kernels_), "kernel"), report_.predicted_seconds}};
        if (planned_.size() == 1 && report_.fused.kernels < report_.unfused.kernels) {
            bars.emplace_back("Fusing everything: " + counted(report_.fused.kernels, "kernel"),
                              report_.fused.predicted_seconds);
            bars.emplace_back("Fusing nothing: " + counted(report_.unfused.kernels, "kernel"),
                              report_.unfused.predicted_seconds);
        }
        if (bars.size() == 1) return {};
        const double most = std::ranges::max(bars, {}, &std::pair<std::string, double>::second).second;
        Html rows;
        for (const auto& [name, seconds] : bars) {
            rows += element("div.bar", element("span", name) + element("span.time", format_seconds(seconds)) +
                                           meter(rows.str().empty() ? "own" : "read", most > 0 ? seconds / most : 0));
        }
        return figure("Predicted time against fusion", rows, "");
    }

    Html charts() {
        // A roofline is of one device: the GPU, if the host has a part too.
        const ShownKernel& chief = *std::ranges::max_element(kernels_, {}, [](const ShownKernel& kernel) {
            return std::pair(kernel.device->gpu() != nullptr, kernel.report->predicted_seconds);
        });
        std::vector<const ShownKernel*> on_device = by_cost(kernels_);
        std::erase_if(on_device, [&](const ShownKernel* kernel) { return kernel->device->name != chief.device->name; });
        Html depths;
        for (std::size_t part = 0; part < planned_.size(); ++part) {
            if (planned_[part].program.get() == chief.program)
                depths = depth_chart(*chief.program, planned_[part].plan, kernels_in(part));
        }
        return element("div.pair", depths + roofline(*chief.device, on_device) + fusion_chart());
    }

    Html kernel_table() const {
        Table rows{{"kernel", "predicted", "bound", "tiling", "depth", "tile", "launches", "traffic", "redundancy",
                    "threads and vectors", "stages"}};
        for (const ShownKernel& shown : kernels_) {
            const plan::KernelReport& kernel = *shown.report;
            std::string form =
                kernel.lanes > 1 ? fmt::format("{} lanes {} cells", kernel.lanes, kernel.vectors) : "no vectors";
            if (const auto& gpu = kernel.gpu) {
                form = fmt::format("block {}, coarsen {}, memory {}, {} shared, {}", format_extents(gpu->block),
                                   gpu->coarsen, gpu->memory, format_bytes(static_cast<double>(gpu->shared_bytes)),
                                   counted(gpu->registers, "register"));
                if (variant_of(*gpu) != "-") form += "; " + variant_of(*gpu);
            }
            rows.push_back({std::to_string(shown.number), format_seconds(kernel.predicted_seconds), kernel.bound,
                            kernel.tiling, std::to_string(kernel.depth), format_extents(kernel.tile),
                            std::to_string(kernel.launches), format_bytes(kernel.global_bytes),
                            fmt::format("{:.2f}", kernel.redundancy), form, stage_list(kernel.stages)});
        }
        return table_of(rows);
    }

    Html candidates() const {
        Table rows{{"predicted", "beside the plan", "schedule"}};
        std::size_t chosen = 0;
        for (const plan::Candidate& candidate : report_.candidates) {
            if (candidate.schedule == report_.schedule) chosen = rows.size();
            const double ratio =
                report_.predicted_seconds > 0 ? candidate.predicted_seconds / report_.predicted_seconds : 1;
            rows.push_back({format_seconds(candidate.predicted_seconds),
                            chosen == rows.size() ? "chosen" : fmt::format("{:+.1f}%", 100 * (ratio - 1)),
                            candidate.schedule});
        }
        return table_of(rows, chosen);
    }

    Html dropped_pins() const {
        Html items;
        for (const plan::DroppedPin& dropped : report_.dropped_pins)
            items +=
                element("p", element("code", dropped.pin) + fmt::format(" at {}: {}", dropped.where, dropped.reason));
        return report_.dropped_pins.empty() ? Html() : element("div.card.warning.scrolls", items);
    }

    const Subject& subject_;
    std::deque<driver::Planned> planned_;
    std::vector<ShownKernel> kernels_;
    std::vector<std::size_t> starts_;  ///< Of each part's kernels, and then their end.
    plan::Report report_;
    Html code_;
};

Subject subject_of(const ir::Call& call, const driver::Options& options) {
    return {call.kernel.name, {{call, options}}};
}

}  // namespace

std::string document(const Subject& subject, plan::Report* planned) {
    Page page(subject);
    if (planned != nullptr) *planned = page.report();
    return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{}: Tegula plan</title>
<style>body {{ margin: 0; }} body > .tg-report.tg-report {{ max-width: none; min-height: 100vh; border-radius: 0; }}</style>
</head>
<body>
{}
</body>
</html>
)",
                       Html(subject.title).str(), page.html().str());
}

std::string document(const ir::Call& call, const driver::Options& options) {
    return document(subject_of(call, options));
}

std::string fragment(const ir::Call& call, const driver::Options& options) {
    return Page(subject_of(call, options)).html().str();
}

}  // namespace tegula::report
