#pragma once

// A Keeper's call, for a ranks::Runner.

#include "checkpoint/keeper.h"
#include "ranks/runner.h"

namespace tegula::checkpoint {

struct SplitCall {
    ir::Call call;
    ranks::Split split;
    std::optional<ranks::Resumption> resumption;
};

/// Takes the keeper's call. A run resumes within the whole call, so it is split as the run that saved was. Only for a
/// loop in which ranks never pause is the remainder split instead, and that may be refused.
SplitCall split_call(Keeper& keeper);

/// Warns of each loop that will not pause, and runs. The runner has its parameters, and the call's resumption.
void run_on_ranks(ranks::Runner& runner, Keeper& keeper, const driver::Progress& progress = {});

}  // namespace tegula::checkpoint
