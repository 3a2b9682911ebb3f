// Which stages a pipeline takes, inlines and keeps, and what that saves.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

#include "fixture.h"

namespace tegula::test {
namespace {

using driver::explain;
using driver::generated_source;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

const std::string picture = "H=4096 W=4096";
constexpr double pixels = 4096.0 * 4096;

std::string benchmark(const std::string& name) {
    std::ostringstream text;
    text << std::ifstream(TEGULA_SOURCE_DIR "/bench/programs/" + name + ".teg").rdbuf();
    return text.str();
}

const std::string halve = R"(kernel halve(img: f32[H, W]) -> (out: f32[(H + 1) // 2, (W + 1) // 2]) {
    border mirror
    let smooth[y: H, x: W] = img[y - 1, x] + img[y + 1, x] + img[y, x - 1] + img[y, x + 1]
    out[y: (H + 1) // 2, x: (W + 1) // 2] = smooth[2 * y, 2 * x] })";

TEST(Pipelines, InlineAStageThatIsReadAtEveryOtherCell) {
    for (const std::string& device : {cpu, gpu}) {
        const plan::Report report = explain(outline(halve, picture), on(device));
        ASSERT_EQ(report.kernels.size(), 1) << device;
        EXPECT_THAT(report.kernels[0].inlined, ElementsAre("smooth"));
        const plan::Report apart = explain(outline(halve, picture), on(device, "fuse=none"));
        ASSERT_EQ(apart.kernels.size(), 2);
        EXPECT_THAT(apart.kernels[1].inlined, IsEmpty());
    }
}

TEST(Pipelines, KeepAStageThatIsReadManyTimes) {
    const plan::Report report = explain(outline(benchmark("unsharp"), picture), on(cpu));
    ASSERT_EQ(report.kernels.size(), 1);
    EXPECT_THAT(report.kernels[0].inlined, ElementsAre("smooth"));
    EXPECT_NEAR(report.kernels[0].global_bytes / (8 * pixels), 1, 0.02);
}

TEST(Pipelines, StoreNoFullSizeLevelOfAPyramid) {
    const auto traffic = [](const std::string& schedule) {
        double bytes = 0;
        for (const auto& kernel : explain(outline(benchmark("multiresolution"), picture), on(cpu, schedule)).kernels)
            bytes += kernel.global_bytes;
        return bytes / (4 * pixels);
    };
    EXPECT_LT(traffic(""), 5.5);
    EXPECT_LT(traffic("fuse=all"), 2.5);
}

TEST(Pipelines, FuseOnBothSidesOfAReduction) {
    const std::string source = R"(kernel k(img: f32[H, W], sigma: f32 = 1) -> (out: f32[H, W]) {
        border nearest
        let a[y: H, x: W] = img[y, x - 1] + img[y, x + 1]
        let b[y: H, x: W] = a[y - 1, x] + a[y + 1, x]
        let top = max[y: H, x: W](b[y, x])
        let c[y: H, x: W] = (b[y, x - 1] + b[y, x + 1]) / top
        assert sigma > 0
        out[y: H, x: W] = c[y - 1, x] + c[y + 1, x] })";
    std::vector<std::vector<std::string>> stages;
    for (const auto& kernel : explain(outline(source, picture), on(cpu)).kernels) stages.push_back(kernel.stages);
    EXPECT_THAT(stages, Contains(ElementsAre("a", "b")));
    EXPECT_THAT(stages, Contains(ElementsAre("c", "out")));
}

TEST(Pipelines, RunLikeChannelsAsOneRowInNarrowLanes) {
    const std::string source = generated_source(outline(benchmark("binomial"), picture), on(cpu));
    const std::string kernels = source.substr(source.find("extern \"C\""));
    EXPECT_THAT(kernels, HasSubstr("load<u8x16>"));
    EXPECT_THAT(kernels, Not(HasSubstr("[lane]")));
}

TEST(Pipelines, ResampleWithNoGathers) {
    const std::string source = generated_source(outline(benchmark("multiresolution"), picture), on(cpu));
    EXPECT_THAT(source.substr(source.find("extern \"C\"")), Not(HasSubstr("[lane]")));
}

TEST(Pipelines, MoveLittleMoreThanTheirArraysOnAnH100) {
    for (const char* name : {"harris", "unsharp"}) {
        const plan::Report report = explain(outline(benchmark(name), picture), on(gpu));
        ASSERT_EQ(report.kernels.size(), 1) << name;
        EXPECT_LE(report.kernels[0].global_bytes, 1.3 * 8 * pixels) << name;
    }
}

}  // namespace
}  // namespace tegula::test
