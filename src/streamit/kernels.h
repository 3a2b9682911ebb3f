#pragma once

// The kernels of a stream graph. They pass arrays to each other, and to their next call, by name.

#include "ir/call.h"
#include "streamit/layout.h"

namespace tegula::streamit {

/// Names an input that takes its value from the result of the call before, which has the name alone.
constexpr std::string_view carried_prefix = "last ";

/// What a worker pushes, or logs, at start-up: results of that kernel, and for a reader an input.
std::string start_name(int node, bool log = false);
/// A result with the last columns of a tape.
std::string history_name(const Tape& tape);

/// The fields that change, in one array for each type, as `init` left them. The names are those of results.
NamedArrays initial_state(const Analysis& analysis);

/// Every firing of the start-up, in order. It runs once, so it is not worth compiling.
ir::Kernel start_up_kernel(Analysis& analysis);

/// A batch of `iterations`, an input, steady states of one part. Whole tapes are its inputs and results.
ir::Kernel steady_kernel(Analysis& analysis, const Layout& layout, int part);

}  // namespace tegula::streamit
