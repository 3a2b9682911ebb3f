// npy and raw files, and the conversions that they share. The files in data/ were written by NumPy.

#include <numeric>

#include "io/files.h"

namespace tegula::test {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;

using Npy = Files;
using Raw = Files;

const std::string data = TEGULA_SOURCE_DIR "/tests/io/data/";

std::string npy(const std::string& header, const std::string& elements = "") {
    return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + elements;
}

std::string npy(const std::string& type, const std::string& order, const std::string& shape,
                const std::string& elements) {
    return npy("{'descr': '" + type + "', 'fortran_order': " + order + ", 'shape': " + shape + "}", elements);
}

TEST_F(Npy, ReadsEveryVersionOrderAndByteOrder) {
    for (const char* name : {"f4", "f8_big_fortran", "f2_big", "i2_version2", "u8_version3", "c16_big"}) {
        EXPECT_EQ(read(data + name + ".npy", parameter(Type::F64, {-1, -1})), "f64[2, 3] 1 2 3 4 5 6") << name;
        EXPECT_EQ(read(data + name + ".npy", parameter(Type::U8, {-1, -1})), "u8[2, 3] 1 2 3 4 5 6") << name;
    }
    EXPECT_EQ(read(data + "bool_fortran.npy", parameter(Type::I32, {-1, -1, -1})),
              "i32[3, 2, 2] 1 0 0 1 0 0 1 0 0 1 0 0");
    EXPECT_EQ(read(data + "scalar.npy", parameter(Type::C64, {})), "c64 2.5+0j");
}

TEST_F(Npy, WritesTheBytesThatNumPyDoes) {
    EXPECT_EQ(contents_of(write("a.npy", array_of("[[1,2,3],[4,5,6]]", Type::F32, 2))), contents_of(data + "f4.npy"));
    EXPECT_THAT(contents_of(write("a.npy", array_of("[1]", Type::Bool, 1))),
                HasSubstr("{'descr': '|b1', 'fortran_order': False, 'shape': (1,), }"));
}

TEST_F(Npy, EveryTypeGoesThereAndBackAndIntoEveryOther) {
    for (int from = 0; from <= static_cast<int>(Type::C128); ++from) {
        const std::string path = write("a.NPY", array_of("[[1,0],[0,1],[1,1]]", static_cast<Type>(from), 2));
        for (int to = 0; to <= static_cast<int>(Type::C128); ++to) {
            const auto type = static_cast<Type>(to);
            EXPECT_EQ(read(path, parameter(type, {-1, -1})), show(array_of("[[1,0],[0,1],[1,1]]", type, 2))) << from;
        }
    }
}

TEST_F(Npy, ReadsSpecialHalvesAndOddBools) {
    EXPECT_EQ(
        read("a.npy", npy("<f2", "False", "(6,)", "\0\x7c\0\xfc\0\x7e\1\0\xff\x7b\0\x80"s), parameter(Type::F32, {-1})),
        "f32[6] inf -inf nan 5.9604645e-08 65504 -0");
    const std::string path = scratch.write("b.npy", npy("|b1", "False", "(2L,)", "\0\xff"s));
    EXPECT_EQ(io::read_file(path, parameter(Type::Bool, {-1})).as<std::uint8_t>()[1], 1);
}

TEST_F(Npy, ConvertsAndReordersAcrossBlocks) {
    constexpr std::int32_t rows = 301;
    constexpr std::int32_t columns = 499;
    std::vector<std::int32_t> stored(std::size_t{rows} * columns);
    std::iota(stored.begin(), stored.end(), 0);
    const std::string bytes(reinterpret_cast<const char*>(stored.data()), stored.size() * 4);
    const std::string path = scratch.write("a.npy", npy("<i4", "True", "(301, 499)", bytes));
    const Array array = io::read_file(path, parameter(Type::F64, {-1, -1}));
    for (std::int32_t i = 0; i < rows * columns; ++i)
        ASSERT_EQ(array.as<double>()[i], i % columns * rows + i / columns);
    EXPECT_THAT(read(path, parameter(Type::U16, {-1, -1})), HasSubstr("65536 at [219, 217] does not fit"));
}

TEST_F(Npy, NamesAValueThatDoesNotFit) {
    const auto into = [&](Type to, const std::string& list, Type from) {
        return read(write("a.npy", array_of(list, from, 1)), parameter(to, {-1}));
    };
    EXPECT_THAT(into(Type::U8, "[1,300]", Type::I32),
                HasSubstr("300 at [1] does not fit 'a', whose type u8 holds whole numbers from 0 to 255"));
    EXPECT_THAT(into(Type::U64, "[-1]", Type::I8), HasSubstr("-1 at [0] does not fit"));
    EXPECT_THAT(into(Type::I64, "[9223372036854775808]", Type::U64), HasSubstr("9223372036854775808 at [0]"));
    EXPECT_THAT(into(Type::I64, "[9223372036854775808]", Type::F64), HasSubstr("at [0] does not fit"));
    EXPECT_THAT(into(Type::I32, "[1,2.5]", Type::F32), HasSubstr("2.5 at [1]"));
    EXPECT_THAT(into(Type::I32, "[nan]", Type::F32), HasSubstr("nan at [0]"));
    EXPECT_THAT(into(Type::Bool, "[0,1,2]", Type::U8),
                HasSubstr("2 at [2] does not fit 'a', whose type bool holds only"));
    EXPECT_THAT(into(Type::F64, "[1,1+2j]", Type::C64), HasSubstr("1+2j at [1] does not fit"));
    EXPECT_EQ(into(Type::I64, "[-9223372036854775808]", Type::F64), "i64[1] -9223372036854775808");
    EXPECT_EQ(into(Type::F32, "[0.1,1e300,nan]", Type::F64), "f32[3] 0.1 inf nan");
}

TEST_F(Npy, RefusesEveryTruncation) {
    const std::string whole = contents_of(data + "f4.npy");
    EXPECT_THAT(read("a.npy", "", parameter(Type::F32, {-1, -1})), HasSubstr("it is empty"));
    for (std::size_t length = 1; length < whole.size(); ++length) {
        EXPECT_THAT(read("a.npy", whole.substr(0, length), parameter(Type::F32, {-1, -1})),
                    HasSubstr("it is truncated"));
    }
}

TEST_F(Npy, RefusesAHugeClaimBeforeTakingMemory) {
    for (const char* shape : {"(1000000, 1000000)", "(4611686018427387904, 4)"}) {
        EXPECT_THAT(read("a.npy", npy("<f4", "False", shape, "1234"), parameter(Type::F32, {-1, -1})),
                    HasSubstr("it is truncated: 4 bytes of data"));
    }
}

TEST_F(Npy, RefusesBadHeaders) {
    const auto problem = [&](const std::string& bytes) { return read("a.npy", bytes, parameter(Type::F32, {-1})); };
    EXPECT_THAT(problem("1 2 3 4 5 6"), HasSubstr("not an npy file"));
    EXPECT_THAT(problem("\x93NUMPY\4\0\0\0"s), HasSubstr("npy version 4"));
    EXPECT_THAT(problem("\x93NUMPY\2\0\xff\xff\xff\xff"s), HasSubstr("claims 4294967295 bytes"));
    EXPECT_THAT(problem(npy("|O", "False", "(1,)", "")), HasSubstr("dtype '|O'"));
    EXPECT_THAT(problem(npy("<f4", "False", "(-1,)", "")), HasSubstr("damaged near '-1,)}'"));
    EXPECT_THAT(problem(npy("{'descr': [('x', '<f4')]}")), HasSubstr("records"));
    EXPECT_THAT(problem(npy("{'descr': '<f4'}")), HasSubstr("lacks one of"));
}

TEST_F(Npy, KeepsItsShapeUnlessSizesAreGiven) {
    const std::string flat = write("a.npy", array_of("[1,2,3,4]", Type::F32, 1));
    EXPECT_THAT(read(flat, parameter(Type::F32, {-1, -1})), HasSubstr("a flat list needs its sizes: H=... I=..."));
    EXPECT_EQ(read(flat, parameter(Type::F32, {2, 2})), "f32[2, 2] 1 2 3 4");
    EXPECT_THAT(read(data + "f4.npy", parameter(Type::F32, {-1})), HasSubstr("holds an array of [2, 3]"));
    EXPECT_EQ(read("b.npy", npy("<f4", "True", "(0, 5)", ""), parameter(Type::F32, {-1, -1})), "f32[0, 5]");
}

TEST_F(Npy, GivesAShapeWithoutReadingTheElements) {
    io::Request request = parameter(Type::Bool, {-1, -1});
    request.shape_only = true;
    EXPECT_EQ(read(data + "f4.npy", request), "bool[2, 3]");
}

TEST_F(Raw, ReadsLittleEndianElementsIntoTheGivenSizes) {
    const std::string path = scratch.write("a.bin", "\1\0\0\1\xff\xff\4\0"s);
    EXPECT_EQ(read("i16:" + path, parameter(Type::F32, {-1})), "f32[4] 1 256 -1 4");
    EXPECT_EQ(read("U16:" + path, parameter(Type::I32, {-1, 2})), "i32[2, 2] 1 256 65535 4");
    EXPECT_THAT(read("u8:" + path, parameter(Type::U8, {3, 3})), HasSubstr("with H = 3, I = 3, but"));
    EXPECT_THAT(read("a.f32", "12345", parameter(Type::F32, {-1})), HasSubstr("5 bytes are no whole number"));
}

TEST_F(Raw, RoundsAndCountsWhatItClips) {
    EXPECT_EQ(contents_of(write("a.i8", array_of("[0.5,1.5,-200,127.4,127.5,nan]", Type::F32, 1))),
              "\0\2\x80\x7f\x7f\0"s);
    EXPECT_THAT(said, ElementsAre(HasSubstr("warning: 3 of 6 values were clipped to -128..127")));
    EXPECT_THAT(error_of([&] { write("a.f32", array_of("[1j]", Type::C64, 1)); }), HasSubstr("no imaginary part"));
}

TEST_F(Files, TheFormatComesFromThePrefixTheExtensionOrTheContent) {
    const std::string bytes = contents_of(data + "f4.npy");
    const io::Request request = parameter(Type::I8, {-1, -1});
    EXPECT_EQ(read("npy:" + scratch.write("a.txt", bytes), request), "i8[2, 3] 1 2 3 4 5 6");
    EXPECT_EQ(read("12:30.Npy", bytes, request), "i8[2, 3] 1 2 3 4 5 6");
    EXPECT_EQ(read("plain", bytes, request), "i8[2, 3] 1 2 3 4 5 6");
    EXPECT_THAT(read("a.txt", bytes, request), HasSubstr("it is not text"));
    EXPECT_THAT(read("a.out", "1", request), HasSubstr("no format has the extension '.out'"));
    EXPECT_THAT(read("a.NPZ", request), HasSubstr("the format 'npz' is not supported"));
    EXPECT_THAT(read("gz:-", request), HasSubstr("the format 'gz' is not supported"));
    EXPECT_THAT(read(scratch.path("a\nb.npy"), request), HasSubstr("a\\x0ab.npy': No such file"));
    EXPECT_THAT(read("npy:" + scratch.path(), request), HasSubstr("Is a directory"));
}

}  // namespace
}  // namespace tegula::test
