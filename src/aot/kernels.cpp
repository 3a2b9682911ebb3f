#include "aot/kernels.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "aot/magnitudes.h"
#include "aot/shake.h"
#include "lower/passes.h"

namespace tegula::aot {
namespace {

/// What one width of vectors needs of an x86-64 processor.
struct InstructionSet {
    const char* name;
    Words features;
    Words macros;  ///< Those of the compiler that the support code tests, without their underscores.
};

InstructionSet instruction_set(int vector_bytes) {
    if (vector_bytes <= 16) return {"SSE4.2", {"sse4.2"}, {"SSE4_1"}};
    if (vector_bytes == 32) return {"AVX2", {"avx2", "fma", "bmi2"}, {"SSE4_1", "AVX", "AVX2"}};
    return {"AVX-512",
            {"avx512f", "avx512bw", "avx512dq", "avx512vl", "fma", "bmi2"},
            {"SSE4_1", "AVX", "AVX2", "AVX512F", "AVX512VL"}};
}

void drop_arguments(lower::DeviceKernel& device, const std::vector<lower::Launch*>& launches, bool keeps_constants) {
    if (std::exchange(device.stop, {})) {
        device.buffers.pop_back();
        for (lower::Launch* launch : launches) launch->buffers.pop_back();
    }
    for (std::size_t i = 0; i < device.buffers.size() && !keeps_constants; ++i) {
        device.buffers[i].place.reset();
        for (lower::Launch* launch : launches) launch->buffers[i].place.reset();
    }
}

/// Generated code has unused values, and paths that only the planner knows to be dead.
std::string harmless_warnings() {
    std::string pragmas;
    for (const char* warning :
         {"unused-variable", "unused-but-set-variable", "unused-parameter", "unused-but-set-parameter",
          "unused-local-typedefs", "unused-function", "uninitialized", "maybe-uninitialized", "array-bounds",
          "stringop-overflow", "type-limits", "bool-compare", "bool-operation", "int-in-bool-context",
          "tautological-compare", "div-by-zero", "overflow", "aggressive-loop-optimizations"})
        pragmas += fmt::format("#pragma GCC diagnostic ignored \"-W{}\"\n", warning);
    return pragmas;
}

/// The kernels do not follow the compiler's flags, so that any will do.
std::string for_cpu(const std::string& functions, std::string support, int vector_bytes, Kernels& kernels) {
    const InstructionSet set = instruction_set(vector_bytes);
    // A pragma does not change these macros.
    for (const std::string& macro : instruction_set(64).macros)
        support = replaced(support, "__" + macro + "__", "TG_" + macro);
    support = replaced(support, "__BIGGEST_ALIGNMENT__", "TG_VECTOR_BYTES");
    support.insert(0, fmt::format("#define TG_VECTOR_BYTES {}\n\n", vector_bytes));
    if (const std::size_t at = support.find("#define TG_GLIBC "); at != std::string::npos) {
        support.replace(at, support.find('\n', at) - at,
                        "#ifdef __GLIBC__\n#define TG_GLIBC __GLIBC_MINOR__\n#else\n#define TG_GLIBC 0\n#endif");
    }
    // Clang passes wide vectors in registers, as glibc expects, only if its own flags allow them.
    for (const auto& [floats, macro] : {std::pair{"Floats8", "__AVX__"}, {"Floats16", "__AVX512F__"}}) {
        const std::size_t at = support.find(fmt::format("TG_LIBRARY({},", floats));
        if (at == std::string::npos) continue;
        support.insert(support.find("#endif", at), "#endif\n");
        support.insert(at, fmt::format("#if !defined(__clang__) || defined({})\n", macro));
    }
    support = shake(support, functions);
    for (Type type = Type::I8; type <= Type::F64; type = static_cast<Type>(static_cast<int>(type) + 1))
        support = replaced(support, fmt::format("using {} =", type_name(type)),
                           fmt::format("using {} TG_MAY_ALIAS =", type_name(type)));

    Words tests;
    for (const std::string& feature : set.features)
        tests.push_back(fmt::format("__builtin_cpu_supports(\"{}\")", feature));
    std::string macros;
    for (const std::string& macro : set.macros) macros += fmt::format("#define TG_{} 1\n", macro);
    kernels.needs_instructions = true;
    kernels.instructions = set.name;
    return fmt::format(R"(#if defined(__x86_64__) && !defined(TEGULA_PORTABLE)
{macros}bool has_instructions() {{
    __builtin_cpu_init();
{tests}
}}
#else
bool has_instructions() {{ return true; }}
#endif

#if __FINITE_MATH_ONLY__
#error "the kernels follow IEEE 754: build this file with -fno-fast-math"
#endif

#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Weverything"
#ifdef TG_SSE4_1
#pragma clang attribute push(__attribute__((target("{features}"))), apply_to = function)
#endif
#define TG_MAY_ALIAS __attribute__((may_alias))
#else
#pragma GCC diagnostic ignored "-Wpsabi"
#pragma GCC diagnostic push
{warnings}#pragma GCC push_options
#pragma GCC optimize("wrapv", "no-strict-aliasing", "fp-contract=fast", "no-math-errno", "no-trapping-math")
#pragma GCC optimize("no-exceptions")
#ifdef TG_SSE4_1
#pragma GCC target("{features}")
#endif
#define TG_MAY_ALIAS
#endif

namespace kernels {{

#ifdef __clang__
#pragma clang fp contract(fast)
#endif

{support}{functions}
}}  // namespace kernels

#ifdef __clang__
#ifdef TG_SSE4_1
#pragma clang attribute pop
#endif
#pragma clang diagnostic pop
#else
#pragma GCC pop_options
#pragma GCC diagnostic pop
#endif
{undefinitions})",
                       fmt::arg("macros", macros), fmt::arg("tests", filled("    return ", tests, " &&", ";")),
                       fmt::arg("features", fmt::format("{}", fmt::join(set.features, ","))),
                       fmt::arg("warnings", harmless_warnings()), fmt::arg("support", support),
                       fmt::arg("functions", functions), fmt::arg("undefinitions", undefinitions(support)));
}

std::string for_cuda(const std::string& functions, const std::string& support) {
    const std::string used = shake(support, functions);
    return fmt::format(R"(// Unused values, and comparisons whose outcome is known.
#pragma nv_diag_suppress 177, 186, 514, 550

namespace kernels {{

{}{}
}}  // namespace kernels

{})",
                       used, functions, undefinitions(used));
}

