#pragma once

// The commands under a launcher such as mpirun. All ranks call these together, and only rank 0's console speaks.

#include <map>

#include "cli/arguments.h"
#include "cli/console.h"
#include "cluster/team.h"
#include "io/binary.h"
#include "ranks/runner.h"

namespace tegula::cli {

enum Status : std::uint8_t { Success = 0, Failure = 1, WrongCall = 2 };

/// Runs a command's work, and tells its error unless `is_silent`.
Status guarded(const std::function<Status()>& work, bool is_silent = false);

/// Performs the command of these words, as one of the team's ranks if there is one.
using Performer = std::function<Status(cluster::Team* team)>;

/// Starts MPI if a launcher started several ranks. Any rank's error then ends all of them, and rank 0 tells it.
Status perform_under_launcher(const Performer& perform);

/// Throws a UsageError for what only one process can do, and settles this rank's threads, GPU and standard input.
void join_team(Options& options, cluster::Team& team);

/// A call whose arrays stay in their files until each rank knows its part.
class SplitInputs {
public:
    SplitInputs(const Options& options, const io::Notices& notices);

    /// Its arrays have no data.
    const Inputs& inputs() const { return inputs_; }
    const ranks::Split& split() const { return split_; }

    /// Fills any part of an array parameter. One that sizes stand for gets seeded values, which depend only on their
    /// place in the whole.
    void read(const std::string& name, const ranks::Part& part) const;
    /// The same for all the runner's parts.
    void fill(ranks::Runner& runner) const;
    /// Frees the arrays that had to be read whole.
    void release() { whole_.clear(); }

private:
    Inputs load(const Options& options, const io::Notices& notices);

    network::Communicator& network_;
    std::map<std::string, io::StoredArray> stored_;
    NamedArrays whole_;
    Inputs inputs_;
    ranks::Split split_;
};

/// Performs the command if it concerns several ranks, and says whether that is all there is for this process to do.
bool perform_for_ranks(const Options& options, Console& console);

void run_on_ranks(const Options& options, Console& console);
void bench_on_ranks(const Options& options, Console& console);
void calibrate_network(const Options& options, Console& console);
/// As `explain` prints it.
std::string describe_forecast(const std::string& kernel, const cluster::Forecast& forecast);
/// For --ranks, which needs no launcher, or else for the team.
void explain_ranks(const Options& options, Console& console);

}  // namespace tegula::cli
