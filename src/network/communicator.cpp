#include "network/communicator.h"

#include <algorithm>
#include <cstring>
#include <new>

#include "support/error.h"

namespace tegula::network {
namespace {

enum OwnTag : std::uint16_t { GatherTag = tag_limit, BroadcastTag, AgreementTag };

/// A text's first message is of this size, and holds its length and as much of it as fits.
constexpr std::size_t envelope_bytes = 512;
constexpr std::size_t length_bytes = sizeof(std::uint64_t);

Buffer buffer_within(const std::shared_ptr<std::string>& text, std::size_t begin, std::size_t end) {
    return {{text, reinterpret_cast<std::byte*>(text->data() + begin)}, end - begin};
}

void append_counted(std::string& packet, std::string_view text) {
    const std::uint64_t length = text.size();
    packet.append(reinterpret_cast<const char*>(&length), length_bytes).append(text);
}

std::size_t length_at(std::string_view packet) {
    std::uint64_t length = 0;
    std::memcpy(&length, packet.data(), length_bytes);
    return length;
}

/// Removes what `append_counted` put at the front.
std::string_view take_counted(std::string_view& packet) {
    const std::string_view text = packet.substr(length_bytes, length_at(packet));
    packet.remove_prefix(length_bytes + text.size());
    return text;
}

/// Another rank's error.
template <class Base>
class Relayed : public Base {
public:
    Relayed(std::string_view whole, std::string_view cause)
        : Base(std::string(cause)), whole_(std::make_shared<const std::string>(whole)) {}
    const char* what() const noexcept override { return whole_->c_str(); }

private:
    std::shared_ptr<const std::string> whole_;
};

constexpr char wrong_call = 'U';

/// The error's kind, whole text and cause; empty for PeerFailed.
std::string describe(const std::exception_ptr& failure) {
    const auto packet = [](char kind, const Error& error) {
        std::string text(1, kind);
        append_counted(text, error.what());
        return text + error.message();
    };
    try {
        std::rethrow_exception(failure);
    } catch (const PeerFailed&) {
        return "";
    } catch (const UsageError& error) {
        return packet(wrong_call, error);
    } catch (const Error& error) {
        return packet('E', error);
    } catch (const std::bad_alloc&) {
        return packet('E', Error("not enough memory"));
    } catch (const std::exception& error) {
        return packet('E', Error(error.what()));
    } catch (...) {
        return packet('E', Error("another rank was interrupted"));
    }
}

std::exception_ptr revive(std::string_view packet) {
    const char kind = packet.front();
    packet.remove_prefix(1);
    const std::string_view whole = take_counted(packet);
    if (kind == wrong_call) return std::make_exception_ptr(Relayed<UsageError>(whole, packet));
    return std::make_exception_ptr(Relayed<Error>(whole, packet));
}

}  // namespace

void Communicator::progress() {
    if (transport_->alarmed()) throw PeerFailed();
}

bool Communicator::is_over(Transfer transfer) {
    if (transport_->is_over(transfer)) return true;
    progress();
    return false;
}

void Communicator::finish(Transfer transfer, bool interruptible) {
    while (!transport_->is_over(transfer)) {
        if (interruptible) progress();
        transport_->idle();
    }
}

void Communicator::wait(Transfer transfer) { finish(transfer, true); }

void Communicator::wait(const std::vector<Transfer>& transfers) {
    for (const Transfer transfer : transfers) wait(transfer);
}

// Bruck's algorithm: a rank holds the texts of a run of ranks that starts with itself, and doubles it in each round.
std::vector<std::string> Communicator::gather(std::string_view mine, int tag, bool interruptible) {
    std::vector<std::string> texts{std::string(mine)};
    for (int held = 1; held < size(); held *= 2) {
        const int to = (rank() - held + size()) % size();
        const int from = (rank() + held) % size();
        const int count = std::min(held, size() - held);
        std::string run;
        for (int i = 0; i < count; ++i) append_counted(run, texts[i]);
        const auto out = std::make_shared<std::string>();
        append_counted(*out, run);
        out->resize(std::max(out->size(), envelope_bytes));

        const auto in = std::make_shared<std::string>(envelope_bytes, '\0');
        const Transfer envelope = receive(from, tag, buffer_within(in, 0, envelope_bytes));
        std::vector<Transfer> rest{send(to, tag, buffer_within(out, 0, envelope_bytes))};
        if (out->size() > envelope_bytes)
            rest.push_back(send(to, tag, buffer_within(out, envelope_bytes, out->size())));
        finish(envelope, interruptible);
        in->resize(length_bytes + length_at(*in));
        if (in->size() > envelope_bytes)
            rest.push_back(receive(from, tag, buffer_within(in, envelope_bytes, in->size())));
        for (const Transfer transfer : rest) finish(transfer, interruptible);

        std::string_view packet = std::string_view(*in).substr(length_bytes);
        for (int i = 0; i < count; ++i) texts.emplace_back(take_counted(packet));
    }
    std::rotate(texts.begin(), texts.end() - rank(), texts.end());
    return texts;
}

std::vector<std::string> Communicator::all_gather(std::string_view mine) { return gather(mine, GatherTag, true); }

// A binomial tree: the ranks that have the data double in each round.
void Communicator::broadcast(int root, const Buffer& buffer) {
    const int place = (rank() - root + size()) % size();
    std::vector<Transfer> sends;
    for (int reached = 1; reached < size(); reached *= 2) {
        if (place >= reached && place < 2 * reached)
            wait(receive((rank() - reached + size()) % size(), BroadcastTag, buffer));
        else if (place < reached && place + reached < size())
            sends.push_back(send((rank() + reached) % size(), BroadcastTag, buffer));
    }
    wait(sends);
}

std::string Communicator::broadcast_text(int root, std::string_view text) {
    const auto packet = std::make_shared<std::string>();
    if (rank() == root) append_counted(*packet, text);
    packet->resize(std::max(packet->size(), envelope_bytes));
    broadcast(root, buffer_within(packet, 0, envelope_bytes));
    packet->resize(length_bytes + length_at(*packet));
    if (packet->size() > envelope_bytes) broadcast(root, buffer_within(packet, envelope_bytes, packet->size()));
    return packet->substr(length_bytes);
}

void Communicator::together(const std::function<void()>& work) {
    std::exception_ptr failure;
    try {
        work();
    } catch (...) {
        failure = std::current_exception();
        if (failure == agreed_) throw;
    }
    agreed_ = nullptr;
    const std::string mine = failure ? describe(failure) : "";
    if (!mine.empty()) transport_->raise_alarm();
    // Each rank's next agreement is this one, however deeply its calls are nested.
    const std::vector<std::string> all = gather(mine, AgreementTag, false);
    const auto first = std::find_if(all.begin(), all.end(), [](const std::string& text) { return !text.empty(); });
    if (first == all.end()) {
        if (failure) std::rethrow_exception(failure);
        return;
    }
    transport_->reset();
    agreed_ = first - all.begin() == rank() ? failure : revive(*first);
    std::rethrow_exception(agreed_);
}

}  // namespace tegula::network
