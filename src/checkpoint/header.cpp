#include "checkpoint/header.h"

#include <fmt/format.h>

#include <charconv>
#include <nlohmann/json.hpp>

#include "checkpoint/digest.h"

namespace tegula::checkpoint {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view magic = "tegula checkpoint ";
constexpr int format_version = 1;
/// Of each variable's start, so that no two share a page.
constexpr std::int64_t alignment = 4096;
constexpr std::size_t longest_header = 16 << 20;
/// Sixteen digits and a line break.
constexpr std::size_t digest_line = 17;

std::int64_t aligned(std::int64_t bytes) { return (bytes + alignment - 1) / alignment * alignment; }

std::uint64_t digest_in(const Json& text) { return std::stoull(text.get<std::string>(), nullptr, 16); }

}  // namespace

std::string format_digest(std::uint64_t digest) { return fmt::format("{:016x}", digest); }

std::string difference(const Origin& saved, const Origin& present) {
    if (saved.kernel != present.kernel)
        return fmt::format("another program: its kernel was '{}', not '{}'", saved.kernel, present.kernel);
    if (saved.source != present.source)
        return fmt::format("another program: the source of '{}' was not the same", present.kernel);
    std::map<std::string, std::pair<std::string, std::string>> both;
    for (const auto& [name, text] : saved.inputs) both[name].first = text;
    for (const auto& [name, text] : present.inputs) both[name].second = text;
    std::vector<std::string> changes;
    for (const auto& [name, texts] : both) {
        if (texts.first == texts.second) continue;
        const auto brief = [](const std::string& text) {
            return text.empty() ? "left out" : text.substr(0, text.find(" #"));
        };
        changes.push_back(brief(texts.first) == brief(texts.second)
                              ? fmt::format("'{}' had other values", name)
                              : fmt::format("'{}' was {}, not {}", name, brief(texts.first), brief(texts.second)));
    }
    return changes.empty() ? "" : fmt::format("other inputs: {}", fmt::join(changes, "; "));
}

std::string encode(const Header& header) {
    Json state = Json::array();
    for (const Header::Variable& variable : header.state) {
        state.push_back({{"name", variable.name},
                         {"dtype", type_name(variable.outline.type)},
                         {"shape", variable.outline.shape},
                         {"digest", format_digest(variable.digest)}});
    }
    const Json json = {{"kernel", header.origin.kernel},
                       {"source", format_digest(header.origin.source)},
                       {"inputs", header.origin.inputs},
                       {"loop", header.loop},
                       {"next", header.next},
                       {"end", header.end},
                       {"state", state}};
    std::string text = fmt::format("{}{}\n{}\n", magic, format_version, json.dump());
    text += format_digest(digest_of(text)) + "\n";
    text.resize(aligned(std::ssize(text)));
    return text;
}

std::vector<std::int64_t> offsets_of(const Header& header, std::int64_t header_bytes) {
    std::vector<std::int64_t> offsets;
    std::int64_t end = aligned(header_bytes);
    for (const Header::Variable& variable : header.state)
        end = offsets.emplace_back(aligned(end)) + variable.outline.bytes();
    offsets.push_back(end);
    return offsets;
}

std::string read_header(std::istream& file) {
    std::string text;
    const auto read_line = [&](std::size_t longest) {
        char letter = 0;
        while (text.size() < longest && file.get(letter) && (text += letter).back() != '\n') continue;
        return letter == '\n';
    };
    const bool has_line = read_line(2 * magic.size());
    if (!text.starts_with(magic) && !(file.eof() && magic.starts_with(text))) throw Unusable{"is not a checkpoint"};
    int version = 0;
    if (has_line) std::from_chars(text.data() + magic.size(), text.data() + text.size(), version);
    if (version > format_version)
        throw Unusable{
            fmt::format("has format {}, and this release of Tegula reads only format {}", version, format_version)};
    if (!has_line || !read_line(longest_header) || !read_line(longest_header))
        throw Unusable{"is damaged: its header is cut short"};
    return text;
}

Header decode(const std::string& lines) try {
    const std::string body = lines.substr(0, lines.size() - digest_line);
    if (body + format_digest(digest_of(body)) + "\n" != lines) throw Unusable{"is damaged: its header fails its check"};
    const Json json = Json::parse(body.substr(body.find('\n')));
    Header header{{json.at("kernel"), digest_in(json.at("source")), json.at("inputs")},
                  json.at("loop"),
                  json.at("next"),
                  json.at("end")};
    for (const Json& variable : json.at("state")) {
        header.state.push_back({variable.at("name"),
                                {type_named(variable.at("dtype").get<std::string>()).value(), variable.at("shape")},
                                digest_in(variable.at("digest"))});
    }
    return header;
} catch (const std::exception&) {
    throw Unusable{"is damaged: its header makes no sense"};
}

}  // namespace tegula::checkpoint
