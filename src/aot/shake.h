#pragma once

#include <string>

namespace tegula::aot {

/// The declarations and macros of `support` that `user` needs, directly or through others, each with its comment.
/// It goes by names alone, and expects the layout that clang-format gives.
std::string shake(const std::string& support, const std::string& user);

/// An #undef for each macro that the text defines.
std::string undefinitions(const std::string& text);

}  // namespace tegula::aot
