#pragma once

// The ranks of a run, as far as all their calls share them.

#include <memory>
#include <optional>

#include "cluster/cut.h"
#include "network/node.h"

namespace tegula::cluster {

/// All ranks make the same calls in the same order, inside `Communicator::together`.
class Team {
public:
    explicit Team(network::Communicator& network) : network_(network), placement_(network::find_placement(network)) {}

    network::Communicator& network() const { return network_; }
    const network::Placement& placement() const { return placement_; }
    bool leads() const { return network_.rank() == 0; }

    /// This rank's options: the target is settled, the threads default to its share of the node's cores, and unless
    /// `gpu_is_given`, the ranks on a node take its GPUs in turn. It sends nothing.
    driver::Options settle(driver::Options options, bool gpu_is_given) const;

    /// The first call finds it: see `network::link_at_hand`.
    const network::Link& link(const driver::Options& options);
    void assume(network::Link link) { link_ = std::move(link); }

    struct Agreed {
        ranks::Choice choice;
        /// On rank 0, as `report_of` gives it. The others have its schedule, time and candidates.
        plan::Report report;
    };
    /// Rank 0 chooses for all, so that ranks whose devices or calibrations differ still agree.
    Agreed choose(const ranks::Split& split, const driver::Options& options);

    /// Throws an Error on every rank unless all give the same text. `what` names it for the user.
    void require_same(const std::string& text, const std::string& what);

    /// The greatest of all ranks' values.
    double greatest(double mine);

private:
    network::Communicator& network_;
    network::Placement placement_;
    std::optional<network::Link> link_;
};

/// Text that differs between calls whose ranks would not send what the others wait for: by their kernels' sizes, their
/// arrays' shapes or their scalars.
std::string outline_text(const ir::Call& call);

}  // namespace tegula::cluster
