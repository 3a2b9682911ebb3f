#pragma once

// Being a guest in another program's process.

#include <cfenv>
#include <mutex>

#include "driver/driver.h"

namespace tegula::embed {

/// While it lives, this thread has the default floating-point modes. Its own modes and flags then come back.
class DefaultFloats {
public:
    DefaultFloats();
    DefaultFloats(const DefaultFloats&) = delete;
    DefaultFloats& operator=(const DefaultFloats&) = delete;
    ~DefaultFloats();

private:
    std::fenv_t saved_{};
};

/// Held around any use of the compiler, such as `driver::explain`. A fork waits until no thread holds one, since the
/// child would inherit locks and pipes that nobody lets go of. So its holder must not wait for the caller's own locks.
class Compiling {
public:
    Compiling();
    Compiling(const Compiling&) = delete;
    Compiling& operator=(const Compiling&) = delete;
    ~Compiling();

private:
    DefaultFloats floats_;
};

/// Held around any use of a target. Throws an Error if it is a GPU that a parent process had opened. It puts back the
/// thread's CUDA context.
class UsingTarget {
public:
    explicit UsingTarget(driver::Target target);
    UsingTarget(const UsingTarget&) = delete;
    UsingTarget& operator=(const UsingTarget&) = delete;
    ~UsingTarget();

private:
    std::optional<void*> cuda_context_;
};

/// Whether a parent process had opened this target. What it left can be neither used nor freed.
bool is_inherited(driver::Target target);

/// A lock for a moment's work, which is never held across a fork.
std::mutex& brief_lock();

}  // namespace tegula::embed
