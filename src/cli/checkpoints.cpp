#include "cli/checkpoints.h"

#include <fmt/core.h>

#include "checkpoint/chunks.h"
#include "cli/commands.h"
#include "cli/signals.h"

namespace tegula::cli {

std::unique_ptr<checkpoint::Keeper> open_keeper(Inputs& inputs, const Options& options, Console& console,
                                                checkpoint::Settings settings) {
    if (options.checkpoint.empty()) return nullptr;
    checkpoint::Timeline timeline = checkpoint::timeline_of(inputs.call);
    if (timeline.loops.empty()) {
        console.warn(fmt::format("kernel '{}' has no outer time loop, so --checkpoint has nothing to save",
                                 inputs.call.kernel.name));
        return nullptr;
    }
    inputs.call.arguments.clear();
    settings.folder = options.checkpoint;
    settings.seconds = options.checkpoint_seconds;
    settings.is_stopping = [] { return Deferral::signal() != 0; };
    settings.note = [&console](const std::string& message) { console.note(message); };
    settings.warn = [&console](const std::string& message) { console.warn(message); };
    settings.source = inputs.source;
    settings.borders = inputs.borders;
    return std::make_unique<checkpoint::Keeper>(std::move(timeline), std::move(settings));
}

RunOutcome compute_in_chunks(checkpoint::Keeper& keeper, std::vector<std::string> results, const Options& options,
                             Console& console) {
    console.begin("compiling");
    checkpoint::ChunkedRun run(keeper, options.driver);
    note_dropped_pins(run.dropped_pins(), console.notices());
    console.begin("running");
    const Deferral deferral;
    const Clock::time_point start = Clock::now();
    NamedArrays values = run.run([&](double fraction) { console.advance(fraction); });
    return {seconds_since(start), run.compiled(), run.target(), std::move(results), std::move(values)};
}

}  // namespace tegula::cli
