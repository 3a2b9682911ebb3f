#include "plan/points.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "ir/fold.h"
#include "plan/counts.h"
#include "prepare/accesses.h"

namespace tegula::plan {
namespace {

using namespace ir;
using prepare::Stage;

/// More points than this, in one list, could never be worth a tile's search.
constexpr std::int64_t most_points = std::int64_t{1} << 31;

bool overlap(const VarSet& a, const VarSet& b) {
    return std::ranges::any_of(a, [&](VarId var) { return b.contains(var); });
}

class PointSplitter {
public:
    PointSplitter(prepare::Program& program, GridAxes& axes, const Changes& changes, const Stage& stage, ExprId guard)
        : kernel_(program.call.kernel),
          build_(kernel_),
          intervals_(program.intervals),
          arguments_(program.call.arguments),
          axes_(axes),
          changes_(changes),
          stage_(stage),
          guard_(guard),
          locals_(locals_of(stage.body)),
          ranges_(stage.ranges) {}

    std::vector<Statement> split() {
        if (!owns_records(kernel_, stage_, changes_) || !workspace_arrays(kernel_, stage_.body).empty())
            refuse("is written at other places than each cell's own");
        count_of(stage_.ranges);
        walk(stage_.body, [&](const Stmt& stmt) {
            if (const auto* let = as<Let>(stmt)) lets_[let->var] = let->value;
        });
        Replay replay{stage_.name, guard_, stage_.ranges};
        replay.body = stage_.ranges.empty() ? split_in_order() : split_at_once();
        finish_taps();
        finish_injection();
        if (!replay.body.empty()) statements_.emplace_back(std::move(replay));
        return std::move(statements_);
    }

private:
    /// An Injection or a Tap that points are being added to.
    struct List {
        Assignment assignment;
        std::vector<VarId> cell;
    };

    [[noreturn]] void refuse(std::string_view how) const { throw Obstacle{fmt::format("'{}' {}", stage_.name, how)}; }
    [[noreturn]] void refuse_order() const { refuse("is computed by one thread between the stages"); }

    /// The cells of a parallel stage all read the fields from before it.
    Block split_at_once() {
        Block rest = needed_part(kernel_, stage_.body, changes_.fields, true);
        for (Stmt& stmt : rest) tap(stmt);
        finish_taps();
        inject(stage_.body, std::identity{});
        return rest;
    }

    /// Each statement of a serial stage sees what the earlier ones did.
    Block split_in_order() {
        const VarSet needed = reads_of(kernel_, needed_part(kernel_, stage_.body, changes_.fields, true));
        Block rest;
        Block earlier;
        VarSet stale;  // Locals that hold what a field held before some store.
        for (const Stmt& stmt : stage_.body) {
            const VarSet written = writes_of({stmt});
            const auto* let = as<Let>(stmt);
            if (let == nullptr || needed.contains(let->var)) {
                rest.push_back(overlap(written, changes_.fields) ? without_injections(stmt) : stmt);
                tap(rest.back());
            }
            if (!overlap(written, changes_.fields)) {
                earlier.push_back(stmt);
                continue;
            }
            finish_taps();
            inject_in_order(earlier, stmt, stale);
            for (const Stmt& before : earlier) {
                if (!overlap(reads_of(kernel_, Block{before}), written)) continue;
                stale.merge(locals_of({before}));
                stale.merge(writes_of({before}));
            }
        }
        return needed_part(kernel_, std::move(rest), {}, true);
    }

    /// What a statement does beside storing to fields. It may not read those that it changes.
    Stmt without_injections(const Stmt& stmt) {
        VarSet changed = writes_of({stmt});
        std::erase_if(changed, [&](VarId var) { return !changes_.fields.contains(var); });
        Block rest = needed_part(kernel_, {stmt}, changes_.fields, true);
        if (overlap(reads_of(kernel_, rest), changed)) refuse_order();
        return If{build_.boolean(true), std::move(rest)};
    }

