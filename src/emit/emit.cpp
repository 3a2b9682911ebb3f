#include "emit/emit.h"

#include <fmt/format.h>

#include <algorithm>

#include "emit/operations.h"
#include "emit/printer.h"

namespace tegula::emit {
namespace {

using namespace ir;
using lower::DeviceKernel;

constexpr std::string_view cpu_prelude =
#include "cpu.h.inc"
    ;
constexpr std::string_view cuda_prelude =
#include "cuda.cuh.inc"
    ;
constexpr std::string_view opencl_prelude =
#include "opencl.cl.inc"
    ;
constexpr std::string_view scalar_prelude =
#include "scalar.h.inc"
    ;
constexpr std::string_view vector_prelude =
#include "vector.h.inc"
    "\n"
#include "avx512.h.inc"
    "\n"
#include "vector_arithmetic.h.inc"
    "\n"
#include "vector_memory.h.inc"
    ;
constexpr std::string_view blocks_prelude =
#include "blocks.h.inc"
    ;
constexpr std::string_view filter_prelude =
#include "filter.h.inc"
    ;
constexpr std::string_view operators_prelude =
#include "operators.h.inc"
    ;
constexpr std::string_view vector_math_prelude =
#include "vector_math.h.inc"
    ;

#ifdef __GLIBC__
constexpr int glibc_minor = __GLIBC_MINOR__;
#else
constexpr int glibc_minor = 0;
#endif

/// A scalar argument from the 64 bits that carry it.
std::string unpack(Type type, const std::string& bits) {
    if (is_float(type)) return fmt::format("{}_from_bits((u{}){})", type_name(type), 8 * byte_size(type), bits);
    return type == Type::Bool ? bits + " != 0" : fmt::format("({}){}", type_name(type), bits);
}

/// Prints what binds a kernel's arguments to their variables, and gives its parameter list.
std::string bind_arguments(Printer& out, const DeviceKernel& device, Dialect dialect) {
    std::vector<std::string> parameters;
    for (std::size_t i = 0; i < device.buffers.size(); ++i) {
        const auto [var, constant, place] = device.buffers[i];
        const std::string pointer = (constant ? "const " : "") + stored_type(out.kernel[var].type) + "*";
        const char* alone = !constant || !device.reads_through_cache ? ""
                            : dialect == Dialect::Cuda               ? " __restrict__"
                                                                     : " restrict";
        if (dialect == Dialect::Cpp) {
            out.line(fmt::format("{0} const {1} = ({0})buffers[{2}];", pointer, out.define(var), i));
        } else if (place && dialect == Dialect::Cuda) {
            out.define(var, constant_name(place->number));
            parameters.emplace_back("const void*");
        } else {
            const char* space = dialect == Dialect::Cuda ? "" : place ? "__constant " : "__global ";
            parameters.push_back(fmt::format("{}{}{} {}", space, pointer, alone, out.define(var)));
        }
    }
    for (std::size_t i = 0; i < device.scalars.size(); ++i) {
        const Type type = out.kernel[device.scalars[i]].type;
        const std::string bits = fmt::format(fmt::runtime(dialect == Dialect::Cpp ? "scalars[{}]" : "scalar{}"), i);
        out.line(fmt::format("{} const {} = {};", type_name(type), out.define(device.scalars[i]), unpack(type, bits)));
        parameters.push_back("i64 " + bits);
    }
    if (dialect == Dialect::Cpp) return "void* const* buffers, const i64* scalars, i64 task, void* scratch";
    parameters.emplace_back("i64 first_task");
    if (dialect == Dialect::OpenCl) parameters.emplace_back("__local i64* scratch");
    return fmt::format("{}", fmt::join(parameters, ", "));
}

std::string entry_name(const std::string& hint, std::size_t number) {
    std::string name = fmt::format("tegula_{}_", number);
    for (const char c : hint.substr(0, 32)) {
        name += (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ? c : '_';
    }
    return name;
}

}  // namespace

std::string function_text(Kernel& kernel, const DeviceKernel& device, Dialect dialect, const std::set<Type>& wrapped) {
    Printer out(kernel, device, dialect, wrapped);
    const std::string parameters = bind_arguments(out, device, dialect);
    if (device.stop) out.line(fmt::format("if ({}[{}] != 0) return;", out.name_of(device.stop), lower::stop_word));
    const auto bind = [&](VarId var, const char* cuda, const char* opencl) {
        out.line(fmt::format("i64 const {} = {};", out.define(var), dialect == Dialect::Cuda ? cuda : opencl));
    };
    if (dialect == Dialect::Cpp) {
        out.define(device.task, "task");
    } else {
        bind(device.task, "first_task + blockIdx.x", "first_task + get_group_id(0)");
        bind(device.thread_x, "threadIdx.x", "get_local_id(0)");
        bind(device.thread_y, "threadIdx.y", "get_local_id(1)");
    }
    for (const auto& [var, byte_offset] : device.scratch) {
        const std::string offset = out.scalar(byte_offset);
        out.line(fmt::format("{0}{1}* const {2} = ({0}{1}*)(({0}u8*)scratch + {3});",
                             dialect == Dialect::OpenCl ? "__local " : "", stored_type(kernel[var].type),
                             out.define(var), offset));
    }
    out.block(device.body);
    bool streams = false;
    walk(device.body, [&](const Stmt& stmt) {
        streams = streams || (as<Store>(stmt) && as<Store>(stmt)->manner == Store::Manner::Streaming);
    });
    if (streams) out.line("finish_streaming();");
    return fmt::format("({}) {{\n{}}}\n", parameters, out.take_text());
}

std::string function_head(const DeviceKernel& device, Dialect dialect) {
    if (dialect == Dialect::Cpp) return "void";
    if (dialect == Dialect::OpenCl) return "__kernel void";
    return fmt::format("__global__ void __launch_bounds__({}{})", device.threads,
                       device.resident_blocks > 0 ? fmt::format(", {}", device.resident_blocks) : "");
}

std::string prelude(const std::vector<DeviceKernel>& kernels, const std::string& functions, Dialect dialect) {
    std::string text(dialect == Dialect::Cpp ? cpu_prelude : dialect == Dialect::Cuda ? cuda_prelude : opencl_prelude);
    text.append("\n").append(scalar_prelude);
    std::set<int> widths;
    for (const DeviceKernel& device : kernels) {
        walk(device.body, [&](const Stmt& stmt) {
            if (const auto* loop = as<For>(stmt); loop != nullptr && loop->lanes > 1) widths.insert(loop->lanes);
        });
    }
    const bool filters = functions.find("correlate<") != std::string::npos;
    if (widths.empty() && !filters) return text;
    text.append("\n").append(vector_prelude).append("\n");
    for (const int lanes : widths) {
        for (Type type = Type::I8; type <= Type::F64; type = static_cast<Type>(static_cast<int>(type) + 1)) {
            const std::string name = fmt::format("{}x{}", type_name(type), lanes);
            if (functions.find(name) != std::string::npos)
                text += fmt::format("using {} = Vector<{}, {}>;\n", name, type_name(type), lanes);
        }
    }
    if (functions.find("blocks::") != std::string::npos) text.append("\n").append(blocks_prelude);
    if (filters) text.append("\n").append(filter_prelude);
    if (functions.find("operators::") != std::string::npos) text.append("\n").append(operators_prelude);
    if (functions.find("vector_") != std::string::npos)
        text += fmt::format("\n#define TG_GLIBC {}\n{}", glibc_minor, vector_math_prelude);
    return text;
}

/// CUDA keeps constant memory in the module, where the host finds it by name.
std::string constant_arrays(const Kernel& kernel, const std::vector<DeviceKernel>& kernels) {
    std::map<int, std::string> arrays;
    for (const DeviceKernel& device : kernels) {
        for (const auto& [var, constant, place] : device.buffers) {
            if (!place) continue;
            const Type type = kernel[var].type;
            arrays[place->number] = fmt::format("extern \"C\" {{ __constant__ {} {}[{}]; }}\n", stored_type(type),
                                                constant_name(place->number), place->bytes / byte_size(type));
        }
    }
    std::string text;
    for (const auto& [number, array] : arrays) text += array;
    return text;
}

std::string constant_name(int number) { return fmt::format("tegula_constant_{}", number); }

Source emit(Kernel& kernel, const std::vector<DeviceKernel>& kernels, Dialect dialect) {
    Source source;
    std::string functions;
    std::map<std::pair<std::string, std::string>, int> printed;
    for (const DeviceKernel& device : kernels) {
        const auto [entry, is_new] =
            printed.try_emplace({function_head(device, dialect), function_text(kernel, device, dialect)},
                                static_cast<int>(source.entries.size()));
        source.entry_of_kernel.push_back(entry->second);
        if (!is_new) continue;
        source.entries.push_back(entry_name(device.name, source.entries.size()));
        functions += fmt::format("\n{}{} {}{}", dialect == Dialect::OpenCl ? "" : "extern \"C\" ", entry->first.first,
                                 source.entries.back(), entry->first.second);
    }
    if (dialect == Dialect::Cuda) functions.insert(0, cuda_scratch + constant_arrays(kernel, kernels));
    source.text = prelude(kernels, functions, dialect) + functions;
    return source;
}

}  // namespace tegula::emit
