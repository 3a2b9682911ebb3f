#pragma once

// A program as it is being written, and the families of random programs.

#include "generate/choices.h"

namespace tegula::property {

/// A valid program with one kernel. Whatever the plan, its integers are exact and its floats are within `tolerance`:
/// no rounded float decides a condition or becomes an integer, and no formula amplifies errors.
struct Sample {
    std::string source;
    std::vector<std::string> extents;  ///< The sizes to choose, outermost first.
    std::vector<std::string> counts;   ///< Sizes and parameters that count steps or points.
    std::vector<std::string> scalars;  ///< The other arguments, as "NAME=VALUE".
    double tolerance = 0;
};

/// Loops over time around stencils, in one to four dimensions.
Sample stencil_program(Choices& choices);
/// Chains of array statements with no time loop.
Sample pipeline_program(Choices& choices);
/// Graphs of maps over small elements, with reductions.
Sample maps_program(Choices& choices);
/// Pipelines of whole pictures or volumes, at several scales and in colour.
Sample pyramid_program(Choices& choices);
/// Every type, operator and kind of statement.
Sample general_program(Choices& choices);

struct Draft {
    Sample sample;
    std::string preamble;
    std::vector<std::string> parameters;
    std::vector<std::string> results;

    void line(const std::string& text);
    /// Starts a block. `otherwise` ends an `if` and starts its `else`.
    void open(const std::string& head);
    void otherwise();
    void close();

    /// A name that nothing else has.
    std::string fresh(const std::string& stem) { return stem + std::to_string(names_++); }
    void scalar_parameter(const std::string& name, const std::string& type, const std::string& value);

    /// `real` is the narrowest float type in which the program rounds.
    Sample finish(const std::string& real);

private:
    std::string body_;
    std::size_t depth_ = 1;
    int names_ = 0;
};

}  // namespace tegula::property
