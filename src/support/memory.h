#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace tegula {

constexpr std::uint32_t huge_page = 2 << 20;

/// Zeroed memory, aligned to a cache line; large blocks ask for huge pages.
/// Throws an Error that names `purpose` (such as "the result 'u'") if the machine cannot hold it.
std::shared_ptr<std::byte> allocate_bytes(std::uint64_t bytes, std::string_view purpose);

/// From now on, this process may take only its share of the memory that was free, beside `processes` - 1 others.
void share_memory_between(int processes);

/// Such as "1.5 GiB".
std::string format_bytes(double bytes);

}  // namespace tegula
