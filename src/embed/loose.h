#pragma once

// A plan rests on the values of a call's integers, so that a new one is planned anew. That is too slow for a seed or a
// frame number that changes at every short call. Such an integer is left *loose*: the plan is made without its value.

#include <set>

#include "driver/machine.h"

namespace tegula::embed {

/// Those of the `integers` that shape no array and bound no range, if the call is short and predicted to be as fast
/// without their values. The call then loses those values.
std::set<std::string> loosen(ir::Call& call, std::set<std::string> integers, driver::Machine& machine,
                             const plan::Schedule& pins);

}  // namespace tegula::embed
