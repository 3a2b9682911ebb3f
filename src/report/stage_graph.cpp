#include "report/stage_graph.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "plan/pipeline.h"
#include "report/flow.h"
#include "report/words.h"

namespace tegula::report {
namespace {

/// In pixels. The page's styles give each row the same height.
constexpr double row_height = 26;
constexpr double rail_pitch = 14;
constexpr double widest_rails = 140;
/// Room for the arcs of values that a loop carries.
constexpr double arc_room = 30;

bool can_break(const prepare::Steps& steps) {
    return std::ranges::any_of(steps, [](const prepare::Step& step) {
        const auto* branch = std::get_if<prepare::Branch>(&step.node);
        return branch != nullptr ? can_break(branch->then) || can_break(branch->otherwise)
                                 : std::holds_alternative<ir::Break>(step.node);
    });
}

/// Lists the rows, and then lays the rails as a history of commits does: a value keeps one lane, from the row that
/// makes it to the last that reads it.
class GraphPainter {
public:
    GraphPainter(prepare::Program& program, std::span<const ShownKernel> kernels, double seconds)
        : program_(program), code_(program.call.kernel), edges_(find_flow(program)), seconds_(seconds) {
        for (const ShownKernel& kernel : kernels) kernels_[kernel.plan->first] = &kernel;
        for (const FlowEdge& edge : edges_) sources_[edge.to].push_back(edge.from);
    }

    Html paint(const prepare::Steps& steps) {
        Html rows = rows_of(steps);
        for (const ir::Result& result : code_.results) {
            rows += arguments_for({{.var = result.var}});
            rows += node_row({.var = result.var}, 0, result.name, result.var, "result");
        }
        const Html drawn = rails();
        return element("div.graph", rows + drawn, {{"style", fmt::format("--tg-rails:{:.0f}px", width_)}});
    }

private:
    struct Place {
        FlowNode node;
        int row = 0;
        int kernel = 0;  ///< Its number, or 0 outside any.
        int last_reader = 0;
        int lane = 0;
    };

    Html row(std::string_view kind, const Html& content) {
        ++rows_;
        return element(kind, content);
    }

    Html node_row(FlowNode node, int kernel, const std::string& name, ir::VarId var, const std::string& remark) {
        place_of_[node] = places_.size();
        places_.push_back({node, rows_, kernel, rows_});
        Html content = element("span.name", name, {{"title", name}});
        if (var) content += element("span.aside", type_of(var));
        if (!remark.empty()) content += element("span.tag", remark);
        return row(node.stage != nullptr ? "div.row.stage" : "div.row.port", content);
    }

    std::string type_of(ir::VarId var) {
        const Array outline = ir::outline_of(code_, program_.call.arguments, var);
        return format_type(outline.type, outline.shape);
    }

    /// The arguments that these nodes are the first to read.
    Html arguments_for(const std::vector<FlowNode>& readers) {
        Html rows;
        for (const FlowNode& reader : readers) {
            for (const FlowNode& source : sources_[reader]) {
                if (source.stage == nullptr && !place_of_.contains(source))
                    rows += node_row(source, 0, code_[source.var].name, source.var, "argument");
            }
        }
        return rows;
    }

    static void list_stages(const prepare::Step& step, std::vector<FlowNode>& stages) {
        if (std::holds_alternative<prepare::Stage>(step.node)) stages.push_back({&step});
        for (const prepare::Steps* body : bodies_of(step)) {
            for (const prepare::Step& inner : *body) list_stages(inner, stages);
        }
    }

    /// The program's own stages that some of the plan's steps stand for.
    void list_planned(const prepare::Step& step, std::vector<FlowNode>& stages) const {
        if (const auto found = kernels_.find(&step); found != kernels_.end()) {
            for (const prepare::Step* covered : found->second->plan->covered) list_stages(*covered, stages);
            return;
        }
        for (const prepare::Steps* body : bodies_of(step)) {
            for (const prepare::Step& inner : *body) list_planned(inner, stages);
        }
    }

    std::string loop_title(const prepare::Loop& loop) {
        const std::int64_t most = program_.intervals.most_iterations(loop.range);
        const bool is_known = program_.intervals.value(loop.range.begin) && program_.intervals.value(loop.range.end);
        const std::string title = "for " + code_[loop.range.var].name;
        return is_known ? title + (can_break(loop.body) ? ": up to " : ": ") + counted(most, "step") : title;
    }

    Html rows_of(const prepare::Steps& steps) {
        Html rows;
        for (std::size_t i = 0; i < steps.size(); ++i) {
            std::vector<FlowNode> stages;
            list_planned(steps[i], stages);
            rows += arguments_for(stages);
            const auto* loop = std::get_if<prepare::Loop>(&steps[i].node);
            if (const auto found = kernels_.find(&steps[i]); found != kernels_.end()) {
                rows += kernel_rows(*found->second, loop);
                i += found->second->plan->step_count - 1;
            } else if (!stages.empty()) {
                Html inner;
                for (const prepare::Steps* body : bodies_of(steps[i])) {
                    if (body->empty()) continue;
                    const bool is_first = body == bodies_of(steps[i]).front();
                    inner += row("div.row.control", loop != nullptr ? loop_title(*loop) : is_first ? "if" : "else");
                    inner += rows_of(*body);
                }
                rows += element("div.nest", inner);
            }
        }
        return rows;
    }

