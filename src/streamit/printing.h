#pragma once

// A filter that prints writes a *log* for each firing: a count of entries, and a tag and a value for each, all f64.

#include "streamit/evaluator.h"

namespace tegula::streamit {

/// The tag of a piece. A text joins the world's.
std::int64_t tag_of(const Piece& piece, World& world);

/// Adds a known piece to `text`. A float is spelt as Java spells it.
void append(const Piece& piece, std::string& text);

/// Adds what one firing printed to `text`, up to `room` calls' worth, and gives the number of calls.
std::int64_t append_log(const double* log, const World& world, std::int64_t room, std::string& text);

}  // namespace tegula::streamit
