#pragma once

// Files that are read and written on threads of their own, a piece at a time, while the work goes on.

#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>

#include "io/result_files.h"

namespace tegula::cli {

/// Pieces on their way from one thread to another. It holds only a few, or a few large ones.
class Belt {
public:
    /// Waits for room. False if the belt is closed.
    bool put(Array piece);
    /// Waits for a piece. Nothing once the belt is closed and empty.
    std::optional<Array> take();
    /// Either side may. Only the first cause is kept.
    void close(std::exception_ptr cause = nullptr);
    /// Throws the cause for which it was closed, if there is one.
    void check();

private:
    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<Array> pieces_;
    std::int64_t bytes_ = 0;
    bool closed_ = false;
    std::exception_ptr cause_;
};

/// Reads one argument.
class Feed {
public:
    /// Returns once the type and shape are known. `stop` is a descriptor that ends a pipe by becoming readable, which
    /// it must do before the feed is destroyed.
    Feed(const std::string& text, io::Request request, std::int64_t chunk, int stop);
    Feed(const Feed&) = delete;
    Feed& operator=(const Feed&) = delete;
    ~Feed();

    /// Its first extent may be unknown.
    const Array& outline() const { return outline_; }
    /// The next entries; fewer than `count` only at the end.
    Array take(std::int64_t count);
    /// Throws the error that ended the reading, if one did.
    void check() { belt_.check(); }
    /// Reads no more of a file.
    void stop() { belt_.close(); }

private:
    Belt belt_;
    Array outline_;
    Array rest_;  ///< Of the latest piece.
    std::thread reader_;
};

/// Writes one result to one file.
class Drain {
public:
    /// `on_failure` is called on the writing thread.
    Drain(io::ResultFiles::Writer writer, const Array& outline, io::WriteOptions options,
          std::function<void()> on_failure);
    Drain(const Drain&) = delete;
    Drain& operator=(const Drain&) = delete;
    /// Unless it has finished, the file is abandoned.
    ~Drain();

    /// These throw the error that ended the writing, if one did.
    void put(const Array& piece);
    void finish();

private:
    Belt belt_;
    std::thread writer_;
};

}  // namespace tegula::cli
