// Every statement but assignments and borders.

#include <fmt/core.h>

#include "syntax/checker.h"
#include "syntax/conversions.h"
#include "syntax/diagnostic.h"

namespace tegula::syntax {
namespace {

/// A longer run of `else if` becomes a flat list, so that it does not nest without end.
constexpr std::size_t most_nested_arms = 12;

/// A branch that is chosen at run time, after the statements that its condition needs.
struct Arm {
    ir::Block setup;
    ir::ExprId condition;
    ir::Block body;
};

void emit_nested(Emitter& out, std::vector<Arm> arms, ir::Block otherwise) {
    for (auto arm = arms.rbegin(); arm != arms.rend(); ++arm) {
        arm->setup.push_back(ir::If{arm->condition, std::move(arm->body), std::move(otherwise)});
        otherwise = std::move(arm->setup);
    }
    out.splice(std::move(otherwise));
}

void emit_flat(Emitter& out, std::vector<Arm> arms, ir::Block otherwise) {
    const ir::VarId taken = out.declare("taken", Type::Bool, {}).var;
    const ir::ExprId pending = out.build.unary(ir::Op::Not, out.build.read(taken));
    for (Arm& arm : arms) {
        arm.body.insert(arm.body.begin(), ir::Builder::store(taken, {}, out.build.boolean(true)));
        arm.setup.push_back(ir::If{arm.condition, std::move(arm.body)});
        out.emit(ir::If{pending, std::move(arm.setup)});
    }
    if (!otherwise.empty()) out.emit(ir::If{pending, std::move(otherwise)});
}

}  // namespace

void Checker::block(const ast::Block& block) {
    const Frame::Scope scope(*frame_);
    for (const ast::Stmt& stmt : block) statement(stmt);
}

void Checker::statement(const ast::Stmt& stmt) {
    check_stack(stmt.place);
    const Setting at_statement(out_.place, stmt.place);
    out_.charge();
    std::visit([&](const auto& node) { check(node); }, stmt.node);
}

void Checker::check(const ast::Let& let) {
    if (let.unpacks) return unpack(let);
    const ast::Name& name = let.names[0];
    if (!let.indexes.empty()) return define(name, precompute_([&] { return std::vector{array_of_cells(let)}; })[0]);
    if (!let.type) return define(name, value(*let.value));
    const Type type = element_type(let.type->element);
    const Extents extents = shape(*let.type);
    if (!let.value)
        return define(name, stretch(out_, coerce(out_, {Type::Bool, {}, out_.build.boolean(false)}, type), extents));
    const std::string target = "'" + name.text + "'";
    const Value given = value(*let.value);
    require_shape(out_, given, extents, let.value->place, target);
    define(name, stretch(out_, convert(out_, given, type, let.value->place, target), extents));
}

void Checker::define(const ast::Name& name, const Value& value) {
    const Value typed = frame_->function == nullptr ? value : settle(out_, value);
    const bool assigned = frame_->assignment_of(name) != nullptr;
    frame_->declare(name, assigned ? out_.load(own(out_, typed, name.text)) : kept(out_, typed, name.text));
}

void Checker::unpack(const ast::Let& let) {
    const ast::Expr& expr = *let.value;
    if (expr.kind != ast::Expr::Kind::Call)
        fail(expr.place, "'let (...)' takes apart the results of a call, but this is not a call");
    const Callee callee = find_function(expr.name);
    const std::vector<Value> results =
        callee.function != nullptr ? inline_call(callee, expr) : std::vector{value(expr)};
    if (results.size() != let.names.size()) {
        fail(span(let.names.front().place, let.names.back().place),
             fmt::format("'{}' has {}, but this takes {}", expr.name.text, count_of(results.size(), "result"),
                         let.names.size()));
    }
    for (std::size_t i = 0; i < results.size(); ++i) define(let.names[i], results[i]);
}

Value Checker::array_of_cells(const ast::Let& let) {
    ir::Each each{.place = out_.place};
    Extents extents;
    std::vector<ir::ExprId> cell;
    for (const ast::Index& index : let.indexes) {
        if (index.begin) {
            fail(span(index.begin->place, index.end->place),
                 fmt::format("a new array starts at 0, so '{}' takes an extent here; declare the array with a type, "
                             "then assign the range",
                             index.name.text));
        }
        const Setting pending(frame_->pending_indexes, &let.indexes);
        extents.push_back(extent(*index.end));
        each.ranges.push_back({out_.new_index(index.name.text), out_.build.index(0), extents.back()});
        index_limits_[each.ranges.back().var] = extents.back();
        cell.push_back(out_.build.read(each.ranges.back().var));
    }
    const Frame::Scope scope(*frame_);
    for (std::size_t i = 0; i < cell.size(); ++i) declare_index(let.indexes[i].name, cell[i]);
    Value element;
    ir::Block setup = out_.capture([&] { element = settle(out_, value(*let.value)); });
    extents.insert(extents.end(), element.shape.begin(), element.shape.end());
    const Storage storage = out_.declare(let.names[0].text, element.type, extents);
    each.body = out_.capture([&] {
        out_.splice(std::move(setup));
        out_.store({storage.var, {}, cell}, element);
    });
    out_.emit(std::move(each));
    return out_.temporary(storage);
}

void Checker::check(const ast::Break&) {
    frame_->cells.break_out(out_.place);
    out_.emit(ir::Break{});
}

void Checker::check(const ast::Assert& assertion) {
    const ir::ExprId holds = condition(assertion.condition);
    if (holds == out_.build.boolean(true)) return;
    const Place& place = assertion.condition.place;
    const std::string text = assertion.message.empty() ? quote(place, "") : assertion.message;
    out_.emit(ir::Assert{holds, out_.kernel.add(ir::Site{ir::Site::Kind::Assertion, place, text})});
}

void Checker::check(const ast::For& loop) {
    const ir::Range counted = range(loop.index, true);
    const Frame::Scope scope(*frame_);
    declare_index(loop.index.name, out_.build.read(counted.var));
    frame_->cells.enter_for();
    ir::Block body = out_.capture([&] { block(loop.body); });
    frame_->cells.leave_for();
    out_.emit(ir::For{counted, std::move(body)});
}

void Checker::check(const ast::Each& each) {
    each_cell(each.indexes, [&] { block(each.body); });
}

void Checker::each_cell(const std::vector<ast::Index>& indexes, const std::function<void()>& body) {
    if (indexes.size() > max_nesting)
        fail(out_.place, fmt::format("this nests more than {} ranges, which is the limit", max_nesting));
    out_.charge(indexes.size());
    ir::Each each{.place = out_.place};
    for (const ast::Index& index : indexes) {
        const Setting pending(frame_->pending_indexes, &indexes);
        each.ranges.push_back(range(index, false));
    }
    const Frame::Scope scope(*frame_);
    for (std::size_t i = 0; i < indexes.size(); ++i)
        declare_index(indexes[i].name, out_.build.read(each.ranges[i].var));
    frame_->cells.enter_each();
    each.body = out_.capture(body);
    frame_->cells.leave_each(out_.kernel, each);
    out_.emit(std::move(each));
}

void Checker::check(const ast::If& branch) {
    CellRules& cells = frame_->cells;
    const Setting outer_state(out_.undecided, out_.undecided);
    std::vector<Arm> arms;
    CellRules::Written written_by_arms;
    const ast::Block* last = &branch.otherwise;
    for (const ast::If::Arm& source : branch.arms) {
        Arm arm;
        arm.setup = out_.capture([&] { arm.condition = condition(source.condition); });
        std::optional<Scalar> known = ir::constant_of(out_.kernel, arm.condition);
        if (!known && out_.is_static(arm.condition) && is_recursive()) {
            known = fixed_value(arm.condition);
            out_.undecided = out_.undecided || !known;
        }
        if (known) {
            // Its statements may still fail, so they stay, in an arm that is never taken.
            if (!arm.setup.empty()) arms.push_back({std::move(arm.setup), out_.build.boolean(false)});
            if (known->bits == 0) continue;
            last = &source.body;
            break;
        }
        out_.charge(1 + cells.written.size() / max_axes);
        const Setting before(cells.written, cells.written);
        arm.body = out_.capture([&] { block(source.body); });
        written_by_arms.merge(cells.written);
        arms.push_back(std::move(arm));
    }
    if (arms.empty()) return block(*last);
    ir::Block otherwise = out_.capture([&] { block(*last); });
    cells.join(written_by_arms);
    (arms.size() <= most_nested_arms ? emit_nested : emit_flat)(out_, std::move(arms), std::move(otherwise));
}

}  // namespace tegula::syntax
