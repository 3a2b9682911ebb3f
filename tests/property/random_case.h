#pragma once

// A random program with several calls of it, and the check that it must pass.

#include "driver/driver.h"
#include "generate/draft.h"

namespace tegula::property {

struct Family {
    std::string name;
    Sample (*generate)(Choices&) = nullptr;
};

const std::vector<Family>& families();

/// What is done with the generated code.
struct Route {
    std::string name;
    driver::Target target = driver::Target::Cpu;
    bool compile_only = false;
    int calls = 1;            ///< For each program; many where a call seldom needs another compilation.
    bool plans_once = false;  ///< One more call steers a plan for any size, whose variants then run all the calls.
};

/// One set of arguments and options.
struct Trial {
    std::string words;
    driver::Options options;
    int number = 0;  ///< Its place among the trials of its case.
};

struct RandomCase {
    Sample sample;
    std::vector<Trial> trials;
    std::optional<Trial> steering;
    std::uint64_t seed = 0;
    /// The decisions that a shrinker could make plain.
    std::vector<std::uint64_t> simplifiable;
};

/// The default bound on cells times steps is enough for several tiles, and little enough for the interpreter.
RandomCase make_case(const Family& family, const Route& route, const Recipe& recipe, std::int64_t updates = 50'000);

/// The trial's arrays lie against guard pages.
ir::Call call_of(const RandomCase& random, const Trial& trial);

struct Fault {
    Trial trial;
    std::string description;
};

/// The first trial that the route gets wrong.
std::optional<Fault> first_fault(const RandomCase& random, const Route& route);

/// Writes the program, its arrays and a script that runs them to `folder`, and gives the whole report.
std::string save_reproducer(const RandomCase& random, const Fault& fault, const std::string& folder);

}  // namespace tegula::property
