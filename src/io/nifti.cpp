// NIfTI-1 and NIfTI-2 in one file. nifticlib interprets the header; its own reader takes only paths, turns NaN into 0
// and fills a short file with zeros, so the voxels do not go through it.

#include <fmt/core.h>
#include <nifti2_io.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "io/binary.h"
#include "io/codecs.h"
#include "io/gzip.h"
#include "io/library.h"

#define NIFTICLIB(function) TEGULA_FIND(library(), function)

namespace tegula::io {
namespace {

const Library& library() {
    static const Library loaded(TEGULA_LIBRARY, "NIfTI");
    return loaded;
}

constexpr int most_axes = 7;
/// After the header, these say whether it has extensions.
constexpr int flag_bytes = 4;

/// In the order of Type.
constexpr std::array<int, 13> type_codes = {DT_UINT8,   DT_INT8,      DT_INT16,     DT_INT32,  DT_INT64,
                                            DT_UINT8,   DT_UINT16,    DT_UINT32,    DT_UINT64, DT_FLOAT32,
                                            DT_FLOAT64, DT_COMPLEX64, DT_COMPLEX128};

template <class Header>
constexpr int version = std::is_same_v<Header, nifti_1_header> ? 1 : 2;

template <class Header>
auto sform_rows(Header& header) {
    return std::array{header.srow_x, header.srow_y, header.srow_z};
}

template <class Header>
Geometry geometry_of(const Header& header, const Shape& extents) {
    Geometry geometry{.extents = extents, .units = header.xyzt_units, .start_time = header.toffset};
    for (int axis = 0; axis < most_axes; ++axis) {
        const double step = std::abs(header.pixdim[axis + 1]);
        if (std::isnormal(step)) geometry.spacing[axis] = step;
    }
    const nifti_dmat44 rigid = NIFTICLIB(nifti_quatern_to_dmat44)(
        header.quatern_b, header.quatern_c, header.quatern_d, header.qoffset_x, header.qoffset_y, header.qoffset_z,
        geometry.spacing[0], geometry.spacing[1], geometry.spacing[2], header.pixdim[0] < 0 ? -1 : 1);
    geometry.rigid.space = header.qform_code;
    geometry.affine.space = header.sform_code;
    for (int row = 0; row < 3; ++row) {
        std::copy_n(rigid.m[row], 4, geometry.rigid.matrix[row].begin());
        std::copy_n(sform_rows(header)[row], 4, geometry.affine.matrix[row].begin());
    }
    return geometry;
}

template <class Header>
void set_geometry(Header& header, const Geometry& geometry) {
    std::ranges::copy(geometry.spacing, header.pixdim + 1);
    header.pixdim[0] = 1;
    header.xyzt_units = geometry.units;
    header.toffset = geometry.start_time;
    header.qform_code = geometry.rigid.space;
    header.sform_code = geometry.affine.space;
    nifti_dmat44 rigid{};
    for (int row = 0; row < 3; ++row) {
        std::ranges::copy(geometry.rigid.matrix[row], rigid.m[row]);
        std::ranges::copy(geometry.affine.matrix[row], sform_rows(header)[row]);
    }
    if (geometry.rigid.space <= 0) return;
    std::array<double, 7> q{};
    const auto decompose = NIFTICLIB(nifti_dmat44_to_quatern);
    decompose(rigid, q.data(), &q[1], &q[2], &q[3], &q[4], &q[5], nullptr, nullptr, nullptr, &q[6]);
    header.quatern_b = q[0];
    header.quatern_c = q[1];
    header.quatern_d = q[2];
    header.qoffset_x = q[3];
    header.qoffset_y = q[4];
    header.qoffset_z = q[5];
    header.pixdim[0] = q[6];
}

template <class Header>
Encoding encoding_of(const Header& header, const Input& input, const Request& request) {
    if (header.dim[0] < 1 || header.dim[0] > most_axes) input.fail("it is damaged: it does not have 1 to 7 axes");
    Encoding encoding;
    Shape& shape = encoding.shape;
    shape.assign(std::make_reverse_iterator(header.dim + header.dim[0] + 1),
                 std::make_reverse_iterator(header.dim + 1));
    if (std::ranges::min(shape) < 1) input.fail("it is damaged: an axis has no extent");

    if (header.datatype == DT_RGB24 || header.datatype == DT_RGBA32) {
        encoding.type = Type::U8;
        shape.push_back(header.datatype == DT_RGB24 ? 3 : 4);
    } else {
        const auto* code = std::find(type_codes.begin() + 1, type_codes.end(), header.datatype);
        if (code == type_codes.end()) input.fail(fmt::format("NIfTI's type {} is not supported", header.datatype));
        encoding.type = static_cast<Type>(code - type_codes.begin());
        if (std::isfinite(header.scl_slope) && header.scl_slope != 0) {
            encoding.rescale = {header.scl_slope, std::isfinite(header.scl_inter) ? header.scl_inter : 0};
        }
    }
    // Programs differ in whether they count a single slice, or a single volume, as an axis.
    while (shape.size() > request.axes.size() && shape[0] == 1) shape.erase(shape.begin());
    if (shape.size() == 2 && request.axes.size() == 3) shape.insert(shape.begin(), 1);
    return encoding;
}

/// The input stands after the header's first field. It has at most `most_bytes`.
template <class Header>
Array read_version(Input& input, bool swapped, double most_bytes, const Request& request) {
    Header header{};
    constexpr std::int64_t rest = sizeof header - sizeof header.sizeof_hdr;
    if (input.read(reinterpret_cast<char*>(&header) + sizeof header.sizeof_hdr, rest) < rest) {
        input.fail("it is truncated");
    }
    if (NIFTI_VERSION(header) != version<Header> || !NIFTI_ONEFILE(header)) {
        input.fail("it is a header whose voxels are in another file, which is not supported");
    }
    if (swapped) NIFTICLIB(swap_nifti_header)(&header, version<Header>);
    Encoding encoding = encoding_of(header, input, request);
    encoding.big_endian = swapped;

    const double start = std::max<double>(header.vox_offset, sizeof header + flag_bytes);
    double bytes = byte_size(encoding.type);
    for (const std::int64_t extent : encoding.shape) bytes *= static_cast<double>(extent);
    if (!(start + bytes <= most_bytes)) {
        input.fail("it is truncated: it is too short for " + format_type(encoding.type, encoding.shape));
    }
    std::array<char, 4096> skipped{};
    while (const std::int64_t left = static_cast<std::int64_t>(start) - input.position()) {
        if (input.read(skipped.data(), std::min(left, std::ssize(skipped))) == 0) input.fail("it is truncated");
    }
    Shape extents = encoding.shape;
    if (header.datatype == DT_RGB24 || header.datatype == DT_RGBA32) extents.pop_back();
    request.place(geometry_of(header, extents));
    return read_elements(input, encoding, Layout::Shaped, request);
}

Array read_unpacked(Input& input, double most_bytes, const Request& request) {
    std::uint32_t size = 0;
    if (input.read(&size, sizeof size) == 0) input.fail("it is empty");
    for (const bool swapped : {false, true}) {
        const std::uint32_t meant = swapped ? __builtin_bswap32(size) : size;
        if (meant == sizeof(nifti_1_header)) return read_version<nifti_1_header>(input, swapped, most_bytes, request);
        if (meant == sizeof(nifti_2_header)) return read_version<nifti_2_header>(input, swapped, most_bytes, request);
    }
    input.fail("it is not a NIfTI file");
}

template <class Header>
std::string header_for(const Array& array, const Geometry& geometry, std::string_view magic) {
    Header header{};
    header.sizeof_hdr = sizeof header;
    magic.copy(header.magic, sizeof header.magic);
    std::ranges::fill(header.dim, 1);
    header.dim[0] = std::ssize(array.shape);
    std::copy(array.shape.rbegin(), array.shape.rend(), header.dim + 1);
    header.datatype = type_codes[static_cast<int>(array.type)];
    header.bitpix = 8 * byte_size(array.type);
    header.vox_offset = sizeof header + flag_bytes;
    header.scl_slope = 1;
    set_geometry(header, geometry);
    return std::string(reinterpret_cast<const char*>(&header), sizeof header) + std::string(flag_bytes, '\0');
}

Geometry geometry_for(const Output& output, const Shape& shape, const WriteOptions& options) {
    if (options.geometry && carries_over(*options.geometry, shape)) return *options.geometry;
    Geometry geometry{shape};
    if (options.spacing.size() == 1) {
        std::fill_n(geometry.spacing.begin(), 3, options.spacing[0]);
    } else if (!options.spacing.empty()) {
        std::copy_n(options.spacing.rbegin(), std::min<std::size_t>(options.spacing.size(), most_axes),
                    geometry.spacing.begin());
    } else if (options.geometry) {
        options.notices.warn(
            fmt::format("{} has other extents than the scan, so its voxels are 1 mm apart; --spacing says otherwise",
                        output.name()));
    }
    return geometry;
}

}  // namespace

Array read_nifti(Input& input, const Format&, const Request& request) {
    input.make_seekable();
    std::string start(2, '\0');
    input.read(start.data(), 2);
    input.rewind();
    const auto size = static_cast<double>(input.size());
    if (start != "\x1f\x8b") return read_unpacked(input, size, request);

    GzipReader gzip(input);
    Input unpacked(input.name(), [&](void* to, std::int64_t bytes) { return gzip.read(to, bytes); });
    Array array = read_unpacked(unpacked, size * most_deflation, request);
    if (!request.shape_only) gzip.finish();
    return array;
}

void write_nifti(Output& output, const Format& format, const Array& array, const WriteOptions& options) {
    using namespace std::string_view_literals;
    const Geometry geometry = geometry_for(output, array.shape, options);
    const std::string header = std::ranges::max(array.shape) <= INT16_MAX
                                   ? header_for<nifti_1_header>(array, geometry, "n+1")
                                   : header_for<nifti_2_header>(array, geometry, "n+2\0\r\n\x1a\n"sv);
    const auto write_to = [&](auto& file) {
        file.write(header.data(), std::ssize(header));
        file.write(array.data.get(), array.bytes());
    };
    if (format.name == "nii") return write_to(output);
    GzipWriter gzip(output);
    write_to(gzip);
    gzip.finish();
}

std::string nifti_obstacle(const Format&, const Array& outline) {
    if (outline.shape.empty() || outline.shape.size() > most_axes) return "a NIfTI file has 1 to 7 axes";
    return outline.size() == 0 ? "a scan cannot be empty" : "";
}

}  // namespace tegula::io
