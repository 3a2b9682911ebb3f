// The search over fusions: on bare graphs against brute force, and on programs.

#include "plan/fusions.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <limits>
#include <random>

#include "fixture.h"

namespace tegula::test {
namespace {

using plan::members_of;
using plan::NodeSet;
using testing::ElementsAre;

/// Maps that each read some earlier results. A kernel pays for the results that cross its edge, and for registers
/// once its connected maps need too many.
struct RandomMaps {
    RandomMaps(std::size_t count, std::mt19937& random) {
        for (std::size_t node = 0; node < count; ++node) {
            NodeSet sources;
            for (std::size_t more = random() % 4; more > 0 && node > 0; --more)
                sources.set(node - 1 - random() % std::min<std::size_t>(node, 9));
            bytes.push_back(1 + static_cast<double>(random() % 100));
            registers.push_back(static_cast<double>(random() % 30));
            reads.push_back(sources);
            plan::FusionGraph::Node& added = graph.add(sources);
            for (const std::size_t source : members_of(sources)) added.partners[source] = bytes[source];
        }
    }

    double cost(const NodeSet& group) const {
        double total = 0;
        double held = 0;
        NodeSet read_outside;
        for (std::size_t node = 0; node < reads.size(); ++node) read_outside |= group[node] ? NodeSet{} : reads[node];
        for (const std::size_t node : members_of(group)) {
            for (const std::size_t source : members_of(reads[node] & ~group)) total += bytes[source];
            total += read_outside[node] ? bytes[node] : 0;
            held += registers[node];
        }
        return total + std::max(0.0, held - 40) * std::max(0.0, held - 40) / 4;
    }

    double cost(const std::vector<NodeSet>& groups) const {
        double total = 0;
        for (const NodeSet& group : groups) total += cost(group);
        return total;
    }

    bool is_ready(const NodeSet& group, const NodeSet& done) const {
        return (group & done).none() && std::ranges::all_of(members_of(group), [&](std::size_t node) {
                   return (reads[node] & ~(done | group)).none();
               });
    }

    /// Tries every sequence of groups that can run, connected or not.
    double brute_force() const {
        std::vector<double> least(std::size_t{1} << reads.size(), std::numeric_limits<double>::infinity());
        std::vector<double> costs;
        for (std::size_t group = 0; group < least.size(); ++group) costs.push_back(cost(NodeSet(group)));
        least[0] = 0;
        for (std::size_t done = 1; done < least.size(); ++done) {
            if (!is_ready(NodeSet(done), {})) continue;
            for (std::size_t last = done; last > 0; last = (last - 1) & done)
                least[done] = std::min(least[done], least[done & ~last] + costs[last]);
        }
        return least.back();
    }

    void expect_runs(const std::vector<NodeSet>& groups) const {
        NodeSet done;
        for (const NodeSet& group : groups) {
            EXPECT_TRUE(is_ready(group, done));
            done |= group;
        }
        EXPECT_EQ(done.count(), reads.size());
    }

