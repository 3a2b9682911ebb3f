#include "ranks/transfer.h"

namespace tegula::ranks {
namespace {

class CellCopier {
public:
    CellCopier(runtime::Backend& backend, const Holder& to, const Holder& from, const Region& region, int element_bytes)
        : backend_(backend), to_(to), from_(from), element_bytes_(element_bytes) {
        std::int64_t to_pitch = element_bytes;
        std::int64_t from_pitch = element_bytes;
        for (std::size_t axis = region.size(); axis-- > 0;) {
            const std::int64_t length = region[axis].size();
            if (axes_.empty() && length == to.cells[axis].size() && length == from.cells[axis].size()) {
                element_bytes_ *= length;
            } else {
                Axis& runs = *axes_.insert(axes_.begin(), {to_pitch, from_pitch});
                for (const Span span : region[axis].spans()) {
                    runs.runs.push_back({to_pitch * to.cells[axis].before(span.begin),
                                         from_pitch * from.cells[axis].before(span.begin), span.size()});
                }
            }
            to_pitch *= to.cells[axis].size();
            from_pitch *= from.cells[axis].size();
        }
        while (axes_.size() < 2) axes_.insert(axes_.begin(), {to_pitch, from_pitch, {{0, 0, 1}}});
    }

    void copy(std::size_t axis, std::int64_t to, std::int64_t from) {
        const Axis& outer = axes_[axis];
        for (const Run run : outer.runs) {
            for (std::int64_t i = 0; i < run.length && axis + 2 < axes_.size(); ++i)
                copy(axis + 1, to + run.to + i * outer.to_pitch, from + run.from + i * outer.from_pitch);
            if (axis + 2 < axes_.size()) continue;
            for (const Run row : axes_.back().runs) {
                copy_rows({to + run.to + row.to, outer.to_pitch, from + run.from + row.from, outer.from_pitch,
                           row.length * element_bytes_, run.length});
            }
        }
    }

private:
    /// Offsets are in bytes.
    struct Run {
        std::int64_t to = 0;
        std::int64_t from = 0;
        std::int64_t length = 0;
    };
    struct Axis {
        std::int64_t to_pitch = 0;
        std::int64_t from_pitch = 0;
        std::vector<Run> runs;
    };

    void copy_rows(const runtime::Rows& rows) {
        using Way = runtime::Rows::Way;
        if (to_.on_host && from_.on_host) return rows.copy_on_host(to_.memory, from_.memory);
        backend_.copy_rows(to_.memory, from_.memory, rows,
                           to_.on_host     ? Way::ToHost
                           : from_.on_host ? Way::FromHost
                                           : Way::Within);
    }

    runtime::Backend& backend_;
    const Holder& to_;
    const Holder& from_;
    std::int64_t element_bytes_;  ///< With the last axes that are copied whole.
    std::vector<Axis> axes_;
};

}  // namespace

std::optional<std::int64_t> start_of_run(const Region& held, const Region& region) {
    std::int64_t start = 0;
    std::int64_t pitch = 1;
    bool is_whole = true;  // Along the later axes.
    for (std::size_t axis = region.size(); axis-- > 0; pitch *= held[axis].size()) {
        const Span hull = region[axis].hull();
        const std::int64_t first = held[axis].before(hull.begin);
        if (held[axis].before(hull.end) - first != region[axis].size() || (!is_whole && hull.size() > 1))
            return std::nullopt;
        start += first * pitch;
        is_whole = is_whole && region[axis] == held[axis];
    }
    return start;
}

void copy_cells(runtime::Backend& backend, const Holder& to, const Holder& from, const Region& region,
                int element_bytes) {
    if (size_of(region) > 0) CellCopier(backend, to, from, region, element_bytes).copy(0, 0, 0);
}

}  // namespace tegula::ranks
