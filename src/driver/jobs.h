#pragma once

#include "driver/machine.h"

namespace tegula::driver {

std::unique_ptr<ResidentJob> interpreted_job(std::shared_ptr<Machine> machine, const ir::Call& call);
std::unique_ptr<ResidentJob> compiled_job(std::shared_ptr<Machine> machine, const ir::Call& call,
                                          const plan::Schedule& pins);

}  // namespace tegula::driver
