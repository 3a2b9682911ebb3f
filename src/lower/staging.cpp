#include "lower/staging.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "lower/reuse.h"
#include "lower/shared_window.h"
#include "plan/arithmetic.h"

namespace tegula::lower {
namespace {

using namespace ir;

bool holds_barrier(const Stmt& stmt) {
    return as<Hint>(stmt) != nullptr || (as<For>(stmt) != nullptr && contains<Hint>(as<For>(stmt)->body));
}

class StagedBlock {
public:
    StagedBlock(KernelWriter& out, const prepare::Stage& stage, const Box& box)
        : out_(out), kernel_(out.kernel), staging_(*out.plan.staging), line_(staging_.line), extent_(box[line_.axis]) {
        for (std::size_t axis = 0; axis < line_.axis; ++axis) out.put(Let{stage.ranges[axis].var, box[axis].begin});
        const ExprId done = out.convert(Type::U64, out.sub(extent_.begin, line_.range.begin));
        const ExprId cells = out.convert(Type::U64, out.index(staging_.cells()));
        block_.number = out.let("block", out.convert(Type::I64, out.floor_div(done, cells)));
        block_.cells = out.let("cells", out.sub(extent_.end, extent_.begin));
        block_.thread = bounded("thread", out.thread(), out.plan.block_x * out.plan.block_y);
        for (const plan::HeldWindow& held : staging_.windows)
            elements_.insert(windows_.emplace_back(out, held, block_).elements);
        out.set_scratch_bytes(out.plan.layout.bytes);
    }

    void run(const std::function<void(Block&)>& redirect) {
        const ExprId is_full = out_.binary(Op::Eq, block_.cells, out_.index(staging_.cells()));
        std::vector<const SharedWindow*> loaded;
        std::vector<const SharedWindow*> stored;
        for (const SharedWindow& window : windows_) {
            if (window.held.loaded) loaded.push_back(&window);
            if (window.held.stored) stored.push_back(&window);
        }
        out_.when(
            all_inside(loaded), [&] { SharedWindow::fill_all(out_, loaded); },
            [&] { std::ranges::for_each(loaded, &SharedWindow::fill_with_care); });
        if (!loaded.empty()) out_.barrier();

        const auto [team, member] = divide(out_, block_.thread, staging_.team->size);
        const ExprId place = out_.mul(bounded("team", team, staging_.teams), out_.index(staging_.run));
        if (staging_.team->member) out_.put(Let{staging_.team->member, member});
        works_ = out_.let("works", out_.less(place, block_.cells));
        Block body = in_windows(staging_.team->body);
        redirect(body);
        put_phases(for_run(std::move(body), place));

        if (staging_.in_place) out_.put(Hint{Hint::Kind::MemoryBarrier});
        if (!stored.empty()) out_.barrier();
        out_.when(
            out_.both(is_full, all_inside(stored)), [&] { std::ranges::for_each(stored, &SharedWindow::empty); },
            [&] { std::ranges::for_each(stored, &SharedWindow::empty_with_care); });
        if (out_.plan.workers > 0) out_.barrier();
    }

private:
    /// Names a value that is less than `count` wherever it makes a subscript.
    ExprId bounded(const std::string& name, ExprId value, std::int64_t count) {
        const VarId var = out_.counter(name);
        out_.program.intervals.define(Range{var, out_.index(0), out_.index(count)});
        out_.put(Let{var, value});
        return out_.read(var);
    }

    ExprId all_inside(const std::vector<const SharedWindow*>& windows) {
        ExprId inside = out_.boolean(true);
        for (const SharedWindow* window : windows) inside = out_.both(inside, window->is_inside());
        return inside;
    }

    const SharedWindow* window_where(const std::function<bool(const SharedWindow&)>& is_it) const {
        const auto found = std::ranges::find_if(windows_, is_it);
        return found == windows_.end() ? nullptr : &*found;
    }

    const SharedWindow* local_window(VarId array) const {
        return window_where(
            [&](const SharedWindow& one) { return one.held.window.is_local && one.track.array == array; });
    }

    /// The window that holds an access to an array in memory, and where.
    std::pair<const SharedWindow*, ExprId> find(const plan::Access& access) const {
        const auto spot = plan::locate(out_.program, line_, access);
        const SharedWindow* window =
            spot ? window_where([&](const SharedWindow& one) { return one.track == spot->track; }) : nullptr;
        return {window, window != nullptr ? window->offset_of(*spot) : ExprId{}};
    }

