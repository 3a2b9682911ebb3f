#pragma once

// Kernels as functions of an MPI program.

#include <exception>
#include <map>

#include "cluster/team.h"
#include "embed/embed.h"

namespace tegula::embed {

/// Where some elements lie in a whole array.
struct Whereabouts {
    /// If either is empty, the ranks' parts are stacked along the first axis, in the order of the ranks.
    Shape origin;
    Shape whole;
};

/// The ranks of a caller's communicator. All of them make the same calls in the same order, and if any fails, all
/// throw.
class Ranks {
public:
    /// As for `network::adopt_mpi`.
    explicit Ranks(int fortran_handle);

    struct Share {
        Tensor tensor;
        Whereabouts whereabouts;
    };
    /// `parts` names the arguments of which this rank gives only some; each of the others is the whole array, of which
    /// it reads only what it needs. The results are whole on every rank, or with `gives_parts`, this rank's own cells.
    std::vector<Share> run(const Kernel& kernel, const Arguments& arguments,
                           const std::map<std::string, Whereabouts>& parts, bool gives_parts, const Settings& settings,
                           const Extras& extras);

    /// In place of `run`, for a rank whose arguments are at fault. It throws the error that all ranks agree on.
    void fail(const std::exception_ptr& failure);

private:
    class Call;

    std::mutex mutex_;
    std::unique_ptr<network::Communicator> network_;
    std::optional<cluster::Team> team_;
    /// By the call's types, shapes and integers, and the settings.
    std::map<std::string, ranks::Choice> choices_;
};

}  // namespace tegula::embed
