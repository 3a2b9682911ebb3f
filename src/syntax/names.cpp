// What names stand for, and what to say when they stand for nothing.

#include <fmt/core.h>

#include <algorithm>

#include "support/suggest.h"
#include "syntax/builtins.h"
#include "syntax/checker.h"
#include "syntax/diagnostic.h"

namespace tegula::syntax {
namespace {

void append(std::vector<std::string>& names, const std::vector<std::string>& more) {
    names.insert(names.end(), more.begin(), more.end());
}

std::vector<std::string> type_names() {
    std::vector<std::string> names;
    for (int i = 0; i <= static_cast<int>(Type::C128); ++i) names.emplace_back(type_name(static_cast<Type>(i)));
    return names;
}

/// Suggests our name for what C or NumPy calls `name`, or else the nearest of `known`.
std::string suggestion(const std::string& name, const std::vector<std::string>& known) {
    static const std::map<std::string, std::string> ours = {
        {"float", "f32"},   {"double", "f64"},    {"int", "i32"},       {"long", "i64"},        {"short", "i16"},
        {"byte", "u8"},     {"float32", "f32"},   {"float64", "f64"},   {"int8", "i8"},         {"int16", "i16"},
        {"int32", "i32"},   {"int64", "i64"},     {"uint8", "u8"},      {"uint16", "u16"},      {"uint32", "u32"},
        {"uint64", "u64"},  {"complex", "c64"},   {"complex64", "c64"}, {"complex128", "c128"}, {"clip", "clamp"},
        {"minimum", "min"}, {"maximum", "max"},   {"ln", "log"},        {"arcsin", "asin"},     {"arccos", "acos"},
        {"arctan", "atan"}, {"arctan2", "atan2"}, {"select", "where"}};
    const auto found = ours.find(name);
    if (found == ours.end() || std::ranges::count(known, found->second) == 0) return did_you_mean(name, known);
    return fmt::format("; did you mean '{}'?", found->second);
}

}  // namespace

bool is_type_variable(const std::string& name) { return name[0] >= 'A' && name[0] <= 'Z'; }

bool is_size(const Module& module, const ast::Function& function, const ast::Expr& axis) {
    const std::string& name = axis.name.text;
    return axis.kind == ast::Expr::Kind::Name && !module.constants.contains(name) &&
           !function.parameter_names.contains(name);
}

Checker::Checker(const ModuleList& modules, std::optional<std::map<std::string, Type>> entry_types,
                 std::set<std::string>* consulted)
    : modules_(modules), entry_types_(std::move(entry_types)), consulted_(consulted) {
    for (const auto& module : modules) {
        for (const ast::Stmt& stmt : module->file.lets)
            file_constant(*module, stmt, std::get<ast::Let>(stmt.node).names[0]);
    }
}

Variable& Checker::file_constant(const Module& module, const ast::Stmt& stmt, const ast::Name& name) {
    if (const auto known = file_constants_.find({&module, name.text}); known != file_constants_.end())
        return known->second;
    if (!started_lets_.insert(&stmt).second)
        fail(name.place, fmt::format("'{}' is needed to work out its own value", name.text));
    Frame frame(module, nullptr);
    const Setting current(frame_, &frame);
    const Setting precision(out_.default_float, Type::F32);
    ir::Block statements = out_.capture([&] { statement(stmt); });
    std::ranges::move(statements, std::back_inserter(prologue_));
    for (const ast::Name& declared : std::get<ast::Let>(stmt.node).names) {
        file_constants_[{&module, declared.text}] = {declared, Variable::Kind::FileLevel,
                                                     frame.find(declared.text)->value};
    }
    return file_constants_.at({&module, name.text});
}

Variable* Checker::find_variable(const ast::Name& name) {
    if (Variable* local = frame_->find(name.text)) return local;
    const auto constant = frame_->module.constants.find(name.text);
    if (constant == frame_->module.constants.end()) return nullptr;
    // A function may stand above a `let` that it uses, but another `let` may not.
    const Place& declaration = constant->second->place;
    if (frame_->function == nullptr && name.place.offset < declaration.offset + declaration.length) return nullptr;
    return &file_constant(frame_->module, *constant->second, name);
}

Variable& Checker::variable(const ast::Name& name) {
    if (Variable* found = find_variable(name)) return *found;
    const auto is_named = [&](const ast::Index& index) { return index.name.text == name.text; };
    if (frame_->pending_indexes != nullptr && std::ranges::any_of(*frame_->pending_indexes, is_named)) {
        fail(name.place, fmt::format("the ranges of one 'each' or one left side cannot use each other's variables, "
                                     "such as '{}'; nest a 'for' or another 'each'",
                                     name.text));
    }
    if (frame_->module.constants.contains(name.text)) {
        fail(name.place, fmt::format("'{}' is used before its declaration; move its 'let' up", name.text));
    }
    if (builtin_constant(out_, name.text))
        fail(name.place, fmt::format("'{}' is a built-in constant, not a variable", name.text));
    std::vector<std::string> known = frame_->visible_names();
    append(known, names_in(frame_->module.constants));
    append(known, builtin_constant_names());
    std::string advice = did_you_mean(name.text, known);
    if (advice.empty() && (frame_->module.functions.contains(name.text) || builtin_arity(name.text))) {
        advice = fmt::format("; to call the function, write '{}(...)'", name.text);
    }
    if (frame_->in_shape && is_type_variable(name.text) && (advice.empty() || name.text.size() == 1)) {
        advice += (advice.empty() ? "; a" : " A") + std::string(" size must stand alone as an axis of some parameter");
    }
    fail(name.place, fmt::format("unknown name '{}'{}", name.text, advice));
}

Value Checker::read_variable(const Variable& variable, const Place& place) {
    const std::string& name = variable.name.text;
    if (variable.kind == Variable::Kind::Border) {
        fail(place, fmt::format("'{0}' holds a border mode, not a value; use it as 'border {0}'", name));
    }
    if (variable.assignment == nullptr) return variable.value;
    if (frame_->in_shape && !variable.value.is_array()) {
        fail(*variable.assignment,
             fmt::format("'{}' cannot be assigned, because a shape uses it; assign a copy made with 'let'", name),
             {{place, "the shape is here"}});
    }
    if (variable.value.storage) frame_->cells.read({variable.value.storage->var, name, place, variable.each_depth});
    return variable.value;
}

Value Checker::named_value(const ast::Name& name) {
    if (const Variable* found = find_variable(name)) return read_variable(*found, name.place);
    const std::optional<Value> constant = builtin_constant(out_, name.text);
    return constant ? *constant : variable(name).value;
}

std::optional<Type> Checker::find_type(const std::string& name) const {
    const auto bound = frame_->type_variables.find(name);
    return bound == frame_->type_variables.end() ? type_named(name) : bound->second;
}

Type Checker::element_type(const ast::Name& name) const {
    if (const auto type = find_type(name.text)) return *type;
    if (name.text == "border") fail(name.place, "only a parameter can have the type 'border'");
    std::vector<std::string> known = type_names();
    append(known, names_in(frame_->type_variables));
    known.emplace_back("border");
    std::string advice = suggestion(name.text, known);
    if (is_type_variable(name.text) && frame_->function != nullptr && (advice.empty() || name.text.size() == 1)) {
        advice = frame_->function->is_kernel ? "; only an 'fn' can have a type variable"
                                             : "; a type variable must be the type of some parameter";
    }
    if (advice.empty()) advice = "; the types are bool, i8 to i64, u8 to u64, f32, f64, c64 and c128";
    fail(name.place, fmt::format("unknown type '{}'{}", name.text, advice));
}

Checker::Callee Checker::find_function(const ast::Name& name) const {
    const Module* module = &frame_->module;
    const std::size_t dot = name.text.find('.');
    const std::string function = dot == std::string::npos ? name.text : name.text.substr(dot + 1);
    if (dot != std::string::npos) {
        const std::string alias = name.text.substr(0, dot);
        const auto imported = module->imports.find(alias);
        if (imported == module->imports.end()) {
            const std::string advice = did_you_mean(alias, names_in(module->imports));
            fail(name.place,
                 fmt::format("unknown module '{}'{}", alias, advice.empty() ? "; import it first" : advice));
        }
        module = imported->second;
    }
    if (const auto found = module->functions.find(function); found != module->functions.end())
        return {module, found->second};
    if (dot == std::string::npos) return {};
    fail(name.place, fmt::format("'{}' has no function '{}'{}", module->name, function,
                                 did_you_mean(function, names_in(module->functions))));
}

void Checker::refuse_function(const ast::Name& name) {
    std::vector<std::string> known = names_in(frame_->module.functions);
    append(known, builtin_names());
    append(known, type_names());
    std::string advice = suggestion(name.text, known);
    if (name.text == "sum" || name.text == "prod" || name.text == "median") {
        advice = fmt::format("; a reduction names its range, as in '{}[i: N](a[i])'", name.text);
    } else if (name.text == "pow") {
        advice = "; a power is written 'x ** y'";
    } else if (name.text == "len") {
        advice = "; name an array's size in its type, as in 'a: f32[N]'";
    } else if (frame_->find(name.text) != nullptr) {
        advice = fmt::format("; '{}' is a variable, and subscripts go in square brackets", name.text);
    }
    for (const auto& [alias, module] : frame_->module.imports) {
        if (module->functions.contains(name.text)) advice = fmt::format("; did you mean '{}.{}'?", alias, name.text);
    }
    fail(name.place, fmt::format("unknown function '{}'{}", name.text, advice));
}

}  // namespace tegula::syntax
