#include "emit/shuffles.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "emit/operations.h"
#include "plan/work.h"

namespace tegula::emit {
namespace {

/// Picking from more vectors than this, one after another, costs more than a transpose.
constexpr int most_merged_loads = 4;
constexpr int most_merged_stores = 7;

/// Where vectors have 64 bytes, one instruction picks any 4- or 8-byte elements from two of them.
bool is_one_block(Type type, int lanes, std::int64_t stride) {
    return byte_size(type) >= 4 && lanes * byte_size(type) == 64 && std::abs(stride) <= plan::most_short_stride;
}

std::vector<int> in_order(int count) {
    std::vector<int> slots(count);
    std::iota(slots.begin(), slots.end(), 0);
    return slots;
}

}  // namespace

Shuffles::Shuffles(Printer& out, Type type, int lanes, std::int64_t stride)
    : out_(out),
      element_(stored_type(type)),
      lanes_(lanes),
      stride_(stride),
      slots_(is_one_block(type, lanes, stride) ? lanes : block_bytes / byte_size(type)),
      block_lanes_(std::min(lanes, slots_)),
      blocks_(lanes / block_lanes_) {}

Shuffles::Reach Shuffles::reach(std::int64_t least_offset, std::int64_t most_offset) const {
    const std::int64_t last_lane = stride_ * (block_lanes_ - 1);
    return {least_offset + std::min<std::int64_t>(last_lane, 0), most_offset + std::max<std::int64_t>(last_lane, 0)};
}

int Shuffles::piece_within(Reach reach) const {
    return static_cast<int>(std::bit_floor(std::min<std::uint64_t>(slots_, reach.last - reach.first + 1)));
}

std::string Shuffles::named(const std::string& text) {
    const auto [entry, is_new] = names_.try_emplace(text);
    if (is_new) {
        entry->second = out_.fresh_name("s");
        out_.line(fmt::format("auto const {} = {};", entry->second, text));
    }
    return entry->second;
}

std::string Shuffles::shuffle(const std::string& a, const std::string& b, const std::vector<int>& picks) {
    if (picks == in_order(slots_)) return a;
    std::vector<int> all;
    for (int block = 0; block < blocks_; ++block) {
        for (const int pick : picks) all.push_back((pick / slots_ * blocks_ + block) * slots_ + pick % slots_);
    }
    return named(fmt::format("blocks::shuffle<{}>({}, {})", fmt::join(all, ", "), a, b));
}

std::string Shuffles::merge(const std::vector<Pick>& picks) {
    std::vector<std::string> sources;
    std::set<int> slots;
    for (const Pick& pick : picks) {
        if (std::ranges::count(sources, pick.vector) == 0) sources.push_back(pick.vector);
        slots.insert(pick.slot);
    }
    // Picks that lie in different slots are blended where they are, which is cheaper, and then put in order.
    const bool blends = sources.size() > 2 && slots.size() == picks.size();
    std::string merged = sources.front();
    std::vector<int> places;
    places.reserve(picks.size());
    for (const Pick& pick : picks) places.push_back(pick.slot);
    for (std::size_t next = 1; next < sources.size(); ++next) {
        std::vector<int> step = in_order(slots_);
        for (std::size_t i = 0; i < picks.size(); ++i) {
            const std::size_t source = std::ranges::find(sources, picks[i].vector) - sources.begin();
            if (source > next) continue;
            const int place = blends ? places[i] : static_cast<int>(i);
            step[place] = places[i] + (source == next ? slots_ : 0);
            places[i] = place;
        }
        merged = shuffle(merged, sources[next], step);
    }
    std::vector<int> order = in_order(slots_);
    std::ranges::copy(places, order.begin());
    return shuffle(merged, merged, order);
}

std::string Shuffles::interleave(const std::vector<Pick>& rows, int from) {
    const int count = static_cast<int>(rows.size());
    if (count == 1) return rows.front().vector;
    const int half = count / 2;
    const int earlier = from - from % (slots_ / half);
    std::vector<int> picks;
    for (int slot = 0; slot < slots_; ++slot) {
        const int row = slot % count;
        const int place = (from + slot / count - earlier) * half + row % half + (half == 1 ? rows[row].slot : 0);
        picks.push_back(std::min(place, slots_ - 1) + (row < half ? 0 : slots_));
    }
    const std::string upper = interleave({rows.begin(), rows.begin() + half}, earlier);
    return shuffle(upper, interleave({rows.begin() + half, rows.end()}, earlier), picks);
}

std::string Shuffles::load_piece(const std::string& pointer, std::int64_t place, int count) {
    return named(
        fmt::format("blocks::load_each<{}, {}>({} + {}, {})", blocks_, count, pointer, place, stride_ * block_lanes_));
}

std::string Shuffles::load(const std::string& pointer, const std::set<std::int64_t>& offsets, std::int64_t offset) {
    const Reach all = reach(*offsets.begin(), *offsets.rbegin());
    const int piece = piece_within(all);
    const std::int64_t stride = std::abs(stride_);
    const bool is_packed = stride < slots_ && stride * block_lanes_ <= std::int64_t{most_merged_loads} * slots_;
    // Offsets are taken in runs, which share their pieces.
    const std::int64_t run = is_packed ? stride : slots_;
    std::int64_t start = *offsets.begin();
    while (offset >= start + run) start = *offsets.lower_bound(start + run);
    start = std::max(*offsets.begin(), std::min(start, *offsets.rbegin() - run + 1));

    const std::int64_t origin = reach(start, start).first;
    std::vector<Pick> picks;
    for (int lane = 0; lane < block_lanes_; ++lane) {
        const std::int64_t wanted = stride_ * lane + (is_packed ? offset : start);
        const std::int64_t place = std::min(wanted - (is_packed ? (wanted - origin) % piece : 0), all.last - piece + 1);
        picks.push_back({load_piece(pointer, place, piece), static_cast<int>(wanted - place)});
    }
    if (!is_packed) {
        const int element = static_cast<int>(offset - start);
        const int rest = element % (slots_ / block_lanes_);
        const std::string together = interleave(picks, element - rest);
        for (int lane = 0; lane < block_lanes_; ++lane) picks[lane] = {together, rest * block_lanes_ + lane};
    }
    const std::string merged = merge(picks);
    return lanes_ < slots_ ? fmt::format("blocks::part<0, {}>({})", lanes_, merged) : merged;
}

void Shuffles::store_piece(const std::string& pointer, std::int64_t place, const Pick& first, int count) {
    for (int block = 0; block < blocks_; ++block) {
        out_.line(fmt::format("store({} + {}, blocks::part<{}, {}>({}));", pointer,
                              place + stride_ * block_lanes_ * block, block * slots_ + first.slot, count,
                              first.vector));
    }
}

/// Parts that fill a short stride.
void Shuffles::store_packed(const std::string& pointer, std::int64_t offset, std::vector<Pick> parts) {
    const std::int64_t count = std::ssize(parts);
    const Reach all = reach(offset, offset + count - 1);
    // With an odd stride each lane of a part ends in a different slot, so it can go there at once.
    const bool places_first = count % 2 == 1 && block_lanes_ == slots_;
    const auto slot_of = [&](int lane, std::int64_t part) {
        return places_first ? static_cast<int>((stride_ * lane + offset + part - all.first) % slots_) : lane;
    };
    for (std::int64_t part = 0; part < count; ++part) {
        std::vector<int> picks = in_order(slots_);
        for (int lane = 0; lane < block_lanes_; ++lane) picks[slot_of(lane, part)] = lane;
        parts[part].vector = shuffle(parts[part].vector, parts[part].vector, picks);
    }
    const int piece = piece_within(all);
    for (std::int64_t next = all.first; next <= all.last; next += piece) {
        const std::int64_t place = std::min(next, all.last - piece + 1);
        std::vector<Pick> picks;
        for (std::int64_t at = place - all.first; at < place - all.first + piece; ++at) {
            const int lane = static_cast<int>(stride_ > 0 ? at / count : block_lanes_ - 1 - at / count);
            picks.push_back({parts[at % count].vector, slot_of(lane, at % count)});
        }
        store_piece(pointer, place, {merge(picks)}, piece);
    }
}

/// Parts at consecutive offsets.
void Shuffles::store_run(const std::string& pointer, std::int64_t offset, const std::vector<Pick>& parts) {
    const int count = static_cast<int>(parts.size());
    const int width = piece_within({1, count});
    // Whole lanes that follow one another in memory leave in one piece.
    const int together = stride_ == width ? std::min(block_lanes_, slots_ / width) : 1;
    if (stride_ != width && count == std::abs(stride_) && count < slots_ && count <= most_merged_stores)
        return store_packed(pointer, offset, parts);
    for (int next = 0; next < count; next += width) {
        const int first = std::min(next, count - width);
        const std::vector<Pick> rows(parts.begin() + first, parts.begin() + first + width);
        for (int lane = 0; lane < block_lanes_; lane += together) {
            const int rest = lane % (slots_ / width);
            store_piece(pointer, stride_ * lane + offset + first, {interleave(rows, lane - rest), rest * width},
                        together * width);
        }
    }
}

void Shuffles::store(const std::string& pointer, const std::map<std::int64_t, std::string>& values) {
    std::vector<Pick> run;
    for (const auto& [offset, value] : values) {
        run.push_back({lanes_ < slots_ ? named(fmt::format("blocks::widen({})", value)) : value});
        if (values.contains(offset + 1)) continue;
        store_run(pointer, offset + 1 - std::ssize(run), run);
        run.clear();
    }
}

}  // namespace tegula::emit
