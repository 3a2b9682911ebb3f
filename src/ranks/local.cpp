#include "ranks/local.h"

#include <algorithm>

#include "prepare/passes.h"
#include "ranks/local_stage.h"

namespace tegula::ranks {
namespace {

using namespace ir;

class Localiser {
public:
    explicit Localiser(const Layout& layout) : call(layout.division().survey->call), layout_(layout) {
        for (const std::size_t dimension : layout.division().cut)
            frames_.try_emplace(dimension, call, layout.demand(dimension));
    }

    void add(const Stmt& stmt, Block& out) {
        if (const Stage* stage = layout_.division().survey->stage_at(stmt)) {
            std::ranges::move(local_stage(call, layout_, frames_, *stage), std::back_inserter(out));
        } else if (const auto* loop = as<For>(stmt)) {
            out.emplace_back(For{loop->range, localise(loop->body)});
        } else if (const auto* branch = as<If>(stmt)) {
            out.emplace_back(If{branch->condition, localise(branch->then), localise(branch->otherwise)});
        } else {
            out.push_back(stmt);
        }
    }

    Block localise(const Block& block) {
        Block out;
        for (const Stmt& stmt : block) add(stmt, out);
        return out;
    }

    void open(const Total& total, Block& out) {
        if (std::ranges::all_of(total.dimensions, [&](std::size_t i) { return layout_.parts()[i] == 0; })) return;
        Kernel& kernel = call.kernel;
        Builder build(kernel);
        Each each;
        std::vector<ExprId> cell;
        for (const ExprId extent : kernel[total.var].shape) {
            each.ranges.push_back({kernel.add(Var{"i", Type::I64, {}, Role::Index}), build.index(0), extent});
            cell.push_back(build.read(each.ranges.back().var));
        }
        each.body = {Builder::store(total.var, cell, build.constant(empty_share(kernel[total.var], total.update)))};
        out.push_back(cell.empty() ? each.body.front() : Stmt(each));
    }

    Call call;

private:
    const Layout& layout_;
    std::map<std::size_t, Frame> frames_;
};

}  // namespace

LocalCall local_call(const Layout& layout, const Piece& piece, std::int64_t turns, const VarSet& wanted) {
    Localiser localiser(layout);
    Kernel& kernel = localiser.call.kernel;
    Block block;
    VarId first;
    if (piece.loop != nullptr) {
        const Range& range = piece.loop->range;
        const Survey& survey = *layout.division().survey;
        // The last turn is within the range too.
        const prepare::Interval all = survey.counters.at(piece.loop);
        const prepare::Wide ahead = prepare::Wide{turns - 1} * range.step;
        const auto least = static_cast<std::int64_t>(std::min(all.hi, std::max(all.lo, all.lo - ahead)));
        const auto most = static_cast<std::int64_t>(std::max(all.lo, std::min(all.hi, all.hi - ahead)));
        Turns some = turns_of(localiser.call, For{range, localiser.localise(piece.loop->body)}, turns, least, most);
        block.emplace_back(std::move(some.loop));
        first = some.first;
    }
    for (const Piece::Item& item : piece.items) {
        for (const Total& total : item.opened) localiser.open(total, block);
        if (item.stmt != nullptr) localiser.add(*item.stmt, block);
    }
    kernel.body = std::move(block);
    kernel.results.clear();
    for (const VarId var : wanted) kernel.results.push_back({"", var});
    prepare::prune(kernel);
    block = std::move(kernel.body);

    VarSet used = reads_of(kernel, block);
    used.merge(writes_of(block));
    const bool has_arrays =
        contains<Each>(block) || contains<For>(block) ||
        std::ranges::any_of(used, [&](VarId var) { return !kernel[var].shape.empty(); }) ||
        std::ranges::any_of(locals_of(block), [&](VarId var) { return !kernel[var].shape.empty(); });
    return {outline(std::move(localiser.call), std::move(block), wanted), first,
            piece.loop != nullptr ? piece.loop->range.var : VarId{}, has_arrays};
}

}  // namespace tegula::ranks
