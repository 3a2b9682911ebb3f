#pragma once

// What a checkpoint's file says before its arrays. docs/checkpoints.md has the format.

#include <istream>

#include "support/array.h"

namespace tegula::checkpoint {

/// What a run is of. Runs with equal origins give equal results.
struct Origin {
    std::string kernel;
    std::uint64_t source = 0;  ///< A digest.
    /// By name: the text of a scalar or a border, or an array's type and digest.
    std::map<std::string, std::string> inputs;
};

/// How the run that left a checkpoint differs from this one, such as "another program: ..."; empty if it does not.
std::string difference(const Origin& saved, const Origin& present);

struct Header {
    struct Variable {
        std::string name;
        Array outline;
        std::uint64_t digest = 0;
    };

    Origin origin;
    std::string loop;
    std::int64_t next = 0;
    std::int64_t end = 0;
    std::vector<Variable> state;
};

/// The start of the file, with its padding.
std::string encode(const Header& header);

/// Where each variable starts in a file whose header's lines are so long, and then where the file ends.
std::vector<std::int64_t> offsets_of(const Header& header, std::int64_t header_bytes);

/// Why a file cannot be used, in words that follow its name.
struct Unusable {
    std::string reason;
};

/// The header's lines. Both throw Unusable.
std::string read_header(std::istream& file);
Header decode(const std::string& lines);

std::string format_digest(std::uint64_t digest);

}  // namespace tegula::checkpoint
