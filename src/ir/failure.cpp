#include "ir/failure.h"

#include <fmt/core.h>

namespace tegula::ir {
namespace {

Error wording(const Kernel& kernel, SiteId site, int axis, std::int64_t index, std::int64_t extent) {
    const Site& at = kernel[site];
    if (at.kind == Site::Kind::Assertion) {
        return {at.place, at.text.empty() ? "assertion failed" : "assertion failed: " + at.text};
    }
    const bool reads = at.kind == Site::Kind::Read;
    const std::string_view access = at.place.text();
    const bool quotable = access.size() <= 60 && access.find_first_of("\r\n") == std::string_view::npos;
    const std::string subject = quotable ? fmt::format("'{}'", access) : "this";
    const std::string on_axis = at.axes > 1 ? fmt::format(" on axis {}", axis - at.hidden_axes) : "";
    const std::string where = extent == 0 ? fmt::format("but '{}' is empty", at.text)
                              : index < 0 ? fmt::format("before the start of '{}'", at.text)
                                          : fmt::format("past the end of '{}' (length {})", at.text, extent);
    const std::string advice = !at.uncovered.empty() ? "; " + at.uncovered
                               : !reads              ? ""
                               : extent > 0          ? "; narrow the range, or say what lies outside with 'border'"
                                                     : "; only 'border constant' can read an empty array";
    return {at.place,
            fmt::format("{} {} index {}{}, {}{}", subject, reads ? "reads" : "writes", index, on_axis, where, advice)};
}

}  // namespace

Failure failure(const Kernel& kernel, SiteId site, int axis, std::int64_t index, std::int64_t extent) {
    return {wording(kernel, site, axis, index, extent), site, axis, index, extent};
}

}  // namespace tegula::ir
