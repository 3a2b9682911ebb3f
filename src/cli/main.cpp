#include "cli/main.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <new>
#include <set>

#include "checkpoint/keeper.h"
#include "cli/commands.h"
#include "cli/ranks.h"
#include "cli/signals.h"
#include "io/output.h"

namespace tegula::cli {
namespace {

/// If a standard stream was closed, the next file to be opened would take its number, and messages would land in it.
/// The stand-in is open the wrong way round, so that using it is still an error.
void reserve_standard_streams() {
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
    }
}

Status perform(Options options, cluster::Team* team) {
    Console console(options.quiet, team != nullptr && !team->leads());
    // A sweep plans many times, and would hear the same each time.
    std::set<std::string> warnings;
    options.driver.warn = [&](const std::string& message) {
        if (warnings.insert(message).second) console.warn(message);
    };
    const bool is_graph = is_streamit(options.program);
    if (!is_graph && (options.iterations > 0 || options.outputs_wanted > 0))
        throw UsageError("--iterations and --outputs are for a StreamIt program, in a .str file");
    if (is_graph && !options.checkpoint.empty()) throw UsageError("--checkpoint is not for a StreamIt program");
    if (team != nullptr) join_team(options, *team);
    if (perform_for_ranks(options, console)) return Success;
    switch (options.command) {
        case Command::Help: console.print(options.help); break;
        case Command::Run: (is_graph ? run_graph : run)(options, console); break;
        case Command::Explain: (is_graph ? explain_graph : explain)(options, console); break;
        case Command::Bench: (is_graph ? bench_graph : bench)(options, console); break;
        case Command::Compile: compile(options, console); break;
        case Command::Check: return check(options, console) ? Success : Failure;
        case Command::Calibrate: calibrate(options, console); break;
        case Command::Devices: devices(options, console); break;
    }
    return Success;
}

}  // namespace

Status guarded(const std::function<Status()>& work, bool is_silent) {
    // It takes no memory, since there may be none.
    const auto told = [&](Status status, const char* prefix, const char* message) {
        if (!is_silent) std::fprintf(stderr, "%s%s\n", prefix, message);
        return status;
    };
    try {
        return work();
    } catch (const io::OutputClosed&) {
        die_by(SIGPIPE);
    } catch (const checkpoint::Stopped& stopped) {
        told(Failure, "", stopped.message().c_str());
        die_by(Deferral::signal());
    } catch (const UsageError& error) {
        return told(WrongCall, "", error.what());
    } catch (const Error& error) {
        return told(Failure, "", error.what());
    } catch (const std::bad_alloc&) {
        return told(Failure, "error: ", "not enough memory");
    } catch (const std::exception& error) {
        return told(Failure, "error: ", error.what());
    }
}

int run_command(int count, char** words) {
    reserve_standard_streams();
    install_signal_handlers();
    return perform_under_launcher([&](cluster::Team* team) { return perform(parse_options(count, words), team); });
}

}  // namespace tegula::cli
