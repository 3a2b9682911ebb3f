#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tegula::plan {

enum class Fuse : std::uint8_t { None, All };
enum class Tiling : std::uint8_t { None, Ghost, Hex };
enum class GpuMemory : std::uint8_t { Global, Readonly, Shared, Registers };

/// Choices that are pinned; the model makes the rest.
struct Schedule {
    std::optional<Fuse> fuse;
    std::optional<Tiling> tiling;
    std::optional<int> depth;
    std::vector<std::int64_t> tile;   ///< Extents of the last axes.
    std::vector<std::int64_t> block;  ///< Threads along x, then y.
    std::optional<int> coarsen;
    std::optional<GpuMemory> memory;
    std::optional<int> team;  ///< GPU threads for each cell of a map.
    // These are for the cut between ranks, and no part of the plan within one.
    std::vector<std::int64_t> ranks;  ///< Along each axis that can be cut.
    std::optional<int> halo;          ///< Time steps between exchanges.
    std::optional<bool> overlap;      ///< Whether a rank works while its halos travel.
};

/// Reads "KEY=VALUE ...". An unknown key or value is a UsageError.
Schedule parse_schedule(std::string_view text);

/// Each choice that is pinned, as "KEY=VALUE".
std::vector<std::string> pins_of(const Schedule& schedule);

/// Text that parse_schedule reads back.
std::string to_string(const Schedule& schedule);
std::string_view name_of(Tiling tiling);
std::string_view name_of(GpuMemory memory);

}  // namespace tegula::plan
