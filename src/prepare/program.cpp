#include "prepare/program.h"

#include "prepare/order.h"
#include "prepare/passes.h"
#include "prepare/steps.h"

namespace tegula::prepare {

using namespace ir;

std::unique_ptr<Program> prepare(const Call& call, std::optional<Liberties> liberties) {
    auto program = std::make_unique<Program>(call, liberties);
    Kernel& kernel = program->call.kernel;
    Intervals& intervals = program->intervals;
    const auto tidy = [&] {
        simplify(program->call, intervals);
        prune(kernel);
    };

    inline_indices(kernel);
    specialise(*program);
    separate_windows(kernel, intervals);
    shorten_sums(kernel);
    choose_stages(kernel, intervals);
    make_scans(kernel, intervals);
    tidy();
    // An array that turns into scalars may have held the subscripts of another.
    while (scalarise(kernel)) tidy();
    sink_stores(kernel, intervals);
    tidy();
    tabulate_scalars(kernel, intervals);
    make_tables(kernel, intervals);
    clamp_gathers(kernel, intervals);
    narrow(kernel, intervals);

    program->steps = split(kernel, intervals);
    find_liveness(kernel, program->steps, results_of(kernel));
    if (order_steps(kernel, program->steps)) mark_liveness(kernel, program->steps, results_of(kernel));
    return program;
}

bool in_memory(const Kernel& kernel, VarId var) {
    const Var& info = kernel[var];
    return !info.shape.empty() || info.role == Role::Mutable || info.role == Role::Value;
}

VarSet inputs_of(const Kernel& kernel, const Stage& stage) {
    VarSet vars = reads_of(kernel, stage.body);
    for (const Range& range : stage.ranges) {
        vars.merge(reads_of(kernel, range.begin));
        vars.merge(reads_of(kernel, range.end));
    }
    const VarSet locals = locals_of(stage.body);
    std::erase_if(vars, [&](VarId var) { return locals.contains(var) || !in_memory(kernel, var); });
    return vars;
}

}  // namespace tegula::prepare
