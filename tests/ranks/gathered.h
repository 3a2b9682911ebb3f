#pragma once

// A call on ranks that are threads, with its results put together again.

#include <algorithm>
#include <cstring>
#include <mutex>

#include "network/threads.h"
#include "ranks/runner.h"

namespace tegula::ranks {

/// Puts the ranks' parts of some arrays together, and throws unless they cover each exactly once.
class Gatherer {
public:
    void add(const std::string& name, const Part& part) {
        if (part.is_copy) return;
        const std::lock_guard lock(mutex_);
        if (!arrays_.contains(name)) arrays_[name] = Array::zeros(part.values.type, part.whole);
        const Array& whole = arrays_[name];
        const int bytes = byte_size(whole.type);
        counts_[name].resize(whole.size());
        for (std::int64_t i = 0; i < part.values.size(); ++i) {
            std::int64_t at = 0;
            std::int64_t pitch = 1;
            std::int64_t rest = i;
            for (std::size_t axis = part.region.size(); axis-- > 0; pitch *= whole.shape[axis]) {
                at += pitch * (part.region[axis].hull().begin + rest % part.values.shape[axis]);
                rest /= part.values.shape[axis];
            }
            std::memcpy(whole.data.get() + at * bytes, part.values.data.get() + i * bytes, bytes);
            ++counts_[name].at(at);
        }
    }

    NamedArrays arrays() const {
        for (const auto& [name, counts] : counts_) {
            if (std::count(counts.begin(), counts.end(), 1) != std::ssize(counts))
                internal_error("the parts of '" + name + "' do not cover it exactly once");
        }
        return arrays_;
    }

private:
    std::mutex mutex_;
    NamedArrays arrays_;
    std::map<std::string, std::vector<int>> counts_;
};

inline int ranks_in(const Choice& choice) {
    std::int64_t count = 1;
    for (const std::int64_t parts : choice.grid) count *= parts;
    return static_cast<int>(count);
}

struct Gathered {
    NamedArrays results;  ///< Of the last run.
    std::vector<network::Traffic> traffic;
};

/// The split's call must have its data. All runs but the last keep their parameters.
inline Gathered run_on_ranks(const Split& split, const ir::Call& call, const Choice& choice,
                             const driver::Options& options = {.target = driver::Target::Interp}, int runs = 1) {
    Gatherer gatherer;
    auto traffic = network::run_on_threads(ranks_in(choice), [&](network::Communicator& network) {
        Runner runner(split, choice, network, options);
        for (int run = 1; run <= runs; ++run) runner.run({}, run < runs);
        for (const ir::Result& result : call.kernel.results) gatherer.add(result.name, runner.result(result.name));
    });
    return {gatherer.arrays(), std::move(traffic)};
}

}  // namespace tegula::ranks
