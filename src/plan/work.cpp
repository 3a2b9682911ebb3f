#include "plan/work.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "ir/lanes.h"
#include "ir/selection.h"
#include "prepare/accesses.h"

namespace tegula::plan {
namespace {

using namespace ir;

/// A guess for a loop whose count depends on data.
constexpr double unknown_iterations = 64;
/// Four rows of a 5x5 median take 88 comparisons each, where one alone takes 202.
constexpr double shared_in_median = 0.75;
/// A vector's cells keep their own arrays side by side on the stack, up to this many bytes each.
constexpr std::int64_t most_local_bytes = 8192;

/// An operation's cost in adds, and whether vectors have it. The figures are rounded reciprocal throughputs of recent
/// x86 cores and of glibc's vector functions.
struct Price {
    double adds = 1;
    bool vector = true;
};

Price price_of(const Kernel& kernel, const Expr& expr) {
    switch (expr.op) {
        case Op::Div: return {12};
        case Op::Sqrt: return {18};
        case Op::Exp: return {expr.type == Type::F32 ? 22.0 : 45.0};
        case Op::Log:
        case Op::Sin:
        case Op::Cos: return {45};
        case Op::Log2:
        case Op::Log10:
        case Op::Tan:
        case Op::Asin:
        case Op::Acos:
        case Op::Atan:
        case Op::Sinh:
        case Op::Cosh:
        case Op::Tanh:
        case Op::Atan2:
        case Op::Hypot: return {80};
        case Op::Pow: return is_float(expr.type) ? Price{140} : Price{30, false};
        case Op::FloorDiv:
        case Op::Mod:
            if (is_float(expr.type)) return {100, false};
            return integer_of(kernel, expr.args[1]) ? Price{4} : Price{30, false};
        case Op::Min:
        case Op::Max: return {is_float(expr.type) ? 3.0 : 1.0};
        case Op::Saturate: return {5};
        default: return {};
    }
}

class Counter {
public:
    Counter(prepare::Program& program, const Block& body, VarId column, bool fields_apart)
        : kernel_(program.call.kernel),
          intervals_(program.intervals),
          column_(column),
          fields_apart_(fields_apart),
          variation_(kernel_, column, body) {}

    void count(const Block& block, double times) {
        for (const Stmt& stmt : block) {
            const auto* store = as<Store>(stmt);
            const auto* loop = as<For>(stmt);
            if (store != nullptr) {
                count(store->value, times, false);
                if (store->update != Update::Set) work.operations += times;
                count_access(store->var, store->subscripts, times, &work.stores);
            } else {
                if (loop != nullptr && column_ && variation_.diverges(*loop)) count_mask(*loop, times);
                for (const ExprId expr : exprs_of(stmt)) count(expr, times, as<Let>(stmt) == nullptr);
            }
            if (const auto* declare = as<Declare>(stmt)) count_local(declare->var);
            const double rounds = loop != nullptr ? rounds_of(*loop) : 1;
            for (const Block* inner : blocks_of(stmt)) count(*inner, times * rounds);
        }
    }

    /// Finds the loads that the next cells along two indices make too.
    void count_sharing(VarId row) {
        Builder build(kernel_);
        std::set<std::pair<VarId, std::vector<ExprId>>> places;
        for (const auto& [id, tally] : vector_loads_) places.emplace(kernel_[id].var, subscripts(kernel_[id]));
        const auto is_shared = [&](ExprId load, std::initializer_list<VarId> indices) {
            std::map<VarId, ExprId> moves;
            for (const VarId index : indices) {
                if (!index) return false;
                moves[index] = build.add(build.read(index), build.index(1));
            }
            Rewriter next = substitution(kernel_, std::move(moves));
            std::vector<ExprId> moved = subscripts(kernel_[load]);
            for (ExprId& subscript : moved) subscript = next(subscript);
            return places.contains({kernel_[load].var, moved});
        };
        for (const auto& [id, tally] : vector_loads_) {
            const bool down = is_shared(id, {row});
            const bool along = is_shared(id, {column_});
            if (down) (tally == &work.loads ? work.shared_loads : work.shared_shifted_loads) += 1;
            if (along) work.column_shared_loads += 1;
            if (down && along && is_shared(id, {row, column_})) work.corner_shared_loads += 1;
        }
    }

