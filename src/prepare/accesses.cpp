#include "prepare/accesses.h"

#include <algorithm>

#include "ir/fold.h"
#include "prepare/digits.h"

namespace tegula::prepare {

using namespace ir;

std::vector<const Store*> stores_to(const Block& block, VarId var) {
    std::vector<const Store*> stores;
    walk(block, [&](const Stmt& stmt) {
        const auto* store = as<Store>(stmt);
        if (store != nullptr && store->var == var) stores.push_back(store);
    });
    return stores;
}

std::optional<std::int64_t> constant_size(const Kernel& kernel, VarId var) {
    std::int64_t size = 1;
    for (const ExprId extent : kernel[var].shape) {
        const auto value = integer_of(kernel, extent);
        if (!value || __builtin_mul_overflow(size, *value, &size)) return std::nullopt;
    }
    return size;
}

std::optional<std::int64_t> constant_count(const Kernel& kernel, const Range& range) {
    const auto begin = integer_of(kernel, range.begin);
    const auto end = integer_of(kernel, range.end);
    if (!begin || !end) return std::nullopt;
    const Wide count = (Wide{*end} - *begin + range.step - (range.step > 0 ? 1 : -1)) / range.step;
    return static_cast<std::int64_t>(std::clamp<Wide>(count, 0, Interval::of_type(Type::I64).hi));
}

std::optional<std::int64_t> difference(const Kernel& kernel, ExprId left, ExprId right) {
    const Affine a = affine(kernel, left);
    const Affine b = affine(kernel, right);
    std::int64_t gap = 0;
    if (a.terms != b.terms || __builtin_sub_overflow(a.constant, b.constant, &gap)) return std::nullopt;
    return gap;
}

Accesses::Accesses(const Kernel& kernel, Intervals& intervals, const std::vector<Range>& ranges, const Block& body)
    : kernel_(kernel), intervals_(intervals), ranges_(ranges), body_(body), varying_(locals_of(body)) {
    for (const Range& range : ranges) varying_.insert(range.var);
    varying_.merge(writes_of(body));
}

bool Accesses::invariant(ExprId expr) const {
    return std::ranges::none_of(reads_of(kernel_, expr), [&](VarId var) { return varying_.contains(var); });
}

/// Whether an access can meet the store only within one cell: for each range, the two have a subscript in common that
/// tells its values apart. So do 2 * i and 2 * i + 1, which never meet, and 8 * i + j, if j is below 8.
bool Accesses::same_cell(const std::vector<ExprId>& subscripts, const std::vector<Border>& borders,
                         const Store& store) const {
    const auto tells_apart = [&](ExprId subscript, ExprId other, VarId index) {
        const auto gap = difference(kernel_, subscript, other);
        if (!gap) return false;
        int uses = 0;
        for (const auto& [term, coefficient] : affine(kernel_, subscript).terms) {
            const bool is_index = kernel_[term].op == Op::Read && kernel_[term].var == index;
            if (is_index ? coefficient < -(1 << 20) || coefficient > 1 << 20 : !invariant(term)) return false;
            if (is_index && *gap != 0 && *gap % std::abs(coefficient) == 0) return false;
            uses += is_index ? 1 : 0;
        }
        return uses == 1;
    };
    const auto by_digits = [&](ExprId subscript, ExprId other, VarId index) {
        const auto gap = difference(kernel_, subscript, other);
        if (!gap) return false;
        return intervals_.prove([&](const Intervals::Of& of) {
            std::vector<Digit> digits;
            for (const auto& [term, coefficient] : affine(kernel_, subscript).terms) {
                if (invariant(term)) continue;
                const Interval values = of(term);
                const bool is_index = kernel_[term].op == Op::Read && kernel_[term].var == index;
                digits.push_back({coefficient, values.hi - values.lo, is_index});
            }
            return std::ranges::any_of(digits, &Digit::asked) && must_agree(std::move(digits), *gap);
        });
    };
    return std::ranges::all_of(ranges_, [&](const Range& range) {
        for (std::size_t axis = 0; axis < store.subscripts.size(); ++axis) {
            if (!remaps(borders[axis]) && !remaps(store.borders[axis]) &&
                (tells_apart(subscripts[axis], store.subscripts[axis], range.var) ||
                 by_digits(subscripts[axis], store.subscripts[axis], range.var))) {
                return true;
            }
        }
        return false;
    });
}

/// Whether the load never sees an element that the store writes, in any cell.
bool Accesses::apart(const Expr& load, const Store& store) const {
    for (std::size_t axis = 0; axis < store.subscripts.size(); ++axis) {
        if (remaps(load.borders[axis]) || remaps(store.borders[axis])) continue;
        const ExprId read = load.args[axis];
        const ExprId written = store.subscripts[axis];
        if (invariant(written) && difference(kernel_, read, written).value_or(0) != 0) return true;
        if (intervals_.at_most(read, written, -1, Basis::Values) ||
            intervals_.at_most(written, read, -1, Basis::Values))
            return true;
    }
    return false;
}

/// Whether, on this axis, cell `i` of the only range stores within `a * i + b + [0, a)`, for one `a` and `b`.
bool Accesses::in_own_run(const std::vector<const Store*>& stores, std::size_t axis, const Intervals::Of& of) const {
    constexpr std::int64_t longest_run = std::int64_t{1} << 31;
    std::optional<decltype(Affine::terms)> start;
    std::optional<Interval> run;
    std::int64_t length = 0;
    for (const Store* store : stores) {
        const Affine sum = affine(kernel_, store->subscripts[axis]);
        decltype(Affine::terms) shared;
        Interval offset{sum.constant, sum.constant};
        for (const auto& [term, coefficient] : sum.terms) {
            const bool is_index = kernel_[term].op == Op::Read && kernel_[term].var == ranges_[0].var;
            if (is_index) length = coefficient;
            if (is_index || invariant(term)) {
                shared.emplace_back(term, coefficient);
                continue;
            }
            const Interval values = of(term);
            if (!values.within({-longest_run, longest_run})) return false;
            offset.lo += std::min(values.lo * coefficient, values.hi * coefficient);
            offset.hi += std::max(values.lo * coefficient, values.hi * coefficient);
        }
        if (remaps(store->borders[axis]) || shared != start.value_or(shared)) return false;
        start = std::move(shared);
        run = Interval{std::min(run.value_or(offset).lo, offset.lo), std::max(run.value_or(offset).hi, offset.hi)};
    }
    return run && length <= longest_run && run->hi - run->lo < length;
}

bool Accesses::writes_are_disjoint(VarId var) const {
    const std::vector<const Store*> stores = stores_to(body_, var);
    for (std::size_t axis = 0; ranges_.size() == 1 && axis < kernel_[var].shape.size(); ++axis) {
        if (intervals_.prove([&](const Intervals::Of& of) { return in_own_run(stores, axis, of); })) return true;
    }
    return std::ranges::all_of(stores, [&](const Store* a) {
        return std::ranges::all_of(stores, [&](const Store* b) { return same_cell(a->subscripts, a->borders, *b); });
    });
}

bool Accesses::stores_may_collide(VarId var) const {
    return !std::ranges::all_of(stores_to(body_, var), [&](const Store* store) {
        return same_cell(store->subscripts, store->borders, *store);
    });
}

std::optional<std::vector<std::size_t>> Accesses::dense_axes(VarId var) const {
    const std::vector<const Store*> stores = stores_to(body_, var);
    const std::vector<ExprId>& first = stores.front()->subscripts;
    std::vector<std::size_t> axes;
    for (const Range& range : ranges_) {
        const auto axis = std::ranges::find_if(
            first, [&](ExprId id) { return kernel_[id].op == Op::Read && kernel_[id].var == range.var; });
        if (axis == first.end()) return std::nullopt;
        axes.push_back(axis - first.begin());
    }
    const bool runs =
        std::ranges::all_of(ranges_, [&](const Range& r) { return intervals_.sure().most_iterations(r) > 0; });
    for (const Store* store : stores) {
        for (std::size_t axis = 0; axis < first.size(); ++axis) {
            const ExprId subscript = store->subscripts[axis];
            const bool follows_range = std::ranges::count(axes, axis) > 0;
            if (follows_range ? subscript != first[axis] : !invariant(subscript)) return std::nullopt;
            if (!difference(kernel_, subscript, first[axis])) return std::nullopt;
            if ((runs || !follows_range) && !intervals_.inside(subscript, var, axis)) return std::nullopt;
        }
    }
    return axes;
}

bool Accesses::loads_after_store(const Block& block, const std::set<ExprId>& loads, VarId target, bool& stored) const {
    for (const Stmt& stmt : block) {
        const auto is_load = [&](ExprId id) { return loads.contains(id); };
        if (stored && std::ranges::any_of(all_exprs(kernel_, exprs_of(stmt)), is_load)) return true;
        const bool repeats = as<For>(stmt) != nullptr || as<Each>(stmt) != nullptr;
        const bool before = stored;
        for (const Block* inner : blocks_of(stmt)) {
            bool in_block = before || (repeats && writes_of(*inner).contains(target));
            if (loads_after_store(*inner, loads, target, in_block)) return true;
            stored = stored || in_block;
        }
        const auto* store = as<Store>(stmt);
        stored = stored || (store != nullptr && store->var == target);
    }
    return false;
}

bool Accesses::may_share(VarId source, VarId target, bool stores_last) const {
    const std::vector<const Store*> stores = stores_to(body_, target);
    std::set<ExprId> own_loads;
    for (const ExprId id : all_exprs(kernel_, body_)) {
        const Expr& load = kernel_[id];
        if (load.var != source || (load.latest && source == target)) continue;
        if (load.op == Op::Read) return false;
        for (const Store* store : stores) {
            if (apart(load, *store)) continue;
            if (!same_cell(load.args, load.borders, *store)) return false;
            own_loads.insert(id);
        }
    }
    bool stored = false;
    return stores_last || own_loads.empty() || !loads_after_store(body_, own_loads, target, stored);
}

}  // namespace tegula::prepare
