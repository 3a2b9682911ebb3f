#include "embed/embed.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>

#include "device/device.h"
#include "embed/binder.h"
#include "embed/process.h"
#include "io/quote.h"
#include "support/suggest.h"

namespace tegula::embed {
namespace {

using driver::Target;

constexpr int most_threads = 4096;

std::atomic<std::uint64_t> kernels_made{0};

}  // namespace

Settings::Settings(std::string_view target, std::string device, std::optional<int> gpu, int threads,
                   std::string_view schedule)
    : gpu_(gpu) {
    const Compiling compiling;
    const std::optional<Target> named = driver::target_named(target);
    if (!named)
        throw UsageError(
            fmt::format("the target must be auto, cpu, cuda, opencl or interp, not {}", io::quote(target)));
    if (threads < 0 || threads > most_threads)
        throw UsageError(fmt::format("the threads must number from 1 to {}, not {}", most_threads, threads));
    if (gpu.value_or(0) < 0) throw UsageError(fmt::format("GPUs are numbered from 0, so none is {}", *gpu));
    options_ = {*named, std::move(device), 0, threads, plan::parse_schedule(schedule)};
    pins_ = plan::to_string(options_.schedule);
    if (options_.device.empty()) return;
    const bool is_cpu = device::find(options_.device).cpu() != nullptr;
    if (options_.target == Target::Auto) options_.target = is_cpu ? Target::Cpu : Target::Cuda;
}

driver::Options Settings::options_for(int gpu) const {
    driver::Options options = options_;
    if (options.target == Target::Auto) options.target = gpu != on_host || gpu_ ? Target::Cuda : Target::Cpu;
    if (options.target == Target::Cuda) options.gpu = gpu_.value_or(std::max(gpu, 0));
    if (options.target == Target::OpenCl) options.gpu = gpu_.value_or(0);
    return options;
}

Kernel::Kernel(syntax::Program program, syntax::Declaration declaration)
    : program_(std::move(program)), declaration_(std::move(declaration)), id_(++kernels_made) {}

std::size_t Kernel::position_of(std::string_view name) const {
    const auto& parameters = declaration_.parameters;
    const auto parameter = std::ranges::find(parameters, name, &syntax::Declaration::Parameter::name);
    if (parameter != parameters.end()) return parameter - parameters.begin();
    const auto size = std::ranges::find(declaration_.sizes, name);
    if (size != declaration_.sizes.end()) return parameters.size() + (size - declaration_.sizes.begin());
    std::vector<std::string> names;
    for (const auto& known : parameters) {
        if (declaration_.is_kernel || !known.name.starts_with('_')) names.push_back(known.name);
    }
    std::string advice = did_you_mean(name, names);
    if (advice.empty() && !names.empty()) advice = fmt::format("; it takes {}", fmt::join(names, ", "));
    throw UsageError(fmt::format("kernel '{}' has no parameter '{}'{}", declaration_.name, name, advice));
}

int Kernel::home_of(const Arguments& arguments) const {
    for (std::size_t i = 0; i < std::min(arguments.size(), declaration_.parameters.size()); ++i) {
        const auto* view = std::get_if<View>(&arguments[i]);
        if (view != nullptr && !view->shape.empty()) return view->gpu;
    }
    return on_host;
}

ir::Call Kernel::bind(const Arguments& arguments) const {
    const Compiling compiling;
    return Binder(*this, arguments, false).call();
}

Program::Program(syntax::Program program) : program_(std::move(program)), comment_(program_.comment()) {
    for (syntax::Declaration& declaration : program_.declarations())
        functions_.push_back(std::make_shared<Kernel>(program_, std::move(declaration)));
}

Program Program::load(const std::filesystem::path& path) {
    const Compiling compiling;
    syntax::Program program = syntax::Program::load(path);
    program.check_own();
    return Program(std::move(program));
}

Program Program::parse(std::string text, std::string name) {
    const Compiling compiling;
    syntax::Program program = syntax::Program::parse(std::move(text), std::move(name));
    program.check_own();
    return Program(std::move(program));
}

Program Program::standard(const std::string& name) {
    const Compiling compiling;
    return Program(syntax::Program::standard(name));
}

std::shared_ptr<const Kernel> Program::find(const std::string& name) const {
    const auto named = [&](const std::string& wanted) {
        return std::ranges::find_if(functions_, [&](const auto& one) { return one->declaration().name == wanted; });
    };
    if (const auto found = named(name); found != functions_.end()) return *found;
    const Compiling compiling;
    return *named(program_.signature(name).name);
}

}  // namespace tegula::embed