    /// Medians are rebuilt when they are lowered: see ir::share_selections.
    void count_medians(const Block& body) {
        std::vector<ExprId> values;
        for (const Stmt& stmt : body) std::ranges::copy(exprs_of(stmt), std::back_inserter(values));
        const double loads = work.loads + work.shifted_loads + work.gathers;
        const bool slides = 2 * (work.shared_loads + work.shared_shifted_loads) > loads;
        for (const Selection& selection : selections_in(kernel_, values)) {
            if (!selection.is_median() || !varies(selection.root)) continue;
            const double price = price_of(kernel_, kernel_[selection.root]).adds;
            work.operations -= selection.operations * (price - 1);
            if (slides) work.shared_operations += shared_in_median * selection.operations;
        }
    }

    Work work;

private:
    bool varies(ExprId expr) { return !column_ || variation_.varies(expr); }

    static std::vector<ExprId> subscripts(const Expr& load) {
        return {load.args.begin(), load.args.begin() + std::ssize(load.borders)};
    }

    /// A loop that can break stops somewhere between its first round and its limit, which is mostly a generous one.
    double rounds_of(const For& loop) {
        const double limit = expected_iterations(intervals_, loop.range);
        return breaks_out(loop.body) ? std::sqrt(limit) : limit;
    }

    /// A loop that lanes leave one by one compares its counter in vectors.
    void count_mask(const For& loop, double times) {
        work.diverges = true;
        work.operations += times * rounds_of(loop);
        if (varies(loop.range.begin)) work.widest = byte_size(Type::I64);
        if (varies(loop.range.end))
            work.widest = std::max(work.widest, byte_size(kernel_[narrowest_end(kernel_, loop.range)].type));
    }

    /// The elements by which an access moves from lane to lane, rounded up, if that is constant.
    std::optional<double> stride_of(VarId var, const std::vector<ExprId>& subscripts) {
        bool past_column = false;
        double stride = 0;
        for (std::size_t axis = 0; axis < subscripts.size(); ++axis) {
            const ExprId subscript = subscripts[axis];
            const auto extent = integer_of(kernel_, kernel_[var].shape[axis]);
            if (past_column && !extent) return std::nullopt;
            if (!past_column && axis + 1 == subscripts.size() && repeats(subscript)) return 1;
            const auto step = variation_.stride(subscript);
            if (!step) return std::nullopt;
            stride = stride * static_cast<double>(extent.value_or(0)) + static_cast<double>(*step);
            past_column = past_column || varies(subscript);
        }
        return stride;
    }

    bool repeats(ExprId subscript) {
        Affine sum = affine(kernel_, subscript);
        std::erase_if(sum.terms, [&](const auto& term) { return !varies(term.first); });
        return sum.terms.size() == 1 && sum.terms[0].second == 1 && variation_.fractional_stride(sum.terms[0].first);
    }

    void count_local(VarId var) {
        work.widest = std::max(work.widest, byte_size(kernel_[var].type));
        const std::int64_t size = prepare::constant_size(kernel_, var).value_or(most_local_bytes + 1);
        local_bytes_ += std::min(size, most_local_bytes + 1) * byte_size(kernel_[var].type);
        if (!kernel_[var].shape.empty() && local_bytes_ > most_local_bytes) work.vectorises = false;
    }

