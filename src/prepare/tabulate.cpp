#include <algorithm>

#include "ir/walk.h"
#include "prepare/passes.h"

namespace tegula::prepare {
namespace {

using namespace ir;

/// A loop keeps its scalars if their tables would take real memory.
constexpr std::int64_t most_entries = 1 << 21;

bool touches_arrays(const Kernel& kernel, const Stmt& stmt) {
    const Block alone{stmt};
    VarSet vars = writes_of(alone);
    vars.merge(locals_of(alone));
    return contains<Each>(alone) || std::ranges::any_of(vars, [&](VarId var) { return !kernel[var].shape.empty(); });
}

bool overlap(const VarSet& a, const VarSet& b) {
    return std::ranges::any_of(a, [&](VarId var) { return b.contains(var); });
}

/// Takes apart each If that changes both arrays and scalars, such as a count of frames, so that each of its statements
/// stands under an If of its own. Its Lets need none, since no expression can fail.
Block with_branches_apart(const Kernel& kernel, const Block& body) {
    const auto sets_scalar = [](const Stmt& stmt) {
        return as<Store>(stmt) != nullptr && as<Store>(stmt)->subscripts.empty();
    };
    const auto declares = [](const Stmt& stmt) { return as<Declare>(stmt) != nullptr; };
    Block out;
    for (const Stmt& stmt : body) {
        const auto* branch = as<If>(stmt);
        if (branch == nullptr || !touches_arrays(kernel, stmt) || std::ranges::none_of(branch->then, sets_scalar) ||
            std::ranges::any_of(branch->then, declares)) {
            out.push_back(stmt);
            continue;
        }
        for (const Stmt& part : branch->then)
            out.push_back(as<Let>(part) != nullptr ? part : If{branch->condition, {part}});
        if (!branch->otherwise.empty()) out.emplace_back(If{branch->condition, {}, branch->otherwise});
    }
    return out;
}

/// Puts the loop that fills the tables, and their Declares, in `before`.
void tabulate(Kernel& kernel, Intervals& intervals, For& loop, Block& before) {
    const Range& range = loop.range;
    const auto is_input = [&](VarId var) { return kernel[var].role == Role::Input && kernel[var].shape.empty(); };
    if (breaks_out(loop.body) || std::abs(range.step) != 1 ||
        !std::ranges::all_of(reads_of(kernel, range.begin), is_input) ||
        !std::ranges::all_of(reads_of(kernel, range.end), is_input)) {
        return;
    }
    // Statements that read what the arrays' statements produce stay with those.
    Block scalars;
    Block arrays;
    VarSet produced;
    const Block body = with_branches_apart(kernel, loop.body);
    for (const Stmt& stmt : body) {
        if (touches_arrays(kernel, stmt)) produced.merge(writes_of({stmt}));
    }
    for (const Stmt& stmt : body) {
        const bool stays = touches_arrays(kernel, stmt) || overlap(reads_of(kernel, Block{stmt}), produced);
        (stays ? arrays : scalars).push_back(stmt);
        if (stays) produced.merge(locals_of({stmt}));
    }
    VarSet moved = writes_of(scalars);
    moved.merge(locals_of(scalars));
    if (scalars.empty() || overlap(moved, writes_of(arrays)) || overlap(reads_of(kernel, scalars), writes_of(arrays)))
        return;

    VarSet listed = reads_of(kernel, arrays);
    std::erase_if(listed, [&](VarId var) { return !moved.contains(var); });
    if (!listed.empty() && !intervals.has_at_most({&range, 1}, most_entries / std::ssize(listed), Basis::Bounds))
        return;

    Builder build(kernel);
    const ExprId direction = build.index(range.step);
    const ExprId count = build.count(range);
    const ExprId round = build.mul(build.sub(build.read(range.var), range.begin), direction);
    std::map<VarId, ExprId> entries;
    for (const VarId var : listed) {
        const VarId table = kernel.add(Var{kernel[var].name, kernel[var].type, {count}});
        before.emplace_back(Declare{table});
        scalars.emplace_back(Builder::store(table, {round}, build.read(var)));
        entries[var] = build.load(table, {round});
    }
    before.emplace_back(For{range, std::move(scalars)});
    before.back() = with_fresh_locals(kernel, {before.back()}).front();
    loop.body = substitution(kernel, std::move(entries))(std::move(arrays));
}

Block tabulate_in(Kernel& kernel, Intervals& intervals, Block block) {
    Block out;
    for (Stmt& stmt : block) {
        if (as<Each>(stmt) == nullptr) {
            for (Block* inner : blocks_of(stmt)) *inner = tabulate_in(kernel, intervals, std::move(*inner));
        }
        auto* loop = as<For>(stmt);
        if (loop != nullptr && contains<Each>(loop->body)) tabulate(kernel, intervals, *loop, out);
        out.push_back(std::move(stmt));
    }
    return out;
}

}  // namespace

void tabulate_scalars(Kernel& kernel, Intervals& intervals) {
    kernel.body = tabulate_in(kernel, intervals, std::move(kernel.body));
}

}  // namespace tegula::prepare
