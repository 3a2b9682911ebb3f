#include "device/json_object.h"

#include <fmt/core.h>

#include "support/error.h"

namespace tegula::device {

Json parse_object(std::string_view text, const std::string& origin) {
    const auto limit_depth = [&](int depth, Json::parse_event_t, Json&) {
        if (depth > 16) throw Error(origin + ": it is nested too deeply");
        return true;
    };
    try {
        Json object = Json::parse(text, limit_depth);
        if (!object.is_object()) throw Error(origin + ": it must be a JSON object");
        return object;
    } catch (const Json::exception& error) {
        const std::string_view what = error.what();
        throw Error(fmt::format("{}: it is not JSON: {}", origin, what.substr(what.find(' ') + 1, 200)));
    }
}

}  // namespace tegula::device
