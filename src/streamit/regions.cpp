// Bundles alike filters, and fuses neighbours for as long as a cell stays small.

#include <algorithm>
#include <numeric>
#include <tuple>

#include "streamit/layout.h"

namespace tegula::streamit {
namespace {

// In operations. A C++ compiler takes about a second for 2000.
constexpr std::int64_t most_unrolled = 1300;
constexpr std::int64_t least_unrolled = 40;
constexpr std::int64_t largest_region = 3200;
constexpr std::int64_t largest_program = 7000;
/// However little each does, their loads and stores are code too.
constexpr std::int64_t most_unrolled_firings = 256;
/// A rolled bundle has its tables too, and a kernel takes only so many arrays.
constexpr std::int64_t rolling_cost = 150;

/// The arrays of a cell, which a vector has once for each lane, should stay in the first cache.
constexpr std::int64_t most_array_words = 1000;
/// Fusion makes no bundle move more than this in a cell.
constexpr std::int64_t most_cell_words = 512;

class RegionFormer {
public:
    RegionFormer(const Analysis& analysis, Layout& layout)
        : analysis_(analysis), nodes_(analysis.graph.nodes), routes_(analysis.routes), layout_(layout) {}

    void run() {
        make_bundles();
        for (threshold_ = most_unrolled; fuse() > largest_program && threshold_ / 2 >= least_unrolled;) threshold_ /= 2;
        layout_.longest_unrolled = std::min(threshold_, Lessons().longest_unrolled);
        for (const Region& region : layout_.regions) {
            for (const int bundle : region.bundles)
                layout_.bundles[bundle].rolled = size_of(bundle, region.cells).rolled;
        }
    }

private:
    struct Size {
        bool rolled = false;
        std::int64_t cost = 0;
        std::int64_t array_words = 0;
        std::int64_t moved_words = 0;
    };

    /// The longest chain of workers before each. A loop counts as one.
    std::vector<int> find_levels() const {
        std::vector<int> levels(nodes_.size());
        for (std::size_t begin = 0, end = 1; begin < nodes_.size(); begin = end++) {
            while (end < nodes_.size() && nodes_[begin].loop >= 0 && nodes_[end].loop == nodes_[begin].loop) ++end;
            int level = 0;
            for (std::size_t node = begin; node < end; ++node) {
                for (const int source : routes_.demand(static_cast<int>(node)).sources)
                    level = std::max(level, levels[source] + 1);
            }
            for (std::size_t node = begin; node < end; ++node) levels[node] = level;
        }
        return levels;
    }

    void make_bundles() {
        const std::vector<int> levels = find_levels();
        std::vector<int> order;
        for (int node = 0; node < std::ssize(nodes_); ++node) {
            if (routes_.runs(node) || nodes_[node].kind == Node::Kind::Reader) order.push_back(node);
        }
        std::ranges::stable_sort(order, {}, [&](int node) { return std::pair(levels[node], nodes_[node].loop); });
        using Key = std::tuple<int, const Stream*, Rates, std::int64_t, std::int64_t, std::vector<const DataType*>,
                               std::vector<bool>>;
        std::map<Key, int> alike;
        layout_.bundle_of = layout_.member_of = std::vector<int>(nodes_.size(), -1);
        for (const int number : order) {
            const Node& node = nodes_[number];
            const Behaviour& behaviour = analysis_.behaviours[number];
            int bundle = static_cast<int>(layout_.bundles.size());
            if (node.filter != nullptr && node.loop < 0 && behaviour.log_words == 0) {
                std::vector<const DataType*> types = {node.input_type, node.output_type};
                for (const VariablePtr& variable : node.variables) types.push_back(variable->type);
                const Key key{levels[number],
                              node.filter,
                              node.work,
                              analysis_.schedule.steady[number],
                              routes_.demand(number).cells,
                              types,
                              behaviour.is_state};
                bundle = alike.try_emplace(key, bundle).first->second;
            }
            if (bundle == std::ssize(layout_.bundles)) layout_.bundles.emplace_back();
            layout_.bundle_of[number] = bundle;
            layout_.member_of[number] = static_cast<int>(layout_.bundles[bundle].members.size());
            layout_.bundles[bundle].members.push_back(number);
        }
    }

    Size size_of(int bundle, std::int64_t cells) {
        const auto [known, is_new] = sizes_.try_emplace({bundle, cells});
        if (!is_new) return known->second;
        const std::vector<int>& members = layout_.bundles[bundle].members;
        const WordRates rates = word_rates(nodes_[members[0]]);
        const Behaviour& behaviour = analysis_.behaviours[members[0]];
        const std::int64_t each = analysis_.schedule.steady[members[0]] / cells;
        const std::int64_t window = cell_window(analysis_, members[0], cells);
        std::int64_t firings = 0;
        for (const int member : members)
            firings +=
                std::count(routes_.demand(member).live.begin(), routes_.demand(member).live.begin() + each, true);
        // Arithmetic on constants, such as an expander's zeros, is done while compiling.
        const std::int64_t sample = std::min(window, most_cell_words);
        std::int64_t varying = 1;
        for (std::int64_t word = 0; word < sample; ++word)
            varying += routes_.steady_origin(members[0], word).node >= 0 ? 1 : 0;
        const std::int64_t unrolled = firings * (behaviour.cost * varying / (sample + 1) + 1);

        Size size{firings > 1 && (unrolled > threshold_ || behaviour.has_loops || firings > most_unrolled_firings)};
        size.cost = size.rolled ? behaviour.cost + rolling_cost : unrolled;
        size.moved_words = std::ssize(members) * each * std::max(rates.pop, rates.push);
        if (size.rolled || behaviour.has_loops)
            size.array_words = behaviour.array_words + std::ssize(members) * each * rates.push + window;
        return known->second = size;
    }