std::string for_opencl(const std::string& function, const Words& names) {
    Words literals;
    for (const std::string& name : names) literals.push_back(string_literal(name));
    literals.emplace_back("nullptr");
    return fmt::format(R"(// The file is OpenCL C as it stands, and a string where this macro is defined.
#define TEGULA_AS_STRING
const char kernel_source[] = "#if 0\n"
#include "{}.cl"
                             "\n#endif\n";

namespace kernels {{
{}
}}

constexpr int kernel_count = {};
{}
)",
                       function, filled("enum Number { ", names, ",", " };"), names.size(),
                       filled("const char* const kernel_names[] = {", literals, ",", "};"));
}

}  // namespace

bool is_idle(const ir::Kernel& kernel, const lower::Launch& launch) {
    return ir::integer_of(kernel, launch.tasks) == 0;
}

Kernels print_kernels(const Interface& interface, const ir::Kernel& checked, std::vector<driver::Variant>& variants) {
    const emit::Dialect dialect = interface.target == driver::Target::Cpu    ? emit::Dialect::Cpp
                                  : interface.target == driver::Target::Cuda ? emit::Dialect::Cuda
                                                                             : emit::Dialect::OpenCl;
    const std::set<Type> wrapped =
        dialect == emit::Dialect::Cpp ? wrapping_types(checked, interface.sizes) : std::set<Type>{};
    Kernels kernels;
    Names names;
    Words entries;
    std::string functions;
    std::map<std::string, std::string> printed;
    std::vector<lower::DeviceKernel> all;
    for (driver::Variant& variant : variants) {
        const bool is_first = kernels.entries.empty();
        ir::Kernel& kernel = variant.planned->program->call.kernel;
        lower::Lowered& lowered = variant.planned->lowered;
        lower::each_step(lowered.host, [](lower::HostStep& step) {
            if (auto* loop = std::get_if<lower::HostLoop>(&step)) loop->mover.reset();
            if (auto* branch = std::get_if<lower::HostBranch>(&step)) branch->check.reset();
        });
        Words& own = kernels.entries.emplace_back(lowered.kernels.size());
        for (const auto& [number, launches] : lower::launches_in(lowered.host)) {
            lower::DeviceKernel& device = lowered.kernels[number];
            drop_arguments(device, launches, is_first || dialect != emit::Dialect::Cuda);
            if (std::ranges::all_of(launches, [&](const lower::Launch* launch) { return is_idle(kernel, *launch); }))
                continue;
            ir::walk(device.body, [&](const ir::Stmt& stmt) {
                if (const auto* check = ir::as<ir::Assert>(stmt))
                    kernels.messages[first_check + check->site.index] = message_of(kernel[check->site]);
            });
            const std::string head = emit::function_head(device, dialect);
            const std::string text = emit::function_text(kernel, device, dialect, wrapped);
            std::string& name = printed[head + text];
            if (name.empty()) {
                name = entries.emplace_back(names.fresh("run_" + device.name));
                functions += fmt::format("\n{} {}{}", head, name, text);
                all.push_back(device);
            }
            own[number] = name;
        }
        if (is_first && dialect == emit::Dialect::Cuda)
            functions.insert(0,
                             replaced(replaced(emit::constant_arrays(kernel, all), "extern \"C\" { ", ""), "; }", ";"));
    }

    const std::string support = emit::prelude(all, functions, dialect);
    if (dialect == emit::Dialect::Cpp) {
        kernels.text = for_cpu(functions, support, variants.front().planned->plan.device.cpu()->vector_bytes, kernels);
    } else if (dialect == emit::Dialect::Cuda) {
        kernels.globals = emit::cuda_scratch;
        kernels.text = for_cuda(functions, support);
    } else {
        kernels.text = for_opencl(interface.function, entries);
        kernels.opencl = fmt::format(
            "#ifdef TEGULA_AS_STRING\nR\"tegula(\n#endif\n\n{}{}\n#ifdef TEGULA_AS_STRING\n)tegula\"\n#endif\n",
            shake(support, functions), functions);
    }
    return kernels;
}

}  // namespace tegula::aot
