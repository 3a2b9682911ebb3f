#include "cli/graph_outline.h"

#include <fmt/core.h>

#include <algorithm>

#include "cli/table.h"
#include "streamit/program.h"

namespace tegula::cli {
namespace {

using namespace streamit;

/// --json has them all.
constexpr std::size_t most_lines = 120;

void describe_node(const Compiled& graph, int number, driver::Target target, OutlineRow& row) {
    const Analysis& analysis = *graph.analysis;
    const Node& node = analysis.graph.nodes[number];
    row.rates = {node.work.pop, node.work.peek, node.work.push};
    if (node.kind == Node::Kind::Duplicator) row.rates->push = std::ssize(node.outputs);
    row.start_firings = analysis.schedule.start[number];
    row.steady_firings = analysis.schedule.steady[number];
    if (!analysis.routes.runs(number)) {
        row.place = node.kind == Node::Kind::Reader ? "file" : analysis.routes.works(number) ? "unused" : "subscripts";
        return;
    }
    const Bundle& bundle = graph.layout.bundles[graph.layout.bundle_of[number]];
    const Region& region = graph.layout.regions[bundle.region];
    const std::int64_t live = std::ranges::count(analysis.routes.demand(number).live, true);
    row.region = bundle.region + 1;
    row.place = graph.layout.parts[region.part].on_host ? "host" : driver::name_of(target);
    row.manner = region.loop >= 0 ? "in order: feedback" : region.serial ? "in order: state" : "parallel";
    if (bundle.rolled && bundle.members.size() > 1)
        row.manner += fmt::format(", one body for {}", bundle.members.size());
    if (live < row.steady_firings) row.manner += fmt::format(", {} used", live);
}

Row cells_of(const OutlineRow& row) {
    Row cells = {std::string(2 * static_cast<std::size_t>(row.depth), ' ') + row.name};
    if (!row.rates) return cells;
    for (const std::int64_t count :
         {row.rates->pop, row.rates->peek, row.rates->push, row.start_firings, row.steady_firings})
        cells.push_back(std::to_string(count));
    cells.push_back(row.region > 0 ? std::to_string(row.region) : "-");
    cells.push_back(row.manner.empty() ? row.place : row.place + ", " + row.manner);
    return cells;
}

/// Whether two lines differ at most in their arguments.
bool alike(const OutlineRow& first, const OutlineRow& second) {
    Row a = cells_of(first);
    Row b = cells_of(second);
    for (Row* row : {&a, &b}) row->front().resize(std::min(row->front().size(), row->front().find('(')));
    return a == b;
}

}  // namespace

std::vector<OutlineRow> outline_graph(const Compiled& graph, driver::Target target) {
    std::vector<OutlineRow> rows;
    for (const Heading& heading : graph.analysis->graph.outline) {
        rows.push_back({heading.depth, heading.name});
        if (heading.node >= 0) describe_node(graph, heading.node, target, rows.back());
    }
    return rows;
}

std::vector<Row> outline_table(const std::vector<OutlineRow>& rows) {
    std::vector<Row> table = {{"stream", "pop", "peek", "push", "start", "steady", "region", "runs"}};
    const auto end_of = [&](std::size_t first) {
        std::size_t end = first + 1;
        while (end < rows.size() && rows[end].depth > rows[first].depth) ++end;
        return end;
    };
    // Where to go on, once the lines of a child that stands for its like have been shown.
    std::vector<std::pair<std::size_t, std::size_t>> jumps;
    std::size_t at = 0;
    while (at < rows.size() && table.size() <= most_lines) {
        const std::size_t length = end_of(at) - at;
        std::size_t next = at + length;
        const auto line = [&](std::size_t number) { return rows.begin() + static_cast<std::ptrdiff_t>(number); };
        while (next < rows.size() && std::equal(line(at), line(at + length), line(next), line(end_of(next)), alike))
            next += length;
        table.push_back(cells_of(rows[at]));
        if (next > at + length) table.back()[0] += fmt::format(" and {} like it", (next - at) / length - 1);
        jumps.emplace_back(at + length, next);
        for (++at; !jumps.empty() && jumps.back().first == at; jumps.pop_back()) at = jumps.back().second;
    }
    for (Row& row : table) row.resize(table[0].size());
    if (at < rows.size()) table.push_back({fmt::format("and {} more, which --json lists", rows.size() - at)});
    return table;
}

}  // namespace tegula::cli
