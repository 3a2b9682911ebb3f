// The part of the search that offers pipelines.

#include <algorithm>
#include <numeric>

#include "plan/arithmetic.h"
#include "plan/pipeline_model.h"
#include "plan/search.h"

namespace tegula::plan {
namespace {

using prepare::Step;

/// A longer one would take too long to compile.
constexpr std::size_t longest_pipeline = 64;
/// A chain is cut in no more than this many places, its ends included.
constexpr std::size_t most_cuts = 10;

double live_bytes(prepare::Program& program, const Step& step) {
    double total = 0;
    for (const ir::VarId var : step.live_after) {
        double bytes = byte_size(program.call.kernel[var].type);
        for (std::size_t axis = 0; axis < program.call.kernel[var].shape.size(); ++axis)
            bytes *= real(program.intervals.estimate.extent(var, axis));
        total += bytes;
    }
    return total;
}

/// The places at which a chain of nodes is best cut, given the bytes that are live after each: where they are fewer
/// than on either side, or else few, and spread along a long chain.
std::vector<std::size_t> cuts_of(const std::vector<double>& bytes) {
    const std::size_t count = bytes.size();
    const auto rank = [&](std::size_t cut) {
        const bool dips = (cut < 2 || bytes[cut - 1] <= bytes[cut - 2]) && bytes[cut - 1] < bytes[cut];
        return std::pair(!dips, bytes[cut - 1]);
    };
    const std::size_t parts = std::max(most_cuts - 2, 4 * count / longest_pipeline);
    std::vector<std::size_t> cuts{0};
    for (std::size_t part = 0; part < parts; ++part) {
        std::vector<std::size_t> places((count - 1) * (part + 1) / parts - (count - 1) * part / parts);
        std::iota(places.begin(), places.end(), 1 + (count - 1) * part / parts);
        if (!places.empty()) cuts.push_back(std::ranges::min(places, {}, rank));
    }
    cuts.push_back(count);
    return cuts;
}

/// Whether a plain stage would take some of its elements one at a time.
bool gains_alone(const Link& link) {
    const auto repeats = [&](const Link::Use& use) { return use.reach[link.rank() - 1].divisor > 1; };
    return link.channels > 1 || std::ranges::any_of(link.uses, repeats);
}

}  // namespace

Cover Search::cover_pipeline(Subject subject, const Covered& steps, const ir::VarSet& outputs) {
    const auto is_link = [&](const Step* step) { return pipelines_.link(*step) != nullptr; };
    if (std::ranges::count_if(steps, is_link) == 1 &&
        (cpu_ == nullptr || !gains_alone(*pipelines_.link(**std::ranges::find_if(steps, is_link)))))
        return {};
    const std::optional<Pipeline> pipeline = pipelines_.join(steps, outputs);
    if (!pipeline || pipeline->nodes.size() > longest_pipeline) return {};
    subject.insist = false;
    Cover cover = choose(subject, pins_, [&](const Schedule& pins, const Model::Offer& offer) {
                      cpu_ != nullptr ? pipeline_plans(program_, *pipeline, *cpu_, pins, offer)
                                      : pipeline_plans(program_, *pipeline, *gpu_, pins, offer);
                  }).value_or(Cover{});
    for (const Pipeline::Node& node : pipeline->nodes) {
        if (!cover.kernels.empty() && !node.link->stage.name.empty())
            cover.kernels.front().stages.push_back(node.link->stage.name);
    }
    return cover;
}

std::vector<NodeSet> Search::chains_of(const StepGraph& graph) {
    std::vector<NodeSet> chains(1);
    std::size_t rank = 0;
    for (std::size_t node = 0; node < graph.graph().nodes.size() && !graph.only_maps(); ++node) {
        std::size_t own = rank;
        bool joins = true;
        for (const Step* step : graph.steps_of(NodeSet().set(node))) {
            const auto& link = pipelines_.link(*step);
            joins = joins && (link || std::holds_alternative<ir::Copy>(step->node));
            if (link) own = link->rank();
        }
        if (!joins || (rank != 0 && own != rank)) chains.emplace_back();
        chains.back()[node] = joins;
        rank = joins ? own : 0;
    }
    std::erase_if(chains, [](const NodeSet& chain) { return chain.count() < 2; });
    return chains;
}

std::vector<NodeSet> Search::pipeline_runs(const StepGraph& graph, const NodeSet& chain) {
    const std::vector<std::size_t> nodes = members_of(chain);
    std::vector<double> bytes;
    for (const std::size_t node : nodes)
        bytes.push_back(live_bytes(program_, *graph.steps_of(NodeSet().set(node)).back()));
    const std::vector<std::size_t> cuts = cuts_of(bytes);
    std::vector<NodeSet> runs;
    for (auto begin = cuts.begin(); begin != cuts.end(); ++begin) {
        NodeSet run;
        for (auto end = begin + 1; end != cuts.end() && *end - *begin <= longest_pipeline; ++end) {
            for (std::size_t i = end[-1]; i < *end; ++i) run.set(nodes[i]);
            if (run.count() > 1) runs.push_back(run);
        }
    }
    return runs;
}

}  // namespace tegula::plan
