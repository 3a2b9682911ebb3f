#include "embed/session.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <tuple>

#include "embed/layout.h"
#include "embed/loose.h"

namespace tegula::embed {
namespace {

using driver::Target;

constexpr std::size_t most_plans = 128;
constexpr std::size_t most_bindings = 4096;
constexpr std::size_t most_idle_sessions = 16;
constexpr std::size_t most_returned_blocks = 64;
/// A block is freed once this many calls have not wanted it.
constexpr int idle_calls = 32;

struct Counters {
    std::atomic<std::int64_t> plans;
    std::atomic<std::int64_t> modules;
    std::atomic<std::int64_t> compilations;
    std::atomic<std::int64_t> conversions;
    std::atomic<int> sessions;
} counters;

/// The latest last. It is never destroyed, since other threads may be at work while the process exits.
std::vector<std::unique_ptr<Session>>& idle_sessions = *new std::vector<std::unique_ptr<Session>>;

/// Destroys what belongs to a target, unless that would call a driver that cannot be used.
template <class Owner>
void dispose(Target target, Owner owner) {
    if (is_inherited(target)) {
        std::ignore = new Owner(std::move(owner));
        return;
    }  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks)
    const UsingTarget in_use(target);
    owner.reset();
}

void close(std::unique_ptr<Session> session) {
    const Target target = session->machine().target();
    dispose(target, std::move(session));
}

driver::Options on_cuda(int gpu) { return {.target = Target::Cuda, .gpu = gpu}; }

}  // namespace

/// Results that their holders have dropped, under the brief lock.
struct Session::Returns {
    std::vector<std::pair<std::int64_t, runtime::Memory>> blocks;
    std::int64_t room = 0;
};

Session::Session(const driver::Options& options) : returns_(std::make_shared<Returns>()) {
    driver::Options own = options;
    own.warn = [this](const std::string& message) { warnings_.push_back(message); };
    machine_ = driver::Machine::open(own);
    most_idle_bytes_ = machine_->pool().slack();
    ++counters.sessions;
}

Session::~Session() { --counters.sessions; }

bool Session::serves(const driver::Options& options) const {
    const driver::Options& own = machine_->options();
    return own.target == options.target && own.gpu == options.gpu && own.threads == options.threads &&
           own.device == options.device;
}

bool Session::holds(int gpu) const {
    return gpu == on_host ? machine_->backend().shares_host_memory()
                          : machine_->target() == Target::Cuda && machine_->options().gpu == gpu;
}

Session::Ready& Session::ready(const Kernel& kernel, const Binder& binder, const Settings& settings,
                               const plan::Schedule& pins) {
    std::string family = binder.key();
    family.append(settings.pins()).push_back('\0');
    const Binding* found = find(binder, family);
    const Binding& binding = found != nullptr ? *found : bind(kernel, binder, family, pins);
    Ready& ready = *binding.ready.lock();
    ready.last_use = ++uses_;
    for (const auto& [name, value] : binding.float_defaults) ready.job->set_float(name, value);
    const auto& parameters = kernel.declaration().parameters;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
        const std::optional<Scalar>& scalar = binder.bound()[i].scalar;
        if (scalar && (is_float(scalar->type) || binding.loose[i])) ready.job->set_float(parameters[i].name, *scalar);
    }
    return ready;
}

const Session::Binding* Session::find(const Binder& binder, const std::string& family) const {
    const auto sets = loose_sets_.find(family);
    if (sets == loose_sets_.end()) return nullptr;
    for (const std::vector<bool>& loose : sets->second) {
        std::string key = family;
        binder.add_integers(key, loose);
        const auto found = bindings_.find(key += binder.floats_key());
        if (found != bindings_.end() && !found->second.ready.expired()) return &found->second;
    }
    return nullptr;
}

const Session::Binding& Session::bind(const Kernel& kernel, const Binder& binder, const std::string& family,
                                      const plan::Schedule& pins) {
    const Compiling compiling;
    std::set<std::string> consulted;
    ir::Call call = binder.call(&consulted);
    Binding binding{.loose = std::vector<bool>(binder.bound().size())};
    std::set<std::string> integers;
    std::string defaults;
    const auto& parameters = kernel.declaration().parameters;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
        const std::string& name = parameters[i].name;
        const auto found = call.arguments.find(name);
        if (found == call.arguments.end() || !found->second.shape.empty() || is_complex(found->second.type)) continue;
        const Scalar value = found->second.at(0);
        if (binder.bound()[i].scalar) {
            if (is_integer(value.type) && !consulted.contains(name)) integers.insert(name);
        } else if (is_float(value.type)) {
            binding.float_defaults.emplace_back(name, value);
        } else {
            defaults += fmt::format(" {}={}", name, value.bits);
        }
    }
    for (const std::string& name : loosen(call, std::move(integers), *machine_, pins))
        binding.loose[kernel.position_of(name)] = true;

    std::string key = family;
    binder.add_integers(key, binding.loose);
    auto plan = plans_.find(key + defaults);
    if (plan == plans_.end()) {
        if (plans_.size() >= most_plans)
            plans_.erase(std::ranges::min_element(plans_, {}, [](const auto& old) { return old.second->last_use; }));
        const std::lock_guard lock(kernel.compiling_);
        plan = plans_.emplace(key + defaults, prepare(call, pins)).first;
    }
    binding.ready = plan->second;
    if (bindings_.size() >= most_bindings) {
        bindings_.clear();
        loose_sets_.clear();
    }
    loose_sets_[family].insert(binding.loose);
    return bindings_[key + binder.floats_key()] = std::move(binding);
}

