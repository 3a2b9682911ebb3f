#pragma once

// The best plan for each new shape may need code of its own. A caller with ever new shapes gains more by not compiling.

#include <map>

#include "driver/machine.h"

namespace tegula::driver {

struct Variant;

/// Prepares jobs as its machine does, until one kernel has needed several modules. From then on, calls of that kernel
/// that are of about the same size share one plan for any size.
class Repertoire {
public:
    std::unique_ptr<ResidentJob> prepare(Machine& machine, const ir::Call& call, const plan::Schedule& pins);

private:
    using Variants = std::vector<std::shared_ptr<const Variant>>;
    struct Family {
        std::int64_t own_modules = 0;
        std::map<std::vector<int>, Variants> by_scale;
    };

    /// Null if the call had better have its own plan.
    static std::unique_ptr<ResidentJob> shared_job(Machine& machine, const ir::Call& call, const plan::Schedule& pins,
                                                   Variants& variants);
    static void add_variants(Machine& machine, const ir::Call& call, const plan::Schedule& pins, Variants& variants);

    std::map<std::string, Family> families_;
};

}  // namespace tegula::driver
