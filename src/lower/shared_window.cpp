#include "lower/shared_window.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "ir/fold.h"

namespace tegula::lower {
namespace {

using namespace ir;

int words_of(Type type) { return std::max(1, byte_size(type) / 4); }

}  // namespace

std::pair<ExprId, ExprId> divide(KernelWriter& out, ExprId value, std::int64_t divisor) {
    const Affine sum = affine(out.kernel, value);
    const std::int64_t extra = sum.constant % divisor + (sum.constant % divisor < 0 ? divisor : 0);
    Affine whole{sum.constant / divisor - (sum.constant % divisor < 0 ? 1 : 0)};
    Affine rest{extra};
    std::int64_t common = divisor;
    for (const auto& [term, coefficient] : sum.terms) {
        if (coefficient % divisor == 0) {
            whole.terms.emplace_back(term, coefficient / divisor);
        } else {
            rest.terms.emplace_back(term, coefficient);
            common = std::gcd(common, coefficient % divisor);
        }
    }
    if (out.program.intervals.within(out.make(rest), {0, divisor - 1}, prepare::Basis::Values))
        return {out.make(whole), out.make(rest)};

    rest.constant /= common;
    for (auto& term : rest.terms) term.second /= common;
    const ExprId reduced = out.make(rest);
    // A GPU divides 32-bit numbers much faster.
    const Type type =
        out.program.intervals.within(reduced, {0, INT32_MAX}, prepare::Basis::Widths) ? Type::U32 : Type::I64;
    const auto apply = [&](Op op) {
        return out.convert(Type::I64,
                           out.binary(op, out.convert(type, reduced), out.convert(type, out.index(divisor / common))));
    };
    return {out.add(out.make(whole), apply(Op::FloorDiv)),
            out.plus(out.mul(apply(Op::Mod), out.index(common)), extra % common)};
}

SharedWindow::SharedWindow(KernelWriter& out, const plan::HeldWindow& held, const BlockPlace& block)
    : held(held),
      track(held.window.track),
      elements(out.kernel.add(Var{out.kernel[track.array].name, out.kernel[track.array].type, {out.index(0)}})),
      out_(out),
      block_(block),
      threads_(std::int64_t{out.plan.block_x} * out.plan.block_y),
      start_(held.window.start(out.plan.staging->cells())),
      size_(held.window.size(out.plan.staging->cells())),
      scratch_(out.scratch(out.kernel[elements].name, plan::held_type(out.kernel[elements].type),
                           out.index(held.byte_offset))) {
    if (held.window.is_local) return;
    const std::int64_t step = track.drift.step * (out.plan.staging->cells() / track.drift.period);
    first_row_ = out.let("row", out.plus(out.add(track.base, out.mul(block.number, out.index(step))), start_));
}

ExprId SharedWindow::offset_of(const plan::Spot& spot) const {
    return out_.add(out_.mul(out_.plus(spot.row, -start_), out_.index(track.row_size)), spot.within);
}

ExprId SharedWindow::address(ExprId offset) const {
    const plan::BankLayout& layout = held.layout;
    const auto [within, plane] = divide(out_, offset, layout.planes);
    const ExprId address = out_.add(out_.mul(plane, out_.index(layout.pitch)), within);
    if (layout.gap == 0) return address;
    return out_.add(address, out_.mul(divide(out_, offset, layout.cell).first, out_.index(layout.gap)));
}

ExprId SharedWindow::load(ExprId offset) const {
    return out_.convert(out_.kernel[elements].type, out_.load(scratch_, {address(offset)}));
}

Store SharedWindow::store(ExprId offset, ExprId value, Update update) const {
    if (update != Update::Set) value = out_.binary(operation_of(update), load(offset), value);
    return Builder::store(scratch_, {address(offset)}, out_.convert(out_.kernel[scratch_].type, value));
}

ExprId SharedWindow::is_inside() const {
    const ExprId extent = out_.kernel[track.array].shape[track.prefix.size()];
    return out_.holds({out_.index(0), out_.plus(extent, 1 - size_ / track.row_size)}, first_row_);
}

VarId SharedWindow::buffer() const {
    return track.written ? out_.new_buffer(track.array) : out_.old_buffer(track.array);
}

ExprId SharedWindow::in_memory(ExprId offset) const {
    Cell first = track.prefix;
    first.push_back(first_row_);
    first.resize(out_.kernel[track.array].shape.size(), out_.index(0));
    return out_.add(out_.flat_index(track.array, first), offset);
}

ExprId SharedWindow::offset_in(ExprId turn) const {
    return out_.add(block_.thread, out_.mul(turn, out_.index(threads_)));
}

void SharedWindow::one_by_one(ExprId count, const Copier& copy) const {
    const Range turns{out_.counter("turn"), out_.index(0), out_.index((size_ + threads_ - 1) / threads_)};
    out_.program.intervals.define(turns);
    const ExprId offset = offset_in(out_.read(turns.var));
    out_.put(For{turns, out_.capture([&] { out_.when(out_.less(offset, count), [&] { copy(offset); }); })});
}

std::int64_t SharedWindow::in_batches(const std::function<void(const Cell&)>& copy) const {
    const std::int64_t turns = std::max(1, out_.plan.staging->prefetch / words_of(out_.kernel[elements].type));
    const std::int64_t count = size_ / threads_ / turns;
    if (count < 2) return 0;
    const Range batches{out_.counter("batch"), out_.index(0), out_.index(count)};
    out_.program.intervals.define(batches);
    Cell offsets;
    for (std::int64_t turn = 0; turn < turns; ++turn)
        offsets.push_back(offset_in(out_.plus(out_.mul(out_.read(batches.var), out_.index(turns)), turn)));
    out_.put(For{batches, out_.capture([&] { copy(offsets); })});
    return count * turns;
}

void SharedWindow::fill_all(KernelWriter& out, const std::vector<const SharedWindow*>& windows) {
    Block stores;
    int words = 0;
    const auto put_stores = [&] {
        out.put_all(std::exchange(stores, {}));
        words = 0;
    };
    const auto start_load = [&](const SharedWindow& window, ExprId offset, bool is_whole) {
        const Var& info = out.kernel[window.elements];
        const ExprId element = out.load(window.buffer(), {window.in_memory(offset)});
        words += words_of(info.type);
        if (is_whole) {
            stores.emplace_back(window.store(offset, out.let(info.name, element)));
            return;
        }
        const ExprId has_element = out.less(offset, out.index(window.size_));
        const VarId value = out.variable(info.name, out.zero(info.type));
        out.put(If{has_element, {Builder::store(value, {}, element)}});
        stores.emplace_back(If{has_element, {window.store(offset, out.read(value))}});
    };
    std::vector<std::int64_t> first_turns;
    for (const SharedWindow* window : windows) {
        first_turns.push_back(window->in_batches([&](const Cell& offsets) {
            for (const ExprId offset : offsets) start_load(*window, offset, true);
            put_stores();
        }));
    }
    for (std::size_t i = 0; i < windows.size(); ++i) {
        const SharedWindow& window = *windows[i];
        for (std::int64_t turn = first_turns[i]; turn * window.threads_ < window.size_; ++turn) {
            if (words >= out.plan.staging->prefetch) put_stores();
            start_load(window, window.offset_in(out.index(turn)), (turn + 1) * window.threads_ <= window.size_);
        }
    }
    put_stores();
}

void SharedWindow::empty() const {
    const auto copy = [&](ExprId offset) { out_.put(Builder::store(buffer(), {in_memory(offset)}, load(offset))); };
    for (std::int64_t turn = in_batches([&](const Cell& offsets) { std::ranges::for_each(offsets, copy); });
         turn * threads_ < size_; ++turn) {
        const ExprId offset = offset_in(out_.index(turn));
        out_.when((turn + 1) * threads_ <= size_ ? out_.boolean(true) : out_.less(offset, out_.index(size_)),
                  [&] { copy(offset); });
    }
}

void SharedWindow::fill_with_care() const {
    const ExprId extent = out_.kernel[track.array].shape[track.prefix.size()];
    one_by_one(out_.index(size_), [&](ExprId offset) {
        const auto [rows, within] = divide(out_, offset, track.row_size);
        const ExprId row = out_.add(first_row_, rows);
        const auto element_in = [&, column = within](ExprId inside) {
            const ExprId moved = out_.mul(out_.sub(inside, first_row_), out_.index(track.row_size));
            return out_.load(buffer(), {in_memory(out_.add(moved, column))});
        };
        if (remaps(track.border)) return out_.put(store(offset, element_in(out_.remap(track.border, row, extent))));
        // Without a border, only cells past the last read here, and nothing comes of what they do.
        const ExprId fill = track.fill ? track.fill : out_.zero(out_.kernel[elements].type);
        const VarId value = out_.variable(out_.kernel[elements].name, fill);
        out_.put(If{out_.binary(Op::InRange, row, extent), {Builder::store(value, {}, element_in(row))}});
        out_.put(store(offset, out_.read(value)));
    });
}

void SharedWindow::empty_with_care() const {
    const ExprId extent = out_.kernel[track.array].shape[track.prefix.size()];
    one_by_one(out_.mul(block_.cells, out_.index(held.window.size(1))), [&](ExprId offset) {
        const ExprId row = out_.add(first_row_, divide(out_, offset, track.row_size).first);
        out_.when(out_.binary(Op::InRange, row, extent),
                  [&] { out_.put(Builder::store(buffer(), {in_memory(offset)}, load(offset))); });
    });
}

}  // namespace tegula::lower
