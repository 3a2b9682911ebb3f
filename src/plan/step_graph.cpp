#include "plan/step_graph.h"

#include <algorithm>
#include <utility>

#include "prepare/accesses.h"
#include "support/overloaded.h"

namespace tegula::plan {
namespace {

using namespace ir;
using prepare::Stage;
using prepare::Step;

/// Stages gain nothing by sharing their reads of an array with no more elements than this.
constexpr std::int64_t small_table = 4096;

struct Effects {
    VarSet mentions;
    VarSet writes;
    bool checks = false;
};

void find_effects(const Kernel& kernel, const Step& step, Effects& effects) {
    std::visit(Overloaded{
                   [&](const Stage& stage) {
                       effects.mentions.merge(prepare::inputs_of(kernel, stage));
                       for (const prepare::Write& write : stage.writes) effects.writes.insert(write.var);
                       effects.checks = effects.checks || contains<Assert>(stage.body);
                   },
                   [&](const Declare& declare) { effects.writes.insert(declare.var); },
                   [&](const Copy& copy) {
                       effects.mentions.insert(copy.from);
                       effects.writes.insert(copy.to);
                   },
                   [&](const prepare::Branch& branch) {
                       effects.mentions.merge(reads_of(kernel, branch.condition));
                       for (const Step& inner : branch.then) find_effects(kernel, inner, effects);
                       for (const Step& inner : branch.otherwise) find_effects(kernel, inner, effects);
                   },
                   [](const auto&) { internal_error("a barrier is among the steps of a graph"); },
               },
               step.node);
}

Effects effects_of(const Kernel& kernel, const Step& step) {
    Effects effects;
    find_effects(kernel, step, effects);
    effects.mentions.insert(effects.writes.begin(), effects.writes.end());
    return effects;
}

double bytes_worth_sharing(prepare::Program& program, VarId var) {
    const Kernel& kernel = program.call.kernel;
    if (prepare::constant_size(kernel, var).value_or(small_table + 1) <= small_table) return 0;
    double bytes = byte_size(kernel[var].type);
    for (std::size_t axis = 0; axis < kernel[var].shape.size(); ++axis)
        bytes *= static_cast<double>(std::max<std::int64_t>(1, program.intervals.estimate.extent(var, axis)));
    return bytes;
}

}  // namespace

bool is_map(const Kernel& kernel, const Stage& stage) {
    const auto is_index = [&](ExprId id) { return std::ranges::count(stage.ranges, kernel[id].var, &Range::var) > 0; };
    const auto is_shifted = [&](ExprId subscript) {
        return !kernel[subscript].args.empty() && kernel[subscript].op != Op::Load &&
               std::ranges::any_of(all_exprs(kernel, std::vector{subscript}), is_index);
    };
    return std::ranges::none_of(all_exprs(kernel, stage.body), [&](ExprId id) {
        return kernel[id].op == Op::Load && std::ranges::any_of(kernel[id].args, is_shifted);
    });
}

bool is_barrier(const Step& step) {
    if (const auto* branch = std::get_if<prepare::Branch>(&step.node))
        return std::ranges::any_of(branch->then, is_barrier) || std::ranges::any_of(branch->otherwise, is_barrier);
    return std::holds_alternative<prepare::Loop>(step.node) || std::holds_alternative<Break>(step.node);
}

StepGraph::StepGraph(prepare::Program& program, std::span<const Step> steps) : program_(program) {
    const Kernel& kernel = program.call.kernel;
    std::map<VarId, const Step*> declares;
    for (const Step& step : steps) {
        if (const auto* declare = std::get_if<Declare>(&step.node)) {
            declares[declare->var] = &step;
            continue;
        }
        const auto* copy = std::get_if<Copy>(&step.node);
        if (copy == nullptr || nodes_.empty() || !nodes_.back().writes.contains(copy->from)) nodes_.emplace_back();
        for (const VarId var : declares.empty() ? VarSet{} : effects_of(kernel, step).mentions) {
            if (const auto declare = declares.extract(var)) include(nodes_.back(), *declare.mapped());
        }
        include(nodes_.back(), step);
    }
    if (!declares.empty()) nodes_.emplace_back();
    for (const auto& [var, step] : declares) include(nodes_.back(), *step);
    link(steps.back().live_after);
}

void StepGraph::include(Node& node, const Step& step) {
    const Kernel& kernel = program_.call.kernel;
    const Effects effects = effects_of(kernel, step);
    for (const VarId var : effects.mentions) {
        if (step.live_before.contains(var) && !node.writes.contains(var)) node.reads.insert(var);
    }
    for (const VarId var : effects.writes) node.writes[var];
    node.checks = node.checks || effects.checks;
    const auto* stage = std::get_if<Stage>(&step.node);
    const bool is_parallel = stage != nullptr && !stage->ranges.empty();
    node.fuses = node.fuses || is_parallel || (node.steps.empty() && std::holds_alternative<Copy>(step.node));
    only_maps_ = only_maps_ && (!is_parallel || is_map(kernel, *stage));
    node.steps.push_back(&step);
}

void StepGraph::link(const VarSet& live_after) {
    std::map<VarId, std::size_t> writer;
    std::map<VarId, NodeSet> readers;
    NodeSet checks;
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
        const Node& node = nodes_[i];
        NodeSet after = checks;
        std::map<std::size_t, double> partners;
        const auto share = [&](std::size_t other, double bytes) {
            if (node.fuses && nodes_[other].fuses) partners[other] += bytes;
        };
        for (const VarId var : node.reads) {
            const double bytes = bytes_worth_sharing(program_, var);
            for (const std::size_t other : members_of(bytes > 0 ? readers[var] : NodeSet{})) share(other, bytes);
            readers[var].set(i);
            if (!writer.contains(var)) continue;
            const std::size_t producer = writer.at(var);
            after.set(producer);
            nodes_[producer].writes.at(var).readers.set(i);
            // The last reader may spare the store as well.
            const bool is_last = !node.steps.back()->live_after.contains(var) || node.writes.contains(var);
            if (!program_.call.kernel[var].shape.empty()) share(producer, (is_last ? 3 : 1.5) * bytes);
        }
        for (const auto& [var, version] : node.writes) {
            after |= std::exchange(readers[var], {});
            if (writer.contains(var)) after.set(writer.at(var));
            writer[var] = i;
        }
        FusionGraph::Node& added = graph_.add(after.reset(i));
        added.fuses = node.fuses;
        added.partners = std::move(partners);
        checks[i] = node.checks;
    }
    for (const auto& [var, node] : writer) nodes_[node].writes.at(var).outlives = live_after.contains(var);
}

std::vector<const Step*> StepGraph::steps_of(const NodeSet& group) const {
    std::vector<const Step*> steps;
    for (const std::size_t node : members_of(group)) std::ranges::copy(nodes_[node].steps, std::back_inserter(steps));
    return steps;
}

VarSet StepGraph::outputs_of(const NodeSet& group) const {
    VarSet outputs;
    for (const std::size_t node : members_of(group)) {
        for (const auto& [var, version] : nodes_[node].writes) {
            if (version.outlives || (version.readers & ~group).any()) outputs.insert(var);
        }
    }
    return outputs;
}

}  // namespace tegula::plan
