#include <algorithm>

#include "prepare/steps.h"
#include "support/overloaded.h"

namespace tegula::prepare {
namespace {

using namespace ir;

class Liveness {
public:
    explicit Liveness(const Kernel& kernel) : kernel_(kernel) {}

    /// What is live before the steps, given what is live after them and after the loop that a Break leaves.
    VarSet before(Steps& steps, VarSet live, const VarSet& at_break) {
        for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
            step->live_after = live;
            std::visit(Overloaded{
                           [&](const Stage& stage) { pass(stage, live); },
                           [&](const Declare& declare) { live.erase(declare.var); },
                           [&](const Copy& copy) {
                               if (live.erase(copy.to) > 0) live.insert(copy.from);
                           },
                           [&](Loop& loop) { pass(loop, live); },
                           [&](Branch& branch) {
                               VarSet other = before(branch.otherwise, live, at_break);
                               live = before(branch.then, live, at_break);
                               live.merge(other);
                               use(branch.condition, live);
                           },
                           [&](const Break&) { live = at_break; },
                       },
                       step->node);
            step->live_before = live;
        }
        return live;
    }

private:
    void use(ExprId expr, VarSet& live) const {
        for (const VarId var : reads_of(kernel_, expr)) {
            if (in_memory(kernel_, var)) live.insert(var);
        }
    }

    void pass(const Stage& stage, VarSet& live) const {
        const VarSet read = inputs_of(kernel_, stage);
        live.insert(read.begin(), read.end());
        for (const Write& write : stage.writes) {
            if (write.covers && (stage.ranges.empty() || !read.contains(write.var))) {
                live.erase(write.var);
            } else {
                live.insert(write.var);
            }
        }
    }

    void pass(Loop& loop, VarSet& live) {
        const VarSet after = live;
        std::size_t count = 0;
        do {
            count = live.size();
            live.merge(before(loop.body, live, after));
        } while (live.size() != count);
        use(loop.range.begin, live);
        use(loop.range.end, live);
    }

    const Kernel& kernel_;
};

void drop_unused(Steps& steps) {
    std::erase_if(steps, [](const Step& step) {
        const auto* declare = std::get_if<Declare>(&step.node);
        const auto* copy = std::get_if<Copy>(&step.node);
        const auto* stage = std::get_if<Stage>(&step.node);
        if (stage != nullptr && stage->ranges.empty() && !contains<Assert>(stage->body)) {
            return std::ranges::none_of(stage->writes,
                                        [&](const Write& write) { return step.live_after.contains(write.var); });
        }
        return (declare != nullptr && !step.live_after.contains(declare->var)) ||
               (copy != nullptr && !step.live_after.contains(copy->to));
    });
    for (Step& step : steps) {
        if (auto* loop = std::get_if<Loop>(&step.node)) drop_unused(loop->body);
        if (auto* branch = std::get_if<Branch>(&step.node)) {
            drop_unused(branch->then);
            drop_unused(branch->otherwise);
        }
    }
}

}  // namespace

VarSet results_of(const Kernel& kernel) {
    VarSet results;
    for (const Result& result : kernel.results) results.insert(result.var);
    return results;
}

VarSet mark_liveness(const Kernel& kernel, Steps& steps, const VarSet& live_after) {
    return Liveness(kernel).before(steps, live_after, {});
}

void find_liveness(const Kernel& kernel, Steps& steps, const VarSet& live_after) {
    mark_liveness(kernel, steps, live_after);
    drop_unused(steps);
}

}  // namespace tegula::prepare
