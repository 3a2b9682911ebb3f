#pragma once

// Which windows a block holds, and where.

#include "plan/staging.h"

namespace tegula::plan {

/// The stage as a line of cells, and what each does. Nothing if its ranges have steps.
std::optional<std::pair<CellLine, ir::Block>> line_of(prepare::Program& program, const prepare::Stage& stage);

/// The first threads of a block, when each team takes a run of cells.
ThreadValues threads_of(const ir::Kernel& kernel, const CellLine& line, const Teamwork& team, int run);

struct WindowChoice {
    std::vector<HeldWindow> held;
    std::vector<const Window*> direct;
    std::int64_t period = 1;  ///< Divides a block's cells.
    bool in_place = false;
};

/// Holds the windows that are not coalesced or are read many times, and those that teams and runs must have. Nothing if
/// one of the last cannot be held. `cell` is the body that the team shares.
std::optional<WindowChoice> choose_windows(prepare::Program& program, const prepare::Stage& stage, const CellLine& line,
                                           const ir::Block& cell, const Teamwork& team, const Windows& found, int run);

/// Gives each window the lowest place that is free in all its phases, and gives the bytes that they take.
std::int64_t place_windows(const ir::Kernel& kernel, std::vector<HeldWindow>& windows, std::int64_t cells);

}  // namespace tegula::plan
