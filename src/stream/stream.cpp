#include "stream/stream.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <future>
#include <utility>

#include "ir/failure.h"
#include "prepare/passes.h"
#include "stream/entries.h"
#include "stream/window.h"

namespace tegula::stream {
namespace {

using namespace ir;

/// Stands for a length that is not known yet. It is a multiple of whatever a program is likely to divide it by.
constexpr std::int64_t some_length = std::int64_t{720720} * 375 * 1024;

/// Whether the checker made the same of a program for two lengths. It does not if the length ends a recursion, is a
/// step, or gives a parameter its default.
bool same_program(const Call& a, const Call& b, const std::string& size) {
    const auto steps_of = [](const Kernel& kernel) {
        std::vector<std::int64_t> steps;
        walk(kernel.body, [&](const Stmt& stmt) {
            steps.push_back(0);
            for (const Range& range : ranges_of(stmt)) steps.push_back(range.step);
        });
        return steps;
    };
    bool same = a.kernel.expr_count() == b.kernel.expr_count() && steps_of(a.kernel) == steps_of(b.kernel);
    for (ExprId id{0}; same && id.index < a.kernel.expr_count(); ++id.index) same = a.kernel[id] == b.kernel[id];
    return same && std::ranges::all_of(a.arguments, [&](const auto& argument) {
               const Array& given = argument.second;
               return argument.first == size || !given.shape.empty() ||
                      std::memcmp(given.data.get(), b.arguments.at(argument.first).data.get(), given.bytes()) == 0;
           });
}

Call bind_unknown(const Source& source) {
    try {
        return source.bind(some_length);
    } catch (const Error&) {
        // A grid with both its ends, as in multigrid. Any other fault comes up again.
        return source.bind(some_length + 1);
    }
}

VarId size_along(const Kernel& kernel, const std::string& name) {
    for (const VarId input : kernel.inputs) {
        const VarId size = kernel[input].shape.empty() ? VarId{} : kernel[kernel[input].shape[0]].var;
        if (size && kernel[size].name == name) return size;
    }
    throw UsageError(fmt::format("no parameter of kernel '{}' has the size '{}' as its first axis", kernel.name, name));
}

std::int64_t checked_chunk(std::int64_t chunk) {
    // No memory holds more, and sums with it cannot overflow.
    constexpr std::int64_t longest_chunk = std::int64_t{1} << 40;
    if (chunk < 1) throw UsageError(fmt::format("a chunk must have at least one entry, not {}", chunk));
    return std::min(chunk, longest_chunk);
}

}  // namespace

class Stream::State {
public:
    State(Source source, std::int64_t chunk, driver::Options options)
        : source_(std::move(source)),
          options_(std::move(options)),
          bound_(source_.length ? source_.bind(*source_.length) : bind_unknown(source_)),
          whole_(bound_) {
        const Kernel& kernel = whole_.kernel;
        const VarId size = size_along(kernel, source_.size);
        const std::int64_t length = whole_.arguments.at(source_.size).at(0).as_int();
        if (!source_.length) check_same_program(source_.bind(length + 1023 * some_length));
        for (const VarId input : kernel.inputs) take_parameter(input, size);
        whole_.arguments.at(source_.size).data.reset();
        prepare::inline_indices(whole_.kernel);
        flow_ = find_flow(whole_, size, source_.length.has_value());

        // Nobody waits for the results of a file, and a chunk that is shorter than its history mostly repeats work.
        chunk_ = source_.length ? std::max(chunk, flow_.history) : chunk;
        // In the phase of the whole input, so that its shapes agree and one plan serves the last window too.
        room_ = flow_.history + flow_.period - 1 + chunk_;
        room_ += ((length - room_) % flow_.period + flow_.period) % flow_.period;
        if (source_.length) room_ = std::min(room_, length);
        window_.emplace(whole_, flow_, room_);
        for (const Result& result : kernel.results) {
            if (flow_.arrays.contains(result.var)) outputs_[result.name] = {&flow_.arrays.at(result.var)};
        }
    }

    const Call& call() const { return bound_; }
    bool streams(const std::string& result) const { return outputs_.contains(result); }
    std::int64_t chunk() const {
        // With several at hand, each can be sent to the GPU while the one before is computed.
        constexpr std::int64_t chunks_at_hand = 8;
        return source_.length && totals_.target == driver::Target::Cuda ? chunks_at_hand * chunk_ : chunk_;
    }
    const Totals& totals() const { return totals_; }

