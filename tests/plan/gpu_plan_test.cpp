// What the planner makes of a GPU: its variants, their traffic, and the code that they print.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

#include "device/device.h"
#include "driver/planned.h"
#include "fixture.h"
#include "plan/gpu_costs.h"

namespace tegula::test {
namespace {

using driver::explain;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

const std::string gpu_large = "H=16384 W=16384 steps=240";
const std::string cube = "D=512 H=512 W=512 steps=240";

std::string example(const std::string& name) {
    std::ostringstream text;
    text << std::ifstream(TEGULA_SOURCE_DIR "/examples/" + name + ".teg").rdbuf();
    return text.str();
}

plan::KernelReport only_kernel(const std::string& source, const std::string& words, const driver::Options& options) {
    const plan::Report report = explain(outline(source, words), options);
    EXPECT_THAT(report.dropped_pins, IsEmpty()) << to_string(options.schedule);
    EXPECT_EQ(report.kernels.size(), 1);
    return report.kernels.at(0);
}

std::string kernels_of(const std::string& source, const std::string& words, const std::string& schedule,
                       driver::Target target = driver::Target::Cuda) {
    driver::Options options = on(gpu, schedule);
    options.target = target;
    const std::string text = driver::generated_source(outline(source, words), options);
    return text.substr(text.find("tegula_0_"));
}

TEST(GpuPlans, TakeManyStepsForEachPassOverMemory) {
    const double plane_updates = 240.0 * 16384 * 16384;
    const plan::KernelReport flat = only_kernel(heat, gpu_large, on(gpu));
    EXPECT_EQ(flat.gpu.value().memory, "registers");
    EXPECT_LT(flat.global_bytes / plane_updates, 1.2);
    EXPECT_GE(only_kernel(heat, gpu_large, on(gpu, "tiling=none")).global_bytes / plane_updates, 8);
    EXPECT_LT(only_kernel(example("heat3d"), cube, on(gpu)).global_bytes / (240.0 * 512 * 512 * 512), 3.2);
}

TEST(GpuPlans, HonourEachMemoryInEachRank) {
    const std::vector<std::pair<std::string, std::string>> programs = {{example("jacobi1d"), "N=1000000 steps=20"},
                                                                       {heat, "H=900 W=1001 steps=20"},
                                                                       {example("wave3d"), "D=99 H=90 W=90 steps=9"}};
    for (const auto& [source, words] : programs) {
        for (const std::string memory : {"global", "readonly", "shared", "registers"})
            EXPECT_EQ(only_kernel(source, words, on(gpu, "memory=" + memory)).gpu.value().memory, memory) << words;
    }
}

TEST(GpuPlans, HonourBlockAndCoarsenInEachVariant) {
    for (const std::string memory : {"global", "readonly", "shared", "registers"}) {
        const plan::GpuReport report =
            only_kernel(heat, gpu_large, on(gpu, "block=32x4 coarsen=3 memory=" + memory)).gpu.value();
        EXPECT_THAT(report.block, ElementsAre(32, 4)) << memory;
        EXPECT_EQ(report.coarsen, 3) << memory;
    }
}

TEST(GpuPlans, FitEachDevice) {
    for (const std::string& name : device::built_in_names()) {
        const device::Gpu hardware = *device::find(name).gpu();
        for (const std::string memory : {"shared", "registers"}) {
            const plan::KernelReport kernel =
                only_kernel(example("heat3d"), cube, on(name, "tiling=ghost depth=3 memory=" + memory));
            const plan::GpuReport report = kernel.gpu.value();
            EXPECT_GT(report.shared_bytes, 0) << name;
            EXPECT_LE(report.shared_bytes, hardware.max_shared_bytes_per_block) << name;
            EXPECT_LE(report.registers, hardware.max_registers_per_thread) << name;
            EXPECT_LE(report.registers * report.block[0] * report.block[1], hardware.registers_per_multiprocessor)
                << name;
        }
    }
}

TEST(GpuPlans, SayWhenRegistersAreTooFew) {
    const plan::Report report = explain(outline(heat, gpu_large), on(gpu, "depth=200 memory=registers"));
    ASSERT_EQ(report.dropped_pins.size(), 1);
    EXPECT_EQ(report.dropped_pins[0].pin, "depth=200");
    EXPECT_THAT(report.dropped_pins[0].reason, HasSubstr("would not fit in registers"));
}

TEST(GpuPlans, RefuseRegistersForAReadThatABorderSendsToVeryManyPlaces) {
    const std::string far = R"(kernel k(u: f32[A, B, C, D]) -> (u) {
        border nearest
        u[a: A, b: B, c: C, d: D] = u[a + 30, b + 30, c + 30, d + 30] })";
    EXPECT_EQ(explain(outline(far, "A=99 B=99 C=99 D=99"), on(gpu, "memory=registers")).dropped_pins.size(), 1);
}

