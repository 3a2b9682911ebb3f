#include "ranks/resumption.h"

#include <algorithm>

#include "ir/outline.h"
#include "ranks/survey.h"

namespace tegula::ranks {
namespace {

using namespace ir;

Block::const_iterator loop_counted_by(const Block& block, VarId counter) {
    return std::ranges::find_if(
        block, [&](const Stmt& stmt) { return as<For>(stmt) != nullptr && as<For>(stmt)->range.var == counter; });
}

bool sets_any(const Stmt& stmt, const VarSet& vars) {
    if (const auto* let = as<Let>(stmt)) return vars.contains(let->var);
    if (const auto* declare = as<Declare>(stmt)) return vars.contains(declare->var);
    return std::ranges::any_of(writes_of({stmt}), [&](VarId var) { return vars.contains(var); });
}

}  // namespace

bool can_resume(const Survey& survey, VarId counter) {
    const auto loop = loop_counted_by(survey.kernel().body, counter);
    return loop != survey.kernel().body.end() && survey.stage_at(*loop) == nullptr;
}

Remainder remainder_of(const Survey& survey, const Resumption& resumption, const VarSet& results) {
    if (!can_resume(survey, resumption.counter)) internal_error("ranks cannot resume in this loop");
    const Kernel& kernel = survey.kernel();
    const auto loop = loop_counted_by(kernel.body, resumption.counter);
    Remainder rest;
    for (auto stmt = loop; stmt != kernel.body.end(); ++stmt) rest.later.push_back(&*stmt);

    // The loop's bounds are not worked out again.
    VarSet live = live_before(kernel, Block(loop + 1, kernel.body.end()), results);
    live.merge(live_before(kernel, as<For>(*loop)->body, {}));
    live.erase(resumption.counter);
    for (const VarId var : live) (resumption.state.contains(var) ? rest.restored : rest.kept).insert(var);

    live = rest.kept;
    for (auto stmt = std::make_reverse_iterator(loop); stmt != kernel.body.rend(); ++stmt) {
        if (!sets_any(*stmt, live)) continue;
        live = live_before(kernel, {*stmt}, std::move(live));
        rest.earlier.push_back(&*stmt);
    }
    std::ranges::reverse(rest.earlier);
    return rest;
}

}  // namespace tegula::ranks