    /// `original` is the load as the plan saw it, and `inner` rewrites the loads in its operands.
    ExprId load_in_window(const Expr& original, const std::function<ExprId(ExprId)>& inner) {
        const plan::Access access = plan::access_of(original);
        if (const SharedWindow* window = local_window(original.var)) {
            Cell fills;
            auto fill = access.fills.begin();
            for (const Border border : access.borders)
                fills.push_back(border == Border::Constant ? inner(*fill++) : ExprId{});
            Cell subscripts = access.subscripts;
            for (ExprId& subscript : subscripts) subscript = inner(subscript);
            return apply_borders(
                out_, subscripts, kernel_[original.var].shape, access.borders, fills, [&](const Cell& at) {
                    return out_.load(window->elements, {plan::local_offset(kernel_, line_.place, original.var, at)});
                });
        }
        const auto [window, offset] = find(access);
        return window != nullptr ? out_.load(window->elements, {inner(offset)}) : ExprId{};
    }

    /// Turns accesses into those of the windows' elements, in terms of the cell's place.
    Block in_windows(Block body) {
        std::unordered_map<ExprId, ExprId> done;
        const std::function<ExprId(ExprId)> rewrite = [&](ExprId id) {
            Expr node = kernel_[id];
            if (node.args.empty()) return id;
            if (const auto known = done.find(id); known != done.end()) return known->second;
            ExprId result = node.op == Op::Load ? load_in_window(node, rewrite) : ExprId{};
            if (!result) {
                for (ExprId& arg : node.args) arg = rewrite(arg);
                result = out_.make(std::move(node));
            }
            return done[id] = result;
        };
        edit(body, [&](Stmt& stmt) {
            if (auto* store = as<Store>(stmt); store != nullptr && !store->subscripts.empty()) {
                const SharedWindow* local = local_window(store->var);
                const auto [window, offset] =
                    local != nullptr
                        ? std::pair(local, plan::local_offset(kernel_, line_.place, store->var, store->subscripts))
                        : find(plan::access_of(*store));
                if (window != nullptr) *store = Builder::store(window->elements, {offset}, store->value, store->update);
            }
            for (ExprId* expr : exprs_of(stmt)) *expr = rewrite(*expr);
        });
        return body;
    }

    /// Takes the multiples of a constant divisor out of a division that cannot wrap around.
    ExprId divided(const Expr& node) {
        const bool divides = (node.op == Op::FloorDiv || node.op == Op::Mod) && node.type == Type::I64;
        const std::int64_t divisor = divides ? integer_of(kernel_, node.args[1]).value_or(0) : 0;
        if (divisor <= 0 || divisor > INT32_MAX ||
            !out_.program.intervals.within(node.args[0], {-INT32_MAX, INT32_MAX}, prepare::Basis::Widths))
            return {};
        const auto [quotient, remainder] = divide(out_, node.args[0], divisor);
        return node.op == Op::Mod ? remainder : quotient;
    }

    /// Writes the cell's number in remainders as its place, where they come to the same. In a run they are then often
    /// constants. That is unsafe if the real cells give only some of a remainder's values.
    Block phases_by_place(Block body) {
        prepare::NumericIntervals& intervals = out_.program.intervals.sure();
        const ExprId cell = out_.read(line_.range.var);
        Rewriter by_place =
            substitution(kernel_, {{line_.range.var, out_.add(line_.range.begin, out_.read(line_.place))}});
        return Rewriter(kernel_, [&](const Expr& node) {
            if (node.op != Op::Mod || node.type != Type::I64) return ExprId{};
            const std::int64_t divisor = integer_of(kernel_, node.args[1]).value_or(0);
            const Affine sum = affine(kernel_, node.args[0]);
            const bool repeats = divisor > 0 && intervals.of(kernel_.add(node)) == prepare::Interval{0, divisor - 1} &&
                                 staging_.cells() % divisor == 0 && sum.terms.size() == 1 &&
                                 sum.terms.front().first == cell &&
                                 std::abs(plan::real(sum.terms.front().second)) < INT32_MAX &&
                                 intervals.of(node.args[0]).within({-(std::int64_t{1} << 60), std::int64_t{1} << 60});
            return repeats ? out_.binary(Op::Mod, by_place(node.args[0]), node.args[1]) : ExprId{};
        })(std::move(body));
    }

