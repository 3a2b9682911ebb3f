#pragma once

// What the model knows of a network, and where that comes from.

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "network/communicator.h"

namespace tegula::network {

/// The way from one rank to its neighbours, while all ranks exchange at once.
struct Link {
    double latency_seconds = 0;   ///< That a small message is under way, while its sender is free to work.
    double overhead_seconds = 0;  ///< That its sender is busy with each message.
    double bandwidth = 0;         ///< Bytes a second that a rank sends, while it receives as many.
    /// Whether bytes travel while the cores work. Within a node, the cores themselves copy them.
    bool offloaded = true;
    std::string origin;  ///< A preset's name, a file, "stated" or "measured at start".
};

std::vector<std::string> preset_names();

/// A preset's name, a calibration's file, or such as "latency=2us bandwidth=12GB/s", which may follow either.
/// Anything else is a UsageError.
Link parse_link(const std::string& text);

/// Times exchanges with both neighbours in a ring of all ranks, for about `seconds`, and gives the slowest rank's
/// figures to all. With 0 it takes a dozen exchanges.
Link measure_link(Communicator& communicator, int nodes, double seconds);

/// Beside the devices' calibrations: one for ranks that share a node, and one for those that do not. It may be empty.
std::filesystem::path link_file(int nodes);
std::string to_json(const Link& link);
/// Throws an Error if the file is damaged or too new.
Link read_link(const std::filesystem::path& file);

/// The stored link, if there is one that can be used; `warn` hears why another cannot.
std::optional<Link> stored_link(int nodes, const std::function<void(const std::string&)>& warn);

/// The link to predict for with no ranks at hand: the stored one between nodes, else within a node, else InfiniBand.
Link usual_link(const std::function<void(const std::string&)>& warn);

/// The link to plan for, the same on all ranks: rank 0's stored one, unless there is none or messages now take several
/// times as long as it says. Then it is a quick measurement, rounded so that noise seldom changes a plan.
Link link_at_hand(Communicator& communicator, int nodes, const std::function<void(const std::string&)>& warn);

}  // namespace tegula::network
