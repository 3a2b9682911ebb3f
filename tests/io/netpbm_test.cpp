#include "io/formats.h"

namespace tegula::test {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;

using Netpbm = Formats;

const io::Request netpbm_grey = parameter(Type::I32, {-1, -1});
const io::Request netpbm_as_stored = parameter(Type::I32, {-1, -1, -1});

TEST_F(Netpbm, ReadsBinaryAndPlainFiles) {
    EXPECT_EQ(read("a.pgm", "P5\n# made by\n2 1 # size\n255\n\n#", netpbm_grey), "i32[1, 2] 10 35");
    EXPECT_EQ(read("a.pgm", "P5 1 1 4095\n\1\2", netpbm_grey), "i32[1, 1] 258");
    EXPECT_EQ(read("a.pgm", "P2\r\n3 1\r\n3\r\n0 1 # more\r\n3", netpbm_grey), "i32[1, 3] 0 85 255");
    EXPECT_EQ(read("a.ppm", "P6 1 1 255\n\1\0\3"s, netpbm_as_stored), "i32[1, 1, 3] 1 0 3");
    EXPECT_EQ(read("a.ppm", "P3 1 1 255 1 2 3\n", netpbm_as_stored), "i32[1, 1, 3] 1 2 3");
    EXPECT_EQ(read("a.pnm", "P4 2 2\n\x80\x40", netpbm_grey), "i32[2, 2] 0 255 255 0");
    EXPECT_EQ(read("a.pnm", "P1 2 2\n10\n01", netpbm_grey), "i32[2, 2] 0 255 255 0");
}

TEST_F(Netpbm, WritesItsOwnTypesUnchanged) {
    EXPECT_EQ(contents_of(write("a.pgm", array_of("[[258]]", Type::U16, 2))), "P5\n1 1\n65535\n\1\2");
    EXPECT_EQ(contents_of(write("a.ppm", array_of("[[1,2]]", Type::U8, 2))), "P6\n2 1\n255\n\1\1\1\2\2\2");
    for (const Type type : {Type::U8, Type::U16}) {
        const Array colour = ramp(type, {3, 5, 3});
        EXPECT_EQ(read(write("a.ppm", colour), parameter(type, {-1, -1, -1})), show(colour));
    }
    EXPECT_THAT(error_of([&] { write("a.pgm", ramp(Type::U8, {2, 2, 3})); }), HasSubstr("PGM holds one channel"));
    EXPECT_THAT(error_of([&] { write("a.pgm", ramp(Type::U8, {2, 2}), "magma"); }), HasSubstr("holds no colour"));
    EXPECT_THAT(error_of([&] { write("a.ppm", ramp(Type::U8, {2, 2, 4})); }), HasSubstr("holds no alpha"));
}

TEST_F(Netpbm, RefusesDamage) {
    expect_truncations_refused("a.ppm", "P6 2 1 65535\nabcdefghijkl", netpbm_as_stored);
    expect_truncations_refused("a.pgm", "P2 2 2 9\n1 2 3 4", netpbm_grey);
    EXPECT_THAT(read("a.ppm", "P6 2147483647 2147483647 65535\nab", netpbm_grey),
                HasSubstr("too short for 2147483647 by"));
    EXPECT_THAT(read("a.pgm", "P5 99999999999999999999 1 255\na", netpbm_grey), HasSubstr("a number is over 2^31"));
    EXPECT_THAT(read("a.pgm", "P5 -1 1 255\na", netpbm_grey), HasSubstr("text in place of a number"));
    EXPECT_THAT(read("a.pgm", "P5 1 1 0\na", netpbm_grey), HasSubstr("its maximum is not from 1"));
    EXPECT_THAT(read("a.pgm", "P2 1 1 5 6", netpbm_grey), HasSubstr("row 0 holds 6, over its maximum of 5"));
}

}  // namespace
}  // namespace tegula::test
