#pragma once

#include <filesystem>

namespace tegula {

/// The folder of the program or the shared library that holds this code. Its helpers are installed beside it.
std::filesystem::path own_folder();

}  // namespace tegula
