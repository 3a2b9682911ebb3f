#pragma once

// The command line of a C++ baseline for one call. The benchmark compiles it once for each workload and size, with
// -O3 -march=native -ffast-math -fopenmp -DWORKLOAD=harris -DSIZES=4096,4096.
//
// usage: BASELINE RUNS FOLDER [RESULT]
// Reads each argument from FOLDER/NAME, and prints the median seconds of RUNS runs. RESULT gets the results' bytes.

#include <array>
#include <fstream>
#include <initializer_list>
#include <span>
#include <string>

#include "harness.h"

#ifndef SIZES
#define SIZES 64, 64, 64
#endif

namespace baseline {

/// In the order in which the program's kernel names them.
constexpr std::array<long, 3> sizes{SIZES};

using Source = const float* __restrict;
using Destination = float* __restrict;

class Call {
public:
    Call(int argc, char** argv) {
        if (argc < 3 || std::atoi(argv[1]) < 1) fail("the arguments are RUNS FOLDER [RESULT]");
        runs_ = std::atoi(argv[1]);
        folder_ = argv[2];
        result_ = argc > 3 ? argv[3] : "";
    }

    template <class T = float>
    const T* argument(const std::string& name, long count) const {
        T* values = allocate<T>(count);
        std::ifstream file(folder_ + "/" + name, std::ios::binary);
        if (!file.read(reinterpret_cast<char*>(values), count * long{sizeof(T)})) fail("an argument is too short");
        return values;
    }

    /// Times `run`, which fills `results`.
    template <class T = float, class Run>
    void measure(std::initializer_list<std::span<const T>> results, Run run) const {
        print_time(runs_, run, [] {});
        if (result_.empty()) return;
        std::ofstream file(result_, std::ios::binary);
        for (const auto& part : results) file.write(reinterpret_cast<const char*>(part.data()), part.size_bytes());
    }

private:
    int runs_;
    std::string folder_;
    std::string result_;
};

}  // namespace baseline

#ifdef WORKLOAD
#define BASELINE_MAIN \
    int main(int argc, char** argv) { baseline::WORKLOAD(baseline::Call(argc, argv)); }
#else
#define BASELINE_MAIN
#endif