    void inject_in_order(const Block& earlier, const Stmt& stmt, const VarSet& stale) {
        Block all = earlier;
        all.push_back(stmt);
        const VarSet read = reads_of(kernel_, needed_part(kernel_, all, changes_.records, false));
        const bool reads_own = overlap(reads_of(kernel_, Block{stmt}), writes_of({stmt}));
        if (overlap(read, stale) || (reads_own && as<Store>(stmt) == nullptr)) refuse_order();
        if (overlap(read, changes_.fields)) finish_injection();
        inject(all, std::identity{});
    }

    ExprId count_of(const std::vector<Range>& ranges) {
        ExprId count = build_.index(1);
        double points = 1;
        for (const Range& range : ranges) {
            points *= static_cast<double>(std::max<std::int64_t>(1, intervals_.estimate.most_iterations(range)));
            if (!is_of_inputs(kernel_, range.begin) || !is_of_inputs(kernel_, range.end) ||
                !known_value(kernel_, arguments_, build_.count(range)) || points > most_points)
                refuse("touches a number of cells that is not fixed, or is too great");
            count = build_.mul(count, build_.count(range));
        }
        if (!intervals_.has_at_most(ranges, most_points, prepare::Basis::Bounds)) refuse("may touch too many cells");
        return count;
    }

    Field field_of(VarId array, const std::vector<ExprId>& subscripts) {
        const auto field = axes_.field_at(array, subscripts);
        if (!field) throw Obstacle{fmt::format("'{}' does not lie on the same grid as the rest", kernel_[array].name)};
        for (const ExprId extent : extents_of(kernel_, *field)) {
            if (intervals_.estimate.value(extent) == 0) refuse("touches cells of an empty array");
        }
        return *field;
    }

    ExprId without_lets(ExprId expr) {
        for (ExprId before; expr != before;) expr = substitution(kernel_, lets_)(before = expr);
        return expr;
    }

    List start_list(Member::Kind kind, const Field& field) {
        const auto record = std::ranges::find_if(
            stage_.writes, [&](const prepare::Write& write) { return changes_.records.contains(write.var); });
        const VarId named = kind == Member::Kind::Tap && record != stage_.writes.end() ? record->var : field.array;
        List list{{{.name = kernel_[named].name, .kind = kind}}};
        Points& points = list.assignment.member.points;
        points = {kernel_.add(Var{"point", Type::I64, {}, Role::Index}), build_.index(0), guard_};
        for (const ExprId extent : extents_of(kernel_, field)) {
            list.assignment.member.spans.push_back(
                {kernel_.add(Var{"i", Type::I64, {}, Role::Index}), build_.index(0), extent});
            list.cell.push_back(kernel_.add(Var{"cell", Type::I64}));
            points.locate.emplace_back(Declare{list.cell.back()});
            points.cell.push_back(build_.read(list.cell.back()));
        }
        return list;
    }

    /// Adds a point at `cell` for each value of the ranges around the statement at hand, to run `body` there.
    /// Gives the point's number, in terms of those ranges.
    ExprId add_points(List& list, const Field& field, const std::vector<ExprId>& cell, Block body) {
        Member& member = list.assignment.member;
        Points& points = member.points;
        const ExprId first = points.count;
        const ExprId count = count_of(ranges_);
        const ExprId ordinal = build_.sub(build_.read(points.number), first);
        points.count = build_.add(first, count);

        std::map<VarId, ExprId> indices = indices_at(kernel_, ranges_, ordinal);
        ExprId number = build_.index(0);
        for (const Range& range : ranges_) {
            const ExprId past = build_.sub(build_.read(range.var), range.begin);
            number = build_.add(build_.mul(number, build_.count(range)),
                                build_.binary(Op::FloorDiv, past, build_.index(range.step)));
        }

        Block locate;
        for (std::size_t axis = 0; axis < cell.size(); ++axis) {
            const ExprId position = without_lets(cell[axis]);
            for (const VarId var : reads_of(kernel_, position)) {
                if (!indices.contains(var) && (locals_.contains(var) || changes_.contains(var)))
                    refuse("touches cells whose places depend on what the loop computes");
                points.moves = points.moves || var == changes_.time;
            }
            locate.emplace_back(Builder::store(list.cell[axis], {}, position));
            member.spans[axis].end = build_.max(member.spans[axis].end, extents_of(kernel_, field)[axis]);
        }
        Rewriter place = substitution(kernel_, std::move(indices));
        const ExprId is_listed = build_.binary(Op::InRange, ordinal, count);
        points.locate.emplace_back(If{is_listed, place(std::move(locate))});
        if (!body.empty()) member.body.emplace_back(If{is_listed, with_fresh_locals(kernel_, place(std::move(body)))});
        return build_.add(first, number);
    }

