#include <sys/resource.h>

#include "runtime/fixture.h"

namespace tegula::runtime {
namespace {

constexpr const char* opencl_source = R"(
__kernel void reverse(__global int* data, long first, __local int* scratch) {
    __local int* tile = scratch + first;
    const int threads = get_local_size(0) * get_local_size(1), me = get_local_id(1) * get_local_size(0) + get_local_id(0);
    tile[me] = data[get_group_id(0) * threads + me];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[get_group_id(0) * threads + me] = tile[threads - 1 - me];
}
__kernel void add(__global int* data, long more, __local int* scratch) { data[0] += more; }
)";

class OpenCl : public Sandbox {
protected:
    void SetUp() override {
        Sandbox::SetUp();
        const Inventory inventory = opencl_devices();
        if (inventory.devices.empty()) GTEST_SKIP() << inventory.why_none;
        backend = open_opencl(0);
    }

    std::unique_ptr<Module> load() { return backend->load(opencl_source, {"reverse", "add"}); }

    std::unique_ptr<Backend> backend;
};

TEST_F(OpenCl, DescribesItsDeviceInFull) {
    const std::string description = device::to_json(backend->describe());
    ASSERT_TRUE(write_file(folder / "device.json", description));
    EXPECT_EQ(device::to_json(device::find(folder / "device.json")), description);
}

TEST_F(OpenCl, MovesMemory) { expect_memory_works(*backend); }

TEST_F(OpenCl, RunsKernelsFromSourceAndFromTheCache) {
    for (const bool first : {true, false}) {
        const auto module = load();
        EXPECT_EQ(module->compiled, first);
        expect_blocks_reverse(*backend, *module, 16 << 10);
    }
}

TEST_F(OpenCl, ManyLaunchesTakeLittleMemory) {
    const auto peak_kibibytes = [] {
        rusage usage{};
        getrusage(RUSAGE_SELF, &usage);
        return usage.ru_maxrss;
    };
    const auto module = load();
    const Memory memory = to_device(*backend, counting(1));
    launch_on(*module, 1, memory, 0, {});
    backend->finish();
    const long before = peak_kibibytes();
    for (int launch = 0; launch < 30'000; ++launch) launch_on(*module, 1, memory, 2, {});
    EXPECT_EQ(from_device(*backend, memory, 1)[0], 60'000);
    EXPECT_LT(peak_kibibytes() - before, 8 << 10);
}

TEST_F(OpenCl, SaysWhatIsWrong) {
    const auto module = load();
    const Memory memory = to_device(*backend, counting(1));
    const auto launching = [&](Launch shape) { return [&, shape] { launch_on(*module, 1, memory, 0, shape); }; };
    EXPECT_THAT(launching({.block_x = 1024, .block_y = 1024}), fails_with("needs blocks of 1048576 threads"));
    EXPECT_THAT(launching({.scratch_bytes = 1 << 30}), fails_with("needs 1073741824 bytes of shared (local) memory"));
    EXPECT_THAT([&] { backend->load("__kernel void f() { absent = 1; }", {}); }, fails_with("'absent'"));
    EXPECT_THAT([&] { backend->load(opencl_source, {"absent"}); }, fails_with("cannot find the kernel 'absent'"));
    EXPECT_THAT([] { open_opencl(99); }, fails_with("there is no OpenCL device 99"));
}

TEST_F(OpenCl, RunsWhenTheHomeCannotBeWritten) {
    write_file(folder / "file", "");
    unset("XDG_CACHE_HOME");
    unset("POCL_CACHE_DIR");
    set("HOME", folder / "file/home");
    const Outcome outcome =
        run_program({std::filesystem::canonical("/proc/self/exe"), "--gtest_filter=OpenCl.MovesMemory"});
    EXPECT_THAT(outcome.output, testing::HasSubstr("OK ] OpenCl.MovesMemory"));
}

TEST(Oclgrind, FindsNoFault) {
    const auto oclgrind = find_program("oclgrind");
    if (!oclgrind) GTEST_SKIP() << "Oclgrind is not installed";
    const Outcome outcome = run_program({*oclgrind, "--check-api", "--data-races", "--inst-counts",
                                         std::filesystem::canonical("/proc/self/exe"),
                                         "--gtest_filter=OpenCl.RunsKernels*:OpenCl.MovesMemory"});
    EXPECT_TRUE(outcome.succeeded) << outcome.output;
    EXPECT_THAT(outcome.output, testing::HasSubstr("Instructions executed for kernel 'reverse'"));
    EXPECT_THAT(outcome.output, testing::Not(testing::ContainsRegex("Invalid|race|runtime error")));
}

}  // namespace
}  // namespace tegula::runtime
