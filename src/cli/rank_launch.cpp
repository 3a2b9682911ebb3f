#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "cli/commands.h"
#include "cli/ranks.h"
#include "io/format.h"
#include "io/quote.h"
#include "network/launcher.h"
#include "network/mpi.h"
#include "support/memory.h"

namespace tegula::cli {
namespace {

bool is_standard_input(const std::string& path) { return path == "-" || path == "/dev/stdin" || path == "/dev/fd/0"; }

/// A launcher gives standard input to rank 0 alone. This puts a copy of it in the place of every rank's.
void share_standard_input(network::Communicator& network) {
    std::string bytes;
    if (network.rank() == 0) {
        io::Input input("-");
        input.make_seekable();
        bytes.resize(input.size());
        bytes.resize(input.read(bytes.data(), std::ssize(bytes)));
    }
    bytes = network.broadcast_text(0, bytes);
    const auto refuse = [] { return Error(fmt::format("cannot keep standard input: {}", std::strerror(errno))); };
    const int copy = memfd_create("tegula-input", MFD_CLOEXEC);
    if (copy < 0 || dup2(copy, STDIN_FILENO) < 0) throw refuse();
    close(copy);
    for (std::size_t done = 0; done < bytes.size();) {
        const ssize_t written =
            pwrite(STDIN_FILENO, bytes.data() + done, bytes.size() - done, static_cast<off_t>(done));
        if (written < 0 && errno != EINTR) throw refuse();
        done += std::max<ssize_t>(written, 0);
    }
}

void share_inputs(const Options& options, network::Communicator& network) {
    std::vector<std::string> paths = {split_program(options.program).first};
    for (const std::string& word : options.arguments) {
        if (const auto assignment = split_assignment(word))
            paths.push_back(assignment->second.substr(io::prefix_length(assignment->second)));
    }
    for (const std::string& path : paths) {
        if (std::error_code ignored; !is_standard_input(path) && std::filesystem::is_fifo(path, ignored)) {
            throw Error(fmt::format("cannot read {}: several ranks cannot share a pipe; give it as standard input, '-'",
                                    io::quote(path)));
        }
    }
    if (std::ranges::any_of(paths, is_standard_input)) share_standard_input(network);
}

/// Without a communicator only rank 0 fails, since a launcher would kill it, perhaps unheard, if another did first.
std::unique_ptr<network::Communicator> start_ranks(const network::Launch& launch, Status& status) {
    std::unique_ptr<network::Communicator> world;
    const auto start = [&] {
        const auto refuse = [](const std::string& cause) {
            return Error(cause + "\nWith TEGULA_MPI=off, each process that is launched runs its command alone.");
        };
        try {
            world = network::start_mpi();
        } catch (const Error& error) {
            throw refuse("cannot run on several ranks: " + error.message());
        }
        if (launch.size > 1 ? world->size() == launch.size : world->rank() == launch.rank) return Success;
        world.reset();
        network::finish_mpi();
        throw refuse("MPI does not see the ranks that were launched; use its own launcher, or srun with --mpi=pmix");
    };
    const Status own = guarded(start, launch.rank > 0);
    status = launch.rank == 0 ? own : Success;
    return world;
}

}  // namespace

Status perform_under_launcher(const Performer& perform) {
    const std::optional<network::Launch> launch = network::find_launch();
    if (launch) network::widen_default_binding();
    if (!launch || launch->size == 1) return guarded([&] { return perform(nullptr); });

    Status status = Success;
    std::unique_ptr<network::Communicator> world = start_ranks(*launch, status);
    if (!world) return status;
    const bool leads = world->rank() == 0;
    status = guarded(
        [&] {
            Status own = Success;
            world->together([&] {
                cluster::Team team(*world);
                share_memory_between(team.placement().local_ranks);
                own = perform(world->size() > 1 ? &team : nullptr);
            });
            return own;
        },
        !leads);
    // Over TCP, any rank that is not yet silent would report the first one's end.
    const bool is_silent = status != Success && network::silence_mpi();
    world->barrier();
    // An abort could lose the end of a long output.
    if (is_silent && leads && !Console::has_printed() && network::is_launchers_child()) network::abort_mpi(status);
    // mpirun may crash if one rank aborts while others are finishing.
    world->barrier();
    world.reset();
    network::finish_mpi();
    return status;
}

void join_team(Options& options, cluster::Team& team) {
    options.team = &team;
    if (!options.network.empty()) team.assume(network::parse_link(options.network));
    if (options.command != Command::Run && options.command != Command::Bench) return;
    if (is_streamit(options.program))
        throw UsageError("a StreamIt program cannot be split between ranks; run it without a launcher");
    if (options.stream > 0)
        throw UsageError("--stream cannot be split between ranks; leave it out, and each rank holds only its part");
    options.driver = team.settle(options.driver, options.gpu_is_given);
    share_inputs(options, team.network());
}

bool perform_for_ranks(const Options& options, Console& console) {
    if (options.team == nullptr && options.ranks == 0) {
        if (!options.network.empty()) console.warn("--network has no effect, since there is one rank");
        return false;
    }
    switch (options.command) {
        case Command::Run: run_on_ranks(options, console); return true;
        case Command::Bench: bench_on_ranks(options, console); return true;
        case Command::Explain: explain_ranks(options, console); return true;
        case Command::Calibrate: calibrate_network(options, console); return true;
        default: return options.team != nullptr && !options.team->leads();
    }
}

}  // namespace tegula::cli
