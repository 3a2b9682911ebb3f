#pragma once

// The time that a rank's workload takes. docs/model.md has the terms.

#include <functional>

#include "device/device.h"
#include "network/link.h"
#include "ranks/split.h"

namespace tegula::cluster {

struct Cost {
    double compute_seconds = 0;   ///< In the rank's own plans, with the cells that others compute too.
    double copy_seconds = 0;      ///< Into and out of messages, and between its own arrays.
    double exchange_seconds = 0;  ///< Spent on halos, less what work hides.
    double hidden_seconds = 0;    ///< That halos travel while the rank works.
    double join_seconds = 0;      ///< To join totals and agree on branches.
    /// The part of `exchange_seconds` in which the rank only waits, and so could work.
    double idle_seconds = 0;

    double messages = 0;  ///< That carry halos, from this rank in the whole call.
    double message_bytes = 0;

    double seconds() const { return compute_seconds + copy_seconds + exchange_seconds + join_seconds; }
};

/// `seconds_of` predicts one call on the rank's device.
Cost cost_of(const ranks::Workload& workload, const device::Device& device, const network::Link& link,
             const std::function<double(const std::shared_ptr<const ir::Call>&)>& seconds_of);

}  // namespace tegula::cluster
