#include "report/code.h"

#include <algorithm>
#include <set>

#include "report/words.h"

namespace tegula::report {
namespace {

/// Colour makes a listing several times as long, and a browser slow to show it.
constexpr std::size_t most_coloured_bytes = 150'000;

bool is_in_word(char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || (letter >= '0' && letter <= '9') ||
           letter == '_';
}

Html coloured(const std::string& text) {
    static const std::set<std::string> keywords = {"break", "continue",   "else",     "extern",
                                                   "for",   "if",         "return",   "void",
                                                   "while", "__global__", "__kernel", "__shared__"};
    Html html;
    for (std::size_t at = 0, end = 0; at < text.size(); at = end) {
        const bool is_remark = text.compare(at, 2, "//") == 0 || text[at] == '#';
        const bool is_word = is_in_word(text[at]);
        const bool is_number = text[at] >= '0' && text[at] <= '9';
        const auto goes_on = [&](char letter) {
            if (is_remark) return letter != '\n';
            return is_word ? is_in_word(letter) || (is_number && letter == '.')
                           : !is_in_word(letter) && letter != '/' && letter != '#';
        };
        for (end = at + 1; end < text.size() && goes_on(text[end]);) ++end;
        const std::string token = text.substr(at, end - at);
        html += is_remark                  ? element("i", token)
                : is_number                ? element("var", token)
                : keywords.contains(token) ? element("b", token)
                                           : Html(token);
    }
    return html;
}

Html folded_code(const std::string& name, const std::string& text, bool is_main) {
    const Html summary = element("summary", name + ": " + counted(std::ranges::count(text, '\n'), "line"));
    const Html listing =
        element("pre.scrolls", is_main && text.size() <= most_coloured_bytes ? coloured(text) : Html(text),
                {{"tabindex", 0.0}});
    return element("details", summary + listing,
                   is_main ? std::vector<Attribute>{{"open", ""}} : std::vector<Attribute>{});
}

}  // namespace

Html code_listing(const emit::Source& source) {
    if (source.entries.empty()) return {};
    // A blank line comes before each kernel.
    const std::size_t blank = source.text.rfind("\n\n", source.text.find(' ' + source.entries.front() + '('));
    const std::size_t kernels = blank == std::string::npos ? 0 : blank + 2;
    return folded_code("Support code", source.text.substr(0, kernels), false) +
           folded_code("Kernels", source.text.substr(kernels), true);
}

}  // namespace tegula::report
