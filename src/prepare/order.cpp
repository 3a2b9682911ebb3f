#include "prepare/order.h"

#include <algorithm>

#include "prepare/accesses.h"

namespace tegula::prepare {
namespace {

using namespace ir;

/// An array with several axes is a table, rather than a picture, up to this many elements.
constexpr std::int64_t largest_table = 4096;

struct Movable {
    Step step;
    VarSet reads;
    VarSet writes;
    bool checks = false;
    bool is_small = false;    ///< It writes only scalars, tables and single rows.
    bool is_picture = false;  ///< It sets whole arrays of several axes, or renames one.
};

Movable describe(const Kernel& kernel, Step step) {
    Movable described;
    bool is_whole = false;
    if (const auto* stage = std::get_if<Stage>(&step.node)) {
        described.reads = inputs_of(kernel, *stage);
        for (const Write& write : stage->writes) described.writes.insert(write.var);
        described.checks = contains<Assert>(stage->body);
        described.is_small = stage->ranges.size() < 2;
        is_whole = stage->ranges.size() > 1 && std::ranges::all_of(stage->writes, &Write::covers);
    } else if (const auto* copy = std::get_if<Copy>(&step.node)) {
        described.reads = {copy->from};
        described.writes = {copy->to};
        described.is_small = is_whole = true;
    } else if (const auto* declare = std::get_if<Declare>(&step.node)) {
        described.writes = {declare->var};
        described.is_small = true;
    }
    const auto is_small = [&](VarId var) {
        return kernel[var].shape.size() < 2 || constant_size(kernel, var).value_or(largest_table + 1) <= largest_table;
    };
    described.is_small = described.is_small && std::ranges::all_of(described.writes, is_small);
    described.is_picture = is_whole && !described.is_small && !described.writes.empty();
    described.step = std::move(step);
    return described;
}

bool commute(const Movable& a, const Movable& b) {
    const auto touches = [](const Movable& user, const Movable& writer) {
        return std::ranges::any_of(writer.writes,
                                   [&](VarId var) { return user.reads.contains(var) || user.writes.contains(var); });
    };
    return !touches(a, b) && !touches(b, a) && !(a.checks && b.checks);
}

}  // namespace

bool order_steps(const Kernel& kernel, Steps& steps) {
    std::vector<Movable> list;
    for (Step& step : steps) list.push_back(describe(kernel, std::move(step)));
    bool changed = false;
    for (auto small = list.begin(); small != list.end(); ++small) {
        auto place = small;
        while (small->is_small && place != list.begin() && place[-1].is_picture && commute(place[-1], *small)) --place;
        changed = changed || place != small;
        std::rotate(place, small, small + 1);
    }
    for (auto picture = list.end(); picture != list.begin();) {
        if (!(--picture)->is_picture) continue;
        const std::vector<ExprId>& shape = kernel[*picture->writes.begin()].shape;
        auto reader = picture + 1;
        bool passes_other_grid = false;
        for (; reader != list.end() && reader->is_picture && commute(*picture, *reader); ++reader)
            passes_other_grid = passes_other_grid || kernel[*reader->writes.begin()].shape != shape;
        if (!passes_other_grid || reader == list.end() || !reader->is_picture) continue;
        std::rotate(picture, picture + 1, reader);
        changed = true;
    }
    for (std::size_t i = 0; i < steps.size(); ++i) steps[i] = std::move(list[i].step);
    return changed;
}

}  // namespace tegula::prepare
