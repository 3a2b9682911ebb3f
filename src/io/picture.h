#pragma once

// What all picture formats share: rows of samples, to a parameter and from a result.

#include <cmath>

#include "io/convert.h"
#include "io/format.h"

namespace tegula::io {

/// Channels are grey, grey and alpha, RGB, or RGB and alpha. More than four have no meaning, and never adapt.
struct Raster {
    Type type = Type::U8;
    std::int64_t height = 0;
    std::int64_t width = 0;
    int channels = 1;
    std::optional<std::int64_t> pages;  ///< Of a stack, whose rows are numbered through.

    bool operator==(const Raster&) const = default;
    /// It has an axis of channels only if there are several.
    Shape shape() const;
    std::int64_t row_bytes() const { return width * channels * byte_size(type); }
};

/// Takes the rows of a picture and adapts them to a parameter's type and channels, with a note of any change.
class PictureReader {
public:
    PictureReader(const Raster& raster, const Input& input, const Request& request);

    /// It has no data, and takes no rows, if only its shape was requested. Nor has it any if the request takes pieces:
    /// then rows must come in order.
    const Array& array() const { return array_; }
    void set_row(std::int64_t y, const std::byte* samples, Rescale rescale = {});

private:
    void adapt_pixel(const double* stored, double* adapted) const;
    void convert_row(std::int64_t y, const std::byte* samples, Rescale rescale, std::byte* to);

    Raster raster_;
    const Input& input_;
    const Request& request_;
    int channels_ = 1;
    double white_ = 255;
    Array array_;
    Array piece_;  ///< The entries that the next rows go to: all of them, unless the request takes pieces.
    std::int64_t piece_entries_ = 0;
    std::int64_t first_row_ = 0;
    std::vector<double> stored_;
    std::vector<double> adapted_;
};

/// Gives a result as the rows of a picture.
class PictureWriter {
public:
    /// Samples have the type `stored`, unless a colormap paints them.
    PictureWriter(const Array& array, const WriteOptions& options, Type stored);

    const Raster& raster() const { return raster_; }
    /// Valid until the next call. Rows are taken in order.
    const std::byte* row(std::int64_t y);
    /// Tells what was lost, once every row has been taken.
    void report(const Output& output) const;

private:
    Elements values_of(std::int64_t y);
    void take(const Array& piece);
    void paint(Elements row);

    const Array& array_;
    const WriteOptions& options_;
    Raster raster_;
    Array piece_;
    std::int64_t first_element_ = 0;  ///< Of the piece.
    bool painted_ = false;
    double lowest_ = NAN;
    double highest_ = NAN;
    std::int64_t lost_ = 0;  ///< Values that were clipped or, under a colormap, not numbers.
    std::vector<std::byte> row_;
};

/// Whether the first axis of a result can only be one of pages.
bool is_stack(const Shape& shape);

std::string picture_obstacle(const Format& format, const Array& outline);
/// For a format with no alpha channel.
std::string opaque_picture_obstacle(const Format& format, const Array& outline);

}  // namespace tegula::io
