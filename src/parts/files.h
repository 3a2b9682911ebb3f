#pragma once

// Arrays in files, of which each rank reads and writes only its own part.

#include "io/binary.h"
#include "io/output.h"
#include "network/communicator.h"
#include "ranks/runner.h"

namespace tegula::parts {

/// Fills the part's values from the file, with the conversions and errors of a reading in one piece. It waits for no
/// other rank.
void read_part(network::Communicator& network, const io::StoredArray& stored, const ranks::Part& part);

enum class Durability : std::uint8_t { Cached, OnDisk };

/// Writes a whole npy file from every rank's part, and finishes `output`, which only rank 0 has and which must be a
/// file. All ranks call it together, and it returns once all have written. Rank 0 is left to commit the file.
void write_npy(network::Communicator& network, io::Output* output, const ranks::Part& part,
               Durability durability = Durability::Cached);

}  // namespace tegula::parts
