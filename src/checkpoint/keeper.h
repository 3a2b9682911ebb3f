#pragma once

// Saves a run's state now and then, and takes a run up where the last one left off.

#include <chrono>
#include <utility>

#include "checkpoint/digest.h"
#include "checkpoint/folder.h"
#include "checkpoint/header.h"
#include "checkpoint/timeline.h"
#include "ranks/resumption.h"

namespace tegula::checkpoint {

struct Settings {
    std::string folder;
    /// From the end of one save to the next. The default is a minute, or longer if saving would take a twentieth of
    /// the time.
    std::optional<double> seconds;
    /// Asked at pauses. If it is true on any rank, the state is saved and all throw Stopped.
    std::function<bool()> is_stopping;
    std::function<void(const std::string&)> note;
    std::function<void(const std::string&)> warn;

    /// What the call does not tell of the run: the program's words, and the border parameters that were given.
    std::string source;
    std::map<std::string, std::string> borders;

    /// Null for a lone process. Otherwise all ranks make every call together, and must see the same folder.
    network::Communicator* network = nullptr;
    /// Reads any part of an array argument that has no data.
    std::function<void(const std::string& name, const ranks::Part&)> read_argument;
};

class Stopped : public Error {
public:
    using Error::Error;
};

/// This rank's own cells of a variable.
using PartOf = std::function<ranks::Part(ir::VarId)>;

class Keeper {
public:
    /// Takes the folder. Throws an Error if it holds a checkpoint that is not this run's, or is damaged.
    Keeper(Timeline timeline, Settings settings);

    /// What is to run: the whole call, or its remainder. There the saved scalars have their values, and the saved
    /// arrays are parameters with no data. It can be taken once, so that the arguments are freed when the run is done
    /// with them.
    ir::Call take_call() { return std::move(call_); }

    /// The whole call, and where in it the checkpoint was saved.
    struct Resumed {
        ir::Call call;
        ranks::Resumption place;
    };
    /// Only on ranks, if there is a checkpoint. It too can be taken once.
    std::optional<Resumed> take_resumed() { return std::exchange(resumed_, {}); }

    const std::vector<OuterLoop>& loops() const { return loops_; }
    double interval() const;
    /// Only the first rank speaks.
    void warn(const std::string& message) const;

    bool is_saved(const std::string& parameter) const { return saved_.contains(parameter); }
    /// Fills any part of such a parameter, before the first pause. It waits for no other rank.
    void read_saved(const std::string& parameter, const ranks::Part& part) const;
    /// The same for a variable of the saved state.
    void read_saved(ir::VarId var, const ranks::Part& part) const { read_saved(parameters_.at(var), part); }

    /// Hears that an outer loop has reached the turn `next`, of those before `end`, and saves if that is due.
    void pause(ir::VarId counter, std::int64_t next, std::int64_t end, const PartOf& part_of);

    /// Deletes the checkpoint. Call it once the results are safe.
    void finish();

private:
    using Clock = std::chrono::steady_clock;

    Origin origin_of(const ir::Call& call);
    std::uint64_t digest_between_ranks(const Array& outline, const Fill& fill);
    void resume(const Timeline& timeline, const std::string& header_lines);
    void save(const OuterLoop& loop, std::int64_t next, std::int64_t end, const PartOf& part_of);

    template <class Value>
    std::vector<Value> from_all(const Value& mine);
    std::string from_first(const std::string& text);

    Settings settings_;
    std::vector<OuterLoop> loops_;
    std::map<ir::VarId, Array> outlines_;  ///< Of the variables of their states.
    std::filesystem::path file_;
    std::optional<Folder> folder_;  ///< On rank 0.
    Origin origin_;
    ir::Call call_;
    std::optional<Resumed> resumed_;
    std::map<ir::VarId, std::string> parameters_;  ///< For each variable of the saved state.
    std::map<std::string, std::int64_t> saved_;    ///< Where each such parameter starts in the file.

    Clock::time_point saved_at_;
    double saving_seconds_ = 0;
    /// Ranks confer only at some pauses of a loop.
    ir::VarId last_counter_;
    Clock::time_point conferred_at_;
    std::int64_t stride_ = 1;
    std::int64_t pauses_ = 0;
};

}  // namespace tegula::checkpoint
