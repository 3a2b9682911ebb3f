#pragma once

// The table of file formats. A new one is a reader, a writer and a row in format.cpp.

#include <string>
#include <string_view>

#include "io/input.h"
#include "io/output.h"
#include "io/request.h"

namespace tegula::io {

struct Colormap;

struct WriteOptions {
    const Colormap* colormap = nullptr;
    Notices notices;
    /// That of the first argument that has one, for a result of the same extents.
    std::optional<Geometry> geometry;
    /// For any other: the millimetres along a result's last axes, or one number for all. It may be empty.
    std::vector<double> spacing;
    std::int64_t rate = 0;  ///< Of a sound, in samples a second.
    /// If set, the array has no data and this gives its entries in order, and then nothing. See pieces.h.
    std::function<std::optional<Array>()> next_piece;
    std::pair<double, double> range;  ///< Of those pieces, for a colormap.
};

struct Format {
    enum class Kind : std::uint8_t { Array, Text, Picture, Scan, Sound, Raw };

    /// In lower case. It is both the extension and the prefix in FORMAT:PATH.
    std::string_view name;
    Kind kind = Kind::Array;
    /// Gives an array of the request's type and rank.
    Array (*read)(Input& input, const Format& format, const Request& request) = nullptr;
    void (*write)(Output& output, const Format& format, const Array& array, const WriteOptions& options) = nullptr;
    /// Why it cannot hold an array of this type and shape; empty if it can. Null for a format that holds any.
    std::string (*obstacle)(const Format& format, const Array& outline) = nullptr;
    /// The library that it needs, if this build lacks it.
    std::string_view missing;
};

struct Location {
    const Format* format = nullptr;
    std::string path;
    /// Neither a prefix nor an extension named the format, so it is text unless the file shows otherwise.
    bool assumed = false;
};

/// Reads "PATH" or "FORMAT:PATH". A folder is a DICOM series. A format that is unknown, not supported or left out of
/// this build is an Error.
Location locate(const std::string& text);

/// Of the "FORMAT:" that `text` starts with; 0 if there is none.
std::size_t prefix_length(const std::string& text);

/// The file at "PATH" or "FORMAT:PATH", in the parameter's type and rank. It has no data if the request takes pieces.
Array read_file(const std::string& text, const Request& request);

}  // namespace tegula::io
