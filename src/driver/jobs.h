#pragma once

#include "driver/machine.h"

namespace tegula::driver {

std::unique_ptr<ResidentJob> interpreted_job(std::shared_ptr<Machine> machine, const ir::Call& call);
std::unique_ptr<ResidentJob> compiled_job(std::shared_ptr<Machine> machine, const ir::Call& call,
                                          const plan::Schedule& pins);

struct Variant;
/// Runs a variant that has admitted the arguments. Null if its kernels turn out to spill registers.
std::unique_ptr<ResidentJob> variant_job(std::shared_ptr<Machine> machine,
                                         const std::shared_ptr<const Variant>& variant, NamedArrays arguments);

}  // namespace tegula::driver
