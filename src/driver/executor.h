#pragma once

#include "driver/guesses.h"
#include "driver/machine.h"
#include "ir/fold.h"

namespace tegula::driver {

/// Runs a host program: it keeps each variable's memory, and launches kernels on it.
///
/// At a branch with a Check it does not wait for the device, but guesses. A wrong guess stops the device there. The
/// host hears of it when it next waits, goes back to what it knew at that branch, and takes the other way.
class Executor {
public:
    /// Puts the call's arguments in the device's memory. `entries` gives each kernel's function in the module, and
    /// `alignment` is what those need of an array's address, if that is more than its elements do.
    Executor(const ir::Call& call, const lower::HostSteps& host, Pool& pool, runtime::Module* module,
             std::vector<int> entries, int alignment = 1);

    /// See Job and ResidentJob.
    void set_argument(const std::string& name, const Array& value);
    std::function<void()> send_ahead(const std::string& name, const Array& value);
    void set_float(const std::string& name, Scalar value);
    void lend(const std::string& name, Value value);
    void give(const std::string& name, Value value);
    void offer(const std::string& name, Value value);

    /// `predicted_seconds` is the sum over all launches, against which progress is reported.
    void run(const Progress& progress, double predicted_seconds);
    NamedArrays results();
    Value take(const std::string& name);
    void release();

private:
    using Slot = Holding<runtime::Memory>;
    /// Thrown to abandon the step in hand, once the host has gone back to a wrong guess.
    struct WentBack {};

    /// A GPU moves and updates small integers by whole words.
    static constexpr std::int64_t word_bytes = 4;
    static std::int64_t whole_words(std::int64_t bytes) { return (bytes + word_bytes - 1) / word_bytes * word_bytes; }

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
    /// Whether `set_float` may change the scalar.
    bool can_be_set(ir::VarId var) const;
    void set_counter(ir::VarId var, std::int64_t value);
    /// A variable's slot, for reading: a table goes to the device when it is first needed.
    Slot& slot_of(ir::VarId var);
    std::int64_t bytes_of(ir::VarId var);
    runtime::Memory allocate(ir::VarId var);
    runtime::Memory from_pool(ir::VarId var);

    /// An array parameter.
    struct Input {
        std::string name;
        ir::VarId var;
        Array outline;
        bool given = false;  ///< To the run in hand.
        /// Stands in for the pool's handle, if the memory is given and is not the pool's.
        runtime::Memory second_handle;
    };
    struct Output {
        std::string name;
        ir::VarId var;
        Array outline;
        runtime::Memory offered;  ///< Like a block of the pool, it is idle while this is its only handle.
        bool usable = false;      ///< Kernels may write it.
        ir::VarSet sources;       ///< The variables that may have it.
        /// Buffers take turns, so the offer is passed over this often, until the last turn falls on it.
        int delay = 0;
        int turns_to_skip = 0;
    };
    void open_ports();
    void place(ir::VarId var, const Array& array);
    bool is_aligned(const runtime::Memory& memory, Type type) const;
    bool can_write_words(ir::VarId var);
    /// Each memory has the size of its variable.
    bool overlap(const runtime::Memory& a, ir::VarId a_var, const runtime::Memory& b, ir::VarId b_var);
    /// A copy in the pool, or zeros if `memory` is null.
    runtime::Memory duplicate(const runtime::Memory& memory, ir::VarId var);
    /// Before a run: settles which of the caller's arrays may be written.
    void start_arrays();
    runtime::Memory from_offers(ir::VarId var);
    /// After a run: puts results in their offered places, and gives all other blocks back.
    void finish_arrays();
    void drop_gifts();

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
    int alignment_;
    Pool& pool_;
    std::vector<Input> inputs_;
    std::vector<Output> outputs_;
    /// Constant memory takes a handle that it has seen before to hold the same bytes.
    std::map<ir::VarId, runtime::Memory> constant_handles_;
    std::map<std::string, Landing> landings_;
    runtime::Backend::SideUpload side_upload_;
    std::vector<Slot> slots_;
    std::vector<std::int64_t> bytes_;               ///< Of each variable, once it is known.
    std::vector<ir::VarId> changing_;               ///< The variables whose slots the host program changes.
    std::vector<std::optional<Scalar>> constants_;  ///< The expressions that are the same at every launch.
    std::vector<ir::ExprId> float_constants_;       ///< Those of them that a float parameter changes.
    std::vector<ir::VarId> strays_;                 ///< The variables that were read before they had a value.
    bool read_changing_ = false;
    bool read_float_ = false;
    ir::Lookup lookup_;

    std::vector<Frame> frames_;
    Guesses guesses_;
    runtime::Memory record_;
    int unchecked_launches_ = 0;  ///< That could have failed.
    double queued_seconds_ = 0;   ///< Predicted, since the host last heard from the device.
    std::function<void(double)> on_launch_;
    std::function<void()> during_launch_;
    std::vector<void*> buffers_;
    std::vector<std::int64_t> scalars_;
    std::vector<std::pair<ir::VarId, runtime::Memory>> written_;
};

}  // namespace tegula::driver
