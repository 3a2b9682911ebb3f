// The CPU backend, its compiler and the disk cache.

#include <dlfcn.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "runtime/fixture.h"
#include "runtime/host_compiler.h"

namespace tegula::runtime {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

/// `scale` multiplies a cell per task, by way of the scratch and of libm. `collide` has every task write one cell.
constexpr const char* source = R"(
#ifndef BIAS
#define BIAS 0
#endif
extern "C" void scale(void* const* buffers, const long* scalars, long task, void* scratch) {
    int* data = (int*)buffers[0];
    *(volatile float*)scratch = data[task] * scalars[0];
    data[task] = __builtin_fmodf(*(volatile float*)scratch, 1000) + BIAS;
}
extern "C" void collide(void* const* buffers, const long* scalars, long task, void*) {
    ((int*)buffers[0])[scalars[0]] += task;
})";

class Cpu : public Sandbox {
protected:
    /// Runs `scale`, checks its result, and tells whether it had to be compiled.
    static bool run_compiles(int bias = 0) {
        const auto backend = open_cpu({.threads = 2});
        const auto module = backend->load(source, {"scale"});
        const Memory memory = to_device(*backend, counting(3));
        launch_on(*module, 0, memory, 7, {.tasks = 3, .scratch_bytes = 4});
        EXPECT_THAT(from_device(*backend, memory, 3), testing::ElementsAre(bias, 7 + bias, 14 + bias));
        return module->compiled;
    }

    /// A compiler that notes the locale of each of its runs in `file`.runs.
    static void write_wrapper(const fs::path& file, const std::string& flags = "") {
        std::string script = "#!/bin/sh\necho \"$LC_ALL\" >> \"$0.runs\"\nexec";
        for (const std::string& word : real_compiler()) script += " '" + word + "'";
        ASSERT_TRUE(write_file(file, script + " \"$@\" " + flags + "\n"));
        fs::permissions(file, fs::perms::owner_all);
    }

    static const std::vector<std::string>& real_compiler() {
        static const std::vector<std::string> command = HostCompiler::find().command;
        return command;
    }

    /// Not even root can make a folder under a file.
    fs::path unwritable() const {
        write_file(folder / "file", "");
        return folder / "file/folder";
    }

    /// Runs one of the tests below in a process whose kernels a sanitizer watches.
    static std::optional<Outcome> sanitized(const std::string& sanitizer, const std::string& library,
                                            const std::string& test) {
        std::vector<std::string> ask = real_compiler();
        ask.push_back("-print-file-name=" + library);
        std::string runtime = run_program(ask).output;
        std::erase(runtime, '\n');
        if (!fs::path(runtime).is_absolute()) return std::nullopt;
        std::vector<std::string> command = {fs::canonical("/proc/self/exe"), "--gtest_filter=Cpu." + test};
        // Older sanitizers cannot start in the address space that newer kernels lay out at random.
        if (const auto setarch = find_program("setarch"); setarch && run_program({*setarch, "-R", "true"}).succeeded) {
            command.insert(command.begin(), {*setarch, "-R", "env", "LD_PRELOAD=" + runtime});
        } else {
            command.insert(command.begin(), {*find_program("env"), "LD_PRELOAD=" + runtime});
        }
        return run_program(command, {"TEGULA_CXXFLAGS=-fsanitize=" + sanitizer, "ASAN_OPTIONS=detect_leaks=0"});
    }
};

TEST_F(Cpu, MovesMemory) { expect_memory_works(*open_cpu({.threads = 3})); }

TEST_F(Cpu, DescribesItsThreads) {
    EXPECT_EQ(open_cpu({.threads = 5})->describe().cpu()->cores, 5);
    EXPECT_EQ(open_cpu({})->describe().cpu()->cores, device::usable_cores());
}

TEST_F(Cpu, StartsNoProcessOnAHitAndFollowsTheCompiler) {
    const fs::path odd = folder / "it's a \"$(folder)\"; x";
    fs::create_directory(odd);
    write_wrapper(odd / "my c++");
    set("TEGULA_CXX", odd / "my c++");
    set("TEGULA_CACHE", odd / "cache");
    set("TMPDIR", odd);
    set("LC_ALL", "de_DE.UTF-8");
    EXPECT_TRUE(run_compiles());
    EXPECT_FALSE(run_compiles());
    EXPECT_EQ(read_file(odd / "my c++.runs"), "C\n");

    write_wrapper(odd / "my c++", "-DBIAS=4");
    EXPECT_TRUE(run_compiles(4));
    EXPECT_EQ(std::distance(fs::directory_iterator(odd), {}), 3) << "a temporary folder was left";
}

