#pragma once

// Fingerprints that are sums over elements, and so do not depend on who holds which. docs/checkpoints.md defines them.

#include <string_view>

#include "ranks/runner.h"

namespace tegula::checkpoint {

/// Those of parts that cover an array once add up, modulo 2^64, to the array's.
std::uint64_t digest_of(const ranks::Part& part);
std::uint64_t digest_of(std::string_view bytes);

ranks::Part as_part(const Array& whole);

/// Fills the values of a part.
using Fill = std::function<void(const ranks::Part&)>;

/// The digest of every `shares`-th slab of an array that has no data, from the slab `share` on. A slab is a few MiB.
std::uint64_t digest_of_slabs(const Array& outline, const Fill& fill, int share, int shares);

}  // namespace tegula::checkpoint
