#include "ranks/frame.h"

#include <fmt/core.h>

#include <algorithm>

namespace tegula::ranks {
namespace {

using namespace ir;

/// Places this close together differ by a constant in the code.
constexpr std::int64_t close_places = 64;

}  // namespace

Frame::Frame(Call& call, const Demand& demand) : call_(&call), demand_(&demand) {
    for (std::size_t level = 0; level < dimension().levels.size(); ++level) {
        const std::int64_t length = place(level, dimension().levels[level].end);
        marks_[level].emplace_back(length, input(dimension().name, length));
    }
    for (const auto& [array, member] : dimension().arrays) {
        const std::int64_t length = place(member.level, member.extent);
        const bool is_close = marks_[member.level].front().first - length <= close_places;
        call.kernel[array].shape[member.axis] = is_close ? mark(member.level, length, true) : input("length", length);
    }
}

ExprId Frame::input(const std::string& role, std::int64_t value) {
    Kernel& kernel = call_->kernel;
    const VarId var =
        kernel.add(Var{fmt::format("{} of part {}", role, kernel.var_count()), Type::I64, {}, Role::Input});
    kernel.inputs.push_back(var);
    call_->arguments[kernel[var].name] = Array::of(Scalar::integer(Type::I64, value));
    return Builder(kernel).read(var);
}

std::int64_t Frame::place(std::size_t level, std::int64_t cell) const {
    return window(level).before(cell) - window(level).before(0);
}

ExprId Frame::place(std::size_t level, ExprId cell) {
    Builder build(call_->kernel);
    ExprId count = input("before", -window(level).before(0));
    for (const Span span : window(level).spans()) {
        const ExprId begin = input("begin", span.begin);
        count = build.add(count, build.sub(build.min(build.max(cell, begin), input("end", span.end)), begin));
    }
    return count;
}

ExprId Frame::mark(std::size_t level, std::int64_t place, bool prefers_end) {
    Builder build(call_->kernel);
    auto& marks = marks_.at(level);
    const auto is_close = [&](const auto& mark) { return std::abs(place - mark.first) <= close_places; };
    if (std::abs(place) <= close_places && !(prefers_end && is_close(marks.front()))) return build.index(place);
    auto found = std::ranges::find_if(marks, is_close);
    if (found == marks.end()) found = marks.insert(marks.end(), {place, input("place", place)});
    return build.add(found->second, build.index(place - found->first));
}

ExprId Frame::origin(std::size_t level, std::int64_t cell) {
    const std::int64_t value = cell - place(level, cell);
    const auto [entry, is_new] = origins_.try_emplace({level, value});
    if (is_new) entry->second = input("origin", value);
    return entry->second;
}

ExprId Frame::origin_at_place(std::size_t level, ExprId place) {
    Builder build(call_->kernel);
    ExprId chosen;
    for (const Span span : window(level).spans()) {
        const ExprId own = origin(level, span.begin);
        chosen = !chosen ? own
                         : build.select(build.binary(Op::Lt, place, mark(level, this->place(level, span.begin), true)),
                                        chosen, own);
    }
    return chosen;
}

ExprId Frame::origin_at_cell(VarId array, ExprId cell) {
    Builder build(call_->kernel);
    const Cells held = demand_->window(array);
    ExprId chosen;
    for (const Span span : held.spans()) {
        const ExprId own = origin(dimension().arrays.at(array).level, span.begin);
        chosen = !chosen ? own : build.select(build.binary(Op::Lt, cell, input("begin", span.begin)), chosen, own);
    }
    return chosen ? chosen : build.index(0);
}

ExprId Frame::is_among(ExprId cell, const Cells& cells) {
    Builder build(call_->kernel);
    ExprId among = build.boolean(false);
    for (const Span span : cells.spans()) {
        ExprId inside = build.boolean(true);
        if (span.begin > -far_away) inside = build.binary(Op::Le, input("begin", span.begin), cell);
        if (span.end < far_away)
            inside = build.binary(Op::And, inside, build.binary(Op::Lt, cell, input("end", span.end)));
        among = build.binary(Op::Or, among, inside);
    }
    return among;
}

}  // namespace tegula::ranks