TEST(RegisterTiles, UseShufflesAndNoBarrierWithinOneWarp) {
    const std::string pins = "memory=registers depth=4 coarsen=4 block=";
    EXPECT_THAT(kernels_of(heat, gpu_large, pins + "32"),
                AllOf(HasSubstr("__shfl_up_sync"), Not(HasSubstr("__syncthreads"))));
    EXPECT_THAT(kernels_of(heat, gpu_large, pins + "64"),
                AllOf(HasSubstr("__shfl_up_sync"), HasSubstr("__syncthreads")));
    EXPECT_THAT(kernels_of(heat, gpu_large, pins + "32", driver::Target::OpenCl),
                AllOf(Not(HasSubstr("shfl")), HasSubstr("barrier(")));
}

TEST(RegisterTiles, LoadAsWideAsTheRowsAllow) {
    const std::string pins = "memory=registers depth=4 coarsen=4";
    EXPECT_THAT(kernels_of(heat, "H=999 W=1000 steps=8", pins), HasSubstr("TG_WIDE_LOAD(f32, 4,"));
    EXPECT_THAT(kernels_of(heat, "H=999 W=1002 steps=8", pins), HasSubstr("TG_WIDE_LOAD(f32, 2,"));
    EXPECT_THAT(kernels_of(heat, "H=999 W=1001 steps=8", pins), Not(HasSubstr("TG_WIDE")));
}

TEST(GpuPlans, KeepLongSubscriptsForLongArrays) {
    EXPECT_THAT(kernels_of(heat, "H=30000 W=30000 steps=1", "memory=global"), HasSubstr("(u32)W_"));
    EXPECT_THAT(kernels_of(heat, "H=50000 W=50000 steps=1", "memory=global"), Not(HasSubstr("(u32)W_")));
}

TEST(GpuPlans, TakeTheNextCandidateAfterASpill) {
    driver::Planned planned(outline(heat, gpu_large), device::find(gpu), {});
    const plan::Report first = planned.plan.report;
    const emit::Source source = planned.print(driver::Target::Cuda);
    std::vector<runtime::KernelUsage> usage(source.entries.size());
    EXPECT_FALSE(planned.avoid_spills(source, usage));
    usage[0].spilled_bytes = 16;
    ASSERT_TRUE(planned.avoid_spills(source, usage));
    EXPECT_NE(planned.plan.report.schedule, first.schedule);
    EXPECT_LT(planned.plan.report.predicted_seconds, 1.5 * first.predicted_seconds);
}

TEST(GpuCosts, CountTheCellsThatTilesReach) {
    for (std::int64_t extent = 0; extent < 30; ++extent) {
        for (std::int64_t tile = 1; tile < 12; ++tile) {
            std::int64_t cells = 0;
            for (std::int64_t begin = 0; begin < extent; begin += tile)
                cells += std::min(extent, begin + tile + 7) - std::max<std::int64_t>(0, begin - 3);
            EXPECT_EQ(plan::cells_reached(extent, tile, {3, 7}, false), cells) << extent << " in tiles of " << tile;
        }
    }
}

TEST(GpuCosts, FindOccupancyAsNvidiaDoes) {
    const plan::GpuCosts costs(*device::find(gpu).gpu());
    EXPECT_EQ(costs.resident_blocks(256, 32, 0), 8);
    EXPECT_EQ(costs.resident_blocks(256, 33, 0), 6);
    EXPECT_EQ(costs.resident_blocks(32, 16, 0), 32);
    EXPECT_EQ(costs.resident_blocks(32, 168, 0), 12);
    EXPECT_EQ(costs.resident_blocks(128, 32, 100 << 10), 2);
    EXPECT_EQ(costs.register_limit(512), 128);
    EXPECT_EQ(costs.register_limit(32, 12), 168);
}

}  // namespace
}  // namespace tegula::test
