#pragma once

#include <gmock/gmock.h>

#include "exhaustive.h"
#include "stream/graph_run.h"

namespace tegula::test {

using Words = std::vector<double>;

struct Way {
    driver::Target target = driver::Target::Interp;
    std::string schedule;
    stream::Limits limits;
    bool laid_out_for_gpu = false;  ///< Even on the interpreter.
};

struct Ran {
    Words output;
    std::string printed;
    stream::GraphOutcome outcome;
};

streamit::Program program_of(const std::string& source);
std::string file_text(const std::string& path_in_project);

/// Runs the top-level stream on the words of its input.
Ran run(const std::string& source, const Words& input, const Way& way = {});

/// Whole numbers from `least` to `most`, divided by `scale`.
Words noise(std::size_t count, int least, int most, double scale = 1);

/// The interpreter; and the compiled targets that are here, if `everyday` or the slow tests are on.
std::vector<driver::Target> targets(bool everyday);

/// `got` must start as `wanted` does, and lack at most `slack` of its words.
void expect_words(const Words& got, const Words& wanted, double tolerance = 0, std::size_t slack = 0);

}  // namespace tegula::test