    /// Whether a bundle's cell reads only what the same cell of the region pushes, or other regions did.
    bool in_step(int bundle, int region, std::int64_t cells) const {
        const auto is_inside = [&](int node) { return node >= 0 && region_of(node) == region; };
        for (const int member : layout_.bundles[bundle].members) {
            if (std::ranges::none_of(routes_.demand(member).sources, is_inside)) continue;
            for (std::int64_t word = 0, window = cell_window(analysis_, member, cells); word < window; ++word) {
                const Origin from = routes_.steady_origin(member, word);
                if (is_inside(from.node) && (from.word < 0 || from.word >= routes_.steady_words(from.node) / cells))
                    return false;
            }
        }
        return true;
    }

    int region_of(int node) const {
        return layout_.bundle_of[node] < 0 ? -1 : layout_.bundles[layout_.bundle_of[node]].region;
    }

    bool can_join(int bundle, int number) {
        const Region& region = layout_.regions[number];
        const int first = layout_.bundles[bundle].members[0];
        const Node& node = nodes_[first];
        if (region.loop >= 0 || node.loop >= 0) return region.loop == node.loop;
        // A log is wide, and would halve the lanes of all beside it.
        if (analysis_.behaviours[first].log_words > 0 && !region.serial) return false;
        const bool writes = node.kind == Node::Kind::Writer;
        if (!writes && (!layout_.options.fuses || region.serial != analysis_.behaviours[first].stateful)) return false;
        const std::int64_t cells = std::gcd(region.cells, routes_.demand(first).cells);
        std::vector<int> bundles = region.bundles;
        bundles.push_back(bundle);
        Size total;
        for (const int one : bundles) {
            const int member = layout_.bundles[one].members[0];
            const Size size = size_of(one, cells);
            const bool grows = cells != (one == bundle ? routes_.demand(first).cells : region.cells);
            // Neighbouring cells of a sliding window read neighbouring words only as long as a cell is one firing.
            const bool slides = !region.serial && nodes_[member].work.peek > nodes_[member].work.pop;
            if (grows && (slides || size.moved_words > most_cell_words) && !(writes && one == bundle && !size.rolled))
                return false;
            total.cost += size.cost;
            total.array_words += size.array_words;
        }
        const bool fits = writes || (total.cost <= largest_region && total.array_words <= most_array_words);
        return fits && in_step(bundle, number, cells);
    }

    void place(int number) {
        Bundle& bundle = layout_.bundles[number];
        const int first = bundle.members[0];
        const int last = static_cast<int>(layout_.regions.size()) - 1;
        int earliest = -1;
        for (const int member : bundle.members) {
            for (const int source : routes_.demand(member).sources) earliest = std::max(earliest, region_of(source));
        }
        const bool beside_last =
            last > earliest && (nodes_[first].loop >= 0 || layout_.regions[last].cells == routes_.demand(first).cells);
        bundle.region = earliest >= 0 && can_join(number, earliest) ? earliest
                        : beside_last && can_join(number, last)     ? last
                                                                    : last + 1;
        const int loop = nodes_[first].loop;
        if (bundle.region > last)
            layout_.regions.push_back({.serial = loop >= 0 || analysis_.behaviours[first].stateful, .loop = loop});
        Region& region = layout_.regions[bundle.region];
        region.bundles.push_back(number);
        region.cells = std::gcd(region.cells, loop >= 0 ? rounds_of(loop) : routes_.demand(first).cells);
    }

    /// How many of a loop's own steady states make one of the graph's.
    std::int64_t rounds_of(int loop) const {
        std::int64_t rounds = 0;
        for (int node = loop + 1; node < std::ssize(nodes_) && nodes_[node].loop == loop; ++node)
            rounds = std::gcd(rounds, analysis_.schedule.steady[node]);
        return rounds;
    }

    /// Gives the size of all the code.
    std::int64_t fuse() {
        layout_.regions.clear();
        sizes_.clear();
        for (Bundle& bundle : layout_.bundles) bundle.region = -1;
        for (int bundle = 0; bundle < std::ssize(layout_.bundles); ++bundle) {
            if (nodes_[layout_.bundles[bundle].members[0]].kind != Node::Kind::Reader) place(bundle);
        }
        std::int64_t total = 0;
        for (const Region& region : layout_.regions) {
            for (const int bundle : region.bundles) total += size_of(bundle, region.cells).cost;
        }
        return total;
    }

    const Analysis& analysis_;
    const std::vector<Node>& nodes_;
    const Routes& routes_;
    Layout& layout_;
    std::int64_t threshold_ = 0;  ///< A bundle that would be larger is rolled.
    std::map<std::pair<int, std::int64_t>, Size> sizes_;
};

}  // namespace

std::int64_t cell_window(const Analysis& analysis, int node, std::int64_t cells) {
    const WordRates rates = word_rates(analysis.graph.nodes[node]);
    return (analysis.schedule.steady[node] / cells - 1) * rates.pop + rates.peek;
}

void form_regions(const Analysis& analysis, Layout& layout) { RegionFormer(analysis, layout).run(); }

}  // namespace tegula::streamit
