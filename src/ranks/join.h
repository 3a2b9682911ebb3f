#pragma once

#include "network/communicator.h"
#include "ranks/steps.h"

namespace tegula::ranks {

/// One rank's share of a total, in the host's memory.
struct Contribution {
    Array values;
    ir::Update update = ir::Update::Add;
};

/// Combines the shares of the ranks that differ from this one only along some dimensions, and gives new arrays. It does
/// so in a fixed order, so all of them get the same bits on every run.
std::vector<Array> join(const Division& division, const std::vector<std::size_t>& dimensions,
                        const std::vector<Contribution>& shares, network::Communicator& network);

/// The messages that a rank waits for in turn, when that many join.
std::int64_t join_rounds(std::int64_t ranks);

}  // namespace tegula::ranks