    std::vector<ExprId> own_cell(const List& list) {
        std::vector<ExprId> cell;
        for (const Member::Span& span : list.assignment.member.spans) cell.push_back(build_.read(span.var));
        return cell;
    }

    void finish(List list) {
        for (const Member::Span& span : list.assignment.member.spans)
            intervals_.define(Range{span.var, span.begin, span.end});
        statements_.emplace_back(std::move(list.assignment));
    }

    // Taps.

    void tap(Stmt& stmt) {
        Rewriter rewrite(kernel_,
                         [&](const Expr& node) { return changes_.fields.contains(node.var) ? tap(node) : ExprId{}; });
        for (ExprId* expr : exprs_of(stmt)) *expr = rewrite(*expr);
        const auto* loop = as<For>(stmt);
        if (loop != nullptr) ranges_.push_back(loop->range);
        for (Block* inner : blocks_of(stmt)) {
            for (Stmt& part : *inner) tap(part);
        }
        if (loop != nullptr) ranges_.pop_back();
    }

    /// Lists the cell that a load reads, and gives what stands for the load in the Replay.
    ExprId tap(const Expr& load) {
        if (load.latest) refuse_order();
        finish_injection();
        const Field field = field_of(load.var, load.args);
        if (!taps_.contains(field)) {
            List& list = taps_[field] = start_list(Member::Kind::Tap, field);
            Member& member = list.assignment.member;
            member.points.taps = kernel_.add(Var{"taps", load.type, {build_.index(0)}});
            member.body = {Builder::store(member.points.taps, {build_.read(member.points.number)},
                                          build_.load(load.var, subscripts_of(kernel_, field, own_cell(list))))};
            locals_.insert(member.points.taps);
        }
        std::vector<ExprId> landed;
        for (std::size_t axis = 0; axis < load.borders.size(); ++axis) {
            landed.push_back(build_.remap(remaps(load.borders[axis]) ? load.borders[axis] : Border::Nearest,
                                          load.args[axis], kernel_[load.var].shape[axis]));
        }
        List& list = taps_.at(field);
        const ExprId number = add_points(list, field, on_grid(field, landed), {});
        ExprId value = build_.load(list.assignment.member.points.taps, {number});
        for (std::size_t axis = 0, next_fill = load.borders.size(); axis < load.borders.size(); ++axis) {
            if (load.borders[axis] != Border::Constant) continue;
            const ExprId inside = build_.binary(Op::InRange, load.args[axis], kernel_[load.var].shape[axis]);
            value = build_.select(inside, value, load.args[next_fill++]);
        }
        return value;
    }

    void finish_taps() {
        for (auto& [field, list] : std::exchange(taps_, {})) finish(std::move(list));
    }

    // Injections.

    /// Puts a block where it stands in the stage: after the statements before it, and under the Ifs around it.
    using Context = std::function<Block(Block)>;

    void inject(const Block& block, const Context& context) {
        Block earlier;
        for (const Stmt& stmt : block) {
            const VarSet written = writes_of({stmt});
            if (!overlap(written, changes_.fields)) {
                earlier.push_back(stmt);
                continue;
            }
            const VarSet own = locals_of({stmt});
            const auto is_carried = [&](VarId var) { return locals_.contains(var) && !own.contains(var); };
            if (std::ranges::any_of(written, is_carried) || contains<Break>({stmt})) refuse_order();
            inject(stmt, [&](Block site) {
                site.insert(site.begin(), earlier.begin(), earlier.end());
                return context(std::move(site));
            });
        }
    }

