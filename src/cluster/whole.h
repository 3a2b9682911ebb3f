#pragma once

// From every rank's part of a result to the whole. All ranks call these together.

#include "network/communicator.h"
#include "ranks/runner.h"

namespace tegula::cluster {

/// The whole array on rank 0, and its outline on the others.
Array gather(network::Communicator& network, const ranks::Part& part, std::string_view purpose);

/// The whole array on every rank.
Array gather_everywhere(network::Communicator& network, const ranks::Part& part, std::string_view purpose);

}  // namespace tegula::cluster