    NamedArrays take(const NamedArrays& entries, bool last) {
        if (ended_) throw UsageError("the stream has ended");
        const std::int64_t count = count_of(entries, last);
        ended_ = true;  // Unless all goes well.
        std::int64_t taken = 0;
        // Says whether it took any, and whether they are for a window like the others.
        const auto fill = [&] {
            const std::int64_t more = std::min(count - taken, room_ - (span_.reached - span_.start));
            if (more > 0) add(entries, taken, more);
            taken += more;
            return more > 0 && !(last && taken == count) && span_.reached >= flow_.warm_up &&
                   span_.reached != source_.length;
        };
        for (bool is_filled = fill(); is_filled;) is_filled = run_next(fill);
        NamedArrays results = !last ? NamedArrays{} : span_.earlier ? run_last() : run_whole();
        for (auto& [name, output] : outputs_) {
            const Result& result = *std::ranges::find(bound_.kernel.results, name, &Result::name);
            if (output.pieces.empty())
                output.pieces = {with_entries(outline_of(bound_.kernel, bound_.arguments, result.var), 0)};
            results[name] = joined(std::exchange(output.pieces, {}));
        }
        ended_ = last;
        return results;
    }

private:
    struct Output {
        const Streamed* array = nullptr;
        std::int64_t given = 0;
        std::vector<Array> pieces;
    };

    void check_same_program(const Call& other) const {
        if (same_program(bound_, other, source_.size)) return;
        throw Error(
            fmt::format("kernel '{}' cannot be streamed: it needs the end of the input first, since it is "
                        "compiled for each value of '{}'; run it without --stream",
                        bound_.kernel.name, source_.size));
    }

    void take_parameter(VarId input, VarId size) {
        const Kernel& kernel = whole_.kernel;
        const Var& info = kernel[input];
        for (std::size_t axis = 0; axis < info.shape.size(); ++axis) {
            if (!reads_of(kernel, info.shape[axis]).contains(size)) continue;
            if (axis > 0 || kernel[info.shape[axis]].var != size) {
                throw Error(
                    fmt::format("kernel '{}' cannot be streamed: the shape of '{}' depends on '{}', but does "
                                "not have just that as its first axis",
                                kernel.name, info.name, source_.size));
            }
            whole_.arguments.at(info.name).data.reset();
            held_[info.name] = whole_.arguments.at(info.name);
            held_[info.name].shape[0] = 0;
        }
    }

    std::int64_t count_of(const NamedArrays& entries, bool last) const {
        if (last && entries.empty()) return 0;
        std::optional<std::int64_t> count;
        for (const auto& [name, held] : held_) {
            const auto given = entries.find(name);
            if (given == entries.end()) throw UsageError(fmt::format("the stream needs entries of '{}'", name));
            const Array& array = given->second;
            Shape wanted = held.shape;
            wanted[0] = count.value_or(array.shape.empty() ? 0 : array.shape[0]);
            if (array.type != held.type || array.shape != wanted) {
                throw Error(fmt::format("these entries of '{}' must be {}, but are {}", name,
                                        format_type(held.type, wanted), format_type(array.type, array.shape)));
            }
            count = wanted[0];
        }
        if (entries.size() != held_.size()) throw UsageError("only the streamed parameters take entries");
        if (source_.length && span_.reached + count.value_or(0) > *source_.length)
            throw Error(fmt::format("the input goes on past its length, {} = {}", source_.size, *source_.length));
        return count.value_or(0);
    }

    void add(const NamedArrays& entries, std::int64_t first, std::int64_t count) {
        for (auto& [name, held] : held_) {
            if (!held.data) held = with_entries(held, room_);
            copy_entries(held, span_.reached - span_.start, slice(entries.at(name), first, first + count));
        }
        span_.reached += count;
    }

    std::unique_ptr<driver::Job> plan(Call call, const NamedArrays& inputs) {
        for (const auto& [name, input] : inputs) call.arguments[name] = input;
        std::unique_ptr<driver::Job> job = driver::Job::prepare(call, options_);
        if (totals_.plans++ == 0) totals_.dropped_pins = job->report().dropped_pins;
        totals_.compiled = totals_.compiled || job->compiled();
        totals_.target = job->target();
        return job;
    }

    NamedArrays run(driver::Job& job, const Span& span) {
        const auto start = std::chrono::steady_clock::now();
        try {
            job.run();
        } catch (const Failure& failed) {
            const auto accessed = flow_.sites.find(failed.site);
            if (accessed == flow_.sites.end()) throw;
            const Streamed& array = flow_.arrays.at(accessed->second);
            const std::int64_t origin =
                std::cmp_equal(failed.axis, array.axis) ? index_at(array.extent.rate, span.origin) : 0;
            throw failure(whole_.kernel, failed.site, failed.axis, failed.index + origin, failed.extent + origin);
        }
        NamedArrays results = job.results();
        totals_.seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
        return results;
    }

