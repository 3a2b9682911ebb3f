#pragma once

#include <functional>
#include <map>

#include "runtime/backend.h"

namespace tegula::driver {

/// Keeps a backend's blocks when they are given back, so that a time loop or a second run allocates nothing.
/// It never holds more than the most that was in use at once, and some slack.
class Pool {
public:
    static constexpr std::int64_t least_slack = 16 << 20;

    explicit Pool(runtime::Backend& backend) : backend_(backend) {}

    runtime::Backend& backend() const { return backend_; }
    std::int64_t slack() const { return slack_; }
    void set_slack(std::int64_t bytes) { slack_ = bytes; }

    /// A block that holds anything. It is given back when the last copy of the handle goes.
    runtime::Memory take(std::int64_t bytes, const std::function<std::string()>& purpose);

    /// The same from the blocks at hand, which all stay; null if none will do.
    runtime::Memory reuse(std::int64_t bytes);

    /// Whether a handle that `take` gave is the only one to its block, but for some `others`.
    static bool is_sole(const runtime::Memory& memory, long others = 0) { return memory.use_count() == 2 + others; }

    bool owns(const runtime::Memory& memory) const;
    /// Forgets a block, which is then its holders' alone, and gives its size; 0 if it is not the pool's.
    std::int64_t remove(const runtime::Memory& memory);
    /// Takes back what `remove` let go.
    void add(std::int64_t size, runtime::Memory block) { blocks_.emplace(size, Block{std::move(block)}); }
    /// Frees idle blocks, the largest first, until they come to no more than `bytes`. Gives what they come to.
    std::int64_t trim(std::int64_t bytes);
    /// Frees the blocks that nothing has used since this was called `turns` times ago.
    void age(int turns);

private:
    struct Block {
        runtime::Memory memory;
        int idle_turns = 0;

        bool is_idle() const { return memory.use_count() == 1; }
    };

    runtime::Backend& backend_;
    std::multimap<std::int64_t, Block> blocks_;
    std::int64_t most_in_use_ = 0;
    std::int64_t slack_ = least_slack;
};

}  // namespace tegula::driver
