#include "cluster/grids.h"

#include <algorithm>
#include <map>
#include <utility>

namespace tegula::cluster {
namespace {

/// Grids are compared at a halo of this many steps.
constexpr double typical_halo = 8;
/// A row's ends cost as much as this many cells, which favours cuts across the outer axes.
constexpr double row_end_cells = 16;
/// A grid that leaves this many times the cells of the best is not costed.
constexpr double hopeless_ratio = 2;

std::vector<std::int64_t> divisors_of(std::int64_t number) {
    std::vector<std::int64_t> divisors;
    for (std::int64_t low = 1; low * low <= number; ++low) {
        if (number % low != 0) continue;
        divisors.push_back(low);
        if (low * low < number) divisors.push_back(number / low);
    }
    std::sort(divisors.rbegin(), divisors.rend());
    return divisors;
}

double cells_held(const std::vector<ranks::Axis>& axes, const Grid& grid) {
    double cells = 1;
    for (std::size_t i = 0; i < axes.size(); ++i) {
        const std::int64_t extent = std::max<std::int64_t>(axes[i].extent, 1);
        const std::int64_t own = (extent - 1) / grid[i] + 1;
        const std::int64_t sides = std::min<std::int64_t>(grid[i] - 1, 2);
        const double held = static_cast<double>(own) + typical_halo * static_cast<double>(sides * axes[i].reach);
        cells *= held + (i + 1 == axes.size() ? row_end_cells : 0);
    }
    return cells;
}

/// Visits those that cut the outer axes most, first.
template <class Visit>
void each_grid(Grid& grid, std::size_t axis, std::int64_t count, const std::vector<std::int64_t>& divisors,
               const Visit& visit) {
    if (axis + 1 == grid.size()) {
        grid[axis] = count;
        return visit();
    }
    for (const std::int64_t parts : divisors) {
        if (count % parts != 0) continue;
        grid[axis] = parts;
        each_grid(grid, axis + 1, count / parts, divisors, visit);
    }
}

}  // namespace

std::vector<Grid> promising_grids(const std::vector<ranks::Axis>& axes, std::int64_t count) {
    if (axes.empty()) return {Grid{}};
    using Rated = std::pair<double, Grid>;
    const auto fewer_cells = [](const Rated& a, const Rated& b) { return a.first < b.first; };
    std::map<std::ptrdiff_t, std::vector<Rated>> best_two;  // By the number of axes that are whole.
    Grid grid(axes.size());
    each_grid(grid, 0, count, divisors_of(count), [&] {
        std::vector<Rated>& best = best_two[std::count(grid.begin(), grid.end(), 1)];
        const double cells = cells_held(axes, grid);
        if (best.size() == 2 && cells >= best.back().first) return;
        best.emplace_back(cells, grid);
        std::stable_sort(best.begin(), best.end(), fewer_cells);
        best.resize(std::min<std::size_t>(best.size(), 2));
    });
    std::vector<Rated> chosen;
    std::vector<Rated> seconds;
    for (auto entry = best_two.rbegin(); entry != best_two.rend(); ++entry) {
        chosen.push_back(entry->second.front());
        if (entry->second.size() > 1) seconds.push_back(entry->second.back());
    }
    if (!seconds.empty()) chosen.push_back(*std::min_element(seconds.begin(), seconds.end(), fewer_cells));
    std::stable_sort(chosen.begin(), chosen.end(), fewer_cells);
    std::vector<Grid> grids;
    for (const Rated& rated : chosen) {
        if (rated.first <= hopeless_ratio * chosen.front().first) grids.push_back(rated.second);
    }
    return grids;
}

}  // namespace tegula::cluster
