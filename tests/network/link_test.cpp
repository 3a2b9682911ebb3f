#include "network/link.h"

#include <gmock/gmock.h>

#include "io/scratch.h"
#include "network/node.h"
#include "network/threads.h"
#include "support/error.h"

namespace tegula::network {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Link, ReadsPresetsTermsAndFiles) {
    const Link stated = parse_link("latency=2us, bandwidth=80Gbit/s");
    EXPECT_DOUBLE_EQ(stated.latency_seconds, 2e-6);
    EXPECT_DOUBLE_EQ(stated.bandwidth, 1e10);
    EXPECT_EQ(to_json(parse_link("latency=2µs bandwidth=80Gbps")), to_json(stated));
    const Link changed = parse_link("node overhead=1ms");
    EXPECT_DOUBLE_EQ(changed.overhead_seconds, 1e-3);
    EXPECT_EQ(changed.bandwidth, parse_link("node").bandwidth);

    const test::Scratch scratch;
    EXPECT_EQ(to_json(parse_link(scratch.write("own net.json", to_json(changed)))), to_json(changed));
    for (const char* text : {"", "etherent", "latency=2us", "node latency=-1", "node latency=nan", "node bandwidth=0",
                             "node bandwidth=3GB", "node speed=1", "node ethernet"})
        EXPECT_THROW(parse_link(text), UsageError) << text;
    for (const char* text : {"", "[]", R"({"format": 1})", R"({"format": 2, "latency_seconds": 0, "bandwidth": 1})",
                             R"({"format": 1, "latency_seconds": "1", "bandwidth": 1})"})
        EXPECT_THAT([&] { parse_link(scratch.write("bad.json", text)); }, ThrowsMessage<Error>(HasSubstr("bad.json")));
    EXPECT_THAT([&] { parse_link(scratch.write("bad.json", "{\n\"format\": 1,\n}")); },
                ThrowsMessage<Error>(HasSubstr("line 3, column 1")));
}

TEST(Link, AStoredOneServesUnlessMessagesAreFarSlower) {
    constexpr double delay = 1e-3;
    const test::Scratch scratch;
    setenv("TEGULA_CALIBRATIONS", scratch.path().c_str(), 1);
    const auto link_with = [&](const std::string& stored) {
        scratch.write(link_file(1).filename(), stored);
        std::vector<Link> links(3);
        std::string warning;
        const auto warn = [&](const std::string& text) { warning += text; };
        run_on_threads(
            3, [&](Communicator& world) { links[world.rank()] = link_at_hand(world, 1, warn); }, delay);
        EXPECT_EQ(to_json(links[0]), to_json(links[2]));
        return std::pair(links[0], warning);
    };
    EXPECT_EQ(link_with(to_json(parse_link("node latency=10s"))).first.latency_seconds, 10);
    const Link measured = link_with(to_json(parse_link("node"))).first;
    EXPECT_GE(measured.latency_seconds + 2 * measured.overhead_seconds, delay / 2);
    EXPECT_THAT(link_with("{").second, HasSubstr("it is not used"));
    setenv("TEGULA_CALIBRATIONS", "none", 1);
}

TEST(Node, RanksShareTheCoresThatTheyMayUse) {
    const std::vector<Seat> seats = {{"a", {0, 1, 2, 3, 4, 5}},
                                     {"b", {0, 1, 2, 3}},
                                     {"a", {0, 1, 2, 3, 4, 5}},
                                     {"a", {0, 1, 2, 3, 4, 5}},
                                     {"a", {6}}};
    const Placement shared = place(seats, 3, std::nullopt);
    EXPECT_EQ(std::tuple(shared.nodes, shared.local_rank, shared.local_ranks, shared.cores), std::tuple(2, 2, 4, 2));
    EXPECT_EQ(place(seats, 1, std::nullopt).cores, 4);
    EXPECT_EQ(place(seats, 4, std::nullopt).cores, 1);
    EXPECT_EQ(place(seats, 1, 2.5).cores, 2);
    EXPECT_EQ(place(seats, 0, 1).cores, 1);
    EXPECT_DOUBLE_EQ(place(seats, 0, std::nullopt, {0, 1, 2, 3}).on_last_cache, 3);
    EXPECT_DOUBLE_EQ(place(seats, 4, std::nullopt, {4, 5, 6, 7}).on_last_cache, 2);
}

}  // namespace
}  // namespace tegula::network