    plan::FusionGraph graph;
    std::vector<NodeSet> reads;
    std::vector<double> bytes;
    std::vector<double> registers;
};

TEST(Fusions, AreThoseThatBruteForceFinds) {
    std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same graphs on every run
    int mixed = 0;
    for (std::size_t trial = 0; trial < 100; ++trial) {
        const RandomMaps maps(1 + trial % 10, random);
        const auto groups = plan::cheapest_cover(
            maps.graph, [&](const NodeSet& group) { return maps.cost(group); }, {}, SIZE_MAX);
        maps.expect_runs(groups);
        EXPECT_NEAR(maps.cost(groups), maps.brute_force(), 1e-9) << "trial " << trial;
        mixed += groups.size() > 1 && groups.size() < maps.reads.size() ? 1 : 0;
    }
    EXPECT_GT(mixed, 50);
}

TEST(Fusions, NeverWaitForEachOther) {
    // 0 and 3 would fuse well, as would 1 and 2, but then each pair needs a result of the other.
    plan::FusionGraph graph;
    graph.add({});
    graph.add({});
    graph.add(0b11).partners = {{0, 1}, {1, 1}};
    graph.add(0b11).partners = {{0, 1}, {1, 1}};
    const auto cost = [](const NodeSet& group) {
        return group == 0b1001 ? 1.0 : group == 0b0110 ? 1.5 : group.count() == 1 ? std::optional(1.0) : std::nullopt;
    };
    for (const std::size_t budget : {0, 100})
        EXPECT_THAT(plan::cheapest_cover(graph, cost, {}, budget), testing::SizeIs(3));
    EXPECT_THAT(plan::cheapest_cover(graph, cost, {}, 100), ElementsAre(0b0010, 0b1001, 0b0100));
}

TEST(Fusions, CostFewGroupsOfALargeGraph) {
    std::mt19937 random(2);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same graph on every run
    const RandomMaps maps(200, random);
    std::size_t costed = 0;
    const auto cost = [&](const NodeSet& group) {
        costed += group.count();
        return maps.cost(group);
    };
    const auto groups = plan::cheapest_cover(maps.graph, cost, {}, 600);
    maps.expect_runs(groups);
    EXPECT_LT(costed, 3200);
    double apart = 0;
    for (std::size_t node = 0; node < 200; ++node) apart += maps.cost(NodeSet().set(node));
    EXPECT_LT(maps.cost(groups), 0.75 * apart);
}

using Groups = std::vector<std::vector<std::string>>;

/// The stages of each kernel with several cells.
Groups groups_of(const plan::Report& report) {
    Groups groups;
    for (const plan::KernelReport& kernel : report.kernels) {
        if (!kernel.tile.empty()) groups.push_back(kernel.stages);
    }
    return groups;
}

class Fused : public testing::TestWithParam<std::string> {
protected:
    static plan::Report plan_of(const std::string& source, const std::string& words, const std::string& pins = "") {
        return driver::explain(outline(source, words), on(GetParam(), pins));
    }
};
INSTANTIATE_TEST_SUITE_P(Plans, Fused, testing::Values(cpu, gpu),
                         [](const auto& info) { return info.param == cpu ? "cpu" : "gpu"; });

TEST_P(Fused, ChainsThatAreInterleaved) {
    const plan::Report report = plan_of(R"(kernel k(a: f32[N], b: f32[M]) -> (a, b) {
        let p[i: N] = a[i] * 2; let q[i: M] = b[i] * 3
        a[i: N] = p[i] + 1; b[i: M] = q[i] + 1 })",
                                        "N=50000000 M=40000000");
    EXPECT_EQ(groups_of(report), (Groups{{"p", "a"}, {"q", "b"}}));
    EXPECT_NEAR(report.kernels.at(0).global_bytes, 8 * 5e7, 1e6);
    EXPECT_EQ(report.unfused.kernels, 4);
    EXPECT_GT(report.unfused.predicted_seconds, 1.3 * report.predicted_seconds);
}

TEST_P(Fused, NoGroupThatAPathLeavesAndReenters) {
    const plan::Report report = plan_of(R"(kernel k(a: f32[N]) -> (c: f32[N]) {
        let p[i: N] = a[i] * 2; let q[i: N] = p[N - 1 - i]; c[i: N] = p[i] + q[i] })",
                                        "N=50000000", "fuse=all");
    EXPECT_EQ(groups_of(report), (Groups{{"p"}, {"q", "c"}}));
}

TEST_P(Fused, NoWriteAheadOfARead) {
    const plan::Report report = plan_of(R"(kernel k(a: f32[N], b: f32[M, M]) -> (a, b) {
        let p[i: N] = a[i] * 2; b[i: M, j: M] = p[i] + a[j]; a[i: N] = p[i] + 1 })",
                                        "N=50000000 M=6000", "fuse=all");
    EXPECT_EQ(groups_of(report), (Groups{{"p"}, {"b"}, {"a"}}));
}

TEST_P(Fused, AMapWithItsTotals) {
    const plan::Report report = plan_of(R"(kernel k(w: f32[N], v: f32[N]) -> (z: f32[N], r: f32, top: f32) {
        z = w - 2 * v; r = sum[i: N](z[i] * v[i]); top = max[i: N](z[i]) })",
                                        "N=50000000");
    EXPECT_EQ(groups_of(report), (Groups{{"z", "sum", "max"}}));
    EXPECT_NEAR(report.kernels.at(0).global_bytes, 12 * 5e7, 1e6);
}

TEST_P(Fused, RowAndColumnSumsInOnePass) {
    const plan::Report report = plan_of(R"(kernel k(A: f32[M, N], p: f32[N], r: f32[M]) -> (q: f32[M], s: f32[N]) {
        q[i: M] = sum[j: N](A[i, j] * p[j]); s[j: N] = sum[i: M](A[i, j] * r[i]) })",
                                        "M=8192 N=8192");
    double bytes = 0;
    for (const plan::KernelReport& kernel : report.kernels) bytes += kernel.global_bytes;
    EXPECT_LT(bytes, 1.05 * 4 * 8192 * 8192);
}

}  // namespace
}  // namespace tegula::test
