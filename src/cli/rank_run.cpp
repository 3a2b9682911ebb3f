#include <fmt/core.h>

#include <optional>

#include "checkpoint/on_ranks.h"
#include "cli/checkpoints.h"
#include "cli/commands.h"
#include "cli/ranks.h"
#include "cli/results.h"
#include "cli/signals.h"
#include "cluster/whole.h"
#include "network/values.h"
#include "parts/files.h"
#include "support/memory.h"

namespace tegula::cli {
namespace {

using ResultParts = std::map<std::string, ranks::Part>;

std::unique_ptr<checkpoint::Keeper> open_shared_keeper(const SplitInputs& inputs, const Options& options,
                                                       Console& console) {
    Inputs outlines = inputs.inputs();
    return open_keeper(
        outlines, options, console,
        {.network = &options.team->network(),
         .read_argument = [&](const std::string& name, const ranks::Part& part) { inputs.read(name, part); }});
}

void run_with_pauses(ranks::Runner& runner, const driver::Progress& progress, checkpoint::Keeper& keeper) try {
    const Deferral deferral;
    checkpoint::run_on_ranks(runner, keeper, progress);
} catch (const checkpoint::Stopped& stopped) {
    // To a launcher, a rank that ends by a signal has crashed.
    throw Error(stopped.message());
}

/// The runner ends here, and with it the memory that it worked in. `keeper` may be null.
ResultParts compute_parts(SplitInputs& inputs, checkpoint::Keeper* keeper, const Options& options, Console& console,
                          RunOutcome& outcome) {
    cluster::Team& team = *options.team;
    console.begin("compiling");
    const auto [call, split, resumption] =
        keeper != nullptr ? checkpoint::split_call(*keeper)
                          : checkpoint::SplitCall{inputs.inputs().call, inputs.split(), std::nullopt};
    const cluster::Team::Agreed agreed = team.choose(split, options.driver);
    note_dropped_pins(agreed.report.dropped_pins, console.notices());
    ranks::Runner runner(split, agreed.choice, team.network(), cluster::within_rank(options.driver), resumption);

    console.begin("reading");
    for (const auto& [name, array] : call.arguments) {
        if (array.shape.empty()) continue;
        const ranks::Part part = runner.parameter(name);
        keeper != nullptr && keeper->is_saved(name) ? keeper->read_saved(name, part) : inputs.read(name, part);
    }
    inputs.release();
    team.network().barrier();

    console.begin("running");
    const Clock::time_point start = Clock::now();
    const auto progress = [&](double fraction) { console.advance(fraction); };
    keeper != nullptr ? run_with_pauses(runner, progress, *keeper) : runner.run(progress, false);
    outcome = {team.greatest(seconds_since(start)), team.greatest(runner.compiled() ? 1 : 0) > 0, runner.target(),
               result_names(inputs.inputs().call.kernel)};
    outcome.ranks = team.network().size();
    outcome.schedule = agreed.report.schedule;

    ResultParts results;
    for (const std::string& name : outcome.names) results[name] = runner.result(name);
    return results;
}

io::Summary summarise_parts(network::Communicator& network, const ranks::Part& part) {
    struct Share {
        io::Summary summary;
        std::int64_t size = 0;
    };
    Share whole;
    const Share mine = part.is_copy ? Share{} : Share{io::summarise(part.values), part.values.size()};
    for (const Share& share : network::all_gather_values(network, mine))
        whole = {io::combine(whole.summary, whole.size, share.summary, share.size), whole.size + share.size};
    return whole.summary;
}

/// Writes a result's npy files, and leaves in `outcome` what rank 0 needs for all else.
void deliver_result(const std::string& name, const ranks::Part& part, io::ResultFiles& files, const Options& options,
                    RunOutcome& outcome) {
    network::Communicator& network = options.team->network();
    const std::vector<io::Output*> outputs =
        part.whole.empty() ? std::vector<io::Output*>{} : files.hand_over_npy(name);
    struct Wanted {
        std::size_t npy_files = 0;
        bool whole = false;
        bool summary = false;
    };
    const Wanted wanted =
        network::first_ranks(network, Wanted{outputs.size(), files.awaits(name), !options.json && !files.takes(name)});
    outcome.results[name] = part.whole.empty() ? part.values : Array{part.values.type, part.whole};
    if (part.whole.empty()) return;
    for (std::size_t i = 0; i < wanted.npy_files; ++i)
        parts::write_npy(network, network.rank() == 0 ? outputs[i] : nullptr, part);
    if (wanted.summary) outcome.summaries[name] = summarise_parts(network, part);
    if (!wanted.whole) return;
    if (network.rank() == 0) share_memory_between(1);
    outcome.results[name] = cluster::gather(network, part, fmt::format("the whole result '{}'", name));
}

}  // namespace

void run_on_ranks(const Options& options, Console& console) {
    cluster::Team& team = *options.team;
    const std::vector<Match> matches = expand_pattern(options);
    if (!matches.empty()) return run_matches(matches, options, console);
    SplitInputs inputs(options, console.notices());
    io::ResultFiles files =
        team.leads() ? open_outputs(inputs.inputs(), options, console.notices()) : io::ResultFiles();
    RunOutcome outcome;
    const std::unique_ptr<checkpoint::Keeper> keeper = open_shared_keeper(inputs, options, console);
    ResultParts results = compute_parts(inputs, keeper.get(), options, console, outcome);

    console.begin("writing");
    for (const std::string& name : outcome.names) deliver_result(name, results.at(name), files, options, outcome);
    results.clear();
    // From here on no other rank can fail.
    team.network().barrier();
    if (!team.leads()) return;
    const std::string report = options.json ? run_json(outcome) : describe(outcome, files);
    if (files.uses_standard_output()) console.end_bar();
    files.write(outcome.results, {options.colormap, console.notices(), inputs.inputs().geometry, options.spacing});
    without_interruption([&] { files.commit(); });
    files.uses_standard_output() ? console.tell(report) : console.print(report);
    if (keeper) keeper->finish();
}

}  // namespace tegula::cli
