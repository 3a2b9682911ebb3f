#pragma once

// The files of a StreamIt run: those of its FileReaders and FileWriters, and its own input and output.

#include <list>

#include "cli/conveyor.h"
#include "cli/results.h"
#include "cli/signals.h"
#include "stream/graph_run.h"

namespace tegula::cli {

class GraphReaders {
public:
    /// `input` is the program's own, as [FORMAT:]PATH.
    GraphReaders(const streamit::Graph& graph, const std::string& input, const io::Notices& notices, const Stop& stop);
    GraphReaders(const GraphReaders&) = delete;
    GraphReaders& operator=(const GraphReaders&) = delete;
    ~GraphReaders() { stop_.raise(); }

    /// As `stream::Ports::read`.
    Array read(int node, std::int64_t items);
    /// The items in a reader's file; nothing for a pipe.
    std::optional<std::int64_t> length(int node) const;
    bool has_pipe() const;
    /// Of the input, if it is a sound; else 0.
    std::int64_t sample_rate() const { return sample_rate_; }

private:
    struct Reader {
        std::unique_ptr<Feed> feed;
        std::int64_t entries_per_item = 1;
        bool packed = false;  ///< Eight bits to a byte.
        std::vector<std::int32_t> spare_bits;
    };
    Array take(Reader& reader, std::int64_t entries);

    const Stop& stop_;
    std::int64_t sample_rate_ = 0;
    std::map<int, Reader> readers_;
};

class GraphWriters {
public:
    /// `sample_rate` serves a sound for which the options give none.
    GraphWriters(const streamit::Graph& graph, const Options& options, std::int64_t sample_rate,
                 const io::Notices& notices, const Stop& stop);

    /// As `stream::Ports::write`.
    void write(int node, const Array& words);
    /// Ends the files and gives them their names. The program's own output goes to `outcome`, without its data.
    void finish(RunOutcome& outcome);
    const io::ResultFiles& files() const { return files_; }

private:
    struct Writer {
        std::string name;
        Array outline;  ///< With the entries so far.
        bool own = false;
        bool packed = false;
        std::vector<bool> spare_bits;
        std::list<Drain> drains;
        io::Summary summary;
    };
    void put(Writer& writer, const Array& piece);
    void put_bits(Writer& writer);

    io::ResultFiles files_;
    io::WriteOptions write_options_;
    std::map<int, Writer> writers_;
};

}  // namespace tegula::cli
