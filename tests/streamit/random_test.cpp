// Random graphs against a model that works out each stream's whole output from its whole input.

#include <fmt/format.h>

#include <cstdlib>
#include <numeric>
#include <random>

#include "streamit/harness.h"

namespace tegula::test {
namespace {

using Items = std::vector<std::int32_t>;

/// It gives `push` items for each `pop`, in the long run.
struct Model {
    std::string text;
    std::int64_t pop = 1;
    std::int64_t push = 1;
    std::function<Items(const Items&)> apply = [](const Items& items) { return items; };
};

const char* const library = R"(
int->int filter Mix(int o, int e, int u, int salt) {
    int[u] weights;
    init { for (int j = 0; j < u; j++) weights[j] = salt + j; }
    work pop o peek o + e push u {
        for (int j = 0; j < u; j++) {
            int sum = 0;
            for (int k = 0; k < o + e; k++) sum = (sum * weights[j] + peek(k)) & 0xffff;
            push(sum);
        }
        for (int k = 0; k < o; k++) pop();
    }
}
int->int filter Move(int o, int e, int u, int salt) {
    work pop o peek o + e push u {
        for (int j = 0; j < u; j++) push((j + salt) % 4 == 0 ? salt : peek((j * salt + e) % (o + e)));
        for (int k = 0; k < o; k++) pop();
    }
}
int->int filter Pick(int o, int e, int u, int salt) {
    work pop o peek o + e push u {
        int at = salt;
        for (int j = 0; j < u; j++) push(at = peek(at % (o + e)));
        for (int k = 0; k < o; k++) pop();
    }
}
int->int filter Total(int o, int e, int u, int salt) {
    int[2] sums = {salt, 0};
    work pop o peek o + e push u {
        sums[iter() % 2] = (sums[0] + sums[1] + peek(o + e - 1)) & 0xffff;
        for (int j = 0; j < u; j++) push(sums[j % 2] + j);
        for (int k = 0; k < o; k++) pop();
    }
}
int->int filter Shift(int o, int e, int u, int salt) {
    prework pop e push u { for (int k = 0; k < e; k++) pop(); for (int j = 0; j < u; j++) push(salt); }
    work pop 1 push 1 { push(pop() ^ o); }
}
)";

class Generator {
public:
    explicit Generator(unsigned seed) : random_(seed) {}

    Model stream(int depth) {
        const int kind = depth == 0 ? 0 : pick(1, 7);
        return kind <= 1 ? filter(shape()) : kind <= 4 ? pipeline(depth) : kind <= 6 ? split_join(depth) : loop();
    }

    int pick(int least, int most) { return least + static_cast<int>(random_() % (most - least + 1)); }

private:
    struct Shape {
        int kind = 0;
        int pop = 1;
        int extra = 0;
        int push = 1;
    };

    /// Long windows make loops that stay rolled.
    Shape shape() {
        return {pick(0, 9) / 2, pick(1, 3), pick(0, 1) * (pick(0, 5) == 0 ? pick(1, 150) : pick(1, 3)), pick(1, 3)};
    }

    Model filter(Shape shape) {
        const int salt = pick(1, 9);
        const std::array names = {"Mix", "Move", "Pick", "Total", "Shift"};
        Model model{fmt::format("{}({}, {}, {}, {});", names[shape.kind], shape.pop, shape.extra, shape.push, salt)};
        if (shape.kind != 4) std::tie(model.pop, model.push) = std::pair(shape.pop, shape.push);
        model.apply = [shape, salt](const Items& in) {
            return shape.kind == 4 ? shifted(shape, salt, in) : fired(shape, salt, in);
        };
        return model;
    }

    static Items shifted(Shape shape, int salt, const Items& in) {
        Items out(std::ssize(in) >= shape.extra ? shape.push : 0, salt);
        for (std::size_t i = shape.extra; i < in.size(); ++i) out.push_back(in[i] ^ shape.pop);
        return out;
    }

    static Items fired(Shape shape, int salt, const Items& in) {
        const int window = shape.pop + shape.extra;
        std::array sums = {salt, 0};
        Items out;
        for (int first = 0, firing = 0; first + window <= std::ssize(in); first += shape.pop, ++firing) {
            sums[firing % 2] = (sums[0] + sums[1] + in[first + window - 1]) & 0xffff;
            for (int j = 0, at = salt; j < shape.push; ++j) {
                int sum = 0;
                for (int k = 0; k < window && shape.kind == 0; ++k) sum = (sum * (salt + j) + in[first + k]) & 0xffff;
                at = in[first + at % window];
                const int moved = (j + salt) % 4 == 0 ? salt : in[first + (j * salt + shape.extra) % window];
                out.push_back(std::array{sum, moved, at, sums[j % 2] + j}[shape.kind]);
            }
        }
        return out;
    }

    Model pipeline(int depth) {
        Model whole{"pipeline {"};
        for (int left = pick(2, 3); left > 0; --left) {
            const Model next = stream(depth - 1);
            const std::int64_t common = std::gcd(whole.pop * next.pop, whole.push * next.push);
            whole = {whole.text + " add " + next.text, whole.pop * next.pop / common, whole.push * next.push / common,
                     [first = whole.apply, second = next.apply](const Items& in) { return second(first(in)); }};
        }
        whole.text += " }";
        return whole;
    }

