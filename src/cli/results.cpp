#include "cli/results.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "io/convert.h"
#include "io/quote.h"
#include "support/suggest.h"

namespace tegula::cli {
namespace {

/// The result that an -o with no name takes: the only array, or else the only result.
std::string only_result(const ir::Call& call, const NamedArrays& outlines, const std::string& word) {
    std::vector<std::string> names = result_names(call.kernel);
    const auto is_scalar = [&](const std::string& name) { return outlines.at(name).shape.empty(); };
    if (!std::ranges::all_of(names, is_scalar)) std::erase_if(names, is_scalar);
    if (names.size() == 1) return names[0];
    if (names.empty()) throw UsageError(fmt::format("kernel '{}' has no result to write", call.kernel.name));
    throw UsageError(fmt::format("kernel '{}' has the results {}; say which goes to {}, as in -o {}=PATH",
                                 call.kernel.name, fmt::join(names, ", "), io::quote(word), names[0]));
}

void check_spacing(const Inputs& inputs, const Options& options, const io::ResultFiles& files,
                   const io::Notices& notices) {
    bool used = options.spacing.empty();
    for (const Shape& shape : files.scan_shapes()) {
        if (inputs.geometry && io::carries_over(*inputs.geometry, shape)) continue;
        used = true;
        if (options.spacing.size() > 1 && options.spacing.size() != shape.size()) {
            throw UsageError(fmt::format("--spacing has {} numbers, but is for a result of [{}]",
                                         options.spacing.size(), fmt::join(shape, ", ")));
        }
    }
    if (!used) notices.warn("--spacing has no effect, since no result goes to a scan without an argument's geometry");
}

std::string summary_line(const std::string& name, const Array& array, const io::Summary& summary) {
    std::string line = fmt::format("{}: {}", name, format_type(array.type, array.shape));
    const auto extreme = [&](double value) {
        constexpr double exact_below = 0x1p53;
        const bool whole = is_integer(array.type) && std::abs(value) < exact_below;
        return whole ? fmt::format("{:.0f}", value) : fmt::format("{:.6g}", value);
    };
    if (summary.not_finite < array.size()) {
        line += fmt::format(", {}min {}, mean {:.6g}, max {}", is_complex(array.type) ? "magnitude " : "",
                            extreme(summary.lowest), summary.mean, extreme(summary.highest));
    }
    if (summary.not_finite > 0) line += fmt::format(", and {} nan or inf", summary.not_finite);
    return line + "\n";
}

}  // namespace

std::vector<std::string> result_names(const ir::Kernel& kernel) {
    std::vector<std::string> names;
    for (const ir::Result& result : kernel.results) names.push_back(result.name);
    return names;
}

io::ResultFiles open_outputs(const Inputs& inputs, const Options& options, const io::Notices& notices,
                             Folders folders) {
    const ir::Call& call = inputs.call;
    NamedArrays outlines;
    for (const ir::Result& result : call.kernel.results) {
        outlines[result.name] = ir::outline_of(call.kernel, call.arguments, result.var);
    }
    io::ResultFiles files;
    bool rate_is_used = options.rate == 0;
    for (const std::string& word : options.outputs) {
        const auto assignment = split_assignment(word);
        const std::string name = assignment ? assignment->first : only_result(call, outlines, word);
        const std::string path = assignment ? assignment->second : word;
        if (!outlines.contains(name)) {
            const std::vector<std::string> names = result_names(call.kernel);
            const std::string suggestion = did_you_mean(name, names);
            throw UsageError(
                fmt::format("kernel '{}' has no result '{}'{}", call.kernel.name, name,
                            suggestion.empty() ? fmt::format("; it gives {}", fmt::join(names, ", ")) : suggestion));
        }
        if (path.empty()) throw UsageError(fmt::format("-o {} has no path", io::quote(word)));
        if (folders == Folders::Make) {
            // If this fails, so does opening the file, which says why.
            std::error_code ignored;
            std::filesystem::create_directories(std::filesystem::path(io::locate(path).path).parent_path(), ignored);
        }
        Array outline = outlines.at(name);
        const bool takes_rate = inputs.sound && !outline.shape.empty() && outline.shape[0] == inputs.sound->length;
        if (inputs.endless.contains(name)) outline.shape[0] = 1;
        files.add(name, outline, path, takes_rate ? inputs.sound->rate : options.rate);
        rate_is_used = rate_is_used || (!takes_rate && files.has_sound(name));
    }
    if (!rate_is_used) notices.warn("--rate has no effect, since no result goes to a wav without an argument's rate");
    if (options.json && files.uses_standard_output())
        throw UsageError("--json and a result cannot share standard output");
    if (options.colormap != nullptr && !files.has_flat_picture()) {
        notices.warn("--colormap has no effect, since no 2-D result goes to a picture");
    }
    check_spacing(inputs, options, files, notices);
    return files;
}

std::string describe(const RunOutcome& outcome, const io::ResultFiles& files, const std::string& prefix) {
    std::string text;
    for (const std::string& name : outcome.names) {
        const Array& result = outcome.results.at(name);
        if (result.shape.empty()) {
            text += prefix + fmt::format("{} = {}\n", name, io::format_element(io::elements_of(result, 0, 1), 0));
        } else if (!files.takes(name)) {
            text += prefix +
                    summary_line(name, result,
                                 outcome.summaries.contains(name) ? outcome.summaries.at(name) : io::summarise(result));
        }
    }
    return text;
}

}  // namespace tegula::cli
