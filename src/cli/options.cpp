#include "cli/options.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <cmath>

#include "device/device.h"
#include "io/number.h"
#include "io/quote.h"
#include "network/link.h"
#include "support/suggest.h"

namespace tegula::cli {
namespace {

template <class Number>
void add_number(CLI::App& command, const std::string& name, Number& number, std::int64_t least, std::int64_t most,
                const std::string& help) {
    const auto set = [=, &number](const std::string& text) {
        const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
        if (error == std::errc() && end == text.data() + text.size() && number >= least && number <= most) return;
        throw UsageError(
            fmt::format("{} takes a whole number from {} to {}, not {}", name, least, most, io::quote(text)));
    };
    command.add_option_function<std::string>(name, set, help)->type_name("N");
}

driver::Target parse_target(const std::string& name) {
    if (const auto target = driver::target_named(name)) return *target;
    throw UsageError(fmt::format("unknown target {}; there are auto, cpu, cuda, opencl and interp", io::quote(name)));
}

/// Such as "2,0.5,0.5", "[2,0.5,0.5]" or "2x0.5x0.5".
std::vector<double> parse_spacing(const std::string& text) {
    std::vector<double> spacing;
    std::string rest = text.starts_with('[') && text.ends_with(']') ? text.substr(1, text.size() - 2) : text;
    for (std::size_t end = 0; end != std::string::npos; rest.erase(0, end + 1)) {
        rest.erase(0, rest.find_first_not_of(' '));
        end = rest.find_first_of(",x");
        double step = 0;
        const io::Parsed parsed = io::parse_number(rest.substr(0, end), Type::F64, reinterpret_cast<std::byte*>(&step));
        if (parsed != io::Parsed::Value || step <= 0 || !std::isnormal(static_cast<float>(step))) {
            throw UsageError(
                fmt::format("--spacing takes millimetres over 0, such as 2,0.5,0.5, not {}", io::quote(text)));
        }
        spacing.push_back(step);
    }
    return spacing;
}

CLI::App& add_command(CLI::App& app, Options& options, Command which, const std::string& name,
                      const std::string& help) {
    CLI::App& command = *app.add_subcommand(name, help);
    command.callback([&options, &command, which] {
        options.command = which;
        const CLI::Option* gpu = command.get_option_no_throw("--gpu");
        options.gpu_is_given = gpu != nullptr && gpu->count() > 0;
    });
    command.add_flag("--json", options.json, "Print one JSON object, and nothing else, on standard output");
    command.add_flag("-q,--quiet", options.quiet, "Show no progress bar and no notes");
    return command;
}

/// The options that pick a device at hand.
void add_target(CLI::App& command, driver::Options& driver) {
    constexpr int most_devices = 1023;
    constexpr int most_threads = 4096;
    command
        .add_option_function<std::string>(
            "--target", [&](const std::string& name) { driver.target = parse_target(name); },
            "auto (CUDA if there is a GPU, else cpu), cpu, cuda, opencl or interp")
        ->type_name("NAME");
    add_number(command, "--gpu", driver.gpu, 0, most_devices,
               "The CUDA or OpenCL device, as 'tegula devices' numbers it");
    add_number(command, "--threads", driver.threads, 1, most_threads, "Default: the cores that this process may use");
}

/// What `run`, `explain`, `bench` and `compile` share.
void add_call(CLI::App& command, Options& options) {
    driver::Options& driver = options.driver;
    command.add_option("PROGRAM", options.program, "FILE[:KERNEL]; the kernel's name may be left out if there is one")
        ->required()
        ->type_name("");
    command.add_option("ARGUMENTS", options.arguments, "NAME=VALUE: a number, a border mode, a list or [FORMAT:]FILE")
        ->type_name("");
    add_target(command, driver);
    command
        .add_option(
            "--device", driver.device,
            fmt::format("Plan for a description: {}, or a JSON file", fmt::join(device::built_in_names(), ", ")))
        ->type_name("NAME");
    command
        .add_option_function<std::string>(
            "--schedule", [&](const std::string& text) { driver.schedule = plan::parse_schedule(text); },
            "Pin some of fuse, tiling, depth, tile, block, coarsen, memory, team, ranks, halo and overlap")
        ->type_name("\"KEY=VALUE ...\"");
    command
        .add_option_function<std::string>(
            "--network", [&](const std::string& text) { network::parse_link(options.network = text); },
            fmt::format("Plan several ranks for {}, a JSON file or \"latency=2us bandwidth=12GB/s\"",
                        fmt::join(network::preset_names(), ", ")))
        ->type_name("NAME");
    add_number(command, "--iterations", options.iterations, 1, INT64_MAX, "For a .str file: take N steady states");
    add_number(command, "--outputs", options.outputs_wanted, 1, INT64_MAX,
               "For a .str file: go on until N items are printed or written");
}

void add_checkpoints(CLI::App& run, Options& options) {
    const auto set_folder = [&](const std::string& folder) {
        if (folder.empty()) throw UsageError("--checkpoint takes a folder's name");
        options.checkpoint = folder;
    };
    const auto set_seconds = [&](const std::string& text) {
        double& seconds = options.checkpoint_seconds.emplace();
        if (io::parse_number(text, Type::F64, reinterpret_cast<std::byte*>(&seconds)) != io::Parsed::Value ||
            !(seconds >= 0))
            throw UsageError(fmt::format("--checkpoint-every takes seconds, 0 or more, not {}", io::quote(text)));
    };
    CLI::Option* folder = run.add_option_function<std::string>("--checkpoint", set_folder,
                                                               "Save the time loop's state there, and resume from it")
                              ->type_name("DIR")
                              ->excludes("--stream");
    run.add_option_function<std::string>("--checkpoint-every", set_seconds,
                                         "The time between saves. Default: 60, or more if saving is slow")
        ->type_name("SECONDS")
        ->needs(folder);
}

void add_commands(CLI::App& app, Options& options) {
    CLI::App& run = add_command(app, options, Command::Run, "run", "Compute a kernel's results");
    add_call(run, options);
    run.add_option("-o,--output", options.outputs, "Write a result to a file, or to standard output as '-'")
        ->allow_extra_args(false)
        ->type_name("[NAME=][FORMAT:]PATH");
    run.add_option_function<std::string>(
           "--colormap", [&](const std::string& name) { options.colormap = &io::colormap_named(name); },
           fmt::format("Scale 2-D pictures from minimum to maximum: {}", fmt::join(io::colormap_names(), ", ")))
        ->type_name("NAME");
    run.add_option_function<std::string>(
           "--spacing", [&](const std::string& text) { options.spacing = parse_spacing(text); },
           "Millimetres along each axis of a scan that takes no argument's geometry")
        ->type_name("MM[,MM ...]");
    add_number(run, "--rate", options.rate, 1, INT32_MAX, "Samples a second of a wav that takes no argument's rate");
    add_number(run, "--stream", options.stream, 1, INT32_MAX,
               "Work through the input N entries of its first axis at a time");

    add_checkpoints(run, options);

    CLI::App& explain = add_command(app, options, Command::Explain, "explain", "Show the plan and why it won");
    add_call(explain, options);
    add_number(explain, "--ranks", options.ranks, 1, INT32_MAX, "Predict a run on N ranks, each with one such device");
    explain.add_flag("--source", options.source, "Print the generated source instead");
    explain.add_option("--html", options.html, "Also write the plan as a web page; '-' prints only that")
        ->type_name("PATH");

    constexpr int most_runs = 1'000'000;
    CLI::App& bench = add_command(app, options, Command::Bench, "bench", "Time a kernel, beside the prediction");
    add_call(bench, options);
    add_number(bench, "--runs", options.runs, 1, most_runs, "Timed runs. Default: 3, and more if they are short");
    add_number(bench, "--sweep", options.sweep, 1, most_runs, "Time up to N candidates beside their predictions");

    CLI::App& compile = add_command(app, options, Command::Compile, "compile", "Write source for use without Tegula");
    add_call(compile, options);
    compile
        .add_option_function<std::string>(
            "-o,--output", [&](const std::string& folder) { options.outputs = {folder}; }, "The folder for the files")
        ->required()
        ->type_name("DIR");
    compile.add_option("--name", options.name, "Of the function and the files. Default: the kernel's")
        ->type_name("NAME");
    compile.add_option("--depfile", options.depfile, "Also write a Make rule that lists the program and its imports")
        ->type_name("PATH");

    add_command(app, options, Command::Check, "check", "Report the errors in programs")
        .add_option("FILES", options.arguments, "Programs to check")
        ->required()
        ->type_name("");

    constexpr int most_seconds = 600;
    CLI::App& calibrate =
        add_command(app, options, Command::Calibrate, "calibrate", "Measure a device's rates for later plans");
    add_target(calibrate, options.driver);
    add_number(calibrate, "--seconds", options.seconds, 1, most_seconds,
               "Time to take samples for. Default: 8, or under mpirun 1");

    add_command(app, options, Command::Devices, "devices", "List the devices here, and the built-in descriptions")
        .add_option("--device", options.driver.device, "Print one description as a file: cpu, or a built-in one")
        ->type_name("NAME");
}

/// CLI11 names neither an unknown command nor the option that was meant.
[[noreturn]] void refuse(const CLI::App& app, const CLI::ParseError& error) {
    const std::vector<CLI::App*> chosen = app.get_subcommands();
    const std::vector<std::string> extras = app.remaining(true);
    const std::string see = fmt::format("; see 'tegula {}--help'", chosen.empty() ? "" : chosen[0]->get_name() + " ");
    if (extras.empty()) throw UsageError((chosen.empty() ? "a command is required" : error.what()) + see);

    const std::string word = extras[0].substr(0, extras[0].find('='));
    const bool option = word.starts_with('-');
    if (option && !chosen.empty() && app.remaining_size() > 0) {
        throw UsageError(fmt::format("{} must come after the command{}", io::quote(word), see));
    }
    std::vector<std::string> known;
    if (chosen.empty()) {
        for (const CLI::App* command : app.get_subcommands({})) known.push_back(command->get_name());
    } else {
        for (const CLI::Option* other : chosen[0]->get_options()) known.push_back(other->get_name());
    }
    const std::string suggestion = did_you_mean(word, known);
    const char* problem = option ? "unknown option" : chosen.empty() ? "unknown command" : "unexpected word";
    throw UsageError(fmt::format("{} {}{}", problem, io::quote(word), suggestion.empty() ? see : suggestion));
}

}  // namespace

Options parse_options(int count, const char* const* words) {
    Options options;
    CLI::App app("Tegula compiles stencils and array programs into fused, time-tiled code for CPUs and GPUs.",
                 "tegula");
    app.set_version_flag("--version", "tegula " TEGULA_VERSION);
    app.require_subcommand(1);
    add_commands(app, options);
    try {
        app.parse(count, words);
    } catch (const CLI::CallForVersion& version) {
        return {.help = std::string(version.what()) + "\n"};
    } catch (const CLI::CallForHelp&) {
        return {.help = app.help()};
    } catch (const CLI::ParseError& error) {
        refuse(app, error);
    }
    return options;
}

}  // namespace tegula::cli
