#include "report/flow.h"

#include <algorithm>
#include <utility>

namespace tegula::report {
namespace {

class FlowFinder {
public:
    explicit FlowFinder(const prepare::Program& program) : kernel_(program.call.kernel) {
        for (const ir::VarId input : kernel_.inputs) {
            if (!kernel_[input].shape.empty()) writers_[input] = {{{.var = input}, 0}};
        }
        follow(program.steps);
        for (const ir::Result& result : kernel_.results) read(result.var, {.var = result.var});
    }

    std::set<FlowEdge> edges;

private:
    /// For each variable, the nodes whose value it may hold, each with the depth of the loop whose earlier turn left it
    /// there, or 0.
    using Writers = std::map<ir::VarId, std::set<std::pair<FlowNode, int>>>;

    void read(ir::VarId var, FlowNode reader) {
        for (const auto& [writer, loop] : writers_[var]) edges.insert({writer, reader, loop > 0});
    }

    static void include(Writers& all, const Writers& more) {
        for (const auto& [var, writers] : more) all[var].insert(writers.begin(), writers.end());
    }

    void follow(const prepare::Steps& steps) {
        for (const prepare::Step& step : steps) {
            if (const auto* stage = std::get_if<prepare::Stage>(&step.node)) {
                for (const ir::VarId var : prepare::inputs_of(kernel_, *stage)) read(var, {&step});
                for (const prepare::Write& write : stage->writes) {
                    if (!write.covers && !stage->fresh.contains(write.var)) read(write.var, {&step});
                    writers_[write.var] = {{{&step}, 0}};
                }
            } else if (const auto* copy = std::get_if<ir::Copy>(&step.node)) {
                writers_[copy->to] = writers_[copy->from];
            } else if (const auto* declare = std::get_if<ir::Declare>(&step.node)) {
                writers_.erase(declare->var);
            } else if (const auto* branch = std::get_if<prepare::Branch>(&step.node)) {
                Writers other = writers_;
                follow(branch->then);
                std::swap(writers_, other);
                follow(branch->otherwise);
                include(writers_, other);
            } else if (const auto* loop = std::get_if<prepare::Loop>(&step.node)) {
                follow_loop(loop->body);
            }
        }
    }

    void follow_loop(const prepare::Steps& body) {
        const Writers before = writers_;
        const int depth = ++depth_;
        const auto is_older = [&](const std::pair<FlowNode, int>& writer) {
            return std::ranges::any_of(before, [&](const auto& entry) { return entry.second.contains(writer); });
        };
        // Each turn takes a value through one more renaming. Few pass through more, and nested loops multiply the work.
        for (int turn = 0; turn < (depth <= 2 ? 4 : depth <= 4 ? 2 : 1); ++turn) {
            follow(body);
            relabel([&](const auto& writer) { return is_older(writer) ? writer.second : depth; });
        }
        relabel([&](const auto& writer) { return writer.second == depth ? 0 : writer.second; });
        --depth_;
    }

    template <class Label>
    void relabel(const Label& label) {
        for (auto& [var, writers] : writers_) {
            for (const auto& writer : std::exchange(writers, {})) writers.emplace(writer.first, label(writer));
        }
    }

    const ir::Kernel& kernel_;
    Writers writers_;
    int depth_ = 0;
};

}  // namespace

std::set<FlowEdge> find_flow(const prepare::Program& program) { return FlowFinder(program).edges; }

}  // namespace tegula::report
