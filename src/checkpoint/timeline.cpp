#include "checkpoint/timeline.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "ir/fold.h"
#include "ir/outline.h"

namespace tegula::checkpoint {
namespace {

using namespace ir;

void open_branches(Call& call, Block block, std::map<VarId, Scalar>& known) {
    const Lookup lookup = [&](const Expr& leaf, std::span<const Scalar>) -> std::optional<Scalar> {
        const auto found = leaf.op == Op::Read ? known.find(leaf.var) : known.end();
        return found == known.end() ? std::nullopt : std::optional(found->second);
    };
    for (Stmt& stmt : block) {
        if (const auto* let = as<Let>(stmt)) {
            if (const auto value = evaluate(call.kernel, let->value, lookup)) known[let->var] = *value;
        }
        auto* branch = as<If>(stmt);
        if (const auto taken = branch != nullptr ? evaluate(call.kernel, branch->condition, lookup) : std::nullopt) {
            open_branches(call, std::move(taken->bits != 0 ? branch->then : branch->otherwise), known);
        } else {
            call.kernel.body.push_back(std::move(stmt));
        }
    }
}

bool meets(const VarSet& some, const VarSet& others) {
    return std::ranges::any_of(some, [&](VarId var) { return others.contains(var); });
}

/// Follows what the outer loops have a hand in, from one statement to the next.
class Influence {
public:
    /// Whether the statement is a loop, or uses what one has left.
    bool pass(const Kernel& kernel, const Stmt& stmt) {
        if (as<For>(stmt) == nullptr && !meets(live_before(kernel, {stmt}, {}), vars)) return false;
        vars.merge(set_by(stmt));
        return true;
    }

    VarSet vars;
};

template <class Taken>
std::string free_name(const std::string& name, const Taken& is_taken) {
    std::string free = name;
    for (int number = 2; is_taken(free); ++number) free = fmt::format("{}#{}", name, number);
    return free;
}

}  // namespace

VarSet set_by(const Stmt& stmt) {
    if (const auto* let = as<Let>(stmt)) return {let->var};
    if (const auto* declare = as<Declare>(stmt)) return {declare->var};
    const Block alone{stmt};
    VarSet vars = writes_of(alone);
    for (const VarId local : locals_of(alone)) vars.erase(local);
    return vars;
}

std::vector<VarSet> live_at_statements(const Kernel& kernel) {
    std::vector<VarSet> live(kernel.body.size() + 1);
    for (const Result& result : kernel.results) live.back().insert(result.var);
    for (std::size_t i = kernel.body.size(); i-- > 0;) live[i] = live_before(kernel, {kernel.body[i]}, live[i + 1]);
    return live;
}

VarSet live_between_turns(const Kernel& kernel, const For& loop, VarSet live_after) {
    live_after.merge(live_before(kernel, loop.body, {}));
    live_after.erase(loop.range.var);
    return live_after;
}

Timeline timeline_of(Call call) {
    Kernel& kernel = call.kernel;
    std::map<VarId, Scalar> known;
    for (const VarId input : kernel.inputs) {
        const Array& given = call.arguments.at(kernel[input].name);
        if (kernel[input].shape.empty() && given.data) known[input] = given.at(0);
    }
    open_branches(call, std::exchange(kernel.body, {}), known);

    // A Value could be inlined where it is used, and would then be nowhere to be saved from.
    Influence early;
    for (Stmt& stmt : std::exchange(kernel.body, {})) {
        const auto* let = as<Let>(stmt);
        if (early.pass(kernel, stmt) && let != nullptr) {
            kernel[let->var].role = Role::Mutable;
            kernel.body.insert(kernel.body.end(), {Declare{let->var}, Builder::store(let->var, {}, let->value)});
        } else {
            kernel.body.push_back(std::move(stmt));
        }
    }

    std::vector<OuterLoop> loops;
    const std::vector<VarSet> live = live_at_statements(kernel);
    Influence influence;
    for (std::size_t i = 0; i < kernel.body.size(); ++i) {
        influence.pass(kernel, kernel.body[i]);
        const auto* loop = as<For>(kernel.body[i]);
        if (loop == nullptr) continue;
        const auto names_a_loop = [&](const std::string& name) {
            return std::ranges::count(loops, name, &OuterLoop::name) > 0;
        };
        OuterLoop outer{free_name(kernel[loop->range.var].name, names_a_loop), loop->range.var};
        const auto names_a_variable = [&](const std::string& name) { return outer.state.contains(name); };
        for (const VarId var : live_between_turns(kernel, *loop, live[i + 1])) {
            if (influence.vars.contains(var)) outer.state.emplace(free_name(kernel[var].name, names_a_variable), var);
        }
        loops.push_back(std::move(outer));
    }
    return {std::move(call), std::move(loops)};
}

std::string saved_parameter(const std::string& variable) { return "saved " + variable; }

Call remainder(const Timeline& timeline, const OuterLoop& loop, std::int64_t next, std::int64_t end) {
    Call call = timeline.call;
    Kernel& kernel = call.kernel;
    Builder build(kernel);
    const auto add_parameter = [&](Var var, const std::string& name) {
        var.name = name;
        var.role = Role::Input;
        kernel.inputs.push_back(kernel.add(std::move(var)));
        call.arguments[name] = outline_of(kernel, call.arguments, kernel.inputs.back());
        return kernel.inputs.back();
    };
    // As parameters, the bounds need no new code for each place that a run resumes from.
    const auto bound = [&](const std::string& name, std::int64_t value) {
        const VarId var = add_parameter({}, name);
        call.arguments[name] = Array::of(Scalar::integer(Type::I64, value));
        return build.read(var);
    };

    const Block whole = std::exchange(kernel.body, {});
    const auto place = std::ranges::find_if(
        whole, [&](const Stmt& stmt) { return as<For>(stmt) != nullptr && as<For>(stmt)->range.var == loop.counter; });
    Block rest(place, whole.end());
    Range& range = as<For>(rest.front())->range;
    range.begin = bound("next turn", next);
    range.end = bound("end of turns", end);
    for (const auto& [name, var] : loop.state) {
        const VarId saved = add_parameter(kernel[var], saved_parameter(name));
        rest.insert(rest.begin(), kernel[var].shape.empty() ? Stmt(Builder::store(var, {}, build.read(saved)))
                                                            : Stmt(Copy{var, saved}));
    }

    // Of the earlier statements, those stay that work out from the arguments alone something that is still needed.
    Influence influence;
    Block earlier;
    std::copy_if(whole.begin(), place, std::back_inserter(earlier),
                 [&](const Stmt& stmt) { return !influence.pass(kernel, stmt); });
    VarSet results;
    for (const Result& result : kernel.results) results.insert(result.var);
    VarSet live = live_before(kernel, rest, results);
    VarSet written = writes_of(rest);
    for (auto stmt = earlier.rbegin(); stmt != earlier.rend(); ++stmt) {
        const VarSet set = set_by(*stmt);
        if (!meets(set, live) && !(as<Declare>(*stmt) != nullptr && meets(set, written))) continue;
        written.insert(set.begin(), set.end());
        live = live_before(kernel, {*stmt}, std::move(live));
        kernel.body.push_back(*stmt);
    }
    std::ranges::reverse(kernel.body);
    std::ranges::move(rest, std::back_inserter(kernel.body));
    std::erase_if(kernel.inputs, [&](VarId input) {
        return !kernel[input].shape.empty() && !live.contains(input) && call.arguments.erase(kernel[input].name) > 0;
    });
    return call;
}

}  // namespace tegula::checkpoint
