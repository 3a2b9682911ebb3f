#pragma once

// Ahead of time: a kernel as source files that need no Tegula.

#include <string>
#include <vector>

#include "driver/driver.h"
#include "syntax/program.h"

namespace tegula::aot {

struct Options {
    driver::Options driver;
    std::string name;  ///< Of the C function and the files, if not the kernel's.
};

struct File {
    std::string name;
    std::string text;
};

struct Sources {
    std::string function;
    driver::Target target = driver::Target::Cpu;
    std::vector<File> files;  ///< The header is the first.
    plan::Report report;      ///< Of the tuned plan.
    std::string chosen;       ///< The sizes and integers that were not given, as NAME=VALUE words.
    std::string specialised;  ///< The values for which no other will do, or nothing.
};

/// `steering` may leave out anything but a border. The text depends only on the program, the values and the device.
Sources compile(const syntax::Program& program, const std::string& kernel, const syntax::Arguments& steering,
                const Options& options);

}  // namespace tegula::aot
