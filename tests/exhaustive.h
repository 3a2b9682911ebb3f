#pragma once

#include <cstdlib>
#include <string_view>

namespace tegula {

/// Whether TEGULA_TEST_ALL=1 asks for the slow tests.
inline bool exhaustive() {
    const char* all = std::getenv("TEGULA_TEST_ALL");
    return all != nullptr && std::string_view(all) == "1";
}

}  // namespace tegula