    Html kernel_rows(const ShownKernel& kernel, const prepare::Loop* loop) {
        const plan::KernelReport& report = *kernel.report;
        Html rows = row("div.row.head", element("b", fmt::format("Kernel {}", kernel.number)) +
                                            element("span.aside", manner_of(kernel)) +
                                            element("span.time", format_seconds(report.predicted_seconds)) +
                                            meter("own", seconds_ > 0 ? report.predicted_seconds / seconds_ : 0));
        if (loop != nullptr) rows += row("div.row.control", loop_title(*loop));
        for (const prepare::Step* step : kernel.stages) {
            const auto& stage = std::get<prepare::Stage>(step->node);
            const auto writes_alike = [&](const plan::Pipeline::Node& node) {
                const prepare::Stage& other = node.link->stage;
                return node.inlined && !stage.ranges.empty() && other.ranges.front().var == stage.ranges.front().var;
            };
            const bool is_inlined =
                kernel.plan->pipeline && std::ranges::any_of(kernel.plan->pipeline->nodes, writes_alike);
            rows += node_row({step}, kernel.number, stage.name,
                             stage.writes.size() == 1 ? stage.writes[0].var : ir::VarId{}, is_inlined ? "inlined" : "");
        }
        return element("div.band", rows);
    }

    /// Gives their number.
    int choose_lanes() {
        for (const auto& [from, to, carried] : links_) {
            if (!carried) places_[from].last_reader = std::max(places_[from].last_reader, places_[to].row);
        }
        std::vector<int> busy_until;
        for (Place& place : places_) {
            const auto free = std::ranges::find_if(busy_until, [&](int row) { return row <= place.row; });
            place.lane = static_cast<int>(free - busy_until.begin());
            (free == busy_until.end() ? busy_until.emplace_back() : *free) = place.last_reader;
        }
        return static_cast<int>(busy_until.size());
    }

    Html rails() {
        for (const FlowEdge& edge : edges_) {
            if (!place_of_.contains(edge.from) || !place_of_.contains(edge.to)) continue;
            const std::size_t from = place_of_.at(edge.from);
            const std::size_t to = place_of_.at(edge.to);
            links_.emplace(from, to, edge.carried || to <= from);
        }
        const int lanes = choose_lanes();
        const bool loops = std::ranges::any_of(links_, [](const auto& link) { return std::get<bool>(link); });
        const double left = 16 + (loops ? arc_room : 0);
        const double pitch = std::min(rail_pitch, widest_rails / std::max(lanes, 1));
        width_ = left + pitch * std::max(lanes - 1, 0) + 16;
        const auto at = [&](const Place& place) {
            return Point{left + pitch * place.lane, row_height * (place.row + 0.5)};
        };

        Drawing drawing(width_, row_height * rows_, "Lines from each value to the stages that read it");
        Html on_top;
        for (const auto& [from, to, carried] : links_) {
            const Point a = at(places_[from]);
            const Point b = at(places_[to]);
            const bool is_fused = places_[from].kernel != 0 && places_[from].kernel == places_[to].kernel;
            const auto path = [](std::string_view kind, const std::string& shape) {
                return element(kind, {}, {{"d", shape}});
            };
            if (carried) {
                const double x = std::max(-8.0, std::min(a.x, b.x) - 26 - std::abs(a.y - b.y) / 6);
                const double spread = from == to ? 18 : 4;
                drawing.add(
                    path("path.rail.carried", fmt::format("M{:.1f} {:.1f}C{:.1f} {:.1f} {:.1f} {:.1f} {:.1f} {:.1f}",
                                                          a.x, a.y, x, a.y + spread, x, b.y - spread, b.x, b.y)));
                continue;
            }
            const double bend = b.y - row_height * 0.8;
            const std::string shape =
                fmt::format("M{0:.1f} {1:.1f}V{2:.1f}Q{0:.1f} {4:.1f} {3:.1f} {4:.1f}", a.x, a.y, bend, b.x, b.y);
            if (is_fused) {
                on_top += path("path.rail.fused", shape);
            } else {
                drawing.add(path("path.rail.stored", shape));
            }
        }
        drawing.add(on_top);
        for (const Place& place : places_)
            drawing.dot(place.node.stage != nullptr ? "node" : "node.hollow", at(place), 4);
        return drawing.finish("svg.rails");
    }

    prepare::Program& program_;
    const ir::Kernel& code_;
    std::set<FlowEdge> edges_;
    double seconds_;
    std::map<const prepare::Step*, const ShownKernel*> kernels_;
    std::map<FlowNode, std::vector<FlowNode>> sources_;
    std::vector<Place> places_;
    std::map<FlowNode, std::size_t> place_of_;
    std::set<std::tuple<std::size_t, std::size_t, bool>> links_;  ///< The edges, between places.
    int rows_ = 0;
    double width_ = 0;
};

}  // namespace

Html stage_graph(prepare::Program& program, const plan::Plan& plan, std::span<const ShownKernel> kernels,
                 double seconds) {
    return GraphPainter(program, kernels, seconds).paint(*plan.steps);
}

}  // namespace tegula::report
