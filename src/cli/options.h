#pragma once

#include <optional>
#include <string>
#include <vector>

#include "driver/driver.h"
#include "io/colormap.h"

namespace tegula::cluster {
class Team;
}

namespace tegula::cli {

enum class Command : std::uint8_t { Help, Run, Explain, Bench, Compile, Check, Devices, Calibrate };

struct Options {
    Command command = Command::Help;
    std::string help;  ///< What Help prints.

    std::string program;                 ///< FILE[:KERNEL].
    std::vector<std::string> arguments;  ///< NAME=VALUE; for `check`, files.
    std::vector<std::string> outputs;    ///< [NAME=]PATH.
    driver::Options driver;
    const io::Colormap* colormap = nullptr;
    std::vector<double> spacing;
    int rate = 0;                     ///< Samples a second; 0 if none is given.
    int stream = 0;                   ///< Entries in a chunk; 0 is one piece.
    std::int64_t iterations = 0;      ///< Steady states of a StreamIt program; 0 if no limit is given.
    std::int64_t outputs_wanted = 0;  ///< Likewise, the items that it prints or writes.
    std::string checkpoint;           ///< A folder; empty for none.
    std::optional<double> checkpoint_seconds;
    int runs = 0;                   ///< 0 leaves it to `bench`.
    int sweep = 0;                  ///< Candidates for `bench` to time; 0 is only the plan.
    int seconds = 0;                ///< For `calibrate` to take samples; 0 if none is given.
    int ranks = 0;                  ///< For `explain` to plan for; 0 if none is given.
    std::string network;            ///< As `network::parse_link` reads it.
    cluster::Team* team = nullptr;  ///< Set under a launcher with several ranks.
    bool gpu_is_given = false;
    std::optional<std::string> html;  ///< Where `explain` is to write its page.
    std::string name;                 ///< Of the function that `compile` writes.
    std::string depfile;
    bool source = false;
    bool json = false;
    bool quiet = false;
};

/// A wrong call is a UsageError.
Options parse_options(int count, const char* const* words);

}  // namespace tegula::cli
