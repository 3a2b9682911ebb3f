#pragma once

// How `bench` times one plan, or several against each other.

#include <random>
#include <string>
#include <vector>

#include "cli/console.h"
#include "driver/driver.h"

namespace tegula::cli {

struct Timing {
    std::string schedule;
    double predicted_seconds = 0;
    double median_seconds = 0;
    double best_seconds = 0;
    int runs = 0;
};

using JobMaker = std::function<std::unique_ptr<driver::Job>(const driver::Options&)>;

/// From one rank's seconds to those that all go by, once all have come this far. Null for one process.
using Agreement = std::function<double(double seconds)>;

/// Floats in [0, 1), and integers 0 and 1. The generator's sequence is the same in every standard library.
void fill_seeded(const Array& array, std::mt19937_64& random);

/// Times `runs` calls after a warm-up; with 0, as many as make the median steady.
Timing time_job(driver::Job& job, int runs, Console& console, const Agreement& agree);

/// Up to `count` of a plan's candidates that span its space. The model's own choice comes first, then the best of each
/// other form of kernel, and then by turns the nearest rival and the depth that is furthest from those already taken.
std::vector<plan::Candidate> spanning_candidates(const plan::Report& report, int count);

/// Times the candidates in rounds that each visit all of them, so that a slow spell of the machine favours none. The
/// first is the plan that `options` give. With `runs` of 0, short calls repeat and hopeless candidates leave early.
/// A candidate holds its arrays only during its visit.
std::vector<Timing> time_candidates(const JobMaker& prepare, const driver::Options& options,
                                    const std::vector<plan::Candidate>& candidates, int runs, Console& console,
                                    const Agreement& agree);

}  // namespace tegula::cli
