#include "plan/schedule.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <span>

#include "support/error.h"
#include "support/suggest.h"

namespace tegula::plan {
namespace {

using Names = std::span<const std::string_view>;
constexpr std::array<std::string_view, 11> keys = {"fuse",   "tiling", "depth", "tile", "block",  "coarsen",
                                                   "memory", "team",   "ranks", "halo", "overlap"};
constexpr std::array<std::string_view, 2> fuse_names = {"none", "all"};
constexpr std::array<std::string_view, 2> switch_names = {"off", "on"};
constexpr std::array<std::string_view, 3> tiling_names = {"none", "ghost", "hex"};
constexpr std::array<std::string_view, 4> memory_names = {"global", "readonly", "shared", "registers"};

std::size_t choose(std::string_view what, std::string_view word, Names names) {
    const auto found = std::ranges::find(names, word);
    if (found != names.end()) return found - names.begin();
    throw UsageError(fmt::format("--schedule: unknown {} '{}' (known: {}){}", what, word, fmt::join(names, ", "),
                                 did_you_mean(word, {names.begin(), names.end()})));
}

/// Reads up to `most` positive integers joined by 'x'.
std::vector<std::int64_t> extents(std::string_view key, std::string_view text, std::size_t most) {
    std::vector<std::int64_t> values;
    for (const char *at = text.data(), *end = at + text.size(); values.size() < most; ++at) {
        int value = 0;
        const auto [next, fault] = std::from_chars(at, end, value);
        if (fault != std::errc{} || value < 1) break;
        values.push_back(value);
        if ((at = next) == end) return values;
        if (*at != 'x') break;
    }
    const std::string wanted = most == 1 ? "a whole number from 1 to 2147483647"
                                         : fmt::format("up to {} positive whole numbers, such as 32x8", most);
    throw UsageError(fmt::format("--schedule: '{}' takes {}, not '{}'", key, wanted, text));
}

void set(Schedule& schedule, std::string_view word) {
    const std::string_view key = word.substr(0, word.find('='));
    choose("key", key, keys);
    if (key.size() == word.size()) throw UsageError(fmt::format("--schedule: '{0}' needs a value: {0}=VALUE", key));
    const std::string_view value = word.substr(key.size() + 1);
    const std::string what = fmt::format("value of {}", key);
    if (key == "fuse") schedule.fuse = static_cast<Fuse>(choose(what, value, fuse_names));
    if (key == "tiling") schedule.tiling = static_cast<Tiling>(choose(what, value, tiling_names));
    if (key == "memory") schedule.memory = static_cast<GpuMemory>(choose(what, value, memory_names));
    if (key == "depth") schedule.depth = static_cast<int>(extents(key, value, 1)[0]);
    if (key == "coarsen") schedule.coarsen = static_cast<int>(extents(key, value, 1)[0]);
    if (key == "team") schedule.team = static_cast<int>(extents(key, value, 1)[0]);
    if (key == "tile") schedule.tile = extents(key, value, 8);
    if (key == "block") schedule.block = extents(key, value, 2);
    if (key == "ranks") schedule.ranks = extents(key, value, 8);
    if (key == "overlap") schedule.overlap = choose(what, value, switch_names) == 1;
    if (key == "halo") schedule.halo = static_cast<int>(extents(key, value, 1)[0]);
}

}  // namespace

Schedule parse_schedule(std::string_view text) {
    constexpr std::string_view spaces = " \t\r\n";
    Schedule schedule;
    for (std::size_t start = text.find_first_not_of(spaces); start != std::string_view::npos;) {
        const std::size_t end = text.find_first_of(spaces, start);
        set(schedule, text.substr(start, end - start));
        start = text.find_first_not_of(spaces, end);
    }
    return schedule;
}

std::vector<std::string> pins_of(const Schedule& schedule) {
    std::vector<std::string> pins;
    if (!schedule.ranks.empty()) pins.push_back(fmt::format("ranks={}", fmt::join(schedule.ranks, "x")));
    if (schedule.halo) pins.push_back(fmt::format("halo={}", *schedule.halo));
    if (schedule.overlap) pins.push_back(fmt::format("overlap={}", switch_names[*schedule.overlap ? 1 : 0]));
    if (schedule.fuse) pins.push_back(fmt::format("fuse={}", fuse_names[static_cast<std::size_t>(*schedule.fuse)]));
    if (schedule.tiling) pins.push_back(fmt::format("tiling={}", name_of(*schedule.tiling)));
    if (schedule.depth) pins.push_back(fmt::format("depth={}", *schedule.depth));
    if (!schedule.tile.empty()) pins.push_back(fmt::format("tile={}", fmt::join(schedule.tile, "x")));
    if (!schedule.block.empty()) pins.push_back(fmt::format("block={}", fmt::join(schedule.block, "x")));
    if (schedule.coarsen) pins.push_back(fmt::format("coarsen={}", *schedule.coarsen));
    if (schedule.memory) pins.push_back(fmt::format("memory={}", name_of(*schedule.memory)));
    if (schedule.team) pins.push_back(fmt::format("team={}", *schedule.team));
    return pins;
}

std::string to_string(const Schedule& schedule) { return fmt::format("{}", fmt::join(pins_of(schedule), " ")); }

std::string_view name_of(Tiling tiling) { return tiling_names[static_cast<std::size_t>(tiling)]; }

std::string_view name_of(GpuMemory memory) { return memory_names[static_cast<std::size_t>(memory)]; }

}  // namespace tegula::plan
