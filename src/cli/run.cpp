#include <fmt/core.h>

#include "cli/checkpoints.h"
#include "cli/commands.h"
#include "cli/results.h"
#include "cli/signals.h"

namespace tegula::cli {
namespace {

/// The job ends here, and with it the memory that it worked in.
RunOutcome compute(const ir::Call& call, const Options& options, Console& console) {
    const std::unique_ptr<driver::Job> job = prepare_job(call, options, console);
    console.begin("running");
    const Clock::time_point start = Clock::now();
    job->run([&](double fraction) { console.advance(fraction); });
    const double seconds = seconds_since(start);
    return {seconds, job->compiled(), job->target(), result_names(call.kernel), job->results()};
}

}  // namespace

void note_dropped_pins(const std::vector<plan::DroppedPin>& pins, const io::Notices& notices) {
    for (const plan::DroppedPin& dropped : pins) {
        notices.note(fmt::format("{} is dropped for {}: {}", dropped.pin, dropped.where, dropped.reason));
    }
}

std::unique_ptr<driver::Job> prepare_job(const ir::Call& call, const Options& options, Console& console) {
    console.begin("compiling");
    std::unique_ptr<driver::Job> job = driver::Job::prepare(call, options.driver);
    note_dropped_pins(job->report().dropped_pins, console.notices());
    return job;
}

void run(const Options& options, Console& console) {
    const std::vector<Match> matches = expand_pattern(options);
    if (options.stream > 0 && !matches.empty()) throw UsageError("--stream takes one input, not a pattern");

    if (options.stream > 0) return run_stream(options, console);
    if (!matches.empty()) return run_matches(matches, options, console);
    Inputs inputs = load_inputs(options, console.notices());
    io::ResultFiles files = open_outputs(inputs, options, console.notices());
    const std::unique_ptr<checkpoint::Keeper> keeper = open_keeper(inputs, options, console);
    const RunOutcome outcome = keeper ? compute_in_chunks(*keeper, result_names(inputs.call.kernel), options, console)
                                      : compute(inputs.call, options, console);

    console.begin("writing");
    const std::string report = options.json ? run_json(outcome) : describe(outcome, files);
    if (files.uses_standard_output()) console.end_bar();
    files.write(outcome.results, {options.colormap, console.notices(), inputs.geometry, options.spacing});
    without_interruption([&] { files.commit(); });
    // Data on standard output must stay pure.
    files.uses_standard_output() ? console.tell(report) : console.print(report);
    if (keeper) keeper->finish();
}

}  // namespace tegula::cli
