// The part of the search that chooses which steps of a block share a kernel.

#include <algorithm>
#include <utility>

#include "plan/search.h"
#include "prepare/merge.h"
#include "prepare/steps.h"

namespace tegula::plan {
namespace {

using prepare::Step;

/// So many maps always get the exact search.
constexpr std::size_t few_maps = 10;
/// Otherwise it may cost groups with this many nodes in all. A tile takes longer to cost than a merged stage.
constexpr std::size_t budget_for_maps = 600;
constexpr std::size_t budget_for_tiles = 200;

bool is_parallel_stage(const Step* step) {
    const auto* stage = std::get_if<prepare::Stage>(&step->node);
    return stage != nullptr && !stage->ranges.empty();
}

/// Without what bears only on time loops.
Schedule outside_loops(Schedule pins) {
    pins.tiling.reset();
    pins.depth.reset();
    return pins;
}

}  // namespace

Cover Search::remembered(const Covered& steps, bool with_fusion, const std::function<Cover()>& find) {
    Schedule pins = outside_loops(pins_);
    if (!with_fusion) pins.fuse.reset();
    Remembered& known = covers_[{steps, with_fusion, to_string(pins)}];
    if (known.rivals < rivals_) known = {find(), rivals_};
    return known.cover;
}

const Search::Fusion& Search::fuse(const StepGraph& graph, const NodeSet& nodes) {
    const Covered covered = graph.steps_of(nodes);
    const auto [entry, is_new] = fusions_.try_emplace(covered);
    Fusion& fusion = entry->second;
    if (!is_new) return fusion;
    fusion.covered = covered;
    const ir::VarSet& outputs = fusion.outputs = graph.outputs_of(nodes);
    if (auto merged = prepare::merge_stages(program_, covered, outputs)) {
        fusion.steps = std::move(*merged);
        fusion.is_merged = true;
    } else {
        for (const Step* step : covered) fusion.steps.push_back({step->node});
        prepare::mark_liveness(program_.call.kernel, fusion.steps, outputs);
    }
    return fusion;
}

bool Search::is_legal(const Fusion& fusion) {
    return fusion.is_merged || filter_of(fusion.steps.front(), fusion.steps.size()) != nullptr ||
           std::holds_alternative<GroupCounts>(analyse(fusion.steps.front(), fusion.steps.size(), false));
}

Cover Search::cover_group(const Fusion& fusion) {
    return remembered(fusion.covered, false, [&] {
        if (fusion.is_merged) {
            const Step& merged =
                *std::ranges::find_if(fusion.steps, [](const Step& step) { return is_parallel_stage(&step); });
            Cover cover = cover_stage(merged, fusion.covered);
            cover.kernels.front().stages.clear();
            for (const Step* step : fusion.covered) {
                if (is_parallel_stage(step))
                    cover.kernels.front().stages.push_back(std::get<prepare::Stage>(step->node).name);
            }
            return cover;
        }
        const Step& first = fusion.steps.front();
        const Subject subject{&first, fusion.steps.size(), fusion.covered, "a fused kernel"};
        const auto as_pipeline = [&] { return cover_pipeline(subject, fusion.covered, fusion.outputs); };
        const auto as_group = [&] {
            const auto* counts = std::get_if<GroupCounts>(&analyse(first, fusion.steps.size(), false));
            return counts != nullptr && counts->members.size() > 1 ? tile(subject, *counts, 1).value_or(Cover{})
                                                                   : Cover{};
        };
        // On a CPU a pipeline copies less than a group. On a GPU only a group can stay in registers.
        Cover cover = cpu_ != nullptr ? as_pipeline() : as_group();
        const auto has_channels = [&](const Step* step) {
            return pipelines_.link(*step) && pipelines_.link(*step)->channels > 1;
        };
        // A group copies each channel into a layer of its own, which a GPU's cache can spare it.
        if (cover.kernels.empty() || (gpu_ != nullptr && std::ranges::any_of(fusion.covered, has_channels))) {
            Cover other = cpu_ != nullptr ? as_group() : as_pipeline();
            if (!other.kernels.empty() && (cover.kernels.empty() || other.seconds < cover.seconds))
                cover = std::move(other);
        }
        return or_filter(std::move(cover), subject);
    });
}

Cover Search::cover_node(const Covered& steps) {
    Cover cover;
    for (const Step* step : steps) {
        const bool is_stage = std::holds_alternative<prepare::Stage>(step->node);
        cover.append(is_stage ? remembered({step}, false, [&] { return cover_step(*step); }) : cover_step(*step));
    }
    return cover;
}

/// Consecutive nodes may share a kernel though they share no data, and may include serial stages and branches.
std::vector<NodeSet> Search::runs_of(const StepGraph& graph) {
    std::vector<NodeSet> runs;
    const std::size_t count = graph.graph().nodes.size();
    if (graph.only_maps() && count > largest_fusion) return runs;
    std::vector<NodeSet> pipelines;
    for (const NodeSet& chain : chains_of(graph)) {
        std::ranges::move(pipeline_runs(graph, chain), std::back_inserter(runs));
        if (cpu_ != nullptr && pipelines_.join(graph.steps_of(chain), graph.outputs_of(chain)))
            pipelines.push_back(chain);
    }
    for (std::size_t last = 1; last < count; ++last) {
        NodeSet run = NodeSet().set(last);
        if (!graph.graph().nodes[last].fuses) continue;
        for (std::size_t first = last; first-- > 0 && run.count() < largest_fusion;) {
            run.set(first);
            if (std::ranges::any_of(pipelines, [&](const NodeSet& chain) { return (run & ~chain).none(); })) continue;
            if (!is_legal(fuse(graph, run))) break;
            runs.push_back(run);
        }
    }
    return runs;
}

std::vector<NodeSet> Search::choose_groups(const StepGraph& graph) {
    const std::vector<FusionGraph::Node>& nodes = graph.graph().nodes;
    if (pins_.fuse == Fuse::None) {
        std::vector<NodeSet> singles;
        for (std::size_t node = 0; node < nodes.size(); ++node) singles.push_back(NodeSet().set(node));
        return singles;
    }
    const auto cost = [&](const NodeSet& group) -> std::optional<double> {
        const std::size_t rivals = std::exchange(rivals_, group.count() == 1 ? rivals_ : 1);
        const Cover cover = group.count() == 1 ? cover_node(graph.steps_of(group)) : cover_group(fuse(graph, group));
        rivals_ = rivals;
        if (cover.kernels.empty() && group.count() > 1) return std::nullopt;
        // Under fuse=all, time only settles ties.
        return pins_.fuse == Fuse::All
                   ? static_cast<double>(cover.kernels.size()) + 1e-3 * cover.seconds / (1 + cover.seconds)
                   : cover.seconds;
    };
    const auto fusible = static_cast<std::size_t>(std::ranges::count(nodes, true, &FusionGraph::Node::fuses));
    const std::size_t budget = !graph.only_maps() ? budget_for_tiles : fusible <= few_maps ? SIZE_MAX : budget_for_maps;
    return cheapest_cover(graph.graph(), cost, runs_of(graph), budget);
}

Cover Search::cover_graph(std::span<const Step> steps) {
    const StepGraph& graph = graphs_.try_emplace(steps.data(), program_, steps).first->second;
    Cover cover;
    for (const NodeSet& group : choose_groups(graph)) {
        if (group.count() == 1) {
            const Covered alone = graph.steps_of(group);
            cover.append(cover_node(alone));
            cover.order.insert(cover.order.end(), alone.begin(), alone.end());
            continue;
        }
        const Fusion& fusion = fuse(graph, group);
        cover.append(cover_group(fusion));
        for (const Step& step : fusion.steps) cover.order.push_back(&step);
    }
    return cover;
}

Cover Search::cover_steps(const prepare::Steps& steps) {
    Cover cover;
    Covered order;
    for (auto next = steps.begin(); next != steps.end();) {
        if (is_barrier(*next)) {
            cover.append(cover_step(*next));
            order.push_back(&*next++);
            continue;
        }
        const auto most = std::min<std::ptrdiff_t>(most_nodes, steps.end() - next);
        const std::span<const Step> between(next, std::find_if(next, next + most, is_barrier));
        Cover part = remembered({between.data()}, true, [&] { return cover_graph(between); });
        order.insert(order.end(), part.order.begin(), part.order.end());
        cover.append(std::move(part));
        next += std::ssize(between);
    }
    cover.orders[&steps] = std::move(order);
    return cover;
}

}  // namespace tegula::plan
