#include "aot/interface.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "aot/host_function.h"

namespace tegula::aot {
namespace {

using driver::Target;
using Kind = Argument::Kind;

struct CommonStatus {
    const char* name;
    const char* message;
};

constexpr std::array<CommonStatus, 7> common_statuses = {{
    {"TEGULA_OK", "success"},
    {"TEGULA_BAD_SIZE", "a size is negative, or an array would be too large"},
    {"TEGULA_BAD_POINTER", "an array that has elements is null, or is not a buffer that holds them"},
    {"TEGULA_SPECIALISED", "the code was specialised for another value of a size or an integer parameter"},
    {"TEGULA_NO_MEMORY", "not enough memory"},
    {"TEGULA_WRONG_PROCESSOR", "this processor lacks the instructions that the code was planned for"},
    {"TEGULA_DEVICE_ERROR", "the device or its driver reported an error"},
}};

std::string c_type_of(Type type) {
    if (type == Type::Bool) return "bool";
    if (is_float(type)) return type == Type::F32 ? "float" : "double";
    return fmt::format("{}int{}_t", is_signed(type) ? "" : "u", 8 * byte_size(type));
}

/// A second function of such a name would not compile, or would take the place of the first in the whole program.
bool is_in_c_library(const std::string& name) {
    return std::ranges::any_of(std::array{"libc.so.6", "libm.so.6"}, [&](const char* file) {
        void* library = dlopen(file, RTLD_LAZY | RTLD_NOLOAD);
        const bool found = library != nullptr && dlsym(library, name.c_str()) != nullptr;
        if (library != nullptr) dlclose(library);
        return found;
    });
}

void check_function_name(const std::string& name, Target target) {
    const auto is_plain = [](unsigned char letter) {
        return letter < 128 && (std::isalnum(letter) != 0 || letter == '_');
    };
    const std::set<std::string> of_cuda = {"max",    "min",     "norm",   "normf", "rnorm", "rsqrt", "rsqrtf", "rcbrt",
                                           "rhypot", "normcdf", "erfinv", "erfcx", "sinpi", "cospi", "norm3d", "dim3"};
    const char* fault =
        name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) != 0 || !std::ranges::all_of(name, is_plain)
            ? "is not a name in C"
        : is_keyword(name) || name == "main" || name == "std" ? "is reserved in C or C++"
        : is_in_c_library(name) || name == "assert"           ? "is a name in the C library"
        : target == Target::Cuda && of_cuda.contains(name)    ? "is a name in CUDA"
                                                              : nullptr;
    if (fault != nullptr) throw UsageError(fmt::format("'{}' {}; give the function another with --name", name, fault));
}

std::string argument_table(const Interface& interface, const ir::Kernel& kernel) {
    std::size_t width = 0;
    for (const Argument& argument : interface.arguments) width = std::max(width, argument.c_name.size());
    std::string table;
    for (const Argument& argument : interface.arguments) {
        const ir::Var& var = kernel[argument.var];
        Words shape;
        for (const ir::ExprId extent : var.shape) shape.push_back(formula(interface, kernel, extent));
        const std::string type =
            fmt::format("{}{}", type_name(var.type), shape.empty() ? "" : fmt::format("[{}]", fmt::join(shape, ", ")));
        table += fmt::format(" *   {:{}}  {}{}\n", argument.c_name, width,
                             argument.kind == Kind::Size     ? "size"
                             : argument.kind == Kind::Result ? "result, " + type
                                                             : "parameter, " + type,
                             var.complex ? ": real and imaginary parts" : "");
    }
    return table;
}

std::string contract(Target target) {
    const char* memory =
        target == Target::Cpu
            ? "Arrays are dense and row-major. They need only their elements' alignment, and are fastest at 64 bytes. "
              "It is safe from several threads and after fork, and leaves the floating-point mode as it was."
        : target == Target::Cuda
            ? "Arrays are dense and row-major, in the current GPU's memory; a scalar result may also lie on the host. "
              "The work goes to the stream, and may be unfinished on return. Calls on one GPU take turns."
            : "Arrays and scalar results are buffers of one context, dense and row-major. The work goes to a queue of "
              "its own on that context's first device, so finish what writes the parameters first. It is done on "
              "return.";
    return fmt::format(
        "{} A result may overlap parameters, but not another result; no other memory of a parameter is changed. After "
        "a failure the results hold anything.",
        memory);
}

}  // namespace

Words Interface::declarations() const {
    Words words;
    for (const Argument& argument : arguments) words.push_back(argument.c_type + " " + argument.c_name);
    if (target == Target::Cuda) words.emplace_back("cudaStream_t stream");
    return words;
}

Words Interface::c_names() const {
    Words words;
    for (const Argument& argument : arguments) words.push_back(argument.c_name);
    if (target == Target::Cuda) words.emplace_back("stream");
    return words;
}

