#include <gmock/gmock.h>

#include <numeric>
#include <random>

#include "cluster/reshare.h"
#include "cluster/runs.h"
#include "cluster/whole.h"
#include "io/format.h"
#include "io/scratch.h"
#include "network/threads.h"
#include "parts/files.h"

namespace tegula::cluster {
namespace {

using network::Communicator;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Numbers = std::vector<std::int32_t>;

Numbers numbers_of(const Array& array) { return {array.as<std::int32_t>(), array.as<std::int32_t>() + array.size()}; }

/// The flat index of each cell of the region, found the slow way.
Numbers indices_in(const Shape& whole, const ranks::Region& region) {
    Numbers indices;
    for (std::int32_t index = 0; index < Array{Type::I32, whole}.size(); ++index) {
        bool is_in = true;
        std::int64_t rest = index;
        for (std::size_t axis = whole.size(); axis-- > 0; rest /= whole[axis])
            is_in = is_in && region[axis].contains(ranks::Span{rest % whole[axis], rest % whole[axis] + 1});
        if (is_in) indices.push_back(index);
    }
    return indices;
}

/// Of an array whose elements are their own flat indices.
ranks::Part counting_part(const Shape& whole, const ranks::Region& region) {
    ranks::Part part{whole, region, Array::zeros(Type::I32, ranks::shape_of(region))};
    const Numbers indices = indices_in(whole, region);
    std::copy(indices.begin(), indices.end(), part.values.as<std::int32_t>());
    return part;
}

ranks::Region region_of(const Box& box) { return {box.begin(), box.end()}; }

ranks::Region random_region(const Shape& whole, std::mt19937& random) {
    ranks::Region region(whole.size());
    for (std::size_t axis = 0; axis < whole.size(); ++axis) {
        const auto cell = [&] { return static_cast<std::int64_t>(random() % (whole[axis] + 1)); };
        if (random() % 3 == 0) region[axis].add({0, whole[axis]});
        for (int spans = 0; spans < 4; ++spans) region[axis].add(ranks::Span{cell(), cell()});
    }
    return region;
}

/// Rank 3 of the five has no cell, and rank 4 has a copy of rank 0's.
const Shape whole = {3, 5, 700};
const std::vector<Box> tiles = {{{0, 3}, {0, 2}, {0, 700}},
                                {{0, 3}, {2, 5}, {0, 1}},
                                {{0, 3}, {2, 5}, {1, 700}},
                                {{3, 3}, {0, 5}, {0, 700}},
                                {{0, 3}, {0, 2}, {0, 700}}};

ranks::Part tile_of(const Communicator& world) {
    ranks::Part part = counting_part(whole, region_of(tiles[world.rank()]));
    part.is_copy = world.rank() == 4;
    return part;
}

TEST(Parts, RunsVisitARegionInOrder) {
    std::mt19937 random;
    for (const Shape& shape : std::vector<Shape>{{}, {0}, {7}, {1, 1}, {4, 0}, {5, 6}, {3, 1, 4}, {2, 3, 4, 3}}) {
        for (int trial = 0; trial < 30; ++trial) {
            const ranks::Region region = random_region(shape, random);
            Numbers visited;
            Runs runs(shape, region);
            for (ranks::Span run = runs.next(); !run.empty(); run = runs.next()) {
                for (std::int64_t index = run.begin; index < run.end; ++index) {
                    EXPECT_EQ(index_in_whole(shape, region, std::ssize(visited)), index);
                    visited.push_back(static_cast<std::int32_t>(index));
                }
            }
            EXPECT_EQ(visited, indices_in(shape, region));
        }
    }
}

TEST(Parts, MakeUpOneFileAndAreReadBackInOtherShapes) {
    const test::Scratch scratch;
    network::run_on_threads(5, [&](Communicator& world) {
        std::optional<io::Output> output;
        if (world.rank() == 0) output.emplace(scratch.path("a.npy"));
        parts::write_npy(world, output ? &*output : nullptr, tile_of(world));
        if (output) output->commit();
        world.barrier();

        io::StoredArray stored;
        io::Request request{"a", Type::I32, {{"D"}, {"H"}, {"W"}}};
        request.leave = [&](const io::StoredArray& found) { stored = found; };
        EXPECT_EQ(io::read_file(scratch.path("a.npy"), request).data, nullptr);
        std::mt19937 random(world.rank());
        for (int trial = 0; trial < 3; ++trial) {
            const ranks::Region region = random_region(whole, random);
            const ranks::Part part{whole, region, Array::zeros(Type::I32, ranks::shape_of(region))};
            parts::read_part(world, stored, part);
            EXPECT_EQ(numbers_of(part.values), indices_in(whole, region));
        }
    });
    EXPECT_THAT(scratch.names(), testing::ElementsAre("a.npy"));
}

TEST(Parts, AreGatheredAndReshared) {
    Numbers all(Array{Type::I32, whole}.size());
    std::iota(all.begin(), all.end(), 0);
    const auto read = [](const Box& box) { return counting_part(whole, region_of(box)).values; };
    network::run_on_threads(5, [&](Communicator& world) {
        EXPECT_EQ(numbers_of(gather_everywhere(world, tile_of(world), "a test")), all);
        ranks::Region region = region_of({{1, 3}, {world.rank(), 5}, {0, 2}});
        region[2].add({690, 700});
        const ranks::Part part{whole, region, Array::zeros(Type::I32, ranks::shape_of(region))};
        reshare(world, tiles, read, part, "a");
        EXPECT_EQ(numbers_of(part.values), indices_in(whole, region));
    });

    const auto reshare_line = [](ranks::Span first, ranks::Span second) {
        network::run_on_threads(2, [&](Communicator& world) {
            reshare(world, {{first}, {second}}, {}, counting_part({9}, {ranks::Span{0, 9}}), "a");
        });
    };
    EXPECT_THAT([&] { reshare_line({0, 5}, {4, 8}); }, ThrowsMessage<Error>(HasSubstr("ranks 0 and 1 overlap")));
    EXPECT_THAT([&] { reshare_line({0, 4}, {5, 9}); }, ThrowsMessage<Error>(HasSubstr("only 8 of the cells of [9]")));
}

}  // namespace
}  // namespace tegula::cluster
