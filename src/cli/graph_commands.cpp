// The commands, for a StreamIt program.

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "cli/commands.h"
#include "cli/graph_files.h"
#include "cli/graph_outline.h"
#include "io/number.h"
#include "io/quote.h"
#include "report/page.h"

namespace tegula::cli {
namespace {

using streamit::Node;

/// `explain` and `bench` take about this many numbers through the widest tape, if they are not told.
constexpr std::int64_t usual_words = 1 << 20;
/// A batch waits for no more of a pipe.
constexpr std::int64_t pipe_batch_items = 1 << 16;

/// What the command line says of a program.
struct GraphCall {
    GraphCall(const Options& options, bool runs) : driver(options.driver) {
        const auto [file, name] = split_program(options.program);
        std::vector<std::string> files = {file};
        std::map<std::string, std::string> given;
        for (const std::string& word : options.arguments) {
            const auto assignment = split_assignment(word);
            if (!assignment && !is_streamit(word))
                throw UsageError(
                    fmt::format("an argument is NAME=VALUE or another .str file, not {}", io::quote(word)));
            if (!assignment) files.push_back(word);
            if (assignment && !given.insert(*assignment).second)
                throw UsageError(fmt::format("'{}' is given twice", assignment->first));
        }
        compiled = stream::compile_graph(streamit::Program::load(files), name, driver, runs);
        const Node& first = graph().nodes.front();
        takes_input = first.kind == Node::Kind::Reader && first.path.empty();
        for (const auto& [parameter, text] : given) take(parameter, text, options.command == Command::Run);
        if (takes_input && input.empty() && options.command == Command::Run)
            throw UsageError(
                fmt::format("'{}' takes {} items; give them as input=FILE", graph().name, first.output_type->name));
        if (options.outputs_wanted > 0 && stream::most_outputs(compiled) == 0)
            throw UsageError(
                fmt::format("'{}' neither prints nor writes as it runs, so --outputs could not end it", graph().name));
    }

    void take(const std::string& parameter, const std::string& text, bool needs_data) {
        if (!takes_input || (parameter != "input" && (parameter != "N" || needs_data))) {
            throw UsageError(fmt::format("'{}' has no parameter '{}'{}", graph().name, parameter,
                                         !takes_input ? "; its input is void"
                                         : needs_data ? "; it takes input"
                                                      : "; it takes input or N"));
        }
        if (text.empty()) throw UsageError(fmt::format("'{}=' has no value", parameter));
        if (parameter == "input") {
            input = text;
        } else if (io::parse_number(text, Type::I64, reinterpret_cast<std::byte*>(&items.emplace())) !=
                       io::Parsed::Value ||
                   *items < 0) {
            throw UsageError(fmt::format("the size 'N' must be a whole number, 0 or more, not {}", io::quote(text)));
        }
    }

    const streamit::Graph& graph() const { return compiled.analysis->graph; }

    /// The steady states that the files hold, where their lengths are known.
    std::optional<std::int64_t> iterations_in(const GraphReaders& readers) const {
        const streamit::Schedule& schedule = compiled.analysis->schedule;
        std::optional<std::int64_t> least;
        for (int node = 0; node < std::ssize(graph().nodes); ++node) {
            const std::optional<std::int64_t> length = node == 0 && items ? items : readers.length(node);
            if (length)
                least = std::min(least.value_or(INT64_MAX), (*length - schedule.start[node]) / schedule.steady[node]);
        }
        return least;
    }

    /// How many `explain` and `bench` are to take.
    std::int64_t iterations(const Options& options, const GraphReaders& readers) const {
        std::int64_t widest = 1;
        for (const streamit::Edge& edge : graph().edges)
            widest = std::max(widest, compiled.analysis->schedule.steady[edge.from] * edge.push * edge.type->words);
        std::optional<std::int64_t> count = iterations_in(readers);
        if (count < 1 && count)
            throw Error(fmt::format("the input is too short for one steady state of '{}'", graph().name));
        if (options.iterations > 0) count = std::min(count.value_or(INT64_MAX), options.iterations);
        if (options.outputs_wanted > 0)
            count =
                std::min(count.value_or(INT64_MAX), (options.outputs_wanted - 1) / stream::most_outputs(compiled) + 1);
        if (count > (std::int64_t{1} << 56) / widest)
            throw UsageError("so many steady states cannot be planned as one call");
        return count.value_or(usual_words / widest + 1);
    }

