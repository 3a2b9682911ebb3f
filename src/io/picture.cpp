#include "io/picture.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>

#include "io/colormap.h"

namespace tegula::io {
namespace {

constexpr int most_channels = 4;

bool has_colour(int channels) { return channels >= 3; }
bool has_alpha(int channels) { return channels % 2 == 0; }

std::byte* bytes_of(std::vector<double>& values) { return reinterpret_cast<std::byte*>(values.data()); }

int channels_for(std::optional<std::int64_t> extent, int stored) {
    const std::int64_t wanted = extent.value_or(stored);
    return wanted >= 1 && wanted <= most_channels && stored <= most_channels ? static_cast<int>(wanted) : stored;
}

std::vector<std::string_view> adaptations(int from, int to) {
    std::vector<std::string_view> changes;
    if (has_colour(from) != has_colour(to))
        changes.emplace_back(has_colour(to) ? "grey is repeated" : "colour becomes luma");
    if (has_alpha(from) != has_alpha(to)) changes.emplace_back(has_alpha(to) ? "alpha is opaque" : "alpha is dropped");
    return changes;
}

}  // namespace

Shape Raster::shape() const {
    Shape extents = {height, width};
    if (pages) extents.insert(extents.begin(), *pages);
    if (channels > 1) extents.push_back(channels);
    return extents;
}

PictureReader::PictureReader(const Raster& raster, const Input& input, const Request& request)
    : raster_(raster),
      input_(input),
      request_(request),
      white_(is_float(raster.type) ? 1 : Scalar::highest(raster.type).as_double()) {
    Shape shape = raster.shape();
    shape.resize(raster.pages ? 3 : 2);
    if (request.axes.size() == shape.size() + 1) {
        channels_ = channels_for(request.axes.back().extent, raster.channels);
        shape.push_back(channels_);
    } else if (request.axes.size() != shape.size()) {
        throw Error(fmt::format("{0}, but {1} is {2}, which is [{3}] or [{3}, channels]", request.describe(),
                                input.name(), raster.pages ? "a stack of pictures" : "a picture",
                                fmt::join(shape, ", ")));
    } else if (raster.channels > most_channels) {
        throw Error(fmt::format("{}, but {} has {} channels", request.describe(), input.name(), raster.channels));
    }
    array_ = piece_ = request.pieces != nullptr ? Array{request.type, shape} : request.make(shape, input.name());
    if (request.pieces != nullptr) piece_entries_ = request.pieces->open(array_);
    if (const auto changes = adaptations(raster.channels, channels_); !changes.empty()) {
        request.notices.note(
            fmt::format("{} is adapted to '{}': {}", input.name(), request.name, fmt::join(changes, " and ")));
    }
}

void PictureReader::adapt_pixel(const double* stored, double* adapted) const {
    if (has_colour(channels_)) {
        for (int channel = 0; channel < 3; ++channel)
            adapted[channel] = stored[has_colour(raster_.channels) ? channel : 0];
    } else if (has_colour(raster_.channels)) {
        // In thousandths, so that a grey pixel keeps its value exactly.
        const double luma = (299 * stored[0] + 587 * stored[1] + 114 * stored[2]) / 1000;
        adapted[0] = is_float(part_type(request_.type)) ? luma : std::rint(luma);
    } else {
        adapted[0] = stored[0];
    }
    if (has_alpha(channels_))
        adapted[channels_ - 1] = has_alpha(raster_.channels) ? stored[raster_.channels - 1] : white_;
}

void PictureReader::set_row(std::int64_t y, const std::byte* samples, Rescale rescale) {
    const std::int64_t entry_rows = raster_.pages ? raster_.height : 1;
    if (!piece_.data) {
        piece_.shape[0] = std::min(piece_entries_, array_.shape[0] - y / entry_rows);
        piece_ = request_.make(piece_.shape, input_.name());
        first_row_ = y;
    }
    convert_row(y, samples, rescale,
                piece_.data.get() + (y - first_row_) * raster_.width * channels_ * byte_size(piece_.type));
    if (request_.pieces == nullptr || y + 1 < first_row_ + piece_.shape[0] * entry_rows) return;
    request_.pieces->take(piece_);
    piece_.data.reset();
}

void PictureReader::convert_row(std::int64_t y, const std::byte* samples, Rescale rescale, std::byte* to) {
    const std::int64_t count = raster_.width * channels_;
    Elements row{raster_.type, samples, raster_.width * raster_.channels};
    if (channels_ != raster_.channels || request_.type == Type::Bool) {
        rescale.apply(row, stored_);
        adapted_ = stored_;
        adapted_.resize(count);
        for (std::int64_t x = 0; channels_ != raster_.channels && x < raster_.width; ++x)
            adapt_pixel(&stored_[x * raster_.channels], &adapted_[x * channels_]);
        // A mask is written as black and white, and so it is read.
        if (request_.type == Type::Bool) std::ranges::replace(adapted_, white_, 1.0);
        row = {Type::F64, bytes_of(adapted_), count};
    } else if (rescale.changes()) {
        row = rescale.apply(row, stored_);
    } else if (row.type == array_.type) {
        std::copy_n(samples, raster_.row_bytes(), to);
        return;
    }
    if (const auto misfit = convert_exactly(row, array_.type, to)) {
        const std::string position = format_position(array_.shape, y * count + *misfit);
        input_.fail(does_not_fit(format_element(row, *misfit) + " at " + position, request_));
    }
}

PictureWriter::PictureWriter(const Array& array, const WriteOptions& options, Type stored)
    : array_(array), options_(options), painted_(options.colormap != nullptr && array.shape.size() == 2) {
    Shape shape = array.shape;
    if (is_stack(shape)) {
        raster_.pages = shape[0];
        shape.erase(shape.begin());
    }
    shape.resize(3, painted_ ? options.colormap->channels() : 1);
    raster_ = {painted_ ? Type::U8 : stored, shape[0], shape[1], static_cast<int>(shape[2]), raster_.pages};
    row_.resize(raster_.row_bytes());
    if (!options.next_piece) take(array);
    if (options.next_piece && painted_) std::tie(lowest_, highest_) = options.range;
}

void PictureWriter::take(const Array& piece) {
    first_element_ += piece_.data ? piece_.size() : 0;
    piece_ = piece;
    const bool may_be_black =
        array_.shape.size() == 2 && is_float(array_.type) && !is_float(raster_.type) && !(highest_ > 1);
    if (painted_ ? options_.next_piece != nullptr : !may_be_black) return;
    const Summary summary = summarise(piece);
    lowest_ = std::fmin(lowest_, summary.lowest);
    highest_ = std::fmax(highest_, summary.highest);
}

Elements PictureWriter::values_of(std::int64_t y) {
    const std::int64_t count = raster_.width * (painted_ ? 1 : raster_.channels);
    while (!piece_.data || y * count >= first_element_ + piece_.size()) take(options_.next_piece().value());
    return elements_of(piece_, y * count - first_element_, count);
}

void PictureWriter::paint(Elements row) {
    std::vector<double> values(raster_.width);
    convert_to_nearest(row, Type::F64, bytes_of(values));
    // In halves, since the whole range of a double is not a double.
    const double half_range = highest_ / 2 - lowest_ / 2;
    for (std::int64_t x = 0; x < raster_.width; ++x) {
        const double value = values[x];
        const double level = std::isinf(value) ? value : half_range > 0 ? (value / 2 - lowest_ / 2) / half_range : 0;
        lost_ += std::isnan(value) ? 1 : 0;
        const Colour colour = std::isnan(value) ? Colour{} : options_.colormap->at(std::clamp(level, 0.0, 1.0));
        std::copy_n(colour.begin(), raster_.channels, &row_[x * raster_.channels]);
    }
}

const std::byte* PictureWriter::row(std::int64_t y) {
    const Elements values = values_of(y);
    if (painted_) {
        paint(values);
        return row_.data();
    }
    if (values.type == raster_.type) return values.data;
    lost_ += convert_to_nearest(values, raster_.type, row_.data());
    if (values.type == Type::Bool) std::ranges::replace(row_, std::byte{1}, std::byte{255});
    return row_.data();
}

void PictureWriter::report(const Output& output) const {
    const Notices& notices = options_.notices;
    if (painted_) {
        if (lost_ > 0)
            notices.warn(fmt::format("{} of {} values are nan, and black in {}", lost_, array_.size(), output.name()));
        return;
    }
    warn_of_clipping(lost_, array_, raster_.type, output.name(), notices);
    if (array_.shape.size() == 2 && lowest_ < highest_ && highest_ <= 1) {
        notices.note(fmt::format("{} is black, since no value is over 1; --colormap scales them", output.name()));
    }
}

bool is_stack(const Shape& shape) { return shape.size() == 4 || (shape.size() == 3 && shape[2] > most_channels); }

std::string picture_obstacle(const Format&, const Array& outline) {
    const Shape& shape = outline.shape;
    if (is_complex(outline.type)) return "a picture holds no imaginary part";
    if (shape.size() != 2 && (shape.size() != 3 || shape[2] > most_channels)) {
        return "a picture is [H, W], or [H, W, channels] with up to 4 channels";
    }
    if (outline.size() == 0) return "a picture cannot be empty";
    return std::max(shape[0], shape[1]) > INT32_MAX ? "a picture has under 2^31 pixels a side" : "";
}

std::string opaque_picture_obstacle(const Format& format, const Array& outline) {
    std::string obstacle = picture_obstacle(format, outline);
    if (!obstacle.empty() || outline.shape.size() == 2 || outline.shape[2] % 2 == 1) return obstacle;
    return fmt::format("{} holds no alpha channel", format.name);
}

}  // namespace tegula::io
