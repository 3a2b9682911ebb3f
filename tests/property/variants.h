#pragma once

// Running code that was planned for one call on others.

#include "agreement.h"
#include "driver/any_size.h"
#include "driver/machine.h"

namespace tegula::property {

class Variants {
public:
    Variants(const ir::Call& steering, const driver::Options& options);

    /// How some variant that admits the call departs from the interpreter, or that none does although the call keeps
    /// all specialised values; empty if all is well. Arrays with no elements get memory for one.
    std::string disagreement(const ir::Call& call, double tolerance);

    std::vector<driver::Variant> list;
    std::vector<int> runs;  ///< Of each variant so far.

private:
    std::shared_ptr<driver::Machine> machine_;
};

/// The number of the first variant that admits a call, which need have no data.
std::optional<std::size_t> first_to_admit(const std::vector<driver::Variant>& variants, const ir::Call& call);

}  // namespace tegula::property