TEST_F(Cpu, FlagsArePartOfTheKey) {
    set("CXX", real_compiler().back() + " -DBIAS=1");
    unset("TEGULA_CXX");
    EXPECT_TRUE(run_compiles(1));
    set("TEGULA_CXXFLAGS", " -UBIAS  -DBIAS=2");
    EXPECT_TRUE(run_compiles(2));
    unset("TEGULA_CXXFLAGS");
    EXPECT_FALSE(run_compiles(1));
}

TEST_F(Cpu, IgnoresWhatAnotherProcessorCached) {
    HostCompiler elsewhere = HostCompiler::find();
    EXPECT_EQ(elsewhere.processor, device::host_cpu_identity());
    elsewhere.processor += " avx1024";
    Cache().store(elsewhere.entry_name(source), elsewhere.compile(std::string("#define BIAS 9\n") + source, {}));
    EXPECT_TRUE(run_compiles());
    EXPECT_EQ(cache_entries().size(), 2U);
}

#if defined(__x86_64__) && defined(__GLIBC__)
TEST_F(Cpu, FindsVectorFunctionsThatTheCompilerDidNotLink) {
    HostCompiler compiler = HostCompiler::find();
    std::erase(compiler.flags, "-lm");
    const std::string bytes = compiler.compile(R"(
        typedef float Floats __attribute__((vector_size(16)));
        extern "C" Floats _ZGVbN4v_cosf(Floats);
        extern "C" float cosine(float x) { return _ZGVbN4v_cosf(Floats{x, x, x, x})[2]; })",
                                               {});
    const std::shared_ptr<void> library = load_library({.payload = bytes});
    EXPECT_NEAR(reinterpret_cast<float (*)(float)>(dlsym(library.get(), "cosine"))(1), 0.5403023, 1e-6);
}
#endif

TEST_F(Cpu, ReplacesADamagedEntry) {
    run_compiles();
    const fs::path entry = cache_entries().at(0);
    const std::string whole = read_file(entry).value();
    std::string flipped = whole;
    flipped[whole.size() / 2] ^= 1;
    const std::string anothers = read_file(Cache().store("another.so", "other code").file).value();
    for (const std::string& damaged : {std::string(), whole.substr(0, whole.size() / 2), flipped, anothers}) {
        ASSERT_TRUE(write_file(entry, damaged));
        EXPECT_TRUE(run_compiles());
        EXPECT_FALSE(run_compiles());
    }
}

TEST_F(Cpu, EightProcessesFillOneEntryAtOnce) {
    std::vector<pid_t> children;
    while (children.size() < 8) {
        children.push_back(fork());
        if (children.back() != 0) continue;
        EXPECT_NO_THROW(run_compiles());
        _exit(HasFailure() ? 1 : 0);
    }
    for (const pid_t child : children) {
        int status = -1;
        waitpid(child, &status, 0);
        EXPECT_EQ(status, 0);
    }
    EXPECT_EQ(cache_entries().size(), 1U);
    EXPECT_FALSE(run_compiles());
}

TEST_F(Cpu, FindsTheCacheByTheEnvironment) {
    set("HOME", folder / "home");
    set("XDG_CACHE_HOME", folder / "xdg");
    EXPECT_EQ(Cache().folder(), cache_folder);
    unset("TEGULA_CACHE");
    EXPECT_EQ(Cache().folder(), folder / "xdg/tegula");
    unset("XDG_CACHE_HOME");
    EXPECT_EQ(Cache().folder(), folder / "home/.cache/tegula");
}

TEST_F(Cpu, CachesInAPrivateFolderIfTheCacheOrHomeCannotBeWritten) {
    set("TMPDIR", folder);
    set("TEGULA_CACHE", unwritable());
    EXPECT_TRUE(run_compiles());
    unset("TEGULA_CACHE");
    unset("XDG_CACHE_HOME");
    set("HOME", unwritable());
    EXPECT_FALSE(run_compiles());
    unset("HOME");
    EXPECT_FALSE(run_compiles());
    EXPECT_EQ(Cache().folder().parent_path(), folder);
    EXPECT_EQ(fs::status(Cache().folder()).permissions(), fs::perms::owner_all);
}

