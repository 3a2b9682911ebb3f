#include <fmt/core.h>

#include <numeric>

#include "streamit/kernels.h"
#include "streamit/runs.h"
#include "streamit/state.h"

namespace tegula::streamit {
namespace {

using namespace ir;

/// The interpreter gains little from unrolling.
constexpr std::int64_t longest_unrolled = 40;

class StartUpWriter {
public:
    explicit StartUpWriter(Analysis& analysis)
        : analysis_(analysis), routes_(analysis.routes), code_(kernel_), state_(analysis) {}

    Kernel run() {
        kernel_.name = analysis_.graph.name;
        for (const Burst& burst : analysis_.schedule.start_order) {
            const Node& node = analysis_.graph.nodes[burst.node];
            if (!routes_.works(burst.node) || node.kind == Node::Kind::Reader) continue;
            const std::int64_t special = burst.first == 0 && node.prework ? 1 : 0;
            fire({burst.node, 0, special});
            fire({burst.node, burst.first + special, burst.count - special});
        }
        std::ranges::move(code_.out, std::back_inserter(kernel_.body));
        return std::move(kernel_);
    }

private:
    const Shelf* shelf(int node, bool log) {
        Shelf& known = shelves_[{node, log}];
        if (known.array) return &known;
        const Node& worker = analysis_.graph.nodes[node];
        const std::int64_t firings = analysis_.schedule.start[node];
        const std::int64_t words =
            log ? firings * analysis_.behaviours[node].log_words : routes_.pushed_words(node, firings);
        const bool given = worker.kind == Node::Kind::Reader;
        known = {kernel_.add(Var{start_name(node, log),
                                 log ? Type::F64 : pushed_type(worker),
                                 {code_.build.index(words)},
                                 given ? Role::Input : Role::Mutable}),
                 code_.build.index(0)};
        if (given) {
            kernel_.inputs.push_back(known.array);
        } else {
            kernel_.results.push_back({start_name(node, log), known.array});
            kernel_.body.emplace_back(Declare{known.array});
        }
        return &known;
    }

    void fire(const Burst& burst) {
        if (burst.count == 0) return;
        const Node& node = analysis_.graph.nodes[burst.node];
        Run run{{{burst.node, std::vector<std::int64_t>(burst.count)}}, burst.first == 0 && node.prework};
        std::iota(run.members[0].firings.begin(), run.members[0].firings.end(), 0);
        const auto spot = [&](int worker, bool log, std::int64_t word) {
            return Spot{shelf(worker, log), 0, static_cast<std::int32_t>(word)};
        };
        run.input = [&](int, std::int64_t word) {
            const Origin from = routes_.origin(burst.node, routes_.popped_words(burst.node, burst.first) + word);
            if (from.node >= 0) return spot(from.node, false, from.word);
            return Spot{.atom = Atom::of({node.input_type->storage, static_cast<std::uint64_t>(from.word)})};
        };
        run.outputs = {[&](int, std::int64_t word) {
            return spot(burst.node, false, routes_.pushed_words(burst.node, burst.first) + word);
        }};
        if (const std::int64_t words = analysis_.behaviours[burst.node].log_words; words > 0)
            run.log = [&, words](int, std::int64_t word) { return spot(burst.node, true, burst.first * words + word); };
        run.state = [&](int, std::size_t variable) {
            return std::pair(state_.array(node.variables[variable]->type->storage, code_, kernel_.body),
                             state_.offset(burst.node, variable));
        };
        run.longest_unrolled = longest_unrolled;
        write_run(analysis_, code_, run);
    }

    Analysis& analysis_;
    const Routes& routes_;
    Kernel kernel_;
    Code code_;
    State state_;
    std::map<std::pair<int, bool>, Shelf> shelves_;
};

}  // namespace

std::string start_name(int node, bool log) { return fmt::format("{} {}", log ? "log" : "tape", node); }

Kernel start_up_kernel(Analysis& analysis) { return StartUpWriter(analysis).run(); }

}  // namespace tegula::streamit