    Model split_join(int depth) {
        const bool duplicates = pick(0, 1) == 0;
        const bool alike = pick(0, 2) == 0;
        const Shape common = shape();
        std::vector<Model> branches(pick(2, alike ? 7 : 3));
        std::int64_t round = 1;
        for (Model& branch : branches) {
            branch = alike ? filter(common) : stream(depth - 1);
            round = std::lcm(round, branch.pop);
        }
        std::vector<std::int64_t> taken;
        std::vector<std::int64_t> given;
        std::string adds;
        for (const Model& branch : branches) {
            taken.push_back(duplicates ? round : branch.pop * (alike ? 1 : pick(1, 2)));
            given.push_back(taken.back() / branch.pop * branch.push);
            adds += " add " + branch.text;
        }
        const std::int64_t cycle = duplicates ? round : std::reduce(taken.begin(), taken.end());
        const std::string split = duplicates ? "duplicate" : fmt::format("roundrobin({})", fmt::join(taken, ", "));
        return {fmt::format("splitjoin {{ split {};{} join roundrobin({}); }}", split, adds, fmt::join(given, ", ")),
                cycle, std::reduce(given.begin(), given.end()), [=](const Items& in) {
                    std::vector<Items> outs;
                    for (std::int64_t i = 0, first = 0; i < std::ssize(branches);
                         first += duplicates ? 0 : taken[i], ++i) {
                        Items share;
                        for (std::int64_t at = 0; at < std::ssize(in); ++at) {
                            if (at % cycle >= first && at % cycle < first + taken[i]) share.push_back(in[at]);
                        }
                        outs.push_back(branches[i].apply(share));
                    }
                    return joined(outs, given);
                }};
    }

    static Items joined(const std::vector<Items>& outs, const std::vector<std::int64_t>& weights) {
        Items out;
        for (std::int64_t turn = 0;; ++turn) {
            for (std::size_t i = 0; i < outs.size(); ++i) {
                for (std::int64_t at = turn * weights[i]; at < (turn + 1) * weights[i]; ++at) {
                    if (at >= std::ssize(outs[i])) return out;
                    out.push_back(outs[i][at]);
                }
            }
        }
    }

    /// The body takes `outer` items from outside and one that it gave `delay` firings before.
    Model loop() {
        const int outer = pick(1, 2);
        const int delay = pick(1, 4);
        const Model body = filter({0, outer + 1, 0, 1});
        const Model back = filter({pick(0, 3), 1, 0, 1});
        return {fmt::format("feedbackloop {{ join roundrobin({}, 1); body {} loop {} split duplicate; "
                            "for (int i = 0; i < {}; i++) enqueue i; }}",
                            outer, body.text, back.text, delay),
                outer, 1, [=](const Items& in) {
                    Items out;
                    Items returned;
                    for (int firing = 0; (firing + 1) * outer <= std::ssize(in); ++firing) {
                        Items window;
                        for (int k = 0; k < outer; ++k) window.push_back(in[firing * outer + k]);
                        if (firing - delay >= std::ssize(returned)) returned = back.apply(out);
                        window.push_back(firing < delay ? firing : returned[firing - delay]);
                        out.push_back(body.apply(window)[0]);
                    }
                    return out;
                }};
    }

    std::mt19937 random_;
};

/// Gives whether the graph was small enough to try.
bool agrees(unsigned seed, const Way& way, std::size_t length = 600) {
    Generator generator(seed);
    const Model model = generator.stream(generator.pick(1, 3));
    if (model.pop > 60 || model.push > 60) return false;
    const std::string source = "int->int pipeline Top { add " + model.text + " }" + library;
    SCOPED_TRACE(fmt::format("seed {} on {}: {}", seed, driver::name_of(way.target), model.text));
    const Words input = noise(length, 0, 0xffff);
    const Items wanted = model.apply({input.begin(), input.end()});
    const Ran ran = run(source, input, way);
    const Words words(wanted.begin(), wanted.end());
    expect_words(ran.output, words, 0, words.size());
    // It stopped only for lack of a whole steady state, or of a start-up.
    const auto graph = program_of(source).compile("", {});
    const streamit::Schedule& schedule = graph.analysis->schedule;
    const std::int64_t iterations =
        std::max<std::int64_t>(0, std::ssize(input) - schedule.start[0]) / schedule.steady[0];
    EXPECT_EQ(std::ssize(ran.output), iterations * schedule.steady.back());
    return iterations > 0;
}

TEST(StreamItRandom, AgreesInEveryLayoutAndBatch) {
    int tried = 0;
    const unsigned count = exhaustive() ? 600 : 20;
    for (unsigned seed = 0; seed < count && !HasFailure(); ++seed) {
        const Way way{.schedule = seed % 5 == 0 ? "fuse=none" : "",
                      .limits = {.batch_items = 1 + seed % 7 * 40},
                      .laid_out_for_gpu = seed % 5 == 1};
        tried += agrees(seed, way) ? 1 : 0;
    }
    EXPECT_GT(tried, count / 2);
}

TEST(StreamItRandom, AgreesWhenCompiled) {
    int tried = 0;
    for (unsigned seed = 1000; tried < (exhaustive() ? 24 : 2) && !HasFailure(); ++seed) {
        bool counts = false;
        for (const driver::Target target : targets(true))
            counts = target != driver::Target::Interp && agrees(seed, {target}, 3001);
        tried += counts ? 1 : 0;
    }
}

}  // namespace
}  // namespace tegula::test
