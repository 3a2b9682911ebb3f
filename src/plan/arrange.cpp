#include "plan/arrange.h"

#include "prepare/steps.h"

namespace tegula::plan {
namespace {

using prepare::Step;
using prepare::Steps;

class Arranger {
public:
    Arranger(Cover& cover, Plan& plan) : orders_(cover.orders), plan_(plan) {
        for (Cover::Kernel& kernel : cover.kernels) kernels_[kernel.plan.first] = &kernel.plan;
    }

    void copy(const Steps& from, Steps& to) {
        const std::vector<const Step*>& order = orders_.at(&from);
        to.resize(order.size());
        for (std::size_t i = 0; i < order.size(); ++i) {
            const Step& step = *order[i];
            if (const auto found = kernels_.find(&step); found != kernels_.end()) {
                KernelPlan& kernel = plan_.kernels[&to[i]] = std::move(*found->second);
                kernel.first = &to[i];
                for (std::size_t k = 0; k < kernel.step_count; ++k) to[i + k].node = order[i + k]->node;
                i += kernel.step_count - 1;
            } else if (const auto* loop = std::get_if<prepare::Loop>(&step.node)) {
                copy(loop->body, to[i].node.emplace<prepare::Loop>(prepare::Loop{loop->range}).body);
            } else if (const auto* branch = std::get_if<prepare::Branch>(&step.node)) {
                auto& same = to[i].node.emplace<prepare::Branch>(prepare::Branch{branch->condition});
                copy(branch->then, same.then);
                copy(branch->otherwise, same.otherwise);
            } else {
                to[i].node = step.node;
            }
        }
    }

private:
    const Cover::Orders& orders_;
    Plan& plan_;
    std::map<const Step*, KernelPlan*> kernels_;
};

}  // namespace

void arrange(const prepare::Program& program, Cover cover, Plan& plan) {
    auto steps = std::make_shared<Steps>();
    Arranger(cover, plan).copy(program.steps, *steps);
    prepare::mark_liveness(program.call.kernel, *steps, prepare::results_of(program.call.kernel));
    plan.steps = std::move(steps);
}

}  // namespace tegula::plan
