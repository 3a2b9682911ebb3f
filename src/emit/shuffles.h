#pragma once

#include <map>
#include <set>

#include "emit/printer.h"

namespace tegula::emit {

/// Prints the transposes between vectors and elements that lie a constant stride apart from lane to lane.
///
/// Most shuffles are cheap only within a block of 16 bytes. So each block of a vector is loaded or stored on its own,
/// and all blocks take the same shuffles. At a short stride, a vector of 64 bytes is one block. No step is printed
/// twice, so loads at nearby offsets share their work.
class Shuffles {
public:
    static constexpr int block_bytes = 16;

    Shuffles(Printer& out, Type type, int lanes, std::int64_t stride);

    /// The vector of `pointer[stride * lane + offset]`, for one of the `offsets`. It reads nothing before the first
    /// element that any of them names, or after the last.
    std::string load(const std::string& pointer, const std::set<std::int64_t>& offsets, std::int64_t offset);

    /// Stores vectors there, by their offsets, which span no more than the stride. It writes nothing else.
    void store(const std::string& pointer, const std::map<std::int64_t, std::string>& values);

private:
    /// An element of each block of a named vector.
    struct Pick {
        std::string vector;
        int slot = 0;
    };
    /// The least and the greatest place that a block's lanes use.
    struct Reach {
        std::int64_t first = 0;
        std::int64_t last = 0;
    };

    Reach reach(std::int64_t least_offset, std::int64_t most_offset) const;
    /// The most elements that one access can take within a reach.
    int piece_within(Reach reach) const;
    std::string named(const std::string& text);
    /// `picks` number the slots of `a`, and then those of `b`.
    std::string shuffle(const std::string& a, const std::string& b, const std::vector<int>& picks);
    /// A vector whose first slots hold the picks.
    std::string merge(const std::vector<Pick>& picks);
    /// Element `from` of each of some rows, then the next element of each, and so on until the block is full. The rows
    /// start at their picks, their count is a power of two, and `from` is a multiple of how many elements fit.
    std::string interleave(const std::vector<Pick>& rows, int from);
    std::string load_piece(const std::string& pointer, std::int64_t place, int count);
    void store_piece(const std::string& pointer, std::int64_t place, const Pick& first, int count);
    void store_packed(const std::string& pointer, std::int64_t offset, std::vector<Pick> parts);
    void store_run(const std::string& pointer, std::int64_t offset, const std::vector<Pick>& parts);

    Printer& out_;
    std::string element_;
    int lanes_;
    std::int64_t stride_;
    int slots_;        ///< Elements in a block.
    int block_lanes_;  ///< Lanes in a block: fewer than its slots if the whole vector is smaller than a block.
    int blocks_;
    std::map<std::string, std::string> names_;
};

}  // namespace tegula::emit
