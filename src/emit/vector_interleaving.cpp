#include <fmt/format.h>

#include <algorithm>

#include "emit/operations.h"
#include "emit/vector_loop.h"

namespace tegula::emit {
namespace {

using namespace ir;

/// The last vector of a row goes through a copy on the stack, if that is no larger than this.
constexpr std::int64_t most_spare_bytes = 1 << 16;
/// Keeps the arithmetic on strides and offsets far from overflow.
constexpr std::int64_t farthest = 1 << 24;

bool is_near(std::int64_t distance) { return distance > -farthest && distance < farthest; }

}  // namespace

std::optional<VectorLoop::Interleaving> VectorLoop::interleaving_of(VarId array, ExprId index) {
    if (variation_.varies(array)) return std::nullopt;
    const std::int64_t stride = variation_.stride(index).value_or(0);
    if (stride == 0 || stride == 1 || !is_near(stride)) return std::nullopt;
    const auto [base, rest] = address_of(index);
    return is_near(rest.constant) ? std::optional(Interleaving{array, base, stride}) : std::nullopt;
}

std::string VectorLoop::first_element(const Interleaving& where) {
    return fmt::format("{} + {} * {}", row(where.array, where.base), out_.name_of(loop_.range.var), where.stride);
}

void VectorLoop::find_interleaved_loads(const Block& body) {
    std::vector<ExprId> roots;
    for (const Stmt& stmt : body) std::ranges::copy(exprs_of(stmt), std::back_inserter(roots));
    for (const ExprId id : all_exprs(kernel_, roots)) {
        const Expr& load = kernel_[id];
        const auto where = load.op == Op::Load ? interleaving_of(load.var, load.args[0]) : std::nullopt;
        if (!where) continue;
        loads_[*where].offsets.insert(address_of(load.args[0]).rest.constant);
        loads_[*where].can_change = out_.can_change(id);
    }
    std::erase_if(loads_, [&](const auto& entry) {
        const auto& [where, loads] = entry;
        const std::int64_t stride = std::abs(where.stride);
        const std::int64_t span = *loads.offsets.rbegin() - *loads.offsets.begin() + 1;
        const int bytes = byte_size(kernel_[where.array].type);
        // Shuffles also read what lies between the elements, which another thread may be writing.
        const bool has_gaps = span > std::ssize(loads.offsets) || span < stride;
        return (has_gaps && loads.can_change && out_.is_argument(where.array)) ||
               (span == 1 && stride * bytes > Shuffles::block_bytes) ||
               (loop_.masked && (stride * loop_.lanes + span) * bytes > most_spare_bytes);
    });
    // A call in the middle of the block would cost the compiler its registers there.
    for (auto& [where, loads] : loads_) {
        if (loop_.masked && out_.is_fixed_here(where.base)) start_loading(where, loads);
    }
}

void VectorLoop::start_loading(const Interleaving& where, InterleavedLoads& loads) {
    const Type type = kernel_[where.array].type;
    std::string first = first_element(where);
    if (loop_.masked) {
        const std::string spare = out_.fresh_name("spare");
        out_.line(fmt::format("blocks::Spare<{}, {}, {}, {}, {}> {};", stored_type(type), loop_.lanes, where.stride,
                              *loads.offsets.begin(), *loads.offsets.rbegin(), spare));
        first = fmt::format("{}.source({}, count)", spare, first);
    }
    loads.pointer = out_.fresh_name("from");
    out_.line(fmt::format("auto const {} = {};", loads.pointer, first));
    loads.shuffles = std::make_shared<Shuffles>(out_, type, loop_.lanes, where.stride);
}

std::string VectorLoop::load_interleaved(const Expr& load) {
    const auto where = interleaving_of(load.var, load.args[0]);
    if (!where || !loads_.contains(*where)) return "";
    InterleavedLoads& loads = loads_.at(*where);
    const std::int64_t offset = address_of(load.args[0]).rest.constant;
    if (!loads.offsets.contains(offset)) return "";
    if (!loads.shuffles) start_loading(*where, loads);
    return loads.shuffles->load(loads.pointer, loads.offsets, offset);
}

void VectorLoop::forget_loads() {
    for (auto& [where, loads] : loads_) {
        if (loads.can_change) loads.shuffles.reset();
    }
}

bool VectorLoop::hold_back(const Store& store) {
    const auto where = interleaving_of(store.var, store.subscripts[0]);
    if (!where || store.update != Update::Set || store.manner == Store::Manner::Atomic || !chosen().empty())
        return false;
    const std::int64_t offset = address_of(store.subscripts[0]).rest.constant;
    const auto is_of_array = [&](const InterleavedStores& stores) { return stores.where.array == store.var; };
    // The lanes' elements must not overlap, since they are not stored in the order of the statements.
    const auto fits = [&](const InterleavedStores& stores) {
        return stores.where.key() == where->key() && offset - stores.values.begin()->first < std::abs(where->stride) &&
               stores.values.rbegin()->first - offset < std::abs(where->stride);
    };
    if (std::ranges::none_of(held_, fits)) store_held(store.var);

    const Type type = kernel_[store.var].type;
    std::string value = vector(store.value);
    if (type == Type::Bool) value = fmt::format("convert<{}>(-{})", stored_type_of(type), value);
    if (std::ranges::none_of(held_, is_of_array)) held_.push_back({*where});
    InterleavedStores& stores = *std::ranges::find_if(held_, is_of_array);
    stores.streaming = store.manner == Store::Manner::Streaming;
    stores.values[offset] = out_.fresh_name("part");
    out_.line(fmt::format("{} const {} = {};", stored_type_of(type), stores.values[offset], value));
    return true;
}

void VectorLoop::store_before(const Stmt& stmt) {
    if (held_.empty()) return;
    const auto sees_memory = [&](ExprId id) {
        const Expr& load = kernel_[id];
        return load.op == Op::Load && !variation_.varies(load.var) && out_.can_change(id);
    };
    const auto* store = as<Store>(stmt);
    const bool is_straight = as<Let>(stmt) != nullptr || as<Declare>(stmt) != nullptr ||
                             (store != nullptr && (store->update == Update::Set || variation_.varies(store->var)));
    if (!is_straight || std::ranges::any_of(all_exprs(kernel_, exprs_of(stmt)), sees_memory)) store_held();
}

void VectorLoop::store_held(VarId array) {
    const auto is_due = [&](const InterleavedStores& stores) { return !array || stores.where.array == array; };
    for (const InterleavedStores& stores : held_) {
        if (is_due(stores)) store_interleaved(stores);
    }
    if (std::erase_if(held_, is_due) == 0) return;
    out_.forget_changing();
    forget_loads();
}

void VectorLoop::store_interleaved(const InterleavedStores& stores) {
    const Interleaving& where = stores.where;
    const Type type = kernel_[where.array].type;
    const std::string first = out_.fresh_name("to");
    out_.line(fmt::format("auto const {} = {};", first, first_element(where)));
    const std::int64_t least = stores.values.begin()->first;
    const std::int64_t most = stores.values.rbegin()->first;
    const bool can_stage = most - least + 1 == std::ssize(stores.values) &&
                           std::abs(where.stride) * loop_.lanes * byte_size(type) <= most_spare_bytes;
    if (loop_.masked && !can_stage) {
        nested(fmt::format("if (count == {})", loop_.lanes),
               [&] { Shuffles(out_, type, loop_.lanes, where.stride).store(first, stores.values); });
        return nested("else", [&] {
            for (const auto& [offset, value] : stores.values)
                out_.line(
                    fmt::format("{} {}[{} * lane + {}] = {}[lane];", each_lane(), first, where.stride, offset, value));
        });
    }
    Shuffles shuffles(out_, type, loop_.lanes, where.stride);
    const bool streams = stores.streaming && can_stage && where.stride == std::ssize(stores.values);
    if (!loop_.masked && !streams) return shuffles.store(first, stores.values);

    const std::string spare = out_.fresh_name("spare");
    const std::string staged = out_.fresh_name("to");
    const std::string count = loop_.masked ? "count" : std::to_string(loop_.lanes);
    out_.line(fmt::format("blocks::Spare<{}, {}, {}, {}, {}> {};", stored_type(type), loop_.lanes, where.stride, least,
                          most, spare));
    out_.line(streams ? fmt::format("auto const {} = {}.start();", staged, spare)
                      : fmt::format("auto const {} = {}.target({}, count);", staged, spare, first));
    shuffles.store(staged, stores.values);
    out_.line(fmt::format("{}.{}({}, {});", spare, streams ? "stream" : "finish", first, count));
}

}  // namespace tegula::emit
