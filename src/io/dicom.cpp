// A DICOM file, or the files of a series in the order of their positions.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "io/codecs.h"
#include "io/dicom_process.h"
#include "io/number.h"
#include "io/picture.h"
#include "io/quote.h"

namespace tegula::io {
namespace {

using dicom::Decoder;
using dicom::Description;
using dicom::Frame;
using dicom::Vector;

/// Positions are decimal text, often of two or three places.
constexpr double same_place_mm = 1e-3;
constexpr double same_direction = 1e-3;
constexpr double even_fraction = 0.05;

struct Part : dicom::Image {
    std::string path;  ///< Empty for the input itself.
};

double dot(const Vector& a, const Vector& b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }
double distance(const Vector& a, const Vector& b) { return std::hypot(a[0] - b[0], a[1] - b[1], a[2] - b[2]); }
Vector normal_of(const Description& image) { return dicom::cross(image.along_row, image.along_column); }

Raster raster_of(const Description& image, const Input& input) {
    const std::optional<Type> type = type_named(fmt::format("{}{}", image.kind, image.bits));
    if (!type) input.fail(fmt::format("DICOM samples of {} bits are not supported", image.bits));
    return {*type, image.rows, image.columns, image.channels};
}

/// A file that says so is DICOM, and so is one that starts with a tag of the groups that old ones start with.
bool claims_to_be_dicom(Input& file, const std::filesystem::path& path) {
    std::string start(dicom_magic_offset + dicom_magic.size(), ' ');
    file.read(start.data(), std::ssize(start));
    return start.ends_with(dicom_magic) || lower_case(path.extension().string()) == ".dcm" ||
           ((start[0] == 2 || start[0] == 8) && start[1] == 0);
}

std::vector<Part> survey_folder(const Input& folder, Decoder& decoder, const Notices& notices) {
    std::vector<std::filesystem::path> paths;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folder.folder(), error), end; !error && entry != end;
         entry.increment(error)) {
        std::error_code dangling;
        const bool is_file = entry->is_regular_file(dangling) || dangling;
        if (is_file && !entry->path().filename().string().starts_with('.')) paths.push_back(entry->path());
    }
    if (error) folder.fail(error.message());
    std::sort(paths.begin(), paths.end());

    std::vector<Part> parts;
    for (const std::filesystem::path& path : paths) {
        Input file(path);
        const auto image = claims_to_be_dicom(file, path) ? decoder.open(file) : std::nullopt;
        if (image) parts.push_back({*image, path});
    }
    if (parts.empty()) folder.fail("it is a folder, and holds no DICOM images");
    if (const std::size_t others = paths.size() - parts.size(); others > 0) {
        notices.note(fmt::format("{} of the {} files in {} are not DICOM images, and are left out", others,
                                 paths.size(), folder.name()));
    }
    return parts;
}

void order_series(std::vector<Part>& parts, const Input& folder, const Notices& notices) {
    const auto refuse = [&](const Part& a, const Part& b, std::string_view how) {
        folder.fail(fmt::format("it does not hold one volume: {} and {} {}", quote(a.path), quote(b.path), how));
    };
    const Description first = parts[0].description;
    for (const Part& part : parts) {
        const Description& image = part.description;
        if (image.series != first.series) refuse(parts[0], part, "are of different series");
        if (image.rows != first.rows || image.columns != first.columns || image.channels != first.channels ||
            image.bits != first.bits || image.kind != first.kind) {
            refuse(parts[0], part, "differ in size or type");
        }
        if (distance(image.along_row, first.along_row) + distance(image.along_column, first.along_column) >
            same_direction) {
            refuse(parts[0], part, "are not parallel");
        }
    }
    const bool placed =
        first.oriented && std::ranges::all_of(parts, [](const Part& part) { return part.frames[0].placed; });
    if (!placed && parts.size() > 1) {
        notices.warn(fmt::format("the slices of {} have no positions, and go by instance number", folder.name()));
    }
    const auto height = [&](const Part& part) {
        return placed ? dot(part.frames[0].position, normal_of(first)) : part.description.instance;
    };
    std::stable_sort(parts.begin(), parts.end(), [&](const Part& a, const Part& b) { return height(a) < height(b); });
    for (std::size_t i = 1; i < parts.size(); ++i) {
        if (height(parts[i]) - height(parts[i - 1]) >= same_place_mm) continue;
        refuse(parts[i - 1], parts[i], placed ? "are at the same position" : "have the same number");
    }
}

