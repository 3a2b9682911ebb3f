#include "checkpoint/digest.h"

#include <algorithm>
#include <cstring>

#include "cluster/runs.h"

namespace tegula::checkpoint {
namespace {

constexpr std::int64_t slab_bytes = 4 << 20;

/// Each term is SplitMix64's output for the word's place, seeded with the word.
template <class Word>
std::uint64_t sum_words(const std::byte* from, std::int64_t first, std::int64_t count) {
    constexpr std::uint64_t golden = 0x9e3779b97f4a7c15;
    std::uint64_t sum = 0;
    std::uint64_t place = golden * static_cast<std::uint64_t>(first);
    for (std::int64_t i = 0; i < count; ++i) {
        Word word = 0;
        std::memcpy(&word, from + i * sizeof word, sizeof word);
        place += golden;
        std::uint64_t mixed = place + word;
        mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
        mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
        sum += mixed ^ (mixed >> 31);
    }
    return sum;
}

}  // namespace

std::uint64_t digest_of(const ranks::Part& part) {
    const int word = byte_size(part_type(part.values.type));
    const int words = byte_size(part.values.type) / word;
    const auto sum = word == 1   ? sum_words<std::uint8_t>
                     : word == 2 ? sum_words<std::uint16_t>
                     : word == 4 ? sum_words<std::uint32_t>
                                 : sum_words<std::uint64_t>;
    std::uint64_t digest = 0;
    const std::byte* from = part.values.data.get();
    cluster::Runs runs(part.whole, part.region);
    for (ranks::Span run = runs.next(); !run.empty(); run = runs.next()) {
        digest += sum(from, run.begin * words, run.size() * words);
        from += run.size() * words * word;
    }
    return digest;
}

std::uint64_t digest_of(std::string_view bytes) {
    return sum_words<std::uint8_t>(reinterpret_cast<const std::byte*>(bytes.data()), 0, std::ssize(bytes));
}

ranks::Part as_part(const Array& whole) {
    ranks::Part part{whole.shape, {}, whole};
    for (const std::int64_t extent : whole.shape) part.region.emplace_back(ranks::Span{0, extent});
    return part;
}

std::uint64_t digest_of_slabs(const Array& outline, const Fill& fill, int share, int shares) {
    if (outline.size() == 0) return 0;
    Shape slab = outline.shape;
    std::int64_t room = slab_bytes / byte_size(outline.type);
    std::int64_t slabs = 1;
    const auto slabs_along = [&](std::size_t axis) { return (outline.shape[axis] - 1) / slab[axis] + 1; };
    for (std::size_t axis = slab.size(); axis-- > 0;) {
        slab[axis] = std::min(slab[axis], room);
        room /= slab[axis];
        slabs *= slabs_along(axis);
    }
    ranks::Part part = as_part(Array::zeros(outline.type, slab));
    part.whole = outline.shape;
    std::uint64_t digest = 0;
    for (std::int64_t number = share; number < slabs; number += shares) {
        std::int64_t rest = number;
        for (std::size_t axis = slab.size(); axis-- > 0; rest /= slabs_along(axis)) {
            const std::int64_t begin = rest % slabs_along(axis) * slab[axis];
            part.region[axis] = ranks::Span{begin, std::min(begin + slab[axis], outline.shape[axis])};
        }
        part.values.shape = ranks::shape_of(part.region);
        fill(part);
        digest += digest_of(part);
    }
    return digest;
}

}  // namespace tegula::checkpoint
