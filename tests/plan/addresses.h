#pragma once

// What the warps of lowered GPU kernels ask of memory, found by running one block's threads on arrays of zeros.

#include "driver/planned.h"

namespace tegula::test {

struct Addresses {
    std::int64_t global_requests = 0;
    std::int64_t shared_requests = 0;
    /// The most 32-byte sectors that a request touches beyond the fewest that could hold its bytes. Consecutive
    /// elements take 1 more if they start within a sector.
    std::int64_t extra_sectors = 0;
    /// The most different words that a request asks of one bank. 1 is no conflict.
    std::int64_t bank_ways = 0;
    /// Of all the sectors that the requests touch.
    double bytes = 0;
    double cells = 0;  ///< In the blocks that ran.
};

/// Over the middle block of each kernel that has several threads, in the first turn of the host's loops.
Addresses addresses_of(const ir::Call& call, const std::string& schedule = "");

}  // namespace tegula::test
