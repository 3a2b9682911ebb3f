#include "lower/shared_terms.h"

#include <algorithm>
#include <bit>

#include "lower/operators.h"
#include "prepare/accesses.h"

namespace tegula::lower {
namespace {

using namespace ir;

constexpr std::int64_t farthest = 7;
constexpr int largest_term = 128;
constexpr std::size_t most_terms = 128;
/// The rings are to stay in the second cache, and so a tile is taken this many columns at a time, or fewer.
constexpr std::int64_t widest_strip = 512;
constexpr std::int64_t ring_bytes = 256 << 10;
/// Before and after a ring's row, in cells. It keeps the row aligned.
constexpr std::int64_t padding = 16;

bool is_costly(const Expr& node) {
    return (node.op >= Op::Exp && node.op <= Op::Tanh) || node.op == Op::Pow || node.op == Op::Atan2 ||
           node.op == Op::Hypot;
}

/// An expression with something else for some of its parts, outermost first.
class Replacer {
public:
    Replacer(Kernel& kernel, std::function<ExprId(ExprId)> rule) : kernel_(kernel), rule_(std::move(rule)) {}

    ExprId operator()(ExprId id) {
        if (const auto known = done_.find(id); known != done_.end()) return known->second;
        if (const ExprId other = rule_(id)) return done_[id] = other;
        Expr node = kernel_[id];
        for (ExprId& arg : node.args) arg = (*this)(arg);
        return done_[id] = kernel_.add(std::move(node));
    }

private:
    Kernel& kernel_;
    std::function<ExprId(ExprId)> rule_;
    std::unordered_map<ExprId, ExprId> done_;
};

}  // namespace

SharedTerms::SharedTerms(KernelWriter& out, const prepare::Stage& stage) : out_(out), stage_(stage) {
    const auto is_plain = [](const Stmt& stmt) {
        return as<Let>(stmt) != nullptr || as<Store>(stmt) != nullptr || as<Declare>(stmt) != nullptr;
    };
    const auto is_whole = [](const prepare::Write& write) {
        return write.kind == prepare::Write::Kind::Dense && write.covers;
    };
    if (out.on_gpu || stage.ranges.size() != 2 || out.plan.vectors.front().lanes == 1 || !out.plan.nests.empty() ||
        !std::ranges::all_of(stage.body, is_plain) || !std::ranges::all_of(stage.writes, is_whole)) {
        return;
    }
    varying_ = locals_of(stage.body);
    varying_.merge(writes_of(stage.body));
    for (const Range& range : stage.ranges) varying_.insert(range.var);
    if (find_borders()) find_terms();
}

std::optional<SharedTerms::Offset> SharedTerms::offset_of(const Expr& load) const {
    if (load.op != Op::Load || load.args.size() != 2 || load.borders.size() != 2 || varying_.contains(load.var))
        return std::nullopt;
    const auto row = prepare::difference(out_.kernel, load.args[0], out_.read(stage_.ranges[0].var));
    const auto column = prepare::difference(out_.kernel, load.args[1], out_.read(stage_.ranges[1].var));
    const auto is_near = [](std::optional<std::int64_t> gap) { return gap && *gap >= -farthest && *gap <= farthest; };
    return is_near(row) && is_near(column) ? std::optional(Offset{*row, *column}) : std::nullopt;
}

/// Says whether the stage has several costly operations at all.
bool SharedTerms::find_borders() {
    VarSet mixed;
    int costly = 0;
    for (const ExprId id : all_exprs(out_.kernel, stage_.body)) {
        const Expr& load = out_.kernel[id];
        costly += is_costly(load) ? 1 : 0;
        if (!offset_of(load)) continue;
        std::vector<Border>& borders = borders_.try_emplace(load.var, load.borders).first->second;
        for (const int axis : {0, 1}) {
            if (borders[axis] == Border::Inside) borders[axis] = load.borders[axis];
            if (load.borders[axis] != Border::Inside && load.borders[axis] != borders[axis]) mixed.insert(load.var);
        }
    }
    for (const VarId array : mixed) borders_.erase(array);
    // Where no read of a real cell leaves the array, a cell beyond the box works out a term that none uses.
    for (auto& [array, borders] : borders_) std::ranges::replace(borders, Border::Inside, Border::Nearest);
    return costly > 1;
}

ExprId SharedTerms::up_to_sign(ExprId id) {
    Expr node = out_.kernel[id];
    if (node.op == Op::Sub) std::ranges::sort(node.args, {}, [](ExprId arg) { return arg.index; });
    if (node.op == Op::Mul || node.op == Op::Div) {
        for (ExprId& arg : node.args) arg = up_to_sign(arg);
    }
    return out_.kernel.add(std::move(node));
}

std::optional<SharedTerms::Shape> SharedTerms::shape_of(ExprId id) {
    Kernel& kernel = out_.kernel;
    if (!is_float(kernel[id].type) || kernel.tree_size(id) > largest_term) return std::nullopt;
    std::optional<Offset> anchor;
    bool is_pure = true;
    bool pays = false;
    const std::function<bool(ExprId)> varies = [&](ExprId part) {
        const auto offset = offset_of(kernel[part]);
        if (offset && borders_.contains(kernel[part].var)) {
            anchor = std::min(anchor.value_or(*offset), *offset);
            return true;
        }
        is_pure = is_pure && !varying_.contains(kernel[part].var);
        const bool result = std::ranges::count_if(kernel[part].args, varies) > 0;
        pays = pays || (result && is_costly(kernel[part]));
        return result;
    };
    if (!varies(id) || !is_pure || !pays || !anchor) return std::nullopt;
    const Offset origin = *anchor;
    Rewriter form(kernel, [&](Expr node) {
        if (const auto offset = offset_of(node)) {
            node.args = {out_.index(offset->first - origin.first), out_.index(offset->second - origin.second)};
            node.borders = {Border::Checked, Border::Checked};
        } else if (is_float(node.type) &&
                   (node.op == Op::Abs || (node.op == Op::Mul && node.args[0] == node.args[1]))) {
            std::ranges::fill(node.args, up_to_sign(node.args[0]));
        } else if (is_float(node.type) && node.op == Op::Mul && kernel[node.args[0]].op == Op::Mul &&
                   kernel[node.args[0]].args[1] == node.args[1]) {
            const ExprId twice = up_to_sign(node.args[1]);
            node.args = {kernel.add(Expr{Op::Mul, node.type, {kernel[node.args[0]].args[0], twice}}), twice};
        }
        return kernel.add(std::move(node));
    });
    return Shape{form(id), origin};
}

void SharedTerms::find_terms() {
    std::map<ExprId, Shape> shapes;
    std::map<ExprId, ExprId> lowest;  // For each form, the expression that meets a place first.
    for (const ExprId id : all_exprs(out_.kernel, stage_.body)) {
        const auto shape = shape_of(id);
        if (!shape) continue;
        shapes[id] = *shape;
        ExprId& first = lowest.try_emplace(shape->form, id).first->second;
        if (shapes.at(first).anchor < shape->anchor) first = id;
    }
    Replacer visit(out_.kernel, [&](ExprId id) {
        if (!shapes.contains(id)) return ExprId{};
        const ExprId term = lowest.at(shapes.at(id).form);
        const Offset back{shapes.at(term).anchor.first - shapes.at(id).anchor.first,
                          shapes.at(term).anchor.second - shapes.at(id).anchor.second};
        const auto number = static_cast<std::size_t>(std::ranges::find(terms_, term) - terms_.begin());
        if (back.first == 0 || number == most_terms) return ExprId{};
        if (number == terms_.size()) terms_.push_back(term);
        sources_[id] = {number, back};
        rows_back_ = std::max(rows_back_, back.first);
        columns_ = {std::max(columns_.before, back.second), std::max(columns_.after, -back.second)};
        return id;
    });
    for (const Stmt& stmt : stage_.body) {
        for (const ExprId root : exprs_of(stmt)) visit(root);
    }
    const auto is_other_type = [&](ExprId term) { return out_.kernel[term].type != out_.kernel[terms_[0]].type; };
    if (std::ranges::any_of(terms_, is_other_type)) terms_.clear();
}

ExprId SharedTerms::place(Source source, ExprId first_column) {
    const auto rows = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(rows_back_ + 1)));
    const std::int64_t pitch = width_ + 2 * padding;
    const ExprId row =
        out_.binary(Op::And, out_.plus(out_.read(stage_.ranges[0].var), -source.back.first), out_.index(rows - 1));
    const ExprId column = out_.sub(out_.read(stage_.ranges[1].var), first_column);
    return out_.plus(out_.add(out_.mul(row, out_.index(pitch * std::ssize(terms_))), column),
                     static_cast<std::int64_t>(source.term) * pitch + padding - source.back.second);
}

