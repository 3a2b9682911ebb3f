#pragma once

#include <functional>

namespace tegula::cli {

/// Makes Ctrl-C and its kin end the process at once, with no temporary file and no half-drawn progress bar left behind.
/// A closed pipe and a limit on file size become errors of the write that meets them.
void install_signal_handlers();

/// Tells readers that the input is to end here, also those that wait on a pipe. There is one at a time.
class Stop {
public:
    Stop();
    Stop(const Stop&) = delete;
    Stop& operator=(const Stop&) = delete;
    ~Stop();

    /// From now on the first Ctrl-C does no more than raise it.
    void raise_on_interrupt() const;
    void raise() const;
    bool is_raised() const;
    /// It becomes readable.
    int descriptor() const { return descriptor_; }

private:
    int descriptor_;
};

/// While it lasts, a signal that asks the process to end is only noted, and so is SIGUSR1. SIGQUIT and a second Ctrl-C
/// still end it at once. There is one at a time.
class Deferral {
public:
    Deferral();
    Deferral(const Deferral&) = delete;
    Deferral& operator=(const Deferral&) = delete;
    ~Deferral();

    /// The first that has been noted, or 0.
    static int signal();
};

/// Holds such a signal back until `work` is done.
void without_interruption(const std::function<void()>& work);

/// Ends the process as the signal's default action does, so that the shell sees why.
[[noreturn]] void die_by(int signal);

}  // namespace tegula::cli
