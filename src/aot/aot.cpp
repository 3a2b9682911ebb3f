#include "aot/aot.h"

#include <fmt/format.h>

#include "aot/host_function.h"
#include "aot/host_program.h"
#include "aot/shake.h"
#include "aot/steering.h"

namespace tegula::aot {
namespace {

using driver::Target;

constexpr std::string_view basics_text =
#include "basics.h.inc"
    ;
constexpr std::string_view call_text =
#include "call.h.inc"
    ;
constexpr std::string_view threads_text =
#include "threads.h.inc"
    ;
constexpr std::string_view cpu_text =
#include "cpu.h.inc"
    ;
constexpr std::string_view cuda_text =
#include "cuda.h.inc"
    ;
constexpr std::string_view opencl_text =
#include "opencl.h.inc"
    ;

/// With no GPU here and none named, plans are for one whose limits nearly every other exceeds.
constexpr const char* modest_gpu = "t4";

device::Device device_to_plan_for(Target target, driver::Options options) {
    if (target != Target::Cpu && options.device.empty() && options.gpu == 0 &&
        (target == Target::Cuda ? runtime::cuda_devices() : runtime::opencl_devices()).devices.empty())
        options.device = modest_gpu;
    return driver::planning_device(target, options);
}

std::string describe(const plan::KernelReport& kernel) {
    std::string text = fmt::format("{}:", fmt::join(kernel.stages, " + "));
    if (kernel.tiling != "none") text += fmt::format(" {} tiles of {} steps,", kernel.tiling, kernel.depth);
    if (!kernel.tile.empty()) text += fmt::format(" tile {},", fmt::join(kernel.tile, "x"));
    if (kernel.gpu) text += fmt::format(" block {}, {} memory,", fmt::join(kernel.gpu->block, "x"), kernel.gpu->memory);
    if (!kernel.gpu && kernel.lanes > 1) text += fmt::format(" {} lanes,", kernel.lanes);
    return text +
           fmt::format(" {} launch{}, {}-bound", kernel.launches, kernel.launches == 1 ? "" : "es", kernel.bound);
}

std::string how_to_build(const Sources& sources, const device::Device& device, const Kernels& kernels) {
    const std::string& name = sources.function;
    const std::string memory = "Temporaries are kept for the next call, unless TEGULA_KEEP_NO_MEMORY is defined.";
    if (sources.target == Target::Cuda) {
        const std::string& architecture = device.gpu()->architecture;
        return fmt::format("//     nvcc -O2{} -c {}.cu\n//\n",
                           architecture.starts_with("sm_") ? " -arch=" + architecture : "", name) +
               paragraph("// ", memory);
    }
    if (sources.target == Target::OpenCl) {
        return fmt::format("//     c++ -O2 -c {}.cpp\n//\n", name) +
               paragraph(
                   "// ",
                   fmt::format("Link with -lOpenCL -lm -pthread. {}.cl is included, so nothing is read at run time. {}",
                               name, memory));
    }
    return fmt::format("//     c++ -O2 -c {}.cpp\n//\n", name) +
           paragraph(
               "// ",
               fmt::format("It takes g++ or Clang, and links with -lm -pthread. On x86-64 it uses {} whatever the "
                           "flags, unless "
                           "TEGULA_PORTABLE is defined. The variable TEGULA_THREADS sets the number of threads. {}",
                           kernels.instructions, memory));
}

std::string head_comment(const Sources& sources, const std::string& origin, const Steering& steering,
                         const std::vector<driver::Variant>& variants, const Kernels& kernels) {
    const device::Device& device = variants.front().planned->plan.device;
    const std::string cores = device.cpu() != nullptr ? fmt::format(" with {} thread{}", device.cpu()->cores,
                                                                    device.cpu()->cores == 1 ? "" : "s")
                                                      : "";
    const std::string values = steering.values.empty() ? "" : fmt::format(", at {}", fmt::join(steering.values, " "));
    std::string text =
        paragraph("// ", origin + fmt::format(" {}.h describes the function. To build it:", sources.function)) +
        "//\n" + how_to_build(sources, device, kernels) + "//\n" +
        paragraph("// ", fmt::format("It is tuned for {}{}{}. The first plan that is right for a call runs it.",
                                     device.name, cores, values));
    for (std::size_t i = 0; i < variants.size(); ++i) {
        const plan::Report& report = variants[i].planned->plan.report;
        text += "//\n" + paragraph("// ", fmt::format("Plan {}: {}", i + 1, report.schedule));
        for (const plan::KernelReport& kernel : report.kernels) text += paragraph("//     ", describe(kernel));
    }
    return text +
           "//\n// The kernels come first, then the run-time, and last the plans, where a reader may like to start.\n";
}

std::string includes(Target target) {
    Words headers = {"pthread.h", "stdlib.h", "string.h"};
    if (target == Target::Cpu)
        headers = {"pthread.h", "sched.h",    "signal.h", "stdio.h", "stdlib.h",
                   "string.h",  "sys/mman.h", "time.h",   "unistd.h"};
    std::string text = target == Target::Cuda ? "#include <cuda_runtime.h>\n"
                       : target == Target::OpenCl
                           ? "#ifndef CL_TARGET_OPENCL_VERSION\n#define CL_TARGET_OPENCL_VERSION 120\n#endif\n#define "
                             "CL_USE_DEPRECATED_OPENCL_1_2_APIS\n#include <CL/cl.h>\n"
                           : "";
    for (const std::string& header : headers) text += fmt::format("#include <{}>\n", header);
    return text + "\n#include <initializer_list>\n";
}

std::string runtime_for(const HostProgram& host, const Kernels& kernels, Target target, int threads) {
    const std::string settings = fmt::format(R"(
constexpr int most_buffers = {};
constexpr int most_scalars = {};
constexpr bool has_record = {};
constexpr int thread_limit = {};
#ifdef TEGULA_KEEP_NO_MEMORY
constexpr bool keeps_memory = false;
#else
constexpr bool keeps_memory = true;
#endif
)",
                                             host.most_buffers, host.most_scalars, !kernels.messages.empty(),
                                             threads > 0 ? std::to_string(threads) : "INT32_MAX");
    const std::string device = target == Target::Cpu ? fmt::format("{}\n{}", threads_text, cpu_text)
                                                     : std::string(target == Target::Cuda ? cuda_text : opencl_text);
    return shake(fmt::format("{}\n{}\n{}\n{}\n{}", emit::prelude({}, "", emit::Dialect::Cpp), settings, basics_text,
                             device, call_text),
                 host.text);
}

std::string specialised_values(const Interface& interface, const ir::Kernel& kernel, const driver::Variant& last) {
    std::set<std::string> values;
    for (const auto& [input, value] : last.specialised) values.insert(fmt::format("{}={}", input, to_string(value)));
    for (const ir::Requirement& requirement : kernel.requirements) {
        if (const ir::ExprId test = fixing_test(kernel, requirement))
            values.insert(replaced(formula(interface, kernel, test), " == ", "="));
    }
    return fmt::format("{}", fmt::join(values, ", "));
}

std::string section(std::string_view title) { return fmt::format("\n// {:-<117}\n\n", fmt::format("---- {} ", title)); }

}  // namespace

