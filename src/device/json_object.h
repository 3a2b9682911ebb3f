#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace tegula::device {

using Json = nlohmann::ordered_json;

/// Throws an Error that starts with `origin`, and gives the line and column of a fault in the syntax.
Json parse_object(std::string_view text, const std::string& origin);

}  // namespace tegula::device
