#pragma once

// Runs a call in one process, pausing between chunks of its outer loops.

#include "checkpoint/keeper.h"
#include "driver/driver.h"

namespace tegula::checkpoint {

/// Each outer loop is a job that takes some turns, long enough for time tiling, and so is each run of statements
/// between them. Arrays pass from one to the next in the device's memory.
class ChunkedRun {
public:
    /// Takes the keeper's call, reads what was saved, plans and compiles.
    ChunkedRun(Keeper& keeper, const driver::Options& options);
    ChunkedRun(const ChunkedRun&) = delete;
    ChunkedRun& operator=(const ChunkedRun&) = delete;
    ~ChunkedRun();

    /// It can run once.
    NamedArrays run(const driver::Progress& progress = {});

    /// Never Auto.
    driver::Target target() const;
    /// False if the cache served.
    bool compiled() const;
    /// Those that the plans of the loops dropped.
    std::vector<plan::DroppedPin> dropped_pins() const;

private:
    class State;
    std::unique_ptr<State> state_;
};

}  // namespace tegula::checkpoint