Geometry geometry_of(const std::vector<Part>& parts, const Input& input, const Notices& notices) {
    const Description& image = parts[0].description;
    std::vector<Frame> frames;
    for (const Part& part : parts) frames.insert(frames.end(), part.frames.begin(), part.frames.end());
    Geometry geometry{{std::ssize(frames), image.rows, image.columns}};
    std::ranges::copy(image.spacing, geometry.spacing.begin());
    if (!image.oriented || !frames[0].placed) return geometry;

    const Vector& origin = frames[0].position;
    const Vector normal = normal_of(image);
    const bool spread =
        std::ranges::all_of(frames, &Frame::placed) && distance(frames.back().position, origin) > same_place_mm;
    Vector step{};
    for (int axis = 0; axis < 3; ++axis) {
        step[axis] = spread ? (frames.back().position[axis] - origin[axis]) / static_cast<double>(frames.size() - 1)
                            : normal[axis] * image.spacing[2];
        // DICOM counts to the left and the back, and NIfTI to the right and the front.
        const double sign = axis < 2 ? -1 : 1;
        geometry.affine.matrix[axis] = {sign * image.along_row[axis] * image.spacing[0],
                                        sign * image.along_column[axis] * image.spacing[1], sign * step[axis],
                                        sign * origin[axis]};
    }
    const double gap = geometry.spacing[2] = distance(step, {});
    geometry.affine.space = 1;
    // A tilted gantry shears the volume.
    if (distance(dicom::cross(step, normal), {}) < same_direction * gap) geometry.rigid = geometry.affine;

    for (std::size_t i = 1; spread && i < frames.size(); ++i) {
        const double found = distance(frames[i].position, frames[i - 1].position);
        if (std::abs(found - gap) <= even_fraction * gap) continue;
        notices.warn(
            fmt::format("the slices of {} are unevenly spaced, as if some were missing: {} and {} are {:.4g} mm "
                        "apart, and the mean is {:.4g} mm",
                        input.name(), i - 1, i, found, gap));
        break;
    }
    return geometry;
}

/// Whether a parameter takes a lone slice as a volume, and not as a picture with an axis of channels.
bool wants_volume(const Request& request, int channels) {
    constexpr int most_channels = 4;
    return request.axes.size() == 4 ||
           (request.axes.size() == 3 && channels == 1 && request.axes[2].extent.value_or(INT64_MAX) > most_channels);
}

}  // namespace

Array read_dicom(Input& input, const Format&, const Request& request) {
    Decoder decoder(input);
    std::vector<Part> parts;
    if (!input.folder().empty()) {
        parts = survey_folder(input, decoder, request.notices);
        order_series(parts, input, request.notices);
    } else if (const auto image = decoder.open(input)) {
        parts.push_back({*image});
    } else {
        input.fail("it is DICOM, but holds no image");
    }
    const Geometry geometry = geometry_of(parts, input, request.notices);
    Raster raster = raster_of(parts[0].description, input);
    if (geometry.extents[0] > 1 || wants_volume(request, raster.channels)) raster.pages = geometry.extents[0];
    request.place(geometry);
    PictureReader reader(raster, input, request);
    if (request.shape_only) return reader.array();

    const Array plane = Array::zeros(Type::U8, {raster.height, raster.row_bytes()}, input.name());
    std::int64_t row = 0;
    const auto take = [&](const Input& file, const Part& part) {
        decoder.decode(file);
        for (const Frame& frame : part.frames) {
            decoder.receive(file, plane.data.get(), plane.bytes());
            for (std::int64_t y = 0; y < raster.height; ++y) {
                reader.set_row(row++, plane.data.get() + y * raster.row_bytes(), {frame.slope, frame.intercept});
            }
        }
    };
    for (const Part& part : parts) {
        if (part.path.empty()) {
            take(input, part);
            continue;
        }
        Input file(part.path);
        const auto again = decoder.open(file);
        if (!again || again->frames.size() != part.frames.size() ||
            raster_of(again->description, file) != raster_of(part.description, file)) {
            file.fail("it changed while it was read");
        }
        take(file, part);
    }
    return reader.array();
}

}  // namespace tegula::io
