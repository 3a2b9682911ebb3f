#include "embed/loose.h"

#include <algorithm>

#include "driver/planned.h"
#include "ir/walk.h"

namespace tegula::embed {
namespace {

using ir::ExprId;
using ir::VarId;

/// About what planning takes. A longer call can afford it.
constexpr double longest_loose_seconds = 2e-3;
constexpr double most_slowdown = 1.1;
constexpr double negligible_seconds = 5e-6;

/// The variables from which shapes and ranges are made.
ir::VarSet shaping_variables(const ir::Kernel& kernel) {
    ir::VarSet vars;
    const auto add = [&](ExprId expr) { vars.merge(reads_of(kernel, expr)); };
    for (VarId var{0}; var.index < kernel.var_count(); ++var.index) std::ranges::for_each(kernel[var].shape, add);
    for (const ir::Requirement& requirement : kernel.requirements) {
        add(requirement.left);
        add(requirement.right);
    }
    std::vector<ir::Let> lets;
    ir::walk(kernel.body, [&](const ir::Stmt& stmt) {
        if (ir::as<ir::For>(stmt) != nullptr || ir::as<ir::Each>(stmt) != nullptr)
            std::ranges::for_each(exprs_of(stmt), add);
        if (const auto* let = ir::as<ir::Let>(stmt)) lets.push_back(*let);
    });
    for (auto let = lets.rbegin(); let != lets.rend(); ++let) {
        if (vars.contains(let->var)) add(let->value);
    }
    return vars;
}

}  // namespace

std::set<std::string> loosen(ir::Call& call, std::set<std::string> integers, driver::Machine& machine,
                             const plan::Schedule& pins) {
    if (integers.empty() || machine.target() == driver::Target::Interp) return {};
    for (const VarId var : shaping_variables(call.kernel)) {
        if (call.kernel[var].role == ir::Role::Input) integers.erase(call.kernel[var].name);
    }
    if (integers.empty()) return {};
    const auto seconds = [&](const ir::Call& one) {
        return driver::Planned(one, machine.device(), pins).plan.report.predicted_seconds;
    };
    const double exact = seconds(call);
    if (exact > longest_loose_seconds) return {};
    ir::Call loose = call;
    for (const std::string& name : integers) loose.arguments.at(name).data.reset();
    if (seconds(loose) > most_slowdown * exact + negligible_seconds) return {};
    call = std::move(loose);
    return integers;
}

}  // namespace tegula::embed
