#include "runtime/host_compiler.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <sstream>

#include "device/device.h"
#include "runtime/system.h"
#include "support/error.h"

namespace tegula::runtime {
namespace {

namespace fs = std::filesystem;

#if defined(__x86_64__)
constexpr const char* native_flag = "-march=native";
#else
constexpr const char* native_flag = "-mcpu=native";
#endif

constexpr const char* code_flags =
    "-std=c++17 -O2 -fPIC -shared -pipe -fwrapv -fno-math-errno -fno-trapping-math -ffp-contract=fast "
    "-fno-strict-aliasing -fno-exceptions";

/// Reading the C++ library's symbols would take the linker longer than all else that it does.
constexpr const char* lean_link_flags = "-nodefaultlibs -lm -lc -lgcc";

std::vector<std::string> words_of(const std::string& text) {
    std::vector<std::string> words;
    std::istringstream stream(text);
    for (std::string word; stream >> word;) words.push_back(word);
    return words;
}

/// `setting` is a program, whose path may have spaces, or else several words such as "ccache g++".
std::vector<std::string> command_from(const char* variable, const std::string& setting) {
    if (const auto program = find_program(setting)) return {*program};
    std::vector<std::string> words = words_of(setting);
    const auto program = words.empty() ? std::nullopt : find_program(words[0]);
    if (!program) {
        throw Error(fmt::format("the C++ compiler '{}', which {} names, was not found", setting, variable));
    }
    words[0] = *program;
    return words;
}

std::vector<std::string> find_command() {
    for (const char* variable : {"TEGULA_CXX", "CXX"}) {
        if (const std::string setting = environment(variable); !setting.empty()) return command_from(variable, setting);
    }
    for (const char* name : {"c++", "g++", "clang++"}) {
        if (const auto program = find_program(name)) return {*program};
    }
    throw Error(
        "no C++ compiler on the PATH (looked for c++, g++ and clang++); install one, such as with "
        "'apt install g++', or name it in TEGULA_CXX");
}

/// Changes when the program that a word names is replaced; asking for its version would cost a process.
std::string identity_of(const std::string& word) {
    const auto program = find_program(word);
    if (!program) return word;
    std::error_code ignored;
    const fs::path file = fs::canonical(*program, ignored);
    return fmt::format("{} {} {}", file.string(), fs::file_size(file, ignored),
                       fs::last_write_time(file, ignored).time_since_epoch().count());
}

std::vector<std::string> compiler_settings(const fs::path& folder) {
    std::vector<std::string> settings = {"LC_ALL=C", "TMPDIR=" + folder.string()};
    // A sanitizer that was preloaded to watch the kernels would slow the compiler, and fail it for its leaks.
    const std::string preloaded = environment("LD_PRELOAD");
    if (preloaded.find("san.so") != std::string::npos || preloaded.find("libclang_rt") != std::string::npos) {
        settings.emplace_back("LD_PRELOAD=");
    }
    return settings;
}

void* open_library(const fs::path& file) {
    if (void* handle = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL)) return handle;
    // A compiler with an older C library of its own, such as conda's, leaves the system's vector functions unlinked.
    [[maybe_unused]] static void* const vector_math = dlopen("libmvec.so.1", RTLD_NOW | RTLD_GLOBAL);
    return dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
}

void* open_copy(const std::string& bytes) {
    const TemporaryFolder folder;
    const fs::path file = folder.path() / "kernels.so";
    return write_file(file, bytes) ? open_library(file) : nullptr;
}

void* open_from_memory(const std::string& bytes) {
    const int descriptor = memfd_create("tegula-kernels", MFD_CLOEXEC);
    if (descriptor < 0) return nullptr;
    const fs::path file = fmt::format("/proc/self/fd/{}", descriptor);
    void* handle = write_file(file, bytes) ? open_library(file) : nullptr;
    // The loader knows a library by its path, so a descriptor that has named one is never given back.
    if (handle == nullptr) close(descriptor);
    return handle;
}

}  // namespace

HostCompiler HostCompiler::find() {
    const std::string extra = environment("TEGULA_CXXFLAGS");
    const bool needs_runtime = extra.find("-fsanitize") != std::string::npos;
    const std::string flags =
        fmt::format("{} {} {} {}", code_flags, native_flag, needs_runtime ? "-lm" : lean_link_flags, extra);
    return {find_command(), words_of(flags), device::host_cpu_identity()};
}

std::string HostCompiler::entry_name(const std::string& source) const {
    std::vector<std::string> ingredients = {source, processor};
    for (const std::string& word : command) ingredients.push_back(identity_of(word));
    ingredients.insert(ingredients.end(), flags.begin(), flags.end());
    return Cache::name_for(ingredients, "so");
}

std::string HostCompiler::compile(const std::string& source, const fs::path& spare_folder) const {
    std::vector<fs::path> parents = temporary_roots();
    if (!spare_folder.empty()) parents.push_back(spare_folder);
    const TemporaryFolder folder(parents);
    const fs::path input = folder.path() / "kernels.cpp";
    const fs::path output = folder.path() / "kernels.so";
    if (!write_file(input, source)) {
        throw Error(fmt::format("cannot write '{}': {}", input.string(), std::strerror(errno)));
    }
    std::vector<std::string> words = command;
    words.insert(words.end(), {input, "-o", output});
    words.insert(words.end(), flags.begin(), flags.end());
    const Outcome outcome = run_program(words, compiler_settings(folder.path()));
    std::optional<std::string> library = read_file(output);
    if (!outcome.succeeded || !library) {
        throw Error(
            fmt::format("the C++ compiler '{}' failed on the generated code{}", command[0], excerpt(outcome.output)));
    }
    return std::move(*library);
}

std::shared_ptr<void> load_library(const Cache::Entry& library) {
    void* handle = library.file.empty() ? nullptr : open_library(library.file);
    if (handle == nullptr) handle = open_copy(library.payload);
    if (handle == nullptr) handle = open_from_memory(library.payload);
    if (handle == nullptr) {
        const char* cause = dlerror();
        throw Error(fmt::format("cannot load the compiled code: {}", cause != nullptr ? cause : std::strerror(errno)));
    }
    return {handle, dlclose};
}

}  // namespace tegula::runtime
