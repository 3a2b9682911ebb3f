// The runs of a pattern. One computes at a time, while other threads read the files before it and write those behind.

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <future>
#include <numeric>
#include <set>

#include "cli/commands.h"
#include "cli/results.h"
#include "cli/signals.h"
#include "cluster/team.h"
#include "io/quote.h"
#include "network/values.h"

namespace tegula::cli {
namespace {

/// What may be held in the arrays of runs that are being read or written, in each direction.
constexpr std::int64_t spare_bytes = 512 << 20;
constexpr std::int64_t most_alongside = 16;

struct Computed {
    RunOutcome outcome;
    io::ResultFiles files;
    std::string lines;
};

std::int64_t bytes_of(const NamedArrays& arrays) {
    std::int64_t bytes = 0;
    for (const auto& [name, array] : arrays) bytes += array.bytes();
    return bytes;
}

/// Where no thread can be had, the work is done when its result is wanted.
template <class Work>
auto alongside(Work work) {
    return std::async(std::launch::async | std::launch::deferred, std::move(work));
}

class Batch {
public:
    /// `common` hears what is the same for every file.
    Batch(const std::vector<Match>& matches, const Options& options, Console& console, Console& common)
        : matches_(matches), options_(options), console_(console), common_(common) {}

    void run() {
        console_.begin("running");
        for (std::size_t next = 0; next < matches_.size(); ++next) {
            read_up_to(next + 1 + width_);
            std::future<Inputs> inputs = std::move(reading_.front());
            reading_.pop_front();
            try {
                writing_.push_back(compute(inputs.get(), matches_[next].options));
            } catch (const UsageError&) {
                while (!writing_.empty()) finish();
                throw;
            } catch (...) {
                std::promise<Computed> failed;
                failed.set_exception(std::current_exception());
                writing_.push_back(failed.get_future());
            }
            while (writing_.size() > width_) finish();
        }
        while (!writing_.empty()) finish();
    }

    const std::vector<MatchOutcome>& outcomes() const { return outcomes_; }
    std::int64_t failures() const {
        return std::ranges::count_if(outcomes_, [](const MatchOutcome& told) { return !told.run; });
    }
    /// What a rank would have printed.
    const std::string& held_lines() const { return held_lines_; }

private:
    void read_up_to(std::size_t end) {
        for (; started_ < std::min(end, matches_.size()); ++started_) {
            const Options* options = &matches_[started_].options;
            reading_.push_back(alongside([this, options] { return load_inputs(*options, console_.notices()); }));
        }
    }

    /// What is said of the call itself would be the same for every file.
    io::Notices once() {
        return {[this](const std::string& text) {
                    if (said_.insert(text).second) common_.note(text);
                },
                [this](const std::string& text) {
                    if (said_.insert(text).second) common_.warn(text);
                }};
    }

    std::future<Computed> compute(const Inputs& inputs, const Options& options) {
        const auto computed = std::make_shared<Computed>();
        computed->files = open_outputs(inputs, options, once(), Folders::Make);
        const std::unique_ptr<driver::Job> job = driver::Job::prepare(inputs.call, options.driver);
        note_dropped_pins(job->report().dropped_pins, once());
        const Clock::time_point start = Clock::now();
        job->run();
        computed->outcome = {seconds_since(start), job->compiled(), job->target(), result_names(inputs.call.kernel),
                             job->results()};

        largest_ = std::max({largest_, bytes_of(inputs.call.arguments), bytes_of(computed->outcome.results)});
        const std::int64_t cores =
            options.driver.threads > 0 ? options.driver.threads : std::max(1U, std::thread::hardware_concurrency());
        width_ = std::min({spare_bytes / largest_, cores, most_alongside});

        const io::WriteOptions how{options.colormap, console_.notices(), inputs.geometry, options.spacing};
        const std::string prefix = matches_[outcomes_.size() + writing_.size()].path + ": ";
        return alongside([computed, how, prefix] {
            computed->files.write(computed->outcome.results, how);
            computed->lines = describe(computed->outcome, computed->files, prefix);
            for (auto& [name, result] : computed->outcome.results) {
                if (!result.shape.empty()) result.data.reset();
            }
            return std::move(*computed);
        });
    }

