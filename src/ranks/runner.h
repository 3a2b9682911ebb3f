#pragma once

// One rank's share of a call: its memory, its jobs, and its messages.

#include <memory>

#include "driver/driver.h"
#include "network/communicator.h"
#include "ranks/cells.h"
#include "ranks/resumption.h"
#include "ranks/split.h"

namespace tegula::ranks {

/// Some elements of an array.
struct Part {
    Shape whole;  ///< The array's shape.
    /// The cells held along each of its axes. A result has one span on each, or none; a parameter may have more.
    Region region;
    /// Those elements, in row-major order with no gaps: its shape is `shape_of(region)`.
    Array values;
    /// Other ranks hold the same part, and this is not the lowest of them. The parts of a result that are not copies
    /// cover it exactly once. Every rank has the whole of a scalar, and of an array that is not cut.
    bool is_copy = false;
};

/// Hears that a For of the kernel's outermost block has reached the turn `next`, of those before `end`. All ranks hear
/// it at the same turns. `part_of` gives this rank's own cells of a Mutable variable that is live there; all ranks must
/// ask for the same ones in the same order, and let go of them before they return.
using Pause = std::function<void(ir::VarId counter, std::int64_t next, std::int64_t end,
                                 const std::function<Part(ir::VarId)>& part_of)>;

/// Fills a part of a variable of a Resumption's state.
using Restore = std::function<void(ir::VarId, const Part&)>;

/// All ranks make the same calls in the same order, inside `Communicator::together`.
class Runner {
public:
    /// Plans and compiles, and sends nothing. The split's call need have no data in its arrays.
    Runner(const Split& split, const Choice& choice, network::Communicator& network, const driver::Options& options,
           const std::optional<Resumption>& resumption = {});
    ~Runner();
    Runner(const Runner&) = delete;
    Runner& operator=(const Runner&) = delete;

    /// Memory for this rank's part of an array parameter, halos included. Fill it and let go of it before `run`: on a
    /// CPU it is the very memory that the run works in.
    Part parameter(const std::string& name);
    /// Fills that part from the whole array.
    void set_parameter(const std::string& name, const Array& whole);

    /// Runs the call, and waits for it. A rank throws if a check fails at one of its own cells.
    /// Unless `keeps_parameters`, it writes over them, so that it needs less memory but cannot run again.
    /// A runner that was given a Resumption needs `restore`.
    void run(const driver::Progress& progress = {}, bool keeps_parameters = true, const Pause& pause = {},
             const Restore& restore = {});

    /// The counters of the outermost loops that will run from start to end with no Pause.
    ir::VarSet loops_without_pauses() const;

    /// This rank's own cells of a result of the latest run, in the host's memory.
    Part result(const std::string& name);

    /// Never Auto.
    driver::Target target() const;
    /// False if the cache served.
    bool compiled() const;

private:
    class State;
    std::unique_ptr<State> state_;
};

}  // namespace tegula::ranks
