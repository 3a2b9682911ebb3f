// The command itself. tests/aot builds what it writes.

#include <nlohmann/json.hpp>

#include "process.h"

namespace tegula::test {
namespace {

using testing::HasSubstr;

class Compile : public Command {};

TEST_F(Compile, WritesTheSameFilesWhereverTheProgramLies) {
    EXPECT_EQ(tegula({"compile", "heat.teg", "H=300", "W=300", "steps=8", "--target", "cpu", "-o", "one/deep"}).out,
              "one/deep/heat.h\none/deep/heat.cpp\n");
    EXPECT_EQ(output({"compile", scratch.path("heat.teg"), "H=300", "W=300", "steps=8", "--target", "cpu", "-o", "two",
                      "--quiet"}),
              "");
    EXPECT_EQ(scratch.read("one/deep/heat.cpp"), scratch.read("two/heat.cpp"));
    EXPECT_THAT(scratch.read("two/heat.h"),
                HasSubstr("int heat(int64_t H, int64_t W, const float* u, int32_t steps, float alpha, float* u_out);"));
}

TEST_F(Compile, NamesTheFilesOfEachTarget) {
    const auto files = [&](const std::string& target) {
        return nlohmann::json::parse(output({"compile", "kernels.teg:copy", "--target", target, "--device", "h100",
                                             "--name", "twin", "-o", ".", "--json", "-q"}))["files"]
            .get<Words>();
    };
    EXPECT_EQ(files("opencl"), (Words{"./twin.h", "./twin.cpp", "./twin.cl"}));
    EXPECT_EQ(files("cuda"), (Words{"./twin.h", "./twin.cu"}));
    EXPECT_THAT(scratch.read("twin.h"), HasSubstr("cudaStream_t stream);"));
}

TEST_F(Compile, SaysWhichValuesItChose) {
    EXPECT_THAT(tegula({"compile", "heat.teg", "H=64", "--target", "cpu", "-o", "."}).err,
                HasSubstr("tuned for W=2048"));
}

TEST_F(Compile, RefusesWrongCalls) {
    expect_refusal({"compile", "heat.teg"}, 2, "--output is required");
    expect_refusal({"compile", "heat.teg", "-o", "out", "--target", "interp"}, 2,
                   "the interpreter has no generated code");
    expect_refusal({"compile", "heat.teg", "-o", "out", "--name", "select"}, 2, "a name in the C library");
    expect_refusal({"compile", "heat.teg", "-o", "out", "--name", "../up"}, 2, "not a name in C");
    expect_refusal({"compile", "heat.teg", "-o", "out", "Z=3"}, 2, "no parameter 'Z'");
    expect_refusal({"compile", "kernels.teg", "-o", "out"}, 2, "several kernels");
    expect_refusal({"compile", "kernels.teg:copy", "-q", "-o", "heat.teg/out"}, 1, "cannot make the folder");
}

}  // namespace
}  // namespace tegula::test
