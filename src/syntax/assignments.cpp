// `=`, `+=` and their kin.

#include <fmt/core.h>

#include "syntax/builtins.h"
#include "syntax/checker.h"
#include "syntax/conversions.h"
#include "syntax/diagnostic.h"
#include "syntax/operators.h"

namespace tegula::syntax {
namespace {

using OperatorKind = ast::Operator::Kind;
using WriteKind = CellRules::Write::Kind;

WriteKind kind_of(const ast::Assign& assign) {
    if (!assign.compound) return WriteKind::Set;
    return assign.compound->kind == OperatorKind::Add || assign.compound->kind == OperatorKind::Sub ? WriteKind::Add
                                                                                                    : WriteKind::Scale;
}

void check_compound(const ast::Assign& assign, Type type) {
    const Place& place = assign.compound->place;
    const std::string& name = assign.target.text;
    if (type == Type::Bool)
        fail(place, fmt::format("'{}' gives a number, but '{}' holds bool; use 'or' or 'and'", place.text(), name));
    if (is_integer(type) && assign.compound->kind == OperatorKind::Div) {
        fail(place,
             fmt::format("'/=' gives a float, but '{0}' holds {1}; write '{0} = {0} // ...'", name, type_name(type)));
    }
}

}  // namespace

void Checker::check(const ast::Assign& assign) {
    if (assign.indexes.empty()) return write(assign);
    each_cell(assign.indexes, [&] { write(assign); });
}

const Variable& Checker::assignable(const ast::Name& name) {
    if (find_variable(name) == nullptr && !builtin_constant(out_, name.text)) {
        try {
            variable(name);
        } catch (Diagnostic& diagnostic) {
            diagnostic.message +=
                diagnostic.message.ends_with('?') ? " To declare it, use 'let'" : "; to declare it, use 'let'";
            throw;
        }
    }
    const Variable& target = variable(name);
    if (target.kind == Variable::Kind::Plain) return target;
    const char* what = target.kind == Variable::Kind::Size        ? "a size"
                       : target.kind == Variable::Kind::Index     ? "an index variable"
                       : target.kind == Variable::Kind::FileLevel ? "a file-level constant"
                                                                  : "a border mode";
    fail(name.place, fmt::format("'{}' is {}, and cannot be assigned", name.text, what),
         {{target.name.place, "it is declared here"}});
}

void Checker::write(const ast::Assign& assign) {
    const Variable& variable = assignable(assign.target);
    const Value& whole = variable.value;
    const std::string& name = assign.target.text;
    Storage target = *whole.storage;
    target.prefix = subscripts(whole, name, assign.subscripts);
    const Extents rest(whole.shape.begin() + std::ssize(target.prefix), whole.shape.end());
    if (assign.compound) check_compound(assign, whole.type);
    const WriteKind kind = kind_of(assign);
    const bool shared = variable.each_depth < frame_->cells.depth();
    std::vector<const BorderMode*> modes;
    std::string fill_fault;
    if (shared && kind == WriteKind::Add) modes = covering_modes(&variable, whole, target.prefix.size(), fill_fault);
    if (!target.prefix.empty())
        target.site = access_site(ir::Site::Kind::Write, assign.access, name, whole, fill_fault);
    keep_phase(target, modes);
    if (!rest.empty() || kind == WriteKind::Scale) {
        for (ir::ExprId& subscript : target.prefix) subscript = out_.share(subscript);
    }

    const Value given = value(assign.value);
    require_shape(out_, given, rest, assign.value.place, quote(assign.access, "the left side"));
    const Value converted = convert(out_, given, whole.type, assign.value.place, "'" + name + "'");
    if (kind == WriteKind::Set) {
        out_.store(target, converted);
    } else if (kind == WriteKind::Add) {
        out_.store(target, assign.compound->kind == OperatorKind::Sub ? negated(out_, converted) : converted,
                   ir::Update::Add);
    } else {
        const Value product = apply_binary(out_, *assign.compound, out_.load(target, shared), given);
        out_.store(target, coerce(out_, product, whole.type));
    }
    if (!shared) return;

    CellRules::Write record{
        {target.var, name, assign.access, variable.each_depth}, kind, target.prefix, {}, target.site};
    for (const ast::Expr& subscript : assign.subscripts)
        record.lone_names.push_back(subscript.kind == ast::Expr::Kind::Name ? subscript.name.text : "");
    for (const BorderMode* mode : modes) record.borders.push_back(mode->kind);
    frame_->cells.write(record);
}

}  // namespace tegula::syntax
