// `run --stream`.

#include <fmt/core.h>

#include <list>

#include "cli/commands.h"
#include "cli/conveyor.h"
#include "cli/results.h"
#include "cli/signals.h"

namespace tegula::cli {
namespace {

class StreamRun {
public:
    StreamRun(const Options& options, Console& console) : options_(options), console_(console) {}
    StreamRun(const StreamRun&) = delete;
    StreamRun& operator=(const StreamRun&) = delete;
    ~StreamRun() { stop_.raise(); }

    void run() {
        StreamedInputs inputs =
            open_inputs(options_, console_.notices(), [&](const std::string& text, const io::Request& request) {
                return feeds_.try_emplace(request.name, text, request, options_.stream, stop_.descriptor())
                    .first->second.outline();
            });
        length_ = inputs.source.length;
        stream::Stream stream(inputs.source, options_.stream, options_.driver);
        open_results(stream, inputs);

        console_.begin("streaming");
        stop_.raise_on_interrupt();
        for (bool last = false; !last;) {
            const NamedArrays chunk = next_chunk(stream.chunk(), last);
            take_results(stream, last ? stream.flush(chunk) : stream.push(chunk));
        }
        console_.begin("writing");
        for (auto& [name, drain] : drains_) drain.finish();
        finish(stream.totals());
    }

private:
    void open_results(const stream::Stream& stream, StreamedInputs& streamed) {
        const ir::Call& call = stream.call();
        Inputs& inputs = streamed.others;
        inputs.call = call;
        if (inputs.sound && inputs.sound->length == io::unknown_length)
            inputs.sound->length = call.arguments.at(streamed.source.size).at(0).as_int();
        outcome_.names = result_names(call.kernel);
        for (const ir::Result& result : call.kernel.results) {
            if (stream.streams(result.name) && !length_) inputs.endless.insert(result.name);
        }
        files_ = open_outputs(inputs, options_, console_.notices());
        write_options_ = {options_.colormap, console_.notices(), inputs.geometry, options_.spacing};
        if (files_.uses_standard_output()) console_.end_bar();
        for (const ir::Result& result : call.kernel.results) {
            if (!stream.streams(result.name)) continue;
            Array outline = ir::outline_of(call.kernel, call.arguments, result.var);
            if (!length_) outline.shape[0] = io::unknown_length;
            for (io::ResultFiles::Writer& writer : files_.piece_writers(result.name)) {
                drains_.emplace_back(
                    std::piecewise_construct, std::tuple(result.name),
                    std::forward_as_tuple(std::move(writer), outline, write_options_, [this] { stop_.raise(); }));
            }
            outline.shape[0] = 0;
            outcome_.results[result.name] = outline;
        }
    }

    NamedArrays next_chunk(std::int64_t wanted, bool& last) {
        NamedArrays chunk;
        std::int64_t count = wanted;
        std::string shortest;
        for (auto& [name, feed] : feeds_) {
            if (stop_.is_raised() && feed.outline().shape[0] != io::unknown_length) feed.stop();
            const std::int64_t got = (chunk[name] = feed.take(wanted)).shape[0];
            if (got < wanted && !stop_.is_raised()) feed.check();
            if (got < count) std::tie(count, shortest) = std::pair(got, name);
        }
        for (auto& [name, entries] : chunk) {
            if (entries.shape[0] > count && !stop_.is_raised())
                throw Error(
                    fmt::format("'{}' ends after {} entries, but '{}' goes on", shortest, taken_ + count, name));
            entries.shape[0] = count;
        }
        taken_ += count;
        last = count < wanted;
        if (last && taken_ < length_ && !stop_.is_raised())
            throw Error(fmt::format("'{}' ends after {} of its {} entries", shortest, taken_, *length_));
        if (length_ > 0) console_.advance(static_cast<double>(taken_) / static_cast<double>(*length_));
        return chunk;
    }

    void take_results(const stream::Stream& stream, const NamedArrays& results) {
        for (const auto& [name, piece] : results) {
            if (!stream.streams(name)) {
                outcome_.results[name] = piece;
                continue;
            }
            Array& all = outcome_.results.at(name);
            if (!files_.takes(name) && !options_.json) {
                io::Summary& summary = outcome_.summaries[name];
                summary = io::combine(summary, all.size(), io::summarise(piece), piece.size());
            }
            all.shape[0] += piece.shape[0];
        }
        for (auto& [name, drain] : drains_) drain.put(results.at(name));
    }

    void finish(const stream::Stream::Totals& totals) {
        note_dropped_pins(totals.dropped_pins, console_.notices());
        if (stop_.is_raised()) console_.note(fmt::format("the input was ended after {} entries", taken_));
        outcome_.seconds = totals.seconds;
        outcome_.compiled = totals.compiled;
        outcome_.target = totals.target;
        const std::string report = options_.json ? run_json(outcome_) : describe(outcome_, files_);
        files_.write(outcome_.results, write_options_);
        without_interruption([&] { files_.commit(); });
        files_.uses_standard_output() ? console_.tell(report) : console_.print(report);
    }

    const Options& options_;
    Console& console_;
    Stop stop_;
    std::map<std::string, Feed> feeds_;
    std::optional<std::int64_t> length_;
    std::int64_t taken_ = 0;
    io::ResultFiles files_;
    io::WriteOptions write_options_;
    std::list<std::pair<std::string, Drain>> drains_;
    RunOutcome outcome_;
};

}  // namespace

void run_stream(const Options& options, Console& console) { StreamRun(options, console).run(); }

}  // namespace tegula::cli
