// <tegula/tegula.h>.

#include <gmock/gmock.h>
#include <tegula/tegula.h>

#include <array>
#include <memory>
#include <thread>

namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Library : public testing::Test {
protected:
    Library() {
        tegula_program* program = tegula_parse(R"(
            kernel shift(a: f32[N], by: i32 = 1, gain: f32 = 1, edge: border = nearest) -> (b: f32[N], total: f32) {
                assert by != 13
                border edge
                b[i: N] = gain * a[i + by]
                total = sum[i: N](b[i])
            })",
                                               "shift.teg");
        call = tegula_new_call(program, nullptr);
        tegula_free_program(program);
    }
    ~Library() override { tegula_free_call(call); }

    std::vector<float> result(const char* name) const {
        tegula_array found{};
        EXPECT_EQ(tegula_get_result(call, name, &found), 0) << tegula_error();
        const auto* first = static_cast<const float*>(found.data);
        return {first, first + (first == nullptr ? 0 : found.rank == 0 ? 1 : found.shape[0])};
    }

    tegula_call* call;
    std::array<float, 3> cells = {1, 2, 3};
    std::int64_t length = 3;
    tegula_array array{cells.data(), TEGULA_F32, 1, &length};
};

TEST_F(Library, PlansFromSizesAndRunsInPlace) {
    ASSERT_EQ(tegula_set_int(call, "N", 3), 0) << tegula_error();
    double seconds = 0;
    EXPECT_NE(tegula_explain(call, &seconds), nullptr) << tegula_error();
    EXPECT_GT(seconds, 0);
    ASSERT_EQ(tegula_plan(call), 0) << tegula_error();
    tegula_array outline{};
    ASSERT_EQ(tegula_get_result(call, "b", &outline), 0);
    EXPECT_EQ(outline.type, TEGULA_F32);
    EXPECT_EQ(outline.shape[0], 3);
    EXPECT_EQ(outline.data, nullptr);

    tegula_set_array(call, "a", &array);
    tegula_set_result(call, "b", &array);
    tegula_set_float(call, "gain", 2);
    ASSERT_EQ(tegula_run(call), 0) << tegula_error();
    EXPECT_THAT(cells, ElementsAre(4, 6, 6));
    EXPECT_THAT(result("b"), ElementsAre(4, 6, 6));
    EXPECT_THAT(result("total"), ElementsAre(16));
    tegula_release();
    ASSERT_EQ(tegula_run(call), 0) << tegula_error();
    EXPECT_THAT(cells, ElementsAre(12, 12, 12));
}

TEST_F(Library, ConvertsArraysAndTakesItsOwnResults) {
    std::array<std::int16_t, 3> numbers = {1, 2, 3};
    const std::int64_t backwards = -2;
    const tegula_array reversed{&numbers.back(), TEGULA_I16, 1, &length, &backwards};
    tegula_set_option(call, "target", "interp");
    tegula_set_border(call, "edge", "constant(9)");
    tegula_set_array(call, "a", &reversed);
    ASSERT_EQ(tegula_run(call), 0) << tegula_error();
    EXPECT_THAT(result("b"), ElementsAre(2, 1, 9));
    tegula_get_result(call, "b", &array);
    tegula_set_array(call, "a", &array);
    ASSERT_EQ(tegula_run(call), 0) << tegula_error();
    EXPECT_THAT(result("b"), ElementsAre(1, 9, 9));
}

TEST_F(Library, TellsEachFault) {
    const auto expect = [](int status, int expected, const char* message) {
        EXPECT_EQ(status, expected) << message;
        EXPECT_THAT(tegula_error(), HasSubstr(message));
    };
    tegula_set_option(call, "target", "interp");
    expect(tegula_run(call), 2, "needs a value for 'a'");
    expect(tegula_get_result(call, "b", &array), 2, "no results");
    tegula_set_array(call, "a", &array);
    expect(tegula_set_int(call, "gian", 2), 2, "did you mean 'gain'");
    expect(tegula_set_option(call, "threads", "none"), 2, "whole number");
    expect(tegula_run(call), 2, "'gian'");
    EXPECT_EQ(tegula_run(call), 0) << tegula_error();
    expect(tegula_get_result(call, nullptr, &array), 2, "several results");
    expect(tegula_get_result(call, "b", nullptr), 2, "NULL");
    tegula_set_int(call, "by", 13);
    expect(tegula_run(call), 1, "shift.teg:3:24: error: assertion failed");
    tegula_set_int(call, "by", 1);

    const tegula_array no_data{nullptr, TEGULA_F32, 1, &length};
    expect(tegula_set_result(call, "b", &no_data), 2, "no data");
    expect(tegula_run(call), 2, "'b'");
    tegula_set_result(call, "b", nullptr);
    tegula_set_array(call, "a", &no_data);
    expect(tegula_run(call), 2, "'a'");

    expect(tegula_set_option(call, "colour", "red"), 2, "unknown option");
    expect(tegula_set_option(call, "schedule", "depht=2"), 2, "depht");
    expect(tegula_set_array(call, nullptr, &array), 2, "NULL");
    expect(tegula_set_array(call, "a", nullptr), 2, "NULL");
    length = -1;
    expect(tegula_set_array(call, "a", &array), 2, "negative");
    array.type = 0;
    expect(tegula_set_array(call, "a", &array), 2, "unknown type");
}

TEST_F(Library, KeepsTheFirstCauseForEachThread) {
    EXPECT_EQ(tegula_run(tegula_new_call(tegula_parse("kernel (", "broken.teg"), nullptr)), 2);
    std::thread([] {
        EXPECT_STREQ(tegula_error(), "");
        EXPECT_EQ(tegula_load("/no/such/file.teg"), nullptr);
        EXPECT_THAT(tegula_error(), HasSubstr("cannot read"));
    }).join();
    EXPECT_THAT(tegula_error(), testing::StartsWith("broken.teg:1:8: error: "));
}

}  // namespace
