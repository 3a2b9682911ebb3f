#pragma once

// Each target gives whether its parser accepted the bytes. Refusing them with an Error is fine; a broken promise is a
// std::logic_error, which ends a fuzzer.

#include <string>

namespace tegula::fuzz {

bool try_source(const std::string& bytes);
/// Builds each top-level stream and its kernels too.
bool try_streamit(const std::string& bytes);
bool try_npy(const std::string& bytes);
/// As a file, and as a value on the command line.
bool try_text(const std::string& bytes);

}  // namespace tegula::fuzz
