#pragma once

// What is kept between calls: open machines, each with the calls that are ready to run on it.

#include <unordered_map>
#include <utility>

#include "driver/repertoire.h"
#include "embed/binder.h"
#include "embed/process.h"

namespace tegula::embed {

/// A machine and its plans. A thread borrows one through a Lease, and a thread that finds none idle opens another.
class Session {
public:
    explicit Session(const driver::Options& options);
    Session(const Session&) = delete;
    Session& operator=(const Session&) = delete;
    ~Session();

    /// A planned and compiled call.
    struct Ready {
        std::unique_ptr<driver::ResidentJob> job;
        std::vector<std::pair<std::string, driver::Value>> array_defaults;
        std::vector<Tensor> results;  ///< With no memory.
        std::uint64_t last_use = 0;
    };
    /// The job has the call's floats, but none of its arrays.
    Ready& ready(const Kernel& kernel, const Binder& binder, const Settings& settings, const plan::Schedule& pins);

    driver::Machine& machine() { return *machine_; }
    bool serves(const driver::Options& options) const;
    /// Whether arrays that lie there are in the machine's own memory.
    bool holds(int gpu) const;

    /// Gives a block of the pool away. It comes back when the result is dropped, if there is room.
    Tensor hand_over(driver::Value value);

    /// What has been worth a warning since the last time.
    std::vector<std::string> take_warnings() { return std::exchange(warnings_, {}); }

private:
    friend class Lease;
    struct Returns;
    /// A checked call: its plan, and the floats that its defaults came to.
    struct Binding {
        std::weak_ptr<Ready> ready;
        std::vector<std::pair<std::string, Scalar>> float_defaults;
        std::vector<bool> loose;  ///< For each argument.
    };

    /// `family` is the key of all calls that differ only in their numbers.
    const Binding* find(const Binder& binder, const std::string& family) const;
    const Binding& bind(const Kernel& kernel, const Binder& binder, const std::string& family,
                        const plan::Schedule& pins);
    std::shared_ptr<Ready> prepare(const ir::Call& call, const plan::Schedule& pins);
    void take_returns();
    /// Frees what has long been idle, and what is over this session's share among `sessions`.
    void tidy(int sessions);

    std::vector<std::string> warnings_;
    std::shared_ptr<driver::Machine> machine_;
    driver::Repertoire repertoire_;
    std::int64_t most_idle_bytes_;
    std::shared_ptr<Returns> returns_;
    std::unordered_map<std::string, std::shared_ptr<Ready>> plans_;
    std::unordered_map<std::string, Binding> bindings_;
    std::unordered_map<std::string, std::set<std::vector<bool>>> loose_sets_;  ///< Those of each family's bindings.
    std::uint64_t uses_ = 0;
};

class Lease {
public:
    explicit Lease(const driver::Options& options);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    Session* operator->() const { return session_.get(); }
    Session& operator*() const { return *session_; }

private:
    UsingTarget using_;
    std::unique_ptr<Session> session_;
};

/// A row-major copy on the host, of a view that lies anywhere.
Array fetch(const View& view, Type type, const std::string& parameter);
/// The array as a result that lies at `gpu`. On the host it is not copied.
Tensor deliver(const Array& array, int gpu);
/// Copies the array to a caller's place for it.
void deliver(const Array& array, const View& place);

/// Throws an Error unless each place that is given can take its result.
void check_places(const syntax::Declaration& kernel, const std::vector<Tensor>& results,
                  std::span<const std::optional<View>> places);

void count_conversion();
std::string describe(const plan::DroppedPin& dropped);

}  // namespace tegula::embed
