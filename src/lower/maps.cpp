#include "lower/maps.h"

#include <algorithm>

#include "ir/lanes.h"
#include "plan/rolling.h"
#include "prepare/accesses.h"

namespace tegula::lower {
namespace {

using namespace ir;

/// From this many expressions on, a test of the row's end costs nothing beside the cell.
constexpr std::size_t long_cell = 200;
constexpr std::int64_t line_bytes = 64;
/// Prefetches run at least this far ahead.
constexpr std::int64_t ahead_bytes = 1024;
constexpr std::int64_t most_prefetches = 96;
constexpr int least_streamed_bytes = 16;

/// Whether the statement sets every element of the array, given loops around it that cover some of its extents.
bool sets_whole(const Kernel& kernel, const Stmt& stmt, VarId array, std::map<VarId, ExprId> extents) {
    if (const auto* loop = as<For>(stmt)) {
        if (integer_of(kernel, loop->range.begin) != 0 || loop->range.step != 1 || breaks_out(loop->body)) return false;
        extents[loop->range.var] = loop->range.end;
        return std::ranges::any_of(loop->body,
                                   [&](const Stmt& inner) { return sets_whole(kernel, inner, array, extents); });
    }
    const auto* store = as<Store>(stmt);
    if (store == nullptr || store->var != array) return false;
    for (std::size_t axis = 0; axis < store->subscripts.size(); ++axis) {
        const Expr& subscript = kernel[store->subscripts[axis]];
        const auto counter = subscript.op == Op::Read ? extents.find(subscript.var) : extents.end();
        if (counter == extents.end() || counter->second != kernel[array].shape[axis]) return false;
        extents.erase(counter);
    }
    return extents.empty();
}

void skip_clearing(Kernel& kernel, const Block& body) {
    VarSet untouched;
    for (const Stmt& stmt : body) {
        const auto* declare = as<Declare>(stmt);
        if (declare != nullptr && !kernel[declare->var].shape.empty()) untouched.insert(declare->var);
        for (const Block* inner : blocks_of(stmt)) skip_clearing(kernel, *inner);
        if (untouched.empty()) continue;
        const Block one{stmt};
        for (const VarId var : reads_of(kernel, one)) untouched.erase(var);
        for (const VarId var : writes_of(one)) {
            const auto sets = [](const Store* store) { return store->update == Update::Set; };
            if (untouched.erase(var) > 0 && std::ranges::all_of(prepare::stores_to(one, var), sets) &&
                sets_whole(kernel, stmt, var, {}))
                kernel[var].starts_unset = true;
        }
    }
}

/// The lines of the turn that lies some way ahead, for each array whose elements the loop takes one after another.
Block prefetches(KernelWriter& out, const For& loop, Variation& variation) {
    const Kernel& kernel = out.kernel;
    const VarSet locals = locals_of(loop.body);
    std::map<VarId, ExprId> firsts;
    for (const ExprId id : all_exprs(kernel, loop.body)) {
        const Expr& load = kernel[id];
        if (load.op != Op::Load || variation.varies(load.var) || variation.stride(load.args[0]) < 2) continue;
        Affine first = affine(kernel, load.args[0]);
        first.constant = 0;
        std::erase_if(first.terms, [&](const auto& term) {
            return std::ranges::any_of(reads_of(kernel, term.first), [&](VarId var) { return locals.contains(var); });
        });
        firsts.try_emplace(load.var, out.make(first));
    }
    Block hints;
    for (const auto& [array, first] : firsts) {
        const std::int64_t stride = variation.stride(first).value();
        if (stride > most_prefetches * line_bytes) return {};
        const std::int64_t size = byte_size(kernel[array].type);
        const std::int64_t turn = stride * loop.lanes;
        const std::int64_t ahead = std::max(turn, ahead_bytes / size);
        for (std::int64_t at = 0; at < turn; at += line_bytes / size)
            hints.emplace_back(Hint{Hint::Kind::Prefetch, {array}, {out.plus(first, ahead + at)}});
    }
    return std::ssize(hints) <= most_prefetches ? hints : Block{};
}

}  // namespace

void skip_clearing(KernelWriter& out, const prepare::Stage& stage) {
    if (contains<For>(stage.body)) skip_clearing(out.kernel, plan::rolled(out.kernel, stage.body, {}));
}

bool map_row(KernelWriter& out, Extent row, int lanes, const RowBody& body) {
    const VarId x = out.counter("x");
    For loop{{x, row.begin, row.end, lanes}, out.flatten(out.capture([&] { body(out.read(x)); })), lanes, true};
    const std::vector<ExprId> exprs = all_exprs(out.kernel, loop.body);
    Variation variation(out.kernel, x, loop.body);
    std::set<std::optional<std::int64_t>> strides;
    for (const ExprId id : exprs) {
        if (out.kernel[id].op == Op::Load) strides.insert(variation.stride(out.kernel[id].args[0]));
    }
    walk(loop.body, [&](const Stmt& stmt) {
        const auto* store = as<Store>(stmt);
        if (store != nullptr && !store->subscripts.empty()) strides.insert(variation.stride(store->subscripts[0]));
    });
    if ((exprs.size() < long_cell && !out.plan.streams_results) || strides.empty() || strides.contains(std::nullopt) ||
        *strides.rbegin() < 2)
        return false;
    if (out.plan.streams_results) {
        for (Stmt& stmt : loop.body) {
            auto* store = as<Store>(stmt);
            if (store != nullptr && !store->subscripts.empty() && variation.stride(store->subscripts[0]) > 1 &&
                lanes * byte_size(out.kernel[store->var].type) >= least_streamed_bytes)
                store->manner = Store::Manner::Streaming;
        }
        const Block hints = prefetches(out, loop, variation);
        loop.body.insert(loop.body.begin(), hints.begin(), hints.end());
    }
    out.put(std::move(loop));
    return true;
}

}  // namespace tegula::lower
