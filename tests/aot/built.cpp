#include "built.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/mman.h>

#include <cstring>
#include <deque>
#include <sstream>

#include "cuda/stand_in/block.h"
#include "harness/mismatch.h"
#include "harness/seeded.h"
#include "interp/interp.h"
#include "runtime/backend.h"
#include "runtime/system.h"

extern "C" bool stand_in_run_block(stand_in::Machine& machine, void (*entry)(void**), void** arguments) {
    const stand_in::FaultCatcher catcher;
    return stand_in::run_block(machine, entry, arguments) == stand_in::Ending::Finished;
}

namespace tegula::test {
namespace {

using driver::Target;

/// Calls the function with a pointer to each argument.
constexpr const char* entry = R"(
#include <utility>
template <class... Parameters, size_t... i>
int call_with(int (*function)(Parameters...), void** arguments, std::index_sequence<i...>) {{
    return function(*static_cast<Parameters*>(arguments[i])...);
}}
template <class... Parameters>
int call_with(int (*function)(Parameters...), void** arguments) {{
    return call_with(function, arguments, std::index_sequence_for<Parameters...>());
}}
extern "C" int test_enter(void** arguments) {{ return call_with({0}, arguments); }}
extern "C" const char* test_message(int status) {{ return {0}_message(status); }}
)";

/// Memory that ends at a forbidden page, or as near as the alignment allows.
std::shared_ptr<std::byte> guarded(std::int64_t bytes, std::int64_t alignment) {
    constexpr std::int64_t page = 64 << 10;
    const std::int64_t usable = (bytes / page + 1) * page;
    auto* start = static_cast<std::byte*>(
        mmap(nullptr, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(start + usable, page, PROT_NONE);
    std::byte* first = start + (usable - bytes) / alignment * alignment;
    std::memset(first, 0xAB, bytes);
    return {first, [=](std::byte*) { munmap(start, usable + page); }};
}

runtime::Backend& opencl() {
    static runtime::Backend& backend = *runtime::open_opencl(0).release();
    return backend;
}

/// The arrays of one call, in the target's memory.
class Memories {
public:
    Memories(Target target, Placement placement) : on_host_(target != Target::OpenCl), placement_(placement) {}

    void* add_parameter(const std::string& name, const Array& value) {
        void* memory = allocate(value);
        if (value.bytes() > 0)
            on_host_ ? void(std::memcpy(memory, value.data.get(), value.bytes()))
                     : opencl().upload(memory, value.data.get(), value.bytes());
        untouched_.push_back({name, value, memory});
        return memory;
    }

    void* add_result(const std::string& name, const Array& outline) {
        auto best = untouched_.end();
        for (auto other = untouched_.begin(); placement_ >= Placement::InPlace && other != untouched_.end(); ++other) {
            if (other->value.bytes() != outline.bytes() || outline.bytes() == 0) continue;
            if (best == untouched_.end() || (other->name == name) != (placement_ == Placement::Crossed)) best = other;
        }
        if (best == untouched_.end()) return allocate(outline);
        void* memory = best->memory;
        untouched_.erase(best);
        return static_cast<std::byte*>(memory) +
               (placement_ == Placement::Shifted && on_host_ ? byte_size(outline.type) : 0);
    }

    Array read(void* memory, const Array& outline) const {
        Array value = Array::zeros(outline.type, outline.shape);
        if (value.bytes() > 0)
            on_host_ ? void(std::memcpy(value.data.get(), memory, value.bytes()))
                     : opencl().download(value.data.get(), memory, 0, value.bytes());
        return value;
    }

    void check_untouched() const {
        for (const auto& [name, value, memory] : untouched_) {
            if (std::memcmp(read(memory, value).data.get(), value.data.get(), value.bytes()) != 0)
                throw std::runtime_error("the parameter '" + name + "' has changed");
        }
    }

private:
    struct Parameter {
        std::string name;
        Array value;
        void* memory;
    };

    void* allocate(const Array& outline) {
        if (outline.bytes() == 0) return nullptr;
        if (!on_host_) return held_.emplace_back(opencl().allocate(outline.bytes(), "a test")).get();
        const std::int64_t spare = placement_ == Placement::Shifted ? 16 : 0;
        return held_.emplace_back(guarded(outline.bytes() + spare, placement_ == Placement::Apart ? 1 : 64)).get();
    }

    bool on_host_;
    Placement placement_;
    std::vector<std::shared_ptr<void>> held_;
    std::vector<Parameter> untouched_;
};

}  // namespace

syntax::Arguments arguments_of(const syntax::Signature& signature, const std::string& words) {
    syntax::Arguments arguments;
    std::istringstream stream(words);
    for (std::string name, value; std::getline(stream >> std::ws, name, '=') && stream >> value;) {
        const auto parameter = std::ranges::find(signature.parameters, name, &syntax::Parameter::name);
        if (parameter == signature.parameters.end()) {
            arguments.sizes[name] = std::stoll(value);
        } else {
            const Type type = parameter->type;
            if (type == Type::Bool) value = value == "true" ? "1" : "0";
            arguments.values[name] = Array::of(is_float(type) ? Scalar::real(type, std::stod(value))
                                                              : Scalar::integer(type, std::stoll(value)));
        }
    }
    return arguments;
}

std::string run_tool(Words command) {
    command[0] = runtime::find_program(command[0]).value();
    const runtime::Outcome outcome = runtime::run_program(command);
    if (!outcome.succeeded)
        throw std::runtime_error(fmt::format("{}\n{}", fmt::join(command, " "), outcome.output.substr(0, 3000)));
    return outcome.output;
}

bool has_tool(const std::string& name) { return runtime::find_program(name).has_value(); }

Built::Built(syntax::Program program, const std::string& kernel, const std::string& steering,
             const driver::Options& options, Words compiler)
    : program_(std::move(program)),
      signature_(program_.signature(kernel)),
      sources_(aot::compile(program_, kernel, arguments_of(signature_, steering), {options})) {
    for (const aot::File& file : sources_.files) folder_.write(file.name, file.text);
    const std::string whole =
        fmt::format("#include \"{}\"\n", sources_.files[1].name) + fmt::format(fmt::runtime(entry), sources_.function);
    compiler.insert(compiler.end(), {"-Wall", "-Wextra", "-Werror", "-shared", "-fPIC",
                                     folder_.write("whole.cpp", whole), "-o", folder_.path("whole.so")});
    if (options.target == Target::OpenCl) compiler.emplace_back("-l:libOpenCL.so.1");
    if (options.target == Target::Cuda)
        compiler.insert(compiler.end(),
                        {"-w", std::string("-I") + TEGULA_SOURCE_DIR + "/tests/aot/cuda", "-fno-strict-aliasing",
                         "-fsanitize=alignment", "-fsanitize-undefined-trap-on-error"});
    run_tool(compiler);
    void* handle = dlopen(folder_.path("whole.so").c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle == nullptr) throw std::runtime_error(dlerror());
    library_ = {handle, dlclose};
}

void* Built::symbol(const std::string& name) const {
    return runtime::find_symbol(library_.get(), name.c_str(), "the generated library");
}

ir::Call Built::seeded(const std::string& words) const {
    ir::Call call = program_.bind(signature_.name, arguments_of(signature_, words));
    for (auto& [name, value] : call.arguments) {
        if (!value.data) value = harness::unit_noise(name, value);
    }
    return call;
}

Returned Built::run(const ir::Call& call, Placement placement) const {
    Memories memories(sources_.target, placement);
    std::deque<void*> pointers;
    std::vector<void*> arguments;
    for (const std::string& size : signature_.sizes) arguments.push_back(call.arguments.at(size).data.get());
    for (const syntax::Parameter& parameter : signature_.parameters) {
        if (parameter.is_border) continue;
        const Array& value = call.arguments.at(parameter.name);
        const bool by_value = value.shape.empty() && !is_complex(value.type);
        arguments.push_back(by_value ? static_cast<void*>(value.data.get())
                                     : &pointers.emplace_back(memories.add_parameter(parameter.name, value)));
    }
    Returned returned;
    std::map<std::string, void*> places;
    for (const auto& [name, var] : call.kernel.results) {
        returned.results[name] = ir::outline_of(call.kernel, call.arguments, var);
        arguments.push_back(&(places[name] = memories.add_result(name, returned.results[name])));
    }
    arguments.push_back(&pointers.emplace_back(nullptr));  // CUDA's stream.
    returned.status = reinterpret_cast<int (*)(void**)>(symbol("test_enter"))(arguments.data());
    returned.message = reinterpret_cast<const char* (*)(int)>(symbol("test_message"))(returned.status);
    for (auto& [name, value] : returned.results) value = memories.read(places.at(name), value);
    memories.check_untouched();
    return returned;
}

std::string Built::disagreement(const ir::Call& call, double tolerance) const {
    NamedArrays expected;
    try {
        expected = interp::run(call);
    } catch (const Error& error) {
        const Returned returned = run(call);
        return returned.status >= 100 ? "" : fmt::format("'{}', in place of {}", returned.message, error.what());
    }
    for (const Placement placement :
         {Placement::Apart, Placement::Aligned, Placement::InPlace, Placement::Crossed, Placement::Shifted}) {
        const Returned returned = run(call, placement);
        const auto fault =
            returned.status != 0 ? returned.message : harness::mismatch(expected, returned.results, tolerance);
        if (fault) return fmt::format("in placement {}: {}", static_cast<int>(placement), *fault);
    }
    return "";
}

}  // namespace tegula::test
