#pragma once

// Ranks as threads of one process, which need no MPI.

#include <cstdint>
#include <functional>
#include <vector>

#include "network/communicator.h"

namespace tegula::network {

/// What one rank sent.
struct Traffic {
    std::int64_t messages = 0;  ///< By `Communicator::send`, itself included.
    std::int64_t bytes = 0;     ///< In those.
    std::int64_t collective_messages = 0;
};

/// Calls `work` on `size` threads, inside `Communicator::together`, and throws its error if there is one.
/// No message arrives sooner than `delay_seconds` after it was sent. A send is over only once it has been received, and
/// its buffer is read no sooner, which is the least that MPI promises. Ranks that all wait for each other are an error.
std::vector<Traffic> run_on_threads(int size, const std::function<void(Communicator&)>& work, double delay_seconds = 0);

}  // namespace tegula::network
