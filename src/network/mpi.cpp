#include "network/mpi.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <map>
#include <optional>
#include <thread>
#include <utility>

#include "network/mpi/plugin.h"
#include "support/error.h"
#include "support/own_folder.h"

namespace tegula::network {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

/// MPI counts in 31 bits, so anything longer than this goes in several calls.
constexpr std::size_t most_bytes_per_call = 64 << 20;
/// A message up to this size leaves at once, with no handshake.
constexpr std::size_t eager_bytes = 4096;
/// The highest tag that every MPI allows.
constexpr int alarm_tag = 32767;

/// The one that TEGULA_MPI names, or else one that was built or installed with this program or library.
fs::path find_plugin() {
    if (const char* named = std::getenv("TEGULA_MPI"); named != nullptr && std::strchr(named, '/') != nullptr)
        return named;
    std::error_code ignored;
    for (const char* folder : {".", "tegula", TEGULA_PLUGINS, "../bin"}) {
        fs::path file = own_folder() / folder / "tegula-mpi.so";
        if (fs::exists(file, ignored)) return file;
    }
    throw Error(
        "this Tegula was built without MPI; install it (libopenmpi-dev) and build again, or name a tegula-mpi.so in "
        "TEGULA_MPI");
}

const mpi::Plugin& plugin() {
    static const mpi::Plugin* const loaded = [] {
        const fs::path file = find_plugin();
        // MPI's own plug-ins, and a profiler's wrappers, look for its symbols.
        void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_GLOBAL);
        if (library == nullptr) throw Error(fmt::format("cannot load the plug-in for MPI: {}", dlerror()));
        const void* table = dlsym(library, mpi::plugin_symbol);
        if (table == nullptr) throw Error(fmt::format("'{}' is not this Tegula's plug-in for MPI", file.string()));
        return static_cast<const mpi::Plugin*>(table);
    }();
    return *loaded;
}

std::string text_of(mpi::Status status) {
    std::array<char, 512> text{};
    plugin().describe(status, text.data());
    return text.data();
}

void check(mpi::Status status) {
    if (status != 0) throw Error("MPI failed: " + text_of(status));
}

class MpiFile final : public File {
public:
    MpiFile(const std::string& path, Access access) {
        // The system says better than MPI why a file does not open.
        const int descriptor = ::open(path.c_str(), (access == Access::Read ? O_RDONLY : O_WRONLY) | O_CLOEXEC);
        if (descriptor < 0) throw FileError(std::strerror(errno));
        // To MPI, what comes before a colon is the name of a file system.
        const std::string name =
            path.find(':') == std::string::npos ? path : fmt::format("/proc/self/fd/{}", descriptor);
        const mpi::Status status = plugin().open(name.c_str(), access == Access::Write, &file_);
        if (status == 0) {
            descriptor_ = descriptor;
            return;
        }
        ::close(descriptor);
        throw FileError(text_of(status));
    }

    ~MpiFile() override { release(); }

    void read_at(std::int64_t position, void* to, std::int64_t bytes) override {
        in_calls(bytes, "it is truncated", [&](std::int64_t offset, int count, int* done) {
            return plugin().read_at(file_, position + offset, static_cast<char*>(to) + offset, count, done);
        });
    }

    void write_at(std::int64_t position, const void* from, std::int64_t bytes) override {
        in_calls(bytes, "MPI wrote only a part", [&](std::int64_t offset, int count, int* done) {
            return plugin().write_at(file_, position + offset, static_cast<const char*>(from) + offset, count, done);
        });
    }

    void sync() override {
        if (const mpi::Status status = plugin().sync(file_)) throw FileError(text_of(status));
    }

    void close() override {
        if (const mpi::Status status = release()) throw FileError(text_of(status));
    }

private:
    mpi::Status release() {
        if (descriptor_ < 0) return 0;
        const mpi::Status status = plugin().close(file_);
        ::close(std::exchange(descriptor_, -1));
        return status;
    }

    /// Open MPI tells of most faults only by a short count.
    template <class Call>
    static void in_calls(std::int64_t bytes, const char* if_short, const Call& call) {
        for (std::int64_t offset = 0; offset < bytes;) {
            const auto count = static_cast<int>(std::min<std::int64_t>(bytes - offset, most_bytes_per_call));
            int done = 0;
            errno = 0;
            const mpi::Status status = call(offset, count, &done);
            const int cause = errno;
            if (status != 0 || done <= 0 || done > count)
                throw FileError(cause != 0 ? std::strerror(cause) : status != 0 ? text_of(status) : if_short);
            offset += done;
        }
    }

    mpi::Handle file_ = 0;
    int descriptor_ = -1;
};

class MpiTransport final : public Transport {
public:
    explicit MpiTransport(mpi::Handle parent) {
        check(plugin().duplicate(parent, &communicator_, &rank_, &size_));
        listen();
    }

    ~MpiTransport() override {
        // MPI may already have been finished by its owner, and a forked child has no part in it.
        if (getpid() != process_ || !plugin().is_running()) return;
        if (const auto alarm = pending_.find(alarm_); alarm != pending_.end()) {
            mpi::Progress progress = mpi::Progress::UnderWay;
            plugin().cancel(alarm->second.requests.back());
            plugin().test(alarm->second.requests.back(), &progress);
        }
        plugin().release(communicator_);
    }

    int rank() const override { return rank_; }
    int size() const override { return size_; }

