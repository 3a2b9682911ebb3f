#include "ranks/needs.h"

#include <algorithm>

namespace tegula::ranks {
namespace {

using namespace ir;

std::int64_t cut(Span cells, std::int64_t part, std::int64_t parts) {
    return cells.begin + static_cast<std::int64_t>(prepare::Wide{cells.size()} * part / parts);
}

/// Each cell moved by each offset.
Cells spread(const Cells& cells, Span offsets) {
    Cells moved;
    for (const Span span : cells.spans()) moved.add({span.begin + offsets.begin, span.end + offsets.end - 1});
    return moved;
}

void add_needs(Needs& needs, const Needs& more) {
    for (const auto& [array, cells] : more) needs[array].add(cells);
}

}  // namespace

Span Share::own(std::size_t level) const {
    const Span cells = dimension->levels[level];
    return {part == 0 ? -far_away : cut(cells, part, parts),
            part == parts - 1 ? far_away : cut(cells, part + 1, parts)};
}

Span Share::own(VarId array) const {
    const Dimension::Member& member = dimension->arrays.at(array);
    return (Cells(own(member.level)) & Span{0, member.extent}).hull();
}

std::vector<std::pair<std::int64_t, Cells>> Share::owners(VarId array, const Cells& cells) const {
    const std::int64_t extent = dimension->levels[dimension->arrays.at(array).level].size();
    std::vector<std::pair<std::int64_t, Cells>> owners;
    for (const Span span : cells.spans()) {
        for (std::int64_t cell = span.begin; cell < span.end;) {
            const auto owner = static_cast<std::int64_t>((prepare::Wide{cell + 1} * parts - 1) / extent);
            const std::int64_t end = std::min(span.end, Share{dimension, parts, owner}.own(array).end);
            if (owners.empty() || owners.back().first != owner) owners.emplace_back(owner, Cells{});
            owners.back().second.add({cell, end});
            cell = end;
        }
    }
    return owners;
}

Demand::Demand(const Survey& survey, std::size_t dimension, Share share, bool owns)
    : survey_(&survey), dimension_(dimension), share_(share), owns_(owns), windows_(share.dimension->levels.size()) {}

Needs Demand::own_cells(const VarSet& vars) const {
    Needs needs;
    for (const VarId var : vars) {
        if (share_.dimension->arrays.contains(var)) needs[var] = share_.own(var);
    }
    return needs;
}

void Demand::hold(const Needs& needs) {
    for (const auto& [array, cells] : needs) windows_[share_.dimension->arrays.at(array).level].add(cells);
}

Cells Demand::window(VarId array) const {
    const Dimension::Member& member = share_.dimension->arrays.at(array);
    return windows_[member.level] & Span{0, member.extent};
}

Cells Demand::computed(const Stage& stage) const {
    const auto found = computed_.find(&stage);
    return found == computed_.end() ? Cells{} : found->second;
}

void Demand::pass_back(const For& loop, std::int64_t turns, Needs& needs) {
    const Needs after = needs;
    for (std::int64_t turn = 0; turn < turns; ++turn) {
        Needs before = needs;
        pass_back(loop.body, before, after);
        add_needs(before, needs);
        if (before == needs) return;
        needs = std::move(before);
    }
}

void Demand::pass_back(const Block& block, Needs& needs, const Needs& at_break) {
    for (auto stmt = block.rbegin(); stmt != block.rend(); ++stmt) pass_back(*stmt, needs, at_break);
}

void Demand::pass_back(const Stmt& stmt, Needs& needs, const Needs& at_break) {
    if (const Stage* stage = survey_->stage_at(stmt)) return pass_back(*stage, needs);
    if (const auto* declare = as<Declare>(stmt)) needs.erase(declare->var);
    if (as<Break>(stmt) != nullptr) needs = at_break;
    if (const auto* copy = as<Copy>(stmt); copy != nullptr && needs.contains(copy->to)) {
        const Cells cells = needs.extract(copy->to).mapped();
        needs[copy->from].add(cells);
    }
    if (const auto* loop = as<For>(stmt)) {
        const bool is_fixed = integer_of(survey_->kernel(), loop->range.begin) &&
                              integer_of(survey_->kernel(), loop->range.end) && !breaks_out(loop->body);
        pass_back(*loop, is_fixed ? survey_->turns.at(loop) : far_away, needs);
    }
    if (const auto* branch = as<If>(stmt)) {
        Needs otherwise = needs;
        pass_back(branch->otherwise, otherwise, at_break);
        pass_back(branch->then, needs, at_break);
        add_needs(needs, otherwise);
    }
}

Cells Demand::cells_to_compute(const Stage& stage, const Needs& needs) const {
    const Placement& placement = stage.along[dimension_];
    Cells cells;
    if (placement.is_essential && !placement.anchor) return Span{0, 1};
    if (placement.is_essential && owns_) cells.add(share_.own(placement.level));
    for (const Footprint& footprint : placement.footprints) {
        const Access& access = stage.accesses[footprint.access];
        const auto needed = needs.find(access.array);
        if (access.load || needed == needs.end()) continue;
        if (footprint.kind == Footprint::Kind::Offset) {
            cells.add(spread(needed->second, {1 - footprint.cells.end, 1 - footprint.cells.begin}));
        } else if (footprint.kind == Footprint::Kind::Follows) {
            cells.add(survey_->images.preimage(access.closed[footprint.axis], stage.ranges[placement.range.value()].var,
                                               placement.cells, needed->second));
        } else if (!(needed->second & footprint.cells).empty()) {
            return Span{0, 1};
        }
    }
    return cells & placement.cells;
}

void Demand::pass_back(const Stage& stage, Needs& needs) {
    const Placement& placement = stage.along[dimension_];
    const Cells cells = cells_to_compute(stage, needs);
    if (cells.empty()) return;
    computed_[&stage].add(cells);
    if (placement.range) windows_[placement.level].add(cells);
    for (const Footprint& footprint : placement.footprints) {
        const Access& access = stage.accesses[footprint.access];
        if (!access.load) continue;
        const Dimension::Member& member = share_.dimension->arrays.at(access.array);
        const Cells subscripts = footprint.kind == Footprint::Kind::Fixed ? Cells(footprint.cells)
                                 : footprint.kind == Footprint::Kind::Offset
                                     ? spread(cells, footprint.cells)
                                     : survey_->images.image(access.closed[footprint.axis],
                                                             stage.ranges[placement.range.value()].var, cells);
        const Cells landed = landings(subscripts, access.borders[footprint.axis], member.extent);
        needs[access.array].add(landed);
        Cells& window = windows_[member.level];
        window.add(landed);
        if (!footprint.is_near) continue;
        // An offset means the same in the window only if that has no gap from a cell to what it reads, or to the end
        // at which the read turns around.
        const Cells between = spread(
            cells, {std::min<std::int64_t>(footprint.cells.begin, 0), std::max<std::int64_t>(footprint.cells.end, 1)});
        window.add(between);
        if (!turns_around(access.borders[footprint.axis])) continue;
        window.add({between.hull().begin, 0});
        window.add({member.extent, between.hull().end});
    }
}

}  // namespace tegula::ranks
