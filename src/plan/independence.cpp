#include "plan/independence.h"

#include <algorithm>

#include "prepare/accesses.h"

namespace tegula::plan {
namespace {

using namespace ir;
using prepare::Wide;

constexpr std::int64_t modest = 1 << 20;

class Turns {
public:
    Turns(prepare::Program& program, const For& loop)
        : program_(program), kernel_(program.call.kernel), loop_(loop), changing_(locals_of(loop.body)) {
        changing_.merge(writes_of(loop.body));
        changing_.insert(loop.range.var);
    }

    /// Whether on some axis each turn keeps to a stretch of its own, but for loads of what no turn stores.
    bool keep_apart(const std::vector<Access>& loads, const std::vector<Access>& stores) const {
        std::vector<Access> accesses = stores;
        std::ranges::copy_if(loads, std::back_inserter(accesses), [&](const Access& load) {
            return !std::ranges::all_of(stores, [&](const Access& store) { return misses(load, store); });
        });
        for (std::size_t axis = 0; axis < stores.front().subscripts.size(); ++axis) {
            const auto are_own = [&](const prepare::Intervals::Of& of) { return own_stretches(accesses, axis, of); };
            if (program_.intervals.prove(are_own)) return true;
        }
        return false;
    }

private:
    bool is_fixed(ExprId id) const {
        return std::ranges::none_of(reads_of(kernel_, id), [&](VarId var) { return changing_.contains(var); });
    }

    bool is_counter(ExprId id) const { return kernel_[id].op == Op::Read && kernel_[id].var == loop_.range.var; }

    bool misses(const Access& load, const Access& store) const {
        for (std::size_t axis = 0; axis < store.subscripts.size(); ++axis) {
            const ExprId read = load.subscripts[axis];
            const ExprId written = store.subscripts[axis];
            if (load.borders[axis] != Border::Inside || !is_fixed(read)) continue;
            if (prepare::difference(kernel_, read, written).value_or(0) != 0) return true;
            if (is_counter(written) && is_fixed(loop_.range.begin) &&
                prepare::difference(kernel_, read, loop_.range.begin).value_or(0) < 0) {
                return true;
            }
        }
        return false;
    }

    bool own_stretches(const std::vector<Access>& accesses, std::size_t axis, const prepare::Intervals::Of& of) const {
        std::optional<Affine> common;
        Wide least = 0;
        Wide most = 0;
        std::int64_t stretch = 0;
        for (const Access& access : accesses) {
            if (access.borders[axis] != Border::Inside) return false;
            const Affine sum = affine(kernel_, access.subscripts[axis]);
            Affine steady;
            prepare::Interval rest{sum.constant, sum.constant};
            for (const auto& [term, coefficient] : sum.terms) {
                if (coefficient < -modest || coefficient > modest) return false;
                if (is_counter(term)) stretch = std::abs(coefficient);
                if (is_counter(term) || is_fixed(term)) {
                    steady.terms.emplace_back(term, coefficient);
                    continue;
                }
                const prepare::Interval span = of(term);
                rest.lo += coefficient * (coefficient > 0 ? span.lo : span.hi);
                rest.hi += coefficient * (coefficient > 0 ? span.hi : span.lo);
            }
            if (common && common->terms != steady.terms) return false;
            least = common ? std::min(least, rest.lo) : rest.lo;
            most = common ? std::max(most, rest.hi) : rest.hi;
            common = std::move(steady);
        }
        return most - least < stretch;
    }

    prepare::Program& program_;
    const Kernel& kernel_;
    const For& loop_;
    VarSet changing_;
};

/// Lists the elements that stores set under loops with constant bounds, as positions in the array's last axes.
class Setting {
public:
    Setting(const Kernel& kernel, VarId array, VarSet locals)
        : kernel_(kernel), array_(array), locals_(std::move(locals)) {}

    void add(const Stmt& stmt) {
        if (const auto* store = as<Store>(stmt); store != nullptr && store->var == array_) add(*store);
        const auto* loop = as<For>(stmt);
        if (loop == nullptr || prepare::constant_count(kernel_, loop->range).value_or(0) == 0 || breaks_out(loop->body))
            return;
        loops_[loop->range.var] = loop->range;
        for (const Stmt& inner : loop->body) add(inner);
        loops_.erase(loop->range.var);
    }