Sources compile(const syntax::Program& program, const std::string& kernel, const syntax::Arguments& arguments,
                const Options& options) {
    const Target target = driver::resolve_target(options.driver, false);
    if (target == Target::Interp)
        throw UsageError("the interpreter has no generated code; choose --target cpu, cuda or opencl");
    const syntax::Signature signature = program.signature(kernel);
    const Steering steering = steer(program, signature, arguments);
    const ir::Kernel& checked = steering.call.kernel;
    Sources sources{options.name.empty() ? signature.name : options.name, target};
    const std::string& name = sources.function;
    Interface interface = make_interface(signature, checked, name, target);
    for (const syntax::Declaration& declaration : program.declarations()) {
        if (declaration.name == signature.name) interface.comment = declaration.comment;
    }

    std::vector<driver::Variant> variants = driver::plan_for_any_size(
        steering.call, target, device_to_plan_for(target, options.driver), options.driver.schedule);
    sources.report = variants.front().planned->plan.report;
    sources.chosen = fmt::format("{}", fmt::join(steering.chosen, " "));
    sources.specialised = specialised_values(interface, checked, variants.back());
    const Kernels kernels = print_kernels(interface, checked, variants);
    const HostProgram host = print_host(interface, checked, variants, kernels);

    const std::string origin =
        fmt::format("Written by 'tegula compile' from the kernel '{}' of {}, for the target '{}'.", signature.name,
                    std::filesystem::path(program.files().back()).filename().string(), driver::name_of(target));
    const std::string space = "tegula_generated_" + name;
    const std::string text =
        head_comment(sources, origin, steering, variants, kernels) + fmt::format("\n#include \"{}.h\"\n\n", name) +
        includes(target) + kernels.globals + fmt::format("\nnamespace {} {{\nnamespace {{\n", space) +
        section("Kernels") + kernels.text + section("Run-time") +
        runtime_for(host, kernels, target, options.driver.threads) + section("Plans") + host.text +
        fmt::format("\n}}  // namespace\n}}  // namespace {}\n\n", space) +
        filled(fmt::format("int {}(", name), interface.declarations(), ",", ") {\n") +
        filled(fmt::format("    return {}::dispatch(", space), interface.c_names(), ",", ");") + "\n}\n";
    sources.files = {{name + ".h", header_text(interface, checked, origin, sources.specialised)},
                     {name + (target == Target::Cuda ? ".cu" : ".cpp"), text}};
    if (target == Target::OpenCl)
        sources.files.push_back(
            {name + ".cl",
             paragraph("// ", origin + fmt::format(" {}.cpp includes these kernels, and gives the plan.", name)) +
                 "\n" + kernels.opencl});
    return sources;
}

}  // namespace tegula::aot
