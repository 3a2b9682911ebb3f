#pragma once

#include "network/communicator.h"
#include "ranks/layout.h"
#include "ranks/transfer.h"

namespace tegula::ranks {

/// The messages that fill a piece's halos: one each way between two ranks, with all arrays and corners in it.
class Exchange {
public:
    Exchange(const Layout& layout, std::size_t piece, network::Communicator& network, runtime::Backend& backend);

    /// Those that this rank sends or receives any of.
    const ir::VarSet& arrays() const { return arrays_; }
    std::vector<Letter> departures() const;

    using Holders = std::function<Holder(ir::VarId)>;

    /// Starts to receive some of the arrays. If their `targets` are given, cells may go straight there.
    void expect(const ir::VarSet& arrays, const Holders& targets = {});
    /// Sends the same arrays: along one dimension, or all.
    void send(const ir::VarSet& arrays, const Holders& sources, std::optional<std::size_t> dimension = {});
    /// Waits for all of that, and puts what came in its place.
    void finish(const ir::VarSet& arrays, const Holders& targets);

private:
    struct Message {
        Letter letter;
        network::Buffer room;  ///< For packing, once that has been needed.
        bool is_packed = false;
    };

    /// The bytes of the letter's regions of those arrays. Each is visited where it lies in the buffer.
    std::size_t for_each_region(const Letter& letter, const ir::VarSet& arrays, std::byte* buffer,
                                const std::function<void(ir::VarId, const Holder&, int)>& visit) const;
    /// The array's own memory, if the message is one run of that; else room to pack it in.
    network::Buffer buffer_for(Message& message, const ir::VarSet& arrays, const Holders& holders) const;

    const Layout& layout_;
    network::Communicator& network_;
    runtime::Backend& backend_;
    std::vector<Message> incoming_;
    std::vector<Message> outgoing_;
    ir::VarSet arrays_;
    std::vector<network::Transfer> transfers_;
};

/// The bytes of one element as its user sees it.
int element_bytes(const ir::Var& var);

}  // namespace tegula::ranks
