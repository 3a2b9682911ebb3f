#pragma once

// Running the pieces of a division: their jobs, and the exchanges before and beside them.

#include "ranks/exchange.h"
#include "ranks/variables.h"

namespace tegula::ranks {

class Pieces {
public:
    /// With `overlaps`, the halos for a loop's next turns travel during the present ones.
    Pieces(Variables& variables, driver::Machine& machine, network::Communicator& network, bool overlaps);

    /// Makes the jobs for a piece, or for so many turns of its loop in all, ahead of their first run.
    void prepare(std::size_t piece, std::uint64_t turns = 0);
    /// False if the cache served for all jobs so far.
    bool compiled() const { return compiled_; }

    /// Takes all halos to be stale.
    void reset();
    /// Notes that a variable has changed.
    void touch(ir::VarId var) { filled_for_.erase(var); }

    /// Fills the halos of a piece, and runs it: for a loop, `turns` turns from where its counter stands. `goes_on` says
    /// that the same piece is the next to run.
    void run(std::size_t piece, std::int64_t turns, bool goes_on, const driver::Progress& progress);

private:
    /// The work that gives the cells which a rank sends along one dimension, on a copy of what they depend on.
    struct Edge {
        Edge(const Layout& whole, std::size_t piece, const std::vector<Letter>& letters, driver::Machine& machine);

        Layout layout;
        std::size_t dimension;
        Variables variables;
        LocalJob job;
    };

    LocalJob& job_for(std::size_t piece, std::int64_t turns);
    Exchange& exchange_for(std::size_t piece);
    std::list<Edge>& edges_for(std::size_t piece);
    void rename(const Piece& piece);
    void send_early(std::size_t piece, const ir::VarSet& arrays);

    Variables& variables_;
    const Layout& layout_;
    driver::Machine& machine_;
    network::Communicator& network_;
    bool overlaps_;
    bool compiled_ = false;
    std::map<std::pair<std::size_t, std::int64_t>, LocalJob> jobs_;
    std::map<std::size_t, Exchange> exchanges_;
    std::map<std::size_t, std::list<Edge>> edges_;
    std::set<std::size_t> started_;
    std::map<ir::VarId, std::set<std::size_t>> filled_for_;  ///< The pieces whose halos of an array are up to date.
};

}  // namespace tegula::ranks
