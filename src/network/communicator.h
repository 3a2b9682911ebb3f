#pragma once

// Messages between the ranks of one run, and what happens when one of them fails.

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "network/file.h"

namespace tegula::network {

/// Memory that a message is sent from or received into, of any size. The communicator shares it until the transfer is
/// over, so a rank may throw at any time.
struct Buffer {
    std::shared_ptr<std::byte> data;
    std::size_t bytes = 0;
};

/// A transfer that has been started. Each must be waited for, unless the rank throws.
enum class Transfer : std::int64_t {};

/// Tags from 0 up to this are the caller's.
constexpr int tag_limit = 30000;

/// What a rank throws when it hears that another has failed. Let it pass, up to `Communicator::together`.
class PeerFailed : public std::exception {
public:
    const char* what() const noexcept override { return "another rank failed"; }
};

/// How messages travel: by MPI, or between threads. Each call is made by one thread at a time.
class Transport {
public:
    virtual ~Transport() = default;

    virtual int rank() const = 0;
    virtual int size() const = 0;
    virtual Transfer send(int to, int tag, Buffer buffer) = 0;
    virtual Transfer receive(int from, int tag, Buffer buffer) = 0;
    /// Moves all transfers along. True once this one is over, and from then on.
    virtual bool is_over(Transfer transfer) = 0;
    /// Called between polls that found nothing.
    virtual void idle() = 0;

    /// Makes `alarmed` come true on every other rank.
    virtual void raise_alarm() = 0;
    /// Moves all transfers along, too.
    virtual bool alarmed() = 0;
    /// All ranks call it together. It drops every transfer and alarm.
    virtual void reset() = 0;

    virtual std::unique_ptr<File> open(const std::string& path, Access access) { return open_plainly(path, access); }
};

/// One rank's end of the network. Any thread may use it, but one at a time.
/// Whatever waits or polls throws PeerFailed once another rank has failed, so no rank is left waiting.
class Communicator {
public:
    explicit Communicator(std::unique_ptr<Transport> transport) : transport_(std::move(transport)) {}

    int rank() const { return transport_->rank(); }
    int size() const { return transport_->size(); }

    /// Neither waits. Messages from one rank to another with one tag arrive in order, and both ends give the same size.
    /// A rank may send to itself. Leave the buffer alone until the transfer is over.
    Transfer send(int to, int tag, Buffer buffer) { return transport_->send(to, tag, std::move(buffer)); }
    Transfer receive(int from, int tag, Buffer buffer) { return transport_->receive(from, tag, std::move(buffer)); }
    void wait(Transfer transfer);
    void wait(const std::vector<Transfer>& transfers);
    bool is_over(Transfer transfer);
    /// Moves transfers along, in about a microsecond. Call it now and then during long work: a large message may not
    /// travel otherwise, and it is how a busy rank hears of a failure.
    void progress();

    /// With MPI-IO, if this is MPI's.
    std::unique_ptr<File> open(const std::string& path, Access access) { return transport_->open(path, access); }

    // All ranks call these together, in the same order. Each takes about log2(size) messages, one after another.

    /// Every rank's bytes, in the order of ranks. Their lengths may differ, at the price of a second round of messages
    /// for those longer than a few hundred bytes.
    std::vector<std::string> all_gather(std::string_view mine);
    /// Fills each rank's buffer from the root's.
    void broadcast(int root, const Buffer& buffer);
    /// The root's text, whose length the others need not know.
    std::string broadcast_text(int root, std::string_view text);
    void barrier() { all_gather({}); }

    /// Runs `work`, and returns once it has succeeded on every rank. If it throws on any, the others are interrupted,
    /// and all throw the error of the lowest rank that had one of its own: that rank the original, and the others an
    /// Error or UsageError with the same text. Transfers under way are dropped, and the communicator can be used again.
    /// Calls may nest. A call that succeeds costs one barrier.
    void together(const std::function<void()>& work);

private:
    std::vector<std::string> gather(std::string_view mine, int tag, bool interruptible);
    void finish(Transfer transfer, bool interruptible);

    std::unique_ptr<Transport> transport_;
    /// The failure that all ranks already know of, while it passes through outer calls of `together`.
    std::exception_ptr agreed_;
};

}  // namespace tegula::network
