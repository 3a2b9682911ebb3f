#include "aot/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

namespace tegula::aot {
namespace {

constexpr std::size_t columns = 120;

bool is_listed(std::string_view list, const std::string& word) {
    return list.find(" " + word + " ") != std::string_view::npos;
}

bool is_lower(char letter) { return letter >= 'a' && letter <= 'z'; }
bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

/// What a host program calls.
bool is_of_runtime(const std::string& word) {
    constexpr std::string_view words =
        " Array Call Device Given call parameters results stream i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 min max rounded "
        "next_turn are_sizes bytes_of reads reads_constant shares replaces updates duplicates failures in_range "
        "nearest wrap reflect mirror dispatch has_instructions f32_from_bits f64_from_bits ";
    const auto ends = [&](const char* type) { return word.ends_with(type); };
    return is_listed(words, word) || word.starts_with("plan_") || ends("_i32") || ends("_i64") || ends("_u32") ||
           ends("_u64") || ends("_f32") || ends("_f64");
}

}  // namespace

bool is_keyword(const std::string& word) {
    constexpr std::string_view words =
        " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return "
        "co_yield compl concept const const_cast consteval constexpr constinit continue decltype default delete do "
        "double dynamic_cast else enum explicit export extern false float for friend goto if inline int long mutable "
        "namespace new noexcept not not_eq nullptr operator or or_eq private protected public register "
        "reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast struct switch "
        "template this thread_local throw true try typedef typeid typename typeof union unsigned using virtual void "
        "volatile while xor xor_eq complex errno linux unix noreturn stdin stdout stderr cl_mem sched_priority "
        "I BUFSIZ CSIGNAL EOF INFINITY NAN NGREG NSIG NULL NZERO ";
    const bool is_like_macro = word.find('_') != std::string::npos && std::ranges::none_of(word, is_lower) &&
                               !word.ends_with('_') && !is_digit(word[word.rfind('_') + 1]);
    const bool is_like_type =
        word.ends_with("_t") && (word.find("int") != std::string::npos || word.starts_with("cuda") ||
                                 word.starts_with("char") || word == "wchar_t" || word == "size_t");
    return is_listed(words, word) || is_like_macro || is_like_type || word.starts_with("si_") ||
           word.starts_with("sa_");
}

std::string Names::fresh(std::string_view hint) {
    std::string stem;
    for (const char letter : hint.substr(0, 48)) {
        const bool fits = is_lower(letter) || (letter >= 'A' && letter <= 'Z') || (is_digit(letter) && !stem.empty());
        if (fits || (!stem.empty() && stem.back() != '_')) stem += fits ? letter : '_';
    }
    while (stem.ends_with('_')) stem.pop_back();
    if (stem.empty() || stem.starts_with("plan_")) stem.insert(0, "v");
    std::string name = is_keyword(stem) || is_of_runtime(stem) ? stem + "_" : stem;
    for (int number = 2; !taken_.insert(name).second; ++number) name = fmt::format("{}_{}", stem, number);
    return name;
}

std::string filled(const std::string& head, const Words& items, std::string_view separator, std::string_view tail) {
    const std::size_t indent = head.size() - (head.rfind('\n') + 1);
    std::string text = head;
    std::size_t column = indent;
    for (std::size_t i = 0; i < items.size(); ++i) {
        const std::string item = items[i] + std::string(i + 1 < items.size() ? separator : tail);
        if (i > 0) {
            const bool fits = column + 1 + item.size() <= columns;
            text += fits ? " " : "\n" + std::string(indent, ' ');
            column = fits ? column + 1 : indent;
        }
        text += item;
        column += item.size();
    }
    return items.empty() ? text + std::string(tail) : text;
}

std::string paragraph(std::string_view margin, std::string_view text) {
    std::string plain = replaced(replaced(replaced(std::string(text), "*/", "* /"), "/*", "/ *"), "??", "? ?");
    std::ranges::replace_if(
        plain, [](char letter) { return letter == '\\' || (letter >= 0 && letter < ' '); }, ' ');
    std::istringstream words(plain);
    std::string lines;
    std::string line;
    for (std::string word; words >> word; line += (line.empty() ? "" : " ") + word) {
        if (line.empty() || margin.size() + line.size() + 1 + word.size() <= columns) continue;
        lines += fmt::format("{}{}\n", margin, line);
        line.clear();
    }
    return lines + fmt::format("{}{}\n", margin, line);
}

std::string string_literal(std::string_view text) {
    std::string literal = "\"";
    for (const char letter : text) {
        const auto code = static_cast<unsigned char>(letter);
        if (letter == '"' || letter == '\\' || letter == '?') literal += '\\';
        literal += code < ' ' || code > '~' ? fmt::format("\\{:03o}", code) : std::string(1, letter);
    }
    return literal + '"';
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
    for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
        text.replace(at, from.size(), to);
    return text;
}

}  // namespace tegula::aot
