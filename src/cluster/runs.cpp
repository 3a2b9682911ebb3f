#include "cluster/runs.h"

namespace tegula::cluster {
namespace {

std::int64_t nth_cell(const ranks::Cells& cells, std::int64_t number) {
    for (const ranks::Span span : cells.spans()) {
        if (number < span.size()) return span.begin + number;
        number -= span.size();
    }
    return cells.hull().end;
}

}  // namespace

std::int64_t index_in_whole(const Shape& whole, const ranks::Region& region, std::int64_t index) {
    std::int64_t flat = 0;
    std::int64_t stride = 1;
    for (std::size_t axis = whole.size(); axis-- > 0; stride *= whole[axis]) {
        const std::int64_t count = region[axis].size();
        flat += stride * nth_cell(region[axis], index % count);
        index /= count;
    }
    return flat;
}

Runs::Runs(const Shape& whole, const ranks::Region& region) : outer_shape_(whole), outer_region_(region) {
    if (ranks::size_of(region) == 0) return;
    spans_ = {{0, 1}};
    for (bool is_covered = true; is_covered && !outer_shape_.empty();) {
        const ranks::Cells& cells = outer_region_.back();
        is_covered = cells.size() == outer_shape_.back();
        spans_.clear();
        for (const ranks::Span span : cells.spans())
            spans_.push_back({span.begin * row_length_, span.end * row_length_});
        row_length_ *= outer_shape_.back();
        outer_shape_.pop_back();
        outer_region_.pop_back();
    }
    rows_ = ranks::size_of(outer_region_);
}

ranks::Span Runs::next() {
    if (row_ == rows_) return {};
    const std::int64_t start = row_length_ * index_in_whole(outer_shape_, outer_region_, row_);
    const ranks::Span span = spans_[span_];
    if (++span_ == spans_.size()) {
        span_ = 0;
        ++row_;
    }
    return {start + span.begin, start + span.end};
}

}  // namespace tegula::cluster