    /// The body for the cell at a place, whose number is `cell`.
    Block at(Block body, ExprId place, ExprId cell) {
        return Rewriter(kernel_, [&](const Expr& node) {
            if (node.op != Op::Read) return divided(node);
            return node.var == line_.place ? place : node.var == line_.range.var ? cell : ExprId{};
        })(std::move(body));
    }

    /// Cells of a run that lie past the last work on what the windows hold there, and have no effect outside them.
    Block for_run(Block body, ExprId place) {
        if (staging_.run == 1) return at(std::move(body), place, out_.add(extent_.begin, place));
        if (staging_.unroll > 1) body = unroll_along(kernel_, std::move(body), elements_, staging_.unroll);
        body = step_by_step(kernel_, phases_by_place(std::move(body)));
        std::vector<Block> copies;
        for (int i = 0; i < staging_.run; ++i) {
            const ExprId own = out_.plus(place, i);
            const ExprId cell = out_.add(extent_.begin, own);
            const ExprId is_real = out_.less(cell, extent_.end);
            Block copy = at(with_fresh_locals(kernel_, body), own, out_.min(cell, out_.plus(extent_.end, -1)));
            if (i > 0) confine(copy, locals_of(copy), is_real);
            copies.push_back(std::move(copy));
        }
        return in_step(kernel_, std::move(copies));
    }

    void confine(Block& block, const VarSet& locals, ExprId is_real) {
        for (Stmt& stmt : block) {
            for (Block* inner : blocks_of(stmt)) confine(*inner, locals, is_real);
            if (auto* check = as<Assert>(stmt))
                check->condition = out_.binary(Op::Or, out_.unary(Op::Not, is_real), check->condition);
            const auto* store = as<Store>(stmt);
            if (store != nullptr && !locals.contains(store->var) && !elements_.contains(store->var))
                stmt = If{is_real, {*store}};
        }
    }

    /// Turns accesses of the windows' elements into those of shared memory.
    Block in_banks(Block block) {
        const auto window_of = [&](VarId var) {
            return window_where([&](const SharedWindow& one) { return one.elements == var; });
        };
        block = Rewriter(kernel_, [&](const Expr& node) {
            return elements_.contains(node.var) ? window_of(node.var)->load(node.args[0]) : ExprId{};
        })(std::move(block));
        edit(block, [&](Stmt& stmt) {
            auto* store = as<Store>(stmt);
            if (store != nullptr && elements_.contains(store->var))
                *store = window_of(store->var)->store(store->subscripts[0], store->value, store->update);
        });
        return block;
    }

    /// Threads with no cell skip each phase, and meet the others at its barrier.
    void put_phases(Block block) {
        for (auto begin = block.begin(); begin != block.end();) {
            const auto end = std::find_if(begin, block.end(), holds_barrier);
            put_phase({begin, end}, reads_of(kernel_, Block(end, block.end())));
            if (end == block.end()) break;
            if (auto* loop = as<For>(*end)) loop->body = out_.capture([&] { put_phases(std::move(loop->body)); });
            out_.put(std::move(*end));
            begin = end + 1;
        }
    }

    void put_phase(Block phase, const VarSet& read_later) {
        Block guarded;
        Block after;
        phase = load_late(kernel_, std::move(phase), elements_, read_later);
        for (Stmt& stmt : in_banks(name_loads(kernel_, std::move(phase), elements_, staging_.run > 1))) {
            const auto* let = as<Let>(stmt);
            if (as<Declare>(stmt) != nullptr) {
                out_.put(std::move(stmt));
                continue;
            }
            guarded.push_back(stmt);
            if (let == nullptr || !read_later.contains(let->var)) continue;
            const VarId carried = kernel_.add(Var{kernel_[let->var].name, kernel_[let->var].type});
            out_.put(Declare{carried});
            guarded.emplace_back(Builder::store(carried, {}, out_.read(let->var)));
            after.emplace_back(Let{let->var, out_.read(carried)});
        }
        if (!guarded.empty()) out_.put(If{works_, std::move(guarded)});
        out_.put_all(std::move(after));
    }

    KernelWriter& out_;
    Kernel& kernel_;
    const plan::Staging& staging_;
    const plan::CellLine& line_;
    Extent extent_;
    BlockPlace block_;
    std::deque<SharedWindow> windows_;
    VarSet elements_;
    ExprId works_;  ///< Whether the thread has a cell.
};

}  // namespace

void run_staged(KernelWriter& out, const prepare::Stage& stage, const Box& box,
                const std::function<void(Block&)>& redirect) {
    StagedBlock(out, stage, box).run(redirect);
}

}  // namespace tegula::lower
