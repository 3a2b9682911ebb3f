#include "streamit/routes.h"

#include <fmt/core.h>

#include <algorithm>

#include "syntax/diagnostic.h"

namespace tegula::streamit {
namespace {

/// The largest divisor of `count` that `repeats` accepts, given that it accepts the common multiples of what it does.
std::int64_t most_parts(std::int64_t count, const std::function<bool(std::int64_t)>& repeats) {
    if (repeats(count)) return count;
    std::int64_t parts = 1;
    for (std::int64_t prime = 2, rest = count; rest > 1; ++prime) {
        if (prime * prime > rest) prime = rest;
        for (bool may = true; rest % prime == 0; rest /= prime) {
            may = may && repeats(parts * prime);
            if (may) parts *= prime;
        }
    }
    return parts;
}

}  // namespace

Routes::Routes(World& world, const Graph& graph, const Schedule& schedule, const std::vector<Behaviour>& behaviours)
    : graph_(graph),
      schedule_(schedule),
      behaviours_(behaviours),
      runs_(graph.nodes.size()),
      demands_(graph.nodes.size()),
      ports_(graph.nodes.size()) {
    const int size = static_cast<int>(graph.nodes.size());
    for (int number = 0; number < size; ++number) {
        const Node& node = graph.nodes[number];
        const Behaviour& behaviour = behaviours[number];
        works_.push_back(must_work(number));
        const bool has_effect = behaviour.stateful || behaviour.can_fail || behaviour.log_words > 0 || node.loop >= 0 ||
                                node.kind == Node::Kind::Writer;
        if (works_[number]) demands_[number].live.resize(schedule.steady[number], has_effect);
        if (node.kind != Node::Kind::Joiner) continue;
        std::ranges::copy_if(node.inputs, std::back_inserter(ports_[number]),
                             [&](int edge) { return graph.edges[edge].pop > 0; });
        std::ranges::sort(ports_[number], {}, [&](int edge) { return graph.edges[edge].join_offset; });
    }
    for (int number = size - 1; number >= 0; --number) {
        runs_[number] =
            std::ranges::count(demands_[number].live, true) > 0 && graph.nodes[number].kind != Node::Kind::Reader;
        if (runs_[number]) trace(number, world);
    }
}

bool Routes::must_work(int number) const {
    const Node& node = graph_.nodes[number];
    if (node.kind != Node::Kind::Copy) return !node.routes() && !behaviours_[number].passes;
    // A loop's schedule takes no notice of how its input is arranged.
    const bool enters_loop = schedule_.loop_orders.contains(number) && !node.inputs.empty();
    return node.prework || (enters_loop && !works_[graph_.edges[node.inputs[0]].from]);
}

std::int64_t Routes::popped_words(int node, std::int64_t firings) const {
    const Node& worker = graph_.nodes[node];
    return firings == 0 ? 0 : word_rates(worker, true).pop + (firings - 1) * word_rates(worker).pop;
}

std::int64_t Routes::pushed_words(int node, std::int64_t firings) const {
    const Node& worker = graph_.nodes[node];
    return firings == 0 ? 0 : word_rates(worker, true).push + (firings - 1) * word_rates(worker).push;
}

Origin Routes::origin(int node, std::int64_t word) const {
    const Edge* edge = &graph_.edges[graph_.nodes[node].inputs[0]];
    while (!works_[edge->from]) {
        const Node& mover = graph_.nodes[edge->from];
        const std::int64_t size = edge->type->words;
        const std::int64_t firing = word / (edge->push * size);
        const std::int64_t rest = word % (edge->push * size);
        int next = 0;
        if (mover.kind == Node::Kind::Filter) {
            const Passed& passed = (*behaviours_[edge->from].passes)[rest];
            if (passed.word < 0) return {-1, passed.constant.as_int()};
            word = firing * word_rates(mover).pop + passed.word;
        } else if (mover.kind == Node::Kind::Splitter) {
            word = (firing * mover.work.pop + edge->split_offset) * size + rest;
        } else if (mover.kind == Node::Kind::Joiner) {
            const auto offset = [&](int port) { return graph_.edges[port].join_offset * size; };
            next = *(std::ranges::upper_bound(ports_[edge->from], rest, {}, offset) - 1);
            word = firing * graph_.edges[next].pop * size + rest - offset(next);
        }
        edge = &graph_.edges[mover.kind == Node::Kind::Joiner ? next : mover.inputs[0]];
    }
    return {edge->from, word};
}

Origin Routes::steady_origin(int node, std::int64_t word) const {
    Origin found = origin(node, popped_words(node, schedule_.start[node]) + word);
    if (found.node >= 0) found.word -= pushed_words(found.node, schedule_.start[found.node]);
    return found;
}

void Routes::trace(int node, World& world) {
    Demand& demand = demands_[node];
    const WordRates rates = word_rates(graph_.nodes[node]);
    const std::int64_t firings = schedule_.steady[node];
    const std::int64_t words = firings * rates.pop;
    const std::vector<bool>& reads = behaviours_[node].reads;
    std::vector<Origin> origins(words + rates.peek - rates.pop);
    if ((world.steps_left -= 8 * std::ssize(origins) + firings * std::ssize(reads) / 8) < 0) {
        syntax::fail(graph_.nodes[node].place,
                     fmt::format("the steady state is too large to compile, at '{}'", graph_.nodes[node].name));
    }
    for (std::int64_t word = 0; word < std::ssize(origins); ++word) {
        origins[word] = steady_origin(node, word);
        if (origins[word].node >= 0) demand.sources.insert(origins[word].node);
    }

    for (std::int64_t firing = 0, done = 0; firing < firings; ++firing) {
        if (!demand.live[firing]) continue;
        const std::int64_t first = firing * rates.pop;
        for (std::int64_t word = std::max(first, done); word < first + rates.peek; ++word) {
            const Origin& from = origins[word];
            if (from.node < 0 || (!reads.empty() && !reads[word - first])) continue;
            // A worker that pushes only in its prework must still keep its tape.
            const std::int64_t period = std::max<std::int64_t>(1, steady_words(from.node));
            const std::int64_t push = std::max<std::int64_t>(1, word_rates(graph_.nodes[from.node]).push);
            demands_[from.node].live[(from.word % period + period) % period / push] = true;
        }
        if (reads.empty()) done = first + rates.peek;
    }

    demand.cells = most_parts(firings, [&](std::int64_t parts) {
        if (std::ranges::any_of(demand.sources, [&](int source) { return steady_words(source) % parts != 0; }))
            return false;
        for (std::int64_t word = words / parts; word < words; ++word) {
            const Origin& before = origins[word - words / parts];
            const std::int64_t shift = before.node >= 0 ? steady_words(before.node) / parts : 0;
            if (origins[word].node != before.node || origins[word].word != before.word + shift) return false;
        }
        return std::equal(demand.live.begin() + firings / parts, demand.live.end(), demand.live.begin());
    });
}

}  // namespace tegula::streamit
