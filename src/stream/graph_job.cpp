#include "stream/graph_job.h"

#include <algorithm>

namespace tegula::stream {
namespace {

using streamit::carried_prefix;

/// The device's part lends the whole its name, its schedule and its candidates.
plan::Report joined(const streamit::Compiled& graph, const std::vector<plan::Report>& reports) {
    const auto weight = [&](std::size_t i) {
        return std::pair(!graph.layout.parts[i].on_host, reports[i].predicted_seconds);
    };
    std::size_t chief = 0;
    for (std::size_t i = 1; i < reports.size(); ++i) chief = weight(i) > weight(chief) ? i : chief;
    plan::Report whole = reports.empty() ? plan::Report{} : reports[chief];
    whole.kernels.clear();
    for (std::size_t i = 0; i < reports.size(); ++i) {
        const plan::Report& report = reports[i];
        std::ranges::copy(report.kernels, std::back_inserter(whole.kernels));
        if (i == chief) continue;
        whole.plan_seconds += report.plan_seconds;
        whole.predicted_seconds += report.predicted_seconds;
        whole.plain_seconds += report.plain_seconds;
        for (plan::Candidate& candidate : whole.candidates) candidate.predicted_seconds += report.predicted_seconds;
        std::ranges::copy(report.dropped_pins, std::back_inserter(whole.dropped_pins));
    }
    return whole;
}

}  // namespace

driver::Options options_for(const streamit::Compiled& graph, std::size_t part, driver::Options options) {
    if (!graph.layout.parts[part].on_host) return options;
    return {.target = driver::Target::Cpu, .threads = options.threads, .warn = options.warn};
}

streamit::Compiled compile_graph(const streamit::Program& program, const std::string& name, driver::Options& options,
                                 bool runs) {
    options.target = driver::resolve_target(options, runs);
    return program.compile(name,
                           {.gpu = options.target == driver::Target::Cuda || options.target == driver::Target::OpenCl,
                            .fuses = options.schedule.fuse != plan::Fuse::None});
}

plan::Report explain_graph(const streamit::Compiled& graph, std::int64_t iterations, const driver::Options& options) {
    std::vector<plan::Report> reports;
    for (std::size_t part = 0; part < graph.parts.size(); ++part)
        reports.push_back(driver::explain(graph.call(part, iterations), options_for(graph, part, options)));
    return joined(graph, reports);
}

std::string graph_source(const streamit::Compiled& graph, std::int64_t iterations, const driver::Options& options) {
    std::string text;
    for (std::size_t part = 0; part < graph.parts.size(); ++part)
        text += driver::generated_source(graph.call(part, iterations), options_for(graph, part, options));
    return text;
}

GraphJob::GraphJob(const streamit::Compiled& graph, std::int64_t iterations, const driver::Options& options)
    : target_(options.target) {
    std::vector<plan::Report> reports;
    for (std::size_t part = 0; part < graph.parts.size(); ++part) {
        ir::Call call = graph.call(part, iterations);
        std::set<std::string>& inputs = inputs_.emplace_back();
        for (auto& [name, array] : call.arguments) {
            if (!array.data) array = Array::zeros(array.type, array.shape, "'" + name + "'");
            inputs.insert(name);
        }
        jobs_.push_back(driver::Job::prepare(call, options_for(graph, part, options)));
        reports.push_back(jobs_.back()->report());
    }
    report_ = joined(graph, reports);
}

bool GraphJob::compiled() const {
    return std::ranges::any_of(jobs_, [](const auto& job) { return job->compiled(); });
}

void GraphJob::give(std::size_t part, const NamedArrays& arrays, std::string_view prefix) {
    for (const auto& [name, array] : arrays) {
        const std::string input = std::string(prefix) + name;
        if (inputs_[part].contains(input)) jobs_[part]->set_argument(input, array);
    }
}

void GraphJob::set_argument(const std::string& name, const Array& value) {
    for (std::size_t part = 0; part < jobs_.size(); ++part) {
        give(part, {{name, value}});
        give(part, {{name, value}}, carried_prefix);
    }
}

void GraphJob::run(const driver::Progress& progress) {
    NamedArrays tapes;
    for (std::size_t part = 0; part < jobs_.size(); ++part) {
        give(part, tapes);
        jobs_[part]->run(jobs_.size() == 1 ? progress : nullptr);
        if (part + 1 < jobs_.size()) tapes.merge(jobs_[part]->results());
    }
}

NamedArrays GraphJob::results() {
    NamedArrays all;
    for (const auto& job : jobs_) all.merge(job->results());
    return all;
}

void GraphJob::run_part(std::size_t part, NamedArrays& tapes, NamedArrays& carried) {
    give(part, tapes);
    give(part, carried, carried_prefix);
    jobs_[part]->run();
    for (auto& [name, array] : jobs_[part]->results())
        (inputs_[part].contains(std::string(carried_prefix) + name) ? carried : tapes)[name] = std::move(array);
}

}  // namespace tegula::stream