    Transfer send(int to, int tag, Buffer buffer) override {
        return post(std::move(buffer), false, [&](std::byte* data, int bytes, mpi::Handle* request) {
            return plugin().send(communicator_, to, tag, data, bytes, request);
        });
    }

    Transfer receive(int from, int tag, Buffer buffer) override {
        return post(std::move(buffer), true, [&](std::byte* data, int bytes, mpi::Handle* request) {
            return plugin().receive(communicator_, from, tag, data, bytes, request);
        });
    }

    bool is_over(Transfer transfer) override {
        const auto found = pending_.find(transfer);
        if (found == pending_.end()) return true;
        for (Pending& pending = found->second; !pending.requests.empty();) {
            mpi::Progress progress = mpi::Progress::UnderWay;
            const mpi::Status status = plugin().test(pending.requests.back(), &progress);
            if (status == 0 && progress == mpi::Progress::UnderWay) return false;
            if (pending.is_receive && progress != mpi::Progress::Cancelled) --unreceived_;
            pending.requests.pop_back();
            check(status);
        }
        pending_.erase(found);
        idle_since_.reset();
        return true;
    }

    // A rank that has waited long leaves its core to others, such as the compiler that it is waiting for. A large
    // message may move only while it is polled.
    void idle() override {
        constexpr auto spin = 100us;
        constexpr auto patience = 20ms;
        const auto now = std::chrono::steady_clock::now();
        if (!idle_since_) idle_since_ = now;
        if (now - *idle_since_ < spin) return;
        const auto is_small = [](const auto& entry) { return entry.second.buffer.bytes <= eager_bytes; };
        if (now - *idle_since_ > patience && std::all_of(pending_.begin(), pending_.end(), is_small)) {
            std::this_thread::sleep_for(spin);
        } else {
            sched_yield();
        }
    }

    void raise_alarm() override {
        for (int to = 0; to < size_; ++to) {
            if (to != rank_) send(to, alarm_tag, {});
        }
    }

    bool alarmed() override { return is_over(alarm_); }

    // A send cannot be called back, so every message is received, until as many have been as were sent.
    void reset() override {
        for (const auto& [transfer, pending] : pending_) {
            if (!pending.is_receive) continue;
            for (const mpi::Handle request : pending.requests) check(plugin().cancel(request));
        }
        for (std::int64_t left = 1; left != 0;) {
            discard_arrivals();
            for (auto next = pending_.begin(); next != pending_.end();) is_over((next++)->first);
            left = unreceived_ + std::ssize(pending_);
            check(plugin().sum(communicator_, &left));
        }
        unreceived_ = 0;
        listen();
    }

    std::unique_ptr<File> open(const std::string& path, Access access) override {
        return std::make_unique<MpiFile>(path, access);
    }

private:
    struct Pending {
        Buffer buffer;
        bool is_receive = false;
        std::vector<mpi::Handle> requests;
    };

    template <class Start>
    Transfer post(Buffer buffer, bool is_receive, const Start& start) {
        const auto transfer = static_cast<Transfer>(transfers_++);
        Pending& pending = pending_[transfer] = {std::move(buffer), is_receive};
        std::size_t offset = 0;
        do {
            const std::size_t bytes = std::min(pending.buffer.bytes - offset, most_bytes_per_call);
            mpi::Handle request = 0;
            check(start(pending.buffer.data.get() + offset, static_cast<int>(bytes), &request));
            pending.requests.push_back(request);
            if (!is_receive) ++unreceived_;
            offset += bytes;
        } while (offset < pending.buffer.bytes);
        return transfer;
    }

    void listen() { alarm_ = receive(mpi::any_rank, alarm_tag, {}); }

    void discard_arrivals() {
        for (;;) {
            int from = 0;
            int tag = 0;
            int bytes = 0;
            check(plugin().probe(communicator_, &from, &tag, &bytes));
            if (from == mpi::any_rank) return;
            const auto bin = std::make_shared<std::vector<std::byte>>(bytes);
            const Transfer transfer = receive(from, tag, {{bin, bin->data()}, bin->size()});
            while (!is_over(transfer)) idle();
        }
    }

    mpi::Handle communicator_ = 0;
    int rank_ = 0;
    int size_ = 0;
    pid_t process_ = getpid();
    std::map<Transfer, Pending> pending_;
    std::int64_t transfers_ = 0;
    std::int64_t unreceived_ = 0;  ///< The messages that this rank has sent, less those that it has received.
    Transfer alarm_{};
    std::optional<std::chrono::steady_clock::time_point> idle_since_;
};

}  // namespace

std::unique_ptr<Communicator> start_mpi() {
    mpi::Handle world = 0;
    check(plugin().start(&world));
    return std::make_unique<Communicator>(std::make_unique<MpiTransport>(world));
}

void finish_mpi() { plugin().finish(); }

bool silence_mpi() { return plugin().silence(); }

void abort_mpi(int status) { plugin().abort_all(status); }

std::unique_ptr<Communicator> adopt_mpi(int fortran_handle) {
    if (!plugin().is_running()) {
        throw Error(fmt::format(
            "the MPI that '{}' was built for is not running; if the communicator is another MPI's, build the plug-in "
            "with that one and name it in TEGULA_MPI",
            find_plugin().lexically_normal().string()));
    }
    return std::make_unique<Communicator>(std::make_unique<MpiTransport>(plugin().from_fortran(fortran_handle)));
}

}  // namespace tegula::network
