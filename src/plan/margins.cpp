#include "plan/margins.h"

#include <algorithm>

#include "prepare/accesses.h"

namespace tegula::plan {
namespace {

/// A box no thicker than this has few enough cells to be set one at a time.
constexpr std::int64_t thickest_patch = 8;

/// One member's use of a layer.
struct Use {
    int member = 0;
    Source source;
    Margins reach;
    std::optional<int> rim_of;  ///< The layer whose rim it carries over.
};

std::vector<Use> uses_of(const Group& group) {
    std::vector<Use> uses;
    for (int i = 0; i < static_cast<int>(group.members.size()); ++i) {
        for (const auto& [key, read] : group.members[i].reads) uses.push_back({i, read.source, read.reach});
        for (const Member::Result& result : group.members[i].results) {
            if (result.old) uses.push_back({i, *result.old, Margins(group.rank()), result.layer});
        }
    }
    std::erase_if(uses, [](const Use& use) { return use.source.layer == Source::zeros; });
    std::ranges::reverse(uses);
    return uses;
}

/// One member must keep ahead of another: distance[ahead] + age * growth >= distance[behind] + gap.
struct Order {
    int ahead = 0;
    int behind = 0;
    int age = 0;
    std::int64_t gap = 0;
};

/// Distances for each member, and their growth per time step, that keep some Orders.
struct Solution {
    std::vector<std::int64_t> distances;
    std::int64_t growth = 0;
};

using Reached = std::function<std::int64_t(const Use&)>;

/// Every producer stays ahead of its consumers.
std::vector<Order> orders_of(const Group& group, const std::vector<Use>& uses, const Reached& reach) {
    std::vector<Order> orders;
    for (const Use& use : uses) {
        if (const std::optional<int> producer = group.layers[use.source.layer].member)
            orders.push_back({*producer, use.member, use.source.age, reach(use)});
    }
    return orders;
}

std::optional<Solution> try_growth(const Group& group, const std::vector<Order>& orders, std::int64_t growth) {
    Solution solution{std::vector<std::int64_t>(group.members.size()), growth};
    for (std::size_t round = 0; round <= group.members.size(); ++round) {
        bool changed = false;
        for (const Order& order : orders) {
            const std::int64_t needed = solution.distances[order.behind] + order.gap - order.age * growth;
            if (solution.distances[order.ahead] >= needed) continue;
            solution.distances[order.ahead] = needed;
            changed = true;
        }
        if (!changed) return solution;
    }
    return std::nullopt;
}

Solution least_growth(const Group& group, const std::vector<Order>& orders, std::int64_t at_least) {
    std::int64_t enough = at_least;
    for (const Order& order : orders) enough += order.gap;
    while (at_least < enough) {
        const std::int64_t middle = (at_least + enough) / 2;
        if (try_growth(group, orders, middle)) {
            enough = middle;
        } else {
            at_least = middle + 1;
        }
    }
    return try_growth(group, orders, enough).value();
}

void find_ghost_zones(Group& group, const std::vector<Use>& uses, std::size_t axis, std::int64_t Margin::*side) {
    const Reached reach = [&](const Use& use) { return use.reach[axis].*side; };
    const Solution solution = least_growth(group, orders_of(group, uses, reach), 0);
    group.growth[axis].*side = solution.growth;
    for (std::size_t i = 0; i < group.members.size(); ++i) group.members[i].margins[axis].*side = solution.distances[i];
    for (const Use& use : uses) {
        group.apron_width[axis] = std::max(group.apron_width[axis], reach(use));
        for (Layer::Input& input : group.layers[use.source.layer].inputs) {
            if (use.source.age < input.age) continue;
            const std::int64_t steps_later = use.source.age - input.age;
            std::int64_t& margin = input.margins[axis].*side;
            margin = std::max(margin, solution.distances[use.member] + reach(use) - steps_later * solution.growth);
        }
    }
}

bool sets_few_cells(const ir::Kernel& kernel, const Member& member) {
    const auto is_thin = [&](const Member::Span& span) {
        return !span.var ||
               prepare::difference(kernel, span.end, span.begin).value_or(thickest_patch + 1) <= thickest_patch;
    };
    return member.kind == Member::Kind::Injection ||
           (member.results.size() == 1 && std::ranges::any_of(member.spans, is_thin));
}

/// Whether a member's read of the old values could see one that it has already set.
bool may_see_patch(const Member& member, const Read& read) {
    bool off_slice = false;
    for (std::size_t axis = 0; axis < member.spans.size(); ++axis)
        off_slice = off_slice || (!member.spans[axis].var && read.offsets[axis] != 0);
    const bool own_cell = std::ranges::count(read.offsets, 0) == std::ssize(read.offsets);
    return member.has_points() || !(off_slice || own_cell) ||
           std::ranges::count(read.borders, ir::Border::Inside) < std::ssize(read.borders);
}

/// Layers that share storage share one row for a Constant border.
bool fills_agree(const Group& group) {
    std::set<ir::ExprId> fills;
    for (const Layer& layer : group.layers) {
        if (layer.apron[0] == ir::Border::Constant) fills.insert(layer.fill);
    }
    return fills.size() <= 1;
}

/// Whether a member can set its cells among the old values: it is the last to need those.
bool can_patch(const Group& group, const std::vector<Use>& uses, int index, const Member::Result& result) {
    const Member& member = group.members[index];
    const Source old = result.old.value_or(Source{});
    if (old.layer == Source::zeros || !group.layers[old.layer].member) return false;
    const auto is_harmed = [&](const auto& entry) {
        const Source source = entry.second.source;
        return source.layer == old.layer && source.age == old.age && may_see_patch(member, entry.second);
    };
    const auto comes_later = [&](const Use& use) {
        return use.source.layer == old.layer && (std::pair(use.source.age, use.member) > std::pair(old.age, index) ||
                                                 (use.member != index && !fills_agree(group)));
    };
    const auto is_kept = [&](const Group::Output& output) {
        return output.source.layer == old.layer && output.source.age >= old.age;
    };
    const auto shares_old = [&](const Member::Result& other) {
        return &other != &result && other.old && other.old->layer == old.layer;
    };
    return std::ranges::none_of(member.reads, is_harmed) && std::ranges::none_of(uses, comes_later) &&
           std::ranges::none_of(group.outputs, is_kept) && std::ranges::none_of(member.results, shares_old);
}

/// The layer and age at the start of a chain of patches; nothing if the chain is a ring, which no member fills.
std::optional<Source> patched_source(const Group& group, int layer) {
    Source source{layer};
    for (std::size_t links = 0; links <= group.layers.size(); ++links) {
        const std::optional<int> member = group.layers[source.layer].member;
        if (!member || !group.members[*member].patches) return source;
        const std::vector<Member::Result>& results = group.members[*member].results;
        const Source old = std::ranges::find(results, source.layer, &Member::Result::layer)->old.value();
        source = {old.layer, source.age + old.age};
    }
    return std::nullopt;
}

void find_patches(const ir::Kernel& kernel, Group& group, const std::vector<Use>& uses) {
    for (int i = 0; i < std::ssize(group.members); ++i) {
        Member& member = group.members[i];
        member.patches =
            sets_few_cells(kernel, member) && std::ranges::all_of(member.results, [&](const Member::Result& result) {
                return can_patch(group, uses, i, result);
            });
    }
    for (Member& member : group.members) {
        for (const Member::Result& result : member.results)
            member.patches = member.patches && patched_source(group, result.layer);
    }
    for (int i = 0; i < std::ssize(group.layers); ++i) {
        const Source source = patched_source(group, i).value();
        if (source.layer == i) continue;
        group.layers[i].host = source.layer;
        group.layers[i].host_age = source.age;
    }
}

std::int64_t rows_reached(const Use& use) { return std::max(use.reach[0].before, use.reach[0].after); }

/// A patch must stay behind the rows that the earlier readers of its storage have yet to read.
void add_patch_orders(const Group& group, const std::vector<Use>& uses, std::vector<Order>& orders) {
    for (const Layer& patch : group.layers) {
        if (!patch.host) continue;
        for (const Use& use : uses) {
            const Layer& read = group.layers[use.source.layer];
            const int age = patch.host_age - read.host_age - use.source.age;
            const bool is_earlier = age > 0 || (age == 0 && use.member < patch.member.value());
            if (group.owner(use.source.layer) == *patch.host && is_earlier)
                orders.push_back({use.member, patch.member.value(), age, use.reach[0].before});
        }
    }
}

/// A member that reads its own earlier result only at the cell itself can store the new one in its place.
bool can_overwrite(const Group& group, const Use& use) {
    const Member& member = group.members[use.member];
    // Rims are carried over one result at a time, so another's may be gone by then.
    if (use.rim_of && *use.rim_of != group.owner(use.source.layer)) return false;
    return group.layers[group.owner(use.source.layer)].member == use.member && member.kind == Member::Kind::Box &&
           std::ranges::all_of(member.spans, [](const Member::Span& span) { return static_cast<bool>(span.var); }) &&
           std::ranges::all_of(use.reach, [](Margin reach) { return reach.before + reach.after == 0; });
}

/// Time steps share a layer's copies in turn. A copy may be written again once all its readers have passed those rows.
void find_rings(Group& group, const std::vector<Use>& uses) {
    const bool steps_must_lag = group.loop != nullptr && group.apron_width[0] > 0;
    std::vector<Order> orders = orders_of(group, uses, rows_reached);
    add_patch_orders(group, uses, orders);
    const Solution solution = least_growth(group, orders, steps_must_lag ? 1 : 0);
    const std::int64_t growth = group.lead_growth = solution.growth;
    for (std::size_t i = 0; i < group.members.size(); ++i) group.members[i].lead = solution.distances[i];
    for (int i = 0; i < std::ssize(group.layers); ++i) {
        Layer& layer = group.layers[i];
        Layer& owner = group.layers[group.owner(i)];
        layer.oldest_row = layer.lead = layer.member ? solution.distances[*layer.member] : 0;
        for (const Layer::Input& input : layer.inputs)
            owner.oldest_input = std::max(owner.oldest_input, input.age + layer.host_age);
        owner.copies = std::max(owner.copies, owner.oldest_input);
    }
    for (const Use& use : uses) {
        Layer& layer = group.layers[group.owner(use.source.layer)];
        const std::int64_t oldest = solution.distances[use.member] - rows_reached(use);
        layer.oldest_row = std::min(layer.oldest_row, oldest);
        if (!layer.member) layer.lead = std::max(layer.lead, solution.distances[use.member] + rows_reached(use));
        if (!layer.member || group.loop == nullptr) continue;
        const int age = use.source.age + group.layers[use.source.layer].host_age;
        layer.copies = std::max(layer.copies, age + (*layer.member > use.member || can_overwrite(group, use) ? 0 : 1));
        while (layer.lead - layer.copies * growth > oldest - age * growth) ++layer.copies;
    }
    for (const Group::Output& output : group.outputs) {
        if (output.source.layer == Source::zeros) continue;
        Layer& layer = group.layers[group.owner(output.source.layer)];
        layer.oldest_row = std::min<std::int64_t>(layer.oldest_row, 0);
        layer.copies = std::max(layer.copies, output.source.age + group.layers[output.source.layer].host_age + 1);
    }
    for (Layer& layer : group.layers) {
        if (!layer.host) continue;
        layer.copies = group.layers[*layer.host].copies;
        layer.oldest_row = group.layers[*layer.host].oldest_row;
    }
}

}  // namespace

int copy_of(const Group& group, Source source) {
    return (source.age + group.layers[source.layer].host_age) % group.layers[source.layer].copies;
}

bool overwrites_old(const Group& group, const Member::Result& result) {
    return result.old && result.old->layer != Source::zeros &&
           group.owner(result.old->layer) == group.owner(result.layer) &&
           copy_of(group, *result.old) == copy_of(group, {result.layer});
}

void find_margins(const ir::Kernel& kernel, Group& group) {
    const Margins none(group.rank());
    group.growth = none;
    group.apron_width.assign(group.rank(), 0);
    for (Member& member : group.members) member.margins = none;
    for (Layer& layer : group.layers) {
        for (Layer::Input& input : layer.inputs) input.margins = none;
    }
    const std::vector<Use> uses = uses_of(group);
    for (std::size_t axis = 0; axis < group.rank(); ++axis) {
        find_ghost_zones(group, uses, axis, &Margin::before);
        find_ghost_zones(group, uses, axis, &Margin::after);
    }
    find_patches(kernel, group, uses);
    find_rings(group, uses);
}

}  // namespace tegula::plan
