#include "report/kernels.h"

#include <algorithm>

#include "report/words.h"

namespace tegula::report {
namespace {

void count_step(const prepare::Step& step, double times, ShownKernel& kernel) {
    prepare::Program& program = *kernel.program;
    if (const auto* stage = std::get_if<prepare::Stage>(&step.node)) {
        const plan::StageCounts counts = plan::count_stage(program, *stage);
        kernel.stages.push_back(&step);
        kernel.operations += times * counts.cells * (counts.work.operations + counts.work.scalar_operations);
        kernel.uses_f64 = kernel.uses_f64 || counts.work.double_operations > 0;
        kernel.widest = std::max(kernel.widest, counts.work.widest);
    } else if (const auto* loop = std::get_if<prepare::Loop>(&step.node)) {
        const double steps = plan::expected_iterations(program.intervals, loop->range);
        for (const prepare::Step& inner : loop->body) count_step(inner, times * steps, kernel);
    } else if (const auto* branch = std::get_if<prepare::Branch>(&step.node)) {
        const auto known = ir::known_value(program.call.kernel, program.call.arguments, branch->condition);
        const double taken = known ? known->as_double() : 0.5;
        for (const prepare::Step& inner : branch->then) count_step(inner, times * taken, kernel);
        for (const prepare::Step& inner : branch->otherwise) count_step(inner, times * (1 - taken), kernel);
    }
}

void list_kernels(const plan::Plan& plan, const prepare::Steps& steps, std::vector<const plan::KernelPlan*>& found) {
    for (std::size_t i = 0; i < steps.size(); ++i) {
        if (const auto kernel = plan.kernels.find(&steps[i]); kernel != plan.kernels.end()) {
            found.push_back(&kernel->second);
            i += kernel->second.step_count - 1;
        } else {
            for (const prepare::Steps* body : bodies_of(steps[i])) list_kernels(plan, *body, found);
        }
    }
}

}  // namespace

std::vector<const prepare::Steps*> bodies_of(const prepare::Step& step) {
    if (const auto* loop = std::get_if<prepare::Loop>(&step.node)) return {&loop->body};
    if (const auto* branch = std::get_if<prepare::Branch>(&step.node)) return {&branch->then, &branch->otherwise};
    return {};
}

std::vector<ShownKernel> kernels_of(prepare::Program& program, const plan::Plan& plan, int first_number) {
    std::vector<const plan::KernelPlan*> plans;
    list_kernels(plan, *plan.steps, plans);
    std::vector<ShownKernel> kernels;
    for (std::size_t i = 0; i < plans.size(); ++i) {
        ShownKernel kernel{first_number + static_cast<int>(i), &program, &plan.device, plans[i],
                           &plan.report.kernels.at(i)};
        const double once = kernel.plan->cost.seconds;
        const double runs = once > 0 ? kernel.report->predicted_seconds / once : 0;
        for (const prepare::Step* step : kernel.plan->covered) count_step(*step, runs, kernel);
        kernels.push_back(std::move(kernel));
    }
    return kernels;
}

std::vector<const ShownKernel*> by_cost(const std::vector<ShownKernel>& kernels) {
    std::vector<const ShownKernel*> order;
    order.reserve(kernels.size());
    for (const ShownKernel& kernel : kernels) order.push_back(&kernel);
    std::ranges::stable_sort(order, std::greater(),
                             [](const ShownKernel* kernel) { return kernel->report->predicted_seconds; });
    return order;
}

std::string manner_of(const ShownKernel& kernel) {
    const plan::KernelPlan& plan = *kernel.plan;
    if (plan.tiling != plan::Tiling::None)
        return (plan.hexagons ? "hexagons, " : "ghost zones, ") + counted(plan.depth, "step") + " deep";
    if (plan.pipeline) return "pipeline";
    if (plan.filter) return "filter";
    if (plan.group) return plan.register_tile ? "register tiles" : "tiles";
    if (plan.staging) return "staged windows";
    if (plan.tile.empty()) return "one thread";
    return kernel.report->stages.size() > 1 ? "merged stages" : "straight from memory";
}

}  // namespace tegula::report
