#include "checkpoint/on_ranks.h"

#include <fmt/core.h>

#include <utility>

namespace tegula::checkpoint {

SplitCall split_call(Keeper& keeper) {
    ir::Call call = keeper.take_call();
    if (std::optional<Keeper::Resumed> resumed = keeper.take_resumed()) {
        ranks::Split whole(resumed->call);
        if (ranks::can_resume(*whole.survey(), resumed->place.counter))
            return {std::move(resumed->call), std::move(whole), std::move(resumed->place)};
    }
    ranks::Split split(call);
    return {std::move(call), std::move(split), std::nullopt};
}

void run_on_ranks(ranks::Runner& runner, Keeper& keeper, const driver::Progress& progress) {
    const ir::VarSet unbroken = runner.loops_without_pauses();
    for (const OuterLoop& loop : keeper.loops()) {
        if (!unbroken.contains(loop.counter)) continue;
        keeper.warn(fmt::format(
            "on ranks, the loop over '{}' never pauses, so --checkpoint saves nothing while it runs", loop.name));
    }
    runner.run(
        progress, false,
        [&](ir::VarId counter, std::int64_t next, std::int64_t end, const PartOf& part_of) {
            keeper.pause(counter, next, end, part_of);
        },
        [&](ir::VarId var, const ranks::Part& part) { keeper.read_saved(var, part); });
}

}  // namespace tegula::checkpoint
