#include "streamit/layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "syntax/diagnostic.h"

namespace tegula::streamit {
namespace {

/// A chunk's tapes should stay in the second caches of a CPU's cores. On a GPU they need only be long.
constexpr std::int64_t cpu_chunk_bytes = 768 << 10;
constexpr std::int64_t gpu_chunk_bytes = 128 << 20;
/// A chunk grows, by this factor at most, until each region has the cells to fill its lanes and threads.
constexpr std::int64_t most_chunk_growth = 16;
constexpr std::int64_t least_chunk_cells = 256;
/// A tape with more rows than this would touch too many lines and pages at once.
constexpr std::int64_t most_rows = 1024;
/// A graph that changes between host and GPU more often runs its whole middle on the host.
constexpr int most_changes = 5;

Graph graph_of(World& world, const Stream& top) {
    set_up(world);
    return build_graph(world, top);
}

std::vector<Behaviour> study_all(World& world, const Graph& graph) {
    std::vector<Behaviour> behaviours;
    for (const Node& node : graph.nodes) {
        try {
            behaviours.push_back(study(world, node));
        } catch (syntax::Diagnostic& fault) {
            if (node.filter != nullptr && !node.filter->name.empty())
                fault.callers.push_back({node.place, fmt::format("'{}' is added here", node.name)});
            throw;
        }
    }
    return behaviours;
}

void cut_into_parts(Layout& layout) {
    std::vector<Region>& regions = layout.regions;
    std::vector<bool> on_host;
    for (const Region& region : regions) on_host.push_back(layout.options.gpu && region.serial);
    int changes = 0;
    for (std::size_t i = 1; i < regions.size(); ++i) changes += on_host[i] != on_host[i - 1] ? 1 : 0;
    if (changes >= most_changes)
        std::fill(std::find(on_host.begin(), on_host.end(), true),
                  std::find(on_host.rbegin(), on_host.rend(), true).base(), true);
    for (std::size_t i = 0; i < regions.size(); ++i) {
        if (i == 0 || on_host[i] != on_host[i - 1]) layout.parts.push_back({on_host[i]});
        regions[i].part = static_cast<int>(layout.parts.size()) - 1;
    }
}

class TapePlanner {
public:
    TapePlanner(const Analysis& analysis, Layout& layout)
        : analysis_(analysis), routes_(analysis.routes), layout_(layout) {}

    void run() {
        for (int number = 0; number < std::ssize(layout_.bundles); ++number) {
            Bundle& bundle = layout_.bundles[number];
            const int node = bundle.members[0];
            const Node::Kind kind = analysis_.graph.nodes[node].kind;
            if (kind == Node::Kind::Reader || kind == Node::Kind::Writer) tape_of(number).whole = true;
            if (const std::int64_t words = analysis_.behaviours[node].log_words; words > 0) {
                bundle.log = static_cast<int>(layout_.tapes.size());
                layout_.tapes.push_back({.name = name_for(node, "printed"),
                                         .bundle = number,
                                         .type = Type::F64,
                                         .words = words * analysis_.schedule.steady[node],
                                         .whole = true});
            }
            if (bundle.region < 0) continue;
            for (const int member : bundle.members) follow(member, bundle.region);
        }
        // Until now a history was in words.
        for (Tape& tape : layout_.tapes) {
            if (tape.phases == 0 || tape.rows() > most_rows) tape.phases = 1;
            tape.history = (tape.history + tape.phases - 1) / tape.phases;
        }
    }

private:
    std::string name_for(int number, const std::string& suffix) {
        const Node& node = analysis_.graph.nodes[number];
        const std::string stem =
            node.name.substr(0, node.name.find_first_of("(<")) + (suffix.empty() ? "" : " " + suffix);
        const int count = ++names_[stem];
        return count == 1 ? stem : fmt::format("{}#{}", stem, count);
    }

    Tape& tape_of(int number) {
        Bundle& bundle = layout_.bundles[number];
        if (bundle.items >= 0) return layout_.tapes[bundle.items];
        const int node = bundle.members[0];
        bundle.items = static_cast<int>(layout_.tapes.size());
        Tape tape{name_for(node, ""), number, pushed_type(analysis_.graph.nodes[node]), std::ssize(bundle.members),
                  routes_.steady_words(node)};
        if (bundle.region >= 0 && analysis_.graph.nodes[node].kind != Node::Kind::Writer)
            tape.phases = tape.words / layout_.regions[bundle.region].cells;
        return layout_.tapes.emplace_back(std::move(tape));
    }

    /// Makes room for what a worker reads.
    void follow(int node, int number) {
        const Region& region = layout_.regions[number];
        for (std::int64_t word = 0, window = cell_window(analysis_, node, region.cells); word < window; ++word) {
            const Origin from = routes_.steady_origin(node, word);
            if (from.node < 0 || layout_.bundle_of[from.node] < 0) continue;
            Bundle& source = layout_.bundles[layout_.bundle_of[from.node]];
            if (source.region == number && region.loop < 0) {
                source.read_inside = true;
                continue;
            }
            Tape& tape = tape_of(layout_.bundle_of[from.node]);
            tape.history = std::max(tape.history, -from.word);
            tape.phases = std::gcd(tape.phases, tape.words / region.cells);
            tape.whole = tape.whole || layout_.regions[source.region].part != region.part;
        }
    }

    const Analysis& analysis_;
    const Routes& routes_;
    Layout& layout_;
    std::map<std::string, int> names_;
};

void choose_chunk(Layout& layout, int number) {
    Part& part = layout.parts[number];
    std::int64_t bytes = 0;
    std::int64_t history_bytes = 0;
    bool has_tapes = false;
    for (const Tape& tape : layout.tapes) {
        if (tape.whole || layout.regions[layout.bundles[tape.bundle].region].part != number) continue;
        has_tapes = true;
        bytes += tape.bytes();
        history_bytes += tape.history * tape.rows() * byte_size(tape.type);
    }
    if (!has_tapes) return;
    // Histories are copied for each chunk, and so should be a small share of it.
    const std::int64_t room =
        std::max(layout.options.gpu && !part.on_host ? gpu_chunk_bytes : cpu_chunk_bytes, 8 * history_bytes);
    const std::int64_t fits = std::max<std::int64_t>(1, room / std::max<std::int64_t>(bytes, 1));
    part.chunk = fits;
    for (const Region& region : layout.regions) {
        if (region.part == number && !region.serial)
            part.chunk = std::max(part.chunk, std::min(least_chunk_cells / region.cells, fits * most_chunk_growth));
    }
    if (part.chunk > least_chunk_cells) part.chunk -= part.chunk % least_chunk_cells;
}

}  // namespace

Analysis::Analysis(std::shared_ptr<const Source> source, const Stream& top, std::int64_t most_steps)
    : source(std::move(source)),
      world{*this->source, most_steps},
      graph(graph_of(world, top)),
      schedule(streamit::schedule(graph, world)),
      behaviours(study_all(world, graph)),
      routes(world, graph, schedule, behaviours) {}

Layout lay_out(const Analysis& analysis, const LayoutOptions& options) {
    Layout layout{options};
    form_regions(analysis, layout);
    cut_into_parts(layout);
    TapePlanner(analysis, layout).run();
    for (int part = 0; part < std::ssize(layout.parts); ++part) choose_chunk(layout, part);
    return layout;
}

}  // namespace tegula::streamit
