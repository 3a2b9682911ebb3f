#pragma once

// Many jobs on one open device, which pass arrays to each other and to their caller without copies.

#include <list>

#include "driver/driver.h"
#include "driver/pool.h"

namespace tegula::driver {

/// A row-major array in a machine's memory. Copies share their data.
struct Value {
    Type type = Type::F32;
    Shape shape;
    /// From the machine, or a caller's own address on its device.
    runtime::Memory memory;

    std::int64_t bytes() const { return checked_bytes(type, shape, "an array"); }
};

/// A job whose arrays stay where they are. Each has the type and shape that the job was prepared for.
class ResidentJob : public Job {
public:
    /// The runs to come read the array where it is, and never write it. Set it again if it has changed. It is copied
    /// only if it is not aligned: to its elements on a CPU, and to 16 bytes for a GPU's wide loads.
    virtual void lend_argument(const std::string& name, Value value) = 0;
    /// The same for the next run alone, which may write over the array and make it a result. It does not if another
    /// argument overlaps it, or if it is the machine's and the caller has kept a copy of the Value.
    virtual void give_argument(const std::string& name, Value value) = 0;
    /// Gives a float parameter another value, or any scalar one that the call gave no data. Other integers cannot
    /// change, since the plan's proofs rest on them. Nor does a default that was worked out from this parameter.
    virtual void set_float(const std::string& name, Scalar value) = 0;

    /// The next run leaves a result there: directly if it can, else by a copy at its end. The array may overlap
    /// arguments, but no other offer. If the run fails, it holds anything.
    virtual void offer_result(const std::string& name, Value value) = 0;
    /// A result of the latest run, which nothing else shares, so that its new owner may write it. Each can be taken
    /// once, unless it was offered a place.
    virtual Value take_result(const std::string& name) = 0;

    /// Lets go of all arrays but the program's tables. The next run needs every array argument anew.
    virtual void release() = 0;
};

/// An open backend, with its pool of blocks and the code that it has loaded. It and its jobs serve one thread at a
/// time.
class Machine : public std::enable_shared_from_this<Machine> {
public:
    /// The interpreter's machine has the host's memory.
    static std::shared_ptr<Machine> open(const Options& options);

    /// Never Auto.
    Target target() const { return options_.target; }
    const Options& options() const { return options_; }
    runtime::Backend& backend() { return *backend_; }
    /// Its slack starts at a sixteenth of the device's memory, so that jobs which take turns allocate nothing.
    Pool& pool() { return pool_; }
    /// What jobs are planned for.
    const device::Device& device();

    /// Arrays of the call that have no data must be set before the job runs.
    std::unique_ptr<ResidentJob> prepare(const ir::Call& call) { return prepare(call, options_.schedule); }
    std::unique_ptr<ResidentJob> prepare(const ir::Call& call, const plan::Schedule& pins);

    /// From the pool, holding anything. It goes back when its last copy does.
    Value allocate(Type type, Shape shape, std::string_view purpose);
    /// On a CPU, these two share the array's memory.
    Value upload(const Array& array, std::string_view purpose = "an array");
    Array download(const Value& value);

    /// The module for a source; `compiled` is set if neither this machine nor the disk cache had it.
    std::shared_ptr<runtime::Module> load(const std::string& source, const std::vector<std::string>& kernels,
                                          bool& compiled);
    /// How often `load` has not had the module.
    std::int64_t loads() const { return loads_; }

private:
    explicit Machine(Options options);

    Options options_;
    std::unique_ptr<runtime::Backend> backend_;
    std::optional<device::Device> device_;
    Pool pool_;
    std::int64_t loads_ = 0;
    std::list<std::pair<std::string, std::shared_ptr<runtime::Module>>> modules_;  ///< The latest first.
};

}  // namespace tegula::driver