TEST_F(Cpu, RunsWhenTheEntryCannotBeKept) {
    fs::create_directories(cache_folder / HostCompiler::find().entry_name(source));
    set("TMPDIR", unwritable());
    EXPECT_TRUE(run_compiles());
    EXPECT_TRUE(run_compiles());
    EXPECT_EQ(cache_entries().size(), 1U) << "a draft was left";
}

TEST_F(Cpu, RunsFromDisksThatAllowNoExecution) {
    constexpr int cannot_mount = 77;
    set("TMPDIR", folder);
    const pid_t child = fork();
    if (child == 0) {
        // The mount is this child's alone, and goes with it.
        if (unshare(CLONE_NEWNS) != 0 || mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
            mount("tmpfs", folder.c_str(), "tmpfs", MS_NOEXEC, nullptr) != 0) {
            _exit(cannot_mount);
        }
        const auto held = open_cpu({});
        const auto module = held->load(source, {"scale"});
        EXPECT_FALSE(run_compiles());
        set("TEGULA_CXXFLAGS", "-DBIAS=3");
        EXPECT_TRUE(run_compiles(3));
        _exit(HasFailure() ? 1 : 0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    if (WEXITSTATUS(status) == cannot_mount) GTEST_SKIP() << "this user may not mount a file system";
    EXPECT_EQ(status, 0);
}

TEST_F(Cpu, SaysWhatIsWrongWithTheCompiler) {
    EXPECT_THAT([] { open_cpu({})->load("int x = absent;", {}); }, fails_with("kernels.cpp:1:9: error:"));
    EXPECT_THAT([] { open_cpu({})->load("", {"absent"}); }, fails_with("the compiled code has no function 'absent'"));
    unset("TEGULA_CXX");
    set("CXX", "absent++");
    EXPECT_THAT([] { run_compiles(); }, fails_with("the C++ compiler 'absent++', which CXX names, was not found"));
    unset("CXX");
    set("PATH", folder);
    EXPECT_THAT([] { run_compiles(); }, fails_with("no C++ compiler on the PATH"));
}

TEST_F(Cpu, LaunchesSeeEachOthersWrites) {
    const auto backend = open_cpu({.threads = 3});
    const auto module = backend->load(source, {"scale", "collide"});
    const Memory memory = to_device(*backend, counting(50));
    for (int round = 0; round < 20; ++round) {
        for (const int tasks : {50, 3, 1}) launch_on(*module, 0, memory, 1, {.tasks = tasks, .scratch_bytes = 4});
        launch_on(*module, 1, memory, 2, {});
    }
    EXPECT_EQ(from_device(*backend, memory, 50), counting(50));
}

TEST_F(Cpu, ThreadSanitizerSeesThePoolsOrderAndARace) {
    if (environment("TEGULA_CXXFLAGS") == "-fsanitize=thread") {
        const auto backend = open_cpu({.threads = 2});
        return launch_on(*backend->load(source, {"collide"}), 0, to_device(*backend, counting(1)), 0, {.tasks = 2});
    }
    const auto clean = sanitized("thread", "libtsan.so", "LaunchesSeeEachOthersWrites");
    if (!clean) GTEST_SKIP() << "the compiler has no ThreadSanitizer";
    EXPECT_TRUE(clean->succeeded) << clean->output;
    EXPECT_THAT(sanitized("thread", "libtsan.so", "ThreadSanitizer*")->output, HasSubstr("data race"));
}

TEST_F(Cpu, AddressSanitizerSeesAnOverrun) {
    if (environment("TEGULA_CXXFLAGS") == "-fsanitize=address") {
        const auto backend = open_cpu({});
        return launch_on(*backend->load(source, {"collide"}), 0, to_device(*backend, counting(1)), -1, {});
    }
    const auto outcome = sanitized("address", "libasan.so", "AddressSanitizer*");
    if (!outcome) GTEST_SKIP() << "the compiler has no AddressSanitizer";
    EXPECT_THAT(outcome->output, HasSubstr("heap-buffer-overflow"));
}

}  // namespace
}  // namespace tegula::runtime
