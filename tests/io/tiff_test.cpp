#include <fcntl.h>
#include <unistd.h>

#include <map>

#include "io/formats.h"
#include "io/result_files.h"

namespace tegula::test {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;
using testing::IsEmpty;

class Tiff : public Formats {
    void SetUp() override { need("tif"); }
};

enum Tag : std::uint16_t {
    Subfile = 254,
    Width = 256,
    Height,
    Bits,
    Compression,
    Colours = 262,
    StripOffsets = 273,
    Samples = 277,
    StripRows,
    StripBytes,
    Planar = 284,
    Palette = 320,
    TileWidth = 322,
    TileHeight,
    TileOffsets,
    TileBytes,
    SampleFormat = 339,
};

struct Page {
    std::map<Tag, std::vector<std::uint32_t>> tags;
    std::vector<std::string> pieces;
};

/// Every value is stored as a long. A page is black at 0 unless it says otherwise.
std::string tiff_of(std::vector<Page> pages, bool big_endian = false) {
    const auto word = [&](std::uint64_t value, int bytes = 4) { return packed(value, bytes, big_endian); };
    std::string file = (big_endian ? "MM" : "II") + word(42, 2) + word(0);
    std::size_t link = 4;
    for (Page& page : pages) {
        const bool tiled = page.tags.contains(TileWidth);
        page.tags.insert({Colours, {1}});
        for (const std::string& piece : page.pieces) {
            page.tags[tiled ? TileOffsets : StripOffsets].push_back(file.size());
            page.tags[tiled ? TileBytes : StripBytes].push_back(piece.size());
            file += piece;
        }
        std::string entries = word(page.tags.size(), 2);
        for (const auto& [tag, values] : page.tags) {
            entries +=
                word(tag, 2) + word(4, 2) + word(values.size()) + word(values.size() == 1 ? values[0] : file.size());
            for (const std::uint32_t value : values) file += word(value);
        }
        file.replace(link, 4, word(file.size()));
        link = file.size() + entries.size();
        file += entries + word(0);
    }
    return file;
}

Page row_of(std::uint32_t width, std::uint32_t bits, const std::string& samples, decltype(Page::tags) tags = {}) {
    tags.insert({{Width, {width}}, {Height, {1}}, {Bits, {bits}}});
    return {tags, {samples}};
}

const io::Request tiff_grey = parameter(Type::F64, {-1, -1});
const io::Request three_axes = parameter(Type::F64, {-1, -1, -1});

TEST_F(Tiff, ValuesArriveAsStored) {
    EXPECT_EQ(read("a.tif", tiff_of({row_of(1, 16, "\1\2")}), tiff_grey), "f64[1, 1] 513");
    EXPECT_EQ(read("plain", tiff_of({row_of(1, 16, "\1\2")}, true), tiff_grey), "f64[1, 1] 258");
    EXPECT_EQ(read("a.tiff", tiff_of({row_of(2, 12, "\xff\xf0\x01")}), tiff_grey), "f64[1, 2] 4095 1");
    EXPECT_EQ(read("a.tif", tiff_of({row_of(1, 8, "\xfe", {{SampleFormat, {2}}})}), tiff_grey), "f64[1, 1] -2");
    EXPECT_EQ(read("a.tif", tiff_of({row_of(1, 16, "\0\x3e"s, {{SampleFormat, {3}}})}), tiff_grey), "f64[1, 1] 1.5");
    EXPECT_EQ(read("a.tif", tiff_of({row_of(3, 8, "\xfe\7", {{Compression, {32773}}})}), tiff_grey), "f64[1, 3] 7 7 7");
    EXPECT_THAT(said, IsEmpty());
}

TEST_F(Tiff, ScalesInvertsAndExpands) {
    EXPECT_EQ(read("a.tif", tiff_of({row_of(4, 2, "\x1b")}), tiff_grey), "f64[1, 4] 0 85 170 255");
    EXPECT_EQ(read("a.tif", tiff_of({row_of(2, 1, "\x80", {{Colours, {0}}})}), tiff_grey), "f64[1, 2] 0 255");
    EXPECT_EQ(read("a.tif", tiff_of({row_of(1, 16, "\1\0"s, {{Colours, {0}}})}), tiff_grey), "f64[1, 1] 65534");
    const Page palette = row_of(2, 1, "\x40", {{Colours, {3}}, {Palette, {65535, 0, 0, 0, 0, 200 * 257}}});
    EXPECT_EQ(read("a.tif", tiff_of({palette}), three_axes), "f64[1, 2, 3] 255 0 0 0 0 200");
    const Page cyan = row_of(1, 8, "\xff\0\0\0"s, {{Colours, {5}}, {Samples, {4}}});
    EXPECT_EQ(read("a.tif", tiff_of({cyan}), three_axes), "f64[1, 1, 3] 0 255 255");
}

TEST_F(Tiff, JoinsPlanesAndTiles) {
    Page planes = row_of(2, 8, "", {{Colours, {2}}, {Samples, {3}}, {Planar, {2}}});
    planes.pieces = {"\1\4", "\2\5", "\3\6"};
    EXPECT_EQ(read("a.tif", tiff_of({planes}), three_axes), "f64[1, 2, 3] 1 2 3 4 5 6");

    Page tiles{{{Width, {17}}, {Height, {18}}, {Bits, {8}}, {TileWidth, {16}}, {TileHeight, {16}}}};
    for (char tile = 0; tile < 4; ++tile) tiles.pieces.emplace_back(256, tile);
    const Array picture = io::read_file(scratch.write("a.tif", tiff_of({tiles})), tiff_grey);
    ASSERT_EQ(picture.shape, (Shape{18, 17}));
    for (int i = 0; i < picture.size(); ++i) EXPECT_EQ(picture.at(i).as_double(), i / 17 / 16 * 2 + i % 17 / 16) << i;
}

TEST_F(Tiff, PagesAreTheFirstAxis) {
    const Page thumbnail = row_of(1, 8, "\7", {{Subfile, {1}}});
    const std::string stack = tiff_of({row_of(2, 8, "\1\2"), thumbnail, row_of(2, 8, "\3\4")});
    EXPECT_EQ(read("a.tif", stack, three_axes), "f64[2, 1, 2] 1 2 3 4");
    EXPECT_THAT(read("a.tif", stack, tiff_grey), HasSubstr("is a stack of pictures, which is [2, 1, 2]"));
    EXPECT_THAT(read("a.tif", tiff_of({row_of(2, 8, "\1\2"), row_of(1, 8, "\3")}), three_axes),
                HasSubstr("the first is u8[1, 2], and page 2 is u8[1, 1]"));
}

TEST_F(Tiff, EveryRealTypeComesBackExactly) {
    for (int number = static_cast<int>(Type::I8); number <= static_cast<int>(Type::F64); ++number) {
        for (const Shape& shape :
             {Shape{3, 5}, {3, 5, 2}, {3, 5, 4}, {1, 3, 5}, {2, 3, 5}, {1, 2, 3, 3}, {2, 2, 3, 1}}) {
            const Array array = ramp(static_cast<Type>(number), shape);
            EXPECT_EQ(read(write("a.tif", array), parameter(array.type, Shape(shape.size(), -1))), show(array));
        }
    }
    const Array strips = ramp(Type::F64, {2, 300, 200});
    const Array back = io::read_file(write("a.tif", strips), three_axes);
    ASSERT_EQ(back.shape, strips.shape);
    EXPECT_TRUE(std::equal(back.data.get(), back.data.get() + back.bytes(), strips.data.get()));
    EXPECT_THAT(said, IsEmpty());
}

TEST_F(Tiff, GoesDownAPipe) {
    std::array<int, 2> ends{};
    ASSERT_EQ(pipe(ends.data()), 0);
    const Array stack = ramp(Type::U16, {3, 2, 5});
    io::ResultFiles files;
    files.add("a", stack, "tif:/dev/fd/" + std::to_string(ends[1]));
    files.write({{"a", stack}}, {});
    close(ends[1]);
    EXPECT_EQ(read("tif:/dev/fd/" + std::to_string(ends[0]), parameter(Type::U16, {-1, -1, -1})), show(stack));
    close(ends[0]);
}

TEST_F(Tiff, RefusesDamage) {
    const std::string file = tiff_of({row_of(2, 8, "\1\2"), row_of(2, 8, "\3\4")});
    expect_truncations_refused("a.tif", file, three_axes);
    for (const std::uint32_t compression : {1, 5, 8}) {
        const Page huge = row_of(60000, 8, "ab", {{Height, {60000}}, {Compression, {compression}}});
        EXPECT_THAT(read("a.tif", tiff_of({huge}), tiff_grey), HasSubstr("too short for 60000 by 60000 pixels"));
    }
    const Page fax = row_of(1 << 30, 1, "ab", {{Height, {1 << 30}}, {Compression, {4}}});
    EXPECT_THAT(read("a.tif", tiff_of({fax}), tiff_grey),
                testing::ContainsRegex("not enough memory for .* from .*a.tif"));
    EXPECT_THAT(read("a.tif", tiff_of({row_of(9, 8, "ab", {{Compression, {8}}})}), tiff_grey), HasSubstr("is damaged"));
    EXPECT_THAT(read("a.tif", tiff_of({row_of(1, 24, "abc")}), tiff_grey), HasSubstr("24 bits are not supported"));
    EXPECT_THAT(read("a.tif", "GIF89a and so on", tiff_grey), HasSubstr("not a TIFF file"));
}

}  // namespace
}  // namespace tegula::test
