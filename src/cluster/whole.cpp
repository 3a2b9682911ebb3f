#include "cluster/whole.h"

#include <algorithm>
#include <cstring>

#include "cluster/runs.h"
#include "network/values.h"
#include "support/memory.h"

namespace tegula::cluster {
namespace {

constexpr int gather_tag = network::tag_limit - 1;
/// A part travels in pieces, so that rank 0 needs little more memory than the whole.
constexpr std::size_t gathered_piece = 8 << 20;

/// Nothing for a copy.
std::string packed_spans(const ranks::Part& part) {
    std::string bytes;
    if (part.is_copy || part.values.size() == 0) return bytes;
    for (const ranks::Cells& cells : part.region) {
        const ranks::Span span = cells.hull();
        bytes.append(reinterpret_cast<const char*>(&span), sizeof span);
    }
    return bytes;
}

ranks::Region unpacked_spans(const std::string& bytes) {
    ranks::Region region;
    for (std::size_t offset = 0; offset < bytes.size(); offset += sizeof(ranks::Span)) {
        ranks::Span span;
        std::memcpy(&span, bytes.data() + offset, sizeof span);
        region.emplace_back(span);
    }
    return region;
}

void send_part(network::Communicator& network, const Array& values) {
    const auto bytes = static_cast<std::size_t>(values.bytes());
    for (std::size_t offset = 0; offset < bytes; offset += gathered_piece) {
        network.wait(network.send(
            0, gather_tag, {{values.data, values.data.get() + offset}, std::min(gathered_piece, bytes - offset)}));
    }
}

/// `next_piece` gives the region's bytes in order.
template <class NextPiece>
void put_in_place(const Array& whole, const ranks::Region& region, const NextPiece& next_piece) {
    const int width = byte_size(whole.type);
    network::Buffer piece;
    std::size_t used = 0;
    Runs runs(whole.shape, region);
    for (ranks::Span run = runs.next(); !run.empty(); run = runs.next()) {
        std::byte* to = whole.data.get() + run.begin * width;
        for (auto left = static_cast<std::size_t>(run.size() * width); left > 0;) {
            if (used == piece.bytes) {
                piece = next_piece();
                used = 0;
            }
            const std::size_t bytes = std::min(left, piece.bytes - used);
            to = std::copy_n(piece.data.get() + used, bytes, to);
            used += bytes;
            left -= bytes;
        }
    }
}

bool is_whole(const ranks::Part& part) { return part.values.shape == part.whole; }

}  // namespace

Array gather(network::Communicator& network, const ranks::Part& part, std::string_view purpose) {
    const std::vector<std::string> owned = network.all_gather(packed_spans(part));
    // Then no other rank owns a cell.
    if (network.rank() == 0 && !part.is_copy && is_whole(part)) return part.values;
    if (network.rank() > 0) {
        if (!owned[network.rank()].empty()) send_part(network, part.values);
        return {part.values.type, part.whole};
    }
    Array whole = Array::zeros(part.values.type, part.whole, purpose);
    const std::shared_ptr<std::byte> room = allocate_bytes(gathered_piece, purpose);
    for (int from = 0; from < network.size(); ++from) {
        if (owned[from].empty()) continue;
        const ranks::Region region = unpacked_spans(owned[from]);
        auto left = static_cast<std::size_t>(ranks::size_of(region) * byte_size(whole.type));
        put_in_place(whole, region, [&]() -> network::Buffer {
            if (from == 0) return {part.values.data, left};
            network::Buffer piece{room, std::min(left, gathered_piece)};
            network.wait(network.receive(from, gather_tag, piece));
            left -= piece.bytes;
            return piece;
        });
    }
    return whole;
}

Array gather_everywhere(network::Communicator& network, const ranks::Part& part, std::string_view purpose) {
    const std::vector<bool> have_it = network::all_gather_values(network, is_whole(part));
    if (std::count(have_it.begin(), have_it.end(), false) == 0) return part.values;
    Array whole = gather(network, part, purpose);
    if (network.rank() > 0) whole = Array::zeros(whole.type, whole.shape, purpose);
    network.broadcast(0, {whole.data, static_cast<std::size_t>(whole.bytes())});
    return whole;
}

}  // namespace tegula::cluster
