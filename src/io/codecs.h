#pragma once

// The readers and writers that the table of formats lists.

#include "io/format.h"

namespace tegula::io {

constexpr std::string_view npy_magic = "\x93NUMPY";
Array read_npy(Input& input, const Format& format, const Request& request);
void write_npy(Output& output, const Format& format, const Array& array, const WriteOptions& options);
/// What comes before the elements, in row-major order.
std::string npy_header(Type type, const Shape& shape);

Array read_text(Input& input, const Format& format, const Request& request);
void write_text(Output& output, const Format& format, const Array& array, const WriteOptions& options);

constexpr std::string_view png_magic = "\x89PNG\r\n\x1a\n";
Array read_png(Input& input, const Format& format, const Request& request);
void write_png(Output& output, const Format& format, const Array& array, const WriteOptions& options);

Array read_jpeg(Input& input, const Format& format, const Request& request);
void write_jpeg(Output& output, const Format& format, const Array& array, const WriteOptions& options);
std::string jpeg_obstacle(const Format& format, const Array& outline);

Array read_tiff(Input& input, const Format& format, const Request& request);
void write_tiff(Output& output, const Format& format, const Array& array, const WriteOptions& options);
std::string tiff_obstacle(const Format& format, const Array& outline);

Array read_netpbm(Input& input, const Format& format, const Request& request);
void write_netpbm(Output& output, const Format& format, const Array& array, const WriteOptions& options);
std::string netpbm_obstacle(const Format& format, const Array& outline);

Array read_nifti(Input& input, const Format& format, const Request& request);
void write_nifti(Output& output, const Format& format, const Array& array, const WriteOptions& options);
std::string nifti_obstacle(const Format& format, const Array& outline);

constexpr std::string_view dicom_magic = "DICM";
constexpr std::size_t dicom_magic_offset = 128;
/// A file, or the series in a folder.
Array read_dicom(Input& input, const Format& format, const Request& request);

Array read_wav(Input& input, const Format& format, const Request& request);
void write_wav(Output& output, const Format& format, const Array& array, const WriteOptions& options);
std::string wav_obstacle(const Format& format, const Array& outline);

/// pcm16, and the I/Q pairs of radios.
Array read_samples(Input& input, const Format& format, const Request& request);
void write_samples(Output& output, const Format& format, const Array& array, const WriteOptions& options);
std::string samples_obstacle(const Format& format, const Array& outline);

/// Writes each as the nearest value of `type`, and warns of those that are clipped.
void write_elements(Output& output, Type type, const Array& array, const WriteOptions& options);

/// The format's name is that of the element type.
Array read_raw(Input& input, const Format& format, const Request& request);
void write_raw(Output& output, const Format& format, const Array& array, const WriteOptions& options);
std::string raw_obstacle(const Format& format, const Array& outline);

}  // namespace tegula::io