Interface make_interface(const syntax::Signature& signature, const ir::Kernel& kernel, const std::string& function,
                         Target target) {
    check_function_name(function, target);
    Interface interface { function, target, signature.sizes };
    const auto add = [&](Kind kind, const std::string& name, const std::string& hint, ir::VarId var) {
        const std::string element = c_type_of(kernel[var].type);
        const std::string type = kind <= Kind::Scalar ? element
                                 : target == Target::OpenCl
                                     ? "cl_mem"
                                     : fmt::format("{}{}*", kind == Kind::Array ? "const " : "", element);
        interface.arguments.push_back({kind, name, interface.names.fresh(hint), type, var});
    };
    std::map<std::string, ir::VarId> inputs;
    for (const ir::VarId input : kernel.inputs) inputs[kernel[input].name] = input;
    for (const std::string& size : signature.sizes) add(Kind::Size, size, size, inputs.at(size));
    for (const syntax::Parameter& parameter : signature.parameters) {
        if (parameter.is_border) continue;
        const ir::VarId var = inputs.at(parameter.name);
        add(kernel[var].shape.empty() ? Kind::Scalar : Kind::Array, parameter.name, parameter.name, var);
    }
    for (const auto& [name, var] : kernel.results)
        add(Kind::Result, name, inputs.contains(name) ? name + "_out" : name, var);
    return interface;
}

std::string located(const Place& place, const std::string& message) {
    if (!place.file) return message;
    return fmt::format("{}:{}:{}: {}", std::filesystem::path(place.file->name).filename().string(), place.line(),
                       place.column(), message);
}

std::string message_of(const ir::Site& site) {
    if (site.kind == ir::Site::Kind::Assertion)
        return located(site.place, site.text.empty() ? "assertion failed" : "assertion failed: " + site.text);
    return located(site.place,
                   fmt::format("a {} outside '{}'", site.kind == ir::Site::Kind::Read ? "read" : "write", site.text));
}

std::string header_text(const Interface& interface, const ir::Kernel& kernel, const std::string& origin,
                        const std::string& specialised) {
    const std::string& name = interface.function;
    std::string statuses;
    std::string cases;
    for (std::size_t i = 0; i < common_statuses.size(); ++i) {
        const auto [status, message] = common_statuses[i];
        statuses += fmt::format("    {} = {},\n", status, i);
        const bool tells_values = std::string_view(status) == "TEGULA_SPECIALISED" && !specialised.empty();
        cases += fmt::format("        case {}: return {};\n", status,
                             string_literal(tells_values ? "the code is specialised for " + specialised : message));
    }
    for (const auto& [status, message] : interface.messages)
        cases += fmt::format("        case {}: return {};\n", status, string_literal(message));
    const std::string sizes =
        specialised.empty()
            ? "It is right for every size."
            : fmt::format("It is specialised for {}, and is right for every value of the rest.", specialised);
    const Words declarations = interface.declarations();
    return fmt::format(
        R"(/*
{origin} */
#ifndef TEGULA_GENERATED_{name}_H
#define TEGULA_GENERATED_{name}_H

#include <stdbool.h>
#include <stdint.h>
{handle}
#ifndef TEGULA_GENERATED_STATUSES
#define TEGULA_GENERATED_STATUSES
enum {{
{statuses}    TEGULA_FIRST_CHECK = {first_check} /* From here on: a failed assert, bounds check or comparison of shapes. */
}};
#endif

#ifdef __cplusplus
extern "C" {{
#endif

/*
{comment}{summary} *
{table} *
{contract} */
{prototype}

/* What a status means. */
static inline const char* {name}_message(int status) {{
    switch (status) {{
{cases}        default: return "unknown status";
    }}
}}

#ifdef __cplusplus
}}
#endif

#endif
)",
        fmt::arg("origin", paragraph(" * ", origin)), fmt::arg("name", name),
        fmt::arg("handle", interface.target == Target::Cuda     ? "\ntypedef struct CUstream_st* cudaStream_t;\n"
                           : interface.target == Target::OpenCl ? "\ntypedef struct _cl_mem* cl_mem;\n"
                                                                : ""),
        fmt::arg("statuses", statuses), fmt::arg("first_check", first_check),
        fmt::arg("summary", paragraph(" * ", fmt::format("Runs the kernel '{}', and returns 0 or a status. {}",
                                                         kernel.name, sizes))),
        fmt::arg("comment", interface.comment.empty() ? "" : paragraph(" * ", interface.comment) + " *\n"),
        fmt::arg("table", argument_table(interface, kernel)),
        fmt::arg("contract", paragraph(" * ", contract(interface.target))),
        fmt::arg("prototype",
                 filled(fmt::format("int {}(", name), declarations.empty() ? Words{"void"} : declarations, ",", ");")),
        fmt::arg("cases", cases));
}

}  // namespace tegula::aot
