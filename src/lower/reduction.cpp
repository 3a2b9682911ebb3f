#include "lower/reduction.h"

#include <bit>

#include "ir/fold.h"
#include "prepare/accesses.h"

namespace tegula::lower {
namespace {

using namespace ir;

constexpr int warp = 32;

VarId start_total(KernelWriter& out, const Reduction& reduction) {
    return out.variable("total", out.constant(identity_of(reduction.update, out.kernel[reduction.partials].type)));
}

/// Joins the totals of the block's first `count` threads within each warp, into that of its first thread.
void join_lanes(KernelWriter& out, const Reduction& reduction, unsigned count) {
    const bool all_have_partners = count % warp == 0 || std::has_single_bit(count);
    for (unsigned half = std::bit_ceil(std::min<unsigned>(count, warp)) / 2; half > 0; half /= 2) {
        const ExprId other = out.shuffle(out.read(reduction.total), half);
        out.when(all_have_partners ? out.boolean(true) : out.less(out.thread(), out.index(count - half)),
                 [&] { out.put(Builder::store(reduction.total, {}, other, reduction.update)); });
    }
}

/// Each warp joins its own totals, and the first joins those of the warps.
void join_by_shuffles(KernelWriter& out, const Reduction& reduction, unsigned threads) {
    join_lanes(out, reduction, threads);
    const unsigned warps = (threads + warp - 1) / warp;
    if (warps == 1) return;
    const VarId totals = out.scratch("totals", out.kernel[reduction.total].type, out.index(0));
    out.set_scratch_bytes(8 * std::int64_t{warps});
    const ExprId thread = out.thread();
    out.when(out.binary(Op::Eq, out.round_down(thread, warp), thread), [&] {
        out.put(Builder::store(totals, {out.floor_div(thread, out.index(warp))}, out.read(reduction.total)));
    });
    out.barrier();
    out.when(out.less(thread, out.index(warp)), [&] {
        out.put(Builder::store(reduction.total, {}, out.load(totals, {out.min(thread, out.index(warps - 1))})));
        join_lanes(out, reduction, warps);
    });
}

/// The total over the block's threads, which only thread 0 may use.
ExprId block_total(KernelWriter& out, const Reduction& reduction) {
    const unsigned threads = out.plan.block_x * out.plan.block_y;
    if (out.plan.shuffles) join_by_shuffles(out, reduction, threads);
    if (out.plan.shuffles || threads == 1) return out.read(reduction.total);
    const VarId totals = out.scratch("totals", out.kernel[reduction.total].type, out.index(0));
    out.set_scratch_bytes(8 * std::int64_t{threads});
    const ExprId thread = out.thread();
    out.put(Builder::store(totals, {thread}, out.read(reduction.total)));
    for (unsigned half = std::bit_ceil(threads) / 2; half > 0; half /= 2) {
        out.barrier();
        out.when(out.less(thread, out.index(std::min(half, threads - half))), [&] {
            out.put(Builder::store(totals, {thread}, out.load(totals, {out.plus(thread, half)}), reduction.update));
        });
    }
    return out.load(totals, {out.index(0)});
}

void store_total(KernelWriter& out, const Reduction& reduction, const std::function<Store(ExprId)>& store) {
    const ExprId total = block_total(out, reduction);
    out.when(out.binary(Op::Eq, out.thread(), out.index(0)), [&] { out.put(store(total)); });
    out.barrier();
}

}  // namespace

Reduction::Reduction(KernelWriter& out, const prepare::Stage& stage, VarId target)
    : target(target),
      update(prepare::stores_to(stage.body, target).front()->update),
      fresh(stage.fresh.contains(target)) {
    // A CPU has few threads, so each adds up many terms; in f32 the last would be lost.
    const bool widens = !out.on_gpu && update == Update::Add && out.kernel[target].type == Type::F32;
    partials =
        out.kernel.add(Var{"partials", widens ? Type::F64 : out.kernel[target].type, {out.index(out.plan.workers)}});
    out.write_to(partials, BufferArgument::Use::Replace);
    total = start_total(out, *this);
}

void store_partials(KernelWriter& out, const std::vector<Reduction>& reductions) {
    for (const Reduction& reduction : reductions) {
        store_total(out, reduction,
                    [&](ExprId total) { return Builder::store(reduction.partials, {out.task()}, total); });
    }
}

void join_partials(KernelWriter& out, std::vector<Reduction> reductions, ExprId tasks) {
    const ExprId count = out.setting("count", tasks);
    for (Reduction& reduction : reductions) {
        out.write_to(reduction.target, reduction.fresh ? BufferArgument::Use::Replace : BufferArgument::Use::Update);
        reduction.total = start_total(out, reduction);
        out.loop("i", {out.thread(), count}, out.plan.block_x * out.plan.block_y, [&](ExprId i) {
            out.put(Builder::store(reduction.total, {}, out.load(reduction.partials, {i}), reduction.update));
        });
        store_total(out, reduction, [&](ExprId total) {
            return Builder::store(reduction.target, {}, out.convert(out.kernel[reduction.target].type, total),
                                  reduction.fresh ? Update::Set : reduction.update);
        });
    }
}

}  // namespace tegula::lower
