#include "stream/graph_run.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <deque>
#include <future>
#include <utility>

#include "interp/interp.h"
#include "streamit/printing.h"

namespace tegula::stream {
namespace {

using namespace streamit;

/// What a batch reads and writes should stay in a CPU's last cache. A GPU needs long launches.
constexpr std::int64_t cpu_batch_bytes = 4 << 20;
constexpr std::int64_t gpu_batch_bytes = 16 << 20;
/// A batch is over in a moment, so that output keeps coming and Ctrl-C is heard.
constexpr double compiled_batch_operations = 1e9;
constexpr double interpreted_batch_operations = 3e5;

/// A stretch of a flat array, which shares its memory.
Array stretch(const Array& array, std::int64_t first, std::int64_t count) {
    return {array.type, {count}, {array.data, array.data.get() + first * byte_size(array.type)}};
}

Array flat(const Array& array) { return stretch(array, 0, array.size()); }

const Node& node_of(const Compiled& graph, const Bundle& bundle) {
    return graph.analysis->graph.nodes[bundle.members[0]];
}

/// The readers and what the start-up leaves.
class Intake {
public:
    Intake(const Compiled& graph, const Ports& ports) : graph_(graph), analysis_(*graph.analysis), ports_(ports) {}

    NamedArrays started;  ///< The start-up's inputs and results.
    NamedArrays carried;
    std::int64_t unused_items = 0;

    /// False if the input is too short for it.
    bool start_up() {
        carried = initial_state(analysis_);
        ir::Call call{graph_.start_up};
        for (const auto& [name, array] : carried) call.arguments[std::string(carried_prefix) + name] = array;
        for (const Bundle& bundle : graph_.layout.bundles) {
            if (bundle.region >= 0) continue;
            const int node = bundle.members[0];
            const Array words = started[start_name(node)] = flat(ports_.read(node, analysis_.schedule.start[node]));
            call.arguments[start_name(node)] = words;
            unused_items = words.size() / item_words(node);
            if (unused_items < analysis_.schedule.start[node]) return false;
        }
        unused_items = 0;
        started.merge(interp::run(call));
        for (auto& [name, array] : carried) {
            if (started.contains(name)) array = started.at(name);
        }
        for (const Tape& tape : graph_.layout.tapes) {
            if (tape.history > 0) carried[history_name(tape)] = first_history(tape);
        }
        return true;
    }

    /// Adds the readers' tapes for up to so many steady states, and gives for how many.
    std::int64_t read(std::int64_t iterations, NamedArrays& tapes) {
        std::vector<std::pair<const Tape*, Array>> fresh;
        for (const Bundle& bundle : graph_.layout.bundles) {
            if (bundle.region >= 0) continue;
            const Tape& tape = graph_.layout.tapes[bundle.items];
            fresh.emplace_back(
                &tape, flat(ports_.read(bundle.members[0], iterations * analysis_.schedule.steady[bundle.members[0]])));
            iterations = std::min(iterations, fresh.back().second.size() / tape.words);
        }
        for (const auto& [tape, words] : fresh) {
            unused_items +=
                (words.size() - iterations * tape->words) / item_words(graph_.layout.bundles[tape->bundle].members[0]);
            tapes[tape->name] = after_history(*tape, stretch(words, 0, iterations * tape->words));
        }
        return iterations;
    }

private:
    std::int64_t item_words(int node) const { return analysis_.graph.nodes[node].output_type->words; }

    /// Words from before the very first are never used.
    Array first_history(const Tape& tape) const {
        const Array history =
            Array::zeros(tape.type, tape.rows() == 1 ? Shape{tape.history} : Shape{tape.rows(), tape.history});
        for (std::int64_t member = 0; member < tape.members; ++member) {
            const auto pushed = started.find(start_name(graph_.layout.bundles[tape.bundle].members[member]));
            if (pushed == started.end()) continue;
            const std::int64_t first = pushed->second.size() - tape.history * tape.phases;
            for (std::int64_t word = std::max<std::int64_t>(0, -first); word < tape.history * tape.phases; ++word)
                history.set((member * tape.phases + word % tape.phases) * tape.history + word / tape.phases,
                            pushed->second.at(first + word));
        }
        return history;
    }

    Array after_history(const Tape& tape, const Array& words) {
        if (tape.history == 0) return words;
        Array& history = carried.at(history_name(tape));
        const Array all = Array::zeros(tape.type, {tape.history + words.size()}, "the input");
        std::memcpy(all.data.get(), history.data.get(), history.bytes());
        if (words.size() > 0) std::memcpy(all.data.get() + history.bytes(), words.data.get(), words.bytes());
        history = stretch(all, words.size(), tape.history);
        return all;
    }

