#include "cli/conveyor.h"

#include <utility>

#include "io/literal.h"
#include "stream/entries.h"

namespace tegula::cli {
namespace {

/// Unwinds a reader or a writer whose work is no longer wanted.
struct Abandoned {};

}  // namespace

bool Belt::put(Array piece) {
    constexpr std::size_t most_pieces = 256;
    constexpr std::int64_t most_bytes = 1 << 20;
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return closed_ || (pieces_.size() < most_pieces && bytes_ < most_bytes); });
    if (closed_) return false;
    bytes_ += piece.bytes();
    pieces_.push_back(std::move(piece));
    changed_.notify_all();
    return true;
}

std::optional<Array> Belt::take() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return closed_ || !pieces_.empty(); });
    if (pieces_.empty()) return std::nullopt;
    Array piece = std::move(pieces_.front());
    pieces_.pop_front();
    bytes_ -= piece.bytes();
    changed_.notify_all();
    return piece;
}

void Belt::close(std::exception_ptr cause) {
    const std::lock_guard lock(mutex_);
    if (!cause_) cause_ = std::move(cause);
    closed_ = true;
    changed_.notify_all();
}

void Belt::check() {
    const std::lock_guard lock(mutex_);
    if (cause_) std::rethrow_exception(cause_);
}

Feed::Feed(const std::string& text, io::Request request, std::int64_t chunk, int stop) {
    if (std::error_code ignored; io::is_literal(text) && !std::filesystem::exists(text, ignored)) {
        outline_ = rest_ = io::parse_literal(text, request);
        outline_.data.reset();
        belt_.close();
        return;
    }
    // The first thing on the belt is the outline, which only stands for a shape.
    reader_ = std::thread([this, text, request = std::move(request), chunk, stop]() mutable {
        const auto put = [&](Array piece) {
            if (!belt_.put(std::move(piece))) throw Abandoned{};
        };
        const auto open = [&](const Array& outline) {
            outline_ = outline;
            put({outline.type, {0}});
            return chunk;
        };
        const io::Pieces pieces{open, put, stop};
        request.pieces = &pieces;
        try {
            io::read_file(text, request);
            belt_.close();
        } catch (...) {
            belt_.close(std::current_exception());
        }
    });
    if (belt_.take()) {
        rest_ = stream::with_entries(outline_, 0);
        return;
    }
    reader_.join();
    belt_.check();
}

Feed::~Feed() {
    belt_.close();
    if (reader_.joinable()) reader_.join();
}

Array Feed::take(std::int64_t count) {
    std::vector<Array> parts;
    while (count > 0) {
        const std::optional<Array> piece = rest_.shape[0] > 0 ? rest_ : belt_.take();
        if (!piece) break;
        const std::int64_t used = std::min(count, piece->shape[0]);
        parts.push_back(stream::slice(*piece, 0, used));
        rest_ = stream::slice(*piece, used, piece->shape[0]);
        count -= used;
    }
    return parts.empty() ? rest_ : stream::joined(parts);
}

Drain::Drain(io::ResultFiles::Writer writer, const Array& outline, io::WriteOptions options,
             std::function<void()> on_failure) {
    options.next_piece = [this] {
        std::optional<Array> piece = belt_.take();
        if (!piece) belt_.check();
        return piece;
    };
    writer_ = std::thread(
        [this, writer = std::move(writer), outline, options = std::move(options), on_failure = std::move(on_failure)] {
            try {
                writer(outline, options);
                belt_.close();
            } catch (...) {
                belt_.close(std::current_exception());
                on_failure();
            }
        });
}

Drain::~Drain() {
    belt_.close(std::make_exception_ptr(Abandoned{}));
    if (writer_.joinable()) writer_.join();
}

void Drain::put(const Array& piece) {
    if (piece.shape[0] == 0 || !belt_.put(piece)) belt_.check();
}

void Drain::finish() {
    belt_.close();
    writer_.join();
    belt_.check();
}

}  // namespace tegula::cli
