#include "plan/banks.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "ir/fold.h"
#include "plan/arithmetic.h"
#include "plan/gpu_costs.h"

namespace tegula::plan {
namespace {

using namespace ir;

/// All banks together are this wide.
constexpr int bank_bytes = 128;

std::int64_t floor_div(std::int64_t a, std::int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }
std::int64_t floor_mod(std::int64_t a, std::int64_t b) { return a % b + (a % b < 0 ? b : 0); }

std::size_t count_distinct(PerThread& values) {
    std::ranges::sort(values);
    values.erase(std::unique(values.begin(), values.end()), values.end());
    return values.size();
}

/// The banks serve as many threads at once as there are elements across them. Threads that ask for one element count
/// as one.
double turns_of(const BankLayout& layout, const PerThread& elements, std::int64_t banks) {
    double turns = 0;
    for (auto first = elements.begin(); first != elements.end(); first += banks) {
        std::array<int, warp_threads> asked{};
        for (auto at = first; at != first + banks; ++at) {
            if (std::find(first, at, *at) != at) continue;
            const std::int64_t element = floor_mod(*at, std::int64_t{1} << 40);
            ++asked[(element % layout.planes * layout.pitch + element / layout.planes +
                     element / layout.cell * layout.gap) %
                    banks];
        }
        turns += std::ranges::max(asked);
    }
    return turns * real(banks) / real(std::ssize(elements));
}

}  // namespace

PerThread ThreadValues::ramp(std::int64_t first, std::int64_t step, std::int64_t run) const {
    PerThread values(threads_);
    for (std::int64_t i = 0; i < std::ssize(values); ++i) values[i] = first + i / run * step;
    return values;
}

PerThread ThreadValues::of(ExprId id) const {
    const Expr& expr = kernel_[id];
    if (expr.op == Op::Read && vars_.contains(expr.var)) return vars_.at(expr.var);
    const bool is_table = expr.op == Op::Load && kernel_[expr.var].role == Role::Table && expr.borders.size() == 1;
    const bool passes = (expr.op == Op::Convert && is_integer(kernel_[expr.args[0]].type)) || expr.op == Op::Remap;
    const bool computes = expr.op == Op::Add || expr.op == Op::Sub || expr.op == Op::Mul || expr.op == Op::FloorDiv ||
                          expr.op == Op::Mod || expr.op == Op::Shl || expr.op == Op::Shr || expr.op == Op::And;
    if ((!is_table && !passes && !computes) || kernel_.tree_size(id) > 256)
        return PerThread(threads_, integer_of(kernel_, id).value_or(0));
    PerThread values = of(expr.args[0]);
    if (passes) return values;
    if (is_table) {
        const std::vector<Scalar>& data = kernel_[expr.var].data;
        for (std::int64_t& value : values) value = value >= 0 && value < std::ssize(data) ? data[value].as_int() : 0;
        return values;
    }
    const PerThread right = of(expr.args[1]);
    for (std::size_t i = 0; i < threads_; ++i) {
        const std::array operands = {Scalar::integer(expr.type, values[i]), Scalar::integer(expr.type, right[i])};
        values[i] = fold(expr.op, expr.type, operands).as_int();
    }
    return values;
}

double scatter_of(PerThread elements, int element_bytes) {
    const auto in_sector = static_cast<std::int64_t>(sector_bytes) / element_bytes;
    const auto distinct = static_cast<std::int64_t>(count_distinct(elements));
    const auto least = static_cast<std::uint64_t>(elements.front());
    for (std::int64_t& element : elements)
        element = floor_div(static_cast<std::int64_t>(static_cast<std::uint64_t>(element) - least), in_sector);
    return static_cast<double>(count_distinct(elements)) / real(ceil_div(distinct, in_sector));
}

std::int64_t BankLayout::fit(std::int64_t size, int element_bytes) {
    const std::int64_t banks = bank_bytes / element_bytes;
    pitch = ceil_div(size, planes) + size / cell * gap;
    if (planes > 1) pitch += floor_mod(std::max<std::int64_t>(1, banks / planes) - pitch, banks);
    return planes * pitch;
}

Type held_type(Type type) { return byte_size(type) < 4 ? Type::I32 : type; }

BankLayout choose_layout(const Kernel& kernel, const Window& window, const ThreadValues& threads, int team, int run) {
    const int bytes = byte_size(held_type(kernel[window.track.array].type));
    const std::int64_t banks = bank_bytes / bytes;
    std::vector<PerThread> patterns;
    for (const Touch& touch : window.touches) {
        patterns.push_back(threads.of(touch.offset));
        for (std::int64_t& element : patterns.back()) element -= window.first_row * window.track.row_size;
    }
    const auto stride = std::max<std::int64_t>(1, std::llround(window.stride() * run));
    const std::int64_t even_part = stride & -stride;
    const bool takes_gaps = team > 1 && window.is_private();
    const PerThread copy = ThreadValues(kernel, takes_gaps ? 8 * warp_threads : warp_threads).ramp(0, 1);
    const double copied = window.is_local ? 0 : real(stride) / team;

    BankLayout best;
    double least = std::numeric_limits<double>::max();
    const auto is_perfect = [&](BankLayout layout) {
        layout.fit(warp_threads * stride, bytes);
        layout.copy_turns = turns_of(layout, copy, banks);
        double turns = 0;
        for (std::size_t i = 0; i < patterns.size(); ++i)
            turns += window.touches[i].times * turns_of(layout, patterns[i], banks);
        layout.cell_turns = window.times() > 0 ? turns / window.times() : 1;
        const double extra = (layout.cell_turns - 1) * window.times() * run + (layout.copy_turns - 1) * copied;
        if (extra < least - 1e-9) best = layout;
        least = std::min(least, extra);
        return least < 1e-9;
    };
    if (team == 1 && is_perfect({.planes = even_part})) return best;
    for (std::int64_t planes = 1; planes <= std::max(banks, even_part); planes *= 2) {
        for (std::int64_t gap = 0; gap < (takes_gaps ? banks : 1); ++gap) {
            if (is_perfect({.planes = planes, .cell = stride, .gap = gap})) return best;
        }
    }
    return best;
}

}  // namespace tegula::plan
