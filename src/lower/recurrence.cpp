#include "lower/recurrence.h"

#include <algorithm>
#include <utility>

#include "lower/loops.h"
#include "plan/work.h"
#include "prepare/accesses.h"

namespace tegula::lower {
namespace {

using namespace ir;

/// More earlier results than this would not stay in registers.
constexpr std::int64_t most_kept = 12;

bool is_inside(Border border) { return border == Border::Inside; }

/// Whether each turn of the loop touches only its own part of what the loop writes.
bool turns_are_apart(const Kernel& kernel, const For& loop) {
    if (loop.range.step != 1 || breaks_out(loop.body) || contains<Assert>(loop.body)) return false;
    const VarSet locals = locals_of(loop.body);
    const std::vector<ExprId> exprs = all_exprs(kernel, loop.body);
    const auto has_own_axis = [&](VarId var) {
        for (std::size_t axis = 0; axis < kernel[var].shape.size(); ++axis) {
            const auto is_own = [&](const std::vector<ExprId>& subscripts, const std::vector<Border>& borders) {
                return kernel[subscripts[axis]].var == loop.range.var && is_inside(borders[axis]);
            };
            const auto loads_own = [&](ExprId id) {
                return kernel[id].var != var || is_own(kernel[id].args, kernel[id].borders);
            };
            const auto stores_own = [&](const Store* store) { return is_own(store->subscripts, store->borders); };
            if (std::ranges::all_of(exprs, loads_own) &&
                std::ranges::all_of(prepare::stores_to(loop.body, var), stores_own))
                return true;
        }
        return false;
    };
    return std::ranges::all_of(writes_of(loop.body), [&](VarId var) {
        return locals.contains(var) ? kernel[var].shape.empty() : has_own_axis(var);
    });
}

/// A loop whose loads of what its last few turns stored are reads of scalars, and the statements that start those.
class Carrier {
public:
    Carrier(KernelWriter& out, For loop)
        : out_(out), kernel_(out.kernel), loop_(std::move(loop)), locals_(locals_of(loop_.body)) {}

    Block run() {
        const Block body = loop_.body;
        for (const Stmt& stmt : body) {
            const auto* store = as<Store>(stmt);
            if (store != nullptr && loop_.range.step == 1 && is_carried(body, *store)) carry(body, *store);
        }
        if (start_.empty()) return {std::move(loop_)};
        Block turn = std::move(reads_);
        const auto replace = [&](const Expr& node) {
            const auto found = node.op == Op::Load ? kept_.find(kernel_.add(node)) : kept_.end();
            return found == kept_.end() ? ExprId{} : found->second;
        };
        for (Stmt& stmt : Rewriter(kernel_, replace)(body)) {
            auto* store = as<Store>(stmt);
            const auto latest = store != nullptr ? latest_.find({store->var, store->subscripts}) : latest_.end();
            if (latest != latest_.end()) {
                const VarId value =
                    kernel_.add(Var{kernel_[store->var].name, kernel_[store->var].type, {}, Role::Value});
                turn.emplace_back(Let{value, std::exchange(store->value, out_.read(value))});
                turn.emplace_back(Builder::store(latest->second, {}, out_.read(value)));
            }
            turn.push_back(std::move(stmt));
        }
        loop_.body = std::move(turn);
        // The first loads are safe only if the loop runs.
        const ExprId runs = out_.less(loop_.range.begin, loop_.range.end);
        start_.emplace_back(std::move(loop_));
        return {If{runs, std::move(start_)}};
    }

private:
    bool is_fixed(ExprId expr) const {
        return std::ranges::none_of(reads_of(kernel_, expr), [&](VarId var) {
            return locals_.contains(var) || var == loop_.range.var || kernel_[var].role == Role::Mutable;
        });
    }

    /// Whether it sets the turn's own entry, and no other store ever touches the same elements.
    bool is_carried(const Block& body, const Store& store) const {
        const std::vector<ExprId>& at = store.subscripts;
        if (at.empty() || store.update != Update::Set || locals_.contains(store.var) ||
            kernel_[at[0]].var != loop_.range.var ||
            !std::all_of(at.begin() + 1, at.end(), [&](ExprId subscript) { return is_fixed(subscript); }))
            return false;
        return std::ranges::all_of(prepare::stores_to(body, store.var), [&](const Store* other) {
            bool apart = other == &store;
            for (std::size_t axis = 1; axis < at.size(); ++axis)
                apart = apart || prepare::difference(kernel_, at[axis], other->subscripts[axis]).value_or(0) != 0;
            return apart;
        });
    }

