#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/json.h"
#include "cli/table.h"
#include "cluster/team.h"

namespace tegula::cli {
namespace {

void fill_missing(NamedArrays& arguments) {
    std::mt19937_64 random;
    for (auto& [name, array] : arguments) {
        if (array.data) continue;
        array = Array::zeros(array.type, array.shape, fmt::format("the argument '{}'", name));
        fill_seeded(array, random);
    }
}

std::string describe(const std::string& kernel, const BenchOutcome& outcome) {
    const Timing& timing = outcome.timing;
    std::vector<Row> rows = {{"median", fmt::format("{} over {} run{}", format_seconds(timing.median_seconds),
                                                    timing.runs, timing.runs == 1 ? "" : "s")},
                             {"best", format_seconds(timing.best_seconds)}};
    if (outcome.target != driver::Target::Interp) {
        rows.push_back(
            {"predicted", fmt::format("{} on {}", format_seconds(timing.predicted_seconds), outcome.device)});
        rows.push_back({"schedule", timing.schedule});
    }
    return fmt::format("{} on {}{}\n{}", kernel, driver::name_of(outcome.target),
                       outcome.ranks > 1 ? fmt::format(", {} ranks", outcome.ranks) : "", format_table(rows));
}

std::string describe(const std::vector<Timing>& sweep) {
    if (sweep.empty()) return "";
    const double fastest = std::ranges::min(sweep, {}, &Timing::median_seconds).median_seconds;
    std::vector<Row> rows = {{"predicted", "median", "best", "runs", "speed", "schedule"}};
    for (const Timing& timing : sweep) {
        rows.push_back({format_seconds(timing.predicted_seconds), format_seconds(timing.median_seconds),
                        format_seconds(timing.best_seconds), std::to_string(timing.runs),
                        fmt::format("{:.0f}%", 100 * fastest / timing.median_seconds), timing.schedule});
    }
    return fmt::format(
        "\nCandidates:\n{}\nThe model's choice, the first, runs at {:.0f}% of the best speed measured.\n",
        format_table(rows), 100 * fastest / sweep.front().median_seconds);
}

BenchOutcome measure(const JobMaker& prepare, const Options& options, Console& console) {
    console.begin("compiling");
    driver::Options first = options.driver;
    first.with_rivals = options.sweep > 0;
    std::unique_ptr<driver::Job> job = prepare(first);
    note_dropped_pins(job->report().dropped_pins, console.notices());
    BenchOutcome outcome{job->target(), job->report().device};
    Agreement agree;
    if (options.team != nullptr) {
        outcome.ranks = options.team->network().size();
        agree = [&](double seconds) { return options.team->greatest(seconds); };
    }
    if (options.sweep == 0) {
        outcome.timing = time_job(*job, options.runs, console, agree);
        return outcome;
    }
    const std::vector<plan::Candidate> candidates = spanning_candidates(job->report(), options.sweep);
    job.reset();
    driver::Options settled = options.driver;
    settled.target = outcome.target;
    outcome.sweep = time_candidates(prepare, settled, candidates, options.runs, console, agree);
    outcome.timing = outcome.sweep.front();
    return outcome;
}

}  // namespace

void bench_jobs(const std::string& name, const JobMaker& prepare, const Options& options, Console& console) {
    if (options.sweep > 0 && options.driver.target == driver::Target::Interp)
        throw UsageError("the interpreter has no candidates to sweep; choose another --target");
    const BenchOutcome outcome = measure(prepare, options, console);
    console.print(options.json ? bench_json(outcome) : describe(name, outcome) + describe(outcome.sweep));
}

void bench(const Options& options, Console& console) {
    ir::Call call = load_call(options, console.notices());
    fill_missing(call.arguments);
    bench_jobs(
        call.kernel.name, [&](const driver::Options& driver) { return driver::Job::prepare(call, driver); }, options,
        console);
}

}  // namespace tegula::cli
