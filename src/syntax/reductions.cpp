// sum, prod, min, max and median.

#include <fmt/core.h>

#include <algorithm>

#include "ir/fold.h"
#include "ir/selection.h"
#include "ir/walk.h"
#include "syntax/checker.h"
#include "syntax/complex.h"
#include "syntax/conversions.h"
#include "syntax/diagnostic.h"
#include "syntax/literals.h"

namespace tegula::syntax {
namespace {

using ir::ExprId;
using ir::Op;
using ir::Update;

/// The median of an 11 x 11 window is the last for which a network of min and max is worth its size.
constexpr std::int64_t largest_network = 121;

/// Quickselect, for larger counts. The pivot's position is a hash of the round, so sorted data is no worse than other.
constexpr const char* selection_source = R"(
fn median(v: T[N]) -> (middle: T) {
    middle = max[i: N](v[i])
    let low = i64(0)
    let high = N
    for round: where(isnan(middle), 0, N) {
        middle = v[low + (round + 1) * 2654435761 % (high - low)]
        let less = low
        let equal = low
        for i: low..high {
            let x = v[i]
            if x <= middle {
                v[i] = v[equal]
                v[equal] = x
                if x < middle {
                    v[equal] = v[less]
                    v[less] = x
                    less += 1
                }
                equal += 1
            }
        }
        if N // 2 < less { high = less } else if N // 2 >= equal { low = equal } else { break }
    }
})";

/// For integers of up to 16 bits: from the top, each bit is set if no more than half of the values lie below that. All
/// cells take the same steps, so they can share a vector. Clearing the sign bit is what raises a negative number.
constexpr const char* bitwise_source = R"(
fn median(v: T[N]) -> (middle: T) {
    middle = T(-inf)
    let top = where(T(inf) > 255, 15, 7)
    for bit: top..-1 by -1 {
        let trial = middle ^ where(bit == top and T(-inf) < 0, T(-inf), T(1 << bit))
        middle = where(sum[i: N](v[i] < trial) <= N // 2, trial, middle)
    }
})";

/// Some of a reduction's ranges, with the statements that their bounds need.
struct Level {
    ir::Block setup;
    std::vector<ir::Range> ranges;
};

/// Whether the range can be worked out before the level's own ranges run.
bool is_independent(const ir::Kernel& kernel, const ir::Range& range, const Level& level) {
    if (kernel.can_fail(range.begin) || kernel.can_fail(range.end)) return false;
    return std::ranges::none_of(ir::all_exprs(kernel, {range.begin, range.end}), [&](ExprId id) {
        return std::ranges::count(level.ranges, kernel[id].var, &ir::Range::var) > 0;
    });
}

void add_range(const ir::Kernel& kernel, std::vector<Level>& levels, ir::Block setup, const ir::Range& range) {
    if (levels.empty() || !setup.empty() || !is_independent(kernel, range, levels.back()))
        levels.push_back({std::move(setup)});
    levels.back().ranges.push_back(range);
}

/// Emits the levels around `body`: as Eachs, or as Fors if it must run in order.
void emit_levels(Emitter& out, std::vector<Level> levels, ir::Block body, const Place& place, bool in_order) {
    for (auto level = levels.rbegin(); level != levels.rend(); ++level) {
        for (; in_order && level->ranges.size() > 1; level->ranges.pop_back()) {
            ir::Stmt loop = ir::For{level->ranges.back(), std::exchange(body, {})};
            body.push_back(std::move(loop));
        }
        level->setup.push_back(in_order ? ir::Stmt(ir::For{level->ranges[0], std::move(body)})
                                        : ir::Stmt(ir::Each{level->ranges, std::move(body), place}));
        body = std::move(level->setup);
    }
    out.splice(std::move(body));
}

void check_index_count(const ast::Expr& expr) {
    if (expr.indexes.size() <= max_nesting) return;
    fail(expr.place, fmt::format("this nests more than {} ranges, which is the limit", max_nesting));
}

void require_real(Emitter& out, const ast::Expr& expr, const Value& term) {
    if (!is_complex(term.type)) return;
    fail(expr.operands[0].place,
         fmt::format("'{}' needs real numbers, but has {}; take real(...), imag(...) or abs(...)", expr.name.text,
                     out.describe(term)));
}

/// A sum of narrower integers as if it had been done in i64, so that its terms can cancel.
ExprId as_wide_sum(ir::Builder& build, ExprId id) {
    const ir::Expr& expr = build.kernel[id];
    if (expr.op == Op::Convert && is_signed(build.kernel[expr.args[0]].type)) return as_wide_sum(build, expr.args[0]);
    if (expr.op != Op::Add && expr.op != Op::Sub) return build.convert(Type::I64, id);
    return build.binary(expr.op, as_wide_sum(build, expr.args[0]), as_wide_sum(build, expr.args[1]));
}

}  // namespace

