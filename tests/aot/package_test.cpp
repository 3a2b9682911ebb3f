// Separate projects, against an installed Tegula that has since been moved.

#include <gmock/gmock.h>

#include "built.h"
#include "runtime/system.h"

namespace tegula::test {
namespace {

class Package : public testing::Test {
protected:
    void SetUp() override {
        run_tool({TEGULA_CMAKE, "--install", TEGULA_BINARY_DIR, "--prefix", folder.path("first")});
        std::filesystem::rename(folder.path("first"), folder.path("a prefix"));
    }

    void configure(const std::string& source, const std::string& generator) const {
        run_tool({TEGULA_CMAKE, "-S", source, "-B", folder.path("a build"), "-G", generator,
                  "-DCMAKE_PREFIX_PATH=" + folder.path("a prefix")});
    }
    void build() const { run_tool({TEGULA_CMAKE, "--build", folder.path("a build")}); }

    Scratch folder;
};

TEST_F(Package, BuildsTheExampleInC) {
    const std::string example = TEGULA_SOURCE_DIR "/examples/cmake";
    configure(example, "Unix Makefiles");
    build();
    EXPECT_EQ(run_tool({folder.path("a build/on_demand"), example + "/heat.teg"}), "centre = 38.48\n");
    std::filesystem::remove_all(folder.path("a prefix"));
    EXPECT_EQ(run_tool({folder.path("a build/ahead")}), "centre = 38.48\n");
}

TEST_F(Package, TakesEveryKernelAndFollowsImports) {
    folder.write("CMakeLists.txt", R"(
        cmake_minimum_required(VERSION 3.20)
        project(Pair CXX)
        find_package(Tegula 0.1 REQUIRED)
        tegula_add_library(pair SOURCE pair.teg SIZES N=1000 SCHEDULE "fuse=none tiling=none")
        add_executable(main main.cpp)
        target_link_libraries(main PRIVATE pair))");
    folder.write("pair.teg", R"(
        import "a constant.teg" as c  # kernel none(a: f32) = a
        kernel scaled(a: i32[N]) -> (a) { a *= c.factor() }
        kernel features() = 5)");
    folder.write("main.cpp", R"(
        #include <cstdio>
        #include "features.h"
        #include "scaled.h"
        int main() {
            int32_t value = 0;
            return features(&value) + scaled(1, &value, &value) + (std::printf("%d", value) < 0);
        })");
    folder.write("a constant.teg", "fn factor() = 2");
    configure(folder.path(), has_tool("ninja") ? "Ninja" : "Unix Makefiles");
    build();
    EXPECT_EQ(run_tool({folder.path("a build/main")}), "10");
    folder.write("a constant.teg", "fn factor() = 3");
    build();
    EXPECT_EQ(run_tool({folder.path("a build/main")}), "15");
}

}  // namespace
}  // namespace tegula::test
