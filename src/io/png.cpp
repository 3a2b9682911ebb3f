#include <fmt/core.h>
#include <png.h>

#include <array>
#include <csetjmp>
#include <exception>

#include "io/codecs.h"
#include "io/gzip.h"
#include "io/picture.h"

namespace tegula::io {
namespace {

/// libpng's state for one file. libpng reports an error by a long jump, which `call` turns into an exception.
template <class File>
class Codec {
public:
    static constexpr bool reading = std::is_same_v<File, Input>;

    explicit Codec(File& file) : file_(file) {
        const auto create = reading ? png_create_read_struct : png_create_write_struct;
        png = create(PNG_LIBPNG_VER_STRING, this, on_error, [](png_structp, png_const_charp) {});
        info = png_create_info_struct(png);
        if (info == nullptr) {
            destroy();
            throw std::bad_alloc();
        }
        png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
        if constexpr (reading) {
            png_set_read_fn(png, this, on_transfer);
        } else {
            png_set_write_fn(png, this, on_transfer, [](png_structp) {});
        }
    }
    Codec(const Codec&) = delete;
    Codec& operator=(const Codec&) = delete;
    ~Codec() { destroy(); }

    /// `steps` may hold nothing that has a destructor.
    template <class Steps>
    void call(Steps steps) {
        if (setjmp(png_jmpbuf(png)) == 0) return steps();
        if (failure_) std::rethrow_exception(failure_);
        file_.fail(fmt::format("{}{}", reading ? "the PNG is damaged: " : "", message_.data()));
    }

    png_structp png = nullptr;
    png_infop info = nullptr;

private:
    void destroy() { reading ? png_destroy_read_struct(&png, &info, nullptr) : png_destroy_write_struct(&png, &info); }

    static void on_error(png_structp png, png_const_charp message) {
        auto& kept = static_cast<Codec*>(png_get_error_ptr(png))->message_;
        std::string_view(message).copy(kept.data(), kept.size() - 1);
        png_longjmp(png, 1);
    }

    static void on_transfer(png_structp png, png_bytep data, std::size_t size) {
        auto& codec = *static_cast<Codec*>(png_get_io_ptr(png));
        const auto bytes = static_cast<std::int64_t>(size);
        try {
            if constexpr (reading) {
                if (codec.file_.read(data, bytes) < bytes) codec.file_.fail("it is truncated");
            } else {
                codec.file_.write(data, bytes);
            }
        } catch (...) {
            codec.failure_ = std::current_exception();
        }
        if (codec.failure_) png_longjmp(png, 1);
    }

    File& file_;
    std::exception_ptr failure_;
    std::array<char, 256> message_{};
};

/// Reads up to the pixels. Samples stay as stored: gamma, significant bits and transparent colours are not applied.
Raster read_header(Codec<Input>& codec, Input& input) {
    std::string magic(png_magic.size(), '\0');
    if (input.read(magic.data(), std::ssize(magic)) == 0) input.fail("it is empty");
    if (magic != png_magic) input.fail("it is not a PNG file");
    png_structp png = codec.png;
    png_infop info = codec.info;
    codec.call([&] {
        png_set_sig_bytes(png, static_cast<int>(png_magic.size()));
        png_read_info(png, info);
    });

    const std::int64_t height = png_get_image_height(png, info);
    const double least_bytes =
        static_cast<double>(png_get_rowbytes(png, info)) * static_cast<double>(height) / most_deflation;
    if (input.remaining() && static_cast<double>(input.size()) < least_bytes) input.fail("it is truncated");

    codec.call([&] {
        if (png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE) {
            png_set_palette_to_rgb(png);
            png_set_strip_alpha(png);
        } else if (png_get_bit_depth(png, info) < 8) {
            png_set_expand_gray_1_2_4_to_8(png);
        }
        png_set_swap(png);
        png_set_interlace_handling(png);
        png_read_update_info(png, info);
    });
    return {png_get_bit_depth(png, info) == 16 ? Type::U16 : Type::U8, height, png_get_image_width(png, info),
            png_get_channels(png, info)};
}

}  // namespace

Array read_png(Input& input, const Format&, const Request& request) {
    if (request.pieces == nullptr) input.make_seekable();
    Codec codec(input);
    const Raster raster = read_header(codec, input);
    PictureReader reader(raster, input, request);
    if (request.shape_only) return reader.array();

    // No row of an interlaced picture is whole before the last pass.
    const bool interlaced = png_get_interlace_type(codec.png, codec.info) != PNG_INTERLACE_NONE;
    const int passes = interlaced ? PNG_INTERLACE_ADAM7_PASSES : 1;
    const Array rows = Array::zeros(Type::U8, {interlaced ? raster.height : 1, raster.row_bytes()}, input.name());
    for (int pass = 1; pass <= passes; ++pass) {
        for (std::int64_t y = 0; y < raster.height; ++y) {
            std::byte* row = rows.data.get() + (interlaced ? y : 0) * raster.row_bytes();
            codec.call([&] { png_read_row(codec.png, reinterpret_cast<png_bytep>(row), nullptr); });
            if (pass == passes) reader.set_row(y, row);
        }
    }
    codec.call([&] { png_read_end(codec.png, nullptr); });
    return reader.array();
}

void write_png(Output& output, const Format&, const Array& array, const WriteOptions& options) {
    constexpr std::array colour_types = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA, PNG_COLOR_TYPE_RGB,
                                         PNG_COLOR_TYPE_RGB_ALPHA};
    // zlib's default would often take longer than the computation, for a slightly smaller file.
    constexpr int compression_level = 3;
    PictureWriter writer(array, options, array.type == Type::U16 ? Type::U16 : Type::U8);
    const Raster& raster = writer.raster();
    Codec codec(output);
    codec.call([&] {
        png_set_IHDR(codec.png, codec.info, raster.width, raster.height, 8 * byte_size(raster.type),
                     colour_types[raster.channels - 1], PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
                     PNG_FILTER_TYPE_DEFAULT);
        png_set_compression_level(codec.png, compression_level);
        png_write_info(codec.png, codec.info);
        png_set_swap(codec.png);
    });
    for (std::int64_t y = 0; y < raster.height; ++y) {
        const std::byte* row = writer.row(y);
        codec.call([&] { png_write_row(codec.png, reinterpret_cast<png_const_bytep>(row)); });
    }
    codec.call([&] { png_write_end(codec.png, nullptr); });
    writer.report(output);
}

}  // namespace tegula::io
