#pragma once

// `run --checkpoint`.

#include "checkpoint/keeper.h"
#include "cli/arguments.h"
#include "cli/console.h"
#include "cli/json.h"

namespace tegula::cli {

/// The keeper of a run's checkpoint; null if none is asked for, or the program has no loop to save. `settings` need
/// hold only what concerns ranks. It takes the call out of `inputs`.
std::unique_ptr<checkpoint::Keeper> open_keeper(Inputs& inputs, const Options& options, Console& console,
                                                checkpoint::Settings settings = {});

/// Runs the keeper's call in this process.
RunOutcome compute_in_chunks(checkpoint::Keeper& keeper, std::vector<std::string> results, const Options& options,
                             Console& console);

}  // namespace tegula::cli