std::shared_ptr<Session::Ready> Session::prepare(const ir::Call& call, const plan::Schedule& pins) {
    auto ready = std::make_shared<Ready>();
    const std::int64_t loads = machine_->loads();
    ready->job = repertoire_.prepare(*machine_, call, pins);
    ++counters.plans;
    counters.modules += machine_->loads() - loads;
    counters.compilations += ready->job->compiled() ? 1 : 0;
    for (const auto& [name, value] : call.arguments) {
        if (value.data && (!value.shape.empty() || is_complex(value.type)))
            ready->array_defaults.emplace_back(name, machine_->upload(value));
    }
    for (const ir::Result& result : call.kernel.results) {
        const Array outline = ir::outline_of(call.kernel, call.arguments, result.var);
        ready->results.push_back({outline.type, outline.shape});
    }
    std::ranges::transform(ready->job->report().dropped_pins, std::back_inserter(warnings_), describe);
    return ready;
}

Tensor Session::hand_over(driver::Value value) {
    const std::int64_t size = machine_->pool().remove(value.memory);
    void* address = value.memory.get();
    auto give_back = [size, block = std::move(value.memory), target = machine_->target(),
                      home = std::weak_ptr(returns_)](void*) mutable {
        // The session may go meanwhile, and leave its blocks to this thread.
        auto held =
            std::make_shared<std::pair<std::shared_ptr<Returns>, runtime::Memory>>(home.lock(), std::move(block));
        if (const auto& returns = held->first) {
            const std::lock_guard lock(brief_lock());
            if (size > 0 && size <= returns->room && returns->blocks.size() < most_returned_blocks) {
                returns->room -= size;
                returns->blocks.emplace_back(size, std::move(held->second));
            }
        }
        dispose(target, std::move(held));
    };
    const int gpu = machine_->target() == Target::Cuda ? machine_->options().gpu : on_host;
    return {value.type, std::move(value.shape), {address, std::move(give_back)}, gpu};
}

void Session::take_returns() {
    bool any = false;
    {
        const std::lock_guard lock(brief_lock());
        any = !returns_->blocks.empty();
        for (auto& [size, block] : returns_->blocks) machine_->pool().add(size, std::move(block));
        returns_->blocks.clear();
    }
    // Their last holder may have left work on a stream of its own.
    if (any) machine_->backend().finish();
}

void Session::tidy(int sessions) {
    const std::int64_t share = most_idle_bytes_ / sessions;
    machine_->pool().age(idle_calls);
    const std::int64_t room = share - machine_->pool().trim(share);
    const std::lock_guard lock(brief_lock());
    returns_->room = room;
    for (const auto& [size, block] : returns_->blocks) returns_->room -= size;
}

Lease::Lease(const driver::Options& options) : using_(options.target) {
    {
        const std::lock_guard lock(brief_lock());
        const auto found = std::find_if(idle_sessions.rbegin(), idle_sessions.rend(),
                                        [&](const auto& session) { return session->serves(options); });
        if (found != idle_sessions.rend()) {
            session_ = std::move(*found);
            idle_sessions.erase(std::next(found).base());
        }
    }
    if (session_) {
        session_->take_returns();
    } else {
        const Compiling compiling;
        session_ = std::make_unique<Session>(options);
    }
}

Lease::~Lease() {
    session_->tidy(counters.sessions);
    std::unique_ptr<Session> oldest;
    {
        const std::lock_guard lock(brief_lock());
        idle_sessions.push_back(std::move(session_));
        if (idle_sessions.size() <= most_idle_sessions) return;
        oldest = std::move(idle_sessions.front());
        idle_sessions.erase(idle_sessions.begin());
    }
    close(std::move(oldest));
}

Array fetch(const View& view, Type type, const std::string& parameter) {
    const std::string purpose = fmt::format("a copy of '{}'", parameter);
    View on_this_side = view;
    Array bytes;
    if (view.gpu != on_host) {
        const auto [first, end] = extent_of(view);
        bytes = Array::zeros(Type::U8, {end - first}, purpose);
        Lease(on_cuda(view.gpu))->machine().backend().download(bytes.data.get(), view.data, first, end - first);
        on_this_side.data = bytes.data.get() - first;
        if (is_plain(on_this_side, type)) return {type, view.shape, bytes.data};
    }
    Array array = Array::zeros(type, view.shape, purpose);
    convert(on_this_side, type, array.data.get(), parameter);
    return array;
}

Tensor deliver(const Array& array, int gpu) {
    if (gpu == on_host) return {array.type, array.shape, array.data};
    const Lease session(on_cuda(gpu));
    driver::Value value = session->machine().upload(array, "a result");
    session->machine().backend().finish();
    return session->hand_over(std::move(value));
}

void deliver(const Array& array, const View& place) {
    if (place.gpu == on_host) return scatter(array.data.get(), place);
    const Lease session(on_cuda(place.gpu));
    runtime::Backend& backend = session->machine().backend();
    backend.upload(place.data, array.data.get(), array.bytes());
    backend.finish();
}

void count_conversion() { ++counters.conversions; }

std::string describe(const plan::DroppedPin& dropped) {
    return fmt::format("{} is dropped for {}: {}", dropped.pin, dropped.where, dropped.reason);
}

Statistics statistics() { return {counters.plans, counters.modules, counters.compilations, counters.conversions}; }

void release() {
    std::vector<std::unique_ptr<Session>> sessions;
    {
        const std::lock_guard lock(brief_lock());
        sessions.swap(idle_sessions);
    }
    for (std::unique_ptr<Session>& session : sessions) close(std::move(session));
}

}  // namespace tegula::embed
