#pragma once

// Which stage reads what from which.

#include "prepare/program.h"

namespace tegula::report {

/// A stage; or else an argument or a result, by its variable.
struct FlowNode {
    const prepare::Step* stage = nullptr;
    ir::VarId var;

    bool operator==(const FlowNode&) const = default;
    auto operator<=>(const FlowNode&) const = default;  // NOLINT(modernize-use-nullptr): the 0 is the compiler's own
};

struct FlowEdge {
    FlowNode from;
    FlowNode to;
    bool carried = false;  ///< From an earlier turn of a loop.

    bool operator==(const FlowEdge&) const = default;
    auto operator<=>(const FlowEdge&) const = default;  // NOLINT(modernize-use-nullptr): the 0 is the compiler's own
};

/// Values are followed through renamings. Scalar arguments and constant tables are left out.
std::set<FlowEdge> find_flow(const prepare::Program& program);

}  // namespace tegula::report
