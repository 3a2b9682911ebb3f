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
    : layout_(layout), network_(network), backend_(backend) {
    const auto add = [&](const std::vector<Letter>& letters, std::vector<Message>& messages) {
        for (const Letter& letter : letters) messages.push_back({letter});
        arrays_.merge(arrays_in(letters));
    };
    add(layout.arrivals(piece), incoming_);
    add(layout.departures(piece, true), outgoing_);
}

std::vector<Letter> Exchange::departures() const {
    std::vector<Letter> letters;
    for (const Message& message : outgoing_) letters.push_back(message.letter);
    return letters;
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

network::Buffer Exchange::buffer_for(Message& message, const ir::VarSet& arrays, const Holders& holders) const {
    const std::size_t bytes = for_each_region(message.letter, arrays, nullptr, {});
    message.is_packed = false;
    if (bytes == 0) return {};
    for (const auto& [array, region] : message.letter.regions) {
        const int element = element_bytes(layout_.division().survey->kernel()[array]);
        const bool is_alone = arrays.contains(array) && static_cast<std::int64_t>(bytes) == size_of(region) * element;
        if (!is_alone || !holders || !backend_.shares_host_memory()) continue;
        const Holder holder = holders(array);
        if (const auto start = start_of_run(holder.cells, region))
            return {{holder.block, static_cast<std::byte*>(holder.memory) + *start * element}, bytes};
    }
    message.is_packed = true;
    if (message.room.bytes < bytes) message.room = {allocate_bytes(bytes, "a message between ranks"), bytes};
    return {message.room.data, bytes};
}

void Exchange::expect(const ir::VarSet& arrays, const Holders& targets) {
    transfers_.clear();
    for (Message& message : incoming_) {
        const network::Buffer buffer = buffer_for(message, arrays, targets);
        if (buffer.bytes > 0)
            transfers_.push_back(network_.receive(static_cast<int>(message.letter.peer), halo_tag, buffer));
    }
}

void Exchange::send(const ir::VarSet& arrays, const Holders& sources, std::optional<std::size_t> dimension) {
    const auto pack = [&](ir::VarId array, const Holder& packed, int element) {
        copy_cells(backend_, packed, sources(array), packed.cells, element);
    };
    for (Message& message : outgoing_) {
        if (dimension.value_or(message.letter.dimension) != message.letter.dimension) continue;
        const network::Buffer buffer = buffer_for(message, arrays, sources);
        if (message.is_packed) for_each_region(message.letter, arrays, buffer.data.get(), pack);
        if (buffer.bytes > 0)
            transfers_.push_back(network_.send(static_cast<int>(message.letter.peer), halo_tag, buffer));
    }
}

void Exchange::finish(const ir::VarSet& arrays, const Holders& targets) {
    network_.wait(std::exchange(transfers_, {}));
    const auto unpack = [&](ir::VarId array, const Holder& packed, int element) {
        copy_cells(backend_, targets(array), packed, packed.cells, element);
    };
    for (const Message& message : incoming_) {
        if (message.is_packed) for_each_region(message.letter, arrays, message.room.data.get(), unpack);
    }
}

}  // namespace tegula::ranks
