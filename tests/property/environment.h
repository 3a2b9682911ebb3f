#pragma once

// What the tests take from the machine and from environment variables; README.md lists the variables.

#include <cstdint>
#include <filesystem>
#include <string>

#include "driver/driver.h"
#include "exhaustive.h"

namespace tegula::property {

std::string setting(const char* name, const std::string& otherwise = "");
std::int64_t number_setting(const char* name, std::int64_t otherwise);

/// Why this machine cannot run the target; empty if it can.
std::string why_missing(driver::Target target);

/// The description of a CPU with vectors of this width, on which small grids take the forms meant for large ones.
std::string odd_processor(int vector_bytes);

/// Leaves a note to print if the process crashes, since generated code runs inside it.
void note_for_crash(const std::string& note);

/// The test program itself, for tests that run others in a new environment.
inline std::string this_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

}  // namespace tegula::property
