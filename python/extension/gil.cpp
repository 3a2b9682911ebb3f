#include "gil.h"

#include <cxxabi.h>
#include <unistd.h>

#include "arrays.h"

namespace tegula::python {
namespace {

/// Thrown once a signal's handler has set Python's error.
struct Signalled {};

void take_gil(PyThreadState* state) {
    try {
        PyEval_RestoreThread(state);
    } catch (const abi::__forced_unwind&) {
        // The interpreter is exiting, and ends a daemon thread here. To unwind would free objects without the GIL.
        for (;;) pause();
    }
}

/// Only that one runs the handlers of signals.
bool is_main_thread() {
    const nb::object main = nb::module_::import_("threading").attr("main_thread")();
    return nb::cast<unsigned long>(main.attr("ident")) == PyThread_get_thread_ident();
}

struct Absence {
    PyThreadState* state = nullptr;
    bool hears_signals = true;
    std::vector<std::string> warnings;

    void poll() {
        if (!hears_signals) return;
        take_gil(state);
        bool signalled = PyErr_CheckSignals() != 0;
        try {
            hears_signals = signalled || is_main_thread();
        } catch (nb::python_error& error) {
            error.restore();
            signalled = true;
        }
        state = PyEval_SaveThread();
        if (signalled) throw Signalled{};
    }
};

}  // namespace

void without_gil(const std::function<void(embed::Extras&)>& work) {
    Absence absence;
    embed::Extras extras{.poll = [&] { absence.poll(); },
                         .warn = [&](const std::string& warning) { absence.warnings.push_back(warning); }};
    std::exception_ptr failure;
    absence.state = PyEval_SaveThread();
    try {
        work(extras);
    } catch (...) {
        failure = std::current_exception();
    }
    take_gil(absence.state);
    // Ctrl-C also ends the C++ compiler, whose failure is then beside the point.
    if (failure && (PyErr_Occurred() != nullptr || PyErr_CheckSignals() != 0)) throw nb::python_error();
    if (failure) std::rethrow_exception(failure);
    for (const std::string& warning : absence.warnings) {
        if (PyErr_WarnEx(PyExc_RuntimeWarning, text_of(warning).c_str(), 2) != 0) throw nb::python_error();
    }
}

}  // namespace tegula::python
