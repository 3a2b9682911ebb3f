// Reads of elements and sub-arrays, and the borders that govern them.

#include <fmt/core.h>

#include <algorithm>

#include "support/suggest.h"
#include "syntax/checker.h"
#include "syntax/conversions.h"
#include "syntax/diagnostic.h"
#include "syntax/literals.h"

namespace tegula::syntax {
namespace {

using ast::Expr;
using ir::ExprId;

const std::map<std::string, ir::Border>& border_modes() {
    static const std::map<std::string, ir::Border> modes = {{"nearest", ir::Border::Nearest},
                                                            {"wrap", ir::Border::Wrap},
                                                            {"reflect", ir::Border::Reflect},
                                                            {"mirror", ir::Border::Mirror},
                                                            {"constant", ir::Border::Constant}};
    return modes;
}

bool is_constant(const BorderMode* mode) { return mode->kind == ir::Border::Constant; }

}  // namespace

void Checker::keep_phase(Storage& storage, const std::vector<const BorderMode*>& modes) {
    ir::Builder& build = out_.build;
    std::size_t axis = storage.prefix.size() - modes.size();
    for (const BorderMode* mode : modes) {
        const ExprId length = out_.kernel[storage.var].shape[axis];
        ExprId& subscript = storage.prefix[axis++];
        const ir::Expr& saturated = out_.kernel[subscript];
        if (saturated.op != ir::Op::Saturate || out_.kernel[saturated.args[0]].type != Type::U64) continue;
        if (mode->kind == ir::Border::Nearest || is_constant(mode)) continue;
        const ExprId shortening = build.index(mode->kind == ir::Border::Mirror ? 2 : 0);
        const ExprId period = build.max(build.sub(build.add(length, length), shortening), length);
        const ExprId raw = out_.share(saturated.args[0]);
        const ExprId phase = build.convert(Type::I64, build.binary(ir::Op::Mod, raw, build.convert(Type::U64, period)));
        const ExprId wrapped = build.convert(Type::I64, raw);
        subscript = build.select(build.binary(ir::Op::Lt, wrapped, build.index(0)), build.add(phase, period), wrapped);
    }
}

Value Checker::subscripted(const Expr& expr) {
    const Expr& base = expr.operands[0];
    const Variable* named = base.kind == Expr::Kind::Name ? find_variable(base.name) : nullptr;
    const std::string name =
        base.name.text.empty() ? (base.kind == Expr::Kind::List ? "[...]" : "(...)") : base.name.text;
    Value array = named != nullptr ? read_variable(*named, expr.place) : value(base);
    const std::vector<ExprId> indices = subscripts(array, name, std::span(expr.operands).subspan(1));
    array = stored(out_, array, "indexed");
    std::string fill_fault;
    const std::vector<const BorderMode*> modes = covering_modes(named, array, indices.size(), fill_fault);
    if (array.literal &&
        std::ranges::any_of(modes, [](const BorderMode* mode) { return is_constant(mode) && !mode->fill.literal; })) {
        array = stored(out_, settle(out_, array), name);
    }
    Storage part = *array.storage;
    part.prefix.insert(part.prefix.end(), indices.begin(), indices.end());
    part.site = access_site(ir::Site::Kind::Read, expr.place, name, array, fill_fault);
    keep_phase(part, modes);
    if (indices.size() < array.shape.size()) {
        for (ExprId& subscript : part.prefix) subscript = out_.share(subscript);
    }
    Value result = modes.empty() ? out_.load(part) : bordered_load(part, modes);
    result.literal = array.literal;
    if (!result.is_array()) result.storage.reset();
    return result;
}

std::vector<ExprId> Checker::subscripts(const Value& array, const std::string& name, std::span<const Expr> exprs) {
    if (exprs.size() > array.shape.size()) {
        const std::string fault =
            array.is_array() ? fmt::format("has {}, but is given {}", count_of(array.shape.size(), "axis", "axes"),
                                           count_of(exprs.size(), "subscript"))
                             : "takes no subscripts";
        fail(exprs[array.shape.size()].place, fmt::format("'{}' is {}, so it {}", name, out_.describe(array), fault));
    }
    std::vector<ExprId> indices;
    for (const Expr& expr : exprs) indices.push_back(integer(expr, "a subscript"));
    return indices;
}

ir::SiteId Checker::access_site(ir::Site::Kind kind, const Place& place, const std::string& name, const Value& array,
                                const std::string& fill_fault) {
    const std::string uncovered = fill_fault.empty()
                                      ? ""
                                      : fmt::format("the 'border constant' does not cover '{}': it holds {}, and {}",
                                                    name, type_name(array.type), fill_fault);
    return out_.kernel.add(ir::Site{kind, place, name, static_cast<int>(array.storage->prefix.size()),
                                    static_cast<int>(array.shape.size()), uncovered});
}

std::vector<const BorderMode*> Checker::covering_modes(const Variable* variable, const Value& array, std::size_t count,
                                                       std::string& fill_fault) {
    // Looking through this many rules takes as long as an operation does.
    constexpr std::size_t rules_per_operation = 256;
    out_.charge(frame_->borders.size() / rules_per_operation);
    for (auto rule = frame_->borders.rbegin(); rule != frame_->borders.rend(); ++rule) {
        if (!rule->arrays.empty() && std::ranges::count(rule->arrays, variable) == 0) continue;
        std::vector<const BorderMode*> modes;
        for (std::size_t axis = 0; axis < array.shape.size(); ++axis)
            modes.push_back(&rule->modes[std::min(axis, rule->modes.size() - 1)]);
        const auto unfit = [&](const BorderMode* mode) {
            const auto fault = is_constant(mode) ? conversion_fault(out_, mode->fill, array.type) : std::nullopt;
            if (fault && fill_fault.empty()) fill_fault = *fault;
            return fault.has_value();
        };
        if (std::ranges::any_of(modes, unfit)) continue;
        fill_fault.clear();
        modes.resize(count);
        return modes;
    }
    return {};
}

Value Checker::bordered_load(const Storage& storage, const std::vector<const BorderMode*>& modes) {
    Value result = out_.load(storage);
    result.storage.reset();
    const auto apply = [&](ExprId Value::*part) {
        // A table's entry at a constant subscript is a constant already.
        ir::Expr load = out_.kernel[result.*part];
        if (load.op != ir::Op::Load) return;
        std::size_t axis = storage.prefix.size() - modes.size();
        for (const BorderMode* mode : modes) {
            load.borders[axis++] = mode->kind;
            if (is_constant(mode)) load.args.push_back(coerce(out_, mode->fill, result.type).*part);
        }
        result.*part = out_.build.make(std::move(load));
    };
    apply(&Value::real);
    if (result.imag) apply(&Value::imag);
    return result;
}

/// A function that is given a sub-array may never read it, but the sub-array must exist.
void Checker::check_prefix(const Value& array) {
    if (!array.storage || !array.storage->site) return;
    ir::Builder& build = out_.build;
    const Storage& storage = *array.storage;
    for (std::int64_t axis = out_.kernel[storage.site].hidden_axes; axis < std::ssize(storage.prefix); ++axis) {
        const ExprId subscript = storage.prefix[axis];
        const ExprId length = out_.kernel[storage.var].shape[axis];
        const auto limit = index_limits_.find(out_.kernel[subscript].var);
        if (limit != index_limits_.end() && limit->second == length) continue;
        const ExprId inside = build.binary(ir::Op::And, build.binary(ir::Op::Le, build.index(0), subscript),
                                           build.binary(ir::Op::Lt, subscript, length));
        if (inside != build.boolean(true))
            out_.emit(ir::Assert{inside, storage.site, {build.index(axis), subscript, length}});
    }
}

BorderMode Checker::border_mode(const Expr& expr) {
    const std::string& name = expr.name.text;
    if (expr.kind == Expr::Kind::Call && name == "constant" && expr.operands.size() == 1) {
        const Value fill = scalar(expr.operands[0], "the value of 'constant'");
        const bool plain = out_.kernel[fill.real].op == ir::Op::Const && !fill.imag;
        return {ir::Border::Constant, plain ? fill : out_.share(settle(out_, fill), "fill")};
    }
    if (name == "constant") fail(expr.place, "the mode 'constant' takes one value, as in 'constant(0)'");
    if (expr.kind == Expr::Kind::Name) {
        const Variable* parameter = frame_->find(name);
        if (parameter != nullptr && parameter->kind == Variable::Kind::Border) return parameter->mode;
        if (const auto mode = border_modes().find(name); mode != border_modes().end()) return {mode->second};
    }
    std::vector<std::string> known = names_in(border_modes());
    for (const std::string& visible : frame_->visible_names()) {
        if (frame_->find(visible)->kind == Variable::Kind::Border) known.push_back(visible);
    }
    const std::string advice = name.empty() || std::ranges::count(known, name) > 0 ? "" : did_you_mean(name, known);
    fail(expr.place,
         fmt::format("{} is not a border mode{}", quote(expr.place),
                     advice.empty() ? "; the modes are nearest, wrap, reflect, mirror and constant(v)" : advice));
}

void Checker::check(const ast::Border& border) {
    BorderRule rule;
    for (const Expr& mode : border.modes) rule.modes.push_back(border_mode(mode));
    for (const ast::Name& name : border.arrays) {
        rule.arrays.push_back(&variable(name));
        if (!rule.arrays.back()->value.is_array())
            fail(name.place, fmt::format("'{}' is not an array, so it has no border", name.text));
    }
    out_.charge(border.modes.size() + border.arrays.size());
    frame_->borders.push_back(std::move(rule));
}

}  // namespace tegula::syntax
