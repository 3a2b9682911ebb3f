#include "ir/outline.h"

#include <fmt/core.h>

#include <algorithm>

namespace tegula::ir {
namespace {

/// Whether every call that is cut from the kernel has the variable as it is.
bool is_everywhere(const Var& var) { return var.role == Role::Table || (var.role == Role::Input && var.shape.empty()); }

void add_live(const Kernel& kernel, const VarSet& read, VarSet& live) {
    for (const VarId var : read) {
        if (!is_everywhere(kernel[var])) live.insert(var);
    }
}

void pass_back(const Kernel& kernel, const Stmt& stmt, VarSet& live, const VarSet& live_at_break) {
    if (const auto* let = as<Let>(stmt)) live.erase(let->var);
    if (const auto* declare = as<Declare>(stmt)) live.erase(declare->var);
    if (const auto* store = as<Store>(stmt)) live.insert(store->var);
    if (as<Break>(stmt) != nullptr) live = live_at_break;
    if (const auto* copy = as<Copy>(stmt)) {
        live.erase(copy->to);
        live.insert(copy->from);
    } else if (const auto* branch = as<If>(stmt)) {
        VarSet other = live_before(kernel, branch->otherwise, live, live_at_break);
        live = live_before(kernel, branch->then, std::move(live), live_at_break);
        live.merge(other);
    } else if (const auto* loop = as<For>(stmt)) {
        // What is live at the start of a turn is used in that turn, or else after the loop.
        live.merge(live_before(kernel, loop->body, {}, {}));
        live.erase(loop->range.var);
    } else if (const auto* each = as<Each>(stmt)) {
        VarSet used = reads_of(kernel, each->body);
        used.merge(writes_of(each->body));
        for (const VarId local : locals_of(each->body)) used.erase(local);
        for (const Range& range : each->ranges) used.erase(range.var);
        add_live(kernel, used, live);
    }
    for (const ExprId expr : exprs_of(stmt)) add_live(kernel, reads_of(kernel, expr), live);
}

/// Neither the language nor any pass makes such a name.
std::string port_name(const Kernel& kernel, VarId var) { return fmt::format("{} in {}", kernel[var].name, var.index); }

}  // namespace

VarSet live_before(const Kernel& kernel, const Block& block, VarSet live_after, const VarSet& live_at_break) {
    for (auto stmt = block.rbegin(); stmt != block.rend(); ++stmt) pass_back(kernel, *stmt, live_after, live_at_break);
    return live_after;
}

Outlined outline(Call whole, Block block, const VarSet& live_after) {
    Outlined out{std::move(whole)};
    Kernel& kernel = out.call.kernel;
    NamedArrays& arguments = out.call.arguments;
    Builder build(kernel);
    std::erase_if(kernel.inputs, [&](VarId var) {
        if (is_everywhere(kernel[var])) return false;
        arguments.erase(kernel[var].name);
        return true;
    });
    kernel.results.clear();
    kernel.requirements.clear();
    kernel.body.clear();

    const VarSet locals = locals_of(block);
    VarSet changed = writes_of(block);
    changed.insert(locals.begin(), locals.end());
    VarSet given;
    std::ranges::set_intersection(changed, live_after, std::inserter(given, given.end()));
    const VarSet taken = live_before(kernel, block, given);
    for (const VarId var : changed) {
        if (!locals.contains(var)) kernel.body.emplace_back(Declare{var});
    }
    for (const VarId var : taken) {
        const VarId input = changed.contains(var) ? kernel.add(Var(kernel[var])) : var;
        if (kernel[input].role != Role::Input) kernel[input].name = port_name(kernel, var);
        kernel[input].role = Role::Input;
        kernel.inputs.push_back(input);
        arguments[out.arguments[var] = kernel[input].name] = outline_of(kernel, arguments, input);
        if (input == var) continue;
        kernel.body.push_back(kernel[var].shape.empty() ? Stmt(Builder::store(var, {}, build.read(input)))
                                                        : Stmt(Copy{var, input}));
    }
    std::ranges::move(block, std::back_inserter(kernel.body));
    for (const VarId var : given) {
        VarId result = var;
        if (kernel[var].role != Role::Mutable) {
            result = kernel.add(Var{kernel[var].name, kernel[var].type});
            kernel.body.insert(kernel.body.end(), {Declare{result}, Builder::store(result, {}, build.read(var))});
        }
        kernel.results.push_back({out.results[var] = fmt::format("result {}", var.index), result});
    }
    return out;
}

Turns turns_of(Call& call, const For& loop, std::int64_t count, std::int64_t least, std::int64_t most) {
    Kernel& kernel = call.kernel;
    Builder build(kernel);
    const auto argument = [&](std::string_view name, std::int64_t value) {
        kernel.inputs.push_back(
            kernel.add(Var{fmt::format("{} {}", name, kernel.var_count()), Type::I64, {}, Role::Input}));
        call.arguments[kernel[kernel.inputs.back()].name] = Array::of(Scalar::integer(Type::I64, value));
        return build.read(kernel.inputs.back());
    };
    // A small argument in a subscript would be made a constant of the code, so these are passed as large ones.
    const auto limit = [&](std::string_view name, std::int64_t value) {
        constexpr std::int64_t bias = std::int64_t{1} << 32;
        if (value > INT64_MAX - bias) return argument(name, value);
        return build.sub(argument(name, value + bias), build.index(bias));
    };
    const ExprId turns = argument("turns", count);
    const ExprId lowest = limit("least", least);
    const ExprId highest = limit("most", most);
    const VarId first = kernel.add(Var{"first", Type::I64, {}, Role::Value});
    const VarId turn = kernel.add(Var(kernel[loop.range.var]));
    const ExprId start = build.min(build.max(build.read(first), lowest), highest);
    const ExprId counter = build.add(start, build.mul(build.read(turn), build.index(loop.range.step)));
    return {For{{turn, build.index(0), turns}, substitution(kernel, {{loop.range.var, counter}})(loop.body)}, first};
}

}  // namespace tegula::ir
