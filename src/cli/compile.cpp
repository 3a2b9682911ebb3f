#include <fmt/format.h>

#include <deque>

#include "aot/aot.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/json.h"
#include "io/output.h"
#include "io/quote.h"

namespace tegula::cli {
namespace {

/// A path as Make reads it.
std::string for_make(const std::string& path) {
    std::string text;
    for (const char letter : std::filesystem::absolute(path).string()) {
        text += letter == ' ' || letter == '#' ? "\\" : letter == '$' ? "$" : "";
        text += letter;
    }
    return text;
}

std::string make_rule(const std::vector<std::string>& targets, const std::vector<std::string>& sources) {
    std::string rule;
    for (const std::string& target : targets) rule += (rule.empty() ? "" : " ") + for_make(target);
    rule += ":";
    for (const std::string& source : sources) rule += " " + for_make(source);
    return rule + "\n";
}

}  // namespace

void compile(const Options& options, Console& console) {
    if (is_streamit(split_program(options.program).first))
        throw UsageError("a StreamIt graph runs without end, so it is no C function; 'compile' takes a .teg file");
    const std::filesystem::path folder = options.outputs.at(0);
    if (folder.empty() || folder == "-") throw UsageError("-o takes the folder to write the files in");
    const Example example = load_example(options, console.notices());
    console.begin("planning");
    const aot::Sources sources =
        aot::compile(example.program, example.kernel, example.arguments, {options.driver, options.name});
    if (!sources.chosen.empty())
        console.note(fmt::format("tuned for {}; give other values as NAME=VALUE", sources.chosen));
    if (!sources.specialised.empty())
        console.note(fmt::format("specialised for {}; another value returns a status", sources.specialised));
    note_dropped_pins(sources.report.dropped_pins, console.notices());

    std::error_code error;
    std::filesystem::create_directories(folder, error);
    if (error) throw Error(fmt::format("cannot make the folder {}: {}", io::quote(folder.string()), error.message()));
    std::vector<std::string> paths;
    std::deque<io::Output> outputs;
    for (const aot::File& file : sources.files)
        outputs.emplace_back(paths.emplace_back(folder / file.name)).write(file.text);
    if (!options.depfile.empty())
        outputs.emplace_back(options.depfile).write(make_rule(paths, example.program.files()));
    for (io::Output& output : outputs) output.finish();
    for (io::Output& output : outputs) output.commit();
    if (options.json) return console.print(compile_json(sources, paths));
    if (!options.quiet) console.print(fmt::format("{}\n", fmt::join(paths, "\n")));
}

}  // namespace tegula::cli
