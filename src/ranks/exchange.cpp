#include "ranks/exchange.h"

#include <utility>

#include "support/memory.h"

namespace tegula::ranks {
namespace {

constexpr int halo_tag = 0;
/// Each region starts at a multiple of this, so that it is copied in whole words.
constexpr std::size_t region_alignment = 16;

}  // namespace

int element_bytes(const ir::Var& var) { return byte_size(var.type) * (var.complex ? 2 : 1); }

Exchange::Exchange(const Layout& layout, std::size_t piece, network::Communicator& network, runtime::Backend& backend)
    : layout_(layout),
      network_(network),
      backend_(backend),
      arrivals_(layout.arrivals(piece)),
      departures_(layout.departures(piece, true)) {
    const auto make_room = [&](const Letter& letter) {
        for (const auto& [array, region] : letter.regions) arrays_.insert(array);
        return allocate_bytes(for_each_region(letter, arrays_, nullptr, {}), "a message between ranks");
    };
    for (const Letter& letter : arrivals_) incoming_.push_back(make_room(letter));
    for (const Letter& letter : departures_) outgoing_.push_back(make_room(letter));
}

std::size_t Exchange::for_each_region(const Letter& letter, const ir::VarSet& arrays, std::byte* buffer,
                                      const std::function<void(ir::VarId, const Holder&, int)>& visit) const {
    std::size_t bytes = 0;
    for (const auto& [array, region] : letter.regions) {
        if (!arrays.contains(array)) continue;
        const int element = element_bytes(layout_.division().survey->kernel()[array]);
        bytes = (bytes + region_alignment - 1) / region_alignment * region_alignment;
        if (visit) visit(array, {buffer + bytes, region, true}, element);
        bytes += size_of(region) * element;
    }
    return bytes;
}

void Exchange::expect(const ir::VarSet& arrays) {
    transfers_.clear();
    for (std::size_t i = 0; i < arrivals_.size(); ++i) {
        const std::size_t bytes = for_each_region(arrivals_[i], arrays, nullptr, {});
        if (bytes > 0)
            transfers_.push_back(
                network_.receive(static_cast<int>(arrivals_[i].peer), halo_tag, {incoming_[i], bytes}));
    }
}

void Exchange::send(const ir::VarSet& arrays, const std::function<Holder(ir::VarId)>& source,
                    std::optional<std::size_t> dimension) {
    const auto pack = [&](ir::VarId array, const Holder& packed, int element) {
        copy_cells(backend_, packed, source(array), packed.cells, element);
    };
    for (std::size_t i = 0; i < departures_.size(); ++i) {
        const Letter& letter = departures_[i];
        if (dimension.value_or(letter.dimension) != letter.dimension) continue;
        const std::size_t bytes = for_each_region(letter, arrays, outgoing_[i].get(), pack);
        if (bytes > 0)
            transfers_.push_back(network_.send(static_cast<int>(letter.peer), halo_tag, {outgoing_[i], bytes}));
    }
}

void Exchange::finish(const ir::VarSet& arrays, const std::function<Holder(ir::VarId)>& target) {
    network_.wait(std::exchange(transfers_, {}));
    const auto unpack = [&](ir::VarId array, const Holder& packed, int element) {
        copy_cells(backend_, target(array), packed, packed.cells, element);
    };
    for (std::size_t i = 0; i < arrivals_.size(); ++i)
        for_each_region(arrivals_[i], arrays, incoming_[i].get(), unpack);
}

}  // namespace tegula::ranks
