#include "checkpoint/pieces.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "prepare/passes.h"

namespace tegula::checkpoint {
namespace {

using namespace ir;

/// Of a table that is worth working out again, and of the turns that this takes.
constexpr double most_repeated_elements = 256;
constexpr double most_repeated_turns = 4096;

/// Infinite if the arguments do not tell.
double turns_in(const Call& call, const Stmt& stmt) {
    const auto length = [&](const Range& range) {
        const auto begin = known_value(call.kernel, call.arguments, range.begin);
        const auto end = known_value(call.kernel, call.arguments, range.end);
        return begin && end ? std::max(1.0, std::abs(end->as_double() - begin->as_double())) : HUGE_VAL;
    };
    double turns = 1;
    for (const Block* block : blocks_of(stmt)) {
        for (const Stmt& inner : *block) turns = std::max(turns, turns_in(call, inner));
    }
    if (const auto* loop = as<For>(stmt)) turns *= length(loop->range);
    if (const auto* each = as<Each>(stmt)) {
        for (const Range& range : each->ranges) turns *= length(range);
    }
    return turns;
}

/// Makes each Break that leaves the block's loop set a flag first.
void mark_breaks(Block& block, const Store& mark) {
    for (Stmt& stmt : std::exchange(block, {})) {
        if (as<Break>(stmt) != nullptr) block.emplace_back(mark);
        if (auto* branch = as<If>(stmt)) {
            mark_breaks(branch->then, mark);
            mark_breaks(branch->otherwise, mark);
        }
        block.push_back(std::move(stmt));
    }
}

}  // namespace

Pieces::Pieces(Call call, const std::vector<OuterLoop>& loops) : call_(std::move(call)) {
    prepare::inline_indices(call_.kernel);
    VarSet passed;
    for (const OuterLoop& loop : loops) {
        for (const auto& [name, var] : loop.state) passed.insert(var);
    }
    name_bounds(passed);
    find_repeated(std::move(passed));

    const Block& body = call_.kernel.body;
    const std::vector<VarSet> live = live_at_statements(call_.kernel);
    // A small argument may be read again for as long as there are pieces.
    VarSet always;
    for (std::size_t i = 0; i < body.size(); ++i) {
        if (is_repeated_[i]) always.merge(live_before(call_.kernel, {body[i]}, {}));
    }
    const auto handed_on = [&](VarSet vars) {
        vars.insert(always.begin(), always.end());
        std::erase_if(vars, [&](VarId var) { return repeated_vars_.contains(var); });
        return vars;
    };
    std::size_t begin = 0;
    for (std::size_t i = 0; i < body.size(); ++i) {
        const auto* loop = as<For>(body[i]);
        if (loop == nullptr) continue;
        if (begin < i) pieces_.push_back({begin, i, nullptr, handed_on(live[i])});
        pieces_.push_back(
            {i, i + 1, loop, handed_on(live[i + 1]), handed_on(live_between_turns(call_.kernel, *loop, live[i + 1]))});
        begin = i + 1;
    }
    // Even with no statements, it gives the results that are repeated.
    pieces_.push_back({begin, body.size(), nullptr, live.back()});
}

void Pieces::name_bounds(VarSet& passed) {
    Kernel& kernel = call_.kernel;
    for (Stmt& stmt : std::exchange(kernel.body, {})) {
        for (ExprId* bound : as<For>(stmt) != nullptr ? exprs_of(stmt) : std::vector<ExprId*>{}) {
            if (known_value(kernel, call_.arguments, *bound)) continue;
            const VarId var = kernel.add(Var{"bound"});
            kernel.body.insert(kernel.body.end(), {Declare{var}, Builder::store(var, {}, *bound)});
            *bound = Builder(kernel).read(var);
            passed.insert(var);
        }
        kernel.body.push_back(std::move(stmt));
    }
}

void Pieces::find_repeated(VarSet passed) {
    const Kernel& kernel = call_.kernel;
    const auto is_passed = [&](VarId var) {
        double elements = 1;
        for (const std::int64_t extent : shape_of(kernel, call_.arguments, var))
            elements *= static_cast<double>(extent);
        return passed.contains(var) || elements > most_repeated_elements;
    };
    is_repeated_.assign(kernel.body.size(), true);
    for (bool changed = true; std::exchange(changed, false);) {
        for (std::size_t i = 0; i < kernel.body.size(); ++i) {
            const Stmt& stmt = kernel.body[i];
            if (!is_repeated_[i]) continue;
            if (as<For>(stmt) == nullptr && turns_in(call_, stmt) <= most_repeated_turns &&
                std::ranges::none_of(set_by(stmt), is_passed) &&
                std::ranges::none_of(live_before(kernel, {stmt}, {}), is_passed))
                continue;
            is_repeated_[i] = false;
            passed.merge(set_by(stmt));
            changed = true;
        }
    }
    for (std::size_t i = 0; i < kernel.body.size(); ++i) {
        if (is_repeated_[i]) repeated_vars_.merge(set_by(kernel.body[i]));
    }
}

Block Pieces::repeated_before(const Piece& piece) const {
    Block block;
    for (std::size_t i = 0; i < piece.begin; ++i) {
        // A check has been made by the piece that holds it.
        if (is_repeated_[i] && !set_by(call_.kernel.body[i]).empty()) block.push_back(call_.kernel.body[i]);
    }
    return block;
}

Outlined Pieces::statements(const Piece& piece) const {
    Block block = repeated_before(piece);
    for (std::size_t i = piece.begin; i < piece.end; ++i) block.push_back(call_.kernel.body[i]);
    return outline(call_, std::move(block), piece.live_after);
}

Pieces::Chunk Pieces::turns(const Piece& piece, std::int64_t count, std::int64_t least, std::int64_t most) const {
    Call call = call_;
    Turns turns = turns_of(call, *piece.loop, count, least, most);
    Block block = repeated_before(piece);
    VarSet live = piece.live_between;
    VarId broke;
    if (breaks_out(turns.loop.body)) {
        broke = call.kernel.add(Var{"broke", Type::Bool});
        block.emplace_back(Declare{broke});
        mark_breaks(turns.loop.body, Builder::store(broke, {}, Builder(call.kernel).boolean(true)));
        live.insert(broke);
    }
    block.emplace_back(std::move(turns.loop));
    return {outline(std::move(call), std::move(block), live), turns.first, broke};
}

}  // namespace tegula::checkpoint
