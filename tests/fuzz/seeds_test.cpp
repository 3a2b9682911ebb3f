#include <gtest/gtest.h>

#include "fuzz/targets.h"
#include "io/scratch.h"

namespace tegula::fuzz {
namespace {

/// Each seed is accepted whole, and breaks no promise when it is cut short.
void replay(bool (*target)(const std::string&), const std::string& folder, const std::string& extension) {
    constexpr std::size_t cuts = 16;
    int seeds = 0;
    for (const auto& entry : std::filesystem::directory_iterator(TEGULA_SOURCE_DIR "/" + folder)) {
        if (entry.path().extension() != extension) continue;
        SCOPED_TRACE(entry.path().string());
        const std::string bytes = test::contents_of(entry.path());
        EXPECT_TRUE(target(bytes));
        for (std::size_t cut = 0; cut < cuts; ++cut)
            EXPECT_NO_THROW(target(bytes.substr(0, bytes.size() * cut / cuts)));
        ++seeds;
    }
    EXPECT_GT(seeds, 0);
}

TEST(FuzzSeeds, Source) { replay(try_source, "examples", ".teg"); }
TEST(FuzzSeeds, StreamIt) { replay(try_streamit, "examples/streamit", ".str"); }
TEST(FuzzSeeds, Npy) { replay(try_npy, "tests/io/data", ".npy"); }
TEST(FuzzSeeds, Text) { replay(try_text, "tests/io/data", ".csv"); }

}  // namespace
}  // namespace tegula::fuzz
