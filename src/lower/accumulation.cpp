#include "lower/accumulation.h"

#include "lower/loops.h"

namespace tegula::lower {
namespace {

using namespace ir;
using Use = BufferArgument::Use;

/// Keeps the copies of two threads out of one pair of cache lines.
constexpr std::int64_t gap_bytes = 128;
/// Each task of the merging kernel takes this many elements, which stay in the first cache meanwhile.
constexpr std::int64_t merged_elements = 2048;

}  // namespace

PrivateCopies::PrivateCopies(KernelWriter& out, const prepare::Stage& stage) : out_(out), name_(stage.name) {
    if (!plan::has_private_copies(out.plan, out.on_gpu)) return;
    std::int64_t offset = 0;
    for (const plan::PrivateCopy& planned : plan::private_copies(out.program, stage)) {
        const Var array = out.kernel[planned.array];
        Copy& copy = copies_[planned.array] = {{}, out.product(array.shape), out.index(0)};
        if (out.on_gpu) {
            copy.storage = out.scratch(array.name, planned.type, out.setting("offset", offset));
            out.set_scratch_bytes(offset += planned.bytes());
        } else {
            const ExprId length = out.mul(pitch(planned.array), out.index(out.plan.workers));
            copy.storage = out.kernel.add(Var{array.name, planned.type, {length}});
            copy.start = out.mul(out.task(), pitch(planned.array));
            out.write_to(copy.storage, Use::Replace);
        }
    }
}

ExprId PrivateCopies::pitch(VarId array) {
    const int least_bytes = std::min(4, byte_size(out_.kernel[array].type));
    return out_.plus(copies_.at(array).size, gap_bytes / least_bytes);
}

void PrivateCopies::each_element(const Copy& copy, const std::function<void(ExprId)>& body) {
    out_.loop("turn", {out_.index(0), copy.size}, std::int64_t{out_.plan.block_x} * out_.plan.block_y,
              [&](ExprId turn) {
                  const ExprId element = out_.add(turn, out_.thread());
                  out_.when(out_.on_gpu ? out_.less(element, copy.size) : out_.boolean(true), [&] { body(element); });
              });
}

void PrivateCopies::clear() {
    for (const auto& entry : copies_) {
        const Copy& copy = entry.second;
        each_element(copy, [&](ExprId i) {
            out_.put(
                Builder::store(copy.storage, {out_.add(copy.start, i)}, out_.zero(out_.kernel[copy.storage].type)));
        });
    }
    if (!copies_.empty()) out_.barrier();
}

void PrivateCopies::redirect(Store& store) {
    const Copy& copy = copies_.at(store.var);
    store = Builder::store(copy.storage, {out_.add(copy.start, out_.flat_index(store.var, store.subscripts))},
                           out_.convert(out_.kernel[copy.storage].type, store.value), Update::Add);
    if (out_.on_gpu) store.manner = Store::Manner::Atomic;
}

void PrivateCopies::hand_in() {
    if (!out_.on_gpu || copies_.empty()) return;
    out_.barrier();
    for (const auto& entry : copies_) {
        const Type type = out_.kernel[entry.first].type;
        each_element(entry.second, [&](ExprId i) {
            const ExprId total = out_.let("total", out_.convert(type, out_.load(entry.second.storage, {i})));
            Store store = Builder::store(out_.new_buffer(entry.first), {i}, total, Update::Add);
            store.manner = Store::Manner::Atomic;
            out_.when(out_.binary(Op::Ne, total, out_.zero(type)), [&] { out_.put(store); });
        });
    }
}

void PrivateCopies::merge(ExprId tasks, int vector_bytes, Lowered& lowered, HostSteps& steps) {
    if (out_.on_gpu || copies_.empty()) return;
    KernelWriter merger(out_.program, out_.plan, false, name_ + " total");
    const ExprId count = merger.setting("count", tasks);
    const ExprId first = merger.mul(merger.task(), merger.index(merged_elements));
    ExprId longest = merger.index(0);
    for (const auto& entry : copies_) {
        const VarId array = entry.first;
        const Copy& copy = entry.second;
        const Type type = merger.kernel[array].type;
        longest = merger.max(longest, copy.size);
        merger.write_to(array, Use::Update);
        const Extent part{first, merger.let("stop", merger.min(merger.plus(first, merged_elements), copy.size))};
        merger.loop("copy", {merger.index(0), count}, 1, [&](ExprId number) {
            short_row(merger, part, vector_bytes / byte_size(type), [&](ExprId i) {
                const ExprId added = merger.load(copy.storage, {merger.add(merger.mul(number, pitch(array)), i)});
                merger.put(Builder::store(merger.new_buffer(array), {i}, merger.convert(type, added), Update::Add));
            });
        });
    }
    steps.emplace_back(merger.finish(merger.ceil_div(longest, merger.index(merged_elements)), lowered));
    for (const auto& entry : copies_) steps.emplace_back(Release{entry.second.storage});
}

}  // namespace tegula::lower
