// Fused pipelines on pictures that are tiny, odd, or cut into tiles smaller than their filters.

#include <gmock/gmock.h>

#include "agreement.h"
#include "environment.h"
#include "generate/trial.h"
#include "guard.h"
#include "harness/seeded.h"

namespace tegula::property {
namespace {

using driver::Target;

constexpr const char* wide_blur = R"(
kernel wide_blur(img: i32[H, W], radius: i32) -> (out: i32[H, W]) {
    border reflect
    let rows[y: H, x: W] = img[y, x - 1] + 3 * img[y, x + 2]
    border mirror
    out[y: H, x: W] = i32(sum[k: -radius..=radius](rows[y + k, x] & 1023))
})";

constexpr const char* separable = R"(
kernel separable(img: i32[H, W]) -> (out: i32[H, W]) {
    border reflect
    let rows[y: H, x: W] = img[y, x - 2] + 3 * img[y, x] + 7 * img[y, x + 1]
    border mirror
    out[y: H, x: W] = rows[y - 2, x] + 5 * rows[y - 1, x] - rows[y + 1, x] + 9 * rows[y + 2, x]
})";

constexpr const char* colour_pyramid = R"(
kernel colour_pyramid(img: u8[H, W, 3]) -> (out: i32[H, W], coarse: i32[(H + 1) // 2, (W + 1) // 2]) {
    border mirror
    let smooth[y: H, x: W, c: 3] = img[y - 1, x - 2, c] + 2 * img[y + 1, x + 1, c] + img[y, x, c] + img[y + 2, x, c]
    border reflect
    let grey[y: H, x: W] = smooth[y, x - 1, 0] + 5 * smooth[y - 1, x, 1] - smooth[y, x + 1, 2] + smooth[y + 1, x, 0]
    border constant(9)
    coarse[y: (H + 1) // 2, x: (W + 1) // 2] = grey[2 * y - 1, 2 * x] + 3 * grey[2 * y + 1, 2 * x + 1]
    border nearest
    out[y: H, x: W] = where(x % 2 == 0, coarse[(y + 1) // 2, x // 2 - 1], coarse[y // 2, (x + 1) // 2]) - grey[y, x]
})";

void expect_one_right_kernel(const char* source, const std::string& words, Target target, const std::string& pins) {
    for (const Guard guard : {Guard::Before, Guard::After}) {
        const ir::Call call = harness::seeded_call(syntax::Program::parse(source, "pipeline.teg"), words,
                                                   [&](const std::string& name, const Array& outline) {
                                                       return guarded(random_array(name, outline, 1), guard);
                                                   });
        driver::Options options = options_for(target, "fuse=all " + pins);
        // Its caches are so small that these pictures are prefetched and streamed.
        if (target == Target::Cpu) options.device = odd_processor(32);
        EXPECT_EQ(driver::explain(call, options).kernels.size(), 1) << words << ' ' << pins;
        EXPECT_EQ(disagreement(interpret(call), call, options, 0), "") << words << ' ' << pins;
    }
}

TEST(Pipelines, TakeARadiusLargerThanAThreadsStripOfRows) {
    for (const char* pins : {"tile=4x256", "tile=3x50"})
        expect_one_right_kernel(wide_blur, "H=23 W=131 radius=9", Target::Cpu, pins);
    if (exhaustive()) expect_one_right_kernel(wide_blur, "H=23 W=131 radius=70", Target::Cpu, "tile=4x256");
}

TEST(Pipelines, PassTheNewestRowOnInRegisters) {
    for (const char* words : {"H=37 W=192", "H=37 W=211"})
        expect_one_right_kernel(separable, words, Target::Cpu, "tile=16x256");
}

TEST(Pipelines, KeepEachBorderThroughAColourPyramid) {
    std::vector<std::string> sizes{"H=37 W=211", "H=3 W=5"};
    if (exhaustive()) sizes.insert(sizes.end(), {"H=1 W=1", "H=2 W=97", "H=41 W=2", "H=16 W=256"});
    for (const Target target : {Target::Cpu, Target::OpenCl}) {
        if (!why_missing(target).empty()) GTEST_SKIP() << why_missing(target);
        if (target == Target::OpenCl && !exhaustive()) sizes.resize(1);
        for (const std::string& words : sizes) expect_one_right_kernel(colour_pyramid, words, target, "tile=6x128");
    }
}

}  // namespace
}  // namespace tegula::property
