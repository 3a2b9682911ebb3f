#include <algorithm>

#include "lower/kernels.h"
#include "lower/passes.h"
#include "support/overloaded.h"

namespace tegula::lower {
namespace {

using namespace ir;
using prepare::Step;

class HostLowering {
public:
    HostLowering(prepare::Program& program, const plan::Plan& plan) : program_(program), plan_(plan) {}

    Lowered run() {
        lowered_.host = lower(*plan_.steps);
        return std::move(lowered_);
    }

private:
    HostSteps lower(const prepare::Steps& steps) {
        HostSteps host;
        for (std::size_t i = 0; i < steps.size();) {
            const Step& first = steps[i];
            const auto planned = plan_.kernels.find(&first);
            if (planned == plan_.kernels.end()) {
                host.push_back(lower(first));
                ++i;
            } else {
                const plan::KernelPlan& kernel = planned->second;
                const auto lower_kernel = kernel.register_tile ? lower_register_tile
                                          : kernel.hexagons    ? lower_hexagons
                                          : kernel.pipeline    ? lower_pipeline
                                          : kernel.group       ? lower_group
                                                               : lower_stage;
                std::ranges::move(lower_kernel(program_, kernel, plan_.device, lowered_), std::back_inserter(host));
                i += kernel.step_count;
            }
            VarSet held = first.live_before;
            if (const auto* stage = std::get_if<prepare::Stage>(&first.node)) {
                for (const prepare::Write& write : stage->writes) held.insert(write.var);
            }
            for (const VarId var : held) {
                if (!steps[i - 1].live_after.contains(var)) host.emplace_back(Release{var});
            }
        }
        return host;
    }

    HostStep lower(const Step& step) {
        return std::visit(Overloaded{
                              [](const prepare::Stage&) -> HostStep { internal_error("the plan leaves out a stage"); },
                              [&](const prepare::Loop& loop) -> HostStep {
                                  return HostLoop{loop.range, lower(loop.body)};
                              },
                              [&](const prepare::Branch& branch) -> HostStep {
                                  return HostBranch{branch.condition, lower(branch.then), lower(branch.otherwise)};
                              },
                              [](const auto& same) -> HostStep { return same; },
                          },
                          step.node);
    }

    prepare::Program& program_;
    const plan::Plan& plan_;
    Lowered lowered_;
};

}  // namespace

Lowered lower(prepare::Program& program, const plan::Plan& plan) {
    Lowered lowered = HostLowering(program, plan).run();
    if (plan.device.gpu() == nullptr) return lowered;
    use_constant_memory(program.call.kernel, lowered);
    drop_unused_arguments(program.call.kernel, lowered);
    let_host_run_ahead(program, lowered);
    return lowered;
}

}  // namespace tegula::lower