    const Compiled& graph_;
    const Analysis& analysis_;
    const Ports& ports_;
};

/// Prints and writes, up to the limit: steady state by steady state, and within each in the order of the graph.
class Outlet {
public:
    Outlet(const Compiled& graph, const Ports& ports, std::int64_t room)
        : room(room), graph_(graph), analysis_(*graph.analysis), ports_(ports) {
        for (const Bundle& bundle : graph.layout.bundles) {
            if (bundle.log >= 0 || node_of(graph, bundle).kind == Node::Kind::Writer) sinks_.push_back(&bundle);
        }
        std::ranges::sort(sinks_, {}, [](const Bundle* bundle) { return bundle->members[0]; });
    }

    std::int64_t room;

    void take_start_up(const NamedArrays& started) {
        std::vector<Load> loads;
        for (const Bundle* sink : sinks_) {
            const int node = sink->members[0];
            const auto words = started.find(start_name(node, sink->log >= 0));
            if (words != started.end()) loads.push_back({sink, words->second, analysis_.schedule.start[node]});
        }
        take(loads, 1);
    }

    void take_batch(const NamedArrays& tapes, std::int64_t iterations) {
        std::vector<Load> loads;
        for (const Bundle* sink : sinks_) {
            const Tape& tape = graph_.layout.tapes[sink->log >= 0 ? sink->log : sink->items];
            loads.push_back({sink, tapes.at(tape.name), analysis_.schedule.steady[sink->members[0]]});
        }
        // A lone sink has nothing to take turns with.
        if (loads.size() == 1) loads[0].firings *= std::exchange(iterations, 1);
        take(loads, iterations);
    }

private:
    struct Load {
        const Bundle* sink = nullptr;
        Array words;
        std::int64_t firings = 0;  ///< In each round.
        std::int64_t taken = 0;
    };

    void take(std::vector<Load>& loads, std::int64_t rounds) {
        std::string text;
        for (std::int64_t round = 0; round < rounds && room > 0 && !loads.empty(); ++round) {
            for (Load& load : loads) {
                const std::int64_t log_words = analysis_.behaviours[load.sink->members[0]].log_words;
                const std::int64_t firings = log_words > 0 ? load.firings : std::min(load.firings, room);
                for (std::int64_t i = load.taken; log_words > 0 && i < load.taken + firings; ++i)
                    room -= append_log(load.words.as<double>() + i * log_words, analysis_.world, room, text);
                load.taken += firings;
                if (log_words == 0) room -= firings;
            }
        }
        if (!text.empty()) ports_.print(text);
        for (const Load& load : loads) {
            if (load.sink->log >= 0 || load.taken == 0) continue;
            ports_.write(load.sink->members[0],
                         stretch(load.words, 0, load.taken * node_of(graph_, *load.sink).input_type->words));
        }
    }

    const Compiled& graph_;
    const Analysis& analysis_;
    const Ports& ports_;
    std::vector<const Bundle*> sinks_;
};

std::int64_t batch_size(const Compiled& graph, driver::Target target, const Limits& limits) {
    const Analysis& analysis = *graph.analysis;
    std::int64_t bytes = 1;
    for (const Tape& tape : graph.layout.tapes) bytes += tape.whole ? tape.bytes() : 0;
    std::int64_t size = (graph.layout.options.gpu ? gpu_batch_bytes : cpu_batch_bytes) / bytes;
    double operations = 1;
    for (const Bundle& bundle : graph.layout.bundles) {
        const int node = bundle.members[0];
        const std::int64_t firings = analysis.schedule.steady[node];
        operations += static_cast<double>(firings * std::ssize(bundle.members)) *
                      static_cast<double>(analysis.behaviours[node].cost);
        if (bundle.region < 0 && limits.batch_items) size = std::min(size, *limits.batch_items / firings);
    }
    const double allowed = target == driver::Target::Interp ? interpreted_batch_operations : compiled_batch_operations;
    size = std::min(size, static_cast<std::int64_t>(allowed / operations));
    if (limits.outputs)
        size = std::min(size, (*limits.outputs - 1) / std::max<std::int64_t>(1, most_outputs(graph)) + 1);
    return std::max<std::int64_t>(size, 1);
}

/// Each part works on its own batch: those of the host on threads of their own, beside the device's.
class Pipeline {
public:
    Pipeline(const Compiled& graph, const driver::Options& options, const NamedArrays& carried, GraphOutcome& outcome)
        : graph_(graph), options_(options), carried_(graph.parts.size(), carried), outcome_(outcome) {}