    std::int64_t count() {
        std::ranges::sort(elements_);
        return std::unique(elements_.begin(), elements_.end()) - elements_.begin();
    }

private:
    /// The terms of a store's subscripts that its loops do not change, each with its axis and its coefficient.
    using Others = std::vector<std::tuple<std::size_t, ExprId, std::int64_t>>;

    void add(const Store& store) {
        std::map<VarId, Wide> scales;
        Wide first = 0;
        Wide stride = 1;
        Others others;
        for (std::size_t axis = store.subscripts.size(); axis-- > 0 && stride <= modest;) {
            const Affine sum = affine(kernel_, store.subscripts[axis]);
            first += stride * sum.constant;
            for (const auto& [term, coefficient] : sum.terms) {
                if (kernel_[term].op == Op::Read && loops_.contains(kernel_[term].var)) {
                    scales[kernel_[term].var] += stride * coefficient;
                    continue;
                }
                const auto is_local = [&](VarId var) { return locals_.contains(var); };
                if (std::ranges::any_of(reads_of(kernel_, term), is_local)) return;
                others.emplace_back(axis, term, coefficient);
            }
            stride *= integer_of(kernel_, kernel_[array_].shape[axis]).value_or(0);
        }
        if (!elements_.empty() && others != others_) return;
        others_ = others;
        std::vector<Wide> elements{first};
        for (const auto& [counter, scale] : scales) {
            const Range& range = loops_.at(counter);
            const std::int64_t turns = prepare::constant_count(kernel_, range).value_or(0);
            if (turns > modest / std::ssize(elements) || scale < -modest || scale > modest) return;
            std::vector<Wide> more;
            for (std::int64_t turn = 0; turn < turns; ++turn) {
                const Wide value = integer_of(kernel_, range.begin).value_or(0) + Wide{turn} * range.step;
                for (const Wide element : elements) more.push_back(element + scale * value);
            }
            elements = std::move(more);
        }
        elements_.insert(elements_.end(), elements.begin(), elements.end());
    }

    const Kernel& kernel_;
    VarId array_;
    VarSet locals_;
    std::map<VarId, Range> loops_;
    Others others_;
    std::vector<Wide> elements_;
};

}  // namespace

std::vector<Access> accesses_to(const Kernel& kernel, const Block& block, VarId array) {
    std::vector<Access> accesses;
    for (const Store* store : prepare::stores_to(block, array)) accesses.push_back(access_of(*store));
    for (const ExprId id : all_exprs(kernel, block)) {
        if (kernel[id].op == Op::Load && kernel[id].var == array) accesses.push_back(access_of(kernel[id]));
    }
    return accesses;
}

bool has_independent_turns(prepare::Program& program, const For& loop, const VarSet& totals) {
    const Kernel& kernel = program.call.kernel;
    if (loop.range.step != 1 || breaks_out(loop.body)) return false;
    VarSet written = writes_of(loop.body);
    for (const VarId local : locals_of(loop.body)) written.erase(local);
    const auto is_scalar = [&](VarId var) { return kernel[var].shape.empty() && !totals.contains(var); };
    if (written.empty() || std::ranges::any_of(written, is_scalar)) return false;
    // The members work out the bounds when others may already have begun.
    for (const ExprId bound : {loop.range.begin, loop.range.end}) {
        if (std::ranges::any_of(reads_of(kernel, bound), [&](VarId var) { return written.contains(var); }))
            return false;
    }
    const Turns turns(program, loop);
    return std::ranges::all_of(written, [&](VarId array) {
        if (totals.contains(array)) return true;
        const std::vector<Access> all = accesses_to(kernel, loop.body, array);
        const auto loads = all.begin() + std::ssize(prepare::stores_to(loop.body, array));
        return turns.keep_apart({loads, all.end()}, {all.begin(), loads});
    });
}

std::int64_t elements_set(const Kernel& kernel, std::span<const Stmt> block, VarId array, bool is_local) {
    Setting setting(kernel, array, locals_of({block.begin(), block.end()}));
    for (const Stmt& stmt : block) {
        const Block alone{stmt};
        const auto updates = [](const Store* store) { return store->update != Update::Set; };
        const auto reads = [&](ExprId id) { return kernel[id].var == array && (is_local || kernel[id].latest); };
        if (std::ranges::any_of(prepare::stores_to(alone, array), updates) ||
            std::ranges::any_of(all_exprs(kernel, alone), reads)) {
            break;
        }
        setting.add(stmt);
    }
    return setting.count();
}

}  // namespace tegula::plan
