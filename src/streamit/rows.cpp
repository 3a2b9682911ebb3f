#include "streamit/rows.h"

#include <algorithm>
#include <numeric>

namespace tegula::streamit {
namespace {

using namespace ir;

constexpr std::size_t most_digits = 3;

std::vector<ExprId> on_shelf(Code& code, const Shelf& shelf, const std::function<ExprId()>& row, ExprId column) {
    const ExprId place = code.build.add(shelf.first_column, column);
    return code.kernel[shelf.array].shape.size() == 1 ? std::vector{place} : std::vector{row(), place};
}

std::vector<ExprId> subscripts_of(Code& code, const Spot& spot) {
    return on_shelf(
        code, *spot.shelf, [&] { return code.build.index(spot.row); }, code.build.index(spot.column));
}

}  // namespace

ExprId value_at(Code& code, const Spot& spot) {
    return spot.shelf == nullptr ? code.expr(spot.atom) : code.build.load(spot.shelf->array, subscripts_of(code, spot));
}

void put_at(Code& code, const Spot& spot, ExprId value) {
    code.put(Builder::store(spot.shelf->array, subscripts_of(code, spot), value));
}

Formula::Formula(Code& code, std::vector<std::int64_t> values) : first_(values.front()) {
    const std::vector<std::int64_t> all = values;
    while (values.size() > 1 && digits_.size() < most_digits) {
        const std::int64_t step = values[1] - values[0];
        std::int64_t base = std::ssize(values);
        for (std::int64_t i = 1; i < std::ssize(values); ++i) {
            if (values[i] - values[i - 1] != step) base = std::gcd(base, i);
        }
        if (base == 1) break;
        digits_.push_back({base == std::ssize(values) ? 0 : base, step});
        for (std::int64_t i = 0; i < std::ssize(values) / base; ++i) values[i] = values[i * base];
        values.resize(values.size() / base);
    }
    if (values.size() == 1) return;
    // A short table is one load, and needs no digits.
    if (std::ssize(all) <= most_moved_singly) {
        digits_.clear();
        values = all;
    }
    std::vector<Scalar> entries;
    for (const std::int64_t value : values) entries.push_back(Scalar::integer(Type::I32, value - first_));
    table_ = code.table("places", std::move(entries));
}

ExprId Formula::at(Code& code, ExprId position) const {
    Builder& build = code.build;
    ExprId sum = build.index(first_);
    for (const auto [base, step] : digits_) {
        const ExprId digit = base == 0 ? position : build.binary(Op::Mod, position, build.index(base));
        sum = build.add(sum, build.mul(digit, build.index(step)));
        if (base != 0) position = build.binary(Op::FloorDiv, position, build.index(base));
    }
    return table_ ? build.add(sum, build.convert(Type::I64, build.load(table_, {position}))) : sum;
}

ExprId Rows::subscript(std::int32_t Spot::*axis, std::optional<Axis>& known, const Atom& firing, const Atom& word) {
    const auto column = [&](std::int64_t at) {
        std::vector<std::int64_t> values;
        for (const std::int64_t start : starts) values.push_back(spots[start + at].*axis);
        return Formula(code_, std::move(values));
    };
    if (word.known()) return column(word.lo).at(code_, code_.index(firing));
    if (!known) {
        std::vector<std::int64_t> values;
        for (std::int64_t at = 0; at < length_; ++at)
            values.push_back(spots[starts[0] + at].*axis - spots[starts[0]].*axis);
        const bool alike = std::ranges::all_of(starts, [&](std::int64_t start) {
            for (std::int64_t at = 0; at < length_; ++at) {
                if (spots[start + at].*axis - spots[start].*axis != values[at]) return false;
            }
            return true;
        });
        if (!alike) values.clear();
        for (std::size_t i = 0; !alike && i < starts.size(); ++i) {
            for (std::int64_t at = 0; at < length_; ++at) values.push_back(spots[starts[i] + at].*axis);
        }
        known = Axis{alike ? std::optional(column(0)) : std::nullopt, Formula(code_, std::move(values))};
    }
    Builder& build = code_.build;
    if (known->by_firing)
        return build.add(known->by_firing->at(code_, code_.index(firing)), known->by_word.at(code_, code_.index(word)));
    return known->by_word.at(code_, build.add(build.mul(code_.index(firing), build.index(length_)), code_.index(word)));
}

std::vector<ExprId> Rows::subscripts(const Atom& firing, const Atom& word) {
    return on_shelf(
        code_, *spots.front().shelf, [&] { return subscript(&Spot::row, rows_, firing, word); },
        subscript(&Spot::column, columns_, firing, word));
}

void Rows::gather() {
    Builder& build = code_.build;
    gathered_ = {code_.array("window", type_, std::ssize(spots), true), build.index(0)};
    // Those that one loop can move: by their shelf's array, or constants.
    std::map<VarId, std::vector<std::int64_t>> groups;
    for (std::int64_t i = 0; i < std::ssize(spots); ++i) {
        if (std::ssize(spots) > most_moved_singly && spots[i].atom.known()) {
            groups[spots[i].shelf != nullptr ? spots[i].shelf->array : VarId{}].push_back(i);
        } else {
            code_.put(Builder::store(gathered_.array, {build.index(i)}, value_at(code_, spots[i])));
        }
    }
    for (const auto& group : groups) {
        const std::vector<std::int64_t>& places = group.second;
        Rows from(code_, type_, std::ssize(places));
        from.starts = {0};
        std::vector<Scalar> constants;
        for (const std::int64_t place : places) {
            group.first ? from.spots.push_back(spots[place]) : constants.push_back(spots[place].atom.value);
        }
        const Formula to(code_, places);
        code_.repeat(std::ssize(places), [&](const Atom& i) {
            const ExprId value = group.first ? code_.expr(from.load(Atom::integer(0), i))
                                             : build.load(code_.table("constants", constants), {code_.index(i)});
            code_.put(Builder::store(gathered_.array, {to.at(code_, code_.index(i))}, value));
        });
    }
    for (std::int32_t i = 0; i < std::ssize(spots); ++i) spots[i] = {&gathered_, 0, i};
}

Atom Rows::load(const Atom& firing, const Atom& word) {
    if (firing.known() && word.known()) {
        const Spot& spot = spots[starts[firing.lo] + word.lo];
        return spot.shelf != nullptr ? code_.atom(value_at(code_, spot)) : spot.atom;
    }
    if (!on_one_shelf_) {
        const Shelf* shelf = spots.front().shelf;
        const bool shunned =
            shelf != nullptr && shuns_strides && shelf->strided && std::ssize(spots) <= most_moved_singly;
        if (shelf == nullptr || shunned ||
            std::ranges::any_of(spots, [&](const Spot& spot) { return spot.shelf != shelf; })) {
            const std::int64_t cost = code_.cost;
            gathering = code_.capture([&] { gather(); });
            code_.cost = cost;
        }
        on_one_shelf_ = true;
    }
    return code_.atom(code_.build.load(spots.front().shelf->array, subscripts(firing, word)));
}

void Rows::store(const Atom& firing, const Atom& word, const Atom& value) {
    code_.put(Builder::store(spots.front().shelf->array, subscripts(firing, word), code_.expr(value)));
}

}  // namespace tegula::streamit