    /// Commits and reports the oldest run, so that all is told in the order of the files.
    void finish() {
        MatchOutcome& told = outcomes_.emplace_back(MatchOutcome{matches_[outcomes_.size()].path});
        std::future<Computed> oldest = std::move(writing_.front());
        writing_.pop_front();
        std::string lines;
        try {
            Computed computed = oldest.get();
            without_interruption([&] { computed.files.commit(); });
            told.run = std::move(computed.outcome);
            lines = std::move(computed.lines);
        } catch (const Error& error) {
            tell_failure(told, error);
        } catch (const std::bad_alloc&) {
            tell_failure(told, Error("not enough memory"));
        }
        console_.advance(static_cast<double>(outcomes_.size()) / static_cast<double>(matches_.size()));
        if (options_.json || lines.empty()) return;
        if (options_.team == nullptr) return console_.print(lines);
        held_lines_ += lines;
    }

    void tell_failure(MatchOutcome& told, const Error& error) {
        told.error = error.message();
        const std::string name = io::quote(told.path);
        const bool named = error.message().find(name) != std::string::npos;
        console_.tell(fmt::format("{}\n{}", error.what(), named ? "" : "  in the run for " + name + "\n"));
    }

    const std::vector<Match>& matches_;
    const Options& options_;
    Console& console_;
    Console& common_;
    std::string held_lines_;
    std::set<std::string> said_;
    std::vector<MatchOutcome> outcomes_;
    std::size_t started_ = 0;
    std::size_t width_ = 0;  ///< Runs that may be read ahead, and that may wait to be written.
    std::int64_t largest_ = 1;
    std::deque<std::future<Inputs>> reading_;
    std::deque<std::future<Computed>> writing_;
};

/// Each rank takes a stretch of the files, and tells its own errors. Gives the failures of all.
std::int64_t deal_matches(const std::vector<Match>& matches, const Options& options, Console& console) {
    network::Communicator& network = options.team->network();
    const auto start_of = [&](int rank) {
        return matches.begin() + (std::ssize(matches) * rank + network.size() - 1) / network.size();
    };
    const std::vector<Match> mine(start_of(network.rank()), start_of(network.rank() + 1));
    std::optional<Console> own;
    Batch batch(mine, options, options.team->leads() ? console : own.emplace(options.quiet), console);
    batch.run();
    const std::vector<std::int64_t> failures = network::all_gather_values(network, batch.failures());
    // No rank may go on to throw before the first has printed.
    network.together([&] {
        const std::vector<std::string> texts =
            network.all_gather(options.json ? matches_json(batch.outcomes()) : batch.held_lines());
        console.print(options.json ? joined_matches_json(texts)
                                   : std::accumulate(texts.begin(), texts.end(), std::string()));
    });
    return std::accumulate(failures.begin(), failures.end(), std::int64_t{0});
}

std::int64_t run_all_matches(const std::vector<Match>& matches, const Options& options, Console& console) {
    Batch batch(matches, options, console, console);
    batch.run();
    if (options.json) console.print(matches_json(batch.outcomes()));
    return batch.failures();
}

}  // namespace

void run_matches(const std::vector<Match>& matches, const Options& options, Console& console) {
    if (!options.checkpoint.empty()) throw UsageError("--checkpoint takes one input, not a pattern");
    check_call(matches[0].options);
    const std::int64_t failed = (options.team != nullptr ? deal_matches : run_all_matches)(matches, options, console);
    if (failed > 0) throw Error(fmt::format("{} of {} runs failed", failed, matches.size()));
}

}  // namespace tegula::cli
