#include "ranks/layout.h"

#include <algorithm>
#include <utility>

namespace tegula::ranks {
namespace {

using namespace ir;

Needs piece_needs(const Piece& piece, Demand& demand) {
    VarSet kept;
    std::ranges::set_intersection(piece.writes, piece.live_after, std::inserter(kept, kept.end()));
    return Division::needs_of(piece, demand, demand.own_cells(kept));
}

/// Lengthens the windows that cut long rows to whole vectors, so that every row starts as the first does.
void align_rows(const Kernel& kernel, Demand& demand) {
    constexpr std::int64_t row_multiple = 16;
    constexpr std::int64_t long_row = 512;
    for (const auto& [array, member] : demand.share().dimension->arrays) {
        const Cells window = demand.window(array);
        if (member.axis == 0 || member.axis + 1 < kernel[array].shape.size() || window.size() < long_row ||
            member.extent < demand.share().dimension->levels[member.level].end)
            continue;
        const std::int64_t more = (row_multiple - window.size() % row_multiple) % row_multiple;
        const Span span = window.spans().front();
        demand.hold({{array, span.end + more <= member.extent
                                 ? Span{span.end, span.end + more}
                                 : Span{std::max<std::int64_t>(0, span.begin - more), span.begin}}});
    }
}

Cells need_of(const Needs& needs, VarId array) {
    const auto found = needs.find(array);
    return found == needs.end() ? Cells{} : found->second;
}

}  // namespace

Layout::Layout(const Division& division, std::int64_t rank)
    : division_(&division), parts_(division.parts_of(rank)), needs_(division.pieces.size()) {
    for (const std::size_t dimension : division.cut) {
        const Share share = division.share(dimension, parts_[dimension]);
        Demand& demand = demands_.try_emplace(dimension, *division.survey, dimension, share).first->second;
        for (const auto& [array, member] : share.dimension->arrays) demand.hold({{array, share.own(array)}});
        for (std::size_t i = 0; i < needs_.size(); ++i) needs_[i][dimension] = piece_needs(division.pieces[i], demand);
        align_rows(division.survey->kernel(), demand);
    }
}

Layout::Layout(const Layout& whole, std::size_t piece, const std::vector<Letter>& letters)
    : division_(whole.division_), parts_(whole.parts_), owns_(false) {
    for (const std::size_t dimension : division_->cut) {
        const Share share = division_->share(dimension, parts_[dimension]);
        Needs targets;
        for (const Letter& letter : letters) {
            for (const auto& [array, region] : letter.regions) {
                const auto member = share.dimension->arrays.find(array);
                if (member != share.dimension->arrays.end()) targets[array].add(region[member->second.axis]);
            }
        }
        Demand& demand = demands_.try_emplace(dimension, *division_->survey, dimension, share, false).first->second;
        Division::needs_of(division_->pieces[piece], demand, std::move(targets));
    }
}

Region Layout::region_of(VarId var, const std::function<Cells(const Demand&)>& cells) const {
    const Survey& survey = *division_->survey;
    Region region;
    for (const std::int64_t extent : outline_of(survey.kernel(), survey.call.arguments, var).shape)
        region.emplace_back(Span{0, extent});
    for (const auto& [dimension, demand] : demands_) {
        const auto member = survey.dimensions[dimension].arrays.find(var);
        if (member != survey.dimensions[dimension].arrays.end()) region[member->second.axis] = cells(demand);
    }
    return region;
}

Region Layout::window(VarId var) const {
    return region_of(var, [&](const Demand& demand) { return demand.window(var); });
}

Region Layout::own(VarId var) const {
    return region_of(var, [&](const Demand& demand) { return demand.share().own(var); });
}

std::int64_t Layout::bytes_of(VarId var, const Region& region) const {
    const Var& info = division_->survey->kernel()[var];
    return checked_bytes(info.type, shape_of(region), "'" + info.name + "'") * (info.complex ? 2 : 1);
}

std::vector<Letter> Layout::letters(std::size_t piece, const Partners& partners) const {
    VarSet arrays;
    for (const std::size_t dimension : division_->cut) {
        for (const auto& [array, member] : division_->survey->dimensions[dimension].arrays) arrays.insert(array);
    }
    std::map<std::int64_t, Letter> letters;
    for (const VarId array : arrays) {
        // A parameter comes with its halos.
        if (division_->survey->kernel()[array].role == Role::Input ||
            !division_->pieces[piece].live_before.contains(array))
            continue;
        std::vector<std::pair<std::vector<std::int64_t>, Region>> peers{{parts_, own(array)}};
        for (const std::size_t dimension : division_->cut) {
            const auto& members = division_->survey->dimensions[dimension].arrays;
            if (!members.contains(array)) continue;
            const auto along = partners(array, dimension);
            for (const auto& peer : std::exchange(peers, {})) {
                for (const auto& [part, cells] : along) {
                    peers.push_back(peer);
                    peers.back().first[dimension] = part;
                    peers.back().second[members.at(array).axis] = cells;
                }
            }
        }
        for (auto& [parts, region] : peers) {
            if (parts == parts_ || size_of(region) == 0) continue;
            Letter& letter = letters[division_->rank_of(parts)];
            letter.peer = division_->rank_of(parts);
            letter.dimension = std::ranges::mismatch(parts, parts_).in1 - parts.begin();
            letter.regions[array] = std::move(region);
        }
    }
    std::vector<Letter> all;
    for (auto& [peer, letter] : letters) all.push_back(std::move(letter));
    return all;
}

std::vector<Letter> Layout::arrivals(std::size_t piece) const {
    return letters(piece, [&](VarId array, std::size_t dimension) {
        return demand(dimension).share().owners(array, need_of(needs_[piece].at(dimension), array));
    });
}

std::vector<Letter> Layout::departures(std::size_t piece, bool asks_all) const {
    std::map<std::size_t, std::map<std::int64_t, Needs>> others;
    for (const std::size_t dimension : division_->cut) {
        std::map<std::int64_t, Needs>& along = others[dimension];
        const std::int64_t reach = asks_all ? division_->grid[dimension] : 1;
        const Cells near =
            Cells(Span{parts_[dimension] - reach, parts_[dimension] + reach + 1}) & Span{0, division_->grid[dimension]};
        for (std::int64_t part = near.hull().begin; part < near.hull().end; ++part) along[part];
        for (const auto& [array, cells] : needs_[piece].at(dimension)) {
            for (const auto& [part, owned] : demand(dimension).share().owners(array, cells)) along[part];
        }
        for (auto& [part, needs] : along) {
            Demand other(*division_->survey, dimension, division_->share(dimension, part));
            needs = piece_needs(division_->pieces[piece], other);
        }
    }
    return letters(piece, [&](VarId array, std::size_t dimension) {
        std::vector<std::pair<std::int64_t, Cells>> takers;
        for (const auto& [part, needs] : others.at(dimension)) {
            Cells cells = need_of(needs, array) & demand(dimension).share().own(array);
            if (!cells.empty()) takers.emplace_back(part, std::move(cells));
        }
        return takers;
    });
}

std::vector<std::vector<Letter>> by_dimension(const std::vector<Letter>& letters, const VarSet& arrays) {
    std::map<std::size_t, std::vector<Letter>> sorted;
    for (Letter letter : letters) {
        std::erase_if(letter.regions, [&](const auto& entry) { return !arrays.contains(entry.first); });
        if (!letter.regions.empty()) sorted[letter.dimension].push_back(letter);
    }
    std::vector<std::vector<Letter>> all;
    for (auto& [dimension, some] : sorted) all.push_back(std::move(some));
    return all;
}

VarSet arrays_in(const std::vector<Letter>& letters) {
    VarSet arrays;
    for (const Letter& letter : letters) {
        for (const auto& [array, region] : letter.regions) arrays.insert(array);
    }
    return arrays;
}

}  // namespace tegula::ranks
