#include "cli/commands.h"
#include "cli/ranks.h"

namespace tegula::cli {
namespace {

/// One rank's share of a call, as `bench` times it.
class RankJob final : public driver::Job {
public:
    RankJob(const SplitInputs& inputs, cluster::Team& team, const driver::Options& options)
        : agreed_(team.choose(inputs.split(), options)),
          runner_(inputs.split(), agreed_.choice, team.network(), cluster::within_rank(options)) {
        inputs.fill(runner_);
    }

    driver::Target target() const override { return runner_.target(); }
    const plan::Report& report() const override { return agreed_.report; }
    bool compiled() const override { return runner_.compiled(); }
    void set_argument(const std::string& name, const Array& value) override { runner_.set_parameter(name, value); }
    void run(const driver::Progress& progress) override { runner_.run(progress); }
    NamedArrays results() override { internal_error("a rank has only its part of the results"); }

private:
    cluster::Team::Agreed agreed_;
    ranks::Runner runner_;
};

}  // namespace

void bench_on_ranks(const Options& options, Console& console) {
    const SplitInputs inputs(options, console.notices());
    bench_jobs(
        inputs.inputs().call.kernel.name,
        [&](const driver::Options& driver) { return std::make_unique<RankJob>(inputs, *options.team, driver); },
        options, console);
}

}  // namespace tegula::cli