    /// Gives the job a window of some length.
    void load_window(std::int64_t length, NamedArrays inputs) {
        span_.length = source_.length.value_or(0);
        inputs[Window::marks_name] = window_->marks(span_);
        inputs.merge(carried_);
        if (length != room_) job_.reset();
        if (job_) {
            for (const auto& [name, input] : inputs) job_->set_argument(name, input);
        } else {
            job_ = plan(window_->call(length), inputs);
        }
    }

    /// Keeps what the window settles.
    NamedArrays run_window(const Span& span) {
        NamedArrays results = run(*job_, span);
        for (const std::string& name : window_->carried()) carried_.insert(results.extract(name));
        for (auto& [name, output] : outputs_) {
            const Array& result = results.at(name);
            const Fraction rate = output.array->extent.rate;
            const std::int64_t origin = index_at(rate, span.origin);
            const std::int64_t settled =
                span.last ? origin + result.shape[0] : index_at(rate, -output.array->margins.lag + span.reached);
            if (settled <= output.given) continue;
            output.pieces.push_back(slice(result, std::exchange(output.given, settled) - origin, settled - origin));
        }
        return results;
    }

    /// Runs the window in hand, and has `fill` fill the next. Gives what that says.
    bool run_next(const std::function<bool()>& fill) {
        span_.origin = span_.start;
        span_.next_start = std::max<std::int64_t>(0, span_.reached - flow_.history) / flow_.period * flow_.period;
        load_window(room_, held_);
        const Span span = span_;
        // CUDA has its own copy by now, so the next window can follow at once.
        const bool overlaps = totals_.target == driver::Target::Cuda;
        if (!overlaps) run_window(span);
        for (auto& [name, held] : held_)
            copy_entries(held, 0, slice(held, span.next_start - span.start, span.reached - span.start));
        span_.start = span.next_start;
        span_.earlier = span.reached;
        const bool is_filled = fill();
        if (!overlaps) return is_filled;
        std::vector<std::future<void>> uploads;
        for (const auto& [name, held] : held_) {
            if (auto upload = is_filled ? job_->send_ahead(name, held) : nullptr)
                uploads.push_back(std::async(std::launch::async, upload));
        }
        run_window(span);
        for (std::future<void>& upload : uploads) upload.get();
        return is_filled;
    }

    /// Zeros before the last window make it as long as the others, or nearly, so that it has the same code.
    NamedArrays run_last() {
        if (span_.reached != source_.length) check_same_program(source_.bind(span_.reached));
        const std::int64_t count = span_.reached - span_.start;
        const std::int64_t padding = span_.start == 0 ? 0 : (room_ - count) / flow_.period * flow_.period;
        span_.origin = span_.start - padding;
        span_.last = true;
        NamedArrays inputs;
        for (const auto& [name, held] : held_) {
            copy_entries(held, padding, slice(held, 0, count));
            std::memset(held.data.get(), 0, slice(held, 0, padding).bytes());
            inputs[name] = slice(held, 0, padding + count);
        }
        load_window(padding + count, inputs);
        return run_window(span_);
    }

    /// The input has ended before any window could run.
    NamedArrays run_whole() {
        NamedArrays inputs;
        for (const auto& [name, held] : held_)
            inputs[name] = held.data ? slice(held, 0, span_.reached) : with_entries(held, 0);
        NamedArrays results = run(*plan(source_.bind(span_.reached), inputs), span_);
        for (auto& [name, output] : outputs_) output.pieces = {results.at(name)};
        return results;
    }

    Source source_;
    driver::Options options_;
    Call bound_;
    Call whole_;  ///< What `flow_` describes.
    Flow flow_;
    std::int64_t chunk_ = 0;
    std::int64_t room_ = 0;  ///< The length of a window.
    std::optional<Window> window_;
    std::unique_ptr<driver::Job> job_;

    Span span_;
    NamedArrays held_;  ///< The streamed parameters, from the start of the span.
    NamedArrays carried_;
    std::map<std::string, Output> outputs_;
    bool ended_ = false;
    Totals totals_;
};

Stream::Stream(Source source, std::int64_t chunk, driver::Options options)
    : state_(std::make_unique<State>(std::move(source), checked_chunk(chunk), std::move(options))) {}

Stream::~Stream() = default;

const Call& Stream::call() const { return state_->call(); }
bool Stream::streams(const std::string& result) const { return state_->streams(result); }
std::int64_t Stream::chunk() const { return state_->chunk(); }
NamedArrays Stream::push(const NamedArrays& entries) { return state_->take(entries, false); }
NamedArrays Stream::flush(const NamedArrays& entries) { return state_->take(entries, true); }
const Stream::Totals& Stream::totals() const { return state_->totals(); }

}  // namespace tegula::stream
