#pragma once

// Collectives on plain values. All ranks are taken to store them alike.

#include <cstring>
#include <type_traits>

#include "network/communicator.h"

namespace tegula::network {

template <class Value>
requires std::is_trivially_copyable_v<Value> std::vector<Value> all_gather_values(Communicator& communicator,
                                                                                  const Value& mine) {
    std::vector<Value> values;
    for (const std::string& bytes : communicator.all_gather({reinterpret_cast<const char*>(&mine), sizeof mine})) {
        Value value = mine;
        std::memcpy(&value, bytes.data(), sizeof value);
        values.push_back(value);
    }
    return values;
}

/// Rank 0's value.
template <class Value>
requires std::is_trivially_copyable_v<Value> Value first_ranks(Communicator& communicator, const Value& mine) {
    const auto value = std::make_shared<Value>(mine);
    communicator.broadcast(0, {{value, reinterpret_cast<std::byte*>(value.get())}, sizeof mine});
    return *value;
}

}  // namespace tegula::network
