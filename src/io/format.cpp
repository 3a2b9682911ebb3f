#include "io/format.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "io/codecs.h"
#include "io/number.h"
#include "io/picture.h"
#include "io/quote.h"

namespace tegula::io {
namespace {

using namespace std::string_view_literals;
using Kind = Format::Kind;

#ifdef TEGULA_HAS_PNG
constexpr Format png = {"png", Kind::Picture, read_png, write_png, picture_obstacle};
#else
constexpr Format png = {.name = "png", .missing = "libpng (libpng-dev)"};
#endif

#ifdef TEGULA_HAS_JPEG
constexpr Format jpeg = {"jpg", Kind::Picture, read_jpeg, write_jpeg, jpeg_obstacle};
#else
constexpr Format jpeg = {.name = "jpg", .missing = "libjpeg-turbo (libjpeg-dev)"};
#endif

#ifdef TEGULA_HAS_TIFF
constexpr Format tiff = {"tif", Kind::Picture, read_tiff, write_tiff, tiff_obstacle};
#else
constexpr Format tiff = {.name = "tif", .missing = "libtiff (libtiff-dev)"};
#endif

#ifdef TEGULA_HAS_NIFTI
constexpr Format nifti = {"nii", Kind::Scan, read_nifti, write_nifti, nifti_obstacle};
#else
constexpr Format nifti = {.name = "nii", .missing = "nifticlib (libnifti2-dev)"};
#endif

#ifdef TEGULA_HAS_GDCM
std::string dicom_obstacle(const Format&, const Array&) { return "DICOM is only read; nii keeps a scan's geometry"; }
constexpr Format dicom = {"dcm", Kind::Scan, read_dicom, nullptr, dicom_obstacle};
#else
constexpr Format dicom = {.name = "dcm", .missing = "GDCM (libgdcm-dev)"};
#endif

#ifdef TEGULA_HAS_SNDFILE
constexpr Format wav = {"wav", Kind::Sound, read_wav, write_wav, wav_obstacle};
#else
constexpr Format wav = {.name = "wav", .missing = "libsndfile (libsndfile1-dev)"};
#endif

Format renamed(Format format, std::string_view name) {
    format.name = name;
    return format;
}

const std::vector<Format>& formats() {
    static const std::vector<Format> table = [] {
        std::vector<Format> rows = {
            png, jpeg, renamed(jpeg, "jpeg"), tiff, renamed(tiff, "tiff"), nifti, renamed(nifti, "nii.gz"), dicom};
        rows.push_back({"npy", Kind::Array, read_npy, write_npy});
        rows.push_back(wav);
        for (const char* name : {"pcm16", "cu8", "cs8", "cs16", "cf32"}) {
            rows.push_back({name, Kind::Raw, read_samples, write_samples, samples_obstacle});
        }
        for (const char* name : {"pgm", "ppm", "pnm"}) {
            rows.push_back({name, Kind::Picture, read_netpbm, write_netpbm, netpbm_obstacle});
        }
        for (const char* name : {"txt", "text", "csv", "tsv", "dat"}) {
            rows.push_back({name, Kind::Text, read_text, write_text});
        }
        for (int type = 0; type <= static_cast<int>(Type::C128); ++type) {
            rows.push_back({type_name(static_cast<Type>(type)), Kind::Raw, read_raw, write_raw, raw_obstacle});
        }
        return rows;
    }();
    return table;
}

/// Formats that must not be mistaken for a misspelling, or for part of a path.
constexpr std::array<std::string_view, 2> unsupported = {"gz", "npz"};

constexpr std::string_view supported =
    "npy, png, jpg, tif, pgm, ppm, nii, nii.gz, dcm, wav, text (txt, csv, tsv, dat), samples (pcm16, cu8, cs8, "
    "cs16, cf32) and raw elements (u8, f32 ...)";

/// Bytes that show a file with no extension not to be text.
struct Signature {
    std::string_view format;
    std::string_view bytes;
    std::size_t offset = 0;
};

constexpr std::array<Signature, 11> signatures = {{
    {"dcm", dicom_magic, dicom_magic_offset},  // First, since what is before it may start as a TIFF does.
    {"npy", npy_magic},
    {"png", png_magic},
    {"wav", "WAVE", 8},
    {"jpg", "\xff\xd8\xff"},
    {"tif", "II*\0"sv},
    {"tif", "MM\0*"sv},
    {"tif", "II+\0"sv},
    {"tif", "MM\0+"sv},
    {"nii", "n+1\0"sv, 344},
    {"nii", "n+2\0"sv, 4},
}};

const Format* format_named(const std::string& name, const std::string& path) {
    if (std::ranges::count(unsupported, name) > 0) {
        throw Error(fmt::format("{}: the format '{}' is not supported; use one of {}", quote(path), name, supported));
    }
    const auto found = std::ranges::find(formats(), name, &Format::name);
    if (found == formats().end()) return nullptr;
    if (found->missing.empty()) return &*found;
    throw Error(
        fmt::format("{}: the format '{}' needs {}, which this build lacks; install it, run CMake and build again",
                    quote(path), name, found->missing));
}

const Format& format_by_content(Input& input, const Location& location, const Request& request) {
    constexpr std::size_t enough = 512;
    request.pieces != nullptr ? input.hold_start() : input.make_seekable();
    std::string start(enough, ' ');
    input.read_some(start.data(), enough);
    input.rewind();
    for (const auto& [format, bytes, offset] : signatures) {
        if (start.compare(offset, bytes.size(), bytes) == 0) return *format_named(std::string(format), location.path);
    }
    return *location.format;
}

}  // namespace

std::size_t prefix_length(const std::string& text) {
    const std::size_t colon = text.find(':');
    if (colon == std::string::npos) return 0;
    return format_named(lower_case(text.substr(0, colon)), text.substr(colon + 1)) != nullptr ? colon + 1 : 0;
}

Location locate(const std::string& text) {
    if (const std::size_t length = prefix_length(text); length > 0) {
        return {format_named(lower_case(text.substr(0, length - 1)), text), text.substr(length)};
    }
    if (std::error_code ignored; text != "-" && std::filesystem::is_directory(text, ignored)) {
        return {format_named("dcm", text), text};
    }
    if (lower_case(text).ends_with(".nii.gz")) return {format_named("nii.gz", text), text};
    const std::string extension = std::filesystem::path(text).extension();
    if (extension.size() <= 1) return {format_named("txt", text), text, true};
    if (const Format* format = format_named(lower_case(extension.substr(1)), text)) return {format, text};
    throw Error(fmt::format("{}: no format has the extension {}; name one, as in {}; there are {}", quote(text),
                            quote(extension), quote("txt:" + text), supported));
}

Array read_file(const std::string& text, const Request& request) {
    const Location location = locate(text);
    Input input(location.path);
    if (request.pieces != nullptr) input.stop_when_readable(request.pieces->stop);
    const Format& format = location.assumed ? format_by_content(input, location, request) : *location.format;
    if (format.kind != Kind::Text) input.let_go();
    Array array = format.read(input, format, request);
    if (request.pieces == nullptr || !array.data) return array;
    // Its entries are not stored in order.
    request.pieces->open({array.type, array.shape});
    request.pieces->take(array);
    return {array.type, array.shape};
}

}  // namespace tegula::io
