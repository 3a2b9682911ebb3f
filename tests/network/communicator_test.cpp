#include <gmock/gmock.h>

#include <atomic>
#include <string>

#include "network/threads.h"
#include "support/error.h"
#include "support/memory.h"

namespace tegula::network {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

Buffer filled(std::size_t bytes, int value) {
    Buffer buffer{allocate_bytes(bytes, "a message"), bytes};
    std::fill_n(buffer.data.get(), bytes, static_cast<std::byte>(value));
    return buffer;
}

std::string text_of(int rank) {
    return std::string(static_cast<std::size_t>(rank) * 170, static_cast<char>('a' + rank));
}

TEST(Communicator, PassesMessagesRoundARingInOrder) {
    for (const int size : {1, 2, 3}) {
        const std::vector<Traffic> traffic = run_on_threads(size, [&](Communicator& ring) {
            const int next = (ring.rank() + 1) % size;
            const int last = (ring.rank() + size - 1) % size;
            const Buffer first = filled(5, 0);
            const Buffer second = filled(5, 0);
            ring.wait({ring.send(next, 7, filled(5, ring.rank())), ring.send(next, 7, filled(5, 10 + ring.rank())),
                       ring.receive(last, 7, first), ring.receive(last, 7, second)});
            EXPECT_EQ(static_cast<int>(first.data.get()[4]), last);
            EXPECT_EQ(static_cast<int>(second.data.get()[4]), 10 + last);
        });
        EXPECT_EQ(traffic.back().messages, 2);
        EXPECT_EQ(traffic.back().bytes, 10);
    }
}

TEST(Communicator, GathersAndBroadcastsTextsOfAnyLength) {
    for (const int size : {1, 2, 3, 5, 8}) {
        run_on_threads(size, [&](Communicator& world) {
            const std::vector<std::string> all = world.all_gather(text_of(world.rank()));
            for (int rank = 0; rank < size; ++rank) {
                EXPECT_EQ(all.at(rank), text_of(rank));
                EXPECT_EQ(world.broadcast_text(rank, text_of(world.rank())), text_of(rank));
            }
        });
    }
}

TEST(Communicator, OneFailureReachesAllRanksWhereverTheyWait) {
    std::atomic<int> heard = 0;
    run_on_threads(4, [&](Communicator& world) {
        try {
            world.together([&] {
                if (world.rank() == 0) world.wait(world.receive(2, 0, filled(8, 0)));
                if (world.rank() == 1) world.together([&] { world.barrier(); });
                if (world.rank() == 2) throw UsageError("no such thing");
            });
        } catch (const UsageError& error) {
            EXPECT_STREQ(error.what(), "error: no such thing");
            ++heard;
        }
        EXPECT_EQ(world.broadcast_text(3, std::to_string(world.rank())), "3");
    });
    EXPECT_EQ(heard, 4);
}

TEST(Communicator, ThreadsReportMisuse) {
    const auto never_sent = [](Communicator& world) {
        if (world.rank() == 1) world.wait(world.receive(0, 0, filled(1, 0)));
    };
    EXPECT_THAT([&] { run_on_threads(3, never_sent); }, ThrowsMessage<Error>(HasSubstr("wait for each other")));
    const auto wrong_size = [](Communicator& world) {
        world.wait({world.send(0, 0, filled(2, 0)), world.receive(0, 0, filled(1, 0))});
    };
    EXPECT_THAT([&] { run_on_threads(1, wrong_size); }, ThrowsMessage<Error>(HasSubstr("2 bytes, where 1")));
}

}  // namespace
}  // namespace tegula::network
