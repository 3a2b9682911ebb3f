#include "driver/pool.h"

#include <algorithm>

#include "support/error.h"

namespace tegula::driver {
namespace {

/// A GPU updates small integers by whole words, so sizes are rounded up.
std::int64_t padded(std::int64_t bytes) { return (bytes / 16 + 1) * 16; }

}  // namespace

runtime::Memory Pool::reuse(std::int64_t bytes) {
    bytes = padded(bytes);
    for (auto block = blocks_.lower_bound(bytes); block != blocks_.end() && block->first - bytes <= bytes / 4;
         ++block) {
        if (!block->second.is_idle()) continue;
        block->second.idle_turns = 0;
        return block->second.memory;
    }
    return nullptr;
}

runtime::Memory Pool::take(std::int64_t bytes, const std::function<std::string()>& purpose) {
    if (runtime::Memory block = reuse(bytes)) return block;
    bytes = padded(bytes);
    std::int64_t in_use = bytes;
    for (const auto& [size, block] : blocks_) in_use += block.is_idle() ? 0 : size;
    most_in_use_ = std::max(most_in_use_, in_use);
    trim(most_in_use_ - in_use + slack_);
    try {
        return blocks_.emplace(bytes, Block{backend_.allocate(bytes, purpose())})->second.memory;
    } catch (const Error&) {
        trim(0);
        return blocks_.emplace(bytes, Block{backend_.allocate(bytes, purpose())})->second.memory;
    }
}

bool Pool::owns(const runtime::Memory& memory) const {
    // A caller's own handle to one of the blocks has the same address.
    return std::ranges::any_of(blocks_, [&](const auto& block) {
        return block.second.memory == memory && !block.second.memory.owner_before(memory) &&
               !memory.owner_before(block.second.memory);
    });
}

std::int64_t Pool::remove(const runtime::Memory& memory) {
    const auto found = std::ranges::find_if(blocks_, [&](const auto& block) { return block.second.memory == memory; });
    if (found == blocks_.end()) return 0;
    const std::int64_t size = found->first;
    blocks_.erase(found);
    return size;
}

std::int64_t Pool::trim(std::int64_t bytes) {
    std::int64_t idle = 0;
    for (const auto& [size, block] : blocks_) idle += block.is_idle() ? size : 0;
    for (auto block = blocks_.end(); block != blocks_.begin() && idle > bytes;) {
        if (!(--block)->second.is_idle()) continue;
        idle -= block->first;
        block = blocks_.erase(block);
    }
    return idle;
}

void Pool::age(int turns) {
    for (auto entry = blocks_.begin(); entry != blocks_.end();) {
        Block& block = entry->second;
        entry = block.is_idle() && ++block.idle_turns > turns ? blocks_.erase(entry) : std::next(entry);
    }
}

}  // namespace tegula::driver
