#pragma once

// The way through: a checked call is planned, lowered, printed, compiled and run.

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "device/sharing.h"
#include "ir/call.h"
#include "plan/report.h"
#include "plan/schedule.h"

namespace tegula::driver {

enum class Target : std::uint8_t { Auto, Cpu, Cuda, OpenCl, Interp };

std::string_view name_of(Target target);
std::optional<Target> target_named(std::string_view name);

struct Options {
    Target target = Target::Auto;
    std::string device;  ///< A description to plan for, in place of the device at hand.
    int gpu = 0;
    int threads = 0;  ///< 0 is every usable core.
    plan::Schedule schedule;
    std::function<void(const std::string&)> warn;  ///< Hears of a calibration that cannot be used.
    device::Sharing sharing;                       ///< Of the CPU at hand, with other ranks.
    bool with_rivals = false;  ///< A job's report is to list other plans, as that of `explain` does.
};

/// The target that `auto` stands for. When nothing is to run, a description alone can settle it.
Target resolve_target(const Options& options, bool runs);

/// Plans the call, whose arrays need no data. With `options.device`, that device need not be present.
plan::Report explain(const ir::Call& call, const Options& options);

/// The source that the call would compile, on the same terms as `explain`.
std::string generated_source(const ir::Call& call, const Options& options);

/// Hears what fraction of a run is done. It is called often and must be cheap. It may throw to end the run.
using Progress = std::function<void(double)>;

/// A call that is ready to run: planned and compiled, with its arguments in the device's memory.
class Job {
public:
    static std::unique_ptr<Job> prepare(const ir::Call& call, const Options& options);
    virtual ~Job() = default;

    /// Never Auto.
    virtual Target target() const = 0;
    /// Empty for the interpreter.
    virtual const plan::Report& report() const = 0;
    /// False if the cache served, or nothing needed compiling.
    virtual bool compiled() const = 0;

    /// Gives an array parameter another value of the same type and shape, for the runs to come.
    virtual void set_argument(const std::string& name, const Array& value) = 0;
    /// Null unless the target can do so beside a run. Otherwise work for another thread: it takes the value to the
    /// device, and once it is done, `set_argument` with the same array copies nothing.
    virtual std::function<void()> send_ahead(const std::string& /*name*/, const Array& /*value*/) { return nullptr; }

    /// Runs the whole call, again if it has run before, and waits for it. The results stay in the device's memory.
    virtual void run(const Progress& progress = {}) = 0;
    /// The results of the latest run, in the host's memory; a later run does not change them.
    virtual NamedArrays results() = 0;
};

}  // namespace tegula::driver