    struct Batch {
        std::int64_t iterations = 0;
        NamedArrays tapes;
        std::shared_ptr<GraphJob> job;
        std::size_t next_part = 0;
    };

    bool empty() const { return batches_.empty(); }

    void add(Batch batch) {
        if (batch.iterations != job_iterations_) {
            job_iterations_ = batch.iterations;
            job_ = std::make_shared<GraphJob>(graph_, batch.iterations, options_);
            outcome_.compiled = outcome_.compiled || job_->compiled();
            if (outcome_.dropped_pins.empty()) outcome_.dropped_pins = job_->report().dropped_pins;
        }
        batch.job = job_;
        batches_.push_back(std::move(batch));
    }

    /// Takes each batch through its next part, and gives the oldest if that was its last.
    std::optional<Batch> step() {
        const auto start = std::chrono::steady_clock::now();
        std::vector<std::future<void>> work;
        for (Batch& batch : batches_) {
            if (batch.next_part == carried_.size()) continue;
            const std::size_t part = batch.next_part++;
            const auto run = [this, &batch, part] { batch.job->run_part(part, batch.tapes, carried_[part]); };
            const bool aside = graph_.layout.parts[part].on_host && batches_.size() > 1;
            work.push_back(std::async(aside ? std::launch::async : std::launch::deferred, run));
        }
        for (std::future<void>& one : work) {
            if (one.wait_for(std::chrono::seconds(0)) == std::future_status::deferred) one.wait();
        }
        for (std::future<void>& one : work) one.get();
        outcome_.seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
        if (batches_.front().next_part < carried_.size()) return std::nullopt;
        Batch done = std::move(batches_.front());
        batches_.pop_front();
        return done;
    }

private:
    const Compiled& graph_;
    const driver::Options& options_;
    std::vector<NamedArrays> carried_;  ///< For each part.
    GraphOutcome& outcome_;
    std::deque<Batch> batches_;
    std::shared_ptr<GraphJob> job_;
    std::int64_t job_iterations_ = 0;
};

}  // namespace

std::int64_t most_outputs(const Compiled& graph) {
    std::int64_t count = 0;
    for (const Bundle& bundle : graph.layout.bundles) {
        const int node = bundle.members[0];
        const bool writes = node_of(graph, bundle).kind == Node::Kind::Writer;
        count += graph.analysis->schedule.steady[node] * (writes ? 1 : graph.analysis->behaviours[node].log_words / 2);
    }
    return count;
}

GraphOutcome run_graph(const Compiled& graph, const driver::Options& options, const Ports& ports,
                       const Limits& limits) {
    GraphOutcome outcome;
    Intake intake(graph, ports);
    Outlet outlet(graph, ports, limits.outputs.value_or(INT64_MAX));
    if (const std::string& greeting = graph.analysis->world.greeting; !greeting.empty()) ports.print(greeting);
    outcome.input_ended = !intake.start_up();
    if (!outcome.input_ended) outlet.take_start_up(intake.started);
    intake.started.clear();

    Pipeline pipeline(graph, options, intake.carried, outcome);
    const std::int64_t size = batch_size(graph, options.target, limits);
    for (std::int64_t left = limits.iterations.value_or(INT64_MAX); outlet.room > 0;) {
        if (left > 0 && !outcome.input_ended && ports.goes_on(outcome.iterations)) {
            Pipeline::Batch batch;
            batch.iterations = intake.read(std::min(size, left), batch.tapes);
            outcome.input_ended = batch.iterations < std::min(size, left);
            left -= batch.iterations;
            if (batch.iterations > 0) pipeline.add(std::move(batch));
        }
        if (pipeline.empty()) break;
        if (const std::optional<Pipeline::Batch> done = pipeline.step()) {
            outlet.take_batch(done->tapes, done->iterations);
            outcome.iterations += done->iterations;
        }
    }
    outcome.outputs = limits.outputs.value_or(INT64_MAX) - outlet.room;
    outcome.unused_items = intake.unused_items;
    return outcome;
}

std::optional<NamedArrays> first_batch(const Compiled& graph, const Ports& ports, std::int64_t iterations) {
    Intake intake(graph, ports);
    if (!intake.start_up()) return std::nullopt;
    NamedArrays arguments = intake.carried;
    return intake.read(iterations, arguments) == iterations ? std::optional(arguments) : std::nullopt;
}

}  // namespace tegula::stream
