#pragma once

// The kernels of a StreamIt graph, planned and compiled for a batch of steady states.

#include "driver/driver.h"
#include "streamit/program.h"

namespace tegula::stream {

/// Settles the target in `options`, and compiles the stream for it. `runs` is false if it is only to be planned.
streamit::Compiled compile_graph(const streamit::Program& program, const std::string& name, driver::Options& options,
                                 bool runs);

/// What a part is planned and run with: the host's parts ignore the target and the pins.
driver::Options options_for(const streamit::Compiled& graph, std::size_t part, driver::Options options);

/// The plans of all parts as one, with kernels in the order in which they run.
plan::Report explain_graph(const streamit::Compiled& graph, std::int64_t iterations, const driver::Options& options);
std::string graph_source(const streamit::Compiled& graph, std::int64_t iterations, const driver::Options& options);

/// Its arguments are the readers' tapes and all that is carried, by the names of the results that give those.
class GraphJob final : public driver::Job {
public:
    GraphJob(const streamit::Compiled& graph, std::int64_t iterations, const driver::Options& options);

    driver::Target target() const override { return target_; }
    const plan::Report& report() const override { return report_; }
    bool compiled() const override;
    void set_argument(const std::string& name, const Array& value) override;
    /// Runs the parts one after another. Nothing is carried to the next run.
    void run(const driver::Progress& progress = {}) override;
    NamedArrays results() override;

    /// Runs one part on what it needs of `tapes` and `carried`, and adds its results to those.
    void run_part(std::size_t part, NamedArrays& tapes, NamedArrays& carried);

private:
    void give(std::size_t part, const NamedArrays& arrays, std::string_view prefix = "");

    driver::Target target_;
    std::vector<std::set<std::string>> inputs_;
    std::vector<std::unique_ptr<driver::Job>> jobs_;
    plan::Report report_;
};

}  // namespace tegula::stream
