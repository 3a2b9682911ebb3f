#pragma once

// Comparing a stream with a run in one piece.

#include <gmock/gmock.h>

#include <string>

#include "exhaustive.h"
#include "stream/stream.h"

namespace tegula::test {

/// A kernel that is streamed along its size N, on seeded data.
struct Trial {
    std::string source;
    std::string words;  ///< Its other sizes and scalars.
    std::int64_t length = 0;
    std::int64_t chunk = 1;
    driver::Options options{.target = driver::Target::Interp};
    bool tells_length = false;
};

stream::Source source_of(const Trial& trial);

/// Pushes the input in pieces of many lengths. Says how the results, or the failure, depart from those of the
/// interpreter on the whole; empty if they do not.
std::string departure(const Trial& trial, stream::Stream::Totals* totals = nullptr);

/// The message with which the kernel is refused, or else "accepted".
std::string refusal(const std::string& source, const std::string& words = "", bool tells_length = false);

}  // namespace tegula::test