    /// The loads of the store's earlier results, by how many turns ago. They must agree on what lies before the array.
    std::map<std::int64_t, ExprId> earlier_loads(const Block& body, const Store& store) const {
        std::map<std::int64_t, ExprId> loads;
        const std::size_t rank = store.subscripts.size();
        std::set<ExprId> fills;
        for (const ExprId id : all_exprs(kernel_, body)) {
            const Expr& load = kernel_[id];
            if (load.var != store.var ||
                !std::equal(store.subscripts.begin() + 1, store.subscripts.end(), load.args.begin() + 1))
                continue;
            const std::int64_t ago = prepare::difference(kernel_, store.subscripts[0], load.args[0]).value_or(0);
            const bool filled = load.borders[0] == Border::Constant && kernel_[load.args[rank]].op == Op::Const;
            if (ago < 1 || ago > most_kept || (!filled && !is_inside(load.borders[0])) ||
                !std::all_of(load.borders.begin() + 1, load.borders.end(), is_inside))
                continue;
            if (filled) fills.insert(load.args[rank]);
            loads.emplace(ago, id);
        }
        return fills.size() > 1 ? std::map<std::int64_t, ExprId>{} : loads;
    }

    void carry(const Block& body, const Store& store) {
        const std::map<std::int64_t, ExprId> loads = earlier_loads(body, store);
        if (loads.empty() || std::ssize(reads_) / 2 + loads.rbegin()->first > most_kept) return;
        Expr first{.op = Op::Load,
                   .type = kernel_[store.var].type,
                   .args = store.subscripts,
                   .var = store.var,
                   .borders = store.borders};
        first.borders[0] = Border::Constant;
        first.args.push_back(out_.zero(first.type));
        for (const auto& [ago, id] : loads) {
            if (kernel_[id].borders[0] == Border::Constant) first.args.back() = kernel_[id].args.back();
        }
        VarId older;
        for (std::int64_t ago = loads.rbegin()->first; ago >= 1; --ago) {
            const VarId held = kernel_.add(Var{"earlier", first.type});
            const VarId value = kernel_.add(Var{"earlier", first.type, {}, Role::Value});
            first.args[0] = out_.plus(loop_.range.begin, -ago);
            start_.emplace_back(Declare{held});
            start_.emplace_back(Builder::store(held, {}, out_.make(first)));
            reads_.emplace_back(Let{value, out_.read(held)});
            if (older) reads_.emplace_back(Builder::store(older, {}, out_.read(value)));
            if (loads.contains(ago)) kept_[loads.at(ago)] = out_.read(value);
            older = held;
        }
        latest_[{store.var, store.subscripts}] = older;
    }

    KernelWriter& out_;
    Kernel& kernel_;
    For loop_;
    VarSet locals_;
    Block start_;
    Block reads_;  ///< With which each turn starts: it names the earlier results, and moves them one turn back.
    std::map<ExprId, ExprId> kept_;
    std::map<std::pair<VarId, std::vector<ExprId>>, VarId> latest_;
};

/// Says whether it has put a loop that does nothing but run over channels.
bool put_channels(KernelWriter& out, const device::Cpu& cpu, const For& steps) {
    Kernel& kernel = out.kernel;
    const auto* channels = steps.body.size() == 1 ? as<For>(steps.body[0]) : nullptr;
    if (channels == nullptr || !turns_are_apart(kernel, *channels)) return false;
    const Range& across = channels->range;
    const plan::Work work = plan::count_work(out.program, channels->body, across.var, {}, false);
    const VarSet written = writes_of(channels->body);
    int widest = work.widest;
    for (const VarId var : written) widest = std::max(widest, byte_size(kernel[var].type));
    const int lanes = cpu.vector_bytes / widest;
    if (!work.vectorises || work.diverges || work.gathers > work.interleaved) return false;

    // Many channels hide the wait for each other's results.
    if (out.program.intervals.estimate.most_iterations(across) >= lanes) {
        const auto channel = [&](ExprId at) { out.put_all(substitution(kernel, {{across.var, at}})(channels->body)); };
        out.put(For{steps.range, out.capture([&] {
                        exact_row(out, {across.begin, across.end}, lanes, channel, RowEnds::Scalar);
                    })});
        return true;
    }
    // A few share one vector for all steps, unless they load what they have stored: part of a vector comes back slowly.
    if (reads_of(kernel, across.begin).contains(steps.range.var) ||
        reads_of(kernel, across.end).contains(steps.range.var))
        return false;
    const Block body = Carrier(out, {steps.range, channels->body}).run();
    const auto* guard = as<If>(body[0]);
    const VarSet reloaded = reads_of(kernel, as<For>(guard != nullptr ? guard->then.back() : body[0])->body);
    if (std::ranges::any_of(written, [&](VarId var) { return !kernel[var].shape.empty() && reloaded.contains(var); }))
        return false;
    out.put(For{{across.var, across.begin, across.end, lanes}, body, lanes, true});
    return true;
}

}  // namespace

void put_serial(KernelWriter& out, const device::Cpu& cpu, const Block& body) {
    for (const Stmt& stmt : body) {
        const auto* loop = as<For>(stmt);
        if (loop == nullptr) {
            out.put(stmt);
        } else if (!put_channels(out, cpu, *loop)) {
            out.put_all(Carrier(out, *loop).run());
        }
    }
}

}  // namespace tegula::lower