    /// Adds the access to `contiguous`, or to the gathers, and says which.
    bool count_access(VarId var, const std::vector<ExprId>& subscripts, double times, double* contiguous) {
        if (subscripts.empty() && var) return false;
        bool whole_vector = true;
        bool past_column = false;
        for (const ExprId subscript : subscripts) {
            if (!column_ || !repeats(subscript)) count(subscript, times, true);
            const std::int64_t stride = column_ ? variation_.stride(subscript).value_or(-1) : 0;
            const bool component = fields_apart_ && kernel_[subscript].op == Op::Const;
            whole_vector = whole_vector && (stride == 0 || stride == 1) && (!past_column || component);
            past_column = past_column || stride != 0;
        }
        const bool is_own = column_ && variation_.varies(var);
        whole_vector = whole_vector && !(is_own && past_column);
        if (const auto stride = !whole_vector && column_ && !is_own ? stride_of(var, subscripts) : std::nullopt) {
            work.interleaved += times;
            if (std::abs(*stride) > most_short_stride) work.far_interleaved += times;
        }
        *(whole_vector ? contiguous : &work.gathers) += times;
        return whole_vector;
    }

    void count_load(ExprId id, double times) {
        const Expr& load = kernel_[id];
        const std::vector<ExprId> at = subscripts(load);
        const auto is_shifted = [&](ExprId subscript) {
            return column_ && variation_.stride(subscript) == 1 && kernel_[subscript].op != Op::Read;
        };
        double* tally = std::ranges::any_of(at, is_shifted) ? &work.shifted_loads : &work.loads;
        if (count_access(load.var, at, times, tally)) vector_loads_.emplace_back(id, tally);
        if (load.borders.back() != Border::Inside) work.bordered_loads += times;
    }

    /// In a subscript, a bound or a test, i64 arithmetic stays scalar.
    void count(ExprId id, double times, bool in_index) {
        const Expr& expr = kernel_[id];
        if (!varies(id)) return;
        const bool is_leaf = expr.op == Op::Load || (expr.op == Op::Read && expr.var != column_);
        const bool is_index = in_index && expr.type == Type::I64 && !is_leaf;
        if (!is_index) work.widest = std::max(work.widest, byte_size(expr.type));
        if (expr.args.empty() || !seen_.insert(id).second) return;
        ++work.size;
        if (expr.op == Op::Load) return count_load(id, times);
        if (is_index && column_ && variation_.stride(id)) return;

        const bool from_ramp =
            expr.op == Op::Convert && is_integer(expr.type) && column_ && variation_.stride(expr.args[0]);
        for (const ExprId arg : expr.args) count(arg, times, is_index || from_ramp || expr.op == Op::InRange);
        const bool fuses =
            (expr.op == Op::Add || expr.op == Op::Sub) && is_float(expr.type) &&
            std::ranges::any_of(expr.args, [&](ExprId arg) { return kernel_[arg].op == Op::Mul && varies(arg); });
        const Price price = fuses ? Price{0} : price_of(kernel_, expr);
        (price.vector && !is_index ? work.operations : work.scalar_operations) += times * price.adds;
        if (expr.type == Type::F64) work.double_operations += times * price.adds;
    }

    Kernel& kernel_;
    prepare::Intervals& intervals_;
    VarId column_;
    bool fields_apart_;
    Variation variation_;
    std::unordered_set<ExprId> seen_;
    std::vector<std::pair<ExprId, const double*>> vector_loads_;
    std::int64_t local_bytes_ = 0;
};

}  // namespace

Work count_work(prepare::Program& program, const Block& body, VarId column, VarId row, bool fields_apart) {
    Counter counter(program, body, column, fields_apart);
    counter.count(body, 1);
    Work& work = counter.work;
    counter.count_sharing(row);
    if (column) counter.count_medians(body);
    work.vectorises = work.vectorises && column && !(work.diverges && fields_apart);
    return work;
}

double expected_iterations(prepare::Intervals& intervals, const Range& range) {
    const auto most = static_cast<double>(intervals.estimate.most_iterations(range));
    // A loop whose end could never be reached is one that breaks.
    if (intervals.estimate.value(range.begin) && intervals.estimate.value(range.end) && most < 1e18) return most;
    return most > 1e9 ? unknown_iterations : std::ceil(most / 2);
}

}  // namespace tegula::plan
