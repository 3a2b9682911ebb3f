#pragma once

#include "aot/text.h"
#include "syntax/program.h"

namespace tegula::aot {

/// The call that a plan is tuned for.
struct Steering {
    ir::Call call;  ///< Its arrays have no data, and each parameter but a border is an input.
    Words values;   ///< NAME=VALUE for each size and integer.
    Words chosen;   ///< Those of them that were neither given nor defaults.
};

/// Fills in what `given` leaves out, with values that are typical, and too large to be specialised.
Steering steer(const syntax::Program& program, const syntax::Signature& signature, const syntax::Arguments& given);

}  // namespace tegula::aot