    driver::Options driver;
    streamit::Compiled compiled;
    bool takes_input = false;
    std::string input;
    std::optional<std::int64_t> items;
};

bool prints(const streamit::Compiled& graph) {
    return !graph.analysis->world.greeting.empty() ||
           std::ranges::any_of(graph.layout.bundles, [](const streamit::Bundle& bundle) { return bundle.log >= 0; });
}

void tell_ending(const GraphCall& call, const Options& options, const stream::GraphOutcome& outcome, bool stopped,
                 Console& console) {
    const bool cut_short = outcome.iterations < options.iterations || outcome.outputs < options.outputs_wanted;
    if (stopped || (outcome.input_ended && cut_short))
        console.note(
            fmt::format("the input {} after {} steady states", stopped ? "was ended" : "ended", outcome.iterations));
    if (!stopped && outcome.input_ended && outcome.unused_items > 0) {
        console.note(fmt::format("'{}' takes whole steady states, and so leaves out the last {} item{} of its input",
                                 call.graph().name, outcome.unused_items, outcome.unused_items == 1 ? "" : "s"));
    }
}

std::string page_of(const GraphCall& call, const std::string& title, std::int64_t iterations) {
    report::Subject subject{.title = title,
                            .whole = stream::explain_graph(call.compiled, iterations, call.driver),
                            .streams = outline_table(outline_graph(call.compiled, call.driver.target))};
    for (std::size_t part = 0; part < call.compiled.parts.size(); ++part)
        subject.parts.push_back(
            {call.compiled.call(part, iterations), stream::options_for(call.compiled, part, call.driver)});
    return report::document(subject);
}

}  // namespace

bool is_streamit(const std::string& program) {
    std::string file = split_program(program).first;
    std::ranges::transform(file, file.begin(), [](unsigned char letter) { return std::tolower(letter); });
    return file.ends_with(".str");
}

std::vector<std::string> check_graph(const std::string& path, std::vector<std::string> all) {
    const auto check_roots = [](const streamit::Program& program) {
        std::vector<std::string> roots = program.roots();
        for (const std::string& root : roots) program.compile(root, {});
        return roots;
    };
    const streamit::Program alone = streamit::Program::load({path});
    try {
        return check_roots(alone);
    } catch (const Error&) {
        // It may be one of several files that make a program.
        std::erase_if(all, [](const std::string& other) { return !is_streamit(other); });
        const std::exception_ptr fault = std::current_exception();
        try {
            const streamit::Program whole = streamit::Program::load(all);
            if (whole.roots().size() == 1) return check_roots(whole);
        } catch (const Error&) {
            std::rethrow_exception(fault);
        }
        throw;
    }
}

void run_graph(const Options& options, Console& console) {
    console.begin("compiling");
    const GraphCall call(options, true);
    const Stop stop;
    GraphReaders readers(call.graph(), call.input, console.notices(), stop);
    GraphWriters writers(call.graph(), options, readers.sample_rate(), console.notices(), stop);
    // Data and JSON on standard output must stay pure.
    const bool taken = options.json || writers.files().uses_standard_output();
    if (writers.files().uses_standard_output() || prints(call.compiled)) console.end_bar();

    stream::Limits limits;
    if (options.iterations > 0) limits.iterations = options.iterations;
    if (options.outputs_wanted > 0) limits.outputs = options.outputs_wanted;
    if (options.stream > 0 || readers.has_pipe())
        limits.batch_items = options.stream > 0 ? options.stream : pipe_batch_items;
    const std::int64_t total =
        std::min(limits.iterations.value_or(INT64_MAX), call.iterations_in(readers).value_or(INT64_MAX));
    const stream::Ports ports{
        [&](int node, std::int64_t items) { return readers.read(node, items); },
        [&](int node, const Array& words) { writers.write(node, words); },
        [&](const std::string& text) { taken ? console.tell(text) : console.print(text); },
        [&](std::int64_t done) {
            console.advance(static_cast<double>(done) / static_cast<double>(std::max<std::int64_t>(total, 1)));
            if (done > 0) stop.raise_on_interrupt();
            return !stop.is_raised();
        }};
    console.begin("running");
    const stream::GraphOutcome ran = stream::run_graph(call.compiled, call.driver, ports, limits);

    RunOutcome outcome{ran.seconds, ran.compiled, call.driver.target};
    writers.finish(outcome);
    note_dropped_pins(ran.dropped_pins, console.notices());
    tell_ending(call, options, ran, stop.is_raised(), console);
    const std::string report = options.json ? run_json(outcome) : describe(outcome, writers.files());
    writers.files().uses_standard_output() ? console.tell(report) : console.print(report);
}

void explain_graph(const Options& options, Console& console) {
    console.begin("planning");
    const GraphCall call(options, false);
    const Stop stop;
    const std::int64_t iterations =
        call.iterations(options, GraphReaders(call.graph(), call.input, console.notices(), stop));
    const std::string title = fmt::format("{} steady states of {}", iterations, call.graph().name);
    if (write_page(
            options, [&] { return page_of(call, title, iterations); }, console))
        return;
    if (options.source) {
        const std::string source = stream::graph_source(call.compiled, iterations, call.driver);
        return console.print(options.json ? source_json(source) : source);
    }
    const plan::Report report = stream::explain_graph(call.compiled, iterations, call.driver);
    const std::vector<OutlineRow> rows = outline_graph(call.compiled, call.driver.target);
    if (options.json) return console.print(explain_graph_json(report, iterations, rows));
    console.print(
        format_table(outline_table(rows)) + "\n" +
        (report.kernels.empty() ? "No filter has an effect, so nothing runs.\n" : describe_plan(title, report)));
}

void bench_graph(const Options& options, Console& console) {
    console.begin("compiling");
    const GraphCall call(options, true);
    const Stop stop;
    GraphReaders readers(call.graph(), call.input, console.notices(), stop);
    const std::int64_t iterations = call.iterations(options, readers);
    std::mt19937_64 random;
    const auto read = [&](int node, std::int64_t items) {
        const Node& reader = call.graph().nodes[node];
        if (!reader.path.empty() || !call.input.empty()) return readers.read(node, items);
        Array words = Array::zeros(reader.output_type->storage, {items * reader.output_type->words}, "the input");
        fill_seeded(words, random);
        return words;
    };
    const std::optional<NamedArrays> arguments = stream::first_batch(call.compiled, {read}, iterations);
    if (!arguments) throw Error(fmt::format("the input is too short for {} steady states", iterations));
    const auto prepare = [&](const driver::Options& driver) {
        auto job = std::make_unique<stream::GraphJob>(call.compiled, iterations, driver);
        for (const auto& [name, array] : *arguments) job->set_argument(name, array);
        return std::unique_ptr<driver::Job>(std::move(job));
    };
    Options settled = options;
    settled.driver = call.driver;
    bench_jobs(fmt::format("{} steady states of {}", iterations, call.graph().name), prepare, settled, console);
}

}  // namespace tegula::cli
