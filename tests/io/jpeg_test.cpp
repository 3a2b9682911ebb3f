#include "io/formats.h"

namespace tegula::test {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;

class Jpeg : public Formats {
    void SetUp() override { need("jpg"); }
};

const io::Request jpeg_grey = parameter(Type::U8, {-1, -1});

TEST_F(Jpeg, ComesBackWithinAFewLevels) {
    const Array picture = Array::zeros(Type::U8, {19, 21, 3});
    for (std::int64_t i = 0; i < picture.size(); ++i) picture.as<std::uint8_t>()[i] = i / 63 + i / 3 % 21 + i % 3 * 90;
    const Array back = io::read_file(write("a.JPEG", picture), parameter(Type::U8, {-1, -1, -1}));
    ASSERT_EQ(back.shape, picture.shape);
    for (std::int64_t i = 0; i < back.size(); ++i) EXPECT_NEAR(back.at(i).as_int(), picture.at(i).as_int(), 4) << i;
}

TEST_F(Jpeg, HoldsEightBitsOfGreyOrColour) {
    EXPECT_EQ(read("plain", contents_of(write("a.jpg", array_of("[[300,900]]", Type::U16, 2))), jpeg_grey),
              "u8[1, 2] 255 255");
    EXPECT_THAT(said, ElementsAre(HasSubstr("2 of 2 values were clipped to 0..255")));
    EXPECT_THAT(error_of([&] { write("a.jpg", {Type::U8, {2, 2, 4}}); }), HasSubstr("jpg holds no alpha channel"));
    EXPECT_THAT(error_of([&] { write("a.jpg", {Type::U8, {2, 70000}}); }), HasSubstr("at most 65500 pixels a side"));
}

TEST_F(Jpeg, RefusesDamage) {
    std::string file = contents_of(write("a.jpg", ramp(Type::U8, {16, 16})));
    expect_truncations_refused("a.jpg", file, jpeg_grey, 3);
    EXPECT_THAT(read("a.jpg", file.substr(0, file.size() - 40) + "\xff\xd9", jpeg_grey), HasSubstr("premature end"));
    file.replace(file.find("\xff\xc0") + 5, 4, "\xea\x60\xea\x60");
    EXPECT_THAT(read("a.jpg", file, jpeg_grey), HasSubstr("too short for 60000 by 60000 pixels"));
    EXPECT_THAT(read("a.jpg", "GIF89a and so on", jpeg_grey), HasSubstr("not a JPEG file"));
}

}  // namespace
}  // namespace tegula::test
