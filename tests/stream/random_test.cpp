// Random chains of filters, rate changes, recurrences and totals, streamed and in one piece.

#include <fmt/core.h>

#include <array>

#include "harness/seeded.h"
#include "stream/pieces.h"

namespace tegula::test {
namespace {

class Chain {
public:
    explicit Chain(std::uint64_t seed) : generator_(harness::generator_for("chain", seed)) {}

    Trial trial() {
        for (int stage = between(1, 4); stage > 0; --stage) add_stage();
        const std::string source = fmt::format("kernel k(v0: f32[N]) -> (y: f32[{0}], total: f32) {{\n{1}y = v{2}\n}}",
                                               length_, body_, count_);
        return {.source = source,
                .length = between(0, 3) == 0 ? between(0, 12) : between(30, 120),
                .chunk = between(1, 12),
                .tells_length = between(0, 3) == 0};
    }

private:
    int between(int least, int most) { return least + static_cast<int>(generator_() % (most - least + 1)); }

    std::string taps(int array, const std::string& at) {
        const int first = between(-5, 5);
        return fmt::format("0.5 * v{0}[{1} + {2}] - 0.25 * v{0}[{1} + {3}]", array, at, first, between(-5, 5));
    }

    void add_stage() {
        constexpr std::array borders = {"nearest", "reflect", "mirror", "constant(2)"};
        const int from = count_++;
        const std::string border = fmt::format("border {}\n", borders[between(0, 3)]);
        const int kind = between(0, 6);
        if (kind <= 1) {
            const int up = between(1, 3);
            const int down = between(1, 4);
            length_ = fmt::format("max(({}) * {} + {}, 0) // {}", length_, up, between(-3, 4), down);
            body_ += fmt::format("{}let v{}[n: {}] = n % 3 + {}\n", border, count_, length_,
                                 taps(from, fmt::format("n * {} // {}", down, up)));
            return;
        }
        const int begin = between(0, 3);
        const int margin = between(0, 3);
        const std::string range = fmt::format("n: {}..{} - {} by {}", begin, length_, margin, between(1, 3));
        body_ += fmt::format("{}let v{} = v{}\n", border, count_, from);
        const std::string own = taps(count_, "n");
        if (kind == 2) body_ += fmt::format("for t: {} {{ v{}[{}] = {} }}\n", between(0, 3), count_, range, own);
        if (kind == 3)
            body_ += fmt::format("for t: {} {{ for {} {{ v{}[n - {}] = {} }} }}\n", between(1, 2), range, count_, begin,
                                 own);
        if (kind == 4)
            body_ += fmt::format("each {} {{ v{}[n + {}] += {} }}\n", range, count_, between(-4, 4), taps(from, "n"));
        if (kind == 5) body_ += fmt::format("total += sum[{}]({})\n", range, own);
        if (kind == 6)
            body_ += fmt::format("let s{0} = v{0}[1]\nfor {1} {{ s{0} = 0.5 * s{0} + {2}\nv{0}[n] = s{0} }}\n", count_,
                                 range, own);
    }

    std::mt19937_64 generator_;
    std::string length_ = "N";
    std::string body_;
    int count_ = 0;
};

/// A chain fails where a border meets an empty array, and which of several reads is blamed is open.
bool both_fail(const std::string& departure) {
    const std::size_t middle = departure.find("' in place of '");
    return middle != std::string::npos && departure.rfind("is empty", middle) != std::string::npos &&
           departure.find("is empty", middle) != std::string::npos;
}

TEST(RandomChains, StreamAsTheyRunWhole) {
    for (int seed = 0; seed < (exhaustive() ? 5000 : 200); ++seed) {
        const std::string found = departure(Chain(seed).trial());
        ASSERT_TRUE(found.empty() || both_fail(found)) << found;
    }
}

TEST(RandomChains, StreamOnTheCpu) {
    if (!exhaustive()) GTEST_SKIP() << "it compiles many programs; set TEGULA_TEST_ALL=1";
    for (int seed = 0; seed < 30; ++seed) {
        Trial trial = Chain(seed).trial();
        trial.options.target = driver::Target::Cpu;
        const std::string found = departure(trial);
        ASSERT_TRUE(found.empty() || both_fail(found)) << found;
    }
}

}  // namespace
}  // namespace tegula::test
