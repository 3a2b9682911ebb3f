#include "stream/pieces.h"

#include <fmt/core.h>

#include <cstdlib>

#include "harness/mismatch.h"
#include "harness/seeded.h"
#include "interp/interp.h"
#include "stream/entries.h"

namespace tegula::test {
namespace {

bool is_streamed(const ir::Kernel& kernel, ir::VarId input) {
    const std::vector<ir::ExprId>& shape = kernel[input].shape;
    return !shape.empty() && kernel[shape[0]].var && kernel[kernel[shape[0]].var].name == "N";
}

/// Integers from 0 to 4, so that they can serve as delays and bins.
Array fill(const std::string& name, const Array& outline) {
    constexpr std::int64_t most_with_data = 1 << 24;
    if (outline.size() > most_with_data) return outline;
    Array array = harness::unit_noise(name, outline);
    auto generator = harness::generator_for(name, 1);
    for (std::int64_t i = 0; is_integer(array.type) && i < array.size(); ++i)
        array.set(i, Scalar::integer(array.type, static_cast<std::int64_t>(generator() % 5)));
    return array;
}

NamedArrays in_pieces(const Trial& trial, const ir::Call& whole, stream::Stream::Totals* totals) {
    stream::Stream stream(source_of(trial), trial.chunk, trial.options);
    auto generator = harness::generator_for("pieces", trial.length);
    std::map<std::string, std::vector<Array>> pieces;
    for (std::int64_t first = 0;;) {
        const std::int64_t count =
            generator() % 2 == 0 ? trial.chunk : static_cast<std::int64_t>(generator() % (2 * trial.chunk + 2));
        const std::int64_t end = std::min(trial.length, first + count);
        NamedArrays entries;
        for (const ir::VarId input : whole.kernel.inputs) {
            const std::string& name = whole.kernel[input].name;
            if (is_streamed(whole.kernel, input)) entries[name] = stream::slice(whole.arguments.at(name), first, end);
        }
        const bool last = first + count > trial.length;
        for (const auto& [name, piece] : last ? stream.flush(entries) : stream.push(entries))
            pieces[name].push_back(piece);
        if (last) break;
        first = end;
    }
    if (totals != nullptr) *totals = stream.totals();
    NamedArrays results;
    for (const auto& [name, parts] : pieces) results[name] = stream::joined(parts);
    return results;
}

}  // namespace

stream::Source source_of(const Trial& trial) {
    const auto bind = [program = syntax::Program::parse(trial.source, "case.teg"),
                       words = trial.words](std::int64_t length) {
        return harness::seeded_call(program, fmt::format("N={} {}", length, words), fill);
    };
    return {"N", bind, trial.tells_length ? std::optional(trial.length) : std::nullopt};
}

std::string departure(const Trial& trial, stream::Stream::Totals* totals) {
    const ir::Call whole = source_of(trial).bind(trial.length);
    const auto attempt = [](const std::function<NamedArrays()>& run) -> std::pair<NamedArrays, std::string> {
        try {
            return {run(), ""};
        } catch (const Error& error) {
            return {{}, error.what()};
        }
    };
    const auto [expected, expected_failure] = attempt([&] { return interp::run(whole); });
    const auto [actual, failure] = attempt([&] { return in_pieces(trial, whole, totals); });
    const std::string found = failure != expected_failure
                                  ? fmt::format("'{}' in place of '{}'", failure, expected_failure)
                                  : harness::mismatch(expected, actual, 1e-4).value_or("");
    if (found.empty()) return "";
    return fmt::format("{}\nN={} {} --stream {}\n{}", trial.source, trial.length, trial.words, trial.chunk, found);
}

std::string refusal(const std::string& source, const std::string& words, bool tells_length) {
    try {
        const stream::Stream stream(source_of({source, words, 100, 8, {}, tells_length}), 8, {});
        return "accepted";
    } catch (const Error& error) {
        return error.what();
    }
}

}  // namespace tegula::test
