#pragma once

// Small helpers for writing C.

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace tegula::aot {

using Words = std::vector<std::string>;

/// Gives out names that differ from each other, from the words of C and C++, and from the run-time's.
class Names {
public:
    /// The hint itself if it is fit, and otherwise something like it.
    std::string fresh(std::string_view hint);

private:
    std::set<std::string> taken_;
};

/// Whether C, C++ or a common header has a meaning for the word that no declaration can hide.
bool is_keyword(const std::string& word);

/// `head`, the items and `tail`, in lines of up to 120 columns. Later lines start under the first item.
std::string filled(const std::string& head, const Words& items, std::string_view separator, std::string_view tail);

/// A paragraph in lines that each start with `margin`, and that are safe in any comment.
std::string paragraph(std::string_view margin, std::string_view text);

/// As a string literal.
std::string string_literal(std::string_view text);

std::string replaced(std::string text, std::string_view from, std::string_view to);

}  // namespace tegula::aot