    void inject(const Stmt& stmt, const Context& context) {
        if (const auto* store = as<Store>(stmt)) return inject_at(*store, context({stmt}));
        if (const auto* branch = as<If>(stmt)) {
            inject(branch->then, [&](Block site) { return context({If{branch->condition, std::move(site)}}); });
            inject(branch->otherwise, [&](Block site) {
                return context({If{branch->condition, {}, std::move(site)}});
            });
            return;
        }
        // Each store runs for all turns of the loop before the next store does, which only sums can bear.
        const For& loop = *as<For>(stmt);
        for (const VarId var : changes_.fields) {
            const std::vector<const Store*> stores = prepare::stores_to(loop.body, var);
            if (stores.size() > 1 && std::ranges::count(stores, Update::Add, &Store::update) < std::ssize(stores))
                refuse_order();
        }
        ranges_.push_back(loop.range);
        inject(loop.body, context);
        ranges_.pop_back();
    }

    void inject_at(const Store& store, Block site) {
        const Field field = field_of(store.var, store.subscripts);
        if (!injection_) injection_ = start_list(Member::Kind::Injection, field);
        const std::vector<ExprId> target = on_grid(field, store.subscripts);
        const std::vector<ExprId> cell = own_cell(*injection_);
        site = Rewriter(kernel_, [&](const Expr& node) {
            return changes_.fields.contains(node.var) ? load_near(node, target, cell) : ExprId{};
        })(needed_part(kernel_, std::move(site), changes_.records, false));

        auto& values = injection_->assignment.values;
        auto result = std::ranges::find(values, field, &std::pair<Field, ExprId>::first);
        if (result == values.end()) result = values.insert(result, {field, {}});
        edit(site, [&](Stmt& stmt) {
            auto* write = as<Store>(stmt);
            if (write == nullptr || write->var != store.var) return;
            *write = Builder::store({}, {build_.index(result - values.begin())}, write->value, write->update);
        });
        // A cell outside the array is moved inside, where an If around its store drops it.
        std::vector<ExprId> landed;
        for (std::size_t axis = 0; axis < target.size(); ++axis)
            landed.push_back(build_.remap(Border::Nearest, target[axis], extents_of(kernel_, field)[axis]));
        add_points(*injection_, field, landed, std::move(site));
    }

    /// A load at a fixed offset from `target`, in terms of the member's own cell.
    ExprId load_near(Expr load, const std::vector<ExprId>& target, const std::vector<ExprId>& cell) {
        const Field field = field_of(load.var, load.args);
        for (std::size_t axis = 0, next = 0; axis < field.subscripts.size(); ++axis) {
            if (field.subscripts[axis] != Field::on_grid) continue;
            Border& border = load.borders[axis];
            const ExprId subscript = without_lets(load.args[axis]);
            const ExprId written = without_lets(target[next]);
            const bool lands_there =
                remaps(border) && build_.remap(border, subscript, kernel_[load.var].shape[axis]) == written;
            const auto offset = lands_there ? 0 : prepare::difference(kernel_, subscript, written);
            if (!offset || load.latest)
                refuse(fmt::format("reads '{}' at other than a fixed distance from each cell", kernel_[load.var].name));
            if (lands_there || border == Border::Inside) border = Border::Nearest;
            load.args[axis] = build_.add(cell[next++], build_.index(*offset));
        }
        return kernel_.add(std::move(load));
    }

    void finish_injection() {
        if (!injection_) return;
        List list = std::move(*injection_);
        injection_.reset();
        finish(std::move(list));
    }

    Kernel& kernel_;
    Builder build_;
    prepare::Intervals& intervals_;
    const NamedArrays& arguments_;
    GridAxes& axes_;
    const Changes& changes_;
    const Stage& stage_;
    ExprId guard_;
    VarSet locals_;
    std::map<VarId, ExprId> lets_;
    std::vector<Range> ranges_;  ///< Of the stage, and of the loops around the statement at hand.

    std::map<Field, List> taps_;
    std::optional<List> injection_;
    std::vector<Statement> statements_;
};

}  // namespace

std::vector<Statement> point_statements(prepare::Program& program, GridAxes& axes, const Changes& changes,
                                        const Stage& stage, ExprId guard) {
    return PointSplitter(program, axes, changes, stage, guard).split();
}

}  // namespace tegula::plan