Value Checker::reduction(const ast::Expr& expr) {
    const std::string& name = expr.name.text;
    const Update update = name == "sum"    ? Update::Add
                          : name == "prod" ? Update::Mul
                          : name == "min"  ? Update::Min
                                           : Update::Max;
    check_index_count(expr);
    const Frame::Scope scope(*frame_);
    std::vector<Level> levels;
    for (const ast::Index& index : expr.indexes) {
        ir::Range counted;
        ir::Block setup = out_.capture([&] { counted = range(index, false); });
        add_range(out_.kernel, levels, std::move(setup), counted);
        declare_index(index.name, out_.build.read(counted.var));
    }
    Value term;
    ir::Block body = out_.capture([&] { term = settle(out_, value(expr.operands[0])); });
    Type type = term.type;
    if (update == Update::Min || update == Update::Max) {
        require_real(out_, expr, term);
    } else if (!is_float(part_type(type)) && type != Type::U64) {
        type = Type::I64;
    }

    const Storage total = out_.declare(name, type, term.shape);
    const Scalar identity = ir::identity_of(update, part_type(type));
    if (identity.bits != 0) out_.store(total, coerce(out_, {identity.type, {}, out_.build.constant(identity)}, type));
    const bool in_order = is_complex(type) && update == Update::Mul;
    body = out_.capture([&] {
        out_.splice(std::move(body));
        if (!in_order) return out_.store(total, coerce(out_, term, type), update);
        Value product = complex_binary(out_, Op::Mul, out_.load(total), term);
        product.shape = term.shape;
        out_.store(total, product);
    });
    emit_levels(out_, std::move(levels), std::move(body), expr.place, in_order);
    return out_.temporary(total);
}

std::int64_t Checker::median_count(const ast::Index& index, const ir::Range& range) {
    ir::Builder& build = out_.build;
    ExprId length = build.sub(range.end, range.begin);
    if (!out_.is_static(length)) length = build.sub(as_wide_sum(build, range.end), as_wide_sum(build, range.begin));
    if (!out_.is_static(length)) {
        fail(index.end->place,
             "'median' takes a constant count, so the length of its range must be made of constants, sizes and the "
             "kernel's integer parameters");
    }
    const std::optional<Scalar> known = fixed_value(length);
    if (!known || out_.undecided || (index.step && !values_)) return 1;
    const std::int64_t count = known->as_int() <= 0 ? 0 : (known->as_int() - 1) / range.step + 1;
    if (count % 2 == 0) {
        fail(span(index.name.place, (index.step ? index.step : index.end)->place),
             fmt::format("'median' takes an odd count, but this range has {} values", count));
    }
    return count;
}

Value Checker::median(const ast::Expr& expr) {
    ir::Builder& build = out_.build;
    check_index_count(expr);
    const Frame::Scope scope(*frame_);
    // The counts are constants, so one Each from 0 serves even where the ranges use each other.
    ir::Each fill{.place = expr.place};
    std::int64_t count = 1;
    ExprId position = build.index(0);
    Value sample;
    fill.body = out_.capture([&] {
        for (const ast::Index& index : expr.indexes) {
            const ir::Range counted = range(index, false);
            const std::int64_t length = median_count(index, counted);
            if (__builtin_mul_overflow(count, length, &count))
                fail(expr.place, "no machine can hold the values of this median");
            fill.ranges.push_back({out_.new_index(index.name.text), build.index(0), build.index(length)});
            const ExprId ordinal = build.read(fill.ranges.back().var);
            position = build.add(build.mul(position, build.index(length)), ordinal);
            declare_index(index.name,
                          out_.share(build.add(counted.begin, build.mul(ordinal, build.index(counted.step)))));
        }
        sample = settle(out_, value(expr.operands[0]));
    });
    require_real(out_, expr, sample);

    Extents shape = sample.shape;
    shape.push_back(build.index(count));
    const ir::VarId samples = out_.declare("samples", sample.type, shape).var;
    fill.body = out_.capture([&] {
        out_.splice(std::move(fill.body));
        out_.for_each_cell(sample.shape, [&](std::vector<ExprId> cell) {
            const Value one = out_.element(sample, cell);
            cell.push_back(position);
            out_.store({samples, {}, cell}, one);
        });
    });
    out_.emit(std::move(fill));
    if (!sample.is_array()) return middle_of({samples}, count, expr.place);
    const Storage result = out_.declare("median", sample.type, sample.shape);
    out_.for_each_cell(sample.shape, [&](const std::vector<ExprId>& cell) {
        out_.store({result.var, {}, cell}, middle_of({samples, {}, cell}, count, expr.place));
    });
    return out_.temporary(result);
}

Value Checker::middle_of(const Storage& samples, std::int64_t count, const Place& place) {
    Value all = out_.load(samples);
    if (count > largest_network) {
        static const ModuleList quickselect = load_modules({"<median>", selection_source});
        static const ModuleList bitwise = load_modules({"<median>", bitwise_source});
        const ModuleList& selection = is_integer(all.type) && byte_size(all.type) <= 2 ? bitwise : quickselect;
        all.temporary = all.is_whole();
        return inline_function({selection[0].get(), selection[0]->file.functions.data()}, {{place, all}}, place)[0];
    }
    std::vector<ExprId> wires;
    for (std::int64_t i = 0; i < count; ++i) wires.push_back(out_.share(out_.element(all, {out_.build.index(i)}).real));
    for (const ir::Comparator& step : ir::median_network(count)) {
        const ExprId low = wires[step.low];
        const ExprId high = wires[step.high];
        if (step.keeps_min) wires[step.low] = out_.share(out_.build.min(low, high));
        if (step.keeps_max) wires[step.high] = out_.share(out_.build.max(low, high));
        out_.charge();
    }
    return {all.type, {}, wires[count / 2]};
}

}  // namespace tegula::syntax
