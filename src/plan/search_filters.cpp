// The part of the search that offers a CPU's filters.

#include "plan/filter.h"
#include "plan/search.h"

namespace tegula::plan {

const std::shared_ptr<const Filter>& Search::filter_of(const prepare::Step& first, std::size_t count) {
    const auto* stage = std::get_if<prepare::Stage>(&first.node);
    const auto [entry, is_new] = filters_.try_emplace({&first, count});
    if (is_new && cpu_ != nullptr && (count > 1 || stage == nullptr || !is_map(program_.call.kernel, *stage)))
        entry->second = find_filter(program_, {&first, count});
    return entry->second;
}

Cover Search::or_filter(Cover other, Subject subject) {
    const std::shared_ptr<const Filter>& filter = filter_of(*subject.first, subject.step_count);
    if (!filter) return other;
    subject.insist = false;
    std::optional<Cover> cover = choose(subject, pins_, [&](const Schedule& pins, const Model::Offer& offer) {
        filter_plans(program_.call.kernel, filter, *cpu_, pins, offer);
    });
    if (!cover || (!other.kernels.empty() && other.seconds <= cover->seconds)) return other;
    for (const FilterMember& member : filter->members) cover->kernels.front().stages.push_back(member.rest.name);
    return *cover;
}

}  // namespace tegula::plan
