#pragma once

// Kernels as functions of another program. The Python package and the C library are thin layers over this.
//
// All of it may be used from several threads at once, and in the child of a fork, where a GPU that the parent has used
// is an Error. It leaves the caller's floating-point flags and modes, and its current CUDA context, as they were.

#include <filesystem>
#include <functional>
#include <mutex>
#include <span>

#include "driver/driver.h"
#include "embed/arguments.h"
#include "syntax/program.h"

namespace tegula::embed {

/// How calls are to run. Making one checks it, so keep it for the next call.
class Settings {
public:
    Settings() = default;
    /// `target` and `schedule` are as on the command line, and `auto` follows the first array argument: CUDA if that is
    /// on a GPU, else the CPU. `gpu` likewise follows it. A `gpu` or a GPU's `device` makes `auto` CUDA.
    Settings(std::string_view target, std::string device, std::optional<int> gpu, int threads,
             std::string_view schedule);

    /// For a call whose first array lies there. The target is never Auto.
    driver::Options options_for(int gpu) const;
    bool names_gpu() const { return gpu_.has_value(); }
    /// Equal for equal schedules.
    const std::string& pins() const { return pins_; }

private:
    driver::Options options_;
    std::optional<int> gpu_;
    std::string pins_;
};

/// What a call may have besides its arguments.
struct Extras {
    /// Places for the results, in order, each of its result's type and shape. They may overlap the arguments, and hold
    /// anything if the call fails.
    std::span<const std::optional<View>> out;
    /// Is called about 20 times a second, and may throw to end the call. A GPU first finishes what is queued.
    std::function<void()> poll;
    /// Hears of dropped pins and of a calibration that cannot be used, once for each plan.
    std::function<void(const std::string&)> warn;
};

/// A `kernel`, or an `fn`, whose type variables follow from the arguments.
class Kernel {
public:
    Kernel(syntax::Program program, syntax::Declaration declaration);

    const syntax::Declaration& declaration() const { return declaration_; }
    /// The position in Arguments of a parameter or a size. Throws a UsageError that suggests another name.
    std::size_t position_of(std::string_view name) const;
    /// Where the first array lies, and so where results are put.
    int home_of(const Arguments& arguments) const;

    /// Plans and compiles unless an earlier call has: one with the same types, shapes, borders and integers (but see
    /// loose.h). Returns when the results are whole. Arrays on a GPU must be ready for its legacy default stream.
    std::vector<Tensor> run(const Arguments& arguments, const Settings& settings, const Extras& extras = {}) const;
    /// Does all that `run` would before it starts, with arguments as for `bind`. Gives the results, with no memory.
    std::vector<Tensor> prepare(const Arguments& arguments, const Settings& settings, const Extras& extras = {}) const;

    /// The checked call, whose arrays have no data. Sizes may stand for arrays, and floats may be left out.
    /// `driver::explain` and its kin take it: see Compiling.
    ir::Call bind(const Arguments& arguments) const;

private:
    friend class Binder;
    friend class Session;
    friend class Stream;

    syntax::Program program_;
    syntax::Declaration declaration_;
    std::uint64_t id_;
    mutable std::mutex compiling_;  ///< Threads that need the same code compile it once.
};

/// A parsed and checked file.
class Program {
public:
    static Program load(const std::filesystem::path& path);
    /// `name` stands for the file in messages, and imports are found beside it.
    static Program parse(std::string text, std::string name);
    /// A module of the standard library.
    static Program standard(const std::string& name);

    /// The comment at the head of the file.
    const std::string& comment() const { return comment_; }
    /// Its own kernels and functions, in order.
    const std::vector<std::shared_ptr<const Kernel>>& functions() const { return functions_; }
    /// An empty name picks the file's only kernel; an unknown or ambiguous one is a UsageError.
    std::shared_ptr<const Kernel> find(const std::string& name) const;

private:
    explicit Program(syntax::Program program);

    syntax::Program program_;
    std::string comment_;
    std::vector<std::shared_ptr<const Kernel>> functions_;
};

/// Counts since the process began.
struct Statistics {
    std::int64_t plans = 0;
    std::int64_t modules = 0;       ///< Distinct texts that were loaded.
    std::int64_t compilations = 0;  ///< Those that the disk cache did not have.
    std::int64_t conversions = 0;   ///< Array arguments that were copied.
};
Statistics statistics();

/// Frees the plans, threads and memory that are kept for later calls.
void release();

}  // namespace tegula::embed
