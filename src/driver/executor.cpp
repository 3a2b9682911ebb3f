#include "driver/executor.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "emit/emit.h"
#include "ir/failure.h"
#include "support/overloaded.h"

namespace tegula::driver {
namespace {

using namespace ir;
using Use = lower::BufferArgument::Use;

/// Waiting for a GPU leaves it idle for some microseconds, which is nothing beside this much work.
constexpr double seconds_between_waits = 5e-3;
/// Inside loops, the host looks for a failure no more often than this either.
constexpr int launches_between_checks = 64;
/// A launch that is predicted to take less is worth a place in a graph.
constexpr double brief_seconds = 100e-6;
/// Progress is reported even during a launch that is predicted to take longer.
constexpr double long_seconds = 0.2;
/// The backend moves more than this faster than a Mover does.
constexpr std::int64_t brief_bytes = 16 << 20;

constexpr std::int64_t record_bytes = lower::record_words * sizeof(std::int64_t);

}  // namespace

Executor::Executor(const Call& call, const lower::HostSteps& host, Pool& pool, runtime::Module* module,
                   std::vector<int> entries, int alignment)
    : call_(call),
      host_(host),
      backend_(pool.backend()),
      module_(module),
      entries_(std::move(entries)),
      alignment_(alignment),
      pool_(pool),
      slots_(call.kernel.var_count()),
      bytes_(call.kernel.var_count(), -1),
      constants_(call.kernel.expr_count()),
      lookup_([this](const Expr& leaf, std::span<const Scalar>) { return read_scalar(leaf.var); }),
      record_(backend_.allocate(record_bytes, "the record of failures")) {
    std::ranges::copy_if(lower::changed_by(host), std::back_inserter(changing_),
                         [&](VarId var) { return call.kernel[var].role != Role::Table; });
    open_ports();
}

Executor::Slot& Executor::slot_of(VarId var) {
    const Var& info = call_.kernel[var];
    if (info.role == Role::Table && !slots_[var.index].memory) {
        const Array table = Array::zeros(info.type, {std::ssize(info.data)});
        for (std::int64_t i = 0; i < std::ssize(info.data); ++i) table.set(i, info.data[i]);
        place(var, table);
    }
    return slots_[var.index];
}

std::int64_t Executor::bytes_of(VarId var) {
    std::int64_t& bytes = bytes_[var.index];
    if (bytes < 0) {
        bytes = checked_bytes(call_.kernel[var].type, shape_of(call_.kernel, call_.arguments, var),
                              fmt::format("'{}'", call_.kernel[var].name));
    }
    return bytes;
}

runtime::Memory Executor::allocate(VarId var) {
    runtime::Memory offered = from_offers(var);
    return offered ? offered : from_pool(var);
}

runtime::Memory Executor::from_pool(VarId var) {
    if (runtime::Memory memory = pool_.reuse(bytes_of(var))) return memory;
    // To grow, the pool may free what a guess would need back, and may fail where the true path would not.
    if (!guesses_.empty()) hear_from_device();
    return pool_.take(bytes_of(var), [&] {
        const Array outline = outline_of(call_.kernel, call_.arguments, var);
        return fmt::format("'{}', {}", call_.kernel[var].name, format_type(outline.type, outline.shape));
    });
}

std::optional<Scalar> Executor::read_scalar(VarId var) {
    read_changing_ = read_changing_ || call_.kernel[var].role != Role::Input;
    read_float_ = read_float_ || can_be_set(var);
    Slot& slot = slots_[var.index];
    if (slot.scalar) return slot.scalar;
    hear_from_device();
    std::uint64_t bits = 0;
    if (slot.memory) backend_.download(&bits, slot.memory.get(), 0, bytes_of(var));
    return slot.scalar = Scalar::load(call_.kernel[var].type, &bits);
}

Scalar Executor::value(ExprId expr) {
    if (const auto& known = constants_[expr.index]) return *known;
    read_changing_ = false;
    read_float_ = false;
    const Scalar result = evaluate(call_.kernel, expr, lookup_).value();
    if (!read_changing_) constants_[expr.index] = result;
    if (!read_changing_ && read_float_) float_constants_.push_back(expr);
    return result;
}

void Executor::set_counter(VarId var, std::int64_t value) {
    slots_[var.index].scalar = Scalar::integer(Type::I64, value);
}

void Executor::hear_from_device() {
    queued_seconds_ = 0;
    if (std::exchange(unchecked_launches_, 0) == 0 && guesses_.empty()) return;
    std::array<std::int64_t, lower::record_words> record{};
    backend_.download(record.data(), record_.get(), 0, sizeof record);
    std::optional<Guess> wrong = guesses_.settle(record[lower::stop_word]);
    // Nothing runs after a wrong guess, so a failure is on the true path.
    if (record[0] != 0) {
        throw failure(call_.kernel, SiteId{static_cast<std::int32_t>(record[0] - 1)}, static_cast<int>(record[1]),
                      record[2], record[3]);
    }
    if (!wrong) return;
    go_back(std::move(*wrong));
    throw WentBack{};
}

void Executor::move(void* to, void* from, std::int64_t bytes) {
    const lower::HostLoop* loop = outermost_loop();
    if (loop == nullptr || !loop->mover || (guesses_.empty() && bytes > brief_bytes))
        return from != nullptr ? backend_.copy(to, from, bytes) : backend_.clear(to, bytes);
    const lower::Mover& mover = *loop->mover;
    set_counter(mover.words, whole_words(bytes) / word_bytes);
    set_counter(mover.copies, from != nullptr ? 1 : 0);
    const std::array buffers = {to, from != nullptr ? from : record_.get(), record_.get()};
    start(mover.launch, std::span(buffers).first(mover.launch.buffers.size()));
}

void* Executor::readable(const lower::BufferArgument& argument) {
    Slot& slot = slot_of(argument.var);
    // A variable with no value yet is read only where the result is thrown away.
    if (!slot.memory) {
        slot = {from_pool(argument.var), true};
        if (std::ranges::count(strays_, argument.var) == 0) strays_.push_back(argument.var);
    }
    if (!argument.place) return slot.memory.get();
    if (bytes_of(argument.var) > argument.place->bytes) return record_.get();
    runtime::Memory& handle = constant_handles_[argument.var];
    if (handle != slot.memory) handle = {slot.memory.get(), [](void*) {}};
    module_->hold_constant(emit::constant_name(argument.place->number), handle, bytes_of(argument.var));
    return slot.memory.get();
}

runtime::Memory Executor::writable(const lower::Launch& launch, const lower::BufferArgument& argument) {
    const VarId reused = argument.use == Use::Update ? argument.var : argument.donor;
    const auto stands_by = [&](const lower::BufferArgument& other) {
        return other.use == Use::Shared && other.var != reused &&
               slots_[other.var.index].memory == slots_[reused.index].memory;
    };
    // A launch that does no work may name variables whose share in a donor's memory does no harm.
    const bool is_idle = integer_of(call_.kernel, launch.tasks) == 0;
    if (reused && slots_[reused.index].pooled &&
        Pool::is_sole(slots_[reused.index].memory, is_idle ? std::ranges::count_if(launch.buffers, stands_by) : 0))
        return slots_[reused.index].memory;
    runtime::Memory memory = allocate(argument.var);
    const runtime::Memory& old = slots_[argument.var.index].memory;
    if (argument.use != Use::Replace && old) move(memory.get(), old.get(), bytes_of(argument.var));
    return memory;
}

void Executor::bind(const lower::Launch& launch) {
    buffers_.clear();
    written_.clear();
    for (const lower::BufferArgument& argument : launch.buffers) {
        if (argument.use == Use::Failure || argument.use == Use::Stop) {
            buffers_.push_back(record_.get());
        } else if (argument.use == Use::Read || argument.use == Use::Shared) {
            buffers_.push_back(readable(argument));
        } else {
            buffers_.push_back(written_.emplace_back(argument.var, writable(launch, argument)).second.get());
        }
    }
}

void Executor::start(const lower::Launch& launch, std::span<void* const> buffers) {
    scalars_.clear();
    for (const ExprId scalar : launch.scalars) value(scalar).store(&scalars_.emplace_back());
    const std::int64_t tasks = value(launch.tasks).as_int();
    scalars_.push_back(0);  // The first task, if the grid is too large for one launch.
    const bool brief = launch.predicted_seconds < brief_seconds && outermost_loop() != nullptr;
    const auto* watch = launch.predicted_seconds > long_seconds && during_launch_ ? &during_launch_ : nullptr;
    const std::int64_t most = backend_.most_tasks(launch.block_x * launch.block_y);
    for (std::int64_t left = tasks; left > 0; left -= most) {
        scalars_.back() = tasks - left;
        module_->launch(entries_[launch.kernel], {buffers, scalars_, std::min(left, most), launch.block_x,
                                                  launch.block_y, launch.scratch_bytes, brief, watch});
    }
    queued_seconds_ += launch.predicted_seconds;
}

void Executor::launch(const lower::Launch& launch) {
    bind(launch);
    start(launch, buffers_);
    for (auto& [var, memory] : written_) slots_[var.index] = {std::move(memory), true};
    // After a wrong guess, any launch is wasted.
    if (!guesses_.empty() || std::ranges::count(launch.buffers, Use::Failure, &lower::BufferArgument::use) > 0)
        ++unchecked_launches_;
    const bool due = unchecked_launches_ >= launches_between_checks && queued_seconds_ >= seconds_between_waits;
    if (backend_.shares_host_memory() || outermost_loop() == nullptr || due) hear_from_device();
    on_launch_(launch.predicted_seconds);
}

const lower::HostLoop* Executor::outermost_loop() const {
    const auto found = std::ranges::find_if(frames_, [](const Frame& frame) { return frame.loop != nullptr; });
    return found == frames_.end() ? nullptr : found->loop;
}

void Executor::enter(const lower::HostLoop& loop) {
    const std::int64_t end = value(loop.range.end).as_int();
    const std::int64_t begin = value(loop.range.begin).as_int();
    frames_.push_back({&loop.body, 0, &loop, begin, end});
    start_turn();
}

void Executor::start_turn() {
    Frame& frame = frames_.back();
    const Range& range = frame.loop->range;
    if (range.step > 0 ? frame.at >= frame.end : frame.at <= frame.end) return leave_loop();
    frame.next = 0;
    set_counter(range.var, frame.at);
}

void Executor::leave_loop() {
    while (frames_.back().loop == nullptr) frames_.pop_back();
    frames_.pop_back();
    // The kernels out there do not heed the stop word.
    if (!guesses_.empty() && outermost_loop() == nullptr) hear_from_device();
}

bool Executor::guess(const lower::HostBranch& branch, const lower::Check& check) {
    bind(check.launch);
    Guess guess{&branch, guesses_.predict(branch), frames_};
    const bool taken = guess.taken;
    set_counter(check.guess, taken ? 1 : 0);
    set_counter(check.number, guesses_.count() + 1);
    start(check.launch, buffers_);
    for (const VarId var : changing_) {
        const Slot& slot = slots_[var.index];
        guess.variables.push_back({slot.memory, slot.pooled, slot.scalar});
    }
    guesses_.add(std::move(guess));
    if (guesses_.full() || (guesses_.count() > 1 && queued_seconds_ >= seconds_between_waits)) hear_from_device();
    return taken;
}

void Executor::go_back(Guess guess) {
    written_.clear();
    for (std::size_t i = 0; i < changing_.size(); ++i) {
        const auto& [memory, pooled, scalar] = guess.variables[i];
        slots_[changing_[i].index] = {memory.lock(), pooled, scalar};
    }
    frames_ = std::move(guess.frames);
    frames_.push_back({guess.taken ? &guess.branch->otherwise : &guess.branch->then});
    backend_.clear(record_.get(), record_bytes);
}

void Executor::branch(const lower::HostBranch& branch) {
    const auto known = [&](const Expr& leaf, std::span<const Scalar>) { return slots_[leaf.var.index].scalar; };
    const bool guesses = branch.check && !evaluate(call_.kernel, branch.condition, known);
    const bool taken = guesses ? guess(branch, *branch.check) : value(branch.condition).bits != 0;
    frames_.push_back({taken ? &branch.then : &branch.otherwise});
}

void Executor::run(const lower::HostStep& step) {
    std::visit(Overloaded{
                   [&](const lower::Launch& node) { launch(node); },
                   [&](const Declare& node) {
                       Slot& slot = slots_[node.var.index];
                       slot.memory.reset();
                       slot = {allocate(node.var), true};
                       if (!call_.kernel[node.var].starts_unset) move(slot.memory.get(), nullptr, bytes_of(node.var));
                   },
                   [&](const Copy& node) { slots_[node.to.index] = slot_of(node.from); },
                   [&](const lower::Release& node) {
                       if (slots_[node.var.index].pooled) slots_[node.var.index].memory.reset();
                   },
                   [&](const lower::HostLoop& node) { enter(node); },
                   [&](const lower::HostBranch& node) { branch(node); },
                   [&](const Break&) { leave_loop(); },
               },
               step.node());
}

void Executor::advance() try {
    Frame& frame = frames_.back();
    if (frame.next < frame.steps->size()) return run((*frame.steps)[frame.next++]);
    if (frame.loop == nullptr) return frames_.pop_back();
    if (__builtin_add_overflow(frame.at, frame.loop->range.step, &frame.at)) return leave_loop();
    start_turn();
} catch (const Error&) {
    // An error counts only on the true path.
    if (!guesses_.empty()) hear_from_device();
    throw;
}

void Executor::run(const Progress& progress, double predicted_seconds) try {
    written_.clear();
    guesses_ = {};
    start_arrays();
    frames_ = {{&host_}};
    unchecked_launches_ = 0;
    double done = 0;
    on_launch_ = [&](double seconds) {
        if (progress) progress(std::min(1.0, (done += seconds) / predicted_seconds));
    };
    during_launch_ = nullptr;
    if (progress) during_launch_ = [this] { on_launch_(0); };
    backend_.clear(record_.get(), record_bytes);
    while (!frames_.empty()) {
        try {
            advance();
        } catch (const WentBack&) {
            continue;
        }
    }
    hear_from_device();
    written_.clear();
    finish_arrays();
    backend_.finish();
} catch (...) {
    guesses_ = {};
    for (Output& output : outputs_) output.offered.reset();
    drop_gifts();
    throw;
}

}  // namespace tegula::driver
