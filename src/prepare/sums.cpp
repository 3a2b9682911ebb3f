#include "prepare/sums.h"

#include <algorithm>

#include "ir/fold.h"
#include "prepare/accesses.h"

namespace tegula::prepare {
namespace {

using namespace ir;

/// A reduction with a constant count up to this stays in its cell.
constexpr std::int64_t short_reduction = 64;
/// The most terms that a float total takes before it is added to another.
constexpr std::int64_t block_terms = 4096;

/// Whether room can be set aside for each tile of the range.
bool is_bounded(Intervals& intervals, const Range& range) {
    if (range.step != 1) return false;
    if (intervals.is_fixed(range.begin) && intervals.is_fixed(range.end))
        return intervals.has_at_most({&range, 1}, (Wide{1} << 40) - 1, Basis::Bounds);
    return intervals.most_iterations(range) < std::int64_t{1} << 30;
}

/// A bound on the range's count that leaves other calls as much room as the same blocks of terms have.
std::int64_t room_for(Intervals& intervals, const Range& range, bool is_one_of_several) {
    const std::int64_t sure = intervals.sure().most_iterations(range);
    for (const std::int64_t room : {is_one_of_several ? 64 : block_terms, block_terms, block_terms * block_terms}) {
        if (sure <= room) break;
        if (intervals.has_at_most({&range, 1}, room, Basis::Values)) return room;
    }
    return sure;
}

bool declares_array(const Kernel& kernel, const Block& block) {
    return std::ranges::any_of(locals_of(block), [&](VarId var) { return !kernel[var].shape.empty(); });
}

/// A load that has the index of every range as a subscript, or null.
const Expr* streaming_load(const Kernel& kernel, const std::vector<Range>& ranges, const Block& body) {
    for (const ExprId id : all_exprs(kernel, body)) {
        const Expr& load = kernel[id];
        const auto is_subscript = [&](const Range& range) {
            return std::ranges::any_of(load.args, [&](ExprId arg) { return kernel[arg].var == range.var; });
        };
        if (load.op == Op::Load && std::ranges::all_of(ranges, is_subscript)) return &load;
    }
    return nullptr;
}

bool has_one_update(const std::vector<const Store*>& stores) {
    return std::ranges::all_of(stores, [&](const Store* store) {
        return store->update != Update::Set && store->update == stores.front()->update &&
               store->subscripts == stores.front()->subscripts;
    });
}

VarSet outer_writes(const Block& body) {
    VarSet vars = writes_of(body);
    for (const VarId local : locals_of(body)) vars.erase(local);
    return vars;
}

/// Whether an array can have an element for each value of the range, at that value.
bool suits_an_axis(const Kernel& kernel, Intervals& intervals, const Range& range) {
    const auto is_size = [&](VarId var) { return kernel[var].role == Role::Input && kernel[var].shape.empty(); };
    const Interval natural{0, Interval::of_type(Type::I64).hi};
    return std::ranges::all_of(reads_of(kernel, range.end), is_size) && intervals.is_fixed(range.end) &&
           intervals.within(range.begin, natural) && intervals.within(range.end, natural);
}

/// `before` are the statements of the cell that precede the reduction.
bool is_projection(const Kernel& kernel, Intervals& intervals, const Each& cells, const Block& before,
                   const Each& reduction, bool must_stream) {
    const Accesses accesses(kernel, intervals, cells.ranges, cells.body);
    double terms = 1;
    for (const Range& range : reduction.ranges) {
        for (const ExprId bound : {range.begin, range.end}) {
            if (!accesses.invariant(bound) || kernel.can_fail(bound)) return false;
        }
        terms *= static_cast<double>(constant_count(kernel, range).value_or(short_reduction + 1));
        intervals.define(range);
    }
    std::vector<Range> all = cells.ranges;
    all.insert(all.end(), reduction.ranges.begin(), reduction.ranges.end());
    const VarSet totals = outer_writes(reduction.body);
    const VarSet locals = locals_of(before);
    const VarSet read = reads_of(kernel, reduction.body);
    const auto is_total = [&](VarId var) {
        return locals.contains(var) && !read.contains(var) && kernel[var].type != Type::Bool &&
               has_one_update(stores_to(reduction.body, var));
    };
    return terms > short_reduction && !totals.empty() && outer_writes(before).empty() &&
           !declares_array(kernel, before) && !declares_array(kernel, reduction.body) &&
           std::ranges::all_of(totals, is_total) &&
           (!must_stream || streaming_load(kernel, all, reduction.body) != nullptr) &&
           std::ranges::all_of(all, [&](const Range& range) { return is_bounded(intervals, range); }) &&
           std::ranges::all_of(cells.ranges, [&](const Range& r) { return suits_an_axis(kernel, intervals, r); });
}

void redirect_stores(Block& block, const std::function<void(Store&)>& change) {
    edit(block, [&](Stmt& stmt) {
        if (auto* store = as<Store>(stmt)) change(*store);
    });
}

/// A loop that gathers its share of the totals apart, and then adds it to them.
Block with_own_totals(Kernel& kernel, const Range& range, Block body, const VarSet& totals) {
    Block out;
    std::map<VarId, VarId> parts;
    for (const VarId total : totals)
        out.emplace_back(Declare{parts[total] = kernel.add(Var{"part", kernel[total].type})});
    redirect_stores(body,
                    [&](Store& store) { store.var = totals.contains(store.var) ? parts.at(store.var) : store.var; });
    out.emplace_back(For{range, std::move(body)});
    for (const auto& [total, part] : parts)
        out.emplace_back(Builder::store(total, {}, Builder(kernel).read(part), Update::Add));
    return out;
}

/// Cuts a range into blocks of `length` values, those into shorter ones, and so on down to single values.
Block cut_into_blocks(Kernel& kernel, Intervals& intervals, const Range& range, std::int64_t length, Block body,
                      const VarSet& totals) {
    if (length == 1) return with_own_totals(kernel, range, std::move(body), totals);
    Builder build(kernel);
    const Range blocks{kernel.add(Var{"block", Type::I64, {}, Role::Index}), range.begin, range.end, length};
    intervals.define(blocks);
    const ExprId begin = build.read(blocks.var);
    ExprId end = build.min(build.add(begin, build.index(length)), range.end);
    if (intervals.sure().of(range.end).hi + length > Interval::of_type(Type::I64).hi)
        end = build.select(build.binary(Op::Lt, begin, end), end, range.end);
    Block inner =
        cut_into_blocks(kernel, intervals, {range.var, begin, end}, length / block_terms, std::move(body), totals);
    return with_own_totals(kernel, blocks, std::move(inner), totals);
}

}  // namespace

Block take_projection(Kernel& kernel, Intervals& intervals, Each& each, bool must_stream) {
    const auto first = std::ranges::find_if(each.body, [](const Stmt& stmt) { return !blocks_of(stmt).empty(); });
    if (first == each.body.end() || as<Each>(*first) == nullptr) return {};
    Each sweep{each.ranges, {each.body.begin(), first}, each.place};
    if (!is_projection(kernel, intervals, each, sweep.body, *as<Each>(*first), must_stream)) return {};

    Builder build(kernel);
    Each reduction = std::move(*as<Each>(*first));
    std::vector<ExprId> cell;
    std::vector<ExprId> shape;
    for (const Range& range : each.ranges) {
        cell.push_back(build.read(range.var));
        shape.push_back(range.end);
    }
    Block out;
    Block results;
    for (const VarId total : outer_writes(reduction.body)) {
        const Update update = stores_to(reduction.body, total).front()->update;
        const VarId totals = kernel.add(Var{kernel[total].name, kernel[total].type, shape});
        out.emplace_back(Declare{totals});
        if (update != Update::Add) {
            const Store start = Builder::store(totals, cell, build.constant(identity_of(update, kernel[total].type)));
            out.push_back(with_fresh_locals(kernel, {Each{each.ranges, {start}, each.place}}).front());
        }
        redirect_stores(reduction.body, [&](Store& store) {
            if (store.var == total) store = Builder::store(totals, cell, store.value, update);
        });
        results.emplace_back(Builder::store(total, {}, build.load(totals, cell), update));
    }
    std::ranges::copy(reduction.ranges, std::back_inserter(sweep.ranges));
    std::ranges::move(reduction.body, std::back_inserter(sweep.body));
    out.push_back(with_fresh_locals(kernel, {std::move(sweep)}).front());
    each.body.insert(each.body.erase(first), results.begin(), results.end());
    return out;
}

std::optional<VarSet> kept_indices(const Kernel& kernel, const std::vector<Range>& ranges, const Store& store) {
    VarSet kept;
    for (const ExprId subscript : store.subscripts) {
        const VarId var = kernel[subscript].var;
        if (std::ranges::count(ranges, var, &Range::var) == 0 || !kept.insert(var).second) return std::nullopt;
    }
    return !kept.empty() && kept.size() < ranges.size() ? std::optional(kept) : std::nullopt;
}

void find_projections(const Kernel& kernel, Intervals& intervals, Stage& stage) {
    const auto fits = [&](const Write& write) {
        if (write.kind == Write::Kind::Dense) return write.covers || write.in_place;
        if (write.kind != Write::Kind::Accumulate && write.kind != Write::Kind::Reduce) return false;
        const std::vector<const Store*> stores = stores_to(stage.body, write.var);
        if (!has_one_update(stores) || kernel[write.var].type == Type::Bool) return false;
        if (write.kind == Write::Kind::Reduce) return true;
        if (!kept_indices(kernel, stage.ranges, *stores.front())) return false;
        bool inside = true;
        for (std::size_t axis = 0; axis < stores.front()->subscripts.size(); ++axis) {
            const ExprId index = stores.front()->subscripts[axis];
            if (intervals.sure().most_iterations(*std::ranges::find(stage.ranges, kernel[index].var, &Range::var)) == 0)
                return true;
            inside = inside && intervals.inside(index, write.var, axis);
        }
        return inside;
    };
    if (std::ranges::count(stage.writes, Write::Kind::Accumulate, &Write::kind) == 0 ||
        !std::ranges::all_of(stage.writes, fits) || declares_array(kernel, stage.body) ||
        !std::ranges::all_of(stage.ranges, [&](const Range& range) { return is_bounded(intervals, range); })) {
        return;
    }
    for (Write& write : stage.writes) {
        if (write.kind == Write::Kind::Accumulate) write = {write.var, Write::Kind::Project};
    }
    const Expr* load = streaming_load(kernel, stage.ranges, stage.body);
    if (load == nullptr || std::ranges::count(stage.writes, Write::Kind::Dense, &Write::kind) > 0) return;
    std::ranges::sort(stage.ranges, {}, [&](const Range& range) {
        return std::ranges::find_if(load->args, [&](ExprId arg) { return kernel[arg].var == range.var; });
    });
}

bool projects(const Stage& stage) { return std::ranges::count(stage.writes, Write::Kind::Project, &Write::kind) > 0; }

Block nest_in_blocks(Kernel& kernel, Intervals& intervals, const std::vector<Range>& ranges, Block body,
                     const VarSet& step_counts) {
    // Bounds that differ between cells say little of the count, and one level of blocks is cheap.
    const auto turns = [&](const Range& range) {
        const auto counts_steps = [&](ExprId id) { return step_counts.contains(kernel[id].var); };
        constexpr double two_levels = block_terms * block_terms;
        if (std::ranges::any_of(all_exprs(kernel, {range.begin, range.end}), counts_steps)) return two_levels;
        const auto most = static_cast<double>(room_for(intervals, range, ranges.size() > 1));
        return intervals.is_fixed(range.begin) && intervals.is_fixed(range.end) ? most : std::min(most, two_levels);
    };
    VarSet totals = outer_writes(body);
    std::erase_if(totals, [&](VarId var) {
        const std::vector<const Store*> stores = stores_to(body, var);
        return !kernel[var].shape.empty() || !is_float(kernel[var].type) || !has_one_update(stores) ||
               stores.front()->update != Update::Add;
    });
    if (totals.empty()) return nest(ranges, std::move(body));
    double terms = 1;
    for (const Range& range : ranges) terms *= turns(range);
    if (terms <= block_terms) return nest(ranges, std::move(body));
    for (auto range = ranges.rbegin(); range != ranges.rend(); ++range) {
        const double count = range->step == 1 ? turns(*range) : 1;
        const std::int64_t length = count > block_terms * block_terms ? block_terms * block_terms
                                    : count > block_terms             ? block_terms
                                                                      : 1;
        body = cut_into_blocks(kernel, intervals, *range, length, std::move(body), totals);
    }
    return body;
}

}  // namespace tegula::prepare
