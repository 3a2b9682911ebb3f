#pragma once

#include "driver/driver.h"
#include "driver/guesses.h"
#include "driver/pool.h"
#include "ir/fold.h"

namespace tegula::driver {

/// Runs a host program: it keeps each variable's memory, and launches kernels on it.
///
/// At a branch with a Check it does not wait for the device, but guesses. A wrong guess stops the device there. The
/// host hears of it when it next waits, goes back to what it knew at that branch, and takes the other way.
class Executor {
public:
    /// Puts the call's arguments in the device's memory. `entries` gives each kernel's function in the module.
    Executor(const ir::Call& call, const lower::HostSteps& host, runtime::Backend& backend, runtime::Module* module,
             std::vector<int> entries);

    void set_argument(const std::string& name, const Array& value);
    std::function<void()> send_ahead(const std::string& name, const Array& value);

    /// `predicted_seconds` is the sum over all launches, against which progress is reported.
    void run(const Progress& progress, double predicted_seconds);
    NamedArrays results();

private:
    using Slot = Holding<runtime::Memory>;
    /// Thrown to abandon the step in hand, once the host has gone back to a wrong guess.
    struct WentBack {};

    void advance();
    void run(const lower::HostStep& step);
    void enter(const lower::HostLoop& loop);
    /// Starts the innermost loop's turn, or leaves the loop.
    void start_turn();
    void leave_loop();
    const lower::HostLoop* outermost_loop() const;
    void branch(const lower::HostBranch& branch);
    bool guess(const lower::HostBranch& branch, const lower::Check& check);
    void go_back(Guess guess);

    void launch(const lower::Launch& launch);
    /// Finds the memory for a launch's buffers.
    void bind(const lower::Launch& launch);
    void* readable(const lower::BufferArgument& argument);
    /// The memory that a launch writes a variable's next value to.
    runtime::Memory writable(const lower::Launch& launch, const lower::BufferArgument& argument);
    void start(const lower::Launch& launch, std::span<void* const> buffers);
    /// Copies, or clears if `from` is null.
    void move(void* to, void* from, std::int64_t bytes);
    /// Waits for the device if it may have failed or stopped, and acts on that.
    void hear_from_device();

    Scalar value(ir::ExprId expr);
    std::optional<Scalar> read_scalar(ir::VarId var);
    void set_counter(ir::VarId var, std::int64_t value);
    /// A variable's slot, for reading: a table goes to the device when it is first needed.
    Slot& slot_of(ir::VarId var);
    std::int64_t bytes_of(ir::VarId var);
    runtime::Memory allocate(ir::VarId var);
    void place(ir::VarId var, const Array& array);

    /// The two blocks that an argument which changes between runs takes in turn.
    struct Landing {
        runtime::Memory in_use;
        runtime::Memory spare;
        const std::byte* sent = nullptr;  ///< What `spare` was filled from.
    };
    Landing& landing_for(const std::string& name, const Array& value);

    const ir::Call& call_;
    const lower::HostSteps& host_;
    runtime::Backend& backend_;
    runtime::Module* module_;
    std::vector<int> entries_;
    Pool pool_;
    std::map<std::string, Landing> landings_;
    runtime::Backend::SideUpload side_upload_;
    std::vector<Slot> slots_;
    std::vector<std::int64_t> bytes_;               ///< Of each variable, once it is known.
    std::vector<ir::VarId> changing_;               ///< The variables whose slots the host program changes.
    std::vector<std::optional<Scalar>> constants_;  ///< The expressions that are the same at every launch.
    bool read_changing_ = false;
    ir::Lookup lookup_;

    std::vector<Frame> frames_;
    Guesses guesses_;
    runtime::Memory record_;
    int unchecked_launches_ = 0;  ///< That could have failed.
    double queued_seconds_ = 0;   ///< Predicted, since the host last heard from the device.
    std::function<void(double)> on_launch_;
    std::vector<void*> buffers_;
    std::vector<std::int64_t> scalars_;
    std::vector<std::pair<ir::VarId, runtime::Memory>> written_;
};

}  // namespace tegula::driver
