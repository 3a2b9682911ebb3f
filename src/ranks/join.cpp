#include "ranks/join.h"

#include <array>
#include <bit>
#include <cstring>

#include "ir/fold.h"
#include "support/memory.h"

namespace tegula::ranks {
namespace {

constexpr int join_tag = 1;
constexpr std::size_t share_alignment = 16;

template <class T>
void add_elements(const Array& to, const Array& first, const Array& second) {
    for (std::int64_t i = 0; i < to.bytes() / std::int64_t{sizeof(T)}; ++i)
        to.as<T>()[i] = first.as<T>()[i] + second.as<T>()[i];
}

void combine(const Array& to, const Array& first, const Array& second, ir::Update update) {
    const Type type = part_type(to.type);
    if (update == ir::Update::Add && type == Type::F32) return add_elements<float>(to, first, second);
    if (update == ir::Update::Add && type == Type::F64) return add_elements<double>(to, first, second);
    for (std::int64_t i = 0; i < to.bytes() / byte_size(type); ++i)
        to.set(i, ir::fold(ir::operation_of(update), type, std::array{first.at(i), second.at(i)}));
}

/// The shares, one after another in a message.
struct Bundle {
    explicit Bundle(const std::vector<Contribution>& shares) {
        std::vector<std::size_t> offsets;
        for (const Contribution& share : shares) {
            offsets.push_back(buffer.bytes);
            buffer.bytes += (share.values.bytes() + share_alignment - 1) / share_alignment * share_alignment;
        }
        buffer.data = allocate_bytes(buffer.bytes, "the totals of other ranks");
        for (std::size_t i = 0; i < shares.size(); ++i)
            arrays.push_back(
                {shares[i].values.type, shares[i].values.shape, {buffer.data, buffer.data.get() + offsets[i]}});
    }

    network::Buffer buffer;
    std::vector<Array> arrays;
};

}  // namespace

std::int64_t join_rounds(std::int64_t ranks) {
    const auto count = static_cast<std::uint64_t>(ranks);
    return static_cast<std::int64_t>(std::bit_width(count)) - 1 + (std::has_single_bit(count) ? 0 : 2);
}

std::vector<Array> join(const Division& division, const std::vector<std::size_t>& dimensions,
                        const std::vector<Contribution>& shares, network::Communicator& network) {
    const std::vector<std::int64_t> parts = division.parts_of(network.rank());
    std::int64_t count = 1;
    std::int64_t me = 0;
    for (const std::size_t dimension : dimensions) {
        count *= division.grid[dimension];
        me = me * division.grid[dimension] + parts[dimension];
    }
    const auto rank_of = [&](std::int64_t member) {
        std::vector<std::int64_t> other = parts;
        for (auto dimension = dimensions.rbegin(); dimension != dimensions.rend();
             member /= division.grid[*dimension++])
            other[*dimension] = member % division.grid[*dimension];
        return static_cast<int>(division.rank_of(other));
    };

    const Bundle mine(shares);
    const Bundle theirs(shares);
    for (std::size_t i = 0; i < shares.size(); ++i) {
        if (shares[i].values.bytes() > 0)
            std::memcpy(mine.arrays[i].data.get(), shares[i].values.data.get(), shares[i].values.bytes());
    }
    const auto take_in = [&](std::int64_t other) {
        for (std::size_t i = 0; i < shares.size(); ++i) {
            combine(mine.arrays[i], (me < other ? mine : theirs).arrays[i], (me < other ? theirs : mine).arrays[i],
                    shares[i].update);
        }
    };
    // Recursive doubling among a power of two, each of which first takes in one of the rest.
    const auto core = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(count)));
    if (me >= core) {
        network.wait(network.send(rank_of(me - core), join_tag, mine.buffer));
        network.wait(network.receive(rank_of(me - core), join_tag, mine.buffer));
        return mine.arrays;
    }
    if (me + core < count) {
        network.wait(network.receive(rank_of(me + core), join_tag, theirs.buffer));
        take_in(me + core);
    }
    for (std::int64_t distance = 1; distance < core; distance *= 2) {
        const int partner = rank_of(me ^ distance);
        network.wait({network.receive(partner, join_tag, theirs.buffer), network.send(partner, join_tag, mine.buffer)});
        take_in(me ^ distance);
    }
    if (me + core < count) network.wait(network.send(rank_of(me + core), join_tag, mine.buffer));
    return mine.arrays;
}

}  // namespace tegula::ranks
