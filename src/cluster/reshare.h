#pragma once

// From the boxes of an array that ranks happen to hold to the parts that a run needs.

#include <functional>

#include "network/communicator.h"
#include "ranks/runner.h"

namespace tegula::cluster {

/// One span for each axis.
using Box = std::vector<ranks::Span>;

Shape shape_of(const Box& box);

/// Gives some cells that this rank holds, in row-major order.
using BoxReader = std::function<Array(const Box& box)>;

/// Fills the part from an array that this rank holds whole, a slab at a time.
void fill_part(const ranks::Part& part, const BoxReader& read);

/// Fills every rank's part from the boxes that the ranks hold, which are listed by rank. Boxes may be equal or empty.
/// It is an Error, which names `name`, if they otherwise overlap or leave a gap. All ranks call it together.
void reshare(network::Communicator& network, const std::vector<Box>& held, const BoxReader& read,
             const ranks::Part& part, const std::string& name);

/// Every rank's list of boxes.
std::vector<std::vector<Box>> all_gather_boxes(network::Communicator& network, const std::vector<Box>& mine);

}  // namespace tegula::cluster
