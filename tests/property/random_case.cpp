#include "random_case.h"

#include <fmt/core.h>

#include <filesystem>
#include <fstream>

#include "agreement.h"
#include "environment.h"
#include "generate/trial.h"
#include "guard.h"
#include "harness/seeded.h"
#include "io/result_files.h"
#include "variants.h"

namespace tegula::property {
namespace {

driver::Options random_options(Choices& choices, const Route& route) {
    const Choices::Part part(choices);
    const bool gpu = route.target == driver::Target::OpenCl || route.target == driver::Target::Cuda;
    driver::Options options = options_for(route.target, setting("TEGULA_TEST_SCHEDULE", random_schedule(choices, gpu)));
    if (!gpu) options.threads = choices.number({1, 2, 2, 3, 5});
    if (!gpu && choices.chance(50)) options.device = odd_processor(choices.number({32, 32, 16, 64}));
    if (route.compile_only) options.device = choices.word({"h100", "a100", "t4", "rtx4090"});
    if (route.target == driver::Target::OpenCl) {
        options.device = setting("TEGULA_TEST_DEVICE", choices.word({"h100", "h100", "h100", "t4", "mi250x", ""}));
    }
    return options;
}

std::string check(const RandomCase& random, const Route& route, const Trial& trial, std::optional<Variants>& variants) {
    try {
        const ir::Call call = call_of(random, trial);
        if (route.compile_only) return cuda_complaint(call, trial.options, "sm_90");
        if (random.steering && !variants) variants.emplace(call_of(random, *random.steering), trial.options);
        if (variants) return variants->disagreement(call, random.sample.tolerance);
        return disagreement(interpret(call), call, trial.options, random.sample.tolerance);
    } catch (const std::exception& error) {
        return std::string("it was refused:\n") + error.what();
    }
}

std::string describe(const RandomCase& random, const Trial& trial) {
    const std::string steered = random.steering ? "\nplanned for: " + random.steering->words : "";
    return fmt::format("seed {}\n{}arguments: {}\noptions: {}\n", random.seed, random.sample.source,
                       trial.words + steered, flags_of(trial.options));
}

/// Saves the call's arrays, and gives the words that name them.
std::string save_arrays(const RandomCase& random, const Trial& trial, const std::filesystem::path& folder) {
    const NamedArrays arguments = call_of(random, trial).arguments;
    io::ResultFiles files;
    std::string words;
    for (const auto& [name, array] : arguments) {
        if (array.shape.empty()) continue;
        files.add(name, array, folder / (name + ".npy"));
        words += fmt::format(" {0}={0}.npy", name);
    }
    files.write(arguments, {});
    files.commit();
    return words;
}

}  // namespace

const std::vector<Family>& families() {
    static const std::vector<Family> all{{"stencil", stencil_program},
                                         {"pipeline", pipeline_program},
                                         {"pyramid", pyramid_program},
                                         {"maps", maps_program},
                                         {"general", general_program}};
    return all;
}

RandomCase make_case(const Family& family, const Route& route, const Recipe& recipe, std::int64_t updates) {
    Choices choices(recipe);
    RandomCase random{.seed = recipe.seed};
    {
        const Choices::Part part(choices);
        random.sample = family.generate(choices);
    }
    const std::int64_t most_updates = number_setting("TEGULA_TEST_MAX_UPDATES", updates);
    driver::Options options;
    for (int call = 0; call < route.calls; ++call) {
        // Each schedule serves a grid with room for tiles, and then an awkward one.
        const bool roomy = call % 2 == 0;
        if (roomy && (call == 0 || !route.plans_once)) options = random_options(choices, route);
        random.trials.push_back({random_arguments(choices, random.sample, roomy, most_updates), options, call});
    }
    if (route.plans_once) {
        const bool roomy = !choices.chance(20);
        random.steering = {random_arguments(choices, random.sample, roomy, most_updates), options};
        random.trials.push_back({random.steering->words, options, route.calls});
    }
    random.simplifiable = choices.simplifiable();
    return random;
}

ir::Call call_of(const RandomCase& random, const Trial& trial) {
    const auto program = syntax::Program::parse(random.sample.source, "random.teg");
    return harness::seeded_call(program, trial.words, [&](const std::string& name, const Array& outline) {
        const bool before = harness::generator_for(name + trial.words, random.seed)() % 3 == 0;
        return guarded(random_array(name, outline, random.seed), before ? Guard::Before : Guard::After);
    });
}

std::optional<Fault> first_fault(const RandomCase& random, const Route& route) {
    std::optional<Variants> variants;
    for (const Trial& trial : random.trials) {
        note_for_crash(describe(random, trial));
        if (number_setting("TEGULA_TEST_VERBOSE", 0) != 0) fmt::print(stderr, "{}\n", describe(random, trial));
        const std::string description = check(random, route, trial, variants);
        if (!description.empty()) return Fault{trial, description};
    }
    return std::nullopt;
}

std::string save_reproducer(const RandomCase& random, const Fault& fault, const std::string& folder) {
    const std::string report = describe(random, fault.trial) + fault.description + "\n";
    const std::filesystem::path path(folder);
    std::filesystem::create_directories(path);
    std::ofstream(path / "random.teg") << random.sample.source;
    std::ofstream(path / "report.txt") << report;
    try {
        const std::string command = "\"${TEGULA:-" TEGULA_BINARY_DIR "/bin/tegula}\" \"${COMMAND:-run}\" random.teg " +
                                    fault.trial.words + save_arrays(random, fault.trial, path);
        std::ofstream(path / "run.sh") << fmt::format(
            "cd \"$(dirname \"$0\")\"\n[ -n \"$COMMAND\" ] || {0} --target interp\n{0} {1} \"$@\"\n", command,
            flags_of(fault.trial.options));
    } catch (const Error&) {
        return report + "The program is in " + folder + "\n";
    }
    return report + "To run it again: sh " + folder + "/run.sh\n";
}

}  // namespace tegula::property