void SharedTerms::run(const Box& box, const PutCell& put_cell) {
    Kernel& kernel = out_.kernel;
    const Type type = kernel[terms_[0]].type;
    const auto rows = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(rows_back_ + 1)));
    const std::int64_t column_bytes = rows * std::ssize(terms_) * byte_size(type);
    width_ = std::clamp<std::int64_t>(ring_bytes / column_bytes / 64 * 64, 128, widest_strip);
    const VarId ring = out_.scratch("terms", type, out_.index(0));
    out_.set_scratch_bytes(column_bytes * (width_ + 2 * padding));

    out_.loop("strip", box[1], width_, [&](ExprId first) {
        const Extent strip{first, out_.let("stop", out_.min(out_.plus(first, width_), box[1].end))};
        const auto keep_terms = [&](Block& body, Replacer& value) {
            for (std::size_t i = 0; i < terms_.size(); ++i)
                body.emplace_back(Builder::store(ring, {place({i}, first)}, value(terms_[i])));
        };
        Replacer from_ring(kernel, [&](ExprId id) {
            return sources_.contains(id) ? out_.load(ring, {place(sources_.at(id), first)}) : ExprId{};
        });
        Block cell = stage_.body;
        for (Stmt& stmt : cell) {
            for (ExprId* expr : exprs_of(stmt)) *expr = from_ring(*expr);
        }
        keep_terms(cell, from_ring);

        // The cells above the box and beside the strip have only their terms worked out. They may lie outside the
        // arrays.
        Replacer anywhere(kernel, [&](ExprId id) {
            Expr load = kernel[id];
            if (!offset_of(load)) return ExprId{};
            load.borders = borders_.at(load.var);
            return kernel.add(std::move(load));
        });
        Block ghost;
        keep_terms(ghost, anywhere);

        const auto row = [&](ExprId y) { run_row(y, out_.less(y, box[0].begin), strip, {cell, ghost, put_cell}); };
        Block rows_of_strip = out_.flatten(out_.capture([&] {
            out_.loop("y", {out_.plus(box[0].begin, -rows_back_), box[0].end}, 1, row);
        }));
        batch_exponentials(kernel, rows_of_strip, ring);
        out_.put_all(std::move(rows_of_strip));
    });
}

void SharedTerms::run_row(ExprId y, ExprId is_above, Extent strip, const Bodies& bodies) {
    const int lanes = out_.plan.vectors.front().lanes;
    const RowBody cell = [&](ExprId x) { bodies.put(Cell{y, x}, bodies.cell); };
    out_.when(is_above, {}, [&] { exact_row(out_, strip, lanes, cell, RowEnds::Masked); });
    out_.loop("side", {out_.index(0), out_.index(2)}, 1, [&](ExprId side) {
        const ExprId is_left = out_.binary(Op::Eq, side, out_.index(0));
        const ExprId from = out_.select(is_left, out_.plus(strip.begin, -columns_.before), strip.end);
        const ExprId to =
            out_.select(is_left, out_.select(is_above, strip.end, strip.begin), out_.plus(strip.end, columns_.after));
        const VarId x = out_.counter("x");
        Block ghost = out_.capture([&] { bodies.put(Cell{y, out_.read(x)}, bodies.ghost); });
        out_.put(For{{x, from, to, lanes}, std::move(ghost), lanes, true});
    });
}

}  // namespace tegula::lower
