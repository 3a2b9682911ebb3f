// The executor's dealings with its caller's arrays: arguments, offered places, and results.

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "driver/executor.h"

namespace tegula::driver {
namespace {

using namespace ir;

/// Results seldom take turns in more buffers than this.
constexpr int longest_rota = 3;

/// The same address, with a count of its own.
runtime::Memory fresh_handle(runtime::Memory memory) {
    void* address = memory.get();
    return {address, [kept = std::move(memory)](void*) mutable { kept.reset(); }};
}

/// Adds the variables whose memory may become that of one of `vars`.
void add_sources(const lower::HostSteps& steps, VarSet& vars) {
    for (const lower::HostStep& step : steps) {
        if (const auto* copy = std::get_if<Copy>(&step); copy != nullptr && vars.contains(copy->to))
            vars.insert(copy->from);
        if (const auto* launch = std::get_if<lower::Launch>(&step)) {
            for (const lower::BufferArgument& argument : launch->buffers) {
                if (argument.donor && vars.contains(argument.var)) vars.insert(argument.donor);
            }
        }
        if (const auto* loop = std::get_if<lower::HostLoop>(&step)) add_sources(loop->body, vars);
        if (const auto* branch = std::get_if<lower::HostBranch>(&step)) {
            add_sources(branch->then, vars);
            add_sources(branch->otherwise, vars);
        }
    }
}

template <class Ports>
auto& port_named(Ports& ports, const std::string& name) {
    const auto found = std::ranges::find_if(ports, [&](const auto& port) { return port.name == name; });
    if (found == ports.end()) internal_error(fmt::format("the job has no array '{}'", name));
    return *found;
}

void check_fit(const Array& outline, const std::string& name, const Value& value) {
    if (value.type == outline.type && value.shape == outline.shape) return;
    throw Error(fmt::format("'{}' must be {}, but is {}", name, format_type(outline.type, outline.shape),
                            format_type(value.type, value.shape)));
}

}  // namespace

void Executor::open_ports() {
    for (const VarId input : call_.kernel.inputs) {
        const Var& info = call_.kernel[input];
        const Array& given = call_.arguments.at(info.name);
        if (info.shape.empty()) {
            if (given.data) slots_[input.index].scalar = given.at(0);
            continue;
        }
        inputs_.push_back({info.name, input, outline_of(call_.kernel, call_.arguments, input)});
        if (given.data) place(input, given);
    }
    for (const Result& result : call_.kernel.results) {
        Output& output = outputs_.emplace_back();
        output.name = result.name;
        output.var = result.var;
        output.outline = outline_of(call_.kernel, call_.arguments, result.var);
        if (std::ranges::count(changing_, result.var) == 0) changing_.push_back(result.var);
    }
}

void Executor::place(VarId var, const Array& array) {
    Slot& slot = slots_[var.index];
    if (backend_.shares_host_memory()) {
        slot = {array.data};
        return;
    }
    slot = {backend_.allocate(whole_words(array.bytes()), fmt::format("'{}'", call_.kernel[var].name))};
    backend_.upload(slot.memory.get(), array.data.get(), array.bytes());
}

Executor::Landing& Executor::landing_for(const std::string& name, const Array& value) {
    Landing& landing = landings_[name];
    if (!landing.spare) landing.spare = backend_.allocate(whole_words(value.bytes()), fmt::format("'{}'", name));
    return landing;
}

void Executor::set_argument(const std::string& name, const Array& value) {
    const VarId input =
        *std::ranges::find(call_.kernel.inputs, name, [&](VarId var) { return call_.kernel[var].name; });
    if (call_.kernel[input].shape.empty()) return set_float(name, value.at(0));
    if (backend_.shares_host_memory()) return place(input, value);
    Landing& landing = landing_for(name, value);
    if (std::exchange(landing.sent, nullptr) != value.data.get())
        backend_.upload(landing.spare.get(), value.data.get(), value.bytes());
    std::swap(landing.in_use, landing.spare);
    slots_[input.index] = {landing.in_use};
    constant_handles_.erase(input);
}

std::function<void()> Executor::send_ahead(const std::string& name, const Array& value) {
    if (!side_upload_) side_upload_ = backend_.side_upload();
    if (!side_upload_) return nullptr;
    Landing& landing = landing_for(name, value);
    landing.sent = value.data.get();
    return [upload = side_upload_, to = landing.spare.get(), value] { upload(to, value.data.get(), value.bytes()); };
}

bool Executor::can_be_set(VarId var) const {
    const Var& info = call_.kernel[var];
    return info.role == Role::Input && (is_float(info.type) || !call_.arguments.at(info.name).data);
}

void Executor::set_float(const std::string& name, Scalar value) {
    for (const VarId input : call_.kernel.inputs) {
        const Var& info = call_.kernel[input];
        if (info.name != name || !info.shape.empty() || info.type != value.type || !can_be_set(input)) continue;
        slots_[input.index].scalar = value;
        for (const ExprId expr : float_constants_) constants_[expr.index].reset();
        return float_constants_.clear();
    }
    internal_error(fmt::format("the job has no {} parameter '{}'", type_name(value.type), name));
}

bool Executor::is_aligned(const runtime::Memory& memory, Type type) const {
    if (!backend_.has_addresses()) return true;
    const int word = backend_.shares_host_memory() ? 1 : static_cast<int>(word_bytes);
    const int alignment = std::max({alignment_, word, byte_size(part_type(type))});
    return reinterpret_cast<std::uintptr_t>(memory.get()) % alignment == 0;
}

bool Executor::overlap(const runtime::Memory& a, VarId a_var, const runtime::Memory& b, VarId b_var) {
    if (!a || !b || bytes_of(a_var) == 0 || bytes_of(b_var) == 0) return false;
    if (!backend_.has_addresses()) return a == b;
    const auto a_start = reinterpret_cast<std::uintptr_t>(a.get());
    const auto b_start = reinterpret_cast<std::uintptr_t>(b.get());
    return a_start < b_start + bytes_of(b_var) && b_start < a_start + bytes_of(a_var);
}

runtime::Memory Executor::duplicate(const runtime::Memory& memory, VarId var) {
    runtime::Memory copy = from_pool(var);
    memory ? backend_.copy(copy.get(), memory.get(), bytes_of(var)) : backend_.clear(copy.get(), bytes_of(var));
    return copy;
}

void Executor::lend(const std::string& name, Value value) {
    Input& input = port_named(inputs_, name);
    check_fit(input.outline, name, value);
    Slot& slot = slots_[input.var.index];
    input.second_handle.reset();
    constant_handles_.erase(input.var);
    // A kernel may read the first element of an empty array, and throw it away.
    slot = {bytes_of(input.var) == 0               ? record_
            : is_aligned(value.memory, value.type) ? std::move(value.memory)
                                                   : duplicate(value.memory, input.var)};
}

void Executor::give(const std::string& name, Value value) {
    lend(name, std::move(value));
    Input& input = port_named(inputs_, name);
    Slot& slot = slots_[input.var.index];
    if (bytes_of(input.var) == 0) return;
    if (!pool_.owns(slot.memory)) {
        if (!can_write_words(input.var)) return;
        slot.memory = input.second_handle = fresh_handle(std::move(slot.memory));
    }
    slot.pooled = true;
}

bool Executor::can_write_words(VarId var) { return backend_.shares_host_memory() || bytes_of(var) % word_bytes == 0; }

void Executor::offer(const std::string& name, Value value) {
    Output& output = port_named(outputs_, name);
    check_fit(output.outline, name, value);
    output.offered = bytes_of(output.var) == 0 ? nullptr : fresh_handle(std::move(value.memory));
    if (!output.sources.empty()) return;
    output.sources = {output.var};
    for (std::size_t known = 0; std::exchange(known, output.sources.size()) < output.sources.size();)
        add_sources(host_, output.sources);
}

void Executor::start_arrays() {
    for (const VarId var : changing_) {
        if (call_.kernel[var].role != Role::Input) slots_[var.index] = {};
    }
    for (const VarId var : strays_) slots_[var.index] = {};
    strays_.clear();
    for (const VarId input : call_.kernel.inputs) {
        if (slots_[input.index].memory || slots_[input.index].scalar) continue;
        throw UsageError(
            fmt::format("kernel '{}' needs a value for '{}'", call_.kernel.name, call_.kernel[input].name));
    }
    for (Input& input : inputs_) {
        Slot& slot = slots_[input.var.index];
        const auto clashes = [&](const Input& other) {
            return &other != &input && overlap(slot.memory, input.var, slots_[other.var.index].memory, other.var);
        };
        input.given = slot.pooled;
        slot.pooled = slot.pooled && std::ranges::none_of(inputs_, clashes);
    }
    for (Output& output : outputs_) {
        if (!output.offered) continue;
        for (const Output& other : outputs_) {
            if (&other != &output && overlap(output.offered, output.var, other.offered, other.var))
                throw UsageError(fmt::format("the arrays for '{}' and '{}' overlap", output.name, other.name));
        }
        output.usable = is_aligned(output.offered, output.outline.type) && can_write_words(output.var);
        output.turns_to_skip = output.delay;
        for (Input& input : inputs_) {
            Slot& slot = slots_[input.var.index];
            if (!overlap(output.offered, output.var, slot.memory, input.var)) continue;
            const bool is_same = slot.memory == output.offered && bytes_of(input.var) == bytes_of(output.var);
            if (slot.pooled && is_same) {
                slot.memory = output.offered;
            } else {
                output.usable = false;
            }
        }
    }
}

runtime::Memory Executor::from_offers(VarId var) {
    for (Output& output : outputs_) {
        if (output.offered.use_count() != 1 || !output.usable || bytes_of(var) != bytes_of(output.var) ||
            call_.kernel[var].type != call_.kernel[output.var].type || !output.sources.contains(var))
            continue;
        if (output.turns_to_skip-- <= 0) return output.offered;
    }
    return nullptr;
}

void Executor::finish_arrays() {
    for (Output& output : outputs_) {
        Slot& slot = slots_[output.var.index];
        const auto is_in_the_way = [&](const Output& other) {
            return overlap(slot.memory, output.var, other.offered, other.var) &&
                   (&other != &output || slot.memory != other.offered);
        };
        if (std::ranges::any_of(outputs_, is_in_the_way)) slot = {duplicate(slot.memory, output.var), true};
    }
    for (Output& output : outputs_) {
        Slot& slot = slots_[output.var.index];
        if (!output.offered) continue;
        if (slot.memory != output.offered) {
            slot.memory ? backend_.copy(output.offered.get(), slot.memory.get(), bytes_of(output.var))
                        : backend_.clear(output.offered.get(), bytes_of(output.var));
            output.delay = (output.delay + 1) % longest_rota;
        }
        slot = {output.offered};
    }
    for (Output& output : outputs_) output.offered.reset();
    const auto drop_unless_result = [&](VarId var) {
        if (call_.kernel[var].role != Role::Input && std::ranges::count(outputs_, var, &Output::var) == 0)
            slots_[var.index].memory.reset();
    };
    std::ranges::for_each(changing_, drop_unless_result);
    std::ranges::for_each(strays_, drop_unless_result);
    drop_gifts();
}

void Executor::drop_gifts() {
    for (Input& input : inputs_) {
        if (std::exchange(input.given, false)) slots_[input.var.index] = {};
    }
}

Value Executor::take(const std::string& name) {
    const Output& output = port_named(outputs_, name);
    Slot slot = std::exchange(slots_[output.var.index], {});
    if (!slot.pooled || !Pool::is_sole(slot.memory)) {
        slot.memory = duplicate(slot.memory, output.var);
        backend_.finish();
    }
    return {output.outline.type, output.outline.shape, std::move(slot.memory)};
}

NamedArrays Executor::results() {
    NamedArrays results;
    for (const Output& output : outputs_) {
        Array array = output.outline;
        const Slot& slot = slots_[output.var.index];
        if (backend_.shares_host_memory() && slot.pooled && slot.memory) {
            array.data = std::static_pointer_cast<std::byte>(slot.memory);
        } else {
            array = Array::zeros(array.type, array.shape, fmt::format("the result '{}'", output.name));
            if (slot.memory) backend_.download(array.data.get(), slot.memory.get(), 0, array.bytes());
        }
        results[output.name] = std::move(array);
    }
    return results;
}

void Executor::release() {
    for (const VarId var : changing_) slots_[var.index].memory.reset();
    for (const VarId var : strays_) slots_[var.index].memory.reset();
    for (Input& input : inputs_) {
        slots_[input.var.index] = {};
        input.second_handle.reset();
        input.given = false;
    }
    for (Output& output : outputs_) output.offered.reset();
    written_.clear();
    landings_.clear();
}

}  // namespace tegula::driver
