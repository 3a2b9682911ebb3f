#pragma once

// Which workers are fused, where they run, and how the tapes between them lie in memory.

#include "streamit/routes.h"

namespace tegula::streamit {

/// A graph with all that is known of it before a target is.
struct Analysis {
    /// Builds and checks the stream. Its faults are Diagnostics.
    Analysis(std::shared_ptr<const Source> source, const Stream& top, std::int64_t most_steps);
    Analysis(const Analysis&) = delete;
    Analysis& operator=(const Analysis&) = delete;

    std::shared_ptr<const Source> source;
    World world;
    Graph graph;
    Schedule schedule;
    std::vector<Behaviour> behaviours;
    Routes routes;
};

/// Instances of one filter that differ only in their constants, and do not feed each other.
struct Bundle {
    std::vector<int> members;
    int region = -1;           ///< None for a reader.
    bool rolled = false;       ///< One loop takes all their firings of a cell, with the constants in tables.
    bool read_inside = false;  ///< By its own region, which then has its words at hand.
    int items = -1;            ///< The tapes that it writes, if any.
    int log = -1;
};

/// Fused workers. A *cell* is their own least steady state, in which they pass words to each other without a tape.
struct Region {
    std::vector<int> bundles;
    std::int64_t cells = 0;  ///< In a steady state of the whole graph.
    bool serial = false;     ///< Its cells run in order.
    int loop = -1;           ///< A feedback loop, whose workers pass all their words on tapes.
    int part = 0;
};

/// What a bundle pushes, as an array. A member's word `w` lies in its row `w % phases`, at column `w / phases`; so if
/// each cell takes `phases` words, neighbouring cells take neighbouring columns.
struct Tape {
    std::string name;
    int bundle = 0;
    Type type = Type::F32;
    std::int64_t members = 1;
    std::int64_t words = 0;  ///< For each member, in a steady state.
    std::int64_t phases = 1;
    std::int64_t history = 0;  ///< The columns before the first, which hold the last of the chunk before.
    /// It holds a whole batch, since it leaves its part. Otherwise it holds a chunk.
    bool whole = false;

    std::int64_t rows() const { return members * phases; }
    std::int64_t bytes() const { return members * words * byte_size(type); }
};

/// Consecutive regions that make one kernel.
struct Part {
    bool on_host = false;    ///< Though the rest runs on a GPU.
    std::int64_t chunk = 0;  ///< The steady states that each region takes at a time; 0 for a whole batch.
};

struct LayoutOptions {
    bool gpu = false;
    bool fuses = true;
};

struct Layout {
    LayoutOptions options;
    std::vector<Bundle> bundles;
    std::vector<Region> regions;  ///< In the order in which they run.
    std::vector<Tape> tapes;
    std::vector<Part> parts;
    std::int64_t longest_unrolled = 0;  ///< In operations, for a loop of a filter.
    /// For each node that runs or reads a file: its bundle, and its place among the members.
    std::vector<int> bundle_of;
    std::vector<int> member_of;
};

Layout lay_out(const Analysis& analysis, const LayoutOptions& options);

/// Gives the layout its bundles and regions.
void form_regions(const Analysis& analysis, Layout& layout);

/// The words of its input that a worker may read in one of so many cells.
std::int64_t cell_window(const Analysis& analysis, int node, std::int64_t cells);

}  // namespace tegula::streamit
