// A kernel seen from outside: its signature, its inputs and their defaults, and its results.

#include <fmt/core.h>

#include <algorithm>

#include "support/suggest.h"
#include "syntax/checker.h"
#include "syntax/conversions.h"
#include "syntax/diagnostic.h"
#include "syntax/literals.h"

namespace tegula::syntax {
namespace {

/// `check` leaves the remaining functions once it has done this much, so that no file can keep it busy for long.
constexpr std::size_t most_checked_operations = 4 * max_operations;

Array size_value(std::int64_t size) { return Array::of(Scalar::integer(Type::I64, size)); }

std::string type_text(const Parameter& parameter) {
    std::string text(type_name(parameter.type));
    for (const Axis& axis : parameter.axes) text += (&axis == parameter.axes.data() ? "[" : ", ") + axis.text;
    return parameter.axes.empty() ? text : text + "]";
}

void check_names(const Signature& signature, const Arguments& arguments) {
    std::vector<std::string> values;
    std::vector<std::string> borders;
    for (const Parameter& parameter : signature.parameters)
        (parameter.is_border ? borders : values).push_back(parameter.name);
    const auto check = [&](const auto& given, const std::vector<std::string>& known, std::string_view what) {
        for (const std::string& name : names_in(given)) {
            if (std::ranges::count(known, name) > 0) continue;
            throw UsageError(
                fmt::format("kernel '{}' has no {} '{}'{}", signature.name, what, name, did_you_mean(name, known)));
        }
    };
    check(arguments.values, values, "parameter");
    check(arguments.sizes, signature.sizes, "size");
    check(arguments.borders, borders, "border parameter");
}

/// The sizes that are given, and those that the given arrays imply.
NamedArrays derive_sizes(const Signature& signature, const Arguments& arguments) {
    std::map<std::string, std::pair<std::int64_t, std::string>> found;
    for (const auto& [name, size] : arguments.sizes) {
        if (size < 0) throw UsageError(fmt::format("the size '{}' cannot be negative, but is {}", name, size));
        found[name] = {size, "as given"};
    }
    for (const Parameter& parameter : signature.parameters) {
        const auto given = arguments.values.find(parameter.name);
        if (given == arguments.values.end()) continue;
        const Array& array = given->second;
        if (array.type != parameter.type || array.shape.size() != parameter.axes.size()) {
            throw Error(fmt::format("'{}' must be {}, but is {}", parameter.name, type_text(parameter),
                                    format_type(array.type, array.shape)));
        }
        for (std::size_t i = 0; i < array.shape.size(); ++i) {
            const std::string& size = parameter.axes[i].size;
            if (size.empty()) continue;
            const std::string origin = array.shape.size() == 1 ? fmt::format("in '{}'", parameter.name)
                                                               : fmt::format("on axis {} of '{}'", i, parameter.name);
            const auto& [length, first] = found.try_emplace(size, array.shape[i], origin).first->second;
            if (length != array.shape[i])
                throw Error(
                    fmt::format("the size '{}' is {} {}, but {} {}", size, length, first, array.shape[i], origin));
        }
    }
    NamedArrays sizes;
    for (const auto& [name, size] : found) sizes[name] = size_value(size.first);
    return sizes;
}

/// The value as an argument, if it can be worked out ahead of the call.
std::optional<Array> as_argument(Emitter& out, const Value& value, const NamedArrays& known) {
    auto parts = constant_parts(out, value);
    if (!parts && !value.is_array() && !value.imag) {
        if (const auto scalar = ir::known_value(out.kernel, known, value.real)) return Array::of(*scalar);
    }
    if (!parts) return std::nullopt;
    Shape shape;
    for (const ir::ExprId extent : value.shape) shape.push_back(out.kernel[extent].value.as_int());
    Array array = Array::zeros(value.type, shape);
    for (std::int64_t i = 0; i < std::ssize(*parts); ++i) array.set(i, (*parts)[i]);
    return array;
}

[[noreturn]] void refuse_missing(const std::string& kernel, const std::string& name, std::string_view advice = "") {
    throw UsageError(fmt::format("kernel '{}' needs a value for '{}'{}", kernel, name, advice));
}

bool is_generic(const ast::Function& function) {
    return !function.is_kernel && std::ranges::any_of(function.parameters, [](const ast::Parameter& parameter) {
        return is_type_variable(parameter.type.element.text);
    });
}

}  // namespace

bool mentions(const ast::Expr& expr, const std::set<std::string>& names) {
    const auto in = [&](const std::unique_ptr<ast::Expr>& bound) { return bound && mentions(*bound, names); };
    return (expr.kind == ast::Expr::Kind::Name && names.contains(expr.name.text)) ||
           std::ranges::any_of(expr.operands, [&](const ast::Expr& operand) { return mentions(operand, names); }) ||
           std::ranges::any_of(expr.indexes, [&](const ast::Index& index) {
               return in(index.begin) || in(index.end) || in(index.step);
           });
}

Value Checker::add_input(const std::string& name, Type type, const Extents& shape) {
    out_.kernel.inputs.push_back(out_.add_var(name, type, shape, ir::Role::Input));
    return out_.load({out_.kernel.inputs.back()});
}

/// Declares the sizes and the parameters. A scalar may be used by the shape of an array that stands before it.
void Checker::open_kernel(const Arguments& arguments) {
    const ast::Function& kernel = *frame_->function;
    out_.place = kernel.name.place;
    out_.charge(kernel.parameters.size());
    if (entry_types_ && !kernel.is_kernel) frame_->type_variables = *entry_types_;
    out_.default_float = Type::F32;
    set_default_float();
    for (const ast::Parameter& parameter : kernel.parameters) {
        for (const ast::Expr& axis : parameter.type.axes) {
            if (frame_->find(axis.name.text) != nullptr || !is_size(frame_->module, kernel, axis)) continue;
            sizes_.insert(frame_->declare(axis.name, add_input(axis.name.text, Type::I64, {}), Variable::Kind::Size)
                              .value.storage->var);
        }
    }
    std::set<std::string> later;
    for (const ast::Parameter& parameter : kernel.parameters) {
        const bool waits = parameter.default_value && mentions(*parameter.default_value, later);
        if (waits || !parameter.type.axes.empty() || parameter.is_border()) {
            later.insert(parameter.name.text);
        } else {
            add_parameter(parameter, arguments);
        }
    }
    for (const ast::Parameter& parameter : kernel.parameters) {
        if (later.contains(parameter.name.text)) add_parameter(parameter, arguments);
    }
    // A default may have bound a type variable.
    out_.default_float = Type::F32;
    set_default_float();
}

void Checker::add_parameter(const ast::Parameter& parameter, const Arguments& arguments) {
    const std::string& name = parameter.name.text;
    Argument argument{parameter.name.place};
    if (parameter.is_border()) {
        if (const auto given = arguments.borders.find(name); given != arguments.borders.end()) {
            const auto fill = arguments.border_fills.find(name);
            argument.mode = {given->second,
                             literal_of(out_, fill == arguments.border_fills.end() ? Scalar{} : fill->second)};
        } else if (parameter.default_value) {
            argument = default_argument(parameter);
        } else if (values_) {
            refuse_missing(frame_->function->name.text, name, "; give nearest, wrap, reflect, mirror or constant(v)");
        }
        return bind_parameter(parameter, argument);
    }
    if (entry_types_ && parameter.default_value && !find_type(parameter.type.element.text))
        out_.capture([&] { default_argument(parameter); });
    const Type type = element_type(parameter.type.element);
    const Extents extents = shape(parameter.type);
    if (values_ && !values_->contains(name)) {
        if (!parameter.default_value && extents.empty()) refuse_missing(frame_->function->name.text, name);
        if (parameter.default_value) argument.value = kernel_default(parameter, extents);
    }
    const bool computed = values_ && !values_->contains(name) && parameter.default_value;
    if (!computed) argument.value = add_input(name, type, extents);
    bind_parameter(parameter, argument);
}

/// The default in the parameter's type and shape. In a call, it joins the arguments if it can be worked out now.
Value Checker::kernel_default(const ast::Parameter& parameter, const Extents& extents) {
    const Argument argument = default_argument(parameter);
    const std::string target = "the parameter '" + parameter.name.text + "'";
    require_shape(out_, argument.value, extents, argument.place, target);
    const Value value = convert(out_, argument.value, element_type(parameter.type.element), argument.place, target);
    if (!values_) return value;
    for (std::size_t i = 0; i < value.shape.size(); ++i) {
        const ast::Expr& axis = parameter.type.axes[i];
        const std::optional<Scalar> length = value_in_call(value.shape[i]);
        if (length && is_size(frame_->module, *frame_->function, axis))
            values_->emplace(axis.name.text, Array::of(*length));
    }
    if (value.shape.size() == extents.size()) {
        note_consulted(value.real);
        if (auto array = as_argument(out_, value, *values_)) values_->emplace(parameter.name.text, std::move(*array));
    }
    return stretch(out_, value, extents);
}

Signature Checker::signature(const ast::Function& kernel) {
    Frame frame(*modules_.back(), &kernel);
    const Setting current(frame_, &frame);
    open_kernel({});
    Signature signature{kernel.name.text};
    for (const ast::Parameter& source : kernel.parameters) {
        const Value& value = frame.find(source.name.text)->value;
        Parameter parameter{source.name.text, source.is_border(), value.type, {}, source.default_value.has_value()};
        for (std::size_t i = 0; i < value.shape.size(); ++i) {
            const ast::Expr& axis = source.type.axes[i];
            const std::string size = is_size(frame.module, kernel, axis) ? axis.name.text : "";
            parameter.axes.push_back(
                {size, ir::integer_of(out_.kernel, value.shape[i]), std::string(axis.place.text())});
            if (!size.empty() && frame.find(size)->name.place.offset == axis.name.place.offset)
                signature.sizes.push_back(size);
        }
        signature.parameters.push_back(std::move(parameter));
    }
    return signature;
}

NamedArrays Checker::complete_arguments(const ast::Function& kernel, const Arguments& arguments) {
    const Signature outline = signature(kernel);
    check_names(outline, arguments);
    values_ = derive_sizes(outline, arguments);
    values_->insert(arguments.values.begin(), arguments.values.end());
    out_.kernel.inputs.clear();
    Frame frame(*modules_.back(), &kernel);
    const Setting current(frame_, &frame);
    open_kernel(arguments);
    for (const Parameter& parameter : outline.parameters) {
        for (const Axis& axis : parameter.axes) {
            if (axis.size.empty() || values_->contains(axis.size)) continue;
            refuse_missing(outline.name, parameter.name,
                           fmt::format(", which is {}; its size '{}' is unknown", type_text(parameter), axis.size));
        }
    }
    for (const ir::VarId input : out_.kernel.inputs) {
        const std::string& name = out_.kernel[input].name;
        if (!values_->contains(name)) values_->emplace(name, ir::outline_of(out_.kernel, *values_, input));
    }
    return std::move(*values_);
}

ir::Call Checker::make_call(const ast::Function& kernel, const Arguments& arguments, NamedArrays values) {
    values_ = std::move(values);
    Frame frame(*modules_.back(), &kernel);
    const Setting current(frame_, &frame);
    out_.kernel.name = kernel.name.text;
    out_.splice(std::move(prologue_));
    open_kernel(arguments);
    const std::vector<Value> results = function_body();
    for (std::size_t i = 0; i < results.size(); ++i) {
        const std::string name = kernel.value ? "result" : kernel.results[i].name.text;
        Storage storage = own(out_, results[i], name);
        if (storage.imag) {
            const Value halves = out_.load(storage);
            storage = {out_.add_var(name, halves.type, {}, ir::Role::Mutable)};
            out_.emit(ir::Declare{storage.var});
            out_.store(storage, halves);
        }
        out_.kernel.results.push_back({name, storage.var});
    }
    return {std::move(out_.kernel), std::move(*values_)};
}

void Checker::check_alone(const Module& module, const ast::Function& function, Type type_variables) {
    Frame frame(module, &function);
    const Setting current(frame_, &frame);
    const Setting lenient(out_.inputs_may_be_constants, !function.is_kernel);
    for (const ast::Parameter& parameter : function.parameters) {
        const std::string& type = parameter.type.element.text;
        if (!function.is_kernel && is_type_variable(type)) frame.type_variables[type] = type_variables;
    }
    call_stack_.clear();
    total_operations_ += std::exchange(out_.operations, 0);
    out_.capture([&] {
        open_kernel({});
        for (const ast::Parameter& parameter : function.parameters) {
            if (parameter.default_value && !parameter.is_border()) kernel_default(parameter, shape(parameter.type));
        }
        function_body();
    });
}

/// A fault is the function's own if no kind of type gets past it, and its message does not depend on the type.
void Checker::check_generic(const Module& module, const ast::Function& function) {
    std::vector<Diagnostic> faults;
    for (const Type type : {Type::F32, Type::I64, Type::C128, Type::Bool}) {
        try {
            return check_alone(module, function, type);
        } catch (const Diagnostic& diagnostic) {
            faults.push_back(diagnostic);
        }
    }
    const auto progress = [](const Diagnostic& fault) {
        return (fault.callers.empty() ? fault.place : fault.callers.back().place).offset;
    };
    const Diagnostic& furthest = *std::ranges::max_element(faults, {}, progress);
    if (std::ranges::count(faults, furthest.message, &Diagnostic::message) > 1) throw Diagnostic(furthest);
}

void Checker::check_all(std::size_t count) {
    // Kernels go first: they check the functions that they call, with the constants that those are really given.
    for (const bool kernels : {true, false}) {
        for (auto module = modules_.rbegin(); module != modules_.rbegin() + static_cast<std::ptrdiff_t>(count);
             ++module) {
            for (const ast::Function& function : (*module)->file.functions) {
                if (function.is_kernel != kernels || (!kernels && inlined_.contains(&function))) continue;
                if (total_operations_ > most_checked_operations) return;
                is_generic(function) ? check_generic(**module, function) : check_alone(**module, function, Type::F32);
            }
        }
    }
}

}  // namespace tegula::syntax
